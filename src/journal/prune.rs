//! Removing sessions, and then the blobs that no journal names. A session that is open stays.

use super::chain::MAX_LINE;
use super::store::Store;
use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// The folders in which a session has files of its own.
const KINDS: [&str; 3] = ["output", "checkpoints", "attempts"];
/// An open session stores a blob just before it names it.
const FRESH: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Retention {
    pub age: Option<Duration>,
    /// Of all sessions together, with their blobs.
    pub bytes: Option<u64>,
    /// This one goes, whatever its age.
    pub session: Option<String>,
    pub dry_run: bool,
}

#[derive(Default)]
pub struct Pruned {
    pub sessions: Vec<String>,
    pub blobs: usize,
    pub bytes: u64,
}

fn size_of(path: &Path) -> u64 {
    match fs::symlink_metadata(path) {
        Ok(it) if it.is_dir() => {
            fs::read_dir(path).into_iter().flatten().flatten().map(|it| size_of(&it.path())).sum()
        }
        other => other.map_or(0, |it| it.len()),
    }
}

fn age_of(path: &Path, now: SystemTime) -> Duration {
    let written = fs::metadata(path).and_then(|it| it.modified()).ok();
    written.and_then(|it| now.duration_since(it).ok()).unwrap_or_default()
}

/// Every word of hexadecimal digits and dashes that is as long as an id or a hash. Nothing is
/// parsed, so a damaged journal or a newer format keeps its blobs too.
fn names_in(text: &[u8]) -> impl Iterator<Item = &str> {
    let words = text.split(|byte| !byte.is_ascii_hexdigit() && *byte != b'-');
    words.filter(|word| [36, 64].contains(&word.len())).flat_map(str::from_utf8)
}

impl Store {
    fn files_of(&self, id: &str) -> Vec<PathBuf> {
        let own = [self.path(id).with_added_extension("sig"), self.path(id)];
        KINDS.iter().map(|kind| self.folder_of(kind, id)).chain(own).collect()
    }

    /// Moves from `unclaimed` to `claimed` a session, its subagents and their blobs.
    fn claim(
        &self,
        name: &str,
        unclaimed: &mut BTreeSet<String>,
        claimed: &mut Vec<String>,
    ) -> Result<(), String> {
        claimed.extend(unclaimed.take(name));
        let (mut input, mut line) = (BufReader::new(self.open(name)?), Vec::new());
        let unreadable = |error| {
            format!("cannot read {}: {error}; nothing was pruned", self.path(name).display())
        };
        while (&mut input).take(MAX_LINE).read_until(b'\n', &mut line).map_err(unreadable)? > 0 {
            let has =
                |key: &[u8]| memchr::memmem::find(&line[..line.len().min(200)], key).is_some();
            let (is_agent, is_stored) = (has(br#""type":"agent""#), has(br#""blob":""#));
            let stored = names_in(&line)
                .last()
                .filter(|_| is_stored)
                .and_then(|it| self.blobs().get(it).ok());
            for found in names_in(&line).chain(names_in(stored.as_deref().unwrap_or_default())) {
                match found.len() {
                    64 => claimed.extend(unclaimed.take(found)),
                    _ if is_agent && unclaimed.contains(found) => {
                        self.claim(found, unclaimed, claimed)?
                    }
                    _ => {}
                }
            }
            line.clear();
        }
        Ok(())
    }

    /// The newest sessions are kept, as far as they are within the limits.
    pub fn prune(&self, limits: &Retention) -> Result<Pruned, String> {
        let (now, blobs) = (SystemTime::now(), self.blobs());
        let mut unclaimed = BTreeSet::new();
        unclaimed.extend(blobs.names());
        // Sessions that cannot be listed would seem to need no blobs.
        let folder = self.path("any").with_file_name("");
        if let Some(error) = fs::read_dir(&folder).err().filter(|_| !unclaimed.is_empty())
            && folder.symlink_metadata().is_ok()
        {
            return Err(format!("cannot read {}: {error}; nothing was pruned", folder.display()));
        }
        let ids = self.newest_first();
        unclaimed.extend(ids.iter().cloned());
        let files_of = |name: &str| {
            if name.len() == 64 { vec![blobs.path(name)] } else { self.files_of(name) }
        };
        let bytes_of = |name: &String| files_of(name).iter().map(|it| size_of(it)).sum::<u64>();
        let (mut kept, mut any_open) = (0, false);
        for id in &ids {
            let is_open = self.lock(id).is_err();
            // It stays only if a session that stays names it.
            let is_agent =
                self.describe(id).is_ok_and(|it| it.parent.is_some() && it.forked_from.is_none());
            let is_old = limits.age.is_some_and(|age| age_of(&self.path(id), now) > age)
                || limits.session.as_ref() == Some(id);
            let is_full = |kept| limits.bytes.is_some_and(|bytes| kept > bytes);
            any_open |= is_open;
            if !unclaimed.contains(id) || (!is_open && (is_old || is_full(kept) || is_agent)) {
                continue;
            }
            let mut claimed = Vec::new();
            self.claim(id, &mut unclaimed, &mut claimed)?;
            kept += claimed.iter().map(bytes_of).sum::<u64>();
            if is_full(kept) && !is_open {
                unclaimed.extend(claimed);
            }
        }
        let (sessions, hashes): (Vec<_>, Vec<_>) =
            unclaimed.into_iter().partition(|it| ids.contains(it));
        let mut pruned = Pruned::default();
        // Journals go first, so that a crash leaves none without its blobs.
        for name in sessions.iter().chain(&hashes) {
            let lock = (name.len() != 64).then(|| self.lock(name));
            if let Some(Err(cause)) = lock {
                return Err(format!("pruning stopped: {}", String::from(cause)));
            } else if lock.is_none()
                && age_of(&blobs.path(name), now) <= if any_open { FRESH } else { Duration::ZERO }
            {
                continue;
            }
            pruned.bytes += bytes_of(name);
            pruned.blobs += usize::from(lock.is_none());
            pruned.sessions.extend(lock.is_some().then(|| name.clone()));
            for path in files_of(name).iter().filter(|it| !limits.dry_run && it.exists()) {
                let removed =
                    if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
                removed.map_err(|error| format!("cannot remove {}: {error}", path.display()))?;
            }
        }
        Ok(pruned)
    }
}
