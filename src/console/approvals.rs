//! Puts approvals, the model's questions and its plans to the person, one at a time.

use super::printer::Printer;
use crate::api::{
    Busy, Decision, Input, InternalOp, Kind, Op, PlanStatus, Question, Request, RequestKind,
    Response,
};
use crate::config::Mode;
use crate::frontend::UserCommand;
use crate::wire::text::{BOLD, DIM, decision};
use std::collections::VecDeque;
use std::sync::Arc;

#[derive(Default)]
pub struct Questions {
    open: VecDeque<Prompt>,
    /// The first open prompt has been put, so the next line answers it.
    is_asking: bool,
}

enum Prompt {
    /// A request with several questions comes with the answers so far.
    Request(Arc<Request>, Vec<Vec<String>>),
    /// The plan with this id waits for a review.
    Plan(String),
}

impl Questions {
    pub fn is_asking(&self) -> bool {
        self.is_asking
    }

    pub fn event(&mut self, kind: &Kind) {
        match kind {
            Kind::Asked(request) => {
                self.open.push_back(Prompt::Request(request.clone(), Vec::new()))
            }
            Kind::Settled { request, .. } => self.withdraw(
                &|it| matches!(it, Prompt::Request(it, _) if it.number == request.number),
            ),
            Kind::Plan(plan) => {
                self.withdraw(&|prompt| matches!(prompt, Prompt::Plan(_)));
                if plan.status == PlanStatus::Pending {
                    self.open.push_back(Prompt::Plan(plan.id.clone()));
                }
            }
            _ => {}
        }
    }

    fn withdraw(&mut self, is_meant: &dyn Fn(&Prompt) -> bool) {
        self.is_asking &= !self.open.front().is_some_and(is_meant);
        self.open.retain(|prompt| !is_meant(prompt));
    }

    /// Drops the prompt that has been put, without an answer.
    pub fn dismiss(&mut self) {
        self.open.pop_front();
        self.is_asking = false;
    }

    /// Finds the prompt that could be put now. A plan waits for the end of its turn, and holds up
    /// no request.
    pub fn next(&self, is_running: bool) -> Option<usize> {
        let is_due = |prompt: &Prompt| matches!(prompt, Prompt::Request(..)) || !is_running;
        if self.is_asking { None } else { self.open.iter().position(is_due) }
    }

    pub fn put_next(&mut self, is_running: bool, printer: &mut Printer) {
        let Some(prompt) = self.next(is_running).and_then(|at| self.open.remove(at)) else {
            return;
        };
        printer.screen.gap();
        match &prompt {
            Prompt::Request(request, answers) => put_request(request, answers.len(), printer),
            Prompt::Plan(_) => {
                printer.say(BOLD, "Carry out this plan?");
                printer.screen.line(
                    "[y]es, and ask before commands; [f]ull access; [N]ot now; or say what to change",
                );
            }
        }
        self.open.push_front(prompt);
        self.is_asking = true;
    }

    /// Returns the commands that a line stands for, as the answer to the prompt that has been put.
    pub fn reply(&mut self, line: &str, printer: &mut Printer) -> Vec<UserCommand> {
        self.is_asking = false;
        let (request, mut answers) = match self.open.pop_front() {
            Some(Prompt::Request(request, answers)) => (request, answers),
            Some(Prompt::Plan(id)) => return Vec::from_iter(review_plan(&id, line, printer)),
            None => return Vec::new(),
        };
        let decide =
            |decision| UserCommand::plain(Op::Decide { request: request.number, decision });
        match &request.want {
            RequestKind::Approval(_) => match decision(line) {
                Some(decision) => vec![decide(decision)],
                // Other words refuse the call, and tell the model what to do instead.
                None => {
                    let advice = Op::Send(Input::text(line).if_busy(Busy::Join));
                    vec![UserCommand::plain(advice), decide(Decision::Deny)]
                }
            },
            RequestKind::Answers(all) => {
                answers.extend(all.get(answers.len()).map(|question| chosen(question, line)));
                if answers.len() < all.len() {
                    self.open.push_front(Prompt::Request(request.clone(), answers));
                    return Vec::new();
                }
                let is_answered = answers.iter().any(|labels| !labels.is_empty());
                let response = Response::Answers(is_answered.then_some(answers));
                vec![UserCommand::plain(InternalOp::Respond { request: request.number, response })]
            }
            RequestKind::Result(_) | RequestKind::Text { .. } => Vec::new(),
        }
    }
}

/// Puts an approval, or the first of a request's questions that has not been `answered`.
fn put_request(request: &Request, answered: usize, printer: &mut Printer) {
    if let Some(path) = &request.agent {
        printer.say(DIM, &format!("The subagent {path} asks:"));
    }
    match &request.want {
        RequestKind::Approval(approval) => {
            printer.as_run(&|text, out| text.prompt(&request.call, approval, out))
        }
        RequestKind::Answers(all) if answered < all.len() => put_question(&all[answered], printer),
        _ => {}
    }
}

fn put_question(question: &Question, printer: &mut Printer) {
    printer.say(BOLD, &question.text);
    for (at, (label, about)) in question.options.iter().enumerate() {
        let colon = if about.is_empty() { "" } else { ": " };
        printer.say("", &format!("  {}. {label}{colon}{about}", at + 1));
    }
    let numbers = if question.options.is_empty() {
        ""
    } else if question.multiple {
        "Numbers, or your own words. "
    } else {
        "A number, or your own words. "
    };
    printer.say(DIM, &format!("{numbers}Enter alone leaves it to the model."));
}

fn review_plan(id: &str, line: &str, printer: &mut Printer) -> Option<UserCommand> {
    match line.to_ascii_lowercase().as_str() {
        "" | "n" | "no" => {
            printer.say(DIM, &format!("Later, /plan {id} approve carries it out."));
            None
        }
        "y" | "yes" => Some(UserCommand::approve_plan(id, Some(Mode::AutoEdit), "")),
        "f" | "full" => Some(UserCommand::approve_plan(id, Some(Mode::FullAccess), "")),
        _ => Some(UserCommand::revise_plan(id, line)),
    }
}

/// Returns the labels that a line's numbers stand for, or else the line itself.
fn chosen(question: &Question, line: &str) -> Vec<String> {
    let label = |word: &str| {
        Some(question.options.get(word.parse::<usize>().ok()?.checked_sub(1)?)?.0.clone())
    };
    let labels: Option<Vec<_>> =
        line.split([',', ' ']).filter(|word| !word.is_empty()).map(label).collect();
    labels.filter(|all| question.multiple || all.len() <= 1).unwrap_or_else(|| vec![line.into()])
}
