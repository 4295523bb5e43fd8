//! Answers clients' typed queries. Each reads the disk or the network, so it runs as a job.

pub mod branches;
mod changes;
mod claude_code;
pub mod config;
pub mod configure;
mod import_export;
mod memory;
pub mod models;
pub mod opening;
mod recent;
pub mod sessions;
mod skills;
pub mod views;

use crate::api::{Answer, CommandError, ErrorKind, Query, QueryKind, QueryResult, RecentQuery};
use crate::base::cancel::Cancel;
use crate::config::paths::folder;
use crate::ext::plugins::{self, Plugins};
use crate::ext::skills::discover;

/// Answers the queries that `serve` needs, and refuses those about plugins. Nothing that it calls
/// refers to an extension, so a binary that has only this function holds none.
pub fn answer_core(query: Query, cancel: &Cancel) -> Result<Answer, CommandError> {
    let Query { context, kind } = query;
    let result = match kind {
        QueryKind::ListSessions(filter) => {
            QueryResult::Sessions(sessions::list(&context, &filter)?)
        }
        QueryKind::ReadSession { id, window, with_images } => {
            QueryResult::Session(sessions::read(&context, &id, window, with_images)?)
        }
        QueryKind::ListModels { provider, session, refresh } => {
            QueryResult::Models(models::list(&context, provider, session, refresh, cancel)?)
        }
        QueryKind::ListPlugins | QueryKind::ChangePlugin { .. } => {
            return Err(ErrorKind::Invalid.because("this binary leaves out plugins; use `treadle`"));
        }
        // Only the protocols of the full binary ask anything else.
        _ => return Err(CommandError::internal()),
    };
    Ok(Answer::Queried(result.into()))
}

/// Answers every query.
pub fn answer_all(Query { context, kind }: Query, cancel: &Cancel) -> Result<Answer, CommandError> {
    let settings = || config::current(&context);
    let home = &context.settings.home;
    let done = |()| QueryResult::Done;
    let result = match kind {
        QueryKind::LabelSession { id, label } => {
            sessions::label(&context, &id, *label).map(done)?
        }
        QueryKind::DailyUsage => QueryResult::DailyUsage(sessions::daily_usage(&context.settings)?),
        QueryKind::ContextWindow { provider, model } => {
            QueryResult::Tokens(models::context_window(&*settings()?, &provider, &model))
        }
        QueryKind::DescribeConfig => QueryResult::Config(config::describe(&*settings()?)),
        QueryKind::CheckStart { provider, model } => {
            config::check_start(*context, provider, model)?
        }
        QueryKind::SaveKey { provider, key, model } => {
            config::save_key(&*settings()?, &provider, &key, model.as_deref()).map(done)?
        }
        QueryKind::ResolveFolder(path) => QueryResult::Folder(folder(&path)?),
        QueryKind::Recent(query) => match query {
            // These queries work even if the config is broken.
            RecentQuery::Mode => QueryResult::Texts(Vec::from_iter(recent::mode(home))),
            RecentQuery::Prompts => QueryResult::Texts(recent::prompts(home)),
            RecentQuery::SetMode(mode) => recent::set_mode(home, mode).map(done)?,
            RecentQuery::AddPrompt(text) => recent::add_prompt(&*settings()?, text).map(done)?,
        },
        QueryKind::ListSkills => QueryResult::Skills(discover(&*settings()?).entries),
        QueryKind::ExpandCommand { name, arguments } => {
            QueryResult::Text(skills::expand(&*settings()?, &name, &arguments)?)
        }
        QueryKind::ListPlugins => {
            let installed = Plugins { settings: &*settings()?, cancel }.list();
            QueryResult::Plugins(installed.iter().map(plugins::summary).collect())
        }
        QueryKind::ChangePlugin { action, name } => {
            let store = Plugins { settings: &*settings()?, cancel };
            QueryResult::Text(store.change(&action, &name, false)?.1)
        }
        QueryKind::Memory(query) => memory::answer(&*settings()?, *query)?,
        QueryKind::ExportSession { id } => {
            QueryResult::Export(import_export::export(&context, &id)?)
        }
        QueryKind::ImportSession(session) => {
            QueryResult::Text(import_export::import(&*settings()?, *session)?)
        }
        QueryKind::UploadSession { url, key, json } => {
            let reply = import_export::transfer(&*settings()?, &url, key, Some(json), cancel)?;
            QueryResult::Text(reply)
        }
        QueryKind::DownloadSession { url, key } => {
            QueryResult::Text(import_export::transfer(&*settings()?, &url, key, None, cancel)?)
        }
        QueryKind::ListClaudeSessions { project, limit } => {
            QueryResult::ClaudeSessions(claude_code::list(project.as_deref(), limit))
        }
        QueryKind::ReadClaudeSession { id } => {
            QueryResult::Session(claude_code::session(&*settings()?, &id)?)
        }
        kind => return answer_core(Query { context, kind }, cancel),
    };
    Ok(Answer::Queried(result.into()))
}
