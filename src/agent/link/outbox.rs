//! Queues events for the client, up to a limit in bytes. A turn waits for room, so a slow client
//! slows the model's stream. The dispatcher never waits: it has a reserve above that limit.

use crate::api::{Cause, Event, Kind, SessionId};
use crate::base::cancel::Cancel;
use crate::base::lock;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const TURN_BYTES: usize = 256 << 10;
const RESERVE_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Outbox {
    queue: Mutex<Queue>,
    filled: Condvar,
    emptied: Condvar,
}

#[derive(Default)]
struct Queue {
    events: Vec<Event>,
    bytes: usize,
    /// The taker is woken only if it waits, since waking always costs a system call.
    taker_waits: bool,
    /// The client last read part of the dequeued events at this time.
    read_at: Option<Instant>,
    /// The engine has stopped for this cause.
    stopped: Option<Cause>,
}

fn wait<'a>(condition: &Condvar, queue: MutexGuard<'a, Queue>) -> MutexGuard<'a, Queue> {
    condition.wait(queue).unwrap_or_else(PoisonError::into_inner)
}

impl Outbox {
    pub fn push(&self, session: Option<&SessionId>, kind: Kind) {
        self.push_all(vec![Event { session: session.cloned(), kind }]);
    }

    /// Adds the last event. From then on, whoever asks for events gets that one and never waits.
    pub fn stop(&self, cause: Cause) {
        lock(&self.queue).stopped = Some(cause);
        self.filled.notify_all();
    }

    /// Adds events without waiting for room.
    pub fn push_all(&self, mut events: Vec<Event>) {
        let bytes: usize = events.iter().map(|event| event.kind.weight()).sum();
        let mut queue = lock(&self.queue);
        queue.bytes += bytes;
        queue.events.append(&mut events);
        if std::mem::take(&mut queue.taker_waits) {
            drop(queue);
            self.filled.notify_one();
        }
    }

    pub fn has_room(&self) -> bool {
        lock(&self.queue).bytes < TURN_BYTES
    }

    /// Returns when a turn may push again, or when it is cancelled and so has little left to say.
    /// Returns false if instead the client has read nothing for as long as `timeout`.
    pub fn wait_for_room(self: &Arc<Self>, cancel: &Cancel, timeout: Option<Duration>) -> bool {
        if self.has_room() {
            return true;
        }
        let outbox = self.clone();
        let _wake_on_cancel = cancel.on_cancel(move || {
            let _queue = lock(&outbox.queue);
            outbox.emptied.notify_all();
        });
        let mut queue = lock(&self.queue);
        let began = Instant::now();
        while queue.bytes >= TURN_BYTES && cancel.check().is_ok() {
            let silent = queue.read_at.map_or(began, |at| at.max(began)).elapsed();
            queue = match timeout.map(|timeout| timeout.checked_sub(silent)) {
                None => wait(&self.emptied, queue),
                Some(None) => return false,
                Some(Some(left)) => {
                    self.emptied.wait_timeout(queue, left).unwrap_or_else(PoisonError::into_inner).0
                }
            };
        }
        true
    }

    pub fn note_reading(&self) {
        lock(&self.queue).read_at = Some(Instant::now());
    }

    pub fn wait_for_reserve(&self) {
        let mut queue = lock(&self.queue);
        while queue.bytes >= RESERVE_BYTES {
            queue = wait(&self.emptied, queue);
        }
    }

    pub fn take(&self) -> Vec<Event> {
        let mut queue = lock(&self.queue);
        while queue.events.is_empty() && queue.stopped.is_none() {
            queue.taker_waits = true;
            queue = wait(&self.filled, queue);
        }
        if std::mem::take(&mut queue.bytes) >= TURN_BYTES {
            self.emptied.notify_all();
        }
        if let Some(cause) = queue.stopped {
            queue.events.push(Event { session: None, kind: Kind::Stopped(cause) });
        }
        std::mem::take(&mut queue.events)
    }
}
