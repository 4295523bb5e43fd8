//! Reads and writes files through a client that is an editor, so that tools see and keep what the
//! user has not saved. The client is asked only about paths that the scope and the rules let a call
//! use, and is given new text only once the permission and the intent are in the journal.

use crate::agent::context::TurnContext;
use crate::agent::extension::{CallSite, Extension, FileSource, OpenResult, Opening};
use crate::agent::link::ClientReply;
use crate::api::RequestKind;
use crate::gate::Permit;
use crate::gate::effect::files;
use crate::sys::io::read_limited;
use crate::tools::INTERRUPTED;
use crate::workspace::buffer::{self, Buffer};
use crate::workspace::encoding::is_binary;
use crate::workspace::file_edit::FileEdit;
use crate::workspace::scope::real_path;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A buffer of this size fits in one line from the client, however it is escaped.
const MAX_BUFFER_BYTES: usize = 2 << 20;

struct Editor {
    /// The client can write buffers as well as read them.
    takes_text: bool,
}

pub fn open(opening: &mut Opening) -> OpenResult {
    if !opening.request.capabilities.reads_buffers {
        return Ok(None);
    }
    Ok(Some(Arc::new(Editor { takes_text: opening.request.capabilities.writes_buffers })))
}

impl Extension for Editor {
    fn file_source(&self) -> Option<&dyn FileSource> {
        Some(self)
    }
}

impl Editor {
    /// Returns the text to give the client for an edit, or none if the edit is made on the disk.
    fn text_for(&self, edit: &FileEdit, buffer: &Buffer) -> Option<String> {
        let needs_mode = edit.before.is_none() && edit.mode.is_some();
        if !self.takes_text || needs_mode {
            return None;
        }
        Some(buffer.shown(str::from_utf8(edit.after.as_ref()?).ok()?))
    }
}

impl FileSource for Editor {
    fn buffers(&self, site: CallSite, paths: &[PathBuf]) -> Result<Vec<Buffer>, String> {
        paths.iter().filter_map(|path| read_buffer(site, path).transpose()).collect()
    }

    fn check_edit(
        &self,
        turn: &TurnContext,
        edit: &FileEdit,
        buffers: &[Buffer],
    ) -> Result<(), String> {
        let shown = &edit.shown;
        let advice = match buffer::find(buffers, &edit.path).filter(|held| !held.is_saved()) {
            Some(held) if self.text_for(edit, held).is_none() => "Ask the user to save it",
            Some(_) if edit.overwrites && !turn.history().seen.contains_key(shown) => {
                "Read it, then redo your change"
            }
            _ => return Ok(()),
        };
        Err(format!(
            "Nothing was written: {shown} has unsaved changes in the editor, which this call \
             would lose. {advice}."
        ))
    }

    fn commit(&self, site: CallSite, mut permit: Permit, buffers: &[Buffer]) -> Result<(), String> {
        let mut for_editor = Vec::new();
        for edit @ FileEdit { path, shown, .. } in permit.edits() {
            let Some(held) = buffer::find(buffers, path) else { continue };
            // The user may have gone on typing while the call waited for approval.
            if real_path(path).ok().as_ref() != Some(path)
                || read_buffer(site, path)?.as_ref() != Some(held)
            {
                return Err(edit.stale());
            }
            if let Some(text) = self.text_for(edit, held) {
                for_editor.push((held, text, shown.clone()));
            }
        }
        permit.retain_edits(|edit| for_editor.iter().all(|(held, ..)| held.path != edit.path));
        let mut made = Vec::new();
        let put = for_editor.into_iter().try_for_each(|(held, text, shown)| {
            ask_editor(site, &held.path, Some(text)).map_err(|cause| {
                format!("cannot write {shown}: {cause} Read it before you try again.")
            })?;
            made.push((held, shown));
            Ok(())
        });
        let session = &site.turn.conversation().journal.writer.id;
        let done = put.and_then(|()| files::commit(permit, session));
        let Err(mut message) = done else { return Ok(()) };
        for (Buffer { path, saved, text }, shown) in made {
            let may_undo = saved.is_some() && site.turn.agent.cancel.check().is_ok();
            if !may_undo || ask_editor(site, path, Some(text.clone())).is_err() {
                message += &format!(" But {shown} was changed and could not be put back.");
            }
        }
        Err(message)
    }
}

fn read_buffer(site: CallSite, path: &Path) -> Result<Option<Buffer>, String> {
    let saved = match read_limited(path, MAX_BUFFER_BYTES).map(String::from_utf8) {
        Ok(Ok(text)) if !is_binary(text.as_bytes()) => Some(text),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        // Other bytes would not survive a round trip through the client.
        _ => return Ok(None),
    };
    match ask_editor(site, path, None) {
        // Clients have many ways to say that a file does not exist.
        Err(_) if saved.is_none() => Ok(None),
        Err(cause) => Err(format!("cannot read {}: {cause}", site.turn.env.scope.show(path))),
        Ok(text) => Ok(text.map(|text| Buffer { path: path.into(), saved, text })),
    }
}

fn ask_editor(site: CallSite, path: &Path, new: Option<String>) -> Result<Option<String>, String> {
    match site.turn.agent.request(site.call, RequestKind::Text { path: path.into(), new }) {
        Some(ClientReply::Text(text)) => text,
        _ => Err(INTERRUPTED.into()),
    }
}
