//! Runs the commands on an open session that need the disk. Each runs as a job, and its
//! continuation updates the dispatcher's own state.

use super::state::{
    DONE, Dispatcher, Handled, JobResult, Reply, ReplyTo, Route, then, then_answer,
};
use super::{approvals, turns};
use crate::agent::extension::{ExtensionEntry, Followup};
use crate::agent::handle::AgentHandle;
use crate::agent::requirements;
use crate::agent::session::{ResolvedConfig, SessionHandle};
use crate::agent::tool_calls::run_side_call;
use crate::api::{
    Answer, BranchOp, CommandError, ConfigChange, ExtensionOp, Input, Kind, SessionId,
};
use crate::base::cancel::Cancel;
use crate::base::lock;
use crate::config::{Mode, Settings};
use crate::engine::service::{branches, configure};
use crate::gate::{Caller, signing};
use crate::journal::Journal;
use crate::journal::record::{DecidedBy, Record};
use crate::journal::store::new_id;
use crate::journal::views::history::History;
use crate::journal::views::payloads::SessionMetadata;
use crate::message::Call;

pub fn set_mode(dispatcher: &mut Dispatcher, route: Route, mode: Mode) -> Handled {
    let Route { reply_to, id } = route;
    let session = dispatcher.entry(id)?.session.clone();
    session.config.settings.permit_mode(mode).map_err(CommandError::invalid)?;
    let work = move || {
        session.shared.gate.set_mode(mode, DecidedBy::Client(reply_to.client.into()))?;
        follow_up(reply_to, &session, vec![Followup::ModeChanged(mode)])
    };
    dispatcher.job(reply_to.in_order(), Box::new(work))
}

pub fn configure(dispatcher: &mut Dispatcher, route: Route, change: ConfigChange) -> Handled {
    let Route { reply_to, id } = route;
    match &change {
        ConfigChange::LogIn { .. } => dispatcher.entry(id)?.require_idle()?,
        ConfigChange::Server { .. } | ConfigChange::Reconnect(_) => {
            dispatcher.require("mcp", "an MCP server")?
        }
        ConfigChange::SubagentModel { .. } => {
            dispatcher.require("subagents", "a model for subagents")?
        }
        _ => {}
    }
    let mut session = dispatcher.entry(id)?.session.clone();
    let extensions = dispatcher.table.extensions;
    let work = move || {
        let settings = configure::apply(&session, &change)?;
        session.adopt(resolve(extensions, settings)?, Some(&change));
        let profile = session.profile();
        then(move |dispatcher| {
            let entry = dispatcher.entry(&session.shared.id)?;
            let [old, new] = [&entry.session, &session].map(|it| &it.config.settings);
            if !entry.is_idle() && (old.sandbox(), old.network()) != (new.sandbox(), new.network())
            {
                let notice =
                    "what is running keeps its sandbox; the new one holds from the next turn";
                session.emit(Kind::Notice(notice.into()));
            }
            entry.session.config = session.config;
            Ok(Reply::Now(Answer::Profile(profile.into())))
        })
    };
    dispatcher.job(reply_to.in_order(), Box::new(work))
}

fn resolve(
    extensions: &[ExtensionEntry],
    settings: Settings,
) -> Result<ResolvedConfig, CommandError> {
    requirements::check_settings(extensions, &settings).map_err(CommandError::invalid)?;
    Ok(ResolvedConfig::new(settings.into())?)
}

/// Records a label, and adopts its mode and model. An `input` is then sent, and gives the answer.
pub fn label(
    dispatcher: &mut Dispatcher,
    Route { reply_to, id }: Route,
    mut label: SessionMetadata,
    input: Option<Input>,
) -> Handled {
    // A turn signs the journal when it ends.
    let signs = input.is_none() && dispatcher.entry(id)?.is_idle();
    let mut session = dispatcher.entry(id)?.session.clone();
    let extensions = dispatcher.table.extensions;
    let work = move || {
        let mut settings =
            configure::labelled(&session.gate(), &mut label, &session.shared.engine.closing)?;
        if let Some(input) = input.as_ref().filter(|input| !input.changes.is_empty()) {
            let so_far = settings.as_ref().unwrap_or(&session.config.settings);
            let changed = so_far.read_again(&so_far.project, &input.changes);
            settings = Some(changed.map_err(CommandError::invalid)?);
        }
        if label.archived == Some(true) {
            session.shared.jobs.stop_all();
        }
        let mode = label.mode;
        session.shared.journal.record_durably(&Record::Label(label))?;
        if let Some(settings) = settings {
            session.adopt(resolve(extensions, settings)?, None);
        }
        if let Some(mode) = mode {
            session.shared.gate.set_mode(mode, DecidedBy::Client(reply_to.client.into()))?;
        }
        if signs {
            signing::sign(&session.config.settings, &session.shared.journal)?;
        }
        let profile = session.profile();
        then(move |dispatcher| {
            let id = &session.shared.id;
            dispatcher.entry(id)?.session.config = session.config;
            if let Some(mode) = mode {
                announce_mode(dispatcher, id, mode);
            }
            match input {
                Some(input) => turns::send(dispatcher, Route { reply_to, id }, input),
                None => Ok(Reply::Now(Answer::Profile(profile.into()))),
            }
        })
    };
    dispatcher.job_on(reply_to, Some(id), Box::new(work))
}

