//! What clients may read of an open session, even while a turn is running. Each view reads the
//! disk, so it runs as a job.

use super::desk::Desk;
use super::link::Role;
use crate::base::text::clip;
use crate::journal::standing::AgentRun;
use crate::journal::store::Store;
use crate::journal::transcript::{Item, Transcript, Window};
use crate::journal::tree::Place;
use crate::message::{Block, estimate_tokens};
use crate::tools::catalog::Offer;

/// Estimates, in tokens, of what the next request would hold.
pub struct Breakdown {
    /// Each section of the system prompt, by its source.
    pub sections: Vec<(String, u64)>,
    pub tools: u64,
    pub messages: u64,
    pub window: Option<u64>,
    /// The size at which the context is compacted.
    pub limit: Option<u64>,
}

impl Breakdown {
    pub fn total(&self) -> u64 {
        self.sections.iter().map(|(_, tokens)| tokens).sum::<u64>() + self.tools + self.messages
    }
}

impl Desk {
    /// None until the session's first record.
    pub(super) fn store(&self) -> Result<Option<&Store>, String> {
        let ledger = &self.shared.ledger;
        let store =
            ledger.store.as_ref().ok_or("an ephemeral session keeps no record to look back on")?;
        Ok(ledger.head().map(|_| store))
    }

    pub fn transcript(&self, window: Window) -> Result<Transcript, String> {
        self.store()?.map_or(Ok(Transcript::default()), |it| self.read(it, &self.shared.id, window))
    }

    /// Signed reasoning is saved as it came, and so is masked when it is shown.
    fn read(&self, store: &Store, id: &str, window: Window) -> Result<Transcript, String> {
        let mut transcript = Transcript::read(store, id, window)?;
        for entry in transcript.turns.iter_mut().flatten() {
            let Item::Reply(reply) = &mut entry.item else { continue };
            for block in &mut reply.blocks {
                if let Block::Reasoning(passage) = block {
                    self.ground.secrets.mask(&mut passage.text);
                }
            }
        }
        Ok(transcript)
    }

    pub fn places(&self) -> Result<Vec<Place>, String> {
        self.store()?.map_or(Ok(Vec::new()), |store| store.places(&self.shared.id))
    }

    pub fn agent(&self, path: &str) -> Result<(AgentRun, Transcript), String> {
        let run =
            self.shared.ledger.standing().agents.iter().rfind(|run| run.path == path).cloned();
        let run = run.ok_or_else(|| format!("unknown agent: {}", clip(path, 200)))?;
        let transcript = match self.store()?.filter(|store| store.path(&run.session).exists()) {
            Some(store) => self.read(store, &run.session, Window::LATEST)?,
            None => Transcript::default(),
        };
        Ok((run, transcript))
    }

    pub fn breakdown(&self) -> Result<Breakdown, String> {
        let (model, _) = self.ground.settings.model()?;
        let bench = self.bench(Some(&model), &self.shared.jobs, &Default::default());
        let tools = self.tools(Some(&model), &Role::Main);
        let sections = self.prompt(&model, &Role::Main, &tools, &bench, &[]).sections.into_iter();
        Ok(Breakdown {
            sections: sections.map(|it| (it.source, estimate_tokens(it.text.len()))).collect(),
            tools: estimate_tokens(tools.iter().map(Offer::spec).map(|tool| tool.bytes()).sum()),
            messages: self.gauge().in_messages,
            window: model.context_window,
            limit: model.context_limit(),
        })
    }
}
