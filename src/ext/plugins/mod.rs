//! Installs and removes plugins. Nothing of a plugin's runs here, and a plugin appears whole or not
//! at all. A change may wait on the network, so it is never made on the dispatcher. It takes effect
//! when settings are next loaded.

#![allow(clippy::disallowed_methods, reason = "plugins are installed in Treadle's own folder")]

mod fetch;
mod layout;
mod market;
mod source;

use crate::base::cancel::Cancel;
use crate::base::hex;
use crate::base::json::{self, Raw};
use crate::base::text::{clip, head, nearest, one_line};
use crate::config::Settings;
use crate::config::file::{self, unwritable};
use crate::config::plugins::{self, FILES, Plugin, RECORD};
use crate::sys::folder;
use crate::sys::io::create_private_dir;
use fetch::Fetched;
use layout::Layout;
use market::Market;
use source::Source;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

pub struct Plugins<'a> {
    pub settings: &'a Settings,
    pub cancel: &'a Cancel,
}

/// Pairs the place of a marketplace with its entry for a plugin.
type Offer = (String, Raw);

/// A plugin to fetch.
struct Wanted {
    source: Source,
    /// A plugin that was asked for by name has the offer that was found.
    listed: Option<Offer>,
}

/// Holds the lock on changes to plugins, and a folder to prepare the change in.
struct Staging {
    folder: PathBuf,
    _lock: File,
}

impl Drop for Staging {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(self.folder.parent().unwrap_or(&self.folder));
    }
}

/// Strips from a URL the parts that git does not need.
fn repository(url: &str) -> &str {
    url.trim_start_matches("file://").trim_end_matches(".git")
}

