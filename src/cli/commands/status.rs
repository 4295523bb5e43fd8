//! `treadle status`: the settings in force, and what is really enforced. It opens no connection
//! and shows no key, no header's value and no URL's query.

use crate::agent::sandbox_gaps;
use crate::api::SkillKind;
use crate::base::VERSION;
use crate::base::json::{self, Object};
use crate::cli::flags::{Args, Keys};
use crate::cli::output::print_masked;
use crate::cli::session;
use crate::cli::stop::Stop;
use crate::cli::subcommand::Subcommand;
use crate::config::keys::name_of;
use crate::config::model::Model;
use crate::config::rule::RuleKind;
use crate::config::trust::Trust;
use crate::config::{Mode, Sandbox, Settings, hooks};
use crate::engine::service::models::known_models;
use crate::policy::rules::Rules;
use crate::policy::sandbox;
use crate::sandbox::cannot_watch;
use crate::sandbox::confinement::writable;
use crate::sys::landlock::SIGNALS_VERSION;
use crate::sys::socket::tcp_listener;
use std::net::TcpListener;
use std::path::{Path, PathBuf};

pub static COMMAND: Subcommand = Subcommand {
    name: "status",
    operands: "",
    about: "Show as JSON the settings that `run` would use with these flags",
    flags: &[session::CHOICE, session::MODES],
    settings: Keys::All,
    run,
};

fn run(args: &Args) -> Result<u8, Stop> {
    let settings = args.settings()?;
    let landlock = (settings.sandbox() != Sandbox::Off).then(|| sandbox::require(&settings));
    let gaps = sandbox_gaps::warnings(&settings);
    let report = json::object(|report| {
        report.put("version", VERSION).put("project", &settings.project.to_string_lossy());
        report
            .put("config_file", &settings.home.config_file().as_deref().map(Path::to_string_lossy));
        report.put("state_dir", &settings.home.state.as_deref().map(Path::to_string_lossy));
        let commands = args.program.commands.iter().map(|command| command.name);
        let tls = cfg!(feature = "tls").then_some("tls");
        report.put("capabilities", &commands.chain(tls).collect::<Vec<_>>());
        add_model(report, &settings);
        add_providers(report, &settings);
        report.put("mode", settings.mode_or(Mode::FullAccess).name());
        add_sandbox(&mut report.object("sandbox"), &settings, landlock.as_ref());
        add_guards(report, &settings);
        add_extensions(report, &settings);
        let of_sandbox = gaps.clone().unwrap_or_default();
        let warnings = [&settings.warnings[..], &of_sandbox].concat();
        report.put("warnings", &warnings);
    });
    // A hook's command or a rule may hold a key.
    print_masked(&settings, &report)?;
    Ok(gaps.map(|_| 0)?)
}

fn add_model(report: &mut Object, settings: &Settings) {
    let chosen = settings.model();
    let model = chosen.as_ref().ok().map(|(model, _)| model);
    report
        .put("provider", &settings.provider_in_force().ok())
        .put("model", &model.map(|model| &model.id))
        .put_some("model_error", chosen.as_ref().err())
        .put("context_window", &model.and_then(|model| model.context_window))
        .put("small_model", &model.and_then(|model| small_model_help(settings, model)))
        .put("effort", &settings.effort)
        .put("max_turns", &settings.max_turns)
        .put("max_session_tokens", &settings.max_session_tokens)
        .put("max_budget_usd", &settings.max_budget_usd);
}

/// `status` asks no server, so it may not know the window that decides.
fn small_model_help(settings: &Settings, model: &Model) -> Option<String> {
    let is_open = model.context_window.is_none() && settings.small_model.is_none();
    let open = "help is on if the server names a window of up to 16,384 tokens; --small-model=false turns that off";
    let help = settings.help_notice(model).or(is_open.then(|| open.into()))?;
    let may_be_guided = settings.guided.unwrap_or(true) && !settings.guides(model);
    let guiding = "; a model below a billion parameters is also guided, unless --guided=false";
    Some(help + if may_be_guided { guiding } else { "" })
}

fn add_providers(report: &mut Object, settings: &Settings) {
    let mut providers = report.list("providers");
    for name in settings.known_providers() {
        let mut entry = providers.object();
        entry.put("provider", &name);
        match settings.endpoint(&name) {
            Err(cause) => entry.put("error", &cause),
            Ok(endpoint) => entry
                .put("api_type", endpoint.api.name())
                .put("base_url", &endpoint.base_url)
                .put("base_url_source", endpoint.base_url_source)
                .put("has_api_key", &endpoint.has_key())
                .put("header_names", &endpoint.headers.iter().map(|it| &*it.0).collect::<Vec<_>>())
                .put("models", &known_models(settings, &name).len()),
        };
    }
}

