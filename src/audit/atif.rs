//! Exports a session in Harbor's Agent Trajectory Interchange Format, with its subagents embedded.

use super::Sink;
use super::steps::{Step, for_each_step};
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
    let Checked { journal, agents, .. } = &verified.journals[at];
    let started_by = |id: &str| {
        let agent = agents.iter().find(|(call, _)| call == id);
        agent.map(|(_, at)| &*verified.journals[*at].journal.id)
    };
    let head = (at == 0).then_some(&*verified.head);
    let mut totals = Totals::default();
    let mut steps = 0_u64;
    let mut settings = None::<Box<RequestSettings>>;
    out(br#"{"schema_version":"ATIF-v1.7","steps":["#)?;
    for_each_step(journal, &mut |step| {
        totals.take(&step);
        let (source, message) = match &step.record {
            Record::Settings(new) => ("system", new.system_prompt()),
            Record::User(message) => {
                (if message.automatic { "system" } else { "user" }, text_of(&message.parts))
            }
            Record::Reply(reply) | Record::Aside(reply) => ("agent", reply.text()),
            Record::SideCall(_) => ("agent", String::new()),
            Record::Compaction(compaction) => (
                "system",
                compaction.summary.clone().unwrap_or("Old tool output was removed.".into()),
            ),
            _ => return Ok(()),
        };
        steps += 1;
        out(if steps > 1 { b",\n" } else { b"\n" })?;
        out(&json::object(|object| {
            object
                .put("step_id", &steps)
                .put("timestamp", &iso(step.at))
                .put("source", source)
                .put("message", &message);
            object.object("extra").put("journal_line", &step.seq);
            add_reply(object, &step, settings.as_ref().map(|settings| &*settings.model.id));
            add_calls(object, &step, &started_by);
        }))?;
        if let Record::Settings(new) = step.record {
            settings = Some(new);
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
        add_agent(&mut root.object("agent"), settings.as_deref());
        root.object("final_metrics")
            .put_some("total_prompt_tokens", totals.usage.input)
            .put_some("total_completion_tokens", totals.usage.output)
            .put_some("total_cached_tokens", totals.usage.cache_read)
            .put_some("total_cost_usd", totals.cost_usd)
            .put("total_steps", &steps);
    })[1..])?;
    Ok(totals)
}

fn add_agent(agent: &mut Object, settings: Option<&RequestSettings>) {
    let version = settings.map_or("unknown", |settings| &settings.version);
    agent.put("name", "treadle").put("version", version);
    agent.put_some("model_name", settings.map(|settings| &settings.model.id));
    let mut tools = agent.list("tool_definitions");
    for tool in settings.iter().flat_map(|settings| &settings.tools) {
        tools.object().put("type", "function").put("function", tool);
    }
}

fn add_reply(object: &mut Object, step: &Step, model: Option<&str>) {
    let Some(reply) = step.reply() else { return };
    let thoughts = reply.blocks.iter().filter_map(|block| match block {
        Block::Reasoning(passage) => Some(&*passage.text),
        _ => None,
    });
    let reasoning = Some(thoughts.collect::<String>()).filter(|text| !text.is_empty());
    object.put_some("model_name", model).put_some("reasoning_content", reasoning);
    object
        .object("metrics")
        .put_some("prompt_tokens", reply.usage.input)
        .put_some("completion_tokens", reply.usage.output)
        .put_some("cached_tokens", reply.usage.cache_read)
        .put_some("cost_usd", reply.cost_usd);
}

fn add_calls<'a>(object: &mut Object, step: &Step, started_by: &dyn Fn(&str) -> Option<&'a str>) {
    if step.calls.is_empty() {
        return;
    }
    let mut calls = object.list("tool_calls");
    for entry in &step.calls {
        let mut call = calls.object();
        call.put("tool_call_id", &entry.call.id).put("function_name", &entry.call.name);
        match Node::parse(&entry.call.arguments) {
            Ok(arguments @ Node::Map(_)) => {
                call.put("arguments", &arguments);
            }
            _ => {
                call.object("arguments").put("unparsed", &entry.call.arguments);
            }
        }
        call.object("extra").put("permission", &entry.permission());
    }
    drop(calls);
    let mut observation = object.object("observation");
    let mut results = observation.list("results");
    for entry in &step.calls {
        let mut result = results.object();
        let content = entry.outcome.as_ref().map(|outcome| &outcome.text);
        result.put("source_call_id", &entry.call.id).put_some("content", content);
        if let Some(agent) = started_by(&entry.call.id) {
            result.list("subagent_trajectory_ref").object().put("trajectory_id", agent);
        }
    }
}
