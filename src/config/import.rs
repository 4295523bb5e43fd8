//! Imports provider settings from JuCode's `config.json` and `auth.json`, FreeCode's `config.json`,
//! and the output of `jan cli models list`. Their files are never written.

use super::catalog::{ModelInfo, Price};
use super::model::EFFORTS;
use super::paths::user_home;
use super::{Settings, edit, env, file};
use crate::base::json::{Node, Raw};
use crate::base::text::{from_saved, same_name};
use std::path::{Path, PathBuf};

/// JuCode and FreeCode keep their settings at these paths in the home folder.
pub const USUAL_FILES: [&str; 2] = [".jucode/config.json", ".freecode/config.json"];

/// Holds keys of Treadle's config, with checked values.
#[derive(Default)]
pub struct Imported(pub Vec<(Vec<String>, Raw)>);

impl Imported {
    /// Imports a file, and for a `config.json` the `auth.json` beside it. Either may be absent.
    pub fn add_file(&mut self, path: &Path) -> Result<(), String> {
        let mut add =
            |path: &Path| self.add_text(path, &file::read_bytes(path)?.unwrap_or_default());
        if path.ends_with("config.json") {
            add(&path.with_file_name("auth.json"))?;
        }
        add(path)
    }

    /// Imports `bytes`, whose shape tells their format. `source` names them in errors.
    pub fn add_text(&mut self, source: &Path, bytes: &[u8]) -> Result<(), String> {
        let text = file::blank_extras(from_saved(bytes));
        let added = if text.trim_start().starts_with('[') {
            self.add_jan(file::parse(source, &text)?.items())
        } else {
            self.add_object(&file::parse_object(source, &text)?)
        };
        added.map_err(|cause| format!("{}: {cause}", source.display()))
    }

    fn add_object(&mut self, root: &Node) -> Result<(), String> {
        for (id, entry) in get(root, "providers").entries() {
            let key = if entry.as_str().is_some() { entry } else { get(entry, "api_key") };
            self.add(&["providers", &name_for(id), "api_key"], key)?;
            self.add(&["providers", &name_for(id), "model"], get(entry, "model"))?;
        }
        let chosen = get(root, "current").or(root);
        let name = match get(chosen, "provider").str().trim() {
            "" if get(root, "base_url").str().is_empty() => return Ok(()),
            id => name_for(id),
        };
        let at = |key| ["providers", &name, key];
        let protocol = get(root, "protocol");
        let key = self.0.iter().find(|(path, _)| *path == at("api_key")).map(|it| it.1.clone());
        self.add(&["provider"], &Node::Text(name.as_str().into()))?;
        self.add(&at("model"), get(chosen, "model"))?;
        self.add(&at("base_url"), get(root, "base_url"))?;
        if same_name(protocol.str(), "azure") {
            self.add(&at("api_type"), &Node::Text("responses".into()))?;
            if name != "azure"
                && let Some(key) = &key
            {
                self.add(&["providers", &name, "headers", "api-key"], &key.node())?;
            }
        } else {
            self.add(&at("api_type"), protocol)?;
        }
        if key.is_none() {
            // JuCode leaves OPENAI_API_KEY here whoever the provider is, and it would win.
            self.add(&at("api_key_env"), get(root, "api_key_env"))?;
        }
        self.add_models(&name, get(root, "models").items().iter().map(read_model).collect())?;
        let effort = get(root, "reasoning_effort");
        if EFFORTS.iter().any(|known| same_name(known, effort.str())) {
            self.add(&["effort"], effort)?;
        }
        let timeout = get(root, "read_timeout_seconds");
        if timeout.number() > Some(0.0) {
            self.add(&["idle_timeout"], timeout)?;
        }
        self.add(&["retries"], get(root, "retry_attempts"))
    }

    fn add_jan(&mut self, rows: &[Node]) -> Result<(), String> {
        let mut done = Vec::new();
        for row in rows {
            let id = get(row, "provider").str();
            if id.is_empty() {
                return Err("each entry of a list of models needs a `provider`".into());
            } else if !done.contains(&id) {
                let name = name_for(id);
                self.add(&["providers", &name, "base_url"], get(row, "base_url"))?;
                self.add(&["providers", &name, "api_type"], get(row, "api_type"))?;
                let own = rows.iter().filter(|row| get(row, "provider").str() == id);
                self.add_models(&name, own.map(read_model).collect())?;
                done.push(id);
            }
        }
        Ok(())
    }

    fn add_models(&mut self, provider: &str, mut models: Vec<ModelInfo>) -> Result<(), String> {
        models.retain(|model| !model.id.is_empty());
        self.add(&["providers", provider, "models"], &Raw::of(&models).node())
    }

    /// Adds `value` unless it is empty, which is how the other agents write an unset one.
    fn add(&mut self, path: &[&str], value: &Node) -> Result<(), String> {
        if value.items().is_empty() || value.to_text().trim().is_empty() {
            return Ok(());
        }
        let value = value.as_str().map_or_else(|| Raw::of(value), |text| Raw::of(text.trim()));
        edit::check(path, &value)?;
        self.0.retain(|(known, _)| known != path);
        self.0.push((path.iter().map(ToString::to_string).collect(), value));
        Ok(())
    }
}

/// Returns the file that JuCode's Desktop client edits, if that client is the host.
pub fn desktop_file() -> Option<PathBuf> {
    let is_host = Node::Text(env("JUCODE_DESKTOP")?.into()).flag()?;
    if is_host { Some(user_home()?.join(USUAL_FILES[0])) } else { None }
}

impl Settings {
    pub(super) fn apply_desktop(&mut self) -> Result<(), String> {
        let Some(file) = desktop_file() else { return Ok(()) };
        let mut imported = Imported::default();
        imported.add_file(&file)?;
        for (path, value) in &imported.0 {
            let path: Vec<_> = path.iter().map(String::as_str).collect();
            self.apply_json(&edit::nested(&path, value))?;
        }
        Ok(())
    }
}

fn get<'a>(object: &'a Node<'a>, key: &str) -> &'a Node<'a> {
    let found = object.entries().iter().rfind(|(name, _)| same_name(name, key));
    found.map_or(&Node::Null, |entry| &entry.1)
}

/// Makes a valid provider name from another agent's id, which may be any text.
fn name_for(id: &str) -> String {
    let words = id.split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c));
    let name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    match name.trim_start_matches(['.', '_', '-']) {
        "" => "custom".into(),
        name => name.to_ascii_lowercase(),
    }
}

fn read_model(entry: &Node) -> ModelInfo {
    let info = get(entry, "info").or(entry);
    let tokens = |key| get(info, key).count().filter(|tokens| *tokens > 0);
    ModelInfo {
        id: get(entry, "id").or(get(entry, "name")).or(entry).str().trim().into(),
        context_window: tokens("context_window").or(tokens("context_length")),
        max_output_tokens: tokens("max_output_tokens"),
        price: Price::listed(get(info, "prompt_usd"), get(info, "completion_usd")),
        ..ModelInfo::default()
    }
}
