//! Prompts and their turns: the engine's events as updates, and a turn's end as the response.

use super::session::{AGENT, Session, THOUGHT, fenced};
use super::tool_calls::{self, Card};
use super::{approvals, options};
use crate::api::{
    Answer, Delta, Ending, Fault, Kind, PlanStatus, QueueChange, ServerState, Summary,
};
use crate::base::json::Raw;
use crate::base::text::{one_line, tail};
use crate::frontend::journal_head;
use crate::wire::Output;
use crate::wire::jsonrpc::Error;

/// An update replaces a card's content, so each one repeats this much of a command's output.
const LIVE_OUTPUT_BYTES: usize = 2000;

/// Translates a provider's own word for why a reply ended.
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
        it.put_some("journal", journal_head(summary));
        it.put("usage", &summary.usage).put_some("costUsd", summary.cost_usd);
    })
}

/// Takes the engine's answer to the command of the prompt at this place.
pub fn taken(session: &mut Session, at: usize, answer: &Answer, out: &mut Output) {
    if let Answer::Sent { ticket, .. } = answer {
        session.prompts[at].ticket = Some(*ticket);
        return approvals::end_review(session, out);
    } else if session.prompts[at].meta.is_none() {
        let lines: String =
            session.live.profile.servers.statuses().iter().map(|it| format!("{it}\n")).collect();
        let lines = if lines.is_empty() { "No MCP server is set up." } else { &lines };
        session.chunk(AGENT, &fenced(lines), out);
    }
    session.finish(at, Ok("end_turn"), out);
}

fn end_turn(session: &mut Session, summary: &Summary, out: &mut Output) {
    session.show_usage(out);

    let ending = match &summary.ending {
        Ending::Done(word) => Ok(stop_reason(word)),
        Ending::TurnCap(_) => Ok("max_turn_requests"),
        Ending::OverBudget => {
            session.notice("warning", "the cost ceiling is reached", out);
            Ok("max_turn_requests")
        }
        Ending::Interrupted(_) => Ok("cancelled"),
        // As the protocol has it, such a message is not part of the conversation.
        Ending::Failed(Fault::Blocked, cause) => {
            session.notice("error", cause, out);
            Ok("refusal")
        }
        Ending::Failed(_, cause) => Err(Error::internal(cause)),
    };
    let plan = session.proposed.take();
    let Some(at) = session.prompts.iter().position(|it| it.ticket == session.live.running) else {
        return;
    };
    let is_last = session.prompts.len() == 1;
    let prompt = &mut session.prompts[at];
    (prompt.ticket, prompt.meta) = (None, Some(meta(summary)));
    match (plan, &ending) {
        (Some(plan), Ok("end_turn")) if is_last && !prompt.cancelled => {
            approvals::review(session, plan, out)
        }
        _ => session.finish(at, ending, out),
    }
}

pub fn event(session: &mut Session, kind: &Kind, out: &mut Output) {
    // A turn counts as running until its last notice has been shown.
    if let Kind::TurnEnded(summary) = kind {
        session.live.context = summary.context;
        end_turn(session, summary, out);
    }
    session.live.apply(kind);
    match kind {
        Kind::TurnStarted { .. } => session.show_warnings(out),
        Kind::Heard { message, .. } if !std::mem::replace(&mut session.has_title, true) => {
            let title = one_line(&message.shown(), 80);
            session.update("session_info_update", out, &mut |it| _ = it.put("title", &title));
        }
        Kind::Delta(Delta::Text(text)) => session.chunk(AGENT, text, out),
        Kind::Delta(Delta::Reasoning(text)) => session.chunk(THOUGHT, text, out),
        Kind::Retrying { attempt, allowed, cause, .. } => {
            session.notice("warning", &format!("{cause} (retry {attempt} of {allowed})"), out)
        }
        Kind::Replied(_) => session.show_usage(out),
        Kind::Compaction(progress) => {
            if let Some(text) = progress.outcome() {
                session.notice("info", &text, out);
            }
        }
        Kind::Checklist(steps) => {
            session.checklist.clone_from(steps);
            session.show_checklist(out);
        }
        Kind::Plan(plan) if plan.status == PlanStatus::Pending => {
            approvals::plan_card(session, plan, out);
            session.proposed = Some(plan.clone());
        }
        Kind::ModeChanged(mode) => {
            session.update("current_mode_update", out, &mut |it| {
                _ = it.put("currentModeId", mode.name())
            });
            options::show_options(session, out);
        }
        Kind::Server(status) if status.state != ServerState::Connecting => {
            options::show_commands(session, out)
        }
        Kind::QueueChanged { change: QueueChange::Removed(ticket), .. } => {
            if let Some(at) = session.prompts.iter().position(|it| it.ticket == Some(*ticket)) {
                session.finish(at, Ok("cancelled"), out);
            }
        }
        Kind::Asked(request) => approvals::ask(session, request, out),
        Kind::Settled { request, .. } => {
            approvals::withdraw(session, &Raw::of(&request.number), out)
        }
        Kind::Agent { path, kind } => of_any_agent(session, Some(path), kind, out),
        kind => of_any_agent(session, None, kind, out),
    }
}

/// A subagent's calls are shown, and its words are not.
fn of_any_agent(session: &mut Session, agent: Option<&str>, kind: &Kind, out: &mut Output) {
    match kind {
        Kind::CallStarted(call) => Card { session, agent, call }.open(out),
        Kind::CallJudged { call, allowed: true } => Card { session, agent, call }.run("", out),
        Kind::CallOutput { call, text } => {
            let id = tool_calls::id(agent, call);
            let earlier =
                session.outputs.extract_if(.., |it| it.0 == id).next().unwrap_or_default();
            let latest = tail(&(earlier.1 + text), LIVE_OUTPUT_BYTES).to_owned();
            Card { session, agent, call }.run(&latest, out);
            session.outputs.push((id, latest));
        }
        Kind::CallEnded { call, outcome } => {
            session.outputs.retain(|it| it.0 != tool_calls::id(agent, call));
            Card { session, agent, call }.end(outcome, out);
        }
        Kind::Notice(text) => session.notice("warning", text, out),
        _ => {}
    }
}
