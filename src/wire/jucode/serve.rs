//! The server: it hands ops to the controller, and writes its updates and the engine's events.

use super::emitter::Emitter;
use super::turn::TurnDisplay;
use super::types::{Out, PROTOCOL};
use super::{ops, updates};
use crate::api::{
    Answer, ClientCapabilities, Command, CommandError, Ending, Event, Input, Kind, Next, Op, Open,
    Summary,
};
use crate::base::VERSION;
use crate::config::Mode;
use crate::config::import::desktop_file;
use crate::frontend::{Controller, OnReply, Update, UserCommand, is_lookup, journal_head};
use crate::wire::transport::lines::BadLine;
use crate::wire::{LineInput, Output, Protocol};

pub struct Serve {
    controller: Controller,
    /// The command that opens the first session, until it is sent.
    opening: Option<Command>,
    /// The one message of a headless run, until it is sent.
    task: Option<Input>,
    is_headless: bool,
    is_desktop: bool,
    display: TurnDisplay,
    exit_code: u8,
}

impl Serve {
    /// With a task the server is headless: nobody answers, and it ends with that task.
    pub fn new(mut open: Open, task: Option<Input>) -> Self {
        let is_served = task.is_none();
        open.default_mode = Mode::Manual;
        open.answers = is_served;
        open.capabilities = ClientCapabilities {
            plans: true,
            goals: is_served,
            hunks: true,
            separate_streams: true,
            transcript: is_served,
            dismisses_agents: is_served,
            ..ClientCapabilities::default()
        };
        let (controller, opening) = Controller::new(open);
        Self {
            controller,
            opening: Some(opening),
            task,
            is_headless: !is_served,
            is_desktop: desktop_file().is_some(),
            display: TurnDisplay::default(),
            exit_code: 0,
        }
    }

    fn emitter<'a>(&'a self, out: &'a mut Output) -> Emitter<'a> {
        Emitter::new(&self.controller, self.is_headless, out)
    }

    fn cannot_start(&mut self, cause: String, out: &mut Output) {
        self.emitter(out).error(&cause);
        if self.is_headless {
            let ending = Ending::setup_failure(cause);
            self.finish_headless(&Summary { ending, ..Summary::default() }, out);
        } else {
            self.exit_code = 1;
            self.input_closed(&mut out.commands);
        }
    }

    fn finish_headless(&mut self, summary: &Summary, out: &mut Output) {
        self.exit_code = u8::from(summary.ending.problem().is_some());
        self.emitter(out).emit(Out::FinalResult {
            status: if self.exit_code == 0 { "ready" } else { "error" },
            result: &summary.answer,
            session_id: self.controller.session.as_ref().map_or("", |session| &session.id),
            tool_calls: summary.calls,
            denied: summary.denied.len(),
            elapsed_ms: summary.duration.as_millis() as u64,
            input_tokens: summary.usage.input.unwrap_or(0),
            output_tokens: summary.usage.output.unwrap_or(0),
            cost: summary.cost_usd.unwrap_or(0.0),
            journal: journal_head(summary),
        });
        self.input_closed(&mut out.commands);
    }
}

impl LineInput for Serve {
    fn line(&mut self, line: Result<&str, BadLine>, commands: &mut Vec<Command>) {
        let command = match line {
            Ok(line) if line.trim().is_empty() => return,
            Ok(line) => ops::read(line, &self.controller),
            Err(bad) => Err(format!("invalid command: {bad}")),
        };
        commands.push(self.controller.submit(command));
    }
}

impl Protocol for Serve {
    fn name(&self) -> &'static str {
        "serve"
    }

    fn start(&mut self, out: &mut Output) {
        if !self.is_headless {
            let hello = Out::Hello { protocol: PROTOCOL, version: VERSION, features: &["files"] };
            self.emitter(out).emit(hello);
        }
        out.commands.extend(self.opening.take());
    }

    /// Input waits for the first session, whose skills decide what a slash command means.
    fn reads_input(&self) -> bool {
        !self.is_headless && self.controller.session.is_some()
    }

    fn answer(&mut self, tag: u64, result: Result<Answer, CommandError>, out: &mut Output) {
        let mut may_hide_approval = !is_lookup(&result);
        for update in self.controller.answered(tag, result, &mut out.commands) {
            may_hide_approval |= matches!(update, Update::Error(_));
            if let Update::CannotStart(cause) = update {
                return self.cannot_start(cause, out);
            } else if let Some(session) = &self.controller.session {
                let mut emitter = Emitter::new(&self.controller, self.is_headless, out);
                updates::show(&update, session, &mut self.display, &mut emitter);
            }
        }
        if self.controller.session.is_some()
            && let Some(task) = self.task.take()
        {
            let start = UserCommand::Engine(Op::Send(task), OnReply::Start);
            out.commands.push(self.controller.submit(Ok(start)));
        }
        // The Desktop client has one card for approvals, which a later request, an error or a
        // status takes away. Without this the turn would wait for an answer that cannot be given.
        if self.is_desktop
            && may_hide_approval
            && let Some((call_id, request)) = self.controller.approvals.first()
        {
            let mut emitter = self.emitter(out);
            emitter.status("streaming");
            emitter.approval(call_id, request);
        }
    }

    fn event(&mut self, event: &Event, out: &mut Output) {
        if event.session.as_ref() != self.controller.session.as_ref().map(|session| &session.id) {
            return;
        }
        self.controller.apply(&event.kind);
        let mut emitter = Emitter::new(&self.controller, self.is_headless, out);
        self.display.event(&event.kind, &self.controller, &mut emitter);
        if self.is_headless
            && let Kind::TurnEnded(summary) = &event.kind
            && matches!(summary.next, Next::Nothing)
        {
            self.finish_headless(summary, out);
        }
    }

    fn exit_code(&self) -> u8 {
        self.exit_code
    }
}
