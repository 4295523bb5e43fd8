//! `treadle doctor`: tries what a first run needs, and says what to do about each thing that fails.

use crate::agent::session::ResolvedConfig;
use crate::base::VERSION;
use crate::base::cancel::Cancel;
use crate::base::text::{count, printable};
use crate::cli::flags::{Args, Keys, PROJECT};
use crate::cli::output::print;
use crate::cli::stop::Stop;
use crate::cli::subcommand::Subcommand;
use crate::config::model::{SCRIPT, key_variable};
use crate::config::presets;
use crate::config::{Settings, file};
use crate::engine::service::models::refresh_models;
use crate::gate::Gate;
use crate::gate::effect::process::shell_program;
use crate::policy::sandbox;
use crate::policy::secrets::Secrets;
use crate::provider::script::Script;
use crate::sys::io::create_private_dir;

pub static COMMAND: Subcommand = Subcommand {
    name: "doctor",
    operands: "",
    about: "Check the settings, the provider and this machine, and say what to mend",
    flags: &[&[PROJECT]],
    settings: Keys::All,
    run,
};

enum Finding {
    Good(String),
    /// Treadle works, though not in every way.
    Warning(String),
    Fault(String),
}

use Finding::{Fault, Good, Warning};

fn run(args: &Args) -> Result<u8, Stop> {
    print(&format!("{} {VERSION}\n", args.program.name))?;
    let settings = match args.settings() {
        Err(Stop::Failed(cause)) => return report("settings", Fault(cause), &|_| {}),
        other => other?,
    };
    let secrets = Secrets::of(&settings);
    let say = |subject, finding| report(subject, finding, &|text| secrets.mask(text));
    let mut code = 0;
    match ResolvedConfig::new(settings.clone().into()) {
        Ok(config) => {
            say("settings", Good(config_file(&settings)))?;
            for warning in config.warnings.iter() {
                say("settings", Warning(warning.clone()))?;
            }
        }
        Err(cause) => code = say("settings", Fault(cause))?,
    }
    code |= say("sessions", state_folder(&settings).map_or_else(Fault, Good))?;
    code |= say("shell", shell())?;
    code |= say("sandbox", landlock(&settings))?;
    Ok(code | say("model", model(&settings).unwrap_or_else(Fault))?)
}

/// Prints a finding, and returns the exit code that it calls for.
fn report(subject: &str, finding: Finding, mask: &dyn Fn(&mut String)) -> Result<u8, Stop> {
    let (verdict, mut text, code) = match finding {
        Good(text) => ("ok", text, 0),
        Warning(text) => ("warning", text, 0),
        Fault(text) => ("FAILED", text, 1),
    };
    mask(&mut text);
    print(&format!("{verdict:<8}{subject:<10}{}\n", printable(&text))).map(|_| code)
}

fn config_file(settings: &Settings) -> String {
    match settings.home.config_file() {
        Some(file) if file.exists() => file.display().to_string(),
        _ => "there is no config file, so flags and variables decide".into(),
    }
}

#[allow(clippy::disallowed_methods, reason = "the state folder is Treadle's own")]
fn state_folder(settings: &Settings) -> Result<String, String> {
    if settings.ephemeral {
        return Ok("none is saved".into());
    }
    let folder = settings.home.state()?;
    let probe = folder.join(format!("doctor-{}", std::process::id()));
    let written = create_private_dir(folder)
        .and_then(|()| std::fs::write(&probe, "probe"))
        .and(std::fs::remove_file(&probe));
    let advice = "name another folder with TREADLE_HOME, or use --ephemeral";
    written.map_err(|error| format!("{}; {advice}", file::unwritable(folder)(error)))?;
    Ok(format!("saved in {}", folder.display()))
}

fn shell() -> Finding {
    let program = shell_program();
    if program.is_file() {
        Good(program.display().to_string())
    } else {
        Fault(format!("{} is missing, so no command can run; install a shell", program.display()))
    }
}

fn landlock(settings: &Settings) -> Finding {
    let level = settings.sandbox().name();
    match sandbox::require(settings) {
        Ok(version) => Good(format!("{level}; this kernel has Landlock {version}, for --sandbox")),
        Err(cause) => Warning(cause),
    }
}

/// Asks the provider for its list, which tries the address and the key and costs nothing.
fn model(settings: &Settings) -> Result<Finding, String> {
    let (model, endpoint) = settings.model()?;
    let provider = &model.provider;
    let name = format!("{provider}/{}", model.id);
    if provider == SCRIPT {
        return Script::load(&model.id).map(|_| Good(name));
    }
    let entry = settings.providers.iter().find(|(name, _)| name == provider);
    if let Some(variable) = entry.and_then(|(_, entry)| entry.api_key_env.as_ref())
        && !endpoint.has_key()
    {
        return Err(format!("{name} takes its key from {variable}, which is not set; set it"));
    }
    if !endpoint.has_key() && presets::find(provider).is_some_and(|preset| preset.needs_key) {
        let variable = key_variable(provider);
        return Err(format!(
            "{name} has no key; run `treadle login {provider}`, or set {variable}"
        ));
    }
    let listed =
        refresh_models(&Gate::without_session(settings), provider, false, &Cancel::default())?;
    if listed.iter().any(|it| it.id == model.id) {
        return Ok(Good(format!("{name}; the provider answers, and lists it")));
    }
    let others = count(listed.len(), "model");
    Ok(Warning(format!("{name} is not among the provider's {others}; see `treadle models list`")))
}
