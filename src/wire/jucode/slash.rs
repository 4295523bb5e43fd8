//! Slash commands. Each becomes the same values as an op.

use super::ops::{Approve, ApprovePlan, PlanVerdict, Verdict, plain, review_plan, set_mode};
use super::types::SlashCommand;
use super::views::{self, show};
use super::{Ask, Serve, Then};
use crate::api::{
    Amendment, BranchOp, Busy, ConfigChange, GoalStatus, Input, InternalOp, Op, Open, SkillKind,
    SkillRegistry, Source, Task,
};
use crate::base::text::clip;
use crate::config::model::EFFORTS;
use crate::wire::params::Filled;

const MAX_IMAGES: usize = 32;

/// Each with its arguments and what it does.
static LISTED: &[[&str; 3]] = &[
    ["/help", "", "List the commands"],
    ["/new", "", "Start a new session"],
    ["/resume", "[id]", "List saved sessions, or go on with one"],
    ["/model", "[model] [effort]", "List the models, or choose one"],
    ["/effort", "[effort]", "Set the reasoning effort, or take the next"],
    ["/permissions", "[mode]", "Show or set the approval mode"],
    ["/plan", "[id approve|revise …]", "Show the proposed plan, or answer it"],
    [
        "/goal",
        "[objective|pause|resume|blocked|complete|clear]",
        "Show or set the goal; --tokens N gives it a budget",
    ],
    ["/tree", "", "Show the session's branches"],
    ["/rewind", "[id]", "Put the conversation and the files back to before a message"],
    ["/compact", "[focus]", "Summarise the older part of the conversation"],
    ["/context", "", "Show what fills the context"],
    ["/transcript", "", "Show the conversation"],
    ["/image", "<path>", "Attach an image to the next message"],
    ["/skills", "[list|install|update|uninstall|enable|disable] [id]", "List or manage skills"],
    ["/mcp", "[tools|reload|enable|disable] [server]", "Show or manage the MCP servers"],
    ["/pin", "<skill>", "Keep a skill in the system prompt"],
    ["/subagents", "[add <model> <note>|remove <model>]", "The models that subagents may use"],
    ["/sandbox", "[mode]", "Show or set the sandbox"],
    ["/trust", "[yes|no|repo]", "Trust the project's own settings, hooks and skills"],
    ["/login", "[provider [key]]", "Give a provider's key"],
    ["/doctor", "", "Check the set-up"],
    ["/quit", "", "Exit"],
];

const GOAL_WORDS: [(&str, Option<GoalStatus>); 5] = [
    ("pause", Some(GoalStatus::Paused)),
    ("resume", Some(GoalStatus::Active)),
    ("blocked", Some(GoalStatus::Blocked)),
    ("complete", Some(GoalStatus::Complete)),
    ("clear", None),
];

pub fn commands(library: &SkillRegistry) -> Vec<SlashCommand> {
    let built_in = LISTED.iter().map(|row| {
        let [command, args, description] = row.map(String::from);
        SlashCommand { command, marker: None, args, description }
    });
    let is_built_in = |name: &str| LISTED.iter().any(|row| row[0][1..] == *name);
    let usable =
        library.entries.iter().filter(|it| it.sort == SkillKind::Skill || !is_built_in(&it.name));
    let own = usable.map(|entry| SlashCommand {
        command: format!("/{}", entry.name),
        marker: Some(match entry.sort {
            SkillKind::Skill => "SKILL",
            SkillKind::Command if entry.of_project => "PROJ",
            SkillKind::Command => "CMD",
        }),
        args: entry.argument_hint.clone(),
        description: entry.description.clone(),
    });
    built_in.chain(own).collect()
}

/// The first word, and what follows it.
fn split(text: &str) -> (&str, &str) {
    let (word, rest) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
    (word, rest.trim())
}

fn usage(command: &str) -> Result<Ask, String> {
    let form = LISTED.iter().find(|row| row[0] == command).map_or("<id>", |row| row[1]);
    Err(format!("usage: {command} {form}"))
}

fn configure(change: ConfigChange, then: Then) -> Ask {
    (InternalOp::Configure(change).into(), then)
}

fn choose(id: Option<&str>, effort: Option<&str>) -> Ask {
    configure(
        ConfigChange::Model { id: id.map(Into::into), effort: effort.map(Into::into), save: true },
        Then::Nothing,
    )
}

