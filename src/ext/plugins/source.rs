//! Parses where a plugin or a marketplace comes from: a repository, a ref in it, and a folder in
//! that. Nothing that git could take for an option or a command gets past here.

use crate::base::text::{clip, percent_decode};
use crate::config::paths;
use crate::workspace::repository_root;
use std::path::{Component, Path};
use ureq::http::Uri;

pub const SCHEMES: [&str; 5] = ["https", "http", "ssh", "git", "file"];

#[derive(Clone, Default)]
pub struct Source {
    /// The repository is at a URL, `user@host:path`, or an absolute path.
    pub url: String,
    /// The ref is empty for the default branch.
    pub reference: String,
    pub folder: String,
    /// The source was a tree URL, which does not show where a ref ends and the folder begins.
    pub from_tree: bool,
}

impl Source {
    /// Parses a git URL or a local path, perhaps with `#ref`, or the URL of a folder's web page.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (place, reference) = text.trim().split_once('#').unwrap_or((text.trim(), ""));
        let mut source = Self { url: place.trim_end_matches('/').into(), ..Self::default() };
        if let Some((scheme, rest)) = place.split_once("://") {
            let authority = rest.split('/').next().unwrap_or("");
            let user = authority.rsplit_once('@').map(|(user, _)| user);
            if !SCHEMES.contains(&scheme) {
                return Err(format!("a plugin's URL must use one of {}", SCHEMES.join(", ")));
            } else if user.is_some_and(|user| scheme != "ssh" || user.contains(':')) {
                return Err(
                    "a URL with a password or token would be recorded; use a git credential helper"
                        .into(),
                );
            }
            source.split_tree();
        } else if place.contains("::") || address(place)?.is_none() {
            source = Self::local(&paths::expand(place))
                .map_err(|cause| format!("{cause}; a repository elsewhere needs its whole URL"))?;
        }
        source.at(reference)
    }

    /// Makes the source of a repository on this machine, or of a folder in one.
    pub fn local(path: &Path) -> Result<Self, String> {
        let path = paths::folder(path)?;
        let is_bare = path.join("HEAD").is_file() && path.join("objects").is_dir();
        let top = if is_bare { Some(&*path) } else { repository_root(&path) };
        let top = top.ok_or_else(|| format!("{} is not in a git repository", path.display()))?;
        let folder = path.strip_prefix(top).unwrap_or(&path).display().to_string();
        Ok(Self { url: top.display().to_string(), folder, ..Self::default() })
    }

    /// Splits a URL such as `https://host/owner/repo/tree/main/x`. GitLab puts `/-` before `/tree`.
    fn split_tree(&mut self) {
        let url = self.url.split('?').next().unwrap_or("").to_owned();
        let follows_repository = |(at, _): &(usize, _)| url[..*at].matches('/').count() >= 4;
        let mut trees = url.match_indices("/tree").filter(follows_repository);
        let split = trees.find_map(|(at, _)| Some((&url[..at], url[at..].strip_prefix("/tree/")?)));
        if let Some((repository, rest)) = split {
            let (reference, folder) = rest.split_once('/').unwrap_or((rest, ""));
            *self = Self {
                url: repository.trim_end_matches("/-").into(),
                reference: reference.into(),
                folder: percent_decode(folder),
                from_tree: true,
            };
        }
    }

    /// Moves the source to `reference`, unless that is empty.
    pub fn at(mut self, reference: &str) -> Result<Self, String> {
        if !reference.is_empty() {
            self.reference = reference.into();
            self.from_tree = false;
        }
        let is_odd = |c: char| c.is_whitespace() || c.is_control() || ":*?[\\^~".contains(c);
        if self.reference.starts_with(['-', '+']) || self.reference.contains(is_odd) {
            let reference = clip(&self.reference, 80);
            return Err(format!("`{reference}` is not a branch, a tag or a commit"));
        }
        self.within("")
    }

    pub fn within(mut self, folder: &str) -> Result<Self, String> {
        self.folder = inner_path(&format!("./{}/{}", self.folder, inner_path(folder)?))?;
        Ok(self)
    }

    /// Returns the same tree URL, read with one more part of the folder as part of the ref.
    pub fn with_longer_ref(&self) -> Option<Self> {
        let (part, folder) = self.folder.split_once('/').unwrap_or((&self.folder, ""));
        if !self.from_tree || part.is_empty() {
            return None;
        }
        let longer = self.clone().at(&format!("{}/{part}", self.reference)).ok()?;
        Some(Self { folder: folder.into(), from_tree: true, ..longer })
    }

    /// Returns the name for a plugin that has none of its own.
    pub fn last_name(&self) -> &str {
        let path = if self.folder.is_empty() { &self.url } else { &self.folder };
        path.trim_end_matches(".git").trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or("")
    }
}

/// Returns the host and port that git would contact, or `None` for a path on this machine.
pub fn address(url: &str) -> Result<Option<Uri>, String> {
    let (scheme, rest) = match (url.split_once("://"), url.split_once(':')) {
        (Some(("file", _)), _) => return Ok(None),
        (Some(split), _) => split,
        (None, Some((host, _))) if !host.contains('/') => ("ssh", host),
        _ => return Ok(None),
    };
    let authority = rest.split('/').next().unwrap_or("");
    let host = authority.rsplit('@').next().unwrap_or("");
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-:[]".contains(c);
    let has_port = host.rsplit(']').next().is_some_and(|end| end.contains(':'));
    let port = match scheme {
        "ssh" if !has_port => ":22",
        "git" if !has_port => ":9418",
        _ => "",
    };
    // With these characters, git and this parser could disagree about which part is the host.
    let is_clear = !authority.starts_with('-') && !authority.contains(['?', '#', '\\', '%']);
    match format!("{scheme}://{host}{port}").parse() {
        Ok(uri) if is_clear && host.chars().all(is_plain) => Ok(Some(uri)),
        _ => Err(format!("`{}` is not a host", clip(host, 80))),
    }
}

/// Checks that `path` is relative and cannot climb, and removes `.` and spare slashes.
pub fn inner_path(path: &str) -> Result<String, String> {
    let mut parts = Vec::new();
    for part in Path::new(path).components() {
        match part {
            Component::Normal(name) => parts.push(name.to_string_lossy()),
            Component::CurDir => {}
            _ => return Err(format!("the path `{}` leaves the plugin's folder", clip(path, 120))),
        }
    }
    Ok(parts.join("/"))
}
