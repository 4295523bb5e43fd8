//! What several protocols send or keep alike.

use crate::api::Summary;
use std::borrow::Cow;

/// Declares types that are sent, and so are in the schema too.
macro_rules! sent {
    ($($item:item)*) => {$(
        #[derive(serde::Serialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        $item
    )*};
}

pub(crate) use sent;

sent! {
    pub struct JournalHead<'a> {
        path: Cow<'a, str>,
        head: &'a str,
    }
}

pub fn journal_head(summary: &Summary) -> Option<JournalHead<'_>> {
    let head = summary.journal.as_ref()?;
    Some(JournalHead { path: head.path.to_string_lossy(), head: &head.hash })
}

/// Joins all of a reply's reasoning into one text.
#[cfg(any(feature = "app-server", feature = "ipc"))]
pub fn reasoning(reply: &crate::message::Reply) -> String {
    let passages = reply.blocks.iter().filter_map(|block| match block {
        crate::message::Block::Reasoning(passage) => Some(passage.text.as_str()),
        _ => None,
    });
    passages.collect()
}

/// What a client means to do when each of its commands is answered.
pub struct Awaiting<T> {
    last_tag: u64,
    pub open: Vec<(u64, T)>,
}

impl<T> Awaiting<T> {
    pub const fn new() -> Self {
        Self { last_tag: 0, open: Vec::new() }
    }

    /// A new tag. None is 0, which is free for commands whose answers do not matter.
    pub fn tag(&mut self, then: T) -> u64 {
        self.last_tag += 1;
        self.open.push((self.last_tag, then));
        self.last_tag
    }

    pub fn take(&mut self, tag: u64) -> Option<T> {
        self.open.iter().position(|(open, _)| *open == tag).map(|at| self.open.remove(at).1)
    }
}
