//! What is kept of an open session, and the updates that any part may send for it.

use super::asking::Asked;
use super::turn::Prompt;
use crate::api::{ContextUsage, Opened, Plan, Profile, SessionId, Step};
use crate::base::json::{Object, Raw};
use crate::config::Mode;
use crate::wire::Output;
use std::path::Path;
use std::sync::Arc;

pub const AGENT: &str = "agent_message_chunk";
pub const THOUGHT: &str = "agent_thought_chunk";

pub struct Session {
    pub id: SessionId,
    pub profile: Profile,
    pub mode: Mode,
    /// A list of `provider/id`.
    pub models: Raw,
    /// Oldest first. Each is still owed its response.
    pub prompts: Vec<Prompt>,
    /// The ticket of the running turn.
    pub running: Option<u64>,
    /// The requests that the client has yet to answer, by their ids.
    pub asked: Vec<(Raw, Asked)>,
    /// The end of each running call's output, by its id.
    pub outputs: Vec<(String, String)>,
    /// Of the running turn.
    pub proposed: Option<Arc<Plan>>,
    pub checklist: Vec<Step>,
    pub window: Option<u64>,
    pub has_title: bool,
    context: ContextUsage,
    /// The client's working folder, then its other ones, as it spells them.
    folders: Vec<String>,
    shows_notices: bool,
}

impl Session {
    pub fn new(opened: Opened, folders: &[String], shows_notices: bool) -> Self {
        let Opened { id, profile, standing, context, .. } = opened;
        Self {
            id,
            mode: profile.mode,
            models: Raw::from_bytes(Vec::new()),
            prompts: Vec::new(),
            running: None,
            asked: Vec::new(),
            outputs: Vec::new(),
            proposed: None,
            checklist: standing.checklist,
            window: profile.model.as_ref().ok().and_then(|model| model.context_window),
            has_title: context.in_messages > 0,
            context,
            folders: folders.into(),
            shows_notices,
            profile,
        }
    }

    /// Warnings that the client has had are not repeated.
    pub fn take_on(&mut self, profile: Profile) {
        self.window = profile.model.as_ref().ok().and_then(|model| model.context_window);
        self.profile = Profile { notices: std::mem::take(&mut self.profile.notices), ..profile };
    }

    /// Responds to the request that opened it. Updates follow, since only now can the client place them.
    pub fn announce(&mut self, request: &Raw, out: &mut Output) {
        let result = Raw::object(|it| {
            self.put_modes(it.put("sessionId", &*self.id));
            self.put_options(it);
        });
        out.respond(request, Ok(result));
        self.show_commands(out);
        if self.has_title {
            self.show_usage(self.context, out);
        }
        if self.shows_notices {
            self.show_warnings(out);
        }
    }

    pub fn update(&self, kind: &str, out: &mut Output, fill: &mut dyn FnMut(&mut Object)) {
        out.line_with(&mut |line| {
            let mut message = Object::open(line);
            let mut params =
                message.put("jsonrpc", "2.0").put("method", "session/update").object("params");
            fill(params.put("sessionId", &*self.id).object("update").put("sessionUpdate", kind));
        });
    }

    pub fn chunk(&self, kind: &str, text: &str, out: &mut Output) {
        if !text.is_empty() {
            self.update(kind, out, &mut |it| {
                _ = it.object("content").put("type", "text").put("text", text)
            });
        }
    }

    /// Without a place for notices, they go into the answer, or between turns to the log.
    pub fn notice(&self, severity: &str, text: &str, out: &mut Output) {
        if self.shows_notices {
            self.update("notice", out, &mut |it| {
                _ = it.put("severity", severity).put("title", text)
            });
        } else if self.running.is_some() {
            self.chunk(AGENT, &format!("\n\n{}\n\n", super::cards::fenced(text)), out);
        } else {
            out.warn(text);
        }
    }

    pub fn show_warnings(&mut self, out: &mut Output) {
        std::mem::take(&mut self.profile.notices)
            .iter()
            .for_each(|it| self.notice("warning", it, out));
    }

    pub fn show_usage(&mut self, context: ContextUsage, out: &mut Output) {
        self.context = context;
        let Some(size) = self.window else { return };
        self.update("usage_update", out, &mut |it| {
            it.put("used", &context.tokens).put("size", &size);
            if context.cost_usd > 0.0 {
                it.object("cost").put("amount", &context.cost_usd).put("currency", "USD");
            }
        });
    }

    pub fn show_checklist(&self, out: &mut Output) {
        self.update("plan", out, &mut |it| {
            let mut entries = it.list("entries");
            for Step { step, status } in &self.checklist {
                entries
                    .object()
                    .put("content", step)
                    .put("priority", "medium")
                    .put("status", status);
            }
        });
    }

    /// An absolute path as the client knows it, whose folder may be reached through a link.
    pub fn spell(&self, path: &Path) -> String {
        let settings = &self.profile.settings;
        let path = settings.project.join(path);
        let inside = path.strip_prefix(settings.origin()).ok().zip(self.folders.first());
        let spelled = inside.map(|(rest, folder)| Path::new(folder).join(rest));
        spelled.as_ref().unwrap_or(&path).to_string_lossy().into()
    }

    pub fn is_in_workspace(&self, spelled: &str) -> bool {
        self.folders.iter().any(|folder| Path::new(spelled).starts_with(folder))
    }
}
