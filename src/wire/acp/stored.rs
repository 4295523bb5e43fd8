//! Saved sessions: their list, and one's conversation played back as updates.

use super::approvals::plan_card;
use super::session::{AGENT, Session, THOUGHT};
use super::tool_calls::Card;
use crate::api::{Item, SessionInfo, Transcript};
use crate::base::json::Raw;
use crate::base::time;
use crate::message::{Block, Outcome};
use crate::wire::Output;

pub const PAGE: usize = 50;

/// Formats one page. A session beyond the page shows that there is a next one.
pub fn list(found: &[SessionInfo], cwd: Option<&String>, skipped: usize) -> Raw {
    Raw::object(|result| {
        let mut rows = result.list("sessions");
        for it in found.iter().take(PAGE) {
            let mut row = rows.object();
            row.put("sessionId", &it.id).put("cwd", cwd.unwrap_or(&it.project));
            row.put("title", it.title()).put("updatedAt", &time::iso(it.updated_at));
        }
        drop(rows);
        if found.len() > PAGE {
            result.put("nextCursor", &(skipped + PAGE).to_string());
        }
    })
}

pub fn replay(session: &Session, page: &Transcript, out: &mut Output) {
    for entry in page.entries() {
        match &entry.item {
            Item::User(message) if !message.automatic => {
                let media = message.parts.iter().filter_map(|part| part.media());
                let named: String = media.map(|it| format!("\n[{}]", it.mime)).collect();
                let text = message.shown() + &named;
                // Otherwise two in a row would be shown as one.
                session.update("user_message_chunk", out, &mut |it| {
                    it.put("messageId", &entry.seq.to_string());
                    it.object("content").put("type", "text").put("text", &text);
                });
            }
            Item::Reply(reply) => {
                for block in &reply.blocks {
                    match block {
                        Block::Text(passage) => session.chunk(AGENT, &passage.text, out),
                        Block::Reasoning(passage) => session.chunk(THOUGHT, &passage.text, out),
                        Block::Call(_) => {}
                    }
                }
            }
            Item::Call(call, outcome) => {
                let card = Card { session, agent: None, call };
                card.open(out);
                match outcome {
                    Some(outcome) => card.end(outcome, out),
                    None if session.live.running.is_some() => {}
                    None => {
                        card.end(&Outcome::error("Treadle stopped before this call ended."), out)
                    }
                }
            }
            Item::Plan(plan) => plan_card(session, plan, out),
            _ => {}
        }
    }
    if !page.has_newer && !session.checklist.is_empty() {
        session.show_checklist(out);
    }
}
