//! What a command was seen to do. A journal stores it as an object with a list for each act.

use crate::base::json::Raw;
use std::collections::BTreeSet;

const MAX_LISTED: usize = 1000;
const MAX_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Act {
    Started,
    Wrote,
    Removed,
    Reached,
    RefusedWrite,
    RefusedAddress,
    /// A process with this name has made itself unreadable, so its calls are missing.
    Unseen,
}

#[derive(Default)]
pub struct Observed {
    lists: [BTreeSet<String>; 7],
    /// This many calls of each kind found their list full.
    omitted: [u64; 7],
    bytes: usize,
}

impl Act {
    pub const NAMES: [(&str, Self); 7] = [
        ("programs", Self::Started),
        ("wrote", Self::Wrote),
        ("removed", Self::Removed),
        ("reached", Self::Reached),
        ("refused_writes", Self::RefusedWrite),
        ("refused_addresses", Self::RefusedAddress),
        ("unseen", Self::Unseen),
    ];
}

impl Observed {
    pub fn add(&mut self, act: Act, subject: String) {
        let list = &mut self.lists[act as usize];
        // A flood of one kind leaves the first few of every other their room.
        let is_full = list.len() >= MAX_LISTED || (self.bytes > MAX_BYTES && list.len() >= 20);
        if list.contains(&subject) {
            return;
        } else if is_full {
            self.omitted[act as usize] += 1;
            return;
        }
        self.bytes += subject.len();
        list.insert(subject);
    }

    pub fn list(&self, act: Act) -> &BTreeSet<String> {
        &self.lists[act as usize]
    }

    /// Returns the stored form, unless nothing was seen, not even a shell.
    pub fn stored(&self) -> Option<Raw> {
        if self.bytes == 0 {
            return None;
        }
        Some(Raw::object(|it| {
            for ((name, act), omitted) in Act::NAMES.into_iter().zip(self.omitted) {
                if !self.list(act).is_empty() {
                    it.put(name, self.list(act));
                }
                if omitted > 0 {
                    it.put(&format!("{name}_omitted"), &omitted);
                }
            }
        }))
    }
}