/// Describes the sandbox. `landlock` is `None` if no sandbox was asked for.
fn add_sandbox(entry: &mut Object, settings: &Settings, landlock: Option<&Result<i32, String>>) {
    let version = landlock.and_then(|found| found.as_ref().ok());
    entry
        .put("enabled", &version.is_some())
        .put("backend", if version.is_some() { "landlock+seccomp" } else { "none" })
        .put("level", settings.sandbox().name())
        .put("available", &sandbox::require(settings).is_ok())
        .put("network", &(settings.network() == ["*"]))
        .put("allow_net", &settings.allow_net)
        .put("observed", &((version.is_some() || settings.observe) && cannot_watch().is_none()))
        .put("missing", &missing(settings))
        .put_some("required_by", settings.sandbox_required_by())
        .put_some("error", landlock.and_then(|found| found.as_ref().err()));
    let Some(version) = version else { return };
    let shown =
        |paths: Vec<PathBuf>| Vec::from_iter(paths.iter().map(|it| it.display().to_string()));
    let mut hidden = sandbox::hidden_paths(settings, &Rules::of(settings).unwrap_or_default());
    hidden.retain(|path| path.exists());
    entry
        .put("landlock_version", version)
        .put("writable", &shown(writable(settings)))
        .put("hidden", &shown(hidden))
        .put("allow_escalation", &settings.allow_escalation)
        .put("not_stopped", &sandbox_gaps::not_stopped(*version));
}

/// Lists what this machine lacks for the whole of the sandbox.
#[allow(clippy::disallowed_methods, reason = "this listener takes no connection")]
fn missing(settings: &Settings) -> Vec<String> {
    let mut missing = Vec::from_iter(cannot_watch());
    match sandbox::require(settings) {
        Ok(version @ ..SIGNALS_VERSION) => {
            missing.push(format!("Landlock has only version {version}"))
        }
        Ok(_) => {}
        Err(cause) => missing.push(cause),
    }
    let probe = TcpListener::bind("127.0.0.1:0");
    if probe.as_ref().ok().and_then(|it| tcp_listener(it.local_addr().ok()?)).is_none() {
        missing
            .push("sock_diag finds no listener, so commands cannot reach their own servers".into());
    }
    missing
}

fn add_extensions(report: &mut Object, settings: &Settings) {
    report.put("plugins", &settings.plugins.iter().map(|it| &*it.name).collect::<Vec<_>>());
    let mut servers = report.list("mcp_servers");
    for server in settings.mcp_servers() {
        super::mcp::describe(&mut servers.object(), server, false);
    }
    drop(servers);
    let registry = crate::ext::skills::discover(settings);
    for (key, kind) in [("skills", SkillKind::Skill), ("commands", SkillKind::Command)] {
        let entries = registry.entries.iter().filter(|entry| entry.sort == kind);
        report.put(key, &entries.map(|entry| &*entry.name).collect::<Vec<_>>());
    }
}

fn add_guards(report: &mut Object, settings: &Settings) {
    let mut rules = report.list("rules");
    for rule in settings.rules.iter() {
        let effect = name_of(rule.kind, &RuleKind::NAMES);
        rules.object().put("effect", effect).put("rule", &rule.text).put("source", &rule.source);
    }
    drop(rules);
    let mut hooks = report.list("hooks");
    for hook in &settings.hooks {
        let mut entry = hooks.object();
        entry.put("event", name_of(hook.when, &hooks::HookEvent::NAMES));
        entry.put("command", &hook.command).put("of_project", &hook.of_project);
    }
    drop(hooks);
    let trust = match settings.trust {
        Trust::NotNeeded => "not needed",
        Trust::Given(_) => "trusted",
        Trust::Undecided => "undecided",
        Trust::Lapsed => "lapsed",
        Trust::Declined => "declined",
    };
    let mut policies = report.put("trust", trust).list("system_policy");
    for policy in &settings.policies {
        policies
            .object()
            .put("file", &policy.file)
            .put("max_mode", &policy.max_mode.map(Mode::name))
            .put("sandbox", policy.sandbox.name())
            .put("require_journal", &policy.require_journal)
            .put("keep_sessions", &policy.keep_sessions)
            .put("allowed_hosts", &policy.allowed_hosts);
    }
}
