//! Handles patches as models write them: unified diffs and the `*** Begin Patch` form. Both become
//! the same values, and nothing here touches a file.

mod apply;
mod parse;

pub use apply::{Misfit, apply};
pub use parse::parse;

/// Describes what a patch does to one file. The two names differ for a move.
#[derive(Default)]
pub struct FilePatch {
    /// A new file has no old name.
    pub from: Option<String>,
    /// A deleted file has no new name.
    pub to: Option<String>,
    /// The file is new, and git's header gives it mode 755.
    pub executable: bool,
    pub hunks: Vec<Hunk>,
}

#[derive(Default)]
pub struct Hunk {
    /// Anchors come from `@@` lines. Each is found below the one before, and the hunk below them.
    pub anchors: Vec<String>,
    /// The header says that this many lines lie above the hunk. Models often get this wrong.
    pub stated: Option<usize>,
    pub at_end: bool,
    /// Each line has a sign (a space, `-` or `+`) and its ending, which only a file's last lacks.
    pub lines: Vec<(char, String)>,
}

impl Hunk {
    /// Returns the lines that must be in the file.
    pub fn old(&self) -> impl Iterator<Item = &str> {
        self.lines.iter().filter(|(sign, _)| *sign != '+').map(|(_, line)| line.as_str())
    }
}
