//! Turns the engine's answer to a user's command into the updates that show it.

use super::command::{OnReply, UserCommand};
use super::reports;
use super::session::LiveSession;
use super::slash::place_id;
use super::update::Update;
use crate::api::{
    Answer, BranchOp, BranchResult, ConfigChange, KnownModels, Profile, QueryResult, View,
    ViewResult,
};
use std::sync::Arc;

/// Returns what to show, and the command that must follow if there is one.
pub fn interpret(
    on_reply: OnReply,
    answer: Answer,
    session: &mut LiveSession,
) -> (Vec<Update>, Option<UserCommand>) {
    let next = match &on_reply {
        // A command that was sent earlier has changed the settings since the list was asked for.
        OnReply::Models(settings) if !Arc::ptr_eq(settings, &session.profile.settings) => {
            return (Vec::new(), Some(UserCommand::ListModels));
        }
        OnReply::ContextChanged(_) => Some(UserCommand::view(View::Context, OnReply::ContextSize)),
        OnReply::SandboxChanged => Some(UserCommand::view(View::Setup, OnReply::Sandbox)),
        OnReply::PluginChanged => {
            Some(UserCommand::configure(ConfigChange::Reload, OnReply::CommandsChanged(None)))
        }
        #[cfg(feature = "console")]
        OnReply::Undo => {
            let Answer::Viewed(result) = answer else { return (Vec::new(), None) };
            if let ViewResult::Tree(nodes) = &*result
                && let Some(last) = nodes.iter().rfind(|node| node.is_user && node.active)
            {
                return (Vec::new(), Some(UserCommand::travel(BranchOp::Rewind(last.seq))));
            }
            return (vec![Update::Info("there is nothing to undo".into())], None);
        }
        _ => None,
    };
    let updates = match (answer, on_reply) {
        (Answer::Profile(profile), on_reply) => configured(on_reply, *profile, session),
        (Answer::Viewed(result), on_reply) => viewed(on_reply, *result),
        (Answer::Queried(result), _) => Vec::from_iter(queried(*result, session)),
        (Answer::Called(outcome), _) if outcome.is_error => vec![Update::Error(outcome.text)],
        (Answer::Called(outcome), _) => vec![Update::Info(outcome.text)],
        (Answer::Page(transcript), _) => vec![Update::Transcript(*transcript)],
        (Answer::Unqueued(message), OnReply::Unqueued) => vec![Update::Unqueued(*message)],
        (Answer::Travelled(result), OnReply::Travelled(op)) => {
            session.context = result.context;
            travelled(op, *result)
        }
        (_, on_reply) => acknowledged(on_reply, session),
    };
    (updates, next)
}

/// Shows what needs nothing from the answer.
fn acknowledged(on_reply: OnReply, session: &LiveSession) -> Vec<Update> {
    match on_reply {
        OnReply::Error(message) => vec![Update::Error(message)],
        OnReply::Info(message) => vec![Update::Info(message)],
        OnReply::Status(message)
        | OnReply::ContextChanged(Some(message))
        | OnReply::CommandsChanged(Some(message))
        | OnReply::ServersChanged(Some(message)) => vec![Update::Status(message)],
        OnReply::Help => vec![Update::Info(reports::help(&session.profile))],
        OnReply::Mode => {
            vec![Update::Info(format!("approval mode: {}", session.mode.name())), Update::Mode]
        }
        OnReply::Trust => {
            let mut updates = vec![Update::Info(reports::trust(&session.profile).into())];
            if session.awaits_trust() {
                updates.push(Update::TrustPrompt);
            }
            updates
        }
        OnReply::Servers => vec![Update::Servers],
        OnReply::DescribeServers { with_tools, only } => {
            let report = reports::servers(&session.profile, with_tools, only.as_deref());
            vec![report.map_or_else(Update::Error, Update::Info)]
        }
        _ => Vec::new(),
    }
}

fn configured(on_reply: OnReply, profile: Profile, session: &mut LiveSession) -> Vec<Update> {
    let had_servers = session.profile.settings.mcp_servers().next().is_some();
    session.set_profile(profile);
    let is_chosen = matches!(on_reply, OnReply::Answer | OnReply::Info(_));
    let lists = match on_reply {
        OnReply::CommandsChanged(_) if !had_servers => vec![Update::Commands],
        OnReply::CommandsChanged(_) | OnReply::ServersChanged(_) => {
            vec![Update::Servers, Update::Commands]
        }
        _ => Vec::new(),
    };
    let mut updates = acknowledged(on_reply, session);
    updates.push(Update::Model { is_chosen });
    updates.extend(lists);
    updates
}

