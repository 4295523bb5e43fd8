//! A file tool's changes on their way to the disk: shown, approved whole or in part, kept for
//! undoing, and only then made.

use super::calls::CallError;
use super::gate::Preview;
use super::turn::{Turn, journal_failure};
use crate::api::Hunk;
use crate::base::text::{count, from_saved, head, head_and_tail};
use crate::message::{Call, Detail, FileChange, Outcome};
use crate::policy::assess::Assessment;
use crate::tools::Task;
use crate::workspace::buffer::Buffer;
use crate::workspace::encoding::visible;
use crate::workspace::file_edit::{self, FileEdit};
use serde::de::IgnoredAny;
use std::sync::Arc;

const MAX_DIFF_BYTES: usize = 256 << 10;
/// How much of a diff the model is shown, so that it sees what really changed.
const ECHOED_DIFF_BYTES: usize = 1200;

fn hunk_id(file: usize, hunk: usize) -> String {
    format!("f{file}h{}", hunk + 1)
}

impl Turn<'_> {
    pub(crate) fn prepare_changes(
        &mut self,
        call: &Arc<Call>,
        assessment: Assessment,
        mut changes: Vec<FileEdit>,
        buffers: &[Buffer],
    ) -> Result<Task<Outcome>, CallError> {
        for FileChange { path, before, .. } in
            changes.iter().filter(|it| it.overwrites).map(FileEdit::summary)
        {
            if self.history().seen.get(&path).zip(before).is_some_and(|(seen, now)| *seen != now) {
                return Err(format!("Nothing was written: {path} has changed since you read it. Read it again, then redo your change.").into());
            }
        }
        self.protect_unsaved(&changes, buffers)?;
        changes.iter().filter(|it| it.overwrites).try_for_each(|it| self.guard_unseen(it))?;
        let (mut diff, link) = (self.diff_of(&changes), self.link);
        let hunks = || {
            if link.shared.capabilities.hunks {
                hunks_of(&changes, &|text| link.config.secrets.mask(text))
            } else {
                Vec::new()
            }
        };
        let chosen = self.gate(call, assessment, Some(Preview { diff: &diff, hunks: &hunks }))?;
        let (mut ids, mut note) = (None, String::new());
        if let Some(chosen) = chosen {
            let (applied, rejected): (Vec<_>, Vec<_>) =
                hunks().into_iter().partition(|it| chosen.contains(&it.id));
            let keep = |(file, change): (usize, FileEdit)| {
                change.keeping(&|hunk| chosen.contains(&hunk_id(file, hunk)))
            };
            changes = changes.into_iter().enumerate().filter_map(keep).collect();
            (diff, note) = (self.diff_of(&changes), rejections(&rejected));
            ids =
                Some([applied, rejected].map(|hunks| hunks.into_iter().map(|it| it.id).collect()));
        }
        note.extend(changes.iter().filter_map(broken_json));
        let (files, ledger) = (
            changes.iter().map(FileEdit::summary).collect::<Vec<_>>(),
            self.session.journal.ledger.clone(),
        );
        for old in changes.iter().filter_map(|change| change.before.as_ref()) {
            ledger.snapshot(old).map_err(journal_failure)?;
        }
        self.record_intent(call, files.clone())?;
        let session = ledger.id.clone();
        if !buffers.is_empty() {
            self.commit_with_editor(call, std::mem::take(&mut changes), buffers)?;
        }

        Ok(Box::new(move |_| {
            file_edit::commit(&changes, &session).map(|()| describe(files, diff, ids, &note))
        }))
    }

    fn diff_of(&self, changes: &[FileEdit]) -> String {
        let mut diff: String = changes.iter().map(FileEdit::diff).collect();
        self.bench.secrets.mask(&mut diff);
        diff
    }
}

/// None unless every change has some, since a change without could be neither chosen nor refused.
fn hunks_of(changes: &[FileEdit], mask: &dyn Fn(&mut String)) -> Vec<Hunk> {
    let mut all = Vec::new();
    for (file, change) in changes.iter().enumerate() {
        let hunks = change.hunks();
        if hunks.is_empty() {
            return Vec::new();
        }
        for (at, hunk) in hunks.iter().enumerate() {
            let mut body = visible(&hunk.body).to_string();
            mask(&mut body);
            all.push(Hunk {
                id: hunk_id(file, at),
                file: change.shown.clone(),
                header: hunk.header(),
                body,
            });
        }
    }
    all
}

/// A model cannot see that it has left a file which no program will read.
fn broken_json(change: &FileEdit) -> Option<String> {
    let fault = |bytes: &[u8]| serde_json::from_str::<IgnoredAny>(&from_saved(bytes)).err();
    let was_sound =
        change.shown.ends_with(".json") && change.before.as_deref().and_then(fault).is_none();
    let fault = change.after.as_deref().filter(|_| was_sound).and_then(fault)?;
    Some(format!(
        "\n{} is not valid JSON now: {fault}. Correct it; keys and strings need double quotes.",
        change.shown
    ))
}

fn rejections(rejected: &[Hunk]) -> String {
    let show = |Hunk { id, file, header, body }: &Hunk| {
        format!("\n{id} in {file} {header}\n{}", body.trim_end())
    };
    match rejected.iter().map(show).collect::<String>() {
        none if none.is_empty() => none,
        all => {
            let ids: Vec<_> = rejected.iter().map(|hunk| hunk.id.as_str()).collect();
            let hunks = head_and_tail(&all, 4 * ECHOED_DIFF_BYTES);
            format!(
                "\nThe user rejected these hunks ({}), so they were NOT applied. Do not make them again:{hunks}",
                ids.join(", ")
            )
        }
    }
}

fn describe(
    files: Vec<FileChange>,
    mut diff: String,
    hunks: Option<[Vec<String>; 2]>,
    note: &str,
) -> Outcome {
    let describe = |file: &FileChange| match (&file.before, &file.after) {
        (None, _) => format!("Created {} ({}).", file.path, count(file.bytes, "byte")),
        (_, None) => format!("Deleted {}.", file.path),
        (before, after) if before == after => format!("{} already had this content.", file.path),
        _ => format!("Changed {}.", file.path),
    };
    let mut text = files.iter().map(describe).collect::<Vec<_>>().join("\n");
    if let ([FileChange { before: Some(_), .. }], Some(start)) = (&files[..], diff.find("\n@@")) {
        text += head_and_tail(&diff[start..], ECHOED_DIFF_BYTES)
            .replace(['\r', '\u{FEFF}'], "")
            .trim_end();
    }
    let truncated = diff.len() > MAX_DIFF_BYTES;
    diff.truncate(head(&diff, MAX_DIFF_BYTES).rfind('\n').map_or(0, |end| end + 1));
    Outcome {
        text: text + note,
        truncated,
        detail: Some(Detail::Changed { files, diff, hunks }),
        ..Outcome::default()
    }
}
