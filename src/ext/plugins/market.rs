//! A marketplace is an index that gives plugins names. An index from another machine never leads to
//! a folder on this one.

use super::Plugins;
use super::fetch::Fetched;
use super::source::{Source, address, inner_path};
use crate::base::json::{Node, Raw};
use crate::base::text::{clip, from_saved};
use crate::config::{file, paths};
use crate::tools::download;
use std::path::{Path, PathBuf};

pub const INDEX: &str = ".claude-plugin/marketplace.json";

pub struct Market {
    /// The marketplace can be opened again by this path or URL, from any folder.
    pub place: String,
    pub index: Raw,
    base: Base,
}

/// A relative source is resolved against this base.
enum Base {
    Folder(PathBuf),
    Repository(Source),
    Web,
}

impl Market {
    /// Opens `place`: an index file or its URL, or a folder or a repository that has [`INDEX`].
    pub fn open(plugins: &Plugins, place: &str, scratch: &Path) -> Result<Self, String> {
        let local = paths::expand(place).canonicalize().ok();
        let is_web = place.starts_with("http");
        let page = || {
            let bytes = download::exchange(plugins.settings, place, None, None, plugins.cancel)?;
            Ok::<_, String>((Some(from_saved(&bytes)), Base::Web))
        };
        let (text, base) = match &local {
            Some(path) if path.is_file() => {
                let beside = path.ancestors().nth(if path.ends_with(INDEX) { 2 } else { 1 });
                (file::read(path)?, Base::Folder(beside.unwrap_or(path).into()))
            }
            Some(path) if path.join(INDEX).exists() => {
                (file::read(&path.join(INDEX))?, Base::Folder(path.clone()))
            }
            _ if is_web && place.split('?').next().is_some_and(|it| it.ends_with(".json")) => {
                page()?
            }
            _ => match Fetched::new(plugins, Source::parse(place)?, scratch) {
                Ok(fetched) => (fetched.read(INDEX)?, Base::Repository(fetched.source)),
                // An index on the web need not have a name that says so.
                Err(cause) => is_web
                    .then(page)
                    .and_then(Result::ok)
                    .filter(|(text, _)| text.iter().any(|it| Node::parse(it).is_ok()))
                    .ok_or(cause)?,
            },
        };
        let text = file::blank_extras(text.ok_or_else(|| format!("{place} has no {INDEX}"))?);
        let index = file::parse(place.as_ref(), &text)?;
        if !matches!(index["plugins"].or(&index), Node::List(_)) {
            return Err(format!("{place} is no marketplace: it has no list of `plugins`"));
        }
        let place = local.map_or(place.into(), |path| path.display().to_string());
        Ok(Self { place, index: Raw::of(&index), base })
    }

    /// Returns the source that one of this index's entries gives for its plugin.
    pub fn source_of(&self, entry: &Node) -> Result<Source, String> {
        let given = entry["source"].or(entry);
        let (holder, place) = match given.as_str() {
            Some(place) => (entry, place),
            None => (given, given["url"].or(&given["repo"]).str()),
        };
        let source = match place.contains(':') {
            _ if place.is_empty() => {
                let given = given.to_text();
                return Err(format!("its source is not a git repository: {}", clip(&given, 120)));
            }
            true => Source::parse(place)?,
            false if given.as_str().is_some() || place.starts_with(['.', '/']) => {
                self.relative(place)?
            }
            false => Source::parse(&format!("https://github.com/{place}"))?,
        };
        let is_local = |source: &Source| address(&source.url).is_ok_and(|host| host.is_none());
        let may_be_local = match &self.base {
            Base::Folder(_) => true,
            Base::Repository(own) => is_local(own),
            Base::Web => false,
        };
        if is_local(&source) && !may_be_local {
            return Err("a marketplace on another machine cannot name a folder on this one".into());
        }
        source.at(holder["sha"].or(&holder["ref"]).str())?.within(holder["path"].str())
    }

    fn relative(&self, path: &str) -> Result<Source, String> {
        if let (Base::Folder(_), true) = (&self.base, path.starts_with('/')) {
            return Source::parse(path);
        }
        let index = self.index.node();
        let shared = if path.starts_with('.') { "" } else { index["metadata"]["pluginRoot"].str() };
        let path = inner_path(&Path::new(shared).join(path).to_string_lossy())?;
        match &self.base {
            Base::Folder(folder) => Source::local(&folder.join(path)),
            Base::Repository(source) => source.clone().within(&path),
            Base::Web => Err("its source is relative; give the marketplace as a git URL".into()),
        }
    }
}

/// Returns the entries of an index, which is in Claude Code's form or is a bare list.
pub fn entries<'a>(index: &'a Node<'a>) -> &'a [Node<'a>] {
    index["plugins"].or(index).items()
}
