//! What several protocols send alike.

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
