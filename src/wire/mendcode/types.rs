//! What MendCode's hosts are sent, as it is on the wire.

use crate::config::Mode;
use crate::config::keys::name_of;
use crate::frontend::{JournalHead, sent};
use crate::wire::params::words;
use std::borrow::Cow;

pub const PROTOCOL: &str = "mendcode-app-server@1";

words! {
    Policy { "ask" => Ask, "edits" => Edits, "smart" => Smart, "full" => Full, "plan" => Plan }
}

/// In the order of [`Policy`].
const POLICIES: [(&str, Mode); 5] = [
    ("ask", Mode::Manual),
    ("edits", Mode::AutoEdit),
    ("smart", Mode::Auto),
    ("full", Mode::FullAccess),
    ("plan", Mode::Plan),
];

impl Policy {
    pub fn mode(self) -> Mode {
        POLICIES[self as usize].1
    }
}

pub fn policy_name(mode: Mode) -> &'static str {
    name_of(mode, &POLICIES)
}

sent! {
    pub struct Empty {}

    #[serde(rename_all = "camelCase")]
    pub struct Initialized<'a> {
        pub protocol: &'a str,
        pub server_info: ServerInfo<'a>,
        pub methods: &'a [&'a str],
        pub cwd: &'a str,
    }

    pub struct ServerInfo<'a> {
        pub name: &'a str,
        pub title: &'a str,
        pub version: &'a str,
    }

    #[serde(rename_all = "camelCase")]
    pub struct Thread<'a> {
        pub id: &'a str,
        pub cwd: &'a str,
        pub title: &'a str,
        pub preview: &'a str,
        pub created_at: u64,
        pub updated_at: u64,
        #[cfg_attr(test, schemars(extend("enum" = [
            "idle", "queued", "generating", "tool", "waiting_approval", "compacting", "cancelling", "error"
        ])))]
        pub state: &'a str,
        pub queued: u64,
        pub last_seq: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        #[cfg_attr(test, schemars(with = "Option<Policy>"))]
        pub approval_policy: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub model: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub agent: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub parent_id: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub forked_from: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub archived: Option<bool>,
    }

    /// All but the first are for `thread/read`.
    pub struct ThreadPage<'a> {
        pub thread: Thread<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub turns: Option<Vec<Turn<'a>>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub older: Option<u64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub newer: Option<u64>,
    }

    pub struct ThreadList<'a> {
        pub data: Vec<Thread<'a>>,
    }

    pub struct Turn<'a> {
        pub id: String,
        #[cfg_attr(test, schemars(extend("enum" = ["inProgress", "completed", "failed", "interrupted"])))]
        pub status: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub error: Option<TurnError<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        #[cfg_attr(test, schemars(extend("enum" = ["user", "promotion", "restart", "transport", "stream_idle"])))]
        pub reason: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub items: Option<Vec<Item<'a>>>,
    }

    pub struct TurnError<'a> {
        pub code: &'a str,
        pub message: String,
    }

    #[serde(rename_all = "camelCase")]
    pub struct TurnAccepted<'a> {
        pub queue_id: String,
        pub queued: bool,
        pub turn: Option<Turn<'a>>,
    }

    #[serde(untagged)]
    pub enum Item<'a> {
        Text(TextItem<'a>),
        Tool(ToolItem<'a>),
    }

    pub struct TextItem<'a> {
        pub id: String,
        #[cfg_attr(test, schemars(extend("enum" = ["userMessage", "agentMessage", "reasoning", "contextCompaction", "other"])))]
        pub r#type: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub kind: Option<&'a str>,
        pub text: Cow<'a, str>,
    }

    pub struct ToolItem<'a> {
        pub id: String,
        #[cfg_attr(test, schemars(extend("enum" = ["commandExecution", "fileChange", "toolCall"])))]
        pub r#type: &'a str,
        pub tool: String,
        pub title: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub command: Option<String>,
        #[cfg_attr(test, schemars(extend("enum" = ["inProgress", "completed", "failed", "cancelled", "interrupted"])))]
        pub status: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub output: Option<Cow<'a, str>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub diff: Option<Cow<'a, str>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub meta: Option<Meta>,
    }

    #[serde(rename_all = "camelCase")]
    pub struct Meta {
        #[serde(skip_serializing_if = "Option::is_none")]
        pub exit_code: Option<i32>,
        pub timed_out: bool,
        pub truncated: bool,
    }

    #[serde(rename_all = "camelCase")]
    pub struct Model<'a> {
        pub id: String,
        pub name: &'a str,
        pub efforts: &'a [&'a str],
        pub provider: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub default_effort: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub context_window: Option<u64>,
    }

    pub struct ModelList<'a> {
        pub data: Vec<Model<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub default: Option<String>,
    }

    #[serde(rename_all = "camelCase")]
    pub struct Usage {
        pub input_tokens: u64,
        pub output_tokens: u64,
        pub reasoning_output_tokens: u64,
        pub cached_input_tokens: u64,
        pub cache_write_tokens: u64,
        pub total_tokens: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub cost_micros: Option<u64>,
    }

    #[serde(rename_all = "camelCase")]
    pub struct ItemNews<'a> {
        pub turn_id: &'a str,
        pub item: &'a Item<'a>,
    }

    #[serde(rename_all = "camelCase")]
    pub struct ItemDelta<'a> {
        pub item_id: &'a str,
        pub delta: &'a str,
    }

    /// Each is sent with `threadId` among its params.
    #[serde(tag = "method", content = "params", rename_all_fields = "camelCase")]
    pub enum Notification<'a> {
        #[serde(rename = "thread/started")]
        ThreadStarted { thread: &'a Thread<'a> },
        #[serde(rename = "turn/started")]
        TurnStarted { turn: Turn<'a>, queue_id: String },
        #[serde(rename = "turn/completed")]
        TurnCompleted { turn: Turn<'a>, journal: Option<JournalHead<'a>> },
        #[serde(rename = "turn/dropped")]
        Dropped { queue_id: String, text: &'a str },
        #[serde(rename = "turn/retrying")]
        Retrying { turn_id: &'a str, attempt: u64, next_at: u64, message: &'a str },
        #[serde(rename = "item/started")]
        ItemStarted(ItemNews<'a>),
        #[serde(rename = "item/completed")]
        ItemCompleted(ItemNews<'a>),
        #[serde(rename = "item/agentMessage/delta")]
        MessageDelta(ItemDelta<'a>),
        #[serde(rename = "item/reasoning/textDelta")]
        ReasoningDelta(ItemDelta<'a>),
        #[serde(rename = "item/commandExecution/outputDelta")]
        CommandDelta(ItemDelta<'a>),
        #[serde(rename = "item/fileChange/outputDelta")]
        ChangeDelta(ItemDelta<'a>),
        #[serde(rename = "item/toolCall/outputDelta")]
        ToolDelta(ItemDelta<'a>),
        #[serde(rename = "thread/tokenUsage/updated")]
        Usage { turn_id: &'a str, model: &'a str, last: Usage },
        #[serde(rename = "thread/compaction/updated")]
        Compaction {
            turn_id: &'a str,
            #[cfg_attr(test, schemars(extend("enum" = ["auto", "manual"])))]
            reason: &'a str,
            #[cfg_attr(test, schemars(extend("enum" = ["writing", "packed", "skipped", "failed", "interrupted"])))]
            state: &'a str,
        },
        #[serde(rename = "thread/approvalPolicy/changed")]
        PolicyChanged {
            #[cfg_attr(test, schemars(with = "Policy"))]
            approval_policy: &'a str,
        },
        #[serde(rename = "thread/attention")]
        Attention { turn_id: &'a str, request_id: String, reason: &'a str, title: &'a str },
        #[serde(rename = "serverRequest/resolved")]
        Resolved {
            request_id: String,
            #[cfg_attr(test, schemars(extend("enum" = ["approved", "denied", "answered", "abandoned"])))]
            resolution: &'a str,
        },
    }

    #[serde(rename_all = "camelCase")]
    pub struct ApprovalRequest<'a> {
        pub thread_id: &'a str,
        pub turn_id: &'a str,
        pub request_id: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub item_id: Option<String>,
        pub title: &'a str,
        pub detail: &'a str,
        pub tool: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        #[cfg_attr(test, schemars(extend("enum" = ["read", "write", "execute"])))]
        pub permission: Option<&'a str>,
        pub reason: &'a str,
        /// The subagent that asks.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub agent: Option<&'a str>,
    }

    #[serde(rename_all = "camelCase")]
    pub struct InputRequest<'a> {
        pub thread_id: &'a str,
        pub turn_id: &'a str,
        pub request_id: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub item_id: Option<String>,
        pub questions: Vec<Question<'a>>,
    }

    #[serde(rename_all = "camelCase")]
    pub struct Question<'a> {
        pub id: String,
        pub header: &'a str,
        pub question: &'a str,
        pub options: Vec<Choice<'a>>,
        pub multiple: bool,
        pub is_other: bool,
    }

    pub struct Choice<'a> {
        pub label: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub description: Option<&'a str>,
    }
}

impl<'a> Turn<'a> {
    pub fn new(id: String, status: &'a str) -> Self {
        Self { id, status, error: None, reason: None, items: None }
    }
}
