//! `treadle rpc`: Jan's JSON-RPC, for a host that keeps many sessions in one child.

use super::flags::{Args, Keys};
use super::{Stop, Subcommand, schema, session};
use crate::wire::jan::rpc::{Rpc, SCHEMA};
use crate::wire::transport::stdio::{self, ServeOptions};
use std::sync::{Arc, Mutex};

pub(super) static COMMAND: Subcommand = Subcommand {
    name: "rpc",
    operands: "",
    about: "Speak Jan's JSON-RPC on standard input and output",
    flags: &[session::MODES],
    settings: Keys::All,
    run,
};

pub(super) static SCHEMA_COMMAND: Subcommand = Subcommand {
    name: "rpc-schema",
    about: "Print the JSON Schema of `rpc`",
    run: |args| schema::publish(args, SCHEMA),
    ..schema::COMMAND
};

fn run(args: &Args) -> Result<u8, Stop> {
    let limits = ServeOptions::lingering(5);
    Ok(stdio::serve(Arc::new(Mutex::new(Rpc::new(session::open(args)?))), &limits)?)
}
