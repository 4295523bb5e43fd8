//! The methods that need no open session. Each is a query, which reads the settings as they are then.

use super::Ipc;
use super::notes::{NewNote, NoteType, kinds};
use super::on_reply::{OnReply, Portion};
use super::types::*;
use crate::api::{
    MemoryQuery, QueryKind, RecentQuery, Refresh, SessionContent, SessionFilter, SessionStatus,
    Window,
};
use crate::base::json::Raw;
use crate::config::paths::expand;
use crate::wire::jsonrpc::{EngineRequest, Translated};
use crate::wire::params::{Filled, methods, params, words};
use std::path::PathBuf;

const RECALLED_NOTES: u64 = 10;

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

// The methods that write are ordered, since clients often send them without waiting, and then read.
methods! {
    &mut Ipc => Translated<OnReply>;
    "session.list": ListSessions -> Vec<SessionMeta> = |ipc, it| {
        let filter = conversations(it.status, limit(it.limit));
        ask(ipc, QueryKind::ListSessions(SessionFilter { project: folder(it.project), ..filter }), OnReply::Respond)
    };
    "session.getInterrupted": Nothing -> Option<Interrupted> = |ipc, _| {
        let latest = QueryKind::ListSessions(conversations(Some(Status::Interrupted), 1));
        Ok(ipc.query(None, latest, OnReply::FoundInterrupted))
    };
    "session.claudeList": ListSessions -> Vec<SessionMeta> = |ipc, it| {
        ask(ipc, QueryKind::ListClaudeSessions { project: folder(it.project), limit: limit(it.limit) }, OnReply::Respond)
    };
    "session.claudeTranscript": OfSession -> History = |ipc, it| {
        Ok(ask(ipc, QueryKind::ReadClaudeSession { id: it.id.0.into() }, OnReply::Respond)?.on(it.id.0))
    };
    "session.export": OfSession -> Export = |ipc, it| Ok(export(ipc, it.id.0, OnReply::Respond));
    "session.upload": Upload -> String = |ipc, it| {
        Ok(export(ipc, it.id.0, OnReply::Upload { url: it.endpoint.0.into(), key: it.key.map(Into::into) }))
    };
    "session.download": Download -> String = |ipc, it| download(ipc, it, false);
    "session.import": Download -> SessionRef = |ipc, it| download(ipc, it, true);
    "usage.get": Nothing -> Vec<DayUsage> = |ipc, _| ask(ipc, QueryKind::DailyUsage, OnReply::Respond);
    "providers.list": Nothing -> Vec<ProviderInfo> = |ipc, _| ask(ipc, QueryKind::DescribeConfig, OnReply::Providers);
    "models.list": OfProvider -> Vec<ModelInfo> = |ipc, it| {
        let provider = Some(it.provider.0.into());
        ask(ipc, QueryKind::ListModels { provider, session: None, refresh: Refresh::IfSparse }, OnReply::Respond)
    };
    "models.contextLimit": OfModel -> u64 = |ipc, it| {
        ask(ipc, QueryKind::ContextWindow { provider: it.provider.into(), model: it.model.into() }, OnReply::Respond)
    };
    "config.get": Nothing -> Config = |ipc, _| ask(ipc, QueryKind::DescribeConfig, OnReply::Respond);
    "config.getCurrentModel": Nothing -> Option<Current> = |ipc, _| ask(ipc, QueryKind::DescribeConfig, OnReply::CurrentModel);
    "config.getLastAgentMode": Nothing -> Option<String> = |ipc, _| ask(ipc, QueryKind::Recent(RecentQuery::Mode), OnReply::FirstOrNull);
    "config.setLastAgentMode": LastMode -> () = |ipc, it| {
        Ok(ask(ipc, QueryKind::Recent(RecentQuery::SetMode(it.mode.name())), OnReply::Respond)?.ordered())
    };
    "history.list": Nothing -> Vec<String> = |ipc, _| ask(ipc, QueryKind::Recent(RecentQuery::Prompts), OnReply::Respond);
    "history.append": Typed -> () = |ipc, it| {
        Ok(ask(ipc, QueryKind::Recent(RecentQuery::AddPrompt(it.text.into())), OnReply::Respond)?.ordered())
    };
    "commands.list": OfProject -> Vec<CommandInfo> = |ipc, it| {
        Ok(ipc.query(it.project, QueryKind::ListSkills, OnReply::Commands))
    };
    "commands.resolve": Resolve -> Prompt = |ipc, it| {
        let name = it.name.0.trim_start_matches('/').into();
        let expand = QueryKind::ExpandCommand { name, arguments: it.args.unwrap_or_default().join(" ") };
        Ok(ipc.query(it.project, expand, OnReply::Prompt))
    };
    "skills.list": OfProject -> Vec<SkillInfo> = |ipc, it| Ok(ipc.query(it.project, QueryKind::ListSkills, OnReply::Respond));
    "memory.list": ListNotes -> Vec<MemoryEntry> = |ipc, it| {
        memory(ipc, it.project, MemoryQuery::List(Vec::from_iter(it.kind.map(NoteType::meaning))))
    };
    "memory.get": OfNote -> Option<MemoryEntry> = |ipc, it| {
        let get = QueryKind::Memory(MemoryQuery::Get(it.name.0.into(), it.kind.meaning()).into());
        Ok(ipc.query(it.project, get, OnReply::FirstOrNull))
    };
    "memory.save": SaveNote -> () = |ipc, it| Ok(memory(ipc, it.project, MemoryQuery::Save(it.entry.note()))?.ordered());
    "memory.delete": OfNote -> bool = |ipc, it| {
        Ok(memory(ipc, it.project, MemoryQuery::Delete(it.name.0.into(), it.kind.meaning()))?.ordered())
    };
    "memory.query": Query -> Vec<MemoryEntry> = |ipc, it| {
        let limit = limit(it.limit.or(Some(RECALLED_NOTES)));
        memory(ipc, it.project, MemoryQuery::Recall { words: it.query.into(), kinds: kinds(it.types), limit })
    };
    "memory.buildPrompt": BuildPrompt -> String = |ipc, it| {
        let whole = it.all == Some(true);
        memory(ipc, it.project, MemoryQuery::Prompt { kinds: kinds(it.types), limit: limit(it.limit), whole })
    };
    "memory.graph.stats": OfProject -> GraphStats = |ipc, it| memory(ipc, it.project, MemoryQuery::Stats);
    // The files are the only state, so there is never anything to rebuild.
    "memory.graph.rebuild": OfProject -> GraphStats = |ipc, it| memory(ipc, it.project, MemoryQuery::Stats);
    "graph.explore": Nothing -> Unavailable = |_, _| Ok(EngineRequest::reply(Raw::of(&Unavailable { error: "not-installed" })));
}

