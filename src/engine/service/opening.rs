//! Prepares a session: its journal, its settings, its extensions and its first hooks.

use super::configure;
use super::sessions::store;
use crate::agent::conversation::Conversation;
use crate::agent::extension::{ExtensionEntry, Opening};
use crate::agent::link::EngineLink;
use crate::agent::requirements;
use crate::agent::session::{SessionHandle, SessionShared};
use crate::api::{CommandError, ErrorKind, Open, Opened, Profile, Source};
use crate::config::hooks::{HookEvent, START_CAUSES};
use crate::config::{Mode, Settings};
use crate::gate::{Gate, hooks};
use crate::journal::Journal;
use crate::journal::record::{DecidedBy, Record};
use crate::journal::views::history::History;
use crate::journal::views::listing::find_session;
use crate::journal::views::session_info::{self, SessionInfo};
use crate::journal::views::transcript::{Transcript, Window};
use crate::journal::writer::JournalWriter;
use std::path::Path;
use std::sync::Arc;

/// Holds what a new session inherits from an open one.
#[derive(Default)]
pub struct Inherited {
    pub mode: Option<Mode>,
    /// An ephemeral session has no file to fork, so it gives its history.
    pub history: Option<History>,
}

pub fn load(
    open: &Open,
    inherited: Inherited,
    extensions: &'static [ExtensionEntry],
    engine: &Arc<EngineLink>,
) -> Result<(SessionHandle, Box<Conversation>, Box<Opened>), CommandError> {
    let is_fresh = inherited.mode.is_none();
    let mut settings = open.settings.clone();
    if let Some(checkout) = &settings.checkout {
        settings = settings.working_in(checkout).into();
    }
    if is_fresh && (open.project.is_some() || !open.changes.is_empty()) {
        let project = open.project.as_deref().unwrap_or(&settings.project);
        settings =
            settings.read_again(project, &open.changes).map_err(CommandError::invalid)?.into();
    }
    let mut history = inherited.history;
    if let Source::Saved(id) = &open.source
        && open.fork
        && !is_fresh
        && store(&settings).is_ok_and(|store| !store.path(id).exists())
    {
        // An open session that has no record yet has no file to fork.
        history.get_or_insert_default();
    }
    let journal = open_journal(&settings, open, history)?;

    let mut saved_mode = None;
    if open.capabilities.restores && open.source != Source::New && is_fresh {
        let label = journal.writer.state().label.clone();
        let changes = match &journal.history().setup {
            Some(recorded) if open.capabilities.restores_setup => {
                configure::changes_back_to(recorded, &settings)
            }
            _ => configure::changes_in(&label),
        };
        settings = settings.read_again(Path::new(&journal.writer.project), &changes)?.into();
        if !open.capabilities.resets_mode {
            saved_mode = label.mode.filter(|mode| settings.permit_mode(*mode).is_ok());
        }
    }
    let mut label = open.label.clone();
    if let Some(label) = &mut label {
        let gate = Gate::without_session(&settings);
        settings = configure::labelled(&gate, label, &engine.closing)?.map_or(settings, Arc::new);
    }
    for server in &open.mcp_servers {
        Arc::make_mut(&mut settings).add_server(server.clone()).map_err(CommandError::invalid)?;
    }
    requirements::check_settings(extensions, &settings).map_err(CommandError::invalid)?;
    if is_in_worktree(&settings, &journal) {
        requirements::require(extensions, "worktree", "a session that worked in a worktree")?;
    }
    let mode = label.as_ref().and_then(|label| label.mode).or(inherited.mode).or(saved_mode);
    let mode = mode.unwrap_or(settings.mode_or(open.default_mode));

    let mut opening = Opening {
        request: open,
        table: extensions,
        settings,
        journal: &journal,
        engine,
        notices: Vec::new(),
    };
    let session = SessionHandle::open(&mut opening, mode)?;
    let notices = opening.notices;
    let mut conversation = Box::new(Conversation::new(journal, session.shared.jobs.clone()));
    let mut profile = session.profile_with(conversation.connect(&session.config.settings));
    if let Some(label) = label {
        session.shared.journal.record_durably(&Record::Label(label))?;
    }
    profile.notices.extend(notices);
    let [startup, resume, fork] = START_CAUSES;
    let cause = match open.source {
        Source::New => startup,
        _ if open.fork => fork,
        _ => resume,
    };
    let from_hooks =
        hooks::notify(&session.gate(), HookEvent::SessionStart, Some(cause), &engine.closing);
    profile.notices.extend(from_hooks);
    let opened = describe(&session, profile)?;
    Ok((session, conversation, opened))
}

/// Says whether a saved session would go on in the worktree that it has used so far.
fn is_in_worktree(settings: &Settings, journal: &Journal) -> bool {
    let Some(recorded) = &journal.history().setup else { return false };
    settings.worktree.is_none()
        && recorded.project != journal.writer.project
        && Path::new(&recorded.project).ancestors().any(|folder| folder.ends_with("worktrees"))
}

pub fn describe(session: &SessionHandle, profile: Profile) -> Result<Box<Opened>, String> {
    let SessionShared { id, journal, capabilities, .. } = &*session.shared;
    journal.refresh()?;
    let mut opened = Box::new(Opened {
        id: id.clone(),
        profile,
        state: journal.state().clone(),
        transcript: Transcript::default(),
        context: session.context_usage(),
        saved: journal.head().is_some(),
        listing: SessionInfo::default(),
    });
    if opened.saved && capabilities.transcript {
        opened.transcript = super::views::transcript(session, Window::LATEST)?;
    }
    if let Some(store) = &journal.store
        && opened.saved
        && capabilities.restores
    {
        opened.listing = session_info::describe(store, id)?;
    }
    Ok(opened)
}

fn open_journal(
    settings: &Settings,
    open: &Open,
    history: Option<History>,
) -> Result<Journal, CommandError> {
    let project = &settings.project;
    let store = store(settings);
    let unknown = |cause| ErrorKind::UnknownSession.because(cause);
    let id = match &open.source {
        _ if open.source == Source::New || history.is_some() => {
            let store = if settings.ephemeral { None } else { Some(store?) };
            let writer = JournalWriter::new(project.to_string_lossy().into(), store);
            return Ok(Journal::on(writer.into(), history.unwrap_or_default()));
        }
        Source::Saved(prefix) => find_session(&store.clone()?, prefix).map_err(unknown)?,
        _ => session_info::latest(&store.clone()?, project)?.ok_or_else(|| {
            let project = project.display();
            unknown(format!(
                "{project} has no saved session to go on with; start one without --resume or -c"
            ))
        })?,
    };
    if !open.fork && !settings.ephemeral {
        return Ok(Journal::share(&store?, &id)?);
    }
    let mut fork = Journal::fork(&store?, &id, !settings.ephemeral)?;
    // A call that waits for approval is the original's to run, or it could run twice.
    for open in fork.history().open_calls.clone().into_iter().filter(|it| it.waiting) {
        let by = DecidedBy::Nobody("the session was forked".into());
        fork.record(Record::denial(&open.call.id, by, None))?;
    }
    Ok(fork)
}
