//! Stands in for a model by playing replies from a JSON file, one for each request of the session.
//! Everything else is real: the engine, the tools and the journal. See `docs/script.md`.

use super::failure::Failure;
use super::reply_builder::ReplyBuilder;
use crate::base::cancel::Cancel;
use crate::base::json::Node;
use crate::config::file;
use crate::config::keys::{count, fields, flag, map, one_of, text};
use crate::message::Usage;
use std::path::Path;
use std::time::Duration;

const REPLY_KEYS: [&str; 8] =
    ["text", "reasoning", "calls", "delay_ms", "word_delay_ms", "stop_reason", "usage", "fault"];

#[derive(Default)]
pub struct Script {
    pub path: String,
    replies: Vec<ScriptedReply>,
    repeat: bool,
    /// Subagents play these scripts, which are chosen by name.
    agents: Vec<(String, Script)>,
}

#[derive(Default)]
struct ScriptedReply {
    reasoning: String,
    text: String,
    /// Each call is a tool's name and its arguments.
    calls: Vec<(String, String)>,
    delay: Duration,
    word_delay: Duration,
    stop_reason: Option<String>,
    usage: Usage,
    fault: Option<InjectedFault>,
}

enum InjectedFault {
    Cut,
    Stall,
    Status(u16, String),
}

impl Script {
    pub fn load(path: &str) -> Result<Self, String> {
        let missing = || {
            format!(
                "the script {path} does not exist; with --provider script, --model names a JSON \
                 file"
            )
        };
        let source = file::read(Path::new(path))?.ok_or_else(missing)?;
        let script = Self::parse(&file::parse(Path::new(path), &source)?);
        Ok(Self { path: path.into(), ..script.map_err(|cause| format!("{path}: {cause}"))? })
    }

    pub fn speak_for(&mut self, agent: &str) {
        let named = |wanted| self.agents.iter().position(|(name, _)| name == wanted);
        let own = named(agent).or(named("*")).map(|at| self.agents.swap_remove(at).1);
        *self = Self { path: std::mem::take(&mut self.path), ..own.unwrap_or_default() };
    }

    fn parse(root: &Node) -> Result<Self, String> {
        let mut script = Self::default();
        if let Node::List(_) = root {
            script.set("replies", root)?;
        } else {
            fields(root, &["replies", "repeat", "agents"], &mut |key, it| script.set(key, it))?;
        }
        if script.replies.is_empty() {
            return Err(r#"it has no replies; the shortest script is ["Hello"]"#.into());
        }
        Ok(script)
    }

    fn set(&mut self, key: &str, value: &Node) -> Result<(), String> {
        match key {
            "replies" => {
                for (at, reply) in value.items().iter().enumerate() {
                    let numbered = |cause| format!("reply {}: {cause}", at + 1);
                    self.replies.push(ScriptedReply::parse(reply).map_err(numbered)?);
                }
            }
            "repeat" => self.repeat = flag(value)?,
            _ => {
                for (name, own) in map(value)? {
                    let script = Self::parse(own).map_err(|cause| format!("{name}: {cause}"))?;
                    self.agents.push((name.to_string(), script));
                }
            }
        }
        Ok(())
    }

    /// Plays the reply at `position`. A request outside the conversation gets none, so that
    /// compaction cannot shift the script.
    pub fn play(
        &self,
        position: Option<u64>,
        builder: &mut ReplyBuilder,
        cancel: &Cancel,
    ) -> Result<(), Failure> {
        let earlier =
            position.ok_or_else(|| Failure::fatal("a script writes no summaries".into()))?;
        let length = self.replies.len();
        let at = if self.repeat { earlier as usize % length } else { earlier as usize };
        let advice = "add one, or set \"repeat\": true";
        let ended = || Failure::fatal(format!("the script has no reply {}; {advice}", at + 1));
        self.replies.get(at).ok_or_else(ended)?.play(builder, cancel)
    }
}

impl ScriptedReply {
    fn parse(reply: &Node) -> Result<Self, String> {
        let mut scripted = Self { text: reply.str().into(), ..Self::default() };
        if reply.as_str().is_none() {
            fields(reply, &REPLY_KEYS, &mut |key, value| scripted.set(key, value))?;
        }
        Ok(scripted)
    }

    fn set(&mut self, key: &str, value: &Node) -> Result<(), String> {
        match key {
            "text" => self.text = value.to_text().into(),
            "reasoning" => self.reasoning = value.to_text().into(),
            "delay_ms" => self.delay = Duration::from_millis(count(value)?),
            "word_delay_ms" => self.word_delay = Duration::from_millis(count(value)?),
            "stop_reason" => self.stop_reason = Some(text(value)?),
            "calls" => {
                for call in value.items() {
                    let mut name = None;
                    let mut arguments = String::new();
                    fields(call, &["name", "arguments"], &mut |key, value| {
                        match key {
                            "name" => name = Some(text(value)?),
                            _ => arguments = value.to_text().into(),
                        }
                        Ok(())
                    })?;
                    self.calls.push((name.ok_or("a call needs a `name`")?, arguments));
                }
            }
            "usage" => fields(value, &["input", "output"], &mut |key, value| match key {
                "input" => count(value).map(|n| self.usage.input = Some(n)),
                _ => count(value).map(|n| self.usage.output = Some(n)),
            })?,
            _ => self.fault = Some(InjectedFault::parse(value)?),
        }
        Ok(())
    }

    fn play(&self, builder: &mut ReplyBuilder, cancel: &Cancel) -> Result<(), Failure> {
        cancel.sleep(self.delay)?;
        if let Some(InjectedFault::Status(status, message)) = &self.fault {
            return Err(Failure::from_response(*status, message, &|_| None));
        }
        for (passage, push) in [
            (&self.reasoning, ReplyBuilder::reasoning as fn(&mut _, &str)),
            (&self.text, ReplyBuilder::text),
        ] {
            for word in passage.split_inclusive(' ') {
                push(builder, word);
                builder.flush();
                cancel.sleep(self.word_delay)?;
            }
        }
        for (name, arguments) in &self.calls {
            let slot = builder.open_call();
            builder.name_call(slot, "", name);
            builder.arguments(slot, arguments);
        }
        builder.usage(self.usage);
        builder.flush();
        let usual = if self.calls.is_empty() { "stop" } else { "tool_calls" };
        match (&self.fault, self.stop_reason.as_deref().unwrap_or(usual)) {
            (None, reason) => builder.stop(reason),
            (Some(InjectedFault::Stall), _) => {
                // Nothing is ever sent: this returns when a cancel closes the channel.
                let _ = cancel.closed().recv();
            }
            (Some(_), _) => {}
        }
        Ok(())
    }
}

impl InjectedFault {
    fn parse(value: &Node) -> Result<Self, String> {
        if let Some(name) = value.as_str() {
            return one_of(name, &[("cut", false), ("stall", true)])
                .map(|stall| if stall { Self::Stall } else { Self::Cut });
        }
        let mut status = 500;
        let mut message = String::new();
        fields(value, &["status", "message"], &mut |key, value| match key {
            "status" => count(value).map(|code| status = code.min(599) as u16),
            _ => text(value).map(|text| message = text),
        })?;
        Ok(Self::Status(status, message))
    }
}
