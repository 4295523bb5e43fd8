//! Requests to the client: permission for a call or a plan, and a file's text. Only a choice that
//! was offered approves anything.

use super::cards::{Card, push_text};
use super::methods::Ask;
use super::session::Session;
use super::{NOT_FOUND, Then, command};
use crate::api::{
    Command, Decision, ExtensionOp, InternalOp, Op, Plan, PlanStatus, Request, RequestKind,
    Response,
};
use crate::base::json::{Node, Object, Raw};
use crate::base::text::one_line;
use crate::config::Mode;
use crate::wire::Output;
use crate::wire::jsonrpc::Error;
use std::sync::Arc;

pub enum Asked {
    Call(Arc<Request>),
    /// The session's oldest prompt stays open, and goes on if the plan is approved.
    Plan(Arc<Plan>),
}

/// Each with its id, its kind and its name.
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

impl Session {
    fn request(&self, id: &Raw, method: &str, out: &mut Output, fill: &dyn Fn(&mut Object)) {
        out.request(id, method, &Raw::object(|it| fill(it.put("sessionId", &*self.id))));
    }

    pub fn ask(&mut self, request: &Arc<Request>, out: &mut Output) {
        let id = Raw::of(&request.number);
        match &request.want {
            RequestKind::Approval(approval) => {
                self.request(&id, "session/request_permission", out, &|it| {
                    let card = Card {
                        session: self,
                        agent: request.agent.as_deref(),
                        call: &request.call,
                    };
                    card.put_for_approval(approval, &mut it.object("toolCall"));
                    put_options(it, &mut decisions(request).map(|offered| offered.0));
                })
            }
            RequestKind::Text { path, new } => {
                let path = self.spell(path);
                if !self.is_in_workspace(&path) {
                    return out.commands.push(command(&self.id, 0, text_reply(request, Ok(None))));
                }
                let method = if new.is_some() { "fs/write_text_file" } else { "fs/read_text_file" };
                self.request(&id, method, out, &|it| {
                    _ = it.put("path", &path).put_some("content", new.as_ref())
                });
            }
            // Neither `ask_user` nor a host's tools are on offer.
            RequestKind::Answers(_) | RequestKind::Result(_) => return,
        }
        self.asked.push((id, Asked::Call(request.clone())));
    }

    /// The client can put its question away.
    pub fn withdraw(&mut self, id: &Raw, out: &mut Output) {
        if self.asked.extract_if(.., |(open, _)| open == id).next().is_some() {
            out.notify("$/cancel_request", &Raw::object(|it| _ = it.put("requestId", id)));
        }
    }

    pub fn plan_card(&self, plan: &Plan, out: &mut Output) {
        self.update("tool_call", out, &mut |it| put_plan(plan, it.put("status", "completed")));
    }

    pub fn show_plan(&mut self, plan: &Arc<Plan>, out: &mut Output) {
        if plan.status == PlanStatus::Pending {
            self.plan_card(plan, out);
            self.proposed = Some(plan.clone());
        }
    }

    pub fn review(&mut self, plan: Arc<Plan>, out: &mut Output) {
        let id = Raw::of(&plan.id);
        self.request(&id, "session/request_permission", out, &|it| {
            put_plan(&plan, &mut it.object("toolCall"));
            let is_permitted = |it: &(_, Mode)| self.profile.settings.permit_mode(it.1).is_ok();
            put_options(it, &mut VERDICTS.into_iter().filter(is_permitted).map(|it| it.0));
        });
        self.asked.push((id, Asked::Plan(plan)));
    }

    /// The user has said something else, or has cancelled.
    pub fn end_review(&mut self, out: &mut Output) {
        let open = self.asked.iter().find(|(_, asked)| matches!(asked, Asked::Plan(_)));
        if let Some(id) = open.map(|(id, _)| id.clone()) {
            self.withdraw(&id, out);
            self.finish(0, Ok("end_turn"), out);
        }
    }

    /// Takes the client's response, if it is to a request of this session. A plan's goes on as
    /// the prompt that proposed it.
    pub fn reply(
        &mut self,
        id: &Node,
        result: Result<&Node, &Node>,
        commands: &mut Vec<Command>,
    ) -> Option<(Raw, Ask)> {
        let (_, asked) = self.asked.extract_if(.., |(open, _)| open.node() == *id).next()?;
        let outcome = result.ok().map(|result| &result["outcome"]);
        let chosen =
            outcome.filter(|it| it["outcome"].str() == "selected").map(|it| it["optionId"].str());
        let request = match asked {
            Asked::Call(request) => request,
            Asked::Plan(plan) => {
                let prompt = self.prompts.first()?;
                let approve = |(_, mode): ([&str; 3], Mode)| {
                    let approval = ExtensionOp::ApprovePlan {
                        id: plan.id.clone(),
                        mode,
                        notes: String::new(),
                    };
                    (mode != Mode::Plan && !prompt.cancelled)
                        .then(|| InternalOp::Extension(approval).into())
                };
                let op = VERDICTS.into_iter().find(|it| Some(it.0[0]) == chosen).and_then(approve);
                let then = Then::Prompt(self.id.clone());
                return Some((
                    prompt.id.clone(),
                    (Some(self.id.clone()), op.unwrap_or(Op::Ping), then),
                ));
            }
        };
        let op = match (&request.want, result) {
            (RequestKind::Text { new: Some(_), .. }, Ok(_)) => text_reply(&request, Ok(None)),
            (RequestKind::Text { .. }, Ok(result)) => {
                let text = result["content"].as_str().map(|text| Some(text.into()));
                text_reply(
                    &request,
                    text.ok_or_else(|| "the editor's reply has no content.".into()),
                )
            }
            (RequestKind::Text { new: None, .. }, Err(error))
                if error["code"].number() == Some(NOT_FOUND.into()) =>
            {
                text_reply(&request, Ok(None))
            }
            (RequestKind::Text { .. }, Err(error)) => {
                let said = format!("{} {}", error["message"].str(), error["data"].to_text());
                text_reply(
                    &request,
                    Err(format!("the editor says: {}.", one_line(said.trim(), 500))),
                )
            }
            _ => {
                let offered = decisions(&request).find(|it| Some(it.0[0]) == chosen);
                Op::Decide {
                    request: request.number,
                    decision: offered.map_or(Decision::Deny, |it| it.1),
                }
            }
        };
        commands.push(command(&self.id, 0, op));
        None
    }

    /// A line that could not be read may have been a file's text, which would then never come.
    pub fn give_up_on_files(&self, error: &Error, commands: &mut Vec<Command>) {
        for (_, asked) in &self.asked {
            if let Asked::Call(request) = asked
                && let RequestKind::Text { new: None, .. } = request.want
            {
                let cause = format!("the editor's reply was unreadable: {}.", error.message);
                commands.push(command(&self.id, 0, text_reply(request, Err(cause))));
            }
        }
    }
}
