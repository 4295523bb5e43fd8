//! `treadle app-server`: MendCode's JSON-RPC, for a host that runs many threads in one child.

use super::schema;
use crate::cli::flags::{Args, Keys, PROJECT, flag};
use crate::cli::session;
use crate::cli::stop::Stop;
use crate::cli::subcommand::Subcommand;
use crate::wire::mendcode::{AppServer, SCHEMA};
use crate::wire::transport::stdio;
use std::sync::{Arc, Mutex};

pub static COMMAND: Subcommand = Subcommand {
    name: "app-server",
    operands: "",
    about: "Speak MendCode's app-server protocol on standard input and output",
    flags: &[
        &[PROJECT, flag("cwd", "DIR", "The same as --project")],
        session::LISTEN,
        session::MODES,
    ],
    settings: Keys::All,
    run,
};

pub static GENERATE: Subcommand = Subcommand {
    name: "generate",
    about: "Print the JSON Schema of `app-server`",
    run: |args| schema::publish(args, SCHEMA),
    ..schema::COMMAND
};

fn run(args: &Args) -> Result<u8, Stop> {
    let template = session::open(args)?;
    let listener = session::listener(args, &template)?;
    let options = args.serve_options().lingering(5);
    Ok(stdio::serve_with(Some(Arc::new(Mutex::new(AppServer::new(template)))), listener, &options)?)
}
