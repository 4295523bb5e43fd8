//! `treadle app-server`: MendCode's JSON-RPC, for a host that runs many threads in one child.

use super::schema;
use crate::cli::flags::{Args, Keys, PROJECT, flag};
use crate::cli::session;
use crate::cli::stop::Stop;
use crate::cli::subcommand::Subcommand;
use crate::config::keys::one_of;
use crate::wire::mendcode::{AppServer, SCHEMA};
use crate::wire::transport::stdio;
use std::sync::{Arc, Mutex};

pub static COMMAND: Subcommand = Subcommand {
    name: "app-server",
    operands: "",
    about: "Speak MendCode's or Codex's app-server protocol on standard input and output",
    flags: &[
        &[
            flag(
                "dialect",
                "NAME",
                "mendcode or codex; `--listen stdio://` also means codex [mendcode]",
            ),
            PROJECT,
            flag("cwd", "DIR", "The same as --project"),
        ],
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

const DIALECTS: [(&str, bool); 2] = [("mendcode", false), ("codex", true)];

fn run(args: &Args) -> Result<u8, Stop> {
    // Codex's hosts start their server with this flag.
    let is_stdio = args.text("listen").as_deref() == Some("stdio://");
    let is_codex = args.value("dialect", |name| one_of(name.str(), &DIALECTS))?.unwrap_or(is_stdio);
    let template = session::open(args)?;
    let listener = if is_stdio { None } else { session::listener(args, &template)? };
    let server = AppServer::new(template, is_codex);
    let options = args.serve_options().lingering(5);
    Ok(stdio::serve_with(Some(Arc::new(Mutex::new(server))), listener, &options)?)
}
