//! Tools, their arguments and rules, in the spellings that FreeCode's clients render.

use super::types::ToolUse;
use crate::api::Approval;
use crate::base::json::{self, Node, Raw};
use crate::message::Call;
use crate::tools::registry::own_tools;

/// Treadle's name, then FreeCode's.
type Spellings = [(&'static str, &'static str)];

const TOOLS: &Spellings = &[
    ("shell", "bash"),
    ("find", "glob"),
    ("web_fetch", "webfetch"),
    ("web_search", "websearch"),
    ("update_plan", "todowrite"),
    ("ask_user", "question"),
    ("spawn_agent", "agent"),
    ("memory_write", "memory"),
];

fn keys_of(tool: &str) -> &'static Spellings {
    match tool {
        "read" | "write" | "edit" => &[
            ("path", "filePath"),
            ("old_string", "oldString"),
            ("new_string", "newString"),
            ("replace_all", "replaceAll"),
        ],
        "grep" => &[("glob", "include")],
        "update_plan" => &[("plan", "todos"), ("step", "content")],
        "spawn_agent" => &[("task_name", "task"), ("message", "prompt")],
        _ => &[],
    }
}

fn theirs<'a>(spellings: &Spellings, own: &'a str) -> &'a str {
    spellings.iter().find(|pair| pair.0 == own).map_or(own, |pair| pair.1)
}

fn ours<'a>(spellings: &Spellings, given: &'a str) -> &'a str {
    spellings.iter().find(|pair| pair.1 == given).map_or(given, |pair| pair.0)
}

pub fn tool_name(own: &str) -> &str {
    theirs(TOOLS, own)
}

fn respell(value: &mut Node, spell: &dyn Fn(&str) -> String) {
    match value {
        Node::List(items) => {
            for item in items {
                respell(item, spell);
            }
        }
        Node::Map(entries) => {
            for (key, value) in entries {
                *key = spell(key).into();
                respell(value, spell);
            }
        }
        _ => {}
    }
}

/// The shell's timeout is in seconds here, and in milliseconds there.
fn convert_timeout(tool: &str, args: &mut Node, convert: fn(u64) -> u64) {
    let (Node::Map(entries), "shell") = (args, tool) else { return };
    for (_, value) in entries.iter_mut().filter(|(key, _)| key == "timeout") {
        if let Some(count) = value.count() {
            *value = Node::Number(convert(count).into());
        }
    }
}

/// Arguments that the tool refuses are shown as the model wrote them.
pub fn shown(call: &Call) -> ToolUse {
    let tool = own_tools().find(|tool| tool.answers_to(&call.name));
    let name = tool.map_or(&*call.name, |tool| tool.name);
    let regular = tool.map(|tool| tool.regular_arguments(&call.arguments));
    let is_object = |args: &Node| matches!(args, Node::Map(_));
    let args = regular.filter(is_object).or_else(|| Node::parse(&call.arguments).ok());
    let mut args = args.filter(is_object).unwrap_or(Node::Map(Vec::new()));
    respell(&mut args, &|key| theirs(keys_of(name), key).into());
    convert_timeout(name, &mut args, |seconds| seconds.saturating_mul(1000));
    ToolUse { name: tool_name(name).into(), args: Raw::of(&args) }
}

/// The call that a client means.
pub fn meant(name: &str, mut args: Node) -> Call {
    let name = ours(TOOLS, name);
    respell(&mut args, &|key| ours(keys_of(name), key).into());
    convert_timeout(name, &mut args, |ms| ms.div_ceil(1000));
    // The gate then judges the folder as part of the command.
    if let ("shell", Some(folder), Some(command)) =
        (name, args["workdir"].as_str(), args["command"].as_str())
    {
        let command = format!("cd -- '{}' || exit\n{command}", folder.replace('\'', r"'\''"));
        let others = args.entries().iter().filter(|(key, _)| key != "workdir" && key != "command");
        let command = ("command".into(), Node::Text(command.into()));
        args = Node::Map(others.cloned().chain([command]).collect());
    }
    Call { name: name.into(), arguments: json::to_string(&args), ..Call::default() }
}

/// A rule for just this call, where one rule can say that and an answer can last.
pub fn suggested_rule(approval: &Approval) -> Option<String> {
    let [rule] = <[String; 1]>::try_from(approval.action.as_rules()).ok()?;
    let spelled = [("shell(", "Bash("), ("read(", "Read("), ("edit(", "Edit(")]
        .iter()
        .find_map(|(own, theirs)| Some(format!("{theirs}{}", rule.strip_prefix(own)?)));
    approval.can_last.then(|| spelled.unwrap_or(rule))
}