impl Plugins<'_> {
    pub fn list(&self) -> Vec<Plugin> {
        plugins::installed(&self.settings.home, self.settings.origin())
    }

    /// Returns the offers whose entries have every word of `query`.
    pub fn search(&self, query: &str) -> Result<Vec<Offer>, String> {
        let staging = self.begin()?;
        let query = query.to_lowercase();
        let mut offers = Vec::new();
        for place in self.marketplaces()? {
            let market = Market::open(self, place, &staging.folder)?;
            for entry in market::entries(&market.index.node()) {
                let about = ["name", "description", "keywords", "tags", "category"];
                let about = about.map(|key| entry[key].to_text().to_lowercase()).join(" ");
                if query.split_whitespace().all(|word| about.contains(word)) {
                    offers.push((market.place.clone(), Raw::of(entry)));
                }
            }
        }
        Ok(offers)
    }

    /// Does `action` to the plugin that `what` names. Returns it, and a line on what was done.
    pub fn change(
        &self,
        action: &str,
        what: &str,
        global: bool,
    ) -> Result<(Plugin, String), String> {
        let (plugin, done) = match action {
            "install" => (self.install(what, global)?, "installed"),
            "update" => (self.update(what, global)?, "updated"),
            "remove" | "uninstall" => (self.remove(what, global)?, "removed"),
            "enable" => (self.set_enabled(what, global, true)?, "enabled"),
            "disable" => (self.set_enabled(what, global, false)?, "disabled"),
            _ => return Err("use list, install, update, uninstall, enable or disable".into()),
        };
        let line = format!("{done} {}", summary(&plugin));
        Ok((plugin, line))
    }

    /// Installs `what`, which is a git URL, a path, or `NAME[@MARKETPLACE]`.
    fn install(&self, what: &str, global: bool) -> Result<Plugin, String> {
        let staging = self.begin()?;
        let what = what.trim();
        let wanted = match what.contains(['/', ':']) || what.starts_with(['.', '~']) {
            true => Wanted { source: Source::parse(what)?, listed: None },
            false => self.look_up(what, self.marketplaces()?, &staging)?,
        };
        self.put(wanted, global, None, &staging)
    }

    /// Fetches a plugin again from its source. It keeps its name, and stays enabled or disabled.
    fn update(&self, name: &str, global: bool) -> Result<Plugin, String> {
        let staging = self.begin()?;
        let old = self.find(name, global)?;
        let record = old.record.as_ref()?.node();
        let [url, reference, folder] = ["url", "ref", "folder"].map(|key| record[key].str());
        let wanted = match record["marketplace"].as_str() {
            Some(place) => self.look_up(&old.name, &[place.into()], &staging)?,
            None => {
                Wanted { source: Source::parse(url)?.at(reference)?.within(folder)?, listed: None }
            }
        };
        self.put(wanted, old.global, Some(&old.name), &staging)
    }

    fn remove(&self, name: &str, global: bool) -> Result<Plugin, String> {
        let staging = self.begin()?;
        let old = self.find(name, global)?;
        fs::rename(&old.folder, staging.folder.join("old")).map_err(unwritable(&old.folder))?;
        Ok(old)
    }

    fn set_enabled(&self, name: &str, global: bool, enabled: bool) -> Result<Plugin, String> {
        let _staging = self.begin()?;
        let old = self.find(name, global)?;
        let record = old.record.as_ref()?.node();
        let changed = Raw::object(|changed| {
            let others = record.entries().iter().filter(|(key, _)| key != "enabled");
            others
                .fold(changed.put("enabled", &enabled), |changed, (key, it)| changed.put(key, it));
        });
        write_record(&old.folder, &changed)?;
        Ok(Plugin::read(old.folder.clone(), old.global))
    }

    /// Finds the project's plugin of that name, or else the global one.
    fn find(&self, name: &str, only_global: bool) -> Result<Plugin, String> {
        let mut all = self.list();
        all.retain(|plugin| plugin.global || !only_global);
        match all.iter().position(|plugin| plugin.name.eq_ignore_ascii_case(name)) {
            Some(at) => Ok(all.swap_remove(at)),
            None => Err(absent("installed", name, &mut all.iter().map(|plugin| &*plugin.name))),
        }
    }

    fn marketplaces(&self) -> Result<&[String], String> {
        match &self.settings.marketplaces[..] {
            [] => Err("no marketplace is set: pass --marketplace, or run `treadle config set \
                 marketplaces URL`. A plugin can also be installed by its git URL"
                .into()),
            places => Ok(places),
        }
    }

    fn look_up(&self, what: &str, places: &[String], staging: &Staging) -> Result<Wanted, String> {
        let ((name, from), mut others) = (what.split_once('@').unwrap_or((what, "")), Vec::new());
        for place in places {
            let market = Market::open(self, place, &staging.folder)?;
            let index = market.index.node();
            let is_meant = from.is_empty() || index["name"].str().eq_ignore_ascii_case(from);
            if !is_meant {
                continue;
            }
            for entry in market::entries(&index) {
                if entry["name"].str().eq_ignore_ascii_case(name) {
                    let source =
                        market.source_of(entry).map_err(|cause| format!("{name}: {cause}"))?;
                    let listed = Some((market.place.clone(), Raw::of(entry)));
                    return Ok(Wanted { source, listed });
                }
                others.push(entry["name"].str().to_owned());
            }
        }
        Err(absent("offered", what, &mut others.iter().map(String::as_str)))
    }

    fn put(
        &self,
        wanted: Wanted,
        global: bool,
        name: Option<&str>,
        staging: &Staging,
    ) -> Result<Plugin, String> {
        let new = staging.folder.join("new");
        let aside = staging.folder.join("old");
        let fetched = Fetched::new(self, wanted.source, &staging.folder)?;
        let root = new.join(FILES);
        create_private_dir(&new).map_err(unwritable(&new))?;
        fetched.write_to(&root)?;
        let Source { url, reference, folder, .. } = &fetched.source;
        let refused = |cause| format!("{url} is not installed: {cause}");
        layout::check_links(&root).map_err(refused)?;
        let manifest = layout::read_object(&root, layout::MANIFEST).map_err(refused)?;
        let manifest = manifest.as_ref().map(Raw::node).unwrap_or_default();
        let entry = wanted.listed.as_ref().map(|(_, entry)| entry.node()).unwrap_or_default();
        let layout = Layout::read(&root, [&manifest, &entry]).map_err(refused)?;
        if layout.is_empty() {
            return Err(refused(match root.join(market::INDEX).exists() {
                true => "it is a marketplace; pass it as --marketplace and name a plugin".into(),
                false => {
                    "it has no skills, commands, hooks or MCP servers that Treadle can use".into()
                }
            }));
        }
        let stated = entry["name"].or(&manifest["name"]).as_str();
        let name =
            checked_name(name.or(stated).unwrap_or(fetched.source.last_name())).map_err(refused)?;

        let shelf =
            plugins::shelf(&self.settings.home, (!global).then_some(self.settings.origin()))?;
        let old = Plugin::read(shelf.join(&name), global);
        let was = old.node();
        let marketplace = wanted.listed.as_ref().map(|(place, _)| place.as_str());
        let same_place =
            repository(was["url"].str()) == repository(url) && was["folder"].str() == folder;
        let same_market = marketplace.is_some() && was["marketplace"].as_str() == marketplace;
        if old.record.is_ok() && !same_place && !same_market {
            let from = was["url"].str();
            let cause = format!("a plugin named {name} came from {from}; remove it first");
            return Err(refused(cause));
        }
        let record = Raw::object(|record| {
            let about = |key: &str| manifest[key].or(&entry[key]);
            record.put("enabled", &old.is_enabled()).put("version", about("version"));
            record.put("description", about("description")).put("marketplace", &marketplace);
            record.put("url", url).put("ref", reference).put("folder", folder);
            layout.write(record.put("commit", &fetched.commit));
        });
        write_record(&new, &record)?;
        create_private_dir(&shelf).map_err(unwritable(&shelf))?;
        let _ = fs::rename(&old.folder, &aside);
        fs::rename(&new, &old.folder)
            .inspect_err(|_| drop(fs::rename(&aside, &old.folder)))
            .map_err(unwritable(&old.folder))?;
        Ok(Plugin::read(old.folder.clone(), global))
    }

    /// Waits for other processes' changes, and clears away what a killed process left.
    fn begin(&self) -> Result<Staging, String> {
        let all = self.settings.home.config()?.join("plugins");
        let locked = all.clone();
        let waited = self.cancel.detached(None, move || folder::lock(&locked));
        let lock = waited.map_err(|_| "interrupted")?.map_err(unwritable(&all))?;
        let real = all.canonicalize().map_err(unwritable(&all))?;
        let _ = fs::remove_dir_all(real.join("staging"));
        // No link can guess this name, so none can leave the plugin and seem to come back.
        let folder = real.join("staging").join(hex(&crate::sys::random::<8>()));
        create_private_dir(&folder).map_err(unwritable(&all))?;
        Ok(Staging { folder, _lock: lock })
    }
}

