//! What is kept of an open session, and the updates that any part may send for it.

use crate::api::{
    Command, InternalOp, Op, Opened, Plan, Profile, QueueOp, QueuePosition, Request, Step,
};
use crate::base::json::{Object, Raw};
use crate::frontend::LiveSession;
use crate::wire::Output;
use crate::wire::jsonrpc::{Error, Outgoing, Responder};
use std::path::Path;
use std::sync::Arc;

pub const AGENT: &str = "agent_message_chunk";
pub const THOUGHT: &str = "agent_thought_chunk";

/// Writes the fields of a session update.
pub type Fill<'a> = &'a mut dyn FnMut(&mut Object);

pub struct Session {
    pub live: LiveSession,
    /// The models to choose from, each as `provider/id`.
    pub models: Vec<String>,
    /// The prompts that are still owed their responses, oldest first.
    pub prompts: Vec<Prompt>,
    pub outgoing: Outgoing<Asked>,
    /// The end of each running call's output, by the call's id.
    pub outputs: Vec<(String, String)>,
    /// The plan that the running turn has proposed.
    pub proposed: Option<Arc<Plan>>,
    pub checklist: Vec<Step>,
    pub has_title: bool,
    /// The client's working folder, then its other ones, as it spells them.
    pub folders: Vec<String>,
    pub shows_notices: bool,
}

#[derive(Default)]
pub struct Prompt {
    pub responder: Responder,
    /// A prompt has no turn before the engine has taken it, nor while its plan is reviewed.
    pub ticket: Option<u64>,
    pub cancelled: bool,
    /// The `_meta` of its last turn.
    pub meta: Option<Raw>,
}

/// What a request to the client is about.
pub enum Asked {
    Call(Arc<Request>),
    /// The session's oldest prompt stays open, and goes on if the plan is approved.
    Plan(Arc<Plan>),
}

pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end_matches('\n'))
}

impl Session {
    pub fn new(opened: Opened, folders: Vec<String>, shows_notices: bool) -> Self {
        Self {
            live: LiveSession::new(&opened),
            models: Vec::new(),
            prompts: Vec::new(),
            outgoing: Outgoing::new(),
            outputs: Vec::new(),
            proposed: None,
            checklist: opened.state.checklist,
            has_title: opened.context.in_messages > 0,
            folders,
            shows_notices,
        }
    }

    /// Takes on a new profile. Warnings that the client has had are not repeated.
    pub fn take_on(&mut self, profile: Profile) {
        let notices = std::mem::take(&mut self.live.profile.notices);
        self.live.set_profile(Profile { notices, ..profile });
    }

    /// Makes a command whose answer does not matter.
    pub fn command(&self, op: impl Into<Op>) -> Command {
        Command { session: Some(self.live.id.clone()), ..Command::new(0, op.into()) }
    }

    pub fn find_prompt(&self, id: &Option<Raw>) -> Option<usize> {
        self.prompts.iter().position(|prompt| prompt.responder.id == *id)
    }

    /// Cancels every open prompt, also those that wait in the queue.
    pub fn cancel(&mut self, commands: &mut Vec<Command>) {
        for at in 0..self.prompts.len() {
            self.prompts[at].cancelled = true;
            commands
                .push(self.command(InternalOp::Queue(QueueOp::Remove(QueuePosition::Index(0)))));
        }
        commands.push(self.command(Op::Interrupt));
    }

    pub fn close(mut self, out: &mut Output) {
        while !self.prompts.is_empty() {
            self.finish(0, Ok("cancelled"), out);
        }
    }

    /// Responds to the prompt at this place.
    pub fn finish(&mut self, at: usize, ending: Result<&str, Error>, out: &mut Output) {
        let Prompt { responder, cancelled, meta, .. } = self.prompts.remove(at);
        let result = match if cancelled { Ok("cancelled") } else { ending } {
            Ok(why) => Ok(Raw::object(|it| _ = it.put("stopReason", why).put_some("_meta", meta))),
            Err(error) => Err(Error { data: meta, ..error }),
        };
        responder.respond(result, out);
    }

    pub fn update(&self, kind: &str, out: &mut Output, fill: Fill) {
        out.line_with(&mut |line| {
            let mut message = Object::open(line);
            message.put("jsonrpc", "2.0").put("method", "session/update");
            let mut params = message.object("params");
            params.put("sessionId", &*self.live.id);
            fill(params.object("update").put("sessionUpdate", kind));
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
        } else if self.live.running.is_some() {
            self.chunk(AGENT, &format!("\n\n{}\n\n", fenced(text)), out);
        } else {
            out.warn(text);
        }
    }

    pub fn show_warnings(&mut self, out: &mut Output) {
        for warning in std::mem::take(&mut self.live.profile.notices) {
            self.notice("warning", &warning, out);
        }
    }

    pub fn show_usage(&self, out: &mut Output) {
        let context = self.live.context;
        let Some(size) = self.live.window else { return };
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
                let mut entry = entries.object();
                entry.put("content", step).put("priority", "medium").put("status", status);
            }
        });
    }

    /// Spells an absolute path as the client knows it, whose folder may be reached through a link.
    pub fn spell(&self, path: &Path) -> String {
        let settings = &self.live.profile.settings;
        let path = settings.project.join(path);
        let inside = path.strip_prefix(settings.origin()).ok().zip(self.folders.first());
        let spelled = inside.map(|(rest, folder)| Path::new(folder).join(rest));
        spelled.as_ref().unwrap_or(&path).to_string_lossy().into()
    }

    pub fn is_in_workspace(&self, spelled: &str) -> bool {
        self.folders.iter().any(|folder| Path::new(spelled).starts_with(folder))
    }
}
