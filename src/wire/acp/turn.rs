//! Prompts and their turns: the engine's events as updates, and a turn's end as the response.

use super::cards::{self, Card};
use super::command;
use super::session::{AGENT, Session, THOUGHT};
use crate::api::{
    Answer, Command, Delta, Ending, Fault, Input, InternalOp, Kind, Op, QueueChange, QueueOp,
    QueuePosition, ServerState, Summary, Task,
};
use crate::base::json::Raw;
use crate::base::text::{one_line, tail};
use crate::wire::Output;
use crate::wire::jsonrpc::{Error, INTERNAL_ERROR, INVALID_REQUEST};

/// An update replaces a card's content, so each one repeats this much of a command's output.
const LIVE_OUTPUT_BYTES: usize = 2000;

pub struct Prompt {
    pub id: Raw,
    /// None while no turn is its own: before the engine has taken it, and while its plan is reviewed.
    pub ticket: Option<u64>,
    pub cancelled: bool,
    /// Of its last turn.
    meta: Option<Raw>,
}

/// Providers have words of their own for these.
fn stop_reason(word: &str) -> &'static str {
    match &*word.to_ascii_lowercase() {
        "length"
        | "model_length"
        | "max_tokens"
        | "max_output_tokens"
        | "model_context_window_exceeded" => "max_tokens",
        "refusal" | "content_filter" | "safety" | "prohibited_content" => "refusal",
        _ => "end_turn",
    }
}

fn meta(summary: &Summary) -> Raw {
    Raw::object(|it| {
        if let Some(head) = &summary.journal {
            it.object("journal").put("path", &*head.path.to_string_lossy()).put("head", &head.hash);
        }
        it.put("usage", &summary.usage).put_some("costUsd", summary.cost_usd);
    })
}

impl Session {
    pub fn prompt(&mut self, id: &Raw, input: Input) -> Result<Op, Error> {
        if self.prompts.iter().any(|prompt| prompt.id == *id) {
            return Err(Error::new(INVALID_REQUEST, "an open prompt has this id; use a new one"));
        }
        self.prompts.push(Prompt { id: id.clone(), ticket: None, cancelled: false, meta: None });
        let is_view = input.task != Task::Compact && input.message.shown().trim() == "/mcp";
        Ok(if is_view { Op::Ping } else { Op::Send(input) })
    }

    /// The engine has answered a prompt's command.
    pub fn taken(&mut self, id: &Raw, answer: &Answer, out: &mut Output) {
        let Some(at) = self.prompts.iter().position(|prompt| prompt.id == *id) else { return };
        if let Answer::Sent { ticket, .. } = answer {
            self.prompts[at].ticket = Some(*ticket);
            return self.end_review(out);
        } else if self.prompts[at].meta.is_none() {
            let lines: String =
                self.profile.servers.statuses().iter().map(|it| format!("{it}\n")).collect();
            let lines = if lines.is_empty() { "No MCP server is set up." } else { &lines };
            self.chunk(AGENT, &cards::fenced(lines), out);
        }
        self.finish(at, Ok("end_turn"), out);
    }

    /// Every open prompt, also those that wait in the queue.
    pub fn cancel(&mut self, commands: &mut Vec<Command>) {
        for prompt in &mut self.prompts {
            prompt.cancelled = true;
            commands.push(command(
                &self.id,
                0,
                InternalOp::Queue(QueueOp::Remove(QueuePosition::Index(0))).into(),
            ));
        }
        commands.push(command(&self.id, 0, Op::Interrupt));
    }

    pub fn close(mut self, out: &mut Output) {
        while !self.prompts.is_empty() {
            self.finish(0, Ok("cancelled"), out);
        }
    }

    pub fn finish(&mut self, at: usize, ending: Result<&str, Error>, out: &mut Output) {
        let Prompt { id, cancelled, meta, .. } = self.prompts.remove(at);
        let result = match if cancelled { Ok("cancelled") } else { ending } {
            Ok(why) => Ok(Raw::object(|it| _ = it.put("stopReason", why).put_some("_meta", meta))),
            Err(error) => Err(Error { data: meta, ..error }),
        };
        out.respond(&id, result);
    }

