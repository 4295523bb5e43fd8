//! The conversation as clients show it: the active branch from its start, compacted or not, a
//! bounded page at a time. Images are named by their hashes and not loaded.

use super::session_state::Plan;
use super::tree::Line;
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
    /// With no outcome while it runs.
    Call(Call, Option<Outcome>),
    /// In its latest state.
    Plan(Arc<Plan>),
    Branch(String),
    /// With the summary, if one was written.
    Compaction(Option<String>),
    End {
        outcome: String,
        error: Option<String>,
    },
}

/// Which turns to keep, by the `seq` of their first entries: the last `turns` before one, or the
/// first after one.
#[derive(Clone, Copy)]
pub struct Window {
    pub before: Option<u64>,
    pub after: Option<u64>,
    pub turns: usize,
}

#[derive(Debug, Default)]
pub struct Transcript {
    /// Oldest first. None is empty.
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
        let after = window.after.filter(|_| window.before.is_none());
        let (mut page, mut turn_is_open, mut wanted) = (Self::default(), false, true);
        store.walk(id, &mut |Line { seq, at, record, on_branch }| {
            if let Record::Clear {} = record {
                page = Self::default();
            }
            let ends = matches!(record, Record::End { .. } | Record::Checkout { .. });
            let items = if on_branch { page.items_of(record) } else { Vec::new() };
            if !items.is_empty() && !std::mem::replace(&mut turn_is_open, true) {
                let is_full = page.turns.len() >= window.turns || page.bytes > MAX_PAGE_BYTES / 2;
                let too_old = after.is_some_and(|after| seq <= after);
                page.has_older |= too_old;
                page.has_newer |= window.before.is_some_and(|before| seq >= before)
                    || (after.is_some() && is_full);
                wanted = !too_old && !page.has_newer;
                page.turns.extend(wanted.then(VecDeque::new));
            }
            for item in items.into_iter().filter(|_| wanted) {
                page.push(Entry { seq, at, item }, window.turns);
            }
            turn_is_open &= !(ends && on_branch);
        })?;
        Ok(page)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.turns.iter().flatten()
    }

    /// A result or a plan's new state changes an earlier entry, and makes none.
    fn items_of(&mut self, record: Record) -> Vec<Item> {
        let mut earlier = self.turns.iter_mut().flatten().rev().map(|entry| &mut entry.item);
        vec![match record {
            Record::User(message) => Item::User(message),
            Record::Reply(reply) => {
                let calls: Vec<_> = reply.calls().map(|it| Item::Call(it.clone(), None)).collect();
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
                    None if plan.status == super::session_state::PlanStatus::Pending => {
                        return vec![Item::Plan(plan)];
                    }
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
        self.turns.back_mut().into_iter().zip([entry]).for_each(|(turn, it)| turn.push_back(it));
        while self.turns.len() > max_turns || self.bytes > MAX_PAGE_BYTES {
            // One turn that is too large by itself keeps its first entry, which names it.
            let dropped: Vec<_> = match self.turns.len() {
                0 | 1 => {
                    let turn = self.turns.front_mut().filter(|turn| turn.len() > 2);
                    turn.and_then(|turn| turn.remove(1)).into_iter().collect()
                }
                _ => {
                    self.has_older = true;
                    self.turns.pop_front().into_iter().flatten().collect()
                }
            };
            if dropped.is_empty() {
                return;
            }
            self.bytes = self.bytes.saturating_sub(dropped.iter().map(|it| it.item.bytes()).sum());
        }
    }
}
