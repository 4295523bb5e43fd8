//! A journal as what happened: each reply with its calls, who allowed them, and what came of them.

use super::Subject;
use crate::journal::cursor::Cursor;
use crate::journal::record::{DecidedBy, Record};
use crate::message::{Call, Outcome, Reply};
use std::collections::VecDeque;

/// A call that a crash left open holds back no more than this.
const MAX_HELD_BACK: usize = 256;

pub struct Scene {
    pub seq: u64,
    pub at: u64,
    /// When the request for a reply was made.
    pub began: u64,
    /// Never one that an act has taken in.
    pub record: Record,
    pub acts: Vec<Act>,
}

pub struct Act {
    pub call: Call,
    pub ruling: Option<(bool, DecidedBy)>,
    /// Why it had to be asked about.
    pub asked: Option<String>,
    /// Only these were allowed.
    hunks: Option<Vec<String>>,
    pub outcome: Option<Outcome>,
    pub began: u64,
    pub ended: u64,
}

impl Scene {
    pub fn reply(&self) -> Option<&Reply> {
        if let Record::Reply(reply) | Record::Aside(reply) = &self.record {
            Some(reply)
        } else {
            None
        }
    }
}

impl Act {
    pub fn is_denied(&self) -> bool {
        matches!(self.ruling, Some((false, _))) && !self.is_deferred()
    }

    pub fn is_deferred(&self) -> bool {
        matches!(&self.ruling, Some((_, DecidedBy::Nobody(why))) if why.starts_with("deferred"))
    }

    pub fn is_check(&self) -> bool {
        matches!(&self.ruling, Some((_, DecidedBy::Client(client))) if client == "--check")
    }

    pub fn permission(&self) -> String {
        let Some((allowed, by)) = &self.ruling else { return "not run".into() };
        let who = match by {
            DecidedBy::Mode(mode) => format!("by {} mode", mode.name()),
            DecidedBy::Rule { rule, source } => format!("by the rule {rule} ({source})"),
            DecidedBy::Hook(command) => format!("by the hook {command}"),
            DecidedBy::Guard(cause) | DecidedBy::Nobody(cause) => format!("({cause})"),
            DecidedBy::Grant(grant) => format!("by an earlier approval of {grant}"),
            DecidedBy::Client(client) => format!("by the user, through {client}"),
        };
        let asked = self.asked.as_ref().map(|why| format!("; asked because {why}"));
        let verdict = match (allowed, &self.hunks) {
            (true, Some(hunks)) => format!("allowed in part ({})", hunks.join(", ")),
            (true, None) => "allowed".into(),
            _ => if self.is_deferred() { "put off" } else { "denied" }.into(),
        };
        format!("{verdict} {who}{}", asked.unwrap_or_default())
    }
}

/// What comes before a damaged line is told, and then the damage is the error.
pub fn tell(
    subject: &Subject,
    visit: &mut dyn FnMut(Scene) -> Result<(), String>,
) -> Result<(), String> {
    let (mut tape, mut held, mut asked_at) =
        (Cursor::open(&subject.store, &subject.id)?, VecDeque::new(), 0);
    loop {
        let record = match tape.take() {
            Ok(Some(record)) => record,
            end => return held.into_iter().try_for_each(visit).and(end.map(drop)),
        };
        let (seq, at) = (tape.seq(), tape.reader.at);
        let open = |call: &Call| Act {
            call: call.clone(),
            ruling: None,
            asked: None,
            hunks: None,
            outcome: None,
            began: at,
            ended: at,
        };
        match record {
            Record::Request { .. } => asked_at = at,
            Record::Intent { .. } | Record::Asked { .. } => {}
            Record::Permission { call, allowed, by, asked, hunks } => {
                if let Some(act) = waiting(&mut held, &call) {
                    (act.ruling, act.asked, act.began, act.ended) =
                        (Some((allowed, by)), asked, at, at);
                    act.hunks = hunks;
                }
            }
            Record::Result(result) | Record::SideResult(result) => {
                if let Some(act) = waiting(&mut held, &result.call) {
                    (act.outcome, act.ended) = (Some(result.outcome), at);
                }
            }
            record => {
                let (acts, began) = match &record {
                    Record::Reply(reply) => (reply.calls().map(open).collect(), asked_at),
                    Record::Aside(_) => (Vec::new(), asked_at),
                    Record::SideCall(call) => (vec![open(call)], at),
                    _ => (Vec::new(), at),
                };
                held.push_back(Scene { seq, at, began, record, acts });
            }
        }
        while held.len() > MAX_HELD_BACK
            || held.front().is_some_and(|it| it.acts.iter().all(|act| act.outcome.is_some()))
        {
            held.pop_front().map_or(Ok(()), &mut *visit)?;
        }
    }
}

fn waiting<'a>(held: &'a mut VecDeque<Scene>, id: &str) -> Option<&'a mut Act> {
    held.iter_mut()
        .rev()
        .flat_map(|it| &mut it.acts)
        .find(|it| it.call.id == id && it.outcome.is_none())
}
