//! Reads the keys of a JSON object strictly. An error names the key, and says what was expected.

use crate::base::json::Node;
use crate::base::text::{clip, nearest, same_name};
use std::time::Duration;

type TakeValue<'a> = &'a mut dyn FnMut(&Node) -> Result<(), String>;
type TakeField<'a> = &'a mut dyn FnMut(&str, &Node) -> Result<(), String>;

pub fn unknown(name: &str, known: &mut dyn Iterator<Item = &str>) -> String {
    let known: Vec<_> = known.collect();
    let advice = match nearest(name, &mut known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("the keys are {}", known.join(", ")),
    };
    format!("unknown key `{}`; {advice}", clip(name, 80))
}

/// Refuses an object with a key that is unknown or given twice. Letter case does not matter.
pub fn check_names(object: &Node, known: &[&str]) -> Result<(), String> {
    let entries = map(object)?;
    for (at, (name, _)) in entries.iter().enumerate() {
        if !known.iter().any(|known| same_name(known, name)) {
            return Err(unknown(name, &mut known.iter().copied()));
        }
        if entries[..at].iter().any(|(earlier, _)| same_name(earlier, name)) {
            return Err(format!("`{name}` is given twice; keep one"));
        }
    }
    Ok(())
}

/// Hands a key's value to `take`, unless it is absent or null, and names the key in an error.
pub fn field(object: &Node, name: &str, take: TakeValue) -> Result<(), String> {
    let loose = object.entries().iter().find(|(key, _)| same_name(key, name));
    match object[name].or(loose.map_or(&Node::Null, |entry| &entry.1)) {
        Node::Null => Ok(()),
        value => take(value).map_err(|cause| format!("{name}: {cause}")),
    }
}

/// Calls [`check_names`], and then [`field`] for each of `known` in turn.
pub fn fields(object: &Node, known: &[&str], take: TakeField) -> Result<(), String> {
    check_names(object, known)?;
    known.iter().try_for_each(|key| field(object, key, &mut |value| take(key, value)))
}

fn expected(what: &str, found: &Node) -> String {
    let found = match found {
        Node::List(_) => "a list".into(),
        Node::Map(_) => "an object".into(),
        other => format!("`{}`", clip(&other.to_text(), 40)),
    };
    format!("expected {what}, found {found}")
}

pub fn map<'a>(value: &'a Node) -> Result<&'a [(std::borrow::Cow<'a, str>, Node<'a>)], String> {
    match value {
        // Names are compared with each other, which takes quadratic time.
        Node::Map(entries) if entries.len() > 1000 => Err("it has more than 1,000 keys".into()),
        Node::Map(entries) => Ok(entries),
        _ => Err(expected("an object", value)),
    }
}

pub fn text(value: &Node) -> Result<String, String> {
    match value.as_str().map(str::trim) {
        Some("") => Err("it is empty; give a value or leave it out".into()),
        Some(text) => Ok(text.into()),
        None => Err(expected("text in quotes", value)),
    }
}

pub fn exact_text(value: &Node) -> Result<String, String> {
    value.as_str().map(Into::into).ok_or_else(|| expected("text in quotes", value))
}

pub fn texts(value: &Node) -> Result<Vec<String>, String> {
    value.items().iter().map(text).collect()
}

/// Reads names from a list, or from one string with commas.
pub fn names(value: &Node) -> Result<Vec<String>, String> {
    let joined = texts(value)?.join(",");
    Ok(joined.split([',', ' ']).filter(|name| !name.is_empty()).map(Into::into).collect())
}

pub fn count(value: &Node) -> Result<u64, String> {
    value.count().ok_or_else(|| expected("a whole number of 0 or more", value))
}

/// Reads a limit on tokens, where 0 means no limit.
pub fn tokens(value: &Node) -> Result<Option<u64>, String> {
    count(value).map(|tokens| Some(tokens).filter(|tokens| *tokens > 0))
}

pub fn amount(value: &Node) -> Result<f64, String> {
    value.number().filter(|usd| *usd >= 0.0).ok_or_else(|| expected("dollars, such as 0.50", value))
}

pub fn flag(value: &Node) -> Result<bool, String> {
    value.flag().ok_or_else(|| expected("true or false", value))
}

/// Reads seconds, or a number with `ms`, `s`, `m` or `h`. The cap of a year prevents overflow.
pub fn seconds(value: &Node) -> Result<Duration, String> {
    let text = value.to_text();
    let units = [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0), ("", 1.0)];
    let scaled = |(unit, factor): (&str, f64)| {
        Some(text.trim().strip_suffix(unit)?.trim().parse::<f64>().ok()? * factor)
    };
    let seconds = units.into_iter().find_map(scaled).filter(|seconds| *seconds > 0.0);
    let seconds =
        seconds.ok_or_else(|| expected("a time above 0, such as 30, 90s or 5m", value))?;
    Ok(Duration::from_secs_f64(seconds.min(365.0 * 86_400.0)))
}

/// Parses a number, and multiplies it by the factor of the unit after it.
pub fn scaled(value: &Node, units: &[(&str, f64)]) -> Option<f64> {
    let text = value.str().trim().to_ascii_lowercase();
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let factor = units.iter().find(|(unit, _)| *unit == &text[number.len()..])?.1;
    number.trim().parse().ok().filter(|it: &f64| (0.0..1e12).contains(it)).map(|it| it * factor)
}

/// Reads bytes, or a number with `K`, `M` or `G`.
pub fn size(value: &Node) -> Result<u64, String> {
    let value =
        Node::Text(value.to_text().trim().trim_end_matches(['B', 'b', 'i']).to_owned().into());
    let bytes =
        scaled(&value, &[("", 1.0), ("k", 1024.0), ("m", 1_048_576.0), ("g", 1_073_741_824.0)]);
    bytes.map(|it| it as u64).ok_or("give a size such as 500M or 2G".into())
}

/// Looks a word up in a table whose first name for each value is the usual one.
pub fn one_of<T: Copy + PartialEq>(word: &str, table: &[(&'static str, T)]) -> Result<T, String> {
    fn not_listed(word: &str, usual: &mut dyn Iterator<Item = &str>) -> String {
        format!("`{}` is not one of {}", clip(word, 40), usual.collect::<Vec<_>>().join(", "))
    }
    table.iter().find(|(name, _)| same_name(name, word)).map(|row| row.1).ok_or_else(|| {
        let usual = table.iter().filter(|(name, value)| name_of(*value, table) == *name);
        not_listed(word, &mut usual.map(|row| row.0))
    })
}

pub fn name_of<T: PartialEq>(value: T, table: &[(&'static str, T)]) -> &'static str {
    table.iter().find(|row| row.1 == value).map_or("", |row| row.0)
}
