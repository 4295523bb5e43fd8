//! Reads and writes a note as a Markdown file. Any text file is a note: what it leaves out has a
//! default.

use crate::api::notes::{Kind, Note};
use crate::base::json;
use crate::base::text::{one_line, same_name};
use crate::workspace::encoding::read_start;
use crate::workspace::front_matter::Document;
use std::path::Path;
use std::time::UNIX_EPOCH;

const MAX_CONTENT_BYTES: usize = 16 << 10;
const MAX_FILE_BYTES: usize = 32 << 10;
pub const MAX_NAME_BYTES: usize = 200;
const MAX_DESCRIPTION_BYTES: usize = 1000;
const MAX_LIST_BYTES: usize = 2000;

impl Note {
    pub fn is_named(&self, name: &str) -> bool {
        same_name(&self.name, &squeezed(name))
    }

    /// Formats the note as an entry of a list.
    pub fn line(&self) -> String {
        let about = if self.description.is_empty() { &self.content } else { &self.description };
        let about = one_line(about.trim().lines().next().unwrap_or_default(), 200);
        format!("- {} ({}): {about}", one_line(&self.name, MAX_NAME_BYTES), self.kind.name())
    }

    /// Formats the whole note for the model.
    pub fn text(&self) -> String {
        let Self { name, description, kind, content, .. } = self;
        let gap = if description.is_empty() { "" } else { "\n" };
        format!("## {name} ({})\n{description}{gap}{content}", kind.name())
    }

    pub(super) fn read(path: &Path) -> Option<Self> {
        let (text, metadata) = read_start(path, MAX_FILE_BYTES).ok()?;
        if text.trim().is_empty() || text.contains('\0') {
            return None;
        }
        let is_cut = metadata.len() > MAX_FILE_BYTES as u64;
        let document = Document::parse(&text);
        let name = document.get("name");
        let modified = metadata.modified().ok()?;
        let updated_at = modified.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
        let cut = if is_cut { "\n[The rest of this note is cut.]" } else { "" };
        Some(Self {
            name: if name.is_empty() {
                squeezed(&path.file_stem()?.to_string_lossy())
            } else {
                name
            },
            description: document.get("description"),
            kind: Kind::parse(&document.get("type")).unwrap_or_default(),
            content: document.body.strip_suffix('\n').unwrap_or(document.body).to_owned() + cut,
            created_at: document.get("created_at").parse().unwrap_or(updated_at),
            updated_at,
            tags: document.list("tags"),
            supersedes: document.list("supersedes"),
        })
    }

    /// Renders the note's file. The time of the last change is the file's, so an editor updates it.
    pub(super) fn render(&self) -> Result<String, String> {
        let quoted = |text: &str| json::to_string(&squeezed(text));
        let tags = json::to_string(&self.tags);
        let supersedes = json::to_string(&self.supersedes);
        for (field, text, limit) in [
            ("name", &self.name, MAX_NAME_BYTES),
            ("description", &self.description, MAX_DESCRIPTION_BYTES),
            ("content", &self.content, MAX_CONTENT_BYTES),
            ("tags", &tags, MAX_LIST_BYTES),
            ("supersedes", &supersedes, MAX_LIST_BYTES),
        ] {
            if text.len() > limit {
                return Err(format!("{field}: a note's may be at most {limit} bytes; shorten it"));
            }
        }
        if squeezed(&self.name).is_empty() {
            return Err("name: it is empty; give the note a short one".into());
        } else if self.content.contains('\0') {
            return Err("content: it is not text; leave out the NUL characters".into());
        }
        let name = quoted(&self.name);
        let description = quoted(&self.description);
        let Self { kind, created_at, content, .. } = self;
        Ok(format!(
            "---\nname: {name}\ndescription: {description}\ntype: {}\ntags: {tags}\nsupersedes: \
             {supersedes}\ncreated_at: {created_at}\n---\n{content}\n",
            kind.name()
        ))
    }
}

/// Puts `text` on one line, with single spaces and no control characters.
fn squeezed(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}
