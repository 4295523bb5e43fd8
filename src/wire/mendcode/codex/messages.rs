//! MendCode's notifications, items and approvals as Codex words them.

use super::CodexThread;
use crate::api::parse_diff;
use crate::base::json::{Node, Object, Raw};
use crate::base::now_ms;
use crate::base::text::diff_lines;
use crate::wire::Output;
use crate::wire::jsonrpc::notify;
use crate::wire::mendcode::items::{CHANGE, COMMAND, MESSAGE, REASONING};
use crate::wire::mendcode::thread::APPROVALS;
use crate::wire::mendcode::types::{
    ApprovalRequest, Item, ItemDelta, ItemNews, Notification, TextItem, ToolItem, Turn, Usage,
};
use std::path::Path;

const TOKENS: [&str; 5] =
    ["inputTokens", "cachedInputTokens", "outputTokens", "reasoningOutputTokens", "totalTokens"];

impl CodexThread {
    /// Sends the notification, unless Codex has none like it.
    pub fn say(&self, notification: &Notification, thread: &str, turn_id: &str, out: &mut Output) {
        let mut method = None;
        let params = Raw::object(|params| {
            params.put("threadId", thread);
            params.put_some("turnId", Some(turn_id).filter(|id| !id.is_empty()));
            method = self.fill(params, notification);
        });
        if let Some(method) = method {
            notify(out, method, &params);
        }
    }

    /// Returns the notification's method.
    fn fill(&self, params: &mut Object, notification: &Notification) -> Option<&'static str> {
        let (method, ItemDelta { item_id, delta }) = match notification {
            Notification::MessageDelta(delta) => ("item/agentMessage/delta", delta),
            Notification::CommandDelta(delta) => ("item/commandExecution/outputDelta", delta),
            Notification::ReasoningDelta(delta) => {
                params.put("contentIndex", &0);
                ("item/reasoning/textDelta", delta)
            }
            Notification::TurnStarted { turn: started, .. } => {
                turn(&mut params.object("turn"), started, &self.cwd);
                return Some("turn/started");
            }
            Notification::TurnCompleted { turn: ended, journal } => {
                turn(&mut params.put("journal", journal).object("turn"), ended, &self.cwd);
                return Some("turn/completed");
            }
            Notification::ItemStarted(ItemNews { item: begun, .. }) => {
                item(&mut params.put("startedAtMs", &now_ms()).object("item"), begun, &self.cwd);
                return Some("item/started");
            }
            Notification::ItemCompleted(ItemNews { item: ended, .. }) => {
                item(&mut params.put("completedAtMs", &now_ms()).object("item"), ended, &self.cwd);
                return Some("item/completed");
            }
            Notification::Usage { last, .. } => {
                self.usage(&mut params.object("tokenUsage"), last);
                return Some("thread/tokenUsage/updated");
            }
            Notification::Retrying { message, .. } => {
                params.put("willRetry", &true).object("error").put("message", message);
                return Some("error");
            }
            Notification::Resolved { request_id, .. } if self.access.asks_host() => {
                params.put("requestId", request_id);
                return Some("serverRequest/resolved");
            }
            _ => return None,
        };
        params.put("itemId", item_id).put("delta", delta);
        Some(method)
    }

    fn usage(&self, to: &mut Object, last: &Usage) {
        let reasoning = last.reasoning_output_tokens;
        let output = last.output_tokens.saturating_add(reasoning);
        let last =
            [last.input_tokens, last.cached_input_tokens, output, reasoning, last.total_tokens];
        let total = std::array::from_fn(|at| self.tokens.get()[at].saturating_add(last[at]));
        self.tokens.set(total);
        for (key, counts) in [("last", last), ("total", total)] {
            let mut entry = to.object(key);
            for (name, count) in TOKENS.into_iter().zip(counts) {
                entry.put(name, &count);
            }
        }
        to.put("modelContextWindow", &self.window);
    }

    /// Returns an approval's method and params. Codex asks only about changes and commands, so any
    /// other call is put as a command. A change's diff goes ahead of its request.
    pub fn approval(
        &self,
        asked: &ApprovalRequest,
        call: &ToolItem,
        diff: Option<&str>,
        out: &mut Output,
    ) -> (&'static str, Raw) {
        let about = |params: &mut Object| {
            params
                .put("threadId", asked.thread_id)
                .put("turnId", asked.turn_id)
                .put("itemId", &call.id);
        };
        if let Some(diff) = diff {
            let update = Raw::object(|params| {
                about(params);
                changes(params, diff, &call.title, &self.cwd);
            });
            notify(out, "item/fileChange/patchUpdated", &update);
        }
        let is_change = asked.permission == Some("write");
        let params = Raw::object(|params| {
            about(params.put("startedAtMs", &now_ms()).put("reason", asked.reason));
            if !is_change {
                let tool =
                    if call.r#type == COMMAND { String::new() } else { format!("{}: ", call.tool) };
                params
                    .put("command", &(tool + asked.detail))
                    .put("cwd", &self.cwd.to_string_lossy());
            }
        });
        (APPROVALS[usize::from(is_change)], params)
    }
}

