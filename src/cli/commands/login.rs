//! `treadle login`: ask for a key, try it, save it. The key is never shown.

use crate::base::cancel::Cancel;
use crate::base::text::from_saved;
use crate::cli::flags::{Args, Keys, PROJECT};
use crate::cli::output::{print, tell};
use crate::cli::stop::Stop;
use crate::cli::subcommand::Subcommand;
use crate::config::Settings;
use crate::config::presets::PRESETS;
use crate::engine::service::models;
use crate::gate::Gate;
use crate::sys::io::Standard;
use crate::sys::password::EchoOff;
use std::io::{IsTerminal, Read, stdin};

const MAX_LINE_BYTES: usize = 16 << 10;

pub(super) const TO_REACH_A_PROVIDER: Keys = Keys::Only(&[
    "provider",
    "model",
    "base_url",
    "api_key",
    "api_key_command",
    "api_key_header",
    "api_type",
    "headers",
    "ca_file",
    "client_cert",
    "client_key",
    "idle_timeout",
    "trust",
    "bare",
]);

pub static COMMAND: Subcommand = Subcommand {
    name: "login",
    operands: "",
    about: "Ask for a provider's key, try it, and save it",
    flags: &[&[PROJECT]],
    settings: TO_REACH_A_PROVIDER,
    run,
};

fn run(args: &Args) -> Result<u8, Stop> {
    let settings = args.settings()?;
    let name = choose(&settings, args.setting("provider").is_some())?;
    // The provider is checked first, so that the key is not typed in vain.
    let address = settings.endpoint(&name)?.base_url;
    let key = match args.setting("api_key") {
        Some(key) if key != "-" => key.into(),
        _ => read_secret(&format!("Key for {name} at {address}: "))?,
    };
    models::log_in(&Gate::without_session(&settings), &name, &key, &Cancel::default())?;
    let now = Settings::load(&settings.project, &[])?;
    if !now.provider_in_force().is_ok_and(|chosen| chosen == name) {
        tell(
            "A variable or another file chooses a different provider here; see `treadle status`.\n",
        );
    } else if now.endpoint(&name)?.key.as_deref() != Some(key.trim()) {
        tell("A variable or another file holds a different key, which is used while it is set.\n");
    } else if let Err(cause) = now.model() {
        tell(&format!("Next: {cause}. `treadle models list` shows the choice.\n"));
    }
    let path = settings.home.config_file().unwrap_or_default();
    print(&format!("The key for {name} works, and is saved in {}\n", path.display()))
}

fn choose(settings: &Settings, is_named: bool) -> Result<String, Stop> {
    let in_force = settings.provider_in_force();
    let presets = PRESETS.each_ref().map(|it| it.name);
    let missing = || Stop::BadArguments(format!("name a --provider: {}", presets.join(", ")));
    if is_named || !stdin().is_terminal() {
        return in_force.map_err(|_| missing());
    }
    let default = in_force.as_ref().map(|name| format!(" [{name}]")).unwrap_or_default();
    tell(&format!("Known by name: {}\nProvider{default}: ", presets.join(", ")));
    match read_line(b'\n')? {
        name if name.is_empty() => in_force.map_err(|_| missing()),
        name => Ok(name.to_ascii_lowercase()),
    }
}

/// Reads a line of standard input, without echo at a terminal.
pub(super) fn read_secret(prompt: &str) -> Result<String, Stop> {
    let line = if stdin().is_terminal() {
        let echo_off = EchoOff::begin().map_err(|error| format!("cannot hide the key: {error}"))?;
        tell(prompt);
        let line = read_line(echo_off.interrupt_key());
        tell("\n");
        line?
    } else {
        read_line(b'\n')?
    };
    if line.is_empty() {
        return Err("nothing was given on standard input, so nothing is saved".to_owned().into());
    }
    Ok(line)
}

fn read_line(interrupt_key: u8) -> Result<String, Stop> {
    let mut line = Vec::new();
    let mut byte = [0];
    while line.len() <= MAX_LINE_BYTES {
        let count =
            { Standard::IN }.read(&mut byte).map_err(|error| format!("cannot read: {error}"))?;
        match (count, byte) {
            (0, _) | (_, [b'\n']) => return Ok(from_saved(&line).trim().into()),
            (_, [key]) if key == interrupt_key => return Err(Stop::Interrupted),
            _ => line.extend(byte),
        }
    }
    Err("the line is longer than the limit of 16 KiB; give only the key".to_owned().into())
}
