//! `shell`: a command under the supervisor, with no input and no terminal.

pub mod background;
mod observation;

use super::args::{Args, Param, ParamKind, optional, required};
use super::output::{HeadTailBuffer, Log, keep_last};
use super::{CallContext, Job, Tool};
use crate::base::lock;
use crate::base::text::complete_len;
use crate::config::Sandbox;
use crate::gate::effect::process::{Step, start_shell};
use crate::gate::{Effect, Gate, Permit};
use crate::journal::views::observed::Act;
use crate::message::{Detail, Outcome};
use background::Running;
use observation::{Observer, refusals};
use std::time::{Duration, Instant};

pub static TOOL: Tool = Tool {
    name: "shell",
    aliases: &["bash", "sh", "exec_command", "run_command", "run_shell_command"],
    description: "Run a shell command in the project folder.",
    params: PARAMS.split_at(3).0,
    looks_only: false,
    prepare,
};

/// This is offered in place of [`TOOL`] where there is a sandbox.
pub static CONFINED: Tool = Tool {
    description: "Run a shell command in the project folder, in a sandbox that limits writing \
        and the network.",
    params: &PARAMS,
    ..TOOL
};

/// This is offered where nobody could let a command leave. A call that asks to is still judged.
pub static CONFINED_FOR_GOOD: Tool = Tool {
    params: &[PARAMS[0], PARAMS[1], PARAMS[2], PARAMS[3].unlisted(), PARAMS[4].unlisted()],
    ..CONFINED
};

const PARAMS: [Param; 5] = [
    required("command", ParamKind::Text).or(&["cmd"]),
    optional("timeout", ParamKind::Count).about("Seconds"),
    optional("background", ParamKind::Flag)
        .about("Keep it running, as for a server")
        .or(&["run_in_background"]),
    optional("escalate", ParamKind::Flag)
        .about("Ask to leave the sandbox, after it has blocked this command"),
    optional("justification", ParamKind::Text).about("Why it must leave, for the user"),
];

struct Request {
    command: String,
    timeout: Option<Duration>,
    background: bool,
    escalated: bool,
}

fn prepare(args: &Args, _: &Gate) -> Result<Job, String> {
    let command = args.text("command");
    let escalate = args.flag("escalate").then(|| args.text("justification"));
    if command.trim().is_empty() {
        return Err("`command` is empty. Give the command to run.".into());
    } else if command.len() > MAX_COMMAND_BYTES || command.contains('\0') {
        let cause =
            "The command is longer than 120 KiB or holds a NUL. Write it to a file and run that.";
        return Err(cause.into());
    } else if escalate.as_ref().is_some_and(|why| why.trim().is_empty()) {
        let cause =
            "`escalate` needs a `justification`: say why the command must leave the sandbox.";
        return Err(cause.into());
    }
    let timeout = args.count("timeout").map(|seconds| Duration::from_secs(seconds.min(86_400)));
    let background = args.flag("background");
    let escalated = escalate.is_some();
    let request = Request { command: command.clone(), timeout, background, escalated };
    let effect = Effect::Shell { command, escalate };
    Ok(Job::run(effect, move |permit, context| run(permit, request, context)))
}

/// Linux takes 128 KiB in one argument.
const MAX_COMMAND_BYTES: usize = 120 << 10;
/// A background job is watched this long, so that a failure to start is seen at once.
const BACKGROUND_WATCH: Duration = Duration::from_millis(250);
/// Live output is sent at most this often, and this much of it, however fast it comes.
const LIVE_INTERVAL: Duration = Duration::from_millis(50);
const LIVE_BYTES: usize = 32 << 10;
/// Reads are not observed, so these words are the only sign that one was refused.
const DENIED: &str = "ermission denied";

enum End {
    Exited { code: i32, others_left: bool },
    TimeUp,
    Stopped,
}

