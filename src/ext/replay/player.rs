//! Plays one journal, in place of the model and the tools.

use crate::agent::context::TurnContext;
use crate::agent::conversation::Conversation;
use crate::agent::extension::TurnResult;
use crate::agent::handle::AgentHandle;
use crate::agent::model::Playback;
use crate::agent::model::request::describe_request;
use crate::agent::tool_calls::run_side_call;
use crate::agent::turn;
use crate::api::{AgentRun, AgentState, Cause, Compaction, Ending, Fault, Kind, Recording};
use crate::base::lock;
use crate::base::text::head_and_tail;
use crate::gate::Caller;
use crate::journal::Journal;
use crate::journal::record::{CHECK_ID, Record};
use crate::journal::views::cursor::Cursor;
use crate::journal::views::fold::fold;
use crate::journal::views::history::History;
use crate::journal::views::payloads::Purpose;
use crate::message::{Call, Detail, Message, Outcome, Reply};
use crate::workspace::diff::{Hunk, hunks};
use std::collections::BTreeSet;
use std::sync::Arc;

/// Subagents nest two deep, so a journal that claims more is not followed.
const MAX_DEPTH: usize = 3;

pub struct Player {
    recording: Recording,
    cursor: Cursor,
    /// The subagents that have had a turn, and may have another.
    subagents: Vec<(Player, Conversation)>,
    /// The calls outside the conversation, such as deferred ones, that await their results.
    side_calls: Vec<Call>,
    /// This many calls gave another result when they were run again.
    pub differences: usize,
}

impl Playback for Player {
    fn check_end(&mut self, turn: &mut TurnContext) -> TurnResult {
        let last = turn.history().messages.last().and_then(Message::reply);
        let stop_reason = last.map_or("stop".into(), |reply| reply.stop_reason.clone());
        Err(match self.cue(turn)? {
            Some(Record::End { outcome, error, fault, .. }) => match &**outcome {
                "done" => Ending::Done(stop_reason),
                "turn_cap" => Ending::TurnCap(turn.summary.steps),
                "over_budget" => Ending::OverBudget,
                "failed" => Ending::Failed(
                    Fault::named(fault.as_deref()),
                    error.clone().unwrap_or_default(),
                ),
                _ => Ending::Interrupted(Cause::User),
            },
            Some(_) => return Ok(()),
            None => Ending::Interrupted(Cause::User),
        })
    }

    /// Returns the next recorded reply. Failed requests have none, and are checked and skipped.
    fn reply(&mut self, turn: &mut TurnContext) -> TurnResult<Reply> {
        let mut has_asked = false;
        loop {
            self.check_end(turn)?;
            match self.take()? {
                Some(Record::Request { sha256, .. }) => {
                    self.rebuild(turn, &sha256, None)?;
                    has_asked = true;
                }
                Some(Record::Reply(reply)) if has_asked || reply.is_composed => {
                    turn.agent.emit_whole(&reply);
                    if !reply.is_composed {
                        turn.spend(&reply, turn.history().tokens());
                    }
                    return Ok(reply);
                }
                _ => {
                    return Err(self.diverged("the loop makes a request, and the journal has none"));
                }
            }
        }
    }

    fn result(&mut self, turn: &mut TurnContext, call: &Call) -> TurnResult<Outcome> {
        // A call that waited at an exit has its result in a later turn.
        while matches!(self.cue(turn)?, Some(Record::End { .. })) {
            self.take()?;
        }
        match self.take()? {
            Some(Record::Result(result)) if result.call == call.id => {
                self.execute(turn.agent, call, &result.outcome)?;
                Ok(result.outcome)
            }
            Some(_) => Err(self.diverged(&format!("the call {} has no result there", call.id))),
            None => Err(Ending::Interrupted(Cause::User)),
        }
    }
}

impl Player {
    pub fn new(recording: Recording) -> TurnResult<Self> {
        let cursor =
            Cursor::open(&recording.store, &recording.id).map_err(Ending::journal_failure)?;
        Ok(Self {
            recording,
            cursor,
            subagents: Vec::new(),
            side_calls: Vec::new(),
            differences: 0,
        })
    }

