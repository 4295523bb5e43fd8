//! The agent loop: ask the model, run its calls, repeat. It runs on a worker that owns the
//! conversation, and whatever happens it returns exactly one summary.

use super::acceptance::Acceptance;
use super::budget::TurnUsage;
use super::context::TurnContext;
use super::conversation::Conversation;
use super::extension::{Flow, TurnHooks, TurnResult};
use super::handle::AgentHandle;
use super::loop_detector::LoopDetector;
use super::model::{self, Playback, StepEnd};
use super::{compaction, news, prompt, retention, situation, tool_calls, user_input};
use crate::api::{CheckOutcome, Ending, Fault, Input, Kind, Summary, Task};
use crate::base::lock;
use crate::config::hooks::HookEvent;
use crate::config::keys::name_of;
use crate::gate::{hooks, signing};
use crate::journal::record::Record;
use crate::journal::views::history::History;
use crate::journal::writer::Hold;
use crate::message::Message;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

/// Nobody watches a subagent, so it has a cap even where the session has none, or a lower one.
const SUBAGENT_STEPS: u64 = 200;

struct Turn<'a, 'b> {
    context: &'a mut TurnContext<'b>,
    hooks: Vec<Box<dyn TurnHooks>>,
    /// In a replay, this takes the place of the model and the tools.
    playback: Option<&'a mut dyn Playback>,
    /// An extension has played the whole turn, so there is no work to check.
    was_played: bool,
    loop_detector: LoopDetector,
    acceptance: Acceptance,
}

pub fn run(conversation: &mut Conversation, agent: &AgentHandle, input: Input) -> Box<Summary> {
    let started = Instant::now();
    let _hold = match take_turn(conversation, agent) {
        Ok(hold) => hold,
        Err(cause) => {
            let ending = Ending::setup_failure(format!("the message was not sent: {cause}"));
            return Box::new(Summary { ending, ..Summary::default() });
        }
    };
    if agent.caller.is_main() {
        lock(&agent.session.shared.spending).turn = TurnUsage::default();
    }
    let mut context = TurnContext::new(conversation, agent);
    context.is_automatic = input.message.automatic;
    if let Some(mut command) = context.settings().check.clone()
        && context.is_main()
    {
        context.env.secrets.mask(&mut command);
        context.summary.check = Some(CheckOutcome { command, ..CheckOutcome::default() });
    }
    let mut turn = Turn::new(&mut context, None);
    let ending = contain_panic(|| turn.converse(input));
    let ending = contain_panic(|| turn.leave_loop(ending));
    turn.conclude(ending);
    Box::new(Summary { duration: started.elapsed(), ..context.summary })
}

/// Keeps other processes out of the session, and takes in what they have added.
fn take_turn(conversation: &mut Conversation, agent: &AgentHandle) -> Result<Hold, String> {
    let hold = conversation.journal.writer.hold()?;
    if conversation.journal.catch_up()? {
        let text = "another process has added to this session; the model sees that too";
        agent.emit(Kind::Notice(text.into()));
    }
    Ok(hold)
}

/// Runs the loop on a recording. No extension takes part, since all that they did is recorded.
pub fn play(context: &mut TurnContext, playback: &mut dyn Playback) -> Ending {
    // Otherwise LLVM calls the only implementation directly, which links it into `treadle-core`.
    let playback = std::hint::black_box(playback);
    Turn::new(context, Some(playback)).take_steps().unwrap_or_else(|ending| ending)
}

/// Runs `work`, and turns a panic into an ending. An `Err` is an ending that cut the work short.
fn contain_panic(work: impl FnOnce() -> TurnResult<Ending>) -> Ending {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(ending) | Err(ending)) => ending,
        Err(_) => Ending::internal_error(),
    }
}

impl<'a, 'b> Turn<'a, 'b> {
    fn new(context: &'a mut TurnContext<'b>, playback: Option<&'a mut dyn Playback>) -> Self {
        Self {
            context,
            hooks: Vec::new(),
            playback,
            was_played: false,
            loop_detector: LoopDetector::default(),
            acceptance: Acceptance::default(),
        }
    }

