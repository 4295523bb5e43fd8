//! `treadle threads`: the saved sessions, as Jan's threads.

use crate::agent::prune::{self, Pruned, Retention};
use crate::audit::JournalRef;
use crate::audit::totals::Totals;
use crate::base::json::{self, Node, Object};
use crate::base::now_ms;
use crate::base::time::{iso, seconds_at};
use crate::cli::flags::{Args, Keys, flag};
use crate::cli::output::print_json;
use crate::cli::session::own_store;
use crate::cli::stop::Stop;
use crate::cli::subcommand::Subcommand;
use crate::config::keys::{scaled, size};
use crate::journal::record::Record;
use crate::journal::store::Store;
use crate::journal::views::listing::find_session;
use crate::journal::views::session_info::{self, SessionInfo};
use crate::journal::views::tree;
use crate::message::Message;
use crate::policy::expansion::tidy;
use crate::wire::jan::messages;
use std::path::{Path, PathBuf};
use std::time::Duration;

const MAX_FILES: usize = 100;

pub static COMMAND: Subcommand = Subcommand {
    name: "threads",
    operands: "list | get ID | messages ID | delete ID | prune",
    about: "Show, delete or prune saved sessions. The start of an id is enough",
    flags: &[&[
        flag("project", "DIR", "List only this project's"),
        flag("touched", "PATH", "list: those that changed this file, or one below it"),
        flag("since", "AGE|DATE", "list: those written since, such as 7d or 2026-01-31 (UTC)"),
        flag("failed", "", "list: those whose last turn failed"),
        flag("older-than", "AGE", "prune: those last written before this, such as 30d"),
        flag("max-size", "SIZE", "prune: the oldest, until the rest fit in this, such as 2G"),
        flag("dry-run", "", "prune: only say what would go"),
    ]],
    settings: Keys::None,
    run,
};

fn run(args: &Args) -> Result<u8, Stop> {
    let (action, words) = args.action(&["list", "get", "messages", "delete", "prune"])?;
    let of_list = ["project", "touched", "since", "failed"].map(|flag| (flag, "list"));
    let of_prune = ["older-than", "max-size", "dry-run"].map(|flag| (flag, "prune"));
    for (flag, owner) in of_list.into_iter().chain(of_prune) {
        // Ignoring one of these flags would delete more than was asked for.
        if args.has(flag) && action != owner && ["delete", "prune"].contains(&action) {
            let cause = format!("--{flag} is for `threads {owner}`; nothing was removed");
            return Err(Stop::BadArguments(cause));
        }
    }
    let store = own_store()?;
    let id = match (action, words) {
        ("list", []) => return list(args, &store),
        ("prune", []) => return prune(args, &store),
        ("list" | "prune", _) => return Err(COMMAND.misused()),
        _ => find_session(&store, COMMAND.one_id(words)?)?,
    };
    print_json(&match action {
        "get" => session_info::describe(&store, &id)
            .map(|it| json::object(|thread| describe(thread, &store, &it, &totals(&store, &it))))?,
        "messages" => conversation(&store, &id)?,
        _ => {
            let retention = Retention { session: Some(id.clone()), ..Retention::default() };
            let plan = prune::plan(&store, &retention)?;
            if !plan.sessions.contains(&id) {
                let user = "by another process or as a saved session's subagent";
                let cause = format!("session {id} is in use, {user}; end or delete that first");
                return Err(cause.into());
            }
            plan.carry_out(&store, false)?;
            json::object(|result| _ = result.put("deleted", &true).put("id", &id))
        }
    })
}

fn list(args: &Args, store: &Store) -> Result<u8, Stop> {
    let project = args.has("project").then(|| args.project()).transpose()?;
    let since = args.value("since", moment)?.unwrap_or(0);
    let mut touched = None;
    if let Some(path) = args.text("touched") {
        touched = Some(tidy(&args.project()?, &path));
    }
    print_json(&json::list(|rows| {
        for it in session_info::list(store, project.as_deref()).filter(|it| it.updated_at >= since)
        {
            let totals = totals(store, &it);
            let whole = |file| Path::new(&it.project).join(file);
            // A session whose record was cut may have touched any of its project's files.
            let has = |path: &PathBuf| {
                totals.touched.iter().any(|file| whole(file).starts_with(path))
                    || totals.removed.iter().any(|folder| path.starts_with(whole(folder)))
                    || (totals.has_omissions && path.starts_with(&it.project))
            };
            if touched.as_ref().is_none_or(has) && (totals.has_failed() || !args.has("failed")) {
                describe(&mut rows.object(), store, &it, &totals);
            }
        }
    }))
}

