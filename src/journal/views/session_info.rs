//! What lists say of saved sessions. It is skimmed, not verified: a list must stay quick over
//! long journals, and must not hide a damaged one.

use super::listing::{LineHeader, newest_first, skim};
use super::payloads::{PlanStatus, SessionMetadata};
use crate::base::text::one_line;
use crate::config::Mode;
use crate::journal::record::Record;
use crate::journal::store::Store;
use std::ops::ControlFlow::{Break, Continue};
use std::path::Path;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SessionInfo {
    pub id: String,
    pub project: String,
    /// The session that started it as a subagent.
    pub parent: Option<String>,
    pub forked_from: Option<String>,
    /// The start of its first message.
    pub opening: String,
    pub label: SessionMetadata,
    /// Of its last turn.
    pub provider: String,
    pub model: String,
    pub created_at: u64,
    pub updated_at: u64,
    pub last_seq: u64,
    pub turns: u64,
    /// Its last turn was interrupted, or has no recorded end.
    pub unfinished: bool,
    /// The session was last in this mode.
    pub(crate) mode: Option<Mode>,
    /// A plan has been proposed, and the user has said nothing since.
    pub(crate) awaits_review: bool,
    /// The journal holds more than the effects of opening and closing a session.
    pub(crate) is_used: bool,
}

type Wanted<'a> = &'a dyn Fn(&SessionInfo) -> bool;

impl SessionInfo {
    pub fn title(&self) -> &str {
        self.label.title.as_deref().unwrap_or(&self.opening)
    }

    fn take(&mut self, record: Record, at: u64) {
        match record {
            Record::Session { project, parent, .. } => {
                (self.project, self.parent, self.created_at) = (project, parent, at)
            }
            Record::Fork { from, .. } => {
                (self.forked_from, self.created_at) = (Some(from), at);
                self.label = std::mem::take(&mut self.label).inherited();
            }
            Record::Label(label) => {
                self.label.take(&label);
                self.mode = label.mode.or(self.mode);
            }
            Record::Mode { mode, .. } => self.mode = Some(mode),
            Record::Plan(plan) => self.awaits_review = plan.status == PlanStatus::Pending,
            Record::Settings(setup) => {
                self.mode = Some(setup.mode);
                (self.provider, self.model) = (setup.model.provider, setup.model.id)
            }
            Record::User(message) if !message.automatic => {
                self.opening = one_line(&message.shown(), 80)
            }
            Record::End { outcome, .. } => {
                self.turns += 1;
                self.unfinished = matches!(&*outcome, "interrupted" | "suspended");
            }
            _ => {}
        }
    }
}

/// The sessions of a project, or of all, the most recently written first. Subagents' and
/// deleted ones are left out.
pub fn list(store: &Store, project: Option<&Path>) -> impl Iterator<Item = SessionInfo> {
    list_with_deleted(store, project).filter(|it| it.label.deleted != Some(true))
}

/// Finds the project's latest session. A newer journal whose first line is damaged may be that one.
pub fn latest(store: &Store, project: &Path) -> Result<Option<String>, String> {
    let latest = list(store, Some(project)).next().map(|it| it.id);
    for id in newest_first(store).iter().take_while(|id| latest.as_ref() != Some(id)) {
        if let Ok(mut reader) = store.reader(id)
            && let Err(cause) = reader.next_link()
        {
            let advice = "it may be this project's latest session, so mend or remove it, or name a session with --resume=ID";
            return Err(format!("{}: {cause}; {advice}", store.path(id).display()));
        }
    }
    Ok(latest)
}

pub fn list_with_deleted(
    store: &Store,
    project: Option<&Path>,
) -> impl Iterator<Item = SessionInfo> {
    let wanted = move |it: &SessionInfo| {
        it.parent.is_none() && project.is_none_or(|path| it.project == path.to_string_lossy())
    };
    let described = move |id: String| skim_for(store, &id, &wanted).ok().filter(wanted);
    newest_first(store).into_iter().filter_map(described).filter(|it| it.is_used)
}

pub fn describe(store: &Store, id: &str) -> Result<SessionInfo, String> {
    skim_for(store, id, &|_| true)
}

fn skim_for(store: &Store, id: &str, wanted: Wanted) -> Result<SessionInfo, String> {
    let mut listing = SessionInfo { id: id.into(), ..SessionInfo::default() };
    let blobs = store.blobs();
    skim(store, id, &mut |line: &LineHeader| {
        (listing.last_seq, listing.updated_at) = (line.seq, line.at);
        listing.is_used |= !["session", "effect"].contains(&line.kind);
        listing.unfinished |= line.kind == "user";
        listing.awaits_review &= line.kind != "user";
        let tells = ["session", "fork", "label", "mode", "plan", "settings", "end"]
            .contains(&line.kind)
            || (line.kind == "user" && listing.opening.is_empty());
        if tells && let Ok(record) = line.record(&blobs) {
            listing.take(record, line.at);
        }
        if wanted(&listing) { Continue(()) } else { Break(()) }
    })?;
    Ok(listing)
}
