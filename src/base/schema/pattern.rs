//! The regular expressions of JSON Schema, which are JavaScript's. They have look-around and
//! Unicode's spaces, which `regex_lite` lacks, so it is given only single characters to judge.
//!
//! Matching follows all the places that a match could have reached at once. It never backtracks.

use regex_lite::{Regex, escape};
use std::collections::BTreeSet;

const MAX_DEPTH: usize = 50;
const MAX_BYTES: usize = 16 << 10;

/// Each row has an escape, and the code points that it stands for. The last three, from Unicode 17,
/// are in what zod writes for an emoji.
const CLASSES: [(&str, &str); 5] = [
    ("s", "9-d 20 a0 1680 2000-200a 2028-2029 202f 205f 3000 feff"),
    (
        "S",
        "0-8 e-1f 21-9f a1-167f 1681-1fff 200b-2027 202a-202e 2030-205e 2060-2fff 3001-fefe ff00-10ffff",
    ),
    (
        "p{Emoji_Component}",
        "23 2a 30-39 200d 20e3 fe0f 1f1e6-1f1ff 1f3fb-1f3ff 1f9b0-1f9b3 e0020-e007f",
    ),
    ("p{Regional_Indicator}", "1f1e6-1f1ff"),
    ("p{Extended_Pictographic}", PICTOGRAPHS),
];
const PICTOGRAPHS: &str = "\
    a9 ae 203c 2049 2122 2139 2194-2199 21a9-21aa 231a-231b 2328 23cf 23e9-23f3 23f8-23fa 24c2 \
    25aa-25ab 25b6 25c0 25fb-25fe 2600-2604 260e 2611 2614-2615 2618 261d 2620 2622-2623 2626 \
    262a 262e-262f 2638-263a 2640 2642 2648-2653 265f-2660 2663 2665-2666 2668 267b 267e-267f \
    2692-2697 2699 269b-269c 26a0-26a1 26a7 26aa-26ab 26b0-26b1 26bd-26be 26c4-26c5 26c8 \
    26ce-26cf 26d1 26d3-26d4 26e9-26ea 26f0-26f5 26f7-26fa 26fd 2702 2705 2708-270d 270f 2712 \
    2714 2716 271d 2721 2728 2733-2734 2744 2747 274c 274e 2753-2755 2757 2763-2764 2795-2797 \
    27a1 27b0 27bf 2934-2935 2b05-2b07 2b1b-2b1c 2b50 2b55 3030 303d 3297 3299 1f004 1f02c-1f02f \
    1f094-1f09f 1f0af-1f0b0 1f0c0 1f0cf-1f0d0 1f0f6-1f0ff 1f170-1f171 1f17e-1f17f 1f18e \
    1f191-1f19a 1f1ae-1f1e5 1f201-1f20f 1f21a 1f22f 1f232-1f23a 1f23c-1f23f 1f249-1f25f \
    1f266-1f321 1f324-1f393 1f396-1f397 1f399-1f39b 1f39e-1f3f0 1f3f3-1f3f5 1f3f7-1f3fa \
    1f400-1f4fd 1f4ff-1f53d 1f549-1f54e 1f550-1f567 1f56f-1f570 1f573-1f57a 1f587 1f58a-1f58d \
    1f590 1f595-1f596 1f5a4-1f5a5 1f5a8 1f5b1-1f5b2 1f5bc 1f5c2-1f5c4 1f5d1-1f5d3 1f5dc-1f5de \
    1f5e1 1f5e3 1f5e8 1f5ef 1f5f3 1f5fa-1f64f 1f680-1f6c5 1f6cb-1f6d2 1f6d5-1f6e5 1f6e9 \
    1f6eb-1f6f0 1f6f3-1f6ff 1f7da-1f7ff 1f80c-1f80f 1f848-1f84f 1f85a-1f85f 1f888-1f88f \
    1f8ae-1f8af 1f8bc-1f8bf 1f8c2-1f8cf 1f8d9-1f8ff 1f90c-1f93a 1f93c-1f945 1f947-1f9ff \
    1fa58-1fa5f 1fa6e-1faff 1fc00-1fffd";

pub enum Pattern {
    /// One character that the expression matches.
    Character(Regex),
    /// A place such as `^` or `\b`.
    Place(Regex),
    Sequence(Vec<Pattern>),
    Either(Vec<Pattern>),
    Repeat {
        inner: Box<Pattern>,
        least: usize,
        most: usize,
    },
    Look {
        inner: Box<Pattern>,
        is_behind: bool,
        is_negated: bool,
    },
}

