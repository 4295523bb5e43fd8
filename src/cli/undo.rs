//! `treadle undo`: a run's changes to files, taken back.

use super::flags::{Args, Keys, flag};
use super::{Stop, Subcommand, own_store, print};
use crate::base::text::printable;
use crate::ext::checkpoints::undo::undo;

pub(super) static COMMAND: Subcommand = Subcommand {
    name: "undo",
    operands: "ID",
    about: "Put back the files that a session's last run changed",
    flags: &[&[flag("force", "", "Also those that have changed since; they are kept in a patch")]],
    settings: Keys::None,
    run,
};

fn run(args: &Args) -> Result<u8, Stop> {
    let (id, store) = (COMMAND.one_id(&args.words)?, own_store()?);
    let report = undo(&args.settings()?, &store, &store.find(id)?, args.has("force"))?;
    print(&(printable(&report) + "\n"))
}
