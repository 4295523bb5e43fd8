//! Subagents: each a turn on a thread of its own, with its own journal, under the session's one
//! policy and one budget. None outlives the turn that started it.

use super::calls::CallError;
use super::link::{Link, Role};
use super::queue::Inbox;
use super::session::Session;
use super::turn::{self, Turn, journal_failure};
use crate::agent::session::ResolvedConfig;
use crate::api::{Busy, Ending, Input, Kind, Summary};
use crate::base::cancel::Cancel;
use crate::base::text::{clip, head_and_tail, one_line};
use crate::base::{json, lock, now_ms, spawn};
use crate::journal::Journal;
use crate::journal::record::Record;
use crate::journal::views::session_state::{AgentRun, AgentState};
use crate::message::Call;
use crate::tools::order::{Brief, TeamOrder};
use crate::tools::{INTERRUPTED, label};
use crossbeam_channel::{at, never, select_biased};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const MAX_RUNNING: usize = 8;
const MAX_DEPTH: usize = 2;
const MAX_TASK_BYTES: usize = 4 << 10;
const MAX_RESULT_BYTES: usize = 24 << 10;
const PUSH_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Team {
    members: Vec<Member>,
    last_push: Option<Instant>,
}

/// A subagent that is running, or whose end its leader has not yet heard of.
struct Member {
    path: String,
    cancel: Cancel,
    inbox: Arc<Inbox>,
    thread: Option<JoinHandle<()>>,
    /// It is being stopped on purpose, and not by an interrupt.
    closed: bool,
    /// Its last record, once it has ended.
    ended: Option<AgentRun>,
}

pub fn may_spawn(role: &Role) -> bool {
    role.path().matches('/').count() <= MAX_DEPTH
}

fn reports_to(path: &str, leader: &Link) -> bool {
    path.rsplit_once('/').is_some_and(|(above, _)| above == leader.role.path())
}

/// Stops the subagents that `wanted` picks, and returns once they have ended.
fn stop(leader: &Link, wanted: &dyn Fn(&str) -> bool) {
    let mut threads = Vec::new();
    for member in lock(&leader.shared.team).members.iter_mut().filter(|it| wanted(&it.path)) {
        member.closed = leader.cancel.check().is_ok();
        member.cancel.cancel();
        threads.extend(member.thread.take());
    }
    threads.into_iter().for_each(|thread| drop(thread.join()));
    lock(&leader.shared.team).members.retain(|it| !wanted(&it.path));
}

pub fn dismiss(leader: &Link) {
    stop(leader, &|path| reports_to(path, leader));
}

impl Team {
    /// Under the team's lock, so that no list overtakes a later one.
    fn push(&mut self, link: &Link, changed: Option<AgentRun>) {
        if changed.is_some()
            || (self.last_push.is_none_or(|last| last.elapsed() >= PUSH_INTERVAL)
                && link.shared.outbox.has_room())
        {
            self.last_push = Some(Instant::now());
            let runs = link.shared.journal.state().agents.clone();
            let kind = Kind::Agents { runs, changed: changed.map(Box::new) };
            link.shared.outbox.push(Some(&link.shared.id), kind);
        }
    }
}

fn report(run: &AgentRun) -> String {
    let said = if run.state == AgentState::Running { &run.activity } else { &run.result };
    format!("{} ({}): {said}", run.path, json::word(&run.state)).trim_end_matches([':', ' ']).into()
}