    /// Plays one turn. An `Err` ends the replay, but a recorded failure does not.
    pub fn play_turn(&mut self, turn: &mut TurnContext) -> TurnResult<Ending> {
        let ending = turn::play(turn, self);
        turn.agent.cancel.check()?;
        if matches!(ending, Ending::Failed(Fault::Diverged, _)) || self.cursor.is_damaged {
            return Err(ending);
        }
        if let Some(Record::End { exit_code, .. }) = self.take()? {
            turn.summary.recorded_exit_code = exit_code.unwrap_or(0);
        }
        Ok(ending)
    }

    fn take(&mut self) -> TurnResult<Option<Record>> {
        self.cursor.take().map_err(Ending::journal_failure)
    }

    fn diverged(&self, how: &str) -> Ending {
        let problem = format!("the replay diverges at line {}: {how}", self.cursor.seq());
        Ending::Failed(Fault::Diverged, problem)
    }

    /// Applies the records up to the next one that the loop itself must ask for, and returns that
    /// one without consuming it.
    pub fn cue(&mut self, turn: &mut TurnContext) -> TurnResult<Option<&Record>> {
        loop {
            match self.cursor.peek().map_err(Ending::journal_failure)? {
                Some(Record::Result(_)) if !turn.history().open_calls.is_empty() => break,
                Some(
                    Record::Request { purpose: None, .. } | Record::Reply(_) | Record::End { .. },
                )
                | None => break,
                Some(_) => {}
            }
            if let Some(record) = self.take()? {
                self.take_in(turn, record)?;
            }
        }
        self.cursor.peek().map_err(Ending::journal_failure)
    }

    fn take_in(&mut self, turn: &mut TurnContext, record: Record) -> TurnResult {
        match &record {
            Record::Request { sha256, purpose, .. } => {
                return self.rebuild(turn, sha256, purpose.clone());
            }
            Record::Aside(reply) => {
                turn.spend(reply, turn.history().tokens());
            }
            Record::Agent(run) if run.state != AgentState::Running => {
                return self.play_subagent(turn.agent, run);
            }
            Record::Checkout { .. } => {
                let loaded = fold(&self.recording.store, &self.recording.id, self.cursor.seq());
                turn.replace_history(loaded.map_err(Ending::journal_failure)?.history);
                return Ok(());
            }
            Record::Compaction(_) => {
                let tokens_before = turn.history().tokens();
                turn.record(record)?;
                let tokens_after = turn.history().tokens();
                turn.emit(Kind::Compaction(Compaction::Started));
                turn.emit(Kind::Compaction(Compaction::Ended { tokens_before, tokens_after }));
                return Ok(());
            }
            Record::Permission { call, allowed: false, by, .. } if !by.is_deferral() => {
                let open_calls = &turn.history().open_calls;
                if let Some(open) = open_calls.iter().find(|open| open.call.id == *call) {
                    let spending = &turn.session().shared.spending;
                    lock(spending).turn.denied.push(open.call.clone().into());
                }
            }
            Record::SideCall(call) if !call.id.starts_with(CHECK_ID) => {
                self.side_calls.push(call.clone())
            }
            Record::SideResult(result) => {
                if let Some(at) = self.side_calls.iter().rposition(|call| call.id == result.call) {
                    let call = self.side_calls.remove(at);
                    self.execute(turn.agent, &call, &result.outcome)?;
                }
            }
            Record::Exit { code } => turn.summary.recorded_exit_code = *code,
            Record::Checklist { steps } => turn.emit(Kind::Checklist(steps.clone())),
            Record::Note { text } => turn.emit(Kind::Notice(text.clone())),
            _ => {}
        }
        turn.record(record).map(drop)
    }

