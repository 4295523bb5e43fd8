//! Requests to the client: permission for a call or a plan, and a file's text. Only a choice that
//! was offered approves anything.

use super::session::{Asked, Session};
use super::tool_calls::{Card, push_text};
use crate::api::{
    Command, Decision, ExtensionOp, InternalOp, Op, Plan, Request, RequestKind, Response,
};
use crate::base::json::{Node, Object, Raw};
use crate::base::text::one_line;
use crate::config::Mode;
use crate::wire::Output;
use crate::wire::jsonrpc::{Error, notify};
use std::sync::Arc;

pub const NOT_FOUND: i32 = -32002;
const REQUEST_PERMISSION: &str = "session/request_permission";

/// Each decision comes with its id, its kind and its name.
const DECISIONS: [([&str; 3], Decision); 4] = [
    (["once", "allow_once", "Allow"], Decision::AllowOnce),
    (["session", "allow_always", "Allow for this session"], Decision::AllowSession),
    (["project", "allow_always", "Always allow in this project"], Decision::AllowProject),
    (["deny", "reject_once", "Deny"], Decision::Deny),
];

const VERDICTS: [([&str; 3], Mode); 3] = [
    (["manual", "allow_once", "Carry it out, and ask before each change"], Mode::Manual),
    (["auto-edit", "allow_always", "Carry it out, and change files freely"], Mode::AutoEdit),
    (["plan", "reject_once", "Keep planning"], Mode::Plan),
];

fn decisions(request: &Request) -> impl Iterator<Item = ([&'static str; 3], Decision)> {
    let can_last = request.approval().is_some_and(|approval| approval.can_last);
    DECISIONS.into_iter().filter(move |([_, kind, _], _)| can_last || *kind != "allow_always")
}

fn put_options(params: &mut Object, offered: &mut dyn Iterator<Item = [&str; 3]>) {
    let mut options = params.list("options");
    for [id, kind, name] in offered {
        options.object().put("optionId", id).put("kind", kind).put("name", name);
    }
}

fn put_plan(plan: &Plan, card: &mut Object) {
    card.put("toolCallId", &plan.id).put("title", &plan.title).put("kind", "switch_mode");
    push_text(&mut card.list("content"), &plan.markdown);
}

fn text_reply(request: &Request, text: Result<Option<String>, String>) -> Op {
    InternalOp::Respond { request: request.number, response: Response::Text(text) }.into()
}

fn params(session: &Session, fill: &dyn Fn(&mut Object)) -> Raw {
    Raw::object(|it| fill(it.put("sessionId", &*session.live.id)))
}

pub fn ask(session: &mut Session, request: &Arc<Request>, out: &mut Output) {
    let (method, params) = match &request.want {
        RequestKind::Approval(approval) => {
            let card = Card { session, agent: request.agent.as_deref(), call: &request.call };
            let params = params(session, &|it| {
                card.put_for_approval(approval, &mut it.object("toolCall"));
                put_options(it, &mut decisions(request).map(|offered| offered.0));
            });
            (REQUEST_PERMISSION, params)
        }
        RequestKind::Text { path, new } => {
            let path = session.spell(path);
            if !session.is_in_workspace(&path) {
                return out.commands.push(session.command(text_reply(request, Ok(None))));
            }
            let method = if new.is_some() { "fs/write_text_file" } else { "fs/read_text_file" };
            let content = new.as_ref();
            (method, params(session, &|it| _ = it.put("path", &path).put_some("content", content)))
        }
        // Neither `ask_user` nor a host's tools are on offer.
        RequestKind::Answers(_) | RequestKind::Result(_) => return,
    };
    let id = Raw::of(&request.number);
    session.outgoing.send(id, method, &params, Asked::Call(request.clone()), out);
}

/// Tells the client that it can put a question away.
pub fn withdraw(session: &mut Session, id: &Raw, out: &mut Output) {
    if session.outgoing.close(&id.node()).is_some() {
        notify(out, "$/cancel_request", &Raw::object(|it| _ = it.put("requestId", id)));
    }
}

pub fn plan_card(session: &Session, plan: &Plan, out: &mut Output) {
    session.update("tool_call", out, &mut |it| put_plan(plan, it.put("status", "completed")));
}

pub fn review(session: &mut Session, plan: Arc<Plan>, out: &mut Output) {
    let params = params(session, &|it| {
        put_plan(&plan, &mut it.object("toolCall"));
        let is_permitted = |it: &(_, Mode)| session.live.profile.settings.permit_mode(it.1).is_ok();
        put_options(it, &mut VERDICTS.into_iter().filter(is_permitted).map(|it| it.0));
    });
    session.outgoing.send(Raw::of(&plan.id), REQUEST_PERMISSION, &params, Asked::Plan(plan), out);
}

/// Ends the review of a plan, since the user has said something else or has cancelled.
pub fn end_review(session: &mut Session, out: &mut Output) {
    let open = session.outgoing.iter().find(|(_, asked)| matches!(asked, Asked::Plan(_)));
    if let Some(id) = open.map(|(id, _)| id.clone()) {
        withdraw(session, &id, out);
        session.finish(0, Ok("end_turn"), out);
    }
}

/// Translates the client's verdict on a plan. Only a ping comes of one that approves nothing.
pub fn plan_verdict(plan: &Plan, result: Result<&Node, &Node>, is_cancelled: bool) -> Op {
    match VERDICTS.into_iter().find(|it| Some(it.0[0]) == chosen(result)) {
        Some((_, mode)) if mode != Mode::Plan && !is_cancelled => {
            let id = plan.id.clone();
            InternalOp::Extension(ExtensionOp::ApprovePlan { id, mode, notes: String::new() })
                .into()
        }
        _ => Op::Ping,
    }
}

/// Returns the id of the option that the user has selected.
fn chosen<'a>(result: Result<&'a Node, &Node>) -> Option<&'a str> {
    let outcome = &result.ok()?["outcome"];
    (outcome["outcome"].str() == "selected").then(|| outcome["optionId"].str())
}

/// Translates the client's response to a request of the engine's.
pub fn call_reply(request: &Request, result: Result<&Node, &Node>) -> Op {
    let RequestKind::Text { new, .. } = &request.want else {
        let offered = decisions(request).find(|it| Some(it.0[0]) == chosen(result));
        let decision = offered.map_or(Decision::Deny, |it| it.1);
        return Op::Decide { request: request.number, decision };
    };
    let text = match result {
        Ok(_) if new.is_some() => Ok(None),
        Ok(result) => match result["content"].as_str() {
            Some(text) => Ok(Some(text.into())),
            None => Err("the editor's reply has no content.".into()),
        },
        Err(error) if new.is_none() && error["code"].number() == Some(NOT_FOUND.into()) => Ok(None),
        Err(error) => {
            let said = format!("{} {}", error["message"].str(), error["data"].to_text());
            Err(format!("the editor says: {}.", one_line(said.trim(), 500)))
        }
    };
    text_reply(request, text)
}

/// A line that could not be read may have been a file's text, which would then never come.
pub fn give_up_on_files(session: &Session, error: &Error, commands: &mut Vec<Command>) {
    for (_, asked) in session.outgoing.iter() {
        if let Asked::Call(request) = asked
            && let RequestKind::Text { new: None, .. } = request.want
        {
            let cause = format!("the editor's reply was unreadable: {}.", error.message);
            commands.push(session.command(text_reply(request, Err(cause))));
        }
    }
}
