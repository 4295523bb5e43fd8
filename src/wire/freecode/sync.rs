//! Sessions as documents that travel: the conversation as plain text, and the project's notes.
//! A document chooses no folder, model or mode, and replaces no note.

use super::jobs::{Download, Here, Upload};
use super::names;
use super::notes::{NewNote, entries};
use super::types::{Export, FlatMessage, SessionMeta};
use crate::api::{CommandError, SessionMetadata};
use crate::base::json::{self, Node};
use crate::base::now_ms;
use crate::base::text::{from_saved, one_line};
use crate::config::Settings;
use crate::engine::store;
use crate::ext::memory::Memory;
use crate::gate::effect::download::exchange;
use crate::journal::record::Record;
use crate::journal::writer::JournalWriter;
use crate::message::{Block, Part, Passage, Reply, UserMessage};
use crate::policy::secrets::Secrets;
use crate::wire::params::{Param, params, words};

words! { Role { "user" => User, "assistant" => Assistant } }

params! {
    Said<'a> { role: Role, content: &'a str }
    Metadata<'a> { title: Option<&'a str> }
    Document<'a> { version: u64, metadata: Metadata<'a>, messages: Vec<Said<'a>>, memories: Option<Vec<NewNote<'a>>> }
}

pub fn export(here: &Here, id: &str) -> Result<Export, CommandError> {
    let (listing, mut messages) = (here.listing(id)?, Vec::new());
    let mut take = |line: crate::journal::views::tree::Line| {
        let (role, content) = match line.record {
            Record::Clear {} => return messages.clear(),
            Record::User(user) if line.on_branch && !user.automatic => ("user", user.shown()),
            Record::Reply(reply) if line.on_branch => {
                let calls =
                    reply.calls().map(|call| format!("[tool: {}]", names::shown(call).name));
                let lines =
                    Some(reply.text()).filter(|text| !text.is_empty()).into_iter().chain(calls);
                ("assistant", lines.collect::<Vec<_>>().join("\n"))
            }
            _ => return,
        };
        messages.push(FlatMessage { id: line.seq.to_string(), role, content, timestamp: line.at });
    };
    if listing.last_seq > 0 {
        store(&here.base)?.walk(id, &mut take)?;
    }
    let of_project = Settings { project: listing.project.clone().into(), ..here.settings(None)? };
    let (mut notes, secrets) = (Memory::of(&of_project).list(&[]), Secrets::of(&of_project));
    // People edit notes by hand, so these may never have been masked.
    notes
        .iter_mut()
        .flat_map(|it| [&mut it.description, &mut it.content])
        .for_each(|text| secrets.mask(text));
    let metadata = SessionMeta { model: None, ..here.meta(listing) };
    Ok(Export { version: 1, metadata, messages, memories: entries(notes), exported_at: now_ms() })
}

/// Returns the address that the server names, or else its own.
pub fn upload(here: &Here, given: Upload) -> Result<String, CommandError> {
    let body = json::to_string(&export(here, given.id.0)?).into();
    let answer =
        exchange(&here.settings(None)?, given.endpoint.0, given.key, Some(body), &here.cancel)?;
    let answer = from_saved(&answer);
    Ok(Node::parse(&answer).unwrap_or_default()["url"].as_str().unwrap_or(given.endpoint.0).into())
}

/// Returns the id of the new session.
pub fn download(here: &Here, given: Download) -> Result<String, CommandError> {
    let settings = here.settings(None)?;
    if settings.ephemeral {
        return Err("an ephemeral process saves no session; drop --ephemeral to import one"
            .to_owned()
            .into());
    }
    let text = from_saved(&exchange(&settings, given.url.0, given.key, None, &here.cancel)?);
    let unusable = |cause: String| format!("that is not an exported session: {cause}");
    let document = Node::parse(&text).map_err(|error| unusable(error.to_string()))?;
    let document = Document::read(&document).map_err(unusable)?;
    if document.version != 1 {
        return Err(unusable("version must be 1".into()).into());
    }
    Ok(import(&settings, &document)?)
}

fn import(settings: &Settings, document: &Document) -> Result<String, String> {
    let (secrets, memory) = (Secrets::of(settings), Memory::of(settings));
    for note in document.memories.iter().flatten().map(|note| note.masked(&secrets)) {
        if memory.get(&note.name, Some(note.kind)).is_none() {
            memory.save(note).map_err(|cause| format!("a note cannot be imported: {cause}"))?;
        }
    }
    let ledger =
        JournalWriter::new(settings.project.to_string_lossy().into(), Some(store(settings)?));
    let title = document.metadata.title.map(|title| one_line(title, 200));
    ledger.record(&Record::Label(SessionMetadata {
        title,
        archived: Some(false),
        ..SessionMetadata::default()
    }))?;
    let end = Record::End { outcome: "done".into(), error: None, fault: None };
    let said = document.messages.iter().filter(|said| !said.content.trim().is_empty());
    let mut last = None;
    for Said { role, content } in said {
        if last.replace(*role).is_some() && *role == Role::User {
            ledger.record(&end)?;
        }
        let mut text = (*content).to_owned();
        secrets.mask(&mut text);
        ledger.record(&match role {
            Role::User => Record::User(UserMessage {
                parts: vec![Part::Text(text)],
                ..UserMessage::default()
            }),
            Role::Assistant => Record::Reply(Reply {
                blocks: vec![Block::Text(Passage { text, opaque: None })],
                ..Reply::default()
            }),
        })?;
    }
    last.iter().try_for_each(|_| ledger.record(&end).map(drop))?;
    ledger.sync().map(|()| ledger.id)
}
