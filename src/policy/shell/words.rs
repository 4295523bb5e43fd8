//! Reads words, with their quotes, escapes and expansions. Text that bash and sh read differently
//! makes the command opaque.

use super::syntax::Parser;
use super::{Form, Word, is_name, is_name_char};

/// A token is a word, with what the grammar needs to know of its spelling.
pub struct Token {
    pub word: Word,
    /// This is the word with a `"` in place of each quoted or expanded stretch.
    pub bare: String,
}

#[derive(Default)]
pub struct WordBuilder {
    text: String,
    pattern: String,
    bare: String,
    dynamic: bool,
}

impl WordBuilder {
    fn push_quoted(&mut self, c: char) {
        if "*?[]\\".contains(c) {
            self.pattern.push('\\');
        }
        self.pattern.push(c);
        self.text.push(c);
    }
}

impl Parser<'_> {
    /// Returns the next character, past any line continuations.
    pub fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_start_matches("\\\n");
        self.rest.chars().next()
    }

    pub fn eat(&mut self, wanted: char) -> bool {
        self.peek() == Some(wanted) && self.take().is_some()
    }

    pub fn take(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    /// Skips blanks and a comment.
    pub fn skip_blanks(&mut self) {
        while self.eat(' ') || self.eat('\t') {}
        if self.rest.starts_with('#') {
            self.rest = self.rest.trim_start_matches(|c| c != '\n');
        }
    }

    /// Reads the next word, unless an operator or the end comes first.
    pub fn token(&mut self) -> Option<Token> {
        self.skip_blanks();
        let start = self.rest;
        let mut word = WordBuilder::default();
        while let Some(c) = self.peek() {
            let process = "<>".contains(c) && self.rest[1..].starts_with('(');
            if !process && " \t\n;&|()<>".contains(c) {
                break;
            }
            self.take();
            word.bare.push(if process || "\\'$`".contains(c) { '"' } else { c });
            match c {
                '<' | '>' => {
                    self.take();
                    self.substitution();
                    word.dynamic = true;
                }
                '\\' => match self.take() {
                    Some(c) => word.push_quoted(c),
                    None => self.analyzer.opaque = true,
                },
                '\'' => {
                    for c in self.until('\'', false).chars() {
                        word.push_quoted(c);
                    }
                }
                '"' => self.quoted(&mut word, Some('"')),
                '$' => self.dollar(&mut word, false),
                '`' => self.backticks(&mut word),
                _ => {
                    word.text.push(c);
                    word.pattern.push(c);
                }
            }
        }
        let written = &start[..start.len() - self.rest.len()];
        if word.bare.is_empty() { None } else { Some(self.finish(word, written)) }
    }

    fn finish(&mut self, builder: WordBuilder, written: &str) -> Token {
        let WordBuilder { text, pattern, bare, mut dynamic } = builder;
        let braced = bare.split_once('{').and_then(|(_, rest)| rest.rsplit_once('}'));
        let inside = braced.map_or("", |(inside, _)| inside);
        if inside.contains(',') || inside.contains("..") {
            dynamic = true;
            // Bash expands the result again: `{$,}{x@P}` evaluates, and `{Z..a}` holds a backslash.
            let letters = inside.contains("..") && inside.contains(char::is_alphabetic);
            self.analyzer.opaque |= letters || written.contains('$');
        }
        let home = bare == "~" || bare.starts_with("~/");
        dynamic |= !home && (bare.starts_with('~') || text.starts_with("~/"));
        dynamic |= bare.contains("=~") || bare.contains('=') && bare.contains(":~");
        let word = match bare.as_str() {
            _ if dynamic => Word::new(written, Form::Dynamic),
            "~" => Word::new("~/", Form::Literal),
            _ if bare != "[" && bare.contains(['*', '?', '[']) => Word::new(&pattern, Form::Glob),
            _ => Word { text, form: Form::Literal },
        };
        Token { word, bare }
    }

    /// Reads the text up to `close`, as it is written.
    fn until(&mut self, close: char, escapes: bool) -> String {
        let mut text = String::new();
        while let Some(c) = self.take() {
            if c == close {
                return text;
            }
            text.push(c);
            if escapes && c == '\\' {
                text.extend(self.take());
            }
        }
        self.analyzer.opaque = true;
        text
    }

    /// Reads the inside of double quotes or, with no `close`, the body of a here-document.
    pub fn quoted(&mut self, word: &mut WordBuilder, close: Option<char>) {
        while self.peek() != close {
            match self.take() {
                None => return self.give_up(),
                Some('$') => self.dollar(word, true),
                Some('`') => self.backticks(word),
                Some('\\') if self.rest.starts_with(['$', '`', '"', '\\']) => {
                    word.push_quoted(self.take().unwrap_or_default());
                }
                Some(c) => word.push_quoted(c),
            }
        }
        self.take();
    }

    fn dollar(&mut self, word: &mut WordBuilder, quoted: bool) {
        if self.eat('(') {
            if self.peek() != Some('(') || !self.constant_arithmetic() {
                self.substitution();
            }
        } else if self.eat('{') {
            self.parameter();
        } else if !quoted && self.eat('\'') {
            // Without `$'…'`, sh ends the string at an escaped quote.
            self.analyzer.opaque |= self.until('\'', true).contains('\'');
        } else {
            match self.peek() {
                Some('[') => self.analyzer.opaque = true,
                Some('"') if !quoted => {}
                Some(c) if is_name_char(c) || "@*#?-$!".contains(c) => {
                    self.take();
                    // Some passes of bash see a substitution in `$$(`, and others do not.
                    self.analyzer.opaque |=
                        c == '$' && self.peek().is_some_and(|c| "({['".contains(c));
                }
                _ => return word.push_quoted('$'),
            }
        }
        word.dynamic = true;
    }

    /// Skips `(1 + 2))`. A name would be evaluated, and its value can hold a substitution.
    fn constant_arithmetic(&mut self) -> bool {
        let mut open = 0;
        for (at, c) in self.rest.char_indices() {
            match c {
                '(' => open += 1,
                ')' if open > 1 => open -= 1,
                ')' if self.rest[at..].starts_with("))") => {
                    self.rest = &self.rest[at + 2..];
                    return true;
                }
                '0'..='9' | ' ' | '+' | '-' | '*' | '/' | '%' => {}
                _ => break,
            }
        }
        self.analyzer.opaque = true;
        false
    }

    /// Skips `name}`, `#name}`, or a default or a trim with plain text, such as `name%.rs}`.
    fn parameter(&mut self) {
        let name = self.rest.strip_prefix('#').unwrap_or(self.rest);
        let operation = name.trim_start_matches(is_name_char);
        let name = &name[..name.len() - operation.len()];
        let named = is_name(name) || name.parse::<u8>().is_ok();
        let operand = operation.strip_prefix(":-").or(operation.strip_prefix(['-', '%', '#', '/']));
        let plain = |c| is_name_char(c) || "%#/.*?:-+=@".contains(c);
        let end = operand.map_or(operation, |operand| operand.trim_start_matches(plain));
        match end.strip_prefix('}') {
            Some(rest) if named => self.rest = rest,
            _ => self.analyzer.opaque = true,
        }
    }

    fn substitution(&mut self) {
        // Shells disagree on where a document starts if a substitution spans lines before it.
        let outer = std::mem::take(&mut self.documents);
        let start = self.rest;
        self.list(true);
        let inside = &start[..start.len() - self.rest.len()];
        self.analyzer.opaque |=
            !self.documents.is_empty() || !outer.is_empty() && inside.contains('\n');
        self.documents = outer;
    }

    fn backticks(&mut self, word: &mut WordBuilder) {
        word.dynamic = true;
        let script = self.until('`', true);
        // Which backslashes are removed depends on the shell and on the quotes around.
        self.analyzer.opaque |= script.contains('\\') || script.contains("<<");
        self.analyzer.script(&script.replace("\\`", "`").replace("\\$", "$"));
    }
}
