//! Holds the inputs that wait for a session's running turn to end.

use crate::agent::link::inbox;
use crate::api::{CommandError, Input, QueueOp, QueuePosition, Waiting};
use crate::policy::secrets::Secrets;

#[derive(Default)]
pub struct Queue {
    /// Each input comes with its text as clients are shown it.
    inputs: Vec<(Input, Waiting)>,
    /// The ticket of the message that has interrupted the turn, which nothing may overtake.
    promoted: Option<u64>,
}

impl Queue {
    pub fn check_room(&self, new: &Input) -> Result<(), CommandError> {
        inbox::check_room(&mut self.inputs.iter().map(|(input, _)| input), new)
    }

    pub fn insert(&mut self, at: usize, input: Input, secrets: &Secrets) {
        let mut text = input.message.shown();
        secrets.mask(&mut text);
        let waiting = Waiting { ticket: input.ticket, text: text.into() };
        self.inputs.insert(at.min(self.inputs.len()), (input, waiting));
    }

    pub fn promote(&mut self, input: Input, secrets: &Secrets) {
        self.promoted = Some(input.ticket);
        self.insert(0, input, secrets);
    }

    /// Puts back, at the front, the steered messages that their turn did not read.
    pub fn take_back(&mut self, unread: Vec<Input>, secrets: &Secrets) {
        let head = self.inputs.first().map(|(input, _)| input.ticket);
        let at = usize::from(self.promoted.take().is_some_and(|ticket| Some(ticket) == head));
        for input in unread.into_iter().rev() {
            self.insert(at, input, secrets);
        }
    }

    pub fn pop(&mut self) -> Option<Input> {
        if self.inputs.is_empty() { None } else { Some(self.inputs.remove(0).0) }
    }

    /// Removes the input that `op` is about, if all the positions that `op` names exist.
    pub fn take_for(&mut self, op: QueueOp) -> Option<(usize, Input)> {
        let length = self.inputs.len();
        let at = match op {
            QueueOp::Move { from, to } => place(to, length).and(place(from, length))?,
            QueueOp::Steer(spot) | QueueOp::Promote(spot) | QueueOp::Remove(spot) => match spot {
                QueuePosition::Index(index) => place(index, length)?,
                QueuePosition::Ticket(ticket) => {
                    self.inputs.iter().position(|it| it.0.ticket == ticket)?
                }
            },
        };
        Some((at, self.inputs.remove(at).0))
    }

    /// Says where to insert an input for it to have this index.
    pub fn place_for(&self, index: i64) -> Option<usize> {
        place(index, self.inputs.len() + 1)
    }

    pub fn waiting(&self) -> Vec<Waiting> {
        self.inputs.iter().map(|(_, waiting)| waiting.clone()).collect()
    }
}

fn place(index: i64, length: usize) -> Option<usize> {
    let from_head = if index < 0 { index + length as i64 } else { index };
    usize::try_from(from_head).ok().filter(|at| *at < length)
}
