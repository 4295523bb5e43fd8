//! What several protocols send alike.

use crate::base::json;
use crate::config::Settings;
use crate::config::model::{Endpoint, SCRIPT};
use crate::config::presets::{self, PRESETS};
use crate::engine::event::Summary;
use crate::journal::transcript::{Item, Transcript};
use crate::message::{Block, Detail, Outcome};
use crate::policy::secrets::Secrets;
use serde::Serialize;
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

pub fn diff_of(outcome: &Outcome) -> Option<&str> {
    if let Some(Detail::Changed { diff, .. }) = &outcome.detail { Some(diff) } else { None }
}

/// Signed reasoning is saved as it came, so whoever shows it from the journal must mask it.
pub fn mask_reasoning(transcript: &mut Transcript, secrets: &Secrets) {
    for entry in transcript.turns.iter_mut().flatten() {
        let Item::Reply(reply) = &mut entry.item else { continue };
        for block in &mut reply.blocks {
            if let Block::Reasoning(passage) = block {
                secrets.mask(&mut passage.text);
            }
        }
    }
}

/// All of a saved reply's reasoning as one text, masked for the same reason.
#[cfg(any(feature = "app-server", feature = "ipc"))]
pub fn reasoning(reply: &crate::message::Reply, secrets: &Secrets) -> String {
    let passages = reply.blocks.iter().filter_map(|block| match block {
        Block::Reasoning(passage) => Some(passage.text.as_str()),
        _ => None,
    });
    let mut text = passages.collect();
    secrets.mask(&mut text);
    text
}

/// Adds a key to the object that `json` ends in, which must have one already.
pub fn add_key(json: &mut Vec<u8>, key: &str, value: &(impl Serialize + ?Sized)) {
    json.pop();
    json.push(b',');
    json::write(json, key);
    json.push(b':');
    json::write(json, value);
    json.push(b'}');
}

/// The presets, then the user's own providers.
pub fn endpoints(settings: &Settings) -> Vec<Endpoint> {
    let mut own = settings.known_providers();
    own.retain(|name| presets::find(name).is_none() && name != SCRIPT);
    let names = PRESETS.iter().map(|preset| preset.name).chain(own.iter().map(String::as_str));
    names.filter_map(|name| settings.endpoint(name).ok()).collect()
}
