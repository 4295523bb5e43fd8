//! The tools by which an agent hands work to others.

use super::team::{self, Subagents};
use crate::agent::context::TurnContext;
use crate::agent::extension::CallError;
use crate::agent::handle::AgentHandle;
use crate::api::{AgentRun, AgentState, Busy, ErrorKind, Input};
use crate::base::now_ms;
use crate::base::text::clip;
use crate::journal::Journal;
use crate::message::Call;
use crate::tools::args::Args;
use std::time::{Duration, Instant};

const MAX_TASK_BYTES: usize = 4 << 10;

pub fn wait_agent(team: &Subagents, turn: &TurnContext, args: &Args) -> Result<String, String> {
    let parent = turn.agent;
    let targets = args.list("targets")?;
    let paths = targets.items().iter().map(|target| Ok(find(parent, &target.to_text())?.path));
    let mut paths = paths.collect::<Result<Vec<_>, String>>()?;
    if paths.is_empty() {
        paths = team.unheard(parent);
    }
    let timeout = args.count("timeout_ms").map(|ms| Duration::from_millis(ms.min(86_400_000)));
    team.wait(parent, &paths, timeout.map(|time| Instant::now() + time));
    parent.cancel.check()?;
    Ok(team.collect(turn, &paths))
}

pub fn close_agent(team: &Subagents, parent: &AgentHandle, args: &Args) -> Result<String, String> {
    let path = find(parent, &args.text("target"))?.path;
    team.stop(parent, &|running| running == path);
    Ok(list(parent, &|run| run.path == path))
}

fn find(parent: &AgentHandle, target: &str) -> Result<AgentRun, String> {
    let found =
        team::runs_of(parent).into_iter().rfind(|run| run.path == target || run.name() == target);
    found.ok_or_else(|| {
        format!("You have no subagent {}. list_agents shows those you have.", clip(target, 80))
    })
}

pub fn list(parent: &AgentHandle, wanted: &dyn Fn(&AgentRun) -> bool) -> String {
    let runs = team::runs_of(parent).into_iter().filter(wanted);
    let lines: Vec<_> = runs.map(|run| clip(&team::report(&run), 200).into_owned()).collect();
    if lines.is_empty() { "There are no subagents.".into() } else { lines.join("\n\n") }
}

pub fn spawn_agent(
    team: &Subagents,
    turn: &TurnContext,
    call: &Call,
    args: &Args,
) -> Result<String, CallError> {
    let task = args.filled("message")?;
    let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let name: String = args.text("task_name").trim().chars().take(48).map(plain).collect();
    let name = if name.is_empty() { "task" } else { &name };
    let base = format!("{}/{name}", team::path_of(&turn.agent.caller));
    let mut taken = team.unheard(turn.agent);
    taken.extend(team::runs_of(turn.agent).into_iter().map(|run| run.path));
    let numbered = (2..).map(|number| format!("{base}_{number}"));
    let mut candidates = [base.clone()].into_iter().chain(numbered);
    let path = candidates.find(|path| !taken.contains(path)).unwrap_or_default();
    let journal = turn.conversation().journal.child();
    let own = turn.model()?;
    let run = AgentRun {
        path: path.clone(),
        session: journal.writer.id.clone(),
        call: call.id.clone(),
        task: clip(&task, MAX_TASK_BYTES).into(),
        model: args.filled("model").unwrap_or_else(|_| own.id.clone()),
        effort: own.effort.clone(),
        read_only: args.flag("read_only") || turn.agent.caller.is_read_only(),
        started_at: now_ms(),
        ..AgentRun::default()
    };
    team.launch(turn, run, journal, task)?;
    Ok(format!("Started {path}. Use wait_agent for its answer."))
}

pub fn send_message(
    team: &Subagents,
    turn: &TurnContext,
    args: &Args,
) -> Result<String, CallError> {
    let text = args.filled("message")?;
    let run = find(turn.agent, &args.text("target"))?;
    match team.inbox_of(&run.path).map(|inbox| inbox.put(Input::text(&text).if_busy(Busy::Join))) {
        Some(Ok(())) => return Ok(format!("{} will read it before its next step.", run.path)),
        Some(Err(refused)) if refused.1.reason == ErrorKind::Busy => {
            return Err(refused.1.message.into());
        }
        _ => {}
    }
    // The subagent has ended, or is about to, so it resumes from its journal.
    team.join(&run.path);
    let before = team.collect(turn, std::slice::from_ref(&run.path));
    let run = find(turn.agent, &run.path)?;
    let Some(store) = &turn.session().shared.journal.store else {
        let refusal =
            format!("{before}\nIt has ended, and this session keeps no journals. Spawn another.");
        return Err(refusal.into());
    };
    let journal = Journal::resume(store, &run.session).map_err(String::from)?;
    let run = AgentRun { state: AgentState::Running, result: String::new(), ..run };
    team.launch(turn, run, journal, text)?;
    Ok(format!("{before}\n\nIt has now started on your message."))
}
