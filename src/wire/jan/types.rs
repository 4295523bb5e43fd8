//! What Jan's clients are sent, as it is on the wire. Fields are written in the order given here.

use crate::base::json::{Node, Raw};
use crate::frontend::{JournalHead, sent};
use std::borrow::Cow;

pub const PROTOCOL_VERSION: u32 = 1;

sent! {
    pub struct Init<'a> {
        #[cfg_attr(test, schemars(extend("const" = "init")))]
        pub r#type: &'a str,
        pub protocol_version: u32,
        pub session_id: &'a str,
        pub model: &'a str,
        pub cwd: &'a str,
        pub tools: Vec<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub tool_specs: Option<Vec<ToolSpec<'a>>>,
        pub input_kinds: &'a [&'a str],
        pub input_content_parts: Option<ContentLimits>,
    }

    pub struct RunResult<'a> {
        #[cfg_attr(test, schemars(extend("const" = "result")))]
        pub r#type: &'a str,
        pub protocol_version: u32,
        pub is_error: bool,
        pub result: &'a str,
        pub stop_reason: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub error: Option<Problem>,
        pub session_id: Option<&'a str>,
        pub model: &'a str,
        pub duration_ms: u64,
        pub num_turns: u64,
        pub usage: Usage,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub permission_denials: Option<Vec<Denial<'a>>>,
        pub journal: Option<JournalHead<'a>>,
        pub changes: Vec<FileChange<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub attempt: Option<Cow<'a, str>>,
        pub project: Option<Cow<'a, str>>,
        pub exit_code: u8,
        pub check: Option<CheckResult>,
        pub rolled_back: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub not_restored: Option<Vec<NotRestored<'a>>>,
        pub commit: Option<&'a str>,
    }

    pub struct CheckResult {
        pub command: String,
        pub passed: bool,
        pub tries: u64,
    }

    pub struct NotRestored<'a> {
        pub path: &'a str,
        pub reason: &'a str,
    }

    pub struct PermissionDecisionRecord<'a> {
        #[cfg_attr(test, schemars(extend("const" = "permission_decision")))]
        pub r#type: &'a str,
        pub request_id: &'a str,
        #[cfg_attr(test, schemars(extend("enum" = ["allow_once", "allow_always", "deny"])))]
        pub decision: &'a str,
    }

    pub struct InputErrorRecord<'a> {
        #[cfg_attr(test, schemars(extend("const" = "input_error")))]
        pub r#type: &'a str,
        pub message: &'a str,
        pub line: &'a str,
        pub line_truncated: bool,
    }

    #[serde(tag = "type", rename_all = "snake_case")]
    pub enum StreamEvent<'a> {
        Step { index: u64, max: u64 },
        RequestProvenance {
            #[serde(skip_serializing_if = "Option::is_none")]
            run_id: Option<&'a str>,
            session_id: &'a str,
            provider: &'a str,
            model: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            api_type: Option<&'a str>,
            request_sha256: &'a str,
            body_bytes: u64,
            wire_sha256: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            tools_sha256: Option<&'a str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            images: Option<Vec<Image<'a>>>,
        },
        Token { text: &'a str },
        Reasoning { text: &'a str },
        ToolCallStarted { id: &'a str, name: &'a str },
        ToolCallArgsDelta { id: &'a str, delta: &'a str },
        ToolCall { id: &'a str, name: &'a str, args: Node<'a> },
        ToolOutputDelta { id: &'a str, delta: &'a str },
        ToolResult {
            id: &'a str,
            content: &'a str,
            is_error: bool,
            #[serde(skip_serializing_if = "Option::is_none")]
            diff: Option<&'a str>,
        },
        ToolDetails { id: &'a str, details: &'a Raw },
        PermissionRequest {
            request_id: &'a str,
            tool_name: &'a str,
            capability: &'a str,
            prompt_kind: &'a str,
            offers_always: bool,
            reason: &'a str,
            tool_call_id: &'a str,
            run_id: Option<&'a str>,
            path: Option<&'a str>,
            command: Option<&'a str>,
            diff: Option<&'a str>,
        },
        ToolRequest {
            request_id: &'a str,
            tool_name: &'a str,
            args: Node<'a>,
            #[serde(skip_serializing_if = "Option::is_none")]
            run_id: Option<&'a str>,
        },
        ToolRequestCancelled { request_id: &'a str, reason: &'a str },
        TurnUsage { usage: Usage },
        MessagesUpdated {
            #[cfg_attr(test, schemars(extend("type" = "array")))]
            messages: Node<'a>,
        },
        TodoUpdate { list: TodoList<'a> },
        SubagentStart { run_id: &'a str, name: &'a str, task: &'a str },
        SubagentEnd { run_id: &'a str, name: &'a str, error: Option<&'a str> },
        Subagent { run_id: &'a str, name: &'a str, event: &'a StreamEvent<'a> },
        Parked,
        Retry { attempt: u64, max_attempts: u64, delay_ms: u64, message: &'a str },
        Notice { text: &'a str },
        Done { stop_reason: &'a str, usage: Usage },
        Error { code: &'a str, message: String },
    }

    pub struct Problem {
        pub code: &'static str,
        pub message: String,
    }

    pub struct Usage {
        pub prompt_tokens: Option<u64>,
        pub completion_tokens: Option<u64>,
        pub total_tokens: Option<u64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub cached_tokens: Option<u64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub cache_write_tokens: Option<u64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub estimated_cost_usd: Option<f64>,
    }

    pub struct Denial<'a> {
        pub id: &'a str,
        pub tool_name: &'a str,
        pub args: Node<'a>,
    }

    pub struct FileChange<'a> {
        pub path: &'a str,
        #[cfg_attr(test, schemars(extend("enum" = ["created", "modified", "deleted"])))]
        pub kind: &'a str,
        pub before: Option<&'a str>,
        pub after: Option<&'a str>,
    }

    pub struct Image<'a> {
        pub sha256: &'a str,
        pub mime_type: &'a str,
        pub bytes: u64,
        pub tool_call_id: Option<&'a str>,
    }

    pub struct TodoList<'a> {
        pub phases: [Phase<'a>; 1],
    }

    pub struct Phase<'a> {
        pub name: &'a str,
        pub tasks: Vec<Todo<'a>>,
    }

    pub struct Todo<'a> {
        pub content: &'a str,
        pub status: String,
    }

    pub struct ToolSpec<'a> {
        pub r#type: &'a str,
        pub function: Function<'a>,
    }

    pub struct Function<'a> {
        pub name: &'a str,
        pub description: &'a str,
        pub parameters: &'a Raw,
    }

    pub struct ContentLimits {
        pub mime_types: &'static [&'static str],
        pub max_image_bytes: usize,
        pub max_message_image_bytes: usize,
        pub max_images: usize,
        pub max_line_bytes: usize,
        pub max_echo_bytes: usize,
    }
}