impl Turn<'_> {
    pub(crate) fn lead(&mut self, call: &Call, order: TeamOrder) -> Result<String, CallError> {
        Ok(match order {
            TeamOrder::Spawn(brief) => self.spawn_agent(call, brief)?,
            TeamOrder::List => self.reports(&|_| true, 200),
            TeamOrder::Wait { targets, timeout } => {
                let paths = targets.iter().map(|it| self.subagent(it).map(|run| run.path));
                let mut paths = paths.collect::<Result<Vec<_>, _>>()?;
                if paths.is_empty() {
                    paths = self.unheard();
                }
                self.wait_for_agents(&paths, timeout.map(|time| Instant::now() + time));
                self.link.cancel.check().map_err(|_| INTERRUPTED.to_owned())?;
                self.collect(&paths)
            }
            TeamOrder::Message { target, text } => {
                self.message_agent(self.subagent(&target)?, text)?
            }
            TeamOrder::Close { target } => {
                let path = self.subagent(&target)?.path;
                stop(self.link, &|it| it == path);
                self.reports(&|run| run.path == path, 200)
            }
        })
    }

    fn own_runs(&self) -> Vec<AgentRun> {
        let all = &self.link.shared.journal.state().agents;
        all.iter().filter(|run| reports_to(&run.path, self.link)).cloned().collect()
    }

    fn subagent(&self, target: &str) -> Result<AgentRun, String> {
        let found =
            self.own_runs().into_iter().rfind(|run| run.path == target || run.name() == target);
        found.ok_or_else(|| {
            format!("You have no subagent {}. list_agents shows those you have.", clip(target, 80))
        })
    }

    fn reports(&self, wanted: &dyn Fn(&AgentRun) -> bool, bytes: usize) -> String {
        let runs = self.own_runs().into_iter().filter(wanted);
        let lines: Vec<_> = runs.map(|run| clip(&report(&run), bytes).into_owned()).collect();
        if lines.is_empty() { "There are no subagents.".into() } else { lines.join("\n\n") }
    }

    fn unheard(&self) -> Vec<String> {
        let team = lock(&self.link.shared.team);
        team.members
            .iter()
            .map(|it| it.path.clone())
            .filter(|it| reports_to(it, self.link))
            .collect()
    }

    /// Also returns when the user has something to say, so that nobody is kept from steering.
    fn wait_for_agents(&self, paths: &[String], until: Option<Instant>) {
        let runs = |it: &Member| it.ended.is_none() && paths.contains(&it.path);
        while lock(&self.link.shared.team).members.iter().any(runs) && self.link.inbox.is_empty() {
            select_biased! {
                recv(self.link.cancel.closed()) -> _ => return,
                recv(until.map_or_else(never, at)) -> _ => return,
                recv(self.link.inbox.bell) -> _ => {}
            }
        }
    }

    fn collect(&self, paths: &[String]) -> String {
        let heard = |it: &mut Member| it.ended.is_some() && paths.contains(&it.path);
        let ended: Vec<_> = lock(&self.link.shared.team).members.extract_if(.., heard).collect();
        let mut runs = self.own_runs();
        for Member { thread, ended, .. } in ended {
            thread.into_iter().for_each(|thread| drop(thread.join()));
            runs.extend(ended);
        }
        let share = self.bench.output_limit() / paths.len().max(1);
        let latest = paths.iter().filter_map(|path| runs.iter().rfind(|run| run.path == *path));
        let reports: Vec<_> =
            latest.map(|run| head_and_tail(&report(run), share).into_owned()).collect();
        if reports.is_empty() {
            "No subagent is running, and you have heard all their answers.".into()
        } else {
            reports.join("\n\n")
        }
    }

    /// The model is done. Says whether it has been given answers that it had not waited for.
    pub(crate) fn hear_from_agents(&mut self) -> Result<bool, Ending> {
        let paths = self.unheard();
        if paths.is_empty() || self.link.shared.capabilities.dismisses_agents {
            return Ok(false);
        }
        self.link.emit(Kind::Parked);
        self.wait_for_agents(&paths, None);
        self.link.cancel.check()?;
        self.tell(format!("[Your subagents report:]\n{}", self.collect(&paths)))?;
        Ok(true)
    }

    fn spawn_agent(
        &mut self,
        call: &Call,
        Brief { name, task, model, read_only }: Brief,
    ) -> Result<String, CallError> {
        let (taken, base) = (self.own_runs(), format!("{}/{name}", self.link.role.path()));
        let numbered = (2..).map(|number| format!("{base}_{number}"));
        let is_free = |path: &String| {
            taken.iter().all(|run| run.path != *path) && !self.unheard().contains(path)
        };
        let journal = Journal::on(self.session.journal.ledger.child().into(), Default::default());
        let own = self.model()?;
        let run = AgentRun {
            path: [base.clone()].into_iter().chain(numbered).find(is_free).unwrap_or_default(),
            session: journal.ledger.id.clone(),
            call: call.id.clone(),
            task: clip(&task, MAX_TASK_BYTES).into(),
            model: model.filter(|it| *it != own.id).unwrap_or_else(|| own.id.clone()),
            effort: own.effort.clone(),
            read_only: read_only || self.link.role.is_read_only(),
            started_at: now_ms(),
            ..AgentRun::default()
        };
        let path = run.path.clone();
        self.launch(run, journal, task)?;
        Ok(format!("Started {path}. Use wait_agent for its answer."))
    }

    fn message_agent(&mut self, run: AgentRun, text: String) -> Result<String, CallError> {
        let inbox = lock(&self.link.shared.team)
            .members
            .iter()
            .find(|it| it.path == run.path)
            .map(|it| it.inbox.clone());
        match inbox.map(|inbox| inbox.put(Input::text(&text).if_busy(Busy::Join))) {
            Some(Ok(())) => return Ok(format!("{} will read it before its next step.", run.path)),
            Some(Err(refused)) if refused.1.reason == crate::api::ErrorKind::Busy => {
                return Err(refused.1.message.into());
            }
            _ => {}
        }
        // It has ended, or is about to, so it goes on from its journal.
        let paths = [run.path.clone()];
        let thread = lock(&self.link.shared.team)
            .members
            .iter_mut()
            .find(|it| it.path == run.path)
            .and_then(|it| it.thread.take());
        thread.into_iter().for_each(|thread| drop(thread.join()));
        let (before, run) = (self.collect(&paths), self.subagent(&run.path)?);
        let store = self.link.shared.journal.store.as_ref();
        let store = store.ok_or_else(|| {
            format!("{before}\nIt has ended, and this session keeps no journals. Spawn another.")
        })?;
        let journal = Journal::resume(store, &run.session).map_err(String::from)?;
        self.launch(
            AgentRun { state: AgentState::Running, result: String::new(), ..run },
            journal,
            text,
        )?;
        Ok(format!("{before}\n\nIt has now started on your message."))
    }

    fn launch(
        &mut self,
        run: AgentRun,
        journal: Journal,
        message: String,
    ) -> Result<(), CallError> {
        let (mut desk, own) = ((**self.link).clone(), self.model()?);
        let mut session = Session::new(journal, Arc::default());
        if run.model != own.id {
            let settings = &desk.config.settings;
            if settings.subagent_models.iter().all(|(id, _)| *id != run.model) {
                return Err(format!(
                    "A subagent may not use {}. Leave `model` out.",
                    clip(&run.model, 80)
                )
                .into());
            }
            desk.config = ResolvedConfig::new(
                settings.read_again(&settings.project, &[("model", run.model.clone())])?.into(),
            )?;
        }
        session.connect(&desk.config.settings)?;
        session.client.iter_mut().for_each(|client| client.speak_for(run.name()));
        if run.model == own.id {
            session.listed = self.session.listed.clone();
            session.learned_window = own.context_window.map(|window| (own.origin(), window));
        }
        let (cancel, inbox, path) = (Cancel::default(), Arc::<Inbox>::default(), run.path.clone());
        let member = Member {
            path,
            cancel: cancel.clone(),
            inbox: inbox.clone(),
            thread: None,
            closed: false,
            ended: None,
        };
        let link = Link::new(
            desk,
            cancel,
            inbox,
            Role::Agent { path: run.path.as_str().into(), read_only: run.read_only },
        );
        link.inbox.open();
        // Held until the member is in, so that its end cannot come first.
        let mut team = lock(&self.link.shared.team);
        if team.members.iter().filter(|it| it.ended.is_none()).count() >= MAX_RUNNING
            || team.members.len() >= 4 * MAX_RUNNING
        {
            return Err(format!(
                "{MAX_RUNNING} subagents are running already. Use wait_agent or close_agent first."
            )
            .into());
        }
        self.link
            .shared
            .journal
            .record_durably(&Record::Agent(run.clone().into()))
            .map_err(journal_failure)?;
        team.push(self.link, Some(run.clone()));
        let (leader, first) = (self.link.inbox.clone(), run.clone());
        let work = move || {
            let summary = turn::run(&mut session, &link, Input::text(message));
            drop(session);
            end(&link, first, &summary);
            leader.ring();
        };
        let thread = spawn("agent", work).inspect_err(|cause| {
            let failed = AgentRun { state: AgentState::Errored, result: cause.clone(), ..run };
            self.link.shared.journal.state().note_agent(failed.clone());
            team.push(self.link, Some(failed));
        })?;
        team.members.push(Member { thread: Some(thread), ..member });
        Ok(())
    }

    /// Keeps a subagent's line in the list current. With no call, it has just had a reply.
    pub(crate) fn report_activity(&self, call: Option<&Call>) {
        let Some(path) = self.link.role.agent() else { return };
        let (mut team, ledger) = (lock(&self.link.shared.team), &self.link.shared.journal);
        if let Some(run) = ledger.state().agents.iter_mut().find(|run| *run.path == **path) {
            run.duration_ms = now_ms().saturating_sub(run.started_at);
            match call.map(label) {
                Some(call) => {
                    (run.calls, run.activity) =
                        (run.calls + 1, one_line(&format!("{} {}", call.tool, call.subject), 80))
                }
                None => {
                    run.tokens =
                        run.tokens.saturating_add(self.summary.last_usage.total().unwrap_or(0))
                }
            }
        }
        team.push(self.link, None);
    }
}

