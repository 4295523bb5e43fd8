//! A turn as a person sees it: the reply as it comes, a line for each call, and what is waited for.

use super::asking::Ask;
use super::talk::Console;
use crate::api::{Compaction, Delta, Event, Kind, Next, PlanStatus, Summary};
use crate::base::text::{one_line, printable};
use crate::tools::label;
use crate::wire::text::{DIM, Text};
use crate::wire::{Output, Protocol};

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
/// Most commands are answered before an indicator could be read.
const QUIET_MS: u128 = 200;
const SELF_EVIDENT: [&str; 5] =
    ["update_plan", "propose_plan", "ask_user", "create_goal", "update_goal"];

pub enum Activity {
    /// The reply is its own indicator.
    Writing,
    /// With the latest line of its output.
    Doing(String, String),
}

impl Console {
    fn doing(&mut self, what: &str) {
        self.screen.end_line();
        self.activity = Some(Activity::Doing(what.into(), String::new()));
    }

    /// Shows something as `treadle run` does.
    pub(super) fn as_run(&mut self, tell: &dyn Fn(&mut Text, &mut Output)) {
        let mut out = Output::default();
        tell(&mut self.text, &mut out);
        self.screen.line(&out.stderr);
    }

    pub(super) fn turn_event(&mut self, event: &Event) {
        match &event.kind {
            Kind::Delta(Delta::Text(text)) => {
                if !matches!(self.activity.replace(Activity::Writing), Some(Activity::Writing)) {
                    self.screen.gap();
                }
                return self.screen.stream(&printable(text));
            }
            Kind::TurnStarted { .. } | Kind::Step { .. } => self.doing("Waiting for the model"),
            Kind::Delta(Delta::Reasoning(_)) => self.doing("Thinking"),
            Kind::Delta(Delta::CallArguments { .. }) | Kind::PlanDraft { .. } => {
                self.doing("Writing a call")
            }
            Kind::Replied(_) => self.doing("Working"),
            Kind::Retrying { .. } => self.doing("Trying again"),
            Kind::Compaction(Compaction::Started) => self.doing("Compacting"),
            Kind::Parked => self.doing("Waiting for subagents"),
            Kind::CallStarted(call) => {
                let label = label(call);
                self.doing(format!("{} {}", label.tool, one_line(&label.subject, 40)).trim_end());
            }
            Kind::CallOutput { text, .. } => {
                let Some(Activity::Doing(_, latest)) = &mut self.activity else { return };
                let last = text.rsplit(['\n', '\r']).find(|line| !line.trim().is_empty());
                last.into_iter().for_each(|line| *latest = one_line(line, 200));
            }
            // What these did has been shown already.
            Kind::CallEnded { call, outcome }
                if !outcome.is_error && SELF_EVIDENT.contains(&&*label(call).tool) =>
            {
                return;
            }
            Kind::Heard { message, .. }
                if !message.automatic && !std::mem::take(&mut self.echoed) =>
            {
                self.screen.gap();
                self.echo("›", &message.shown());
            }
            Kind::QueueChanged { waiting, .. } => self.queue.clone_from(waiting),
            Kind::Asked(request) => self.asks.push_back(Ask::Request(request.clone(), Vec::new())),
            Kind::Settled { request, .. } => self
                .withdraw(&|ask| matches!(ask, Ask::Request(it, _) if it.number == request.number)),
            Kind::TurnEnded(summary) => self.turn_ended(summary),
            Kind::Plan(_)
            | Kind::Goal(_)
            | Kind::Checklist(_)
            | Kind::ModeChanged(_)
            | Kind::Server(_)
            | Kind::Agents { .. } => {
                self.through_serve(false, &mut |serve, out| serve.event(event, out));
            }
            _ => {}
        }
        if let Kind::Plan(plan) = &event.kind {
            self.withdraw(&|ask| matches!(ask, Ask::Plan(_)));
            self.asks
                .extend((plan.status == PlanStatus::Pending).then(|| Ask::Plan(plan.id.clone())));
        }
        self.as_run(&|text, out| text.event(&event.kind, out));
    }

    fn turn_ended(&mut self, summary: &Summary) {
        (self.activity, self.echoed, self.waiting_since) = (None, false, None);
        self.is_saved |= summary.journal.is_some();
        self.queue = if let Next::Queue(waiting) = &summary.next {
            waiting.iter().skip(1).cloned().collect()
        } else {
            Vec::new()
        };
        self.screen.gap();
        self.as_run(&|text, out| text.finish(summary, "", out));
        if let Next::Goal(objective) = &summary.next {
            self.say(DIM, &format!("Going on with the goal: {}", one_line(objective, 200)));
        }
    }

    /// The waiting indicator.
    pub(super) fn status(&self) -> Option<String> {
        if !self.is_asking && self.has_question() {
            return Some("A question is waiting. Send your line, or erase it with Ctrl-U.".into());
        }
        let ms = self.waiting_since?.elapsed().as_millis();
        let (what, latest) = match &self.activity {
            Some(Activity::Doing(what, latest)) => (what.as_str(), latest.as_str()),
            Some(Activity::Writing) => ("Writing", ""),
            None if ms < QUIET_MS => return None,
            None => return Some(format!("{} Working", spinner(ms))),
        };
        let last = if latest.is_empty() { "Ctrl-C interrupts" } else { latest };
        Some(format!("{} {what} · {} s · {last}", spinner(ms), ms / 1000))
    }
}

fn spinner(ms: u128) -> char {
    SPINNER[(ms / 100) as usize % SPINNER.len()]
}
