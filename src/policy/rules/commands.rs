//! Matches shell rules against a whole command line, or against the words of one simple command.

use super::Rules;
use crate::config::rule::{Rule, RuleKind, Target};
use crate::policy::shell::{Form, Word, among};
use crate::workspace::glob::name_matches;

/// Each row has a program, a subcommand if that matters, and groups of words that mean the same.
#[rustfmt::skip]
const SPELLINGS: [(&str, &str, &str); 15] = [
    ("", "", "python python3 | pip pip3"),
    ("rm cp mv ln git npm docker podman", "", "-f --force"),
    ("rm cp scp", "", "-r -R --recursive"),
    ("chmod chown chgrp", "", "-R --recursive"),
    ("sed", "", "-i --in-place"),
    ("kill pkill killall", "", "-9 -KILL -SIGKILL"),
    ("git", "push", "-f --force --mirror + | -d --delete --prune :"),
    ("git", "branch tag", "-d --delete -D | -f --force -D"),
    ("git", "commit", "-n --no-verify | -a --all"),
    ("git", "add stage", "-A --all | add stage"),
    ("git", "checkout switch", "-f --force --discard-changes"),
    ("npm pnpm yarn bun", "", "install i add | uninstall remove rm un | publish pub | -g --global"),
    ("curl", "", "-X --request | -d --data | -T --upload-file | -k --insecure | -F --form"),
    ("docker podman", "", "rm remove | -v --volume | -a --all"),
    ("apt apt-get", "", "apt apt-get | remove purge"),
];

/// Whether a rule matches a command whose words are not all known.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    No,
    Maybe,
    Yes,
}

impl Rules {
    fn command_patterns(&self, kind: RuleKind) -> impl Iterator<Item = (&Rule, &str)> {
        self.of_kind(kind)
            .filter(|(rule, _)| rule.target == Target::Shell)
            .filter_map(|(rule, _)| Some((rule, rule.pattern.as_deref()?)))
    }

    /// Finds a rule that spells out this whole command line.
    pub fn on_whole_command(&self, kind: RuleKind, command: &str) -> Option<&Rule> {
        let literal = escape(command.trim());
        let spells = |pattern: &str| {
            pattern == literal
                || (kind != RuleKind::Allow
                    && name_matches(pattern.as_bytes(), command.trim().as_bytes()))
        };
        self.command_patterns(kind).find(|(_, pattern)| spells(pattern)).map(|(rule, _)| rule)
    }

    pub fn allowing_words(&self, words: &[Word]) -> Option<&Rule> {
        let mut patterns = self.command_patterns(RuleKind::Allow);
        patterns.find(|(_, pattern)| allows(pattern, words)).map(|(rule, _)| rule)
    }

    /// Finds the rule of this kind that fits `words` best.
    pub fn tightening_words(&self, kind: RuleKind, words: &[Word]) -> Option<(Fit, &Rule)> {
        let (program, arguments) = words.split_first()?;
        let name = base_name(&program.text);
        let plain = format!("{name} {}", line(arguments));
        let fit = |pattern: &str| {
            if matches_line(pattern, plain.trim_end()) || matches_line(pattern, &line(words)) {
                return Fit::Yes;
            }
            let (wanted, open_ended) = split_pattern(pattern);
            let same = |word: &str| spellings(name, &wanted, word);
            match wanted.split_first() {
                Some((first, rest))
                    if same(base_name(first))
                        .iter()
                        .any(|it| name_matches(it.as_bytes(), name.as_bytes())) =>
                {
                    fit_arguments(rest, arguments, open_ended, &same)
                }
                _ => Fit::No,
            }
        };
        self.command_patterns(kind)
            .map(|(rule, pattern)| (fit(pattern), rule))
            .filter(|(fit, _)| *fit != Fit::No)
            .max_by_key(|(fit, _)| *fit)
    }
}

/// Says whether an allow rule's `pattern` certainly covers `words`.
fn allows(pattern: &str, words: &[Word]) -> bool {
    // Several lines are several commands, and match only as a whole.
    if pattern.contains('\n') {
        return false;
    }
    let (wanted, open_ended) = split_pattern(pattern);
    if wanted.iter().any(|word| word.replace(r"\*", "").contains('*')) {
        let all_known = words.iter().all(|word| word.form != Form::Dynamic);
        return all_known && matches_line(pattern, &line(words));
    }
    let same = |(at, (wanted, word)): (usize, (&&str, &Word))| {
        // `npm run test:*` covers `test:unit` too.
        let suffixed = open_ended && at > 0 && word.text.starts_with(&format!("{wanted}:"));
        word.form != Form::Dynamic && (word.text == *wanted || suffixed)
    };
    (words.len() == wanted.len() || (open_ended && words.len() > wanted.len()))
        && wanted.iter().zip(words).enumerate().all(same)
}

