//! Inputs becoming turns, on the dispatcher. No message is lost or doubled: at any moment it is
//! in one place, the queue, the running turn's inbox or the journal.

use super::dispatcher::{Caller, DONE, Dispatcher, Handled, Note, then};
use super::link::{Link, Role};
use super::session::Session;
use super::{goal, turn};
use crate::api::{
    Answer, Busy, Cause, Ending, ErrorKind, Fault, Input, Kind, Next, QueueChange, QueueOp,
    SessionId, Summary, Task,
};
use crate::base::cancel::Cancel;
use crate::base::text::count;

impl Dispatcher {
    pub(crate) fn send(&mut self, caller: Caller, id: &SessionId, mut input: Input) -> Handled {
        if !input.unread.is_empty() {
            return self.read_images(caller, id.clone(), input);
        }
        let slot = self.slot(id)?;
        let takes_label = slot.session.is_some() || input.always_labels;
        if let Some(label) = input.label.take().filter(|_| takes_label) {
            let desk = slot.desk.clone();
            return self.label(caller, desk, *label, Some(input));
        }
        self.last_ticket += 1;
        input.ticket = self.last_ticket;
        let (ticket, slot) = (input.ticket, self.slot(id)?);
        let is_new = |session: &Session| session.journal.history().messages.is_empty();
        match input.task {
            Task::Message if input.is_blank() => {
                return Err(ErrorKind::Invalid.because("the message is empty"));
            }
            Task::Invocation => slot.desk.check_invocation(&input.message.shown())?,
            Task::Continue if slot.session.as_deref().is_some_and(is_new) => {
                return Err(ErrorKind::Invalid.because("nothing to continue"));
            }
            _ => {}
        }
        let is_idle = slot.session.is_some();
        match input.if_busy {
            Busy::Join => slot.desk.shared.inbox.put(input).map_err(|refused| refused.1)?,
            _ if is_idle => {
                self.answer(caller, Ok(Some(Answer::Sent { ticket, queued: false })));
                self.begin_turn(id, input);
                return Ok(None);
            }
            Busy::Refuse => slot.require_idle()?,
            Busy::Queue => {
                slot.queue.check_room(&input)?;
                slot.queue.insert(usize::MAX, input, &slot.desk.config.secrets);
                self.announce_queue(id, QueueChange::Grew);
                return Ok(Some(Answer::Sent { ticket, queued: true }));
            }
        }
        Ok(Some(Answer::Sent { ticket, queued: false }))
    }

    fn read_images(&mut self, caller: Caller, id: SessionId, mut input: Input) -> Handled {
        let project = self.slot(&id)?.desk.config.settings.project.clone();
        let held = id.clone();
        let read = move || {
            let skipped = input.read_images(&project)?;
            then(move |engine| {
                skipped.into_iter().for_each(|text| engine.emit(Some(&id), Kind::Notice(text)));
                engine.send(caller, &id, input)
            })
        };
        self.job_on(caller, &held, Box::new(read))
    }

    fn announce_queue(&mut self, id: &SessionId, change: QueueChange) {
        let waiting = self.slot(id).map(|slot| slot.queue.waiting()).unwrap_or_default();
        self.emit(Some(id), Kind::QueueChanged { waiting, change });
    }

    pub(crate) fn change_queue(&mut self, id: &SessionId, op: QueueOp) -> Handled {
        let slot = self.slot(id)?;
        let Some((at, mut input)) = slot.queue.take_for(op) else { return DONE };
        let (ticket, secrets) = (input.ticket, slot.desk.config.secrets.clone());
        // A turn under way can take only text, so anything else starts it anew.
        let can_join = matches!(input.task, Task::Message | Task::Invocation) && !input.has_media();
        let change = match op {
            QueueOp::Remove(_) => {
                self.announce_queue(id, QueueChange::Removed(ticket));
                input.message.typed = Some(input.message.shown());
                input.message.typed.iter_mut().for_each(|text| secrets.mask(text));
                return Ok(Some(Answer::Unqueued(input.message.into())));
            }
            QueueOp::Move { to, .. } => {
                slot.queue.insert(slot.queue.place_for(to).unwrap_or(at), input, &secrets);
                QueueChange::Moved
            }
            QueueOp::Steer(_) if can_join => {
                if let Err(refused) = slot.desk.shared.inbox.put(input) {
                    slot.queue.insert(0, refused.0, &secrets);
                }
                QueueChange::Steered(ticket)
            }
            QueueOp::Steer(_) | QueueOp::Promote(_) => {
                slot.queue.promote(input, &secrets);
                slot.interrupt(Cause::Promotion);
                QueueChange::Steered(ticket)
            }
        };
        self.announce_queue(id, change);
        DONE
    }

