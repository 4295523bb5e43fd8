//! Everything that would govern a run, worked out offline. Nothing in it depends on where the
//! checkout is, on its ordinary files, on the task or on a key.

use crate::agent::extension::{Opening, PromptContext};
use crate::agent::link::EngineLink;
use crate::agent::session::SessionHandle;
use crate::api::{Open, SkillRegistry};
use crate::base::json::{self, Node, Object, Raw};
use crate::base::text::clip;
use crate::base::{VERSION, is_sha256, sha256};
use crate::config::keys::name_of;
use crate::config::mcp::Transport;
use crate::config::rule::{Rule, RuleKind};
use crate::config::trust::Trust;
use crate::config::{Mode, Sandbox, Settings, file};
use crate::gate::Caller;
use crate::journal::Journal;
use crate::policy::sandbox;
use crate::sys::io::read_limited;
use crate::tools::registry::OfferedTool;
use crate::workspace::{prompt, repository_root};
use std::path::Path;

pub struct Manifest(Raw);

impl Manifest {
    pub fn of(open: &Open) -> Result<Self, String> {
        // Nothing is started or saved until a session is told to, except a worktree.
        let offline = Settings { worktree: Some(false), ..(*open.settings).clone() };
        let engine = EngineLink::new(Box::new(drop));
        let journal = Journal::ephemeral();
        let mut opening = Opening {
            request: open,
            settings: offline.into(),
            journal: &journal,
            engine: &engine,
            notices: Vec::new(),
        };
        let settings = &*open.settings;
        let mode = settings.mode_or(open.default_mode);
        let session = SessionHandle::open(&mut opening, crate::ext::ALL, mode)?;
        let (model, endpoint) = settings.model_with_or_without_key()?;
        let offered = session.tools(Some(&model), &Caller::Model);
        let context = PromptContext {
            session: &session,
            model: &model,
            caller: &Caller::Model,
            tools: &offered,
        };
        let sections = crate::agent::prompt::build(&context, &session.gate(), &[]).sections;
        let mut text = Raw::object(|it| {
            it.put("version", VERSION).put("hosts", &hosts(settings, &model.base_url));
            let headers: Vec<_> = endpoint.headers.iter().map(|it| &*it.0).collect();
            it.object("model")
                .put("provider", &model.provider)
                .put("id", &portable(settings, &model.id))
                .put("api", model.api.name())
                .put("base_url", &model.base_url)
                .put("header_names", &headers)
                .put("context_window", &model.context_window)
                .put("max_output_tokens", &model.max_output_tokens)
                .put("effort", &model.effort);
            add_texts(
                it,
                settings,
                &session.profile().skills,
                sections.first().map_or("", |role| &role.text),
            );
            let mut tools = it.put("mode", mode.name()).object("tools");
            for tool in &offered {
                let nature = if let OfferedTool::External(tool) = tool {
                    format!("{:?}", tool.class)
                } else {
                    String::new()
                };
                tools.put(
                    tool.name(),
                    &sha256((json::to_string(&tool.spec()) + &nature).as_bytes()),
                );
            }
            drop(tools);
            add_guards(it, settings);
            add_extensions(it, settings);
            add_limits(&mut it.object("limits"), settings);
        })
        .text()
        .to_owned();
        session.config.secrets.mask(&mut text);
        Ok(Self(Raw::of(&Node::parse(&text).map_err(|error| error.to_string())?)))
    }

    pub fn digest(&self) -> String {
        sha256(self.0.text().as_bytes())
    }

