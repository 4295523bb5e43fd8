//! Adds up a session: its outcome, its cost, what it read and changed, and whom it reached.

use super::JournalRef;
use super::steps::{CallRecord, Step, for_each_step};
use super::timeline::{ending, sandbox};
use crate::base::json::{Node, Raw};
use crate::config::Sandbox;
use crate::ext::checkpoints::undo_stack::Runs;
use crate::journal::record::{Record, RecordedEffect, RequestSettings};
use crate::journal::views::listing::skim;
use crate::journal::views::observed::Act;
use crate::journal::views::tree;
use crate::message::{Detail, FileChange, Usage, net_changes};
use crate::tools::label;
use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::ops::ControlFlow;

#[derive(Default)]
pub struct Totals {
    pub id: String,
    pub project: String,
    pub models: Vec<String>,
    pub span: [u64; 2],
    /// The outcome, its ending in words, the exit code and the rollback are those of the last turn.
    pub outcome: String,
    pub ending: String,
    pub exit_code: Option<u8>,
    pub taken_back: Option<String>,
    is_rolled_back: bool,
    /// A line is broken, so nothing after it is known.
    pub is_damaged: bool,
    /// The task is the first message, and the answer is the last reply.
    pub task: String,
    pub answer: String,
    pub check: String,
    pub sandboxes: Vec<String>,
    is_confined: bool,
    is_offline: bool,
    pub failed_turns: usize,
    /// These lines say who ran the session, on what, and from which commit.
    pub origins: Vec<(&'static str, String)>,
    is_tracked: bool,
    /// A command or a subagent ran in a turn that had no checkpoint.
    pub has_untracked: bool,
    pub calls: usize,
    pub denied: usize,
    pub failed_commands: usize,
    pub escalated: usize,
    pub unobserved: usize,
    pub usage: Usage,
    pub cost_usd: Option<f64>,
    /// Each reply has its tokens in, its tokens out and its cost.
    pub turns: Vec<[f64; 3]>,
    provider: String,
    /// Each provider has its number of requests, and their bytes.
    pub sent: Vec<(String, usize, usize)>,
    pub reached: BTreeSet<String>,
    /// Commands reached these addresses on this machine, which need not have been their own.
    pub local: BTreeSet<String>,
    pub refused: BTreeSet<String>,
    pub read: BTreeSet<String>,
    /// Commands were seen to write or remove these files of the project.
    pub written: BTreeSet<String>,
    /// These files were changed at some point, even if that was taken back.
    pub touched: BTreeSet<String>,
    /// Of those, commands removed or moved these, with all below them.
    pub removed: BTreeSet<String>,
    /// A command did more than its record lists.
    pub has_omissions: bool,
    pub changes: Vec<FileChange>,
    /// Each subagent's journal is paired with the subagent's path.
    pub agents: Vec<(String, JournalRef)>,
}

type Take = fn(&mut Totals, &Step);

fn add_new<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

impl Totals {
    /// Adds up as much of the journal as can be read. Usage and calls include the subagents'.
    pub fn of(journal: &JournalRef) -> Self {
        let mut totals = Self::with_subagents(journal, Self::read);
        let mut runs = Runs::with_changes();
        let _ = tree::walk(&journal.store, &journal.id, &mut |line| runs.take(line));
        for run in &runs.in_effect {
            net_changes(&mut totals.changes, &run.files());
        }
        totals.changes.retain(|change| change.before != change.after);
        if totals.is_damaged {
            totals.ending = "unknown, since a line of the journal is broken".into();
        } else if totals.outcome == "done" && totals.has_failed() {
            totals.ending = "the model finished, but the run failed".into();
        }
        totals.sandboxes.dedup();
        totals
    }

    /// Finds the outcome, the usage and the touched files quickly, without checking the journal.
    pub fn skimmed(journal: &JournalRef) -> Self {
        Self::with_subagents(journal, Self::skim)
    }

    fn with_subagents(journal: &JournalRef, read: fn(&mut Self, &JournalRef, Take)) -> Self {
        let mut totals = Self::default();
        read(&mut totals, journal, Self::take);
        for at in 0.. {
            let Some((_, agent)) = totals.agents.get(at).cloned() else { break };
            read(&mut totals, &agent, Self::count);
        }
        totals
    }

    fn read(&mut self, journal: &JournalRef, take: Take) {
        let read = for_each_step(journal, &mut |step| {
            take(self, &step);
            self.note_agent(journal, &step.record);
            Ok(())
        });
        self.is_damaged |= read.is_err() && journal.store.path(&journal.id).exists();
    }

