//! A tool call as an editor shows it. Editors read text as Markdown, so a tool's text is fenced.

use super::session::{Fill, Session, fenced};
use crate::api::{Action, Approval, parse_diff};
use crate::base::json::{List, Node, Object};
use crate::base::text::one_line;
use crate::config::paths::expand;
use crate::frontend::CallTitle;
use crate::message::{Call, Detail, Outcome};
use crate::wire::Output;
use std::path::Path;

pub struct Card<'a> {
    pub session: &'a Session,
    pub agent: Option<&'a str>,
    pub call: &'a Call,
}

/// A subagent's model may choose an id that another call has.
pub fn id(agent: Option<&str>, call: &Call) -> String {
    agent.map_or_else(|| call.id.clone(), |path| format!("{path}/{}", call.id))
}

pub fn push_text(content: &mut List, text: &str) {
    content.object().put("type", "content").object("content").put("type", "text").put("text", text);
}

impl Card<'_> {
    fn update(&self, kind: &str, status: &str, out: &mut Output, fill: Fill) {
        let id = id(self.agent, self.call);
        self.session
            .update(kind, out, &mut |it| fill(it.put("toolCallId", &id).put("status", status)));
    }

    fn describe(&self, card: &mut Object) {
        let label = CallTitle::of(self.call);
        let by = self.agent.map(|path| format!("{path}: ")).unwrap_or_default();
        let title = match &*label.tool {
            "shell" if !label.subject.is_empty() => label.subject.clone(),
            "update_plan" => label.tool.clone(),
            tool => format!("{tool} {}", label.subject),
        };
        card.put("title", one_line(&(by + &title), 300).trim_end()).put("name", &label.tool);
        card.put("kind", &label.kind());
        card.put_some("rawInput", Node::parse(&self.call.arguments).ok());
        if ["read", "write", "edit", "ls"].contains(&&*label.tool) && !label.subject.is_empty() {
            self.locate(&mut card.list("locations"), &expand(&label.subject), None);
        }
    }

    fn locate(&self, locations: &mut List, path: &Path, line: Option<u64>) {
        locations.object().put("path", &self.session.spell(path)).put_some("line", line);
    }

    pub fn open(&self, out: &mut Output) {
        self.update("tool_call", "pending", out, &mut |it| self.describe(it));
    }

    pub fn run(&self, output: &str, out: &mut Output) {
        self.update("tool_call_update", "in_progress", out, &mut |it| {
            if !output.is_empty() {
                push_text(&mut it.list("content"), &fenced(output));
            }
        });
    }

    /// Shows all of what would be allowed, since the user answers for all of it.
    pub fn put_for_approval(&self, approval: &Approval, card: &mut Object) {
        self.describe(card.put("toolCallId", &id(self.agent, self.call)));
        let mut content = card.list("content");
        push_text(&mut content, &fenced(&format!("{}\n\n{}", approval.subject, approval.reason)));
        if let (Some(diff), Action::Write(paths)) = (&approval.diff, &approval.action) {
            self.push_diffs(&mut content, diff, &paths.iter().map(|it| &**it).collect::<Vec<_>>());
        }
    }

    pub fn end(&self, outcome: &Outcome, out: &mut Output) {
        let status = if outcome.is_error { "failed" } else { "completed" };
        self.update("tool_call_update", status, out, &mut |it| {
            let mut content = it.list("content");
            let mut places = Vec::new();
            match &outcome.detail {
                Some(Detail::Changed { files, diff, .. }) => {
                    let paths: Vec<_> = files.iter().map(|file| Path::new(&file.path)).collect();
                    places = self.push_diffs(&mut content, diff, &paths);
                    if outcome.truncated {
                        push_text(&mut content, "The rest of the diff is too long to show.");
                    }
                }
                _ => push_text(&mut content, &fenced(&outcome.text)),
            }
            // A saved image is named by its hash, and not loaded.
            for image in outcome.media.iter().filter(|it| it.is_image() && !it.data.is_empty()) {
                let mut entry = content.object();
                let mut block = entry.put("type", "content").object("content");
                block.put("type", "image").put("mimeType", &image.mime);
                block.put_base64("data", "", &image.data);
            }
            drop(content);
            match &outcome.detail {
                Some(Detail::Read { path, offset, .. }) => places.push((Path::new(path), *offset)),
                Some(Detail::Ran { exit_code, .. }) => {
                    _ = it.object("rawOutput").put("exitCode", exit_code)
                }
                _ => {}
            }
            if !places.is_empty() {
                let mut locations = it.list("locations");
                for (path, line) in &places {
                    self.locate(&mut locations, path, Some(*line));
                }
            }
        });
    }

    /// Adds a diff for each hunk, since whole files would be large and could show masked secrets.
    /// Returns the first changed line of each file.
    fn push_diffs<'a>(
        &self,
        content: &mut List,
        diff: &str,
        paths: &[&'a Path],
    ) -> Vec<(&'a Path, u64)> {
        let files = parse_diff(diff).unwrap_or_default();
        let mut places = Vec::new();
        let mut is_shown = !files.is_empty();
        for file in files {
            // The header has lost an absolute path's first slash.
            let name = file.to.as_ref().or(file.from.as_ref()).map_or("", String::as_str);
            let project = &self.session.live.profile.settings.project;
            let named =
                |root: &Path| paths.iter().find(|path| project.join(path) == root.join(name));
            let path = named(project).or_else(|| named(Path::new("/")));
            let Some((path, first)) = path.zip(file.hunks.first()) else {
                is_shown = false;
                continue;
            };
            let unchanged = first.lines.iter().take_while(|(sign, _)| *sign == ' ').count();
            places.push((*path, (first.stated.unwrap_or(0) + unchanged + 1) as u64));
            for hunk in &file.hunks {
                let side = |other: char| -> String {
                    hunk.lines.iter().filter(|line| line.0 != other).map(|line| &*line.1).collect()
                };
                let mut shown = content.object();
                shown.put("type", "diff").put("path", &self.session.spell(path));
                let old_text = file.from.as_ref().map(|_| side('+'));
                shown.put_some("oldText", old_text).put("newText", &side('-'));
            }
        }
        if !is_shown {
            push_text(content, &fenced(diff));
        }
        places
    }
}
