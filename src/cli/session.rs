//! The flags that choose a session, for every command that opens one.

use super::Stop;
use super::flags::{Args, Flag, PROJECT, flag};
use crate::api::{Open, Source};
use crate::tools;

/// For a command that has one session. Where there are many, the client chooses.
pub const CHOICE: &[Flag] = &[
    flag("resume", "[=ID]", "Go on with a saved session: the latest, or by the start of its id"),
    flag("continue", "", "Go on with the project's latest session").short('c'),
    flag("fork-session", "", "Go on under a new id, and leave the saved session as it is"),
    PROJECT,
];

/// Short forms of settings.
pub const MODES: &[Flag] = &[
    flag("safe", "", "Ask before each change and command").sets("approval_mode", "manual"),
    flag("plan", "", "Change nothing: only read, and run commands that only read")
        .sets("approval_mode", "plan"),
    flag("no-sandbox", "", "Do not confine commands").sets("sandbox", "off"),
    flag("no-worktree", "", "Work in the project's own folder").sets("worktree", "false"),
];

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
