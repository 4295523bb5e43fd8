//! One run: open a session, send the task, report until the turn ends, and stop. Nothing is
//! written after the result.

use super::events::Events;
use super::input::{InputLine, KINDS, LIMITS};
use super::types::{Init, InputErrorRecord, PROTOCOL_VERSION, PermissionDecisionRecord};
use super::{host_tools, outcome};
use crate::api::{
    Answer, Command, CommandError, Decision, Ending, Event, Input, InternalOp, Kind, Op, Open,
    Opened, Request, Resolution, Summary, Task,
};
use crate::base::json::{Node, Raw};
use crate::base::text::head;
use crate::frontend::LiveSession;
use crate::message::Part;
use crate::wire::params::Param;
use crate::wire::text::{self, TextFormatter};
use crate::wire::transport::lines::BadLine;
use crate::wire::{Awaiting, LineInput, Output, Protocol};
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    Json,
    StreamJson,
}

/// Who is at standard input.
#[derive(Clone, Copy, PartialEq)]
pub enum Stdin {
    Nobody,
    /// A person answers prompts.
    Keyboard,
    /// A program sends `stream-json`.
    Host,
}

enum OnReply {
    /// Without this command there is no run.
    Start,
    /// A host's line is kept as far as an error quotes it, with what is known to be wrong with it.
    Line { start: String, truncated: bool, fault: Option<String> },
    /// Every earlier line has had its answer.
    Conclude,
}

pub struct Run {
    format: Format,
    stdin: Stdin,
    text: TextFormatter,
    events: Events,
    awaiting: Awaiting<OnReply>,
    /// The session to open, or why the settings could not be read.
    open: Result<Open, String>,
    task: Option<Input>,
    session: Option<LiveSession>,
    /// The result is held from the end of the turn until it is written.
    result: Option<Raw>,
    exit_code: Option<u8>,
}

impl Run {
    pub fn new(format: Format, stdin: Stdin, mut open: Result<Open, String>, task: Input) -> Self {
        if let Ok(Open { answers, capabilities, .. }) = &mut open {
            *answers = stdin != Stdin::Nobody;
            capabilities.provenance = format == Format::StreamJson;
            capabilities.history = format == Format::StreamJson;
        }
        Self {
            format,
            stdin,
            text: TextFormatter::new(),
            events: Events::new("aborted"),
            awaiting: Awaiting::new(),
            open,
            task: Some(task),
            session: None,
            result: None,
            exit_code: None,
        }
    }

    fn command(&mut self, op: Op, on_reply: OnReply) -> Command {
        Command::new(self.awaiting.tag(on_reply), op)
    }

    fn opened(&mut self, opened: Opened, out: &mut Output) {
        let profile = &opened.profile;
        self.session = Some(LiveSession::new(&opened));
        let model = match &profile.model {
            Ok(model) => &model.id,
            Err(cause) => {
                for warning in &profile.notices {
                    self.text.warn(warning, out);
                }
                return self.cannot_start(cause.clone(), out);
            }
        };
        if self.format == Format::StreamJson {
            let is_read = self.stdin == Stdin::Host;
            out.line(&Init {
                r#type: "init",
                protocol_version: PROTOCOL_VERSION,
                session_id: &opened.id,
                model,
                cwd: &profile.settings.project.to_string_lossy(),
                tools: profile.tool_names(),
                tool_specs: Some(host_tools::specs(profile)).filter(|specs| !specs.is_empty()),
                input_kinds: if is_read { &KINDS } else { &[] },
                input_content_parts: is_read.then_some(LIMITS),
            });
        }
        for text in &profile.notices {
            self.show(&Kind::Notice(text.clone()), out);
        }
        if let Some(mut task) = self.task.take() {
            if let Some(Part::Text(text)) = task.message.parts.first()
                && let Some(word) = text.split_whitespace().next()
                && word.strip_prefix('/').is_some_and(|name| profile.can_invoke(name))
            {
                task.task = Task::Invocation;
            }
            out.commands.push(self.command(Op::Send(task), OnReply::Start));
        }
    }

    fn cannot_start(&mut self, cause: String, out: &mut Output) {
        self.finish(&Summary { ending: Ending::setup_failure(cause), ..Summary::default() }, out);
    }

