//! Codex's dialect of the app-server. Threads, turns and ids are MendCode's; this folder has the
//! methods that differ, and words MendCode's messages as Codex does. See `docs/codex.md`.

mod access;
pub mod messages;
pub mod methods;
pub mod replies;

use access::Access;
use std::cell::Cell;
use std::path::PathBuf;

/// What the dialect must remember of an open thread.
pub struct CodexThread {
    pub access: Access,
    cwd: PathBuf,
    window: Option<u64>,
    /// The thread has used these tokens since it was opened, in the order of `messages::TOKENS`.
    tokens: Cell<[u64; 5]>,
}
