//! The kernel as the witness: whatever Treadle starts, writes or connects to, a journal has named
//! it before.

mod accounts;
mod syscalls;
mod timeline;

use super::*;
use crate::serve::agents::spawn;
use accounts::{Announcement, account};
use timeline::{Effect, Record, TRACED, Timeline};

const CHECK: &str = "test ! -e broken";
const DEFERRED: &str = "echo approved > ../deferred";

/// Plays three turns, a subagent and the notes that automatic memory asks for.
fn model() -> Server {
    let edit = json!({"path": "old", "old_string": "before", "new_string": "after"});
    let mut main = [
        // The first turn passes its check, and is rewound in the end.
        calls([
            ("write", json!({"path": "folder/new", "content": "new\n"})),
            ("edit", edit),
            ("mcp__db__echo", json!({"text": "hi"})),
            ("memory_write", json!({"name": "Deploys", "content": "Use make ship."})),
            spawn("helper"),
            ("wait_agent", json!({})),
        ]),
        shell(DEFERRED),
        text("It waits for you."),
        text(r#"[{"name": "Ports", "content": "The daemon listens on 8123."}]"#),
        // The second turn hears of the deferred action.
        text("It ran."),
        text("[]"),
        // The third turn fails its check, and is rolled back.
        shell("echo spoilt > kept; mkdir junk; touch junk/file broken"),
        text("That is all."),
    ]
    .into_iter();
    let mut helper = [write("helped", "yes\n"), shell("ls | cat"), text("Helped.")].into_iter();
    Server::with(move |request| {
        let steps: &mut dyn Iterator<Item = Step> =
            if request.users[0] == "helper" { &mut helper } else { &mut main };
        steps.next().unwrap_or_else(|| status(400, &[], "no step is left"))
    })
}

fn traced_session(place: &Place, server: &Server) -> Timeline {
    place.write("old", "before\n");
    place.write("kept", "kept\n");
    place.configure(json!({
        "hooks": hook_on_every_event(|event| format!("true {event}")),
        "mcp_servers": {"db": crate::mcp::local(&[])},
    }));
    let mut strace = place.program("strace");
    strace.args(syscalls::FLAGS).args([TRACED, "-o", "../trace", TREADLE, "serve", FULL]);
    strace.args(["--auto-memory", "--atomic", "--check-retries=0", "--check", CHECK]);
    let mut host = strace.arg("--ask=shell(echo approved:*)").model(server).start();
    host.expect("agent_runs");
    ask(&mut host, attend(false));
    let action = deferred_by(&mut host, "Build it.");
    host.send(decide(&action, "allow"));
    host.expect(state("ready"));
    turn(&mut host, "Break it.");
    let rewind = rewind_to_start(&mut host);
    ask(&mut host, rewind);
    host.close().exited(0);
    Timeline::of(&syscalls::parse(&place.read("../trace")), place)
}

/// Says what an announcement was made for.
fn purpose(announcement: &Announcement) -> String {
    let record = announcement.records.last().unwrap();
    let json = &record.json;
    match string(&json["type"]) {
        "effect" if json["origin"] != "models" => string(&json["origin"]).into(),
        "touched" => string(&json["by"]).into(),
        "intent" if string(&json["call"]).starts_with("check-") => "check".into(),
        "intent" if string(&json["call"]).starts_with("act-") => "deferred".into(),
        "intent" if !json["files"].is_null() => "edit".into(),
        "intent" => "call".into(),
        _ => "provider".into(),
    }
}

fn kind(effect: &Effect, place: &Place) -> &'static str {
    match effect {
        Effect::Spawn(_) => "spawn",
        Effect::Write { path, .. } if !path.starts_with(&place.project) => "note",
        Effect::Write { .. } => "write",
        Effect::Remove(_) => "remove",
        Effect::Prepare(_) => "prepare",
        Effect::Connect(_) => "connect",
        Effect::Post(_) => "post",
    }
}

fn unaccounted<'a>(timeline: &'a Timeline, kept: &[&Record], place: &Place) -> Vec<&'a Effect> {
    let accounts = account(kept, &timeline.effects, place);
    let pairs = timeline.effects.iter().zip(accounts);
    pairs.filter(|(_, account)| account.is_none()).map(|((_, effect), _)| effect).collect()
}

#[test]
fn every_effect_that_the_kernel_sees_is_named_by_an_earlier_record() {
    if lacks_strace() {
        return;
    }
    let place = Place::new();
    let server = model();
    let timeline = traced_session(&place, &server);
    let records: Vec<_> = timeline.records.iter().collect();

    // The records in the trace are those on the disk.
    for id in place.sessions() {
        let traced = records.iter().filter(|record| record.journal == place.journal_path(&id));
        assert_eq!(Vec::from_iter(traced.map(|it| it.json.clone())), place.journal_of(&id));
    }
    let missed = unaccounted(&timeline, &records, &place);
    assert!(missed.is_empty(), "no earlier record names {missed:#?}");

    let accounts = account(&records, &timeline.effects, &place).into_iter().flatten();
    let accounted: Vec<_> = timeline.effects.iter().map(|(_, it)| it).zip(accounts).collect();
    assert_each_kind_occurred(&accounted, &records[0].journal, &place);

    // The check can fail: without any record that it relied on, the effect is reported.
    for (effect, announcement) in &accounted {
        for needed in &announcement.records {
            let mut kept = records.clone();
            kept.retain(|record| record.written != needed.written);
            if let Effect::Connect(address) = effect {
                kept.retain(|record| !record.json.to_string().contains(address));
            }
            let missed = unaccounted(&timeline, &kept, &place);
            assert!(missed.contains(effect), "{effect:?} passes without {}", needed.json);
        }
    }
}

#[track_caller]
fn assert_each_kind_occurred(
    accounted: &[(&Effect, Announcement)],
    main_journal: &std::path::Path,
    place: &Place,
) {
    let mut counts = std::collections::BTreeMap::<String, usize>::new();
    for (effect, announcement) in accounted {
        let is_main = announcement.records[0].journal == main_journal;
        let agent = if is_main { "" } else { "subagent " };
        let name = format!("{agent}{}: {}", purpose(announcement), kind(effect, place));
        *counts.entry(name).or_default() += 1;
    }
    println!("{counts:#?}");
    let hooks = HOOK_EVENTS.map(|event| format!("{event}: spawn"));
    let others = [
        "check: spawn",
        "atomic: write",
        "atomic: remove",
        "rewind: write",
        "rewind: remove",
        "mcp: spawn",
        "call: note",
        "memory_write: note",
        "subagent edit: write",
        "subagent call: spawn",
        "subagent provider: post",
        "deferred: spawn",
        "edit: write",
        "call: spawn",
        "provider: connect",
        "provider: post",
    ];
    for name in hooks.iter().map(String::as_str).chain(others) {
        assert!(counts.contains_key(name), "the session had no `{name}`");
    }
}
