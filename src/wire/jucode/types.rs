//! JuCode's events as they are on the wire.

use crate::base::json::Raw;
use crate::frontend::{ContextShare, JournalHead, ListedCommand, sent};
use serde::Serialize;

pub const PROTOCOL: u32 = 2;

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Out<'a> {
    Hello {
        protocol: u32,
        version: &'a str,
        features: &'a [&'a str],
    },
    Startup {
        version: &'a str,
        session_id: &'a str,
        profile_dir: &'a str,
        config_path: &'a str,
        cwd: &'a str,
        model: &'a str,
        context_window: u64,
    },
    ModelStatus(&'a ModelStatus),
    CommandList {
        commands: &'a [ListedCommand],
    },
    ApprovalMode {
        mode: &'a str,
    },
    McpServers {
        servers: Vec<McpServer<'a>>,
    },
    TrustPrompt {
        cwd: &'a str,
        repo_root: Option<&'a str>,
    },
    UserMessage {
        content: &'a str,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        files: &'a [String],
    },
    PendingMessages {
        messages: Vec<&'a str>,
    },
    Unqueued {
        content: &'a str,
        images: &'a [String],
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        files: &'a [String],
    },
    FillInput {
        content: &'a str,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        files: &'a [String],
    },
    Connecting,
    ThinkingStart,
    ReasoningDelta {
        delta: &'a str,
    },
    AssistantStart,
    AssistantDelta {
        delta: &'a str,
    },
    Retrying {
        attempt: u64,
        max_attempts: u64,
        reason: &'a str,
        delay_ms: u64,
    },
    ToolStart {
        call_id: &'a str,
        name: &'a str,
    },
    ToolUpdate {
        call_id: &'a str,
        name: &'a str,
        output: &'a str,
    },
    ToolOutput {
        call_id: &'a str,
        name: &'a str,
        output: &'a str,
        is_error: bool,
    },
    ApprovalRequest {
        call_id: &'a str,
        name: &'a str,
        summary: &'a str,
        reason: &'a str,
        subagent_id: Option<&'a str>,
        hunks: Option<Vec<Hunk<'a>>>,
    },
    ActionDeferred {
        id: &'a str,
        session_id: &'a str,
        cwd: &'a str,
        call_id: &'a str,
        name: &'a str,
        arguments: &'a str,
        summary: &'a str,
        subagent_id: Option<&'a str>,
        digest: &'a str,
        created_at: u64,
    },
    ActionDecided {
        id: &'a str,
        decision: &'a str,
        output: Option<&'a str>,
        is_error: bool,
    },
    Attended {
        attended: bool,
    },
    PlanDraft {
        id: &'a str,
        title: &'a str,
        append: &'a str,
    },
    ProposedPlan {
        id: &'a str,
        title: &'a str,
        markdown: &'a str,
        status: &'a str,
    },
    Plan {
        plan: Vec<Step<'a>>,
    },
    Goal {
        goal: Option<Goal<'a>>,
    },
    SubagentLifecycle {
        path: &'a str,
        status: &'a str,
        message: &'a str,
        label: &'a str,
        model: &'a str,
        tool_use_id: &'a str,
    },
    AgentRuns {
        workflows: &'a [Raw],
        agents: Vec<Agent<'a>>,
    },
    SubagentTranscript {
        agent_id: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        items: Option<Vec<AgentItem>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<String>,
    },
    Usage {
        input_tokens: u64,
        cached_input_tokens: u64,
        output_tokens: u64,
        reasoning_tokens: u64,
    },
    ContextUsage {
        tokens: u64,
        tokenizer: &'a str,
        cost: f64,
    },
    ContextBreakdown(Breakdown<'a>),
    CompactionStart,
    CompactionProgress {
        output_tokens: u64,
    },
    CompactionEnd,
    CompactionFailed {
        error: &'a str,
    },
    ModelView {
        models: Vec<ModelEntry<'a>>,
        active_effort: &'a str,
    },
    TreeView {
        nodes: Vec<TreeNode<'a>>,
    },
    ResumeView {
        items: Vec<ResumeItem<'a>>,
    },
    CheckpointView {
        items: Vec<Checkpoint<'a>>,
    },
    LoginPicker {
        providers: Vec<LoginEntry<'a>>,
    },
    Transcript {
        items: Vec<Item<'a>>,
    },
    Info {
        message: &'a str,
    },
    Error {
        message: &'a str,
    },
    Status {
        message: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        journal: Option<JournalHead<'a>>,
    },
    /// Only from `--headless`.
    FinalResult {
        status: &'a str,
        result: &'a str,
        session_id: &'a str,
        tool_calls: usize,
        denied: usize,
        elapsed_ms: u64,
        input_tokens: u64,
        output_tokens: u64,
        cost: f64,
        #[serde(skip_serializing_if = "Option::is_none")]
        journal: Option<JournalHead<'a>>,
    },
}

sent! {
    #[derive(Clone, Default, PartialEq)]
    pub struct ModelStatus {
        pub provider: String,
        pub model: String,
        pub model_label: String,
        pub reasoning_effort: String,
        pub context_window: u64,
        pub context_limit: u64,
        pub max_output_tokens: u64,
        pub reasoning_efforts: &'static [&'static str],
        pub state: String,
    }

    pub struct McpServer<'a> {
        pub name: &'a str,
        pub transport: &'a str,
        pub state: &'a str,
        pub tools: Vec<McpTool<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub error: Option<&'a str>,
    }

    pub struct McpTool<'a> {
        pub name: &'a str,
        pub description: &'a str,
    }

    pub struct Hunk<'a> {
        pub id: &'a str,
        pub file: &'a str,
        pub header: &'a str,
        pub lines: Vec<&'a str>,
    }

    pub struct Step<'a> {
        pub step: &'a str,
        pub status: String,
    }

    pub struct Goal<'a> {
        pub objective: &'a str,
        pub status: String,
        pub token_budget: Option<u64>,
        pub tokens_used: u64,
        pub time_used_seconds: u64,
        pub created_at: u64,
        pub updated_at: u64,
    }

    pub struct Agent<'a> {
        pub id: &'a str,
        pub label: &'a str,
        pub model: &'a str,
        pub effort: &'a str,
        pub state: String,
        pub started_at: u64,
        pub duration_ms: u64,
        pub tokens: u64,
        pub tool_calls: u64,
        pub prompt: &'a str,
        pub result: Option<&'a str>,
        pub error: Option<&'a str>,
        pub r#type: &'a str,
        pub tool_use_id: &'a str,
        pub activity: &'a str,
    }

    #[serde(tag = "role", rename_all = "snake_case")]
    pub enum AgentItem {
        User { content: String },
        Assistant { content: String },
        Reasoning { content: String },
        Tool { call_id: String, name: String, input: String, output: String, running: bool, is_error: bool },
    }

    #[serde(untagged)]
    pub enum Breakdown<'a> {
        Figures { total: u64, max: u64, categories: Vec<ContextShare>, memory_files: Vec<MemoryFile<'a>> },
        Failed { error: &'a str },
    }

    pub struct MemoryFile<'a> {
        pub path: &'a str,
        pub tokens: u64,
    }

    pub struct ModelEntry<'a> {
        pub model: &'a str,
        pub label: &'a str,
        pub active: bool,
        pub context_window: u64,
        pub max_output_tokens: u64,
        pub reasoning_efforts: &'a [&'a str],
    }

    pub struct TreeNode<'a> {
        pub id: String,
        pub parent_id: Option<String>,
        pub label: &'a str,
        pub active: bool,
    }

    pub struct ResumeItem<'a> {
        pub id: &'a str,
        pub label: &'a str,
        pub active: bool,
    }

    pub struct Checkpoint<'a> {
        pub id: String,
        pub label: &'a str,
        pub detail: String,
    }

    pub struct LoginEntry<'a> {
        pub id: &'a str,
        pub label: &'a str,
        pub detail: String,
        pub active: bool,
        pub wants_key: bool,
    }

    #[serde(tag = "role", rename_all = "snake_case")]
    pub enum Item<'a> {
        User {
            content: String,
            #[serde(skip_serializing_if = "<[_]>::is_empty")]
            images: &'a [String],
            #[serde(skip_serializing_if = "<[_]>::is_empty")]
            files: &'a [String],
            at: u64,
        },
        Assistant { content: String, at: u64 },
        Tool { name: String, output: String, at: u64 },
        Branch { label: &'a str, at: u64 },
        Plan { id: &'a str, title: &'a str, content: &'a str, status: String, at: u64 },
    }
}
