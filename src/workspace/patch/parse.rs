//! Parses a patch. A hunk runs to the next header, since the counts that models state are seldom
//! right. No line that adds or removes text is ever passed over in silence.

use super::{FilePatch, Hunk};
use crate::base::text::clip;

const FORM: &str = "Write it as:
*** Begin Patch
*** Update File: PATH
@@
 unchanged line
-old line
+new line
*** Add File: PATH
+new line
*** Delete File: PATH
*** End Patch";

const NO_FILE: &str = "/dev/null";
const STARTS: [&str; 9] = [
    "@@",
    "diff -",
    "Index: ",
    "*** Begin Patch",
    "*** End ",
    "*** Add File:",
    "*** Update File:",
    "*** Delete File:",
    "*** Move to:",
];
/// Git writes these headers for what a change to text cannot express.
const UNSUPPORTED: [&str; 6] = [
    "GIT binary patch",
    "Binary files ",
    "copy from ",
    "new mode ",
    "new file mode 120000",
    "new file mode 160000",
];

/// Hunks are limited, since each is looked for in the whole of its file.
const MAX_HUNKS: usize = 2000;

pub fn parse(patch: &str) -> Result<Vec<FilePatch>, String> {
    // A CR on every line is the patch's own; on some, it belongs to the file.
    let all_crlf = patch.matches("\r\n").count() == patch.matches('\n').count();
    let patch = if all_crlf { patch.replace("\r\n", "\n") } else { patch.into() };
    let mut lines: Vec<_> = patch.trim_start_matches('\u{FEFF}').split_terminator('\n').collect();
    // Models carry the `+` of a new file's lines on to the end marker.
    if lines.first() == Some(&"*** Begin Patch") && lines.last() == Some(&"+*** End Patch") {
        lines.pop();
    }
    let mut lead = lines.iter().take(2).filter(|line| !line.starts_with(['@', '*']));
    let heredoc_end =
        lead.find_map(|line| Some(line.split_once("<<")?.1.trim_matches([' ', '-', '\'', '"'])));
    let mut parser = Parser { rest: &lines, heredoc_end, files: Vec::new() };
    while let [line, rest @ ..] = parser.rest {
        let number = lines.len() - rest.len();
        parser.rest = rest;
        parser.header(line.trim_end()).map_err(|cause| {
            format!("line {number} of the patch, `{}`, {cause}", clip(line, 100))
        })?;
    }
    match parser.files {
        files if files.is_empty() => Err(format!("the patch names no file. {FORM}")),
        files if files.iter().map(|file| file.hunks.len().max(1)).sum::<usize>() > MAX_HUNKS => {
            Err("the patch has more than 2,000 hunks. Send it in parts.".into())
        }
        files => Ok(files),
    }
}

struct Parser<'a> {
    rest: &'a [&'a str],
    heredoc_end: Option<&'a str>,
    files: Vec<FilePatch>,
}

