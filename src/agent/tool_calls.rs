//! Checks, gates, runs and records a reply's tool calls. Each call gets exactly one result.

use super::compaction::drop_old_media;
use super::context::TurnContext;
use super::conversation::Conversation;
use super::extension::{CallError, CallSite, Hooks, ParsedCall, TurnResult};
use super::file_edits;
use super::handle::{AgentHandle, PendingReply};
use super::link::ClientReply;
use super::loop_detector::LoopDetector;
use super::model::Playback;
use super::prompt::record_guards;
use crate::api::{Ending, Kind, RequestKind};
use crate::base::cancel::Cancelled;
use crate::base::text::head_and_tail;
use crate::base::{Spawned, lock, spawn_with_result};
use crate::gate::effect::files;
use crate::gate::hooks::{self, HookDecision};
use crate::gate::{self, Denied, Effect, Origin, Permit, Screening, ToolCall};
use crate::journal::Journal;
use crate::journal::record::Record;
use crate::journal::views::history::{History, OpenCall};
use crate::message::{Call, CallFailure, CallResult, Detail, Outcome, net_changes};
use crate::policy::{Action, EffectClass};
use crate::tools::registry::{OfferedTool, find, resolve};
use crate::tools::{CallContext, INTERRUPTED, Job, Task, hooked, label, optional};
use crate::workspace::buffer::Buffer;
use crate::workspace::file_edit::FileEdit;
use crossbeam_channel::{never, select_biased};
use std::path::PathBuf;
use std::sync::Arc;

const MAX_SIDE_BY_SIDE: usize = 8;

const NOT_RUN: &str = "Not run: the turn ended before this call started.";
const CUT_OFF: &str = "Not run: your reply reached the token limit inside this call. Send it again, in smaller \
     pieces if it is long.";
pub const UNKNOWN: &str = "Interrupted: outcome unknown. Treadle stopped while this call was running, so it may or may \
     not have taken effect. Check before you repeat it.";

/// A task on its thread.
struct Running<T> {
    task: Spawned<Result<T, String>>,
    /// The task changes nothing, so an interrupt need not wait for it.
    is_harmless: bool,
}

/// A call that has passed the gate.
enum Started {
    Running(Running<Outcome>),
    WithClient(PendingReply),
    Done(Outcome),
    /// The outcome comes from a recording, and is final as it is.
    Recorded(Outcome),
}

