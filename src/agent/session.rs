//! An open session as any thread may hold it: its settings at one moment, and what all who work
//! for it share. Whatever reads the disk here never runs on the dispatcher.

use crate::api::{
    ClientCapabilities, CommandError, HostTool, Kind, Profile, SessionId, Skill, SkillKind,
    SkillRegistry,
};
use crate::base::cancel::Cancel;
use crate::base::lock;
use crate::base::text::clip;
use crate::config::model::Model;
use crate::config::rule::RuleKind;
use crate::config::{Mode, Sandbox, Settings};
use crate::engine::budget::Spending;
use crate::engine::dispatcher::Note;
use crate::engine::link::Role;
use crate::engine::outbox::Outbox;
use crate::engine::queue::Inbox;
use crate::engine::team::{self, Team};
use crate::ext::mcp::McpClients;
use crate::ext::worktree::Worktree;
use crate::journal::views::history::ContextUsage;
use crate::journal::writer::JournalWriter;
use crate::message::Part;
use crate::policy::rules::Rules;
use crate::policy::secrets::Secrets;
use crate::policy::{Policy, sandbox};
use crate::tools::ToolEnv;
use crate::tools::external::ExternalTool;
use crate::tools::output::Spill;
use crate::tools::registry::{Offer, Situation};
use crate::tools::shell::background::Jobs;
use crate::workspace::repository_root;
use crate::workspace::scope::Scope;
use crossbeam_channel::Sender;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

#[derive(Clone)]
pub struct SessionHandle {
    pub config: ResolvedConfig,
    pub shared: Arc<SessionShared>,
}

/// A session's settings, with what is worked out from them once.
#[derive(Clone)]
pub struct ResolvedConfig {
    pub settings: Arc<Settings>,
    pub rules: Arc<Rules>,
    pub secrets: Arc<Secrets>,
    pub library: Arc<SkillRegistry>,
    warnings: Arc<[String]>,
}

/// Dropping it ends the session's processes, which may wait.
pub struct SessionShared {
    pub id: SessionId,
    pub journal: Arc<JournalWriter>,
    /// Cancelled when the engine stops, for views that wait.
    pub closing: Cancel,
    pub mcp: Arc<McpClients>,
    pub(crate) capabilities: ClientCapabilities,
    /// One for all, so that a change holds from the next call on and no subagent can do more.
    pub(crate) policy: Arc<Mutex<Policy>>,
    pub(crate) spending: Mutex<Spending>,
    /// Of the main conversation, as of its last record.
    pub(crate) gauge: Mutex<ContextUsage>,
    pub(crate) inbox: Arc<Inbox>,
    pub(crate) goal_lock: Mutex<()>,
    pub(crate) team: Mutex<Team>,
    pub(crate) host_tools: Mutex<Vec<Arc<HostTool>>>,
    pub(crate) jobs: Arc<Jobs>,
    pub(crate) spill: Arc<Spill>,
    /// The private temporary folder of confined commands, made when first needed.
    pub(crate) temp: PathBuf,
    /// The running turn's checkpoint, on which supervisors note when their commands ended.
    pub(crate) witness: Mutex<Option<PathBuf>>,
    pub(crate) worktree: Option<Worktree>,
    pub(crate) outbox: Arc<Outbox>,
    pub(crate) notes: Sender<Note>,
}

impl ResolvedConfig {
    /// Fails if the settings ask for what cannot be had here.
    pub fn new(settings: Arc<Settings>) -> Result<Self, String> {
        let library = SkillRegistry::discover(&settings);
        let mut warnings = [&settings.warnings[..], &library.warnings].concat();
        if settings.sandbox() != Sandbox::Off {
            warnings.extend(sandbox::warnings(&settings, sandbox::require(&settings)?));
        }
        crate::tools::registry::check_names(settings.tools.as_deref().unwrap_or_default())?;
        Ok(Self {
            rules: Rules::of(&settings)?.into(),
            secrets: Secrets::of(&settings).into(),
            library: library.into(),
            warnings: warnings.into(),
            settings,
        })
    }
}

impl SessionHandle {
    pub fn mode(&self) -> Mode {
        lock(&self.shared.policy).mode
    }

    pub(crate) fn sign(&self) -> Result<(), String> {
        crate::engine::signing::sign(&self.config.settings, &self.shared.journal)
    }

    /// Its cost takes in what subagents have cost since the session was opened.
    pub fn context_usage(&self) -> ContextUsage {
        let mut gauge = *lock(&self.shared.gauge);
        gauge.cost_usd += lock(&self.shared.spending).agents_usd;
        gauge
    }

    pub fn await_servers(&self) {
        let _ = self.shared.mcp.settle(&self.shared.closing);
    }

    pub fn profile(&self) -> Profile {
        self.profile_with(self.config.settings.model().map(|(model, _)| model))
    }

