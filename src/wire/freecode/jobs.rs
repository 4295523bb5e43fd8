//! The methods that need the disk or the network, and no open session. Each runs on a thread of
//! its own, and reads the settings as they are then.

use super::notes::{NewNote, NoteType, entries, entry, graph, kind, kinds};
use super::setup::{config, context_limit, current, models, providers};
use super::types::*;
use super::{stored, sync};
use crate::api::{CommandError, ErrorKind, SessionId, SessionInfo, Skill, SkillKind};
use crate::base::cancel::Cancel;
use crate::base::json::{self, Node, Raw};
use crate::base::text::clip;
use crate::config::Settings;
use crate::config::paths::{expand, folder};
use crate::engine::service::recent;
use crate::ext::memory::Memory;
use crate::policy::secrets::Secrets;
use crate::wire::params::{Filled, methods, params, within, words};
use std::sync::Arc;

const RECALLED_NOTES: u64 = 10;

/// A result as JSON.
pub type Made = Result<Vec<u8>, CommandError>;
pub type Work = Box<dyn FnOnce(&Here) -> Made + Send>;

/// What a job knows of the process.
pub struct Here {
    pub base: Arc<Settings>,
    pub changes: Vec<(&'static str, String)>,
    /// The open sessions, each with whether a turn is running.
    pub open: Vec<(SessionInfo, bool)>,
    pub marked: Option<SessionId>,
    pub cancel: Cancel,
}

words! {
    Status { "active" => Active, "interrupted" => Interrupted, "archived" => Archived, "deleted" => Deleted }
}

params! {
    Nothing {}
    OfSession<'a> { id as "sessionId": Filled<'a> }
    OfProject<'a> { project as "projectPath": Option<&'a str> }
    ListSessions<'a> { project as "projectPath": Option<&'a str>, status: Option<Status>, limit: Option<u64> }
    Download<'a> { url: Filled<'a>, key as "apiKey": Option<&'a str> }
    Upload<'a> { id as "sessionId": Filled<'a>, endpoint: Filled<'a>, key as "apiKey": Option<&'a str> }
    OfProvider<'a> { provider as "providerId": Filled<'a> }
    OfModel<'a> { provider: &'a str, model: &'a str }
    LastMode { mode: AgentMode }
    Resolve<'a> { name: Filled<'a>, args: Option<Vec<&'a str>>, project as "projectPath": Option<&'a str> }
    Typed<'a> { text: &'a str }
    ListNotes<'a> { project as "projectPath": Option<&'a str>, kind as "type": Option<NoteType> }
    OfNote<'a> { name: Filled<'a>, kind as "type": NoteType, project as "projectPath": Option<&'a str> }
    SaveNote<'a> { entry: NewNote<'a>, project as "projectPath": Option<&'a str> }
    Query<'a> { query: &'a str, project as "projectPath": Option<&'a str>, limit: Option<u64>, types: Option<Vec<NoteType>> }
    BuildPrompt<'a> { project as "projectPath": Option<&'a str>, types: Option<Vec<NoteType>>, limit: Option<u64>, all: Option<bool> }
}

/// As [`methods`], but each closure gives the result itself.
macro_rules! jobs {
    ($($name:literal: $params:ident -> $result:ty = $work:expr;)*) => {
        methods! {
            &Here => Made;
            $($name: $params -> $result = |here, params| {
                let work: fn(&Here, $params) -> Result<$result, CommandError> = $work;
                Ok(json::to_string(&work(here, params)?).into())
            };)*
        }
    };
}

/// Clients often send these without waiting, and then read.
pub const WRITING: [&str; 4] =
    ["config.setLastAgentMode", "history.append", "memory.save", "memory.delete"];