/// Places are offsets in the text.
type Places = BTreeSet<usize>;

impl Pattern {
    pub fn parse(source: &str) -> Option<Self> {
        let mut parser = Parser { rest: source, flags: String::new(), depth: 0 };
        let pattern = (source.len() <= MAX_BYTES).then(|| parser.either())??;
        parser.rest.is_empty().then_some(pattern)
    }

    /// Says whether any part of `text` matches. It returns None if the `steps` run out.
    pub fn is_in(&self, text: &str, steps: &mut usize) -> Option<bool> {
        Some(!self.advance(text, everywhere(text, steps)?, steps)?.is_empty())
    }

    /// Returns the places where a match can end that starts at one of `from`.
    fn advance(&self, text: &str, mut from: Places, steps: &mut usize) -> Option<Places> {
        *steps = steps.checked_sub(1 + from.len())?;
        let mut reached = Places::new();
        match self {
            Self::Character(regex) => {
                for at in from {
                    let end = text.ceil_char_boundary(at + 1);
                    if at < text.len() && regex.is_match(&text[at..end]) {
                        reached.insert(end);
                    }
                }
            }
            Self::Place(regex) => {
                for at in from {
                    let start = text.floor_char_boundary(at.saturating_sub(1));
                    let around = &text[start..text.ceil_char_boundary(at + 1)];
                    if regex.find_at(around, at - start).is_some_and(|it| it.start() == at - start)
                    {
                        reached.insert(at);
                    }
                }
            }
            Self::Sequence(parts) => {
                for part in parts {
                    from = part.advance(text, from, steps)?;
                }
                reached = from;
            }
            Self::Either(choices) => {
                for choice in choices {
                    reached.extend(choice.advance(text, from.clone(), steps)?);
                }
            }
            Self::Repeat { inner, least, most } => {
                for count in 0..=*most {
                    if count >= *least {
                        // A place that was reached with fewer repeats has been followed already.
                        from.retain(|at| reached.insert(*at));
                    }
                    if from.is_empty() || count == *most {
                        break;
                    }
                    from = inner.advance(text, from, steps)?;
                }
            }
            Self::Look { inner, is_behind: true, is_negated } => {
                let ends = inner.advance(text, everywhere(text, steps)?, steps)?;
                reached.extend(from.into_iter().filter(|at| ends.contains(at) != *is_negated));
            }
            Self::Look { inner, is_negated, .. } => {
                for at in from {
                    let mut here = Places::new();
                    here.insert(at);
                    if inner.advance(text, here, steps)?.is_empty() == *is_negated {
                        reached.insert(at);
                    }
                }
            }
        }
        Some(reached)
    }
}

fn everywhere(text: &str, steps: &mut usize) -> Option<Places> {
    *steps = steps.checked_sub(text.len())?;
    let mut places = Places::new();
    places.extend((0..=text.len()).filter(|at| text.is_char_boundary(*at)));
    Some(places)
}

