//! Ids and items. The stream and `thread/read` both make them here, from what the journal keeps,
//! so a host that has followed a turn finds the same ids when it reads it back.

use super::types::{Item, Meta, TextItem, ToolItem};
use crate::api::Plan;
use crate::base::sha256;
use crate::base::text::{clip, head_and_tail};
use crate::frontend::{CallKind, CallTitle};
use crate::message::{Call, CallFailure, Detail, Outcome};
use std::borrow::Cow;

/// This limit leaves room, within the protocol's 64 Ki, for the note that says what was cut.
pub const MAX_INLINE: usize = 65_000;

pub const COMMAND: &str = "commandExecution";
pub const CHANGE: &str = "fileChange";
pub const MESSAGE: &str = "agentMessage";
pub const REASONING: &str = "reasoning";

/// MendCode has other names for these tools.
const NAMES: [(&str, &str); 5] = [
    ("find", "glob"),
    ("web_fetch", "webfetch"),
    ("spawn_agent", "task"),
    ("update_plan", "todo"),
    ("propose_plan", "plan_submit"),
];

/// Upper-case hex digits are among those of Crockford's base 32.
pub fn id(prefix: &str, thread: &str, key: &str) -> String {
    let hash = sha256(format!("{prefix} {thread} {key}").as_bytes());
    format!("{prefix}_{}", hash[..16].to_ascii_uppercase())
}

/// Turns are counted from 1.
pub fn turn_id(thread: &str, number: u64) -> String {
    id("trn", thread, &number.to_string())
}

/// A reply has no line in the journal while it streams, so it is named after what it follows.
#[derive(Clone, Copy, Default)]
pub struct ItemAnchor {
    pub turn: u64,
    /// The line of the turn's latest message or reply, if it has one.
    pub after: u64,
}

impl ItemAnchor {
    /// `nth` tells apart several of one type.
    pub fn id(self, thread: &str, r#type: &str, nth: u64) -> String {
        id("itm", thread, &format!("{} {} {type} {nth}", self.turn, self.after))
    }

    pub fn item<'a>(self, thread: &str, r#type: &'a str, said: Cow<'a, str>) -> Item<'a> {
        text(self.id(thread, r#type, 0), r#type, said)
    }

    pub fn compaction(self, thread: &str) -> Item<'static> {
        self.item(thread, "contextCompaction", "The conversation was compacted.".into())
    }
}

pub fn text<'a>(id: String, r#type: &'a str, text: Cow<'a, str>) -> Item<'a> {
    Item::Text(TextItem { id, r#type, kind: None, text })
}

pub fn plan<'a>(thread: &str, plan: &'a Plan) -> Item<'a> {
    let id = id("itm", thread, &plan.id);
    let text = plan.markdown.as_str().into();
    Item::Text(TextItem { id, r#type: "other", kind: Some("artifact"), text })
}

pub fn title(tool: &str, subject: &str) -> String {
    if subject.is_empty() { tool.into() } else { format!("{tool}: {}", clip(subject, 500)) }
}

/// Makes a call's item as it is when the call starts.
pub fn call(thread: &str, call: &Call) -> ToolItem<'static> {
    let label = CallTitle::of(call);
    let tool = NAMES.iter().find(|(own, _)| *own == label.tool).map_or(&*label.tool, |it| it.1);
    let r#type = match label.kind() {
        CallKind::Execute => COMMAND,
        CallKind::Edit => CHANGE,
        _ => "toolCall",
    };
    let subject = head_and_tail(&label.subject, MAX_INLINE);
    ToolItem {
        id: id("itm", thread, &call.id),
        r#type,
        tool: tool.into(),
        title: title(tool, &subject),
        command: (r#type == COMMAND).then(|| subject.into()),
        status: "inProgress",
        arguments: if r#type == "toolCall" { call.arguments.clone() } else { String::new() },
        ..ToolItem::default()
    }
}

impl<'a> ToolItem<'a> {
    /// A call has no outcome if its turn ended first.
    pub fn ended(mut self, outcome: Option<&'a Outcome>) -> Item<'a> {
        self.status = match outcome.map(Outcome::failure) {
            Some(None) => "completed",
            Some(Some(CallFailure::Failed)) => "failed",
            Some(Some(CallFailure::NotRun)) => "cancelled",
            Some(Some(CallFailure::Interrupted)) | None => "interrupted",
        };
        let Some(Outcome { text, truncated, detail, .. }) = outcome else {
            return Item::Tool(self);
        };
        self.output = (!text.is_empty()).then(|| head_and_tail(text, MAX_INLINE));
        match detail {
            Some(Detail::Changed { diff, .. }) => self.diff = Some(head_and_tail(diff, MAX_INLINE)),
            &Some(Detail::Ran { exit_code, timed_out, .. }) => {
                self.meta = Some(Meta { exit_code, timed_out, truncated: *truncated })
            }
            _ => {}
        }
        Item::Tool(self)
    }
}
