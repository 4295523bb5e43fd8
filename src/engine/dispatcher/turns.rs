//! Starts turns from inputs. No message is lost or doubled: at any moment it is in one place, which
//! is the queue, the running turn's inbox or the journal.

use super::state::{DONE, Dispatcher, DispatcherMsg, Handled, Reply, Route, then};
use super::{jobs, sessions};
use crate::agent::conversation::Conversation;
use crate::agent::handle::AgentHandle;
use crate::agent::turn;
use crate::api::{
    Answer, Busy, Cause, CommandError, Ending, ErrorKind, Fault, Input, Kind, Next, QueueChange,
    QueueOp, SessionId, Summary, Task,
};
use crate::base::cancel::Cancel;
use crate::base::lock;
use crate::base::text::count;
use crate::gate::Caller;
use crossbeam_channel::bounded;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub fn send(dispatcher: &mut Dispatcher, route: Route, mut input: Input) -> Handled {
    let Route { reply_to, id } = route;
    if !input.unread.is_empty() {
        return read_images(dispatcher, route, input);
    }
    let is_idle = dispatcher.entry(id)?.is_idle();
    if let Some(label) = input.label.take()
        && (is_idle || input.always_labels)
    {
        return jobs::label(dispatcher, route, *label, Some(input));
    }
    dispatcher.last_ticket += 1;
    let ticket = dispatcher.last_ticket;
    input.ticket = ticket;
    let entry = dispatcher.entry(id)?;
    let is_new = |conversation: &Conversation| conversation.journal.history().messages.is_empty();
    match input.task {
        Task::Message if input.is_blank() => {
            return Err(ErrorKind::Invalid.because("the message is empty"));
        }
        Task::Invocation => {
            entry.session.find_command(&input.message.shown()).map_err(CommandError::invalid)?;
        }
        Task::Continue if entry.conversation.as_deref().is_some_and(is_new) => {
            return Err(ErrorKind::Invalid.because("nothing to continue"));
        }
        _ => {}
    }
    let sent = |queued| Ok(Reply::Now(Answer::Sent { ticket, queued }));
    match input.if_busy {
        Busy::Join => entry.session.shared.inbox.put(input).map_err(|refused| refused.1)?,
        _ if is_idle => {
            dispatcher.answer(reply_to, sent(false));
            begin(dispatcher, id, input);
            return Ok(Reply::Later);
        }
        Busy::Refuse => entry.require_idle()?,
        Busy::Queue => {
            entry.queue.check_room(&input)?;
            entry.queue.insert(usize::MAX, input, &entry.session.config.secrets);
            announce_queue(dispatcher, id, QueueChange::Grew);
            return sent(true);
        }
    }
    sent(false)
}

fn read_images(dispatcher: &mut Dispatcher, route: Route, mut input: Input) -> Handled {
    let Route { reply_to, id } = route;
    let session = dispatcher.entry(id)?.session.clone();
    let read = move || {
        for skipped in input.read_images(&session.config.settings.project)? {
            session.emit(Kind::Notice(skipped));
        }
        let id = session.shared.id.clone();
        then(move |dispatcher| send(dispatcher, Route { reply_to, id: &id }, input))
    };
    dispatcher.job_on(reply_to, Some(id), Box::new(read))
}

fn announce_queue(dispatcher: &mut Dispatcher, id: &SessionId, change: QueueChange) {
    let waiting = dispatcher.entry(id).map(|entry| entry.queue.waiting()).unwrap_or_default();
    dispatcher.emit(id, Kind::QueueChanged { waiting, change });
}

pub fn change_queue(dispatcher: &mut Dispatcher, id: &SessionId, op: QueueOp) -> Handled {
    let entry = dispatcher.entry(id)?;
    let Some((at, mut input)) = entry.queue.take_for(op) else { return DONE };
    let ticket = input.ticket;
    let secrets = entry.session.config.secrets.clone();
    // A running turn can take only text, so any other input restarts it.
    let can_join = matches!(input.task, Task::Message | Task::Invocation) && !input.has_media();
    let change = match op {
        QueueOp::Remove(_) => {
            announce_queue(dispatcher, id, QueueChange::Removed(ticket));
            let shown = input.message.shown();
            secrets.mask(input.message.typed.insert(shown));
            return Ok(Reply::Now(Answer::Unqueued(input.message.into())));
        }
        QueueOp::Move { to, .. } => {
            entry.queue.insert(entry.queue.place_for(to).unwrap_or(at), input, &secrets);
            QueueChange::Moved
        }
        QueueOp::Steer(_) if can_join => {
            if let Err(refused) = entry.session.shared.inbox.put(input) {
                entry.queue.insert(0, refused.0, &secrets);
            }
            QueueChange::Steered(ticket)
        }
        QueueOp::Steer(_) | QueueOp::Promote(_) => {
            entry.queue.promote(input, &secrets);
            entry.interrupt(Cause::Promotion);
            QueueChange::Steered(ticket)
        }
    };
    announce_queue(dispatcher, id, change);
    DONE
}