/// Runs the open calls. Read-only calls run in parallel, and the others alone, in order.
pub(super) fn run_all(
    turn: &mut TurnContext,
    hooks: &mut Hooks,
    mut playback: Option<&mut (dyn Playback + '_)>,
    loop_detector: &mut LoopDetector,
    reply_was_cut: bool,
) -> TurnResult {
    let calls: Vec<_> =
        turn.history().open_calls.iter().map(|open| Arc::new(open.call.clone())).collect();
    let half_call = if reply_was_cut { calls.last() } else { None };
    let offered = turn.tools.clone();
    let looks_only = |call: &Call| find(&offered, &call.name).is_ok_and(OfferedTool::looks_only);
    let mut ending = turn.check_budget().err();
    let mut is_suspended = false;
    let runs = calls.chunk_by(|a, b| looks_only(a) && looks_only(b));
    for batch in runs.flat_map(|run| run.chunks(MAX_SIDE_BY_SIDE)) {
        let mut started = Vec::new();
        for call in batch {
            turn.emit(Kind::CallStarted(call.clone()));
            for hook in hooks.iter_mut() {
                hook.call_started(turn, call);
            }
            let may_start = turn.agent.cancel.check().is_ok() && ending.is_none();
            let start = match &mut playback {
                Some(playback) if may_start => {
                    playback.result(turn, call).map(Started::Recorded).map_err(Into::into)
                }
                _ if half_call.is_some_and(|half| half.id == call.id) => {
                    Err(CallError::NotRun(CUT_OFF))
                }
                _ if may_start && !turn.summary.awaits_user => start(turn, hooks, call),
                _ => Err(CallError::NotRun(NOT_RUN)),
            };
            match &start {
                Err(CallError::Turn(cause)) => ending = Some(cause.clone()),
                Err(CallError::Denied(Denied::Suspended)) => {
                    is_suspended = true;
                    break;
                }
                _ => {}
            }
            started.push(start);
        }
        for (call, start) in batch.iter().zip(started) {
            let mut outcome = outcome_of(turn, call, start);
            if playback.is_none() {
                loop_detector.note(call, &mut outcome, &turn.env.jobs);
            }
            turn.summary.calls += 1;
            ending = ending.or(record_result(turn, call, outcome.clone()).err());
            if playback.is_none() && !outcome.media.is_empty() {
                ending = ending.or(drop_old_media(turn).err());
            }
            turn.emit(Kind::CallEnded { call: call.clone(), outcome: Box::new(outcome) });
        }
        if is_suspended {
            // This call and the later ones stay open for a later client.
            return Err(ending.unwrap_or(Cancelled.into()));
        }
    }
    match ending {
        Some(ending) => Err(ending),
        None => Ok(turn.agent.cancel.check()?),
    }
}

/// Runs one call outside the conversation, through the same gate and into the same journal.
/// `known` says which files the caller has seen.
pub fn run_side_call(agent: &AgentHandle, known: History, mut call: Call) -> Outcome {
    let session = &agent.session;
    let journal = Journal::on(session.shared.journal.clone(), known);
    let mut conversation = Conversation::new(journal, session.shared.jobs.clone());
    let turn = &mut TurnContext::new(&mut conversation, agent);
    session.config.secrets.mask(&mut call.arguments);
    let model = session.config.settings.model().ok().map(|(model, _)| model);
    turn.choose_tools(model.as_ref());
    if !turn.tools.iter().any(|tool| tool.name() == call.name) {
        // The tool may be one that an extension does not know of yet.
        session.settle(&agent.cancel);
        turn.choose_tools(model.as_ref());
    }
    let call = Arc::new(call);
    let mut run = || {
        let _hold = turn.env.keep_session().map_err(Ending::setup_failure)?;
        turn.record(Record::SideCall((*call).clone()))?;
        let start = match start(turn, &[], &call) {
            Err(CallError::Turn(failure @ Ending::Failed(..))) => return Err(failure),
            start => start,
        };
        let outcome = outcome_of(turn, &call, start);
        record_result(turn, &call, outcome.clone())?;
        Ok(outcome)
    };
    run().unwrap_or_else(|ending| Outcome::error(ending.problem().unwrap_or_default()))
}

fn start(turn: &mut TurnContext, hooks: &Hooks, call: &Arc<Call>) -> Result<Started, CallError> {
    let (tool, meant) = resolve(&turn.tools, call)?;
    record_guards(turn)?;
    match tool.prepare(&meant.arguments, &turn.env)? {
        Job::Run(effect, work) => {
            let permit = pass_gate(turn, call, &tool, effect)?;
            let mut buffers = Vec::new();
            if let (Effect::Read(path), "read") = (permit.effect(), tool.name()) {
                buffers = file_edits::buffers(CallSite { turn, call }, std::slice::from_ref(path))?;
            }
            let task = Box::new(move |context: &CallContext| work(permit, context));
            Ok(Started::Running(spawn(turn, call, task, buffers, tool.looks_only())?))
        }
        Job::Edit(paths, plan) => start_edit(turn, hooks, call, &tool, paths, plan),
        Job::Host(effect, name) => {
            pass_gate(turn, call, &tool, effect)?;
            Ok(Started::WithClient(turn.agent.send_request(call, RequestKind::Result(name), None)))
        }
        Job::InSession(subject) => {
            // Such a call changes no file and starts no program, so only a rule or a hook stops it.
            let effect = Effect::External { subject, class: EffectClass::Free };
            pass_gate(turn, call, &tool, effect)?;
            let owner =
                optional::find(tool.name()).and_then(|(name, _)| turn.session().extension(name));
            let (Some(owner), OfferedTool::Own(tool)) = (owner, tool) else {
                return Err(Ending::internal_error().into());
            };
            let args = &tool.parse(&call.arguments)?;
            let text = owner.run_tool(turn, ParsedCall { call, tool: tool.name, args })?;
            let lasts = tool.name == optional::SKILL.name;
            Ok(Started::Done(Outcome { lasts, ..Outcome::text(text) }))
        }
    }
}

/// Works the edits out before the gate decides, so that whoever is asked sees them.
fn start_edit(
    turn: &mut TurnContext,
    hooks: &Hooks,
    call: &Arc<Call>,
    tool: &OfferedTool,
    paths: Vec<PathBuf>,
    plan: Task<Vec<FileEdit>>,
) -> Result<Started, CallError> {
    let screening = screen(turn, call, tool, Action::Write(paths.clone()))?;
    let planned = file_edits::buffers(CallSite { turn, call }, &paths).and_then(|buffers| {
        Ok((wait(turn, &spawn(turn, call, plan, buffers.clone(), true)?)?, buffers))
    });
    let (edits, buffers) = match planned {
        Ok(planned) => planned,
        Err(message) => {
            if screening.guards_content() {
                // The error may quote the file, which needs whatever reading it would need.
                authorize(turn, call, screening, Effect::WriteFiles(Vec::new()))?;
            }
            return Err(message.into());
        }
    };
    file_edits::check(turn, hooks, &edits, &buffers)?;
    let permit = authorize(turn, call, screening, Effect::WriteFiles(edits))?;
    let task = file_edits::commit(CallSite { turn, call }, permit, &buffers)?;
    Ok(Started::Running(spawn(turn, call, task, Vec::new(), false)?))
}

fn pass_gate(
    turn: &mut TurnContext,
    call: &Arc<Call>,
    tool: &OfferedTool,
    effect: Effect,
) -> Result<Permit, Denied> {
    let screening = screen(turn, call, tool, effect.action(tool.name()))?;
    authorize(turn, call, screening, effect)
}

fn screen(
    turn: &mut TurnContext,
    call: &Arc<Call>,
    tool: &OfferedTool,
    action: Action,
) -> Result<Box<Screening>, Denied> {
    let (_, meant) = resolve(&turn.tools, call).map_err(Denied::Refused)?;
    let hooked = hooked::describe(tool, &meant.arguments, &turn.env);
    let mut request = tool_call(turn.agent, turn.conversation, call);
    gate::screen(&turn.env, &mut request, &hooked, action, label(call).subject)
}

fn authorize(
    turn: &mut TurnContext,
    call: &Arc<Call>,
    screening: Box<Screening>,
    effect: Effect,
) -> Result<Permit, Denied> {
    let acts = !screening.only_reads()
        && !matches!(&effect, Effect::WriteFiles(edits) if edits.is_empty());
    let acts_unseen = acts && !matches!(effect, Effect::WriteFiles(_));
    let paths = screening.paths().to_vec();
    let request = tool_call(turn.agent, turn.conversation, call);
    let permit = turn.env.authorize(Origin::Call(request, screening), effect)?;
    for path in paths {
        turn.entered.note(&turn.env.scope.project, &path);
    }
    turn.has_acted |= acts;
    lock(&turn.session().shared.spending).turn.has_unseen_effects |= acts_unseen;
    Ok(permit)
}

fn tool_call<'a>(
    agent: &'a AgentHandle,
    conversation: &'a mut Conversation,
    call: &'a Arc<Call>,
) -> ToolCall<'a> {
    ToolCall {
        call,
        caller: &agent.caller,
        journal: &mut conversation.journal,
        approver: agent,
        cancel: &agent.cancel,
    }
}