    fn converse(&mut self, input: Input) -> TurnResult<Ending> {
        let turn = &mut *self.context;
        let session = turn.session();
        let played = session.extensions().find_map(|it| it.play(turn.agent, &mut turn.summary));
        if let Some(ending) = played {
            self.was_played = true;
            return Ok(ending);
        }
        if let Some(file) = &turn.settings().untrusted_guards {
            return Err(Ending::setup_failure(format!(
                "{file} has guard hooks, which run only in a trusted project; run `treadle trust` \
                 there or pass --trust, or go without them by `treadle trust --revoke`"
            )));
        }
        retention::bound_state(turn);
        let model = model::connect(turn)?;
        for extension in session.extensions() {
            if let Some(hooks) = extension.clone().turn_started(turn)? {
                self.hooks.push(hooks);
            }
        }
        turn.choose_tools(Some(&model));
        tool_calls::close_leftovers(turn, input.task == Task::Continue)?;
        prompt::record(turn, model)?;
        match input.task {
            Task::Compact => return compaction::on_request(turn, input.message.shown()),
            Task::Continue => self.take_up_again()?,
            Task::Message | Task::Invocation => {
                situation::tell_changes(turn)?;
                news::tell_of_jobs(turn)?;
                user_input::accept(turn, &mut self.hooks, input, false)?
            }
        }
        self.take_steps()
    }

    /// Resumes from the history as it is: with the calls that never ran, or else with a nudge,
    /// since no API continues from the model's own answer.
    fn take_up_again(&mut self) -> TurnResult {
        self.run_calls(false)?;
        if self.context.history().messages.last().is_some_and(Message::is_reply) {
            self.context.inject_message("[Continue.]".into())?;
        }
        Ok(())
    }

    fn take_steps(&mut self) -> TurnResult<Ending> {
        let least = if self.context.is_main() { 0 } else { SUBAGENT_STEPS };
        let cap = self.context.settings().max_turns.max(least);
        loop {
            self.context.agent.cancel.check()?;
            self.context.check_budget()?;
            self.prepare_step()?;
            self.context.summary.steps += 1;
            self.context.emit(Kind::Step { index: self.context.summary.steps, cap });
            let reply = self.ask_model()?;
            let has_calls = !self.context.history().open_calls.is_empty();
            self.run_calls(reply.cut)?;
            if self.is_cut_short()? || (!has_calls && !reply.paused && self.is_finished()?) {
                return Ok(Ending::Done(reply.stop_reason));
            }
            self.loop_detector.check(reply.paused)?;
            if self.context.summary.steps == cap {
                return Ok(Ending::TurnCap(cap));
            }
        }
    }

    fn prepare_step(&mut self) -> TurnResult {
        if let Some(playback) = &mut self.playback {
            return playback.check_end(self.context);
        }
        for hooks in &mut self.hooks {
            hooks.before_step(self.context)?;
        }
        news::tell_of_instructions(self.context)?;
        news::tell_of_jobs(self.context)?;
        user_input::accept_steering(self.context, &mut self.hooks)?;
        compaction::compact_if_needed(self.context)?;
        self.context.check_budget()
    }

    fn ask_model(&mut self) -> TurnResult<StepEnd> {
        let reply = match &mut self.playback {
            Some(playback) => playback.reply(self.context)?,
            None => model::ask(self.context, &mut self.hooks)?,
        };
        model::keep_reply(self.context, &mut self.hooks, reply)
    }

    fn run_calls(&mut self, reply_was_cut: bool) -> TurnResult {
        let playback = self.playback.as_deref_mut();
        let loop_detector = &mut self.loop_detector;
        tool_calls::run_all(self.context, &mut self.hooks, playback, loop_detector, reply_was_cut)
    }

