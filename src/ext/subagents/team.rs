//! Tracks the subagents that are running, or whose end their parent has not heard of yet.

use crate::agent::context::TurnContext;
use crate::agent::extension::CallError;
use crate::agent::handle::AgentHandle;
use crate::agent::link::inbox::Inbox;
use crate::agent::session::{ResolvedConfig, SessionHandle};
use crate::agent::turn;
use crate::api::{AgentRun, AgentState, Ending, Input, Kind, Summary};
use crate::base::cancel::Cancel;
use crate::base::text::{clip, head_and_tail};
use crate::base::{json, lock, now_ms, spawn};
use crate::gate::Caller;
use crate::journal::Journal;
use crate::journal::record::Record;
use crossbeam_channel::{at, never, select_biased};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const MAX_RUNNING: usize = 8;
const MAX_RESULT_BYTES: usize = 24 << 10;
/// Progress is sent to clients at most this often.
const PUSH_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone, Default)]
pub struct Subagents(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    members: Vec<Subagent>,
    last_push: Option<Instant>,
}

struct Subagent {
    path: String,
    cancel: Cancel,
    inbox: Arc<Inbox>,
    thread: Option<JoinHandle<()>>,
    /// The subagent is being stopped on purpose, and not by an interrupt.
    closed: bool,
    /// The subagent's last record is kept here once it has ended.
    ended: Option<AgentRun>,
}

pub fn path_of(caller: &Caller) -> &str {
    caller.subagent().map_or("/root", |path| path)
}

pub fn reports_to(path: &str, parent: &AgentHandle) -> bool {
    path.rsplit_once('/').is_some_and(|(above, _)| above == path_of(&parent.caller))
}

pub fn runs_of(parent: &AgentHandle) -> Vec<AgentRun> {
    let state = parent.session.shared.journal.state();
    state.agents.iter().filter(|run| reports_to(&run.path, parent)).cloned().collect()
}

pub fn report(run: &AgentRun) -> String {
    let said = if run.state == AgentState::Running { &run.activity } else { &run.result };
    format!("{} ({}): {said}", run.path, json::word(&run.state)).trim_end_matches([':', ' ']).into()
}

impl State {
    fn find(&mut self, path: &str) -> Option<&mut Subagent> {
        self.members.iter_mut().find(|member| member.path == path)
    }

    /// Sends the list to clients. The lock is held, so that no list overtakes a later one.
    fn push(&mut self, session: &SessionHandle, changed: Option<AgentRun>) {
        let is_due = self.last_push.is_none_or(|last| last.elapsed() >= PUSH_INTERVAL);
        if changed.is_some() || (is_due && session.shared.engine.outbox.has_room()) {
            self.last_push = Some(Instant::now());
            let runs = session.shared.journal.state().agents.clone();
            session.emit(Kind::Agents { runs, changed: changed.map(Box::new) });
        }
    }
}

impl Subagents {
    /// Starts a subagent's turn on a thread of its own.
    pub fn launch(
        &self,
        parent: &TurnContext,
        run: AgentRun,
        journal: Journal,
        message: String,
    ) -> Result<(), CallError> {
        let mut session = parent.session().clone();
        if run.model != parent.model()?.id {
            let settings = parent.settings();
            if settings.subagent_models.iter().all(|(id, _)| *id != run.model) {
                let refusal =
                    format!("A subagent may not use {}. Leave `model` out.", clip(&run.model, 80));
                return Err(refusal.into());
            }
            let changed =
                settings.read_again(&settings.project, &[("model", run.model.clone())])?;
            session.config = ResolvedConfig::new(changed.into())?;
        }
        let mut conversation =
            parent.conversation().child(journal, &session.config.settings, run.name())?;
        let caller = Caller::Subagent { path: run.path.as_str().into(), read_only: run.read_only };
        let agent = AgentHandle::new(session, Cancel::default(), caller);
        agent.inbox.open();
        let mut member = Subagent {
            path: run.path.clone(),
            cancel: agent.cancel.clone(),
            inbox: agent.inbox.clone(),
            thread: None,
            closed: false,
            ended: None,
        };

        // The lock is held until the subagent is listed, so that its end cannot come first.
        let mut state = lock(&self.0);
        let running = state.members.iter().filter(|member| member.ended.is_none()).count();
        if running >= MAX_RUNNING || state.members.len() >= 4 * MAX_RUNNING {
            let refusal = format!(
                "{MAX_RUNNING} subagents are running already. Use wait_agent or close_agent first."
            );
            return Err(refusal.into());
        }
        let session = parent.session();
        let recorded = session.shared.journal.record_durably(&Record::Agent(run.clone().into()));
        recorded.map_err(Ending::journal_failure)?;
        state.push(session, Some(run.clone()));
        let team = self.clone();
        let parent_inbox = parent.agent.inbox.clone();
        let first = run.clone();
        let work = move || {
            let summary = turn::run(&mut conversation, &agent, Input::text(message));
            drop(conversation);
            agent.inbox.close();
            team.record_end(&agent.session, first, &summary);
            parent_inbox.wake();
        };
        member.thread = Some(spawn("agent", work).inspect_err(|cause| {
            let failed = AgentRun { state: AgentState::Errored, result: cause.clone(), ..run };
            session.shared.journal.show_agent(failed.clone());
            state.push(session, Some(failed));
        })?);
        state.members.push(member);
        Ok(())
    }

