//! The agent loop: ask the model, run its calls, repeat. It runs on a worker that owns the
//! session, and whatever happens it returns exactly one summary.

use super::ask::no_model;
use super::budget::Tally;
use super::coaching::Coach;
use super::link::Link;
use super::repeats::Repeats;
use super::session::Session;
use super::tracking::Changes;
use super::{goal, hooks, replay, team};
use crate::api::{Ending, Fault, Input, Kind, Summary, Task};
use crate::base::cancel::Cancelled;
use crate::base::{lock, now_ms};
use crate::config::keys::name_of;
use crate::config::model::Model;
use crate::journal::record::Record;
use crate::journal::views::history::History;
use crate::message::UserMessage;
use crate::tools::ToolEnv;
use crate::tools::external::ExternalTool;
use crate::tools::registry::Offer;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

/// Nobody watches a subagent, so it has a cap even where the session has none, or a lower one.
const SUBAGENT_TURNS: u64 = 200;

pub(crate) struct Turn<'a> {
    pub session: &'a mut Session,
    pub link: &'a Link,
    pub bench: Arc<ToolEnv>,
    pub tools: Vec<Offer>,
    /// All that the MCP servers had when `tools` was chosen.
    pub mcp_tools: Vec<Arc<ExternalTool>>,
    pub summary: &'a mut Summary,
    pub repeats: Repeats,
    pub coach: Coach,
    /// How often the final answer has been sent back.
    pub corrections: u32,
    pub failed_checks: u64,
    pub has_goal: bool,
    /// When the goal was last charged.
    pub charged_at: u64,
}

pub fn run(session: &mut Session, link: &Link, input: Input) -> Box<Summary> {
    let (started, mut summary) = (Instant::now(), Box::<Summary>::default());
    if link.role.is_main() {
        let mut spending = lock(&link.shared.spending);
        (spending.turn, spending.charged) = (Tally::default(), spending.tokens);
    }
    let mut changes = None;
    let converse = AssertUnwindSafe(|| {
        if session.replay.is_some() {
            return replay::run(session, link, &mut summary);
        }
        let model =
            session.connect_and_ask(&link.config.settings, &link.cancel).map_err(setup_failure)?;
        changes = Changes::begin(link)?;
        let automatic = input.message.automatic;
        let mut turn = Turn::begin(session, link, Some(&model), &mut summary);
        let ending = turn.converse(model, input).unwrap_or_else(|ending| ending);
        // First, so that the goal is charged for all that they have used.
        team::dismiss(link);
        turn.settle_goal(&ending, automatic)?;
        turn.review_unfinished(ending)
    });
    let bug = |_| {
        Err(Ending::Failed(
            Fault::Internal,
            "internal error; the session is saved and can be resumed".into(),
        ))
    };
    summary.ending = catch_unwind(converse).unwrap_or_else(bug).unwrap_or_else(|ending| ending);
    team::dismiss(link);
    conclude(session, link, changes, &mut summary);
    summary.duration = started.elapsed();
    summary
}

impl<'a> Turn<'a> {
    /// An `Err` is an ending too: one that cut the loop short.
    fn converse(&mut self, model: Model, input: Input) -> Result<Ending, Ending> {
        self.require_price(&model)?;
        self.close_leftover_calls(input.task == Task::Continue)?;
        // An interrupt while it waits must not lose the message, so the loop is left to notice it.
        let _ = self.await_servers(Some(&model));
        self.record_settings(model)?;
        match input.task {
            Task::Compact => return self.compact_on_request(input.message.shown()),
            Task::Continue => self.take_up_again()?,
            Task::Message | Task::Invocation => self.accept(input, false)?,
        }
        self.take_steps()
    }

    pub(crate) fn take_steps(&mut self) -> Result<Ending, Ending> {
        let least = if self.link.role.is_main() { 0 } else { SUBAGENT_TURNS };
        let cap = self.link.config.settings.max_turns.max(least);

        loop {
            self.link.cancel.check()?;
            self.check_budget()?;
            self.prepare_step()?;
            self.summary.steps += 1;
            self.link.emit(Kind::Step { index: self.summary.steps, cap });
            let reply = self.ask_model()?;
            let has_calls = !self.history().open_calls.is_empty();
            self.run_calls(reply.cut)?;
            if self.summary.proposed_plan || self.charge_goal()? {
                return Ok(Ending::Done(reply.stop_reason));
            } else if !has_calls && !reply.paused && self.is_finished()? {
                self.note_token_limit()?;
                self.remember()?;
                return Ok(Ending::Done(reply.stop_reason));
            }
            self.repeats.check(reply.paused)?;
            if self.summary.steps == cap {
                return Ok(Ending::TurnCap(cap));
            }
        }
    }

    fn prepare_step(&mut self) -> Result<(), Ending> {
        if self.is_replay() {
            return self.recorded_ending()?.map_or(Ok(()), Err);
        }
        self.follow_servers()?;
        self.hear_steering()?;
        self.make_room()?;
        self.check_budget()
    }

