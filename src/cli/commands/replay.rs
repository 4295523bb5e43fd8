//! `treadle replay`: `run`, with a journal in place of the model.

use super::{audit, run};
use crate::api::{Open, Recording};
use crate::audit::JournalRef;
use crate::cli::flags::{Args, Keys, PROJECT, flag};
use crate::cli::stop::Stop;
use crate::cli::subcommand::Subcommand;
use crate::config::Settings;

pub static COMMAND: Subcommand = Subcommand {
    name: "replay",
    operands: "ID|FILE",
    about: "Run a saved session again from its recorded replies and results",
    flags: &[&[
        PROJECT,
        run::OUTPUT_FORMAT,
        flag("execute", "", "Run its tools again in the project, and say which results differ"),
    ]],
    settings: Keys::All,
    run,
};

fn run(args: &Args) -> Result<u8, Stop> {
    let [name] = &args.words[..] else { return Err(COMMAND.misused()) };
    let (JournalRef { store, id }, _unpacked) = audit::find(name)?;
    let execute = args.has("execute");
    let mut settings = if execute { args.settings()? } else { Settings::inert(args.project()?) };
    settings.strict |= args.setting("strict").is_some();
    settings.tools = Some(vec!["core".into(), "edit".into(), "apply_patch".into()]);
    let open = Open { replay: Some(Recording { store, id, execute }), ..Open::new(settings) };
    run::replay(args, open)
}
