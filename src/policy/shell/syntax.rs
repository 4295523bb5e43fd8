//! Finds the simple commands and their redirections. It builds no tree: a keyword only marks where
//! a command starts, and a script that nests them wrongly runs no more than one that does not.

use super::words::{Token, WordBuilder};
use super::{Analyzer, Effect, Form, Part, Word, among, is_name, is_name_char};

pub const KEYWORDS: &str =
    "! { } if then elif else fi while until for do done case esac function coproc select";

pub struct Parser<'a> {
    pub rest: &'a str,
    pub(super) analyzer: &'a mut Analyzer,
    /// The bodies of these here-documents follow the current line.
    pub documents: Vec<HereDocument>,
}

pub struct HereDocument {
    delimiter: String,
    expands: bool,
    strips_tabs: bool,
}

impl<'a> Parser<'a> {
    pub(super) fn new(text: &'a str, analyzer: &'a mut Analyzer) -> Self {
        Self { rest: text, analyzer, documents: Vec::new() }
    }

    /// Marks the command as one that the analysis cannot follow.
    pub fn give_up(&mut self) {
        self.analyzer.opaque = true;
    }

    /// Reads commands to the end of the text or, in a substitution, to its `)`.
    pub fn list(&mut self, substitution: bool) {
        if !self.analyzer.descend() {
            return;
        }
        let mut subshells = 0usize;
        let mut cases = 0usize;
        let closed = loop {
            self.command(&mut cases);
            match self.take() {
                None => break false,
                Some('\n') => self.read_documents(),
                Some('(') => {
                    self.analyzer.opaque |= self.peek() == Some('(');
                    subshells += 1;
                }
                Some(')') if subshells > 0 => subshells -= 1,
                Some(')') if substitution => break true,
                Some(')') => self.analyzer.opaque = true,
                Some(';') if self.eat(';') | self.eat('&') => self.patterns(&mut cases),
                // An operator is taken whole, so the second `&` of `&&>file` starts no redirection.
                Some(first) => {
                    if first == '&' || !self.eat('|') {
                        self.eat('&');
                    }
                }
            }
        };
        self.analyzer.opaque |=
            closed != substitution || subshells + cases + self.documents.len() > 0;
        self.analyzer.depth -= 1;
    }

    /// Reads keywords and one simple command, up to an operator.
    fn command(&mut self, cases: &mut usize) {
        let mut first_inner = self.analyzer.parts.len();
        let mut frame = Part { effect: Effect::Frame, ..Part::default() };
        let mut words = Vec::<Word>::new();
        let mut assignments = Vec::new();
        let mut started = false;
        let mut split = None;
        loop {
            if let Some(Token { word, bare }) = self.token() {
                let redirects = matches!(self.peek(), Some('<' | '>'));
                let number = bare.bytes().all(|byte| byte.is_ascii_digit());
                // Only bash takes `12>` and `{name}>` for descriptors.
                self.analyzer.opaque |=
                    redirects && bare.len() > 1 && (number || bare.starts_with('{'));
                let timed = matches!(&words[..], [only] if only.text == "time");
                if redirects && number {
                    self.redirection(&bare, &mut frame);
                } else if (!started || timed) && among(KEYWORDS, &bare) {
                    self.analyzer.opaque |= timed;
                    words.clear();
                    self.keyword(&bare, cases);
                    started = false;
                    first_inner = self.analyzer.parts.len();
                    continue;
                } else if words.is_empty() && is_assignment(&bare) {
                    assignments.push(word);
                } else if let Some(expanded) = alternatives(&word, &bare)
                    && !words.is_empty()
                {
                    words.extend(expanded);
                    // To sh, the braces are part of a name.
                    frame.reads.push(Word::new(&bare, Form::Literal));
                } else {
                    words.push(word);
                }
            } else if self.rest.starts_with(['<', '>']) {
                self.redirection("", &mut frame);
            } else if self.eat_both_streams() {
                split = split.or(Some(words.len()));
                self.redirection("", &mut frame);
            } else {
                break;
            }
            started = true;
        }
        // A `(` after a word defines a function or an array.
        self.analyzer.opaque |= started && self.rest.starts_with('(');
        let first_own = self.analyzer.parts.len();
        for word in &assignments {
            self.analyzer.assign(&word.text, !words.is_empty());
        }
        self.analyzer.run_redirected(&words, frame);
        // To sh, `a &>file b` is `a &` and then `>file b`.
        if let Some(tail) = split.and_then(|at| words.get(at..)).filter(|tail| !tail.is_empty()) {
            self.analyzer.opaque = true;
            self.analyzer.run(tail);
        }
        self.analyzer.parts[first_inner..].rotate_left(first_own - first_inner);
    }

    /// Skips the `&` of `&>`.
    fn eat_both_streams(&mut self) -> bool {
        let start = self.rest;
        let found = self.eat('&') && self.peek() == Some('>');
        if !found {
            self.rest = start;
        }
        found
    }

