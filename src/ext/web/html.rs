//! Converts HTML to text with a little Markdown: headings, lists, tables, code and links. It makes
//! one pass with no tree and no recursion, and no markup is an error.

use super::charset::windows_1252;
use crate::base::text::head;
use crate::base::url::Url;

/// The text needs a limit of its own, since links grow when they are made absolute.
const MAX_TEXT_BYTES: usize = 4 << 20;
const MAX_LINK_BYTES: usize = 500;
/// The content of these elements is not markup, and is not shown.
const RAW: &str = "script style iframe noembed noframes";
const UNSHOWN: &str = "svg template select";
const PARAGRAPHS: &str = "p blockquote table dl figure hr section article main header footer title";
const LINES: &str = "div tr dt dd nav aside form caption details summary address figcaption";
/// These entities name U+00A0 to U+00FF, in order.
const LATIN_1: &str = "nbsp iexcl cent pound curren yen brvbar sect uml copy ordf laquo not shy \
 reg macr deg plusmn sup2 sup3 acute micro para middot cedil sup1 ordm raquo frac14 frac12 frac34 \
 iquest Agrave Aacute Acirc Atilde Auml Aring AElig Ccedil Egrave Eacute Ecirc Euml Igrave Iacute \
 Icirc Iuml ETH Ntilde Ograve Oacute Ocirc Otilde Ouml times Oslash Ugrave Uacute Ucirc Uuml \
 Yacute THORN szlig agrave aacute acirc atilde auml aring aelig ccedil egrave eacute ecirc euml \
 igrave iacute icirc iuml eth ntilde ograve oacute ocirc otilde ouml divide oslash ugrave uacute \
 ucirc uuml yacute thorn yuml";
/// Each entity's name is followed by its character.
const ENTITIES: &str = "amp& lt< gt> quot\" apos' ndash– mdash— lsquo‘ rsquo’ ldquo“ rdquo” bdquo„ \
hellip… bull• trade™ euro€ larr← rarr→ uarr↑ darr↓ harr↔ rArr⇒ le≤ ge≥ ne≠ minus− infin∞ asymp≈ \
check✓ dagger† lsaquo‹ rsaquo› oeligœ OEligŒ alphaα betaβ gammaγ deltaδ lambdaλ muμ piπ sigmaσ \
ensp\u{A0} emsp\u{A0} thinsp\u{A0} zwnj\u{200C} zwj\u{200D} lbrace{ rbrace} lsqb[ rsqb] vert|";

#[derive(Default)]
struct Page {
    text: String,
    /// This many line ends, or else a space, separate the next word from the last.
    breaks: usize,
    space: bool,
    /// These marks are written only if a word follows.
    opening: String,
    link: Option<String>,
    /// Each open list has its next number, if it is numbered.
    lists: Vec<Option<u32>>,
    preformatted: bool,
    in_cell: bool,
    /// This element is being left out, and this many of its name are open.
    unshown: Option<(String, usize)>,
}

pub fn to_text(mut html: &str, address: &Url) -> String {
    let mut page = Page::default();
    let mut base = address.clone();
    while !html.is_empty() && page.text.len() < MAX_TEXT_BYTES {
        let (words, rest) = html.split_at(html.find('<').unwrap_or(html.len()));
        page.words(&unescape(words));
        html = match rest.as_bytes() {
            [] => "",
            [_, b'!', b'-', b'-', ..] => after(&rest[2..], "-->"),
            [_, b'!' | b'?', ..] => after(rest, ">"),
            [_, b'/', first, ..] | [_, first, ..] if first.is_ascii_alphabetic() => {
                page.tag(&rest[1..], &mut base)
            }
            _ => {
                page.words("<");
                &rest[1..]
            }
        };
    }
    page.close("a");
    page.close("pre");
    page.text
}

fn after<'a>(text: &'a str, end: &str) -> &'a str {
    text.split_once(end).map_or("", |(_, rest)| rest)
}