    fn skim(&mut self, journal: &JournalRef, take: Take) {
        let blobs = journal.store.blobs();
        let _ = skim(&journal.store, &journal.id, &mut |line| {
            let is_idle = ["settings", "request", "permission"].contains(&line.kind)
                || (line.kind == "result" && !line.may_hold("\"observed\""));
            if !is_idle && let Ok(record) = line.record(&blobs) {
                self.note_agent(journal, &record);
                take(
                    self,
                    &Step { seq: line.seq, at: line.at, began: 0, record, calls: Vec::new() },
                );
            }
            ControlFlow::Continue(())
        });
    }

    fn note_agent(&mut self, journal: &JournalRef, record: &Record) {
        if let Record::Agent(run) = record
            && self.agents.iter().all(|(_, agent)| agent.id != run.session)
            && let Ok(agent) = journal.agent(&run.session)
        {
            self.agents.push((run.path.clone(), agent));
        }
    }

    /// Says whether the last turn failed. A journal of 0.1.0 has no exit code to go by.
    pub fn has_failed(&self) -> bool {
        let ended_well = ["", "done", "over_budget"].contains(&&*self.outcome);
        self.exit_code.map_or(!ended_well || self.is_rolled_back, |code| code != 0)
    }

    pub fn spend(&mut self, usage: Usage, cost_usd: Option<f64>) {
        self.usage.add(usage);
        self.cost_usd = cost_usd.map(|usd| usd + self.cost_usd.unwrap_or(0.0)).or(self.cost_usd);
    }

    /// Counts what a step did, which is all that a subagent's step adds.
    fn count(&mut self, step: &Step) {
        for entry in &step.calls {
            self.count_call(entry);
        }
        match &step.record {
            Record::Reply(reply) | Record::Aside(reply) => self.spend(reply.usage, reply.cost_usd),
            Record::Settings(settings) => {
                let model = &settings.model;
                self.provider = format!("{} ({})", model.base_url, model.provider);
                self.is_confined = settings.sandbox != Sandbox::Off;
                self.is_offline = settings.network.as_ref().is_some_and(Vec::is_empty);
            }
            Record::Request { bytes, .. } => {
                if self.sent.last().is_none_or(|it| it.0 != self.provider) {
                    let earlier = self.sent.extract_if(.., |it| it.0 == self.provider).next();
                    self.sent.push(earlier.unwrap_or((self.provider.clone(), 0, 0)));
                }
                if let Some((_, requests, sent)) = self.sent.last_mut() {
                    *requests += 1;
                    *sent = sent.saturating_add(*bytes);
                }
            }
            Record::Effect { origin, what: RecordedEffect::Fetch { address } }
                if address != "://" =>
            {
                self.reached.insert(format!("{address} (for {origin})"));
            }
            Record::User(message) => {
                self.read.extend([&message.files[..], &message.images].concat())
            }
            Record::Intent { files, .. } | Record::Touched { files, .. } => {
                self.touched.extend(files.iter().map(|it| it.path.clone()))
            }
            Record::Changes { files, .. } => {
                self.touched.extend(files.iter().filter_map(|it| Some(it.of_file()?.path)))
            }
            Record::Result(result) | Record::SideResult(result) => {
                self.count_observed(result.outcome.observed.as_ref())
            }
            Record::Observed { observed, .. } => self.count_observed(Some(observed)),
            _ => {}
        }
    }

    fn count_call(&mut self, entry: &CallRecord) {
        self.calls += 1;
        self.denied += usize::from(entry.is_denied());
        let call = label(&entry.call);
        if matches!(entry.decision, Some((true, _))) {
            if ["web_fetch", "web_search"].contains(&&*call.tool) {
                self.reached.insert(format!("{} ({})", call.subject, call.tool));
            } else if let Some((server, _)) =
                call.tool.strip_prefix("mcp__").and_then(|it| it.split_once("__"))
            {
                self.reached.insert(format!("the MCP server {server}"));
            }
        }
        let Some(outcome) = &entry.outcome else {
            self.unobserved += usize::from(call.tool == "shell" && entry.decision.is_some());
            return;
        };
        self.count_observed(outcome.observed.as_ref());
        match &outcome.detail {
            Some(Detail::Read { path, .. }) => drop(self.read.insert(path.clone())),
            Some(Detail::Ran { .. }) => {
                let escalates = Node::parse(&entry.call.arguments)
                    .is_ok_and(|it| it["escalate"].flag() == Some(true));
                self.escalated += usize::from(escalates && self.is_confined);
                self.failed_commands += usize::from(outcome.is_error);
                self.unobserved += usize::from(outcome.observed.is_none());
                self.has_untracked |= !self.is_tracked;
            }
            _ => {}
        }
    }