    pub(crate) fn begin_turn(&mut self, id: &SessionId, input: Input) {
        let is_stopping = self.stopping.is_some();
        let Ok(slot) = self.slot(id) else { return };
        let Some(session) = slot.session.take_if(|_| !is_stopping) else { return };
        (slot.cancel, slot.interrupted, slot.ticket) = (Cancel::default(), None, input.ticket);
        let inbox = slot.desk.shared.inbox.clone();
        inbox.open();
        let link = Link::new(slot.desk.clone(), slot.cancel.clone(), inbox, Role::Main);
        self.emit(Some(id), Kind::TurnStarted { ticket: input.ticket, task: input.task.clone() });
        // The session is handed over only once the thread exists, or a failure would lose it.
        let (hand_over, handed) = crossbeam_channel::bounded::<Box<Session>>(1);
        let work = move || match handed.recv() {
            Ok(mut session) => {
                let summary = turn::run(&mut session, &link, input);
                Note::TurnEnded(link.shared.id.clone(), session, summary)
            }
            Err(_) => unreachable!("the session is sent as soon as the thread exists"),
        };
        match self.start("worker", Box::new(work)) {
            Ok(()) => drop(hand_over.send(session)),
            Err(cause) => {
                let ending = Ending::Failed(Fault::Internal, cause);
                self.end_turn(id, session, Box::new(Summary { ending, ..Summary::default() }));
            }
        }
    }

    pub(crate) fn end_turn(
        &mut self,
        id: &SessionId,
        session: Box<Session>,
        mut summary: Box<Summary>,
    ) {
        let is_stopping = self.stopping.is_some();
        let Ok(slot) = self.slot(id) else { return };
        slot.session = Some(session);
        if let (Ending::Interrupted(cause), Some(actual)) = (&mut summary.ending, slot.interrupted)
        {
            *cause = actual;
        }
        let unread = slot.desk.shared.inbox.close();
        let (joined, steered): (Vec<_>, _) =
            unread.into_iter().partition(|it| it.if_busy == Busy::Join);
        slot.queue.take_back(steered, &slot.desk.config.secrets);
        let (closing, waiting) = (slot.closing.take(), slot.queue.waiting());
        let goes_on = !is_stopping && closing.is_none();
        let goal = goal::to_continue(&slot.desk, &summary)
            .filter(|_| goes_on && slot.interrupted.is_none());
        let next = slot.queue.pop().filter(|_| goes_on);
        if next.is_none() && summary.ending == Ending::Interrupted(Cause::Promotion) {
            // The message that was to take its place has been taken back.
            summary.ending = Ending::Interrupted(Cause::User);
        }
        let unrun = if goes_on { 0 } else { waiting.len() };
        summary.next = match (&next, &goal) {
            (Some(_), _) => Next::Queue(waiting),
            (None, Some(objective)) => Next::Goal(objective.clone()),
            (None, None) => Next::Nothing,
        };
        if !joined.is_empty() {
            let text = "the turn ended before it read a follow-up; send that again";
            self.emit(Some(id), Kind::Notice(text.into()));
        }
        if unrun > 0 {
            let text = format!(
                "the session is closing, with {} that never ran",
                count(unrun, "queued message")
            );
            self.emit(Some(id), Kind::Notice(text));
        }
        self.emit(Some(id), Kind::TurnEnded(summary));
        if let Some(input) = next {
            self.announce_queue(id, QueueChange::Moved);
            self.begin_turn(id, input);
        } else if let Some(objective) = goal {
            self.begin_turn(id, goal::continuation(&objective));
        } else if let Some(caller) = closing {
            let handled = self.close(caller, id);
            self.answer(caller, handled);
        }
    }
}
