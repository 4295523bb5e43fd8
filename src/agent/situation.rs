//! Tells the model where it stands: the date, the checkout, who attends, what will judge its work,
//! and what the sandbox allows. What changes by itself is put in the prompt only once, and later
//! told in a message, so that the provider's cache of the conversation holds.

use super::checkout::CheckoutState;
use super::context::TurnContext;
use super::extension::TurnResult;
use crate::base::now_ms;
use crate::base::text::{clip, one_line};
use crate::config::{Sandbox, Settings};
use crate::journal::record::Section;
use crate::message::Message;
use crate::sys::date::local_date;
use crate::sys::io::read_limited;
use crate::workspace::git_index::git_folder;
use crate::workspace::repository_root;

/// These are the sources of the two sections.
const TERMS: &str = "terms";
const START: &str = "start";
const TODAY: &str = "Today is ";

/// Returns the sections that end the prompt. `earlier` is the prompt so far.
pub fn sections(turn: &TurnContext, earlier: &[Section]) -> [Section; 2] {
    let kept = earlier.iter().find(|section| section.source == START);
    let start = match kept {
        Some(section) => section.text.clone(),
        None => [Some(moment(turn.settings())), dirty_files(turn)].into_iter().flatten().collect(),
    };
    [(TERMS, terms(turn)), (START, start)].map(|(source, mut text)| {
        turn.env.secrets.mask(&mut text);
        Section { source: source.into(), text }
    })
}

/// Tells the model of a new day or another branch.
pub fn tell_changes(turn: &mut TurnContext) -> TurnResult {
    let prompt = &turn.request_settings()?.prompt;
    let Some(start) = prompt.iter().find(|section| section.source == START) else { return Ok(()) };
    let update = |message: &Message| match message {
        Message::User(user) if user.automatic => {
            user.shown().strip_prefix('[').filter(|it| it.starts_with(TODAY)).map(String::from)
        }
        _ => None,
    };
    let told = turn.history().messages.iter().rev().find_map(update);
    let now = moment(turn.settings());
    if told.as_ref().unwrap_or(&start.text).starts_with(&now) {
        return Ok(());
    }
    turn.inject_message(format!("[{now}]"))
}

fn moment(settings: &Settings) -> String {
    let head = repository_root(&settings.project)
        .and_then(git_folder)
        .and_then(|git| String::from_utf8(read_limited(&git.join("HEAD"), 4096).ok()?).ok());
    let branch = match head.as_ref().map(|head| head.strip_prefix("ref: refs/heads/")) {
        // A repository that keeps its refs in a table has this in place of the branch.
        None | Some(Some(".invalid\n")) => String::new(),
        Some(Some(name)) => format!(" The git branch is {}.", one_line(name, 200)),
        Some(None) => " Git's HEAD is detached.".into(),
    };
    format!("{TODAY}{}.{branch}", local_date(now_ms()))
}

fn dirty_files(turn: &TurnContext) -> Option<String> {
    if !turn.is_main() {
        return None;
    }
    let state = CheckoutState::of(turn).filter(|state| state.error.is_none())?;
    if state.dirty_count == 0 {
        return Some(" At the start, nothing was uncommitted.".into());
    }
    let mut names: Vec<_> = state.dirty.iter().map(|file| one_line(file, 100)).collect();
    if state.dirty_count > names.len() {
        names.push(format!("{} more", state.dirty_count - names.len()));
    }
    Some(format!(" The user's uncommitted changes at the start: {}", names.join(", ")))
}

fn terms(turn: &TurnContext) -> String {
    let settings = turn.settings();
    let mut lines = vec![String::from(if turn.is_main() && turn.session().shared.answers {
        "A user attends: ask if a choice is really theirs."
    } else {
        "Nobody attends: do not ask or wait; decide, and finish."
    })];
    if let Some(check) = &settings.check
        && turn.is_main()
    {
        lines.push(format!("When you finish, this command must pass: {}", clip(check, 1000)));
    }
    let sandbox = settings.sandbox();
    if sandbox != Sandbox::Off {
        let writes = if sandbox.is_read_only() {
            "$TMPDIR"
        } else {
            "the project, your other folders and $TMPDIR"
        };
        let hosts = match settings.network().join(", ") {
            none if none.is_empty() => "no other host".into(),
            any if any == "*" => "any host".into(),
            hosts => format!("only {}", clip(&hosts, 500)),
        };
        let hidden = if sandbox.is_strict() { " Credentials are hidden." } else { "" };
        lines.push(format!(
            "The sandbox lets commands write only to {writes}, and reach their own servers and {hosts}.{hidden}"
        ));
    }
    lines.join("\n")
}
