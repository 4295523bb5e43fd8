//! The inputs that wait: in the queue for a session's running turn to end, and in an inbox for
//! that turn's next request.

use crate::api::{Busy, CommandError, ErrorKind, Input, QueueOp, QueuePosition, Waiting};
use crate::base::lock;
use crate::policy::secrets::Secrets;
use crossbeam_channel::{Receiver, Sender, bounded};
use std::sync::Mutex;

const MAX_MESSAGES: usize = 256;
pub const MAX_BYTES: usize = 32 << 20;

fn check_room(waiting: &mut dyn Iterator<Item = &Input>, new: &Input) -> Result<(), CommandError> {
    let sizes: Vec<_> = waiting.map(Input::bytes).collect();
    if sizes.len() >= MAX_MESSAGES || sizes.iter().sum::<usize>() + new.bytes() > MAX_BYTES {
        let advice =
            "the queue is full (256 messages or 32 MiB); send this again when a turn has ended";
        return Err(ErrorKind::Busy.because(advice));
    }
    Ok(())
}

#[derive(Default)]
pub struct Queue {
    /// Each with its text as clients are shown it.
    inputs: Vec<(Input, Waiting)>,
    /// The ticket of the message that has interrupted the turn, which nothing may overtake.
    promoted: Option<u64>,
}

impl Queue {
    pub fn check_room(&self, new: &Input) -> Result<(), CommandError> {
        check_room(&mut self.inputs.iter().map(|(input, _)| input), new)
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

    /// Steered messages that their turn did not read go first.
    pub fn take_back(&mut self, unread: Vec<Input>, secrets: &Secrets) {
        let head = self.inputs.first().map(|(input, _)| input.ticket);
        let at = usize::from(self.promoted.take().is_some_and(|ticket| Some(ticket) == head));
        unread.into_iter().rev().for_each(|input| self.insert(at, input, secrets));
    }

    pub fn pop(&mut self) -> Option<Input> {
        (!self.inputs.is_empty()).then(|| self.inputs.remove(0).0)
    }

    /// Takes out the input that an operation is about, if all of its places exist.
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

    /// Where to insert an input for it to have this index.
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

/// Shared by a turn and whoever sends to it. Its bell also rings when a subagent has ended.
pub struct Inbox {
    /// Whether the turn will still look, and what it will find.
    state: Mutex<(bool, Vec<Input>)>,
    clapper: Sender<()>,
    pub bell: Receiver<()>,
}

impl Default for Inbox {
    fn default() -> Self {
        let (clapper, bell) = bounded(1);
        Self { state: Mutex::default(), clapper, bell }
    }
}

impl Inbox {
    pub fn open(&self) {
        lock(&self.state).0 = true;
    }

    pub fn ring(&self) {
        let _ = self.clapper.try_send(());
    }

    /// An input that is refused comes back.
    pub fn put(&self, input: Input) -> Result<(), Box<(Input, CommandError)>> {
        let (is_open, inputs) = &mut *lock(&self.state);
        let room = match is_open {
            true => check_room(&mut inputs.iter(), &input),
            false => Err(ErrorKind::Idle.because("no turn is running")),
        };
        match room {
            Ok(()) => inputs.push(input),
            Err(refusal) => return Err((input, refusal).into()),
        }
        self.ring();
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.state).1.is_empty()
    }

    pub fn take_first(&self) -> Option<Input> {
        let inputs = &mut lock(&self.state).1;
        (!inputs.is_empty()).then(|| inputs.remove(0))
    }

    pub fn put_back(&self, input: Input) {
        lock(&self.state).1.insert(0, input);
    }

    /// Says whether the turn may end. If so, nothing more can join it.
    pub fn try_to_close(&self) -> bool {
        let (is_open, inputs) = &mut *lock(&self.state);
        *is_open = inputs.iter().any(|input| input.if_busy == Busy::Join);
        !*is_open
    }

    /// Returns what was not read.
    pub fn close(&self) -> Vec<Input> {
        std::mem::take(&mut *lock(&self.state)).1
    }
}
