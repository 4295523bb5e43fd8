//! The results of slash commands that every client shows as the same text.

use super::slash;
use crate::api::{Breakdown, JournalStatus, Profile, SectionKind, Setup, SkillKind};
use crate::base::VERSION;
use crate::base::text::one_line;
use crate::config::Sandbox;
use crate::config::trust::Trust;
use crate::message::Usage;

/// One share of the context window.
#[derive(serde::Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Category"))]
pub struct ContextShare {
    pub name: &'static str,
    pub tokens: u64,
    /// The kind is `used`, `buffer` or `free`.
    pub kind: &'static str,
}

pub fn context_shares(parts: &Breakdown) -> [ContextShare; 7] {
    let sum = |kind| parts.sections_of(kind).map(|(_, tokens)| tokens).sum();
    let window = parts.window.unwrap_or(0);
    let limit = parts.limit.unwrap_or(0);
    let shares = [
        ("System prompt", sum(SectionKind::Other), "used"),
        ("Tools", parts.tools, "used"),
        ("Memory files", sum(SectionKind::File), "used"),
        ("Skills", sum(SectionKind::Skill), "used"),
        ("Messages", parts.messages, "used"),
        ("Compaction buffer", window.saturating_sub(limit.max(parts.total())), "buffer"),
        ("Free space", limit.saturating_sub(parts.total()), "free"),
    ];
    shares.map(|(name, tokens, kind)| ContextShare { name, tokens, kind })
}

pub fn context(parts: &Breakdown) -> String {
    let window = parts.window.map_or("an unknown window".into(), |tokens| tokens.to_string());
    let mut text = format!("context: about {} tokens of {window}", parts.total());
    for share in context_shares(parts).iter().filter(|share| share.tokens > 0) {
        text += &format!("\n{}: {}", share.name, share.tokens);
    }
    text
}

pub fn help(profile: &Profile) -> String {
    let lines = slash::list_commands(profile).into_iter().map(|command| {
        let form = format!("{} {}", command.name, command.args);
        format!("{}: {}", form.trim(), command.description)
    });
    lines.collect::<Vec<_>>().join("\n")
}

pub fn trust(profile: &Profile) -> &'static str {
    match profile.settings.trust {
        Trust::Given(_) => "this project is trusted",
        Trust::NotNeeded => "this project has no files that need trust",
        _ => "this project is not trusted",
    }
}

pub fn servers(profile: &Profile, with_tools: bool, only: Option<&str>) -> Result<String, String> {
    let mut lines = Vec::new();
    for server in profile.servers.statuses() {
        if only.is_some_and(|name| !server.name.eq_ignore_ascii_case(name)) {
            continue;
        }
        lines.push(server.to_string());
        if with_tools {
            for (_, tool) in &server.offers.tools {
                lines.push(format!("  {}: {}", tool.name, one_line(&tool.description, 200)));
            }
        }
    }
    match only {
        Some(name) if lines.is_empty() => Err(format!("unknown MCP server: {name}")),
        _ => Ok(lines_or(lines, "there is no MCP server; add one with `treadle mcp add`")),
    }
}

pub fn skills(profile: &Profile, plugins: &[String]) -> String {
    let skills = profile.skills.entries.iter().filter(|entry| entry.sort == SkillKind::Skill);
    let skills = skills.map(|skill| format!("/{}: {}", skill.name, skill.description));
    let plugins = plugins.iter().map(|summary| format!("plugin {summary}"));
    lines_or(skills.chain(plugins).collect(), "no skills are installed")
}

pub fn subagent_models(profile: &Profile) -> String {
    let models = profile.settings.subagent_models.iter().map(|(id, note)| format!("{id}: {note}"));
    let none =
        "subagents use the session's model; /subagents add <model> <note> offers them another";
    lines_or(models.collect(), none)
}

pub fn sandbox(setup: &Setup) -> String {
    match (setup.profile.settings.sandbox(), &setup.sandbox_gaps) {
        (Sandbox::Off, _) => "sandbox: off".into(),
        (level, Ok(gaps)) => {
            format!("sandbox: {} (not stopped: {})", level.name(), gaps.join(", "))
        }
        (_, Err(cause)) => format!("sandbox: {cause}"),
    }
}

pub fn config(setup: &Setup) -> String {
    let profile = &setup.profile;
    let settings = &profile.settings;
    let model = match &profile.model {
        Ok(model) => {
            let key = if setup.has_key { "with a key" } else { "with no key" };
            let api = model.api.name();
            format!("{}/{} ({api} API at {}, {key})", model.provider, model.id, model.base_url)
        }
        Err(cause) => cause.clone(),
    };
    format!(
        "model: {model}\nproject: {}\nconfig: {}\napproval mode: {}\n{}\ntools: {}\n\
         rules: {}; hooks: {}; skills and commands: {}",
        settings.project.display(),
        settings.home.config_file().unwrap_or_default().display(),
        profile.mode.name(),
        sandbox(setup),
        profile.tool_names().join(", "),
        settings.rules.len(),
        settings.hooks.len(),
        profile.skills.entries.len()
    )
}

pub fn doctor(setup: &Setup) -> String {
    let journal = match &setup.journal {
        JournalStatus::Saved(path) => path.to_string_lossy(),
        JournalStatus::Empty => "nothing saved yet".into(),
        JournalStatus::Ephemeral => "ephemeral".into(),
    };
    let shell = setup.shell.display();
    let mut text =
        format!("treadle {VERSION}\n{}\nshell: {shell}\njournal: {journal}", config(setup));
    for warning in &setup.profile.notices {
        text += &format!("\nwarning: {warning}");
    }
    text
}

pub fn about_diff(is_empty: bool, commands_ran: bool) -> Option<String> {
    let none = is_empty.then_some("no edit has changed a file");
    let unseen = commands_ran.then_some("what commands changed is not shown; `git diff` has it");
    let said: Vec<_> = none.into_iter().chain(unseen).collect();
    (!said.is_empty()).then(|| said.join("; "))
}

pub fn spending(usage: Usage, agent_tokens: u64, cost_usd: f64) -> String {
    let [input, cached, output] =
        [usage.input, usage.cache_read, usage.output].map(Option::unwrap_or_default);
    let mut text = format!("tokens: {input} in ({cached} from the cache), {output} out");
    if agent_tokens > 0 {
        text += &format!(", {agent_tokens} by subagents");
    }
    if cost_usd > 0.0 {
        text + &format!("\ncost: ${cost_usd:.4}")
    } else {
        text + "\ncost: none is known; --price gives the model's price"
    }
}

pub fn lines_or(lines: Vec<String>, none: &str) -> String {
    if lines.is_empty() { none.into() } else { lines.join("\n") }
}
