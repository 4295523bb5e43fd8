//! Reads what a folder in Claude Code's plugin layout offers. No path or link in the folder may
//! lead outside it.

use super::source::inner_path;
use crate::base::json::{Node, Object, Raw};
use crate::config::plugins::SKILL_FILES;
use crate::config::{file, hooks, keys};
use crate::sys::folder::children;
use crate::workspace::front_matter::is_markdown;
use std::path::Path;

pub const MANIFEST: &str = ".claude-plugin/plugin.json";
/// Treadle has no use for these parts of the layout.
const UNUSED: [&str; 4] = ["agents", "bin", "output-styles", ".lsp.json"];

#[derive(Default)]
pub struct Layout {
    skills: Vec<String>,
    commands: Vec<String>,
    /// Each hook is one event with one entry.
    hooks: Vec<Raw>,
    servers: Vec<(String, Raw)>,
    left_out: Vec<String>,
}

/// Refuses a link that is absolute, dangles, or ends outside `root`, which is a real path.
pub fn check_links(root: &Path) -> Result<(), String> {
    let mut pending = vec![root.to_owned()];
    while let Some(path) = pending.pop() {
        match path.read_link() {
            Ok(target)
                if target.is_relative()
                    && path.canonicalize().is_ok_and(|real| real.starts_with(root)) => {}
            Ok(_) => {
                let link = path.strip_prefix(root).unwrap_or(&path).display();
                return Err(format!(
                    "the link `{link}` leads to nothing inside the plugin's folder"
                ));
            }
            Err(_) => pending.extend(children(&path)),
        }
    }
    Ok(())
}

/// Reads a JSON file of the plugin's, if it exists.
pub fn read_object(root: &Path, name: &str) -> Result<Option<Raw>, String> {
    let Some(text) = file::read(&root.join(name))? else { return Ok(None) };
    Ok(Some(Raw::of(&file::parse_object(name.as_ref(), &text)?)))
}

impl Layout {
    /// `declarations` are the plugin's manifest and its entry in a marketplace. The skills and
    /// commands that they name replace the usual folders; hooks and servers add to the usual files.
    pub fn read(root: &Path, declarations: [&Node; 2]) -> Result<Self, String> {
        let mut layout = Self::default();
        let declared = |key: &str| {
            declarations.iter().flat_map(|declaration| declaration[key].items()).collect::<Vec<_>>()
        };
        let is_skill = |path: &Path| SKILL_FILES.iter().any(|name| path.join(name).is_file());
        let is_command = |path: &Path| path.is_file() && is_markdown(path);
        let usual = if is_skill(root) { "" } else { "skills" };
        layout.skills = entries(root, &declared("skills"), usual, &is_skill)?;
        layout.commands = entries(root, &declared("commands"), "commands", &is_command)?;
        for events in objects(root, &declared("hooks"), "hooks/hooks.json")? {
            layout.add_hooks(&events.node()).map_err(|cause| format!("hooks: {cause}"))?;
        }
        for servers in objects(root, &declared("mcpServers"), ".mcp.json")? {
            let servers = servers.node();
            for (name, server) in keys::map(servers["mcpServers"].or(&servers))? {
                layout.servers.retain(|(known, _)| known != name);
                layout.servers.push((name.to_string(), Raw::of(server)));
            }
        }
        let unused = UNUSED.iter().filter(|name| root.join(name).exists());
        layout.left_out.extend(unused.map(|name| format!("{name}: Treadle does not use it")));
        Ok(layout)
    }

    /// Claude Code has more events and kinds of hook than Treadle. Each is taken or left by itself.
    fn add_hooks(&mut self, file: &Node) -> Result<(), String> {
        let events = keys::map(file["hooks"].or(file))?.iter();
        for (event, groups) in events.filter(|(_, groups)| groups.as_str().is_none()) {
            for group in groups.items() {
                for hook in group["hooks"].or(group).items() {
                    let single = Raw::object(|single| {
                        let mut entry = single.object(event);
                        entry.put("matcher", &group["matcher"]).put("hooks", hook);
                    });
                    match hooks::parse(&single.node()) {
                        Ok(parsed) => {
                            let lacking = |it| format!("{it}: Treadle does not use it");
                            self.left_out.extend(parsed.left_out.iter().map(lacking));
                            if !parsed.hooks.is_empty() {
                                self.hooks.push(single);
                            }
                        }
                        Err(cause) => self.left_out.push(format!("a hook: {cause}")),
                    }
                }
            }
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.skills.len() + self.commands.len() + self.hooks.len() + self.servers.len() == 0
    }

    pub fn write(&self, record: &mut Object) {
        record.put("skills", &self.skills).put("commands", &self.commands);
        record.put("hooks", &self.hooks);
        let mut servers = record.put("left_out", &self.left_out).object("mcpServers");
        for (name, server) in &self.servers {
            servers.put(name, server);
        }
    }
}

fn declared_path(root: &Path, path: &Node) -> Result<String, String> {
    let path =
        inner_path(&keys::text(path).map_err(|cause| format!("a path in its manifest: {cause}"))?)?;
    if root.join(&path).exists() {
        Ok(path)
    } else {
        Err(format!("it names `{path}`, which it does not have"))
    }
}

/// Lists skills or commands. A place is an entry or a folder of them; `commands` may have groups.
fn entries(
    root: &Path,
    declared: &[&Node],
    usual: &str,
    is_entry: &dyn Fn(&Path) -> bool,
) -> Result<Vec<String>, String> {
    let places = declared.iter().map(|path| declared_path(root, path));
    let mut places = places.collect::<Result<Vec<_>, _>>()?;
    if declared.is_empty() {
        places.push(usual.into());
    }
    let mut found: Vec<String> = Vec::new();
    for place in places {
        let place = root.join(place);
        let mut paths = if is_entry(&place) { vec![place.clone()] } else { children(&place) };
        if place == root.join("commands") {
            for group in children(&place) {
                paths.extend(children(&group));
            }
        }
        let entries = paths.iter().filter(|path| is_entry(path));
        for name in entries.filter_map(|path| path.strip_prefix(root).ok()?.to_str()) {
            if let Err(at) = found.binary_search_by(|known| Path::new(known).cmp(name.as_ref())) {
                found.insert(at, name.into());
            }
        }
    }
    Ok(found)
}

/// Reads the usual file, and then each declared file or inline object. None is taken twice.
fn objects(root: &Path, declared: &[&Node], usual: &str) -> Result<Vec<Raw>, String> {
    let mut all = Vec::from_iter(read_object(root, usual)?);
    for item in declared {
        let object = match item {
            Node::Map(_) => Some(Raw::of(item)),
            path => read_object(root, &declared_path(root, path)?)?,
        };
        if let Some(object) = object
            && !all.contains(&object)
        {
            all.push(object);
        }
    }
    Ok(all)
}
