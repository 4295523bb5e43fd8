//! What a host may send: each method with its params and what it asks of the engine, and the
//! answers to the server's requests.

use super::AppServer;
use super::replies::{OnReply, not_that_turn, unknown_thread};
use super::thread::LiveThread;
use super::types::*;
use crate::api::{
    Decision, Input, InternalOp, Op, Open, OpenSession, QueryContext, QueryKind, Refresh, Request,
    RequestKind, Response, SessionFilter, SessionMetadata, SessionStatus, Task, Window,
};
use crate::base::VERSION;
use crate::base::json::{Node, Raw};
use crate::base::text::clip;
use crate::config::paths::expand;
use crate::message::{Media, Part};
use crate::wire::jsonrpc::{EngineRequest, Error, Translated, is_whole_id};
use crate::wire::params::{BadParam, Filled, Param, methods, params, words};

const ALREADY_INITIALIZED: i32 = -32003;
const MAX_TEXT_CHARS: usize = 200_000;
const MAX_ATTACHMENTS: usize = 32;
const MAX_TITLE_BYTES: usize = 1000;
const MAX_ANSWERS: usize = 10;

words! {
    Verdict {
        "accept" => Accept, "acceptForSession" => AcceptForSession,
        "decline" => Decline, "cancel" => Cancel,
    }
}

params! {
    Initialize<'a> { _client as "clientInfo": ClientInfo<'a>, _can as "capabilities": Option<&'a Node<'a>> }
    ClientInfo<'a> { _name as "name": Filled<'a>, _version as "version": Option<&'a str> }
    ThreadStart<'a> {
        cwd: Option<Filled<'a>>,
        title: Option<Filled<'a>>,
        model: Option<Filled<'a>>,
        effort: Option<Filled<'a>>,
        agent: Option<Filled<'a>>,
        policy as "approvalPolicy": Option<Policy>,
    }
    ThreadResume<'a> { id as "threadId": Filled<'a>, policy as "approvalPolicy": Option<Policy> }
    ThreadFork<'a> { id as "threadId": Filled<'a>, title: Option<Filled<'a>> }
    ThreadSearch<'a> {
        cwd: Option<Filled<'a>>,
        limit: Option<i64>,
        search: Option<Filled<'a>>,
        archived: Option<bool>,
    }
    ThreadRead<'a> {
        id as "threadId": Filled<'a>,
        with_turns as "includeTurns": Option<bool>,
        limit: Option<i64>,
        before: Option<u64>,
        after: Option<u64>,
    }
    ThreadName<'a> { id as "threadId": Filled<'a>, name: Filled<'a> }
    ThreadArchive<'a> { id as "threadId": Filled<'a>, restore: Option<bool> }
    ThreadCompact<'a> { id as "threadId": Filled<'a>, instructions: Option<Filled<'a>> }
    TurnStart<'a> {
        id as "threadId": Filled<'a>,
        input: Vec<InputEntry<'a>>,
        model: Option<Filled<'a>>,
        effort: Option<Filled<'a>>,
        agent: Option<Filled<'a>>,
        policy as "approvalPolicy": Option<Policy>,
    }
    TurnInterrupt<'a> { id as "threadId": Filled<'a>, turn as "turnId": Option<Filled<'a>> }
    ModelSearch<'a> { id as "threadId": Option<Filled<'a>> }
    TextEntry<'a> { text: &'a str }
    Mention<'a> { path: Filled<'a>, _name as "name": Option<&'a str> }
    LocalImage<'a> { path: Filled<'a> }
    Image<'a> { _name as "name": Option<&'a str>, data: Filled<'a> }
    ApprovalAnswer { decision: Verdict }
}

