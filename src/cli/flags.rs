//! Flags, declared once for the parser and the help. Those of settings come from `config::table`.

use super::stop::Stop;
use super::subcommand::{Program, Subcommand};
use crate::agent::requirements;
use crate::base::json::Node;
use crate::base::text::nearest;
use crate::config::table::{self, KEYS};
use crate::config::{Settings, paths};
use crate::wire::transport::stdio::ServeOptions;
use lexopt::{Arg, Parser};
use std::ffi::OsString;
use std::path::PathBuf;

#[derive(Clone, Copy)]
pub struct Flag {
    name: &'static str,
    short: Option<char>,
    /// A switch has no value. A value in brackets is optional, and beside operands needs `=`.
    value: &'static str,
    help: &'static str,
    /// The flag sets this setting. A switch sets it to the second text.
    sets: Option<(&'static str, &'static str)>,
}

pub const fn flag(name: &'static str, value: &'static str, help: &'static str) -> Flag {
    Flag { name, short: None, value, help, sets: None }
}

pub const PROJECT: Flag = flag("project", "DIR", "The project's folder [.]");

/// Every command takes it.
const DIR: Flag = flag("dir", "DIR", "Keep all of Treadle's own files here, as TREADLE_HOME does");

impl Flag {
    pub const fn short(self, letter: char) -> Self {
        Self { short: Some(letter), ..self }
    }

    pub const fn sets(self, key: &'static str, value: &'static str) -> Self {
        Self { sets: Some((key, value)), ..self }
    }
}

/// Names the settings whose flags a command takes.
#[derive(Clone, Copy)]
pub enum Keys {
    None,
    Only(&'static [&'static str]),
    All,
}

fn flags_of(command: &Subcommand) -> Vec<Flag> {
    let settings = KEYS.iter().filter(|key| match command.settings {
        Keys::None => false,
        Keys::Only(names) => names.contains(&key.name),
        Keys::All => !key.flag.is_empty(),
    });
    let settings = settings.map(|key| flag(key.flag, key.value, key.help).sets(key.name, "true"));
    command.flags.iter().copied().flatten().copied().chain([DIR]).chain(settings).collect()
}

/// Says whether a flag is one that the binary would refuse.
fn is_left_out(program: &Program, flag: &Flag) -> bool {
    match (flag.name, flag.sets) {
        ("pin", _) => program.check_pin.is_none(),
        ("listen", _) => program.listen.is_none(),
        (name, sets) => {
            let key = sets.map_or(name, |(key, _)| key);
            !requirements::is_available(program.engine.extensions, key)
        }
    }
}

/// Returns each flag's name, with its line of the help.
pub fn help_rows(program: &Program, command: &Subcommand) -> Vec<(&'static str, String)> {
    let mut rows = Vec::new();
    let offered = flags_of(command).into_iter().filter(|flag| !is_left_out(program, flag));
    for Flag { name, short, value, help, .. } in offered {
        let short = short.map_or("    ".into(), |letter| format!("-{letter}, "));
        let form = format!("--{name}{}{value}", if value.starts_with('[') { "" } else { " " });
        rows.push((name, format!("  {short}{form:<28}{help}\n")));
    }
    rows
}

fn find_short(flags: &[Flag], letter: char) -> Result<&Flag, String> {
    flags.iter().find(|flag| flag.short == Some(letter)).ok_or_else(|| {
        format!("unknown flag -{letter}; put `--` before text that starts with a dash")
    })
}

fn find_long<'a>(flags: &'a [Flag], name: &str) -> Result<&'a Flag, String> {
    if let Some(flag) = flags.iter().find(|flag| flag.name == name) {
        return Ok(flag);
    }
    match nearest(name, &mut flags.iter().map(|flag| flag.name)) {
        Some(near) => Err(format!("unknown flag --{name}; did you mean --{near}?")),
        None => Err(format!("unknown flag --{name}")),
    }
}

/// Takes the value of the flag that was just read.
fn value_of(flag: &Flag, command: &Subcommand, parser: &mut Parser) -> Result<OsString, String> {
    let given = if flag.value.is_empty() {
        None
    } else if !flag.value.starts_with('[') {
        Some(parser.value().map_err(|error| error.to_string())?)
    } else if command.operands.is_empty() {
        // There is no operand to mistake the value for, so a space will do.
        parser.values().ok().and_then(|mut values| values.next())
    } else {
        parser.optional_value()
    };
    Ok(given.unwrap_or(flag.sets.map_or("", |(_, value)| value).into()))
}