fn run(permit: Permit, request: Request, context: &CallContext) -> Result<Outcome, String> {
    let Request { command, timeout, background, escalated } = request;
    let confined = !escalated && context.settings.sandbox() != Sandbox::Off;
    if context.jobs.stop_by_command(&command) {
        let detail =
            Detail::Ran { exit_code: Some(0), timed_out: false, job: None, stdout: 0, stderr: 0 };
        let text = "[the job is stopped]\n[exit 0]";
        return Ok(Outcome { detail: Some(detail), ..Outcome::text(text) });
    }
    let timeout = if background {
        context.jobs.check_room()?;
        BACKGROUND_WATCH
    } else {
        timeout.unwrap_or(context.settings.shell_timeout)
    };
    let process = start_shell(permit, context)?;
    let observer = Observer::new(&context.scope.project);
    let mut running =
        Running { process, maskers: Default::default(), log: Log::new(context), observer };
    let mut streams = [(); 2].map(|()| HeadTailBuffer::new(context.output_limit()));
    let end = watch(&mut running, &mut streams, Instant::now() + timeout, context);

    let observed = std::mem::take(&mut *lock(&running.observer.observed));

    // Each stream gets half of the room, and whatever the other does not need.
    let limit = context.output_limit();
    let share = |other: &HeadTailBuffer| limit - other.total.min(limit / 2);
    let limits = [share(&streams[1]), share(&streams[0])];
    let [stdout, stderr] = [0, 1].map(|stream| streams[stream].text(limits[stream]));
    let truncated = streams[0].total > limits[0] || streams[1].total > limits[1];
    let mut text = format!("{stdout}{stderr}");
    let mut note = |note: String| {
        text +=
            &format!("{}[{note}]", if text.is_empty() || text.ends_with('\n') { "" } else { "\n" })
    };

    let timed_out = matches!(end, End::TimeUp) && !background;
    let lives_on = matches!(end, End::Exited { others_left: true, .. })
        || (matches!(end, End::TimeUp) && background);
    let mut job = None;
    if lives_on {
        let id = running.process.id();
        let whereabouts = running.log.whereabouts();
        match context.jobs.adopt(running, context.secrets.clone()) {
            Ok(()) => {
                note(format!("running in the background; {whereabouts}; stop it with: kill {id}"));
                job = Some(id);
            }
            Err(cause) => note(format!("what it left running was stopped: {cause}")),
        }
    } else if truncated {
        note(running.log.whereabouts());
    }
    let (stopped, notices) = refusals(&observed, context);
    let way_out = if context.may_escalate {
        "; if it must, run it again with escalate and a justification"
    } else {
        ""
    };
    if !stopped.is_empty() {
        let stopped = stopped.join(", ");
        let has_writes = !observed.list(Act::RefusedWrite).is_empty();
        let advice = if has_writes { ". Temporary files go in $TMPDIR" } else { "" };
        note(format!("the sandbox refused {stopped}{advice}{way_out}"));
    } else if confined
        && !matches!(end, End::Exited { code: 0, .. })
        && (stderr.contains(DENIED) || stdout.contains(DENIED))
    {
        note(format!("the sandbox may have refused this: it hides some files{way_out}"));
    }
    let exit_code = if let End::Exited { code, .. } = end { Some(code) } else { None };
    match end {
        End::Exited { code, .. } => note(format!("exit {code}")),
        End::TimeUp if background => {}
        End::TimeUp => note(format!(
            "timed out after {} s and was stopped; give a larger timeout, or set background",
            timeout.as_secs_f32()
        )),
        End::Stopped if context.cancel.check().is_err() => note("interrupted".into()),
        End::Stopped => note("it could not be started, or was killed".into()),
    }
    let is_error = exit_code.map_or(job.is_none(), |code| code != 0);
    let detail =
        Detail::Ran { exit_code, timed_out, job, stdout: stdout.len(), stderr: stderr.len() };
    let observed = observed.stored();
    Ok(Outcome {
        text,
        is_error,
        truncated,
        detail: Some(detail),
        observed,
        notices,
        ..Outcome::default()
    })
}

fn watch(
    running: &mut Running,
    streams: &mut [HeadTailBuffer; 2],
    deadline: Instant,
    context: &CallContext,
) -> End {
    let stopper = running.process.stopper();
    let _stop_on_cancel = context.cancel.on_cancel(move || stopper.stop());
    let Running { process, maskers, log, observer } = running;
    let mut live = Live::default();
    let mut masked = Vec::new();
    let mut take = |stream: usize, bytes: &[u8], live: &mut Live| {
        masked.clear();
        maskers[stream].push(&context.secrets, bytes, &mut masked);
        streams[stream].push(&masked);
        log.push(&masked);
        live.push(&masked);
    };
    let end = loop {
        match process.next(Some(live.due().map_or(deadline, |due| due.min(deadline)))) {
            Step::Output(stream, bytes) => take(stream, bytes, &mut live),
            Step::Report(bytes) => observer.push(&context.secrets, bytes),
            Step::Exited { code, others_left } => break End::Exited { code, others_left },
            Step::Gone => break End::Stopped,
            Step::TimeUp if Instant::now() >= deadline => break End::TimeUp,
            Step::TimeUp => live.send(context),
        }
    };
    for stream in 0..2 {
        take(stream, &[], &mut live);
    }
    live.send(context);
    end
}

/// Holds output that clients have not been shown yet.
#[derive(Default)]
struct Live {
    unsent: Vec<u8>,
    /// This many bytes have come since the last send, kept or not.
    arrived: usize,
    sent_at: Option<Instant>,
}

impl Live {
    fn push(&mut self, bytes: &[u8]) {
        self.arrived += bytes.len();
        keep_last(&mut self.unsent, bytes, LIVE_BYTES);
    }

    fn due(&self) -> Option<Instant> {
        (complete_len(&self.unsent) > 0)
            .then(|| self.sent_at.map_or_else(Instant::now, |at| at + LIVE_INTERVAL))
    }

    fn send(&mut self, context: &CallContext) {
        let whole = complete_len(&self.unsent);
        let skipped = self.arrived - self.unsent.len();
        if whole > 0 {
            let text = String::from_utf8_lossy(&self.unsent[..whole]);
            (context.progress)(match skipped {
                0 => text.into(),
                _ => format!(
                    "\n[… {skipped} bytes not shown …]\n{}",
                    text.trim_start_matches('\u{FFFD}')
                ),
            });
            self.unsent.drain(..whole);
            self.arrived = self.unsent.len();
            self.sent_at = Some(Instant::now());
        }
    }
}
