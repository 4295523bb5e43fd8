//! A user's message entering the conversation: expanded, masked, passed by the hooks, recorded.

use super::turn::Turn;
use crate::api::{Ending, Fault, Input, Kind, Task};
use crate::base::lock;
use crate::journal::record::Record;
use crate::message::{Message, Part, UserMessage};
use crate::workspace::scope::real_path;
use std::path::Path;

impl Turn<'_> {
    pub(crate) fn accept(&mut self, input: Input, steered: bool) -> Result<(), Ending> {
        let mut message = match self.admit(&input) {
            Err(interrupted @ Ending::Interrupted(_)) => {
                if steered {
                    self.link.inbox.put_back(input);
                } else {
                    let text = "the turn ended before it took its message; send that again";
                    self.link.emit(Kind::Notice(text.into()));
                }
                return Err(interrupted);
            }
            other => other?,
        };
        self.brief(&mut message)?;
        let seq = self.record_at(Record::User(message.clone()))?;
        if !message.automatic {
            let (question, ticket) = (message.shown(), input.ticket);
            self.link.emit(Kind::Heard { ticket, seq, message: message.into(), steered });
            self.recall(&question)?;
        }
        Ok(())
    }

    fn admit(&mut self, input: &Input) -> Result<UserMessage, Ending> {
        let mut message = input.message.clone();
        if input.task == Task::Invocation {
            let line = message.shown();
            let body = self.link.expand(&line, &self.link.cancel);
            self.link.cancel.check()?;
            message.parts.retain(|part| part.media().is_some());
            message.parts.splice(..0, body.map_err(|cause| Ending::Failed(Fault::Blocked, cause))?);
            message.typed = Some(line);
        }
        self.attach_files(&mut message);
        let texts = message.parts.iter_mut().filter_map(Part::text_mut);
        texts.chain(&mut message.typed).for_each(|text| self.bench.secrets.mask(text));
        if self.link.role.is_main() && !message.automatic {
            self.guard_prompt(&message.shown())?;
        }
        Ok(message)
    }

    /// The model is told where the files are, and may read them there.
    fn attach_files(&self, message: &mut UserMessage) {
        if message.files.is_empty() {
            return;
        }
        let mut lines = String::new();
        for file in &mut message.files {
            let path = self.bench.scope.project.join(&*file);
            let real = real_path(&path).unwrap_or(path);
            let name = Path::new(file).file_name().unwrap_or_default().display().to_string();
            *file = real.to_string_lossy().into();
            lines += &format!("\n[Attached file \"{name}\" is saved at: {file}]");
            lock(&self.bench.scope.lent).push(real);
        }
        message.typed = Some(message.shown());
        message.parts.push(Part::Text(lines));
    }

    /// A message that a hook blocks is lost to the turn, which goes on without it.
    pub(crate) fn hear_steering(&mut self) -> Result<(), Ending> {
        while let Some(input) = self.link.inbox.take_first() {
            match self.accept(input, true) {
                Err(Ending::Failed(Fault::Blocked, cause)) => self.link.emit(Kind::Notice(cause)),
                other => other?,
            }
        }
        Ok(())
    }

    /// Goes on from the history as it is: with the calls that never ran, or else with a nudge,
    /// since no API goes on from the model's own answer.
    pub(crate) fn take_up_again(&mut self) -> Result<(), Ending> {
        self.run_calls(false)?;
        match self.history().messages.last() {
            Some(Message::Reply(_)) => self.tell("[Continue.]".into()),
            _ => Ok(()),
        }
    }
}
