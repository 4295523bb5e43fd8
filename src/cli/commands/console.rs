//! `treadle` with no subcommand: a console for a person.

use crate::api::Input;
use crate::cli::flags::{Args, Keys, flag};
use crate::cli::session;
use crate::cli::stop::Stop;
use crate::cli::subcommand::Subcommand;
use crate::console;
use std::io::{IsTerminal, stdin, stdout};

pub static COMMAND: Subcommand = Subcommand {
    name: "console",
    operands: "",
    about: "Talk to the agent at a terminal. This is what `treadle` alone does",
    flags: &[
        &[
            flag("task", "TEXT", "Send this as the first message"),
            flag("image", "PATH", "Attach an image or a PDF to the first message; repeatable"),
        ],
        session::CHOICE,
        session::MODES,
    ],
    settings: Keys::All,
    run,
};

fn run(args: &Args) -> Result<u8, Stop> {
    if !(stdin().is_terminal() && stdout().is_terminal()) {
        let advice = "from a script, use `treadle run \"TASK\"`.\nSee `treadle --help`.";
        return Err(Stop::BadArguments(format!("the console needs a terminal; {advice}")));
    }
    let mut images = Vec::new();
    for path in args.paths("image") {
        let checked = Input::default().attach(&path);
        checked.map_err(|cause| Stop::BadArguments(format!("--image {cause}")))?;
        images.push(path.canonicalize().unwrap_or(path).to_string_lossy().into());
    }
    Ok(console::run(session::open(args)?, args.text("task"), images)?)
}
