//! Numbered events for any number of subscribers, in one bounded buffer. Publishing never waits
//! for a subscriber: one that falls behind is told which events it has lost.

use super::Exchange;
use crate::base::lock;
use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

const MAX_BYTES: usize = 4 << 20;
const MAX_BATCH_BYTES: usize = 64 << 10;
const MAX_TOPICS: usize = 256;
const HEARTBEAT: Duration = Duration::from_secs(15);

/// An event without a topic goes to every subscriber, and a subscriber without one gets every event.
pub type Topic = Option<Arc<str>>;

/// Words the event that stands for the lost events from one id to another.
type Gap = fn(u64, u64) -> String;

#[derive(Default)]
pub struct Feed {
    buffer: Mutex<Buffer>,
    grown: Condvar,
}

#[derive(Default)]
struct Buffer {
    events: VecDeque<(Topic, Box<[u8]>)>,
    /// The number of the newest event. The first is 1.
    last: u64,
    bytes: usize,
    /// The last event that each topic has lost, so that a busy topic makes no gap in a quiet one.
    lost: Vec<(Topic, u64)>,
    has_waiters: bool,
}

fn weight(data: &[u8]) -> usize {
    data.len() + 64
}

fn meet(a: &Topic, b: &Topic) -> bool {
    a.is_none() || b.is_none() || a == b
}

/// `data` must be one line.
fn write_event(out: &mut Vec<u8>, id: u64, data: &[u8]) {
    let _ = write!(out, "id: {id}\ndata: ");
    out.extend_from_slice(data);
    out.extend_from_slice(b"\n\n");
}

impl Feed {
    pub fn publish(&self, topic: Topic, data: &[u8]) {
        let mut buffer = lock(&self.buffer);
        buffer.bytes += weight(data);
        while buffer.bytes > MAX_BYTES && buffer.drop_oldest() {}
        buffer.events.push_back((topic, data.into()));
        buffer.last += 1;
        if std::mem::take(&mut buffer.has_waiters) {
            self.grown.notify_all();
        }
    }

    pub fn last(&self) -> u64 {
        lock(&self.buffer).last
    }

    /// Sends the events after number `seen`, or from now on, until the client has gone. `gap` makes
    /// the event that stands for lost ones, from the first number and the last.
    pub fn follow(
        &self,
        exchange: &Exchange,
        topic: &Topic,
        seen: Option<u64>,
        gap: Gap,
    ) -> io::Result<()> {
        let mut seen = seen.unwrap_or_else(|| self.last());
        let mut batch = Vec::new();
        exchange.begin_events()?;
        loop {
            let mut buffer = lock(&self.buffer);
            let due = Instant::now() + HEARTBEAT;
            loop {
                seen = buffer.read(topic, seen, gap, &mut batch);
                let left = due.saturating_duration_since(Instant::now());
                if left.is_zero() || !batch.is_empty() {
                    break;
                }
                buffer.has_waiters = true;
                let woken = self.grown.wait_timeout(buffer, left);
                buffer = woken.unwrap_or_else(PoisonError::into_inner).0;
            }
            drop(buffer);
            exchange.write(if batch.is_empty() { b": heartbeat\n\n" } else { &batch })?;
            batch.clear();
            batch.shrink_to(2 * MAX_BATCH_BYTES);
        }
    }
}

impl Buffer {
    /// Returns how many events are no longer held.
    fn dropped(&self) -> u64 {
        self.last - self.events.len() as u64
    }

    fn drop_oldest(&mut self) -> bool {
        let Some((topic, data)) = self.events.pop_front() else { return false };
        self.bytes -= weight(&data);
        self.lost.retain(|(known, _)| *known != topic);
        self.lost.push((topic, self.dropped()));
        if self.lost.len() > MAX_TOPICS {
            // The oldest losses then count against every topic.
            self.lost.remove(0);
            self.lost[0].0 = None;
        }
        true
    }

    /// Returns the number up to which `batch` now goes.
    fn read(&self, topic: &Topic, seen: u64, gap: Gap, batch: &mut Vec<u8>) -> u64 {
        let dropped = self.dropped();
        // A number from the future is of an earlier process, and nothing of this one's was seen.
        let (is_foreign, seen) = if seen > self.last { (true, 0) } else { (false, seen) };
        if is_foreign || self.lost.iter().any(|(of, last)| *last > seen && meet(of, topic)) {
            write_event(batch, dropped, gap((seen + 1).min(dropped), dropped).as_bytes());
        }
        let mut seen = seen.max(dropped);
        for (of, data) in self.events.range((seen - dropped) as usize..) {
            if batch.len() >= MAX_BATCH_BYTES {
                break;
            }
            seen += 1;
            if meet(of, topic) {
                write_event(batch, seen, data);
            }
        }
        seen
    }
}
