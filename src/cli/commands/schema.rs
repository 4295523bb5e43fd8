//! `treadle schema`: the published schema of `stream-json`. It needs no project and no provider.

use crate::cli::flags::{Args, Keys, flag};
use crate::cli::output::print;
use crate::cli::stop::Stop;
use crate::cli::subcommand::Subcommand;

pub static COMMAND: Subcommand = Subcommand {
    name: "schema",
    operands: "",
    about: "Print the JSON Schema of the lines of `run`",
    flags: &[&[flag("out", "FILE", "Write it there instead")]],
    settings: Keys::None,
    run: |args| publish(args, crate::wire::jan::SCHEMA),
};

#[allow(clippy::disallowed_methods, reason = "the operator named this file for the schema")]
pub(super) fn publish(args: &Args, schema: &str) -> Result<u8, Stop> {
    let Some(path) = args.path("out") else { return print(schema) };
    std::fs::write(&path, schema)
        .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    Ok(0)
}
