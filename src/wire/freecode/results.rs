//! The engine's answers in FreeCode's shapes. Those about saved sessions are in `stored`.

use super::notes::{entries, entry};
use super::on_reply::OnReply;
use super::stored::{self, Marks};
use super::types::*;
use super::{documents, names};
use crate::api::{
    ConfigSummary, EndpointSummary, INIT_ABOUT, Profile, QueryResult, ServerState, Skill, SkillKind,
};
use crate::base::json::Raw;
use crate::base::text::clip;
use crate::config::catalog;
use crate::config::mcp::Transport;
use crate::frontend::{CallTitle, diff_of};
use crate::message::{self, Call, Detail, Outcome};
use crate::wire::jsonrpc::Error;

const HIDDEN: &str = "[hidden]";

pub fn format(result: QueryResult, on_reply: &OnReply, marks: &Marks) -> Raw {
    match (result, on_reply) {
        (QueryResult::Sessions(found), _) => list(found.into_iter().map(|it| marks.meta(it))),
        (QueryResult::ClaudeSessions(found), _) => list(found.into_iter().map(|(info, file)| {
            SessionMeta { full_path: Some(file.to_string_lossy().into()), ..stored::meta(info) }
        })),
        (QueryResult::Session(saved), OnReply::Interrupted) => Raw::of(&stored::interrupted(saved)),
        (QueryResult::Session(saved), _) => Raw::of(&stored::plain_history(&saved)),
        (QueryResult::Export(session), _) => Raw::of(&documents::export(session, marks)),
        (QueryResult::DailyUsage(days), _) => list(days.into_iter().map(day)),
        (QueryResult::Models(known), _) => {
            list(known.providers.into_iter().flat_map(|it| it.1).map(model))
        }
        (QueryResult::Tokens(tokens), _) => Raw::of(&tokens.unwrap_or(0)),
        (QueryResult::Config(summary), OnReply::Providers) => {
            list(summary.endpoints.into_iter().map(provider))
        }
        (QueryResult::Config(summary), OnReply::CurrentModel) => Raw::of(&config(summary).current),
        (QueryResult::Config(summary), _) => Raw::of(&config(summary)),
        (QueryResult::Text(prompt), OnReply::Prompt) => Raw::of(&Prompt { prompt }),
        (QueryResult::Text(session_id), OnReply::SessionRef) => Raw::of(&SessionRef { session_id }),
        (QueryResult::Text(text), _) => Raw::of(&text),
        (QueryResult::Texts(texts), OnReply::FirstOrNull) => Raw::of(&texts.first()),
        (QueryResult::Texts(texts), _) => Raw::of(&texts),
        (QueryResult::Skills(all), OnReply::Commands) => {
            let own = all.into_iter().filter(|it| it.sort == SkillKind::Command);
            let mut commands: Vec<_> = own.map(command).collect();
            if commands.iter().all(|it| it.name != "init") {
                let description = INIT_ABOUT.into();
                commands.push(CommandInfo { name: "init".into(), description, arg_hint: None });
            }
            Raw::of(&commands)
        }
        (QueryResult::Skills(all), _) => {
            list(all.into_iter().filter(|it| it.sort == SkillKind::Skill).map(skill))
        }
        (QueryResult::Notes(notes), OnReply::FirstOrNull) => {
            Raw::of(&notes.into_iter().next().map(entry))
        }
        (QueryResult::Notes(notes), _) => Raw::of(&entries(notes)),
        (QueryResult::Deleted(was_there), _) => Raw::of(&was_there),
        (QueryResult::MemoryStats(stats), _) => Raw::of(&GraphStats {
            nodes: stats.notes,
            edges: stats.links,
            clusters: stats.kinds,
            answers: stats.answers,
            ..GraphStats::default()
        }),
        _ => Raw::of(&()),
    }
}

fn list(items: impl Iterator<Item = impl serde::Serialize>) -> Raw {
    Raw::of(&Vec::from_iter(items))
}