fn ask(ipc: &Ipc, kind: QueryKind, on_reply: OnReply) -> Translated<OnReply> {
    Ok(ipc.query(None, kind, on_reply))
}

fn memory(ipc: &Ipc, project: Option<&str>, query: MemoryQuery) -> Translated<OnReply> {
    Ok(ipc.query(project, QueryKind::Memory(query.into()), OnReply::Respond))
}

fn export(ipc: &Ipc, id: &str, on_reply: OnReply) -> EngineRequest<OnReply> {
    ipc.query(None, QueryKind::ExportSession { id: id.into() }, on_reply).on(id)
}

fn download(ipc: &Ipc, given: Download, gives_ref: bool) -> Translated<OnReply> {
    let kind =
        QueryKind::DownloadSession { url: given.url.0.into(), key: given.key.map(Into::into) };
    ask(ipc, kind, OnReply::Downloaded { gives_ref })
}

pub fn read(ipc: &Ipc, id: &str, window: Window, portion: Portion) -> EngineRequest<OnReply> {
    let kind = QueryKind::ReadSession { id: id.into(), window: Some(window), with_images: true };
    ipc.query(None, kind, OnReply::Read(portion)).on(id)
}

pub fn limit(given: Option<u64>) -> usize {
    given.and_then(|count| count.try_into().ok()).unwrap_or(usize::MAX)
}

fn folder(given: Option<&str>) -> Option<PathBuf> {
    given.filter(|path| !path.is_empty()).map(expand)
}

fn conversations(status: Option<Status>, limit: usize) -> SessionFilter {
    let all = SessionFilter::default();
    let statuses = match status {
        None => all.statuses,
        Some(Status::Active) => &[SessionStatus::Active],
        Some(Status::Interrupted) => &[SessionStatus::Interrupted],
        Some(Status::Archived) => &[SessionStatus::Archived],
        Some(Status::Deleted) => &[SessionStatus::Deleted],
    };
    let content = SessionContent::Conversation;
    SessionFilter { statuses, content, with_unsaved: true, limit, ..all }
}
