//! Reads the client's lines into the commands that they stand for.

use crate::api::{
    Busy, Decision, ExtensionOp, Input, InternalOp, Op, QueueOp, QueuePosition, Task, View,
};
use crate::base::json::{Node, Raw};
use crate::base::text::clip;
use crate::config::mcp::Edit;
use crate::frontend::{Controller, OnReply, UserCommand, parse_mode};
use crate::wire::params::{Filled, Param, methods, params, words};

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
    SetServer<'a> {
        /// An entry as in the config's `mcp_servers`, with its `name`.
        server: &'a Node<'a>,
    }
    NamedServer<'a> { name: Filled<'a> }
    ToggleServer<'a> { name: Filled<'a>, enabled: bool }
}

methods! {
    &Controller => Result<UserCommand, String>;
    "user_message": UserMessage = |_, op| {
        let images = owned(op.images.unwrap_or_default());
        Ok(UserCommand::Message { text: op.content.into(), images, files: owned(op.files.unwrap_or_default()) })
    };
    "command": Slash = |controller, op| controller.parse_slash(op.input);
    "steer": Indexed = |_, op| Ok(UserCommand::queue(QueueOp::Steer(position(op.index))));
    "unqueue": Unqueue = |_, op| {
        let on_reply = if op.discard == Some(true) { OnReply::Answer } else { OnReply::Unqueued };
        Ok(UserCommand::Engine(InternalOp::Queue(QueueOp::Remove(position(op.index))).into(), on_reply))
    };
    "queue_move": QueueMove = |_, op| Ok(UserCommand::queue(QueueOp::Move { from: op.index.unwrap_or(0), to: op.to }));
    "interrupt": Indexed = |_, op| Ok(match op.index {
        Some(_) => UserCommand::queue(QueueOp::Promote(position(op.index))),
        None => UserCommand::plain(Op::Interrupt),
    });
    "continue": Nothing = |_, _| Ok(UserCommand::plain(Op::Send(Input::default().doing(Task::Continue).if_busy(Busy::Refuse))));
    "approve": Approve = |_, op| Ok(approve(op));
    "set_approval_mode": SetMode = |_, op| Ok(UserCommand::plain(Op::SetMode(parse_mode(op.mode)?)));
    "approve_plan": ApprovePlan = |_, op| review_plan(&op);
    "set_attended": SetAttended = |_, op| Ok(UserCommand::plain(InternalOp::Attend(op.attended)));
    "decide_action": DecideAction = |_, op| {
        Ok(UserCommand::plain(InternalOp::Extension(ExtensionOp::DecideAction { id: op.action.0.into(), allow: op.decision == Verdict::Allow })))
    };
    "agent_runs": Nothing = |_, _| Ok(UserCommand::view(View::Agents, OnReply::Answer));
    "subagent_transcript": AgentId = |_, op| Ok(UserCommand::view(View::Agent(clip(op.agent_id, 200).into()), OnReply::Answer));
    "context_usage": Nothing = |_, _| Ok(UserCommand::view(View::Context, OnReply::Answer));
    "mcp_list": Nothing = |_, _| Ok(UserCommand::show(OnReply::Servers));
    "mcp_set": SetServer = |_, op| {
        let named = NamedServer::read(op.server).map_err(|cause| format!("mcp_set: {}", cause.within("server")))?;
        Ok(UserCommand::edit_server(named.name.0, Edit::Set(Raw::of(op.server), true)))
    };
    "mcp_remove": NamedServer = |_, op| Ok(UserCommand::edit_server(op.name.0, Edit::Remove));
    "mcp_toggle": ToggleServer = |_, op| Ok(UserCommand::edit_server(op.name.0, Edit::Enable(op.enabled)));
    "shutdown": Nothing = |_, _| Ok(UserCommand::plain(Op::Shutdown));
}

pub fn read(line: &str, controller: &Controller) -> Result<UserCommand, String> {
    let op = Node::parse(line).map_err(|error| format!("invalid command: {error}"))?;
    let name = op["op"].to_text();
    let translate = find(&name).ok_or_else(|| format!("unknown op: {}", clip(&name, 200)))?;
    translate(controller, &op).map_err(|cause| format!("{name}: {cause}"))?
}

fn owned(texts: Vec<&str>) -> Vec<String> {
    texts.into_iter().map(Into::into).collect()
}

fn position(index: Option<i64>) -> QueuePosition {
    QueuePosition::Index(index.unwrap_or(0))
}

fn approve(op: Approve) -> UserCommand {
    let scope = op.scope.unwrap_or(if op.always == Some(true) { Scope::Tool } else { Scope::Once });
    let decision = match (op.decision, scope) {
        (Verdict::Deny, _) => Decision::Deny,
        (_, Scope::Once) => Decision::AllowOnce,
        (_, Scope::Session) => Decision::AllowSession,
        (_, Scope::Tool) => Decision::AllowTool,
        (_, Scope::Project) => Decision::AllowProject,
        (_, Scope::Always) => Decision::AllowAlways,
    };
    UserCommand::Approve { call_id: op.call_id.0.into(), decision, hunks: op.hunks.map(owned) }
}

fn review_plan(op: &ApprovePlan) -> Result<UserCommand, String> {
    let words = op.feedback.unwrap_or_default();
    Ok(match op.decision {
        PlanVerdict::Approve => {
            UserCommand::approve_plan(op.id.0, op.mode.map(parse_mode).transpose()?, words)
        }
        PlanVerdict::Revise => UserCommand::revise_plan(op.id.0, words),
    })
}
