//! `treadle step`: `run`, for one model turn and its calls.

use super::run;
use crate::cli::subcommand::Subcommand;

pub static COMMAND: Subcommand = Subcommand {
    name: "step",
    about: "Like `run`, for one model turn; exit 53 if the model called tools",
    run: |args| run::run_with(args, &[("max_turns", "1")]),
    ..run::COMMAND
};
