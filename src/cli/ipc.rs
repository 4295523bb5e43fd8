//! `treadle ipc`: FreeCode's JSON-RPC on standard input and output, with any number of sessions.

use super::flags::{Keys, PROJECT, flag};
use super::{Subcommand, print, session};
use crate::wire::freecode::{Ipc, SCHEMA};
use crate::wire::transport::stdio::{self, ServeOptions};
use std::sync::{Arc, Mutex};

pub(super) static COMMAND: Subcommand = Subcommand {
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
        Ok(stdio::serve(Arc::new(Mutex::new(ipc)), &ServeOptions::default())?)
    },
};
