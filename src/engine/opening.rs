//! Opening and closing sessions. Both may wait, so each runs as a job, and commands for a session
//! that is on its way in or out wait until it has arrived.

use super::dispatcher::{Caller, DONE, Dispatcher, Handled, Note, Sequel, Slot, then};
use super::outbox::Outbox;
use super::session::Session;
use super::{configure, hooks, mcp};
use crate::agent::session::{ResolvedConfig, SessionHandle, SessionShared};
use crate::api::{
    Answer, Cause, Command, CommandError, ErrorKind, Input, InternalOp, Kind, Op, Open, Opened,
    Profile, SessionId, Source, Task,
};
use crate::base::cancel::Cancel;
use crate::base::lock;
use crate::config::hooks::HookEvent;
use crate::config::{Mode, Settings};
use crate::ext::worktree::Worktree;
use crate::journal::Journal;
use crate::journal::record::{DecidedBy, Record};
use crate::journal::store::{Store, new_id};
use crate::journal::views::history::History;
use crate::journal::views::transcript::Window;
use crate::journal::writer::JournalWriter;
use crate::policy::Policy;
use crate::policy::secrets::Secrets;
use crate::tools::output::Spill;
use crate::workspace::scope::real_path;
use crossbeam_channel::Sender;
use std::path::Path;
use std::sync::{Arc, Mutex};

const MAX_SESSIONS: usize = 1024;
/// With this many, no further command is taken until some have gone on.
pub(crate) const MAX_PARKED: usize = 256;

/// What a new session takes over from an open one.
#[derive(Default)]
struct Inheritance {
    mode: Option<Mode>,
    /// Of an ephemeral session, which has no file to fork.
    history: Option<History>,
}

pub fn store(settings: &Settings) -> Result<Store, String> {
    settings.home.state().map(Store::at)
}

impl Dispatcher {
    pub(crate) fn park_if_in_transit(&mut self, command: Command) -> Option<Command> {
        let is_running = self
            .slot(command.session.as_deref().unwrap_or_default())
            .is_ok_and(|slot| slot.session.is_none());
        let wanted = match &command.op {
            Op::More(InternalOp::InterruptTurn(_)) if is_running => None,
            Op::Open(open) => {
                if let Source::Saved(id) = &open.source {
                    Some(id.as_str())
                } else {
                    None
                }
            }
            _ => command.session.as_deref(),
        };
        if self.in_transit.iter().any(|id| Some(id.as_str()) == wanted) {
            self.parked.push(command);
            return None;
        }
        Some(command)
    }

    fn arrive(&mut self, id: &str) {
        self.in_transit.retain(|known| known != id);
        self.parked.drain(..).rev().for_each(|command| self.backlog.push_front(command));
    }

    /// A job that this session's later commands wait for, even if other sessions' do not.
    pub(crate) fn job_on(
        &mut self,
        caller: Caller,
        id: &str,
        work: Box<dyn FnOnce() -> Result<Sequel, CommandError> + Send>,
    ) -> Handled {
        let held = id.to_owned();
        let work = move || {
            let sequel = work();
            then(move |engine| {
                engine.arrive(&held);
                sequel?(engine)
            })
        };
        self.job(caller, Box::new(work))?;
        self.in_transit.extend((!id.is_empty()).then(|| id.into()));
        Ok(None)
    }

    pub(crate) fn open(&mut self, caller: Caller, mut open: Open) -> Handled {
        let saved = if let Source::Saved(id) = &open.source { id.clone() } else { String::new() };
        let replaced = self.latest_of(caller.client).filter(|_| open.replace);
        let mut heir = Inheritance::default();
        if let Ok(slot) = self.slot(replaced.as_deref().unwrap_or(&saved)) {
            let is_ephemeral = slot.desk.shared.journal.store.is_none();
            if replaced.is_none() && !open.fork {
                return self.join(caller, saved.into());
            } else if replaced.is_some() && !slot.side_calls.is_empty() {
                let advice = "an action is still running; interrupt it or wait for it to end";
                return Err(ErrorKind::Busy.because(advice));
            } else if replaced.is_some() || is_ephemeral {
                slot.require_idle()?;
            }
            heir.history = slot
                .session
                .as_ref()
                .filter(|_| open.fork && is_ephemeral)
                .map(|it| it.journal.history().clone());
            (heir.mode, open.settings) =
                (Some(slot.desk.mode()), slot.desk.config.settings.clone());
            open.host_tools = lock(&slot.desk.shared.host_tools).clone();
        }
        if self.slots.len() >= MAX_SESSIONS {
            return Err(ErrorKind::Busy.because("1,024 sessions are open already; close one"));
        }
        let (cancel, ties) = (self.jobs.clone(), (self.outbox.clone(), self.notes.clone()));

        let work = move || {
            let (slot, opened) = load(&open, heir, ties, &cancel)?;
            then(move |engine| engine.install(caller, slot, opened, replaced))
        };
        self.job_on(caller, &saved, Box::new(work))
    }

