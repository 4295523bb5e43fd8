//! Any thread may hold a handle on an open session: its settings at one moment, and the state that
//! its agents and jobs share. Whatever reads the disk here never runs on the dispatcher.

use super::budget::Spending;
use super::checkout::CheckoutState;
use super::extension::{Extension, Opening};
use super::link::EngineLink;
use super::link::inbox::Inbox;
use super::sandbox_gaps;
use super::toolset::Toolset;
use crate::api::{
    Cause, ClientCapabilities, ConfigChange, HostTool, Kind, Profile, ServerList, SessionId,
};
use crate::base::cancel::Cancel;
use crate::base::lock;
use crate::base::text::clip;
use crate::config::model::Model;
use crate::config::{Mode, Settings};
use crate::gate::{Caller, Gate, SessionGate, signing};
use crate::journal::store::new_id;
use crate::journal::views::history::ContextUsage;
use crate::journal::writer::JournalWriter;
use crate::policy::Policy;
use crate::policy::rules::Rules;
use crate::policy::secrets::Secrets;
use crate::sandbox::remove_session_folder;
use crate::tools::external::ExternalTool;
use crate::tools::output::Spill;
use crate::tools::registry::{self, OfferedTool};
use crate::tools::shell::background::Jobs;
use crate::workspace::repository_root;
use crate::workspace::scope::real_path;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::SystemTime;

#[derive(Clone)]
pub struct SessionHandle {
    pub config: ResolvedConfig,
    /// The client's own tools. A turn keeps those that there were at its start.
    pub host_tools: Arc<[Arc<HostTool>]>,
    pub shared: Arc<SessionShared>,
}

/// A session's settings, with what is worked out from them once.
#[derive(Clone)]
pub struct ResolvedConfig {
    pub settings: Arc<Settings>,
    pub secrets: Arc<Secrets>,
    rules: Arc<Rules>,
    pub warnings: Arc<[String]>,
}

/// The state that a session's handles share. Dropping it ends the session's processes and signs its
/// journal, which may wait.
pub struct SessionShared {
    pub id: SessionId,
    pub(super) opened: SystemTime,
    pub journal: Arc<JournalWriter>,
    pub gate: Arc<SessionGate>,
    pub capabilities: ClientCapabilities,
    /// The client answers requests.
    pub(super) answers: bool,
    /// The dispatcher has interrupted the running turn, for this cause.
    pub interrupted: Mutex<Option<Cause>>,
    pub engine: Arc<EngineLink>,
    /// The inbox of the session's own agent.
    pub inbox: Arc<Inbox>,
    pub jobs: Arc<Jobs>,
    pub spending: Mutex<Spending>,
    /// The main conversation's usage of its context, as of its last record.
    pub context_usage: Mutex<ContextUsage>,
    pub(super) checkout: OnceLock<CheckoutState>,
    extensions: Vec<(&'static str, Arc<dyn Extension>)>,
    pub(super) spill: Arc<Spill>,
    /// The settings that were adopted last, which say how to sign.
    pub(super) latest_settings: Mutex<Arc<Settings>>,
}

impl ResolvedConfig {
    /// Resolves the settings. It fails if they ask for what this machine cannot provide.
    pub fn new(settings: Arc<Settings>) -> Result<Self, String> {
        let mut warnings = settings.warnings.clone();
        warnings.extend(sandbox_gaps::warnings(&settings)?);
        registry::check_names(settings.tools.as_deref().unwrap_or_default())?;
        Ok(Self {
            rules: Rules::of(&settings)?.into(),
            secrets: Secrets::of(&settings).into(),
            warnings: warnings.into(),
            settings,
        })
    }
}

impl SessionHandle {
    /// Opens a session with the extensions of its table. They start nothing until they are told to.
    pub fn open(opening: &mut Opening, mode: Mode) -> Result<Self, String> {
        let mut extensions = Vec::new();
        for entry in opening.table {
            if let Some(extension) = (entry.open)(opening)? {
                extensions.push((entry.name, extension));
            }
        }
        let config = ResolvedConfig::new(opening.settings.clone())?;
        let settings = &config.settings;
        let journal = opening.journal.writer.clone();
        let temp = std::env::temp_dir().join(format!("treadle-{}", new_id()));
        let spill = match settings.home.state() {
            Ok(state) if !settings.ephemeral => state.join("output").join(&journal.id),
            _ => temp.with_extension("output"),
        };
        let spill = std::path::absolute(&spill).and_then(|path| real_path(&path)).unwrap_or(spill);
        let policy = Policy::new(mode, config.rules.clone());
        let shared = SessionShared {
            id: journal.id.as_str().into(),
            opened: SystemTime::now(),
            gate: SessionGate::new(journal.clone(), policy, spill.clone(), temp).into(),
            journal,
            capabilities: opening.request.capabilities,
            answers: opening.request.answers,
            interrupted: Mutex::default(),
            engine: opening.engine.clone(),
            inbox: Arc::default(),
            jobs: Arc::default(),
            spending: Mutex::default(),
            context_usage: opening.journal.history().context_usage().into(),
            checkout: OnceLock::new(),
            extensions,
            spill: Spill::new(spill, settings.ephemeral).into(),
            latest_settings: settings.clone().into(),
        };
        let host_tools = opening.request.host_tools.as_slice().into();
        let session = Self { config, host_tools, shared: shared.into() };
        for extension in session.extensions() {
            extension.configure(&session, None);
        }
        Ok(session)
    }

