//! `job`: reads a running command's new output, types to it, waits for it, stops it, or lists all.

use super::background::{BackgroundJob, status};
use super::capture::add_note;
use super::observation::refusals;
use super::time_limit::{TIMEOUT, TIMEOUT_MS, TimeLimit};
use crate::base::lock;
use crate::config::rule::JOB;
use crate::gate::effect::process::type_input;
use crate::gate::{Effect, Permit};
use crate::message::Outcome;
use crate::policy::{EffectClass, JobInput};
use crate::tools::args::{Args, ParamKind, optional};
use crate::tools::{CallContext, Job, Tool, ToolEnv};
use crossbeam_channel::{after, select_biased};
use regex_lite::Regex;
use std::time::{Duration, Instant};

pub static TOOL: Tool = Tool {
    name: JOB,
    aliases: &["jobs", "write_stdin", "bash_output"],
    description: "Get a job's new output, after waiting for until, its exit or timeout. With no arguments, \
        list jobs.",
    params: &[
        optional("id", ParamKind::Count).or(&["job", "job_id", "session_id", "bash_id"]),
        optional("input", ParamKind::Text).about("Keys for a pty; \\n is Enter").or(&["chars"]),
        optional("until", ParamKind::Text).about("Regex").or(&["pattern", "wait_for"]),
        TIMEOUT,
        TIMEOUT_MS,
        optional("stop", ParamKind::Flag).or(&["kill"]),
    ],
    looks_only: false,
    prepare,
};

/// A terminal drops what a line has beyond 4,095 bytes.
const MAX_INPUT_BYTES: usize = 4000;
const DEFAULT_WAIT: Duration = Duration::from_secs(30);

struct Request {
    input: Option<String>,
    until: Option<Regex>,
    limit: Option<TimeLimit>,
    stops: bool,
}

fn prepare(args: &Args, env: &ToolEnv) -> Result<Job, String> {
    let request = Request {
        input: args.given("input").map(|text| text.replace("\r\n", "\n").replace('\r', "\n")),
        until: args.given("until").map(|pattern| compile(&pattern)).transpose()?,
        limit: TimeLimit::of(args),
        stops: args.flag("stop"),
    };
    let waits = request.until.is_some() || request.limit.is_some();
    let list = || match env.jobs.list().join("\n") {
        none if none.is_empty() => "There are no jobs.".into(),
        lines => lines,
    };
    let looks = |subject| Effect::External { subject, class: EffectClass::Free };
    let job = match args.count("id") {
        Some(id) => {
            let job = id.try_into().ok().and_then(|id| env.jobs.find(id));
            job.ok_or_else(|| format!("There is no job {id}.\n{}", list()))?
        }
        None if waits || request.stops || request.input.is_some() => {
            let job = env.jobs.only_one();
            job.ok_or_else(|| format!("`id` is missing. Say which job is meant.\n{}", list()))?
        }
        None => {
            let list = list();
            return Ok(Job::run(looks(String::new()), |_, _| Ok(Outcome::text(list))));
        }
    };
    let effect = match &request.input {
        Some(text) => Effect::Input(input_for(&job, text)?.into()),
        None => looks(job.origin.job.to_string()),
    };
    Ok(Job::run(effect, move |permit, context| run(permit, &job, request, context)))
}

/// A prompt such as `(gdb) ` is meant as it is written, so the pattern also matches itself.
fn compile(pattern: &str) -> Result<Regex, String> {
    let literal = regex_lite::escape(pattern);
    let is_plain = !pattern.contains(['\\', '|', '*', '+', '?', '{', '^', '$']);
    let pattern = if is_plain && pattern.contains('(') { &literal } else { pattern };
    let either = Regex::new(pattern).and_then(|_| Regex::new(&format!("(?m){literal}|{pattern}")));
    either
        .or_else(|_| Regex::new(&literal))
        .map_err(|error| format!("`until` is unusable: {error}."))
}

