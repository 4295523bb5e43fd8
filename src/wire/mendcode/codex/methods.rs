//! The methods that Codex has otherwise than MendCode, or alone.

use super::access::Choices;
use super::replies::Step;
use crate::api::{
    Busy, InternalOp, Op, QueryContext, QueryKind, Refresh, SessionFilter, SessionMetadata,
    SessionStatus, Window,
};
use crate::base::VERSION;
use crate::base::json::{Node, Raw};
use crate::config::paths::expand;
use crate::wire::jsonrpc::{EngineRequest, Error, Translated};
use crate::wire::mendcode::AppServer;
use crate::wire::mendcode::methods::{self, on, query};
use crate::wire::mendcode::replies::{OnReply, not_that_turn};
use crate::wire::params::{Filled, Param, field};

/// Leaving these out in silence would change the result.
const UNSUPPORTED: [(&str, &str); 4] = [
    ("config", "give Treadle's settings in its config or as flags"),
    ("outputSchema", "start the server with --output-schema FILE"),
    ("toolOutput", "send it as text"),
    ("lastTurnId", "fork the whole thread"),
];

/// These params of a thread are settings of Treadle's.
const SETTINGS: [(&str, &str); 4] = [
    ("baseInstructions", "system_prompt"),
    ("developerInstructions", "append_system_prompt"),
    ("modelProvider", "provider"),
    ("ephemeral", "ephemeral"),
];

type Method = fn(&mut AppServer, &Node) -> Translated<OnReply>;

/// Returns none for a method that is the same in both dialects, or that neither has.
pub fn run(server: &mut AppServer, method: &str, params: &Node) -> Option<Translated<OnReply>> {
    let method: Method = match method {
        "initialize" => initialize,
        "account/read" => |_, _| {
            let account =
                Raw::object(|it| _ = it.put("account", &()).put("requiresOpenaiAuth", &false));
            Ok(EngineRequest::reply(account))
        },
        "model/list" => |server, _| {
            let list =
                QueryKind::ListModels { provider: None, session: None, refresh: Refresh::IfSparse };
            Ok(EngineRequest::new(query(server, list), Step::Show.into()))
        },
        "skills/list" => list_skills,
        "thread/start" => |server, params| open(server, params, None, false),
        "thread/resume" => |server, params| open(server, params, Some(thread_id(params)?), false),
        "thread/fork" => |server, params| open(server, params, Some(thread_id(params)?), true),
        "thread/list" => list_threads,
        "thread/read" => |server, params| {
            read(server, thread_id(params)?, params["includeTurns"] == Node::Bool(true), Step::Show)
        },
        "thread/unarchive" => |server, params| {
            let label = SessionMetadata { archived: Some(false), ..SessionMetadata::default() };
            let id = thread_id(params)?;
            on(id, methods::labelling(server, id, label), Step::Restored.into())
        },
        "turn/start" => start_turn,
        "turn/steer" => steer,
        _ => return None,
    };
    let is_given = |value: &Node| !value.is_null() && *value != Node::Map(Vec::new());
    Some(match UNSUPPORTED.iter().find(|(key, _)| is_given(&params[*key])) {
        Some((key, advice)) => Err(format!("{key} is not supported; {advice}").into()),
        None => method(server, params),
    })
}

fn thread_id<'a>(params: &'a Node) -> Result<Filled<'a>, Error> {
    Ok(field(params, "threadId")?)
}

fn text(params: &Node, key: &str) -> Result<Option<String>, Error> {
    Ok(field::<Option<&str>>(params, key)?.map(Into::into))
}

fn initialize(server: &mut AppServer, _: &Node) -> Translated<OnReply> {
    methods::initialize(server)?;
    let home = server.template.settings.home.state()?.to_string_lossy();
    Ok(EngineRequest::reply(Raw::object(|result| {
        result.put("userAgent", &format!("treadle/{VERSION}")).put("codexHome", &home);
        result.put("platformFamily", "unix").put("platformOs", "linux");
    })))
}

/// Returns the one folder that a param names, as a path or in a list.
fn folder(server: &AppServer, given: &Node) -> Result<Option<std::path::PathBuf>, Error> {
    let path = match given {
        Node::List(paths) if paths.len() > 1 => {
            return Err("name one folder at a time".to_owned().into());
        }
        Node::List(paths) => paths.first().and_then(Node::as_str),
        path => Option::read(path).map_err(|bad| bad.within("cwd"))?,
    };
    Ok(path.map(|path: &str| server.template.settings.project.join(expand(path))))
}

fn list_skills(server: &mut AppServer, params: &Node) -> Translated<OnReply> {
    let settings = &server.template.settings;
    let cwd = folder(server, &params["cwds"])?.unwrap_or(settings.project.clone());
    let context = QueryContext {
        project: Some(cwd.to_string_lossy().into()),
        reload: Some(Vec::new()),
        ..QueryContext::new(settings)
    };
    let list = InternalOp::Query(context.query(QueryKind::ListSkills));
    Ok(EngineRequest::new(list, Step::Skills(cwd).into()))
}

