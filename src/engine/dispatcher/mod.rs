//! The dispatcher owns the sessions, their queues and the open requests. It waits for nothing but
//! its `select!`: whatever touches the disk, the network or a process goes to another thread.

mod approvals;
mod jobs;
mod queue;
mod sessions;
pub mod state;
mod turns;

use super::service::views;
use crate::agent::link::WorkerMsg;
use crate::api::{Answer, Cause, Command, ErrorKind, InternalOp, Op, QueryKind};
use crossbeam_channel::{Receiver, never, select_biased};
use state::{DONE, Dispatcher, DispatcherMsg, Handled, ReplyTo, Route, then_answer};

/// With this many commands waiting, no further one is taken until some have gone on.
const MAX_WAITING: usize = 256;
/// No further command is taken while the waiting messages hold this many bytes.
const MAX_WAITING_BYTES: usize = 1 << 20;

pub fn run(
    mut dispatcher: Dispatcher,
    commands: &Receiver<Command>,
    messages: &Receiver<DispatcherMsg>,
) {
    let dispatcher = &mut dispatcher;
    let no_commands = never();
    let mut has_client = true;
    while dispatcher.stopping.is_none() || dispatcher.threads > 0 {
        if dispatcher.stopping.is_none() && dispatcher.awaited == 0 {
            if let Some(command) = dispatcher.backlog.pop_front() {
                handle_command(dispatcher, command);
                continue;
            } else if !has_client {
                stop(dispatcher, Cause::ClientGone);
                continue;
            }
        }
        let takes_commands = has_client && dispatcher.stopping.is_none() && has_room(dispatcher);
        select_biased! {
            recv(messages) -> message => {
                if let Ok(message) = message {
                    handle_message(dispatcher, message);
                }
            }
            recv(if takes_commands { commands } else { &no_commands }) -> command => match command {
                Ok(command) => admit(dispatcher, command),
                Err(_) => has_client = false,
            },
        }
    }
}

fn has_room(dispatcher: &Dispatcher) -> bool {
    let bytes =
        |command: &Command| if let Op::Send(input) = &command.op { input.bytes() } else { 0 };
    dispatcher.parked.len() + dispatcher.backlog.len() < MAX_WAITING
        && dispatcher.backlog.iter().map(bytes).sum::<usize>() < MAX_WAITING_BYTES
}

/// Queues a command. An interrupt waits behind no job: it takes effect here, and only its answer
/// keeps its place.
fn admit(dispatcher: &mut Dispatcher, mut command: Command) {
    let meant = match command.op {
        Op::Interrupt | Op::More(InternalOp::InterruptTurn(None)) => None,
        Op::More(InternalOp::InterruptTurn(ticket)) => ticket,
        _ => return dispatcher.backlog.push_back(command),
    };
    let id = command.session.clone().or_else(|| dispatcher.latest_of(command.client));
    if let Ok(entry) = dispatcher.entry(&id.unwrap_or_default()) {
        if entry.is_idle() {
            // The command is queued too, for a turn that an earlier command is about to start.
            if matches!(command.op, Op::Interrupt) {
                entry.interrupt(Cause::User);
            }
        } else if meant.is_none_or(|ticket| ticket == entry.ticket) {
            entry.interrupt(Cause::User);
            command = Command { op: Op::Ping, session: None, ..command };
        }
    }
    dispatcher.backlog.push_back(command);
}

fn handle_command(dispatcher: &mut Dispatcher, command: Command) {
    let wanted = match &command.op {
        Op::Open(open) => open.saved_id(),
        _ => command.session.as_deref(),
    };
    if dispatcher.held.iter().any(|id| Some(id.as_str()) == wanted) {
        return dispatcher.parked.push(command);
    }
    let Command { tag, session, op, client, ordered } = command;
    let reply_to = ReplyTo { client, tag: Some(tag), ordered };
    let handled = match op {
        Op::Ping => DONE,
        Op::Shutdown => {
            dispatcher.answer(reply_to, DONE);
            return stop(dispatcher, Cause::Shutdown);
        }
        Op::Open(open) => sessions::open(dispatcher, reply_to, *open),
        Op::Decide { request, decision } => {
            approvals::decide(dispatcher, client, request, decision)
        }
        Op::More(InternalOp::Respond { request, response }) => {
            approvals::respond(dispatcher, client, request, response)
        }
        Op::More(InternalOp::Query(query)) => {
            let locks_journal = matches!(query.kind, QueryKind::LabelSession { .. });
            let held = if locks_journal { session } else { None };
            let answer_query = dispatcher.table.answer_query;
            let cancel = dispatcher.link.closing.clone();
            let work = move || then_answer(answer_query(query, &cancel)?);
            dispatcher.job_on(reply_to, held.as_deref(), Box::new(work))
        }
        op => {
            let id = session.or_else(|| dispatcher.latest_of(client)).unwrap_or_default();
            handle_session_op(dispatcher, Route { reply_to, id: &id }, op)
        }
    };
    dispatcher.answer(reply_to, handled);
}