fn announce_mode(dispatcher: &mut Dispatcher, id: &SessionId, mode: Mode) {
    dispatcher.emit(id, Kind::ModeChanged(mode));
    approvals::reevaluate(dispatcher, id);
}

pub fn change_branch(dispatcher: &mut Dispatcher, route: Route, op: BranchOp) -> Handled {
    let Route { reply_to, id } = route;
    let entry = dispatcher.entry(id)?;
    entry.require_idle()?;
    entry.require_no_side_call()?;
    let session = entry.session.clone();
    let emptied =
        entry.conversation.as_ref().map(|conversation| conversation.journal.history().emptied());
    let work = move || {
        let (history, mut result) = branches::go(&session, op, emptied.unwrap_or_default())?;
        *lock(&session.shared.context_usage) = history.context_usage();
        result.context = session.context_usage();
        then(move |dispatcher| {
            if let Some(conversation) = &mut dispatcher.entry(&session.shared.id)?.conversation {
                conversation.journal = Journal::on(session.shared.journal.clone(), history);
            }
            Ok(Reply::Now(Answer::Travelled(result.into())))
        })
    };
    // The job is ordered, so that no turn or action begins meanwhile.
    dispatcher.job(reply_to.in_order(), Box::new(work))
}

/// Runs a tool for the client, through the gate and beside any turn.
pub fn call_tool(
    dispatcher: &mut Dispatcher,
    route: Route,
    name: String,
    arguments: String,
) -> Handled {
    let work: SideJob = Box::new(move |session, cancel| {
        let call = Call { id: format!("side-{}", new_id()), name, arguments, opaque: None };
        let agent = AgentHandle::new(session, cancel, Caller::Client);
        then_answer(Answer::Called(run_side_call(&agent, History::default(), call).into()))
    });
    beside_conversation(dispatcher, route, work)
}

type SideJob = Box<dyn FnOnce(SessionHandle, Cancel) -> JobResult + Send>;

/// Runs a job that no command waits for, and that an interrupt cancels.
fn beside_conversation(dispatcher: &mut Dispatcher, route: Route, work: SideJob) -> Handled {
    let Route { reply_to, id } = route;
    let session = dispatcher.entry(id)?.session.clone();
    let cancel = Cancel::default();
    if dispatcher.stopping.is_some() {
        cancel.cancel();
    }
    let own_cancel = cancel.clone();
    dispatcher
        .job(ReplyTo { ordered: false, ..reply_to }, Box::new(move || work(session, own_cancel)))?;
    dispatcher.entry(id)?.side_calls.push((reply_to, cancel));
    Ok(Reply::Later)
}

pub fn ask_extension(dispatcher: &mut Dispatcher, route: Route, op: ExtensionOp) -> Handled {
    let Route { reply_to, id } = route;
    dispatcher.require(op.extension(), "this command")?;
    let entry = dispatcher.entry(id)?;
    match op {
        ExtensionOp::Pin(_) => entry.require_idle()?,
        ExtensionOp::ApprovePlan { .. } | ExtensionOp::RevisePlan { .. } => {
            entry.queue.check_room(&Input::default())?
        }
        _ => {}
    }
    let session = entry.session.clone();
    let extension = session.extension(op.extension()).cloned();
    let extension = extension
        .ok_or_else(|| CommandError::invalid(format!("this session has no {}", op.extension())))?;
    let work = move || {
        // Another process may have approved the same plan or action meanwhile.
        let _hold = session.shared.journal.hold()?;
        follow_up(reply_to, &session, extension.handle(&session, op, reply_to.client)?)
    };
    dispatcher.job(reply_to.in_order(), Box::new(work))
}

fn follow_up(reply_to: ReplyTo, session: &SessionHandle, followups: Vec<Followup>) -> JobResult {
    let id = session.shared.id.clone();
    then(move |dispatcher| {
        let route = Route { reply_to, id: &id };
        let mut handled = DONE;
        let mut reports = Vec::new();
        for followup in followups {
            match followup {
                Followup::Emit(kind) => dispatcher.emit(&id, kind),
                Followup::ModeChanged(mode) => announce_mode(dispatcher, &id, mode),
                Followup::Send(input) => handled = turns::send(dispatcher, route, input),
                Followup::Report(input) => reports.push(input),
                Followup::Run(work) => {
                    let job: SideJob = Box::new(move |session, cancel| {
                        follow_up(reply_to, &session, work(&session, cancel))
                    });
                    handled = beside_conversation(dispatcher, route, job);
                }
            }
        }
        dispatcher.answer(reply_to, handled);
        let unanswered = Route { reply_to: ReplyTo::NOBODY, ..route };
        for input in reports {
            if let Err(error) = turns::send(dispatcher, unanswered, input) {
                let notice = format!("the model was not told of the outcome: {}", error.message);
                dispatcher.emit(&id, Kind::Notice(notice));
            }
        }
        Ok(Reply::Later)
    })
}
