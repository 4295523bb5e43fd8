//! Resolves the provider in force to the model that a turn talks to.

use super::Settings;
pub use super::api::{Api, EFFORTS};
use super::catalog::{self, ModelInfo, Price};
pub use super::endpoint::Endpoint;
use super::families::{self, Habit};
pub use super::presets::SCRIPT;
use super::presets::{self, COMPATIBLE, Preset};
use crate::message::Usage;
use serde::{Deserialize, Serialize};

/// Holds what shapes a request and prices its reply. It is journalled, so it holds no secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    pub provider: String,
    pub id: String,
    pub api: Api,
    pub base_url: String,
    pub context_window: Option<u64>,
    /// The user set this limit, or an error forced it.
    pub max_output_tokens: Option<u64>,
    /// The model can write this many tokens at most. Some APIs must be given a limit.
    pub output_capacity: Option<u64>,
    pub effort: Option<String>,
    pub thinking_budget: Option<bool>,
    pub price: Option<Price>,
    /// The server has said that the model has this many parameters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parameters: Option<u64>,
    /// Version 0.1.0 recorded none, and its requests must be rebuilt as it made them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dialect: Option<Dialect>,
}

/// Holds the choices of the encoders since 0.1.0. A later one needs a field of its own here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Dialect {
    /// The model takes only these efforts, which have spaces between them.
    pub efforts: Option<String>,
    /// On Messages, this type of thinking turns it off.
    pub thinking_off: Option<String>,
    pub sends_cache_key: bool,
    /// On Messages, the last block asks for caching, and not the request as a whole.
    pub marks_blocks: bool,
}

/// Names the variable that holds a provider's key.
pub fn key_variable(provider: &str) -> String {
    format!("{}_API_KEY", provider.to_ascii_uppercase().replace(['.', '-'], "_"))
}

/// A model with fewer parameters than this is tiny.
const TINY: u64 = 1_000_000_000;

/// Reads the number of parameters from a name such as `qwen3:0.6b` or `smollm2-360m`.
fn size_in_name(id: &str) -> Option<u64> {
    let id = id.to_ascii_lowercase();
    let size = |word: &str| {
        let (number, unit) = word
            .strip_suffix('b')
            .map(|it| (it, 1e9))
            .or(word.strip_suffix('m').map(|it| (it, 1e6)))?;
        // A smaller number, such as `1m`, is the size of a window.
        Some((number.parse::<f64>().ok()? * unit) as u64).filter(|size| *size >= TINY / 20)
    };
    id.trim_end_matches(".gguf").split(['-', ':', '_', '/']).filter_map(size).max()
}

impl Settings {
    /// Says whether `model` counts as small, and so gets fewer tools and a plainer prompt.
    pub(crate) fn is_small(&self, model: &Model) -> bool {
        let is_narrow = model.context_window.is_some_and(|window| window <= 16_384);
        self.small_model.unwrap_or(is_narrow || self.guided == Some(true))
    }

    /// Says whether `model` gets hints. A user's own tools or prompt turn them off.
    pub(crate) fn coaches(&self, model: &Model) -> bool {
        self.is_small(model) && self.tools.is_none() && self.system_prompt.is_none() && !self.chat
    }

    /// Says whether `model` is so weak that it is led through a task by separate short questions.
    pub(crate) fn guides(&self, model: &Model) -> bool {
        let is_tiny =
            model.parameters.or_else(|| size_in_name(&model.id)).is_some_and(|size| size < TINY);
        self.coaches(model) && model.api == Api::Chat && self.guided.unwrap_or(is_tiny)
    }

    /// Says what help `model` gets, if any, and how to turn it off.
    pub(crate) fn help_notice(&self, model: &Model) -> Option<String> {
        let help = if self.guides(model) {
            "four plain tools and guided steps (--guided=false keeps only the tools)"
        } else if self.coaches(model) {
            "four plain tools and a short prompt"
        } else {
            "fewer tools"
        };
        let is_helped =
            self.coaches(model) || (self.is_small(model) && self.tools.is_none() && !self.chat);
        is_helped.then(|| {
            format!(
                "this model counts as small, so it gets {help}; --small-model=false turns that off"
            )
        })
    }

    /// Returns the model to use. The error says how to configure one.
    pub(crate) fn model(&self) -> Result<(Model, Endpoint), String> {
        self.resolve_model(true)
    }

    pub(crate) fn model_with_or_without_key(&self) -> Result<(Model, Endpoint), String> {
        self.resolve_model(false)
    }