fn travel(to: fn(u64) -> BranchOp, id: &str) -> Result<Ask, String> {
    let seq =
        id.trim_start_matches('e').parse().map_err(|_| format!("unknown id: {}", clip(id, 80)))?;
    Ok((InternalOp::Travel(to(seq)).into(), Then::Travelled(to(seq))))
}

impl Serve {
    pub(super) fn slash(&mut self, line: &str) -> Result<Ask, String> {
        let (command, rest) = split(line);
        let invoke = || Ok(plain(Op::Send(Input::text(line.trim()).doing(Task::Invocation))));
        // A project's skill must not be able to take the place of what guards the user.
        let is_reserved =
            ["/approve", "/trust", "/permissions", "/quit", "/exit"].contains(&command);
        if !is_reserved
            && self.library.find(SkillKind::Skill, command.trim_start_matches('/')).is_some()
        {
            return invoke();
        }
        let words: Vec<_> = rest.split_whitespace().take(8).collect();
        Ok(match (command, &words[..]) {
            ("/" | "/help", _) => (Op::Ping, Then::Help),
            ("/quit" | "/exit", _) => plain(Op::Shutdown),
            ("/new", _) => self.switch(Source::New, "new"),
            ("/resume", []) => show(views::sessions),
            ("/resume", [id, ..]) => self.resume(id),
            ("/model", []) => views::models(),
            ("/model" | "/effort", [effort])
                if command == "/effort" || EFFORTS.contains(effort) =>
            {
                choose(None, Some(effort))
            }
            ("/model", [id, effort @ ..]) => choose(Some(id), effort.first().copied()),
            ("/effort", []) => {
                let now = EFFORTS.iter().position(|effort| *effort == self.status.reasoning_effort);
                choose(None, Some(EFFORTS[now.map_or(2, |at| (at + 1) % EFFORTS.len())]))
            }
            ("/permissions", []) => (Op::Ping, Then::ShowMode),
            ("/permissions", [mode, ..]) => set_mode(mode)?,
            ("/approve", _) => self.approve(
                approval(&words)
                    .ok_or("usage: /approve <call-id> allow|deny [always|once] [--hunks a,b]")?,
            )?,
            ("/plan", []) => show(views::pending_plan),
            ("/plan", [id, verb @ ("approve" | "revise"), ..]) => {
                let said = split(split(rest).1).1;
                let (first, notes) = split(said);
                let has_mode = *verb == "approve" && crate::config::Mode::parse(first).is_ok();
                let decision =
                    if *verb == "approve" { PlanVerdict::Approve } else { PlanVerdict::Revise };
                let feedback = Some(if has_mode { notes } else { said });
                review_plan(&ApprovePlan {
                    id: Filled(id),
                    decision,
                    mode: has_mode.then_some(first),
                    feedback,
                })?
            }
            ("/trust", []) => (Op::Ping, Then::ShowTrust),
            ("/trust", [answer @ ("yes" | "no" | "repo")]) => {
                let (trusted, whole_repository) = (*answer != "no", *answer == "repo");
                let root = self.repository.as_deref().filter(|_| whole_repository);
                let folder = root.map_or(self.settings.origin().to_string_lossy(), Into::into);
                let status = format!("{} {folder}", if trusted { "trusted" } else { "untrusted" });
                configure(
                    ConfigChange::Trust { trusted, whole_repository },
                    Then::NewCommands(Some(status)),
                )
            }
            ("/tree", _) => show(views::tree),
            ("/checkout", [id]) => travel(BranchOp::Checkout, id)?,
            ("/fork", [id]) => travel(BranchOp::Fork, id)?,
            ("/delete", [id]) => travel(BranchOp::Delete, id)?,
            ("/rewind" | "/undo", []) => show(views::checkpoints),
            ("/rewind" | "/undo", [id]) => travel(BranchOp::Rewind, id)?,
            ("/compact", _) => {
                plain(Op::Send(Input::text(rest).doing(Task::Compact).if_busy(Busy::Refuse)))
            }
            ("/context" | "/stats", _) => show(views::context),
            ("/transcript", _) => show(views::transcript),
            ("/goal", []) => show(views::goal),
            ("/goal", _) => (InternalOp::Amend(goal(rest)?).into(), Then::Context(None)),
            ("/pin", [skill]) => (
                InternalOp::Amend(Amendment::Pin((*skill).into())).into(),
                Then::Context(Some(format!("pinned skill {skill}"))),
            ),
            ("/image", [_, ..]) if self.images.len() >= MAX_IMAGES => {
                return Err(format!(
                    "{MAX_IMAGES} images are attached already; send a message first"
                ));
            }
            ("/image", [_, ..]) => self.check_image(rest.trim_matches(['"', '\''])),
            ("/mcp", _) => return super::mcp::slash(&words).map_or_else(|| usage(command), Ok),
            ("/doctor", _) => show(views::doctor),
            ("/config", _) => show(views::config),
            ("/sandbox", []) => show(views::sandbox),
            ("/sandbox", [level]) => {
                configure(ConfigChange::Set("sandbox", (*level).into()), Then::View(views::sandbox))
            }
            ("/skills", [] | ["list"]) => show(views::skills),
            ("/skills", [action, what]) => {
                let (action, what) = (action.to_string(), what.to_string());
                (
                    show(move |desk, speaker| views::change_plugin(desk, speaker, &action, &what))
                        .0,
                    Then::Reload,
                )
            }
            ("/subagents", []) => show(views::subagent_models),
            ("/subagents", [verb @ ("add" | "remove"), model, ..]) => {
                let note = (*verb == "add").then(|| split(split(rest).1).1.into());
                let status = format!(
                    "subagent model {model} {}",
                    if note.is_some() { "added" } else { "removed" }
                );
                configure(
                    ConfigChange::SubagentModel { id: (*model).into(), note },
                    Then::Status(status),
                )
            }
            ("/login", [] | ["list"]) => show(views::providers),
            ("/login", [provider]) => (
                Op::Ping,
                Then::Info(format!("give the key with /login {} KEY", clip(provider, 80))),
            ),
            ("/login", [provider, key]) => {
                let change =
                    ConfigChange::LogIn { provider: (*provider).into(), key: (*key).into() };
                configure(change, Then::Info(format!("saved the key for {provider}")))
            }
            ("/checkout" | "/fork" | "/delete", _) => return usage(command),
            _ if LISTED.iter().any(|row| row[0] == command) => return usage(command),
            _ => return invoke(),
        })
    }

