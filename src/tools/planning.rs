//! The tools by which the model plans, asks the user, and keeps to a goal.

use super::Tool;
use super::args::{Kind, optional, required};
use super::order::Order;
use crate::api::Question;
use crate::base::json::Node;
use crate::base::text::clip;
use crate::config::keys::one_of;
use crate::journal::views::session_state::{GoalStatus, Step, StepStatus};

const MAX_STEPS: usize = 100;
const MAX_QUESTIONS: usize = 8;
const MAX_OPTIONS: usize = 16;
const MAX_LINE_BYTES: usize = 1000;
const MAX_PLAN_BYTES: usize = 256 << 10;

pub static UPDATE_PLAN: Tool = Tool {
    name: "update_plan",
    aliases: &["todo", "todo_write"],
    description: "Show the user your checklist for a task of several steps. Send all of it each time.",
    params: &[required(
        "plan",
        Kind::List(
            r#"{"type":"object","properties":{"step":{"type":"string"},"status":{"type":"string","enum":["pending","in_progress","completed"]}},"required":["step","status"]}"#,
        ),
    )
    .or(&["todos", "steps"])],
    looks_only: false,
    prepare: |args, _| {
        let steps = each(&args.list("plan")?, MAX_STEPS, step)?;
        Order::UpdatePlan(steps).by(&UPDATE_PLAN)
    },
};

pub static PROPOSE_PLAN: Tool = Tool {
    name: "propose_plan",
    aliases: &["plan_submit", "exit_plan_mode"],
    description: "Give the user your finished plan to approve. This ends your turn.",
    params: &[required("title", Kind::Text), required("plan", Kind::Text).about("Markdown")],
    looks_only: false,
    prepare: |args, _| {
        let (title, markdown) = (line(&args.filled("title")?), args.filled("plan")?);
        if markdown.len() > MAX_PLAN_BYTES {
            return Err("The plan is longer than 256 KiB. Propose a shorter one.".into());
        }
        Order::ProposePlan { title, markdown }.by(&PROPOSE_PLAN)
    },
};

pub static ASK: Tool = Tool {
    name: "ask_user",
    aliases: &["ask", "question", "request_user_input", "ask_user_question"],
    description: "Ask the user what only they can decide, and wait for the answers.",
    params: &[required(
        "questions",
        Kind::List(
            r#"{"type":"object","properties":{"question":{"type":"string"},"header":{"type":"string"},"options":{"type":"array","items":{"type":"object","properties":{"label":{"type":"string"},"description":{"type":"string"}},"required":["label"]}},"multiple":{"type":"boolean"}},"required":["question"]}"#,
        ),
    )
    .or(&["question"])],
    looks_only: false,
    prepare: |args, _| match each(&args.list("questions")?, MAX_QUESTIONS, question)? {
        none if none.is_empty() => Err("`questions` is empty. Give at least one.".into()),
        questions => Order::Ask(questions).by(&ASK),
    },
};

pub static GET_GOAL: Tool = Tool {
    name: "get_goal",
    aliases: &[],
    description: "Show the session's goal and its budget.",
    params: &[],
    looks_only: true,
    prepare: |_, _| Order::GetGoal.by(&GET_GOAL),
};

pub static CREATE_GOAL: Tool = Tool {
    name: "create_goal",
    aliases: &[],
    description: "Set a goal that you keep working on over several turns. Only when the user asks for one.",
    params: &[required("objective", Kind::Text), optional("token_budget", Kind::Count)],
    looks_only: false,
    prepare: |args, _| {
        let (objective, token_budget) = (args.filled("objective")?, args.count("token_budget"));
        Order::CreateGoal { objective, token_budget }.by(&CREATE_GOAL)
    },
};

pub static UPDATE_GOAL: Tool = Tool {
    name: "update_goal",
    aliases: &[],
    description: "End the goal.",
    params: &[required("status", Kind::Text).about("complete or blocked")],
    looks_only: false,
    prepare: |args, _| {
        let endings = [("complete", GoalStatus::Complete), ("blocked", GoalStatus::Blocked)];
        let status = one_of(args.text("status").trim_end_matches('d'), &endings)
            .or_else(|_| one_of(&args.text("status"), &endings));
        Order::UpdateGoal(status.map_err(|cause| format!("status: {cause}."))?).by(&UPDATE_GOAL)
    },
};

fn line(text: &str) -> String {
    clip(text.trim(), MAX_LINE_BYTES).into()
}

fn each<T>(
    list: &Node,
    limit: usize,
    read: fn(&Node) -> Result<T, String>,
) -> Result<Vec<T>, String> {
    if list.items().len() > limit {
        return Err(format!("That is too many entries. Send at most {limit}."));
    }
    list.items().iter().map(read).collect()
}

/// An entry's text: under `key`, or the entry itself if it is a string.
fn text_in(entry: &Node, key: &str) -> Result<String, String> {
    let text = entry[key].or(&entry["content"]).or(entry).as_str().map(line);
    text.filter(|text| !text.is_empty()).ok_or_else(|| format!("Each entry needs a `{key}`."))
}

fn step(entry: &Node) -> Result<Step, String> {
    let status = one_of(entry["status"].as_str().unwrap_or("pending"), &StepStatus::NAMES);
    let status = status.map_err(|cause| format!("status: {cause}."))?;
    Ok(Step { step: text_in(entry, "step")?, status })
}

fn question(entry: &Node) -> Result<Question, String> {
    let option = |entry: &Node| Ok((text_in(entry, "label")?, line(entry["description"].str())));
    Ok(Question {
        header: line(entry["header"].str()),
        text: text_in(entry, "question")?,
        options: each(&entry["options"], MAX_OPTIONS, option)?,
        multiple: entry["multiple"].flag() == Some(true),
    })
}
