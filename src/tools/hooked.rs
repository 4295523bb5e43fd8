//! Describes a call for hooks. A guard is written for one file or one command, so a call that does
//! more is split into the calls that it amounts to.

use super::args::Args;
use super::registry::OfferedTool;
use super::shell::job_tool;
use super::{apply_patch, edit, shell, write};
use crate::base::json::{Node, Raw};
use crate::gate::Gate;
use crate::gate::hooks::HookedTool;
use crate::workspace::patch::FilePatch;

type Parts = Vec<(&'static str, Raw)>;

pub fn describe<'a>(tool: &'a OfferedTool, arguments: &'a str, gate: &Gate) -> HookedTool<'a> {
    let mut hooked = HookedTool {
        name: tool.name(),
        names: tool.names(),
        arguments: Node::Null,
        parts: Vec::new(),
    };
    if gate.settings.hooks.is_empty() {
        return hooked;
    }
    let (OfferedTool::Own(own) | OfferedTool::Plain(own, _)) = tool else {
        hooked.arguments = Node::parse(arguments).unwrap_or_default();
        return hooked;
    };
    let args = Args(own.regular_arguments(arguments));
    if own.name == apply_patch::TOOL.name {
        hooked.names.extend(edit::TOOL.names().chain(write::TOOL.names()));
        hooked.parts = apply_patch::files_in(&args).iter().flatten().flat_map(of_file).collect();
    } else if own.name == edit::TOOL.name {
        hooked.parts = of_edits(&args);
    } else if own.name == job_tool::TOOL.name
        && let Some(input) = args.given("input")
    {
        hooked.names.extend(shell::TOOL.names());
        hooked.parts.push((shell::TOOL.name, object(&[("command", input.trim_end())])));
    }
    hooked.arguments = args.0;
    hooked
}

fn object(fields: &[(&str, &str)]) -> Raw {
    Raw::object(|object| {
        for (key, value) in fields {
            object.put(key, value);
        }
    })
}

fn of_edits(args: &Args) -> Parts {
    let part = |it: &edit::Replacement| {
        (edit::TOOL.name, object(&[("old_string", &it.old), ("new_string", &it.new)]))
    };
    edit::replacements(args).iter().flatten().map(part).collect()
}

/// A file that is moved is edited under its old name, and written under its new one.
fn of_file(file: &FilePatch) -> Parts {
    let without = |sign: char| -> String {
        let lines = file.hunks.iter().flat_map(|hunk| &hunk.lines);
        lines.filter(|line| line.0 != sign).map(|line| line.1.as_str()).collect()
    };
    let [old, new] = ['+', '-'].map(without);
    let mut parts = Vec::new();
    if let Some(path) = &file.from {
        let fields = [("path", &**path), ("old_string", &old), ("new_string", &new)];
        parts.push((edit::TOOL.name, object(&fields)));
    }
    if let Some(path) = &file.to
        && file.to != file.from
    {
        parts.push((write::TOOL.name, object(&[("path", path), ("content", &new)])));
    }
    parts
}
