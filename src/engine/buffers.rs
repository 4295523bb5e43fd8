//! Files by way of a client that is an editor, so that tools see and keep what the user has not
//! saved. The client is asked only about paths that the scope and the rules let a call use, and
//! is given new text only once the permission and the intent are in the journal.

use super::requests::Reply;
use super::turn::Turn;
use crate::api::RequestKind;
use crate::message::Call;
use crate::sys::io::read_limited;
use crate::tools::INTERRUPTED;
use crate::workspace::buffer::{self, Buffer};
use crate::workspace::encoding::is_binary;
use crate::workspace::file_edit::{self, FileEdit};
use crate::workspace::scope::real_path;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// However it is escaped, this much fits in one line from the client.
const MAX_BUFFER_BYTES: usize = 2 << 20;

impl Turn<'_> {
    /// Those of these files that the client holds.
    pub(crate) fn buffers(
        &self,
        call: &Arc<Call>,
        paths: &[PathBuf],
    ) -> Result<Vec<Buffer>, String> {
        let mut buffers = Vec::new();
        for path in paths.iter().filter(|_| self.link.shared.capabilities.reads_buffers) {
            buffers.extend(self.buffer(call, path)?);
        }
        Ok(buffers)
    }

    fn buffer(&self, call: &Arc<Call>, path: &Path) -> Result<Option<Buffer>, String> {
        let saved = match read_limited(path, MAX_BUFFER_BYTES).map(String::from_utf8) {
            Ok(Ok(text)) if !is_binary(text.as_bytes()) => Some(text),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            // Other bytes would not survive the way there and back.
            _ => return Ok(None),
        };
        match self.ask_editor(call, path, None) {
            // Clients have many ways to say that a file does not exist.
            Err(_) if saved.is_none() => Ok(None),
            Err(cause) => Err(format!("cannot read {}: {cause}", self.bench.scope.show(path))),
            Ok(text) => Ok(text.map(|text| Buffer { path: path.into(), saved, text })),
        }
    }

    fn ask_editor(
        &self,
        call: &Arc<Call>,
        path: &Path,
        new: Option<String>,
    ) -> Result<Option<String>, String> {
        let waiter = self.link.ask(call, RequestKind::Text { path: path.into(), new }, None);
        match self.link.wait_for(&waiter) {
            Some(Reply::Text(text)) => text,
            _ => Err(INTERRUPTED.into()),
        }
    }

    /// The text to give the client for a change. None if the change is made on the disk.
    fn text_for(&self, change: &FileEdit, buffer: &Buffer) -> Option<String> {
        let needs_mode = change.before.is_none() && change.mode.is_some();
        let after = change.after.as_ref();
        let after =
            after.filter(|_| self.link.shared.capabilities.writes_buffers && !needs_mode)?;
        Some(buffer.shown(str::from_utf8(after).ok()?))
    }

    pub(crate) fn protect_unsaved(
        &self,
        changes: &[FileEdit],
        buffers: &[Buffer],
    ) -> Result<(), String> {
        for change @ FileEdit { path, shown, .. } in changes {
            let advice = match buffer::find(buffers, path).filter(|it| !it.is_saved()) {
                Some(held) if self.text_for(change, held).is_none() => "Ask the user to save it",
                Some(_) if change.overwrites && !self.history().seen.contains_key(shown) => {
                    "Read it, then redo your change"
                }
                _ => continue,
            };
            return Err(format!(
                "Nothing was written: {shown} has unsaved changes in the editor, which this call would lose. {advice}."
            ));
        }
        Ok(())
    }

    /// Makes all of the changes, or takes back those that it has made.
    pub(crate) fn commit_with_editor(
        &self,
        call: &Arc<Call>,
        changes: Vec<FileEdit>,
        buffers: &[Buffer],
    ) -> Result<(), String> {
        let (mut for_editor, mut for_disk) = (Vec::new(), Vec::new());
        for change in changes {
            let (path, held) = (&change.path, buffer::find(buffers, &change.path));
            // The user may have gone on typing while the call waited for approval.
            if held.is_some()
                && (real_path(path).ok().as_ref() != Some(path)
                    || self.buffer(call, path)?.as_ref() != held)
            {
                return Err(change.stale());
            }
            match held.and_then(|held| Some((held, self.text_for(&change, held)?))) {
                Some((held, text)) => for_editor.push((held, text, change.shown)),
                None => for_disk.push(change),
            }
        }
        let mut made = Vec::new();
        let put = for_editor.into_iter().try_for_each(|(held, text, shown)| {
            self.ask_editor(call, &held.path, Some(text)).map_err(|cause| {
                format!("cannot write {shown}: {cause} Read it before you try again.")
            })?;
            made.push((held, shown));
            Ok(())
        });
        let done = put.and_then(|()| file_edit::commit(&for_disk, &self.session.journal.ledger.id));
        done.map_err(|mut message| {
            for (Buffer { path, saved, text }, shown) in made {
                let may_undo = saved.is_some() && self.link.cancel.check().is_ok();
                if !may_undo || self.ask_editor(call, path, Some(text.clone())).is_err() {
                    message += &format!(" But {shown} was changed and could not be put back.");
                }
            }
            message
        })
    }
}
