//! A walk over the project in the order of its paths, which says of each whether git ignores it.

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
    /// From the project, whose own is empty.
    pub path: &'a Path,
    pub file: &'a Metadata,
    pub is_ignored: bool,
}

/// Enters a folder's ignore rules, as [`Ignore::enter`] does.
type Rules<'a> = &'a dyn Fn(&mut Ignore, &Path) -> usize;
/// Says whether to go into a folder.
type Visit<'a> = &'a mut dyn FnMut(Seen) -> bool;

/// A folder that is being walked. They are in a list, since a tree can be deeper than the stack.
struct Open {
    folder: PathBuf,
    entries: vec::IntoIter<(OsString, FileType)>,
    /// What [`Ignore::leave`] wants.
    entered: usize,
    /// If it is the top of a checkout, or of the project.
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
        let index = is_top.then(|| GitIndex::above(&folder)).flatten();
        Open { folder, entries: entries.into_iter(), entered, index }
    };
    let (base, mut ignore) = (project.join("").as_os_str().len(), Ignore::above(project, project));
    let mut open = vec![enter(project.into(), rules(&mut ignore, project))];
    while let Some(Open { folder, entries, entered, .. }) = open.last_mut() {
        let Some((name, _)) = entries.next() else {
            ignore.leave(*entered);
            open.pop();
            continue;
        };
        let full = folder.join(name);
        let Ok(file) = &fs::symlink_metadata(&full) else { continue };
        let (is_hidden, mut indexes) =
            (ignore.hides(&full, file.is_dir()), open.iter().flat_map(|it| &it.index));
        let is_tracked = is_hidden && indexes.any(|it| it.has(&full, file.is_dir()));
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

/// Not through the binary, in which a tree deep enough for its stack takes a minute to put back.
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
