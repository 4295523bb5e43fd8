//! `treadle acp`: the Agent Client Protocol, for editors.

use super::login;
use crate::cli::flags::{Args, Keys, flag};
use crate::cli::session;
use crate::cli::stop::Stop;
use crate::cli::subcommand::Subcommand;
use crate::wire::acp::Acp;

pub static COMMAND: Subcommand = Subcommand {
    name: "acp",
    operands: "",
    about: "Speak the Agent Client Protocol, for Zed, JetBrains and other editors",
    flags: &[
        &[flag("login", "", "Ask for a provider's key and exit, as `treadle login` does")],
        session::MODES,
    ],
    settings: Keys::All,
    run,
};

fn run(args: &Args) -> Result<u8, Stop> {
    if args.has("login") {
        return (login::COMMAND.run)(args);
    }
    Ok(args.serve_options().lingering(5).serve(Acp::new(session::open(args)?))?)
}
