//! Guides a tiny model through the start of a task. The model answers short separate questions, and
//! from those Treadle composes the step's calls, which pass the gate like any others.

use super::action::{self, Action, Material};
use super::answers::{self, MAX_WHOLE_BYTES, Text};
use super::caution::doubt;
use super::commands::command;
use super::project::{Named, base_name, extension, path_words, read_text};
use super::relevance::{MAX_PLACES, Words, shared_phrase};
use super::rewrite::{Rewrite, ask_for_block, line_in_error};
use super::soundness::fault;
use super::steps::{self, Step};
use crate::agent::context::TurnContext;
use crate::agent::extension::TurnResult;
use crate::base::json::Node;
use crate::base::text::clip;
use crate::config::Mode;
use crate::config::rule::RuleKind;
use crate::journal::views::payloads::Question;
use crate::message::{Detail, Message, Outcome};
use crate::tools::{CallSummary, label};

const MAX_READ_FILES: usize = 200;
const MAX_READ_BYTES: usize = 8 << 20;
/// A task with more sentences has several steps, and no single action answers it.
const MAX_SENTENCES: usize = 3;
const PARTIAL: &str = "Only the first places were changed, and more may be left. Ask again.";

pub struct Guide {
    task: String,
    named: Named,
    may_change: bool,
    stage: Stage,
    /// The task bears on more places in a file than are changed at once.
    is_partial: bool,
}

enum Stage {
    Start,
    /// The command of `--check` has run, before any change.
    Checked,
    /// The file has `current`, which is attempt number `attempts`, and the check has run on it.
    Attempted {
        rewrite: Box<Rewrite>,
        current: String,
        attempts: usize,
    },
    /// A command has run whose output is the answer.
    Reporting(String),
    /// The action that the task needed has been taken, by this call.
    Acted(CallSummary),
    /// The turn ends with this answer, however often the model would be asked again.
    Ended(String),
    /// The model goes on by itself.
    Done,
}

/// Returns the outcome of the last call, unless something has been said since.
fn last_outcome(turn: &TurnContext) -> Option<Outcome> {
    let is_said = |message: &&Message| !matches!(message, Message::User(user) if user.automatic);
    match turn.history().messages.iter().rfind(is_said)? {
        Message::Result(result) => Some(result.outcome.clone()),
        _ => None,
    }
}

/// Returns what a command printed, if it ran.
fn printed(outcome: &Outcome) -> Option<&str> {
    let Some(Detail::Ran { stdout, stderr, .. }) = outcome.detail else { return None };
    outcome.text.get(..stdout + stderr)
}

/// Returns the command of `--check`, if the guide may run it as a call. Nothing must refuse that
/// call, or a run whose check passes would count as denied.
fn runnable_check(turn: &TurnContext) -> Option<String> {
    let is_free = turn.session().mode() == Mode::FullAccess
        && turn.settings().rules.iter().all(|rule| rule.kind == RuleKind::Allow);
    turn.settings().check.clone().filter(|_| is_free && turn.is_main())
}

impl Guide {
    pub fn new(task: String, named: Named, may_change: bool) -> Self {
        Self { task, named, may_change, stage: Stage::Start, is_partial: false }
    }

    /// Returns the next step, or None if the model is to take it.
    pub fn next_step(&mut self, turn: &mut TurnContext) -> TurnResult<Option<Step>> {
        let last = last_outcome(turn).filter(|outcome| printed(outcome).is_some());
        let check = runnable_check(turn).filter(|_| self.may_change);
        Ok(match (std::mem::replace(&mut self.stage, Stage::Done), check, last) {
            (Stage::Start, Some(check), _) => {
                self.stage = Stage::Checked;
                Some(Step::Calls(vec![steps::shell(&check)]))
            }
            (Stage::Checked, _, Some(failed)) if failed.is_error => {
                self.mend(turn, printed(&failed).unwrap_or_default())?
            }
            (Stage::Start | Stage::Checked, ..) => self.act(turn)?,
            (Stage::Attempted { rewrite, .. }, _, Some(passed)) if !passed.is_error => {
                self.end(format!("I changed {}, and the check passes.", rewrite.name))
            }
            (Stage::Attempted { rewrite, current, attempts }, _, Some(_)) => {
                self.attempt(turn, rewrite, current, attempts)?
            }
            (Stage::Reporting(command), _, Some(ran)) if !ran.is_error => {
                let output = printed(&ran).unwrap_or_default().trim_end();
                Some(Step::Answer(format!("`{command}` prints:\n{output}")))
            }
            // Left to itself, the model would go on to change what nobody asked for.
            (Stage::Acted(call), None, _) if last_outcome(turn).is_some_and(|it| !it.is_error) => {
                let done = last_outcome(turn).filter(|it| printed(it).is_none());
                let done = done.map_or(format!("I ran `{}`.", call.subject), |edit| edit.text);
                let rest = if self.is_partial { PARTIAL } else { "Nothing else was done." };
                Some(Step::Answer(format!("{done}\n{rest}")))
            }
            (Stage::Ended(answer), ..) => self.end(answer),
            _ => None,
        })
    }

