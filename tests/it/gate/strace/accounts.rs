//! Matches each effect with the earlier records that name it.

use super::timeline::{Effect, Record};
use crate::harness::*;
use std::path::{Path, PathBuf};

/// One thing that a journal says will happen.
#[derive(Clone, Debug)]
enum Named {
    Program(Vec<String>),
    Shell(String),
    /// The file will have the content with this hash, or with none will be removed.
    Edit(PathBuf, Option<String>),
    /// The path will be written or removed.
    Path(PathBuf),
    /// The file of the note with this name will be written, and have this content.
    Note(String, String),
    Address(String),
    /// A request with the body that has this hash will be sent.
    Body(String),
}

/// An announcement stands only if all of its records do. The last of them is the go-ahead.
#[derive(Clone)]
pub struct Announcement<'a> {
    named: Named,
    pub records: Vec<&'a Record>,
}

/// Returns, for each effect, the announcement that accounts for it. An address holds for any number
/// of connections, and every other announcement for one effect.
pub fn account<'a>(
    records: &[&'a Record],
    effects: &[(usize, Effect)],
    place: &Place,
) -> Vec<Option<Announcement<'a>>> {
    let mut open = Vec::new();
    for (at, record) in records.iter().enumerate() {
        let mut earlier = records[..at].to_vec();
        earlier.retain(|other| other.journal == record.journal);
        open.extend(announcements(record, &earlier, place).unwrap_or_default());
    }
    let mut accounts = Vec::new();
    for (began, effect) in effects {
        let found = open.iter().position(|it| it.precedes(*began) && it.names(effect, place));
        accounts.push(found.map(|at| match effect {
            Effect::Connect(_) | Effect::Prepare(_) => open[at].clone(),
            _ => open.remove(at),
        }));
    }
    accounts
}

impl Announcement<'_> {
    /// A change to this machine must wait until its record is on the disk.
    fn precedes(&self, line: usize) -> bool {
        let last = self.records.last().unwrap();
        match self.named {
            Named::Address(_) | Named::Body(_) => last.written < line,
            _ => last.synced.is_some_and(|synced| synced < line),
        }
    }

    fn names(&self, effect: &Effect, place: &Place) -> bool {
        let is_memory = |path: &Path| path.starts_with(place.state.join("memory"));
        match (&self.named, effect) {
            (Named::Program(named), Effect::Spawn(command)) => named == command,
            (Named::Shell(named), Effect::Spawn(command)) => {
                let shell = Path::new(&command[0]);
                (shell.ends_with("bash") || shell.ends_with("sh")) && command[1..] == ["-c", named]
            }
            (Named::Edit(named, hash), Effect::Write { path, content }) => {
                named == path && *hash == Some(sha256(content))
            }
            (Named::Edit(named, None), Effect::Remove(path)) => named == path,
            (Named::Path(named), Effect::Write { path, .. } | Effect::Remove(path)) => {
                named == path
            }
            (Named::Edit(named, _) | Named::Path(named), Effect::Prepare(path)) => {
                named.starts_with(path)
            }
            (Named::Note(name, text), Effect::Write { path, content }) => {
                is_memory(path)
                    && content.starts_with(&format!("---\nname: \"{name}\"\n"))
                    && content.ends_with(&format!("---\n{text}\n"))
            }
            (Named::Note(..), Effect::Prepare(path)) => is_memory(path),
            (Named::Address(url), Effect::Connect(address)) => {
                url.split('/').nth(2) == Some(address)
            }
            (Named::Body(hash), Effect::Post(request)) => {
                request.split_once("\r\n\r\n").is_some_and(|(_, body)| sha256(body) == *hash)
            }
            _ => false,
        }
    }
}

/// Returns what a record announces, given the earlier ones of its journal.
fn announcements<'a>(
    record: &'a Record,
    earlier: &[&'a Record],
    place: &Place,
) -> Option<Vec<Announcement<'a>>> {
    let json = &record.json;
    let latest = |test: &dyn Fn(&Value) -> bool| earlier.iter().copied().rfind(|it| test(&it.json));
    let mut records = Vec::new();
    let named = match string(&json["type"]) {
        "session" => vec![Named::Address(json["provider"].as_str()?.into())],
        "request" => {
            let settings = latest(&|it| it["type"] == "settings")?;
            let url = string(&settings.json["model"]["base_url"]);
            vec![Named::Address(url.into()), Named::Body(string(&json["sha256"]).into())]
        }
        "effect" => named_by_effect(&json["what"])?,
        // A subagent's edit is copied to its parent's journal, and the copy allows no second one.
        "touched" if !string(&json["by"]).starts_with("/root/") => edits(json, place),
        "intent" => {
            let id = &json["call"];
            let made = latest(&|it| call_in(it, id).is_some())?;
            let allowed = json!({"type": "permission", "call": id, "allowed": true});
            records = vec![made, latest(&|it| fits(it, &allowed))?];
            let call = call_in(&made.json, id)?;
            let arguments: Value = string(&call["arguments"]).parse().unwrap();
            let argument = |name: &str| string(&arguments[name]).to_owned();
            match string(&call["name"]) {
                "shell" => vec![Named::Shell(argument("command"))],
                "memory_write" => vec![Named::Note(argument("name"), argument("content"))],
                _ => edits(json, place),
            }
        }
        _ => return None,
    };
    records.push(record);
    Some(named.into_iter().map(|named| Announcement { named, records: records.clone() }).collect())
}

fn named_by_effect(what: &Value) -> Option<Vec<Named>> {
    let (kind, fields) = what.as_object()?.iter().next()?;
    let texts = |name: &str| items(&fields[name]).map(|it| string(it).to_owned());
    Some(match kind.as_str() {
        "spawn" => vec![Named::Program(texts("command").collect())],
        "fetch" => vec![Named::Address(string(&fields["address"]).into())],
        "restore" => {
            let project = Path::new(string(&fields["project"]));
            texts("paths").map(|path| Named::Path(project.join(path))).collect()
        }
        _ => vec![Named::Path(string(&fields["subject"]).strip_prefix("save ")?.into())],
    })
}

fn edits(record: &Value, place: &Place) -> Vec<Named> {
    let edit = |file: &Value| {
        Named::Edit(place.path(string(&file["path"])), file["after"].as_str().map(Into::into))
    };
    items(&record["files"]).map(edit).collect()
}

/// Returns the call with this id, if the record is one that holds it.
fn call_in<'a>(record: &'a Value, id: &Value) -> Option<&'a Value> {
    if record["type"] == "side_call" && record["id"] == *id {
        return Some(record);
    }
    items(&record["blocks"]).map(|block| &block["call"]).find(|call| call["id"] == *id)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
