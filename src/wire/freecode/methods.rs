//! The methods that act on a session. Those that need none are in `queries`.

use super::on_reply::{OnReply, OwnAnswer, Portion, Sent};
use super::queries::{self, Nothing, OfSession};
use super::types::*;
use super::{Ipc, names};
use crate::api::{
    Action, Busy, ConfigChange, Decision, ExtensionOp, Input, InternalOp, Op, Open, QueryKind,
    QueueOp, QueuePosition, Redactor, Response, SessionMetadata, Source, Task, View, Window,
};
use crate::base::json::{Node, Raw};
use crate::base::text::{clip, one_line};
use crate::config::provider::checked_name;
use crate::message::{self, Media};
use crate::wire::jsonrpc::{EngineRequest, Error, Translated};
use crate::wire::params::{Filled, methods, params, words};

const MAX_TITLE_BYTES: usize = 1000;

/// Tools and servers are listed once each MCP server is connected or has failed.
const SETTLED_PROFILE: InternalOp = InternalOp::View(View::Profile { await_servers: true });

words! { Review { "approve" => Approve, "revise" => Revise } }

params! {
    Start<'a> {
        project_path as "projectPath": Option<&'a str>,
        provider: Option<Filled<'a>>,
        model: Option<Filled<'a>>,
        mode as "agentMode": Option<AgentMode>,
    }
    Image<'a> { data: &'a str }
    SendMessage<'a> {
        id as "sessionId": Filled<'a>,
        message: &'a str,
        images: Option<Vec<Image<'a>>>,
        model: Option<Filled<'a>>,
        mode as "agentMode": Option<AgentMode>,
        wait: Option<bool>,
    }
    Archive<'a> { id as "sessionId": Filled<'a>, restore: Option<bool> }
    Rename<'a> { id as "sessionId": Filled<'a>, title: Filled<'a> }
    Stop<'a> { id as "sessionId": &'a str }
    Dequeue<'a> { session as "sessionId": Filled<'a>, id: &'a str }
    Page<'a> { id as "sessionId": Filled<'a>, before: Option<&'a str>, turns: Option<u64> }
    SetMode<'a> { id as "sessionId": Filled<'a>, mode as "agentMode": AgentMode }
    OfRequest<'a> { id as "requestId": &'a str }
    Permit<'a> { id as "requestId": &'a str, decision: Permission, rule as "editedRule": Option<&'a str> }
    Answers<'a> { id as "requestId": &'a str, answers: Vec<&'a str> }
    ReviewPlan<'a> {
        session as "sessionId": Filled<'a>,
        id: Filled<'a>,
        decision: Review,
        mode as "agentMode": Option<AgentMode>,
        feedback: Option<&'a str>,
    }
    CallTool<'a> { name: Filled<'a>, args: Option<&'a Node<'a>>, session as "sessionId": Option<Filled<'a>> }
    Named<'a> { name: Option<&'a str> }
    SetKey<'a> { provider: Filled<'a>, key as "apiKey": Filled<'a>, model: Option<Filled<'a>> }
    ChooseModel<'a> { provider: Filled<'a>, model: Filled<'a> }
    Events { notifications: bool }
}

