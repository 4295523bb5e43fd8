//! The loop on a recording. What came from outside (messages, replies, results, and the decisions
//! to compact) is read from a journal; the loop builds each request, which must be the recorded one.

use super::ask::{Stop, no_model, request_body};
use super::calls::{CallError, Started};
use super::link::{Link, Role};
use super::session::Session;
use super::turn::{self, Turn, journal_failure};
use super::{review, side};
use crate::api::{Compaction, Delta, Ending, Fault, Kind, Profile, Summary};
use crate::base::text::{count, head_and_tail};
use crate::base::{lock, sha256};
use crate::journal::cursor::Cursor;
use crate::journal::record::{DecidedBy, Purpose, Record};
use crate::journal::store::Store;
use crate::journal::views::history::History;
use crate::journal::views::session_state::{AgentRun, AgentState};
use crate::journal::writer::JournalWriter;
use crate::journal::{Journal, fold};
use crate::message::{Block, Call, Detail, Outcome, Reply};
use crate::workspace::diff::{Hunk, hunks};
use std::sync::Arc;

#[derive(Clone)]
pub struct Recording {
    pub store: Store,
    pub id: String,
    /// The calls that ran are run again, beside the conversation, which keeps the recorded results.
    pub execute: bool,
}

pub struct Replay {
    recording: Recording,
    tape: Cursor,
    /// Subagents that have had a turn, and may have another.
    agents: Vec<Session>,
    /// Calls outside the conversation, such as deferred ones, that await their results.
    side_calls: Vec<Call>,
    differences: usize,
}

impl Recording {
    fn session(&self) -> Result<Session, String> {
        let (tape, ledger) =
            (Cursor::open(&self.store, &self.id)?, JournalWriter::new(String::new(), None));
        let mut session =
            Session::new(Journal::on(ledger.into(), History::default()), Arc::default());
        session.replay = Some(Box::new(Replay {
            recording: self.clone(),
            tape,
            agents: Vec::new(),
            side_calls: Vec::new(),
            differences: 0,
        }));
        Ok(session)
    }

    /// A session that plays this, with its profile as it was recorded.
    pub(crate) fn mount(&self, profile: &mut Profile) -> Result<Session, String> {
        let mut tape = Cursor::open(&self.store, &self.id)?;
        profile.model = Err("the journal holds no turn to replay".into());
        while let Some(record) = tape.take()? {
            if let Record::Settings(setup) = record {
                (profile.model, profile.tools) = (Ok(setup.model), setup.tools);
                break;
            }
        }
        self.session()
    }
}

/// Plays every turn. The summary is of them all, with the ending of the last.
pub(crate) fn run(
    session: &mut Session,
    link: &Link,
    summary: &mut Summary,
) -> Result<Ending, Ending> {
    let mut turn = Turn::begin(session, link, None, summary);
    let mut ending = turn.replay_turn()?;
    while turn.has_more_turns()? {
        link.emit(Kind::Notice("replaying the next turn".into()));
        ending = turn.replay_turn()?;
    }
    match turn.replay()?.differences {
        0 => Ok(ending),
        some => Err(Ending::Failed(
            Fault::Diverged,
            format!("{} differed from the recording", count(some, "result")),
        )),
    }
}