fn totals(store: &Store, it: &SessionInfo) -> Totals {
    Totals::skimmed(&JournalRef { store: store.clone(), id: it.id.clone() })
}

fn describe(thread: &mut Object, store: &Store, it: &SessionInfo, totals: &Totals) {
    thread.put("id", &it.id).put("object", "thread").put("title", it.title());
    thread.put("created", &(it.created_at / 1000)).put("updated", &(it.updated_at / 1000));
    thread.object("model").put("id", &it.model).put("provider", &it.provider);
    let mut more = thread.object("metadata");
    more.put("project", &it.project).put("turns", &it.turns).put("unfinished", &it.unfinished);
    more.put_some("forked_from", it.forked_from.as_ref()).put_some("parent", it.parent.as_ref());
    more.put("journal", &store.path(&it.id).to_string_lossy());
    let outcome =
        if totals.outcome == "done" && totals.has_failed() { "failed" } else { &totals.outcome };
    more.put("outcome", outcome).put("exit_code", &totals.exit_code);
    more.put("rolled_back", &totals.taken_back.is_some()).put("tokens", &totals.usage);
    more.put("cost_usd", &totals.cost_usd)
        .put("files", &Vec::from_iter(totals.touched.iter().take(MAX_FILES)));
    more.put("files_cut", &(totals.has_omissions || totals.touched.len() > MAX_FILES));
}

/// Returns the active branch since the last reset, including what a compaction has taken out.
fn conversation(store: &Store, id: &str) -> Result<Vec<u8>, String> {
    let mut said = Vec::new();
    tree::walk(store, id, &mut |line| {
        let message = match line.record {
            _ if !line.on_branch => return,
            Record::Clear {} => return said.clear(),
            Record::User(message) => Message::User(message),
            Record::Reply(reply) => Message::Reply(reply),
            Record::Result(result) => Message::Result(result),
            _ => return,
        };
        said.push(((line.seq, line.at), message));
    })?;
    Ok(json::list(|rows| {
        for (place, it) in said.iter() {
            messages::in_thread(&mut rows.object(), id, *place, it);
        }
    }))
}

fn prune(args: &Args, store: &Store) -> Result<u8, Stop> {
    let retention = Retention {
        age: args.value("older-than", age)?,
        bytes: args.value("max-size", size)?,
        ..Retention::default()
    };
    let dry_run = args.has("dry-run");
    let plan = prune::plan(store, &retention)?;
    let Pruned { blobs, bytes } = plan.carry_out(store, dry_run)?;
    print_json(&json::object(|it| {
        it.put("dry_run", &dry_run)
            .put("sessions", &plan.sessions)
            .put("blobs", &blobs)
            .put("bytes", &bytes);
    }))
}

fn age(value: &Node) -> Result<Duration, String> {
    let seconds =
        scaled(value, &[("s", 1.0), ("m", 60.0), ("h", 3600.0), ("d", 86_400.0), ("w", 604_800.0)]);
    // `6M` may well mean months.
    match seconds {
        Some(seconds) if !value.str().contains('M') => Ok(Duration::from_secs_f64(seconds)),
        _ => Err("give an age with its unit: s, m (minutes), h, d or w, as in 30d".into()),
    }
}

/// Parses an age, or a date with or without a time, into milliseconds since 1970.
fn moment(value: &Node) -> Result<u64, String> {
    if let Ok(age) = age(value) {
        return Ok(now_ms().saturating_sub(age.as_millis() as u64));
    }
    let text = value.str().trim().split(['.', 'Z']).next().unwrap_or_default().replace(' ', "T");
    let whole = format!("{text}{}", "0000-00-00T00:00:00".get(text.len().max(10)..).unwrap_or(""));
    let numbers: Vec<_> = whole
        .split(['-', 'T', ':'])
        .filter_map(|it| it.parse::<u16>().ok().map(u64::from))
        .collect();
    let ms = numbers
        .first_chunk()
        .zip(numbers.last_chunk())
        .and_then(|(day, time)| seconds_at(*day, *time))
        .map(|it| it * 1000);
    let ms = ms.filter(|ms| iso(*ms).starts_with(&whole));
    ms.ok_or(
        "give an age such as 7d, or a time in UTC such as 2026-01-31 or 2026-01-31T09:05".into(),
    )
}
