//! Small pieces that every layer uses. Nothing here knows what an agent is.

pub mod cancel;
pub mod json;
#[cfg(test)]
mod properties;
pub mod schema;
#[cfg(test)]
pub mod testing;
pub mod text;
mod threads;
pub mod time;
pub mod typed_json;
pub mod url;

use sha2::{Digest, Sha256};
use std::io::{self, Read, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};
pub use threads::{Spawned, spawn, spawn_with_result};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Locks a mutex even if it is poisoned: a panic elsewhere is reported there and must not spread.
pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}

pub fn hex(bytes: &[u8]) -> String {
    let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)] as char;
    bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]).collect()
}

pub fn sha256(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

/// Says whether `text` has the form of a SHA-256 hash, in either letter case.
pub fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Returns the SHA-256 of what was copied, and its size.
pub fn copy_and_hash(from: &mut dyn Read, to: &mut dyn Write) -> io::Result<(String, u64)> {
    let mut hash = Sha256::new();
    let mut size = 0;
    let mut buffer = [0; 32 << 10];
    loop {
        let count = match from.read(&mut buffer) {
            Ok(0) => return Ok((hex(&hash.finalize()), size)),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            read => read?,
        };
        hash.update(&buffer[..count]);
        to.write_all(&buffer[..count])?;
        size += count as u64;
    }
}
