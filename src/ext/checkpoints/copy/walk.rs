//! Walks the project in the order of its paths, and says of each whether git ignores it.

use crate::policy::rules::Rules;
use crate::sys::folder::list;
use crate::workspace::git_index::GitIndex;
use crate::workspace::glob::name_matches;
use crate::workspace::ignore::Ignore;
use std::cell::OnceCell;
use std::ffi::{OsStr, OsString};
use std::fs::{self, FileType, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::vec;

/// These names in git's own folder hold what is staged, what git runs, and an unfinished operation.
const GIT_STATE: &str = "commondir index sharedindex.* config config.worktree hooks info *.lock MERGE_* \
    SQUASH_MSG AUTO_MERGE CHERRY_PICK_HEAD REVERT_HEAD REBASE_HEAD BISECT_* rebase-* sequencer";

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Project,
    /// Only [`GIT_STATE`] is seen, and nothing is ignored.
    GitFolder,
}

pub struct Seen<'a> {
    pub full: &'a Path,
    /// The path is relative to the root, whose own is empty.
    pub path: &'a Path,
    pub file: &'a Metadata,
    pub is_ignored: bool,
}

pub struct Walk<'a> {
    pub root: &'a Path,
    pub scope: Scope,
    /// Enters a folder's ignore rules, as [`Ignore::enter`] does.
    pub rules: &'a dyn Fn(&mut Ignore, &Path) -> usize,
    /// A file that these rules protect is ignored only if its folder is.
    pub protected: Option<Arc<Rules>>,
}

/// A folder that is being walked. Open folders are kept in a list, since a tree can be deeper than
/// the stack.
struct OpenFolder {
    folder: PathBuf,
    entries: vec::IntoIter<(OsString, FileType)>,
    /// [`Ignore::leave`] takes this when the folder is done. An ignored folder has no rules.
    entered: Option<usize>,
    /// Only the top of a checkout, or of the project, has an index. It is read when it is needed.
    index: Option<OnceCell<Option<GitIndex>>>,
}

impl<'a> Walk<'a> {
    pub fn new(root: &'a Path) -> Self {
        Self { root, scope: Scope::Project, rules: &Ignore::enter, protected: None }
    }

    /// `visit` says whether to go into a folder.
    pub fn run(&self, visit: &mut dyn FnMut(Seen) -> io::Result<bool>) -> io::Result<()> {
        let root = self.root;
        let Ok(file) = &fs::metadata(root) else { return Ok(()) };
        if !visit(Seen { full: root, path: "".as_ref(), file, is_ignored: false })? {
            return Ok(());
        }
        let is_protected =
            |path: &Path| self.protected.as_ref().is_some_and(|it| it.protects(path));
        let base = root.join("").as_os_str().len();
        let mut ignore = Ignore::above(root, root);
        // A project that is ignored as a whole is covered by its own rules alone.
        if ignore.hide_all_of(root) {
            ignore = Ignore::default();
        }
        let mut open = vec![self.enter(root.into(), Some((self.rules)(&mut ignore, root)))];
        while let Some(OpenFolder { folder, entries, entered, .. }) = open.last_mut() {
            let Some((name, _)) = entries.next() else {
                if let Some(entered) = entered {
                    ignore.leave(*entered);
                }
                open.pop();
                continue;
            };
            let full = folder.join(&name);
            let Ok(file) = &fs::symlink_metadata(&full) else { continue };
            let mut is_tracked = false;
            let is_ignored = if entered.is_none() || self.scope == Scope::GitFolder {
                entered.is_none()
            } else if name == ".git" {
                // As a file, it only says where git's folder is.
                file.is_dir()
            } else if ignore.hides(&full, file.is_dir()) {
                is_tracked = open.iter().any(|above| above.tracks(&full, file.is_dir()));
                !is_tracked && (file.is_dir() || !is_protected(&full))
            } else {
                false
            };
            let path = OsStr::from_bytes(&full.as_os_str().as_bytes()[base..]).as_ref();
            if visit(Seen { full: &full, path, file, is_ignored })? && file.is_dir() {
                let entered = if is_ignored {
                    None
                } else if is_tracked {
                    // In a folder that the rules hide, only the tracked files count.
                    Some(ignore.enter_with(&full, b"*"))
                } else {
                    Some((self.rules)(&mut ignore, &full))
                };
                open.push(self.enter(full, entered));
            }
        }
        Ok(())
    }

    fn enter(&self, folder: PathBuf, entered: Option<usize>) -> OpenFolder {
        let mut entries = list(&folder).unwrap_or_default();
        if self.scope == Scope::GitFolder && folder == self.root {
            entries.retain(|(name, _)| {
                GIT_STATE.split(' ').any(|it| name_matches(it.as_bytes(), name.as_bytes()))
            });
        }
        let is_top = folder == self.root || entries.iter().any(|(name, _)| name == ".git");
        let index = is_top.then(OnceCell::new);
        OpenFolder { folder, entries: entries.into_iter(), entered, index }
    }
}

impl OpenFolder {
    fn tracks(&self, path: &Path, is_folder: bool) -> bool {
        let index = self.index.as_ref().map(|it| it.get_or_init(|| GitIndex::above(&self.folder)));
        matches!(index, Some(Some(index)) if index.has(path, is_folder))
    }
}

/// This is a unit test: in the binary, a tree deep enough for the stack takes a minute to restore.
#[cfg(test)]
#[test]
fn depth_takes_no_stack() {
    let project = tempfile::tempdir().unwrap();
    let top = project.path().to_owned();
    fs::create_dir_all(top.join("d/".repeat(400))).unwrap();
    let count = move || {
        let mut seen = 0;
        let walk = Walk::new(&top);
        walk.run(&mut |_| {
            seen += 1;
            Ok(true)
        })
        .unwrap();
        seen
    };
    let walker = std::thread::Builder::new().stack_size(64 << 10).spawn(count).unwrap();
    assert_eq!(walker.join().unwrap(), 401);
}