    /// Adopts new settings. Their rules hold from the next call, and the rest from the next turn.
    pub fn adopt(&mut self, config: ResolvedConfig, change: Option<&ConfigChange>) {
        self.shared.gate.set_rules(config.rules.clone());
        *lock(&self.shared.latest_settings) = config.settings.clone();
        self.config = config;
        for extension in self.extensions() {
            extension.configure(self, change);
            extension.start();
        }
    }

    pub fn extensions(&self) -> impl Iterator<Item = &Arc<dyn Extension>> {
        self.shared.extensions.iter().map(|(_, extension)| extension)
    }

    pub fn extension(&self, name: &str) -> Option<&Arc<dyn Extension>> {
        self.shared.extensions.iter().find(|(own, _)| *own == name).map(|(_, extension)| extension)
    }

    pub fn mode(&self) -> Mode {
        self.shared.gate.mode()
    }

    /// Says whether anybody could let a command leave the sandbox.
    pub fn may_escalate(&self) -> bool {
        let settings = &self.config.settings;
        settings.sandbox_required_by().is_none()
            && (settings.allow_escalation || self.shared.answers)
    }

    /// Sends an event without waiting for the client.
    pub fn emit(&self, kind: Kind) {
        self.shared.engine.outbox.push(Some(&self.shared.id), kind);
    }

    /// Returns the main conversation's usage, with what subagents have cost since the session
    /// opened.
    pub fn context_usage(&self) -> ContextUsage {
        let mut usage = *lock(&self.shared.context_usage);
        usage.cost_usd += lock(&self.shared.spending).agents_usd;
        usage
    }

    /// Waits until every extension knows its tools.
    pub fn settle(&self, cancel: &Cancel) {
        for extension in self.extensions() {
            extension.settle(cancel);
        }
    }

    pub fn await_servers(&self) {
        self.settle(&self.shared.engine.closing);
    }

    pub fn profile(&self) -> Profile {
        self.profile_with(self.config.settings.model().map(|(model, _)| model))
    }

    pub fn profile_with(&self, mut model: Result<Model, String>) -> Profile {
        let ResolvedConfig { settings, secrets, warnings, .. } = &self.config;
        if let Err(message) = &mut model {
            secrets.mask(message);
        }
        let tools = self.tools(model.as_ref().ok(), &Caller::Model);
        let mut profile = Profile {
            mode: self.mode(),
            notices: warnings.to_vec(),
            tools: tools.iter().map(OfferedTool::spec).collect(),
            model,
            settings: settings.clone(),
            skills: Arc::default(),
            servers: ServerList::default(),
            repository: repository_root(settings.origin())
                .map(|root| root.to_string_lossy().into()),
        };
        for extension in self.extensions() {
            extension.describe(&mut profile);
        }
        profile
    }

    pub fn tools(&self, model: Option<&Model>, caller: &Caller) -> Vec<OfferedTool> {
        let mut toolset = Toolset::new(&self.config.settings, model, caller, self.may_escalate());
        toolset.external.extend(self.host_tools.iter().map(|tool| ExternalTool::of_host(tool)));
        for extension in self.extensions() {
            extension.tools(self, &mut toolset);
        }
        toolset.finish(self.mode(), &self.shared.gate.rules())
    }

    pub fn gate(&self) -> Gate {
        let gate =
            Gate::new(&self.shared.gate, self.config.settings.clone(), self.config.secrets.clone());
        for folder in self.extensions().flat_map(|extension| extension.readable_folders()) {
            if !gate.private_paths().iter().any(|private| private.starts_with(&folder)) {
                lock(&gate.scope.extra_readable).push(folder);
            }
        }
        gate
    }

    /// Finds the extension that has the command of `/name arguments`, and splits the line.
    pub fn find_command<'a>(
        &self,
        line: &'a str,
    ) -> Result<(&dyn Extension, &'a str, &'a str), String> {
        let (command, arguments) =
            line.trim().split_once(char::is_whitespace).unwrap_or((line.trim(), ""));
        let find = |name| {
            Some((&**self.extensions().filter(|it| it.has_command(name)).last()?, name, arguments))
        };
        let found = command.strip_prefix('/').and_then(find);
        found.ok_or_else(|| format!("unknown command: {}", clip(command, 200)))
    }
}

impl Drop for SessionShared {
    fn drop(&mut self) {
        self.jobs.stop_all();
        remove_session_folder(&self.gate.temp);
        let mut notices: Vec<_> =
            self.extensions.iter().rev().filter_map(|(_, extension)| extension.close()).collect();
        if let Err(cause) = signing::sign(&lock(&self.latest_settings), &self.journal) {
            notices.push(cause);
        }
        for notice in notices {
            self.engine.outbox.push(Some(&self.id), Kind::Notice(notice));
        }
    }
}
