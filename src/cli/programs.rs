//! The two binaries. The linker leaves out of each whatever its table does not list.

use super::commands::*;
use super::subcommand::{Program, Subcommand};
use crate::engine::table;

pub static TREADLE: Program = Program {
    name: "treadle",
    commands: COMMANDS,
    known_commands: &NAMES,
    engine: &table::FULL,
    check_pin: Some(manifest::check_pin),
    serve_schema: Some(crate::wire::jucode::SCHEMA),
    #[cfg(feature = "web")]
    listen: Some(web::listen),
    #[cfg(not(feature = "web"))]
    listen: None,
};

pub static TREADLE_CORE: Program = Program {
    name: "treadle-core",
    commands: &[&run::COMMAND, &run::STEP, &serve::COMMAND, &serve::HEADLESS],
    known_commands: &NAMES,
    engine: &table::CORE,
    check_pin: None,
    serve_schema: None,
    listen: None,
};

static COMMANDS: &[&Subcommand] = &[
    #[cfg(feature = "console")]
    &console::COMMAND,
    &run::COMMAND,
    &run::STEP,
    &serve::COMMAND,
    &serve::HEADLESS,
    #[cfg(feature = "rpc")]
    &rpc::COMMAND,
    #[cfg(feature = "app-server")]
    &app_server::COMMAND,
    #[cfg(feature = "ipc")]
    &ipc::COMMAND,
    #[cfg(feature = "web")]
    &web::COMMAND,
    &audit::COMMAND,
    &replay::COMMAND,
    &undo::COMMAND,
    &manifest::COMMAND,
    #[cfg(feature = "acp")]
    &acp::COMMAND,
    &login::COMMAND,
    &config::COMMAND,
    &status::COMMAND,
    &doctor::COMMAND,
    &models::COMMAND,
    &models::PROVIDERS,
    &mcp::COMMAND,
    #[cfg(feature = "mcp-serve")]
    &mcp_serve::COMMAND,
    &plugin::COMMAND,
    &trust::COMMAND,
    &threads::COMMAND,
    #[cfg(feature = "app-server")]
    &events::COMMAND,
    &schema::COMMAND,
    #[cfg(feature = "rpc")]
    &rpc::SCHEMA_COMMAND,
    #[cfg(feature = "app-server")]
    &app_server::GENERATE,
    &update::COMMAND,
];

/// The compiler copies the names out, so that having them does not link the commands.
static NAMES: [&str; COMMANDS.len()] = {
    let mut names = [""; COMMANDS.len()];
    let mut at = 0;
    while at < names.len() {
        names[at] = COMMANDS[at].name;
        at += 1;
    }
    names
};