    fn end(&mut self, answer: String) -> Option<Step> {
        self.stage = Stage::Ended(answer.clone());
        Some(Step::Answer(answer))
    }

    fn words(&self) -> Words {
        Words::of(&self.named.rest_of(&self.task))
    }

    fn texts(&self, turn: &TurnContext) -> Vec<Text> {
        let mut texts = Vec::new();
        let mut bytes = 0;
        for name in self.named.pool().iter().take(MAX_READ_FILES) {
            if bytes < MAX_READ_BYTES
                && let Some(text) = read_text(&turn.env, name)
            {
                bytes += text.len();
                texts.push((name.clone(), text));
            }
        }
        texts
    }

    /// Rewrites the file that a failed check points to. A test is changed only if the task names it.
    fn mend(&mut self, turn: &mut TurnContext, error: &str) -> TurnResult<Option<Step>> {
        let is_blamed = |name: &&String| line_in_error(base_name(name), error).is_some();
        let blamed: Vec<_> = self.named.all.iter().filter(is_blamed).collect();
        let is_source = |name: &&&String| !name.to_ascii_lowercase().contains("test");
        let sources = blamed.iter().filter(is_source).copied();
        let named = self.named.files.iter().find(is_blamed).or(self.named.files.first());
        let target = named.or_else(|| sources.min_by_key(|name| error.find(base_name(name))));
        let Some((name, text)) = target.and_then(|name| Some((name, read_text(&turn.env, name)?)))
        else {
            return self.act(turn);
        };
        if blamed.is_empty() {
            return self.act(turn);
        }
        // A traceback ends with its cause, and a compiler begins with it.
        let lines: Vec<_> = error.lines().collect();
        let start = if error.contains("Traceback") { lines.len().saturating_sub(5) } else { 0 };
        let error =
            lines[start..].iter().take(8).map(|it| clip(it, 200)).collect::<Vec<_>>().join("\n");
        let rewrite = Rewrite::new(name, text.clone(), &self.task, self.words(), &error);
        self.attempt(turn, rewrite.into(), text, 0)
    }

    /// Makes a fresh attempt from the file's original text, or else puts that back.
    fn attempt(
        &mut self,
        turn: &mut TurnContext,
        mut rewrite: Box<Rewrite>,
        current: String,
        attempts: usize,
    ) -> TurnResult<Option<Step>> {
        let name = rewrite.name.clone();
        let may_try = attempts as u64 <= turn.settings().check_retries;
        let next = if may_try { rewrite.next_attempt(turn)? } else { None };
        let Some(next) = next else {
            if attempts == 0 {
                return Ok(None);
            }
            self.end(format!("I could not make the check pass, so {name} is as it was."));
            return Ok(Some(Step::Calls(vec![steps::edit(&name, &current, &rewrite.original)])));
        };
        let mut calls = vec![steps::edit(&name, &current, &next)];
        if let Some(check) = runnable_check(turn) {
            calls.push(steps::shell(&check));
            self.stage = Stage::Attempted { rewrite, current: next, attempts: attempts + 1 };
        }
        Ok(Some(Step::Calls(calls)))
    }

