//! Shows clients a command's output while it runs, at a bounded rate.

use crate::base::text::complete_len;
use crate::tools::CallContext;
use crate::tools::output::keep_last;
use std::time::{Duration, Instant};

/// Live output is sent at most this often, and this much of it, however fast it comes.
const LIVE_INTERVAL: Duration = Duration::from_millis(50);
const LIVE_BYTES: usize = 32 << 10;

/// Holds output that clients have not been shown yet.
#[derive(Default)]
pub struct Live {
    unsent: Vec<u8>,
    /// This many bytes have come since the last send, kept or not.
    arrived: usize,
    sent_at: Option<Instant>,
}

impl Live {
    pub fn push(&mut self, bytes: &[u8]) {
        self.arrived += bytes.len();
        keep_last(&mut self.unsent, bytes, LIVE_BYTES);
    }

    pub fn due(&self) -> Option<Instant> {
        (complete_len(&self.unsent) > 0)
            .then(|| self.sent_at.map_or_else(Instant::now, |at| at + LIVE_INTERVAL))
    }

    pub fn send(&mut self, context: &CallContext) {
        let whole = complete_len(&self.unsent);
        let skipped = self.arrived - self.unsent.len();
        if whole > 0 {
            let text = String::from_utf8_lossy(&self.unsent[..whole]);
            (context.progress)(match skipped {
                0 => text.into(),
                _ => format!(
                    "\n[… {skipped} bytes not shown …]\n{}",
                    text.trim_start_matches('\u{FFFD}')
                ),
            });
            self.unsent.drain(..whole);
            self.arrived = self.unsent.len();
            self.sent_at = Some(Instant::now());
        }
    }
}