    fn switch(&self, source: Source, verb: &'static str) -> Ask {
        (
            Open { source, fork: false, replace: true, ..self.open.clone() }.into(),
            Then::Switch(verb),
        )
    }

    fn resume(&self, id: &str) -> Ask {
        let is_switching = self.awaiting.iter().any(|(_, then)| matches!(then, Then::Switch(_)));
        match self.session.as_ref().filter(|own| !is_switching && own.starts_with(id)) {
            Some(own) => (Op::Ping, Then::Status(format!("already on session {own}"))),
            None => self.switch(Source::Saved(clip(id, 200).into()), "resumed"),
        }
    }

    /// The path is kept at once, for a message that follows in the same write.
    fn check_image(&mut self, path: &str) -> Ask {
        let path = clip(path, 4096).into_owned();
        self.images.push(path.clone());
        let then = Then::Image(path.clone());
        let (op, _) = show(move |desk, speaker| {
            Input::default()
                .attach(&desk.config.settings.project.join(crate::config::paths::expand(&path)))?;
            speaker.info(&format!("attached {path} to the next message"));
            Ok(())
        });
        (op, then)
    }
}

fn approval<'a>(words: &[&'a str]) -> Option<Approve<'a>> {
    let (call_id, decision, mut rest) = match words {
        [id, "allow", rest @ ..] => (Filled(id), Verdict::Allow, rest.iter()),
        [id, "deny", rest @ ..] => (Filled(id), Verdict::Deny, rest.iter()),
        _ => return None,
    };
    let (mut always, mut hunks) = (None, None);
    while let Some(word) = rest.next() {
        match *word {
            "always" | "once" => always = Some(*word == "always"),
            "--hunks" => hunks = Some(*rest.next()?),
            other => hunks = Some(other.strip_prefix("--hunks=")?),
        }
    }
    Some(Approve {
        call_id,
        decision,
        always,
        scope: None,
        hunks: hunks.map(|ids| ids.split(',').collect()),
    })
}

fn goal(text: &str) -> Result<Amendment, String> {
    if let Some((_, status)) = GOAL_WORDS.iter().find(|(word, _)| *word == text) {
        return Ok(Amendment::GoalStatus(*status));
    }
    let ("--tokens", rest) = split(text) else {
        return Ok(Amendment::SetGoal { objective: text.into(), token_budget: None });
    };
    let (number, objective) = split(rest);
    match number.parse() {
        Ok(budget @ 1..) if !objective.is_empty() => {
            Ok(Amendment::SetGoal { objective: objective.into(), token_budget: Some(budget) })
        }
        _ => Err("usage: /goal --tokens N <objective>".into()),
    }
}