impl Parser<'_> {
    /// Takes a line outside any hunk, and the hunk that it opens.
    fn header(&mut self, line: &str) -> Result<(), String> {
        let after = |lead: &str| line.strip_prefix(lead).map(name);
        if let Some(path) = after("*** Add File:") {
            self.open(None, Some(path));
            self.hunk(Hunk::default())?;
        } else if let Some(path) = after("*** Update File:") {
            self.open(Some(path.clone()), Some(path));
            self.hunk(Hunk::default())?;
        } else if let Some(path) = after("*** Delete File:") {
            self.open(Some(path), None);
            self.hunk(Hunk::default())?;
        } else if let Some(path) = after("*** Move to:") {
            self.file()?.to = Some(path);
            self.hunk(Hunk::default())?;
        } else if line == "*** End of File" {
            if let Some(hunk) = self.file()?.hunks.last_mut() {
                hunk.at_end = true;
            }
        } else if let Some(heading) = line.strip_prefix("@@") {
            let hunk = self.headings(heading);
            self.hunk(hunk)?;
        } else if let Some(names) = line.strip_prefix("diff --git ") {
            let gap = [" \"b/", " b/", " "].iter().find_map(|gap| names.find(gap));
            let (old, new) = names.split_at(gap.unwrap_or(0));
            let (from, to) = sides(old, new);
            self.open(from, to);
        } else if let (Some(old), Some(new)) = (line.strip_prefix("--- "), new_name(self.rest)) {
            self.rest = &self.rest[1..];
            self.names(old, new)?;
        } else if let Some(path) = after("rename from ") {
            self.file()?.from = Some(path);
        } else if let Some(path) = after("rename to ") {
            self.file()?.to = Some(path);
        } else if UNSUPPORTED.iter().any(|lead| line.starts_with(lead)) {
            return Err("is more than a change to text. Use a shell command for that.".into());
        } else if let Some(mode) = after("new file mode ") {
            let file = self.file()?;
            file.from = None;
            file.executable = mode.ends_with("755");
        } else if line.starts_with("deleted file mode ") {
            self.file()?.to = None;
        } else if line.starts_with("*** ") && !STARTS.iter().any(|lead| line.starts_with(lead)) {
            return Err(format!("is no header. {FORM}"));
        } else if line.starts_with(['+', '-']) && !self.files.is_empty() {
            return Err("is outside any hunk. Put an @@ line before it.".into());
        }
        Ok(())
    }

    fn open(&mut self, from: Option<String>, to: Option<String>) {
        self.files.push(FilePatch { from, to, ..FilePatch::default() });
    }

    fn file(&mut self) -> Result<&mut FilePatch, String> {
        self.files.last_mut().ok_or_else(|| format!("comes before any file's name. {FORM}"))
    }

    /// Takes the `---` and `+++` lines, which may repeat what another header has said.
    fn names(&mut self, old: &str, new: &str) -> Result<(), String> {
        let (from, to) = sides(old, new);
        let path = to.as_ref().or(from.as_ref()).ok_or("names no file.")?;
        let same = |file: &&mut FilePatch| {
            file.hunks.is_empty() && file.to.as_ref().or(file.from.as_ref()) == Some(path)
        };
        match self.files.last_mut().filter(same) {
            Some(file) => {
                if from.is_none() {
                    file.from = None;
                }
                file.to = to;
            }
            None => self.open(from, to),
        }
        Ok(())
    }

    /// Takes `@@ -3,2 +3,4 @@ text`, `@@ text` or a bare `@@`, and any more of them straight after.
    fn headings(&mut self, first: &str) -> Hunk {
        let mut hunk = Hunk::default();
        let mut next = Some(first);
        while let Some(heading) = next.map(str::trim) {
            let mut anchor = heading.trim_end_matches('@');
            let numbered = heading.strip_prefix('-').and_then(|text| text.split_once(' '));
            if let Some((range, rest)) = numbered {
                let (start, count) = range.split_once(',').unwrap_or((range, "1"));
                let own_line = usize::from(count != "0");
                hunk.stated = start.parse().ok().map(|line: usize| line.saturating_sub(own_line));
                anchor = rest.split_once("@@").map_or("", |(_, text)| text);
            }
            if !anchor.trim().is_empty() {
                hunk.anchors.push(anchor.trim().to_owned());
            }
            next = self.rest.first().and_then(|line| line.strip_prefix("@@"));
            if next.is_some() {
                self.rest = &self.rest[1..];
            }
        }
        hunk
    }

    fn hunk(&mut self, mut hunk: Hunk) -> Result<(), String> {
        let length = (0..self.rest.len()).find(|at| is_header(&self.rest[*at..]));
        let (mut body, rest) = self.rest.split_at(length.unwrap_or(self.rest.len()));
        self.rest = rest;
        // A closing fence or the end of a heredoc ends the body, whatever is said after it.
        let changed = body.iter().rposition(|line| line.starts_with(['+', '-'])).unwrap_or(0);
        let closes = |line: &&str| line.starts_with("```") || Some(*line) == self.heredoc_end;
        if let Some(end) = body[changed..].iter().position(closes) {
            body = &body[..changed + end];
        }
        while let [kept @ .., ""] = body {
            body = kept;
        }
        let file = self.file()?;
        for line in body {
            let (sign, text) = match line.chars().next() {
                Some('\\') if line.starts_with("\\ ") => {
                    hunk.at_end = true;
                    if let Some((_, last)) = hunk.lines.last_mut() {
                        last.pop();
                    }
                    continue;
                }
                Some(sign @ (' ' | '-' | '+')) => (sign, &line[1..]),
                None if file.from.is_none() => ('+', ""),
                // The space of an unchanged line is easily lost.
                _ => (' ', *line),
            };
            if file.from.is_none() && sign != '+' {
                let line = clip(line, 100);
                return Err(format!(
                    "adds a file, so `{line}` and all its lines need a `+` first."
                ));
            }
            hunk.lines.push((sign, format!("{text}\n")));
        }
        if !hunk.lines.is_empty() {
            file.hunks.push(hunk);
        }
        Ok(())
    }
}

fn new_name<'a>(lines: &[&'a str]) -> Option<&'a str> {
    lines.first()?.strip_prefix("+++ ")
}

/// Says whether a hunk ends before these lines. `--- x` can also be the removal of `-- x`.
fn is_header(lines: &[&str]) -> bool {
    match (lines[0].strip_prefix("--- "), new_name(&lines[1..])) {
        (Some(old), Some(new)) => {
            lines.get(2).is_some_and(|next| next.starts_with("@@")) || [old, new].contains(&NO_FILE)
        }
        _ => STARTS.iter().any(|lead| lines[0].starts_with(lead)),
    }
}

/// Returns the two names of a unified diff, without git's `a/` and `b/`.
fn sides(old: &str, new: &str) -> (Option<String>, Option<String>) {
    let [old, new] = [old, new].map(|text| Some(name(text)).filter(|name| name != NO_FILE));
    let has = |name: &Option<String>, lead| name.as_ref().is_none_or(|path| path.starts_with(lead));
    if has(&old, "a/") && has(&new, "b/") {
        return (old.map(|name| name[2..].into()), new.map(|name| name[2..].into()));
    }
    // `diff -u f.orig f` moves nothing.
    (old.map(|old| new.clone().unwrap_or(old)), new)
}

/// Returns a name without the date that may follow it, or the quotes and escapes that git adds.
fn name(text: &str) -> String {
    let text = text.trim().split('\t').next().unwrap_or_default();
    let Some(quoted) = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
        return text.into();
    };
    let mut rest = quoted.as_bytes();
    let mut bytes = Vec::new();
    loop {
        let (byte, after) = match rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', after @ ..] => {
                ((a & 7) << 6 | (b & 7) << 3 | (c & 7), after)
            }
            [b'\\', b't', after @ ..] => (b'\t', after),
            [b'\\', b'n', after @ ..] => (b'\n', after),
            [b'\\', byte, after @ ..] | [byte, after @ ..] => (*byte, after),
            [] => return String::from_utf8_lossy(&bytes).into(),
        };
        bytes.push(byte);
        rest = after;
    }
}
