//! Where on the disk a rule's path pattern leads.

use crate::config::paths::expand;
use crate::config::rule::RuleKind;
use crate::workspace::glob::Glob;
use crate::workspace::scope::real_path;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// A folder or file, and a pattern below it.
#[derive(Clone)]
pub struct Place {
    base: PathBuf,
    below: Option<Glob>,
    /// It stands for a name anywhere, which the folders above the project must not match.
    outside_only: bool,
}

/// `name` and `*.pem` match at any depth, `src/**` and `./x` from the project, `~/x` from home,
/// `/x` and `//x` from the root.
pub fn places(pattern: &str, effect: RuleKind, project: &Path) -> Result<Vec<Place>, String> {
    let (pattern, tightens) = (pattern.trim_end_matches('/'), effect != RuleKind::Allow);
    let mut places = Vec::new();
    if pattern.starts_with("**/") || !(pattern.contains('/') || matches!(pattern, "" | "." | "~")) {
        let below = Some(Glob::new(pattern)?);
        places.push(Place { base: project.into(), below: below.clone(), outside_only: false });
        places.extend(tightens.then(|| Place { base: "/".into(), below, outside_only: true }));
        return Ok(places);
    }
    let wild = pattern.find(['*', '?', '[', '{', '\\']);
    let (fixed, below) = pattern.split_at(
        wild.map_or(pattern.len(), |at| pattern[..at].rfind('/').map_or(0, |slash| slash + 1)),
    );
    let below = Some(below)
        .filter(|below| !below.is_empty())
        .map(|below| Glob::new(&format!("./{below}")))
        .transpose()?;
    // Claude Code and git read a single leading slash as the project.
    let in_project = fixed.strip_prefix('/').filter(|rest| tightens && !rest.starts_with('/'));
    for written in [Some(project.join(expand(fixed))), in_project.map(|rest| project.join(rest))]
        .into_iter()
        .flatten()
    {
        // An allow rule must not follow a link that a repository has put in its way.
        let real = real_path(&written)
            .ok()
            .filter(|real| *real != written && (tightens || !written.starts_with(project)));
        places.extend(real.into_iter().chain([written]).map(|base| Place {
            base,
            below: below.clone(),
            outside_only: false,
        }));
    }
    Ok(places)
}

impl Place {
    /// Its counterpart below `to`, if it is below `from`.
    pub fn moved(&self, from: &Path, to: &Path) -> Option<Self> {
        Some(Self { base: to.join(self.base.strip_prefix(from).ok()?), ..self.clone() })
    }

    /// A folder that matches covers all that is in it.
    pub fn covers(&self, path: &Path, is_in_project: bool) -> bool {
        let rest = path.strip_prefix(&self.base).ok();
        let Some(rest) = rest.filter(|_| !(self.outside_only && is_in_project)) else {
            return false;
        };
        let mut prefixes = rest
            .ancestors()
            .map(|prefix| prefix.as_os_str().as_bytes())
            .filter(|prefix| !prefix.is_empty());
        self.below.as_ref().is_none_or(|glob| prefixes.any(|prefix| glob.matches(prefix)))
    }
}
