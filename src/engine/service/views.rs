//! Serves the views of an open session, which clients may read even while a turn is running. Each
//! view reads the disk, so it runs as a job.

use super::{changes, sessions};
use crate::agent::extension::PromptContext;
use crate::agent::sandbox_gaps;
use crate::agent::session::SessionHandle;
use crate::api::{
    Answer, Breakdown, CommandError, Input, JournalStatus, PlanStatus, ProviderStatus, Setup, View,
    ViewResult,
};
use crate::base::text::clip;
use crate::config::Settings;
use crate::config::paths::expand;
use crate::config::presets::PRESETS;
use crate::gate::Caller;
use crate::gate::effect::process::shell_program;
use crate::journal::record::Record;
use crate::journal::store::Store;
use crate::journal::views::transcript::{Entry, Item, Transcript, Window};
use crate::journal::views::tree::{self, TreeNode};
use crate::message::{Usage, estimate_tokens};
use crate::policy::sandbox;
use crate::tools::registry::OfferedTool;

/// Returns where the session is saved, or none until its first record.
pub(super) fn store_of(session: &SessionHandle) -> Result<Option<&Store>, String> {
    let journal = &session.shared.journal;
    let store =
        journal.store.as_ref().ok_or("an ephemeral session keeps no record to look back on")?;
    Ok(journal.head().map(|_| store))
}

pub(super) fn transcript(session: &SessionHandle, window: Window) -> Result<Transcript, String> {
    let Some(store) = store_of(session)? else { return Ok(Transcript::default()) };
    sessions::transcript(store, &session.shared.id, window, &session.config.secrets)
}

pub(super) fn tree_nodes(session: &SessionHandle) -> Result<Vec<TreeNode>, String> {
    store_of(session)?.map_or(Ok(Vec::new()), |store| tree::nodes(store, &session.shared.id))
}

fn subagent_transcript(session: &SessionHandle, path: &str) -> Result<Transcript, String> {
    let run = session.shared.journal.state().agents.iter().rfind(|run| run.path == path).cloned();
    let run = run.ok_or_else(|| format!("unknown agent: {}", clip(path, 200)))?;
    let mut transcript = Transcript::default();
    if let Some(store) = store_of(session)?
        && store.path(&run.session).exists()
    {
        transcript =
            sessions::transcript(store, &run.session, Window::LATEST, &session.config.secrets)?;
    }
    if transcript.turns.is_empty() {
        // The subagent has been announced, and has not recorded its task yet.
        let task = Input::text(run.task).message;
        let entry = Entry { seq: 0, at: run.started_at, item: Item::User(task) };
        transcript.turns.push_back([entry].into());
    }
    Ok(transcript)
}

fn breakdown(session: &SessionHandle) -> Result<Breakdown, String> {
    let (model, _) = session.config.settings.model()?;
    let tools = session.tools(Some(&model), &Caller::Model);
    let context = PromptContext { session, model: &model, caller: &Caller::Model, tools: &tools };
    let sections = crate::agent::prompt::build(&context, &session.gate(), &[]).sections.into_iter();
    Ok(Breakdown {
        sections: sections.map(|it| (it.source, estimate_tokens(it.text.len()))).collect(),
        tools: estimate_tokens(tools.iter().map(OfferedTool::spec).map(|tool| tool.bytes()).sum()),
        messages: session.context_usage().in_messages,
        window: model.context_window,
        limit: model.context_limit(),
    })
}

pub fn answer(session: &SessionHandle, view: View) -> Result<Answer, CommandError> {
    let settings = &session.config.settings;
    let journal = &session.shared.journal;
    let result = match view {
        View::Profile { await_servers } => {
            if await_servers {
                session.await_servers();
            }
            return Ok(Answer::Profile(session.profile().into()));
        }
        View::Transcript(window) => return Ok(Answer::Page(transcript(session, window)?.into())),
        View::Goal => ViewResult::Goal(journal.state().goal.clone()),
        View::PendingPlan => {
            let latest = journal.state().plans.last().cloned();
            ViewResult::PendingPlan(latest.filter(|plan| plan.status == PlanStatus::Pending))
        }
        View::Agents => ViewResult::Agents(journal.state().agents.clone()),
        View::Agent(path) => {
            let transcript = subagent_transcript(session, &path);
            ViewResult::Agent { path, transcript }
        }
        View::Tree => ViewResult::Tree(tree_nodes(session)?),
        View::Context => {
            let breakdown = breakdown(session);
            let mut usage = session.context_usage();
            if let Ok(parts) = &breakdown {
                usage.tokens = parts.total();
            }
            ViewResult::Context { usage, breakdown }
        }
        View::Setup => ViewResult::Setup(setup(session).into()),
        View::Providers => ViewResult::Providers(providers(settings)),
        View::Diff => changes::diff(session, store_of(session)?)?,
        View::Spending => spending(session)?,
        View::Jobs => ViewResult::Jobs(session.shared.jobs.list()),
        View::CheckImage(path) => {
            Input::default().attach(&settings.project.join(expand(&path)))?;
            ViewResult::CheckImage(path)
        }
    };
    Ok(Answer::Viewed(result.into()))
}

fn spending(session: &SessionHandle) -> Result<ViewResult, String> {
    let mut usage = Usage::default();
    if let Some(store) = store_of(session)? {
        tree::walk(store, &session.shared.id, &mut |line| {
            if let Record::Reply(reply) | Record::Aside(reply) = line.record {
                usage.add(reply.usage);
            }
        })?;
    }
    let agent_tokens = session.shared.journal.state().agents.iter().map(|run| run.tokens).sum();
    Ok(ViewResult::Spending { usage, agent_tokens, cost_usd: session.context_usage().cost_usd })
}

fn setup(session: &SessionHandle) -> Setup {
    let settings = &session.config.settings;
    let journal = &session.shared.journal;
    Setup {
        profile: session.profile(),
        has_key: settings.model().is_ok_and(|(_, endpoint)| endpoint.has_key()),
        sandbox_gaps: sandbox::require(settings).map(sandbox_gaps::not_stopped),
        shell: shell_program(),
        journal: match (journal.head(), &journal.store) {
            (Some(head), _) => JournalStatus::Saved(head.path),
            (None, Some(_)) => JournalStatus::Empty,
            (None, None) => JournalStatus::Ephemeral,
        },
    }
}

/// Lists the user's own providers, then the presets.
fn providers(settings: &Settings) -> Vec<ProviderStatus> {
    let in_force = settings.provider_in_force().ok();
    let status = |name: &str, needs_key| ProviderStatus {
        name: name.into(),
        has_key: settings.endpoint(name).is_ok_and(|endpoint| endpoint.has_key()),
        needs_key,
        is_in_force: in_force.as_deref() == Some(name),
    };
    let mut own = settings.known_providers();
    own.retain(|name| PRESETS.iter().all(|preset| preset.name != name));
    let presets = PRESETS.iter().map(|preset| status(preset.name, preset.needs_key));
    own.iter().map(|name| status(name, false)).chain(presets).collect()
}
