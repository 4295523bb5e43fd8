//! A turn as a person sees it: the reply as it comes, a line for each call, and what is waited for.

use super::printer::Printer;
use crate::api::{Compaction, Delta, Kind, Next, Summary};
use crate::base::text::one_line;
use crate::frontend::CallTitle;
use crate::wire::text::DIM;
use std::time::Instant;

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
/// Most commands are answered before an indicator could be read.
const QUIET_MS: u128 = 200;
/// What these tools do is shown anyway, so their calls get no line.
const SELF_EVIDENT: [&str; 5] =
    ["update_plan", "propose_plan", "ask_user", "create_goal", "update_goal"];

#[derive(Default)]
pub struct Progress {
    /// The message that the model gets next is on the screen already.
    pub is_echoed: bool,
    /// There is an activity for as long as a turn is running.
    activity: Option<Activity>,
    waiting_since: Option<Instant>,
    /// An approval has shown the diff of the call with this id.
    shown_change: Option<String>,
}

enum Activity {
    /// The reply is its own indicator.
    Writing,
    Doing {
        what: String,
        latest_output: String,
    },
}

impl Progress {
    pub fn is_running(&self) -> bool {
        self.activity.is_some()
    }

    pub fn is_writing(&self) -> bool {
        matches!(self.activity, Some(Activity::Writing))
    }

    /// Starts or stops the indicator's clock.
    pub fn set_waiting(&mut self, is_waiting: bool) {
        self.waiting_since = is_waiting.then(|| self.waiting_since.unwrap_or_else(Instant::now));
    }

    pub fn event(&mut self, kind: &Kind, printer: &mut Printer) {
        if let Some(what) = activity_of(kind) {
            printer.end_reply();
            self.activity = Some(Activity::Doing { what, latest_output: String::new() });
        }
        match kind {
            Kind::Delta(Delta::Text(text)) => {
                if !self.is_writing() {
                    printer.screen.gap();
                }
                self.activity = Some(Activity::Writing);
                return printer.stream(text);
            }
            Kind::CallOutput { text, .. } => {
                if let Some(Activity::Doing { latest_output, .. }) = &mut self.activity
                    && let Some(line) = text.rsplit(['\n', '\r']).find(|it| !it.trim().is_empty())
                {
                    *latest_output = one_line(line, 200);
                }
            }
            Kind::CallEnded { call, outcome }
                if !outcome.is_error && SELF_EVIDENT.contains(&&*CallTitle::of(call).tool) =>
            {
                return;
            }
            Kind::Heard { message, .. }
                if !message.automatic && !std::mem::take(&mut self.is_echoed) =>
            {
                printer.message(&message.shown())
            }
            Kind::TurnEnded(summary) => {
                *self = Self::default();
                turn_ended(summary, printer);
            }
            _ => {}
        }
        printer.as_run(&|text, out| text.event(kind, out));
        match if let Kind::Agent { kind, .. } = kind { kind } else { kind } {
            Kind::Asked(request) if request.approval().is_some_and(|it| it.diff.is_some()) => {
                self.shown_change = Some(request.call.id.clone());
            }
            Kind::CallEnded { call, outcome } if self.shown_change.as_ref() != Some(&call.id) => {
                printer.result(outcome)
            }
            _ => {}
        }
    }

    pub fn indicator(&self) -> Option<String> {
        let ms = self.waiting_since?.elapsed().as_millis();
        let spinner = SPINNER[(ms / 100) as usize % SPINNER.len()];
        let (what, latest) = match &self.activity {
            Some(Activity::Doing { what, latest_output }) => (&**what, &**latest_output),
            Some(Activity::Writing) => ("Writing", ""),
            None if ms < QUIET_MS => return None,
            None => return Some(format!("{spinner} Working")),
        };
        let last = if latest.is_empty() { "Esc interrupts" } else { latest };
        Some(format!("{spinner} {what} · {} s · {last}", ms / 1000))
    }
}

/// Names what the turn does from this event on, if the event changes that.
fn activity_of(kind: &Kind) -> Option<String> {
    let what = match kind {
        Kind::TurnStarted { .. } | Kind::Step { .. } => "Waiting for the model",
        Kind::Delta(Delta::Reasoning(_)) => "Thinking",
        Kind::Delta(Delta::CallArguments { .. }) | Kind::PlanDraft { .. } => "Writing a call",
        Kind::Replied(_) => "Working",
        Kind::Retrying { .. } => "Trying again",
        Kind::Compaction(Compaction::Started) => "Compacting",
        Kind::Parked => "Waiting for subagents",
        Kind::CallStarted(call) => {
            let title = CallTitle::of(call);
            &format!("{} {}", title.tool, one_line(&title.subject, 40))
        }
        _ => return None,
    };
    Some(what.trim_end().into())
}

fn turn_ended(summary: &Summary, printer: &mut Printer) {
    printer.end_reply();
    printer.screen.gap();
    printer.as_run(&|text, out| text.finish(summary, "", out));
    if let Next::Goal(objective) = &summary.next {
        printer.say(DIM, &format!("Going on with the goal: {}", one_line(objective, 200)));
    }
}
