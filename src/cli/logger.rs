//! The log that `TREADLE_LOG` turns on, which goes to standard error.

use crate::sys::io::Standard;
use log::{LevelFilter, Log, Metadata, Record};
use std::io::Write;

struct Logger;

impl Log for Logger {
    /// Only Treadle's own records are shown: libraries may log headers and bodies, which hold keys.
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with("treadle")
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            let line = format!("[{:<5} {}] {}\n", record.level(), record.target(), record.args());
            let _ = { Standard::ERROR }.write_all(line.as_bytes());
        }
    }

    fn flush(&self) {}
}

pub fn install_if_asked() {
    if crate::config::env("TREADLE_LOG").is_some() && log::set_logger(&Logger).is_ok() {
        log::set_max_level(LevelFilter::Info);
    }
}
