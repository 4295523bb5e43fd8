//! The types of the tables that say what a binary can do.

use super::flags::{Args, Flag, Keys};
use super::stop::Stop;
use crate::api::Open;
use crate::engine::table::EngineTable;
use crate::wire::transport::stdio::Listener;

/// Describes one binary.
pub struct Program {
    pub name: &'static str,
    pub commands: &'static [&'static Subcommand],
    /// A command that is named here but not in `commands` is refused by name.
    pub known_commands: &'static [&'static str],
    pub engine: &'static EngineTable,
    /// Carries out `--pin`, if the binary has that flag.
    pub check_pin: Option<CheckPin>,
    /// Carries out `--listen`, if the binary has that flag.
    pub listen: Option<Listen>,
    pub serve_schema: Option<&'static str>,
}

type CheckPin = fn(&Open, &str) -> Result<(), String>;
type Listen = fn(&Open, &str) -> Result<Listener, Stop>;

pub struct Subcommand {
    pub name: &'static str,
    /// The help shows this for the words that follow the flags.
    pub operands: &'static str,
    pub about: &'static str,
    pub flags: &'static [&'static [Flag]],
    pub settings: Keys,
    pub run: fn(&Args) -> Result<u8, Stop>,
}

impl Program {
    pub fn find(&self, name: &str) -> Option<&'static Subcommand> {
        self.commands.iter().copied().find(|command| command.name == name)
    }

    /// Refuses a flag or a command that this binary leaves out.
    pub fn lacks(&self, what: &str) -> Stop {
        let name = self.name;
        Stop::BadArguments(format!("{name} was built without {what}; use the full `treadle`"))
    }
}

impl Subcommand {
    pub fn misused(&self) -> Stop {
        let Self { name, operands, .. } = self;
        let usage = format!("usage: treadle {name} {operands}\nSee `treadle {name} --help`.");
        Stop::BadArguments(usage)
    }

    /// Returns the only operand. A blank one is refused, since every id would start with it.
    pub fn one_id<'a>(&self, words: &'a [String]) -> Result<&'a str, Stop> {
        match words {
            [id] if !id.trim().is_empty() => Ok(id),
            _ => Err(self.misused()),
        }
    }
}
