//! Runs git so that it reaches no other repository: none above its checkout, and no remote.

use crate::base::cancel::Cancel;
use crate::gate::effect::git::Git;
use crate::gate::effect::process::set_variable;
use crate::gate::{Gate, Origin};
use crate::tools::git;
use crate::workspace::ignore::Ignore;
use crate::workspace::repository_root;
use std::path::Path;
use std::sync::Arc;

#[derive(Clone)]
pub struct LocalGit {
    pub git: Git,
    /// This is never cancelled, unless a caller puts its own here.
    pub cancel: Cancel,
}

/// Returns the top of the checkout that holds a project, unless that ignores the whole project.
pub fn checkout_above(project: &Path) -> Option<&Path> {
    let is_ignored = || Ignore::above(project, project).hide_all_of(project);
    repository_root(project).filter(|top| *top == project || !is_ignored())
}

impl LocalGit {
    pub fn new(
        top: &Path,
        gate: &Arc<Gate>,
        origin: fn() -> Origin<'static>,
    ) -> Result<Self, String> {
        let mut git = git::find(gate.clone(), origin, top)?;
        let above = top.parent().unwrap_or(top).as_os_str();
        set_variable(&mut git.environment, "GIT_CEILING_DIRECTORIES", above);
        set_variable(&mut git.environment, "GIT_ALLOW_PROTOCOL", "none".as_ref());
        Ok(Self { git, cancel: Cancel::default() })
    }

    /// `command` is split at its spaces, and `operands` are passed as they are.
    pub fn run(&self, command: &str, operands: &[&str]) -> Result<String, String> {
        let args: Vec<_> = command.split(' ').chain(operands.iter().copied()).collect();
        self.git.run(&args, &self.cancel)
    }

    /// Runs nothing if there is no input.
    pub fn feed(&self, command: &str, input: &[u8]) -> Result<(), String> {
        if !input.is_empty() {
            self.git.feed(&Vec::from_iter(command.split(' ')), input.into(), &self.cancel)?;
        }
        Ok(())
    }
}
