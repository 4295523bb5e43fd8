//! FreeCode's events and results as they are on the wire.

use crate::api::Decision;
use crate::base::json::Raw;
use crate::config::Mode;
use crate::frontend::JournalHead;
use crate::message;
use crate::wire::jsonrpc::structs;
use crate::wire::params::words;
use serde::Serialize;

words! {
    Permission for Decision {
        "allow-once" => AllowOnce, "allow-session" => AllowSession, "allow-project" => AllowProject,
        "allow-always" => AllowAlways, "deny" => Deny,
    }
}

words! {
    AgentMode {
        "build" => Build, "plan" => Plan, "review" => Review, "explore" => Explore,
        "danger" => Danger, "auto-edit" => AutoEdit, "auto" => Auto,
    }
}

/// In the order of [`AgentMode`].
const MODES: [(&str, Mode); 7] = [
    ("build", Mode::Manual),
    ("plan", Mode::Plan),
    ("review", Mode::Plan),
    ("explore", Mode::Plan),
    ("danger", Mode::FullAccess),
    ("auto-edit", Mode::AutoEdit),
    ("auto", Mode::Auto),
];

impl AgentMode {
    pub fn name(self) -> &'static str {
        MODES[self as usize].0
    }

    pub fn mode(self) -> Mode {
        MODES[self as usize].1
    }
}

/// Several words mean plan mode, and a client gets back the one that it `chose`.
pub fn mode_name(mode: Mode, chose: Option<AgentMode>) -> &'static str {
    let chosen = chose.filter(|it| it.mode() == mode).map(AgentMode::name);
    chosen.unwrap_or_else(|| crate::config::keys::name_of(mode, &MODES))
}