/// Describes a plugin in one line, as in `/skills list`.
pub fn summary(plugin: &Plugin) -> String {
    let record = plugin.node();
    let global = if plugin.global { ", global" } else { "" };
    let commit = record["commit"].as_str().map_or("damaged", |commit| head(commit, 12));
    let state = if plugin.is_enabled() { "" } else { ", off" };
    one_line(&format!("{} ({commit}{global}{state})", plugin.name), 200)
}

fn write_record(folder: &Path, record: &Raw) -> Result<(), String> {
    let text = json::indented(&record.node(), "") + "\n";
    file::write(&folder.join(RECORD), text.as_bytes())
}

fn absent(state: &str, name: &str, others: &mut dyn Iterator<Item = &str>) -> String {
    let hint = nearest(name, others).map(|near| format!("; did you mean `{near}`?"));
    format!("no plugin named `{}` is {state}{}", clip(name, 80), hint.unwrap_or_default())
}

/// Checks a plugin's name, which also names a folder and begins a slash command.
fn checked_name(name: &str) -> Result<String, String> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._- ".contains(c));
    match is_plain && name.len() <= 64 && name.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        true => Ok(name.trim().replace(' ', "-").to_ascii_lowercase()),
        false => Err(format!(
            "its name, `{}`, must be up to 64 letters, digits and `-_.`",
            clip(name, 80)
        )),
    }
}