    fn join(&mut self, caller: Caller, id: SessionId) -> Handled {
        let desk = self.slot(&id)?.desk.clone();
        self.errand(caller, move || Ok(Answer::Opened(describe(&desk, desk.profile())?)))
    }

    fn install(
        &mut self,
        caller: Caller,
        mut slot: Slot,
        opened: Box<Opened>,
        replaced: Option<SessionId>,
    ) -> Handled {
        let id = opened.id.clone();
        let waits =
            |session: &Session| session.journal.history().open_calls.iter().any(|it| it.waiting);
        let asks_again = slot.desk.shared.capabilities.keeps_approvals
            && slot.session.as_deref().is_some_and(waits);
        slot.attended =
            self.slot(replaced.as_deref().unwrap_or("")).map_or(true, |old| old.attended);
        let servers = slot.desk.shared.mcp.clone();
        self.slots.push(slot);
        self.latest.retain(|(client, _)| *client != caller.client);
        self.latest.push((caller.client, id.clone()));
        // Ordered, or the next command could find its journal still locked.
        replaced
            .into_iter()
            .for_each(|old| drop(self.close(Caller { tag: None, ordered: true, ..caller }, &old)));
        self.answer(caller, Ok(Some(Answer::Opened(opened))));
        // Only now, so that no client hears of a server before it knows the session.
        servers.start();
        if asks_again {
            self.begin_turn(&id, Input::default().doing(Task::Continue));
        }
        Ok(None)
    }

    pub(crate) fn close(&mut self, caller: Caller, id: &SessionId) -> Handled {
        let slot = self.slot(id)?;
        slot.interrupt(Cause::User);
        if slot.session.is_none() {
            // Only one can wait for the turn to end; for an earlier one it is as good as closed.
            let earlier = slot.closing.replace(caller);
            earlier.into_iter().for_each(|earlier| self.answer(earlier, DONE));
            return Ok(None);
        }
        let (slot, id) =
            (self.slots.extract_if(.., |it| it.desk.shared.id == *id).next(), id.clone());
        self.emit(Some(&id), Kind::Closed);
        let work = move || {
            // For what was recorded after the last turn. Nobody is left to hear of a failure.
            slot.iter().for_each(|it| drop(it.desk.sign()));
            drop(slot);
            then(|_| DONE)
        };
        self.job_on(caller, &id, Box::new(work))
    }
}

fn load(
    open: &Open,
    heir: Inheritance,
    (outbox, notes): (Arc<Outbox>, Sender<Note>),
    cancel: &Cancel,
) -> Result<(Slot, Box<Opened>), CommandError> {
    let mut settings = open.settings.clone();
    if let Some(checkout) = &settings.checkout {
        settings = settings.working_in(checkout).into();
    }
    let is_fresh = heir.mode.is_none();
    if is_fresh && (open.project.is_some() || !open.changes.is_empty()) {
        let project = open.project.as_deref().unwrap_or(&settings.project);
        settings =
            settings.read_again(project, &open.changes).map_err(CommandError::invalid)?.into();
    }
    // An open session that has no record yet has no file to fork.
    let is_unsaved = |id: &str| store(&settings).is_ok_and(|store| !store.path(id).exists());
    let is_blank =
        !is_fresh && open.fork && matches!(&open.source, Source::Saved(id) if is_unsaved(id));
    let journal =
        open_journal(&settings, open, heir.history.or_else(|| is_blank.then(History::default)))?;
    let ledger = journal.ledger.clone();
    let mut label = Default::default();
    if open.capabilities.restores && open.source != Source::New && is_fresh {
        label = ledger.state().label.clone();
        let changes =
            match journal.history().setup.as_ref().filter(|_| open.capabilities.restores_setup) {
                Some(setup) => configure::changes_back_to(setup, &settings),
                None => configure::changes_in(&label),
            };
        settings = settings.read_again(Path::new(&ledger.project), &changes)?.into();
    }
    let mut new_label = open.label.clone();
    if let Some(new) = &mut new_label {
        settings = configure::labelled(&settings, new, cancel)?.map_or(settings, Arc::new);
    }
    for server in &open.mcp_servers {
        Arc::make_mut(&mut settings).add_server(server.clone()).map_err(CommandError::invalid)?;
    }
    let mode = open.label.as_ref().and_then(|it| it.mode).or(heir.mode);
    let kept_mode = label
        .mode
        .filter(|mode| !open.capabilities.resets_mode && settings.permit_mode(*mode).is_ok());
    let mode = mode.or(kept_mode).unwrap_or(settings.mode_or(open.default_mode));
    let worktree = worktree_for(&settings, &journal, cancel)?;
    if let Some(worktree) = &worktree {
        settings = settings.working_in(&worktree.project).into();
    }
    let whereabouts = worktree.as_ref().map(|it| format!("working in {}", it.whereabouts()));
    let (config, temp) = (
        ResolvedConfig::new(settings.clone())?,
        std::env::temp_dir().join(format!("treadle-{}", new_id())),
    );
    let output = match settings.home.state() {
        Ok(state) if !settings.ephemeral => state.join("output").join(&ledger.id),
        _ => temp.with_extension("output"),
    };
    let output = std::path::absolute(&output).and_then(|it| real_path(&it)).unwrap_or(output);
    let mut session = Box::new(Session::new(journal, Arc::default()));
    let shared = SessionShared {
        id: ledger.id.as_str().into(),
        closing: cancel.clone(),
        capabilities: open.capabilities,
        policy: Arc::new(Mutex::new(Policy::new(mode, config.rules.clone()))),
        spending: Mutex::default(),
        gauge: session.journal.history().context_usage().into(),
        inbox: Arc::default(),
        goal_lock: Mutex::default(),
        witness: Mutex::default(),
        team: Mutex::default(),
        host_tools: open.host_tools.clone().into(),
        mcp: mcp::hub(ledger.id.as_str().into(), outbox.clone(), &config),
        jobs: session.jobs.clone(),
        spill: Spill::new(output, settings.ephemeral).into(),
        journal: ledger,
        temp,
        worktree,
        outbox,
        notes,
    };
    let desk = SessionHandle { config, shared: shared.into() };
    let mut profile = desk.profile_with(session.connect(&settings));
    new_label
        .into_iter()
        .try_for_each(|label| desk.shared.journal.record_durably(&Record::Label(label)))?;
    profile.notices.extend(whereabouts);
    if let Some(recording) = &open.replay {
        *session = recording.mount(&mut profile)?;
    }
    profile.notices.extend(hooks::notify(
        &desk.config,
        &desk.shared.id,
        cancel,
        HookEvent::SessionStart,
    ));
    let opened = describe(&desk, profile)?;
    let slot = Slot {
        desk,
        queue: Default::default(),
        session: Some(session),
        ticket: 0,
        cancel: Cancel::default(),
        interrupted: None,
        answered: open.answers,
        attended: true,
        deferred: opened.standing.deferred.clone(),
        decided: Vec::new(),
        side_calls: Vec::new(),
        closing: None,
    };
    Ok((slot, opened))
}

