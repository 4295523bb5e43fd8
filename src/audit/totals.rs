//! What a session adds up to: its outcome, its cost and its changes to files.

use super::Subject;
use super::steps::{Scene, tell};
use super::timeline::ending;
use crate::base::text::one_line;
use crate::base::time::iso;
use crate::ext::checkpoints::undo_stack::Runs;
use crate::journal::record::Record;
use crate::message::{Detail, FileChange, Usage, net_changes};
use crate::tools::label;

#[derive(Default)]
pub struct Totals {
    pub id: String,
    project: String,
    models: Vec<String>,
    span: [u64; 2],
    /// Of the last turn.
    pub ending: String,
    pub went_well: bool,
    /// The first message, and the last reply.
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
    /// Tokens in and out, and the cost, of each reply.
    pub turns: Vec<[f64; 3]>,
    pub changes: Vec<FileChange>,
    /// Each with its path.
    pub agents: Vec<(String, Subject)>,
}

impl Totals {
    /// As far as the journal can be read. Usage and calls include the subagents'.
    pub fn of(subject: &Subject) -> Self {
        let (mut totals, mut runs) = (Self::default(), Runs::default());
        totals.read(subject, Self::take);
        for at in 0.. {
            let Some((_, agent)) = totals.agents.get(at).cloned() else { break };
            totals.read(&agent, Self::count);
        }
        let _ = subject.store.walk(&subject.id, &mut |line| runs.take(line.seq, line.record));
        runs.standing.iter().for_each(|run| net_changes(&mut totals.changes, &run.files()));
        totals.changes.retain(|it| it.before != it.after);
        totals
    }

    fn read(&mut self, subject: &Subject, take: fn(&mut Self, &Scene)) {
        let _ = tell(subject, &mut |scene| {
            take(self, &scene);
            if let Record::Agent(run) = &scene.record
                && self.agents.iter().all(|(_, it)| it.id != run.session)
            {
                self.agents.extend(subject.agent(&run.session).map(|it| (run.path.clone(), it)));
            }
            Ok(())
        });
    }

    pub fn spend(&mut self, usage: Usage, cost_usd: Option<f64>) {
        self.usage.add(usage);
        self.cost_usd = cost_usd.map(|usd| usd + self.cost_usd.unwrap_or(0.0)).or(self.cost_usd);
    }

    /// Takes a scene of a subagent's.
    fn count(&mut self, scene: &Scene) {
        self.calls += scene.acts.len();
        self.denied += scene.acts.iter().filter(|it| it.is_denied()).count();
        if let Some(reply) = scene.reply() {
            self.spend(reply.usage, reply.cost_usd);
        }
    }

    /// Takes a scene of the session's own.
    pub fn take(&mut self, scene: &Scene) {
        self.count(scene);
        self.span = [if scene.seq == 1 { scene.at } else { self.span[0] }, scene.at];
        for act in &scene.acts {
            let Some(outcome) = &act.outcome else { continue };
            self.has_untracked |=
                !self.is_tracked && matches!(outcome.detail, Some(Detail::Ran { .. }));
            if act.is_check() {
                let verdict = if outcome.is_error { "failed" } else { "passed" };
                self.check = Some(format!("`{}` {verdict}", label(&act.call).subject));
            }
        }
        match &scene.record {
            Record::Checkpoint { .. } => self.is_tracked = true,
            Record::Agent(_) => self.has_untracked |= !self.is_tracked,
            Record::Session { id, project, .. } => {
                (self.id, self.project) = (id.clone(), project.clone())
            }
            Record::Fork { id, .. } => self.id.clone_from(id),
            Record::Settings(setup) => {
                let name = format!("{}/{}", setup.model.provider, setup.model.id);
                self.models.extend((!self.models.contains(&name)).then_some(name));
            }
            Record::User(message) => {
                (self.ending, self.went_well) = ("no end is recorded".into(), false);
                if self.task.is_empty() && !message.automatic {
                    self.task = one_line(&message.shown(), 300);
                }
            }
            Record::End { outcome, error, .. } => {
                (self.ending, self.went_well) = (ending(outcome, error), outcome == "done");
                self.is_tracked = false;
            }
            Record::Reply(reply) | Record::Aside(reply) => {
                let [input, output] =
                    [reply.usage.input, reply.usage.output].map(|it| it.unwrap_or(0) as f64);
                self.turns.push([input, output, reply.cost_usd.unwrap_or(0.0)]);
                if matches!(scene.record, Record::Reply(_)) {
                    self.answer = one_line(&reply.text(), 300);
                }
            }
            _ => {}
        }
    }

    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let tokens = |count: Option<u64>| count.map_or("?".into(), |it| it.to_string());
        let seconds = self.span[1].saturating_sub(self.span[0]) as f64 / 1000.0;
        let mut facts = vec![
            ("Session", self.id.clone()),
            ("Project", self.project.clone()),
            ("Model", self.models.join(", ")),
            ("Began", format!("{}, and took {seconds:.1} s", iso(self.span[0]))),
            ("Outcome", self.ending.clone()),
            ("Calls", format!("{}, of which {} denied", self.calls, self.denied)),
            (
                "Tokens",
                format!("{} in, {} out", tokens(self.usage.input), tokens(self.usage.output)),
            ),
            ("Cost", self.cost_usd.map_or("no price is known".into(), |usd| format!("${usd:.4}"))),
        ];
        facts.extend(self.check.clone().map(|it| ("Check", it)));
        let gap = "files that commands changed are not listed; --track-changes finds them";
        facts.extend(self.has_untracked.then(|| ("Note", gap.into())));
        facts
    }
}