    fn show(&mut self, kind: &Kind, out: &mut Output) {
        match (self.format, kind) {
            (Format::Text, _) => return self.text.event(kind, out),
            (format, Kind::Notice(text)) if format == Format::Json || self.exit_code.is_some() => {
                return self.text.warn(text, out);
            }
            (Format::Json, _) => return,
            (_, Kind::Settled { request, how }) if request.approval().is_some() => {
                let decision = match how {
                    Resolution::Decided(Decision::AllowOnce) => "allow_once",
                    Resolution::Decided(decision) if *decision != Decision::Deny => "allow_always",
                    _ => "deny",
                };
                let r#type = "permission_decision";
                let request_id = self.events.id_of(request);
                out.line(&PermissionDecisionRecord { r#type, request_id, decision });
            }
            (_, Kind::TurnEnded(summary)) => out.line(&outcome::last_event(summary)),
            _ => {}
        }
        let id = self.session.as_ref().map_or("", |session| &session.id);
        self.events.translate(id, kind, &mut |event| out.line(event));
    }

    fn finish(&mut self, summary: &Summary, out: &mut Output) {
        let session = self.session.as_ref();
        // At the end Jan reports only the start of the id.
        let id = session.map_or("", |session| head(&session.id, 8));
        // The session's own settings come first, since a worktree changes them.
        let settings = session.map(|session| &*session.profile.settings);
        let settings = settings.or(self.open.as_ref().ok().map(|open| &*open.settings));
        if self.format == Format::Text {
            self.text.finish(summary, id, out);
        } else {
            let is_saved = session.is_some_and(|it| it.is_saved) || summary.journal.is_some();
            let model = session.and_then(LiveSession::model).map(|model| &*model.id);
            let result = outcome::result(summary, is_saved.then_some(id), model, settings);
            self.result = Some(Raw::of(&result));
        }
        self.exit_code = Some(summary.exit_code(settings.is_some_and(|it| it.strict)));
        out.commands.push(self.command(Op::Shutdown, OnReply::Conclude));
    }

    fn conclude(&mut self, out: &mut Output) {
        if let Some(result) = self.result.take() {
            out.line(&result);
        }
    }

    /// `start` is all that was kept of the line, which is not `whole` if it was too long.
    fn host_line(&mut self, op: Result<Op, String>, start: &[u8], whole: bool) -> Command {
        let most = LIMITS.max_echo_bytes;
        let quoted = String::from_utf8_lossy(&start[..start.len().min(most + 4)]);
        let (op, fault) = op.map_or_else(|fault| (Op::Ping, Some(fault)), |op| (op, None));
        let truncated = !whole || quoted.len() > most;
        self.command(op, OnReply::Line { start: head(&quoted, most).into(), truncated, fault })
    }

    /// Returns the request that the person at the keyboard is being asked.
    fn asked(&self) -> Option<&Arc<Request>> {
        self.session.as_ref()?.requests.first()
    }

    /// Subagents can ask at the same time, and an answer must go to the prompt that was shown.
    fn follow_prompts(&mut self, kind: &Kind, out: &mut Output) {
        let Some(session) = &mut self.session else { return };
        let shown = session.requests.first().map(|request| request.number);
        session.apply(kind);
        if let Some(request) = session.requests.first()
            && Some(request.number) != shown
            && let Some(approval) = request.approval()
        {
            self.text.prompt(&request.call, approval, out);
        }
    }
}

impl LineInput for Run {
    fn line(&mut self, line: Result<&str, BadLine>, commands: &mut Vec<Command>) {
        let line = line.unwrap_or_default();
        if self.stdin == Stdin::Keyboard {
            let decision = text::decision(line).unwrap_or(Decision::Deny);
            if let Some(request) = self.asked() {
                commands.push(Command::new(0, Op::Decide { request: request.number, decision }));
            }
        } else if !line.trim().is_empty() {
            let parsed =
                Node::parse(line).map_err(|error| format!("the line is not JSON: {error}"));
            let op = parsed.and_then(|given| InputLine::read(&given)?.op(&self.events));
            commands.push(self.host_line(op, line.as_bytes(), true));
        }
    }

    fn bad_line(&mut self, why: BadLine, start: &[u8], commands: &mut Vec<Command>) {
        match self.stdin {
            Stdin::Host => {
                commands.push(self.host_line(Err(why.to_string()), start, why != BadLine::TooLong))
            }
            _ => self.line(Err(why), commands),
        }
    }
}

impl Protocol for Run {
    fn name(&self) -> &'static str {
        if self.stdin == Stdin::Host { "stream-json" } else { "terminal" }
    }

    fn start(&mut self, out: &mut Output) {
        match self.open.clone() {
            Ok(open) => out.commands.push(self.command(open.into(), OnReply::Start)),
            Err(cause) => self.cannot_start(cause, out),
        }
    }

    fn reads_input(&self) -> bool {
        // A run in the background must not touch the terminal unless it has to, and a host's
        // lines need a turn to go to.
        self.asked().is_some() || (self.stdin == Stdin::Host && self.task.is_none())
    }

    fn input_closed(&mut self, commands: &mut Vec<Command>) {
        commands.push(Command::new(0, InternalOp::Leave.into()));
    }

    fn answer(&mut self, tag: u64, result: Result<Answer, CommandError>, out: &mut Output) {
        match (self.awaiting.take(tag), result) {
            (Some(OnReply::Start), Ok(Answer::Opened(opened))) => self.opened(*opened, out),
            (Some(OnReply::Start), Err(error)) => self.cannot_start(error.message, out),
            (Some(OnReply::Line { start, truncated, fault }), result) => {
                if let Some(message) = &fault.or(result.err().map(|error| error.message)) {
                    let r#type = "input_error";
                    out.line(&InputErrorRecord {
                        r#type,
                        message,
                        line: &start,
                        line_truncated: truncated,
                    });
                }
            }
            (Some(OnReply::Conclude), _) => self.conclude(out),
            _ => {}
        }
    }

    fn event(&mut self, event: &Event, out: &mut Output) {
        self.show(&event.kind, out);
        match &event.kind {
            Kind::TurnEnded(summary) => self.finish(summary, out),
            Kind::Stopped(cause) => {
                // Stopped before the turn began.
                if self.exit_code.is_none() {
                    let ending = Ending::Interrupted(*cause);
                    self.finish(&Summary { ending, ..Summary::default() }, out);
                }
                self.conclude(out);
            }
            kind if self.stdin == Stdin::Keyboard => self.follow_prompts(kind, out),
            _ => {}
        }
    }

    fn exit_code(&self) -> u8 {
        self.exit_code.unwrap_or(1)
    }
}
