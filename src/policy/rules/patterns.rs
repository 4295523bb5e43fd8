//! Compiles the path in a rule to the places on the disk that it covers.

use crate::config::Settings;
use crate::config::paths::expand;
use crate::config::rule::{Rule, RuleKind, Target};
use crate::policy::expansion::visit;
use crate::workspace::glob::Glob;
use crate::workspace::scope::real_path;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Covers a folder or file, or the paths below it that match a glob.
#[derive(Clone)]
pub struct PathPattern {
    base: PathBuf,
    below: Option<Glob>,
    /// The pattern is a name at any depth, which the folders above the project must not match.
    outside_only: bool,
}

pub fn patterns_of(rule: &Rule, settings: &Settings) -> Result<Vec<PathPattern>, String> {
    let mut all = Vec::new();
    let pattern = match (&rule.target, &rule.pattern) {
        (Target::Shell | Target::Named(_) | Target::Lacking, _) | (_, None) => return Ok(all),
        (_, Some(pattern)) => pattern,
    };
    let tightens = rule.kind != RuleKind::Allow;
    let mut spellings = vec![pattern.clone()];
    if tightens && pattern.contains('[') {
        // Brackets may be part of a name, as in `app/[id]/page.tsx`.
        spellings.push(pattern.replace('[', r"\["));
    }
    for pattern in &spellings {
        all.extend(compile(pattern, tightens, &settings.project)?);
        let Some(checkout) = &settings.checkout else { continue };
        // A path in the checkout also means its counterpart, and stays guarded itself.
        for found in compile(pattern, tightens, checkout)? {
            all.extend(found.moved(checkout, &settings.project));
            if tightens {
                all.push(found);
            }
        }
    }
    Ok(all)
}

/// `name` and `*.pem` match at any depth, `src/**` and `./x` from the project, `~/x` from home,
/// `/x` and `//x` from the root.
fn compile(pattern: &str, tightens: bool, project: &Path) -> Result<Vec<PathPattern>, String> {
    let pattern = pattern.trim_end_matches('/');
    let mut patterns = Vec::new();
    if pattern.starts_with("**/") || !(pattern.contains('/') || matches!(pattern, "" | "." | "~")) {
        let below = Some(Glob::new(pattern)?);
        patterns.push(PathPattern {
            base: project.into(),
            below: below.clone(),
            outside_only: false,
        });
        if tightens {
            patterns.push(PathPattern { base: "/".into(), below, outside_only: true });
        }
        return Ok(patterns);
    }
    let wild = pattern.find(['*', '?', '[', '{', '\\']);
    let (fixed, below) = pattern.split_at(
        wild.map_or(pattern.len(), |at| pattern[..at].rfind('/').map_or(0, |slash| slash + 1)),
    );
    let below = if below.is_empty() { None } else { Some(Glob::new(&format!("./{below}"))?) };
    let mut bases = vec![project.join(expand(fixed))];
    if tightens && fixed.starts_with('/') && !fixed.starts_with("//") {
        // Claude Code and git read a single leading slash as the project.
        bases.push(project.join(&fixed[1..]));
    }
    for base in bases {
        // An allow rule must not follow a link that a repository has put in its way.
        let follows_links = tightens || !base.starts_with(project);
        if follows_links
            && let Ok(real) = real_path(&base)
            && real != base
        {
            patterns.push(PathPattern { base: real, below: below.clone(), outside_only: false });
        }
        patterns.push(PathPattern { base, below: below.clone(), outside_only: false });
    }
    Ok(patterns)
}

impl PathPattern {
    /// Returns the same pattern below `to`, if this one is below `from`.
    fn moved(&self, from: &Path, to: &Path) -> Option<Self> {
        Some(Self { base: to.join(self.base.strip_prefix(from).ok()?), ..self.clone() })
    }

    /// Lists the paths that the pattern covers now. A name at any depth would take a search of
    /// the whole disk, and is left out. A folder that is too large to search is covered whole.
    pub fn paths_outside(&self, project: &Path) -> Vec<PathBuf> {
        if self.base.starts_with(project) || (self.base == *"/" && self.below.is_some()) {
            return Vec::new();
        }
        let mut found = Vec::new();
        let is_covered = |path: &Path| self.covers(path, false);
        let mut see = |path: &Path| {
            if is_covered(path) && !path.parent().is_some_and(is_covered) {
                found.push(path.to_path_buf());
            }
        };
        let covers_all = is_covered(&self.base.join("\u{1}"));
        if covers_all || !visit(&self.base, &mut see) { vec![self.base.clone()] } else { found }
    }

    /// Says whether the pattern matches `path` or a folder above it.
    pub fn covers(&self, path: &Path, is_in_project: bool) -> bool {
        if self.outside_only && is_in_project {
            return false;
        }
        let Ok(rest) = path.strip_prefix(&self.base) else { return false };
        let mut prefixes = rest
            .ancestors()
            .map(|prefix| prefix.as_os_str().as_bytes())
            .filter(|prefix| !prefix.is_empty());
        self.below.as_ref().is_none_or(|glob| prefixes.any(|prefix| glob.matches(prefix)))
    }
}