fn among(names: &str, name: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

/// Splits off a tag's attributes, which end at the first `>` outside a quoted value. The flag is
/// set by `/>`.
fn attributes(mut text: &str) -> (Vec<(&str, &str)>, bool, &str) {
    let mut found = Vec::new();
    loop {
        let start = text.trim_start_matches(|c: char| c.is_whitespace() || "/=".contains(c));
        if start.is_empty() || start.starts_with('>') {
            let closed = text[..text.len() - start.len()].ends_with('/');
            return (found, closed, start.get(1..).unwrap_or_default());
        }
        let (name, rest) = up_to(start, "/=>");
        let given = rest.trim_start().strip_prefix('=').map(str::trim_start);
        let (value, rest) = match given.map(|given| (given, given.chars().next())) {
            Some((given, Some(quote @ ('"' | '\'')))) => {
                given[1..].split_once(quote).unwrap_or_default()
            }
            Some((given, _)) => up_to(given, ">"),
            None => ("", rest),
        };
        text = rest;
        if found.len() < 64 {
            found.push((name, value));
        }
    }
}

/// Splits before white space or one of `ends`.
fn up_to<'a>(text: &'a str, ends: &str) -> (&'a str, &'a str) {
    text.split_at(text.find(|c: char| c.is_whitespace() || ends.contains(c)).unwrap_or(text.len()))
}

impl Page {
    /// Takes the tag that `html` starts in, and returns what follows it.
    fn tag<'a>(&mut self, html: &'a str, base: &mut Url) -> &'a str {
        let closes = html.starts_with('/');
        let (name, rest) = up_to(html.trim_start_matches('/'), "/>");
        let name = name.to_ascii_lowercase();
        let (attributes, is_empty, rest) = attributes(rest);
        let attribute = |wanted: &str| {
            let found = attributes.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
            found.map(|(_, value)| unescape(value))
        };
        if !closes && !is_empty && among(RAW, &name) {
            let ends = |at: &usize| {
                rest.get(at + 2..at + 2 + name.len())
                    .is_some_and(|tag| tag.eq_ignore_ascii_case(&name))
            };
            let end = rest.match_indices("</").map(|(at, _)| at).find(ends);
            return end.map_or("", |at| &rest[at..]);
        }
        match &mut self.unshown {
            Some((hidden, _)) if *hidden != name || is_empty => {}
            Some((_, 1)) if closes => self.unshown = None,
            Some((_, open)) => *open = if closes { *open - 1 } else { *open + 1 },
            None if closes => self.close(&name),
            None if among(UNSHOWN, &name) => self.unshown = (!is_empty).then_some((name, 1)),
            None => self.open(&name, &attribute, base),
        }
        rest
    }

    fn open(&mut self, name: &str, attribute: &dyn Fn(&str) -> Option<String>, base: &mut Url) {
        self.separate(name);
        let target = |base: &Url| {
            let link = attribute("href").filter(|link| !link.starts_with('#'))?;
            base.join(&link).ok().filter(|url| url.to_string().len() <= MAX_LINK_BYTES)
        };
        match name {
            "base" => *base = target(base).unwrap_or(base.clone()),
            "br" if self.preformatted => self.text.push('\n'),
            "br" if self.in_cell => self.space = true,
            "br" => self.breaks = (self.breaks + 1).min(2),
            _ if self.preformatted => {}
            "pre" => {
                self.close("a");
                self.write("```\n");
                self.preformatted = true;
            }
            "a" => {
                self.close("a");
                self.link = target(base).map(|url| url.to_string());
                if self.link.is_some() {
                    self.opening.push('[');
                }
            }
            "code" => self.opening.push('`'),
            "img" => {
                self.words(&attribute("alt").map(|alt| format!(" {alt} ")).unwrap_or_default())
            }
            "ul" => self.lists.push(None),
            "ol" => {
                self.lists.push(attribute("start").and_then(|start| start.parse().ok()).or(Some(1)))
            }
            "li" => {
                let indent = "  ".repeat(self.lists.len().clamp(1, 8) - 1);
                let list = self.lists.last_mut();
                let number = list.and_then(|next| next.replace(next.as_ref()?.saturating_add(1)));
                self.opening = indent + &number.map_or("- ".into(), |number| format!("{number}. "));
                self.link = None;
            }
            "td" | "th" => {
                self.space = true;
                self.write("|");
                self.space = true;
                self.in_cell = true;
            }
            _ => self.opening.insert_str(0, heading(name)),
        }
    }

    fn close(&mut self, name: &str) {
        match name {
            "pre" if std::mem::take(&mut self.preformatted) => {
                self.text.truncate(self.text.trim_end().len());
                self.text += "\n```";
            }
            _ if self.preformatted => {}
            "a" => {
                if let Some(url) = self.link.take() {
                    self.end_mark("[", &format!("]({url})"));
                }
            }
            "code" => self.end_mark("`", "`"),
            "ul" | "ol" => {
                self.lists.pop();
            }
            "li" => self.opening.clear(),
            "td" | "th" => self.in_cell = false,
            _ if !heading(name).is_empty() => self.end_mark(heading(name), ""),
            _ => {}
        }
        self.separate(name);
    }

    /// Marks with no word between them are left out.
    fn end_mark(&mut self, start: &str, end: &str) {
        match self.opening.rfind(start) {
            Some(at) => self.opening.replace_range(at..at + start.len(), ""),
            None => self.text += end,
        }
    }

    fn separate(&mut self, name: &str) {
        let is_list = matches!(name, "ul" | "ol");
        self.in_cell &= !matches!(name, "tr" | "table" | "pre");
        let breaks = match name {
            _ if among(PARAGRAPHS, name) || name == "pre" || !heading(name).is_empty() => 2,
            _ if among(LINES, name) || name == "li" || is_list => 1,
            _ => return,
        };
        if self.preformatted {
            if !self.text.ends_with('\n') {
                self.text.push('\n');
            }
        } else if self.in_cell {
            self.space = true;
        } else {
            self.breaks = self.breaks.max(if self.lists.is_empty() { breaks } else { 1 });
        }
    }

    fn words(&mut self, text: &str) {
        // A flood of empty elements must not pile their marks up.
        self.opening.truncate(64);
        if self.unshown.is_some() {
            return;
        } else if self.preformatted {
            let is_first = self.text.ends_with("```\n");
            self.text += if is_first { text.trim_start_matches('\n') } else { text };
            return;
        }
        for (at, word) in text.split(char::is_whitespace).enumerate() {
            self.space |= at > 0;
            if !word.is_empty() {
                self.write(word);
            }
        }
    }

    fn write(&mut self, word: &str) {
        let gap = [if self.space { " " } else { "" }, "\n", "\n\n"][self.breaks];
        let gap = if self.text.is_empty() { "" } else { gap };
        self.text.extend([gap, &std::mem::take(&mut self.opening), word]);
        self.breaks = 0;
        self.space = false;
    }
}