pub fn turn(to: &mut Object, turn: &Turn, cwd: &Path) {
    to.put("id", &turn.id).put("status", turn.status);
    if let Some(error) = &turn.error {
        to.object("error").put("message", &error.message);
    }
    let mut items = to.list("items");
    for shown in turn.items.iter().flatten() {
        item(&mut items.object(), shown, cwd);
    }
}

fn item(to: &mut Object, item: &Item, cwd: &Path) {
    let TextItem { id, r#type, text, .. } = match item {
        Item::Tool(tool) => return call(to, tool, cwd),
        Item::Text(text) => text,
    };
    to.put("id", id).put("type", if *r#type == "other" { "plan" } else { r#type });
    match *r#type {
        "userMessage" => _ = to.list("content").object().put("type", "text").put("text", text),
        REASONING => to.list("content").push(text),
        MESSAGE | "other" => _ = to.put("text", text),
        _ => {}
    }
}

fn call(to: &mut Object, call: &ToolItem, cwd: &Path) {
    let is_other = ![COMMAND, CHANGE].contains(&call.r#type);
    let status = match call.status {
        "cancelled" if !is_other => "declined",
        "cancelled" | "interrupted" => "failed",
        same => same,
    };
    to.put("id", &call.id).put("status", status);
    to.put("type", if is_other { "dynamicToolCall" } else { call.r#type });
    match call.r#type {
        COMMAND => {
            to.put("command", &call.command).put("cwd", &cwd.to_string_lossy());
            to.put("exitCode", &call.meta.as_ref().and_then(|meta| meta.exit_code));
            to.put("aggregatedOutput", &call.output).list("commandActions");
        }
        CHANGE => changes(to, call.diff.as_deref().unwrap_or_default(), &call.title, cwd),
        _ => {
            to.put("tool", &call.tool)
                .put("arguments", &Node::parse(&call.arguments).unwrap_or_default());
            if let Some(output) = &call.output {
                to.put("success", &(status == "completed"));
                to.list("contentItems").object().put("type", "inputText").put("text", output);
            }
        }
    }
}

/// Splits a diff by its files. A header has lost an absolute path's first slash, which `title` has.
fn changes(to: &mut Object, diff: &str, title: &str, cwd: &Path) {
    let mut listed = to.list("changes");
    let is_header = |(sign, line): &(char, &str)| *sign == ' ' && line.starts_with("--- ");
    for lines in diff_lines(diff).chunk_by(|_, next| !is_header(next)) {
        let text: String = lines.iter().map(|line| line.1).collect();
        for file in parse_diff(&text).unwrap_or_default() {
            let (kind, name) = match (file.from, file.to) {
                (None, Some(name)) => ("add", name),
                (_, Some(name)) => ("update", name),
                (from, None) => ("delete", from.unwrap_or_default()),
            };
            let root = if title.contains(&format!(" /{name}")) { Path::new("/") } else { cwd };
            let mut change = listed.object();
            change.put("path", &root.join(name).to_string_lossy()).put("diff", &text);
            change.object("kind").put("type", kind);
        }
    }
}
