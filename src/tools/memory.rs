//! `memory_list`, `memory_read`, `memory_write` and `memory_recall`: the project's notes. They
//! reach no file but a note.

use super::args::Kind::{Count, Text};
use super::args::{optional, required};
use super::output::Listing;
use super::{CallContext, Job, Tool};
use crate::base::text::{clip, one_line};
use crate::ext::memory::{Kind, Memory, Note};
use crate::message::Outcome;
use crate::policy::{Action, EffectClass};

const KINDS: &str = "user, feedback, project or reference";
const RECALLED: u64 = 5;

pub static LIST: Tool = Tool {
    name: "memory_list",
    aliases: &[],
    description: "List the notes kept from earlier sessions.",
    params: &[],
    looks_only: true,
    prepare: |_, _| Ok(Job::run(action(&LIST, ""), list)),
};

pub static READ: Tool = Tool {
    name: "memory_read",
    aliases: &[],
    description: "Read a note.",
    params: &[required("name", Text)],
    looks_only: true,
    prepare: |args, _| {
        let name = args.filled("name")?;
        Ok(Job::run(action(&READ, &name), move |context| {
            let mut notes = Memory::of(&context.settings).list(&[]);
            notes.retain(|note| note.is_named(&name));
            let none =
                || format!("There is no note `{}`. memory_list has their names.", clip(&name, 80));
            whole(&notes).ok_or_else(none)
        }))
    },
};

pub static WRITE: Tool = Tool {
    name: "memory_write",
    aliases: &["memory_save"],
    description: "Keep a note for later sessions, or replace the one of that name.",
    params: &[
        required("name", Text),
        required("content", Text),
        optional("description", Text).about("One line"),
        optional("type", Text).about(KINDS),
    ],
    looks_only: false,
    prepare: |args, _| {
        let kind = Some(args.text("type")).filter(|kind| !kind.is_empty());
        let kind = kind.as_deref().map(Kind::parse).transpose()?;
        let texts = [args.filled("name")?, args.text("description"), args.filled("content")?];
        let shown = format!("{}: {}", texts[0], texts[2]);
        Ok(Job::run(action(&WRITE, &shown), move |context| write(texts, kind, context)))
    },
};

pub static RECALL: Tool = Tool {
    name: "memory_recall",
    aliases: &["memory_search"],
    description: "Find notes by keywords.",
    params: &[required("query", Text), optional("limit", Count)],
    looks_only: true,
    prepare: |args, _| {
        let (query, limit) = (args.filled("query")?, args.count("limit").unwrap_or(RECALLED));
        Ok(Job::run(action(&RECALL, &query), move |context| {
            let notes = Memory::of(&context.settings).recall(&query, limit as usize, &[]);
            Ok(whole(&notes).unwrap_or_else(|| Outcome::text("No note has any of those words.")))
        }))
    },
};

/// A note steers later sessions, so writing one counts as a change.
fn action(tool: &Tool, subject: &str) -> Action {
    let nature = if tool.looks_only { EffectClass::Free } else { EffectClass::Edits };
    Action::Other { tool: tool.name.into(), subject: subject.into(), nature }
}

fn list(context: &CallContext) -> Result<Outcome, String> {
    let mut listing = Listing::new(context);
    for mut note in Memory::of(&context.settings).list(&[]) {
        // Before a line is cut, which could leave half a secret.
        context.secrets.mask(&mut note.description);
        context.secrets.mask(&mut note.content);
        listing.push(&note.line());
    }
    let note = if listing.is_empty() { "There are no notes yet." } else { "" };
    Ok(listing.finish(&[note]))
}

fn whole(notes: &[Note]) -> Option<Outcome> {
    let texts: Vec<_> = notes.iter().map(Note::text).collect();
    (!notes.is_empty()).then(|| Outcome::text(texts.join("\n\n")))
}

/// What the call leaves out stays as it was in the note that it replaces.
fn write(
    mut texts: [String; 3],
    kind: Option<Kind>,
    context: &CallContext,
) -> Result<Outcome, String> {
    texts.iter_mut().for_each(|text| context.secrets.mask(text));
    let ([name, description, content], memory) = (texts, Memory::of(&context.settings));
    let earlier = memory.get(&name, kind);
    let verb = if earlier.is_some() { "Replaced" } else { "Saved" };
    let done = format!("{verb} the note `{}`.", one_line(&name, 80));
    let mut note =
        earlier.unwrap_or(Note { name, kind: kind.unwrap_or_default(), ..Note::default() });
    if !description.is_empty() {
        note.description = description;
    }
    memory.save(Note { content, updated_at: 0, ..note })?;
    Ok(Outcome::text(done))
}
