//! An open session as any thread may hold it: its settings at one moment, and what all who work
//! for it share. Whatever reads the disk here never runs on the dispatcher.

use super::budget::Spending;
use super::command::{Abilities, SessionId};
use super::dispatcher::Note;
use super::event::{Kind, Profile, Refusal};
use super::link::Role;
use super::outbox::Outbox;
use super::queue::Inbox;
use super::team::{self, Team};
use crate::base::cancel::Cancel;
use crate::base::lock;
use crate::base::text::clip;
use crate::config::model::Model;
use crate::config::rule::Effect;
use crate::config::{Mode, Sandbox, Settings};
use crate::journal::history::Gauge;
use crate::journal::ledger::Ledger;
use crate::mcp::Hub;
use crate::message::Part;
use crate::policy::{Policy, rules::Rules, sandbox, secrets::Secrets};
use crate::tools::Bench;
use crate::tools::catalog::{Offer, Situation};
use crate::tools::foreign::Foreign;
use crate::tools::jobs::Jobs;
use crate::tools::output::Spill;
use crate::workspace::library::{Entry, Library, Sort};
use crate::workspace::repository_root;
use crate::workspace::scope::Scope;
use crate::workspace::worktree::Worktree;
use crossbeam_channel::Sender;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

#[derive(Clone)]
pub struct Desk {
    pub ground: Ground,
    pub shared: Arc<Shared>,
}

/// A session's settings, with what is worked out from them once.
#[derive(Clone)]
pub struct Ground {
    pub settings: Arc<Settings>,
    pub rules: Arc<Rules>,
    pub secrets: Arc<Secrets>,
    pub library: Arc<Library>,
    warnings: Arc<[String]>,
}

/// Dropping it ends the session's processes, which may wait.
pub struct Shared {
    pub id: SessionId,
    pub ledger: Arc<Ledger>,
    /// Cancelled when the engine stops, for views that wait.
    pub closing: Cancel,
    pub mcp: Arc<Hub>,
    pub(super) abilities: Abilities,
    /// One for all, so that a change holds from the next call on and no subagent can do more.
    pub(super) policy: Arc<Mutex<Policy>>,
    pub(super) spending: Mutex<Spending>,
    /// Of the main conversation, as of its last record.
    pub(super) gauge: Mutex<Gauge>,
    pub(super) inbox: Arc<Inbox>,
    pub(super) goal_lock: Mutex<()>,
    pub(super) team: Mutex<Team>,
    pub(super) host_tools: Mutex<Vec<Arc<Foreign>>>,
    pub(super) jobs: Arc<Jobs>,
    pub(super) spill: Arc<Spill>,
    /// The private temporary folder of confined commands, made when first needed.
    pub(super) temp: PathBuf,
    /// The running turn's checkpoint, on which supervisors note when their commands ended.
    pub(super) witness: Mutex<Option<PathBuf>>,
    pub(super) worktree: Option<Worktree>,
    pub(super) outbox: Arc<Outbox>,
    pub(super) notes: Sender<Note>,
}

impl Ground {
    /// Fails if the settings ask for what cannot be had here.
    pub fn new(settings: Arc<Settings>) -> Result<Self, String> {
        let library = Library::discover(&settings);
        let mut warnings = [&settings.warnings[..], &library.warnings].concat();
        if settings.sandbox() != Sandbox::Off {
            warnings.extend(sandbox::warnings(&settings, sandbox::require(&settings)?));
        }
        crate::tools::catalog::check_names(settings.tools.as_deref().unwrap_or_default())?;
        Ok(Self {
            rules: Rules::of(&settings)?.into(),
            secrets: Secrets::of(&settings).into(),
            library: library.into(),
            warnings: warnings.into(),
            settings,
        })
    }
}

impl Desk {
    pub fn mode(&self) -> Mode {
        lock(&self.shared.policy).mode
    }

    pub(super) fn sign(&self) -> Result<(), String> {
        super::signing::sign(&self.ground.settings, &self.shared.ledger)
    }

    /// Its cost takes in what subagents have cost since the session was opened.
    pub fn gauge(&self) -> Gauge {
        let mut gauge = *lock(&self.shared.gauge);
        gauge.cost_usd += lock(&self.shared.spending).agents_usd;
        gauge
    }

    pub fn profile(&self) -> Profile {
        self.profile_with(self.ground.settings.model().map(|(model, _)| model))
    }

    pub(super) fn profile_with(&self, mut model: Result<Model, String>) -> Profile {
        let Ground { settings, secrets, library, warnings, .. } = &self.ground;
        model.as_mut().err().into_iter().for_each(|message| secrets.mask(message));
        Profile {
            mode: self.mode(),
            notices: warnings.to_vec(),
            tools: self.tools(model.as_ref().ok(), &Role::Main).iter().map(Offer::spec).collect(),
            model,
            settings: settings.clone(),
            library: library.clone(),
            mcp: self.shared.mcp.clone(),
            repository: repository_root(settings.origin())
                .map(|root| root.to_string_lossy().into()),
        }
    }

    pub(super) fn tools(&self, model: Option<&Model>, role: &Role) -> Vec<Offer> {
        let (Ground { settings, rules, library, .. }, can) = (&self.ground, self.shared.abilities);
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
            has_goal: super::goal::active(self).is_some(),
        };
        let only_looks = now.mode == Mode::Plan || role.is_read_only();
        let can_run = |tool: &Arc<Foreign>| {
            (tool.nature.only_looks() || !only_looks)
                && rules.on_tool(Effect::Deny, &tool.spec.name).is_none()
        };
        let of_host = lock(&self.shared.host_tools).clone();
        let foreign = of_host.into_iter().chain(self.shared.mcp.tools()).filter(can_run);
        let all = now.select().into_iter().chain(foreign.map(Offer::Foreign));
        all.take(model.map_or(usize::MAX, |model| model.preset().max_tools)).collect()
    }

    pub(super) fn bench(&self, model: Option<&Model>, jobs: &Arc<Jobs>, cancel: &Cancel) -> Bench {
        let (Ground { settings, rules, secrets, library, .. }, shared) =
            (self.ground.clone(), &self.shared);
        let private = sandbox::private_paths(&settings);
        let skills = library.entries.iter().filter_map(Entry::folder);
        let skills = skills.filter(|folder| !private.iter().any(|own| own.starts_with(folder)));
        Bench {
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
    fn invoked(&self, command: &str) -> Result<Option<&Entry>, String> {
        let name = command.strip_prefix('/');
        if name.is_some_and(|name| self.shared.mcp.may_have_prompt(name)) {
            return Ok(None);
        }
        let find = |sort| self.ground.library.find(sort, name?);
        let entry = find(Sort::Skill).or_else(|| find(Sort::Command));
        entry.map(Some).ok_or_else(|| format!("unknown command: {}", clip(command, 200)))
    }

    pub(super) fn check_invocation(&self, line: &str) -> Result<(), Refusal> {
        self.invoked(split(line).0).map(drop).map_err(Refusal::invalid)
    }

    /// What the model is given for `/name arguments`.
    pub(super) fn expand(&self, line: &str, cancel: &Cancel) -> Result<Vec<Part>, String> {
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

impl Drop for Shared {
    fn drop(&mut self) {
        self.jobs.stop_all();
        self.mcp.close(None);
        let _ = std::fs::remove_dir_all(&self.temp);
        if let Some(kept) = self.worktree.take().and_then(Worktree::close) {
            self.outbox.push(Some(&self.id), Kind::Notice(kept));
        }
    }
}
