//! Automatic memory indexes earlier answers, recalls notes before a message, and draws notes from a
//! turn. It never deletes a note, and what it adds to a message is bounded.

use super::note::MAX_NAME_BYTES;
use super::{Authorize, Kind, Memory, Note, rank, remove};
use crate::base::json::Node;
use crate::base::text::{clip, head, head_and_tail};

const MAX_ANSWERS: usize = 200;
const MAX_ANSWER_BYTES: usize = 2000;
const MAX_RECALLED_NOTES: usize = 4;
const MAX_RECALLED_ANSWERS: usize = 2;
const MAX_RECALLED_BYTES: usize = 1200;
const MAX_EXTRACTED: usize = 5;
/// A note must have this share of a message's words, since one word in common may be chance.
const LEAST_SHARE: f32 = 0.25;

impl Memory {
    /// Returns the store of earlier answers, which are notes named after their questions.
    pub(super) fn answers(&self) -> Self {
        Self { folder: self.folder.clone().map(|folder| folder.join("answers")) }
    }

    /// Saves an answer, replacing an earlier one to the same question. The oldest answers make
    /// room.
    pub fn index_answer(
        &self,
        question: &str,
        answer: &str,
        authorize: Authorize,
    ) -> Result<(), String> {
        let answers = self.answers();
        let name = head(question.trim(), MAX_NAME_BYTES);
        if name.is_empty() || answer.trim().is_empty() {
            return Ok(());
        }
        let content = head_and_tail(answer.trim(), MAX_ANSWER_BYTES).replace('\0', "");
        answers
            .save_if_allowed(Note { name: name.into(), content, ..Note::default() }, authorize)?;
        for (path, _) in answers.stored().iter().skip(MAX_ANSWERS) {
            authorize(&format!("delete {}", path.display()))?;
            remove(path)?;
        }
        Ok(())
    }

    /// Returns a text of the notes and earlier answers that bear on a message, and the notes in it.
    pub fn recall_for(&self, message: &str) -> Option<(String, Vec<(Kind, String)>)> {
        let notes = rank::best(message, self.current(&[]), MAX_RECALLED_NOTES, LEAST_SHARE);
        let answers = self.answers().list(&[]);
        let answers = rank::best(message, answers, MAX_RECALLED_ANSWERS, 2.0 * LEAST_SHARE);
        let answered = |it: &Note| format!("## Asked before: {}\n{}", it.name, it.content);
        let parts = notes.iter().map(Note::text).chain(answers.iter().map(answered));
        let text: String =
            parts.map(|it| format!("\n\n{}", clip(&it, MAX_RECALLED_BYTES))).collect();
        if text.is_empty() {
            return None;
        }
        let text = format!("From memory of earlier sessions. It may be out of date.{text}");
        Some((text, notes.into_iter().map(|note| (note.kind, note.name)).collect()))
    }

    /// Saves the notes that the model has extracted, and returns their names. Nobody has reviewed
    /// them, so they add to a note of the same name and never replace it.
    pub fn save_extracted(&self, reply: &str, authorize: Authorize) -> Vec<(Kind, String)> {
        let reply = reply.rsplit("</think>").next().unwrap_or(reply);
        let mut starts = reply.match_indices(['[', '{']).take(20);
        let found = starts.find_map(|(at, _)| {
            let mut values = serde_json::Deserializer::from_str(&reply[at..]).into_iter::<Node>();
            values.next()?.ok().filter(|value| !value[0].entries().is_empty())
        });
        let found = found.unwrap_or_default();
        let entries = found["notes"].or(&found["memories"]).or(&found).items();
        entries.iter().take(MAX_EXTRACTED).filter_map(|entry| self.add(entry, authorize)).collect()
    }

    fn add(&self, entry: &Node, authorize: Authorize) -> Option<(Kind, String)> {
        let [name, description, fact] =
            ["name", "description", "content"].map(|key| entry[key].str().trim());
        let kind = Kind::parse(entry["type"].str()).unwrap_or_default();
        let new =
            Note { name: name.into(), description: description.into(), kind, ..Note::default() };
        let note = self.get(name, Some(kind)).unwrap_or(new);
        if note.content.contains(fact) {
            return None;
        }
        let content = format!("{}\n\n{fact}", note.content).trim().into();
        let name = note.name.clone();
        let saved = self.save_if_allowed(Note { content, updated_at: 0, ..note }, authorize);
        saved.ok().map(|_| (kind, name))
    }
}
