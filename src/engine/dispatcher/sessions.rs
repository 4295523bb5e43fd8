//! Opens and closes sessions. Both may wait, so each runs as a job, and the session's commands wait
//! until that job has ended.

use super::state::{DONE, Dispatcher, Handled, Reply, ReplyTo, SessionEntry, then, then_answer};
use super::turns;
use crate::api::{Answer, Cause, ErrorKind, Input, Kind, Open, Opened, SessionId, Task};
use crate::engine::service::opening::{self, Inherited};

const MAX_SESSIONS: usize = 1024;

pub fn open(dispatcher: &mut Dispatcher, reply_to: ReplyTo, mut open: Open) -> Handled {
    let saved = open.saved_id().map(String::from);
    let replaced = if open.replace { dispatcher.latest_of(reply_to.client) } else { None };
    let mut inherited = Inherited::default();
    if let Ok(entry) =
        dispatcher.entry(replaced.as_deref().or(saved.as_deref()).unwrap_or_default())
    {
        let session = entry.session.clone();
        if replaced.is_none() && !open.fork {
            let join = move || {
                then_answer(Answer::Opened(opening::describe(&session, session.profile())?))
            };
            return dispatcher.job(reply_to, Box::new(join));
        }
        let is_ephemeral = session.shared.journal.store.is_none();
        if replaced.is_some() {
            entry.require_no_side_call()?;
        }
        if replaced.is_some() || is_ephemeral {
            entry.require_idle()?;
        }
        if open.fork && is_ephemeral {
            let conversation = entry.conversation.as_ref();
            inherited.history =
                conversation.map(|conversation| conversation.journal.history().clone());
        }
        inherited.mode = Some(session.mode());
        open.settings = session.config.settings;
        open.host_tools = session.host_tools.to_vec();
    }
    if dispatcher.sessions.len() >= MAX_SESSIONS {
        return Err(ErrorKind::Busy.because("1,024 sessions are open already; close one"));
    }
    let extensions = dispatcher.table.extensions;
    let link = dispatcher.link.clone();
    let work = move || {
        let (session, conversation, opened) = opening::load(&open, inherited, extensions, &link)?;
        let entry = SessionEntry::new(session, conversation, open.answers);
        then(move |dispatcher| install(dispatcher, reply_to, entry, opened, replaced))
    };
    dispatcher.job_on(reply_to, saved.as_deref(), Box::new(work))
}

fn install(
    dispatcher: &mut Dispatcher,
    reply_to: ReplyTo,
    mut entry: SessionEntry,
    opened: Box<Opened>,
    replaced: Option<SessionId>,
) -> Handled {
    let session = entry.session.clone();
    let id = &session.shared.id;
    let histories = entry.conversation.iter().map(|conversation| conversation.journal.history());
    let mut open_calls = histories.flat_map(|history| &history.open_calls);
    let asks_again =
        session.shared.capabilities.keeps_approvals && open_calls.any(|open| open.waiting);
    if let Some(old) = &replaced {
        entry.is_attended = dispatcher.entry(old).map_or(true, |old| old.is_attended);
        // The close is ordered, or the next command could find the old journal still locked.
        let _ = close(dispatcher, ReplyTo::NOBODY, old);
    }
    dispatcher.sessions.push(entry);
    dispatcher.latest.retain(|(client, _)| *client != reply_to.client);
    dispatcher.latest.push((reply_to.client, id.clone()));
    dispatcher.answer(reply_to, Ok(Reply::Now(Answer::Opened(opened))));
    // Extensions start only now, so that no client hears from one before it knows the session.
    for extension in session.extensions() {
        extension.start();
    }
    if asks_again {
        turns::begin(dispatcher, id, Input::default().doing(Task::Continue));
    }
    Ok(Reply::Later)
}

pub fn close(dispatcher: &mut Dispatcher, reply_to: ReplyTo, id: &SessionId) -> Handled {
    let entry = dispatcher.entry(id)?;
    entry.interrupt(Cause::User);
    if !entry.is_idle() {
        // Only one command can wait for the turn to end, so an earlier one is answered now.
        if let Some(earlier) = entry.closing.replace(reply_to) {
            dispatcher.answer(earlier, DONE);
        }
        return Ok(Reply::Later);
    }
    let entry = dispatcher.sessions.extract_if(.., |entry| entry.session.shared.id == *id).next();
    dispatcher.emit(id, Kind::Closed);
    let work = move || {
        drop(entry);
        then_answer(Answer::Done)
    };
    dispatcher.job_on(reply_to, Some(id), Box::new(work))
}
