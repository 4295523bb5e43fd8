//! Merges the MCP servers of `mcp_servers`, a trusted `.mcp.json`, plugins and a client, and edits
//! the user's own.

use super::keys::{field, map};
use super::mcp::{Author, Edit, INCOMPLETE, Server};
use super::plugins::{Plugin, ROOT_VARIABLE};
use super::{Settings, edit, file};
use crate::base::json::{Node, Raw};
use crate::base::text::clip;
use std::path::Path;

const KEY: &str = "mcp_servers";
const MAX_SERVERS: usize = 64;

/// Reads an object of entries by name, or a list of entries that have a `name`.
fn entries<'a>(servers: &'a Node) -> Result<Vec<(&'a str, &'a Node<'a>)>, String> {
    let named = |entry: &'a Node<'a>| {
        Ok((entry["name"].as_str().ok_or("each entry of the list needs a name")?, entry))
    };
    match servers {
        Node::List(items) => items.iter().map(named).collect(),
        object => Ok(map(object)?.iter().map(|(name, entry)| (&**name, entry)).collect()),
    }
}

impl Settings {
    /// Lists every configured server, enabled or not.
    pub(crate) fn mcp_servers(&self) -> impl Iterator<Item = &Server> {
        self.mcp_entries.iter().filter(|server| !server.is_switch())
    }

    pub(crate) fn mcp_server(&self, name: &str) -> Result<&Server, String> {
        let found = self.mcp_servers().find(|server| server.is_called(name));
        found.ok_or_else(|| format!("unknown MCP server: {}", clip(name, 200)))
    }

    pub(super) fn add_servers(&mut self, servers: &Node, author: Author) -> Result<(), String> {
        for (name, entry) in entries(servers)? {
            self.add_server(Server::parse(name, entry, author, &self.source)?)?;
        }
        Ok(())
    }

    /// Adds `new`, in place of any server with its name. Whoever first said whether that is enabled
    /// still decides, so a project cannot turn on what the user has turned off.
    pub(crate) fn add_server(&mut self, mut new: Server) -> Result<(), String> {
        let count = self.mcp_entries.len();
        match self.mcp_entries.iter_mut().find(|old| old.is_called(&new.name)) {
            Some(old) if new.is_switch() => old.enabled = old.enabled.or(new.enabled),
            Some(old) => {
                if old.source == new.source && old.name != new.name {
                    let Server { name, source, .. } = &new;
                    let warning =
                        format!("{source}: the MCP server {name} hides {}; rename one", old.name);
                    self.warnings.push(warning);
                }
                if new.author != Author::Client {
                    new.enabled = old.enabled.or(new.enabled);
                }
                *old = new;
            }
            None if count == MAX_SERVERS => {
                return Err(format!("there are more than {MAX_SERVERS} MCP servers; remove some"));
            }
            None => self.mcp_entries.push(new),
        }
        Ok(())
    }

    /// Applies a file in the form of a `.mcp.json`, and says whether it exists.
    pub(super) fn apply_mcp_file(&mut self, path: &Path) -> Result<bool, String> {
        let Some(text) = file::read(path)? else { return Ok(false) };
        let root = file::parse_object(path, &text)?;
        let mut is_wrapped = false;
        let outer = std::mem::replace(&mut self.source, path.to_string_lossy().into());
        let named = |cause| format!("{}: {cause}", path.display());
        for key in ["mcpServers", "servers"] {
            let mut add = |servers: &Node| {
                is_wrapped = true;
                self.add_servers(servers, Author::Shared)
            };
            field(&root, key, &mut add).map_err(named)?;
        }
        if !is_wrapped {
            self.add_servers(&root, Author::Shared).map_err(named)?;
        }
        self.source = outer;
        Ok(true)
    }

    /// Adds a plugin's servers. If a name is taken, the plugin's own name is put before it.
    pub(super) fn add_plugin_servers(&mut self, plugin: &Plugin) -> Result<(), String> {
        let source = format!("plugin {}", plugin.name);
        for (name, entry) in plugin.servers().node().entries() {
            let mut server = Server::parse(name, entry, Author::Shared, &source)?;
            if self.mcp_server(name).is_ok() {
                server.name = format!("{}-{name}", plugin.name);
            }
            server.env.push((ROOT_VARIABLE.into(), plugin.root().to_string_lossy().into()));
            if self.mcp_server(&server.name).is_err() {
                self.add_server(server)?;
            }
        }
        Ok(())
    }

    pub(crate) fn edit_server(&self, name: &str, edit: &Edit) -> Result<(), String> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        let known = self.mcp_server(name);
        if self.bare {
            return Err("with --bare no config is read, so none is changed".into());
        } else if !matches!(edit, Edit::Set(..)) {
            known.clone()?;
        } else if name.is_empty() || !name.bytes().all(is_plain) {
            return Err("an MCP server's name may have only letters, digits, `_` and `-`".into());
        }
        let name = known.as_ref().map_or(name, |server| &server.name);
        edit::update(&self.home, &mut |config| {
            if let Some(list) = config.get(&[KEY]).filter(|value| value.text().starts_with('[')) {
                let list = list.node();
                let by_name =
                    entries(&list)?.into_iter().map(|(name, entry)| (name.into(), entry.clone()));
                config.set(&[KEY], Some(&Raw::of(&Node::Map(by_name.collect()))))?;
            }
            let saved = config.get(&[KEY, name]);
            let saved =
                saved.and_then(|entry| Server::parse(name, &entry.node(), Author::User, "").ok());
            let enabled = match edit {
                Edit::Remove if saved.as_ref().is_none_or(|server| server.is_switch()) => {
                    let source = &known.clone()?.source;
                    let advice = "remove it there, or disable it";
                    return Err(format!("{name} comes from {source}; {advice}"));
                }
                Edit::Remove => return config.set(&[KEY, name], None),
                Edit::Enable(on) => *on,
                Edit::Set(entry, if_new) => {
                    let new = Server::parse(name, &entry.node(), Author::User, "")?;
                    if new.shown.is_empty() {
                        return Err(INCOMPLETE.into());
                    }
                    config.set(&[KEY, name], Some(entry))?;
                    new.enabled.or(saved.map(|server| server.is_enabled())).unwrap_or(*if_new)
                }
            };
            for key in ["name", "active", "disabled"] {
                config.set(&[KEY, name, key], None)?;
            }
            config.set(&[KEY, name, "enabled"], Some(&Raw::of(&enabled)))
        })
    }
}