jobs! {
    "session.list": ListSessions -> Vec<SessionMeta> = stored::list;
    "session.getInterrupted": Nothing -> Option<Interrupted> = |here, _| stored::interrupted(here);
    "session.claudeList": ListSessions -> Vec<SessionMeta> = |_, it| Ok(stored::of_claude(&it));
    "session.claudeTranscript": OfSession -> History = |here, it| stored::claude_history(here, it.id.0);
    "session.export": OfSession -> Export = |here, it| sync::export(here, it.id.0);
    "session.upload": Upload -> String = sync::upload;
    "session.download": Download -> String = sync::download;
    "session.import": Download -> SessionRef = |here, it| Ok(SessionRef { session_id: sync::download(here, it)? });
    "usage.get": Nothing -> Vec<DayUsage> = |here, _| stored::usage(here);
    "providers.list": Nothing -> Vec<ProviderInfo> = |here, _| Ok(providers(&here.settings(None)?));
    "models.list": OfProvider -> Vec<ModelInfo> = |here, it| models(here, it.provider.0);
    "models.contextLimit": OfModel -> u64 = |here, it| Ok(context_limit(&here.settings(None)?, it.provider, it.model));
    "config.get": Nothing -> Config = |here, _| Ok(config(&here.settings(None)?));
    "config.getCurrentModel": Nothing -> Option<Current> = |here, _| Ok(current(&here.settings(None)?));
    "config.getLastAgentMode": Nothing -> Option<String> = |here, _| Ok(recent::mode(&here.base.home));
    "config.setLastAgentMode": LastMode -> () = |here, it| Ok(recent::set_mode(&here.base.home, it.mode.name())?);
    "history.list": Nothing -> Vec<String> = |here, _| Ok(recent::prompts(&here.base.home));
    "history.append": Typed -> () = |here, it| Ok(recent::add_prompt(&here.settings(None)?, it.text.into())?);
    "commands.list": OfProject -> Vec<CommandInfo> = |here, it| {
        let info = |it: Skill| CommandInfo { name: it.name, description: it.description, arg_hint: Some(it.argument_hint).filter(|it| !it.is_empty()) };
        Ok(here.entries(it.project, SkillKind::Command)?.into_iter().map(info).collect())
    };
    "commands.resolve": Resolve -> Prompt = |here, it| {
        let (library, name) = (crate::ext::skills::discover(&here.settings(it.project)?), it.name.0.trim_start_matches('/'));
        let entry = library.find(SkillKind::Command, name).or_else(|| library.find(SkillKind::Skill, name));
        let entry = entry.ok_or_else(|| format!("Command not found: {}", clip(name, 200)))?;
        Ok(Prompt { prompt: crate::ext::skills::expand(entry, &it.args.unwrap_or_default().join(" "))? })
    };
    "skills.list": OfProject -> Vec<SkillInfo> = |here, it| {
        let info = |it: Skill| SkillInfo { name: it.name, description: it.description, scope: if it.of_project { "repo" } else { "user" } };
        Ok(here.entries(it.project, SkillKind::Skill)?.into_iter().map(info).collect())
    };
    "memory.list": ListNotes -> Vec<MemoryEntry> = |here, it| Ok(entries(here.memory(it.project)?.list(it.kind.map(kind).as_slice())));
    "memory.get": OfNote -> Option<MemoryEntry> = |here, it| Ok(here.memory(it.project)?.get(it.name.0, Some(kind(it.kind))).map(entry));
    "memory.save": SaveNote -> () = |here, it| {
        let settings = here.settings(it.project)?;
        Ok(Memory::of(&settings).save(it.entry.masked(&Secrets::of(&settings))).map(drop)?)
    };
    "memory.delete": OfNote -> bool = |here, it| Ok(here.memory(it.project)?.delete(it.name.0, kind(it.kind))?);
    "memory.query": Query -> Vec<MemoryEntry> = |here, it| {
        Ok(entries(here.memory(it.project)?.recall(it.query, it.limit.unwrap_or(RECALLED_NOTES) as usize, &kinds(it.types))))
    };
    "memory.buildPrompt": BuildPrompt -> String = |here, it| {
        Ok(here.memory(it.project)?.prompt(&kinds(it.types), it.limit.unwrap_or(u64::MAX) as usize, it.all == Some(true)))
    };
    "memory.graph.stats": OfProject -> GraphStats = graph;
    "memory.graph.rebuild": OfProject -> GraphStats = graph;
    "graph.explore": Nothing -> Unavailable = |_, _| Ok(Unavailable { error: "not-installed" });
}

/// None if there is no such method.
pub fn work(method: &str, params: &Node) -> Option<Work> {
    let (run, params) = (find(method)?, Raw::of(params));
    let unfit = |cause: String| invalid(within("params", &cause));
    Some(Box::new(move |here| run(here, &params.node()).map_err(unfit)?))
}

pub fn invalid(cause: String) -> CommandError {
    ErrorKind::Invalid.because(cause)
}

impl Here {
    pub fn settings(&self, project: Option<&str>) -> Result<Settings, CommandError> {
        let given = project
            .filter(|path| !path.is_empty())
            .map(|path| folder(&self.base.project.join(expand(path))));
        let given = given.transpose().map_err(|cause| invalid(format!("projectPath: {cause}")))?;
        Ok(self.base.read_again(given.as_ref().unwrap_or(&self.base.project), &self.changes)?)
    }

    pub fn memory(&self, project: Option<&str>) -> Result<Memory, CommandError> {
        Ok(Memory::of(&self.settings(project)?))
    }

    fn entries(&self, project: Option<&str>, sort: SkillKind) -> Result<Vec<Skill>, CommandError> {
        let mut entries = crate::ext::skills::discover(&self.settings(project)?).entries;
        entries.retain(|entry| entry.sort == sort);
        Ok(entries)
    }
}