pub fn begin(dispatcher: &mut Dispatcher, id: &SessionId, input: Input) {
    if dispatcher.stopping.is_some() {
        return;
    }
    let Ok(entry) = dispatcher.entry(id) else { return };
    let Some(conversation) = entry.conversation.take() else { return };
    entry.cancel = Cancel::default();
    *lock(&entry.session.shared.interrupted) = None;
    entry.ticket = input.ticket;
    let session = entry.session.clone();
    let inbox = session.shared.inbox.clone();
    inbox.open();
    let agent = AgentHandle { session, cancel: entry.cancel.clone(), inbox, caller: Caller::Model };
    dispatcher.emit(id, Kind::TurnStarted { ticket: input.ticket, task: input.task.clone() });
    let failed = |ending| Box::new(Summary { ending, ..Summary::default() });
    // The conversation is handed over only once the thread exists, or a failure would lose it.
    let (hand_over, handed) = bounded::<Box<Conversation>>(1);
    let work = move || {
        let Ok(mut conversation) = handed.recv() else {
            return DispatcherMsg::Stop(Cause::InternalError);
        };
        let summary =
            catch_unwind(AssertUnwindSafe(|| turn::run(&mut conversation, &agent, input)));
        let summary = summary.unwrap_or_else(|_| failed(Ending::internal_error()));
        DispatcherMsg::TurnEnded(agent.session.shared.id.clone(), conversation, summary)
    };
    match dispatcher.start_thread("worker", Box::new(work)) {
        Ok(()) => drop(hand_over.send(conversation)),
        Err(cause) => {
            end(dispatcher, id, conversation, failed(Ending::Failed(Fault::Internal, cause)))
        }
    }
}

pub fn end(
    dispatcher: &mut Dispatcher,
    id: &SessionId,
    conversation: Box<Conversation>,
    mut summary: Box<Summary>,
) {
    let is_stopping = dispatcher.stopping.is_some();
    let Ok(entry) = dispatcher.entry(id) else { return };
    entry.conversation = Some(conversation);
    let session = &entry.session;
    let unread = session.shared.inbox.close();
    let (joined, steered): (Vec<_>, _) =
        unread.into_iter().partition(|input| input.if_busy == Busy::Join);
    entry.queue.take_back(steered, &session.config.secrets);
    if !joined.is_empty() {
        let notice = "the turn ended before it read a follow-up; send that again";
        session.emit(Kind::Notice(notice.into()));
    }
    let interrupted = *lock(&session.shared.interrupted);
    let closing = entry.closing.take();
    let waiting = entry.queue.waiting();
    let mut next = None;
    if is_stopping || closing.is_some() {
        if !waiting.is_empty() {
            let unrun = count(waiting.len(), "queued message");
            session
                .emit(Kind::Notice(format!("the session is closing, with {unrun} that never ran")));
        }
    } else if let Some(input) = entry.queue.pop() {
        next = Some((Next::Queue(waiting), input));
    } else if interrupted.is_none() {
        next = session.extensions().find_map(|extension| extension.next_turn(session, &summary));
    }
    if let (Ending::Interrupted(cause), Some(actual)) = (&mut summary.ending, interrupted) {
        // With no next turn, the message that was to take this one's place has been taken back.
        *cause = if actual == Cause::Promotion && next.is_none() { Cause::User } else { actual };
    }
    let Some((kind, input)) = next else {
        dispatcher.emit(id, Kind::TurnEnded(summary));
        if let Some(reply_to) = closing {
            let handled = sessions::close(dispatcher, reply_to, id);
            dispatcher.answer(reply_to, handled);
        }
        return;
    };
    let is_queued = matches!(kind, Next::Queue(_));
    summary.next = kind;
    dispatcher.emit(id, Kind::TurnEnded(summary));
    if is_queued {
        announce_queue(dispatcher, id, QueueChange::Moved);
    }
    begin(dispatcher, id, input);
}
