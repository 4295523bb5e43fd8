//! Decodes a page in the character set that its mark, its header or its own start declares.

use crate::base::text::{BOM, complete_len, from_utf16};
use crate::sys::charset::to_utf8;

/// These are the characters of Windows-1252 from 0x80 to 0x9F. Elsewhere it is Latin-1.
const WINDOWS_1252: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8D}Ž\u{8F}\u{90}‘’“”•–—˜™š›œ\u{9D}žŸ";
const LATIN: [&str; 6] = ["windows-1252", "iso-8859-1", "latin1", "cp1252", "us-ascii", "ascii"];
/// Each row has the start of a label, and the system's name for it if that differs. A page may pick
/// no other of the system's converters.
const LEGACY: [(&str, &str); 13] = [
    ("windows-125", ""),
    ("iso-8859-", ""),
    ("koi8-", ""),
    ("euc-jp", ""),
    ("iso-2022-jp", "iso-2022-jp"),
    ("big5", ""),
    ("gb", "gb18030"),
    ("shift", "cp932"),
    ("windows-31j", "cp932"),
    ("euc-kr", "cp949"),
    ("ks_c", "cp949"),
    ("utf-16be", "utf-16be"),
    ("utf-16", "utf-16le"),
];

pub fn decode(bytes: &[u8], content_type: &str, is_markup: bool) -> String {
    if let Some(text) = from_utf16(bytes) {
        return text;
    } else if let Some(rest) = bytes.strip_prefix(BOM) {
        return String::from_utf8_lossy(rest).into();
    }
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(4096)]).to_ascii_lowercase();
    let in_page = || declared(&start, "charset").or_else(|| declared(&start, "encoding"));
    // A declaration that can be read as ASCII is not in UTF-16, whatever it says.
    let in_page = in_page().filter(|label| is_markup && !label.starts_with("utf-16"));
    let label = declared(content_type, "charset").or(in_page).unwrap_or_default();
    let is_latin = label.is_empty() || LATIN.contains(&label);
    if is_latin && str::from_utf8(&bytes[..complete_len(bytes)]).is_err() {
        return bytes.iter().map(|byte| windows_1252(*byte)).collect();
    } else if is_latin || label.starts_with("utf-8") || label == "utf8" {
        return String::from_utf8_lossy(bytes).into();
    }
    let known = LEGACY.iter().find(|(start, _)| label.starts_with(start));
    let name = known.map(|(_, name)| if name.is_empty() { label } else { name });
    name.and_then(|name| to_utf8(name, bytes)).unwrap_or_else(|| {
        let text = String::from_utf8_lossy(bytes);
        format!("[The character set {label} is unknown here, so letters may be wrong.]\n{text}")
    })
}

pub fn windows_1252(byte: u8) -> char {
    let special = byte.checked_sub(0x80).filter(|at| *at < 32);
    special.and_then(|at| WINDOWS_1252.chars().nth(at.into())).unwrap_or(byte.into())
}

/// Finds the value in `key=value`, with or without quotes.
fn declared<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let value = text.split(key).skip(1).find_map(|rest| rest.trim_start().strip_prefix('='))?;
    let value = value.trim_start_matches([' ', '"', '\'']);
    let label = value.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c)).next();
    label.filter(|label| (1..40).contains(&label.len()))
}
