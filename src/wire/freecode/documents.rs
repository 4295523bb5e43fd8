//! FreeCode's document for a session that travels: the conversation as plain text, and the
//! project's notes.

use super::names;
use super::notes::{NewNote, entries};
use super::stored::Marks;
use super::types::{Export, FlatMessage, SessionMeta};
use crate::api::{Entry, ImportedMessage, Item, SessionExport, SessionImport};
use crate::base::json::Node;
use crate::base::now_ms;
use crate::wire::params::{Param, params, words};

words! { Role { "user" => User, "assistant" => Assistant } }

params! {
    Said<'a> { role: Role, content: &'a str }
    Metadata<'a> { title: Option<&'a str> }
    Document<'a> { version: u64, metadata: Metadata<'a>, messages: Vec<Said<'a>>, memories: Option<Vec<NewNote<'a>>> }
}

pub fn export(session: SessionExport, marks: &Marks) -> Export {
    Export {
        version: 1,
        metadata: SessionMeta { model: None, ..marks.meta(session.info) },
        messages: session.entries.iter().filter_map(flatten).collect(),
        memories: entries(session.notes),
        exported_at: now_ms(),
    }
}

fn flatten(Entry { seq, at, item }: &Entry) -> Option<FlatMessage> {
    let (role, content) = match item {
        Item::User(message) => ("user", message.shown()),
        Item::Reply(reply) => {
            let mut lines = vec![reply.text()];
            lines.retain(|text| !text.is_empty());
            lines.extend(reply.calls().map(|call| format!("[tool: {}]", names::shown(call).name)));
            ("assistant", lines.join("\n"))
        }
        _ => return None,
    };
    Some(FlatMessage { id: seq.to_string(), role, content, timestamp: *at })
}

pub fn read(text: &str) -> Result<SessionImport, String> {
    let document = Node::parse(text).map_err(|error| error.to_string())?;
    let Document { version, metadata, messages, memories } = Document::read(&document)?;
    if version != 1 {
        return Err("version must be 1".into());
    }
    let message =
        |it: &Said| ImportedMessage { is_user: it.role == Role::User, text: it.content.into() };
    Ok(SessionImport {
        title: metadata.title.map(Into::into),
        messages: messages.iter().map(message).collect(),
        notes: memories.iter().flatten().map(NewNote::note).collect(),
    })
}
