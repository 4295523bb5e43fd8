//! `treadle app-server`: MendCode's JSON-RPC, for a host that runs many threads in one child.

use super::flags::{Args, Keys, PROJECT, flag};
use super::{Stop, Subcommand, schema, session, web};
use crate::wire::mendcode::{AppServer, SCHEMA};
use crate::wire::transport::stdio::{self, ServeOptions};
use std::sync::{Arc, Mutex};

pub(super) static COMMAND: Subcommand = Subcommand {
    name: "app-server",
    operands: "",
    about: "Speak MendCode's app-server protocol on standard input and output",
    flags: &[&[PROJECT, flag("cwd", "DIR", "The same as --project")], web::LISTEN, session::MODES],
    settings: Keys::All,
    run,
};

pub(super) static GENERATE: Subcommand = Subcommand {
    name: "generate",
    about: "Print the JSON Schema of `app-server`",
    run: |args| schema::publish(args, SCHEMA),
    ..schema::COMMAND
};

fn run(args: &Args) -> Result<u8, Stop> {
    let template = session::open(args)?;
    let listener = web::listener(args, &template)?;
    let limits = ServeOptions::lingering(5);
    Ok(stdio::serve_with(Some(Arc::new(Mutex::new(AppServer::new(template)))), listener, &limits)?)
}