fn day((date, usage): (String, message::Usage)) -> DayUsage {
    let output_tokens = usage.output.unwrap_or(0);
    let reasoning_tokens = usage.reasoning.unwrap_or(0);
    DayUsage {
        date,
        tokencount: usage.total().unwrap_or(0),
        input_tokens: usage.input.unwrap_or(0),
        output_tokens,
        output_visible_tokens: output_tokens.saturating_sub(reasoning_tokens),
        cache_read_tokens: usage.cache_read.unwrap_or(0),
        cache_write_tokens: usage.cache_write.unwrap_or(0),
        reasoning_tokens,
    }
}

fn model(it: catalog::ModelInfo) -> ModelInfo {
    let output = it.max_output_tokens.unwrap_or(0);
    let limit = it.context_window.map(|context| Limit { context, output });
    ModelInfo { name: it.id.clone(), id: it.id, limit }
}

fn provider(EndpointSummary { provider, base_url, has_key }: EndpointSummary) -> ProviderInfo {
    let id = provider.clone();
    ProviderInfo { id, name: provider, description: base_url, has_api_key: has_key }
}

fn config(summary: ConfigSummary) -> Config {
    let providers = Raw::object(|providers| {
        for it in summary.providers {
            let key = if it.has_key { HIDDEN } else { "" };
            providers.object(&it.name).put("apiKey", key).put_some("model", it.model);
        }
    });
    Config {
        providers,
        project_path: summary.project.to_string_lossy().into(),
        agent_mode: mode_name(summary.mode, None),
        current: summary.in_force.map(|it| Current { provider: it.provider, model: it.id }),
        last_agent_mode: summary.recent_mode,
    }
}

fn command(Skill { name, description, argument_hint, .. }: Skill) -> CommandInfo {
    CommandInfo { name, description, arg_hint: Some(argument_hint).filter(|it| !it.is_empty()) }
}

fn skill(Skill { name, description, of_project, .. }: Skill) -> SkillInfo {
    SkillInfo { name, description, scope: if of_project { "repo" } else { "user" } }
}

pub fn tools(profile: &Profile) -> Raw {
    let all = profile.tools.iter();
    list(all.map(|it| ToolInfo { id: names::tool_name(&it.name), description: &it.description }))
}

pub fn servers(profile: &Profile, name: Option<String>) -> Raw {
    let all = profile.servers.statuses();
    let named = all.iter().filter(|it| name.as_ref().is_none_or(|name| *name == it.name));
    list(named.map(|server| ServerStatus {
        name: &server.name,
        kind: if server.transport == Transport::Stdio { "local" } else { "remote" },
        enabled: server.state != ServerState::Disabled,
        status: if server.state == ServerState::Connected { "connected" } else { "disconnected" },
        tool_count: server.offers.tools.len(),
        tools: server.offers.tools.iter().map(|(_, tool)| &*tool.name).collect(),
        error: server.state.error(),
    }))
}

/// A command that ran to its end has a result, whatever its exit code.
pub fn called(call: &Call, outcome: &Outcome) -> Result<Raw, Error> {
    let exit_code =
        if let Some(Detail::Ran { exit_code, .. }) = outcome.detail { exit_code } else { None };
    let label = CallTitle::of(call);
    let name = names::tool_name(&label.tool);
    if outcome.is_error && exit_code.is_none() {
        let not_found = format!("Tool not found: {}", clip(name, 200));
        let cause = if outcome.is_unknown_tool { &not_found } else { &outcome.text };
        return Err(Error::internal(cause));
    }
    Ok(Raw::of(&ToolResult {
        title: &clip(if label.subject.is_empty() { name } else { &label.subject }, 200),
        output: &outcome.text,
        metadata: ToolFacts { truncated: outcome.truncated, exit_code, diff: diff_of(outcome) },
    }))
}
