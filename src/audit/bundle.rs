//! Packs and unpacks a tar file with all that verifying a session needs: its journal first, then
//! its signature, its subagents' journals and its blobs. The old bytes of changed files stay out.

#![allow(clippy::disallowed_methods, reason = "a bundle is unpacked in a temporary folder")]

use super::verify::{Checked, Verified};
use super::{JournalRef, Sink};
use crate::gate::signing::signature_of;
use crate::journal::store::{Store, new_id};
use crate::sys::io::{create_private_dir, open_regular, private_file};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

const BLOCK: usize = 512;
const MAGIC: &[u8] = b"ustar\x0000";

pub fn export(journal: &JournalRef, verified: &Verified, out: Sink) -> Result<(), String> {
    for Checked { journal: JournalRef { store, id }, length, .. } in &verified.journals {
        let path = store.path(id);
        let name = format!("sessions/{}.jsonl", if id.is_empty() { "journal" } else { id });
        add(&name, open_regular(&path), *length, out)?;
        if *id == journal.id && signature_of(&path).exists() {
            add(&format!("{name}.sig"), open_regular(&signature_of(&path)), u64::MAX, out)?;
        }
    }
    for hash in &verified.blobs {
        add(&format!("blobs/{hash}"), journal.store.blobs().open(hash), u64::MAX, out)?;
    }
    out(&[0; 2 * BLOCK])
}

fn add(name: &str, file: io::Result<File>, at_most: u64, out: Sink) -> Result<(), String> {
    let unreadable = |error| format!("cannot read {name}: {error}");
    let mut file = file.map_err(unreadable)?;
    let size = file.metadata().map_err(unreadable)?.len().min(at_most);
    let mut header = [0; BLOCK];
    let mut buffer = vec![0; 64 << 10];
    let numbers = format!("0000600\x000000000\x000000000\0{size:011o}\x0000000000000\0        0");
    for (at, field) in [(0, name.as_bytes()), (100, numbers.as_bytes()), (257, MAGIC)] {
        header[at..at + field.len()].copy_from_slice(field);
    }
    let sum: u32 = header.iter().map(|byte| u32::from(*byte)).sum();
    header[148..155].copy_from_slice(format!("{sum:06o}\0").as_bytes());
    out(&header)?;
    for done in (0..size).step_by(buffer.len()) {
        buffer.truncate((size - done).min(64 << 10) as usize);
        file.read_exact(&mut buffer).map_err(unreadable)?;
        out(&buffer)?;
    }
    out(&[0; BLOCK][..(size.next_multiple_of(BLOCK as u64) - size) as usize])
}

/// Owns the temporary folder of an unpacked bundle, and removes it when dropped.
pub struct Unpacked(PathBuf);

impl Drop for Unpacked {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// Unpacks a bundle, or returns `None` if the file is no tar. Only the names that a bundle has are
/// taken, so none leads elsewhere.
pub fn unpack(path: &Path) -> io::Result<Option<(JournalRef, Unpacked)>> {
    let mut file = open_regular(path)?;
    let mut header = [0; BLOCK];
    let has_header = file.read_exact(&mut header).is_ok();
    if !has_header || header.starts_with(b"{") || header[257..262] != MAGIC[..5] {
        return Ok(None);
    }
    let folder = Unpacked(std::env::temp_dir().join(format!("treadle-{}", new_id())));
    let mut first = None;
    while header != [0; BLOCK] {
        let field = |bytes| str::from_utf8(bytes).unwrap_or_default().trim_matches(['\0', ' ']);
        let (kind, name) = field(&header[..100]).split_once('/').unwrap_or_default();
        let is_known =
            ["sessions", "blobs"].contains(&kind) && !name.contains('/') && header[156] == b'0';
        let size = match u64::from_str_radix(field(&header[124..136]), 8) {
            Ok(size) if is_known => size,
            _ => {
                let cause = "it is not a bundle as `treadle audit export` writes one";
                return Err(io::Error::other(cause));
            }
        };
        create_private_dir(&folder.0.join(kind))?;
        let mut copy = private_file().create_new(true).open(folder.0.join(kind).join(name))?;
        io::copy(&mut (&mut file).take(size), &mut copy)?;
        first = first.or(name.strip_suffix(".jsonl").map(String::from));
        file.read_exact(&mut header[..(size.next_multiple_of(BLOCK as u64) - size) as usize])?;
        file.read_exact(&mut header)?;
    }
    let id = first.ok_or_else(|| io::Error::other("it holds no journal"))?;
    Ok(Some((JournalRef { store: Store::at(&folder.0), id }, folder)))
}
