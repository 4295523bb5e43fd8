//! What is kept of an open session and of the running turn, and the turn's notifications.

use crate::api::{Cause, Ending, Profile, SessionId, Summary};
use crate::base::json::{Object, Raw};
use crate::frontend::{JournalHead, journal_head};
use crate::wire::Output;
use crate::wire::jan::types::{FileChange, StreamEvent};
use crate::wire::jan::{host_tools, outcome};
use crate::wire::jsonrpc::{Responder, nothing, notify, structs, tag_of};

#[derive(Clone, Default)]
pub struct Session {
    pub id: SessionId,
    pub model: String,
    pub turns: u64,
    pub host_tools: u64,
    /// The host decides on calls of its own tools.
    pub gated: bool,
    /// The names and the host's specs, as last reported.
    pub tools: Vec<(&'static str, Raw)>,
}

pub struct Turn {
    pub id: String,
    pub session: SessionId,
    /// The requests to interrupt it are answered once it has ended.
    pub interrupts: Vec<Responder>,
}

structs! {
    Item<'a> {
        session_id: &'a str,
        turn_id: &'a str,
        #[cfg_attr(test, schemars(with = "StreamEvent"))]
        event: &'a Raw,
    }

    TurnCompleted<'a> {
        session_id: &'a str,
        turn_id: &'a str,
        #[cfg_attr(test, schemars(extend("enum" = ["completed", "error", "interrupted"])))]
        stop_reason: &'a str,
        error: Option<String>,
        journal: Option<JournalHead<'a>>,
        changes: Vec<FileChange<'a>>,
    }
}

impl Session {
    pub fn take_on(&mut self, profile: &Profile) -> Result<(), String> {
        let names = Raw::of(&profile.tool_names());
        let specs = Raw::of(&host_tools::specs(profile));
        self.tools = vec![("tools", names), ("toolSpecs", specs)];
        self.model.clone_from(&profile.model.as_ref()?.id);
        Ok(())
    }

    pub fn put_tools(&self, result: &mut Object) {
        for (key, value) in &self.tools {
            result.put(key, value);
        }
    }

    pub fn put_state(&self, id_key: &str, result: &mut Object) {
        result.put(id_key, &*self.id).put("model", &self.model).put("turns", &self.turns);
    }
}

impl Turn {
    pub fn say(&self, event: &StreamEvent, out: &mut Output) {
        let event = &Raw::of(event);
        let method = format!("item/{}", tag_of(event));
        notify(out, &method, &Item { session_id: &self.session, turn_id: &self.id, event });
    }

    pub fn complete(self, summary: &Summary, out: &mut Output) {
        let (stop_reason, error) = match &summary.ending {
            Ending::Interrupted(Cause::Unread) => {
                ("error", Some("RPC output queue overloaded".into()))
            }
            Ending::Interrupted(_) => ("interrupted", None),
            ending => {
                self.say(&outcome::last_event(summary), out);
                ending.problem().map_or(("completed", None), |problem| ("error", Some(problem)))
            }
        };

        let completed = TurnCompleted {
            session_id: &self.session,
            turn_id: &self.id,
            stop_reason,
            error,
            journal: journal_head(summary),
            changes: outcome::changes(summary),
        };
        notify(out, "turn/completed", &completed);
        for responder in self.interrupts {
            responder.respond(Ok(nothing()), out);
        }
    }
}