    /// The model is done. Each of these may have more to tell it.
    fn is_finished(&mut self) -> Result<bool, Ending> {
        Ok(!self.is_replay()
            && !self.hear_from_agents()?
            && self.review_answer()?
            && self.link.inbox.try_to_close())
    }

    pub fn begin(
        session: &'a mut Session,
        link: &'a Link,
        model: Option<&Model>,
        summary: &'a mut Summary,
    ) -> Self {
        let bench = link.bench(model, &session.jobs, &link.cancel);
        lock(&bench.scope.lent).extend(session.journal.history().attached.iter().map(Into::into));
        Self {
            session,
            link,
            bench: bench.into(),
            mcp_tools: link.shared.mcp.tools(),
            tools: link.tools(model, &link.role),
            summary,
            repeats: Repeats::default(),
            coach: Coach::default(),
            corrections: 0,
            failed_checks: 0,
            has_goal: link.role.is_main() && goal::active(link).is_some(),
            charged_at: now_ms(),
        }
    }

    pub fn warn_once(&mut self, warning: String) {
        if !self.session.warned.contains(&warning) {
            self.link.emit(Kind::Notice(warning.clone()));
            self.session.warned.push(warning);
        }
    }

    pub fn model(&self) -> Result<&Model, Ending> {
        self.history().setup.as_ref().map(|setup| &setup.model).ok_or_else(no_model)
    }

    pub fn history(&self) -> &History {
        self.session.journal.history()
    }

    pub fn record(&mut self, record: Record) -> Result<(), Ending> {
        self.record_at(record).map(drop)
    }

    /// Returns the record's `seq`.
    pub fn record_at(&mut self, record: Record) -> Result<u64, Ending> {
        let seq = self.session.journal.record(record).map_err(journal_failure)?;
        if self.link.role.is_main() {
            *lock(&self.link.shared.gauge) = self.history().context_usage();
        }
        Ok(seq)
    }

    /// Says something to the model in Treadle's own voice.
    pub fn tell(&mut self, mut text: String) -> Result<(), Ending> {
        self.bench.secrets.mask(&mut text);
        self.record(Record::User(UserMessage::automatic(text)))
    }
}

fn conclude(
    session: &mut Session,
    link: &Link,
    mut changes: Option<Changes>,
    summary: &mut Summary,
) {
    if let Ending::Failed(_, message) = &mut summary.ending {
        link.config.secrets.mask(message);
    }
    if link.role.is_main() {
        std::mem::take(&mut lock(&link.shared.spending).turn).settle(summary);
        if link.cancel.check().is_ok() && summary.steps > 0 {
            hooks::after_turn(link);
        }
    }
    if link.cancel.check().is_err() || !link.role.is_main() {
        session.jobs.stop_all();
    }
    let recorded = changes.as_mut().map_or(Ok(()), |it| it.record(link, summary));
    fail_if(recorded, summary);
    let undone = changes.as_ref().is_some_and(|it| it.roll_back_if_failed(link, summary));
    let ledger = if link.role.is_main() { &link.shared.journal } else { &session.journal.ledger };
    if ledger.head().is_some() {
        let is_open = session.journal.history().open_calls.iter().any(|open| open.waiting);
        let closed = ledger.record_durably(&end_record(&summary.ending, is_open));
        fail_if(
            closed.and_then(|()| if link.role.is_main() { link.sign() } else { Ok(()) }),
            summary,
        );
    }
    // Closing the journal can fail too.
    if let Some(changes) = changes.filter(|it| !undone && !it.roll_back_if_failed(link, summary)) {
        changes.release();
    }
    (summary.journal, summary.context) = (ledger.head(), link.context_usage());
}

fn fail_if(recorded: Result<(), String>, summary: &mut Summary) {
    if let (Err(cause), None) = (recorded, summary.ending.problem()) {
        summary.ending = journal_failure(cause);
    }
}

impl From<Cancelled> for Ending {
    /// The dispatcher knows the cause, and fills it in.
    fn from(_: Cancelled) -> Self {
        Self::default()
    }
}

pub(crate) fn setup_failure(message: String) -> Ending {
    Ending::Failed(Fault::Setup, message)
}

pub(crate) fn journal_failure(message: String) -> Ending {
    Ending::Failed(Fault::Journal, message)
}

fn end_record(ending: &Ending, has_open_approval: bool) -> Record {
    let (outcome, error) = match ending {
        Ending::Done(_) => ("done", None),
        Ending::TurnCap(_) => ("turn_cap", None),
        Ending::OverBudget => ("over_budget", None),
        Ending::Interrupted(_) if has_open_approval => ("suspended", None),
        Ending::Interrupted(_) => ("interrupted", None),
        Ending::Failed(_, message) => ("failed", Some(message.clone())),
    };
    let fault = if let Ending::Failed(fault, _) = ending {
        Some(name_of(*fault, &Fault::NAMES).into())
    } else {
        None
    };
    Record::End { outcome: outcome.into(), error, fault }
}