methods! {
    &mut Ipc => Translated<OnReply>;
    "session.start": Start -> SessionRef = |ipc, it| {
        // The folder and the model are checked first, so that a refusal leaves no session behind.
        let [provider, model] = [it.provider, it.model].map(|name| name.map(|it| it.0.into()));
        Ok(ipc.query(it.project_path, QueryKind::CheckStart { provider, model }, OnReply::Start(it.mode)))
    };
    "session.send": SendMessage -> SendResult = |ipc, it| send(ipc, &it);
    "session.stop": Stop -> () = |_, it| Ok(EngineRequest::reply_after(Op::Interrupt, Raw::of(&())).on(it.id));
    "session.dequeue": Dequeue -> Removed = |_, it| {
        let op = InternalOp::Queue(QueueOp::Remove(QueuePosition::Ticket(number(it.id))));
        Ok(EngineRequest::new(op, OnReply::Dequeued(clip(it.id, 200).into())).on(it.session.0))
    };
    "session.compact": OfSession -> Compacted = |ipc, it| {
        let input = Input::default().doing(Task::Compact).if_busy(Busy::Refuse);
        Ok(EngineRequest::new(Op::Send(input), unchanged(ipc, it.id.0, true)).on(it.id.0))
    };
    "session.resume": OfSession -> History = |ipc, it| Ok(open_saved(ipc, it.id.0, false, OnReply::Resumed));
    "session.read": Page -> History = |ipc, it| {
        let window = Window { before: it.before.map(number), after: None, turns: queries::limit(it.turns).max(1) };
        let portion = if it.before.is_some() { Portion::Older } else { Portion::Latest };
        Ok(queries::read(ipc, it.id.0, window, portion))
    };
    "session.fork": OfSession -> String = |ipc, it| Ok(open_saved(ipc, it.id.0, true, OnReply::Forked));
    "session.switch": OfSession -> () = |ipc, it| {
        let find = QueryKind::ReadSession { id: it.id.0.into(), window: None, with_images: false };
        Ok(ipc.query(None, find, OnReply::Switched).on(it.id.0))
    };
    "session.archive": Archive -> () = |ipc, it| {
        label(ipc, it.id.0, SessionMetadata { archived: Some(it.restore != Some(true)), ..SessionMetadata::default() })
    };
    "session.rename": Rename -> () = |ipc, it| {
        let mut title = it.title.0.to_owned();
        Redactor::of(&ipc.template.settings).mask(&mut title);
        label(ipc, it.id.0, SessionMetadata { title: Some(one_line(&title, MAX_TITLE_BYTES)), ..SessionMetadata::default() })
    };
    "session.delete": OfSession -> () = |ipc, it| label(ipc, it.id.0, SessionMetadata { deleted: Some(true), ..SessionMetadata::default() });
    "session.setMode": SetMode -> () = |_, it| Ok(EngineRequest::new(Op::SetMode(it.mode.mode()), OnReply::Respond).on(it.id.0));
    "permission.answer": Permit -> () = |ipc, it| Ok(permit(ipc, &it));
    "permission.reject": OfRequest -> () = |_, it| {
        let request = number(it.id);
        Ok(EngineRequest::new(Op::Decide { request, decision: Decision::Deny }, OnReply::Answered(request, OwnAnswer::Rejected)))
    };
    "question.answer": Answers -> () = |_, it| {
        let answers = it.answers.iter().map(|text| if text.is_empty() { Vec::new() } else { vec![(*text).into()] });
        Ok(answer_question(it.id, Some(answers.collect())))
    };
    "question.reject": OfRequest -> () = |_, it| Ok(answer_question(it.id, None));
    "plan.answer": ReviewPlan -> Accepted = |ipc, it| {
        let id = it.id.0.into();
        let words = it.feedback.unwrap_or_default().into();
        let mode = it.mode.unwrap_or(AgentMode::Build).mode();
        let review = match it.decision {
            Review::Approve => ExtensionOp::ApprovePlan { id, mode, notes: words },
            Review::Revise => ExtensionOp::RevisePlan { id, feedback: words },
        };
        Ok(EngineRequest::new(InternalOp::Extension(review), unchanged(ipc, it.session.0, false)).on(it.session.0))
    };
    "tools.list": Nothing -> Vec<ToolInfo> = |_, _| Ok(EngineRequest::new(SETTLED_PROFILE, OnReply::Tools));
    "tools.call": CallTool -> ToolResult = |_, it| call_tool(&it);
    "mcp.status": Named -> Vec<ServerStatus> = |_, it| Ok(EngineRequest::new(SETTLED_PROFILE, OnReply::Servers(it.name.map(Into::into))));
    "config.setApiKey": SetKey -> () = |ipc, it| {
        let provider = checked_name(it.provider.0)?;
        let save = QueryKind::SaveKey { provider, key: it.key.0.into(), model: it.model.map(|it| it.0.into()) };
        Ok(ipc.query(None, save, OnReply::Configured(None)).ordered())
    };
    "config.setCurrentModel": ChooseModel -> () = |_, it| {
        let current = Current { provider: checked_name(it.provider.0)?, model: it.model.0.into() };
        let change = ConfigChange::Model { id: Some(current.qualified()), effort: None, save: true };
        Ok(EngineRequest::new(InternalOp::Configure(change), OnReply::Configured(Some(current))))
    };
    "events.configure": Events -> () = |ipc, it| {
        ipc.sink.notifies = it.notifications;
        Ok(EngineRequest::new(Op::Ping, OnReply::Respond))
    };
}

/// Nothing has the number 0.
fn number(id: &str) -> u64 {
    id.parse().unwrap_or(0)
}

fn answer_question(id: &str, answers: Option<Vec<Vec<String>>>) -> EngineRequest<OnReply> {
    let op = InternalOp::Respond { request: number(id), response: Response::Answers(answers) };
    EngineRequest::new(op, OnReply::Respond)
}

fn call_tool(given: &CallTool) -> Translated<OnReply> {
    let args = given.args.cloned().unwrap_or(Node::Map(Vec::new()));
    if !matches!(args, Node::Map(_)) {
        return Err("params.args must be an object".to_owned().into());
    }
    let call = names::meant(given.name.0, args);
    let op = InternalOp::Call { tool: call.name.clone(), arguments: call.arguments.clone() };
    let mut request = EngineRequest::new(op, OnReply::Called(call));
    request.session = given.session.map(|id| id.0.into());
    Ok(request)
}

