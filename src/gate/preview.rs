//! Edits as whoever approves them sees them, whole or hunk by hunk.

use crate::api::Hunk;
use crate::policy::secrets::Secrets;
use crate::workspace::encoding::visible;
use crate::workspace::file_edit::FileEdit;

/// How the user divided the hunks of a call's edits.
pub struct HunkChoice {
    pub applied: Vec<Hunk>,
    pub rejected: Vec<Hunk>,
}

fn hunk_id(file: usize, hunk: usize) -> String {
    format!("f{file}h{}", hunk + 1)
}

pub fn diff(edits: &[FileEdit], secrets: &Secrets) -> String {
    let mut diff: String = edits.iter().map(FileEdit::diff).collect();
    secrets.mask(&mut diff);
    diff
}

/// Returns no hunks unless every edit has some, since an edit without could not be chosen.
pub(super) fn hunks(edits: &[FileEdit], secrets: &Secrets) -> Vec<Hunk> {
    let mut all = Vec::new();
    for (file, edit) in edits.iter().enumerate() {
        let hunks = edit.hunks();
        if hunks.is_empty() {
            return Vec::new();
        }
        for (at, hunk) in hunks.iter().enumerate() {
            let mut body = visible(&hunk.body).to_string();
            secrets.mask(&mut body);
            all.push(Hunk {
                id: hunk_id(file, at),
                file: edit.shown.clone(),
                header: hunk.header(),
                body,
            });
        }
    }
    all
}

/// Narrows the edits to the chosen hunks.
pub(super) fn keep_hunks(
    edits: &mut Vec<FileEdit>,
    chosen: &[String],
    secrets: &Secrets,
) -> HunkChoice {
    let (applied, rejected) =
        hunks(edits, secrets).into_iter().partition(|hunk| chosen.contains(&hunk.id));
    for (file, edit) in std::mem::take(edits).into_iter().enumerate() {
        if let Some(kept) = edit.keeping(&|hunk| chosen.contains(&hunk_id(file, hunk))) {
            edits.push(kept);
        }
    }
    HunkChoice { applied, rejected }
}
