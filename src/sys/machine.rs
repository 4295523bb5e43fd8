//! Who runs Treadle, on what, and which build it is.

use crate::base::hex;
use std::fs::{File, read_to_string};
use std::io::Read;

pub fn user_id() -> u32 {
    // SAFETY: the call takes nothing and cannot fail.
    unsafe { libc::geteuid() }
}

/// Returns `name@host`. An account that `/etc/passwd` lacks is given by its number.
pub fn account() -> String {
    let id = user_id().to_string();
    let accounts = read_to_string("/etc/passwd").unwrap_or_default();
    let own = accounts.lines().find(|line| line.split(':').nth(2) == Some(&id));
    let name = own.and_then(|line| line.split(':').next()).unwrap_or(&id);
    format!("{name}@{}", kernel_fact("hostname"))
}

pub fn kernel_fact(name: &str) -> String {
    read_to_string(format!("/proc/sys/kernel/{name}")).unwrap_or_default().trim().into()
}

/// Returns the id that the linker gave this binary, from the ELF note near its start.
pub fn build_id() -> Option<String> {
    let mut start = [0; 4096];
    File::open("/proc/self/exe").ok()?.read_exact(&mut start).ok()?;
    let mark = [&3u32.to_ne_bytes()[..], b"GNU\0"].concat();
    let (before, after) = start.split_at(memchr::memmem::find(&start, &mark)?);
    let length = u32::from_ne_bytes(*before.last_chunk()?) as usize;
    after[mark.len()..].get(..length).map(hex)
}
