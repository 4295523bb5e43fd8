//! Moves a session into a git worktree of its own.

mod checkout;

use crate::agent::extension::{Extension, OpenResult, Opening};
use crate::base::lock;
use crate::gate::Gate;
use checkout::Worktree;
use std::path::Path;
use std::sync::{Arc, Mutex};

struct InWorktree(Mutex<Option<Worktree>>);

/// A session that worked in a worktree goes on there, and its fork in a copy.
pub fn open(opening: &mut Opening) -> OpenResult {
    let settings = &*opening.settings;
    let journal = &opening.journal.writer;
    let mut earlier = None;
    if Path::new(&journal.project) == settings.project
        && let Some(recorded) = &opening.journal.history().setup
    {
        earlier = Worktree::owner(settings, Path::new(&recorded.project));
    }
    if settings.chat || !settings.worktree.unwrap_or(earlier.is_some()) {
        return Ok(None);
    }
    let worktree = match Worktree::find(settings, &journal.id) {
        Some(worktree) => worktree,
        None => {
            let like = earlier.and_then(|owner| Worktree::find(settings, owner));
            let gate = Gate::on_journal(settings, journal);
            Worktree::create(settings, gate, &journal.id, like.as_ref(), &opening.engine.closing)?
        }
    };
    opening.settings = settings.working_in(&worktree.project).into();
    opening.notices.push(format!("working in {}", worktree.whereabouts()));
    Ok(Some(Arc::new(InWorktree(Some(worktree).into()))))
}

impl Extension for InWorktree {
    fn close(&self) -> Option<String> {
        lock(&self.0).take()?.close()
    }
}