    pub fn document(&self) -> String {
        format!(r#"{{"digest":"{}",{}"#, self.digest(), &self.0.text()[1..])
    }

    /// `pin` is a digest, or the path of a manifest.
    pub fn require(&self, pin: &str) -> Result<(), String> {
        let (digest, path) = (self.digest(), Path::new(pin));

        let saved = match is_sha256(pin.trim()) {
            true => pin.into(),
            false => file::read(path)?.ok_or_else(|| {
                format!("--pin: `{}` is neither a digest of 64 digits nor a file; `treadle manifest` prints both", clip(pin, 200))
            })?,
        };
        let mut differences = Vec::new();
        if is_sha256(saved.trim()) {
            let pinned = saved.trim().to_ascii_lowercase();
            differences.extend(
                (pinned != digest).then(|| format!("the digest is {digest}, not {pinned}")),
            );
        } else {
            let (pinned, document) = (file::parse_object(path, &saved)?, self.document());
            compare("", &pinned, &Node::parse(&document).unwrap_or_default(), &mut differences);
            differences.retain({
                let has_more = differences.len() > 1;
                move |it| !(has_more && it.starts_with("digest:"))
            });
        }
        if differences.is_empty() {
            return Ok(());
        }
        let advice = "If that is meant, pin what `treadle manifest` now prints";
        Err(format!(
            "the set-up differs from the pinned one: {}. {advice}",
            clip(&differences.join("; "), 4000)
        ))
    }
}

fn compare(place: &str, pinned: &Node, now: &Node, differences: &mut Vec<String>) {
    match (pinned, now) {
        (Node::Map(old), Node::Map(new)) => {
            let added = new.iter().filter(|(key, _)| old.iter().all(|(known, _)| known != key));
            for (key, _) in old.iter().chain(added) {
                let below =
                    if place.is_empty() { key.to_string() } else { format!("{place}.{key}") };
                compare(&below, &pinned[&**key], &now[&**key], differences);
            }
        }
        _ if pinned == now || pinned.number().zip(now.number()).is_some_and(|(a, b)| a == b) => {}
        _ => {
            let [old, new] = [pinned, now].map(|it| clip(&json::to_string(it), 400).into_owned());
            differences.push(format!("{place}: was {old}, is {new}"));
        }
    }
}

/// A path below the project, its repository or Treadle's settings, without where that is.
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

fn hosts(settings: &Settings, base_url: &str) -> Vec<String> {
    let host = |url: &str| {
        Some(url.split_once("://")?.1.split(['/', '?']).next()?.rsplit('@').next()?.to_owned())
    };
    let search = settings.web_search_url.as_deref().filter(|_| settings.web);
    let anywhere = settings.web.then(|| "any public host, for web_fetch".to_owned());
    let remote =
        settings.mcp_servers().filter(|it| it.is_enabled() && it.transport != Transport::Stdio);
    [base_url]
        .into_iter()
        .chain(search)
        .chain(remote.map(|it| &*it.target))
        .filter_map(host)
        .chain(anywhere)
        .collect()
}

fn add_texts(it: &mut Object, settings: &Settings, skills: &SkillRegistry, role: &str) {
    let hash = |text: &str| sha256(text.as_bytes());
    it.object("prompt")
        .put("system", &hash(settings.system_prompt.as_deref().unwrap_or(role)))
        .put("appended", &settings.append_system_prompt.as_deref().map(hash))
        .put("output_schema", &settings.output_schema.as_ref().map(|it| hash(it.text())));
    let mut instructions = it.object("instructions");
    for section in prompt::instructions(settings, &|_, _| true)
        .sections
        .iter()
        .filter(|_| settings.system_prompt.is_none())
    {
        // Its first line names the file.
        instructions.put(
            &portable(settings, &section.source),
            &hash(section.text.split_once('\n').unwrap_or_default().1),
        );
    }
    drop(instructions);
    let mut entries = it.object("skills_and_commands");
    for entry in &skills.entries {
        let bytes = read_limited(&entry.path, 1 << 20).unwrap_or_default();
        entries
            .put(&format!("{:?} {}", entry.sort, entry.name).to_ascii_lowercase(), &sha256(&bytes));
    }
}

fn add_guards(it: &mut Object, settings: &Settings) {
    let rule = |rule: &Rule| format!("{} {}", name_of(rule.effect, &RuleKind::NAMES), rule.text);
    it.put("rules", &settings.rules.iter().map(rule).collect::<Vec<_>>());
    it.put("hooks", &settings.hooks.iter().map(|hook| hook.in_full()).collect::<Vec<_>>());
    let mut trusted = it.object("trusted_files");
    if let Trust::Given(fingerprint) = &settings.trust {
        let files = fingerprint.lines().filter_map(|line| line.split_once("  "));
        // What these say is here by name, and they may hold keys.
        files
            .filter(|(_, name)| ![".treadle/config.json", ".mcp.json"].contains(name))
            .for_each(|(hash, name)| _ = trusted.put(name, hash));
    }
    drop(trusted);
    let landlock =
        (settings.sandbox() != Sandbox::Off).then(|| sandbox::require(settings).ok()).flatten();
    it.object("sandbox")
        .put("level", settings.sandbox().name())
        .put("network", &(landlock.is_none() || settings.sandbox_network))
        .put("allow_escalation", &settings.allow_escalation)
        .put("not_stopped", &landlock.map(sandbox::not_stopped));
    let folders = settings.add_dirs.iter().map(|it| portable(settings, &it.to_string_lossy()));
    it.put("add_dirs", &folders.collect::<Vec<_>>()).put("secret_env", &settings.secret_env);
    let mut policies = it.list("system_policy");
    for limits in &settings.limits {
        policies
            .object()
            .put("max_mode", &limits.max_mode.map(Mode::name))
            .put("allowed_hosts", &limits.allowed_hosts);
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
            .put("env_names", &names(&server.env))
            .put("header_names", &names(&server.headers));
    }
    drop(servers);
    let mut plugins = it.object("plugins");
    for plugin in &settings.plugins {
        plugins.put(
            &plugin.name,
            &plugin.record.as_ref().map(Raw::node).unwrap_or_default()["commit"],
        );
    }
}

fn add_limits(it: &mut Object, settings: &Settings) {
    it.put("max_turns", &settings.max_turns)
        .put("max_session_tokens", &settings.max_session_tokens)
        .put("max_budget_usd", &settings.max_budget_usd)
        .put("shell_timeout", &settings.shell_timeout.as_secs_f64())
        .put(
            "subagent_models",
            &settings.subagent_models.iter().map(|it| &*it.0).collect::<Vec<_>>(),
        )
        .put("check", &settings.check)
        .put("check_retries", &settings.check_retries)
        .put("worktree", &settings.worktree.unwrap_or(false));
    let switches = [
        ("strict", settings.strict),
        ("atomic", settings.atomic),
        ("ephemeral", settings.ephemeral),
        ("signed", settings.signing_key.is_some()),
        ("auto_memory", settings.auto_memory),
        ("web_allow_private", settings.web_allow_private),
    ];
    switches.iter().for_each(|(name, on)| _ = it.put(name, on));
}