fn input_for(job: &BackgroundJob, text: &str) -> Result<JobInput, String> {
    let state = lock(&job.state);
    let id = job.origin.job;
    if state.end.is_some() {
        Err(format!("Nothing was typed: job {id} {}.", status(state.end)))
    } else if state.keyboard.is_none() {
        Err(format!("Nothing was typed: job {id} has no terminal. Start it again with pty."))
    } else if state.begun.len() + text.len() > MAX_INPUT_BYTES {
        Err("Nothing was typed: a terminal takes 4,000 bytes at once. Put the text in a file."
            .into())
    } else {
        Ok(JobInput { begun: state.begun.clone(), text: text.into(), ..job.origin.clone() })
    }
}

fn run(
    permit: Permit,
    job: &BackgroundJob,
    request: Request,
    context: &CallContext,
) -> Result<Outcome, String> {
    let mut state = lock(&job.state);
    state.capture.awaited = None;
    if let Some(pattern) = &request.until {
        state.capture.await_pattern(pattern.clone(), request.input.as_deref());
    }
    state.capture.first_words.clear();
    if let (Some(input), Some(keyboard)) = (&request.input, &state.keyboard) {
        type_input(permit, keyboard)?;
        let typed = [&*state.begun, input].concat();
        // Ctrl-C drops the line, as Enter ends it.
        state.begun = typed.rsplit(['\n', '\x03']).next().unwrap_or_default().into();
    }
    drop(state);
    let waited = wait(job, &request, context);
    if request.stops {
        job.stop();
    }
    Ok(report(job, &request, waited, context))
}

/// Waits for what the request asks. Returns the time limit if that came first.
fn wait(job: &BackgroundJob, request: &Request, context: &CallContext) -> Option<Duration> {
    let is_typed = request.input.is_some();
    let limit = match &request.limit {
        Some(limit) => limit.time,
        None if is_typed || request.until.is_some() => DEFAULT_WAIT,
        None => return None,
    };
    let started = Instant::now();
    loop {
        let state = lock(&job.state);
        if state.end.is_some() || state.capture.awaited.as_ref().is_some_and(|it| it.is_met) {
            return None;
        }
        let patience = state.capture.patience(request.limit.is_some());
        drop(state);
        let left = limit.saturating_sub(started.elapsed());
        // The reply to input is whole once the program is quiet, unless a pattern says otherwise.
        let quiet = patience.filter(|it| is_typed && request.until.is_none() && *it < left);
        if left.is_zero() {
            return Some(limit);
        }
        select_biased! {
            recv(context.cancel.closed()) -> _ => return None,
            recv(job.changed) -> _ => {}
            recv(after(quiet.unwrap_or(left))) -> _ => return quiet.is_none().then_some(limit),
        }
    }
}

fn report(
    job: &BackgroundJob,
    request: &Request,
    timed_out: Option<Duration>,
    context: &CallContext,
) -> Outcome {
    let (mut stopped, notices) = refusals(&lock(&job.observed), context);
    let mut state = lock(&job.state);
    let printed = state.capture.take();
    let is_unmet = state.capture.awaited.take().is_some_and(|it| !it.is_met);
    let mut text = printed.text;
    let mut notes = Vec::from_iter(printed.rest.clone());
    stopped.retain(|refusal| !state.refusals.contains(refusal));
    if !stopped.is_empty() {
        notes.push(format!("the sandbox refused {}", stopped.join(", ")));
        state.refusals.append(&mut stopped);
    }
    notes.extend(request.limit.as_ref().and_then(TimeLimit::remark));
    if request.input.is_some()
        && state.end.is_none()
        && state.begun.contains(|c: char| !c.is_control())
    {
        notes.push("Enter has not been typed yet".into());
    }
    let mut last = format!("job {} {}", job.origin.job, status(state.end));
    if let Some(limit) = timed_out {
        last += &format!(" after {} s", limit.as_secs_f32());
    }
    if is_unmet {
        last += "; `until` has not matched";
    }
    if text.is_empty() {
        last += "; no new output";
    }
    state.is_end_told = state.end.is_some();
    for note in notes.iter().chain([&last]) {
        add_note(&mut text, note);
    }
    Outcome { truncated: printed.rest.is_some(), notices, is_fitted: true, ..Outcome::text(text) }
}
