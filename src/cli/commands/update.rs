//! `treadle update`: Treadle never replaces itself, so this only says how to.

use crate::base::VERSION;
use crate::cli::flags::{Args, Keys, flag};
use crate::cli::output::print;
use crate::cli::stop::Stop;
use crate::cli::subcommand::Subcommand;

pub static COMMAND: Subcommand = Subcommand {
    name: "update",
    operands: "",
    about: "Say how to get a newer version",
    flags: &[&[
        flag("check", "", "Accepted for scripts; nothing is contacted"),
        flag("force", "", "Accepted for scripts; nothing is replaced"),
    ]],
    settings: Keys::None,
    run,
};

fn run(args: &Args) -> Result<u8, Stop> {
    if args.has("check") && args.has("force") {
        return Err(Stop::BadArguments("give --check or --force, not both".into()));
    }
    print(&format!(
        "treadle {VERSION} has no update channel. Install a newer one as you did this one.\n\
         From a tarball: unpack the new one, and copy its bin and share folders over the old.\n\
         From source, in its folder: git pull && cargo install --locked --force --path .\n"
    ))
}
