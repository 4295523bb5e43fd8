//! `treadle run`: one task, then exit. `treadle step` stops after one model turn and its calls.

use crate::api::{HostTool, Input, Open};
use crate::base::text::from_saved;
use crate::cli::flags::{Args, Flag, Keys, flag};
use crate::cli::output::tell;
use crate::cli::session;
use crate::cli::stop::Stop;
use crate::cli::subcommand::Subcommand;
use crate::config::file;
use crate::config::keys::{one_of, seconds};
use crate::sys::io::{Standard, readable};
use crate::wire::jan::host_tools::declare;
use crate::wire::jan::run::{Format, Run, Stdin};
use crate::wire::transport::lines::MAX_LINE_BYTES;
use std::io::{IsTerminal, Read, stderr, stdin};
use std::sync::Arc;
use std::time::Instant;

pub static COMMAND: Subcommand = Subcommand {
    name: "run",
    operands: "TASK",
    about: "Do one task and exit. A TASK of `-` is read from standard input",
    flags: &[FLAGS, session::CHOICE, session::MODES],
    settings: Keys::All,
    run: |args| run_with(args, &[]),
};

pub static STEP: Subcommand = Subcommand {
    name: "step",
    about: "Like `run`, for one model turn; exit 53 if the model called tools",
    run: |args| run_with(args, &[("max_turns", "1")]),
    ..COMMAND
};

pub const OUTPUT_FORMAT: Flag = flag("output-format", "FORMAT", "text, json or stream-json [text]");

pub(super) const FLAGS: &[Flag] = &[
    OUTPUT_FORMAT,
    flag("format", "FORMAT", "As MendCode has it: json prints the turn's events [text]"),
    flag("input-format", "FORMAT", "With stream-json, a host steers and answers the run [text]"),
    flag("host-tools", "FILE", "A JSON list of the tools that the host runs"),
    flag("host-gate", "", "Never ask before a host's tool: the host decides"),
    flag("stdin", "", "Attach standard input to the task as material, such as a log"),
    flag("image", "PATH", "Attach an image or a PDF to the task; repeatable"),
    flag("timeout", "SECONDS", "Stop the whole run after this long, with exit code 124"),
    flag("pin", "DIGEST|FILE", "Start only if `treadle manifest` would print this"),
];

const FORMATS: [(&str, Format); 3] =
    [("text", Format::Text), ("json", Format::Json), ("stream-json", Format::StreamJson)];

const MENDCODE_FORMATS: [(&str, Format); 2] =
    [("text", Format::Text), ("json", Format::StreamJson)];

const INPUT_FORMATS: [(&str, bool); 2] = [("text", false), ("stream-json", true)];

