//! Checks a file tool's edits before the gate, and reports them after it.

use super::context::TurnContext;
use super::extension::{CallSite, FileSource, Hooks};
use crate::api::Hunk;
use crate::base::sha256;
use crate::base::text::{count, from_saved, head, head_and_tail, or_latin1};
use crate::gate::Permit;
use crate::gate::effect::files;
use crate::gate::preview::{self, HunkChoice};
use crate::journal::views::history::History;
use crate::message::{CallResult, Detail, FileChange, Message, Outcome};
use crate::policy::secrets::Secrets;
use crate::tools::{Task, unnumbered};
use crate::workspace::buffer::Buffer;
use crate::workspace::file_edit::FileEdit;
use serde::de::IgnoredAny;
use std::collections::BTreeSet;
use std::path::PathBuf;

const MAX_DIFF_BYTES: usize = 256 << 10;
/// The model is shown this much of a diff, so that it sees what really changed.
const ECHOED_DIFF_BYTES: usize = 1200;

fn file_source<'a>(turn: &TurnContext<'a>) -> Option<&'a dyn FileSource> {
    turn.session().extensions().find_map(|extension| extension.file_source())
}

/// Returns the buffers of those files that a source other than the disk holds.
pub(super) fn buffers(site: CallSite, paths: &[PathBuf]) -> Result<Vec<Buffer>, String> {
    file_source(site.turn).map_or(Ok(Vec::new()), |source| source.buffers(site, paths))
}

/// Refuses edits that would destroy what the model has not seen.
pub(super) fn check(
    turn: &TurnContext,
    hooks: &Hooks,
    edits: &[FileEdit],
    buffers: &[Buffer],
) -> Result<(), String> {
    for edit in edits {
        if let Some(cause) =
            unseen_part(turn.history(), edit).or_else(|| line_numbers(turn.history(), edit))
        {
            return Err(format!("Nothing was written: {cause}"));
        }
        if let Some(source) = file_source(turn) {
            source.check_edit(turn, edit, buffers)?;
        }
        hooks.iter().try_for_each(|hooks| hooks.check_edit(turn, edit))?;
    }
    Ok(())
}

fn unseen_part(history: &History, edit: &FileEdit) -> Option<String> {
    let shown = &edit.shown;
    let seen = history.seen.get(shown)?;
    if !edit.overwrites {
        return None;
    } else if seen.sha256 != sha256(edit.before.as_deref()?) {
        return Some(format!(
            "{shown} has changed since you read it. Read it again, then redo your change."
        ));
    }
    edit.after.as_ref()?;
    let line = seen.unread.iter().map(|range| range[0]).min()?;
    Some(format!(
        "you have read only a part of {shown}, and this would drop the rest. Change just the \
         lines that you mean, or first read on from line {line}."
    ))
}

fn numbered_lines(text: &str) -> BTreeSet<&str> {
    text.lines().filter(|line| unnumbered(line).is_some()).collect()
}

/// Finds new text with the numbers that `read` puts before lines. A table can have such lines of
/// its own, so they must repeat a result of `read`, or fill a file that had none.
fn line_numbers(history: &History, edit: &FileEdit) -> Option<String> {
    let [old, new] =
        [&edit.before, &edit.after].map(|it| or_latin1(it.as_deref().unwrap_or_default()));
    let numbered = numbered_lines(&new);
    if numbered.is_empty() {
        return None;
    }
    let had = numbered_lines(&old);
    let is_added = |line: &str| numbered.contains(line) && !had.contains(line);
    let repeats_a_read = |message: &Message| match message {
        Message::Result(CallResult { outcome, .. }) => {
            matches!(outcome.detail, Some(Detail::Read { .. }))
                && outcome.text.lines().any(|line| !line.ends_with('|') && is_added(line))
        }
        _ => false,
    };
    let fills_the_file =
        had.is_empty() && !old.trim().is_empty() && numbered.len() == new.lines().count();
    (fills_the_file || history.messages.iter().any(repeats_a_read)).then(|| {
        format!(
            "the new text of {} has the NUMBER| prefixes that read adds. Send it without them.",
            edit.shown
        )
    })
}

/// Returns the task that makes the permitted edits and describes them.
pub(super) fn commit(
    site: CallSite,
    mut permit: Permit,
    buffers: &[Buffer],
) -> Result<Task<Outcome>, String> {
    let turn = site.turn;
    let choice = permit.take_choice();
    let outcome = describe(permit.edits(), choice, &turn.env.secrets);
    if !buffers.is_empty()
        && let Some(source) = file_source(turn)
    {
        source.commit(site, permit, buffers)?;
        return Ok(Box::new(|_| Ok(outcome)));
    }
    let session = turn.conversation.journal.writer.id.clone();
    Ok(Box::new(move |_| files::commit(permit, &session).map(|()| outcome)))
}

fn describe(edits: &[FileEdit], choice: Option<HunkChoice>, secrets: &Secrets) -> Outcome {
    let files: Vec<_> = edits.iter().map(FileEdit::summary).collect();
    let mut diff = preview::diff(edits, secrets);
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
    let mut hunks = None;
    if let Some(HunkChoice { applied, rejected }) = choice {
        text += &rejections(&rejected);
        hunks =
            Some([applied, rejected].map(|hunks| hunks.into_iter().map(|hunk| hunk.id).collect()));
    }
    text.extend(edits.iter().filter_map(broken_json));
    let truncated = diff.len() > MAX_DIFF_BYTES;
    diff.truncate(head(&diff, MAX_DIFF_BYTES).rfind('\n').map_or(0, |end| end + 1));
    Outcome {
        text,
        truncated,
        detail: Some(Detail::Changed { files, diff, hunks }),
        ..Outcome::default()
    }
}

fn rejections(rejected: &[Hunk]) -> String {
    if rejected.is_empty() {
        return String::new();
    }
    let show = |Hunk { id, file, header, body }: &Hunk| {
        format!("\n{id} in {file} {header}\n{}", body.trim_end())
    };
    let hunks: String = rejected.iter().map(show).collect();
    let ids: Vec<_> = rejected.iter().map(|hunk| hunk.id.as_str()).collect();
    format!(
        "\nThe user rejected these hunks ({}), so they were NOT applied. Do not make them again:{}",
        ids.join(", "),
        head_and_tail(&hunks, 4 * ECHOED_DIFF_BYTES)
    )
}

/// Warns of JSON that an edit breaks, since a model cannot see that no program will read the file.
fn broken_json(edit: &FileEdit) -> Option<String> {
    let fault = |bytes: &[u8]| serde_json::from_str::<IgnoredAny>(&from_saved(bytes)).err();
    let was_sound =
        edit.shown.ends_with(".json") && edit.before.as_deref().and_then(fault).is_none();
    if !was_sound {
        return None;
    }
    let fault = edit.after.as_deref().and_then(fault)?;
    Some(format!(
        "\n{} is not valid JSON now: {fault}. Correct it; keys and strings need double quotes.",
        edit.shown
    ))
}
