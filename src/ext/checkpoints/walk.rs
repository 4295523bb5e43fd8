//! Walks the project in the order of its paths, and says of each whether git ignores it.

use crate::sys::folder::list;
use crate::workspace::git_index::GitIndex;
use crate::workspace::ignore::Ignore;
use std::ffi::{OsStr, OsString};
use std::fs::{self, FileType, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::vec;

pub struct Seen<'a> {
    pub full: &'a Path,
    /// The path is relative to the project, whose own is empty.
    pub path: &'a Path,
    pub file: &'a Metadata,
    pub is_ignored: bool,
}

/// Enters a folder's ignore rules, as [`Ignore::enter`] does.
type Rules<'a> = &'a dyn Fn(&mut Ignore, &Path) -> usize;
/// Says whether to go into a folder.
type Visit<'a> = &'a mut dyn FnMut(Seen) -> bool;

/// A folder that is being walked. Open folders are kept in a list, since a tree can be deeper than
/// the stack.
struct OpenFolder {
    folder: PathBuf,
    entries: vec::IntoIter<(OsString, FileType)>,
    /// [`Ignore::leave`] takes this when the folder is done.
    entered: usize,
    /// Only the top of a checkout, or of the project, has an index.
    index: Option<GitIndex>,
}

pub fn tour(project: &Path, rules: Rules, visit: Visit) {
    let Ok(file) = &fs::metadata(project) else { return };
    if !visit(Seen { full: project, path: "".as_ref(), file, is_ignored: false }) {
        return;
    }
    let enter = |folder: PathBuf, entered| {
        let entries = list(&folder).unwrap_or_default();
        let is_top = folder == project || entries.iter().any(|(name, _)| name == ".git");
        let index = if is_top { GitIndex::above(&folder) } else { None };
        OpenFolder { folder, entries: entries.into_iter(), entered, index }
    };
    let base = project.join("").as_os_str().len();
    let mut ignore = Ignore::above(project, project);
    let mut open = vec![enter(project.into(), rules(&mut ignore, project))];
    while let Some(OpenFolder { folder, entries, entered, .. }) = open.last_mut() {
        let Some((name, _)) = entries.next() else {
            ignore.leave(*entered);
            open.pop();
            continue;
        };
        let full = folder.join(name);
        let Ok(file) = &fs::symlink_metadata(&full) else { continue };
        let is_hidden = ignore.hides(&full, file.is_dir());
        let mut indexes = open.iter().flat_map(|above| &above.index);
        let is_tracked = is_hidden && indexes.any(|index| index.has(&full, file.is_dir()));
        let path = OsStr::from_bytes(&full.as_os_str().as_bytes()[base..]).as_ref();
        if visit(Seen { full: &full, path, file, is_ignored: is_hidden && !is_tracked })
            && file.is_dir()
        {
            // In a folder that is ignored, only the tracked files count.
            let entered =
                if is_tracked { ignore.enter_with(&full, b"*") } else { rules(&mut ignore, &full) };
            open.push(enter(full, entered));
        }
    }
}

/// This is a unit test: in the binary, a tree deep enough for the stack takes a minute to restore.
#[test]
fn depth_takes_no_stack() {
    let project = tempfile::tempdir().unwrap();
    let top = project.path().to_owned();
    fs::create_dir_all(top.join("d/".repeat(400))).unwrap();
    let count = move || {
        let mut seen = 0;
        tour(&top, &Ignore::enter, &mut |_| {
            seen += 1;
            true
        });
        seen
    };
    let walker = std::thread::Builder::new().stack_size(64 << 10).spawn(count).unwrap();
    assert_eq!(walker.join().unwrap(), 401);
}
