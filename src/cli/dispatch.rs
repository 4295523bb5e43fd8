//! Finds the subcommand that the arguments name, and runs it.

use super::flags::Args;
use super::help;
use super::output::{print, tell};
use super::stop::Stop;
use super::subcommand::{Program, Subcommand};
use crate::base::VERSION;
use crate::base::text::nearest;
use std::ffi::OsString;

/// Runs the command line, and returns the exit code.
pub fn main(program: &'static Program, args: &[OsString]) -> u8 {
    let (code, message) = match dispatch(program, args) {
        Ok(code) => return code,
        Err(Stop::Interrupted) => return 130,
        Err(Stop::BadArguments(message)) => (2, message),
        Err(Stop::Failed(message)) => (1, message),
        Err(Stop::TimedOut(message)) => (124, message),
    };
    tell(&format!("{}: {message}\n", program.name));
    code
}

fn dispatch(program: &'static Program, args: &[OsString]) -> Result<u8, Stop> {
    // Hosts written for Jan put these words first.
    let args = match args {
        [cli, agent, rest @ ..] if cli == "cli" && agent == "agent" => rest,
        [cli, rest @ ..] if cli == "cli" => rest,
        all => all,
    };
    if let Some((command, rest)) = named(program, args) {
        return run(program, command, rest);
    }
    let first = args.first().map_or("-".into(), |first| first.to_string_lossy());
    match &*first {
        "--version" | "-V" | "version" => print(&format!("{} {VERSION}\n", program.name)),
        "--help" | "-h" | "help" => match named(program, &args[1..]) {
            Some((command, _)) => print(&help::of(program, command)),
            None => print(&help::overview(program)),
        },
        flag if flag.starts_with('-') => match program.find("console") {
            Some(console) => run(program, console, args),
            None if args.is_empty() => print(&help::overview(program)),
            None => Err(program.lacks("the console, so a command must come before the flags")),
        },
        name => Err(unknown(program, name)),
    }
}

/// Returns the command that the first two words name, or else the first, and what follows its name.
fn named<'a>(
    program: &Program,
    args: &'a [OsString],
) -> Option<(&'static Subcommand, &'a [OsString])> {
    if let [first, second, rest @ ..] = args
        && let Some(command) = program.find(&format!("{} {}", first.display(), second.display()))
    {
        return Some((command, rest));
    }
    let (first, rest) = args.split_first()?;
    Some((program.find(first.to_str()?)?, rest))
}

fn run(program: &'static Program, command: &Subcommand, given: &[OsString]) -> Result<u8, Stop> {
    match Args::parse(program, command, given) {
        Ok(Some(args)) => (command.run)(&args),
        Ok(None) => print(&help::of(program, command)),
        Err(cause) => Err(Stop::BadArguments(format!(
            "{cause}\nSee `{} {} --help`.",
            program.name, command.name
        ))),
    }
}

fn unknown(program: &Program, command: &str) -> Stop {
    if program.known_commands.contains(&command) {
        return program.lacks(&format!("the command `{command}`"));
    }
    let name = program.name;
    let hint = match nearest(command, &mut program.commands.iter().map(|known| known.name)) {
        Some(near) => format!("Did you mean `{near}`?"),
        None => format!("To give a task, use `{name} run \"TASK\"`"),
    };
    Stop::BadArguments(format!("unknown command `{command}`. {hint}\nSee `{name} --help`."))
}
