//! Shows a person the results of commands, and the changes to a session's goal, plan and mode.

use super::printer::Printer;
use crate::api::{
    AgentState, Goal, Item, Kind, Plan, PlanStatus, Step, StepStatus, Transcript, TreeNode,
};
use crate::base::text::{count, head, one_line};
use crate::base::{VERSION, json};
use crate::frontend::{CallTitle, LiveSession, Update, describe_age, describe_key, place_id};
use crate::message::{Call, Detail, Outcome};
use crate::wire::text::{BOLD, DIM, RED};

/// This many steps are shown of a conversation that the person comes back to.
const RECENT_ITEMS: usize = 8;

/// The model and the goal are kept as last shown, since they are reported even when nothing is new.
#[derive(Default)]
pub struct Shown {
    model: String,
    goal: String,
}

impl Shown {
    pub fn event(&mut self, kind: &Kind, printer: &mut Printer) {
        match kind {
            Kind::Plan(plan) if plan.status == PlanStatus::Pending => show_plan(plan, printer),
            Kind::Goal(goal) => self.goal(goal.as_deref(), false, printer),
            Kind::Checklist(steps) => checklist(steps, printer),
            Kind::ModeChanged(mode) => printer.say(DIM, &format!("approval mode: {}", mode.name())),
            Kind::Server(status) => printer.say("", &status.to_string()),
            // A subagent's start, its calls and its failure have lines of their own.
            Kind::Agents { changed: Some(run), .. }
                if !matches!(run.state, AgentState::Running | AgentState::Errored) =>
            {
                printer.say(DIM, &format!("subagent {}: {}", run.name(), json::word(&run.state)))
            }
            _ => {}
        }
    }

    /// What the person has asked to see is shown whole, and even if it is not new.
    pub fn update(
        &mut self,
        update: &Update,
        was_asked: bool,
        session: &LiveSession,
        printer: &mut Printer,
    ) {
        match update {
            Update::Info(message) => printer.say("", message),
            Update::Diff(diff) => printer.diff(diff),
            Update::Status(message) => printer.say(DIM, message),
            Update::Error(message) => printer.say(RED, message),
            Update::Started => {
                let project = session.profile.settings.origin().display();
                printer.say(BOLD, &format!("Treadle {VERSION} in {project}"));
                let keys = "/help lists the commands · Ctrl-D leaves";
                printer.say(DIM, &format!("approval mode: {} · {keys}", session.mode.name()));
                self.model(session, printer);
            }
            Update::Switched | Update::Model { .. } => self.model(session, printer),
            Update::TrustPrompt => printer.say(
                DIM,
                "`/trust yes` lets this project's own settings, hooks and skills take effect.",
            ),
            Update::Goal(goal) => self.goal(goal.as_ref(), was_asked, printer),
            Update::Checklist(steps) => checklist(steps, printer),
            Update::Plan(plan) => {
                show_plan(plan, printer);
                let advice = format!("/plan {} approve, or revise and what to change", plan.id);
                printer.say(DIM, &advice);
            }
            Update::Transcript(conversation) => transcript(conversation, was_asked, printer),
            Update::Models { known, in_force } => {
                for model in known {
                    choice(model.id == in_force.id, &model.id, "", "", printer);
                }
                advise(known.is_empty(), "/model ID chooses one", printer);
            }
            Update::Sessions(saved) => {
                for info in saved {
                    let id = if info.id.len() == 36 { head(&info.id, 8) } else { &info.id };
                    choice(info.id == *session.id, id, info.title(), "", printer);
                }
                printer.say(DIM, "/resume ID goes on with one");
            }
            Update::Checkpoints(places) => {
                for place in places {
                    let age = describe_age(place);
                    choice(false, &place_id(place.seq), &place.label, &age, printer);
                }
                printer.say(DIM, "/rewind ID goes back to before one");
            }
            Update::Tree(places) => tree(places, printer),
            Update::Providers(providers) => {
                for provider in providers {
                    let key = describe_key(provider);
                    choice(provider.is_in_force, &provider.name, "", &key, printer);
                }
                printer.say(DIM, "/login PROVIDER KEY saves a key");
            }
            _ => {}
        }
    }

