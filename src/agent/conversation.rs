//! A conversation is what an agent owns between turns. It moves to the worker for a turn and back,
//! so it has one owner at a time and no lock.

use crate::base::cancel::Cancel;
use crate::config::Settings;
use crate::config::catalog::ModelInfo;
use crate::config::model::Model;
use crate::gate::Gate;
use crate::journal::Journal;
use crate::provider::Client;
use crate::tools::shell::background::Jobs;
use std::sync::Arc;
use std::time::Duration;

/// A server that does not answer a request for its models must not hold the turn up for long.
const LIST_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Conversation {
    pub journal: Journal,
    pub(super) client: Option<Client>,
    /// The provider's list of models, once it has been asked for.
    listed: Option<Vec<ModelInfo>>,
    /// A model's origin, and the window that an overflow showed it to have.
    pub(super) learned_window: Option<(String, u64)>,
    /// The server cuts requests to this window without a word.
    pub(super) loaded_window: Option<u64>,
    /// A turn asks for the loaded model's window at its start and, if need be, after one reply.
    window_questions_left: u8,
    /// The provider has refused these tools' schemas.
    pub(super) refused_tools: Vec<String>,
    pub(super) jobs: Arc<Jobs>,
    /// The warnings already given, which later turns do not repeat.
    pub(super) warned: Vec<String>,
}

impl Conversation {
    pub fn new(journal: Journal, jobs: Arc<Jobs>) -> Self {
        Self {
            journal,
            client: None,
            listed: None,
            learned_window: None,
            loaded_window: None,
            window_questions_left: 0,
            refused_tools: Vec::new(),
            jobs,
            warned: Vec::new(),
        }
    }

    /// Returns the conversation of the subagent `name`. A subagent with the same model inherits all
    /// that has been learnt about that model.
    pub fn child(&self, journal: Journal, settings: &Settings, name: &str) -> Result<Self, String> {
        let mut child = Self::new(journal, Arc::default());
        let model = child.connect(settings)?;
        if let Some(client) = &mut child.client {
            client.speak_for(name);
        }
        if let Some(own) = self.journal.history().setup.as_ref().map(|setup| &setup.model)
            && own.origin() == model.origin()
        {
            child.listed.clone_from(&self.listed);
            child.learned_window = own.context_window.map(|window| (own.origin(), window));
        }
        Ok(child)
    }

    /// Returns the model that these settings name, with all that has been learnt about it. The
    /// connection is kept if the endpoint is the same.
    pub fn connect(&mut self, settings: &Settings) -> Result<Model, String> {
        let (mut model, endpoint) = settings.model()?;
        if self.client.as_ref().is_none_or(|client| !client.leads_to(&endpoint, &model.id)) {
            self.client = Some(Client::new(endpoint, &model.id, settings.idle_timeout)?);
            self.listed = None;
            self.refused_tools.clear();
        }
        model.learn(self.listed.as_deref().unwrap_or_default());
        let recorded = self.journal.history().setup.as_ref().map(|setup| &setup.model);
        let recorded =
            recorded.filter(|old| old.origin() == model.origin() && old.base_url == model.base_url);
        let learned = self.learned_window.as_ref().filter(|(origin, _)| *origin == model.origin());
        let known = learned.map(|(_, window)| *window).or(model.context_window);
        model.context_window = known.or(recorded.and_then(|old| old.context_window));
        model.parameters = model.parameters.or(recorded.and_then(|old| old.parameters));
        if let Some((dialect, old)) =
            model.dialect.as_mut().zip(recorded.and_then(|old| old.dialect.as_ref()))
        {
            dialect.marks_blocks |= old.marks_blocks;
        }
        Ok(model)
    }

    /// Asks a server that cuts prompts in silence for its window, unless it has said so this turn.
    /// It can say only once it has loaded the model.
    pub(super) fn ask_for_window(
        &mut self,
        model: &Model,
        gate: &Gate,
        cancel: &Cancel,
    ) -> Option<u64> {
        let path = model.preset().loaded_models;
        if path.is_empty() || self.window_questions_left == 0 {
            return None;
        }
        let timeout = LIST_TIMEOUT.min(gate.settings.idle_timeout);
        let window = self.client.as_mut()?.loaded_window(path, &model.id, gate, timeout, cancel);
        self.window_questions_left =
            if window.is_some() { 0 } else { self.window_questions_left - 1 };
        self.loaded_window = window;
        window
    }

    /// Connects, and asks the provider once for the facts about the model that the turn lacks.
    pub(super) fn connect_and_ask(
        &mut self,
        gate: &Gate,
        cancel: &Cancel,
    ) -> Result<Model, String> {
        let settings = &gate.settings;
        let mut model = self.connect(settings)?;
        let lacks_window = model.context_window.is_none() && model.preset().lists_windows;
        let lacks_price = model.price.is_none() && settings.max_budget_usd.is_some();
        let lacks_efforts = model.effort.is_some()
            && model.preset().lists_efforts
            && model.dialect.as_ref().is_some_and(|it| it.efforts.is_none());
        let lacks_size = model.parameters.is_none()
            && model.preset().lists_sizes
            && settings.guided.is_none()
            && settings.coaches(&model);
        if (lacks_window || lacks_price || lacks_efforts || lacks_size)
            && self.listed.is_none()
            && let Some(client) = &mut self.client
        {
            // Many servers have no list, and the turn can do without one.
            let timeout = LIST_TIMEOUT.min(settings.idle_timeout);
            let listed = client.list_models(gate, timeout, cancel).unwrap_or_default();
            model.learn(&listed);
            if cancel.check().is_ok() {
                self.listed = Some(listed);
            }
        }
        self.loaded_window = None;
        self.window_questions_left = 2;
        if let Some(window) = self.ask_for_window(&model, gate, cancel) {
            let given = settings.model()?.0.context_window;
            model.context_window = Some(window.min(given.unwrap_or(u64::MAX)));
        }
        Ok(model)
    }
}