fn end(link: &Link, first: AgentRun, summary: &Summary) {
    link.inbox.close();
    let (mut team, ledger) = (lock(&link.shared.team), &link.shared.journal);
    let Some(member) = team.members.iter_mut().find(|it| it.path == first.path) else { return };
    let latest = ledger.state().agents.iter().find(|run| run.session == first.session).cloned();
    let (state, result) = match &summary.ending {
        Ending::Done(_) => (AgentState::Completed, summary.answer.clone()),
        Ending::Interrupted(_) if member.closed => (AgentState::Closed, summary.answer.clone()),
        Ending::Interrupted(_) => (AgentState::Interrupted, summary.answer.clone()),
        Ending::TurnCap(cap) => (AgentState::Errored, format!("it was not done in {cap} turns")),
        other => (AgentState::Errored, other.problem().unwrap_or("the budget is spent".into())),
    };
    let mut run = AgentRun {
        state,
        result: head_and_tail(&result, MAX_RESULT_BYTES).into(),
        ..latest.unwrap_or(first)
    };
    run.head = summary.journal.as_ref().map(|head| head.hash.clone()).unwrap_or_default();
    run.duration_ms = now_ms().saturating_sub(run.started_at);
    // If the disk is full, the leader's next record says so.
    if ledger.record(&Record::Agent(run.clone().into())).is_err() {
        ledger.state().note_agent(run.clone());
    }
    member.ended = Some(run.clone());
    team.push(link, Some(run));
}