    fn end_turn(&mut self, summary: &Summary, out: &mut Output) {
        self.show_usage(summary.context, out);
        let ending = match &summary.ending {
            Ending::Done(word) => Ok(stop_reason(word)),
            Ending::TurnCap(_) => Ok("max_turn_requests"),
            Ending::OverBudget => {
                self.notice("warning", "the cost ceiling is reached", out);
                Ok("max_turn_requests")
            }
            Ending::Interrupted(_) => Ok("cancelled"),
            // As the protocol has it, such a message is not part of the conversation.
            Ending::Failed(Fault::Blocked, cause) => {
                self.notice("error", cause, out);
                Ok("refusal")
            }
            Ending::Failed(_, cause) => Err(Error::new(INTERNAL_ERROR, cause)),
        };
        let (ticket, plan) = (self.running.take(), self.proposed.take());
        let Some(at) = self.prompts.iter().position(|it| it.ticket == ticket) else { return };
        let (is_last, prompt) = (self.prompts.len() == 1, &mut self.prompts[at]);
        (prompt.ticket, prompt.meta) = (None, Some(meta(summary)));
        match (plan, &ending) {
            (Some(plan), Ok("end_turn")) if is_last && !prompt.cancelled => self.review(plan, out),
            _ => self.finish(at, ending, out),
        }
    }

    pub fn event(&mut self, kind: &Kind, out: &mut Output) {
        match kind {
            Kind::TurnStarted { ticket, .. } => {
                self.running = Some(*ticket);
                self.show_warnings(out);
            }
            Kind::Heard { message, .. } if !std::mem::replace(&mut self.has_title, true) => {
                let title = one_line(&message.shown(), 80);
                self.update("session_info_update", out, &mut |it| _ = it.put("title", &title));
            }
            Kind::Delta(Delta::Text(text)) => self.chunk(AGENT, text, out),
            Kind::Delta(Delta::Reasoning(text)) => self.chunk(THOUGHT, text, out),
            Kind::Retrying { attempt, allowed, cause, .. } => {
                self.notice("warning", &format!("{cause} (retry {attempt} of {allowed})"), out)
            }
            Kind::Replied(replied) => {
                self.window = replied.window.map(|(size, _)| size).or(self.window);
                self.show_usage(replied.context, out);
            }
            Kind::Compaction(progress) => {
                progress.outcome().iter().for_each(|text| self.notice("info", text, out))
            }
            Kind::Checklist(steps) => {
                self.checklist.clone_from(steps);
                self.show_checklist(out);
            }
            Kind::Plan(plan) => self.show_plan(plan, out),
            Kind::ModeChanged(mode) => {
                self.mode = *mode;
                self.update("current_mode_update", out, &mut |it| {
                    _ = it.put("currentModeId", mode.name())
                });
                self.show_options(out);
            }
            Kind::Server(status) if status.state != ServerState::Connecting => {
                self.show_commands(out)
            }
            Kind::QueueChanged { change: QueueChange::Removed(ticket), .. } => {
                let at = self.prompts.iter().position(|it| it.ticket == Some(*ticket));
                at.into_iter().for_each(|at| self.finish(at, Ok("cancelled"), out));
            }
            Kind::Asked(request) => self.ask(request, out),
            Kind::Settled { request, .. } => self.withdraw(&Raw::of(&request.number), out),
            Kind::TurnEnded(summary) => self.end_turn(summary, out),
            Kind::Agent { path, kind } => self.of_any_agent(Some(path), kind, out),
            kind => self.of_any_agent(None, kind, out),
        }
    }

    /// A subagent's calls are shown, and its words are not.
    fn of_any_agent(&mut self, agent: Option<&str>, kind: &Kind, out: &mut Output) {
        match kind {
            Kind::CallStarted(call) => Card { session: self, agent, call }.open(out),
            Kind::CallJudged { call, allowed: true } => {
                Card { session: self, agent, call }.run("", out)
            }
            Kind::CallOutput { call, text } => {
                let id = cards::id(agent, call);
                let earlier =
                    self.outputs.extract_if(.., |it| it.0 == id).next().unwrap_or_default();
                let latest = tail(&(earlier.1 + text), LIVE_OUTPUT_BYTES).to_owned();
                Card { session: self, agent, call }.run(&latest, out);
                self.outputs.push((id, latest));
            }
            Kind::CallEnded { call, outcome } => {
                self.outputs.retain(|it| it.0 != cards::id(agent, call));
                Card { session: self, agent, call }.end(outcome, out);
            }
            Kind::Notice(text) => self.notice("warning", text, out),
            _ => {}
        }
    }
}
