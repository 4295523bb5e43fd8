//! Finds what was not copied and has since been moved. It is the only copy, so it must go back to
//! its place, and must not be removed as if it were new.

use super::checkpoint::Checkpoint;
use super::walk::Walk;
use crate::workspace::ignore::Ignore;
use crate::workspace::path_state::identity;
use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

#[derive(Default)]
pub struct Moves {
    /// These are in the order of their homes.
    pub found: Vec<Move>,
    /// Something that was not copied is nowhere in the project, or has been written over.
    pub has_lost: bool,
}

pub struct Move {
    pub now: PathBuf,
    pub home: PathBuf,
    /// The file has several names, so `now` may be one that it had before.
    pub is_linked: bool,
}

pub fn find(checkpoint: &Checkpoint) -> io::Result<Moves> {
    let root = &checkpoint.root;
    let mut gone = BTreeMap::new();
    let mut listing = checkpoint.listing()?;
    let mut is_overwritten = false;
    while let Some(entry) = listing.next()? {
        if entry.state.is_some() || entry.stamp == 0 {
            continue;
        }
        let path = root.join(&entry.path);
        match path.symlink_metadata() {
            Ok(file) if identity(&path, &file) == entry.stamp => {
                is_overwritten |= entry.links > 0 && !entry.is_unchanged(&path, &file)
            }
            _ => drop(gone.insert(entry.stamp, (entry.path.into_boxed_path(), entry.links))),
        }
    }
    let mut found = Vec::new();
    let rules = &|ignore: &mut Ignore, folder: &_| ignore.enter_with(folder, b"");
    Walk { rules, ..Walk::new(root) }.run(&mut |seen| {
        let Some((home, links)) = gone.remove(&identity(seen.full, seen.file)) else {
            return Ok(!gone.is_empty());
        };
        let home = root.join(home);
        // A new folder stands in its place, so its files go back one by one.
        if seen.file.is_dir() && home.is_dir() && !home.is_symlink() && !home.ends_with(".git") {
            return Ok(true);
        }
        let is_linked = seen.file.is_file() && links.max(seen.file.nlink()) > 1;
        found.push(Move { now: seen.full.into(), home, is_linked });
        Ok(false)
    })?;
    found.sort_unstable_by(|a, b| a.home.cmp(&b.home));
    Ok(Moves { found, has_lost: is_overwritten || !gone.is_empty() })
}
