//! A running turn, as the loop's steps and the extensions see it.

use super::conversation::Conversation;
use super::extension::TurnResult;
use super::handle::AgentHandle;
use super::model::encoder::{Body, Encoder};
use super::session::SessionHandle;
use crate::api::{Ending, Kind, Summary};
use crate::base::lock;
use crate::config::Settings;
use crate::config::model::{Model, SCRIPT};
use crate::gate::effect::process::Streams;
use crate::journal::Journal;
use crate::journal::record::{Record, RequestSettings};
use crate::journal::views::history::History;
use crate::journal::views::payloads::Purpose;
use crate::message::{Reply, ToolSpec, UserMessage};
use crate::provider::schemas;
use crate::tools::ToolEnv;
use crate::tools::registry::OfferedTool;
use crate::workspace::instructions::EnteredFolders;
use std::sync::{Arc, Mutex};

pub struct TurnContext<'a> {
    pub agent: &'a AgentHandle,
    pub env: Arc<ToolEnv>,
    pub summary: Summary,
    /// Treadle started the turn by itself, and not on a message of the user's.
    pub is_automatic: bool,
    pub(super) conversation: &'a mut Conversation,
    pub(super) tools: Vec<OfferedTool>,
    /// A call that may change something has run.
    pub(super) has_acted: bool,
    pub(super) entered: EnteredFolders,
    encoder: Encoder,
}

impl<'a> TurnContext<'a> {
    /// Returns a turn that has no tools yet.
    pub fn new(conversation: &'a mut Conversation, agent: &'a AgentHandle) -> Self {
        let shared = &agent.session.shared;
        let outbox = shared.engine.outbox.clone();
        let id = shared.id.clone();
        let env = ToolEnv {
            gate: agent.session.gate(),
            spill: shared.spill.clone(),
            jobs: conversation.jobs.clone(),
            window: Mutex::default(),
            cancel: agent.cancel.clone(),
            may_escalate: agent.session.may_escalate(),
            streams: if shared.capabilities.separate_streams {
                Streams::Separate
            } else {
                Streams::Joined
            },
            notify: Arc::new(move |text| outbox.push(Some(&id), Kind::Notice(text))),
        };
        lock(&env.scope.extra_readable)
            .extend(conversation.journal.history().attached.iter().map(Into::into));
        Self {
            agent,
            env: env.into(),
            summary: Summary::default(),
            is_automatic: false,
            conversation,
            tools: Vec::new(),
            has_acted: false,
            entered: EnteredFolders::default(),
            encoder: Encoder::default(),
        }
    }

    pub fn choose_tools(&mut self, model: Option<&Model>) {
        *lock(&self.env.window) = model.and_then(|model| model.context_window);
        self.tools = self.session().tools(model, &self.agent.caller);
        let refused = &self.conversation.refused_tools;
        self.tools.retain(|tool| refused.iter().all(|name| name != tool.name()));
    }

    /// Returns the tools as a request to `model` declares them. A script refuses no schema.
    pub(super) fn tool_specs(&self, model: &Model) -> Vec<ToolSpec> {
        let spec = |tool: &OfferedTool| {
            let mut spec = tool.spec();
            if matches!(tool, OfferedTool::External(_)) && model.provider != SCRIPT {
                schemas::mend(&mut spec.parameters, model.api);
            }
            spec
        };
        self.tools.iter().map(spec).collect()
    }

    pub fn session(&self) -> &'a SessionHandle {
        &self.agent.session
    }

    pub fn settings(&self) -> &'a Settings {
        &self.agent.session.config.settings
    }

    /// Says whether this is a turn of the session's own agent.
    pub fn is_main(&self) -> bool {
        self.agent.caller.is_main()
    }

    pub fn has_acted(&self) -> bool {
        self.has_acted
    }

    pub fn conversation(&self) -> &Conversation {
        self.conversation
    }

    pub fn history(&self) -> &History {
        self.conversation.journal.history()
    }

    /// Replaces the conversation's history, as after a checkout.
    pub fn replace_history(&mut self, history: History) {
        self.conversation.journal = Journal::on(self.conversation.journal.writer.clone(), history);
        self.encoder = Encoder::default();
    }

    pub fn request_body(&mut self, purpose: Option<&Purpose>) -> Option<Body> {
        self.encoder.next(self.conversation.journal.history(), purpose)
    }

    pub fn request_settings(&self) -> TurnResult<&RequestSettings> {
        self.history().setup.as_deref().ok_or_else(no_model)
    }

    pub fn model(&self) -> TurnResult<&Model> {
        Ok(&self.request_settings()?.model)
    }

    pub fn emit(&self, kind: Kind) {
        self.agent.emit(kind);
    }

    pub fn warn_once(&mut self, warning: String) {
        if !self.conversation.warned.contains(&warning) {
            self.emit(Kind::Notice(warning.clone()));
            self.conversation.warned.push(warning);
        }
    }

    /// Adds a record to the agent's journal, and returns its `seq`.
    pub fn record(&mut self, record: Record) -> TurnResult<u64> {
        if let Record::Result(result) | Record::SideResult(result) = &record {
            for notice in &result.outcome.notices {
                self.warn_once(notice.clone());
            }
        }
        let seq = self.conversation.journal.record(record).map_err(Ending::journal_failure)?;
        if self.is_main() {
            *lock(&self.session().shared.context_usage) = self.history().context_usage();
        }
        Ok(seq)
    }

    /// Tells the user something that the journal keeps too.
    pub fn record_notice(&mut self, text: String) -> TurnResult {
        self.record(Record::Note { text: text.clone() })?;
        self.emit(Kind::Notice(text));
        Ok(())
    }

    /// Records a message to the model that comes from Treadle, and not from the user.
    pub fn inject_message(&mut self, mut text: String) -> TurnResult {
        self.env.secrets.mask(&mut text);
        self.record(Record::User(UserMessage::automatic(text))).map(drop)
    }

    /// Records the settings of later requests, unless they are those that the journal has.
    pub(super) fn record_settings(&mut self, settings: RequestSettings) -> TurnResult {
        *lock(&self.env.window) = settings.model.context_window;
        if self.history().setup.as_deref() != Some(&settings) {
            self.record(Record::Settings(settings.into()))?;
        }
        Ok(())
    }

    /// Chooses the tools again in the middle of a turn, because an extension's have changed.
    pub fn refresh_tools(&mut self) -> TurnResult {
        let settings = self.request_settings()?.clone();
        self.choose_tools(Some(&settings.model));
        let tools = self.tool_specs(&settings.model);
        self.record_settings(RequestSettings { tools, ..settings })
    }

    /// Ends the turn if the session's cost cap, or an extension's budget, is spent.
    pub fn check_budget(&self) -> TurnResult {
        let spent = lock(&self.session().shared.spending).usd;
        let is_capped =
            self.settings().max_budget_usd.is_some_and(|cap| spent > 0.0 && spent >= cap);
        if is_capped
            || self.session().extensions().any(|extension| extension.is_over_budget(self.agent))
        {
            return Err(Ending::OverBudget);
        }
        Ok(())
    }

    /// Counts a reply to a request of about `request_tokens`. Returns its cost, if that is known.
    pub fn spend(&self, reply: &Reply, request_tokens: u64) -> Option<f64> {
        let model = self.model().ok();
        lock(&self.session().shared.spending).add(reply, request_tokens, model, self.is_main())
    }
}

pub(super) fn no_model() -> Ending {
    Ending::setup_failure("no model is connected".into())
}
