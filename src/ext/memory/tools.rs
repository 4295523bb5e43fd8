//! `memory_list`, `memory_read`, `memory_write` and `memory_recall`: the project's notes. They
//! reach no file but a note.

use super::{Kind, Memory, Note};
use crate::base::text::{clip, one_line};
use crate::gate::Effect;
use crate::message::Outcome;
use crate::policy::EffectClass;
use crate::tools::output::Listing;
use crate::tools::{CallContext, Job, Tool, optional};

const RECALLED: u64 = 5;

pub static LIST: Tool = Tool {
    prepare: |_, _| Ok(Job::run(effect(&LIST, ""), |_, context| list(context))),
    ..optional::MEMORY_LIST
};

pub static READ: Tool = Tool {
    prepare: |args, _| {
        let name = args.filled("name")?;
        Ok(Job::run(effect(&READ, &name), move |_, context| {
            let mut notes = Memory::of(&context.settings).list(&[]);
            notes.retain(|note| note.is_named(&name));
            let none =
                || format!("There is no note `{}`. memory_list has their names.", clip(&name, 80));
            whole(&notes).ok_or_else(none)
        }))
    },
    ..optional::MEMORY_READ
};

pub static WRITE: Tool = Tool {
    prepare: |args, _| {
        let kind = Some(args.text("type")).filter(|kind| !kind.is_empty());
        let kind = kind.as_deref().map(Kind::parse).transpose()?;
        let texts = [args.filled("name")?, args.text("description"), args.filled("content")?];
        let shown = format!("{}: {}", texts[0], texts[2]);
        Ok(Job::run(effect(&WRITE, &shown), move |_, context| write(texts, kind, context)))
    },
    ..optional::MEMORY_WRITE
};

pub static RECALL: Tool = Tool {
    prepare: |args, _| {
        let query = args.filled("query")?;
        let limit = args.count("limit").unwrap_or(RECALLED);
        Ok(Job::run(effect(&RECALL, &query), move |_, context| {
            let notes = Memory::of(&context.settings).recall(&query, limit as usize, &[]);
            Ok(whole(&notes).unwrap_or_else(|| Outcome::text("No note has any of those words.")))
        }))
    },
    ..optional::MEMORY_RECALL
};

/// A note steers later sessions, so writing one counts as a change.
fn effect(tool: &Tool, subject: &str) -> Effect {
    let class = if tool.looks_only { EffectClass::Free } else { EffectClass::Edits };
    Effect::External { subject: subject.into(), class }
}

fn list(context: &CallContext) -> Result<Outcome, String> {
    let mut listing = Listing::new(context);
    for mut note in Memory::of(&context.settings).list(&[]) {
        // Secrets are masked before a line is cut, since a cut could leave half of one.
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

/// Saves a note. A field that the call leaves out keeps its value from the replaced note.
fn write(
    mut texts: [String; 3],
    kind: Option<Kind>,
    context: &CallContext,
) -> Result<Outcome, String> {
    for text in &mut texts {
        context.secrets.mask(text);
    }
    let [name, description, content] = texts;
    let memory = Memory::of(&context.settings);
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
