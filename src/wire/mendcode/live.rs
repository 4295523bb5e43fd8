//! An open thread: what must be remembered of it, and its events as notifications and requests.
//! Nothing is said of it until the host has attached, nor later of an item begun before that.

use super::items::{self, MAX_INLINE};
use super::stored::Presence;
use super::turn::{Running, Voice};
use super::types::{
    ApprovalRequest, Choice, InputRequest, Notification, Question, Turn, policy_name,
};
use crate::api::{
    self, Action, Decision, Ending, Kind, Opened, Plan, PlanStatus, Request, RequestKind,
    Resolution, SessionId, SessionInfo, Waiting,
};
use crate::base::json::Raw;
use crate::base::now_ms;
use crate::base::text::head_and_tail;
use crate::config::Mode;
use crate::wire::Output;
use std::sync::Arc;

/// Of a request's JSON-RPC id, which goes on with its number.
pub const REQUEST_PREFIX: &str = "mend-";

pub const APPROVALS: [&str; 3] = [
    "item/commandExecution/requestApproval",
    "item/fileChange/requestApproval",
    "item/tool/requestApproval",
];
pub const QUESTIONS: &str = "item/tool/requestUserInput";

pub struct Live {
    pub id: SessionId,
    pub is_attached: bool,
    /// The host opened it, and no other client has since.
    pub is_own: bool,
    pub mode: Mode,
    pub requests: Vec<Arc<Request>>,
    pub turn: Option<Running>,
    /// Of the running turn, or else of the next.
    pub turn_id: String,
    /// As it was when the thread was opened.
    listing: SessionInfo,
    /// The engine numbers inputs and requests anew in each process.
    opened_at: u64,
    ended_turns: u64,
    has_failed: bool,
    queue: Vec<Waiting>,
    /// It waits for a review.
    plan: Option<Arc<Plan>>,
}

impl Live {
    pub fn new(opened: &Opened) -> Self {
        let (mut listing, opened_at) = (opened.listing.clone(), now_ms());
        if !opened.saved {
            (listing.id, listing.label) = (opened.id.to_string(), opened.standing.label.clone());
            listing.project = opened.profile.settings.project.to_string_lossy().into();
            (listing.created_at, listing.updated_at) = (opened_at, opened_at);
        }
        if let Ok(model) = &opened.profile.model {
            (listing.provider, listing.model) = (model.provider.clone(), model.id.clone());
        }
        let (mode, plan) = (opened.profile.mode, opened.standing.plans.last());
        Self {
            id: opened.id.clone(),
            is_attached: false,
            is_own: false,
            mode,
            requests: Vec::new(),
            turn: None,
            turn_id: items::turn_id(&opened.id, listing.turns + 1),
            ended_turns: listing.turns,
            listing,
            opened_at,
            has_failed: false,
            queue: Vec::new(),
            plan: plan.filter(|it| it.status == PlanStatus::Pending && mode == Mode::Plan).cloned(),
        }
    }

    pub fn numbered(&self, prefix: &str, number: u64) -> String {
        items::id(prefix, &self.id, &format!("{} {number}", self.opened_at))
    }

    pub fn presence(&self) -> Presence {
        let state = match &self.turn {
            Some(turn) if turn.is_cancelling => "cancelling",
            _ if !self.requests.is_empty() => "waiting_approval",
            Some(turn) => turn.state(),
            None if !self.queue.is_empty() => "queued",
            None if self.has_failed => "error",
            None => "idle",
        };
        let (listing, is_running) = (self.listing.clone(), self.turn.is_some());
        Presence { listing, state, queued: self.queue.len() as u64, mode: self.mode, is_running }
    }

    pub fn say(&self, notification: &Notification, out: &mut Output) {
        Voice { thread: &self.id, turn_id: "", listens: self.is_attached, out }.say(notification);
    }

    pub fn say_policy(&self, out: &mut Output) {
        self.say(&Notification::PolicyChanged { approval_policy: policy_name(self.mode) }, out);
    }

    /// Puts to a host that has just attached all that still waits for an answer.
    pub fn ask_again(&self, out: &mut Output) {
        self.requests.iter().for_each(|request| self.ask(request, out));
        self.call_for_review(&items::turn_id(&self.id, self.ended_turns), out);
    }

