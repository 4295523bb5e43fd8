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
    pub(super) jobs: Arc<Jobs>,
    /// The warnings already given, which later turns do not repeat.
    pub(super) warned: Vec<String>,
}

impl Conversation {
    pub fn new(journal: Journal, jobs: Arc<Jobs>) -> Self {
        Self { journal, client: None, listed: None, learned_window: None, jobs, warned: Vec::new() }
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
        }
        model.learn(self.listed.as_deref().unwrap_or_default());
        let recorded = self.journal.history().setup.as_ref().map(|setup| &setup.model);
        let recorded =
            recorded.filter(|old| old.origin() == model.origin() && old.base_url == model.base_url);
        let learned = self.learned_window.as_ref().filter(|(origin, _)| *origin == model.origin());
        let known = learned.map(|(_, window)| *window).or(model.context_window);
        model.context_window = known.or(recorded.and_then(|old| old.context_window));
        Ok(model)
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
        if (lacks_window || lacks_price)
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
        Ok(model)
    }
}
