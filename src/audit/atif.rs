//! A session in Harbor's Agent Trajectory Interchange Format, with its subagents embedded.

use super::Sink;
use super::steps::{Scene, tell};
use super::totals::Totals;
use super::verify::{Checked, Verified};
use crate::base::json::{self, Node, Object};
use crate::base::time::iso;
use crate::journal::record::{Record, RequestSettings};
use crate::message::{Block, text_of};

pub fn export(verified: &Verified, out: Sink) -> Result<(), String> {
    trajectory(verified, 0, out)?;
    out(b"\n")
}

/// Steps are written as they are read, so what is known only at the end comes after them.
fn trajectory(verified: &Verified, at: usize, out: Sink) -> Result<Totals, String> {
    let Checked { subject, agents, .. } = &verified.journals[at];
    let started_by = |id: &str| {
        let agent = agents.iter().find(|(call, _)| call == id);
        agent.map(|(_, at)| &*verified.journals[*at].subject.id)
    };
    let head = (at == 0).then_some(&*verified.head);
    let (mut totals, mut steps, mut setup) =
        (Totals::default(), 0_u64, None::<Box<RequestSettings>>);
    out(br#"{"schema_version":"ATIF-v1.7","steps":["#)?;
    tell(subject, &mut |scene| {
        totals.take(&scene);
        let (source, message) = match &scene.record {
            Record::Settings(new) => ("system", new.system_prompt()),
            Record::User(message) => {
                (if message.automatic { "system" } else { "user" }, text_of(&message.parts))
            }
            Record::Reply(reply) | Record::Aside(reply) => ("agent", reply.text()),
            Record::SideCall(_) => ("agent", String::new()),
            Record::Compaction(it) => {
                ("system", it.summary.clone().unwrap_or("Old tool output was removed.".into()))
            }
            _ => return Ok(()),
        };
        steps += 1;
        out(if steps > 1 { b",\n" } else { b"\n" })?;
        out(&json::object(|step| {
            step.put("step_id", &steps)
                .put("timestamp", &iso(scene.at))
                .put("source", source)
                .put("message", &message);
            step.object("extra").put("journal_line", &scene.seq);
            add_reply(step, &scene, setup.as_ref().map(|it| &*it.model.id));
            add_calls(step, &scene, &started_by);
        }))?;
        if let Record::Settings(new) = scene.record {
            setup = Some(new);
        }
        Ok(())
    })?;
    if steps == 0 {
        return Err("the session has no steps, and a trajectory must have one".into());
    }
    out(br#"],"subagent_trajectories":["#)?;
    for (number, (_, agent)) in agents.iter().enumerate() {
        out(if number > 0 { b"," } else { b"" })?;
        let Totals { usage, cost_usd, .. } = trajectory(verified, *agent, out)?;
        totals.spend(usage, cost_usd);
    }
    out(b"],")?;
    out(&json::object(|root| {
        root.put("session_id", &totals.id).put("trajectory_id", &totals.id);
        root.object("extra").put_some("journal_head", head).put("outcome", &totals.ending);
        add_agent(&mut root.object("agent"), setup.as_deref());
        root.object("final_metrics")
            .put_some("total_prompt_tokens", totals.usage.input)
            .put_some("total_completion_tokens", totals.usage.output)
            .put_some("total_cached_tokens", totals.usage.cache_read)
            .put_some("total_cost_usd", totals.cost_usd)
            .put("total_steps", &steps);
    })[1..])?;
    Ok(totals)
}

fn add_agent(agent: &mut Object, setup: Option<&RequestSettings>) {
    agent.put("name", "treadle").put("version", setup.map_or("unknown", |it| &it.version));
    let mut tools =
        agent.put_some("model_name", setup.map(|it| &it.model.id)).list("tool_definitions");
    for tool in setup.iter().flat_map(|it| &it.tools) {
        tools.object().put("type", "function").put("function", tool);
    }
}

fn add_reply(step: &mut Object, scene: &Scene, model: Option<&str>) {
    let Some(reply) = scene.reply() else { return };
    let thoughts = reply
        .blocks
        .iter()
        .filter_map(|it| if let Block::Reasoning(it) = it { Some(&*it.text) } else { None });
    let reasoning = Some(thoughts.collect::<String>()).filter(|it| !it.is_empty());
    step.put_some("model_name", model).put_some("reasoning_content", reasoning);
    step.object("metrics")
        .put_some("prompt_tokens", reply.usage.input)
        .put_some("completion_tokens", reply.usage.output)
        .put_some("cached_tokens", reply.usage.cache_read)
        .put_some("cost_usd", reply.cost_usd);
}

fn add_calls<'a>(step: &mut Object, scene: &Scene, started_by: &dyn Fn(&str) -> Option<&'a str>) {
    if scene.acts.is_empty() {
        return;
    }
    let mut calls = step.list("tool_calls");
    for act in &scene.acts {
        let mut call = calls.object();
        call.put("tool_call_id", &act.call.id).put("function_name", &act.call.name);
        match Node::parse(&act.call.arguments) {
            Ok(arguments @ Node::Map(_)) => _ = call.put("arguments", &arguments),
            _ => _ = call.object("arguments").put("unparsed", &act.call.arguments),
        }
        call.object("extra").put("permission", &act.permission());
    }
    drop(calls);
    let mut observation = step.object("observation");
    let mut results = observation.list("results");
    for act in &scene.acts {
        let mut result = results.object();
        result
            .put("source_call_id", &act.call.id)
            .put_some("content", act.outcome.as_ref().map(|it| &it.text));
        if let Some(agent) = started_by(&act.call.id) {
            result.list("subagent_trajectory_ref").object().put("trajectory_id", agent);
        }
    }
}
