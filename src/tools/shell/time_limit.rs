//! The `timeout` of a call. It is in seconds, but other agents' tools take milliseconds.

use crate::tools::args::{Args, Param, ParamKind, optional};
use std::time::Duration;

pub const TIMEOUT: Param = optional("timeout", ParamKind::Count).about("Seconds");
pub const TIMEOUT_MS: Param =
    optional("timeout_ms", ParamKind::Count).or(&["yield_time_ms"]).unlisted();
const MAX_SECONDS: u64 = 86_400;

pub struct TimeLimit {
    pub time: Duration,
    /// The number was given as seconds, and looks so much like milliseconds that it is read so.
    is_reread: bool,
}

impl TimeLimit {
    pub fn exactly(time: Duration) -> Self {
        Self { time, is_reread: false }
    }

    pub fn of(args: &Args) -> Option<Self> {
        let (time, is_reread) = match args.count("timeout") {
            Some(ms) if ms % 1000 == 0 || ms > MAX_SECONDS => (Duration::from_millis(ms), true),
            Some(seconds) => (Duration::from_secs(seconds), false),
            None => (Duration::from_millis(args.count("timeout_ms")?), false),
        };
        Some(Self { time: time.min(Duration::from_secs(MAX_SECONDS)), is_reread })
    }

    pub fn remark(&self) -> Option<String> {
        let seconds = self.time.as_secs_f32();
        self.is_reread.then(|| {
            format!(
                "timeout is in seconds; yours looked like milliseconds, and was read as {seconds} s"
            )
        })
    }
}
