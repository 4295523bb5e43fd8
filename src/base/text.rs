//! Cutting and cleaning text. No cut ever falls inside a character.

use std::borrow::Cow;

pub const BOM: &[u8] = b"\xEF\xBB\xBF";

pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// Cuts `text` to about `bytes`, with an ellipsis where something was cut.
pub fn clip(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes { text.into() } else { format!("{}…", head(text, bytes)).into() }
}

/// Keeps the start and the end of `text`, and says how much lay between.
pub fn head_and_tail(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let start = head(text, bytes / 2);
    let end = tail(text, bytes / 2);
    format!("{start}\n[… {} bytes cut …]\n{end}", text.len() - start.len() - end.len()).into()
}

/// Makes text harmless on a terminal: control characters other than newline and tab, and
/// the marks that reorder text, are shown as escapes.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        let reorders = matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
        if reorders || (c.is_control() && c != '\n' && c != '\t') {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// Returns `text` clipped, printable and on one line.
pub fn one_line(text: &str, bytes: usize) -> String {
    printable(&clip(text.trim(), bytes)).replace('\n', " ⏎ ")
}

/// Pairs each line of a diff with `+` or `-` if it is added or removed, and else with a space. A
/// file's two headers are known by the hunk after them, since a removed line can look like one.
pub fn diff_lines(diff: &str) -> Vec<(char, &str)> {
    let lines: Vec<_> = diff.split_inclusive('\n').collect();
    let mut marked: Vec<_> =
        lines.iter().map(|line| (line.chars().next().unwrap_or(' '), *line)).collect();
    for (at, three) in lines.windows(3).enumerate() {
        if three.iter().zip(["--- ", "+++ ", "@@"]).all(|(line, start)| line.starts_with(start)) {
            marked[at].0 = ' ';
            marked[at + 1].0 = ' ';
        }
    }
    marked
}

/// Returns the length of `bytes` without a character that is still incomplete at its end.
pub fn complete_len(bytes: &[u8]) -> usize {
    let unfinished = |back: usize| match bytes[bytes.len() - back] {
        0x80..=0xBF => None,
        lead => Some(if lead.leading_ones() as usize > back { back } else { 0 }),
    };
    bytes.len() - (1..=bytes.len().min(3)).find_map(unfinished).unwrap_or(0)
}

/// Decodes UTF-16 bytes, if they open with a byte order mark and are well formed.
pub fn from_utf16(bytes: &[u8]) -> Option<String> {
    let ([mark, units @ ..], []) = bytes.as_chunks() else { return None };
    let unit = match mark {
        [0xFF, 0xFE] => u16::from_le_bytes,
        [0xFE, 0xFF] => u16::from_be_bytes,
        _ => return None,
    };
    char::decode_utf16(units.iter().map(|pair| unit(*pair))).collect::<Result<_, _>>().ok()
}

/// Decodes a text file as people save it: UTF-8 with or without a mark, UTF-16 or Latin-1, with
/// any line ends.
pub fn from_saved(bytes: &[u8]) -> String {
    let text = from_utf16(bytes).unwrap_or_else(|| or_latin1(bytes).into_owned());
    let line_end = if text.contains('\n') { "\r\n" } else { "\r" };
    text.trim_start_matches('\u{FEFF}').replace(line_end, "\n")
}

/// Decodes UTF-8, and reads each byte that is not UTF-8 as Latin-1.
pub fn or_latin1(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|&byte| char::from(byte)));
    }
    text.into()
}

/// Says whether two names agree, apart from letter case, `_`, `-` and spaces.
pub fn same_name(a: &str, b: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|byte| !b"_- ".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    letters(a).eq(letters(b))
}

/// Scores two texts from 0 (nothing in common) to 1, by their shared pairs of letters.
pub fn similarity(a: &str, b: &str) -> f32 {
    let pairs = |text: &str| {
        let text = format!(" {} ", head(text.trim(), 200).to_ascii_lowercase());
        text.as_bytes().windows(2).map(|pair| [pair[0], pair[1]]).collect::<Vec<_>>()
    };
    let a = pairs(a);
    let mut unmatched = pairs(b);
    let total = a.len() + unmatched.len();
    for pair in a {
        if let Some(at) = unmatched.iter().position(|other| *other == pair) {
            unmatched.swap_remove(at);
        }
    }
    2.0 * (pairs(b).len() - unmatched.len()) as f32 / total as f32
}

/// Returns the candidate most like `wanted`, if any is close.
pub fn nearest<'a>(wanted: &str, candidates: &mut dyn Iterator<Item = &'a str>) -> Option<&'a str> {
    // Two swapped letters leave a short word few of its pairs.
    let shuffled = |other: &str| {
        other.len() == wanted.len()
            && other.chars().all(|c| other.matches(c).count() == wanted.matches(c).count())
    };
    let scored = candidates.map(|candidate| {
        (if shuffled(candidate) { 0.9 } else { similarity(wanted, candidate) }, candidate)
    });
    scored.filter(|(score, _)| *score >= 0.5).max_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1)
}

/// Joins a number and its noun, as in "1 line" and "2 lines".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Escapes `text` as one part of a URL's path or query.
pub fn percent_encode(text: &str) -> String {
    let encode = |byte: u8| match byte {
        b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'_' | b'.' | b'~' => {
            char::from(byte).to_string()
        }
        _ => format!("%{byte:02X}"),
    };
    text.bytes().map(encode).collect()
}

/// Quotes `text` so that a shell takes it as one word, unless it does already.
pub fn shell_word(text: &str) -> String {
    if !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_-./+=:,@%".contains(c)) {
        return text.into();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Returns a short, safe file name that resembles `text`: its words in lower case, joined by `-`.
pub fn slug(text: &str) -> String {
    let words =
        head(text, 60).split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let slug = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    if slug.is_empty() { "unnamed".into() } else { slug }
}

/// Undoes [`percent_encode`]. A `%` that begins no escape stays.
pub fn percent_decode(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let digits = piece.get(..2).filter(|digits| !digits.starts_with('+'));
        let escaped = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(escaped.unwrap_or(b'%'));
        bytes.extend(piece.bytes().skip(if escaped.is_some() { 2 } else { 0 }));
    }
    String::from_utf8_lossy(&bytes).into()
}