#[cfg_attr(test, derive(schemars::JsonSchema), schemars(tag = "type", rename_all = "camelCase"))]
pub enum InputEntry<'a> {
    Text(TextEntry<'a>),
    Mention(Mention<'a>),
    LocalImage(LocalImage<'a>),
    Image(Image<'a>),
}

impl<'a> InputEntry<'a> {
    pub fn image(base64: &'a str) -> Self {
        Self::Image(Image { _name: None, data: Filled(base64) })
    }
}

impl<'a> Param<'a> for InputEntry<'a> {
    fn read(entry: &'a Node<'a>) -> Result<Self, BadParam> {
        match entry["type"].str() {
            "text" => Param::read(entry).map(Self::Text),
            "mention" => Param::read(entry).map(Self::Mention),
            "localImage" => Param::read(entry).map(Self::LocalImage),
            "image" => Param::read(entry).map(Self::Image),
            _ => {
                Err(BadParam::from("must be one of text, mention, localImage, image")
                    .within("type"))
            }
        }
    }
}

methods! {
    &mut AppServer => Translated<OnReply>;
    "initialize": Initialize -> Initialized = |server, _| initialize(server);
    "thread/start": ThreadStart -> ThreadPage = |server, it| {
        let label = SessionMetadata { title: title(server, it.title), ..choices([it.model, it.effort, it.agent], it.policy) };
        let project = server.template.settings.project.join(expand(it.cwd.map_or("", |cwd| cwd.0)));
        let open = Open { project: Some(project), label: Some(label), ..server.template.clone() };
        Ok(EngineRequest::new(open, OnReply::Show { sets_policy: it.policy.is_some() }))
    };
    "thread/resume": ThreadResume -> ThreadPage = |server, it| {
        let label = it.policy.map(|policy| choices([None; 3], Some(policy)));
        match label {
            Some(label) if server.has(it.id.0) => on(it.id, InternalOp::Label(label.into()), OnReply::Rejoin),
            label => {
                let on_reply = OnReply::Show { sets_policy: label.is_some() };
                on(it.id, Open { label, ..server.saved(it.id.0) }, on_reply)
            }
        }
    };
    "thread/fork": ThreadFork -> ThreadPage = |server, it| {
        let label = Some(SessionMetadata { title: title(server, it.title), ..SessionMetadata::default() });
        on(it.id, Open { fork: true, label, ..server.saved(it.id.0) }, OnReply::ShowFork)
    };
    "thread/list": ThreadSearch -> ThreadList = |server, it| {
        let mut filter = SessionFilter {
            project: it.cwd.map(|cwd| server.template.settings.project.join(expand(cwd.0))),
            search: it.search.map(|words| words.0.trim().to_lowercase()),
            limit: it.limit.unwrap_or(50).clamp(1, 200) as usize,
            ..SessionFilter::default()
        };
        if it.archived != Some(true) {
            filter.statuses = &[SessionStatus::Active, SessionStatus::Interrupted];
        }
        Ok(EngineRequest::new(query(server, QueryKind::ListSessions(filter)), OnReply::Respond))
    };
    "thread/read": ThreadRead -> ThreadPage = |server, it| {
        let with_turns = it.with_turns == Some(true);
        let turns = it.limit.unwrap_or(20).clamp(1, 50) as usize;
        let window = with_turns.then_some(Window { before: it.before, after: it.after, turns });
        let read = QueryKind::ReadSession { id: it.id.0.into(), window, with_images: false };
        on(it.id, query(server, read), OnReply::Read { with_turns })
    };
    "thread/name/set": ThreadName -> Empty = |server, it| {
        label(server, it.id, SessionMetadata { title: title(server, Some(it.name)), ..SessionMetadata::default() })
    };
    "thread/archive": ThreadArchive -> Empty = |server, it| {
        label(server, it.id, SessionMetadata { archived: Some(it.restore != Some(true)), ..SessionMetadata::default() })
    };
    "thread/compact/start": ThreadCompact -> Empty = |_, it| {
        let input = Input::text(it.instructions.map_or("", |text| text.0)).doing(Task::Compact);
        on(it.id, Op::Send(input), OnReply::Respond)
    };
    "turn/start": TurnStart -> TurnAccepted = |_, it| {
        let mut input = message(&it.input)?;
        let chooses = it.model.or(it.effort).or(it.agent).is_some() || it.policy.is_some();
        input.label = chooses.then(|| choices([it.model, it.effort, it.agent], it.policy).into());
        input.always_labels = true;
        on(it.id, Op::Send(input), OnReply::Sent)
    };
    "turn/interrupt": TurnInterrupt -> Empty = |server, it| {
        // The turn may have ended by the time that the engine looks, and another have begun.
        let ticket = match (it.turn, server.thread(it.id.0)) {
            (Some(named), Some(thread)) if named.0 != thread.turn_id => return Err(not_that_turn()),
            (Some(_), Some(thread)) => thread.live.running,
            _ => None,
        };
        let on_reply = OnReply::Interrupted { was_named: it.turn.is_some() };
        on(it.id, InternalOp::InterruptTurn(ticket), on_reply)
    };
    "model/list": ModelSearch -> ModelList = |server, it| {
        let list = QueryKind::ListModels { provider: None, session: owned(it.id), refresh: Refresh::IfSparse };
        match it.id {
            Some(id) => on(id, query(server, list), OnReply::Respond),
            None => Ok(EngineRequest::new(query(server, list), OnReply::Respond)),
        }
    };
}

fn owned(given: Option<Filled>) -> Option<String> {
    given.map(|text| text.0.into())
}

fn choices(names: [Option<Filled>; 3], policy: Option<Policy>) -> SessionMetadata {
    let [model, effort, agent] = names.map(owned);
    let mode = policy.map(Policy::meaning);
    SessionMetadata { model, effort, agent, mode, ..SessionMetadata::default() }
}

pub fn message(entries: &[InputEntry]) -> Result<Input, String> {
    let mut texts = Vec::new();
    let mut parts = Vec::new();
    let mut paths = Vec::new();
    for (at, entry) in entries.iter().enumerate() {
        match entry {
            InputEntry::Text(entry) => texts.push(entry.text.to_owned()),
            InputEntry::Mention(entry) => texts.push(format!("@{}", entry.path.0)),
            InputEntry::LocalImage(entry) => paths.push(entry.path.0.to_owned()),
            InputEntry::Image(entry) => match Media::from_base64(entry.data.0) {
                Ok(media) => parts.push(Part::Media(media)),
                Err(cause) => return Err(format!("input[{at}].data {cause}")),
            },
        }
    }
    let attachments = parts.len() + paths.len();
    match texts.join("\n\n").trim() {
        _ if attachments > MAX_ATTACHMENTS => {
            return Err("input must have at most 32 images".into());
        }
        "" if attachments == 0 => return Err("input must have some text or an image".into()),
        "" => {}
        text if text.chars().count() > MAX_TEXT_CHARS => {
            return Err("input must have at most 200,000 characters of text".into());
        }
        text => parts.insert(0, Part::Text(text.into())),
    }
    Ok(Input { unread: paths, ..Input::of(parts) })
}

pub fn on(thread: Filled, op: impl Into<Op>, on_reply: OnReply) -> Translated<OnReply> {
    if !is_whole_id(thread.0) {
        return Err(unknown_thread(thread.0));
    }
    Ok(EngineRequest::new(op, on_reply).on(thread.0))
}

pub fn initialize(server: &mut AppServer) -> Translated<OnReply> {
    if std::mem::replace(&mut server.is_initialized, true) {
        return Err(Error::new(ALREADY_INITIALIZED, "already initialized"));
    }
    let result = Raw::of(&Initialized {
        protocol: PROTOCOL,
        // The protocol fixes the name.
        server_info: ServerInfo { name: "MendCode", title: "Treadle", version: VERSION },
        methods: &METHODS.iter().map(|row| row.0).collect::<Vec<_>>(),
        cwd: &server.template.settings.project.to_string_lossy(),
    });
    Ok(EngineRequest::reply(result))
}

fn title(server: &AppServer, given: Option<Filled>) -> Option<String> {
    let mut title = given?.0.trim().to_owned();
    server.redactor.mask(&mut title);
    Some(clip(&title, MAX_TITLE_BYTES).into())
}

pub fn query(server: &AppServer, kind: QueryKind) -> InternalOp {
    let describe =
        |it: &LiveThread| OpenSession { info: it.info.clone(), is_running: it.turn.is_some() };
    let open = server.threads.iter().map(describe).collect();
    let context = QueryContext { open, ..QueryContext::new(&server.template.settings) };
    InternalOp::Query(context.query(kind))
}

fn label(server: &AppServer, id: Filled, label: SessionMetadata) -> Translated<OnReply> {
    let on_reply = if label.archived == Some(true) { OnReply::Archived } else { OnReply::Respond };
    on(id, labelling(server, id, label), on_reply)
}

pub fn labelling(server: &AppServer, id: Filled, label: SessionMetadata) -> InternalOp {
    if server.has(id.0) {
        return InternalOp::Label(label.into());
    }
    query(server, QueryKind::LabelSession { id: id.0.into(), label: label.into() })
}

/// Translates the host's result for a request. An error counts as a null result. With `is_narrow`,
/// an answer for the session covers that very command or path, and not all of its tool.
pub fn reply(asked: &Request, is_narrow: bool, result: &Node) -> Op {
    let request = asked.number;
    let respond = |response| InternalOp::Respond { request, response }.into();
    if let RequestKind::Answers(questions) = &asked.want {
        let answers = &result["answers"];
        let to = |at| {
            let given = answers[&*format!("q{at}")]["answers"].items().iter().map(Node::str);
            given.filter(|it| !it.trim().is_empty()).take(MAX_ANSWERS).map(Into::into).collect()
        };
        let all = matches!(answers, Node::Map(_)).then(|| (0..questions.len()).map(to).collect());
        return respond(Response::Answers(all));
    }
    let decision = match ApprovalAnswer::read(result).map(|answer| answer.decision) {
        Ok(Verdict::Accept) => Decision::AllowOnce,
        Ok(Verdict::AcceptForSession) if is_narrow => Decision::AllowSame,
        Ok(Verdict::AcceptForSession) => Decision::AllowTool,
        Ok(Verdict::Cancel) => return respond(Response::Abort),
        Ok(Verdict::Decline) | Err(_) => Decision::Deny,
    };
    Op::Decide { request, decision }
}
