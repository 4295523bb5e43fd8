//! What a tool may use while it runs.

use super::file_error;
use super::output::Spill;
use super::shell::background::Jobs;
use crate::base::cancel::Cancel;
use crate::base::lock;
use crate::gate::Gate;
use crate::gate::effect::process::Streams;
use crate::workspace::buffer::{self, Buffer};
use crate::workspace::file_edit;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};

/// A file to change may have this many lines. A diff holds dozens of bytes for each, however short.
const MAX_LINES: usize = 1_000_000;

/// Holds what the tools of one turn share.
pub struct ToolEnv {
    pub gate: Gate,
    pub spill: Arc<Spill>,
    pub jobs: Arc<Jobs>,
    /// The model's window is in tokens. An overflow can reveal it in the middle of a turn.
    pub window: Mutex<Option<u64>>,
    pub cancel: Cancel,
    /// Somebody could let a command leave the sandbox.
    pub may_escalate: bool,
    /// A command that has no terminal gets these streams.
    pub streams: Streams,
    /// Tells the user something, even after the turn has ended. It never waits.
    pub notify: Arc<dyn Fn(String) + Send + Sync>,
}

/// Holds what one call may use.
pub struct CallContext {
    pub env: Arc<ToolEnv>,
    /// Shows output while the call runs. It never waits.
    pub progress: Box<dyn Fn(String) + Send>,
    /// These are the call's files that an editor holds.
    pub buffers: Vec<Buffer>,
}

impl ToolEnv {
    /// Returns the most bytes that one result may have, which is about an eighth of the window.
    pub fn output_limit(&self) -> usize {
        lock(&self.window).map_or(u64::MAX, |tokens| tokens / 2).clamp(2_000, 30_000) as usize
    }
}

impl std::ops::Deref for ToolEnv {
    type Target = Gate;

    fn deref(&self) -> &Gate {
        &self.gate
    }
}

impl CallContext {
    /// Returns a file's bytes with what the user has not saved yet, or none if it does not exist.
    pub(super) fn current(&self, path: &Path) -> Result<Option<Vec<u8>>, String> {
        let explain = |error| file_error::explain(&self.scope, path, &error);
        let bytes = match buffer::find(&self.buffers, path) {
            Some(buffer) => buffer.bytes(),
            None => file_edit::current(path).map_err(explain)?,
        };
        if memchr::memchr_iter(b'\n', bytes.as_deref().unwrap_or_default()).count() > MAX_LINES {
            let cause = "it has more than 1,000,000 lines; change it with a command";
            return Err(explain(io::Error::other(cause)));
        }
        Ok(bytes)
    }
}

impl std::ops::Deref for CallContext {
    type Target = ToolEnv;

    fn deref(&self) -> &ToolEnv {
        &self.env
    }
}
