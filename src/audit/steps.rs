//! Reads a journal as steps: each reply with its calls, who allowed them, and their results.

use super::JournalRef;
use crate::journal::record::{DecidedBy, LastingGrant, Record};
use crate::journal::views::cursor::Cursor;
use crate::message::{Call, Outcome, Reply};
use std::collections::VecDeque;

/// A call that a crash left open holds back no more steps than this.
const MAX_HELD_BACK: usize = 256;

pub struct Step {
    pub seq: u64,
    pub at: u64,
    /// The request for a reply was made at this time.
    pub began: u64,
    /// The record is never a permission or a result, since those are folded into `calls`.
    pub record: Record,
    pub calls: Vec<CallRecord>,
}

#[derive(Default)]
pub struct CallRecord {
    pub call: Call,
    pub decision: Option<(bool, DecidedBy)>,
    who: Option<String>,
    /// The journal is broken before this call's story ends.
    pub is_cut_off: bool,
    /// The call needed approval for this reason.
    pub asked: Option<String>,
    /// Only these hunks were allowed.
    hunks: Option<Vec<String>>,
    /// The answer also allowed this for later calls.
    grant: Option<LastingGrant>,
    pub outcome: Option<Outcome>,
    pub began: u64,
    pub ended: u64,
}

impl Step {
    fn is_complete(&self) -> bool {
        self.calls.iter().all(|entry| entry.outcome.is_some())
    }

    pub fn reply(&self) -> Option<&Reply> {
        if let Record::Reply(reply) | Record::Aside(reply) = &self.record {
            Some(reply)
        } else {
            None
        }
    }
}

impl CallRecord {
    pub fn is_denied(&self) -> bool {
        matches!(self.decision, Some((false, _))) && !self.is_deferred()
    }

    pub fn is_deferred(&self) -> bool {
        matches!(&self.decision, Some((_, by)) if by.is_deferral())
    }

    pub fn is_check(&self) -> bool {
        matches!(&self.decision, Some((_, by)) if *by == DecidedBy::check())
    }

    pub fn permission(&self) -> String {
        let Some((allowed, by)) = &self.decision else {
            return if self.is_cut_off { "unknown" } else { "not run" }.into();
        };
        let verdict = match (allowed, &self.hunks) {
            (true, Some(hunks)) => format!("allowed in part ({})", hunks.join(", ")),
            (true, None) => "allowed".into(),
            _ if self.is_deferred() => "put off".into(),
            _ => "denied".into(),
        };
        let mut text = format!("{verdict} {}", by_whom(by));
        text.extend(self.who.as_ref().map(|who| format!(" ({who})")));
        if let Some(why) = &self.asked {
            text += &format!("; asked because {why}");
        }
        if let Some(LastingGrant { lasts, covers }) = &self.grant {
            text += &format!("; the approval lasts ({lasts}) and covers {}", covers.join(", "));
        }
        text
    }
}

pub fn by_whom(by: &DecidedBy) -> String {
    match by {
        DecidedBy::Mode(mode) => format!("by {} mode", mode.name()),
        DecidedBy::Rule { rule, source } => format!("by the rule {rule} ({source})"),
        DecidedBy::Hook(command) => format!("by the hook {command}"),
        DecidedBy::Guard(cause) | DecidedBy::Nobody(cause) => format!("({cause})"),
        DecidedBy::Grant(grant) => format!("by an earlier approval of {grant}"),
        DecidedBy::Client(client) => format!("by the user, through {client}"),
    }
}

/// Visits each step. If a line is damaged, the steps before it are visited and then it fails.
pub fn for_each_step(
    journal: &JournalRef,
    visit: &mut dyn FnMut(Step) -> Result<(), String>,
) -> Result<(), String> {
    let mut cursor = Cursor::open(&journal.store, &journal.id)?;
    let mut held = VecDeque::<Step>::new();
    let mut requested_at = 0;
    loop {
        let record = match cursor.take() {
            Ok(Some(record)) => record,
            end => {
                for mut step in held {
                    for entry in &mut step.calls {
                        entry.is_cut_off = end.is_err();
                    }
                    visit(step)?;
                }
                return end.map(drop);
            }
        };
        let seq = cursor.seq();
        let at = cursor.reader.at;
        if let Record::Request { .. } = record {
            requested_at = at;
        }
        let open = |call: &Call| CallRecord {
            call: call.clone(),
            began: at,
            ended: at,
            ..CallRecord::default()
        };
        match record {
            Record::Intent { .. } | Record::Asked { .. } => {}
            Record::Permission { call, allowed, by, who, asked, hunks, grant } => {
                if let Some(entry) = open_call(&mut held, &call) {
                    entry.decision = Some((allowed, by));
                    entry.who = who;
                    entry.asked = asked;
                    entry.began = at;
                    entry.ended = at;
                    entry.hunks = hunks;
                    entry.grant = grant;
                }
            }
            Record::Result(result) | Record::SideResult(result) => {
                if let Some(entry) = open_call(&mut held, &result.call) {
                    entry.outcome = Some(result.outcome);
                    entry.ended = at;
                }
            }
            record => {
                let (calls, began) = match &record {
                    Record::Reply(reply) => (reply.calls().map(open).collect(), requested_at),
                    Record::Aside(_) => (Vec::new(), requested_at),
                    Record::SideCall(call) => (vec![open(call)], at),
                    _ => (Vec::new(), at),
                };
                held.push_back(Step { seq, at, began, record, calls });
            }
        }
        while (held.len() > MAX_HELD_BACK || held.front().is_some_and(Step::is_complete))
            && let Some(step) = held.pop_front()
        {
            visit(step)?;
        }
    }
}

fn open_call<'a>(held: &'a mut VecDeque<Step>, id: &str) -> Option<&'a mut CallRecord> {
    let mut calls = held.iter_mut().rev().flat_map(|step| &mut step.calls);
    calls.find(|entry| entry.call.id == id && entry.outcome.is_none())
}
