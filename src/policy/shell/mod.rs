//! Works out what a shell command would do from its text alone, without touching the disk. Whatever
//! the analysis cannot follow is marked opaque or unknown, never harmless.

mod builtins;
mod options;
mod programs;
#[cfg(test)]
mod properties;
mod search;
mod syntax;
mod table;
mod words;
mod wrappers;

pub use search::Search;

/// Substitutions and wrappers may nest this deep.
const MAX_DEPTH: usize = 24;

#[derive(Debug, Default)]
pub struct Analysis {
    /// The parts are all simple commands that could run, in the order of the text: those in lists,
    /// pipes, loops, subshells and substitutions, and those that a wrapper would start.
    pub parts: Vec<Part>,
    /// The command could run or write something that `parts` does not show.
    pub opaque: bool,
}

/// A part is one simple command, with the paths that it uses.
#[derive(Debug, Default)]
pub struct Part {
    /// The words are the program and its arguments. A bare redirection or assignment has none.
    pub words: Vec<Word>,
    pub effect: Effect,
    /// The command reads the content of these files.
    pub reads: Vec<Word>,
    /// The command may read any file below these folders.
    pub trees: Vec<Word>,
    pub search: Search,
    /// The command shows only the names and sizes of these files or folders.
    pub lists: Vec<Word>,
    /// The command is known to write, create or remove these files.
    pub writes: Vec<Word>,
    /// The command changes to this folder, for itself or for the parts after it.
    pub enters: Option<Word>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Effect {
    /// The part only wraps other parts, as `cd`, `env`, `xargs` or a bare redirection do, so it
    /// needs no permission beyond theirs and that of its paths.
    Frame,
    /// The part changes nothing but its `writes`, runs nothing, and lists every path that it reads.
    ReadOnly,
    #[default]
    Unknown,
}

/// A word has had its quotes removed.
#[derive(Clone, Debug, PartialEq)]
pub struct Word {
    pub text: String,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// The program gets exactly `text`, except that a leading `~/` is the home folder.
    Literal,
    /// The shell expands the word against file names. A quoted wildcard keeps a backslash.
    Glob,
    /// The word expands at run time, to any number of words. `text` is as it was written.
    Dynamic,
}

pub fn read(command: &str) -> Analysis {
    let mut analyzer = Analyzer { budget: command.len().saturating_mul(8), ..Analyzer::default() };
    // Shells use control characters as marks of their own, and have mistaken them in input.
    analyzer.opaque =
        command.bytes().any(|byte| byte.is_ascii_control() && !b"\t\n\r".contains(&byte));
    analyzer.script(command);
    Analysis { parts: analyzer.parts, opaque: analyzer.opaque }
}

/// Collects the parts of a command and of the scripts inside it.
#[derive(Default)]
struct Analyzer {
    parts: Vec<Part>,
    opaque: bool,
    depth: usize,
    /// This many more bytes may be parsed. Nested `eval`s would otherwise take exponential time.
    budget: usize,
    open_loops: usize,
    /// A shell on this line takes its script from stdin, so here-documents are code.
    feeds_shell: bool,
}

impl Analyzer {
    fn script(&mut self, text: &str) {
        let Some(left) = self.budget.checked_sub(text.len()) else {
            self.opaque = true;
            return;
        };
        self.budget = left;
        syntax::Parser::new(text, self).list(false);
    }

    /// Raises `depth` and returns true, unless it is at its limit. The caller lowers it again.
    fn descend(&mut self) -> bool {
        if self.depth >= MAX_DEPTH {
            self.opaque = true;
            return false;
        }
        self.depth += 1;
        true
    }
}

impl Word {
    fn new(text: &str, form: Form) -> Self {
        Self { text: text.into(), form }
    }

    fn here() -> Self {
        Self::new(".", Form::Literal)
    }

    fn literal(&self) -> Option<&str> {
        (self.form == Form::Literal).then_some(&self.text)
    }

    /// Says whether the word could expand to an option or an operator that its text does not show.
    fn may_hide_option(&self) -> bool {
        let starts_as_path =
            self.text.starts_with(|c: char| c.is_alphanumeric() || "./_~".contains(c));
        self.form == Form::Dynamic || self.form == Form::Glob && !starts_as_path
    }
}

/// Says whether `name` is in the space-separated `list`.
pub fn among(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|entry| entry == name)
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_name_char)
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