    fn resolve_model(&self, needs_key: bool) -> Result<(Model, Endpoint), String> {
        let name = self.provider_in_force()?;
        let endpoint = self.endpoint(&name)?;
        let (configured, _) = self.provider(&name)?;
        let preset = presets::find(&name).unwrap_or(&COMPATIBLE);
        if needs_key && endpoint.lacks_key() {
            return Err(format!(
                "provider `{name}` needs a key: set {}{}, or run `treadle login --provider {name}`",
                key_variable(&name),
                if preset.issues_tokens { " or --api-key-command" } else { "" }
            ));
        }
        let id = configured.model_id(preset);
        if id.is_empty() {
            let advice = "pass --model or set TREADLE_MODEL";
            return Err(format!("no model is chosen for `{name}`: {advice}"));
        }
        let entries = configured.models.iter().filter(|model| model.id == id);
        let own = entries.fold(ModelInfo::default(), ModelInfo::over);
        let given = &self.choice.given;
        let mut model = Model {
            api: endpoint.api,
            base_url: endpoint.base_url.clone(),
            context_window: given
                .context_window
                .or(own.context_window)
                .or(configured.context_window),
            max_output_tokens: configured.max_output_tokens,
            parameters: None,
            output_capacity: own.max_output_tokens,
            effort: self.effort.map(Into::into),
            thinking_budget: own.thinking_budget,
            price: self.price.or(own.price),
            dialect: Some(Dialect {
                efforts: own.efforts,
                thinking_off: own.thinking_off,
                // A gateway behind the preset's name may refuse the field.
                sends_cache_key: preset.takes_cache_key
                    && (endpoint.is_makers || endpoint.api == preset.api),
                marks_blocks: preset.marks_blocks || endpoint.base_url.contains("/publishers/"),
            }),
            provider: name,
            id,
        };
        // A saved list is this machine's, and a manifest must be the same on another.
        if !self.bare && needs_key {
            model.learn(&catalog::saved(&self.home, &model.provider, &model.base_url));
        }
        Ok((model, endpoint))
    }
}

impl Model {
    /// Names the maker of opaque reasoning, which no other model may be sent.
    pub fn origin(&self) -> String {
        format!("{}/{}/{}", self.provider, self.api.name(), self.id)
    }

    pub fn preset(&self) -> &'static Preset {
        presets::habits(&self.provider, &self.base_url)
    }

    /// Fills in what the user left unsaid from a provider's list. A server with a single model
    /// answers to any name.
    pub fn learn(&mut self, list: &[ModelInfo]) {
        let only = match list {
            [only] if !self.preset().needs_key => Some(only),
            _ => None,
        };
        let Some(listed) = list.iter().find(|listed| listed.id == self.id).or(only) else { return };
        self.context_window = self.context_window.or(listed.context_window);
        self.output_capacity = self.output_capacity.or(listed.max_output_tokens);
        self.thinking_budget = self.thinking_budget.or(listed.thinking_budget);
        self.price = self.price.or(listed.price);
        self.parameters = listed.parameters;
        if let Some(dialect) = &mut self.dialect {
            dialect.efforts = dialect.efforts.take().or_else(|| listed.efforts.clone());
            dialect.thinking_off =
                dialect.thinking_off.take().or_else(|| listed.thinking_off.clone());
        }
    }

    pub fn has(&self, habit: Habit) -> bool {
        families::has(&self.id, habit)
    }

    /// Fills in what neither the user nor a list has said from the table of families, and moves the
    /// effort to the nearest that the model takes. Returns a notice if it had to.
    pub fn settle(&mut self) -> Option<String> {
        if let Some(listed) = families::list_price(&self.id) {
            let own = self.price.or(self.preset().needs_key.then_some(listed));
            self.price = own.map(|own| own.with_cache_rates_of(&listed));
        }
        let thinks = self.has(Habit::ThinksUnlessTold);
        let dialect = self.dialect.as_mut()?;
        if dialect.efforts.is_none() {
            dialect.efforts = families::efforts(&self.id).map(Into::into);
            dialect.thinking_off =
                dialect.thinking_off.take().or(thinks.then(|| "disabled".into()));
        }
        let wanted = self.effort.take()?;
        self.effort = self.nearest_effort(&wanted);
        let id = &self.id;
        if self.api == Api::Chat && self.has(Habit::ChatToolsForbidEffort) && wanted != "none" {
            return Some(format!(
                "{id} cannot reason while it has tools on Chat Completions; --api-type responses \
                 lets it"
            ));
        }
        let used = self.effort.as_deref().unwrap_or("its default");
        (used != wanted).then(|| format!("{id} does not take the effort `{wanted}`; using {used}"))
    }

    /// Returns the nearest effort that the model takes, and of two the higher.
    pub fn nearest_effort(&self, wanted: &str) -> Option<String> {
        let Some(taken) = self.dialect.as_ref().and_then(|it| it.efforts.as_deref()) else {
            return Some(wanted.into());
        };
        let rank = |effort: &str| EFFORTS.iter().position(|it| *it == effort);
        let distance =
            |effort: &&str| rank(effort).unwrap_or(0).abs_diff(rank(wanted).unwrap_or(0));
        let highest_first = EFFORTS.into_iter().rev();
        highest_first
            .filter(|it| taken.split(' ').any(|own| own == *it))
            .min_by_key(distance)
            .map(Into::into)
    }

    /// Returns the dollars that a request costs, if the model has a price.
    pub fn cost(&self, usage: &Usage) -> Option<f64> {
        let price = self.price?;
        if self.dialect.is_some() && families::is_dearer(&self.id, usage.input.unwrap_or(0)) {
            return Some(2.0 * Price { output: price.output * 0.75, ..price }.of(usage));
        }
        Some(price.of(usage))
    }

    /// Returns the size at which the context is compacted.
    pub fn context_limit(&self) -> Option<u64> {
        self.context_window.map(|window| window / 4 * 3)
    }
}