impl Turn<'_> {
    pub(crate) fn is_replay(&self) -> bool {
        self.session.replay.is_some()
    }

    fn replay(&mut self) -> Result<&mut Replay, Ending> {
        self.session.replay.as_deref_mut().ok_or_else(no_model)
    }

    /// An `Err` ends the replay; a recorded failure does not.
    fn replay_turn(&mut self) -> Result<Ending, Ending> {
        let ending = self.take_steps().unwrap_or_else(|ending| ending);
        self.link.cancel.check()?;
        if let (Ending::Failed(Fault::Diverged, _), _) | (_, true) =
            (&ending, self.replay()?.tape.is_damaged)
        {
            return Err(ending);
        }
        self.replay()?.tape.take().map_err(journal_failure).map(|_end| ending)
    }

    fn has_more_turns(&mut self) -> Result<bool, Ending> {
        Ok(self.cue()?.is_some())
    }

    fn diverged(&mut self, how: &str) -> Ending {
        let line = self.replay().map_or(0, |it| it.tape.seq());
        Ending::Failed(Fault::Diverged, format!("the replay diverges at line {line}: {how}"))
    }

    /// Takes in the records up to the next one that the loop itself must ask for.
    fn cue(&mut self) -> Result<Option<&Record>, Ending> {
        loop {
            let waits = !self.history().open_calls.is_empty();
            let record = match self.replay()?.tape.peek().map_err(journal_failure)? {
                Some(Record::Result(_)) if waits => break,
                Some(
                    Record::Request { purpose: None, .. } | Record::Reply(_) | Record::End { .. },
                )
                | None => break,
                Some(_) => self.replay()?.tape.take().map_err(journal_failure)?,
            };
            record.into_iter().try_for_each(|record| self.take_in(record))?;
        }
        self.replay()?.tape.peek().map_err(journal_failure)
    }

    fn take_in(&mut self, record: Record) -> Result<(), Ending> {
        let (link, tokens_before) = (self.link, self.history().tokens());
        match &record {
            Record::Request { sha256, purpose, .. } => {
                return self.rebuild(sha256, purpose.clone());
            }
            Record::Aside(reply) => self.count_recorded(reply),
            Record::Agent(run) if run.state != AgentState::Running => {
                return self.replay_agent(run);
            }
            Record::Checkout { .. } => {
                let Replay { recording, tape, .. } = self.replay()?;
                let history = fold(&recording.store, &recording.id, tape.seq())
                    .map_err(journal_failure)?
                    .history;
                self.session.journal = Journal::on(self.session.journal.ledger.clone(), history);
                return Ok(());
            }
            Record::Permission { call, allowed: false, by, .. } => {
                let is_denial =
                    !matches!(by, DecidedBy::Nobody(why) if why.starts_with("deferred"));
                let open =
                    self.history().open_calls.iter().filter(|it| it.call.id == *call && is_denial);
                lock(&link.shared.spending)
                    .turn
                    .denied
                    .extend(open.map(|it| Arc::new(it.call.clone())));
            }
            Record::SideCall(call) if !call.id.starts_with(review::CHECK_ID) => {
                self.replay()?.side_calls.push(call.clone())
            }
            Record::SideResult(result) => {
                let calls = &mut self.replay()?.side_calls;
                if let Some(at) = calls.iter().rposition(|it| it.id == result.call) {
                    let call = calls.remove(at);
                    self.execute(&call, &result.outcome)?;
                }
            }
            Record::Checklist { steps } => link.emit(Kind::Checklist(steps.clone())),
            Record::Note { text } => link.emit(Kind::Notice(text.clone())),
            _ => {}
        }
        let compacts = matches!(record, Record::Compaction(_));
        self.record(record)?;
        if compacts {
            let ended = Compaction::Ended { tokens_before, tokens_after: self.history().tokens() };
            link.emit(Kind::Compaction(Compaction::Started));
            link.emit(Kind::Compaction(ended));
        }
        Ok(())
    }

    fn rebuild(&mut self, recorded: &str, purpose: Option<Purpose>) -> Result<(), Ending> {
        match request_body(self.history(), purpose.as_ref()) {
            Some(body) if sha256(&body) == recorded => self.announce_request(&body, purpose),
            _ => {
                let version =
                    self.history().setup.as_ref().map(|it| it.version.clone()).unwrap_or_default();
                Err(self.diverged(&format!(
                    "the request differs from the one that version {version} sent"
                )))
            }
        }
    }

    fn count_recorded(&mut self, reply: &Reply) {
        if let Ok(model) = self.model().cloned() {
            self.spend(&model, reply, self.history().tokens());
        }
    }

    /// How the recorded turn ended, if it has.
    pub(crate) fn recorded_ending(&mut self) -> Result<Option<Ending>, Ending> {
        let (steps, last) = (self.summary.steps, self.history().messages.last());
        let reason =
            last.and_then(|it| it.reply()).map_or("stop".into(), |it| it.stop_reason.clone());
        Ok(match self.cue()? {
            Some(Record::End { outcome, error, fault }) => Some(match &**outcome {
                "done" => Ending::Done(reason),
                "turn_cap" => Ending::TurnCap(steps),
                "over_budget" => Ending::OverBudget,
                "failed" => Ending::Failed(
                    Fault::named(fault.as_deref()),
                    error.clone().unwrap_or_default(),
                ),
                _ => Ending::default(),
            }),
            Some(_) => None,
            None => Some(Ending::default()),
        })
    }

    /// Requests that failed have no reply, and are passed over once they have been checked.
    pub(crate) fn recorded_reply(&mut self) -> Result<Stop, Ending> {
        let mut asked = false;
        loop {
            self.recorded_ending()?.map_or(Ok(()), Err)?;
            match self.replay()?.tape.take().map_err(journal_failure)? {
                Some(Record::Request { sha256, .. }) => {
                    self.rebuild(&sha256, None).map(|()| asked = true)?
                }
                Some(Record::Reply(reply)) if asked => {
                    let deltas =
                        [Delta::Began].into_iter().chain(reply.blocks.iter().flat_map(deltas_of));
                    self.link.emit_deltas(&mut deltas.collect());
                    self.summary.answer = self.history().paused_text() + &reply.text();
                    self.count_recorded(&reply);
                    return self.keep(reply);
                }
                _ => {
                    return Err(self.diverged("the loop makes a request, and the journal has none"));
                }
            }
        }
    }

    pub(crate) fn recorded_result(&mut self, call: &Call) -> Result<Started, CallError> {
        // A call that waited at an exit has its result in a later turn.
        while matches!(self.cue()?, Some(Record::End { .. })) {
            self.replay()?.tape.take().map_err(journal_failure)?;
        }
        match self.replay()?.tape.take().map_err(journal_failure)? {
            Some(Record::Result(result)) if result.call == call.id => {
                self.execute(call, &result.outcome)?;
                Ok(Started::Recorded(result.outcome))
            }
            Some(_) => {
                Err(self.diverged(&format!("the call {} has no result there", call.id)).into())
            }
            None => Err(CallError::Turn(Ending::default())),
        }
    }

    /// Only the tools that work on the project leave a detail, and only if they ran.
    fn execute(&mut self, call: &Call, recorded: &Outcome) -> Result<(), Ending> {
        if !self.replay()?.recording.execute || recorded.detail.is_none() {
            return Ok(());
        }
        let now = side::run(
            (**self.link).clone(),
            History::default(),
            self.link.cancel.clone(),
            call.clone(),
            None,
        );
        self.link.cancel.check()?;
        let [old, new] = [recorded, &now].map(comparable);
        if old != new {
            let diff: String = hunks(&old, &new).iter().map(Hunk::to_text).collect();
            let replay = self.replay()?;
            replay.differences += 1;
            let (line, diff) = (replay.tape.seq(), head_and_tail(diff.trim_end(), 2000));
            let notice =
                format!("line {line}: the result of {} ({}) differs:\n{diff}", call.name, call.id);
            // A subagent's notices are not shown.
            Link::new((**self.link).clone(), self.link.cancel.clone(), Arc::default(), Role::Main)
                .emit(Kind::Notice(notice));
        }
        Ok(())
    }

    /// A subagent's turn is played where the journal has its end.
    fn replay_agent(&mut self, run: &AgentRun) -> Result<(), Ending> {
        let role = Role::Agent { path: run.path.as_str().into(), read_only: run.read_only };
        if run.head.is_empty() || !super::team::may_spawn(&self.link.role) {
            return Ok(());
        }
        let link = Link::new((**self.link).clone(), self.link.cancel.clone(), Arc::default(), role);
        let Replay { recording, agents, .. } = self.replay()?;
        let is_it =
            |it: &mut Session| it.replay.as_ref().is_some_and(|it| it.recording.id == run.session);
        let earlier = agents.extract_if(.., is_it).next().map(Ok);
        let fresh = || Recording { id: run.session.clone(), ..recording.clone() }.session();
        let mut session = earlier.unwrap_or_else(fresh).map_err(turn::journal_failure)?;
        Turn::begin(&mut session, &link, None, &mut Summary::default()).replay_turn()?;
        let replay = self.replay()?;
        replay.differences +=
            session.replay.as_mut().map_or(0, |it| std::mem::take(&mut it.differences));
        replay.agents.push(session);
        Ok(())
    }
}

