//! `treadle models` and `treadle providers`: what can be chosen, in Jan's shape and in JuCode's.
//! Only `refresh` opens a connection.

use crate::base::cancel::Cancel;
use crate::base::json::{self, List};
use crate::base::text::{count, printable};
use crate::cli::flags::{Args, Keys, PROJECT};
use crate::cli::output::{print, print_json, tell};
use crate::cli::stop::Stop;
use crate::cli::subcommand::Subcommand;
use crate::config::Settings;
use crate::config::catalog::ModelInfo;
use crate::config::model::{EFFORTS, Endpoint, SCRIPT};
use crate::engine::service::config::endpoints;
use crate::engine::service::models::{known_models, refresh_models};
use crate::gate::Gate;

pub static COMMAND: Subcommand = Subcommand {
    name: "models",
    operands: "list|refresh",
    about: "List the known models as JSON, or fetch the providers' lists again",
    flags: &[&[PROJECT]],
    settings: super::login::TO_REACH_A_PROVIDER,
    run,
};

pub static PROVIDERS: Subcommand = Subcommand {
    name: "providers",
    operands: "",
    about: "List the presets and your own providers as JSON, with their models",
    flags: &[&[PROJECT]],
    settings: Keys::Only(&["provider", "model", "base_url", "api_type", "trust", "bare"]),
    run: providers,
};

fn run(args: &Args) -> Result<u8, Stop> {
    let (action, []) = args.action(&["list", "refresh"])? else { return Err(COMMAND.misused()) };
    let settings = args.settings()?;
    let names = match args.setting("provider") {
        Some(_) => vec![settings.endpoint(&settings.provider_in_force()?)?.provider],
        None => settings.known_providers().into_iter().filter(|name| name != SCRIPT).collect(),
    };
    if action == "refresh" {
        return refresh(&settings, &names);
    }
    print_json(&json::list(|rows| {
        for endpoint in names.iter().filter_map(|name| settings.endpoint(name).ok()) {
            let models = known_models(&settings, &endpoint.provider);
            for model in models.iter() {
                add_row(rows, &endpoint, model);
            }
        }
    }))
}

fn add_row(rows: &mut List, endpoint: &Endpoint, model: &ModelInfo) {
    let mut row = rows.object();
    row.put("provider", &endpoint.provider).put("api_type", endpoint.api.name());
    row.put("base_url", &endpoint.base_url).put("has_api_key", &endpoint.has_key());
    row.put("id", &model.id);
    if model.context_window.or(model.max_output_tokens).is_some() || model.price.is_some() {
        let a_token = |usd: f64| (usd * 1e6).round() / 1e12;
        row.object("info")
            .put_some("context_length", model.context_window)
            .put_some("max_output_tokens", model.max_output_tokens)
            .put_some("prompt_usd", model.price.map(|price| a_token(price.input)))
            .put_some("completion_usd", model.price.map(|price| a_token(price.output)));
    }
}

/// One provider's failure does not stop the others.
fn refresh(settings: &Settings, names: &[String]) -> Result<u8, Stop> {
    if names.is_empty() {
        settings.provider_in_force()?;
    }
    let in_force = settings.model().ok().map(|(model, _)| model);
    let mut code = 0;
    for name in names {
        match refresh_models(&Gate::without_session(settings), name, false, &Cancel::default()) {
            Ok(models) => {
                let gone = in_force.iter().filter(|it| it.provider == *name);
                let gone = gone.filter(|it| models.iter().all(|model| model.id != it.id));
                let note: String = gone
                    .map(|it| format!("; the model in force, {}, is not listed", it.id))
                    .collect();
                print(&printable(&format!("{name}: {}{note}\n", count(models.len(), "model"))))?;
            }
            Err(cause) => {
                tell(&format!("treadle: {name}: {cause}\n"));
                code = 1;
            }
        }
    }
    Ok(code)
}

fn providers(args: &Args) -> Result<u8, Stop> {
    let settings = args.settings()?;
    print_json(&json::list(|rows| {
        for endpoint in endpoints(&settings) {
            let mut row = rows.object();
            row.put("id", &endpoint.provider).put("base_url", &endpoint.base_url);
            let mut models = row.put("protocol", endpoint.api.name()).list("models");
            for model in known_models(&settings, &endpoint.provider) {
                models
                    .object()
                    .put("name", &model.id)
                    .put("context_window", &model.context_window.unwrap_or(0))
                    .put("max_output_tokens", &model.max_output_tokens.unwrap_or(0))
                    .put("reasoning_efforts", &EFFORTS[..]);
            }
        }
    }))
}
