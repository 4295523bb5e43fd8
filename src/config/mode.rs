//! Defines how much the agent may do: the approval mode and the sandbox's level.

use super::keys::{name_of, one_of};
use crate::base::json::Node;
use serde::{Deserialize, Serialize};

/// Says how much runs without asking. The modes are ordered from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Mode {
    /// Only what changes nothing runs.
    Plan,
    /// Edits and commands need approval.
    Manual,
    /// Commands need approval.
    AutoEdit,
    /// Commands need approval unless they only read.
    Auto,
    FullAccess,
}

impl Mode {
    const NAMES: [(&str, Self); 7] = [
        ("plan", Self::Plan),
        ("manual", Self::Manual),
        ("auto-edit", Self::AutoEdit),
        ("auto", Self::Auto),
        ("full-access", Self::FullAccess),
        ("read-only", Self::Manual),
        ("full-auto", Self::FullAccess),
    ];

    pub(crate) fn parse(name: &str) -> Result<Self, String> {
        one_of(name, &Self::NAMES)
    }

    pub(crate) fn name(self) -> &'static str {
        name_of(self, &Self::NAMES)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sandbox {
    #[default]
    Off,
    WorkspaceWrite,
    ReadOnly,
    /// Credentials are hidden too.
    Strict,
    StrictReadOnly,
}

impl Sandbox {
    const NAMES: [(&str, Self); 6] = [
        ("off", Self::Off),
        ("workspace-write", Self::WorkspaceWrite),
        ("read-only", Self::ReadOnly),
        ("strict", Self::Strict),
        ("strict-read-only", Self::StrictReadOnly),
        ("full-access", Self::Off),
    ];

    /// Returns the level that `setting` gives. Plain "on" keeps a stricter level that is set.
    pub fn with(self, setting: &Node) -> Result<Self, String> {
        match setting.flag() {
            Some(true) => Ok(self.and(Self::WorkspaceWrite)),
            Some(false) => Ok(Self::Off),
            None => one_of(setting.to_text().trim(), &Self::NAMES),
        }
    }

    pub fn name(self) -> &'static str {
        name_of(self, &Self::NAMES)
    }

    pub fn is_read_only(self) -> bool {
        matches!(self, Self::ReadOnly | Self::StrictReadOnly)
    }

    pub fn is_strict(self) -> bool {
        matches!(self, Self::Strict | Self::StrictReadOnly)
    }

    /// Returns the level that confines as both do.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (level, Self::Off) | (Self::Off | Self::WorkspaceWrite, level) => level,
            (level, Self::WorkspaceWrite) => level,
            _ if self == other => self,
            _ => Self::StrictReadOnly,
        }
    }
}
