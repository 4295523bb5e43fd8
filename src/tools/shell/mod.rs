//! `shell`: a command under the supervisor. It has no input unless it asks for a terminal.

pub mod background;
pub mod capture;
pub mod job_tool;
mod live;
mod observation;
mod run;
mod time_limit;

use super::args::{Args, Param, ParamKind, optional, required};
use super::{Job, Tool, ToolEnv, file_error};
use crate::gate::Effect;
use crate::gate::effect::process::find_program;
use crate::policy::shell::{self, Part};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Duration;
use time_limit::{TIMEOUT, TIMEOUT_MS, TimeLimit};

pub static TOOL: Tool = Tool {
    name: "shell",
    aliases: &["bash", "sh", "exec_command", "run_command", "run_shell_command"],
    description: "Run a shell command in the project folder.",
    params: PARAMS.split_at(6).0,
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
    params: &{
        let mut params = PARAMS;
        params[6] = params[6].unlisted();
        params[7] = params[7].unlisted();
        params
    },
    ..CONFINED
};

const PARAMS: [Param; 8] = [
    required("command", ParamKind::Text).or(&["cmd"]),
    CWD,
    TIMEOUT,
    TIMEOUT_MS,
    optional("background", ParamKind::Flag).about("Keep it as a job").or(&["run_in_background"]),
    optional("pty", ParamKind::Flag).about("A job to type to, like gdb").or(&["tty"]),
    optional("escalate", ParamKind::Flag)
        .about("Ask to leave the sandbox, after it has blocked this command"),
    optional("justification", ParamKind::Text).about("Why it must leave, for the user"),
];

pub(super) const CWD: Param =
    optional("cwd", ParamKind::Text).or(&["workdir", "working_directory", "directory", "dir_path"]);

/// Linux takes 128 KiB in one argument.
const MAX_COMMAND_BYTES: usize = 120 << 10;

#[derive(Default)]
struct Request {
    command: String,
    folder: Option<PathBuf>,
    limit: Option<TimeLimit>,
    is_background: bool,
    has_terminal: bool,
    /// The command is to leave the sandbox, for this reason.
    escalate: Option<String>,
}

fn prepare(args: &Args, env: &ToolEnv) -> Result<Job, String> {
    Request {
        command: args.text("command"),
        folder: args.given("cwd").map(|name| folder(&name, env)).transpose()?.flatten(),
        limit: TimeLimit::of(args),
        is_background: args.flag("background"),
        has_terminal: args.flag("pty"),
        escalate: args.flag("escalate").then(|| args.text("justification")),
    }
    .into_job()
}

/// Returns the job of a command that the user has given.
pub fn plain_job(command: &str, timeout: Duration) -> Result<Job, String> {
    let limit = Some(TimeLimit::exactly(timeout));
    Request { command: command.into(), limit, ..Request::default() }.into_job()
}

/// Resolves `cwd`. The project's own folder is the same as none.
fn folder(name: &str, env: &ToolEnv) -> Result<Option<PathBuf>, String> {
    let path = env.scope.readable(name).map_err(|cause| format!("`cwd`: {cause}"))?;
    if !path.is_dir() {
        let kind = if path.exists() { ErrorKind::NotADirectory } else { ErrorKind::NotFound };
        return Err(format!("`cwd`: {}", file_error::explain(&env.scope, &path, &kind.into())));
    }
    Ok(Some(path).filter(|path| *path != env.scope.project))
}

fn calls_apply_patch(command: &str) -> bool {
    let is_it = |part: &Part| part.words.first().is_some_and(|word| word.text == "apply_patch");
    command.contains("apply_patch")
        && shell::read(command).parts.iter().any(is_it)
        && find_program("apply_patch".as_ref()).is_none()
}

impl Request {
    fn into_job(self) -> Result<Job, String> {
        let Self { command, folder, escalate, .. } = &self;
        let fault = if command.trim().is_empty() {
            "`command` is empty. Give the command to run."
        } else if command.len() > MAX_COMMAND_BYTES || command.contains('\0') {
            "The command is longer than 120 KiB or holds a NUL. Write it to a file and run that."
        } else if calls_apply_patch(command) {
            "Nothing ran: apply_patch is a tool here, and no program. Send the patch alone in one \
             call, as apply_patch <<'EOF', and the other commands in another."
        } else if escalate.as_ref().is_some_and(|why| why.trim().is_empty()) {
            "`escalate` needs a `justification`: say why the command must leave the sandbox."
        } else {
            let effect = Effect::Shell {
                command: command.clone(),
                escalate: escalate.clone(),
                folder: folder.clone(),
            };
            return Ok(Job::run(effect, move |permit, context| run::run(permit, self, context)));
        };
        Err(fault.into())
    }
}
