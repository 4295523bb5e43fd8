//! `treadle acp`: the Agent Client Protocol, for editors.

use super::flags::{Args, Keys, flag};
use super::{Stop, Subcommand, login, session};
use crate::wire::acp::Acp;
use crate::wire::transport::stdio::{self, ServeOptions};
use std::sync::{Arc, Mutex};

pub(super) static COMMAND: Subcommand = Subcommand {
    name: "acp",
    operands: "",
    about: "Speak the Agent Client Protocol, for Zed, JetBrains and other editors",
    flags: &[
        &[flag("login", "", "Ask for a provider's key and exit, as `treadle login` does")],
        session::MODES,
    ],
    settings: Keys::All,
    run,
};

fn run(args: &Args) -> Result<u8, Stop> {
    if args.has("login") {
        return (login::COMMAND.run)(args);
    }
    let limits = ServeOptions::lingering(5);
    Ok(stdio::serve(Arc::new(Mutex::new(Acp::new(session::open(args)?))), &limits)?)
}
