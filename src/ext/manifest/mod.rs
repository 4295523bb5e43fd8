//! The manifest: all that governs a run. Each turn records it.

mod document;
pub mod pin;

use crate::agent::context::TurnContext;
use crate::agent::extension::{Extension, ExtensionEntry, OpenResult, Opening};
use crate::api::Open;
use crate::base::json::{Object, Raw};
pub use document::Manifest;
use std::sync::Arc;

struct Recorder {
    request: Open,
    table: &'static [ExtensionEntry],
}

pub fn open(opening: &mut Opening) -> OpenResult {
    // The digest is the one that `treadle manifest` prints, which knows of no client.
    let request = Open {
        default_mode: opening.request.default_mode,
        ..Open::new((*opening.settings).clone())
    };
    Ok(Some(Arc::new(Recorder { request, table: opening.table })))
}

impl Extension for Recorder {
    fn add_facts(&self, turn: &TurnContext, facts: &mut Object) {
        let settings = turn.settings();
        let host_tools = turn.session().host_tools.to_vec();
        let settings = settings.working_in(settings.origin()).into();
        match Manifest::of(&Open { settings, host_tools, ..self.request.clone() }, self.table) {
            Ok(manifest) => facts.put("manifest", &Raw::from_text(manifest.document())),
            Err(cause) => facts.put("manifest_error", &cause),
        };
    }
}
