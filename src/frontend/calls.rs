//! A tool call as clients show it: what it is called, and what kind of thing it does.
// Each protocol shows only a part of this, and a build may leave protocols out.
#![allow(dead_code)]

use crate::message::{Call, Detail, Outcome};
use crate::tools::label;

/// A call's tool under its own name, whatever spelling the model used, and what the call is about.
pub struct CallTitle {
    pub tool: String,
    /// The path, the command or the pattern. It is empty for a tool that is not Treadle's own.
    pub subject: String,
}

#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CallKind {
    Read,
    Edit,
    Search,
    Execute,
    Fetch,
    Think,
    Other,
}

impl CallTitle {
    pub fn of(call: &Call) -> Self {
        let summary = label(call);
        Self { tool: summary.tool, subject: summary.subject }
    }

    /// Says whether the tool keeps a plan or a goal, and so answers with JSON.
    pub fn is_planning(&self) -> bool {
        self.tool.ends_with("_plan") || self.tool.ends_with("_goal")
    }

    pub fn kind(&self) -> CallKind {
        match self.tool.as_str() {
            "read" | "skill" | "memory_read" => CallKind::Read,
            "write" | "edit" | "apply_patch" => CallKind::Edit,
            "grep" | "find" | "ls" | "memory_list" | "memory_recall" => CallKind::Search,
            "shell" | "job" => CallKind::Execute,
            "web_fetch" | "web_search" => CallKind::Fetch,
            "update_plan" | "propose_plan" => CallKind::Think,
            _ => CallKind::Other,
        }
    }
}

pub fn diff_of(outcome: &Outcome) -> Option<&str> {
    if let Some(Detail::Changed { diff, .. }) = &outcome.detail { Some(diff) } else { None }
}
