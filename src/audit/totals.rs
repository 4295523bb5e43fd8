//! Adds up a session: its outcome, its cost and its changes to files.

use super::JournalRef;
use super::steps::{Step, for_each_step};
use super::timeline::ending;
use crate::base::text::one_line;
use crate::base::time::iso;
use crate::ext::checkpoints::undo_stack::Runs;
use crate::journal::record::Record;
use crate::journal::views::tree;
use crate::message::{Detail, FileChange, Usage, net_changes};
use crate::tools::label;

#[derive(Default)]
pub struct Totals {
    pub id: String,
    project: String,
    models: Vec<String>,
    span: [u64; 2],
    /// The ending is that of the last turn.
    pub ending: String,
    pub went_well: bool,
    /// The task is the first message, and the answer is the last reply.
    pub task: String,
    pub answer: String,
    check: Option<String>,
    is_tracked: bool,
    /// A command or a subagent ran in a turn that had no checkpoint.
    has_untracked: bool,
    calls: usize,
    denied: usize,
    pub usage: Usage,
    pub cost_usd: Option<f64>,
    /// Each reply has its tokens in, its tokens out and its cost.
    pub turns: Vec<[f64; 3]>,
    pub changes: Vec<FileChange>,
    /// Each subagent's journal is paired with the subagent's path.
    pub agents: Vec<(String, JournalRef)>,
}

impl Totals {
    /// Adds up as much of the journal as can be read. Usage and calls include the subagents'.
    pub fn of(journal: &JournalRef) -> Self {
        let mut totals = Self::default();
        let mut runs = Runs::with_changes();
        totals.read(journal, Self::take);
        for at in 0.. {
            let Some((_, agent)) = totals.agents.get(at).cloned() else { break };
            totals.read(&agent, Self::count);
        }
        let _ = tree::walk(&journal.store, &journal.id, &mut |line| runs.take(line));
        for run in &runs.in_effect {
            net_changes(&mut totals.changes, &run.files());
        }
        totals.changes.retain(|change| change.before != change.after);
        totals
    }

    fn read(&mut self, journal: &JournalRef, take: fn(&mut Self, &Step)) {
        let _ = for_each_step(journal, &mut |step| {
            take(self, &step);
            if let Record::Agent(run) = &step.record
                && self.agents.iter().all(|(_, agent)| agent.id != run.session)
                && let Ok(agent) = journal.agent(&run.session)
            {
                self.agents.push((run.path.clone(), agent));
            }
            Ok(())
        });
    }

    pub fn spend(&mut self, usage: Usage, cost_usd: Option<f64>) {
        self.usage.add(usage);
        self.cost_usd = cost_usd.map(|usd| usd + self.cost_usd.unwrap_or(0.0)).or(self.cost_usd);
    }

    /// Counts a step's calls and usage, which is all that a subagent's step adds.
    fn count(&mut self, step: &Step) {
        self.calls += step.calls.len();
        self.denied += step.calls.iter().filter(|call| call.is_denied()).count();
        if let Some(reply) = step.reply() {
            self.spend(reply.usage, reply.cost_usd);
        }
    }

    /// Adds a step of the session's own.
    pub fn take(&mut self, step: &Step) {
        self.count(step);
        self.span = [if step.seq == 1 { step.at } else { self.span[0] }, step.at];
        for entry in &step.calls {
            let Some(outcome) = &entry.outcome else { continue };
            self.has_untracked |=
                !self.is_tracked && matches!(outcome.detail, Some(Detail::Ran { .. }));
            if entry.is_check() {
                let verdict = if outcome.is_error { "failed" } else { "passed" };
                self.check = Some(format!("`{}` {verdict}", label(&entry.call).subject));
            }
        }
        match &step.record {
            Record::Checkpoint { .. } => self.is_tracked = true,
            Record::Agent(_) => self.has_untracked |= !self.is_tracked,
            Record::Session { id, project, .. } => {
                self.id.clone_from(id);
                self.project.clone_from(project);
            }
            Record::Fork { id, .. } => self.id.clone_from(id),
            Record::Settings(settings) => {
                let name = format!("{}/{}", settings.model.provider, settings.model.id);
                if !self.models.contains(&name) {
                    self.models.push(name);
                }
            }
            Record::User(message) => {
                self.ending = "no end is recorded".into();
                self.went_well = false;
                if self.task.is_empty() && !message.automatic {
                    self.task = one_line(&message.shown(), 300);
                }
            }
            Record::End { outcome, error, .. } => {
                self.ending = ending(outcome, error);
                self.went_well = outcome == "done";
                self.is_tracked = false;
            }
            Record::Reply(reply) | Record::Aside(reply) => {
                let [input, output] = [reply.usage.input, reply.usage.output]
                    .map(|tokens| tokens.unwrap_or(0) as f64);
                self.turns.push([input, output, reply.cost_usd.unwrap_or(0.0)]);
                if matches!(step.record, Record::Reply(_)) {
                    self.answer = one_line(&reply.text(), 300);
                }
            }
            _ => {}
        }
    }

    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let tokens = |count: Option<u64>| count.map_or("?".into(), |count| count.to_string());
        let seconds = self.span[1].saturating_sub(self.span[0]) as f64 / 1000.0;
        let used = format!("{} in, {} out", tokens(self.usage.input), tokens(self.usage.output));
        let mut facts = vec![
            ("Session", self.id.clone()),
            ("Project", self.project.clone()),
            ("Model", self.models.join(", ")),
            ("Began", format!("{}, and took {seconds:.1} s", iso(self.span[0]))),
            ("Outcome", self.ending.clone()),
            ("Calls", format!("{}, of which {} denied", self.calls, self.denied)),
            ("Tokens", used),
            ("Cost", self.cost_usd.map_or("no price is known".into(), |usd| format!("${usd:.4}"))),
        ];
        if let Some(check) = &self.check {
            facts.push(("Check", check.clone()));
        }
        if self.has_untracked {
            let gap = "files that commands changed are not listed; --track-changes finds them";
            facts.push(("Note", gap.into()));
        }
        facts
    }
}
