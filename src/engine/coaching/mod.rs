//! Help for small models, which seldom look before they act, and say that they did what they did
//! not. Larger ones get none of it: for them it would only cost tokens and requests.

mod doubts;
mod examples;

use super::turn::Turn;
use crate::api::Ending;
use crate::base::text::count;
use crate::config::Mode;
use crate::config::hooks::HookEvent;
use crate::ext::checkpoints::changed_at;
use crate::journal::record::Record;
use crate::message::{Part, UserMessage};
use crate::sys::io::read_limited;
use crate::workspace::encoding::{Document, visible};
use crate::workspace::file_edit::FileEdit;
use crate::workspace::prompt::listing;
use std::path::Path;

const MAX_SHOWN_FILES: usize = 3;
const MAX_SHOWN_BYTES: usize = 1500;
const MAX_NAMES: usize = 32;

#[derive(Default)]
pub struct Coach {
    task: String,
    /// The files whose content came with the message, and that content.
    shown: Vec<(String, String)>,
    /// The files that the message names and that did not exist.
    awaited: Vec<String>,
    /// The files that it says to edit, and when each last changed.
    to_edit: Vec<(String, i64)>,
    /// A call that may change something has run.
    pub has_acted: bool,
    nudges: Vec<String>,
}

impl Coach {
    fn has_shown(&self, name: &str) -> bool {
        self.shown.iter().any(|(known, _)| known == name)
    }
}

fn names_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"._-/".contains(c));
    let has_extension = |word: &&str| {
        word.rsplit_once('.').is_some_and(|(_, end)| end.starts_with(char::is_alphabetic))
    };
    words.map(|word| word.trim_end_matches('.')).filter(has_extension).take(MAX_NAMES)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

fn says_any(text: &str, phrases: &[&str]) -> bool {
    let spaced = format!(" {} ", words(text).collect::<Vec<_>>().join(" ").to_lowercase());
    phrases.iter().any(|phrase| spaced.contains(&format!(" {phrase} ")))
}

fn quoted(name: &str, text: &str) -> String {
    let lines = count(text.lines().count(), "line");
    format!("{name} ({lines}):\n```\n{}\n```\n", text.trim_end_matches('\n'))
}

/// Whether a sentence, or a step in one, opens with "edit NAME" or the like.
fn orders_edit(task: &str, name: &str) -> bool {
    let task = format!(". {}", task.to_lowercase().replace(['`', '\n'], " "));
    let opens = |verb: &str| {
        [".", "then", "please"]
            .iter()
            .any(|lead| task.contains(&format!("{lead} {verb} {}", name.to_lowercase())))
    };
    ["edit", "change", "fix", "update"].into_iter().any(opens)
}

fn last_changed(path: &Path) -> Option<i64> {
    path.metadata().ok().as_ref().map(changed_at)
}

impl Turn<'_> {
    fn is_coached(&self) -> bool {
        self.model().is_ok_and(|model| self.link.config.settings.coaches(model))
    }

    fn may_change(&self) -> bool {
        self.link.mode() != Mode::Plan && !self.link.role.is_read_only()
    }

    /// A short text file, if reading it needs no approval and no hook could object.
    fn short_text(&self, name: &str) -> Option<String> {
        let is_guarded =
            self.bench.settings.hooks.iter().any(|it| it.when == HookEvent::PreToolUse);
        let path = self.bench.scope.readable(name).ok();
        let path = path.filter(|path| !is_guarded && self.bench.may_show("read", path, true))?;
        let mut text =
            visible(&Document::decode(&read_limited(&path, MAX_SHOWN_BYTES).ok()?)?.text);
        self.bench.secrets.mask(&mut text);
        Some(text.replace("\r\n", "\n"))
    }

    /// Puts before a message the content of the files that it names, and before a session's first
    /// also the project's files and examples.
    pub(crate) fn brief(&mut self, message: &mut UserMessage) -> Result<(), Ending> {
        if !self.is_coached() || message.automatic {
            return Ok(());
        }
        let (task, bench) = (message.shown(), self.bench.clone());
        let mut preface = self.look_at_named_files(&task);
        if self.history().messages.is_empty() {
            let files = listing(&bench.scope.project, &|path, it| bench.may_show("read", path, it));
            files.iter().for_each(|it| preface.insert_str(0, &format!("Existing files: {it}\n")));
            let exchanges = examples::for_task(&task, !self.coach.awaited.is_empty());
            if self.may_change() && self.coach.to_edit.is_empty() && !exchanges.is_empty() {
                self.record(Record::Examples { exchanges })?;
            }
        }
        if !preface.is_empty() {
            bench.secrets.mask(&mut preface);
            message.parts.insert(0, Part::Text(preface));
            message.typed = Some(task.clone());
        }
        self.coach.task = task;
        Ok(())
    }

    /// Notes how each stands, and returns those that are to be shown.
    fn look_at_named_files(&mut self, task: &str) -> String {
        let mut excerpts = String::new();
        for name in names_in(task) {
            let Ok(path) = self.bench.scope.readable(name) else { continue };
            let ordered = last_changed(&path).filter(|_| orders_edit(task, name));
            self.coach.to_edit.extend(ordered.map(|at| (name.into(), at)));
            let shown = self.bench.scope.show(&path);
            if !path.exists() {
                self.coach.awaited.push(name.into());
            } else if self.coach.shown.len() < MAX_SHOWN_FILES
                && !self.coach.has_shown(&shown)
                && let Some(text) = self.short_text(name)
            {
                excerpts += &quoted(name, &text);
                self.coach.shown.push((shown, text));
            }
        }
        excerpts
    }

    /// Refuses to replace a file that the model has not seen.
    pub(crate) fn guard_unseen(&self, change: &FileEdit) -> Result<(), String> {
        let name = &change.shown;
        let is_seen = self.history().seen.contains_key(name) || self.coach.has_shown(name);
        if is_seen || change.before.as_ref().is_none_or(Vec::is_empty) || !self.is_coached() {
            return Ok(());
        }
        Err(match self.coach.awaited.iter().find(|meant| !Path::new(name).ends_with(meant)) {
            Some(meant) => format!(
                "Nothing was written: {name} is another file, which you have not read. Write to the path {meant} instead."
            ),
            None => format!(
                "Nothing was written: that would destroy what is in {name}. Read it first, or give another path."
            ),
        })
    }
}