    pub(crate) fn profile_with(&self, mut model: Result<Model, String>) -> Profile {
        let ResolvedConfig { settings, secrets, library, warnings, .. } = &self.config;
        model.as_mut().err().into_iter().for_each(|message| secrets.mask(message));
        Profile {
            mode: self.mode(),
            notices: warnings.to_vec(),
            tools: self.tools(model.as_ref().ok(), &Role::Main).iter().map(Offer::spec).collect(),
            model,
            settings: settings.clone(),
            skills: library.clone(),
            servers: self.shared.mcp.list().clone(),
            repository: repository_root(settings.origin())
                .map(|root| root.to_string_lossy().into()),
        }
    }

    pub(crate) fn tools(&self, model: Option<&Model>, role: &Role) -> Vec<Offer> {
        let (ResolvedConfig { settings, rules, library, .. }, can) =
            (&self.config, self.shared.capabilities);
        let is_side = matches!(role, Role::Side { .. });
        let now = Situation {
            settings,
            model,
            mode: self.mode(),
            has_skills: library.skill_index().is_some(),
            may_spawn: !is_side && !settings.no_subagents && team::may_spawn(role),
            questions: can.questions && role.is_main(),
            plans: can.plans && role.is_main(),
            goals: can.goals && role.is_main(),
            has_goal: crate::engine::goal::active(self).is_some(),
        };
        let only_looks = now.mode == Mode::Plan || role.is_read_only();
        let can_run = |tool: &Arc<ExternalTool>| {
            (tool.nature.only_looks() || !only_looks)
                && rules.on_tool(RuleKind::Deny, &tool.spec.name).is_none()
        };
        let of_host = lock(&self.shared.host_tools).clone();
        let foreign = of_host
            .iter()
            .map(|it| ExternalTool::of_host(it))
            .chain(self.shared.mcp.tools())
            .filter(can_run);
        let all = now.select().into_iter().chain(foreign.map(Offer::Foreign));
        all.take(model.map_or(usize::MAX, |model| model.preset().max_tools)).collect()
    }

    pub(crate) fn bench(
        &self,
        model: Option<&Model>,
        jobs: &Arc<Jobs>,
        cancel: &Cancel,
    ) -> ToolEnv {
        let (ResolvedConfig { settings, rules, secrets, library, .. }, shared) =
            (self.config.clone(), &self.shared);
        let private = sandbox::private_paths(&settings);
        let skills = library.entries.iter().filter_map(Skill::folder);
        let skills = skills.filter(|folder| !private.iter().any(|own| own.starts_with(folder)));
        ToolEnv {
            scope: Scope {
                project: settings.project.clone(),
                added: settings.add_dirs.clone(),
                spill: shared.spill.folder.clone(),
                lent: Mutex::new(skills.map(Into::into).collect()),
            },
            private,
            settings,
            library,
            secrets,
            rules,
            policy: shared.policy.clone(),
            sandbox: Default::default(),
            temp: shared.temp.clone(),
            witness: lock(&shared.witness).clone(),
            spill: shared.spill.clone(),
            jobs: jobs.clone(),
            window: model.and_then(|model| model.context_window).into(),
            cancel: cancel.clone(),
        }
    }

    /// The skill or custom command that `/name` means. None if it is for an MCP server.
    fn invoked(&self, command: &str) -> Result<Option<&Skill>, String> {
        let name = command.strip_prefix('/');
        if name.is_some_and(|name| self.shared.mcp.list().may_have_prompt(name)) {
            return Ok(None);
        }
        let find = |sort| self.config.library.find(sort, name?);
        let entry = find(SkillKind::Skill).or_else(|| find(SkillKind::Command));
        entry.map(Some).ok_or_else(|| format!("unknown command: {}", clip(command, 200)))
    }

    pub(crate) fn check_invocation(&self, line: &str) -> Result<(), CommandError> {
        self.invoked(split(line).0).map(drop).map_err(CommandError::invalid)
    }

    /// What the model is given for `/name arguments`.
    pub(crate) fn expand(&self, line: &str, cancel: &Cancel) -> Result<Vec<Part>, String> {
        let (command, arguments) = split(line);
        match self.invoked(command)? {
            Some(entry) => Ok(vec![Part::Text(entry.expand(arguments)?)]),
            None => self.shared.mcp.expand(&command[1..], arguments, cancel),
        }
    }
}

fn split(line: &str) -> (&str, &str) {
    line.trim().split_once(char::is_whitespace).unwrap_or((line.trim(), ""))
}

impl Drop for SessionShared {
    fn drop(&mut self) {
        self.jobs.stop_all();
        self.mcp.close(None);
        let _ = std::fs::remove_dir_all(&self.temp);
        if let Some(kept) = self.worktree.take().and_then(Worktree::close) {
            self.outbox.push(Some(&self.id), Kind::Notice(kept));
        }
    }
}
