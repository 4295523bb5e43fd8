//! What a shell command would do, worked out from its text alone. Nothing here touches the disk.
//! It must never call harmless what is not: whatever it cannot follow, it says so.

mod builtins;
mod options;
mod programs;
#[cfg(test)]
mod properties;
mod syntax;
mod table;
mod words;
mod wrappers;

/// How deep substitutions and wrappers may nest.
const MAX_DEPTH: usize = 24;

/// A command, taken apart.
#[derive(Debug, Default)]
pub struct Reading {
    /// Every simple command that could run, in the order of the text: those in lists, pipes,
    /// loops, subshells and substitutions, and those that a wrapper would start.
    pub parts: Vec<Part>,
    /// Something in it could run or write what `parts` does not show.
    pub opaque: bool,
}

#[derive(Debug, Default)]
pub struct Part {
    /// The program and its arguments. Empty for a bare redirection or assignment.
    pub words: Vec<Word>,
    pub effect: Effect,
    /// Files whose content it reads.
    pub reads: Vec<Word>,
    /// Folders below which it reads the content of any file.
    pub trees: Vec<Word>,
    /// Files or folders of which it shows only names and sizes.
    pub lists: Vec<Word>,
    /// Files that it writes, creates or removes, as far as they are known.
    pub writes: Vec<Word>,
    /// Where it moves the working folder, for itself or for the parts after it.
    pub enters: Option<Word>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Effect {
    /// It only frames other parts, as `cd`, `env`, `xargs` or a bare redirection do, so it needs
    /// no permission beyond theirs and that of its paths.
    Frame,
    /// Apart from `writes`, it changes nothing and runs nothing, and the lists above name every
    /// path that it reads.
    ReadOnly,
    #[default]
    Unknown,
}

/// A word with its quotes removed.
#[derive(Clone, Debug, PartialEq)]
pub struct Word {
    pub text: String,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// The program gets exactly `text`, but that a leading `~/` is the home folder.
    Literal,
    /// The shell expands it against file names. Quoted wildcards in it have a backslash.
    Glob,
    /// Its value is known only when it runs, and may be any number of words. `text` is as written.
    Dynamic,
}

pub fn read(command: &str) -> Reading {
    let mut walk = Walk { budget: command.len().saturating_mul(8), ..Walk::default() };
    // Shells use control characters as marks of their own, and have mistaken them in input.
    walk.opaque = command.bytes().any(|byte| byte.is_ascii_control() && !b"\t\n\r".contains(&byte));
    walk.script(command);
    Reading { parts: walk.parts, opaque: walk.opaque }
}

/// What has been found so far, in the command and in the scripts inside it.
#[derive(Default)]
struct Walk {
    parts: Vec<Part>,
    opaque: bool,
    depth: usize,
    /// Bytes that may still be parsed. Nested `eval`s would otherwise take exponential time.
    budget: usize,
    open_loops: usize,
    /// A shell on this line takes its script from stdin, so here-documents are code.
    feeds_shell: bool,
}

impl Walk {
    fn script(&mut self, text: &str) {
        let Some(left) = self.budget.checked_sub(text.len()) else {
            self.opaque = true;
            return;
        };
        self.budget = left;
        syntax::Parser::new(text, self).list(false);
    }

    /// Goes one level deeper, if that is allowed. The caller then lowers `depth` again.
    fn descend(&mut self) -> bool {
        let allowed = self.depth < MAX_DEPTH;
        self.depth += usize::from(allowed);
        self.opaque |= !allowed;
        allowed
    }
}

impl Word {
    fn new(text: &str, form: Form) -> Self {
        Self { text: text.into(), form }
    }

    fn literal(&self) -> Option<&str> {
        (self.form == Form::Literal).then_some(&self.text)
    }

    /// Whether it could expand to an option or an operator that the text does not show.
    fn may_hide_option(&self) -> bool {
        let starts_as_path =
            self.text.starts_with(|c: char| c.is_alphanumeric() || "./_~".contains(c));
        self.form == Form::Dynamic || self.form == Form::Glob && !starts_as_path
    }
}

/// Whether `name` is in a list that spaces separate.
fn among(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|entry| entry == name)
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_name_char)
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
