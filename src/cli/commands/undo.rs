//! `treadle undo`: a run's changes to files, taken back.

use crate::base::text::printable;
use crate::cli::flags::{Args, Keys, flag};
use crate::cli::output::{print, tell};
use crate::cli::session::own_store;
use crate::cli::stop::Stop;
use crate::cli::subcommand::Subcommand;
use crate::ext::checkpoints::undo::{last_session, undo};
use crate::journal::views::listing::find_session;

pub static COMMAND: Subcommand = Subcommand {
    name: "undo",
    operands: "[ID]",
    about: "Take back the last run of this project, or of a session",
    flags: &[&[flag("force", "", "Also those that have changed since; they are kept in a patch")]],
    settings: Keys::None,
    run,
};

fn run(args: &Args) -> Result<u8, Stop> {
    let settings = args.settings()?;
    let store = own_store()?;
    let id = if args.words.is_empty() {
        last_session(&store, &settings.project)?
    } else {
        find_session(&store, COMMAND.one_id(&args.words)?)?
    };
    let warn = |text: String| tell(&format!("treadle: {}\n", printable(&text)));
    let report = undo(&settings, &store, &id, args.has("force"), &warn)?;
    print(&(printable(&report) + "\n"))
}
