//! `treadle serve`: a long-lived child that a host drives with JSON lines. `--headless` speaks
//! the same for one task.

use super::run;
use crate::api::{Input, Open};
use crate::cli::flags::{Args, Keys, flag};
use crate::cli::output::print;
use crate::cli::session;
use crate::cli::stop::Stop;
use crate::cli::subcommand::Subcommand;
use crate::config::import::desktop_file;
use crate::config::paths::Home;
use crate::sys::io::create_private_dir;
use crate::wire::jucode::Serve;
use crate::wire::transport::stdio;
use std::sync::{Arc, Mutex};

pub static COMMAND: Subcommand = Subcommand {
    name: "serve",
    operands: "",
    about: "Speak JuCode's protocol 2 on standard input and output",
    flags: &[
        &[
            flag("chat", "", "Talk and search the web, outside any project"),
            flag("schema", "", "Print the protocol's JSON Schema and exit"),
        ],
        session::LISTEN,
        session::CHOICE,
        session::MODES,
    ],
    settings: Keys::All,
    run: |args| {
        if args.has("schema") {
            return print(args.program.serve_schema.ok_or_else(|| args.program.lacks("--schema"))?);
        }
        serve(args, chat_or_project(args)?, None)
    },
};

pub static HEADLESS: Subcommand = Subcommand {
    name: "--headless",
    operands: "[TASK]",
    about: "Do one task, and print JuCode's events. With no TASK, standard input is read",
    flags: &[session::CHOICE, session::MODES],
    settings: Keys::All,
    run: |args| {
        let words = &args.words;
        let task =
            if words.is_empty() { run::read_task(None)? } else { Input::text(words.join(" ")) };
        serve(args, session::open(args)?, Some(task))
    },
};

fn serve(args: &Args, open: Open, task: Option<Input>) -> Result<u8, Stop> {
    let mut options = args.serve_options();
    if task.is_none() {
        options = options.lingering(2);
    }
    let listener = session::listener(args, &open)?;
    Ok(stdio::serve_with(Some(Arc::new(Mutex::new(Serve::new(open, task)))), listener, &options)?)
}

#[allow(clippy::disallowed_methods, reason = "the folder for chats is Treadle's own")]
fn chat_or_project(args: &Args) -> Result<Open, Stop> {
    let mut open = session::open(args)?;
    let chats = Home::find().state().map(|state| state.join("chats"));
    let of_desktop = desktop_file().map(|config| config.with_file_name("chats"));
    let mut real = chats.iter().chain(&of_desktop).flat_map(|it| it.canonicalize());
    let is_there = real.any(|it| open.settings.project.starts_with(it));
    if args.has("chat") && !is_there {
        let chats = chats?;
        create_private_dir(&chats)
            .map_err(|error| format!("cannot make {}: {error}", chats.display()))?;
        open.project = Some(chats);
    }
    if args.has("chat") || is_there {
        open.changes = vec![("chat", "true".into()), ("web", "true".into())];
    }
    Ok(open)
}