fn deltas_of(block: &Block) -> Vec<Delta> {
    match block {
        Block::Text(passage) | Block::Reasoning(passage) if passage.text.is_empty() => Vec::new(),
        Block::Text(passage) => vec![Delta::Text(passage.text.clone())],
        Block::Reasoning(passage) => vec![Delta::Reasoning(passage.text.clone())],
        Block::Call(Call { id, name, arguments, .. }) => vec![
            Delta::CallBegan { id: id.clone(), name: name.clone() },
            Delta::CallArguments { id: id.clone(), text: arguments.clone() },
        ],
    }
}

/// Without the notes that name a spill file or a process, which no two runs share.
fn comparable(outcome: &Outcome) -> String {
    let text = match &outcome.detail {
        Some(Detail::Ran { exit_code, stdout, stderr, .. }) => {
            let printed =
                outcome.text.get(..stdout.saturating_add(*stderr)).unwrap_or(&outcome.text);
            format!(
                "{}\n[exit {}]",
                printed.trim_end(),
                exit_code.map_or("none".into(), |it| it.to_string())
            )
        }
        Some(Detail::Listed { entries }) => {
            outcome.text.lines().take(*entries).collect::<Vec<_>>().join("\n")
        }
        Some(Detail::Changed { diff, .. }) => diff.clone(),
        _ => outcome.text.clone(),
    };
    text + "\n"
}
