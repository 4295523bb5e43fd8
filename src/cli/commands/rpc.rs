//! `treadle rpc`: Jan's JSON-RPC, for a host that keeps many sessions in one child.

use super::schema;
use crate::cli::flags::{Args, Keys};
use crate::cli::session;
use crate::cli::stop::Stop;
use crate::cli::subcommand::Subcommand;
use crate::wire::jan::rpc::{Rpc, SCHEMA};
use crate::wire::transport::stdio;
use std::sync::{Arc, Mutex};

pub static COMMAND: Subcommand = Subcommand {
    name: "rpc",
    operands: "",
    about: "Speak Jan's JSON-RPC on standard input and output",
    flags: &[session::MODES],
    settings: Keys::All,
    run,
};

pub static SCHEMA_COMMAND: Subcommand = Subcommand {
    name: "rpc-schema",
    about: "Print the JSON Schema of `rpc`",
    run: |args| schema::publish(args, SCHEMA),
    ..schema::COMMAND
};

fn run(args: &Args) -> Result<u8, Stop> {
    let options = args.serve_options().lingering(5);
    Ok(stdio::serve(Arc::new(Mutex::new(Rpc::new(session::open(args)?))), &options)?)
}
