//! The flags that choose a session, for every command that opens one.

use super::flags::{Args, Flag, PROJECT, flag};
use super::stop::Stop;
use crate::api::{Open, Source};
use crate::config::paths::Home;
use crate::journal::store::Store;
use crate::tools;
use crate::wire::transport::stdio::Listener;

/// These are for a command that has one session. Where there are many, the client chooses.
pub const CHOICE: &[Flag] = &[
    flag("resume", "[=ID]", "Go on with a saved session: the latest, or by the start of its id"),
    flag("continue", "", "Go on with the project's latest session").short('c'),
    flag("fork-session", "", "Go on under a new id, and leave the saved session as it is"),
    PROJECT,
];

/// These are short forms of settings.
pub const MODES: &[Flag] = &[
    flag("safe", "", "Ask before each change and command").sets("approval_mode", "manual"),
    flag("plan", "", "Change nothing: only read, and run commands that only read")
        .sets("approval_mode", "plan"),
    flag("no-sandbox", "", "Do not confine commands").sets("sandbox", "off"),
    flag("no-worktree", "", "Work in the project's own folder").sets("worktree", "false"),
];

pub const LISTEN: &[Flag] = &[flag(
    "listen",
    "[=[HOST:]PORT]",
    "Also serve the web page and its API; the link goes to standard error",
)];

pub fn open(args: &Args) -> Result<Open, Stop> {
    let source = match args.text("resume") {
        Some(id) if !id.is_empty() => Source::Saved(id),
        None if !args.has("continue") => Source::New,
        _ => Source::Latest,
    };
    let fork = args.has("fork-session");
    if fork && source == Source::New {
        return Err(Stop::BadArguments("--fork-session needs --resume or --continue".into()));
    }
    let settings = args.settings()?;
    tools::registry::check_names(settings.tools.as_deref().unwrap_or_default())
        .map_err(Stop::BadArguments)?;
    Ok(Open { source, fork, ..Open::new(settings) })
}

/// Returns the server that `--listen` asks for, if it was given.
pub fn listener(args: &Args, open: &Open) -> Result<Option<Listener>, Stop> {
    let Some(place) = args.text("listen") else { return Ok(None) };
    let listen = args.program.listen.ok_or_else(|| args.program.lacks("--listen"))?;
    listen(open, &place).map(Some)
}

/// Finds the saved sessions without the settings, so that a broken config cannot hide one.
pub fn own_store() -> Result<Store, String> {
    Home::find().state().map(Store::at)
}
