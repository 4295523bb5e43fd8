//! What a host may send: each method with its params and what it asks of the engine, and the
//! answers to the server's requests.

use super::live::REQUEST_PREFIX;
use super::stored::{Filter, Made, Shelf};
use super::types::*;
use super::{ALREADY_INITIALIZED, AppServer, Ask, Then, backend, unknown_thread};
use crate::api::{
    Decision, Errand, Input, InternalOp, Op, Open, RequestKind, Response, SessionMetadata, Source,
    Task, Window,
};
use crate::base::VERSION;
use crate::base::cancel::Cancel;
use crate::base::json::{Node, Raw};
use crate::base::text::clip;
use crate::config::Mode;
use crate::config::paths::expand;
use crate::message::{Media, Part};
use crate::wire::jsonrpc::{Error, METHOD_NOT_FOUND, is_whole_id};
use crate::wire::params::{Filled, Param, methods, params, words};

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

impl<'a> Param<'a> for InputEntry<'a> {
    fn read(entry: &'a Node<'a>) -> Result<Self, String> {
        match entry["type"].str() {
            "text" => Param::read(entry).map(Self::Text),
            "mention" => Param::read(entry).map(Self::Mention),
            "localImage" => Param::read(entry).map(Self::LocalImage),
            "image" => Param::read(entry).map(Self::Image),
            _ => Err("type must be one of text, mention, localImage, image".into()),
        }
    }
}

methods! {
    &mut AppServer => Result<Ask, Error>;
    "initialize": Initialize -> Initialized = |server, _| server.initialize();
    "thread/start": ThreadStart -> ThreadPage = |server, it| {
        let label = SessionMetadata { title: server.title(it.title), ..choices(it.model, it.effort, it.agent, it.policy) };
        let project = server.template.settings.project.join(expand(it.cwd.map_or("", |cwd| cwd.0)));
        let open = Open { project: Some(project), label: Some(label), ..server.template.clone() };
        Ok(Ask::new(open, Then::Show { sets_policy: it.policy.is_some() }))
    };
    "thread/resume": ThreadResume -> ThreadPage = |server, it| {
        let label = it.policy.map(|policy| choices(None, None, None, Some(policy)));
        match label {
            Some(label) if server.has(it.id.0) => Ask::new(InternalOp::Label(label.into()), Then::Rejoin).on(it.id),
            label => {
                let then = Then::Show { sets_policy: label.is_some() };
                Ask::new(Open { label, ..server.saved(it.id.0) }, then).on(it.id)
            }
        }
    };
    "thread/fork": ThreadFork -> ThreadPage = |server, it| {
        let label = Some(SessionMetadata { title: server.title(it.title), ..SessionMetadata::default() });
        Ask::new(Open { fork: true, label, ..server.saved(it.id.0) }, Then::ShowFork).on(it.id)
    };
    "thread/list": ThreadSearch -> ThreadList = |server, it| {
        let filter = Filter {
            cwd: owned(it.cwd),
            search: it.search.map(|words| words.0.trim().to_lowercase()),
            with_archived: it.archived == Some(true),
            limit: it.limit.unwrap_or(50).clamp(1, 200) as usize,
        };
        Ok(Ask::new(InternalOp::Job(server.errand(move |shelf, _| shelf.list(filter))), Then::Relay))
    };
    "thread/read": ThreadRead -> ThreadPage = |server, it| {
        let (id, turns) = (it.id.0.to_owned(), it.limit.unwrap_or(20).clamp(1, 50) as usize);
        let window = (it.with_turns == Some(true)).then_some(Window { before: it.before, after: it.after, turns });
        Ask::new(InternalOp::Job(server.errand(move |shelf, _| shelf.read(&id, window))), Then::Relay).on(it.id)
    };
    "thread/name/set": ThreadName -> Empty = |server, it| {
        server.label(it.id, SessionMetadata { title: server.title(Some(it.name)), ..SessionMetadata::default() })
    };
    "thread/archive": ThreadArchive -> Empty = |server, it| {
        server.label(it.id, SessionMetadata { archived: Some(it.restore != Some(true)), ..SessionMetadata::default() })
    };
    "thread/compact/start": ThreadCompact -> Empty = |_, it| {
        let input = Input::text(it.instructions.map_or("", |text| text.0)).doing(Task::Compact);
        Ask::new(Op::Send(input), Then::Relay).on(it.id)
    };
    "turn/start": TurnStart -> TurnAccepted = |_, it| {
        let mut input = message(&it.input)?;
        let chooses = it.model.or(it.effort).or(it.agent).is_some() || it.policy.is_some();
        input.label = chooses.then(|| choices(it.model, it.effort, it.agent, it.policy).into());
        input.always_labels = true;
        Ask::new(Op::Send(input), Then::Sent).on(it.id)
    };
    "turn/interrupt": TurnInterrupt -> Empty = |server, it| {
        // The turn may have ended by the time that the engine looks, and another have begun.
        let ticket = match (it.turn, server.thread(it.id.0)) {
            (Some(named), Some(thread)) if named.0 != thread.turn_id => return Err(not_that_turn()),
            (Some(_), Some(thread)) => thread.turn.as_ref().map(|turn| turn.ticket),
            _ => None,
        };
        let then = Then::Interrupted { was_named: it.turn.is_some() };
        Ask::new(InternalOp::InterruptTurn(ticket), then).on(it.id)
    };
    "model/list": ModelSearch -> ModelList = |server, it| {
        let id = owned(it.id);
        let list = server.errand(move |shelf, cancel| shelf.models(id.as_deref(), cancel));
        let ask = Ask::new(InternalOp::Job(list), Then::Relay);
        if let Some(id) = it.id { ask.on(id) } else { Ok(ask) }
    };
}

