//! What clients may read of an open session, even while a turn is running. Each view reads the
//! disk, so it runs as a job.

use super::sessions;
use crate::agent::session::SessionHandle;
use crate::api::{Answer, Breakdown, CommandError, View};
use crate::base::text::clip;
use crate::engine::link::Role;
use crate::journal::store::Store;
use crate::journal::views::session_state::AgentRun;
use crate::journal::views::transcript::{Transcript, Window};
use crate::journal::views::tree::TreeNode;
use crate::message::estimate_tokens;
use crate::tools::registry::Offer;

impl SessionHandle {
    /// None until the session's first record.
    pub(crate) fn store(&self) -> Result<Option<&Store>, String> {
        let ledger = &self.shared.journal;
        let store =
            ledger.store.as_ref().ok_or("an ephemeral session keeps no record to look back on")?;
        Ok(ledger.head().map(|_| store))
    }

    pub fn transcript(&self, window: Window) -> Result<Transcript, String> {
        let Some(store) = self.store()? else { return Ok(Transcript::default()) };
        sessions::transcript(store, &self.shared.id, window, &self.config.secrets)
    }

    pub fn places(&self) -> Result<Vec<TreeNode>, String> {
        self.store()?.map_or(Ok(Vec::new()), |store| store.places(&self.shared.id))
    }

    pub fn agent(&self, path: &str) -> Result<(AgentRun, Transcript), String> {
        let run = self.shared.journal.state().agents.iter().rfind(|run| run.path == path).cloned();
        let run = run.ok_or_else(|| format!("unknown agent: {}", clip(path, 200)))?;
        let transcript = match self.store()?.filter(|store| store.path(&run.session).exists()) {
            Some(store) => {
                sessions::transcript(store, &run.session, Window::LATEST, &self.config.secrets)?
            }
            None => Transcript::default(),
        };
        Ok((run, transcript))
    }

    pub fn breakdown(&self) -> Result<Breakdown, String> {
        let (model, _) = self.config.settings.model()?;
        let bench = self.bench(Some(&model), &self.shared.jobs, &Default::default());
        let tools = self.tools(Some(&model), &Role::Main);
        let sections = self.prompt(&model, &Role::Main, &tools, &bench, &[]).sections.into_iter();
        Ok(Breakdown {
            sections: sections.map(|it| (it.source, estimate_tokens(it.text.len()))).collect(),
            tools: estimate_tokens(tools.iter().map(Offer::spec).map(|tool| tool.bytes()).sum()),
            messages: self.context_usage().in_messages,
            window: model.context_window,
            limit: model.context_limit(),
        })
    }
}

pub fn answer(session: &SessionHandle, view: View) -> Result<Answer, CommandError> {
    match view {
        View::Profile { await_servers } => {
            if await_servers {
                session.await_servers();
            }
            Ok(Answer::Profile(session.profile().into()))
        }
        View::Transcript(window) => Ok(Answer::Page(session.transcript(window)?.into())),
    }
}