/// Turns `text` into a pattern that matches only itself.
pub fn escape(text: &str) -> String {
    text.replace('\\', r"\\").replace('*', r"\*").replace('?', r"\?").replace('[', r"\[")
}

fn base_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

fn line(words: &[Word]) -> String {
    words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ")
}

/// Returns a pattern's words, and whether it ends in `:*` or ` *`, which match any further words.
fn split_pattern(pattern: &str) -> (Vec<&str>, bool) {
    let prefix = pattern.strip_suffix(":*").or_else(|| pattern.strip_suffix(" *"));
    let mut open_quote = None;
    let divides = move |c: char| {
        match open_quote {
            None if "\"'".contains(c) => open_quote = Some(c),
            Some(quote) if quote == c => open_quote = None,
            _ => {}
        }
        open_quote.is_none() && c.is_whitespace()
    };
    let words = prefix.unwrap_or(pattern).split(divides).filter(|word| !word.is_empty());
    (words.map(|word| word.trim_matches(['"', '\''])).collect(), prefix.is_some())
}

fn matches_line(pattern: &str, line: &str) -> bool {
    let (words, open_ended) = split_pattern(pattern);
    let matches = |end: &str| name_matches((words.join(" ") + end).as_bytes(), line.as_bytes());
    matches("") || (open_ended && matches(" *"))
}

/// Returns a word of a rule, and the others that mean the same to the program.
fn spellings(program: &str, rule: &[&str], word: &str) -> Vec<String> {
    let applies =
        |list: &str, words: &[&str]| list.is_empty() || words.iter().any(|it| among(list, it));
    let rows = SPELLINGS.iter().filter(|row| applies(row.0, &[program]) && applies(row.1, rule));
    // `-D` stands for two options, so a rule against it is none against either alone.
    let groups =
        rows.flat_map(|row| row.2.split(" | ")).filter(|it| among(it, word) && word != "-D");
    groups.flat_map(|group| group.split(' ')).chain([word]).map(String::from).collect()
}

/// Options may come anywhere, short ones may be merged and long ones cut short. So `git push
/// --force` is found in `git -C x push origin -f`, and `rm -rf` in `rm -f --recurs`.
fn fit_arguments(
    wanted: &[&str],
    given: &[Word],
    open_ended: bool,
    same: &dyn Fn(&str) -> Vec<String>,
) -> Fit {
    let is_option = |text: &str| text.len() > 1 && text.starts_with('-');
    let is_short = |text: &str| is_option(text) && !text.starts_with("--");
    let is_spelled = |option: &String, Word { text, .. }: &Word| match option.len() {
        2 if is_short(option) => is_short(text) && text.contains(&option[1..]),
        _ => {
            text.starts_with(option)
                || (text.len() > 2 && !is_short(text) && option.starts_with(text))
        }
    };
    let has =
        |option: &str| same(option).iter().any(|it| given.iter().any(|word| is_spelled(it, word)));
    let has_letter =
        |letter| has(&format!("-{letter}")) || (letter == 'D' && has("-d") && has("-f"));
    let has_option =
        |option: &&str| has(option) || (is_short(option) && option[1..].chars().all(has_letter));
    let all_literal = |words: &[Word]| words.iter().all(|word| word.form == Form::Literal);
    let mut operands = wanted.iter().filter(|word| !is_option(word)).peekable();
    let mut fits = wanted.iter().filter(|word| is_option(word)).all(has_option);
    for (at, word) in given.iter().enumerate().filter(|(_, word)| !is_option(&word.text)) {
        let may_be_a_value = at > 0 && is_option(&given[at - 1].text);
        let matches = |wanted: &&&str| {
            same(wanted).iter().any(|it| name_matches(it.as_bytes(), word.text.as_bytes()))
        };
        if operands.next_if(matches).is_some() {
            continue;
        }
        if operands.peek().is_none() {
            fits &= open_ended;
        } else if !may_be_a_value && all_literal(&given[..=at]) && !is_option(wanted[0]) {
            // The word is certainly another subcommand.
            return Fit::No;
        }
    }
    if fits && operands.peek().is_none() {
        return Fit::Yes;
    }
    if all_literal(given) { Fit::No } else { Fit::Maybe }
}
