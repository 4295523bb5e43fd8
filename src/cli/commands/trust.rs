//! `treadle trust`: let a project's own settings, hooks and skills take effect.

use crate::base::text::printable;
use crate::cli::flags::{Args, Keys, PROJECT, flag};
use crate::cli::output::print;
use crate::cli::stop::Stop;
use crate::cli::subcommand::Subcommand;
use crate::config::paths::Home;
use crate::config::trust;

pub static COMMAND: Subcommand = Subcommand {
    name: "trust",
    operands: "",
    about: "Trust the project's own settings, hooks and skills, until they change",
    flags: &[&[PROJECT, flag("revoke", "", "Take the trust back")]],
    settings: Keys::None,
    run,
};

fn run(args: &Args) -> Result<u8, Stop> {
    let project = args.project()?;
    let trusted = !args.has("revoke");
    let files = trust::decide(&Home::find(), &project, trusted)?;
    let verdict = if trusted { "trusted" } else { "untrusted" };
    print(&printable(&format!("{verdict} {}\n{files}", project.display())))
}