    pub fn take(&mut self, kind: &Kind, out: &mut Output) {
        if let Some(turn) = &mut self.turn {
            let (thread, turn_id, listens) = (&*self.id, &*self.turn_id, self.is_attached);
            turn.take(kind, &mut Voice { thread, turn_id, listens, out });
        }
        match kind {
            Kind::TurnStarted { ticket, task } => {
                let turn = Turn::new(self.turn_id.clone(), "inProgress");
                let queue_id = self.numbered("que", *ticket);
                self.say(&Notification::TurnStarted { turn, queue_id }, out);
                self.turn = Some(Running::new(self.ended_turns + 1, *ticket, task));
            }
            Kind::TurnEnded(summary) => {
                (self.turn, self.ended_turns) = (None, self.ended_turns + 1);
                self.turn_id = items::turn_id(&self.id, self.ended_turns + 1);
                self.has_failed = matches!(summary.ending, Ending::Failed(..));
            }
            Kind::QueueChanged { waiting, .. } => self.queue.clone_from(waiting),
            Kind::ModeChanged(mode) => {
                self.mode = *mode;
                if *mode != Mode::Plan {
                    self.end_review("abandoned", out);
                }
                self.say_policy(out);
            }
            Kind::Asked(request) => {
                self.requests.push(request.clone());
                self.ask(request, out);
            }
            Kind::Settled { request, how } => {
                self.requests.retain(|open| open.number != request.number);
                let resolution = match how {
                    Resolution::Decided(Decision::Deny) => "denied",
                    Resolution::Decided(_) => "approved",
                    Resolution::Answered(_) => "answered",
                    Resolution::Deferred | Resolution::Withdrawn(_) => "abandoned",
                };
                let request_id = self.numbered("req", request.number);
                self.say(&Notification::Resolved { request_id, resolution }, out);
            }
            Kind::Plan(plan) => match plan.status {
                PlanStatus::Pending => {
                    self.end_review("abandoned", out);
                    self.plan = Some(plan.clone());
                    self.call_for_review(&self.turn_id, out);
                }
                _ if self.plan.as_ref().is_some_and(|open| open.id != plan.id) => {}
                PlanStatus::Approved => self.end_review("approved", out),
                PlanStatus::Revising => self.end_review("denied", out),
            },
            _ => {}
        }
    }

    /// The queue is not saved, so its messages are handed back.
    pub fn close(self, out: &mut Output) {
        for Waiting { ticket, text } in &self.queue {
            self.say(&Notification::Dropped { queue_id: self.numbered("que", *ticket), text }, out);
        }
    }

    fn call_for_review(&self, turn_id: &str, out: &mut Output) {
        if let Some(Plan { id, title, .. }) = self.plan.as_deref() {
            let (request_id, reason) = (items::id("req", &self.id, id), "planReview");
            self.say(&Notification::Attention { turn_id, request_id, reason, title }, out);
        }
    }

    fn end_review(&mut self, resolution: &str, out: &mut Output) {
        if let Some(plan) = self.plan.take() {
            let request_id = items::id("req", &self.id, &plan.id);
            self.say(&Notification::Resolved { request_id, resolution }, out);
        }
    }

    fn ask(&self, request: &Request, out: &mut Output) {
        let (thread_id, turn_id) = (&*self.id, &self.turn_id);
        let (request_id, agent) = (self.numbered("req", request.number), request.agent.as_deref());
        let item = items::call(thread_id, &request.call);
        // A subagent's calls are not among the thread's items.
        let item_id = agent.is_none().then_some(item.id);
        let (method, params) = match &request.want {
            _ if !self.is_attached => return,
            RequestKind::Result(_) | RequestKind::Text { .. } => return,
            RequestKind::Approval(approval) => {
                let (method, permission) = match approval.action {
                    Action::Shell { .. } => (APPROVALS[0], Some("execute")),
                    Action::Write(_) => (APPROVALS[1], Some("write")),
                    Action::Read(_) => (APPROVALS[2], Some("read")),
                    Action::Other { .. } => (APPROVALS[2], None),
                };
                // A command is never cut, since the part left out could be the one that matters.
                let detail = match (&approval.diff, permission) {
                    (Some(diff), _) => head_and_tail(diff, MAX_INLINE),
                    (None, Some(_)) => approval.subject.as_str().into(),
                    (None, None) => request.call.arguments.as_str().into(),
                };
                let params = ApprovalRequest {
                    thread_id,
                    turn_id,
                    request_id,
                    item_id,
                    title: &items::title(&item.tool, &approval.subject),
                    detail: &detail,
                    tool: &item.tool,
                    permission,
                    reason: &approval.reason,
                    agent,
                };
                (method, Raw::of(&params))
            }
            RequestKind::Answers(questions) => {
                let questions = questions.iter().enumerate().map(question).collect();
                let params = InputRequest { thread_id, turn_id, request_id, item_id, questions };
                (QUESTIONS, Raw::of(&params))
            }
        };
        out.request(&Raw::of(&format!("{REQUEST_PREFIX}{}", request.number)), method, &params);
    }
}

fn question((at, asked): (usize, &api::Question)) -> Question<'_> {
    let options = asked.options.iter().map(|(label, description)| Choice {
        label,
        description: Some(&**description).filter(|text| !text.is_empty()),
    });
    Question {
        id: format!("q{at}"),
        header: &asked.header,
        question: &asked.text,
        options: options.collect(),
        multiple: asked.multiple,
        is_other: true,
    }
}
