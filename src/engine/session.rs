//! What a conversation owns between turns. It moves to the worker for a turn and back, so it has
//! one owner at a time and no lock.

use super::replay::Replay;
use crate::base::cancel::Cancel;
use crate::config::Settings;
use crate::config::catalog::ModelInfo;
use crate::config::model::Model;
use crate::journal::Journal;
use crate::provider::Client;
use crate::tools::shell::background::Jobs;
use std::sync::Arc;
use std::time::Duration;

/// A server that does not answer a request for its models must not hold the turn up for long.
const LIST_PATIENCE: Duration = Duration::from_secs(5);

pub struct Session {
    pub journal: Journal,
    pub client: Option<Client>,
    /// The provider's list of models, once it has been asked for.
    pub listed: Option<Vec<ModelInfo>>,
    /// A model's origin, and the window that an overflow showed it to have.
    pub learned_window: Option<(String, u64)>,
    pub jobs: Arc<Jobs>,
    /// Warnings already given, which later turns do not repeat.
    pub warned: Vec<String>,
    /// How many turns in a row have gone on with the goal and called no tool.
    pub idle_turns: u32,
    pub replay: Option<Box<Replay>>,
}

impl Session {
    pub fn new(journal: Journal, jobs: Arc<Jobs>) -> Self {
        let (client, listed, learned_window, warned) = Default::default();
        Self { journal, client, listed, learned_window, jobs, warned, idle_turns: 0, replay: None }
    }

    /// The model that these settings name, with all that the session has learnt about it. The
    /// connection is kept if it leads to the same place.
    pub fn connect(&mut self, settings: &Settings) -> Result<Model, String> {
        let (mut model, endpoint) = settings.model()?;
        if self.client.as_ref().is_none_or(|client| !client.leads_to(&endpoint, &model.id)) {
            (self.client, self.listed) =
                (Some(Client::new(endpoint, &model.id, settings.idle_timeout)?), None);
        }
        model.learn(self.listed.as_deref().unwrap_or_default());
        let recorded = self.journal.history().setup.as_ref().map(|setup| &setup.model);
        let recorded =
            recorded.filter(|old| old.origin() == model.origin() && old.base_url == model.base_url);
        let learned = self.learned_window.as_ref().filter(|(origin, _)| *origin == model.origin());
        model.context_window = learned
            .map(|(_, window)| *window)
            .or(model.context_window)
            .or(recorded.and_then(|old| old.context_window));
        Ok(model)
    }

    /// Like [`Session::connect`], but asks the provider, once, for what the turn needs and lacks.
    pub fn connect_and_ask(
        &mut self,
        settings: &Settings,
        cancel: &Cancel,
    ) -> Result<Model, String> {
        let mut model = self.connect(settings)?;
        let lacks_window = model.context_window.is_none() && model.preset().lists_windows;
        let lacks_price = model.price.is_none() && settings.max_budget_usd.is_some();
        if let (Some(client), None, true) =
            (&mut self.client, &self.listed, lacks_window || lacks_price)
        {
            // Many servers have no list, and the turn can do without one.
            let listed = client
                .list_models(LIST_PATIENCE.min(settings.idle_timeout), cancel)
                .unwrap_or_default();
            model.learn(&listed);
            self.listed = Some(listed).filter(|_| cancel.check().is_ok());
        }
        Ok(model)
    }
}