/// Declares an enum as `structs!` does a struct. Its variants are told apart by `type`.
macro_rules! tagged {
    ($($name:ident $(<$life:lifetime>)? { $($word:literal => $variant:ident {
        $($field:ident $(as $key:literal)?: $type:ty,)* $(? $optional:ident: $inner:ty,)*
    })* })*) => {$(
        #[derive(Serialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(tag = "type", rename_all_fields = "camelCase")]
        pub enum $name $(<$life>)? {$(
            #[serde(rename = $word)]
            $variant {
                $($(#[serde(rename = $key)])? $field: $type,)*
                $(#[serde(skip_serializing_if = "Option::is_none")] $optional: Option<$inner>,)*
            },
        )*}
    )*};
}

tagged! {
    Out<'a> {
        "text_delta" => TextDelta { delta: &'a str, }
        "thinking_delta" => ThinkingDelta { delta: &'a str, }
        "text" => Text { content: &'a str, message_id: String, }
        "thinking" => Thinking { content: &'a str, message_id: String, }
        "tool_start" => ToolStart { tool_call_id: &'a str, tool_name: &'a str, args: &'a Raw, }
        "tool_output" => ToolOutput { tool_call_id: &'a str, content: &'a str, }
        "tool_complete" => ToolComplete {
            tool_call_id: &'a str, tool_name: &'a str, result: &'a str, success: bool,
            duration_ms as "duration_ms": u64, ?diff: &'a str, ?text: &'a str,
        }
        "done" => Done { content: &'a str, ?journal: JournalHead<'a>, }
        "notice" => Notice { level: &'a str, content: &'a str, ?retry: u64, }
        "message_queued" => Queued { id: String, content: &'a str, }
        "message_dequeued" => Dequeued { id: &'a str, }
        "usage_totals" => UsageTotals {
            total_input_tokens: u64, total_output_tokens: u64, total_cache_read_tokens: u64,
            context_tokens: u64, ?total_cache_write_tokens: u64, ?cost_usd: f64,
        }
        "cache_status" => CacheStatus { state: &'a str, ?cache_read_tokens: u64, ?cache_write_tokens: u64, }
        "compaction_start" => CompactionStart { trigger: &'a str, }
        "compaction_complete" => CompactionComplete {
            trigger: &'a str, compacted: bool, tokens_before: u64, tokens_after: u64, ?reason: &'a str,
        }
        "memory_injected" => MemoryInjected { memories: Vec<NoteName<'a>>, }
        "memory_saved" => MemorySaved { memories: Vec<NoteName<'a>>, }
        "question_asked" => QuestionAsked { request_id: String, questions: Vec<Question<'a>>, }
        "permission_asked" => PermissionAsked {
            request_id: String, tool_name: &'a str, args: &'a Raw, description: &'a str, reason: &'a str,
            ?suggested_rule: String, ?diff: &'a str, ?subagent_id: &'a str,
        }
        "session.created" => Created { project_path: &'a str, }
        "session.updated" => Updated {}
        "session.error" => Failed { error: &'a str, }
        "session.diff" => Changed { diff: Vec<FileAction<'a>>, }
        "subagent.started" => AgentStarted {
            subagent_id: &'a str, subagent_type: &'a str, parent_id: &'a str, task: &'a str,
        }
        "subagent.completed" => AgentCompleted {
            subagent_id: &'a str, subagent_type: &'a str, parent_id: &'a str, success: bool, message: &'a str,
        }
        "question.answered" => QuestionAnswered { request_id: String, answers: Vec<String>, }
        "question.rejected" => QuestionRejected { request_id: String, }
        "permission.answered" => PermissionAnswered { request_id: String, answer: Verdict<'a>, }
        "permission.rejected" => PermissionRejected { request_id: String, }
        "mcp.server.started" => ServerStarted { server: &'a str, tool_count: usize, }
        "mcp.server.stopped" => ServerStopped { server: &'a str, }
        "mcp.server.error" => ServerFailed { server: &'a str, error: &'a str, }
    }

    // What a client must be told when it is not the only one. These are sent over HTTP alone.
    Added<'a> {
        "turn_started" => TurnStarted {}
        "turn_ended" => TurnEnded {}
        "user_message" => UserMessage { content: &'a str, message_id: String, }
        "queue_changed" => QueueChanged { messages: Vec<QueuedMessage<'a>>, }
        "mode_changed" => ModeChanged { agent_mode: &'a str, }
        "call_progress" => CallProgress { tool_call_id: &'a str, delta: &'a str, }
        "call_denied" => CallDenied { tool_call_id: &'a str, tool_name: &'a str, args: &'a Raw, result: &'a str, }
        "plan" => Plan { id: &'a str, title: &'a str, content: &'a str, status: String, }
    }

    Part {
        "text" => Text { content: String, }
        "tool" => Tool { tool: ToolUse, tool_call_id: String, ?result: String, ?success: bool, ?diff: String, ?denied: bool, }
        "image" => Image { data: String, media_type: String, }
    }
}

structs! {
    NoteName<'a> { kind as "type": &'a str, name: &'a str, }
    Question<'a> { question: &'a str, header: &'a str, options: Vec<Choice<'a>>, multiple: bool, custom: bool, }
    Choice<'a> { label: &'a str, description: &'a str, }
    FileAction<'a> { path: &'a str, action: &'a str, }
    Verdict<'a> { decision: &'a str, ?edited_rule: &'a str, }
    QueuedMessage<'a> { id: String, content: &'a str, }
    ToolUse { name: String, args: Raw, }
    #[derive(Default)]
    Message {
        id: String, role: &'static str, parts: Vec<Part>, timestamp: u64,
        ?interrupted: bool, ?thinking: String, ?error: String, ?plan: ProposedPlan,
    }
    ProposedPlan { id: String, title: String, content: String, status: String, }

    SessionRef { session_id: String, }
    Accepted { queued: bool, id: String, }
    Removed { removed: bool, }
    Compacted { compacted: bool, tokens_before: u64, tokens_after: u64, ?reason: &'static str, }
    Usage {
        input_tokens: u64, output_tokens: u64,
        ?cache_read_input_tokens: u64, ?cache_creation_input_tokens: u64, ?context_tokens: u64,
    }
    LoopResult<'a> {
        success: bool, message: &'a str, content: &'a str, turn_count: u64, iteration_count: u64,
        final_state: FinalState<'a>, ?thinking: &'a str, ?usage: Usage, ?journal: JournalHead<'a>,
    }
    FinalState<'a> {
        status: &'a str, session_id: &'a str, project_path: &'a str, turn_count: u64, iteration_count: u64,
        agent_mode: &'a str, loop_health: Raw, pending_tool_calls: &'a [Raw],
    }
    History { session_id: String, messages: Vec<Message>, has_older: bool, ?usage: Usage, ?live: Live, ?last_agent_mode: &'static str, }
    Live { event_id: u64, events: Vec<Raw>, ?agent_mode: &'static str, ?model: String, }
    #[derive(Default)]
    SessionMeta {
        id: String, title: String, project_path: String, provider: String, status: &'static str,
        created_at: u64, updated_at: u64, last_turn_at: u64, turn_count: u64, messages: Vec<Message>,
        ?model: String, ?parent_id: String, ?running: bool, ?waiting: bool, ?current: bool, ?full_path: String,
    }
    Interrupted { session_id: String, message_id: String, }
    Export { version: u8, metadata: SessionMeta, messages: Vec<FlatMessage>, memories: Vec<MemoryEntry>, exported_at: u64, }
    FlatMessage { id: String, role: &'static str, content: String, timestamp: u64, }

    ToolInfo<'a> { id: &'a str, description: &'a str, }
    ToolResult<'a> { title: &'a str, output: &'a str, metadata: ToolFacts<'a>, }
    ToolFacts<'a> { truncated: bool, ?exit_code: i32, ?diff: &'a str, }
    ServerStatus<'a> {
        name: &'a str, kind as "type": &'a str, enabled: bool, status: &'a str, tool_count: usize,
        tools: Vec<&'a str>, ?error: &'a str,
    }
    ProviderInfo { id: String, name: String, description: String, has_api_key: bool, }
    ModelInfo { id: String, name: String, ?limit: Limit, }
    Limit { context: u64, output: u64, }
    Config { providers: Raw, project_path: String, agent_mode: &'static str, ?current: Current, ?last_agent_mode: String, }
    Current { provider: String, model: String, }
    CommandInfo { name: String, description: String, ?arg_hint: String, }
    Prompt { prompt: String, }
    SkillInfo { name: String, description: String, scope: &'static str, }
    DayUsage {
        date: String, tokencount: u64, input_tokens: u64, output_tokens: u64, output_visible_tokens: u64,
        cache_read_tokens: u64, cache_write_tokens: u64, reasoning_tokens: u64,
    }
    MemoryEntry {
        name: String, description: String, kind as "type": &'static str, content: String,
        created_at: u64, updated_at: u64, tags: Vec<String>, supersedes: Vec<String>,
    }
    #[derive(Default)]
    GraphStats { vectors: usize, dims: usize, nodes: usize, edges: usize, clusters: usize, embedder: bool, answers: usize, }
    Unavailable { error: &'static str, }
}

/// What `session.send` answers with.
#[cfg(test)]
#[derive(schemars::JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "it only describes")]
pub enum SendResult<'a> {
    Ended(Box<LoopResult<'a>>),
    Accepted(Accepted),
}

impl Usage {
    pub fn of(all: message::Usage, last: message::Usage) -> Option<Self> {
        all.total().map(|_| Self {
            input_tokens: all.input.unwrap_or(0),
            output_tokens: all.output.unwrap_or(0),
            cache_read_input_tokens: all.cache_read,
            cache_creation_input_tokens: all.cache_write,
            context_tokens: last.input,
        })
    }
}

impl Current {
    pub fn qualified(&self) -> String {
        format!("{}/{}", self.provider, self.model)
    }
}
