//! What MendCode's hosts are sent, as it is on the wire.

use crate::config::Mode;
use crate::config::keys::name_of;
use crate::frontend::{JournalHead, sent};
use crate::wire::jsonrpc::structs;
use crate::wire::params::words;
use std::borrow::Cow;

pub const PROTOCOL: &str = "mendcode-app-server@1";

words! {
    Policy for Mode {
        "ask" => Manual, "edits" => AutoEdit, "smart" => Auto, "full" => FullAccess, "plan" => Plan,
    }
}

pub fn policy_name(mode: Mode) -> &'static str {
    name_of(mode, Policy::MEANINGS)
}

structs! {
    Empty {}

    Initialized<'a> {
        protocol: &'a str,
        server_info: ServerInfo<'a>,
        methods: &'a [&'a str],
        cwd: &'a str,
    }

    ServerInfo<'a> {
        name: &'a str,
        title: &'a str,
        version: &'a str,
    }

    Thread<'a> {
        id: &'a str,
        cwd: &'a str,
        title: &'a str,
        preview: &'a str,
        created_at: u64,
        updated_at: u64,
        #[cfg_attr(test, schemars(extend("enum" = [
            "idle", "queued", "generating", "tool", "waiting_approval", "compacting", "cancelling", "error"
        ])))]
        state: &'a str,
        queued: u64,
        last_seq: u64,
        #[cfg_attr(test, schemars(with = "Option<Policy>"))]
        ?approval_policy: &'a str,
        ?model: String,
        ?agent: &'a str,
        ?parent_id: &'a str,
        ?forked_from: &'a str,
        ?archived: bool,
    }

    /// All but the first are for `thread/read`.
    ThreadPage<'a> {
        thread: Thread<'a>,
        ?turns: Vec<Turn<'a>>,
        ?older: u64,
        ?newer: u64,
    }

    ThreadList<'a> {
        data: Vec<Thread<'a>>,
    }

    Turn<'a> {
        id: String,
        #[cfg_attr(test, schemars(extend("enum" = ["inProgress", "completed", "failed", "interrupted"])))]
        status: &'a str,
        ?error: TurnError<'a>,
        #[cfg_attr(test, schemars(extend("enum" = ["user", "promotion", "restart", "transport", "stream_idle"])))]
        ?reason: &'a str,
        ?items: Vec<Item<'a>>,
    }

    TurnError<'a> {
        code: &'a str,
        message: String,
    }

    TurnAccepted<'a> {
        queue_id: String,
        queued: bool,
        turn: Option<Turn<'a>>,
    }

    TextItem<'a> {
        id: String,
        #[cfg_attr(test, schemars(extend("enum" = ["userMessage", "agentMessage", "reasoning", "contextCompaction", "other"])))]
        r#type: &'a str,
        ?kind: &'a str,
        text: Cow<'a, str>,
    }

    #[derive(Default)]
    ToolItem<'a> {
        id: String,
        #[cfg_attr(test, schemars(extend("enum" = ["commandExecution", "fileChange", "toolCall"])))]
        r#type: &'a str,
        tool: String,
        title: String,
        ?command: String,
        #[cfg_attr(test, schemars(extend("enum" = ["inProgress", "completed", "failed", "cancelled", "interrupted"])))]
        status: &'a str,
        ?output: Cow<'a, str>,
        ?diff: Cow<'a, str>,
        ?meta: Meta,
        #[serde(skip)]
        arguments: String,
    }

    Meta {
        ?exit_code: i32,
        timed_out: bool,
        truncated: bool,
    }

    Model<'a> {
        id: String,
        name: &'a str,
        efforts: &'a [&'a str],
        provider: &'a str,
        ?default_effort: &'a str,
        ?context_window: u64,
    }

    ModelList<'a> {
        data: Vec<Model<'a>>,
        ?default: String,
    }

    Usage {
        input_tokens: u64,
        output_tokens: u64,
        reasoning_output_tokens: u64,
        cached_input_tokens: u64,
        cache_write_tokens: u64,
        total_tokens: u64,
        ?cost_micros: u64,
    }

    ItemNews<'a> {
        turn_id: &'a str,
        item: &'a Item<'a>,
    }

    ItemDelta<'a> {
        item_id: &'a str,
        delta: &'a str,
    }

    ApprovalRequest<'a> {
        thread_id: &'a str,
        turn_id: &'a str,
        request_id: String,
        ?item_id: String,
        title: &'a str,
        detail: &'a str,
        tool: &'a str,
        #[cfg_attr(test, schemars(extend("enum" = ["read", "write", "execute"])))]
        ?permission: &'a str,
        reason: &'a str,
        /// The subagent that asks.
        ?agent: &'a str,
    }

    InputRequest<'a> {
        thread_id: &'a str,
        turn_id: &'a str,
        request_id: String,
        ?item_id: String,
        questions: Vec<Question<'a>>,
    }

    Question<'a> {
        id: String,
        header: &'a str,
        question: &'a str,
        options: Vec<Choice<'a>>,
        multiple: bool,
        is_other: bool,
    }

    Choice<'a> {
        label: &'a str,
        ?description: &'a str,
    }
}

sent! {
    #[serde(untagged)]
    pub enum Item<'a> {
        Text(TextItem<'a>),
        Tool(ToolItem<'a>),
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
}

impl<'a> Turn<'a> {
    pub fn new(id: String, status: &'a str) -> Self {
        Self { id, status, error: None, reason: None, items: None }
    }
}
