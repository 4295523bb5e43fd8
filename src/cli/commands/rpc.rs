//! `treadle rpc`: Jan's JSON-RPC, for a host that keeps many sessions in one child.

use super::schema;
use crate::cli::flags::Keys;
use crate::cli::session;
use crate::cli::subcommand::Subcommand;
use crate::wire::jan::rpc::{Rpc, SCHEMA};

pub static COMMAND: Subcommand = Subcommand {
    name: "rpc",
    operands: "",
    about: "Speak Jan's JSON-RPC on standard input and output",
    flags: &[session::MODES],
    settings: Keys::All,
    run: |args| Ok(args.serve_options().lingering(5).serve(Rpc::new(session::open(args)?))?),
};

pub static SCHEMA_COMMAND: Subcommand = Subcommand {
    name: "rpc-schema",
    about: "Print the JSON Schema of `rpc`",
    run: |args| schema::publish(args, SCHEMA),
    ..schema::COMMAND
};
