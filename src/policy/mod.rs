//! Decides whether a call may run. This layer only decides: it asks nobody and runs nothing. A deny holds
//! in every mode, and whatever is not known to be allowed asks.

pub mod assess;
pub mod expansion;
#[cfg(test)]
mod properties;
pub mod rules;
pub mod sandbox;
pub mod secrets;
pub mod shell;

use crate::base::url::Url;
use crate::config::Mode;
use crate::config::rule::{JOB, RuleKind, WEB_FETCH};
use crate::journal::record::DecidedBy;
use assess::{Assessment, Requirement};
use rules::{Access, Rules, escape};
use std::path::PathBuf;
use std::sync::Arc;

/// What a call would do, with its paths resolved.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Action {
    Read(PathBuf),
    Write(Vec<PathBuf>),
    /// `escalate` is the model's reason for leaving the sandbox. The command starts in `folder`,
    /// or else in the project's.
    Shell {
        command: String,
        escalate: Option<String>,
        folder: Option<PathBuf>,
    },
    Input(Box<JobInput>),
    /// A call that is neither on a path nor a command. `subject` is what to show of it.
    Other {
        tool: String,
        subject: String,
        class: EffectClass,
    },
}

/// Text to be typed on a job's terminal.
#[derive(Clone, Debug, PartialEq)]
pub struct JobInput {
    pub job: i32,
    /// The job was started by this command, in this folder.
    pub command: String,
    pub folder: PathBuf,
    pub is_confined: bool,
    /// This was typed earlier, and no Enter has followed it.
    pub begun: String,
    pub text: String,
}

/// How much care a call needs, where nothing more can be known of it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum EffectClass {
    /// It never asks.
    Free,
    /// It changes nothing, but reaches outside: it asks in plan and manual mode.
    Reads,
    /// It counts as a change to a file.
    Edits,
    /// It asks in every mode but full-access.
    Opaque,
    /// It acts on the world, and asks in every mode.
    Actuator,
    /// Its host decides. Only plan mode and rules stop it.
    Gated,
}

impl EffectClass {
    pub(crate) fn only_looks(self) -> bool {
        matches!(self, Self::Free | Self::Reads)
    }
}

#[derive(Debug)]
pub enum Verdict {
    Allow(DecidedBy),
    /// Whoever is asked is given this reason.
    Ask(String),
    Deny(DecidedBy),
}

/// An approval that lasts for the session.
#[derive(PartialEq)]
pub enum Grant {
    Tool(String),
    Exactly(Action),
}

pub struct Policy {
    pub mode: Mode,
    /// The allow, ask and deny rules are one snapshot, which a reload swaps whole.
    pub rules: Arc<Rules>,
    pub grants: Vec<Grant>,
    /// These allow rules came with approvals.
    pub granted: Vec<Rules>,
}

impl JobInput {
    /// Returns the lines as the program will get them.
    pub(crate) fn lines(&self) -> String {
        [&*self.begun, &self.text].concat()
    }
}

impl Action {
    /// Returns the host of the page that the action fetches.
    fn host(&self) -> Option<String> {
        match self {
            Self::Other { tool, subject, .. } if tool == WEB_FETCH => {
                Url::parse(subject).ok().map(|url| url.host)
            }
            _ => None,
        }
    }

    /// Returns the narrowest allow rules that cover this action.
    pub fn as_rules(&self) -> Vec<String> {
        let on_path = |tool: &str, path: &PathBuf| {
            let pattern = escape(&path.to_string_lossy()).replace(['{', '}'], "?");
            format!("{tool}(/{})", pattern.replace(',', r"\,"))
        };
        match self {
            Self::Read(path) => vec![on_path("read", path)],
            Self::Write(paths) => paths.iter().map(|path| on_path("edit", path)).collect(),
            Self::Shell { command, .. } => vec![format!("shell({})", escape(command.trim()))],
            Self::Input(_) => vec![JOB.into()],
            Self::Other { tool, .. } => {
                vec![self.host().map_or(tool.clone(), |host| format!("{tool}(domain:{host})"))]
            }
        }
    }
}

impl Policy {
    pub fn new(mode: Mode, rules: Arc<Rules>) -> Self {
        Self { mode, rules, grants: Vec::new(), granted: Vec::new() }
    }

    fn allowing<'a>(&'a self, call: &'a Assessment) -> impl Iterator<Item = &'a Rules> {
        [&*call.rules].into_iter().chain(&self.granted)
    }