    fn act(&mut self, turn: &mut TurnContext) -> TurnResult<Option<Step>> {
        let texts = self.texts(turn);
        let words = self.words();
        let material = Material {
            has_text: !texts.is_empty(),
            has_long_text: texts.iter().any(|(_, text)| text.len() > MAX_WHOLE_BYTES),
            has_named_line: texts.iter().any(|(_, text)| words.names_part_of(text)),
        };
        let Some((action, arguments)) = action::choose(turn, &self.task, &self.named, &material)?
        else {
            return Ok(None);
        };
        let sentences =
            self.task.split([' ', '\n']).filter(|it| it.ends_with(['.', '?', '!'])).count();
        let suits = if action.answers() { sentences <= MAX_SENTENCES } else { self.may_change };
        if !suits {
            return Ok(None);
        }
        if let Some(reason) = doubt(action, &self.task, &self.named).filter(|_| !action.answers()) {
            return Ok(self.end(format!("I did not change anything, because {reason}.")));
        }
        let arguments = Node::parse(&arguments).unwrap_or_default();
        let rest = self.named.rest_of(&self.task);
        let meant = texts.iter().find(|(name, _)| arguments["path"].str().ends_with(name));
        let only = texts.first().filter(|_| texts.len() == 1 || !self.named.files.is_empty());
        if let (Action::Edit | Action::RemoveLine, Some((_, text))) = (action, meant.or(only)) {
            let lines: Vec<_> = text.split_inclusive('\n').collect();
            self.is_partial = words.places(&lines).len() == MAX_PLACES;
        }
        let step = match (action, meant.or(only)) {
            (Action::Edit, Some((name, text))) => {
                let rewrite = Rewrite::new(name, text.clone(), &self.task, words, "");
                self.attempt(turn, rewrite.into(), text.clone(), 0)?
            }
            (Action::RemoveLine, Some((name, text))) => remove_lines(name, text, &words),
            (Action::Create, _) => self.create(turn, &arguments)?,
            (Action::Count, _) if let Some(counts) = answers::count_lines(&rest, &texts) => {
                Some(Step::Answer(counts))
            }
            (Action::Count | Action::LookUp, _) => {
                answers::look_up(turn, &self.task, &words, &texts)?.map(Step::Answer)
            }
            _ => {
                let phrase = texts.first().and_then(|(_, text)| shared_phrase(&rest, text));
                let command = command(action, &arguments, &self.task, &self.named, phrase);
                if let Some(command) = command.as_ref().filter(|_| action.answers()) {
                    self.stage = Stage::Reporting(command.clone());
                }
                command.map(|command| Step::Calls(vec![steps::shell(&command)]))
            }
        };
        // Left to itself after that, the model does more harm than good.
        if step.is_none() && !action.answers() && sentences <= MAX_SENTENCES {
            return Ok(
                self.end("I could not find a safe way to do this, so nothing was changed.".into())
            );
        }
        if let (Some(Step::Calls(calls)), Stage::Done) = (&step, &self.stage)
            && sentences <= MAX_SENTENCES
        {
            self.stage = Stage::Acted(label(&calls[0]));
        }
        Ok(step)
    }

    /// A model writes code better in a block than inside a call's JSON.
    fn create(&self, turn: &mut TurnContext, arguments: &Node) -> TurnResult<Option<Step>> {
        let given = path_words(&self.task).find(|word| arguments["path"].str().ends_with(word));
        let name = given.filter(|it| self.named.new.iter().any(|new| new == it));
        let Some(name) = name.or(self.named.new.first().map(String::as_str)) else {
            return Ok(None);
        };
        let mut content = Some(format!("{}\n", arguments["content"].str().trim_end()));
        if arguments["content"].str().is_empty()
            || ["py", "sh", "js", "c", "json"].contains(&extension(name))
        {
            let role = "You write files. Reply with the content of the file and nothing else.";
            let text = format!("{}\n\nWrite the content of {name}.", self.task);
            content = ask_for_block(turn, Question::new(role, text, 400, false), "", "```", name)?;
        }
        let content = content.filter(|content| fault(name, "{}", content).is_none());
        Ok(content.map(|content| Step::Calls(vec![steps::write(name, &content)])))
    }
}

fn remove_lines(name: &str, text: &str, words: &Words) -> Option<Step> {
    let mut lines: Vec<_> = text.split_inclusive('\n').collect();
    for place in words.places(&lines).into_iter().rev() {
        lines.drain(place);
    }
    let mut new = lines.concat();
    if fault(name, text, &new).is_some() {
        // JSON's last member has gone, so the one before it must lose its comma.
        let is_last = |(at, _): &(usize, _)| new[at + 1..].trim_start().starts_with(['}', ']']);
        new.remove(new.match_indices(',').find(is_last)?.0);
    }
    (new != text && fault(name, text, &new).is_none())
        .then(|| Step::Calls(vec![steps::edit(name, text, &new)]))
}
