//! Counts what a session has spent since it was opened. Its subagents add to the same account.

use crate::api::Summary;
use crate::config::model::Model;
use crate::message::{Call, FileChange, Reply, Usage, estimate_tokens};
use std::sync::Arc;

#[derive(Default)]
pub struct Spending {
    pub usd: f64,
    /// The subagents' share of the cost, which the session's own history does not know.
    pub agents_usd: f64,
    pub tokens: u64,
    pub turn: TurnUsage,
    /// The advisory token limit acts only once.
    has_passed_limit: bool,
}

/// Counts what the running turn and its subagents have used and done.
#[derive(Default)]
pub struct TurnUsage {
    usage: Usage,
    cost_usd: Option<f64>,
    pub denied: Vec<Arc<Call>>,
    pub(super) changes: Vec<FileChange>,
    /// A call has run that may have changed files unseen.
    pub(super) has_unseen_effects: bool,
}

impl Spending {
    /// Counts a reply, whole or not, and returns its cost if that is known.
    pub(super) fn add(
        &mut self,
        reply: &Reply,
        request_tokens: u64,
        model: Option<&Model>,
        is_main: bool,
    ) -> Option<f64> {
        let mut billed = reply.usage;
        if !reply.blocks.is_empty() {
            // A provider that reports no usage must not make a cap meaningless.
            let output = Some(estimate_tokens(reply.bytes()));
            let guess = Usage { input: Some(request_tokens), output, ..Usage::default() };
            billed = billed.merge(guess, |reported, _| reported);
        }
        self.tokens = self.tokens.saturating_add(billed.total().unwrap_or(0));
        self.turn.usage.add(reply.usage);
        let reported = reply.cost_usd.filter(|_| reply.cost_is_reported);
        let cost = reported.or_else(|| model?.cost(&billed))?;
        self.usd += cost;
        if !is_main {
            self.agents_usd += cost;
        }
        *self.turn.cost_usd.get_or_insert(0.0) += cost;
        Some(cost)
    }

    /// Returns the tokens used, the first time that they are above a limit. 0 is no limit.
    pub(super) fn newly_past(&mut self, limit: u64) -> Option<u64> {
        if limit == 0 || self.tokens <= limit || self.has_passed_limit {
            return None;
        }
        self.has_passed_limit = true;
        Some(self.tokens)
    }
}

impl TurnUsage {
    pub(super) fn move_into(mut self, summary: &mut Summary) {
        self.changes.retain(|change| change.before != change.after);
        summary.usage = self.usage;
        summary.cost_usd = self.cost_usd;
        summary.denied = self.denied;
        summary.changes = self.changes;
        summary.has_unseen_effects = self.has_unseen_effects;
    }
}
