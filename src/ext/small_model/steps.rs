//! The steps that Treadle composes for a tiny model, as ordinary replies.

use crate::base::json::{Object, Raw};
use crate::journal::store::new_id;
use crate::message::{Block, Call, Passage, Reply};
use crate::workspace::diff::replacements;

pub enum Step {
    Calls(Vec<Call>),
    Answer(String),
}

impl Step {
    pub fn into_reply(self) -> Reply {
        let (blocks, stop_reason) = match self {
            Self::Calls(calls) => (calls.into_iter().map(Block::Call).collect(), "tool_calls"),
            Self::Answer(text) => (vec![Block::Text(Passage { text, opaque: None })], "stop"),
        };
        Reply { blocks, stop_reason: stop_reason.into(), is_composed: true, ..Reply::default() }
    }
}

fn call(tool: &str, fill: &dyn Fn(&mut Object)) -> Call {
    let id = format!("guided_{}", &new_id()[..8]);
    Call { id, name: tool.into(), arguments: Raw::object(fill).text().into(), opaque: None }
}

pub fn shell(command: &str) -> Call {
    call("shell", &|arguments| {
        arguments.put("command", command);
    })
}

pub fn write(path: &str, content: &str) -> Call {
    call("write", &|arguments| {
        arguments.put("path", path).put("content", content);
    })
}

/// Returns the edit that turns `old` into `new`. Each change has the lines around it that it needs
/// to match only once.
pub fn edit(path: &str, old: &str, new: &str) -> Call {
    let [mut lines, new]: [Vec<_>; 2] = [old, new].map(|text| text.split_inclusive('\n').collect());
    let mut edits = Vec::new();
    for (removed, added) in replacements(&lines, &new).into_iter().rev() {
        let text = lines.concat();
        let mut around = removed.clone();
        while around.len() < lines.len() && !stands_once(&text, &lines[around.clone()].concat()) {
            let step = 1 + around.len() / 4;
            around = around.start.saturating_sub(step)..lines.len().min(around.end + step);
        }
        let kept = [
            &lines[around.start..removed.start],
            &new[added.clone()],
            &lines[removed.end..around.end],
        ];
        edits.push([lines[around].concat(), kept.concat().concat()]);
        lines = [&lines[..removed.start], &new[added], &lines[removed.end..]].concat();
    }
    call("edit", &|arguments| {
        arguments.put("path", path);
        if let [[old, new]] = &edits[..] {
            arguments.put("old_string", old).put("new_string", new);
            return;
        }
        let mut list = arguments.list("edits");
        for [old, new] in &edits {
            list.object().put("old_string", old).put("new_string", new);
        }
    })
}

fn stands_once(text: &str, part: &str) -> bool {
    !part.is_empty() && text.find(part) == text.rfind(part)
}
