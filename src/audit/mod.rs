//! Verifies saved journals and renders them in other forms, for people who did not see the run.
//! Nothing here changes a journal or opens a connection.

pub mod atif;
pub mod bundle;
pub mod commit;
pub mod facts;
pub mod html;
pub mod otlp;
#[cfg(test)]
mod properties;
mod steps;
mod text;
mod timeline;
pub mod totals;
pub mod verify;

use crate::journal::store::Store;
pub use text::show;

/// Names a journal, and the store that has its blobs and its subagents' journals.
#[derive(Clone)]
pub struct JournalRef {
    pub store: Store,
    pub id: String,
}

/// Subagents nest twice at most, so a deeper journal is not one of Treadle's.
const MAX_DEPTH: usize = 3;

impl JournalRef {
    fn agent(&self, id: &str) -> Result<Self, String> {
        let is_id =
            id.len() == 36 && id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
        if !is_id {
            return Err("a subagent's id is not a UUID".into());
        }
        Ok(Self { store: self.store.clone(), id: id.into() })
    }
}

/// A sink takes an export piece by piece.
pub type Sink<'a> = &'a mut dyn FnMut(&[u8]) -> Result<(), String>;

/// What verifying a journal found, or why it failed.
type Verdict = Result<verify::Verified, String>;
