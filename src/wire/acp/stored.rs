//! Saved sessions: their list, and one's conversation played back as updates.

use super::cards::Card;
use super::session::{AGENT, Session, THOUGHT};
use crate::api::{Answer, InternalOp, SessionInfo, Transcript};
use crate::base::{json, time};
use crate::config::{Settings, paths};
use crate::engine::store;
use crate::journal::views::transcript::Item;
use crate::message::{Block, Outcome};
use crate::wire::Output;
use std::path::Path;
use std::sync::Arc;

const PAGE: usize = 50;

pub fn list(
    settings: Arc<Settings>,
    cwd: Option<&str>,
    cursor: Option<&str>,
) -> Result<InternalOp, String> {
    let skipped = cursor.map_or(Ok(0), str::parse::<usize>);
    let skipped = skipped.map_err(|_| "cursor must be a nextCursor from an earlier list")?;
    let cwd = cwd.map(String::from);
    Ok(InternalOp::Job(Box::new(move |_| {
        let real =
            cwd.as_ref().map(|it| paths::folder(Path::new(it)).unwrap_or_else(|_| it.into()));
        let store = store(&settings)?;
        // Choosing a model saves a session in which nothing has been said.
        let has_begun = |it: &SessionInfo| it.turns > 0 || it.unfinished;
        let mut saved = store.list(real.as_deref()).filter(has_begun).skip(skipped);
        Ok(Answer::Bytes(json::object(|result| {
            let mut rows = result.list("sessions");
            for it in saved.by_ref().take(PAGE) {
                let mut row = rows.object();
                row.put("sessionId", &it.id).put("cwd", cwd.as_ref().unwrap_or(&it.project));
                row.put("title", it.title()).put("updatedAt", &time::iso(it.updated_at));
            }
            drop(rows);
            result.put_some("nextCursor", saved.next().map(|_| (skipped + PAGE).to_string()));
        })))
    })))
}

pub fn replay(session: &Session, page: &Transcript, out: &mut Output) {
    for entry in page.entries() {
        match &entry.item {
            Item::User(message) if !message.automatic => {
                let media = message.parts.iter().filter_map(|part| part.media());
                let named: String = media.map(|it| format!("\n[{}]", it.mime)).collect();
                // Otherwise two in a row would be shown as one.
                session.update("user_message_chunk", out, &mut |it| {
                    it.put("messageId", &entry.seq.to_string());
                    it.object("content")
                        .put("type", "text")
                        .put("text", &(message.shown() + &named));
                });
            }
            Item::Reply(reply) => reply.blocks.iter().for_each(|block| match block {
                Block::Text(passage) => session.chunk(AGENT, &passage.text, out),
                Block::Reasoning(passage) => session.chunk(THOUGHT, &passage.text, out),
                Block::Call(_) => {}
            }),
            Item::Call(call, outcome) => {
                let card = Card { session, agent: None, call };
                card.open(out);
                match outcome {
                    Some(outcome) => card.end(outcome, out),
                    None if session.running.is_some() => {}
                    None => {
                        card.end(&Outcome::error("Treadle stopped before this call ended."), out)
                    }
                }
            }
            Item::Plan(plan) => session.plan_card(plan, out),
            _ => {}
        }
    }
    if !page.has_newer && !session.checklist.is_empty() {
        session.show_checklist(out);
    }
}
