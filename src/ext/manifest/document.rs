//! Works out, offline, everything that would govern a run. Nothing in the manifest depends on where
//! the checkout is, on its ordinary files, on the task or on a key.

use crate::agent::extension::{ExtensionEntry, Opening, PromptContext};
use crate::agent::link::EngineLink;
use crate::agent::sandbox_gaps;
use crate::agent::session::SessionHandle;
use crate::api::{Open, SkillRegistry};
use crate::base::json::{self, Node, Object, Raw};
use crate::base::{VERSION, sha256};
use crate::config::keys::name_of;
use crate::config::mcp::Transport;
use crate::config::model::{Endpoint, Model};
use crate::config::rule::{Rule, RuleKind};
use crate::config::trust::Trust;
use crate::config::{Mode, Sandbox, Settings, file};
use crate::gate::Caller;
use crate::journal::Journal;
use crate::policy::sandbox;
use crate::sys::io::read_limited;
use crate::tools::registry::OfferedTool;
use crate::workspace::instructions::Instructions;
use crate::workspace::repository_root;
use std::path::Path;
use ureq::http::Uri;

pub struct Manifest(Raw);

impl Manifest {
    pub fn of(open: &Open, table: &'static [ExtensionEntry]) -> Result<Self, String> {
        // Nothing is started or saved until a session is told to, except a worktree.
        let offline = Settings { worktree: Some(false), ..(*open.settings).clone() };
        let engine = EngineLink::new(Box::new(drop));
        let journal = Journal::ephemeral();
        let mut opening = Opening {
            request: open,
            table,
            settings: offline.into(),
            journal: &journal,
            engine: &engine,
            notices: Vec::new(),
        };
        let settings = &*open.settings;
        let mode = settings.mode_or(open.default_mode);
        let session = SessionHandle::open(&mut opening, mode)?;
        let (model, endpoint) = settings.model_with_or_without_key()?;
        let offered = session.tools(Some(&model), &Caller::Model);
        let caller = &Caller::Model;
        let context = PromptContext { session: &session, model: &model, caller, tools: &offered };
        let sections = crate::agent::prompt::build(&context, &session.gate(), &[]).sections;
        let role = sections.first().map_or("", |role| &role.text);
        let hosts = hosts(settings, &model)?;
        let manifest = Raw::object(|it| {
            it.put("version", VERSION).put("hosts", &hosts);
            add_model(&mut it.object("model"), settings, &model, &endpoint);
            add_texts(it, settings, &session.profile().skills, role);
            it.put("mode", mode.name());
            add_tools(&mut it.object("tools"), &offered);
            add_guards(it, settings);
            add_extensions(it, settings);
            add_limits(&mut it.object("limits"), settings);
        });
        let mut text = manifest.text().to_owned();
        session.config.secrets.mask(&mut text);
        Ok(Self(Raw::of(&Node::parse(&text).map_err(|error| error.to_string())?)))
    }

    pub fn digest(&self) -> String {
        sha256(self.0.text().as_bytes())
    }