pub fn not_that_turn() -> Error {
    backend("target_mismatch", "that turn is not running".into())
}

fn owned(given: Option<Filled>) -> Option<String> {
    given.map(|text| text.0.into())
}

fn choices(
    model: Option<Filled>,
    effort: Option<Filled>,
    agent: Option<Filled>,
    policy: Option<Policy>,
) -> SessionMetadata {
    let ([model, effort, agent], mode) =
        ([model, effort, agent].map(owned), policy.map(Policy::mode));
    SessionMetadata { model, effort, agent, mode, ..SessionMetadata::default() }
}

fn message(entries: &[InputEntry]) -> Result<Input, String> {
    let (mut texts, mut parts, mut paths) = (Vec::new(), Vec::new(), Vec::new());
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
    let (joined, attachments) = (texts.join("\n\n"), parts.len() + paths.len());
    match joined.trim() {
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

impl Ask {
    fn on(self, id: Filled) -> Result<Self, Error> {
        let thread = is_whole_id(id.0).then(|| id.0.into()).ok_or_else(|| unknown_thread(id.0))?;
        Ok(Self { thread: Some(thread), ..self })
    }
}

impl AppServer {
    pub(super) fn translate(&mut self, method: &str, params: &Node) -> Result<Ask, Error> {
        let unknown = || Error::new(METHOD_NOT_FOUND, format!("method not found: {method}"));
        find(method).ok_or_else(unknown)?(self, params)?
    }

    fn initialize(&mut self) -> Result<Ask, Error> {
        if std::mem::replace(&mut self.is_initialized, true) {
            return Err(Error::new(ALREADY_INITIALIZED, "already initialized"));
        }
        let result = Raw::of(&Initialized {
            protocol: PROTOCOL,
            // The protocol fixes the name.
            server_info: ServerInfo { name: "MendCode", title: "Treadle", version: VERSION },
            methods: &METHODS.iter().map(|row| row.0).collect::<Vec<_>>(),
            cwd: &self.template.settings.project.to_string_lossy(),
        });
        Ok(Ask::new(Op::Ping, Then::Say(Ok(result))))
    }

    pub(super) fn saved(&self, id: &str) -> Open {
        Open { source: Source::Saved(id.into()), ..self.template.clone() }
    }

    fn title(&self, given: Option<Filled>) -> Option<String> {
        let mut title = given?.0.trim().to_owned();
        self.secrets.mask(&mut title);
        Some(clip(&title, MAX_TITLE_BYTES).into())
    }

    fn errand(
        &self,
        work: impl FnOnce(&Shelf, &Cancel) -> Made + Send + 'static,
    ) -> Errand<Cancel> {
        let shelf = self.shelf();
        Box::new(move |cancel| work(&shelf, cancel))
    }

    fn shelf(&self) -> Shelf {
        let open = self.threads.iter().map(|thread| thread.presence()).collect();
        Shelf { settings: self.template.settings.clone(), open }
    }

    fn label(&self, id: Filled, label: SessionMetadata) -> Result<Ask, Error> {
        let then = if label.archived == Some(true) { Then::Archived } else { Then::Relay };
        let (is_open, own) = (self.has(id.0), id.0.to_owned());
        let op = match is_open {
            true => InternalOp::Label(label.into()),
            false => InternalOp::Offline(self.errand(move |shelf, _| shelf.label(&own, label))),
        };
        Ask::new(op, then).on(id)
    }

    /// None for a request that is settled, or was never made. An error reply has no result.
    pub(super) fn reply(&self, id: &Node, result: Option<&Node>) -> Option<Op> {
        let request = id.str().strip_prefix(REQUEST_PREFIX)?.parse().ok()?;
        let (mode, asked) = self.threads.iter().filter(|it| it.is_attached).find_map(|thread| {
            Some((thread.mode, thread.requests.iter().find(|it| it.number == request)?))
        })?;
        let (result, respond) = (result.unwrap_or(&Node::Null), |response| {
            InternalOp::Respond { request, response }.into()
        });
        if let RequestKind::Answers(questions) = &asked.want {
            let answers = &result["answers"];
            let to = |at| {
                let given = answers[&*format!("q{at}")]["answers"].items().iter().map(Node::str);
                given.filter(|it| !it.trim().is_empty()).take(MAX_ANSWERS).map(Into::into).collect()
            };
            let all =
                matches!(answers, Node::Map(_)).then(|| (0..questions.len()).map(to).collect());
            return Some(respond(Response::Answers(all)));
        }
        let decision = match ApprovalAnswer::read(result).map(|answer| answer.decision) {
            Ok(Verdict::Accept) => Decision::AllowOnce,
            Ok(Verdict::AcceptForSession) if mode == Mode::Auto => Decision::AllowSame,
            Ok(Verdict::AcceptForSession) => Decision::AllowTool,
            Ok(Verdict::Cancel) => return Some(respond(Response::Abort)),
            Ok(Verdict::Decline) | Err(_) => Decision::Deny,
        };
        Some(Op::Decide { request, decision })
    }
}