    pub fn judge(&self, call: &Assessment) -> Verdict {
        let by_mode = DecidedBy::Mode(self.mode);
        if let Some(by) = &call.denied {
            return Verdict::Deny(by.clone());
        } else if self.mode == Mode::Plan && !call.only_reads() {
            return Verdict::Deny(by_mode);
        } else if let Some(reason) = &call.must_ask {
            return Verdict::Ask(reason.clone());
        } else if self.mode == Mode::FullAccess {
            return Verdict::Allow(by_mode);
        } else if let Some(by) = self.approved_before(call) {
            return Verdict::Allow(by);
        }
        let mut by = by_mode;
        let mut needs: Vec<_> = call.needs.iter().collect();
        let bare = Requirement::Run { words: Vec::new(), only_reads: true };
        // Even a command made only of frames is a command, and asks where commands do.
        if needs.is_empty() && matches!(call.action, Action::Shell { .. }) {
            needs.push(&bare);
        }
        for need in needs.into_iter().filter(|need| !self.mode_clears(need, call.confined)) {
            match self.allowing(call).find_map(|rules| Self::rule_for(rules, need, call)) {
                Some(rule) => by = rule,
                None => return Verdict::Ask(self.reason(need)),
            }
        }
        Verdict::Allow(by)
    }

    fn approved_before(&self, call: &Assessment) -> Option<DecidedBy> {
        let granted = self.grants.iter().find_map(|grant| match grant {
            // Whoever approved a whole tool did not have `.env` in mind.
            Grant::Tool(tool) if *tool == call.tool && !call.guards_content() => Some(tool.clone()),
            Grant::Exactly(action) if *action == call.action => Some(action.as_rules().join(", ")),
            _ => None,
        });
        granted.map(DecidedBy::Grant).or_else(|| {
            let Action::Shell { command, .. } = &call.action else { return None };
            self.allowing(call)
                .find_map(|rules| rules.on_whole_command(RuleKind::Allow, command))
                .map(Into::into)
        })
    }

    fn mode_clears(&self, need: &Requirement, confined: bool) -> bool {
        match need {
            Requirement::Secret(_) => false,
            Requirement::Other(EffectClass::Free | EffectClass::Gated) => true,
            Requirement::Edit(_) | Requirement::Other(EffectClass::Reads | EffectClass::Edits) => {
                self.mode >= Mode::AutoEdit
            }
            Requirement::Other(_) => false,
            Requirement::Run { only_reads: true, .. }
                if matches!(self.mode, Mode::Plan | Mode::Auto) =>
            {
                true
            }
            // In the sandbox a command can do no more than an edit can.
            Requirement::Run { .. }
            | Requirement::Redirect(_)
            | Requirement::Input
            | Requirement::Unknown => confined && self.mode >= Mode::AutoEdit,
        }
    }

    fn rule_for(rules: &Rules, need: &Requirement, call: &Assessment) -> Option<DecidedBy> {
        let on_tool = || rules.on_call(RuleKind::Allow, &call.tool, &call.action);
        let rule = match need {
            Requirement::Secret(path) => rules.allowing_secret(&call.tool, path),
            Requirement::Edit(path) | Requirement::Redirect(Some(path)) => {
                rules.on_path(RuleKind::Allow, &call.tool, Access::Write, path).or_else(on_tool)
            }
            Requirement::Run { words, .. } => rules.allowing_words(words).or_else(on_tool),
            Requirement::Input => on_tool().or_else(|| rules.on_tool(RuleKind::Allow, "shell")),
            Requirement::Redirect(None) | Requirement::Unknown | Requirement::Other(_) => on_tool(),
        };
        rule.map(Into::into)
    }

    fn reason(&self, need: &Requirement) -> String {
        let mode = self.mode.name();
        match need {
            Requirement::Secret(path) => {
                format!("{} may hold secrets", path.file_name().unwrap_or_default().display())
            }
            Requirement::Edit(_) => format!("changes ask in {mode} mode"),
            Requirement::Other(_) => format!("this tool asks in {mode} mode"),
            Requirement::Input => format!("typing to a program asks in {mode} mode"),
            Requirement::Redirect(_) => format!("a command that writes files asks in {mode} mode"),
            Requirement::Run { words, .. } => format!(
                "{} asks in {mode} mode",
                words.first().map_or("this command".into(), |word| format!("`{}`", word.text))
            ),
            Requirement::Unknown => {
                "part of the command cannot be understood without running it".into()
            }
        }
    }
}
