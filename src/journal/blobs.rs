//! Stores large values once, under their SHA-256, for all sessions to share.

use crate::base::{copy_and_hash, is_sha256, sha256};
use crate::message::Media;
use crate::sys::io::{open_regular, read_limited, replace_private_with};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::time::SystemTime;

/// This limit is above anything that is read whole: 16 MiB of text with every byte escaped.
const MAX_BYTES: usize = 128 << 20;

#[derive(Clone)]
pub struct Blobs(pub PathBuf);

impl Blobs {
    pub fn path(&self, hash: &str) -> PathBuf {
        self.0.join(if is_sha256(hash) { hash } else { "not-a-sha256" })
    }

    /// Stores `bytes`, and returns their hash once they would survive a loss of power.
    pub fn put(&self, bytes: &[u8]) -> io::Result<String> {
        let hash = sha256(bytes);
        self.store(&hash, &mut |file| file.write_all(bytes))?;
        Ok(hash)
    }

    pub fn put_from(&self, hash: &str, content: &mut dyn Read) -> io::Result<()> {
        self.store(hash, &mut |file| {
            let (found, _) = copy_and_hash(content, file)?;
            if found != hash {
                return Err(io::Error::other("the content does not match its hash"));
            }
            Ok(())
        })
    }

    fn store(
        &self,
        hash: &str,
        fill: &mut dyn FnMut(&mut File) -> io::Result<()>,
    ) -> io::Result<()> {
        // A fresh modification time tells a concurrent prune that the blob is wanted again.
        let known = self.open(hash).and_then(|file| file.set_modified(SystemTime::now()));
        known.or_else(|_| replace_private_with(&self.path(hash), fill))
    }

    pub fn open(&self, hash: &str) -> io::Result<File> {
        open_regular(&self.path(hash))
    }

    pub fn get(&self, hash: &str) -> Result<Vec<u8>, String> {
        let bytes = read_limited(&self.path(hash), MAX_BYTES);
        self.checked(hash, bytes.map(|bytes| (sha256(&bytes), bytes)))
    }

    pub(super) fn load(&self, all: &mut dyn Iterator<Item = &mut Media>) -> Result<(), String> {
        for media in all {
            media.data = self.get(&media.sha256)?.into();
        }
        Ok(())
    }

    pub fn check(&self, hash: &str) -> Result<(), String> {
        let hashed = self.open(hash).and_then(|mut file| copy_and_hash(&mut file, &mut io::sink()));
        self.checked(hash, hashed).map(drop)
    }

    fn checked<T>(&self, hash: &str, read: io::Result<(String, T)>) -> Result<T, String> {
        let path = self.path(hash);
        match read {
            Ok((found, value)) if found == hash => Ok(value),
            Ok(_) => Err(format!("the blob {} does not match its hash", path.display())),
            Err(error) => Err(format!("cannot read the blob {}: {error}", path.display())),
        }
    }
}