    fn model(&mut self, session: &LiveSession, printer: &mut Printer) {
        let Some(model) = session.model() else { return };
        let effort = model.effort.as_deref().unwrap_or_default();
        let text = format!("model: {}/{} {effort}", model.provider, model.id);
        if text != self.model {
            printer.say(DIM, &text);
            self.model = text;
        }
    }

    fn goal(&mut self, goal: Option<&Goal>, was_asked: bool, printer: &mut Printer) {
        let text = match goal {
            Some(goal) => format!("goal ({}): {}", json::word(&goal.status), goal.objective),
            None => "there is no goal".into(),
        };
        if was_asked || text != self.goal {
            printer.say(DIM, &text);
            self.goal = text;
        }
    }
}

fn show_plan(plan: &Plan, printer: &mut Printer) {
    printer.screen.gap();
    printer.say(BOLD, &plan.title);
    printer.reply(&plan.markdown);
    printer.screen.gap();
}

fn checklist(steps: &[Step], printer: &mut Printer) {
    for Step { step, status } in steps {
        let (style, mark) = match status {
            StepStatus::Completed => (DIM, 'x'),
            StepStatus::InProgress => (BOLD, '>'),
            StepStatus::Pending => ("", ' '),
        };
        printer.say(style, &format!("  [{mark}] {step}"));
    }
}

/// Shows one row of a list. A `*` marks a choice that is in use.
fn choice(is_active: bool, id: &str, label: &str, detail: &str, printer: &mut Printer) {
    let mark = if is_active { '*' } else { ' ' };
    let row = one_line(&format!("{id:<9} {label}"), 200);
    let detail = printer.text.paint(DIM, &one_line(detail, 200));
    printer.screen.line(format!("{mark} {row:<12} {detail}").trim_end());
}

fn advise(is_empty: bool, advice: &str, printer: &mut Printer) {
    printer.say(DIM, if is_empty { "there is nothing yet" } else { advice });
}

fn tree(places: &[TreeNode], printer: &mut Printer) {
    let mut above = None;
    for place in places {
        let detail = match place.parent {
            Some(parent) if place.parent != above => format!("after {}", place_id(parent)),
            _ => String::new(),
        };
        choice(place.active, &place_id(place.seq), &place.label, &detail, printer);
        above = Some(place.seq);
    }
    advise(places.is_empty(), "/checkout, /fork and /delete take an ID", printer);
}

fn transcript(conversation: &Transcript, is_whole: bool, printer: &mut Printer) {
    let is_step = |item: &&Item| match item {
        Item::User(message) => !message.automatic,
        Item::Reply(reply) => !reply.text().trim().is_empty(),
        Item::Call(_, outcome) => outcome.is_some(),
        Item::Plan(_) | Item::Branch(_) => true,
        _ => false,
    };
    let steps: Vec<_> = conversation.entries().map(|entry| &entry.item).filter(is_step).collect();
    let skipped = if is_whole { 0 } else { steps.len().saturating_sub(RECENT_ITEMS) };
    if skipped > 0 {
        printer.say(DIM, &format!("… {}, which /transcript shows", count(skipped, "earlier step")));
    }
    for step in &steps[skipped..] {
        match step {
            Item::User(message) => printer.message(&message.shown()),
            Item::Reply(reply) => {
                printer.screen.gap();
                printer.reply(&reply.text());
            }
            Item::Plan(plan) => show_plan(plan, printer),
            Item::Call(call, Some(outcome)) => printer.say(DIM, &past_call(call, outcome)),
            _ => {}
        }
    }
    if !steps.is_empty() {
        printer.screen.gap();
    }
}

fn past_call(call: &Call, outcome: &Outcome) -> String {
    let title = CallTitle::of(call);
    let subject = match &outcome.detail {
        Some(Detail::Read { path, .. }) => path,
        Some(Detail::Changed { files, .. }) => files.first().map_or("", |file| &file.path),
        Some(Detail::Listed { .. }) if title.subject.is_empty() => ".",
        // The first argument of these is a list or a long text.
        _ if title.is_planning() || title.tool == "ask_user" => "",
        _ => &title.subject,
    };
    let tool = if title.tool == "grep" { "ripgrep" } else { &title.tool };
    format!("· {tool} {}", one_line(subject, 100))
}
