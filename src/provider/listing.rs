//! Reads a provider's list of models, in any of the shapes that servers give it.

use super::failure::Failure;
use super::http::Fed;
use super::{Client, Transport};
use crate::base::cancel::Cancel;
use crate::base::json::Node;
use crate::base::text::percent_encode as encode;
use crate::config::catalog::{ModelInfo, Price};
use crate::config::model::{Api, EFFORTS};
use crate::gate::{Gate, Origin, Permit};
use crate::net::client::Request;
use std::time::Duration;

const MAX_PAGES: usize = 50;
const MAX_PAGE_BYTES: usize = 16 << 20;

impl Client {
    /// Fetches the provider's list of models. `timeout` is the time allowed for each page.
    pub fn list_models(
        &mut self,
        gate: &Gate,
        timeout: Duration,
        cancel: &Cancel,
    ) -> Result<Vec<ModelInfo>, Failure> {
        let permit = self.authorize_listing(gate, cancel)?;
        let mut models: Vec<ModelInfo> = Vec::new();
        let mut query = String::new();
        for _ in 0..MAX_PAGES {
            let paging = match self.endpoint.api {
                Api::Anthropic => "limit=1000",
                Api::Gemini => "pageSize=1000",
                Api::Chat | Api::Responses => "",
            };
            let url = self.url("/models", &(paging.to_owned() + &query));
            if let Transport::Script(_) = self.transport {
                break;
            }
            let page = self.get(&permit, &url, timeout, cancel)?;
            let cause = "the server's answer is not a list of models. Check the base URL.";
            let page = Node::parse(&page).map_err(|_| Failure::fatal(cause.into()))?;
            let entries = page["data"].or(&page["models"]).or(&page).items();
            for model in entries.iter().map(read_model) {
                if !model.id.is_empty() && models.iter().all(|known| known.id != model.id) {
                    models.push(model);
                }
            }
            query = match (page["nextPageToken"].str(), page["has_more"].flag()) {
                ("", Some(true)) if !paging.is_empty() => {
                    format!("&after_id={}", encode(page["last_id"].str()))
                }
                ("", _) => break,
                (token, _) => format!("&pageToken={}", encode(token)),
            };
        }
        Ok(models)
    }

    /// Asks the server at `path` for the window with which it has loaded a model.
    pub fn loaded_window(
        &mut self,
        path: &str,
        model: &str,
        gate: &Gate,
        timeout: Duration,
        cancel: &Cancel,
    ) -> Option<u64> {
        let permit = self.authorize_listing(gate, cancel).ok()?;
        let url = format!("{}{path}", self.endpoint.base_url.trim_end_matches("/v1"));
        let page = self.get(&permit, &url, timeout, cancel).ok()?;
        let plain = |id: &str| id.trim_end_matches(":latest").to_ascii_lowercase();
        let page = Node::parse(&page).ok()?;
        let mut loaded = page["models"].items().iter().map(read_model);
        loaded.find(|it| plain(&it.id) == plain(model))?.context_window
    }

    fn authorize_listing(&mut self, gate: &Gate, cancel: &Cancel) -> Result<Permit, Failure> {
        self.renew_key(gate, cancel)?;
        let permit = gate.authorize(Origin::ModelList, self.effect());
        permit.map_err(|denied| Failure::fatal(denied.into()))
    }

    fn get(
        &self,
        permit: &Permit,
        url: &str,
        timeout: Duration,
        cancel: &Cancel,
    ) -> Result<String, Failure> {
        let usual = &[("accept", "application/json")];
        let request = Request { usual, timeout: Some(timeout), ..Request::new("GET", url) };
        let mut page = Vec::new();
        if let Transport::Http(http) = &self.transport {
            http.exchange(permit, self, request, cancel, &mut String::new(), &mut |bytes| {
                page.extend_from_slice(bytes);
                Ok(if page.len() <= MAX_PAGE_BYTES { Fed::Progress } else { Fed::Enough })
            })?;
        }
        Ok(String::from_utf8_lossy(&page).into())
    }
}

fn read_model(entry: &Node) -> ModelInfo {
    let first =
        |nodes: &[&Node]| nodes.iter().find_map(|node| node.count().filter(|tokens| *tokens > 0));
    let windows = [
        "context_length",
        "context_window",
        "max_model_len",
        "max_context_length",
        "max_input_tokens",
        "inputTokenLimit",
    ];
    let outputs = ["max_output_tokens", "max_completion_tokens", "max_tokens", "outputTokenLimit"];
    let thinking = &entry["capabilities"]["thinking"]["types"];
    let supports = |kind: &str| {
        thinking[kind]["supported"].flag() == Some(true)
            || thinking.items().iter().any(|it| it.str() == kind)
    };
    let thinking_off = ["disabled", "between_tools"].into_iter().find(|kind| supports(kind));
    let levels = &entry["capabilities"]["effort"];
    let takes = |effort: &&str| match *effort {
        "none" => thinking_off.is_some(),
        "minimal" => false,
        level => levels.is_null() || levels[level]["supported"].flag() == Some(true),
    };
    // Only an entry that speaks of turning thinking off tells which efforts there are.
    let is_told = supports("adaptive") && !thinking["disabled"].is_null();
    let pricing = &entry["pricing"];
    let price = Price::listed(&pricing["prompt"], &pricing["completion"]).map(|price| Price {
        cache_read: Price::per_million(&pricing["input_cache_read"]),
        cache_write: Price::per_million(&pricing["input_cache_write"]),
        ..price
    });
    ModelInfo {
        id: entry["id"].or(&entry["name"]).or(entry).str().trim_start_matches("models/").into(),
        context_window: first(&windows.map(|key| &entry[key]))
            .or(first(&[&entry["meta"]["n_ctx"]])),
        max_output_tokens: first(&outputs.map(|key| &entry[key]))
            .or(first(&[&entry["top_provider"]["max_completion_tokens"]])),
        price,
        thinking_budget: (supports("adaptive") || supports("enabled"))
            .then(|| !supports("adaptive")),
        efforts: is_told.then(|| EFFORTS.into_iter().filter(takes).collect::<Vec<_>>().join(" ")),
        thinking_off: thinking_off.map(Into::into),
        parameters: entry["meta"]["n_params"].count(),
    }
}
