//! Sorts arguments into options and operands by an allow-list.
//!
//! A list has entries such as `-abc` (three letters) and `color` (a long option). An entry that
//! ends in `=` takes a value; with `<` the value is a file to read, and with `>` one to write.

use super::{Form, Part, Word};

#[derive(Default)]
pub struct Arguments {
    /// Each option is held as its name, without dashes, and its value.
    pub options: Vec<(String, Option<Word>)>,
    pub operands: Vec<Word>,
    /// An option is not on the list.
    pub unlisted: bool,
    /// An expansion could add options.
    pub uncertain: bool,
}

impl Arguments {
    /// Parses `args`. With `leading`, options end at the first operand, as a wrapper's do.
    pub fn parse(args: &[Word], allowed: &str, leading: bool, part: &mut Part) -> Self {
        let mut parsed = Self::default();
        let mut args = args.iter();
        while let Some(arg) = args.next() {
            // Whatever these expand to is the same option, with a name that fits the pattern.
            let is_filter = arg.form == Form::Glob && arg.text.starts_with("--include=");
            parsed.uncertain |= arg.may_hide_option() && !is_filter;
            let literal = if is_filter { Some(&*arg.text) } else { arg.literal() };
            let option = literal.and_then(|text| text.strip_prefix('-'));
            let Some(option) = option.filter(|option| !option.is_empty()) else {
                parsed.operands.push(arg.clone());
                if leading {
                    break;
                }
                continue;
            };
            if option == "-" {
                break;
            }
            let long = option.strip_prefix('-');
            let mut rest = long.unwrap_or(option);
            while let Some(letter) = rest.chars().next() {
                let end =
                    long.map_or(letter.len_utf8(), |long| long.find('=').unwrap_or(long.len()));
                let (name, after) = rest.split_at(end);
                let kind = look_up(allowed, name, long.is_some());
                parsed.unlisted |= kind.is_none();
                rest = if long.is_some() { "" } else { after };
                let mut value = None;
                if let Some(kind @ ("=" | "<" | ">")) = kind {
                    // In `head -5c file` the letter is a unit, and takes no value.
                    parsed.unlisted |= option.starts_with(|c: char| c.is_ascii_digit());
                    value = match &after[usize::from(long.is_some()).min(after.len())..] {
                        _ if after.is_empty() => args.next().cloned(),
                        home if home.starts_with("~/") => Some(Word::new(home, Form::Dynamic)),
                        attached => Some(Word::new(attached, Form::Literal)),
                    };
                    if let Some(value) = &value {
                        parsed.note_value(value, kind, part);
                    }
                    rest = "";
                }
                parsed.options.push((name.into(), value));
            }
        }
        parsed.operands.extend(args.cloned());
        parsed
    }

    fn note_value(&mut self, value: &Word, kind: &str, part: &mut Part) {
        // An expansion may spill into operands, and some version may take no value here.
        let expands = value.form != Form::Literal;
        self.uncertain |= expands || value.text.starts_with("--");
        if kind == ">" {
            part.writes.push(value.clone());
        } else if kind == "<" || expands {
            part.reads.push(value.clone());
        }
    }

    pub fn has(&self, names: &str) -> bool {
        self.options.iter().any(|(name, _)| super::among(names, name))
    }

    pub fn values(&self, names: &str) -> Vec<Word> {
        let named = self.options.iter().filter(|(name, _)| super::among(names, name));
        named.filter_map(|(_, value)| value.clone()).collect()
    }
}

/// Returns the mark after the entry for `name`, which is empty if the option takes no value.
fn look_up<'a>(allowed: &'a str, name: &str, long: bool) -> Option<&'a str> {
    allowed.split_ascii_whitespace().find_map(|entry| {
        let names = entry.trim_end_matches(['=', '<', '>']);
        let found = match names.strip_prefix('-') {
            Some(letters) => !long && letters.contains(name),
            None => long && names == name,
        };
        found.then(|| &entry[names.len()..])
    })
}
