//! Matches wildcards as git does: `*`, `?`, `[a-z]` and `**` between slashes. Matching takes time
//! in proportion to pattern times path, whatever the pattern.

const MAX_ALTERNATIVES: usize = 256;
const MAX_BYTES: usize = 4 << 10;

/// A glob is a pattern as users and models write it: `{a,b}` works, and without a slash it matches
/// a name at any depth.
#[derive(Clone)]
pub struct Glob(Vec<String>);

impl Glob {
    pub fn new(pattern: &str) -> Result<Self, String> {
        if pattern.len() > MAX_BYTES {
            return Err("the pattern is longer than 4 KiB".into());
        }
        let mut done = Vec::new();
        let mut pending = vec![pattern.to_owned()];
        while let Some(pattern) = pending.pop() {
            let close = pattern.find('}');
            match close.and_then(|close| Some((pattern[..close].rfind('{')?, close))) {
                Some((open, close)) => {
                    for choice in pattern[open + 1..close].split(',') {
                        pending.push([&pattern[..open], choice, &pattern[close + 1..]].concat());
                    }
                }
                None if pattern.contains('/') => done.push(pattern.trim_start_matches("./").into()),
                None => done.push(format!("**/{pattern}")),
            }
            if done.len() + pending.len() > MAX_ALTERNATIVES {
                return Err(format!("the pattern has more than {MAX_ALTERNATIVES} alternatives"));
            }
        }
        Ok(Self(done))
    }

    /// An absolute path needs an absolute pattern, or `**/src/**` would match all of `/usr/src`.
    pub fn matches(&self, path: &[u8]) -> bool {
        self.0.iter().any(|pattern| {
            pattern.starts_with('/') == path.starts_with(b"/")
                && path_matches(pattern.as_bytes(), path)
        })
    }
}

fn first_part(path: &[u8]) -> (&[u8], Option<&[u8]>) {
    memchr::memchr(b'/', path)
        .map_or((path, None), |slash| (&path[..slash], Some(&path[slash + 1..])))
}

/// Splits as [`first_part`] does, except that a slash in a class, as in `[^/]`, divides nothing.
fn first_pattern(pattern: &[u8]) -> (&[u8], Option<&[u8]>) {
    let mut rest = pattern;
    loop {
        let after = match rest {
            [b'/', below @ ..] | [b'\\', b'/', below @ ..] => {
                return (&pattern[..pattern.len() - rest.len()], Some(below));
            }
            [b'[', class @ ..] => take_class(class, 0).map(|(_, rest)| rest),
            _ => literal(rest).map(|(_, rest)| rest),
        };
        let Some(after) = after else { return (pattern, None) };
        rest = after;
    }
}

pub fn path_matches(pattern: &[u8], path: &[u8]) -> bool {
    let mut pattern = Some(pattern);
    let mut path = Some(path);
    // Only the latest `**` ever needs to take more, so one place to go back to is enough.
    let mut retry = None;
    loop {
        match (pattern.map(first_pattern), path.map(first_part)) {
            (None, None) => return true,
            (Some((stars, rest)), Some(_))
                if stars.len() > 1 && stars.iter().all(|byte| *byte == b'*') =>
            {
                if rest.is_none() {
                    return true;
                }
                pattern = rest;
                retry = path.map(|path| (rest, path));
            }
            (Some((wanted, rest)), Some((name, below))) if name_matches(wanted, name) => {
                pattern = rest;
                path = below;
            }
            _ => {
                let Some((rest, from)) = retry else { return false };
                let (_, Some(below)) = first_part(from) else { return false };
                pattern = rest;
                path = Some(below);
                retry = Some((rest, below));
            }
        }
    }
}

/// Matches one name. Here a slash is a byte like any other.
pub fn name_matches(mut pattern: &[u8], mut name: &[u8]) -> bool {
    let mut retry = None;
    loop {
        if let [b'*', rest @ ..] = pattern {
            pattern = rest;
            retry = Some((rest, name));
        } else if pattern.is_empty() && name.is_empty() {
            return true;
        } else if let Some(rest) = name.first().and_then(|byte| take_byte(pattern, *byte)) {
            pattern = rest;
            name = &name[1..];
        } else if let Some((rest, [_, shorter @ ..])) = retry {
            pattern = rest;
            name = shorter;
            retry = Some((rest, shorter));
        } else {
            return false;
        }
    }
}

/// Returns the rest of the pattern, if its first item matches `byte`.
fn take_byte(pattern: &[u8], byte: u8) -> Option<&[u8]> {
    match pattern {
        [b'?', rest @ ..] => Some(rest),
        [b'[', class @ ..] => {
            take_class(class, byte).filter(|(found, _)| *found).map(|(_, rest)| rest)
        }
        _ => literal(pattern).filter(|(wanted, _)| *wanted == byte).map(|(_, rest)| rest),
    }
}

fn literal(pattern: &[u8]) -> Option<(u8, &[u8])> {
    let unescaped = pattern.strip_prefix(b"\\").unwrap_or(pattern);
    unescaped.split_first().map(|(byte, rest)| (*byte, rest))
}

/// Returns whether `byte` is in the class and what follows its `]`, or `None` if it has no `]`.
fn take_class(mut class: &[u8], byte: u8) -> Option<(bool, &[u8])> {
    let negated = matches!(class, [b'!' | b'^', ..]);
    class = &class[usize::from(negated)..];
    let mut found = false;
    loop {
        if let Some((name, rest)) = class.strip_prefix(b"[:").and_then(|inner| {
            // No name is longer, and looking further would make a class quadratic.
            let end = inner.windows(2).take(8).position(|pair| pair == b":]")?;
            Some((&inner[..end], &inner[end + 2..]))
        }) {
            found |= in_named_class(name, byte)?;
            class = rest;
        } else {
            let (low, rest) = literal(class)?;
            let (high, rest) = match rest {
                [b'-', high @ ..] if !high.starts_with(b"]") => literal(high)?,
                _ => (low, rest),
            };
            found |= byte == low || (low..=high).contains(&byte);
            class = rest;
        }
        if let [b']', rest @ ..] = class {
            return Some((found != negated, rest));
        }
    }
}

fn in_named_class(name: &[u8], byte: u8) -> Option<bool> {
    Some(match name {
        b"alnum" => byte.is_ascii_alphanumeric(),
        b"alpha" => byte.is_ascii_alphabetic(),
        b"blank" | b"space" => byte.is_ascii_whitespace(),
        b"cntrl" => byte.is_ascii_control(),
        b"digit" => byte.is_ascii_digit(),
        b"graph" => byte.is_ascii_graphic(),
        b"lower" => byte.is_ascii_lowercase(),
        b"print" => byte.is_ascii_graphic() || byte == b' ',
        b"punct" => byte.is_ascii_punctuation(),
        b"upper" => byte.is_ascii_uppercase(),
        b"xdigit" => byte.is_ascii_hexdigit(),
        _ => return None,
    })
}
