//! Removes sessions, and then the blobs that no journal names. An open session stays.

use crate::base::is_sha256;
use crate::journal::chain::MAX_LINE;
use crate::journal::store::Store;
use crate::journal::views::listing::newest_first;
use crate::journal::views::session_info;
use crate::sys::folder::children;
use crate::workspace::open_files::OpenFiles;
use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// A session has files of its own in each of these folders.
const KINDS: [&str; 3] = ["output", "checkpoints", "attempts"];
/// A blob this fresh is kept while a session is open, which stores it just before naming it.
const FRESH: Duration = Duration::from_secs(600);
const ID_LENGTH: usize = 36;
const HASH_LENGTH: usize = 64;

#[derive(Default)]
pub struct Retention {
    pub age: Option<Duration>,
    /// All sessions together, with their blobs, may have this many bytes.
    pub bytes: Option<u64>,
    /// This session is removed, whatever its age.
    pub session: Option<String>,
    /// This open session prunes by itself, and has stored no blob before this time. Nobody has
    /// asked, so a session stays if its checkpoint may be all that `undo` has. Sizes are `on_disk`.
    pub own: Option<(String, SystemTime)>,
}

/// What a prune is to remove.
pub struct Plan {
    pub sessions: Vec<String>,
    hashes: Vec<String>,
    /// A blob stays if it is younger than this when its turn comes.
    grace: Duration,
}

#[derive(Default)]
pub struct Pruned {
    pub blobs: usize,
    pub bytes: u64,
}

fn total(path: &Path, size: fn(&Metadata) -> u64) -> u64 {
    let Ok(metadata) = fs::symlink_metadata(path) else { return 0 };
    let inside = if metadata.is_dir() { children(path) } else { Vec::new() };
    size(&metadata) + inside.iter().map(|it| total(it, size)).sum::<u64>()
}

fn length(metadata: &Metadata) -> u64 {
    if metadata.is_dir() { 0 } else { metadata.len() }
}

/// Returns the space that a file or a folder takes. A small file takes a whole block.
pub(super) fn on_disk(path: &Path) -> u64 {
    total(path, |metadata| metadata.blocks() * 512)
}

fn age_of(path: &Path, now: SystemTime) -> Duration {
    let written = fs::metadata(path).and_then(|metadata| metadata.modified()).ok();
    written.and_then(|time| now.duration_since(time).ok()).unwrap_or_default()
}

/// Finds every word of hexadecimal digits and dashes that is as long as an id or a hash. Nothing is
/// parsed, so a damaged journal or a newer format keeps its blobs too.
fn names_in(text: &[u8]) -> impl Iterator<Item = &str> {
    let words = text.split(|byte| !byte.is_ascii_hexdigit() && *byte != b'-');
    words.filter(|word| [ID_LENGTH, HASH_LENGTH].contains(&word.len())).flat_map(str::from_utf8)
}

fn unreadable(path: &Path, error: io::Error) -> String {
    format!("cannot read {}: {error}; nothing was pruned", path.display())
}

/// Lists the files of a session or a blob.
fn files_of(store: &Store, name: &str) -> Vec<PathBuf> {
    if name.len() == HASH_LENGTH {
        return vec![store.blobs().path(name)];
    }
    let own = [store.path(name).with_added_extension("sig"), store.path(name)];
    KINDS.iter().map(|kind| store.folder_of(kind, name)).chain(own).collect()
}

fn bytes_of(store: &Store, name: &str) -> u64 {
    files_of(store, name).iter().map(|path| total(path, length)).sum()
}

/// Leaves out the checkpoint, a copy of the project that lasts only as long as its turn.
fn space_of(store: &Store, name: &str) -> u64 {
    let checkpoints = store.folder_of("checkpoints", name);
    files_of(store, name).iter().filter(|it| **it != checkpoints).map(|it| on_disk(it)).sum()
}

