//! What a session has spent since it was opened, against its caps.

use super::goal;
use super::turn::{Turn, setup_failure};
use crate::api::{Ending, Kind, Summary};
use crate::base::lock;
use crate::config::model::Model;
use crate::journal::record::Record;
use crate::message::{Call, FileChange, Reply, Usage, estimate_tokens, net_changes};
use std::sync::Arc;

#[derive(Default)]
pub struct Spending {
    pub usd: f64,
    /// The subagents' share of it, which the session's own history does not know.
    pub agents_usd: f64,
    pub tokens: u64,
    /// What `tokens` was when the goal was last charged.
    pub charged: u64,
    pub turn: Tally,
    /// The advisory token limit acts once.
    token_limit_noted: bool,
}

/// What the running turn and its subagents have used and done.
#[derive(Default)]
pub struct Tally {
    usage: Usage,
    cost_usd: Option<f64>,
    pub denied: Vec<Arc<Call>>,
    changes: Vec<FileChange>,
}

impl Spending {
    pub fn take_uncharged(&mut self) -> u64 {
        self.tokens - std::mem::replace(&mut self.charged, self.tokens)
    }
}

impl Tally {
    pub fn note_changes(&mut self, files: &[FileChange]) {
        net_changes(&mut self.changes, files);
    }

    pub fn settle(mut self, summary: &mut Summary) {
        self.changes.retain(|change| change.before != change.after);
        (summary.usage, summary.cost_usd) = (self.usage, self.cost_usd);
        (summary.denied, summary.changes) = (self.denied, self.changes);
    }
}

impl Turn<'_> {
    pub(crate) fn require_price(&self, model: &Model) -> Result<(), Ending> {
        if self.link.config.settings.max_budget_usd.is_none() || model.price.is_some() {
            return Ok(());
        }
        Err(setup_failure(format!(
            "--max-budget-usd needs a price for {}/{}, and none is known; give one with --price INPUT,OUTPUT (dollars for a million tokens) or under `models` in the config",
            model.provider, model.id
        )))
    }

    /// Counts a reply, whole or not, and returns its cost if the model has a price.
    pub(crate) fn spend(
        &mut self,
        model: &Model,
        reply: &Reply,
        request_tokens: u64,
    ) -> Option<f64> {
        // A provider that reports no usage must not make a cap meaningless.
        let guess = Usage {
            input: Some(request_tokens),
            output: Some(estimate_tokens(reply.bytes())),
            ..Usage::default()
        };
        let billed = if reply.blocks.is_empty() {
            reply.usage
        } else {
            reply.usage.merge(guess, |reported, _| reported)
        };
        let cost = model.price.map(|price| price.of(&billed));
        let mut spending = lock(&self.link.shared.spending);
        spending.usd += cost.unwrap_or(0.0);
        spending.agents_usd += cost.filter(|_| !self.link.role.is_main()).unwrap_or(0.0);
        spending.tokens = spending.tokens.saturating_add(billed.total().unwrap_or(0));
        let turn = &mut spending.turn;
        turn.usage.add(reply.usage);
        turn.cost_usd = cost.map(|cost| cost + turn.cost_usd.unwrap_or(0.0)).or(turn.cost_usd);
        cost
    }

    pub(crate) fn check_budget(&self) -> Result<(), Ending> {
        let spent = lock(&self.link.shared.spending).usd;
        match self.link.config.settings.max_budget_usd {
            Some(cap) if spent > 0.0 && spent >= cap => Err(Ending::OverBudget),
            // Their leader may be waiting for them, and would notice too late.
            _ if self.link.role.agent().is_some() && goal::is_overdrawn(self.link) => {
                Err(Ending::OverBudget)
            }
            _ => Ok(()),
        }
    }

    /// True, once, when the session has passed its token limit.
    pub(crate) fn note_token_limit(&mut self) -> Result<bool, Ending> {
        let (limit, mut spending) =
            (self.link.config.settings.max_session_tokens, lock(&self.link.shared.spending));
        if limit == 0
            || !self.link.role.is_main()
            || spending.tokens <= limit
            || std::mem::replace(&mut spending.token_limit_noted, true)
        {
            return Ok(false);
        }
        let text = format!(
            "the session has used {} tokens, past its limit of {limit}; the context is compacted and the run goes on",
            spending.tokens
        );
        drop(spending);
        self.record(Record::Note { text: text.clone() })?;
        self.link.emit(Kind::Notice(text));
        Ok(true)
    }
}
