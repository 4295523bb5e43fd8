//! Cancellation by closing things. Whoever waits either selects on [`Cancel::closed`] or
//! registers what must be closed to wake it; nobody sleeps and looks again.

use super::{lock, spawn_with_result};
use crossbeam_channel::{Receiver, Sender, after, bounded, never, select};
use std::sync::{Arc, Mutex};
use std::time::Duration;

type Closer = Box<dyn FnOnce() + Send>;

#[derive(Clone)]
pub struct Cancel {
    armed: Arc<Mutex<Option<Armed>>>,
    closed: Receiver<()>,
}

struct Armed {
    _open: Sender<()>,
    closers: Vec<Option<Closer>>,
}

/// A registration withdraws its closer when it is dropped.
#[must_use]
pub struct Registration<'a>(&'a Cancel, usize);

#[derive(Debug, PartialEq)]
pub struct Cancelled;

/// This says why [`Cancel::detached`] has no value.
pub enum Abandoned {
    Cancelled,
    TimedOut,
    Failed(String),
}

/// The error is not of the kind `Interrupted`, which readers take as a reason to try again.
impl From<Cancelled> for std::io::Error {
    fn from(_: Cancelled) -> Self {
        Self::other("interrupted")
    }
}

impl Default for Cancel {
    fn default() -> Self {
        let (_open, closed) = bounded(0);
        Self { armed: Arc::new(Mutex::new(Some(Armed { _open, closers: Vec::new() }))), closed }
    }
}

impl Cancel {
    pub fn cancel(&self) {
        let Some(armed) = lock(&self.armed).take() else { return };
        for close in armed.closers.into_iter().flatten() {
            close();
        }
    }

    /// Fails once the work is cancelled. It is for loops that compute and never wait.
    pub fn check(&self) -> Result<(), Cancelled> {
        if lock(&self.armed).is_some() { Ok(()) } else { Err(Cancelled) }
    }

    /// Returns a channel that never carries a message and disconnects on cancel.
    pub fn closed(&self) -> &Receiver<()> {
        &self.closed
    }

    /// Runs `close` on cancel, or now if that has happened. `close` must not block.
    pub fn on_cancel(&self, close: impl FnOnce() + Send + 'static) -> Registration<'_> {
        if let Some(Armed { closers, .. }) = &mut *lock(&self.armed) {
            closers.push(Some(Box::new(close)));
            return Registration(self, closers.len() - 1);
        }
        close();
        Registration(self, usize::MAX)
    }

    pub fn sleep(&self, time: Duration) -> Result<(), Cancelled> {
        let _ = self.closed.recv_timeout(time);
        self.check()
    }

    /// Runs work that nothing can interrupt (DNS, connect) on a thread that may be left behind.
    pub fn detached<T: Send + 'static>(
        &self,
        limit: Option<Duration>,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Abandoned> {
        let task = spawn_with_result(work).map_err(Abandoned::Failed)?;
        select! {
            recv(task.done) -> _ => task.result().ok_or(Abandoned::Failed("internal error".into())),
            recv(self.closed) -> _ => Err(Abandoned::Cancelled),
            recv(limit.map_or_else(never, after)) -> _ => Err(Abandoned::TimedOut),
        }
    }
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        if let Some(Armed { closers, .. }) = &mut *lock(&self.0.armed) {
            closers[self.1] = None;
            while closers.pop_if(|closer| closer.is_none()).is_some() {}
        }
    }
}