fn spawn<T: Send + 'static>(
    turn: &TurnContext,
    call: &Arc<Call>,
    task: Task<T>,
    buffers: Vec<Buffer>,
    is_harmless: bool,
) -> Result<Running<T>, String> {
    let progress = Box::new(turn.agent.live_output(call.clone()));
    let context = CallContext { env: turn.env.clone(), progress, buffers };
    Ok(Running { task: spawn_with_result(move || task(&context))?, is_harmless })
}

fn wait<T>(turn: &TurnContext, running: &Running<T>) -> Result<T, String> {
    let panicked = || Err("The tool failed with an internal error. Try another way.".into());
    let patient = never();
    let interrupt = if running.is_harmless { turn.agent.cancel.closed() } else { &patient };
    select_biased! {
        recv(running.task.done) -> _ => running.task.result().unwrap_or_else(panicked),
        recv(interrupt) -> _ => Err(INTERRUPTED.into()),
    }
}

/// Waits for a call's outcome, and makes it fit for the model.
fn outcome_of(turn: &TurnContext, call: &Arc<Call>, start: Result<Started, CallError>) -> Outcome {
    let spending = &turn.session().shared.spending;
    let has_run = start.is_ok();
    let mut outcome = match start {
        Ok(Started::Running(running)) => wait(turn, &running).unwrap_or_else(Outcome::error),
        Ok(Started::WithClient(pending)) => match turn.agent.wait_for(&pending) {
            Some(ClientReply::Result(outcome)) => *outcome,
            _ => Outcome::error(
                "The call was cancelled before the host answered. It may have taken effect.",
            ),
        },
        Ok(Started::Done(outcome)) => outcome,
        Ok(Started::Recorded(outcome)) => return outcome,
        Err(CallError::Refused(message)) => Outcome::error(message),
        Err(CallError::Denied(Denied::Refused(message))) => {
            lock(spending).turn.denied.push(call.clone());
            Outcome::failed(CallFailure::NotRun, message)
        }
        Err(CallError::Denied(Denied::Deferred(action))) => Outcome::text(format!(
            "Not run yet: this call was submitted for the user's confirmation as {action}. You \
             will hear the outcome later. Do not repeat it; go on with what does not depend on \
             it."
        )),
        Err(CallError::NotRun(reason)) => Outcome::failed(CallFailure::NotRun, reason),
        Err(CallError::Denied(_) | CallError::Turn(_)) => {
            Outcome::failed(CallFailure::NotRun, NOT_RUN)
        }
    };
    if outcome.is_error && outcome.failure.is_none() {
        let is_interrupted = outcome.detail.is_none() && turn.agent.cancel.check().is_err();
        outcome.failure =
            Some(if is_interrupted { CallFailure::Interrupted } else { CallFailure::Failed });
    }
    turn.env.secrets.mask(&mut outcome.text);
    match resolve(&turn.tools, call) {
        Ok((tool, meant)) if has_run => run_hooks_after(turn, &meant, &tool, &mut outcome.text),
        Ok(_) => {}
        Err(_) => outcome.is_unknown_tool = true,
    }
    match &outcome.detail {
        None if outcome.is_fitted => {}
        None => outcome.text = head_and_tail(&outcome.text, turn.env.output_limit()).into(),
        Some(Detail::Changed { files, .. }) => net_changes(&mut lock(spending).turn.changes, files),
        Some(_) => {}
    }
    outcome
}