fn handle_session_op(dispatcher: &mut Dispatcher, route: Route, op: Op) -> Handled {
    let Route { reply_to, id } = route;
    let entry = dispatcher.entry(id)?;
    let op = match op {
        Op::Close => return sessions::close(dispatcher, reply_to, id),
        Op::Send(input) => return turns::send(dispatcher, route, input),
        Op::SetMode(mode) => return jobs::set_mode(dispatcher, route, mode),
        Op::Interrupt => {
            entry.interrupt(Cause::User);
            return DONE;
        }
        Op::More(op) => op,
        Op::Ping | Op::Open(_) | Op::Shutdown | Op::Decide { .. } => return DONE,
    };
    match op {
        InternalOp::InterruptTurn(ticket) => {
            if entry.is_idle() || ticket.is_some_and(|meant| meant != entry.ticket) {
                return Err(ErrorKind::Idle.because("no such turn is running"));
            }
            entry.interrupt(Cause::User);
            DONE
        }
        InternalOp::CancelCall(tag) => {
            for (owner, cancel) in &entry.side_calls {
                if owner.client == reply_to.client && owner.tag == Some(tag) {
                    cancel.cancel();
                }
            }
            DONE
        }
        InternalOp::Leave => {
            entry.is_answered = false;
            approvals::reevaluate(dispatcher, id);
            DONE
        }
        InternalOp::SetTools(tools) => {
            entry.require_idle()?;
            entry.session.host_tools = tools.into();
            let session = entry.session.clone();
            let work = move || then_answer(Answer::Profile(session.profile().into()));
            dispatcher.job(reply_to, Box::new(work))
        }
        InternalOp::View(view) => {
            let session = entry.session.clone();
            let work = move || {
                session.shared.journal.refresh()?;
                then_answer(views::answer(&session, view)?)
            };
            dispatcher.job(reply_to, Box::new(work))
        }
        InternalOp::Queue(op) => turns::change_queue(dispatcher, id, op),
        InternalOp::Attend(is_attended) => approvals::attend(dispatcher, route, is_attended),
        InternalOp::Call { tool, arguments } => jobs::call_tool(dispatcher, route, tool, arguments),
        InternalOp::Configure(change) => jobs::configure(dispatcher, route, change),
        InternalOp::Label(label) => jobs::label(dispatcher, route, *label, None),
        InternalOp::Extension(op) => jobs::ask_extension(dispatcher, route, op),
        InternalOp::Branch(op) => jobs::change_branch(dispatcher, route, op),
        InternalOp::Respond { .. } | InternalOp::Query(_) => DONE,
    }
}

fn handle_message(dispatcher: &mut Dispatcher, message: DispatcherMsg) {
    match message {
        DispatcherMsg::Stop(cause) => stop(dispatcher, cause),
        DispatcherMsg::Worker(WorkerMsg::Interrupt(id, cause)) => {
            if let Ok(entry) = dispatcher.entry(&id) {
                entry.interrupt(cause);
            }
        }
        DispatcherMsg::Worker(WorkerMsg::Ask(request)) => approvals::ask(dispatcher, *request),
        DispatcherMsg::Worker(WorkerMsg::Withdraw(ticket)) => {
            approvals::withdraw(dispatcher, ticket)
        }
        DispatcherMsg::JobEnded { reply_to, held, result } => {
            dispatcher.end_job(reply_to, held, result)
        }
        DispatcherMsg::TurnEnded(id, conversation, summary) => {
            dispatcher.threads -= 1;
            turns::end(dispatcher, &id, conversation, summary);
        }
    }
}

fn stop(dispatcher: &mut Dispatcher, cause: Cause) {
    dispatcher.stopping.get_or_insert(cause);
    dispatcher.link.closing.cancel();
    approvals::suspend(dispatcher);
    for entry in &mut dispatcher.sessions {
        entry.interrupt(cause);
    }
}
