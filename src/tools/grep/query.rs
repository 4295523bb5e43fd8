//! What a `grep` call asks for, in whichever agent's words.

use crate::base::text::clip;
use crate::tools::args::Args;
use crate::workspace::glob::Glob;
use regex_lite::{Regex, escape};

const MAX_CONTEXT_LINES: u64 = 1000;

pub struct Query {
    pub regex: Regex,
    /// This tells the model if its pattern was not taken as it stands.
    pub note: String,
    pub glob: Glob,
    pub before: usize,
    pub after: usize,
    pub files_only: bool,
    pub limit: usize,
}

impl Query {
    pub fn of(args: &Args) -> Result<Self, String> {
        let files_only = match &*args.text("output_mode") {
            "" | "content" => args.flag("files_only"),
            "files_with_matches" => true,
            other => {
                let other = clip(other, 60);
                return Err(format!("There is no output_mode `{other}`. Use grep in a command."));
            }
        };
        let [before, after] =
            ["before", "after"].map(|side| args.count(side).or(args.count("context")).unwrap_or(0));
        if before.max(after) > MAX_CONTEXT_LINES {
            return Err("The context can be 1,000 lines at most. Read the file instead.".into());
        }
        let [before, after] =
            [before, after].map(|lines| if files_only { 0 } else { lines as usize });
        let (regex, note) = compile(args)?;
        let glob = args.given("glob").unwrap_or("*".into());
        if glob.starts_with('!') || (glob.contains(',') && !glob.contains('{')) {
            return Err("`glob` is one pattern of files to search, such as *.{py,js}.".into());
        }
        let glob = Glob::new(&glob)?;
        let limit = args.count("limit").and_then(|it| it.try_into().ok()).unwrap_or(usize::MAX);
        Ok(Self { regex, note, glob, before, after, files_only, limit })
    }
}

fn compile(args: &Args) -> Result<(Regex, String), String> {
    let pattern = args.text("pattern");
    let is_insensitive = args.given("case_sensitive").is_some() && !args.flag("case_sensitive");
    let folds = args.flag("ignore_case") || is_insensitive;
    let unescaped = pattern.replace(r"\\", "");
    let spans_lines = unescaped
        .split_once(r"\n")
        .is_some_and(|(before, _)| !args.flag("literal") && before.rfind('[') <= before.rfind(']'));
    if spans_lines || pattern.contains('\n') {
        return Err("A pattern matches within one line. Search for one, and give `context`.".into());
    }
    let mut note = String::new();
    let mut source = pattern.clone();
    if args.flag("literal") {
        source = escape(&pattern);
    } else if let Err(error) = Regex::new(&pattern) {
        source = escape(&pattern);
        note = format!(
            "[The pattern is not a valid regular expression ({error}), so it was taken as plain \
             text.]"
        );
    }
    if folds {
        source = in_any_case(&source);
    }
    let regex =
        Regex::new(&source).map_err(|error| format!("The pattern cannot be used: {error}."))?;
    Ok((regex, note))
}

/// The engine ignores the case of ASCII letters only, so each other letter is given in both cases.
fn in_any_case(pattern: &str) -> String {
    let mut folded = String::from("(?i)");
    let mut in_class = false;
    let mut previous = ' ';
    for (at, c) in pattern.char_indices() {
        let other = c.to_lowercase().chain(c.to_uppercase()).find(|other| *other != c);
        let is_in_range = previous == '-' || pattern[at + c.len_utf8()..].starts_with('-');
        match other {
            Some(other) if !c.is_ascii() && !in_class => folded.extend(['[', c, other, ']']),
            Some(other) if !c.is_ascii() && !is_in_range => folded.extend([c, other]),
            _ => folded.push(c),
        }
        if matches!(c, '[' | ']') && previous != '\\' {
            in_class = c == '[';
        }
        previous = c;
    }
    folded
}