fn open(
    server: &AppServer,
    params: &Node,
    saved: Option<Filled>,
    fork: bool,
) -> Translated<OnReply> {
    let with_turns = params["excludeTurns"] != Node::Bool(true);
    let step =
        Step::Opened { choices: Choices::read(params)?, is_new: saved.is_none(), with_turns };
    let mut open = saved.map_or_else(|| server.template.clone(), |id| server.saved(id.0));
    open.fork = fork;
    open.project = folder(server, &params["cwd"])?;
    for (key, setting) in SETTINGS.into_iter().filter(|(key, _)| !params[*key].is_null()) {
        open.changes.push((setting, params[key].to_text().into()));
    }
    let model = text(params, "model")?;
    if model.is_some() || saved.is_none() || fork {
        open.label = Some(SessionMetadata { model, ..SessionMetadata::default() });
    }
    match saved {
        Some(id) => on(id, open, step.into()),
        None => Ok(EngineRequest::new(open, step.into())),
    }
}

pub fn read(server: &AppServer, id: Filled, with_turns: bool, step: Step) -> Translated<OnReply> {
    let window = with_turns.then_some(Window { before: None, after: None, turns: usize::MAX });
    let read = QueryKind::ReadSession { id: id.0.into(), window, with_images: false };
    on(id, query(server, read), step.into())
}

fn list_threads(server: &mut AppServer, params: &Node) -> Translated<OnReply> {
    let limit = field::<Option<u64>>(params, "limit")?.unwrap_or(50).clamp(1, 200) as usize;
    let skip = text(params, "cursor")?.map_or(Ok(0), |cursor| cursor.parse::<u32>());
    let skip = skip.map_err(|_| "cursor must be the nextCursor of a page".to_owned())? as usize;
    let filter = SessionFilter {
        project: folder(server, &params["cwd"])?,
        search: text(params, "searchTerm")?.map(|words| words.trim().to_lowercase()),
        statuses: match params["archived"] {
            Node::Bool(true) => &[SessionStatus::Archived],
            _ => &[SessionStatus::Active, SessionStatus::Interrupted],
        },
        skip,
        limit: limit + 1,
        ..SessionFilter::default()
    };
    let list = query(server, QueryKind::ListSessions(filter));
    Ok(EngineRequest::new(list, Step::Page { skip, limit }.into()))
}

/// The sandbox and the mode go with each message, so no turn can begin without them.
fn start_turn(server: &mut AppServer, params: &Node) -> Translated<OnReply> {
    let id = thread_id(params)?;
    let mut input = message(params)?.if_busy(Busy::Refuse);
    let choices = Choices::read(params)?;
    let cwd = folder(server, &params["cwd"])?;
    let floor = server.template.settings.sandbox();
    let thread = server.thread(id.0).and_then(|it| Some((it.turn.is_some(), it.codex.as_mut()?)));
    let (is_running, thread) =
        thread.ok_or_else(|| format!("thread {} is not loaded; send thread/resume first", id.0))?;
    if is_running {
        return Err("a turn is running; wait for its end, or use turn/steer".to_owned().into());
    } else if cwd.is_some_and(|cwd| cwd.canonicalize().ok().as_ref() != Some(&thread.cwd)) {
        return Err("a thread keeps its cwd; start another thread there".to_owned().into());
    }
    thread.access.take(choices);
    input.changes = thread.access.changes(floor);
    input.label = Some(Box::new(SessionMetadata {
        mode: Some(thread.access.mode()),
        model: text(params, "model")?,
        effort: text(params, "effort")?,
        ..SessionMetadata::default()
    }));
    on(id, Op::Send(input), Step::Started.into())
}

fn steer(server: &mut AppServer, params: &Node) -> Translated<OnReply> {
    let id = thread_id(params)?;
    let expected: Filled = field(params, "expectedTurnId")?;
    if !server.thread(id.0).is_some_and(|it| it.turn.is_some() && it.turn_id == expected.0) {
        return Err(not_that_turn());
    }
    on(id, Op::Send(message(params)?.if_busy(Busy::Join)), Step::Steered(expected.0.into()).into())
}

fn message(params: &Node) -> Result<crate::api::Input, Error> {
    let mut entries = Vec::new();
    let mut skills = String::new();
    for entry in field::<Vec<&Node>>(params, "input")? {
        match (entry["type"].str(), entry["url"].str().split_once(";base64,")) {
            ("skill", _) => skills += &format!("Use the skill {}. ", entry["name"].str()),
            ("image", Some((_, data))) => entries.push(methods::InputEntry::image(data)),
            ("image", None) => return Err("an image's url must be a data: URL".to_owned().into()),
            _ => entries.push(Param::read(entry).map_err(|bad| bad.within("input"))?),
        }
    }
    if !skills.is_empty() {
        entries.push(methods::InputEntry::Text(methods::TextEntry { text: &skills }));
    }
    Ok(methods::message(&entries)?)
}
