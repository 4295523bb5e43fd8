//! Input lines, read into what they ask of the engine and what is to be said once it has answered.

use super::mcp::{self, NamedServer, SetServer, ToggleServer};
use super::types::Out;
use super::{Ask, Serve, Then, views};
use crate::api::{
    Amendment, Busy, Decision, Input, InternalOp, Op, QueueOp, QueuePosition, Response, Task,
};
use crate::base::json::Node;
use crate::base::text::clip;
use crate::config::Mode;
use crate::wire::params::{Filled, methods, params, words};

words! {
    Verdict { "allow" => Allow, "deny" => Deny }
    PlanVerdict { "approve" => Approve, "revise" => Revise }
    Scope { "once" => Once, "session" => Session, "tool" => Tool, "project" => Project, "always" => Always }
}

params! {
    Nothing {}
    UserMessage<'a> { content: &'a str, images: Option<Vec<&'a str>>, files: Option<Vec<&'a str>> }
    Slash<'a> { input: &'a str }
    Indexed { index: Option<i64> }
    Unqueue { index: Option<i64>, discard: Option<bool> }
    QueueMove { index: Option<i64>, to: i64 }
    Approve<'a> {
        call_id: Filled<'a>,
        decision: Verdict,
        always: Option<bool>,
        /// Treadle's own field. JuCode's `always` is `tool`.
        scope: Option<Scope>,
        hunks: Option<Vec<&'a str>>,
    }
    SetMode<'a> { mode: &'a str }
    ApprovePlan<'a> { id: Filled<'a>, decision: PlanVerdict, mode: Option<&'a str>, feedback: Option<&'a str> }
    SetAttended { attended: bool }
    DecideAction<'a> { action: Filled<'a>, decision: Verdict }
    AgentId<'a> { agent_id: &'a str }
}

methods! {
    &mut Serve => Result<Ask, String>;
    "user_message": UserMessage = |serve, op| Ok(serve.message(&op));
    "command": Slash = |serve, op| serve.slash(op.input);
    "steer": Indexed = |_, op| Ok(queue(QueueOp::Steer(spot(op.index))));
    "unqueue": Unqueue = |_, op| {
        let then = if op.discard == Some(true) { Then::Nothing } else { Then::HandBack };
        Ok((queue(QueueOp::Remove(spot(op.index))).0, then))
    };
    "queue_move": QueueMove = |_, op| Ok(queue(QueueOp::Move { from: op.index.unwrap_or(0), to: op.to }));
    "interrupt": Indexed = |_, op| Ok(op.index.map_or(plain(Op::Interrupt), |at| queue(QueueOp::Promote(QueuePosition::Index(at)))));
    "continue": Nothing = |_, _| Ok(plain(Op::Send(Input::default().doing(Task::Continue).if_busy(Busy::Refuse))));
    "approve": Approve = |serve, op| serve.approve(op);
    "set_approval_mode": SetMode = |_, op| set_mode(op.mode);
    "approve_plan": ApprovePlan = |_, op| review_plan(&op);
    "set_attended": SetAttended = |_, op| Ok(plain(InternalOp::Attend(op.attended)));
    "decide_action": DecideAction = |_, op| {
        Ok(plain(InternalOp::DecideAction { id: op.action.0.into(), allow: op.decision == Verdict::Allow }))
    };
    "agent_runs": Nothing = |_, _| Ok(views::show(views::agent_runs));
    "subagent_transcript": AgentId = |_, op| {
        let path = clip(op.agent_id, 200).into_owned();
        Ok(views::show(move |desk, speaker| {
            let (items, error) = match desk.agent(&path) {
                Ok((_, transcript)) => (Some(super::cards::agent_items(&transcript)), None),
                Err(cause) => (None, Some(cause)),
            };
            speaker.say(Out::SubagentTranscript { agent_id: &path, items, error });
            Ok(())
        }))
    };
    "context_usage": Nothing = |_, _| Ok(views::show(views::breakdown));
    "mcp_list": Nothing = |_, _| Ok((Op::Ping, Then::ListServers));
    "mcp_set": SetServer = |_, op| mcp::set(op.server);
    "mcp_remove": NamedServer = |_, op| Ok(mcp::remove(op.name.0));
    "mcp_toggle": ToggleServer = |_, op| Ok(mcp::toggle(op.name.0, op.enabled));
    "shutdown": Nothing = |_, _| Ok(plain(Op::Shutdown));
}

pub fn plain(op: impl Into<Op>) -> Ask {
    (op.into(), Then::Nothing)
}

fn queue(op: QueueOp) -> Ask {
    plain(InternalOp::Queue(op))
}

fn spot(index: Option<i64>) -> QueuePosition {
    QueuePosition::Index(index.unwrap_or(0))
}

fn mode(name: &str) -> Result<Mode, String> {
    Mode::parse(name).map_err(|cause| format!("unknown approval mode: {cause}"))
}

pub fn set_mode(name: &str) -> Result<Ask, String> {
    Ok(plain(Op::SetMode(mode(name)?)))
}

pub fn review_plan(op: &ApprovePlan) -> Result<Ask, String> {
    let (id, words) = (op.id.0.into(), op.feedback.unwrap_or_default().into());
    Ok(plain(InternalOp::Amend(match op.decision {
        PlanVerdict::Approve => Amendment::ApprovePlan {
            id,
            mode: op.mode.map_or(Ok(Mode::AutoEdit), mode)?,
            notes: words,
        },
        PlanVerdict::Revise => Amendment::RevisePlan { id, feedback: words },
    })))
}

impl Serve {
    pub(super) fn read(&mut self, line: &str) -> Result<Ask, String> {
        let op = Node::parse(line).map_err(|error| format!("invalid command: {error}"))?;
        let name = op["op"].to_text();
        let translate = find(&name).ok_or_else(|| format!("unknown op: {}", clip(&name, 200)))?;
        translate(self, &op).map_err(|cause| format!("{name}: {cause}"))?
    }

    pub(super) fn message(&mut self, op: &UserMessage) -> Ask {
        let mut input = Input { lenient: true, ..Input::text(op.content) };
        let owned = |paths: &Option<Vec<&str>>| {
            paths.iter().flatten().map(ToString::to_string).collect::<Vec<_>>()
        };
        input.unread = self.images.drain(..).chain(owned(&op.images)).collect();
        input.message.files = owned(&op.files);
        plain(Op::Send(input))
    }

    pub(super) fn approve(&self, op: Approve) -> Result<Ask, String> {
        let scope =
            op.scope.unwrap_or(if op.always == Some(true) { Scope::Tool } else { Scope::Once });
        let decision = match (op.decision, scope) {
            (Verdict::Deny, _) => Decision::Deny,
            (_, Scope::Once) => Decision::AllowOnce,
            (_, Scope::Session) => Decision::AllowSession,
            (_, Scope::Tool) => Decision::AllowTool,
            (_, Scope::Project) => Decision::AllowProject,
            (_, Scope::Always) => Decision::AllowAlways,
        };
        let request = self.turn.request_for(op.call_id.0);
        let request = request.ok_or_else(|| {
            format!("no approval is pending for call {}", clip(op.call_id.0, 200))
        })?;
        match op.hunks {
            None => Ok(plain(Op::Decide { request, decision })),
            Some(ids) if decision == Decision::AllowOnce => {
                let response = Response::Hunks(ids.into_iter().map(Into::into).collect());
                Ok(plain(InternalOp::Respond { request, response }))
            }
            Some(_) => Err("approve: hunks go with neither `always` nor `deny`".into()),
        }
    }
}