    fn record_end(&self, session: &SessionHandle, first: AgentRun, summary: &Summary) {
        let journal = &session.shared.journal;
        let mut state = lock(&self.0);
        let Some(member) = state.find(&first.path) else { return };
        let latest =
            journal.state().agents.iter().find(|run| run.session == first.session).cloned();
        let mut run = latest.unwrap_or(first);
        let (outcome, result) = match &summary.ending {
            Ending::Done(_) => (AgentState::Completed, summary.answer.clone()),
            Ending::Interrupted(_) if member.closed => (AgentState::Closed, summary.answer.clone()),
            Ending::Interrupted(_) => (AgentState::Interrupted, summary.answer.clone()),
            Ending::TurnCap(cap) => {
                (AgentState::Errored, format!("it was not done in {cap} turns"))
            }
            other => (AgentState::Errored, other.problem().unwrap_or("the budget is spent".into())),
        };
        run.state = outcome;
        run.result = head_and_tail(&result, MAX_RESULT_BYTES).into();
        run.head = summary.journal.as_ref().map(|head| head.hash.clone()).unwrap_or_default();
        run.duration_ms = now_ms().saturating_sub(run.started_at);
        // If the disk is full, the parent's next record says so.
        if journal.record(&Record::Agent(run.clone().into())).is_err() {
            journal.show_agent(run.clone());
        }
        member.ended = Some(run.clone());
        state.push(session, Some(run));
    }

    /// Keeps a subagent's line in the list current.
    pub fn show_progress(&self, agent: &AgentHandle, update: &dyn Fn(&mut AgentRun)) {
        let Some(path) = agent.caller.subagent() else { return };
        let journal = &agent.session.shared.journal;
        let mut state = lock(&self.0);
        let found = journal.state().agents.iter().find(|run| *run.path == **path).cloned();
        if let Some(mut run) = found {
            run.duration_ms = now_ms().saturating_sub(run.started_at);
            update(&mut run);
            journal.show_agent(run);
        }
        state.push(&agent.session, None);
    }

    pub fn inbox_of(&self, path: &str) -> Option<Arc<Inbox>> {
        Some(lock(&self.0).find(path)?.inbox.clone())
    }

    /// Returns the paths of the subagents whose answers the parent has not had.
    pub fn unheard(&self, parent: &AgentHandle) -> Vec<String> {
        let state = lock(&self.0);
        let paths = state.members.iter().map(|member| member.path.clone());
        paths.filter(|path| reports_to(path, parent)).collect()
    }

    /// Waits for subagents to end. It also returns when the user has something to say.
    pub fn wait(&self, parent: &AgentHandle, paths: &[String], until: Option<Instant>) {
        let is_awaited = |member: &Subagent| member.ended.is_none() && paths.contains(&member.path);
        while lock(&self.0).members.iter().any(is_awaited) && parent.inbox.is_empty() {
            select_biased! {
                recv(parent.cancel.closed()) -> _ => return,
                recv(until.map_or_else(never, at)) -> _ => return,
                recv(parent.inbox.wake_rx) -> _ => {}
            }
        }
    }

    /// Waits for a subagent's thread to end.
    pub fn join(&self, path: &str) {
        let thread = lock(&self.0).find(path).and_then(|member| member.thread.take());
        if let Some(thread) = thread {
            let _ = thread.join();
        }
    }

    /// Returns the reports of these subagents. Those that have ended count as heard.
    pub fn collect(&self, parent: &TurnContext, paths: &[String]) -> String {
        let has_ended =
            |member: &mut Subagent| member.ended.is_some() && paths.contains(&member.path);
        let ended: Vec<_> = lock(&self.0).members.extract_if(.., has_ended).collect();
        let mut runs = runs_of(parent.agent);
        for Subagent { thread, ended, .. } in ended {
            if let Some(thread) = thread {
                let _ = thread.join();
            }
            runs.extend(ended);
        }
        let share = parent.env.output_limit() / paths.len().max(1);
        let latest = paths.iter().filter_map(|path| runs.iter().rfind(|run| run.path == *path));
        let reports: Vec<_> =
            latest.map(|run| head_and_tail(&report(run), share).into_owned()).collect();
        if reports.is_empty() {
            return "No subagent is running, and you have heard all their answers.".into();
        }
        reports.join("\n\n")
    }

    /// Stops the subagents whose paths `wanted` picks, and returns once they have ended.
    pub fn stop(&self, parent: &AgentHandle, wanted: &dyn Fn(&str) -> bool) {
        let mut paths = Vec::new();
        for member in lock(&self.0).members.iter_mut().filter(|member| wanted(&member.path)) {
            member.closed = parent.cancel.check().is_ok();
            member.cancel.cancel();
            paths.push(member.path.clone());
        }
        for path in &paths {
            self.join(path);
        }
        lock(&self.0).members.retain(|member| !wanted(&member.path));
    }
}
