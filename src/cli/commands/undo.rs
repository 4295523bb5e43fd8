//! `treadle undo`: a run's changes to files, taken back.

use crate::base::text::printable;
use crate::cli::flags::{Args, Keys, flag};
use crate::cli::output::print;
use crate::cli::session::own_store;
use crate::cli::stop::Stop;
use crate::cli::subcommand::Subcommand;
use crate::ext::checkpoints::undo::undo;
use crate::journal::views::listing::find_session;

pub static COMMAND: Subcommand = Subcommand {
    name: "undo",
    operands: "ID",
    about: "Put back the files that a session's last run changed",
    flags: &[&[flag("force", "", "Also those that have changed since; they are kept in a patch")]],
    settings: Keys::None,
    run,
};

fn run(args: &Args) -> Result<u8, Stop> {
    let id = COMMAND.one_id(&args.words)?;
    let store = own_store()?;
    let report = undo(&args.settings()?, &store, &find_session(&store, id)?, args.has("force"))?;
    print(&(printable(&report) + "\n"))
}
