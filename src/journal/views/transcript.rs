//! Reads the conversation as clients show it: the active branch from its start, compacted or not, a
//! bounded page at a time. Images are named by their hashes and not loaded.

use super::payloads::{Plan, PlanStatus};
use super::tree::{self, Line};
use crate::journal::record::Record;
use crate::journal::store::Store;
use crate::message::{Call, Outcome, Reply, UserMessage};
use std::collections::VecDeque;
use std::sync::Arc;

const MAX_PAGE_BYTES: usize = 4 << 20;

#[derive(Debug)]
pub struct Entry {
    pub seq: u64,
    pub at: u64,
    pub item: Item,
}

#[derive(Debug)]
pub enum Item {
    User(UserMessage),
    Reply(Reply),
    /// A call has no outcome while it runs.
    Call(Call, Option<Outcome>),
    /// A plan is shown in its latest state.
    Plan(Arc<Plan>),
    Branch(String),
    /// A compaction has its summary, if one was written.
    Compaction(Option<String>),
    End {
        outcome: String,
        error: Option<String>,
    },
}

/// Selects turns by the `seq` of their first entries: the last `turns` before `before`, or the
/// first `turns` after `after`.
#[derive(Clone, Copy)]
pub struct Window {
    pub before: Option<u64>,
    pub after: Option<u64>,
    pub turns: usize,
}

#[derive(Debug, Default)]
pub struct Transcript {
    /// The oldest turn comes first, and no turn is empty.
    pub turns: VecDeque<VecDeque<Entry>>,
    pub has_older: bool,
    pub has_newer: bool,
    bytes: usize,
}

impl Window {
    pub const LATEST: Self = Self { before: None, after: None, turns: usize::MAX };
}

impl Item {
    fn bytes(&self) -> usize {
        size_of::<Entry>()
            + match self {
                Self::User(message) => message.shown().len(),
                Self::Reply(reply) => reply.bytes(),
                Self::Call(call, outcome) => {
                    call.arguments.len() + outcome.as_ref().map_or(0, Outcome::bytes)
                }
                Self::Plan(plan) => plan.markdown.len(),
                _ => 0,
            }
    }
}

impl Transcript {
    pub fn read(store: &Store, id: &str, window: Window) -> Result<Self, String> {
        let after = if window.before.is_none() { window.after } else { None };
        let mut page = Self::default();
        let mut turn_is_open = false;
        let mut wanted = true;
        tree::walk(store, id, &mut |Line { seq, at, record, on_branch }| {
            if let Record::Clear {} = record {
                page = Self::default();
            }
            let ends = matches!(record, Record::End { .. } | Record::Checkout { .. });
            let items = if on_branch { page.items_of(record) } else { Vec::new() };
            if !items.is_empty() && !turn_is_open {
                turn_is_open = true;
                let is_full = page.turns.len() >= window.turns || page.bytes > MAX_PAGE_BYTES / 2;
                let too_old = after.is_some_and(|after| seq <= after);
                page.has_older |= too_old;
                page.has_newer |= window.before.is_some_and(|before| seq >= before)
                    || (after.is_some() && is_full);
                wanted = !too_old && !page.has_newer;
                if wanted {
                    page.turns.push_back(VecDeque::new());
                }
            }
            if wanted {
                for item in items {
                    page.push(Entry { seq, at, item }, window.turns);
                }
            }
            if ends && on_branch {
                turn_is_open = false;
            }
        })?;
        Ok(page)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.turns.iter().flatten()
    }

    /// Returns a record's items. A result or a plan's new state updates an earlier entry instead.
    fn items_of(&mut self, record: Record) -> Vec<Item> {
        let mut earlier = self.turns.iter_mut().flatten().rev().map(|entry| &mut entry.item);
        vec![match record {
            Record::User(message) => Item::User(message),
            Record::Reply(reply) => {
                let calls: Vec<_> =
                    reply.calls().map(|call| Item::Call(call.clone(), None)).collect();
                return [Item::Reply(reply)].into_iter().chain(calls).collect();
            }
            Record::Result(result) => {
                let called = |item: &&mut Item| matches!(item, Item::Call(call, None) if call.id == result.call);
                if let Some(Item::Call(_, outcome)) = earlier.find(called) {
                    self.bytes += result.outcome.bytes();
                    *outcome = Some(result.outcome);
                }
                return Vec::new();
            }
            Record::Plan(plan) => {
                match earlier.find(|item| matches!(item, Item::Plan(old) if old.id == plan.id)) {
                    Some(old) => *old = Item::Plan(plan),
                    None if plan.status == PlanStatus::Pending => return vec![Item::Plan(plan)],
                    None => {}
                }
                return Vec::new();
            }
            Record::Checkout { label: Some(label), .. } => Item::Branch(label),
            Record::Compaction(compaction) => Item::Compaction(compaction.summary),
            Record::End { outcome, error, .. } => Item::End { outcome, error },
            _ => return Vec::new(),
        }]
    }

    fn push(&mut self, entry: Entry, max_turns: usize) {
        self.bytes += entry.item.bytes();
        if let Some(turn) = self.turns.back_mut() {
            turn.push_back(entry);
        }
        while self.turns.len() > max_turns || self.bytes > MAX_PAGE_BYTES {
            let dropped = if self.turns.len() > 1 {
                self.has_older = true;
                self.turns.pop_front().unwrap_or_default()
            } else if let Some(turn) = self.turns.front_mut()
                && turn.len() > 2
            {
                // One turn that is too large by itself keeps its first entry, which names it.
                turn.drain(1..2).collect()
            } else {
                return;
            };
            let bytes = dropped.iter().map(|entry| entry.item.bytes()).sum();
            self.bytes = self.bytes.saturating_sub(bytes);
        }
    }
}
