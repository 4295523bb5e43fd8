//! Holds the inputs that wait for a running turn's next request.

use crate::api::{Busy, CommandError, ErrorKind, Input};
use crate::base::lock;
use crossbeam_channel::{Receiver, Sender, bounded};
use std::sync::Mutex;

const MAX_MESSAGES: usize = 256;

/// Refuses a new input if the waiting ones leave no room for it.
pub fn check_room(
    waiting: &mut dyn Iterator<Item = &Input>,
    new: &Input,
) -> Result<(), CommandError> {
    let sizes: Vec<_> = waiting.map(Input::bytes).collect();
    if sizes.len() >= MAX_MESSAGES || sizes.iter().sum::<usize>() + new.bytes() > Input::MAX_BYTES {
        let advice =
            "the queue is full (256 messages or 32 MiB); send this again when a turn has ended";
        return Err(ErrorKind::Busy.because(advice));
    }
    Ok(())
}

/// A turn shares its inbox with whoever sends to it.
pub struct Inbox {
    state: Mutex<State>,
    wake_tx: Sender<()>,
    /// This channel gets a message when an input arrives, or when a subagent has ended.
    pub wake_rx: Receiver<()>,
}

#[derive(Default)]
struct State {
    /// The turn will still look into its inbox.
    is_open: bool,
    inputs: Vec<Input>,
}

impl Default for Inbox {
    fn default() -> Self {
        let (wake_tx, wake_rx) = bounded(1);
        Self { state: Mutex::default(), wake_tx, wake_rx }
    }
}

impl Inbox {
    pub fn open(&self) {
        lock(&self.state).is_open = true;
    }

    pub fn wake(&self) {
        let _ = self.wake_tx.try_send(());
    }

    /// Adds an input, or returns it with the reason for refusing it.
    pub fn put(&self, input: Input) -> Result<(), Box<(Input, CommandError)>> {
        let mut state = lock(&self.state);
        if !state.is_open {
            return Err((input, ErrorKind::Idle.because("no turn is running")).into());
        }
        if let Err(error) = check_room(&mut state.inputs.iter(), &input) {
            return Err((input, error).into());
        }
        state.inputs.push(input);
        self.wake();
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.state).inputs.is_empty()
    }

    pub fn take_first(&self) -> Option<Input> {
        let inputs = &mut lock(&self.state).inputs;
        if inputs.is_empty() { None } else { Some(inputs.remove(0)) }
    }

    pub fn put_back(&self, input: Input) {
        lock(&self.state).inputs.insert(0, input);
    }

    /// Says whether the turn may end. If so, nothing more can join it.
    pub fn try_to_close(&self) -> bool {
        let mut state = lock(&self.state);
        state.is_open = state.inputs.iter().any(|input| input.if_busy == Busy::Join);
        !state.is_open
    }

    /// Closes the inbox, and returns the inputs that were not read.
    pub fn close(&self) -> Vec<Input> {
        std::mem::take(&mut *lock(&self.state)).inputs
    }
}