struct Parser<'a> {
    rest: &'a str,
    /// These are the groups such as `(?i)` that are in force, which pydantic's patterns may have.
    flags: String,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, opening: &str) -> bool {
        self.rest.strip_prefix(opening).map(|rest| self.rest = rest).is_some()
    }

    /// Takes the text up to and including `end`.
    fn through(&mut self, end: char) -> Option<&'a str> {
        self.take(self.rest.find(end)? + 1)
    }

    fn take(&mut self, bytes: usize) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_at_checked(bytes)?;
        self.rest = rest;
        Some(taken)
    }

    fn take_char(&mut self) -> Option<&'a str> {
        self.take(self.rest.chars().next()?.len_utf8())
    }

    fn either(&mut self) -> Option<Pattern> {
        let mut choices = Vec::new();
        loop {
            let mut parts = Vec::new();
            while !self.rest.is_empty() && !self.rest.starts_with(['|', ')']) {
                let atom = self.atom()?;
                parts.push(self.repeated(atom)?);
            }
            choices.push(Pattern::Sequence(parts));
            if !self.eat("|") {
                return Some(Pattern::Either(choices));
            }
        }
    }

    fn repeated(&mut self, atom: Pattern) -> Option<Pattern> {
        let (least, most) = if self.eat("*") {
            (0, usize::MAX)
        } else if self.eat("+") {
            (1, usize::MAX)
        } else if self.eat("?") {
            (0, 1)
        } else if self.eat("{") {
            let bounds = self.through('}')?.trim_end_matches('}');
            let (least, most) = bounds.split_once(',').unwrap_or((bounds, bounds));
            (least.parse().ok()?, if most.is_empty() { usize::MAX } else { most.parse().ok()? })
        } else {
            return Some(atom);
        };
        // Whether a repeat is lazy changes what matches, but not whether anything does.
        self.eat("?");
        (least <= most).then(|| Pattern::Repeat { inner: atom.into(), least, most })
    }

    fn atom(&mut self) -> Option<Pattern> {
        let source = match self.take_char()? {
            "(" => return self.group(),
            "*" | "+" | "?" | "{" => return None,
            "[" => self.class()?,
            "." if !self.flags.contains('s') => "[^\n\r\u{2028}\u{2029}]".into(),
            "\\" if self.rest.starts_with(['b', 'B', 'A', 'z']) => {
                format!("\\{}", self.take_char()?)
            }
            "\\" => format!("[{}]", self.escaped()?),
            plain @ ("." | "^" | "$") => plain.into(),
            other => escape(other),
        };
        let regex = Regex::new(&[&*self.flags, &source].concat()).ok()?;
        let is_place = ["^", "$", r"\b", r"\B", r"\A", r"\z"].contains(&&*source);
        Some(if is_place { Pattern::Place(regex) } else { Pattern::Character(regex) })
    }

    fn group(&mut self) -> Option<Pattern> {
        let outer_flags = self.flags.len();
        let look = ["?=", "?!", "?<=", "?<!"].into_iter().find(|opening| self.eat(opening));
        if look.is_none() && (self.eat("?<") || self.eat("?P<")) {
            self.through('>')?;
        } else if look.is_none() && !self.eat("?:") && self.eat("?") {
            let flags = self.take(self.rest.find(|c| !"ims".contains(c))?)?;
            self.flags += &format!("(?{flags})");
            if self.eat(")") {
                return Some(Pattern::Sequence(Vec::new()));
            }
            self.eat(":").then_some(())?;
        }
        self.depth += 1;
        let inner = (self.depth <= MAX_DEPTH).then(|| self.either())??;
        self.depth -= 1;
        self.flags.truncate(outer_flags);
        self.eat(")").then(|| match look {
            Some(opening) => Pattern::Look {
                inner: inner.into(),
                is_behind: opening.contains('<'),
                is_negated: opening.contains('!'),
            },
            None => inner,
        })
    }

    /// Rewrites a class in brackets for `regex_lite`.
    fn class(&mut self) -> Option<String> {
        let mut class = String::from(if self.eat("^") { "[^" } else { "[" });
        while !self.eat("]") {
            class += &match self.take_char()? {
                "\\" => self.escaped()?,
                "[" if self.rest.starts_with(':') => format!("[{}", self.through(']')?),
                "-" if !class.ends_with('-') => "-".into(),
                other => escape(other),
            };
        }
        Some(if class == "[^" { "(?s:.)".into() } else { class + "]" })
    }

    /// Rewrites what follows a backslash, so that it can stand in brackets.
    fn escaped(&mut self) -> Option<String> {
        if let Some((_, points)) = CLASSES.iter().find(|(name, _)| self.eat(name)) {
            return Some(format!("\\x{{{}}}", points.replace('-', "}-\\x{").replace(' ', "}\\x{")));
        }
        let name = self.take_char()?;
        let operand = match name {
            "u" | "x" if self.rest.starts_with('{') => self.through('}')?,
            "u" => self.take(4)?,
            "x" => self.take(2)?,
            "0" => return Some(r"\x00".into()),
            _ if !name.starts_with(char::is_alphanumeric) => return Some(escape(name)),
            _ => "",
        };
        Some(format!("\\{name}{operand}"))
    }
}

#[test]
fn fuzz_pattern() {
    use crate::base::testing::*;

    let seeds = [r"^(?!\.)(?:[a-z\-\u00e9]{1,3}|\d+?)*(?<=\w)\b(?<n>\u{1F600}|[^\s\]])\p{Emoji}?$"];
    fuzz_text("pattern", &seeds, |source| {
        let found = Pattern::parse(source).map(|it| it.is_in("aé-12 😀b", &mut 100_000));
        usize::from(found.is_some())
    });
}