    fn count_observed(&mut self, observed: Option<&Raw>) {
        let observed = observed.map(Raw::node).unwrap_or_default();
        let is_local = |address: &str| {
            address.starts_with(['/', '@'])
                || address.parse::<SocketAddr>().is_ok_and(|it| it.ip().is_loopback())
        };
        for (name, act) in Act::NAMES {
            self.has_omissions |= !observed[&*format!("{name}_omitted")].is_null();
            for subject in observed[name].items().iter().map(Node::str) {
                let is_in_project = !subject.starts_with('/') && !subject.starts_with(".git/");
                match act {
                    Act::Reached if !is_local(subject) => {
                        self.reached.insert(format!("{subject} (by a command)"))
                    }
                    Act::Reached if !self.is_offline => self.local.insert(subject.into()),
                    Act::RefusedWrite | Act::RefusedAddress => self.refused.insert(subject.into()),
                    Act::Wrote | Act::Removed if is_in_project => {
                        if act == Act::Removed {
                            self.removed.insert(subject.into());
                        }
                        self.touched.insert(subject.into());
                        self.written.insert(subject.into())
                    }
                    _ => continue,
                };
            }
        }
    }

    /// Adds a step of the session's own.
    pub fn take(&mut self, step: &Step) {
        self.count(step);
        self.span = [if step.seq == 1 { step.at } else { self.span[0] }, step.at];
        for entry in step.calls.iter().filter(|entry| entry.is_check()) {
            let Some(outcome) = &entry.outcome else { continue };
            let verdict = if outcome.is_error { "failed" } else { "passed" };
            self.check = format!("`{}` {verdict}", label(&entry.call).subject);
        }
        match &step.record {
            Record::Checkpoint { .. } => self.is_tracked = true,
            Record::Agent(_) => self.has_untracked |= !self.is_tracked,
            Record::Session { id, project, .. } => {
                self.id.clone_from(id);
                self.project.clone_from(project);
            }
            Record::Fork { id, .. } => self.id.clone_from(id),
            Record::Settings(settings) => self.take_settings(settings),
            Record::Guards(guards) => self.sandboxes.push(sandbox(guards.sandbox, &guards.network)),
            Record::User(message) => {
                self.failed_turns += usize::from(self.outcome != "unfinished" && self.has_failed());
                self.outcome = "unfinished".into();
                self.ending = "no end is recorded".into();
                self.exit_code = None;
                self.taken_back = None;
                self.is_rolled_back = false;
                if self.task.is_empty() && !message.automatic {
                    self.task = message.shown();
                }
            }
            Record::End { outcome, error, exit_code, .. } => {
                self.outcome.clone_from(outcome);
                self.ending = ending(outcome, error);
                self.exit_code = *exit_code;
                self.is_tracked = false;
            }
            Record::Exit { code } => self.exit_code = Some(*code),
            Record::Undone { by, not_restored, unfinished, .. } => {
                let is_whole = not_restored.is_empty() && !unfinished;
                self.taken_back =
                    Some(format!("rolled back{} ({by})", if is_whole { "" } else { " in part" }));
                self.is_rolled_back = by == "atomic";
            }
            Record::Reply(reply) | Record::Aside(reply) => {
                let [input, output] = [reply.usage.input, reply.usage.output]
                    .map(|tokens| tokens.unwrap_or(0) as f64);
                self.turns.push([input, output, reply.cost_usd.unwrap_or(0.0)]);
                if matches!(step.record, Record::Reply(_)) {
                    self.answer = reply.text();
                }
            }
            _ => {}
        }
    }

    fn take_settings(&mut self, settings: &RequestSettings) {
        add_new(&mut self.models, format!("{}/{}", settings.model.provider, settings.model.id));
        self.sandboxes.push(sandbox(settings.sandbox, &settings.network));
        let facts = settings.facts.as_ref().map(Raw::node).unwrap_or_default();
        let git = &facts["git"];
        let tree = match git["dirty"].flag() {
            Some(dirty) => if dirty { ", with uncommitted changes" } else { ", clean" }.into(),
            None if git.is_null() => String::new(),
            None => format!(" (no more is known: {})", git["error"].str()),
        };
        let origins = [
            ("Run by", facts["account"].str().to_owned()),
            ("Build", format!("{} {}", settings.version, facts["build_id"].str())),
            ("Git", format!("{}{tree}", git["head"].str())),
            ("Manifest", facts["manifest"]["digest"].str().to_owned()),
        ];
        for origin in origins {
            add_new(&mut self.origins, origin);
        }
    }
}
