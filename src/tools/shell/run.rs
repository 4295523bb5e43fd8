//! Runs a permitted command until it ends or becomes a job, and says what came of it.

use super::Request;
use super::background::Running;
use super::capture::{Capture, Printed, add_note};
use super::live::Live;
use super::observation::{Observer, refusals};
use super::time_limit::TimeLimit;
use crate::base::lock;
use crate::config::Sandbox;
use crate::gate::Permit;
use crate::gate::effect::process::{Step, Streams, start_shell};
use crate::journal::views::observed::{Act, Observed};
use crate::message::{Detail, Outcome};
use crate::policy::JobInput;
use crate::tools::CallContext;
use std::time::{Duration, Instant};

/// A background job is watched this long, so that a failure to start is seen at once.
const BACKGROUND_WATCH: Duration = Duration::from_millis(250);
/// A command on a terminal that never falls quiet becomes a job after this long.
const TERMINAL_WATCH: Duration = Duration::from_secs(10);
/// Reads are not observed, so these words are the only sign that one was refused.
const DENIED: &str = "ermission denied";

#[derive(Clone, Copy, PartialEq)]
enum End {
    Exited {
        code: i32,
        others_left: bool,
    },
    /// The command goes on as a job.
    Kept,
    TimeUp,
    Stopped,
}

pub(super) fn run(
    permit: Permit,
    request: Request,
    context: &CallContext,
) -> Result<Outcome, String> {
    if context.jobs.stop_by_command(&request.command) {
        let detail = ran(End::Exited { code: 0, others_left: false }, None, "", Default::default());
        return Ok(Outcome { detail, ..Outcome::text("[the job is stopped]\n[exit 0]") });
    } else if request.is_background || request.has_terminal {
        context.jobs.check_room()?;
    }
    let time = match &request.limit {
        _ if request.is_background && !request.has_terminal => BACKGROUND_WATCH,
        Some(limit) => limit.time,
        None if request.has_terminal => TERMINAL_WATCH,
        None => context.settings.shell_timeout,
    };
    let streams = if request.has_terminal { Streams::Terminal } else { context.streams };
    let mut running = Running {
        process: start_shell(permit, context, streams)?,
        capture: Capture::new(context, context.output_limit()),
        observer: Observer::new(context),
    };
    let end = watch(&mut running, &request, Instant::now() + time, context);
    let observed = std::mem::take(&mut *lock(&running.observer.observed));
    let Printed { mut text, streams, rest } = running.capture.take();
    let is_confined = request.escalate.is_none() && context.settings.sandbox() != Sandbox::Off;

    let mut notes = Vec::from_iter(request.limit.as_ref().and_then(TimeLimit::remark));
    let truncated = rest.is_some();
    let mut job = None;
    if matches!(end, End::Kept | End::Exited { others_left: true, .. }) {
        let id = running.process.id();
        running.capture.first_words.clone_from(&text);
        let whereabouts = rest.unwrap_or_else(|| running.capture.log.whereabouts());
        let origin = JobInput {
            job: id,
            command: request.command.clone(),
            folder: request.folder.clone().unwrap_or(context.scope.project.clone()),
            is_confined,
            begun: String::new(),
            text: String::new(),
        };
        let adopted = context.jobs.adopt(running, origin, context);
        job = adopted.is_ok().then_some(id);
        notes.push(match adopted {
            Err(cause) => format!("what it left running was stopped: {cause}"),
            Ok(()) if request.has_terminal && !truncated => format!("job {id} is running"),
            Ok(()) => format!(
                "running in the background as job {id}; {whereabouts}; stop it with: kill {id}"
            ),
        });
    } else {
        notes.extend(rest);
    }
    let may_be_refused =
        is_confined && !matches!(end, End::Exited { code: 0, .. }) && text.contains(DENIED);
    let (stopped, notices) = refusals(&observed, context);
    notes.extend(sandbox_note(&stopped, &observed, may_be_refused, context));
    match end {
        End::Exited { code, .. } => notes.push(format!("exit {code}")),
        End::Kept => {}
        End::TimeUp => notes.push(format!(
            "timed out after {} s and was stopped; give a larger timeout, or set background",
            time.as_secs_f32()
        )),
        End::Stopped if context.cancel.check().is_err() => notes.push("interrupted".into()),
        End::Stopped => notes.push("it could not be started, or was killed".into()),
    }
    let is_error = if let End::Exited { code, .. } = end { code != 0 } else { job.is_none() };
    let detail = ran(end, job, &text, streams);
    for note in notes {
        add_note(&mut text, &note);
    }
    let observed = observed.stored();
    Ok(Outcome { text, is_error, truncated, detail, observed, notices, ..Outcome::default() })
}

fn ran(end: End, job: Option<i32>, printed: &str, streams: [String; 2]) -> Option<Detail> {
    let exit_code = if let End::Exited { code, .. } = end { Some(code) } else { None };
    let is_in_turn = printed.strip_prefix(&*streams[0]) == Some(&streams[1]);
    let stderr = if is_in_turn { streams[1].len() } else { 0 };
    Some(Detail::Ran {
        exit_code,
        timed_out: end == End::TimeUp,
        job,
        stdout: printed.len() - stderr,
        stderr,
        streams: (!is_in_turn).then_some(streams),
    })
}

fn sandbox_note(
    stopped: &[String],
    observed: &Observed,
    may_be_refused: bool,
    context: &CallContext,
) -> Option<String> {
    let way_out = if context.may_escalate {
        "; if it must, run it again with escalate and a justification"
    } else {
        ""
    };
    if stopped.is_empty() {
        return may_be_refused
            .then(|| format!("the sandbox may have refused this: it hides some files{way_out}"));
    }
    let has_writes = !observed.list(Act::RefusedWrite).is_empty();
    let advice = if has_writes { ". Temporary files go in $TMPDIR" } else { "" };
    Some(format!("the sandbox refused {}{advice}{way_out}", stopped.join(", ")))
}

fn watch(
    running: &mut Running,
    request: &Request,
    deadline: Instant,
    context: &CallContext,
) -> End {
    let stopper = running.process.stopper();
    let _stop_on_cancel = context.cancel.on_cancel(move || stopper.stop());
    let Running { process, capture, observer } = running;
    let mut live = Live::default();
    let mut last_output = Instant::now();
    let end = loop {
        let mut until = deadline;
        if request.has_terminal
            && let Some(patience) = capture.patience(request.limit.is_some())
        {
            until = until.min(last_output + patience);
        }
        match process.next(Some(live.due().map_or(until, |due| due.min(until)))) {
            Step::Output(stream, bytes) => {
                live.push(&capture.push(stream, bytes));
                last_output = Instant::now();
            }
            Step::Report(bytes) => observer.push(bytes),
            Step::Exited { code, others_left } => break End::Exited { code, others_left },
            Step::Gone => break End::Stopped,
            Step::TimeUp if Instant::now() < until => live.send(context),
            Step::TimeUp if request.is_background || request.has_terminal => break End::Kept,
            Step::TimeUp => break End::TimeUp,
        }
    };
    // A job's streams go on, and what a masker holds back may yet prove to be a secret.
    if end != End::Kept {
        for stream in 0..2 {
            live.push(&capture.push(stream, &[]));
        }
    }
    live.send(context);
    end
}
