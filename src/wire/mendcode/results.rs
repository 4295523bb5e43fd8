//! Saved threads and models, as the engine's queries give them, in MendCode's shapes.

use super::items::{self, ItemAnchor, MESSAGE, REASONING};
use super::thread::LiveThread;
use super::types::*;
use crate::api::{self, Entry, KnownModels, QueryResult, SavedSession, SessionInfo};
use crate::base::json::Raw;
use crate::config::model::EFFORTS;
use crate::frontend::reasoning;
use std::collections::VecDeque;

pub fn format(result: &QueryResult, with_turns: bool, open: &[LiveThread]) -> Raw {
    let live = |info: &SessionInfo| open.iter().find(|thread| *thread.live.id == info.id);
    match result {
        QueryResult::Sessions(found) => {
            Raw::of(&ThreadList { data: found.iter().map(|it| thread(it, live(it))).collect() })
        }
        QueryResult::Session(saved) => Raw::of(&page(saved, with_turns, live(&saved.info))),
        QueryResult::Models(known) => Raw::of(&models(known)),
        _ => Raw::of(&Empty {}),
    }
}

pub fn thread<'a>(saved: &'a SessionInfo, open: Option<&LiveThread>) -> Thread<'a> {
    let label = &saved.label;
    let SessionInfo { provider, model, .. } = open.map_or(saved, |it| &it.info);
    let in_force = || (!model.is_empty()).then(|| format!("{provider}/{model}"));
    Thread {
        id: &saved.id,
        cwd: &saved.project,
        title: label.title.as_deref().unwrap_or_default(),
        preview: &saved.opening,
        created_at: saved.created_at,
        updated_at: saved.updated_at,
        state: open.map_or("idle", LiveThread::state),
        queued: open.map_or(0, |it| it.live.queue.len() as u64),
        last_seq: saved.last_seq,
        approval_policy: open.map(|it| it.live.mode).or(label.mode).map(policy_name),
        model: label.model.clone().or_else(in_force),
        agent: label.agent.as_deref(),
        parent_id: saved.parent.as_deref(),
        forked_from: saved.forked_from.as_deref(),
        archived: label.archived.filter(|archived| *archived),
    }
}

pub fn page<'a>(
    saved: &'a SavedSession,
    with_turns: bool,
    open: Option<&LiveThread>,
) -> ThreadPage<'a> {
    let SavedSession { info, transcript, turn_ends } = saved;
    let turns = transcript.turns.iter().map(|entries| {
        let number = turn_ends.partition_point(|end| *end < entries[0].seq) as u64 + 1;
        let last = entries[entries.len() - 1].seq;
        let is_running = open.is_some_and(|it| it.turn.is_some() || last > it.info.last_seq);
        turn(&info.id, number, entries, is_running)
    });
    let cursor = |turn: Option<&VecDeque<Entry>>| Some(turn?.front()?.seq);
    ThreadPage {
        thread: thread(info, open),
        turns: with_turns.then(|| turns.collect()),
        older: if transcript.has_older { cursor(transcript.turns.front()) } else { None },
        newer: if transcript.has_newer { cursor(transcript.turns.back()) } else { None },
    }
}

pub fn models(known: &KnownModels) -> ModelList<'_> {
    let mut data = Vec::new();
    for (provider, models) in &known.providers {
        data.extend(models.iter().map(|model| Model {
            id: format!("{provider}/{}", model.id),
            name: &model.id,
            efforts: &EFFORTS,
            provider,
            default_effort: known.effort,
            context_window: model.context_window,
        }));
    }
    let default = known.in_force.as_ref().map(|it| format!("{}/{}", it.provider, it.id));
    ModelList { data, default }
}

fn turn<'a>(thread: &str, number: u64, entries: &'a VecDeque<Entry>, is_running: bool) -> Turn<'a> {
    let (status, reason, error) = match entries.back().map(|entry| &entry.item) {
        Some(api::Item::End { outcome, error }) => match &**outcome {
            "done" => ("completed", None, None),
            "interrupted" => ("interrupted", None, None),
            "suspended" => ("interrupted", Some("restart"), None),
            code => {
                let message = error.clone().unwrap_or_else(|| "a limit was reached".into());
                ("failed", None, Some(TurnError { code, message }))
            }
        },
        _ if is_running => ("inProgress", None, None),
        _ => ("interrupted", Some("restart"), None),
    };
    let mut anchor = ItemAnchor { turn: number, after: 0 };
    let mut shown = Vec::new();
    for Entry { seq, item, .. } in entries {
        match item {
            api::Item::User(message) if !message.automatic => {
                anchor.after = *seq;
                shown.push(anchor.item(thread, "userMessage", message.shown().into()));
            }
            api::Item::Reply(reply) => {
                let said = [(REASONING, reasoning(reply)), (MESSAGE, reply.text())];
                for (r#type, text) in said.into_iter().filter(|(_, text)| !text.is_empty()) {
                    shown.push(anchor.item(thread, r#type, text.into()));
                }
                anchor.after = *seq;
            }
            api::Item::Call(call, None) if status == "inProgress" => {
                shown.push(Item::Tool(items::call(thread, call)))
            }
            api::Item::Call(call, outcome) => {
                shown.push(items::call(thread, call).ended(outcome.as_ref()))
            }
            api::Item::Plan(plan) => shown.push(items::plan(thread, plan)),
            api::Item::Compaction(_) => shown.push(anchor.compaction(thread)),
            _ => {}
        }
    }
    Turn { id: items::turn_id(thread, number), status, error, reason, items: Some(shown) }
}