fn viewed(on_reply: OnReply, result: ViewResult) -> Vec<Update> {
    vec![match (result, on_reply) {
        (ViewResult::Goal(goal), _) => Update::Goal(goal),
        (ViewResult::PendingPlan(Some(plan)), _) => Update::Plan(plan),
        (ViewResult::PendingPlan(None), _) => {
            Update::Info("no plan is waiting for approval".into())
        }
        (ViewResult::Agents(runs), _) => Update::Agents(runs),
        (ViewResult::Agent { path, transcript }, _) => Update::AgentTranscript { path, transcript },
        (ViewResult::Providers(providers), _) => Update::Providers(providers),
        (ViewResult::Tree(mut nodes), OnReply::Checkpoints) => {
            nodes.retain(|node| node.is_user && node.active);
            if nodes.is_empty() {
                Update::Info("there is nothing to rewind to".into())
            } else {
                Update::Checkpoints(nodes)
            }
        }
        (ViewResult::Tree(nodes), _) => Update::Tree(nodes),
        (ViewResult::Context { usage, .. }, OnReply::ContextSize) => Update::Context(usage),
        (ViewResult::Context { usage, breakdown }, OnReply::ContextReport) => match breakdown {
            Ok(parts) => {
                return vec![Update::Info(reports::context(&parts)), Update::Context(usage)];
            }
            Err(cause) => Update::Error(cause),
        },
        (ViewResult::Context { breakdown, .. }, _) => Update::Breakdown(breakdown),
        (ViewResult::Setup(setup), on_reply) => Update::Info(match on_reply {
            OnReply::Sandbox => reports::sandbox(&setup),
            OnReply::SubagentModels => reports::subagent_models(&setup.profile),
            OnReply::Config => reports::config(&setup),
            _ => reports::doctor(&setup),
        }),
        (ViewResult::Diff { diff, commands_ran }, _) => {
            let about = reports::about_diff(diff.is_empty(), commands_ran).map(Update::Info);
            return (!diff.is_empty())
                .then_some(Update::Diff(diff))
                .into_iter()
                .chain(about)
                .collect();
        }
        (ViewResult::Spending { usage, agent_tokens, cost_usd }, _) => {
            Update::Info(reports::spending(usage, agent_tokens, cost_usd))
        }
        (ViewResult::Jobs(lines), _) => Update::Info(reports::lines_or(lines, "there is no job")),
        (ViewResult::CheckImage(path), _) => {
            Update::Info(format!("attached {path} to the next message"))
        }
    }]
}

fn queried(result: QueryResult, session: &LiveSession) -> Option<Update> {
    Some(match result {
        QueryResult::Sessions(saved) if saved.is_empty() => {
            Update::Info("this project has no saved sessions".into())
        }
        QueryResult::Sessions(saved) => Update::Sessions(saved),
        QueryResult::Models(KnownModels { providers, in_force: Some(in_force), .. }) => {
            let listed = providers.into_iter().find(|(name, _)| *name == in_force.provider);
            Update::Models { known: listed.unwrap_or_default().1, in_force }
        }
        QueryResult::Models(_) => {
            let cause = session.profile.model.as_ref().err();
            Update::Error(cause.map_or("no model is set up", String::as_str).into())
        }
        QueryResult::Plugins(plugins) => Update::Info(reports::skills(&session.profile, &plugins)),
        QueryResult::Text(done) => Update::Status(done),
        QueryResult::Texts(prompts) => Update::Prompts(prompts),
        _ => return None,
    })
}

fn travelled(op: BranchOp, result: BranchResult) -> Vec<Update> {
    let BranchResult { transcript, places: nodes, undone, report, .. } = result;
    let status = |done: &str, seq| Update::Status(format!("{done} {}", place_id(seq)));
    let mut updates = vec![Update::Transcript(transcript)];
    match op {
        BranchOp::Checkout(seq) => {
            updates.extend(undone.map(Update::Undone));
            updates.push(status("checked out", seq));
        }
        BranchOp::Fork(seq) => updates.extend([Update::Tree(nodes), status("forked at", seq)]),
        BranchOp::Delete(seq) => updates.extend([Update::Tree(nodes), status("deleted", seq)]),
        BranchOp::Rewind(_) => updates.push(Update::Info(report)),
        BranchOp::Clear => updates.push(Update::Status("cleared the conversation".into())),
    }
    updates
}
