//! The engine's answers as the results of Codex's methods.

use super::access::{Access, Choices};
use super::{CodexThread, messages, methods};
use crate::api::{Answer, KnownModels, QueryResult, SavedSession, SessionInfo, Skill, SkillKind};
use crate::base::VERSION;
use crate::base::json::{Object, Raw};
use crate::config::model::EFFORTS;
use crate::wire::Output;
use crate::wire::jsonrpc::{EngineRequest, Responder, Translated, notify};
use crate::wire::mendcode::replies::OnReply;
use crate::wire::mendcode::thread::LiveThread;
use crate::wire::mendcode::types::Turn;
use crate::wire::mendcode::{AppServer, results};
use crate::wire::params::Filled;
use std::path::{Path, PathBuf};

pub enum Step {
    /// The result is the query's, in its usual shape.
    Show,
    Opened {
        choices: Choices,
        is_new: bool,
        with_turns: bool,
    },
    /// A thread that has just been opened is read, to be shown with its access.
    Joined,
    Restored,
    Page {
        skip: usize,
        limit: usize,
    },
    Skills(PathBuf),
    Started,
    Steered(String),
}

impl From<Step> for OnReply {
    fn from(step: Step) -> Self {
        Self::Codex(step)
    }
}

pub fn settle(
    server: &mut AppServer,
    responder: &mut Responder,
    id: &str,
    (step, answer): (Step, Answer),
    out: &mut Output,
) -> Translated<OnReply> {
    let result = match (step, answer) {
        (Step::Opened { choices, is_new, with_turns }, Answer::Opened(opened)) => {
            for notice in &opened.profile.notices {
                out.warn(notice);
            }
            let thread = server.enter(&opened, true);
            thread.is_attached = true;
            let known = thread.codex.get_or_insert_with(|| CodexThread {
                access: Access::of(&opened, is_new),
                cwd: opened.profile.settings.project.clone(),
                window: thread.live.window,
                tokens: Default::default(),
            });
            known.access.take(choices);
            return methods::read(server, Filled(&opened.id), with_turns, Step::Joined);
        }
        (Step::Restored, _) => return methods::read(server, Filled(id), false, Step::Show),
        (Step::Steered(turn), _) => Raw::object(|result| _ = result.put("turnId", &turn)),
        (Step::Started, _) => {
            let id = server.thread(id).map(|it| it.turn_id.clone()).unwrap_or_default();
            let turn = Turn::new(id, "inProgress");
            Raw::object(|result| messages::turn(&mut result.object("turn"), &turn, Path::new("")))
        }
        (step, Answer::Queried(found)) => match (step, *found) {
            (Step::Joined, QueryResult::Session(saved)) => {
                join(server, std::mem::take(responder), &saved, out);
                Raw::of(&())
            }
            (step, found) => Raw::object(|result| queried(result, step, &found, &server.threads)),
        },
        _ => Raw::of(&()),
    };
    Ok(EngineRequest::reply(result))
}

fn join(server: &mut AppServer, responder: Responder, saved: &SavedSession, out: &mut Output) {
    let open = server.thread(&saved.info.id);
    let result = Raw::object(|result| {
        with_turns(&mut result.object("thread"), saved, open.as_deref());
        let Some(LiveThread { info, codex: Some(known), .. }) = open.as_deref() else { return };
        result.put("model", &info.model).put("modelProvider", &info.provider);
        known.access.describe(result.put("cwd", &known.cwd.to_string_lossy()));
    });
    responder.respond(Ok(result), out);
    let Some(open) = open else { return };
    let started = Raw::object(|params| {
        thread(&mut params.object("thread"), &saved.info, Some(open)).list("turns");
    });
    notify(out, "thread/started", &started);
    open.ask_again(out);
}

fn queried(result: &mut Object, step: Step, found: &QueryResult, threads: &[LiveThread]) {
    let open = |info: &SessionInfo| threads.iter().find(|it| *it.live.id == info.id);
    match (step, found) {
        (Step::Page { skip, limit }, QueryResult::Sessions(all)) => {
            result.put("nextCursor", &(all.len() > limit).then(|| (skip + limit).to_string()));
            let mut data = result.list("data");
            for info in all.iter().take(limit) {
                thread(&mut data.object(), info, open(info)).list("turns");
            }
        }
        (Step::Skills(cwd), QueryResult::Skills(all)) => {
            skills(&mut result.list("data").object(), &cwd, all)
        }
        (_, QueryResult::Session(saved)) => {
            with_turns(&mut result.object("thread"), saved, open(&saved.info))
        }
        (_, QueryResult::Models(known)) => models(result, known),
        _ => {}
    }
}

fn thread<'a, 'b>(
    to: &'a mut Object<'b>,
    info: &SessionInfo,
    open: Option<&LiveThread>,
) -> &'a mut Object<'b> {
    let is_ephemeral = open.is_some_and(|it| it.live.profile.settings.ephemeral);
    to.put("id", &info.id).put("sessionId", &info.id).put("forkedFromId", &info.forked_from);
    to.put("name", &info.label.title).put("preview", &info.opening).put("cwd", &info.project);
    to.put("createdAt", &(info.created_at / 1000)).put("updatedAt", &(info.updated_at / 1000));
    to.put("modelProvider", &open.map_or(info, |it| &it.info).provider);
    to.put("cliVersion", VERSION).put("source", "appServer").put("projectId", &());
    let mut status = to.put("ephemeral", &is_ephemeral).object("status");
    match open.map(LiveThread::state) {
        None => status.put("type", "notLoaded"),
        Some("idle") => status.put("type", "idle"),
        Some("error") => status.put("type", "systemError"),
        Some(state) => {
            let waits = (state == "waiting_approval").then_some("waitingOnApproval");
            status.put("type", "active").put("activeFlags", waits.as_slice())
        }
    };
    drop(status);
    to
}

fn with_turns(to: &mut Object, saved: &SavedSession, open: Option<&LiveThread>) {
    let mut turns = thread(to, &saved.info, open).list("turns");
    for turn in results::page(saved, true, open).turns.iter().flatten() {
        messages::turn(&mut turns.object(), turn, Path::new(&saved.info.project));
    }
}

fn skills(entry: &mut Object, cwd: &Path, all: &[Skill]) {
    entry.put("cwd", &cwd.to_string_lossy()).list("errors");
    let mut listed = entry.list("skills");
    for skill in all.iter().filter(|it| it.sort == SkillKind::Skill) {
        let mut entry = listed.object();
        entry.put("name", &skill.name).put("description", &skill.description);
        entry.put("path", &skill.path.to_string_lossy()).put("enabled", &true);
        entry.put("scope", if skill.of_project { "repo" } else { "user" });
    }
}

fn models(result: &mut Object, known: &KnownModels) {
    let all = results::models(known);
    let mut data = result.list("data");
    for model in &all.data {
        let mut entry = data.object();
        entry.put("id", &model.id).put("model", &model.id).put("displayName", model.name);
        entry.put("description", model.provider).put("hidden", &false);
        entry.put("isDefault", &(all.default.as_ref() == Some(&model.id)));
        entry.put("defaultReasoningEffort", model.default_effort.unwrap_or("medium"));
        let mut efforts = entry.list("supportedReasoningEfforts");
        for effort in EFFORTS {
            efforts.object().put("reasoningEffort", effort).put("description", effort);
        }
    }
}
