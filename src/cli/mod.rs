//! The command line: a file for each subcommand. Only this layer picks an exit code.

#[cfg(feature = "acp")]
mod acp;
#[cfg(feature = "app-server")]
mod app_server;
mod audit;
mod config;
#[cfg(feature = "console")]
mod console;
pub mod crash;
#[cfg(feature = "app-server")]
mod events;
mod flags;
#[cfg(feature = "ipc")]
mod ipc;
pub mod logger;
mod login;
mod mcp;
#[cfg(feature = "mcp-serve")]
mod mcp_serve;
mod models;
mod output;
mod plugin;
mod replay;
#[cfg(feature = "rpc")]
mod rpc;
mod run;
mod schema;
mod serve;
mod session;
mod status;
mod step;
mod threads;
mod trust;
mod undo;
mod update;
#[cfg_attr(not(feature = "web"), path = "no_web.rs")]
mod web;

use crate::base::VERSION;
use crate::base::text::nearest;
use crate::config::paths::Home;
use crate::journal::store::Store;
use flags::{Args, Flag, Keys};
use output::{HIDDEN, print, print_json, print_masked, tell};
use std::ffi::OsString;

static COMMANDS: &[&Subcommand] = &[
    #[cfg(feature = "console")]
    &console::COMMAND,
    &run::COMMAND,
    &step::COMMAND,
    &serve::COMMAND,
    &serve::HEADLESS,
    #[cfg(feature = "rpc")]
    &rpc::COMMAND,
    #[cfg(feature = "app-server")]
    &app_server::COMMAND,
    #[cfg(feature = "ipc")]
    &ipc::COMMAND,
    #[cfg(feature = "web")]
    &web::COMMAND,
    &audit::COMMAND,
    &replay::COMMAND,
    &undo::COMMAND,
    &run::MANIFEST,
    #[cfg(feature = "acp")]
    &acp::COMMAND,
    &login::COMMAND,
    &config::COMMAND,
    &status::COMMAND,
    &models::COMMAND,
    &models::PROVIDERS,
    &mcp::COMMAND,
    #[cfg(feature = "mcp-serve")]
    &mcp_serve::COMMAND,
    &plugin::COMMAND,
    &trust::COMMAND,
    &threads::COMMAND,
    #[cfg(feature = "app-server")]
    &events::COMMAND,
    &schema::COMMAND,
    #[cfg(feature = "rpc")]
    &rpc::SCHEMA_COMMAND,
    #[cfg(feature = "app-server")]
    &app_server::GENERATE,
    &update::COMMAND,
];

struct Subcommand {
    name: &'static str,
    /// The words that follow the flags.
    operands: &'static str,
    about: &'static str,
    flags: &'static [&'static [Flag]],
    settings: Keys,
    run: fn(&Args) -> Result<u8, Stop>,
}

impl Subcommand {
    fn misused(&self) -> Stop {
        let Self { name, operands, .. } = self;
        Stop::BadArguments(format!(
            "usage: treadle {name} {operands}\nSee `treadle {name} --help`."
        ))
    }

    /// A blank one would be the start of every id.
    fn one_id<'a>(&self, words: &'a [String]) -> Result<&'a str, Stop> {
        match words {
            [id] if !id.trim().is_empty() => Ok(id),
            _ => Err(self.misused()),
        }
    }
}

/// Found without the settings, so that a broken config cannot hide a session.
fn own_store() -> Result<Store, String> {
    Home::find().state().map(Store::at)
}

/// Why a command could not do its work.
enum Stop {
    BadArguments(String),
    Failed(String),
    TimedOut(String),
}

impl From<String> for Stop {
    fn from(message: String) -> Self {
        Self::Failed(message)
    }
}

/// Runs the command line, and returns the exit code.
pub fn main(args: &[OsString]) -> u8 {
    let (code, message) = match dispatch(args) {
        Ok(code) => return code,
        Err(Stop::BadArguments(message)) => (2, message),
        Err(Stop::Failed(message)) => (1, message),
        Err(Stop::TimedOut(message)) => (124, message),
    };
    tell(&format!("treadle: {message}\n"));
    code
}

fn find(name: &str) -> Option<&'static Subcommand> {
    COMMANDS.iter().copied().find(|command| command.name == name)
}

/// The command that the first two words name, or else the first, and what follows its name.
fn named(args: &[OsString]) -> Option<(&'static Subcommand, &[OsString])> {
    let (first, rest) = args.split_first()?;
    let of_two = rest.split_first().and_then(|(second, rest)| {
        Some((find(&format!("{} {}", first.display(), second.display()))?, rest))
    });
    of_two.or_else(|| Some((find(first.to_str()?)?, rest)))
}

fn dispatch(args: &[OsString]) -> Result<u8, Stop> {
    // Hosts written for Jan put these words first.
    let args = match args {
        [cli, agent, rest @ ..] if cli == "cli" && agent == "agent" => rest,
        [cli, rest @ ..] if cli == "cli" => rest,
        all => all,
    };
    let name = args.first().map_or("-".into(), |name| name.to_string_lossy());
    let is_flag = name.starts_with('-') && !["--version", "-V", "--help", "-h"].contains(&&*name);
    let console = find("console").filter(|_| is_flag).map(|command| (command, args));
    match (&*name, named(args).or(console)) {
        (_, Some((command, rest))) => {
            let see_help = |cause| {
                Stop::BadArguments(format!("{cause}\nSee `treadle {} --help`.", command.name))
            };
            match Args::parse(command, rest).map_err(see_help)? {
                Some(args) => (command.run)(&args),
                None => print(&flags::help(command)),
            }
        }
        _ if is_flag => print(&overview()),
        ("--version" | "-V" | "version", _) => print(&format!("treadle {VERSION}\n")),
        ("--help" | "-h" | "help", _) => {
            print(&named(&args[1..]).map_or_else(overview, |(command, _)| flags::help(command)))
        }
        _ => {
            let near = nearest(&name, &mut COMMANDS.iter().map(|command| command.name));
            let hint = near.map_or("To give a task, use `treadle run \"TASK\"`".into(), |near| {
                format!("Did you mean `{near}`?")
            });
            Err(Stop::BadArguments(format!(
                "unknown command `{name}`. {hint}\nSee `treadle --help`."
            )))
        }
    }
}

fn overview() -> String {
    let commands: String = COMMANDS
        .iter()
        .map(|command| format!("  {:<12}{}\n", command.name, command.about))
        .collect();
    format!(
        "Treadle {VERSION}: a coding agent in one small binary\n\nUsage: treadle [COMMAND] [FLAGS]\n\n{commands}\n\
         `treadle COMMAND --help` lists a command's flags; `--version` prints the version.\n\
         To begin: treadle run \"Explain this project\" --plan\n"
    )
}