    /// Says whether a tool or an extension ends the turn after this step.
    fn is_cut_short(&mut self) -> TurnResult<bool> {
        if self.context.summary.awaits_user {
            return Ok(true);
        }
        for hooks in &mut self.hooks {
            if hooks.after_step(self.context)? == Flow::Finish {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Says whether the turn may end, now that the model is done. An extension, the user's demands
    /// or a new message may send the model back to work.
    fn is_finished(&mut self) -> TurnResult<bool> {
        if self.playback.is_some() {
            return Ok(false);
        }
        for hooks in &mut self.hooks {
            if hooks.model_finished(self.context)? == Flow::Continue {
                return Ok(false);
            }
        }
        if !self.acceptance.accepts(self.context, &mut self.hooks)?
            || !self.context.agent.inbox.try_to_close()
        {
            return Ok(false);
        }
        compaction::note_token_limit(self.context)?;
        for hooks in &mut self.hooks {
            hooks.answer_accepted(self.context)?;
        }
        Ok(true)
    }

    /// Tells every extension that the loop has ended, even after one of them has failed.
    fn leave_loop(&mut self, ending: Ending) -> TurnResult<Ending> {
        let mut result = Ok(());
        for hooks in &mut self.hooks {
            result = result.and(hooks.loop_ended(self.context, &ending));
        }
        result?;
        // A budget stop is no failure, so it must not get past the check.
        if ending == Ending::OverBudget && self.context.is_main() && !self.was_played {
            self.acceptance.passes_check(self.context, &mut self.hooks, 0)?;
        }
        Ok(ending)
    }

    fn conclude(mut self, mut ending: Ending) {
        let turn = &mut *self.context;
        let shared = &turn.session().shared;
        match &mut ending {
            Ending::Failed(_, message) => turn.env.secrets.mask(message),
            Ending::Interrupted(cause) if turn.is_main() => {
                *cause = lock(&shared.interrupted).unwrap_or(*cause)
            }
            _ => {}
        }
        turn.summary.ending = ending;
        if turn.is_main() {
            std::mem::take(&mut lock(&shared.spending).turn).move_into(&mut turn.summary);
            if turn.agent.cancel.check().is_ok() && turn.summary.steps > 0 {
                for notice in hooks::notify(&turn.env, HookEvent::Stop, None, &turn.agent.cancel) {
                    turn.emit(Kind::Notice(notice));
                }
            }
        }
        if turn.agent.cancel.check().is_err() || !turn.is_main() {
            turn.env.jobs.stop_all();
        }
        for hooks in &mut self.hooks {
            hooks.turn_ended(turn);
        }
        retention::bound_state(turn);
        let writer = turn.conversation.journal.writer.clone();
        for (job, observed) in turn.env.jobs.take_observed() {
            turn.summary.fail_unless(writer.record(&Record::Observed { job, observed }).map(drop));
        }
        let strict = turn.settings().strict;
        let recorded_code = turn.summary.exit_code(strict);
        if writer.head().is_some() {
            let end = end_record(&turn.summary.ending, turn.history(), recorded_code);
            let recorded = if turn.is_main() {
                signing::record_and_sign(&turn.env, Some(&end))
            } else {
                writer.record_durably(&end)
            };
            turn.summary.fail_unless(recorded);
        }
        for hooks in &mut self.hooks {
            hooks.end_recorded(turn);
        }
        let code = turn.summary.exit_code(strict);
        if code != recorded_code && writer.head().is_some() {
            // The turn has failed already, so a failure to say so changes nothing.
            let _ = signing::record_and_sign(&turn.env, Some(&Record::Exit { code }));
        }
        turn.summary.journal = writer.head();
        turn.summary.context = turn.session().context_usage();
    }
}

fn end_record(ending: &Ending, history: &History, exit_code: u8) -> Record {
    let exit_code = Some(exit_code);
    let outcome = match ending {
        Ending::Done(_) => "done",
        Ending::TurnCap(_) => "turn_cap",
        Ending::OverBudget => "over_budget",
        Ending::Interrupted(_) if history.open_calls.iter().any(|open| open.waiting) => "suspended",
        Ending::Interrupted(_) => "interrupted",
        Ending::Failed(fault, message) => {
            let fault = Some(name_of(*fault, &Fault::NAMES).into());
            return Record::End {
                outcome: "failed".into(),
                error: Some(message.clone()),
                fault,
                exit_code,
            };
        }
    };
    Record::End { outcome: outcome.into(), error: None, fault: None, exit_code }
}
