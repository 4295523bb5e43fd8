//! The manifest: all that governs a run. Each turn records it, with the state of the checkout.

mod document;
pub mod pin;

use crate::agent::context::TurnContext;
use crate::agent::extension::{Extension, ExtensionEntry, OpenResult, Opening};
use crate::api::Open;
use crate::base::json::{Object, Raw};
use crate::gate::Origin;
use crate::sys::io::read_limited;
use crate::tools::git;
use crate::workspace::git_index::git_folder;
use crate::workspace::repository_root;
pub use document::Manifest;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

const GIT_TIMEOUT: Duration = Duration::from_secs(10);
const STATUS: &str = "status --porcelain=v2 --branch --no-ahead-behind --no-renames \
    --untracked-files=normal --ignore-submodules=dirty";

struct Recorder {
    request: Open,
    table: &'static [ExtensionEntry],
    /// The checkout was in this state before the first turn since the session was opened.
    git: OnceLock<Raw>,
}

pub fn open(opening: &mut Opening) -> OpenResult {
    // The digest is the one that `treadle manifest` prints, which knows of no client.
    let request = Open {
        default_mode: opening.request.default_mode,
        ..Open::new((*opening.settings).clone())
    };
    Ok(Some(Arc::new(Recorder { request, table: opening.table, git: OnceLock::new() })))
}

impl Extension for Recorder {
    fn add_facts(&self, turn: &TurnContext, facts: &mut Object) {
        let settings = turn.settings();
        if let Some(top) = repository_root(&settings.project) {
            let describe = || {
                Raw::object(|it| {
                    if let Err(cause) = describe_checkout(turn, top, it) {
                        it.put("error", &cause);
                    }
                })
            };
            facts.put("git", self.git.get_or_init(describe));
        }
        let host_tools = turn.session().host_tools.to_vec();
        let settings = settings.working_in(settings.origin()).into();
        match Manifest::of(&Open { settings, host_tools, ..self.request.clone() }, self.table) {
            Ok(manifest) => facts.put("manifest", &Raw::from_text(manifest.document())),
            Err(cause) => facts.put("manifest_error", &cause),
        };
    }
}

fn describe_checkout(turn: &TurnContext, top: &Path, facts: &mut Object) -> Result<(), String> {
    let mut git = git::find(turn.session().gate().into(), || Origin::Operator("session"), top)?;
    git.timeout = GIT_TIMEOUT;
    for (name, value) in [("GIT_OPTIONAL_LOCKS", "0"), ("GIT_ALLOW_PROTOCOL", "none")] {
        git.environment.push((name.into(), value.into()));
    }
    let cancel = &turn.agent.cancel;
    if may_name_filters(top) {
        facts.put("head", &git.run(&["rev-parse", "HEAD"], cancel)?);
        return Err(
            "the repository's settings may name filters, which `git status` would run".into()
        );
    }
    let status = git.run(&Vec::from_iter(STATUS.split(' ')), cancel)?;
    let header = |name| status.lines().find_map(|line| line.strip_prefix(name));
    facts.put("head", &header("# branch.oid ").filter(|id| *id != "(initial)"));
    facts.put("branch", &header("# branch.head "));
    facts.put("dirty", &status.lines().any(|line| !line.starts_with('#')));
    Ok(())
}

/// A command or an untrusted archive may have written the repository's own settings.
fn may_name_filters(top: &Path) -> bool {
    let text = |path: &Path| {
        String::from_utf8_lossy(&read_limited(path, usize::MAX >> 1).unwrap_or_default())
            .into_owned()
    };
    let own = git_folder(top).unwrap_or_default();
    let common = own.join(text(&own.join("commondir")).trim_end());
    let settings =
        (text(&common.join("config")) + &text(&own.join("config.worktree"))).to_lowercase();
    ["[filter", "[include"].iter().any(|section| settings.contains(section))
}
