//! Reads Claude Code's saved sessions, to show them like Treadle's. Their files are never written,
//! and a line that is not understood is skipped.

use super::sessions;
use crate::api::{CommandError, Input, SavedSession};
use crate::base::json::{self, Node};
use crate::base::text::{BOM, head_and_tail, one_line};
use crate::base::time::seconds_at;
use crate::config::{Settings, env, paths};
use crate::journal::views::session_info::SessionInfo;
use crate::journal::views::transcript::{Entry, Item};
use crate::message::{Call, Outcome};
use crate::policy::secrets::Secrets;
use crate::sys::folder::children;
use crate::sys::io::open_regular;
use std::collections::VecDeque;
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const MAX_LINE_BYTES: u64 = 16 << 20;
const MAX_ENTRIES: usize = 2000;
const MAX_TEXT_BYTES: usize = 32 << 10;

pub fn list(project: Option<&Path>, limit: usize) -> Vec<(SessionInfo, PathBuf)> {
    let project = project.map(sessions::resolve);
    let is_there =
        |it: &SessionInfo| project.as_ref().is_none_or(|path| it.project == path.to_string_lossy());
    let described = |path: PathBuf| Some((read(&path, &mut |_| ()).filter(is_there)?, path));
    files().into_iter().filter_map(described).take(limit).collect()
}

/// Returns a session, with its latest entries as one turn.
pub fn session(settings: &Settings, id: &str) -> Result<SavedSession, CommandError> {
    let file = files().into_iter().find(|path| path.file_stem().is_some_and(|stem| stem == id));
    let file = file.ok_or_else(|| sessions::unknown(id))?;
    let (entries, has_older) = entries(&file, &Secrets::of(settings));
    let mut session = SavedSession::default();
    session.info.id = id.into();
    session.transcript.has_older = has_older;
    if !entries.is_empty() {
        session.transcript.turns.push_back(entries);
    }
    Ok(session)
}

/// Lists the sessions' files, the most recently written first, without those of subagents.
fn files() -> Vec<PathBuf> {
    let root = env("CLAUDE_CONFIG_DIR").map_or_else(|| paths::expand("~/.claude"), PathBuf::from);
    let mut files: Vec<(Option<SystemTime>, PathBuf)> = Vec::new();
    for path in children(&root.join("projects")).iter().flat_map(|it| children(it)) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.ends_with(".jsonl") && !name.starts_with("agent-") {
            let written = fs::metadata(&path).and_then(|file| file.modified()).ok();
            files.insert(files.partition_point(|(other, _)| *other >= written), (written, path));
        }
    }
    files.into_iter().map(|(_, path)| path).collect()
}

/// Visits each message of the main conversation, with its line's number and its time. Returns
/// nothing if there is none.
fn read(path: &Path, visit: &mut dyn FnMut((u64, u64, &Node))) -> Option<SessionInfo> {
    let mut input = BufReader::new(open_regular(path).ok()?);
    let mut bytes = Vec::new();
    let id = path.file_stem()?.to_string_lossy().into();
    let mut listing = SessionInfo { id, provider: "claude-code".into(), ..SessionInfo::default() };
    loop {
        bytes.clear();
        if (&mut input).take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes).ok()? == 0 {
            return (listing.turns > 0).then_some(listing);
        }
        listing.last_seq += 1;
        let text = String::from_utf8_lossy(bytes.strip_prefix(BOM).unwrap_or(&bytes));
        let line = Node::parse(&text).unwrap_or_default();
        if let Some(title) = line["customTitle"].or(&line["aiTitle"]).or(&line["summary"]).as_str()
        {
            listing.label.title = Some(one_line(title, 200));
        }
        let aside_flags = ["isSidechain", "isMeta", "isCompactSummary"];
        let is_aside = aside_flags.iter().any(|key| line[*key] == Node::Bool(true));
        if is_aside || !matches!(line["type"].str(), "user" | "assistant") {
            continue;
        }
        let message = &line["message"];
        let said = text_of(&message["content"]);
        listing.updated_at = millis(line["timestamp"].str()).unwrap_or(listing.updated_at);
        if listing.project.is_empty() {
            (listing.project, listing.created_at) = (line["cwd"].str().into(), listing.updated_at);
        }
        // Claude Code's own notices come from a model named `<synthetic>`.
        if let Some(model) = message["model"].as_str().filter(|model| !model.starts_with('<')) {
            listing.model = model.into();
        }
        if line["type"].str() == "user" && !said.is_empty() {
            listing.turns += 1;
            if listing.opening.is_empty() && !said.starts_with('<') {
                listing.opening = one_line(&said, 80);
            }
        }
        visit((listing.last_seq, listing.updated_at, &line));
    }
}

/// Returns the latest entries, and whether there are older ones.
fn entries(path: &Path, secrets: &Secrets) -> (VecDeque<Entry>, bool) {
    let mut entries = VecDeque::<Entry>::new();
    let mut has_older = false;
    let kept = |mut text: String| {
        secrets.mask(&mut text);
        head_and_tail(&text, MAX_TEXT_BYTES).into_owned()
    };
    read(path, &mut |(seq, at, line)| {
        let entry = |item| Entry { seq, at, item };
        let content = &line["message"]["content"];
        let text = kept(text_of(content));
        if line["type"].str() == "user" {
            if !text.is_empty() {
                entries.push_back(entry(Item::User(Input::text(text).message)));
            }
        } else if !text.is_empty()
            || entries.back().is_none_or(|last| matches!(last.item, Item::User(_)))
                && content.items().iter().any(|it| it["type"].str() == "tool_use")
        {
            entries.push_back(entry(Item::Reply(sessions::reply_of(text))));
        }
        for block in content.items() {
            if block["type"].str() == "tool_use" {
                let id = block["id"].str().into();
                let name = block["name"].str().into();
                let arguments = kept(json::to_string(&block["input"]));
                let call = Call { id, name, arguments, opaque: None };
                entries.push_back(entry(Item::Call(call, None)));
            }
            let Some(id) = block["tool_use_id"].as_str() else { continue };
            let is_its_call =
                |it: &&mut Entry| matches!(&it.item, Item::Call(call, _) if call.id == id);
            if let Some(Entry { item: Item::Call(_, outcome), .. }) =
                entries.iter_mut().rfind(is_its_call)
            {
                let is_error = block["is_error"] == Node::Bool(true);
                *outcome =
                    Some(Outcome { is_error, ..Outcome::text(kept(text_of(&block["content"]))) });
            }
        }
        while entries.len() > MAX_ENTRIES {
            has_older = entries.pop_front().is_some();
        }
    });
    (entries, has_older)
}

/// Returns the text of `content`, which is a string or a list of blocks.
fn text_of(content: &Node) -> String {
    let texts = content.items().iter().filter_map(|block| block["text"].or(block).as_str());
    texts.collect::<Vec<_>>().join("\n")
}

/// Reads a time in UTC such as `2026-03-07T03:25:03.477Z`.
fn millis(time: &str) -> Option<u64> {
    let field = |at: std::ops::Range<usize>| time.get(at)?.parse::<u64>().ok();
    let day = [field(0..4)?, field(5..7)?, field(8..10)?];
    let seconds = seconds_at(day, [field(11..13)?, field(14..16)?, field(17..19)?])?;
    let has_fraction = time.get(19..20) == Some(".");
    let fraction = if has_fraction { field(20..23).unwrap_or(0) } else { 0 };
    Some(seconds * 1000 + fraction)
}
