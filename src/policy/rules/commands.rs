//! Rules on shell commands, matched against a whole line or the words of one simple command.

use super::Rules;
use crate::config::rule::{Rule, RuleKind, Target};
use crate::policy::shell::{Form, Word};
use crate::workspace::glob::name_matches;

/// Whether a rule matches a command whose words are not all known.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    No,
    Maybe,
    Yes,
}

impl Rules {
    fn command_patterns(&self, effect: RuleKind) -> impl Iterator<Item = (&Rule, &str)> {
        self.with(effect)
            .filter(|(rule, _)| rule.target == Target::Shell)
            .filter_map(|(rule, _)| Some((rule, rule.pattern.as_deref()?)))
    }

    /// A rule that spells out this whole command line.
    pub fn on_whole_command(&self, effect: RuleKind, command: &str) -> Option<&Rule> {
        let literal = escape(command.trim());
        let spells = |pattern: &str| {
            pattern == literal
                || (effect != RuleKind::Allow
                    && name_matches(pattern.as_bytes(), command.trim().as_bytes()))
        };
        self.command_patterns(effect).find(|(_, pattern)| spells(pattern)).map(|(rule, _)| rule)
    }

    pub fn allowing_words(&self, words: &[Word]) -> Option<&Rule> {
        let allows = |pattern: &str| match split_pattern(pattern) {
            // Several lines are several commands, and match only as a whole.
            _ if pattern.contains('\n') => false,
            (wanted, open_ended)
                if !wanted.iter().any(|word| word.replace(r"\*", "").contains('*')) =>
            {
                let same = |(at, (wanted, word)): (usize, (&&str, &Word))| {
                    // `npm run test:*` covers `test:unit` too.
                    let suffixed = open_ended
                        && at > 0
                        && word.text.strip_prefix(wanted).is_some_and(|rest| rest.starts_with(':'));
                    word.form != Form::Dynamic && (word.text == *wanted || suffixed)
                };
                (words.len() == wanted.len() || (open_ended && words.len() > wanted.len()))
                    && wanted.iter().zip(words).enumerate().all(same)
            }
            _ => {
                words.iter().all(|word| word.form != Form::Dynamic)
                    && matches_line(pattern, &line(words))
            }
        };
        self.command_patterns(RuleKind::Allow)
            .find(|(_, pattern)| allows(pattern))
            .map(|(rule, _)| rule)
    }

    /// The rule of that effect which fits these words best.
    pub fn tightening_words(&self, effect: RuleKind, words: &[Word]) -> Option<(Fit, &Rule)> {
        let (program, arguments) = words.split_first()?;
        let name = |text: &str| text.rsplit('/').next().unwrap_or(text).to_owned();
        let fit = |pattern: &str| {
            let (wanted, open_ended) = split_pattern(pattern);
            let plain = format!("{} {}", name(&program.text), line(arguments));
            match wanted.split_first() {
                _ if matches_line(pattern, plain.trim_end())
                    || matches_line(pattern, &line(words)) =>
                {
                    Fit::Yes
                }
                Some((first, rest))
                    if name_matches(name(first).as_bytes(), name(&program.text).as_bytes()) =>
                {
                    fit_arguments(rest, arguments, open_ended)
                }
                _ => Fit::No,
            }
        };
        self.command_patterns(effect)
            .map(|(rule, pattern)| (fit(pattern), rule))
            .filter(|(fit, _)| *fit != Fit::No)
            .max_by_key(|(fit, _)| *fit)
    }
}

/// Text as a pattern that matches only itself.
pub fn escape(text: &str) -> String {
    text.chars().flat_map(|c| "\\*?[".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

fn line(words: &[Word]) -> String {
    words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ")
}

/// A pattern's words, and whether it ends in `:*` or ` *`, which stand for any further words.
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

/// Options may come anywhere and short ones may be merged, so `git push --force` is found in
/// `git -C x push origin --force`, and `rm -rf` in `rm -f -r`.
fn fit_arguments(wanted: &[&str], given: &[Word], open_ended: bool) -> Fit {
    let is_option = |text: &str| text.len() > 1 && text.starts_with('-');
    let is_short = |text: &str| is_option(text) && !text.starts_with("--");
    let has_option = |option: &&str| match is_short(option) {
        true => option.chars().all(|letter| {
            given.iter().any(|word| is_short(&word.text) && word.text.contains(letter))
        }),
        false => given.iter().any(|word| word.text.starts_with(option)),
    };
    let mut operands = wanted.iter().filter(|word| !is_option(word)).peekable();
    let mut fits = wanted.iter().filter(|word| is_option(word)).all(has_option);
    for (at, word) in given.iter().enumerate().filter(|(_, word)| !is_option(&word.text)) {
        let may_be_a_value = at > 0 && is_option(&given[at - 1].text);
        match operands.next_if(|wanted| name_matches(wanted.as_bytes(), word.text.as_bytes())) {
            Some(_) => {}
            None if operands.peek().is_none() => fits &= open_ended,
            None if may_be_a_value => {}
            // Another subcommand, unless this word is not what it seems.
            None if given[..=at].iter().all(|word| word.form == Form::Literal)
                && !is_option(wanted[0]) =>
            {
                return Fit::No;
            }
            None => {}
        }
    }
    match fits && operands.peek().is_none() {
        true => Fit::Yes,
        false if given.iter().any(|word| word.form != Form::Literal) => Fit::Maybe,
        false => Fit::No,
    }
}