    pub fn document(&self) -> String {
        format!(r#"{{"digest":"{}",{}"#, self.digest(), &self.0.text()[1..])
    }
}

/// Names a path below the project, its repository or Treadle's settings without saying where that
/// is.
fn portable(settings: &Settings, path: &str) -> String {
    let roots = [
        ("$CONFIG", settings.home.config.as_deref()),
        ("$PROJECT", Some(&*settings.project)),
        ("$REPOSITORY", repository_root(&settings.project)),
    ];
    let below = roots
        .into_iter()
        .filter_map(|(name, root)| Some((name, Path::new(path).strip_prefix(root?).ok()?)));
    let nearest = below.min_by_key(|(_, rest)| rest.as_os_str().len());
    nearest.map_or(path.into(), |(name, rest)| format!("{name}/{}", rest.display()))
}

fn hosts(settings: &Settings, model: &Model) -> Result<Vec<String>, String> {
    let mut urls = vec![model.base_url.clone()];
    for (id, _) in &settings.subagent_models {
        let changed = settings.read_again(&settings.project, &[("model", id.clone())])?;
        urls.push(changed.model_with_or_without_key()?.0.base_url);
    }
    urls.dedup();
    if settings.web {
        urls.extend(settings.web_search_url.clone());
    }
    for server in settings.mcp_servers() {
        if server.is_enabled() && server.transport != Transport::Stdio {
            urls.push(server.target.clone());
        }
    }
    let mut hosts = Vec::new();
    // The `script` provider has no address.
    for url in urls.iter().filter_map(|url| url.parse::<Uri>().ok()) {
        hosts.extend(url.authority().map(ToString::to_string));
    }
    if settings.web {
        hosts.push("any public host, for web_fetch".into());
    }
    Ok(hosts)
}

fn add_model(it: &mut Object, settings: &Settings, model: &Model, endpoint: &Endpoint) {
    let headers: Vec<_> = endpoint.headers.iter().map(|header| &*header.0).collect();
    it.put("provider", &model.provider)
        .put("id", &portable(settings, &model.id))
        .put("api", model.api.name())
        .put("base_url", &model.base_url)
        .put("header_names", &headers)
        .put_some(
            "api_key_command",
            endpoint.key_command.as_ref().map(|it| sha256(it.0.as_bytes())),
        )
        .put("context_window", &model.context_window)
        .put("max_output_tokens", &model.max_output_tokens)
        .put("effort", &model.effort)
        .put("price", &model.price)
        .put("small", &settings.is_small(model))
        .put("coached", &settings.coaches(model))
        .put("ca_file", &endpoint.tls.ca.as_deref().map(hash_of_file))
        .put("client_cert", &endpoint.tls.certificate.as_deref().map(hash_of_file));
}

/// A file that cannot be read has the hash of no bytes.
fn hash_of_file(path: &Path) -> String {
    sha256(&read_limited(path, file::MAX_BYTES as _).unwrap_or_default())
}

fn add_tools(it: &mut Object, offered: &[OfferedTool]) {
    for tool in offered {
        let mut declared = json::to_string(&tool.spec());
        if let OfferedTool::External(tool) = tool {
            declared += &format!("{:?}", tool.class);
        }
        it.put(tool.name(), &sha256(declared.as_bytes()));
    }
}

fn add_texts(it: &mut Object, settings: &Settings, skills: &SkillRegistry, role: &str) {
    let hash = |text: &str| sha256(text.as_bytes());
    it.object("prompt")
        .put("system", &hash(settings.system_prompt.as_deref().unwrap_or(role)))
        .put("appended", &settings.append_system_prompt.as_deref().map(hash))
        .put("output_schema", &settings.output_schema.as_ref().map(|it| hash(it.text())));
    let mut instructions = it.object("instructions");
    if settings.system_prompt.is_none() {
        for section in Instructions::at_start(settings, &|_, _| true).sections {
            // The first line names the file.
            let (_, text) = section.text.split_once('\n').unwrap_or_default();
            instructions.put(&portable(settings, &section.source), &hash(text));
        }
    }
    drop(instructions);
    let mut entries = it.object("skills_and_commands");
    for entry in &skills.entries {
        let name = format!("{:?} {}", entry.sort, entry.name).to_ascii_lowercase();
        entries.put(&name, &hash_of_file(&entry.path));
    }
}

fn add_guards(it: &mut Object, settings: &Settings) {
    let rule = |rule: &Rule| format!("{} {}", name_of(rule.kind, &RuleKind::NAMES), rule.text);
    it.put("rules", &settings.rules.iter().map(rule).collect::<Vec<_>>());
    it.put("hooks", &settings.hooks.iter().map(|hook| hook.in_full()).collect::<Vec<_>>());
    let mut trusted = it.object("trusted_files");
    if let Trust::Given(fingerprint) = &settings.trust {
        for (hash, name) in fingerprint.lines().filter_map(|line| line.split_once("  ")) {
            // The settings in these two files are listed one by one, and the files may hold keys.
            if ![".treadle/config.json", ".mcp.json"].contains(&name) {
                trusted.put(name, hash);
            }
        }
    }
    drop(trusted);
    let mut landlock = None;
    if settings.sandbox() != Sandbox::Off {
        landlock = sandbox::require(settings).ok();
    }
    it.object("sandbox")
        .put("level", settings.sandbox().name())
        .put("network", &(settings.network() == ["*"]))
        .put("allow_net", &settings.allow_net)
        .put("observe", &settings.observe)
        .put("allow_escalation", &settings.allow_escalation)
        .put("not_stopped", &landlock.map(sandbox_gaps::not_stopped));
    let folders = settings.add_dirs.iter().map(|it| portable(settings, &it.to_string_lossy()));
    it.put("add_dirs", &folders.collect::<Vec<_>>()).put("secret_env", &settings.secret_env);
    let mut policies = it.list("system_policy");
    for policy in &settings.policies {
        policies
            .object()
            .put("max_mode", &policy.max_mode.map(Mode::name))
            .put("require_journal", &policy.require_journal)
            .put("allowed_hosts", &policy.allowed_hosts);
    }
}

fn add_extensions(it: &mut Object, settings: &Settings) {
    let mut servers = it.object("mcp_servers");
    for server in settings.mcp_servers().filter(|it| it.is_enabled()) {
        let names =
            |pairs: &[(String, String)]| pairs.iter().map(|it| it.0.clone()).collect::<Vec<_>>();
        let target: Vec<_> = server.shown.iter().map(|it| portable(settings, it)).collect();
        servers
            .object(&server.name)
            .put("transport", server.transport.name())
            .put("target", &target)
            .put("cwd", &portable(settings, &server.cwd.to_string_lossy()))
            .put("timeout", &server.timeout.as_secs_f64())
            .put("env_names", &names(&server.env))
            .put("header_names", &names(&server.headers));
    }
    drop(servers);
    // The query of an address may hold a key.
    let search = settings.web_search_url.as_deref().and_then(|url| url.split('?').next());
    it.put("web_search_url", &search);
    let mut plugins = it.object("plugins");
    for plugin in &settings.plugins {
        plugins.put(&plugin.name, &plugin.node()["commit"]);
    }
}

fn add_limits(it: &mut Object, settings: &Settings) {
    let (models, notes): (Vec<_>, Vec<_>) = settings.subagent_models.iter().cloned().unzip();
    it.put("max_turns", &settings.max_turns)
        .put("max_session_tokens", &settings.max_session_tokens)
        .put("max_budget_usd", &settings.max_budget_usd)
        .put("retries", &settings.retries)
        .put("retry_wait", &settings.retry_wait.as_secs_f64())
        .put("idle_timeout", &settings.idle_timeout.as_secs_f64())
        .put("shell_timeout", &settings.shell_timeout.as_secs_f64())
        .put("subagent_models", &models)
        .put("subagent_model_notes", &notes)
        .put("check", &settings.check)
        .put("check_retries", &settings.check_retries)
        .put("check_timeout", &settings.check_timeout.as_secs_f64());
    // This is left out while it is unset, so that the pins of earlier releases hold.
    if settings.max_state_size > 0 {
        it.put("max_state_size", &settings.max_state_size);
    }
    let switches = [
        ("worktree", settings.worktree == Some(true)),
        ("strict", settings.strict),
        ("atomic", settings.atomic),
        ("track_changes", settings.track_changes),
        ("patch", settings.patch.is_some()),
        ("commit", settings.commit),
        ("ephemeral", settings.ephemeral),
        ("signed", settings.signing_key.is_some()),
        ("subagents", !settings.no_subagents),
        ("memory", settings.memory),
        ("auto_memory", settings.auto_memory),
        ("web_allow_private", settings.web_allow_private),
        ("sandbox_network", settings.sandbox_network),
        ("chat", settings.chat),
        ("bare", settings.bare),
    ];
    for (name, on) in switches {
        it.put(name, &on);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::table::{KEYS, find};

    /// The first two are secrets. The last two only decide where other settings come from.
    const NOT_SHOWN: [&str; 6] =
        ["api_key", "api_key_header", "api_key_max_age", "client_key", "marketplaces", "trust"];

    /// Returns a value other than the default, as JSON. `FILE` stands for a file's path.
    fn example(key: &str) -> &'static str {
        match key {
            "providers" => r#"{"openai": {"base_url": "http://127.0.0.1:1"}}"#,
            "provider" => r#""ollama""#,
            "model"
            | "allow_net"
            | "secret_env"
            | "system_prompt"
            | "append_system_prompt"
            | "api_key_command"
            | "check" => r#""x""#,
            "base_url" | "web_search_url" => r#""http://127.0.0.1:2""#,
            "api_type" => r#""gemini""#,
            "headers" | "subagent_models" => r#"{"a": "b"}"#,
            "ca_file" | "client_cert" | "signing_key" | "output_schema" | "patch" => r#""FILE""#,
            "mcp_config" => r#""FILE.mcp""#,
            "effort" => r#""low""#,
            "max_state_size" => r#""4M""#,
            "price" => r#""1,2""#,
            "tools" => r#""core""#,
            "add_dirs" => r#""/""#,
            "approval_mode" => r#""plan""#,
            "allow" | "ask" | "deny" => r#""shell""#,
            "permissions" => r#"{"deny": ["shell"]}"#,
            "hooks" => r#"{"stop": "true"}"#,
            "mcp_servers" => r#"{"m": {"command": "true"}}"#,
            "subagents" => "false",
            "context_window" | "max_output_tokens" => "50000",
            _ if find(key).unwrap().value.starts_with(char::is_uppercase) => "7",
            "shell_timeout" | "check_timeout" => "7",
            _ => "true",
        }
    }

    #[test]
    fn every_setting_changes_the_digest() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("file");
        std::fs::write(&file, r#"{"type": "object"}"#).unwrap();
        let servers = r#"{"mcpServers": {"m": {"command": "true"}}}"#;
        std::fs::write(file.with_extension("mcp"), servers).unwrap();
        let flags = [("bare", "true"), ("model", "openai/gpt-5")];
        let mut plain = Settings::load(folder.path(), &flags).unwrap();
        plain.bare = false;
        plain.home = Default::default();
        let digest =
            |settings| Manifest::of(&Open::new(settings), crate::ext::ALL).unwrap().digest();

        let mut unseen = Vec::new();
        for key in KEYS.iter().filter(|key| !NOT_SHOWN.contains(&key.name)) {
            let value = example(key.name).replace("FILE", file.to_str().unwrap());
            let mut changed = plain.clone();
            let set = (key.set)(&mut changed, &Node::parse(&value).unwrap());
            set.unwrap_or_else(|cause| panic!("{} needs an example: {cause}", key.name));
            if digest(changed) == digest(plain.clone()) {
                unseen.push(key.name);
            }
        }
        assert!(unseen.is_empty(), "the manifest does not show {unseen:?}");
    }
}