/// Moves a session, its subagents and their blobs from `unclaimed` to `claimed`.
fn claim(
    store: &Store,
    name: &str,
    unclaimed: &mut BTreeSet<String>,
    claimed: &mut Vec<String>,
) -> Result<(), String> {
    claimed.extend(unclaimed.take(name));
    let mut input = match store.open(name) {
        // Another process has pruned it meanwhile.
        Err(_) if store.path(name).symlink_metadata().is_err() => return Ok(()),
        opened => BufReader::new(opened?),
    };
    let mut line = Vec::new();
    let failed = |error| unreadable(&store.path(name), error);
    while (&mut input).take(MAX_LINE).read_until(b'\n', &mut line).map_err(failed)? > 0 {
        let has = |key: &[u8]| memchr::memmem::find(&line[..line.len().min(200)], key).is_some();
        let is_agent = has(br#""type":"agent""#);
        let mut stored = Vec::new();
        if has(br#""blob":""#)
            && let Some(hash) = names_in(&line).last()
        {
            stored = store.blobs().get(hash).unwrap_or_default();
        }
        for found in names_in(&line).chain(names_in(&stored)) {
            if found.len() == HASH_LENGTH {
                claimed.extend(unclaimed.take(found));
            } else if is_agent && unclaimed.contains(found) {
                claim(store, found, unclaimed, claimed)?;
            }
        }
        line.clear();
    }
    Ok(())
}

/// Keeps the newest sessions that fit `retention`, and plans to remove the rest.
pub fn plan(store: &Store, retention: &Retention) -> Result<Plan, String> {
    let now = SystemTime::now();
    let blobs = fs::read_dir(store.blobs().0).into_iter().flatten().flatten();
    let names = blobs.flat_map(|entry| entry.file_name().into_string());
    let mut unclaimed: BTreeSet<_> = names.filter(|name| is_sha256(name)).collect();
    // Sessions that cannot be listed would seem to need no blobs.
    let folder = &store.sessions;
    if let Err(error) = fs::read_dir(folder)
        && !unclaimed.is_empty()
        && folder.symlink_metadata().is_ok()
    {
        return Err(unreadable(folder, error));
    }
    let ids = newest_first(store);
    unclaimed.extend(ids.iter().cloned());
    let size_of = if retention.own.is_some() { space_of } else { bytes_of };
    let mut kept = 0;
    let mut grace = Duration::ZERO;
    // A process that has an idle session open does not lock it.
    let open_files = OpenFiles::of_all_processes();
    for id in &ids {
        let is_idle = store.path(id).canonicalize().is_ok_and(|path| open_files.is_written(&path));
        let is_open = is_idle || store.lock(id).is_err();
        let is_cut_off = || !children(&store.folder_of("checkpoints", id)).is_empty();
        let must_stay = is_open || (retention.own.is_some() && is_cut_off());
        // A subagent's session stays only if a session that stays names it.
        let is_agent = session_info::describe(store, id)
            .is_ok_and(|info| info.parent.is_some() && info.forked_from.is_none());
        let is_old = retention.age.is_some_and(|age| age_of(&store.path(id), now) > age)
            || retention.session.as_ref() == Some(id);
        let is_full = |kept| retention.bytes.is_some_and(|bytes| kept > bytes);
        grace = match &retention.own {
            Some((own, since)) if own == id => grace.max(since.elapsed().unwrap_or(FRESH)),
            _ if is_open => FRESH,
            _ => grace,
        };
        if !unclaimed.contains(id) || (!must_stay && (is_old || is_full(kept) || is_agent)) {
            continue;
        }
        let mut claimed = Vec::new();
        claim(store, id, &mut unclaimed, &mut claimed)?;
        kept += claimed.iter().map(|name| size_of(store, name)).sum::<u64>();
        if is_full(kept) && !must_stay {
            unclaimed.extend(claimed);
        }
    }
    let (sessions, hashes) = unclaimed.into_iter().partition(|name| ids.contains(name));
    Ok(Plan { sessions, hashes, grace: grace.min(FRESH) })
}

impl Plan {
    pub fn is_empty(&self) -> bool {
        self.sessions.is_empty() && self.hashes.is_empty()
    }

    pub fn carry_out(&self, store: &Store, dry_run: bool) -> Result<Pruned, String> {
        let mut pruned = Pruned::default();
        // Journals go first, so that a crash leaves none without its blobs.
        for id in &self.sessions {
            let _lock = match store.lock(id) {
                Err(_) if !store.path(id).exists() => continue,
                locked => locked.map_err(|it| format!("pruning stopped: {}", String::from(it)))?,
            };
            pruned.bytes += remove_files(store, id, dry_run)?;
        }
        for hash in &self.hashes {
            if age_of(&store.blobs().path(hash), SystemTime::now()) > self.grace {
                pruned.bytes += remove_files(store, hash, dry_run)?;
                pruned.blobs += 1;
            }
        }
        Ok(pruned)
    }
}

/// Removes a session or a blob, and returns how many bytes it had.
#[allow(clippy::disallowed_methods, reason = "the operator asked to remove these sessions")]
fn remove_files(store: &Store, name: &str, dry_run: bool) -> Result<u64, String> {
    let bytes = bytes_of(store, name);
    if !dry_run {
        for path in files_of(store, name).iter().filter(|path| path.exists()) {
            let removed =
                if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
            if let Err(error) = removed
                && path.exists()
            {
                return Err(format!("cannot remove {}: {error}", path.display()));
            }
        }
    }
    Ok(bytes)
}