/// A session that worked in one goes on there, and its fork in a copy.
fn worktree_for(
    settings: &Settings,
    journal: &Journal,
    cancel: &Cancel,
) -> Result<Option<Worktree>, String> {
    let JournalWriter { id, project, .. } = &*journal.ledger;
    let setup = journal.history().setup.as_ref().filter(|_| Path::new(project) == settings.project);
    let earlier = setup.and_then(|setup| Worktree::owner(settings, Path::new(&setup.project)));
    if settings.chat || !settings.worktree.unwrap_or(earlier.is_some()) {
        return Ok(None);
    }
    let create = || {
        let like = earlier.and_then(|owner| Worktree::find(settings, owner));
        let environment = Secrets::of(settings).child_environment();
        Worktree::create(settings, id, like.as_ref(), environment, cancel)
    };
    Worktree::find(settings, id).map_or_else(create, Ok).map(Some)
}

fn describe(desk: &SessionHandle, profile: Profile) -> Result<Box<Opened>, String> {
    let SessionShared { id, journal: ledger, capabilities, .. } = &*desk.shared;
    let (saved, standing) = (ledger.head().is_some(), ledger.state().clone());
    let transcript = if saved && capabilities.transcript {
        desk.transcript(Window::LATEST)?
    } else {
        Default::default()
    };
    let store = ledger.store.as_ref().filter(|_| saved && capabilities.restores);
    let listing = store.map(|store| store.describe(id)).transpose()?.unwrap_or_default();
    let (id, context) = (id.clone(), desk.context_usage());
    Ok(Box::new(Opened { id, profile, standing, transcript, context, saved, listing }))
}

fn open_journal(
    settings: &Settings,
    open: &Open,
    history: Option<History>,
) -> Result<Journal, CommandError> {
    let (project, store) = (&settings.project, store(settings));
    let unknown = |cause| ErrorKind::UnknownSession.because(cause);
    let id = match &open.source {
        _ if open.source == Source::New || history.is_some() => {
            let store = (!settings.ephemeral).then_some(store).transpose()?;
            let ledger = JournalWriter::new(project.to_string_lossy().into(), store);
            return Ok(Journal::on(ledger.into(), history.unwrap_or_default()));
        }
        Source::Saved(prefix) => store.clone()?.find(prefix).map_err(unknown)?,
        _ => store.clone()?.list(Some(project)).next().map(|it| it.id).ok_or_else(|| {
            unknown(format!(
                "{} has no saved session to go on with; start one without --resume or -c",
                project.display()
            ))
        })?,
    };
    if !open.fork && !settings.ephemeral {
        return Ok(Journal::resume(&store?, &id)?);
    }
    let mut fork = Journal::fork(&store?, &id, !settings.ephemeral)?;
    // A call that waits for approval is the original's to run, or it could run twice.
    for open in fork.history().open_calls.clone().into_iter().filter(|it| it.waiting) {
        let (call, by) = (open.call.id, DecidedBy::Nobody("the session was forked".into()));
        fork.record(Record::Permission { call, allowed: false, by, asked: None, hunks: None })?;
    }
    Ok(fork)
}