/// Returns the Markdown mark of a heading, or "" for any other element.
fn heading(name: &str) -> &'static str {
    match name.as_bytes() {
        [b'h', level @ b'1'..=b'6'] => &"###### "[usize::from(b'6' - level)..],
        _ => "",
    }
}

/// A reference that is unknown, or lacks its `;`, stays as written.
fn unescape(text: &str) -> String {
    let mut pieces = text.split('&');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let known =
            head(piece, 12).split_once(';').and_then(|(name, _)| Some((entity(name)?, name)));
        plain.push(known.map_or('&', |(c, _)| c));
        plain += &piece[known.map_or(0, |(_, name)| name.len() + 1)..];
    }
    plain
}

fn entity(name: &str) -> Option<char> {
    let Some(number) = name.strip_prefix('#') else {
        let named = |entry: &str| entry.strip_prefix(name)?.parse().ok();
        let latin = || LATIN_1.split(' ').zip('\u{A0}'..).find(|(known, _)| *known == name);
        return ENTITIES.split(' ').find_map(named).or_else(|| Some(latin()?.1));
    };
    let (digits, radix) = number.strip_prefix(['x', 'X']).map_or((number, 10), |hex| (hex, 16));
    let code = u32::from_str_radix(digits, radix).ok().filter(|code| *code > 0)?;
    u8::try_from(code).map(windows_1252).ok().or(char::from_u32(code))
}