fn open_saved(ipc: &Ipc, id: &str, fork: bool, on_reply: OnReply) -> EngineRequest<OnReply> {
    EngineRequest::new(Open { source: Source::Saved(id.into()), fork, ..ipc.fresh() }, on_reply)
        .on(id)
}

fn label(ipc: &Ipc, id: &str, label: SessionMetadata) -> Translated<OnReply> {
    let deletes = label.deleted.is_some();
    let on_reply = match label.archived {
        _ if deletes => OnReply::Deleted,
        Some(true) => OnReply::Archived,
        _ => OnReply::Respond,
    };
    Ok(match ipc.session(id) {
        Some(session) if deletes && !session.is_own => {
            let advice = "That session is in use by the host; delete it when the host is done";
            return Err(Error::internal(advice));
        }
        Some(_) => EngineRequest::new(InternalOp::Label(label.into()), on_reply).on(id),
        None => {
            let label = QueryKind::LabelSession { id: id.into(), label: label.into() };
            ipc.query(None, label, OnReply::Respond).on(id).ordered()
        }
    })
}

/// Goes with a turn that changes nothing of the session's settings.
fn unchanged(ipc: &Ipc, id: &str, waits: bool) -> OnReply {
    let revision = ipc.session(id).map_or(0, |it| it.revision);
    OnReply::Sent(Sent { waits, revision, mode: None, model: None })
}

fn send(ipc: &Ipc, given: &SendMessage) -> Translated<OnReply> {
    let mut parts = Vec::new();
    if !given.message.is_empty() {
        parts.push(message::Part::Text(given.message.into()));
    }
    for image in given.images.iter().flatten() {
        let media = Media::from_base64(image.data.rsplit(',').next().unwrap_or_default());
        let media = media.map_err(|cause| format!("params.images: each {cause}"))?;
        parts.push(message::Part::Media(media));
    }
    let mut input = Input::of(parts);
    input.if_busy = if input.has_media() { Busy::Refuse } else { Busy::Queue };

    // A change to the config reaches each of this client's sessions with its next turn.
    let session = ipc.session(given.id.0);
    let is_stale = session.is_some_and(|it| it.is_own && it.revision < ipc.revision);
    let own = session.map(|it| (&*it.info.provider, &*it.info.model));
    let base = match &ipc.current {
        Some(current) if is_stale || own.is_none() => Some((&*current.provider, &*current.model)),
        _ => own,
    };
    let base = base.filter(|(provider, _)| !provider.is_empty());
    let chosen = match given.model {
        None if is_stale => base.map(|(_, model)| model),
        given => given.map(|it| it.0),
    };
    let model = base
        .zip(chosen)
        .map(|((provider, _), id)| Current { provider: provider.into(), model: id.into() });
    let named = model.as_ref().map(Current::qualified).or(chosen.map(Into::into));
    let mode = given.mode.map(AgentMode::mode);
    let label = SessionMetadata { model: named, mode, ..SessionMetadata::default() };
    input.label = (label.model.is_some() || label.mode.is_some()).then(|| label.into());

    let sent =
        Sent { waits: given.wait != Some(false), revision: ipc.revision, mode: given.mode, model };
    Ok(EngineRequest::new(Op::Send(input), OnReply::Sent(sent)).on(given.id.0))
}

fn permit(ipc: &Ipc, given: &Permit) -> EngineRequest<OnReply> {
    let request = number(given.id);
    let decision = given.decision.meaning();
    let lasts = !matches!(decision, Decision::AllowOnce | Decision::Deny);
    let edited =
        given.rule.map(str::trim).filter(|rule| lasts && !rule.is_empty()).map(str::to_owned);
    // Left to itself, the engine would allow all of a file tool: more than the client has shown.
    let mut requests = ipc.sessions.iter().flat_map(|session| &session.live.requests);
    let approval = requests.find(|it| it.number == request).and_then(|it| it.approval());
    let on_files = approval.filter(|it| matches!(it.action, Action::Read(_) | Action::Write(_)));
    let shown = match decision {
        Decision::AllowSession => on_files.and_then(names::suggested_rule),
        _ => None,
    };
    let op = match edited.clone().or(shown) {
        Some(rule) => {
            InternalOp::Respond { request, response: Response::Rule(decision, rule) }.into()
        }
        None => Op::Decide { request, decision },
    };
    EngineRequest::new(op, OnReply::Answered(request, OwnAnswer::Decided { edited_rule: edited }))
}