    fn keyword(&mut self, keyword: &str, cases: &mut usize) {
        match keyword {
            "while" | "until" => self.analyzer.open_loops += 1,
            "done" => self.analyzer.open_loops = self.analyzer.open_loops.saturating_sub(1),
            "for" => {
                self.analyzer.open_loops += 1;
                let name = self.bare_word();
                self.analyzer.assign(&name, false);
                let next = self.bare_word();
                self.analyzer.opaque |= !matches!(next.as_str(), "in" | "do" | "");
                let mut lists = Vec::new();
                while next == "in"
                    && let Some(token) = self.token()
                {
                    if token.word.form == Form::Glob {
                        lists.push(token.word);
                    }
                }
                let frame = Part { effect: Effect::Frame, lists, ..Part::default() };
                self.analyzer.run_redirected(&[], frame);
            }
            "case" => {
                self.token();
                self.analyzer.opaque |= self.bare_word() != "in";
                *cases += 1;
                self.patterns(cases);
            }
            "esac" => *cases = cases.saturating_sub(1),
            "function" | "select" => {
                self.token();
                self.analyzer.opaque = true;
            }
            "coproc" => self.analyzer.opaque = true,
            _ => {}
        }
    }

    fn bare_word(&mut self) -> String {
        self.token().map(|token| token.bare).unwrap_or_default()
    }

    /// Skips the patterns of one arm of a `case`, or its `esac`.
    fn patterns(&mut self, cases: &mut usize) {
        if *cases == 0 {
            return self.give_up();
        }
        self.skip_blanks();
        while self.eat('\n') {
            self.read_documents();
            self.skip_blanks();
        }
        let opened = self.eat('(');
        if self.bare_word() == "esac" {
            self.analyzer.opaque |= opened;
            *cases -= 1;
            return;
        }
        while self.token().is_some() || self.eat('|') {}
        self.analyzer.opaque |= !self.eat(')');
    }

    fn redirection(&mut self, descriptor: &str, frame: &mut Part) {
        let input = self.take() == Some('<');
        if input && self.eat('<') {
            return self.document();
        }
        let duplicates = self.eat('&');
        let writes = self.eat('>') || self.eat('|') || !input;
        let Some(Token { word, .. }) = self.token() else { return self.give_up() };
        let target = word.literal().unwrap_or_default();
        if duplicates && among("1 2 -", target) || target == "/dev/null" {
            return;
        }
        // A file that is read on descriptor 1 could be opened again, to write, as /dev/stdout.
        self.analyzer.opaque |= duplicates || input && !matches!(descriptor, "" | "0");
        if !input && among("/dev/stdout /dev/stderr", target) {
            return;
        }
        // Bash opens a connection for these paths, and an expansion could yield one.
        let network = target.starts_with("/dev/tcp/") || target.starts_with("/dev/udp/");
        self.analyzer.opaque |=
            network || word.form != Form::Literal && !word.text.starts_with("<(");
        if input {
            frame.reads.push(word.clone());
        }
        if writes {
            frame.writes.push(word);
        }
    }

    /// Reads what follows `<<`.
    fn document(&mut self) {
        let string = self.eat('<');
        let strips_tabs = !string && self.eat('-');
        let Some(Token { word, bare }) = self.token() else { return self.give_up() };
        if !string {
            let plain = word.text.chars().all(|c| is_name_char(c) || " .-".contains(c));
            self.analyzer.opaque |= !plain || word.text.is_empty();
            let expands = !bare.contains('"');
            self.documents.push(HereDocument { delimiter: word.text, expands, strips_tabs });
        }
    }

    fn read_documents(&mut self) {
        let is_code = std::mem::take(&mut self.analyzer.feeds_shell);
        for document in std::mem::take(&mut self.documents) {
            let body = self.body(&document);
            if is_code {
                self.analyzer.script(body);
            } else if document.expands {
                Parser::new(body, self.analyzer).quoted(&mut WordBuilder::default(), None);
            }
        }
    }

    fn body(&mut self, document: &HereDocument) -> &'a str {
        let HereDocument { delimiter, expands, strips_tabs } = document;
        let text = self.rest;
        let mut length = 0;
        let mut continued = false;
        for whole in text.split_inclusive('\n') {
            let line = whole.strip_suffix('\n').unwrap_or(whole);
            let line = if *strips_tabs { line.trim_start_matches('\t') } else { line };
            self.rest = &text[length + whole.len()..];
            if line == delimiter {
                self.analyzer.opaque |= continued;
                return &text[..length];
            }
            // Bash also ends a body at a delimiter that spans lines, or at `EOF)` in a
            // substitution.
            let head = if *expands { line.strip_suffix('\\') } else { None };
            self.analyzer.opaque |= head.is_some_and(|head| delimiter.starts_with(head));
            self.analyzer.opaque |= line.starts_with(delimiter.as_str()) && line.contains(')');
            continued = head.is_some();
            length += whole.len();
        }
        self.analyzer.opaque = true;
        text
    }
}

/// Expands a word such as `src/{a,b}.rs`, if it has nothing else that a shell would act on.
fn alternatives(word: &Word, bare: &str) -> Option<Vec<Word>> {
    let (before, rest) = bare.split_once('{')?;
    let (inside, after) = rest.split_once('}')?;
    let is_plain = |text: &str| text.chars().all(|c| is_name_char(c) || ",./-*".contains(c));
    if word.text != bare
        || bare.len() > 500
        || !inside.contains(',')
        || ![before, inside, after].into_iter().all(is_plain)
    {
        return None;
    }
    let texts =
        inside.split(',').map(|it| format!("{before}{it}{after}")).filter(|it| !it.is_empty());
    let form = |text: &str| if text.contains('*') { Form::Glob } else { Form::Literal };
    Some(texts.map(|text| Word::new(&text, form(&text))).collect())
}

fn is_assignment(bare: &str) -> bool {
    bare.split_once('=').is_some_and(|(name, _)| is_name(name.strip_suffix('+').unwrap_or(name)))
}