/// Runs the hooks that follow a call. They can no longer stop it, but the model hears an objection.
fn run_hooks_after(turn: &TurnContext, call: &Call, tool: &OfferedTool, result: &mut String) {
    let cancel = &turn.agent.cancel;
    let tool = hooked::describe(tool, &call.arguments, &turn.env);
    for output in hooks::after_call(&turn.env, call, &tool, result, cancel) {
        if output.decision != HookDecision::Pass && cancel.check().is_ok() {
            *result += &format!("\n[hook: {}]", output.text);
        }
    }
}

fn record_result(turn: &mut TurnContext, call: &Call, outcome: Outcome) -> TurnResult {
    let result = CallResult { call: call.id.clone(), tool: call.name.clone(), outcome };
    let converses = turn.agent.caller.converses();
    let record = if converses { Record::Result(result) } else { Record::SideResult(result) };
    turn.record(record).map(drop)
}

/// Answers the calls that a crash left without a result. One that may have run is never run again.
/// A turn that `continues` after an open approval keeps the calls that never started.
pub(super) fn close_leftovers(turn: &mut TurnContext, continues: bool) -> TurnResult {
    let open_calls = turn.history().open_calls.clone();
    let keeps_unstarted = continues && open_calls.iter().any(|open| open.waiting);
    for OpenCall { call, intent, .. } in open_calls {
        if keeps_unstarted && intent.is_none() {
            continue;
        }
        let mut outcome = match intent {
            Some(_) => Outcome::failed(CallFailure::Interrupted, UNKNOWN),
            None => Outcome::failed(CallFailure::NotRun, NOT_RUN),
        };
        for file in intent.iter().flatten() {
            if let Ok(path) = turn.env.scope.writable(&file.path)
                && let Some(backup) =
                    files::recover(&path, file, &turn.conversation.journal.writer.id)
            {
                let path = &file.path;
                let backup = backup.display();
                outcome.text +=
                    &format!(" {path} may be half written; its old content is in {backup}.");
            }
        }
        record_result(turn, &call, outcome)?;
    }
    Ok(())
}
