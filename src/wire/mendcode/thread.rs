//! An open thread: what must be remembered of it, and its events as notifications and requests.
//! Nothing is said of it until the host has attached, nor later of an item begun before that.

use super::codex::CodexThread;
use super::items::{self, MAX_INLINE};
use super::turn::{Emitter, RunningTurn};
use super::types::{
    ApprovalRequest, Choice, InputRequest, Notification, Question, Turn, policy_name,
};
use crate::api::{
    self, Action, Command, Decision, Ending, Kind, Op, Opened, Plan, PlanStatus, Request,
    RequestKind, Resolution, SessionInfo, Waiting,
};
use crate::base::json::Raw;
use crate::base::now_ms;
use crate::base::text::head_and_tail;
use crate::config::Mode;
use crate::frontend::LiveSession;
use crate::wire::Output;
use crate::wire::jsonrpc::Outgoing;
use std::sync::Arc;

pub const APPROVALS: [&str; 3] = [
    "item/commandExecution/requestApproval",
    "item/fileChange/requestApproval",
    "item/tool/requestApproval",
];
pub const QUESTIONS: &str = "item/tool/requestUserInput";

pub struct LiveThread {
    pub live: LiveSession,
    pub is_attached: bool,
    /// A host that speaks Codex's dialect has attached.
    pub codex: Option<CodexThread>,
    /// The host opened the thread, and no other client has since.
    pub is_own: bool,
    /// The requests that the host has been sent, and has not answered.
    pub outgoing: Outgoing<Arc<Request>>,
    pub turn: Option<RunningTurn>,
    /// The id of the running turn, or else of the next one.
    pub turn_id: String,
    /// The thread as it was when it was opened, with the model that was then in force.
    pub info: SessionInfo,
    /// The engine numbers inputs and requests anew in each process, so ids also hold this time.
    opened_at: u64,
    ended_turns: u64,
    has_failed: bool,
    /// The plan that waits for a review.
    plan: Option<Arc<Plan>>,
}

impl LiveThread {
    pub fn new(opened: &Opened) -> Self {
        let mut info = opened.listing.clone();
        let opened_at = now_ms();
        if !opened.saved {
            info.id = opened.id.to_string();
            info.label = opened.state.label.clone();
            info.project = opened.profile.settings.project.to_string_lossy().into();
            (info.created_at, info.updated_at) = (opened_at, opened_at);
        }
        if let Ok(model) = &opened.profile.model {
            (info.provider, info.model) = (model.provider.clone(), model.id.clone());
        }
        let is_planning = opened.profile.mode == Mode::Plan;
        let plan = opened.state.plans.last();
        Self {
            live: LiveSession::new(opened),
            is_attached: false,
            codex: None,
            is_own: true,
            outgoing: Outgoing::new(),
            turn: None,
            turn_id: items::turn_id(&opened.id, info.turns + 1),
            ended_turns: info.turns,
            info,
            opened_at,
            has_failed: false,
            plan: plan.filter(|it| is_planning && it.status == PlanStatus::Pending).cloned(),
        }
    }

    pub fn numbered(&self, prefix: &str, number: u64) -> String {
        items::id(prefix, &self.live.id, &format!("{} {number}", self.opened_at))
    }

