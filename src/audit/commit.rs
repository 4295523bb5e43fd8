//! Checks a commit against the journal that its trailers name.

use super::JournalRef;
use crate::base::cancel::Cancel;
use crate::base::text::{clip, count};
use crate::config::Settings;
use crate::ext::checkpoints::git::commit::{HEAD_TRAILER, SESSION_TRAILER, raw_changes};
use crate::gate::{Gate, Origin};
use crate::journal::record::Record;
use crate::journal::views::cursor::Cursor;
use crate::tools::git;
use std::collections::BTreeSet;

pub struct Commit {
    id: String,
    pub session: String,
    head: String,
    files: Vec<String>,
}

impl Commit {
    /// Reads a commit from the repository that holds the project.
    pub fn read(settings: &Settings, revision: &str) -> Result<Self, String> {
        let gate = Gate::without_session(settings).into();
        let mut git = git::find(gate, || Origin::Operator("verify"), &settings.project)?;
        git.environment.push(("GIT_NO_REPLACE_OBJECTS".into(), "1".into()));
        let run = |args: &[&str]| git.run(args, &Cancel::default());
        let id =
            run(&["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")])
                .map_err(|cause| format!("cannot find the commit {revision}: {cause}"))?;
        let text = run(&["cat-file", "commit", &id])?;
        // The model's answer comes first, and could imitate a trailer.
        let trailer = |name: &str| {
            let value = text.lines().rev().find_map(|line| line.strip_prefix(name));
            value.map(String::from).ok_or(format!(
                "the commit {revision} has no `{}` trailer, so --commit did not make it",
                name.trim_end()
            ))
        };
        Ok(Self {
            session: trailer(SESSION_TRAILER)?,
            head: trailer(HEAD_TRAILER)?,
            files: raw_changes(&git, &[&id])?,
            id,
        })
    }

    /// Returns a line that says what was found.
    pub fn verify(&self, journal: &JournalRef) -> Result<String, String> {
        let mut cursor = Cursor::open(&journal.store, &journal.id)?;
        let mut planned = None;
        while cursor.reader.chain.head != self.head {
            match cursor.take()? {
                Some(Record::Commit(plan)) => planned = Some(plan.files),
                Some(Record::Checkpoint { .. }) => planned = None,
                Some(_) => {}
                None => {
                    return Err(format!(
                        "the journal has no line with the hash {} that the commit names",
                        clip(&self.head, 64)
                    ));
                }
            }
        }
        let planned = planned.ok_or("the turn that the commit names made no commit")?;
        let [made, planned] = [&self.files, &planned].map(BTreeSet::from_iter);
        let differing = made.symmetric_difference(&planned);
        let paths: BTreeSet<_> =
            differing.filter_map(|line| Some(line.split_once('\t')?.1)).collect();
        if !paths.is_empty() {
            let paths = Vec::from_iter(paths).join(", ");
            return Err(format!(
                "the commit's changes are not those that the journal records; they differ in {}",
                clip(&paths, 2000)
            ));
        }
        let files = count(made.len(), "file");
        let line = cursor.seq();
        Ok(format!("commit {} has the changes to {files} that line {line} vouches for\n", self.id))
    }
}
