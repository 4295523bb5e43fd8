//! The declarations of the tools that extensions offer. Every build has them: requests for
//! summaries and clients' views of old calls are made from them, and a build that lacks an
//! extension refuses its tools by name. What the tools do is in the extensions.

use super::args::{Param, ParamKind, optional, required};
use super::tool::Prepare;
use super::{Job, Tool};

/// Declares a tool that may change something.
const fn acts(name: &'static str, description: &'static str, params: &'static [Param]) -> Tool {
    let prepare: Prepare = |_, _| Ok(Job::InSession(String::new()));
    Tool { name, aliases: &[], description, params, looks_only: false, prepare }
}

/// Declares a tool that changes nothing.
const fn looks(name: &'static str, description: &'static str, params: &'static [Param]) -> Tool {
    Tool { looks_only: true, ..acts(name, description, params) }
}

/// Each row has an extension's name and its tools.
pub static TOOLS: &[(&str, &[Tool])] = &[
    ("subagents", &[SPAWN_AGENT, WAIT_AGENT, LIST_AGENTS, SEND_MESSAGE, CLOSE_AGENT]),
    ("checklist", &[UPDATE_PLAN]),
    ("questions", &[ASK_USER]),
    ("goals", &[GET_GOAL, CREATE_GOAL, UPDATE_GOAL]),
    ("skills", &[SKILL]),
    ("memory", &[MEMORY_LIST, MEMORY_READ, MEMORY_WRITE, MEMORY_RECALL]),
    ("web", &[WEB_FETCH, WEB_SEARCH]),
    ("plans", &[PROPOSE_PLAN]),
];

/// Finds the row that has the tool with this name.
pub fn find(name: &str) -> Option<&'static (&'static str, &'static [Tool])> {
    TOOLS.iter().find(|(_, tools)| tools.iter().any(|tool| tool.answers_to(name)))
}

const TARGET: Param =
    required("target", ParamKind::Text).or(&["task_name", "agent_id", "id", "name"]);

pub const SPAWN_AGENT: Tool = acts(
    "spawn_agent",
    "Start a subagent on a separate task, beside you. It sees only your message. Use wait_agent \
     for its answer.",
    &[
        required("task_name", ParamKind::Text).about("Short, as in find_tests").or(&["name"]),
        required("message", ParamKind::Text).or(&["task", "prompt"]),
        optional("read_only", ParamKind::Flag),
        optional("model", ParamKind::Text).about("Only one that your instructions list"),
    ],
)
.or(&["dispatch_subagent"]);

pub const WAIT_AGENT: Tool = acts(
    "wait_agent",
    "Wait for subagents, by default all, and get their answers.",
    &[
        optional("targets", ParamKind::List(r#"{"type":"string"}"#)).or(&["target", "task_name"]),
        optional("timeout_ms", ParamKind::Count),
    ],
)
.or(&["wait_agents"]);

pub const LIST_AGENTS: Tool =
    looks("list_agents", "List your subagents and their states.", &[]).or(&["list_subagents"]);

pub const SEND_MESSAGE: Tool = acts(
    "send_message",
    "Give a subagent a further message.",
    &[TARGET, required("message", ParamKind::Text)],
);

pub const CLOSE_AGENT: Tool = acts("close_agent", "Stop a subagent.", &[TARGET]);

const STEP_SCHEMA: &str = r#"{"type":"object","properties":{"step":{"type":"string"},"status":{"type":"string","enum":["pending","in_progress","completed"]}},"required":["step","status"]}"#;

pub const UPDATE_PLAN: Tool = acts(
    "update_plan",
    "Show the user your checklist for a task of several steps. Send all of it each time.",
    &[required("plan", ParamKind::List(STEP_SCHEMA)).or(&["todos", "steps"])],
)
.or(&["todo", "todo_write"]);

const QUESTION_SCHEMA: &str = r#"{"type":"object","properties":{"question":{"type":"string"},"header":{"type":"string"},"options":{"type":"array","items":{"type":"object","properties":{"label":{"type":"string"},"description":{"type":"string"}},"required":["label"]}},"multiple":{"type":"boolean"}},"required":["question"]}"#;

pub const ASK_USER: Tool = acts(
    "ask_user",
    "Ask the user what only they can decide, and wait for the answers.",
    &[required("questions", ParamKind::List(QUESTION_SCHEMA)).or(&["question"])],
)
.or(&["ask", "question", "request_user_input", "ask_user_question"]);

pub const GET_GOAL: Tool = looks("get_goal", "Show the session's goal and its budget.", &[]);

pub const CREATE_GOAL: Tool = acts(
    "create_goal",
    "Set a goal that you keep working on over several turns. Only when the user asks for one.",
    &[required("objective", ParamKind::Text), optional("token_budget", ParamKind::Count)],
);

pub const UPDATE_GOAL: Tool = acts(
    "update_goal",
    "End the goal.",
    &[required("status", ParamKind::Text).about("complete or blocked")],
);

pub const SKILL: Tool = looks(
    "skill",
    "Load a skill's instructions.",
    &[
        required("name", ParamKind::Text).or(&["skill"]),
        optional("arguments", ParamKind::Text).or(&["args"]).unlisted(),
    ],
)
.or(&["skill_read", "load_skill", "use_skill"]);

pub const MEMORY_LIST: Tool =
    looks("memory_list", "List the notes kept from earlier sessions.", &[]);

pub const MEMORY_READ: Tool =
    looks("memory_read", "Read a note.", &[required("name", ParamKind::Text)]);

pub const MEMORY_WRITE: Tool = acts(
    "memory_write",
    "Keep a note for later sessions, or replace the one of that name.",
    &[
        required("name", ParamKind::Text),
        required("content", ParamKind::Text),
        optional("description", ParamKind::Text).about("One line"),
        optional("type", ParamKind::Text).about("user, feedback, project or reference"),
    ],
)
.or(&["memory_save"]);

pub const MEMORY_RECALL: Tool = looks(
    "memory_recall",
    "Find notes by keywords.",
    &[required("query", ParamKind::Text), optional("limit", ParamKind::Count)],
)
.or(&["memory_search"]);

pub const WEB_FETCH: Tool =
    looks("web_fetch", "Get a web page as text.", &[required("url", ParamKind::Text)])
        .or(&["fetch", "fetch_url"]);

pub const WEB_SEARCH: Tool = looks(
    "web_search",
    "Search the web.",
    &[
        required("query", ParamKind::Text).or(&["q"]),
        optional("limit", ParamKind::Count).or(&["count", "max_results", "num_results"]),
    ],
)
.or(&["search_web"]);

pub const PROPOSE_PLAN: Tool = acts(
    "propose_plan",
    "Give the user your finished plan to approve. This ends your turn.",
    &[required("title", ParamKind::Text), required("plan", ParamKind::Text).about("Markdown")],
)
.or(&["plan_submit", "exit_plan_mode"]);
