//! What clients may read of an open session, even while a turn is running.

use super::Profile;
use crate::journal::views::history::ContextUsage;
use crate::journal::views::payloads::{AgentRun, Goal, Plan};
use crate::journal::views::transcript::{Transcript, Window};
use crate::journal::views::tree::TreeNode;
use crate::message::Usage;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Unless its comment names another answer, a view is answered with the [`ViewResult`] of its name.
pub enum View {
    /// This view is answered with `Answer::Profile`. It can first wait until each MCP server is
    /// connected or has failed.
    Profile {
        await_servers: bool,
    },
    /// This view is answered with `Answer::Page`.
    Transcript(Window),
    Goal,
    PendingPlan,
    Agents,
    /// Reads the transcript of the subagent with this path.
    Agent(String),
    Tree,
    Context,
    Setup,
    Providers,
    Diff,
    Spending,
    Jobs,
    /// Fails unless the file can be attached to a message.
    CheckImage(String),
}

pub enum ViewResult {
    Goal(Option<Goal>),
    PendingPlan(Option<Arc<Plan>>),
    Agents(Vec<AgentRun>),
    Agent {
        path: String,
        transcript: Result<Transcript, String>,
    },
    Tree(Vec<TreeNode>),
    /// The usage counts the next request, which a pin or a goal changes before any is sent.
    Context {
        usage: ContextUsage,
        breakdown: Result<Breakdown, String>,
    },
    Setup(Box<Setup>),
    Providers(Vec<ProviderStatus>),
    /// The diff holds the files that the session's edits have changed, as they are now.
    Diff {
        diff: String,
        commands_ran: bool,
    },
    /// The usage is that of the session's own model. The cost includes the subagents.
    Spending {
        usage: Usage,
        agent_tokens: u64,
        cost_usd: f64,
    },
    Jobs(Vec<String>),
    CheckImage(String),
}

/// How a session is set up on this machine.
pub struct Setup {
    pub profile: Profile,
    /// The model's provider has a key.
    pub has_key: bool,
    /// What a sandbox cannot stop here, or why there can be none.
    pub sandbox_gaps: Result<Vec<&'static str>, String>,
    pub shell: &'static Path,
    pub journal: JournalStatus,
}

pub enum JournalStatus {
    Saved(PathBuf),
    /// The journal is written with the session's first record.
    Empty,
    Ephemeral,
}

pub struct ProviderStatus {
    pub name: String,
    pub has_key: bool,
    pub needs_key: bool,
    pub is_in_force: bool,
}

/// Estimates, in tokens, of what the next request would hold.
pub struct Breakdown {
    /// Each section of the system prompt, by its source.
    pub sections: Vec<(String, u64)>,
    pub tools: u64,
    pub messages: u64,
    pub window: Option<u64>,
    /// The size at which the context is compacted.
    pub limit: Option<u64>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SectionKind {
    /// The section is an instruction file, and its source is that file's path.
    File,
    Skill,
    Other,
}

impl Breakdown {
    pub fn total(&self) -> u64 {
        self.sections.iter().map(|(_, tokens)| tokens).sum::<u64>() + self.tools + self.messages
    }

    pub fn sections_of(&self, kind: SectionKind) -> impl Iterator<Item = &(String, u64)> {
        self.sections.iter().filter(move |(source, _)| SectionKind::of(source) == kind)
    }
}

impl SectionKind {
    /// A source is the name under which the journal keeps a section.
    fn of(source: &str) -> Self {
        if Path::new(source).is_absolute() {
            Self::File
        } else if source == "skills" || source.starts_with("pinned skill ") {
            Self::Skill
        } else {
            Self::Other
        }
    }
}
