//! Asks git for the state of the user's checkout, once for each opening of a session.

use super::context::TurnContext;
use crate::base::json::Object;
use crate::base::text::head;
use crate::gate::Origin;
use crate::sys::io::read_limited;
use crate::tools::git;
use crate::workspace::git_index::{common_folder, git_folder};
use crate::workspace::repository_root;
use std::path::Path;
use std::time::Duration;

const GIT_TIMEOUT: Duration = Duration::from_secs(10);
const STATUS: &str = "status --porcelain=v2 --branch --no-ahead-behind \
    --no-renames --untracked-files=normal --ignore-submodules=dirty";
const VARIABLES: [(&str, &str); 3] = [
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_ALLOW_PROTOCOL", "none"),
    ("GIT_CONFIG_PARAMETERS", "'core.quotePath=false'"),
];
const MAX_NAMED_FILES: usize = 20;

#[derive(Default)]
pub struct CheckoutState {
    head: Option<String>,
    branch: Option<String>,
    /// These are the first of the files with uncommitted changes, as `git status --short` has them.
    pub dirty: Vec<String>,
    pub dirty_count: usize,
    /// The rest is unknown, for this reason.
    pub error: Option<String>,
}

impl CheckoutState {
    /// Returns the state before the first turn since the session was opened, if there is a checkout.
    pub fn of<'a>(turn: &TurnContext<'a>) -> Option<&'a Self> {
        let top = repository_root(&turn.settings().project)?;
        Some(turn.session().shared.checkout.get_or_init(|| {
            let mut state = Self::default();
            state.error = state.ask_git(turn, top).err();
            state
        }))
    }

    fn ask_git(&mut self, turn: &TurnContext, top: &Path) -> Result<(), String> {
        let gate = turn.session().gate().into();
        let mut git = git::find(gate, || Origin::Operator("session"), &turn.settings().project)?;
        git.timeout = GIT_TIMEOUT;
        for (name, value) in VARIABLES {
            git.environment.push((name.into(), value.into()));
        }
        let cancel = &turn.agent.cancel;
        if may_name_filters(top) {
            self.head = Some(git.run(&["rev-parse", "HEAD"], cancel)?);
            return Err(
                "the repository's settings may name filters, which `git status` would run".into()
            );
        }
        for line in git.run(&Vec::from_iter(STATUS.split(' ')), cancel)?.lines() {
            let field = |number| line.splitn(number + 1, ' ').nth(number).unwrap_or_default();
            let (status, name) = match line.split(' ').next() {
                Some("1") => (head(field(1), 2), field(8)),
                Some("u") => ("UU", field(10)),
                Some("?") => ("??", field(1)),
                _ if field(1).starts_with("branch.oid ") && field(2) != "(initial)" => {
                    self.head = Some(field(2).into());
                    continue;
                }
                _ if field(1).starts_with("branch.head ") => {
                    self.branch = Some(field(2).into());
                    continue;
                }
                _ => continue,
            };
            self.dirty_count += 1;
            if self.dirty.len() < MAX_NAMED_FILES
                && turn.env.may_show("ls", &turn.settings().project.join(name), false)
            {
                self.dirty.push(format!("{} {name}", status.replace('.', "")));
            }
        }
        Ok(())
    }

    pub fn add_facts(&self, facts: &mut Object) {
        if let Some(error) = &self.error {
            facts.put_some("head", self.head.as_ref()).put("error", error);
        } else {
            facts.put("head", &self.head).put("branch", &self.branch);
            facts.put("dirty", &(self.dirty_count > 0));
        }
    }
}

/// A command or an untrusted archive may have written the repository's own settings.
fn may_name_filters(top: &Path) -> bool {
    let text = |path: &Path| {
        String::from_utf8_lossy(&read_limited(path, usize::MAX >> 1).unwrap_or_default())
            .into_owned()
    };
    let own = git_folder(top).unwrap_or_default();
    let common = common_folder(&own);
    let settings =
        (text(&common.join("config")) + &text(&own.join("config.worktree"))).to_lowercase();
    ["[filter", "[include"].iter().any(|section| settings.contains(section))
}
