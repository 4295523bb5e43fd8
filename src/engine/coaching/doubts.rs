//! Questioning a small model that stops, if what is on the disk belies its answer.

use super::{last_changed, says_any, words};
use crate::api::Ending;
use crate::base::lock;
use crate::base::text::clip;
use crate::engine::turn::Turn;
use crate::message::Message;
use std::path::Path;

const MAX_NUDGES: usize = 2;
const MAX_WORDS: usize = 200;
const SKIPPED: &str =
    "You skipped a step. Call the edit tool now. After that, repeat the later steps.";
const CLAIMS: [&str; 13] = [
    "added", "changed", "copied", "created", "deleted", "fixed", "moved", "removed", "renamed",
    "replaced", "saved", "updated", "written",
];

impl Turn<'_> {
    /// The model is done. False if it has been told why it is not.
    pub(crate) fn review_claims(&mut self) -> Result<bool, Ending> {
        // After a denial, stopping is right.
        let was_denied = !lock(&self.link.shared.spending).turn.denied.is_empty();
        let is_due = self.is_coached() && self.may_change() && !was_denied;
        let doubt = (is_due && self.coach.nudges.len() < MAX_NUDGES).then(|| self.doubt());
        let Some(doubt) = doubt.flatten().filter(|it| !self.coach.nudges.contains(it)) else {
            return Ok(true);
        };
        self.coach.nudges.push(doubt.clone());
        self.tell(doubt).map(|()| false)
    }

    fn doubt(&self) -> Option<String> {
        self.skipped_edit()
            .or_else(|| self.missing_file())
            .or_else(|| self.half_replaced())
            .or_else(|| self.gave_up())
            .or_else(|| self.idle_claim())
    }

    fn claims_work(&self) -> bool {
        says_any(&self.summary.answer, &CLAIMS)
    }

    fn skipped_edit(&self) -> Option<String> {
        let is_untouched = |(name, at): &(String, i64)| {
            self.bench.scope.readable(name).is_ok_and(|path| last_changed(&path) == Some(*at))
        };
        self.coach.to_edit.iter().any(is_untouched).then(|| SKIPPED.into())
    }

    fn missing_file(&self) -> Option<String> {
        let answer = self.summary.answer.to_lowercase();
        let name = self.coach.awaited.iter().find(|name| {
            // People name a file without its folder.
            let is_elsewhere = self.history().seen.keys().any(|it| Path::new(it).ends_with(name));
            answer.contains(&name.to_lowercase())
                && !is_elsewhere
                && self.bench.scope.readable(name).is_ok_and(|path| !path.exists())
        })?;
        self.claims_work().then(|| format!("{name} does not exist yet. Create {name} now."))
    }

    /// One of the task's words has taken another's place, but not everywhere.
    fn half_replaced(&self) -> Option<String> {
        let task = &self.coach.task;
        let is_thorough = says_any(task, &["everywhere", "rename", "replace all", "replace every"]);
        self.coach.shown.iter().filter(|_| is_thorough).find_map(|(name, before)| {
            let now = self.short_text(name)?;
            let times = |text: &str, word: &str| words(text).filter(|it| *it == word).count();
            let gained = |word| times(&now, word) as isize - times(before, word) as isize;
            let named: Vec<_> = words(task).take(MAX_WORDS).map(|it| (it, gained(it))).collect();
            let is_replaced = |gain: isize| gain < 0 && named.iter().any(|other| other.1 == -gain);
            let (word, _) = named.iter().find(|it| is_replaced(it.1) && times(&now, it.0) > 0)?;
            let line = now.lines().find(|line| times(line, word) > 0)?;
            Some(format!("This line of {name} still has {word}. Edit it too:\n{}", clip(line, 200)))
        })
    }

    fn gave_up(&self) -> Option<String> {
        let Message::Result(last) = self.history().messages.iter().nth_back(1)? else {
            return None;
        };
        // A command that fails may be the very answer.
        let is_mistake =
            last.outcome.detail.is_none() || says_any(&self.summary.answer, &["sorry"]);
        let nudge = "Your last tool call failed. Try again in another way.";
        (last.outcome.is_error && is_mistake).then(|| nudge.into())
    }

    fn idle_claim(&self) -> Option<String> {
        let nudge = "No file has been changed yet. If the task needs a change, make it now with write; if not, repeat your answer.";
        (self.claims_work() && !self.coach.has_acted).then(|| nudge.into())
    }
}
