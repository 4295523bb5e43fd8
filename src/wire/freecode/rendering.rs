//! Results as FreeCode's terminal client draws them. It reads both forms from the text itself.

use crate::base::json::Node;
use crate::base::text::diff_lines;
use crate::frontend::{CallTitle, diff_of};
use crate::message::{Call, Outcome};

/// Returns the text for a checklist or for a change. Other results are shown as they are.
pub fn result(call: &Call, outcome: &Outcome) -> Option<String> {
    if let Some(diff) = diff_of(outcome) {
        return Some(format!("{}\n{}", outcome.text, numbered(diff)));
    }
    let is_checklist = !outcome.is_error && CallTitle::of(call).tool == "update_plan";
    is_checklist.then(|| checklist(&super::names::shown(call).args.node()["todos"]))
}

fn checklist(steps: &Node) -> String {
    let line = |step: &Node| {
        let mark = match step["status"].str() {
            "completed" => 'x',
            "in_progress" => '~',
            _ => ' ',
        };
        format!("[{mark}] {}", step["content"].str())
    };
    steps.items().iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Puts each line's number after its sign: the old one if it is removed, and otherwise the new.
fn numbered(diff: &str) -> String {
    let mut text = String::new();
    let mut old = 0;
    let mut new = 0;
    for (sign, line) in diff_lines(diff) {
        let start = |side| line.split_once(side)?.1.split([',', ' ']).next()?.parse::<u64>().ok();
        if sign == '@' {
            (old, new) = start('-').zip(start('+')).unwrap_or_default();
        } else if let ('-' | '+' | ' ', Some(rest)) = (sign, line.strip_prefix(sign)) {
            text += &format!("{sign}{} {rest}", if sign == '-' { old } else { new });
            old += u64::from(sign != '+');
            new += u64::from(sign != '-');
        }
    }
    text
}