fn utf8(text: OsString) -> Result<String, String> {
    text.into_string().map_err(|text| format!("{} is not valid UTF-8", text.display()))
}

pub struct Args {
    pub program: &'static Program,
    own: Vec<(&'static str, OsString)>,
    settings: Vec<(&'static str, String)>,
    pub words: Vec<String>,
}

impl Args {
    /// Returns none if help was asked for.
    pub fn parse(
        program: &'static Program,
        command: &Subcommand,
        given: &[OsString],
    ) -> Result<Option<Self>, String> {
        let flags = flags_of(command);
        let mut args = Self { program, own: Vec::new(), settings: Vec::new(), words: Vec::new() };
        let mut parser = Parser::from_args(given);
        while let Some(arg) = parser.next().map_err(|error| error.to_string())? {
            let flag = match arg {
                Arg::Short('h') | Arg::Long("help") => return Ok(None),
                Arg::Value(word) if command.operands.is_empty() => {
                    return Err(format!("unexpected argument `{}`", word.display()));
                }
                Arg::Value(word) => {
                    args.words.push(utf8(word)?);
                    continue;
                }
                Arg::Short(letter) => find_short(&flags, letter)?,
                Arg::Long(name) => find_long(&flags, name)?,
            };
            let value = value_of(flag, command, &mut parser)?;
            match flag.sets {
                Some((key, _)) => args.set(flag.name, key, utf8(value)?)?,
                None => args.own.push((flag.name, value)),
            }
        }
        if let Some(dir) = args.path("dir") {
            let dir = std::path::absolute(dir).map_err(|error| format!("--dir: {error}"))?;
            let _ = paths::GIVEN_HOME.set(dir);
        }
        Ok(Some(args))
    }

    /// Tries the value now, so that a bad flag is told apart from a bad file.
    fn set(&mut self, flag: &str, name: &'static str, value: String) -> Result<(), String> {
        if let Some(key) = table::find(name) {
            (key.set)(&mut Settings::default(), &Node::Text(value.as_str().into()))
                .map_err(|cause| format!("--{flag}: {cause}"))?;
        }
        self.settings.push((name, value));
        Ok(())
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.paths(name).last()
    }

    pub fn texts(&self, name: &str) -> Vec<String> {
        self.paths(name).map(|value| value.to_string_lossy().into()).collect()
    }

    pub fn paths(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        self.own.iter().filter(move |(given, _)| *given == name).map(|(_, value)| value.into())
    }

    /// Returns what flags gave for the setting with this key.
    pub fn setting_values(&self, key: &'static str) -> impl Iterator<Item = &str> {
        let given = self.settings.iter().filter(move |(given, _)| *given == key);
        given.map(|(_, value)| value.as_str())
    }

    pub fn setting(&self, key: &'static str) -> Option<&str> {
        self.setting_values(key).last()
    }

    /// Returns the first word, which must be one of `actions`, and the words after it.
    pub fn action(&self, actions: &[&'static str]) -> Result<(&'static str, &[String]), Stop> {
        let given = self.words.split_first();
        let found =
            given.and_then(|(first, rest)| Some((*actions.iter().find(|it| *it == first)?, rest)));
        found.ok_or_else(|| {
            Stop::BadArguments(format!("the next word must be one of {}", actions.join(", ")))
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).is_some()
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.texts(name).pop()
    }

    /// Returns a flag's value, checked by `parse`.
    pub fn value<T>(
        &self,
        name: &str,
        parse: fn(&Node) -> Result<T, String>,
    ) -> Result<Option<T>, Stop> {
        let parsed = self.text(name).map(|text| parse(&Node::Text(text.into())));
        parsed.transpose().map_err(|cause| Stop::BadArguments(format!("--{name}: {cause}")))
    }

    pub fn project(&self) -> Result<PathBuf, Stop> {
        let flag = if self.has("cwd") && !self.has("project") { "cwd" } else { "project" };
        let given = self.path(flag).unwrap_or(".".into());
        paths::folder(&given).map_err(|cause| Stop::BadArguments(format!("--{flag}: {cause}")))
    }

    pub fn serve_options(&self) -> ServeOptions {
        ServeOptions { engine: self.program.engine, timeout: None, linger: None }
    }

    pub fn settings(&self) -> Result<Settings, Stop> {
        let overrides: Vec<_> =
            self.settings.iter().map(|(key, value)| (*key, value.as_str())).collect();
        Ok(Settings::load(&self.project()?, &overrides)?)
    }
}
