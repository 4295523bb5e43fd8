//! Automatic memory, where the user has turned it on: recall before a turn, and notes after it.
//! A failure here is told, and never fails the turn.

use super::turn::Turn;
use crate::api::{Ending, Kind};
use crate::ext::memory::{self, Memory};
use crate::journal::record::Purpose;
use crate::message::Message;

fn named(notes: Vec<(memory::Kind, String)>) -> Vec<(String, String)> {
    notes.into_iter().map(|(kind, name)| (kind.name().into(), name)).collect()
}

impl Turn<'_> {
    fn automatic_memory(&self) -> Option<Memory> {
        let settings = &self.link.config.settings;
        (settings.auto_memory && !settings.ephemeral && self.link.role.is_main())
            .then(|| Memory::of(settings))
    }

    pub(crate) fn recall(&mut self, question: &str) -> Result<(), Ending> {
        let Some(recalled) = self.automatic_memory().and_then(|it| it.recall_for(question)) else {
            return Ok(());
        };
        self.tell(recalled.text)?;
        self.link.emit(Kind::Recalled(named(recalled.notes)));
        Ok(())
    }

    pub(crate) fn remember(&mut self) -> Result<(), Ending> {
        let Some(memory) = self.automatic_memory() else { return Ok(()) };
        let last_asked =
            self.history().messages.iter().rev().enumerate().find_map(|(back, it)| match it {
                Message::User(user) if !user.automatic => Some((back + 1, user.shown())),
                _ => None,
            });
        let Some((recent, question)) = last_asked else { return Ok(()) };
        if let Err(cause) = memory.index_answer(&question, &self.summary.answer) {
            self.warn_once(cause);
        }
        if self.check_budget().is_ok()
            && let Some(notes) = self.ask_aside(Purpose::Memory { recent })?
        {
            self.summary.remembered = named(memory.save_extracted(&notes));
        }
        Ok(())
    }
}
