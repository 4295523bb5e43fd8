//! The table of slash commands. Each row names a command, describes it and parses its arguments.

use super::command::{OnReply, UserCommand, parse_mode};
use crate::api::{
    BranchOp, Busy, ConfigChange, Decision, ExtensionOp, GoalStatus, INIT_ABOUT, Input, InternalOp,
    Op, Profile, QueryKind, SkillKind, SkillRegistry, Source, Task, View, Window, init_prompt,
};
use crate::base::text::clip;
use crate::config::Mode;
use crate::config::mcp::Edit;
use crate::config::model::EFFORTS;

/// A command as `/help` and a client's completion list it.
#[derive(serde::Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "SlashCommand"))]
pub struct ListedCommand {
    /// The name starts with its slash.
    #[serde(rename = "command")]
    pub name: String,
    /// The marker says where the command comes from, unless it is built in.
    pub marker: Option<&'static str>,
    pub args: String,
    pub description: String,
}

enum ParseError {
    /// The arguments have none of the forms that the command takes.
    Usage,
    Invalid(String),
}

type Parsed = Result<UserCommand, ParseError>;

/// A row holds a name, its arguments, a description and a parser, which is given the text after the
/// name and that text's first words. A command with no description is not listed.
type Row = (&'static str, &'static str, &'static str, fn(&str, &[&str]) -> Parsed);

#[rustfmt::skip]
static TABLE: &[Row] = &[
    ("/help", "", "List the commands", |_, _| Ok(UserCommand::show(OnReply::Help))),
    ("/new", "", "Start a new session", |_, _| Ok(UserCommand::Switch(Source::New))),
    ("/clear", "", "Empty the conversation, and stay in this session", clear),
    ("/resume", "[id]", "List saved sessions, or go on with one", resume),
    ("/model", "[model] [effort]", "List the models, or choose one", model),
    ("/effort", "[effort]", "Set the reasoning effort, or take the next", effort),
    ("/permissions", "[mode]", "Show or set the approval mode", permissions),
    ("/plan", "[id approve|revise …]", "Show the proposed plan, or answer it", plan),
    ("/goal", "[objective|pause|resume|blocked|complete|clear]",
        "Show or set the goal; --tokens N gives it a budget", goal),
    ("/tree", "", "Show the session's branches", |_, _| view(View::Tree, OnReply::Answer)),
    ("/rewind", "[id]", "Put the conversation and the files back to before a message", rewind),
    ("/compact", "[focus]", "Summarise the older part of the conversation", compact),
    ("/context", "", "Show what fills the context",
        |_, _| view(View::Context, OnReply::ContextReport)),
    ("/diff", "", "Show what the session's edits have changed",
        |_, _| view(View::Diff, OnReply::Answer)),
    ("/cost", "", "Show the session's tokens and cost", |_, _| view(View::Spending, OnReply::Answer)),
    ("/jobs", "", "List the background jobs", |_, _| view(View::Jobs, OnReply::Answer)),
    ("/init", "[wishes]", INIT_ABOUT,
        |wishes, _| Ok(UserCommand::plain(Op::Send(Input::text(init_prompt(wishes)))))),
    ("/transcript", "", "Show the conversation",
        |_, _| view(View::Transcript(Window::LATEST), OnReply::Answer)),
    ("/image", "<path>", "Attach an image to the next message", image),
    ("/skills", "[list|install|update|uninstall|enable|disable] [id]",
        "List or manage skills", skills),
    ("/mcp", "[tools|reload|enable|disable] [server]", "Show or manage the MCP servers", mcp),
    ("/pin", "<skill>", "Keep a skill in the system prompt", pin),
    ("/subagents", "[add <model> <note>|remove <model>]",
        "The models that subagents may use", subagents),
    ("/sandbox", "[mode]", "Show or set the sandbox", sandbox),
    ("/trust", "[yes|no|repo]", "Trust the project's own settings, hooks and skills", trust),
    ("/login", "[provider [key]]", "Give a provider's key", login),
    ("/doctor", "", "Check the set-up", |_, _| view(View::Setup, OnReply::Doctor)),
    ("/quit", "", "Exit", |_, _| Ok(UserCommand::plain(Op::Shutdown))),
    ("/approve", "<call-id> allow|deny [always|once] [--hunks a,b]", "", approve),
    ("/checkout", "<id>", "", |_, words| branch_op(BranchOp::Checkout, words)),
    ("/fork", "<id>", "", |_, words| branch_op(BranchOp::Fork, words)),
    ("/delete", "<id>", "", |_, words| branch_op(BranchOp::Delete, words)),
    ("/config", "", "", |_, _| view(View::Setup, OnReply::Config)),
];

const ALIASES: [(&str, &str); 4] =
    [("/", "/help"), ("/exit", "/quit"), ("/undo", "/rewind"), ("/stats", "/context")];

/// A project's skill must not be able to take the place of what guards the user.
const RESERVED: [&str; 5] = ["/approve", "/trust", "/permissions", "/quit", "/exit"];

/// A custom command of one of these names takes the place of the built-in one.
const YIELDING: [&str; 5] = ["/clear", "/diff", "/cost", "/jobs", "/init"];

fn yields(name: &str, skills: &SkillRegistry) -> bool {
    YIELDING.contains(&name) && skills.invoked(&name[1..]).is_some()
}

/// Lists the built-in commands, then the skills and custom commands, then the MCP prompts.
pub fn list_commands(profile: &Profile) -> Vec<ListedCommand> {
    let built_in =
        || TABLE.iter().filter(|row| !row.2.is_empty() && !yields(row.0, &profile.skills));
    let mut all = Vec::new();
    let mut add = |name: &str, arguments: &str, description: &str, marker| {
        all.push(ListedCommand {
            name: format!("/{name}"),
            marker,
            args: arguments.into(),
            description: description.into(),
        });
    };
    for (name, arguments, description, _) in built_in() {
        add(&name[1..], arguments, description, None);
    }
    for entry in &profile.skills.entries {
        let marker = match entry.sort {
            SkillKind::Skill => "SKILL",
            SkillKind::Command if built_in().any(|row| row.0[1..] == entry.name) => continue,
            SkillKind::Command if entry.of_project => "PROJ",
            SkillKind::Command => "CMD",
        };
        add(&entry.name, &entry.argument_hint, &entry.description, Some(marker));
    }
    for prompt in profile.servers.prompts() {
        add(&prompt.command, &prompt.hint(), &prompt.description, Some("MCP"));
    }
    all
}

/// A line that names no built-in command goes to the engine, which expands it or refuses it.
pub fn parse(line: &str, skills: &SkillRegistry) -> Result<UserCommand, String> {
    let (typed, rest) = split(line);
    let is_skill = !RESERVED.contains(&typed)
        && skills.find(SkillKind::Skill, typed.trim_start_matches('/')).is_some();
    let name = ALIASES.iter().find(|alias| alias.0 == typed).map_or(typed, |alias| alias.1);
    if !is_skill
        && !yields(typed, skills)
        && let Some((_, usage, _, parse)) = TABLE.iter().find(|row| row.0 == name)
    {
        match parse(rest, &rest.split_whitespace().take(8).collect::<Vec<_>>()) {
            Ok(command) => return Ok(command),
            Err(ParseError::Invalid(cause)) => return Err(cause),
            Err(ParseError::Usage) if name == typed => {
                return Err(format!("usage: {name} {usage}"));
            }
            Err(ParseError::Usage) => {}
        }
    }
    Ok(UserCommand::plain(Op::Send(Input::text(line.trim()).doing(Task::Invocation))))
}

/// Names a place in the session's tree as `/checkout` and `/rewind` take it.
pub fn place_id(seq: u64) -> String {
    format!("e{seq}")
}

/// Returns the first word, and what follows it.
fn split(text: &str) -> (&str, &str) {
    let (word, rest) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
    (word, rest.trim())
}

fn after_two_words(text: &str) -> &str {
    split(split(text).1).1
}

fn view(view: View, on_reply: OnReply) -> Parsed {
    Ok(UserCommand::view(view, on_reply))
}

fn resume(_: &str, words: &[&str]) -> Parsed {
    Ok(match words {
        [] => UserCommand::ListSessions,
        [id, ..] => UserCommand::Switch(Source::Saved(clip(id, 200).into())),
    })
}

fn model(_: &str, words: &[&str]) -> Parsed {
    Ok(match words {
        [] => UserCommand::ListModels,
        [effort] if EFFORTS.contains(effort) => UserCommand::choose_model(None, Some(effort)),
        [id, effort @ ..] => UserCommand::choose_model(Some(id), effort.first().copied()),
    })
}

fn effort(_: &str, words: &[&str]) -> Parsed {
    match words {
        [] => Ok(UserCommand::NextEffort),
        [effort] => Ok(UserCommand::choose_model(None, Some(effort))),
        _ => Err(ParseError::Usage),
    }
}

fn permissions(_: &str, words: &[&str]) -> Parsed {
    Ok(match words {
        [] => UserCommand::show(OnReply::Mode),
        [mode, ..] => {
            UserCommand::plain(Op::SetMode(parse_mode(mode).map_err(ParseError::Invalid)?))
        }
    })
}

fn plan(text: &str, words: &[&str]) -> Parsed {
    let said = after_two_words(text);
    match words {
        [] => view(View::PendingPlan, OnReply::Answer),
        [id, "revise", ..] => Ok(UserCommand::revise_plan(id, said)),
        [id, "approve", ..] => {
            let (first, notes) = split(said);
            let mode = Mode::parse(first).ok();
            Ok(UserCommand::approve_plan(id, mode, if mode.is_some() { notes } else { said }))
        }
        _ => Err(ParseError::Usage),
    }
}

fn goal(text: &str, _: &[&str]) -> Parsed {
    let amendment = match split(text) {
        ("", _) => return view(View::Goal, OnReply::Answer),
        ("pause", "") => ExtensionOp::GoalStatus(Some(GoalStatus::Paused)),
        ("resume", "") => ExtensionOp::GoalStatus(Some(GoalStatus::Active)),
        ("blocked", "") => ExtensionOp::GoalStatus(Some(GoalStatus::Blocked)),
        ("complete", "") => ExtensionOp::GoalStatus(Some(GoalStatus::Complete)),
        ("clear", "") => ExtensionOp::GoalStatus(None),
        ("--tokens", rest) => {
            let (number, objective) = split(rest);
            let (Ok(budget @ 1..), false) = (number.parse(), objective.is_empty()) else {
                return Err(ParseError::Invalid("usage: /goal --tokens N <objective>".into()));
            };
            ExtensionOp::SetGoal { objective: objective.into(), token_budget: Some(budget) }
        }
        _ => ExtensionOp::SetGoal { objective: text.into(), token_budget: None },
    };
    Ok(UserCommand::Engine(InternalOp::Extension(amendment).into(), OnReply::ContextChanged(None)))
}

fn rewind(_: &str, words: &[&str]) -> Parsed {
    match words {
        [] => view(View::Tree, OnReply::Checkpoints),
        _ => branch_op(BranchOp::Rewind, words),
    }
}

fn branch_op(to: fn(u64) -> BranchOp, words: &[&str]) -> Parsed {
    let [id] = words else { return Err(ParseError::Usage) };
    let unknown = |_| ParseError::Invalid(format!("unknown id: {}", clip(id, 80)));
    Ok(UserCommand::travel(to(id.trim_start_matches('e').parse().map_err(unknown)?)))
}

fn clear(_: &str, _: &[&str]) -> Parsed {
    Ok(UserCommand::travel(BranchOp::Clear))
}

fn compact(focus: &str, _: &[&str]) -> Parsed {
    Ok(UserCommand::plain(Op::Send(Input::text(focus).doing(Task::Compact).if_busy(Busy::Refuse))))
}

fn image(path: &str, _: &[&str]) -> Parsed {
    if path.is_empty() {
        return Err(ParseError::Usage);
    }
    Ok(UserCommand::AttachImage(clip(path.trim_matches(['"', '\'']), 4096).into()))
}

fn skills(_: &str, words: &[&str]) -> Parsed {
    match *words {
        [] | ["list"] => Ok(UserCommand::Query(QueryKind::ListPlugins, OnReply::Answer)),
        [action, name] => {
            let change = QueryKind::ChangePlugin { action: action.into(), name: name.into() };
            Ok(UserCommand::Query(change, OnReply::PluginChanged))
        }
        _ => Err(ParseError::Usage),
    }
}

fn mcp(_: &str, words: &[&str]) -> Parsed {
    let describe = |with_tools, name: Option<&&str>| {
        let only = name.map(|name| clip(name, 200).into());
        UserCommand::show(OnReply::DescribeServers { with_tools, only })
    };
    let reconnect = |name, status| {
        UserCommand::configure(ConfigChange::Reconnect(name), OnReply::ServersChanged(Some(status)))
    };
    Ok(match *words {
        [] | ["list"] => describe(false, None),
        ["tools", ..] => describe(true, words.get(1)),
        ["reload"] => reconnect(None, "reconnecting the MCP servers".into()),
        ["reload", name] => reconnect(Some(name.into()), format!("reconnecting MCP server {name}")),
        ["enable", name] => UserCommand::edit_server(name, Edit::Enable(true)),
        ["disable", name] => UserCommand::edit_server(name, Edit::Enable(false)),
        _ => return Err(ParseError::Usage),
    })
}

fn pin(_: &str, words: &[&str]) -> Parsed {
    let [skill] = *words else { return Err(ParseError::Usage) };
    let on_reply = OnReply::ContextChanged(Some(format!("pinned skill {skill}")));
    Ok(UserCommand::Engine(InternalOp::Extension(ExtensionOp::Pin(skill.into())).into(), on_reply))
}

fn subagents(text: &str, words: &[&str]) -> Parsed {
    let (id, note, done) = match *words {
        [] => return view(View::Setup, OnReply::SubagentModels),
        ["add", id, ..] => (id, Some(after_two_words(text).into()), "added"),
        ["remove", id, ..] => (id, None, "removed"),
        _ => return Err(ParseError::Usage),
    };
    let status = OnReply::Status(format!("subagent model {id} {done}"));
    Ok(UserCommand::configure(ConfigChange::SubagentModel { id: id.into(), note }, status))
}

fn sandbox(_: &str, words: &[&str]) -> Parsed {
    match *words {
        [] => view(View::Setup, OnReply::Sandbox),
        [level] => {
            let change = ConfigChange::Set("sandbox", level.into());
            Ok(UserCommand::configure(change, OnReply::SandboxChanged))
        }
        _ => Err(ParseError::Usage),
    }
}

fn trust(_: &str, words: &[&str]) -> Parsed {
    Ok(match words {
        [] => UserCommand::show(OnReply::Trust),
        ["yes"] => UserCommand::Trust { trusted: true, whole_repository: false },
        ["no"] => UserCommand::Trust { trusted: false, whole_repository: false },
        ["repo"] => UserCommand::Trust { trusted: true, whole_repository: true },
        _ => return Err(ParseError::Usage),
    })
}

fn login(_: &str, words: &[&str]) -> Parsed {
    match *words {
        [] | ["list"] => view(View::Providers, OnReply::Answer),
        [provider] => {
            let advice = format!("give the key with /login {} KEY", clip(provider, 80));
            Ok(UserCommand::show(OnReply::Info(advice)))
        }
        [provider, key] => {
            let saved = OnReply::Info(format!("saved the key for {provider}"));
            let change = ConfigChange::LogIn { provider: provider.into(), key: key.into() };
            Ok(UserCommand::configure(change, saved))
        }
        _ => Err(ParseError::Usage),
    }
}

fn approve(_: &str, words: &[&str]) -> Parsed {
    let (call_id, is_allowed) = match *words {
        [id, "allow", ..] => (id.into(), true),
        [id, "deny", ..] => (id.into(), false),
        _ => return Err(ParseError::Usage),
    };
    let mut allowance = Decision::AllowOnce;
    let mut hunks = None;
    let mut options = words[2..].iter();
    while let Some(option) = options.next() {
        match *option {
            "always" => allowance = Decision::AllowTool,
            "once" => allowance = Decision::AllowOnce,
            "--hunks" => hunks = Some(*options.next().ok_or(ParseError::Usage)?),
            other => hunks = Some(other.strip_prefix("--hunks=").ok_or(ParseError::Usage)?),
        }
    }
    let decision = if is_allowed { allowance } else { Decision::Deny };
    let hunks = hunks.map(|ids| ids.split(',').map(Into::into).collect());
    Ok(UserCommand::Approve { call_id, decision, hunks })
}