    pub fn state(&self) -> &'static str {
        match &self.turn {
            Some(turn) if turn.is_cancelling => "cancelling",
            _ if !self.live.requests.is_empty() => "waiting_approval",
            Some(turn) => turn.state(),
            None if !self.live.queue.is_empty() => "queued",
            None if self.has_failed => "error",
            None => "idle",
        }
    }

    pub fn say(&self, notification: &Notification, out: &mut Output) {
        Emitter {
            thread: &self.live.id,
            turn_id: "",
            listens: self.is_attached,
            codex: self.codex.as_ref(),
            out,
        }
        .say(notification);
    }

    pub fn say_policy(&self, out: &mut Output) {
        let approval_policy = policy_name(self.live.mode);
        self.say(&Notification::PolicyChanged { approval_policy }, out);
    }

    /// Puts to a host that has just attached all that still waits for an answer.
    pub fn ask_again(&mut self, out: &mut Output) {
        for request in self.live.requests.clone() {
            self.ask(&request, out);
        }
        self.call_for_review(&items::turn_id(&self.live.id, self.ended_turns), out);
    }

    pub fn take(&mut self, kind: &Kind, out: &mut Output) {
        if let Some(turn) = &mut self.turn {
            let listens = self.is_attached;
            let thread = &self.live.id;
            turn.take(
                kind,
                &mut Emitter {
                    thread,
                    turn_id: &self.turn_id,
                    listens,
                    codex: self.codex.as_ref(),
                    out,
                },
            );
        }
        self.live.apply(kind);
        match kind {
            Kind::TurnStarted { ticket, task } => {
                let turn = Turn::new(self.turn_id.clone(), "inProgress");
                let queue_id = self.numbered("que", *ticket);
                self.say(&Notification::TurnStarted { turn, queue_id }, out);
                self.turn = Some(RunningTurn::new(self.ended_turns + 1, task));
            }
            Kind::TurnEnded(summary) => {
                self.turn = None;
                self.ended_turns += 1;
                self.turn_id = items::turn_id(&self.live.id, self.ended_turns + 1);
                self.has_failed = matches!(summary.ending, Ending::Failed(..));
            }
            Kind::ModeChanged(mode) => {
                if *mode != Mode::Plan {
                    self.end_review("abandoned", out);
                }
                self.say_policy(out);
            }
            Kind::Asked(request) => self.ask(request, out),
            Kind::Settled { request, how } => {
                self.outgoing.close(&rpc_id(request).node());
                let resolution = match how {
                    Resolution::Decided(Decision::Deny) => "denied",
                    Resolution::Decided(_) => "approved",
                    Resolution::Answered(_) => "answered",
                    Resolution::Deferred | Resolution::Withdrawn(_) => "abandoned",
                };
                let request_id = match self.codex {
                    Some(_) => rpc_id(request).node().str().into(),
                    None => self.numbered("req", request.number),
                };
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
        for Waiting { ticket, text } in &self.live.queue {
            self.say(&Notification::Dropped { queue_id: self.numbered("que", *ticket), text }, out);
        }
    }

    fn call_for_review(&self, turn_id: &str, out: &mut Output) {
        if let Some(Plan { id, title, .. }) = self.plan.as_deref() {
            let request_id = items::id("req", &self.live.id, id);
            let reason = "planReview";
            self.say(&Notification::Attention { turn_id, request_id, reason, title }, out);
        }
    }

    fn end_review(&mut self, resolution: &str, out: &mut Output) {
        if let Some(plan) = self.plan.take() {
            let request_id = items::id("req", &self.live.id, &plan.id);
            self.say(&Notification::Resolved { request_id, resolution }, out);
        }
    }

    fn ask(&mut self, request: &Arc<Request>, out: &mut Output) {
        let thread_id = &*self.live.id;
        let turn_id = &self.turn_id;
        let request_id = self.numbered("req", request.number);
        let agent = request.agent.as_deref();
        let item = items::call(thread_id, &request.call);
        // A subagent's calls are not among the thread's items.
        let item_id = agent.is_none().then(|| item.id.clone());
        let (method, params) = match &request.want {
            _ if !self.is_attached => return,
            _ if self.codex.as_ref().is_some_and(|it| !it.access.asks_host()) => {
                let denial = Op::Decide { request: request.number, decision: Decision::Deny };
                return out.commands.push(Command::new(0, denial));
            }
            RequestKind::Result(_) | RequestKind::Text { .. } => return,
            RequestKind::Approval(approval) => {
                let (method, permission) = match approval.action {
                    Action::Shell { .. } | Action::Input(_) => (APPROVALS[0], Some("execute")),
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
                match &self.codex {
                    Some(codex) => codex.approval(&params, &item, approval.diff.as_deref(), out),
                    None => (method, Raw::of(&params)),
                }
            }
            RequestKind::Answers(questions) => {
                let questions = questions.iter().enumerate().map(question).collect();
                let params = InputRequest { thread_id, turn_id, request_id, item_id, questions };
                (QUESTIONS, Raw::of(&params))
            }
        };
        self.outgoing.send(rpc_id(request), method, &params, request.clone(), out);
    }
}

fn rpc_id(request: &Request) -> Raw {
    Raw::of(&format!("mend-{}", request.number))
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
