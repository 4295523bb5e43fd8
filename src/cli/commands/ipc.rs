//! `treadle ipc`: FreeCode's JSON-RPC on standard input and output, with any number of sessions.

use crate::cli::flags::{Keys, PROJECT, flag};
use crate::cli::output::print;
use crate::cli::session;
use crate::cli::subcommand::Subcommand;
use crate::wire::freecode::{Ipc, SCHEMA};

pub static COMMAND: Subcommand = Subcommand {
    name: "ipc",
    operands: "",
    about: "Speak FreeCode's JSON-RPC on standard input and output",
    flags: &[
        &[
            flag("notifications", "", "Send events as JSON-RPC notifications"),
            flag("schema", "", "Print the protocol's JSON Schema and exit"),
            PROJECT,
        ],
        session::MODES,
    ],
    settings: Keys::All,
    run: |args| {
        if args.has("schema") {
            return print(SCHEMA);
        }
        let ipc = Ipc::new(session::open(args)?, args.has("notifications"));
        Ok(args.serve_options().serve(ipc)?)
    },
};
