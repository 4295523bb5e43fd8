//! The declarations of the tools that extensions offer. Every build has them: requests for
//! summaries and clients' views of old calls are made from them, and a build that lacks an
//! extension refuses its tools by name. What the tools do is in the extensions.

use super::args::{Param, ParamKind, optional, required};
use super::{Job, Tool};

const IN_SESSION: Tool = Tool {
    name: "",
    aliases: &[],
    description: "",
    params: &[],
    looks_only: false,
    prepare: |_, _| Ok(Job::InSession(String::new())),
};

/// Each tool stands beside the name of its extension.
pub static TOOLS: &[(&str, Tool)] = &[
    ("subagents", SPAWN_AGENT),
    ("subagents", WAIT_AGENT),
    ("subagents", LIST_AGENTS),
    ("subagents", SEND_MESSAGE),
    ("subagents", CLOSE_AGENT),
    ("checklist", UPDATE_PLAN),
    ("questions", ASK_USER),
    ("goals", GET_GOAL),
    ("goals", CREATE_GOAL),
    ("goals", UPDATE_GOAL),
    ("skills", SKILL),
    ("memory", MEMORY_LIST),
    ("memory", MEMORY_READ),
    ("memory", MEMORY_WRITE),
    ("memory", MEMORY_RECALL),
    ("web", WEB_FETCH),
    ("web", WEB_SEARCH),
    ("plans", PROPOSE_PLAN),
];

pub fn find(name: &str) -> Option<&'static (&'static str, Tool)> {
    TOOLS.iter().find(|(_, tool)| tool.answers_to(name))
}

const TARGET: Param =
    required("target", ParamKind::Text).or(&["task_name", "agent_id", "id", "name"]);

pub const SPAWN_AGENT: Tool = Tool {
    name: "spawn_agent",
    aliases: &["dispatch_subagent"],
    description: "Start a subagent on a separate task, beside you. It sees only your message. \
        Use wait_agent for its answer.",
    params: &[
        required("task_name", ParamKind::Text).about("Short, as in find_tests").or(&["name"]),
        required("message", ParamKind::Text).or(&["task", "prompt"]),
        optional("read_only", ParamKind::Flag),
        optional("model", ParamKind::Text).about("Only one that your instructions list"),
    ],
    ..IN_SESSION
};

pub const WAIT_AGENT: Tool = Tool {
    name: "wait_agent",
    aliases: &["wait_agents"],
    description: "Wait for subagents, by default all, and get their answers.",
    params: &[
        optional("targets", ParamKind::List(r#"{"type":"string"}"#)).or(&["target", "task_name"]),
        optional("timeout_ms", ParamKind::Count),
    ],
    ..IN_SESSION
};

pub const LIST_AGENTS: Tool = Tool {
    name: "list_agents",
    aliases: &["list_subagents"],
    description: "List your subagents and their states.",
    looks_only: true,
    ..IN_SESSION
};

pub const SEND_MESSAGE: Tool = Tool {
    name: "send_message",
    description: "Give a subagent a further message.",
    params: &[TARGET, required("message", ParamKind::Text)],
    ..IN_SESSION
};

pub const CLOSE_AGENT: Tool =
    Tool { name: "close_agent", description: "Stop a subagent.", params: &[TARGET], ..IN_SESSION };

pub const UPDATE_PLAN: Tool = Tool {
    name: "update_plan",
    aliases: &["todo", "todo_write"],
    description: "Show the user your checklist for a task of several steps. Send all of it each \
        time.",
    params: &[required(
        "plan",
        ParamKind::List(
            r#"{"type":"object","properties":{"step":{"type":"string"},"status":{"type":"string","enum":["pending","in_progress","completed"]}},"required":["step","status"]}"#,
        ),
    )
    .or(&["todos", "steps"])],
    ..IN_SESSION
};

pub const ASK_USER: Tool = Tool {
    name: "ask_user",
    aliases: &["ask", "question", "request_user_input", "ask_user_question"],
    description: "Ask the user what only they can decide, and wait for the answers.",
    params: &[required(
        "questions",
        ParamKind::List(
            r#"{"type":"object","properties":{"question":{"type":"string"},"header":{"type":"string"},"options":{"type":"array","items":{"type":"object","properties":{"label":{"type":"string"},"description":{"type":"string"}},"required":["label"]}},"multiple":{"type":"boolean"}},"required":["question"]}"#,
        ),
    )
    .or(&["question"])],
    ..IN_SESSION
};

pub const GET_GOAL: Tool = Tool {
    name: "get_goal",
    description: "Show the session's goal and its budget.",
    looks_only: true,
    ..IN_SESSION
};

pub const CREATE_GOAL: Tool = Tool {
    name: "create_goal",
    description: "Set a goal that you keep working on over several turns. Only when the user \
        asks for one.",
    params: &[required("objective", ParamKind::Text), optional("token_budget", ParamKind::Count)],
    ..IN_SESSION
};

pub const UPDATE_GOAL: Tool = Tool {
    name: "update_goal",
    description: "End the goal.",
    params: &[required("status", ParamKind::Text).about("complete or blocked")],
    ..IN_SESSION
};

pub const SKILL: Tool = Tool {
    name: "skill",
    aliases: &["skill_read", "load_skill", "use_skill"],
    description: "Load a skill's instructions.",
    params: &[required("name", ParamKind::Text).or(&["skill"])],
    looks_only: true,
    ..IN_SESSION
};

pub const MEMORY_LIST: Tool = Tool {
    name: "memory_list",
    description: "List the notes kept from earlier sessions.",
    looks_only: true,
    ..IN_SESSION
};

pub const MEMORY_READ: Tool = Tool {
    name: "memory_read",
    description: "Read a note.",
    params: &[required("name", ParamKind::Text)],
    looks_only: true,
    ..IN_SESSION
};

const KINDS: &str = "user, feedback, project or reference";

pub const MEMORY_WRITE: Tool = Tool {
    name: "memory_write",
    aliases: &["memory_save"],
    description: "Keep a note for later sessions, or replace the one of that name.",
    params: &[
        required("name", ParamKind::Text),
        required("content", ParamKind::Text),
        optional("description", ParamKind::Text).about("One line"),
        optional("type", ParamKind::Text).about(KINDS),
    ],
    ..IN_SESSION
};

pub const MEMORY_RECALL: Tool = Tool {
    name: "memory_recall",
    aliases: &["memory_search"],
    description: "Find notes by keywords.",
    params: &[required("query", ParamKind::Text), optional("limit", ParamKind::Count)],
    looks_only: true,
    ..IN_SESSION
};

pub const WEB_FETCH: Tool = Tool {
    name: "web_fetch",
    aliases: &["fetch", "fetch_url"],
    description: "Get a web page as text.",
    params: &[required("url", ParamKind::Text)],
    looks_only: true,
    ..IN_SESSION
};

pub const WEB_SEARCH: Tool = Tool {
    name: "web_search",
    aliases: &["search_web"],
    description: "Search the web.",
    params: &[
        required("query", ParamKind::Text).or(&["q"]),
        optional("limit", ParamKind::Count).or(&["count", "max_results", "num_results"]),
    ],
    looks_only: true,
    ..IN_SESSION
};

pub const PROPOSE_PLAN: Tool = Tool {
    name: "propose_plan",
    aliases: &["plan_submit", "exit_plan_mode"],
    description: "Give the user your finished plan to approve. This ends your turn.",
    params: &[
        required("title", ParamKind::Text),
        required("plan", ParamKind::Text).about("Markdown"),
    ],
    ..IN_SESSION
};
