//! What clients may read of an open session, even while a turn is running.

use crate::journal::views::transcript::Window;

pub enum View {
    /// Answered with [`Answer::Profile`]. It can first wait until each MCP server is connected or
    /// has failed.
    Profile { await_servers: bool },
    /// Answered with [`Answer::Page`].
    Transcript(Window),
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

impl Breakdown {
    pub fn total(&self) -> u64 {
        self.sections.iter().map(|(_, tokens)| tokens).sum::<u64>() + self.tools + self.messages
    }
}