/// No flag can change the settings in `fixed`.
fn run_with(args: &Args, fixed: &[(&'static str, &str)]) -> Result<u8, Stop> {
    if args.has("pin") && args.program.check_pin.is_none() {
        return Err(args.program.lacks("--pin"));
    }
    let format = format(args)?;
    let deadline = args.value("timeout", seconds)?.map(|timeout| Instant::now() + timeout);
    let who = who_answers(args, format)?;
    let host_tools = host_tools(args)?;
    let task = task(args, deadline)?;
    let changes = fixed.iter().map(|(key, value)| (*key, (*value).into())).collect();
    // Scripts that asked for JSON get a failure to start as JSON too.
    let mut open = match session::open(args) {
        Err(Stop::Failed(cause)) => Err(cause),
        other => Ok(Open { host_tools, changes, ..other? }),
    };
    if let (Some(pinned), Some(check_pin)) = (args.text("pin"), args.program.check_pin) {
        open = open.and_then(|open| check_pin(&open, &pinned).map(|()| open));
    }
    let mut options = args.serve_options();
    options.timeout = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
    let is_unread = who != Stdin::Host && !args.has("stdin") && args.words != ["-"];
    let is_hinted = is_unread && hint_at_waiting_input();
    let code = options.serve(Run::new(format, who, open, task))?;
    if is_unread && !is_hinted {
        // The other end of a pipe may have been slower to start.
        hint_at_waiting_input();
    }
    Ok(code)
}

/// Says so if something is piped in, and returns whether it is.
fn hint_at_waiting_input() -> bool {
    let is_waiting = !stdin().is_terminal() && Standard::IN.holds_input();
    if is_waiting {
        tell("treadle: standard input is not read; pass --stdin to attach it to the task\n");
    }
    is_waiting
}

pub(super) fn replay(args: &Args, open: Open) -> Result<u8, Stop> {
    let format = format(args)?;
    let run = Run::new(format, who_answers(args, format)?, Ok(open), Input::text("replay"));
    Ok(args.serve_options().serve(run)?)
}

fn format(args: &Args) -> Result<Format, Stop> {
    let own = args.value("output-format", |name| one_of(name.str(), &FORMATS))?;
    let other = args.value("format", |name| one_of(name.str(), &MENDCODE_FORMATS))?;
    Ok(own.or(other).unwrap_or(Format::Text))
}

fn who_answers(args: &Args, format: Format) -> Result<Stdin, Stop> {
    let has_host =
        args.value("input-format", |name| one_of(name.str(), &INPUT_FORMATS))? == Some(true);
    let refuse = |cause: &str| Err(Stop::BadArguments(cause.into()));
    if has_host && format != Format::StreamJson {
        refuse("--input-format stream-json needs --output-format stream-json")
    } else if has_host && args.words == ["-"] {
        refuse(
            "the task cannot be `-` when standard input carries stream-json; give it as an \
             argument",
        )
    } else if args.has("stdin") && (has_host || args.words == ["-"]) {
        refuse(
            "--stdin needs standard input for itself, so it goes with neither `-` nor stream-json input",
        )
    } else if !has_host && args.has("host-tools") {
        refuse("--host-tools needs --input-format stream-json")
    } else if args.has("host-gate") && !args.has("host-tools") {
        refuse("--host-gate needs --host-tools")
    } else if has_host {
        Ok(Stdin::Host)
    } else if stdin().is_terminal() && stderr().is_terminal() {
        Ok(Stdin::Keyboard)
    } else {
        Ok(Stdin::Nobody)
    }
}

pub(super) fn host_tools(args: &Args) -> Result<Vec<Arc<HostTool>>, Stop> {
    let Some(path) = args.path("host-tools") else { return Ok(Vec::new()) };
    let declared = || {
        let text =
            file::read(&path)?.ok_or_else(|| format!("{} does not exist", path.display()))?;
        declare(&file::parse(&path, &text)?, args.has("host-gate"))
            .map_err(|cause| format!("{}: {cause}", path.display()))
    };
    declared().map_err(|cause| Stop::BadArguments(format!("--host-tools: {cause}")))
}

fn task(args: &Args, deadline: Option<Instant>) -> Result<Input, Stop> {
    let mut task = match &args.words[..] {
        [dash] if dash == "-" => read_task(deadline)?,
        [task] => Input::text(task),
        [] => {
            let name = args.program.name;
            return Err(Stop::BadArguments(format!("a task is needed: {name} run \"TASK\"")));
        }
        _ => {
            let advice = "give one task, in quotes; an id goes after `=`, as in --resume=ID";
            return Err(Stop::BadArguments(advice.into()));
        }
    };
    if task.is_blank() {
        return Err(Stop::BadArguments("the task is empty".into()));
    }
    if args.has("stdin") {
        let piped = read_stdin(deadline)?;
        if piped.contains('\0') {
            return Err(Stop::BadArguments(
                "--stdin: it is not text; an image goes after --image".into(),
            ));
        } else if piped.is_empty() {
            tell("treadle: --stdin: standard input is empty\n");
        }
        task.piped = Some(piped);
    }
    for path in args.paths("image") {
        task.attach(&path).map_err(|cause| Stop::BadArguments(format!("--image {cause}")))?;
    }
    Ok(task)
}

pub(super) fn read_task(deadline: Option<Instant>) -> Result<Input, Stop> {
    read_stdin(deadline).map(Input::text)
}

fn read_stdin(deadline: Option<Instant>) -> Result<String, Stop> {
    let mut task = Vec::new();
    let mut chunk = vec![0; 64 << 10];
    while task.len() <= MAX_LINE_BYTES {
        if readable([0], deadline) == [false] {
            let cause = "stopped by --timeout while waiting for the task on standard input";
            return Err(Stop::TimedOut(cause.into()));
        }
        let read = { Standard::IN }.read(&mut chunk);
        match read.map_err(|error| format!("cannot read the task: {error}"))? {
            0 => return Ok(from_saved(&task).trim_end().into()),
            count => task.extend_from_slice(&chunk[..count]),
        }
    }
    let cause =
        "the task is longer than the limit of 16 MiB; put the material in a file and name it";
    Err(Stop::BadArguments(cause.into()))
}