    /// Builds a request again, which must have the recorded hash.
    fn rebuild(
        &self,
        turn: &mut TurnContext,
        recorded: &str,
        purpose: Option<Purpose>,
    ) -> TurnResult {
        let Some(body) = turn.request_body(purpose.as_ref()).filter(|it| it.sha256 == recorded)
        else {
            let version = turn.request_settings().map_or("", |settings| &settings.version);
            let how = format!("the request differs from the one that version {version} sent");
            return Err(self.diverged(&how));
        };
        let (record, event) = describe_request(turn, &body, purpose)?;
        turn.record(record)?;
        turn.emit(event);
        Ok(())
    }

    /// Runs a call again. Only the tools that work on the project leave a detail, and only if they
    /// ran.
    fn execute(&mut self, agent: &AgentHandle, call: &Call, recorded: &Outcome) -> TurnResult {
        if !self.recording.execute || recorded.detail.is_none() {
            return Ok(());
        }
        // This caller's notices are shown, which a subagent's are not.
        let replayer =
            AgentHandle::new(agent.session.clone(), agent.cancel.clone(), Caller::Replay);
        let now = run_side_call(&replayer, History::default(), call.clone());
        agent.cancel.check()?;
        let [old, new] = [recorded, &now].map(comparable);
        // Where the streams were read apart, the order between them is not known.
        let is_unordered = matches!(
            recorded.detail,
            Some(Detail::Ran { stderr: 1.., .. } | Detail::Ran { streams: Some(_), .. })
        );
        let has_same_lines = || {
            old.len() == new.len() && old.lines().collect::<BTreeSet<_>>() == new.lines().collect()
        };
        if old != new && !(is_unordered && has_same_lines()) {
            self.differences += 1;
            let diff: String = hunks(&old, &new).iter().map(Hunk::to_text).collect();
            let diff = head_and_tail(diff.trim_end(), 2000);
            let line = self.cursor.seq();
            replayer.emit(Kind::Notice(format!(
                "line {line}: the result of {} ({}) differs:\n{diff}",
                call.name, call.id
            )));
        }
        Ok(())
    }

    /// Plays a subagent's turn, at the place where the journal has its end.
    fn play_subagent(&mut self, parent: &AgentHandle, run: &AgentRun) -> TurnResult {
        let depth = |path: &str| path.matches('/').count();
        let parent_depth = parent.caller.subagent().map_or(1, |path| depth(path));
        if run.head.is_empty() || depth(&run.path) <= parent_depth || depth(&run.path) > MAX_DEPTH {
            return Ok(());
        }
        let earlier =
            self.subagents.extract_if(.., |(player, _)| player.recording.id == run.session).next();
        let (mut player, mut conversation) = match earlier {
            Some(earlier) => earlier,
            None => {
                let player =
                    Self::new(Recording { id: run.session.clone(), ..self.recording.clone() })?;
                (player, Conversation::new(Journal::ephemeral(), Arc::default()))
            }
        };
        let caller = Caller::Subagent { path: run.path.as_str().into(), read_only: run.read_only };
        let agent = AgentHandle::new(parent.session.clone(), parent.cancel.clone(), caller);
        let mut turn = TurnContext::new(&mut conversation, &agent);
        turn.choose_tools(None);
        player.play_turn(&mut turn)?;
        self.differences += std::mem::take(&mut player.differences);
        self.subagents.push((player, conversation));
        Ok(())
    }
}

/// Returns an outcome without the notes that name a spill file or a process, which no two runs
/// share.
fn comparable(outcome: &Outcome) -> String {
    let text = match &outcome.detail {
        Some(Detail::Ran { exit_code, stdout, stderr, .. }) => {
            let printed =
                outcome.text.get(..stdout.saturating_add(*stderr)).unwrap_or(&outcome.text);
            let code = exit_code.map_or("none".into(), |it| it.to_string());
            format!("{}\n[exit {code}]", printed.trim_end())
        }
        Some(Detail::Listed { entries }) => {
            outcome.text.lines().take(*entries).collect::<Vec<_>>().join("\n")
        }
        Some(Detail::Changed { diff, .. }) => diff.clone(),
        _ => outcome.text.clone(),
    };
    text + "\n"
}
