//! What several protocols send alike.

use crate::api::Summary;
use crate::config::Settings;
use crate::config::model::{Endpoint, SCRIPT};
use crate::config::presets::{self, PRESETS};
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

/// All of a saved reply's reasoning as one text. What is signed was saved unmasked.
#[cfg(any(feature = "app-server", feature = "ipc"))]
pub fn reasoning(
    reply: &crate::message::Reply,
    secrets: &crate::policy::secrets::Secrets,
) -> String {
    let passages = reply.blocks.iter().filter_map(|block| match block {
        crate::message::Block::Reasoning(passage) => Some(passage.text.as_str()),
        _ => None,
    });
    let mut text = passages.collect();
    secrets.mask(&mut text);
    text
}

/// The presets, then the user's own providers.
pub fn endpoints(settings: &Settings) -> Vec<Endpoint> {
    let mut own = settings.known_providers();
    own.retain(|name| presets::find(name).is_none() && name != SCRIPT);
    let names = PRESETS.iter().map(|preset| preset.name).chain(own.iter().map(String::as_str));
    names.filter_map(|name| settings.endpoint(name).ok()).collect()
}
