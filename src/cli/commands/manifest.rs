//! `treadle manifest`, and `--pin`, which holds a run to what it printed.

use super::run::{FLAGS, host_tools};
use crate::api::Open;
use crate::cli::flags::Keys;
use crate::cli::output::print_json;
use crate::cli::session;
use crate::cli::subcommand::Subcommand;
use crate::ext::ALL;
use crate::ext::manifest::{Manifest, pin};

pub static COMMAND: Subcommand = Subcommand {
    name: "manifest",
    operands: "[TASK]",
    about: "Show as JSON all that would govern `run` with these flags, and a digest for --pin",
    flags: &[FLAGS, session::CHOICE, session::MODES],
    settings: Keys::All,
    run: |args| {
        let open = Open { host_tools: host_tools(args)?, ..session::open(args)? };
        print_json(Manifest::of(&open, ALL)?.document().as_bytes())
    },
};

pub fn check_pin(open: &Open, pinned: &str) -> Result<(), String> {
    pin::require(&Manifest::of(open, ALL)?, pinned)
}
