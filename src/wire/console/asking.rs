//! Approvals, the model's questions and its plans, put one at a time. None is put while a line is
//! being typed, so that no key meant for a message can answer it.

use super::talk::Console;
use crate::api::{
    Busy, Command, Decision, Input, InternalOp, Op, Question, Request, RequestKind, Response,
};
use crate::wire::text::{BOLD, DIM, decision};
use std::sync::Arc;

pub enum Ask {
    /// With the answers so far, if it has several questions.
    Request(Arc<Request>, Vec<Vec<String>>),
    Plan(String),
}

impl Console {
    /// A plan waits for the end of its turn, and holds up no request.
    fn next_question(&self) -> Option<usize> {
        self.asks.iter().position(|ask| matches!(ask, Ask::Request(..)) || self.activity.is_none())
    }

    pub(super) fn has_question(&self) -> bool {
        self.next_question().is_some()
    }

    pub(super) fn withdraw(&mut self, meant: &dyn Fn(&Ask) -> bool) {
        self.is_asking &= !self.asks.front().is_some_and(meant);
        self.asks.retain(|ask| !meant(ask));
    }

    pub(super) fn put_question(&mut self) {
        let is_free = !self.is_asking && self.editor.text.is_empty();
        let Some(ask) =
            self.next_question().filter(|_| is_free).and_then(|at| self.asks.remove(at))
        else {
            return;
        };
        self.screen.gap();
        match &ask {
            Ask::Request(request, answers) => {
                request
                    .agent
                    .iter()
                    .for_each(|path| self.say(DIM, &format!("The subagent {path} asks:")));
                match &request.want {
                    RequestKind::Approval(approval) => {
                        self.as_run(&|text, out| text.prompt(&request.call, approval, out))
                    }
                    RequestKind::Answers(all) => {
                        all.get(answers.len()).into_iter().for_each(|it| self.put(it))
                    }
                    RequestKind::Result(_) | RequestKind::Text { .. } => {}
                }
            }
            Ask::Plan(_) => {
                self.say(BOLD, "Carry out this plan?");
                self.screen.line("[y]es, and ask before commands; [f]ull access; [N]ot now; or say what to change");
            }
        }
        self.asks.push_front(ask);
        self.is_asking = true;
    }

    fn put(&mut self, question: &Question) {
        self.say(BOLD, &question.text);
        for (at, (label, about)) in question.options.iter().enumerate() {
            let colon = if about.is_empty() { "" } else { ": " };
            self.say("", &format!("  {}. {label}{colon}{about}", at + 1));
        }
        let numbers = if question.multiple {
            "Numbers, or your own words. "
        } else {
            "A number, or your own words. "
        };
        let numbers = if question.options.is_empty() { "" } else { numbers };
        self.say(DIM, &format!("{numbers}Enter alone leaves it to the model."));
    }

    pub(super) fn reply(&mut self, line: &str) {
        self.is_asking = false;
        match self.asks.pop_front() {
            Some(Ask::Request(ref request, mut answers)) if request.approval().is_none() => {
                let RequestKind::Answers(all) = &request.want else { return };
                answers.extend(all.get(answers.len()).map(|question| chosen(question, line)));
                if answers.len() < all.len() {
                    return self.asks.push_front(Ask::Request(request.clone(), answers));
                }
                let answers = Some(answers).filter(|all| all.iter().any(|it| !it.is_empty()));
                let (request, response) = (request.number, Response::Answers(answers));
                self.send(Command::new(0, InternalOp::Respond { request, response }.into()));
            }
            Some(Ask::Request(request, _)) => {
                // Other words refuse it, and tell the model what to do instead.
                if decision(line).is_none() {
                    self.echoed = true;
                    self.send(Command::new(0, Op::Send(Input::text(line).if_busy(Busy::Join))));
                }
                let decision = decision(line).unwrap_or(Decision::Deny);
                self.send(Command::new(0, Op::Decide { request: request.number, decision }));
            }
            Some(Ask::Plan(id)) => {
                let (verdict, mode, feedback) = match line.to_ascii_lowercase().as_str() {
                    "" | "n" | "no" => {
                        return self
                            .say(DIM, &format!("Later, /plan {id} approve carries it out."));
                    }
                    "y" | "yes" => ("approve", Some("auto-edit"), ""),
                    "f" | "full" => ("approve", Some("full-access"), ""),
                    _ => ("revise", None, line),
                };
                self.op("approve_plan", &|op| {
                    op.put("id", &id)
                        .put("decision", verdict)
                        .put_some("mode", mode)
                        .put("feedback", feedback);
                });
            }
            None => {}
        }
    }
}

/// The labels that a line's numbers stand for, or else the line itself.
fn chosen(question: &Question, line: &str) -> Vec<String> {
    let label = |word: &str| {
        Some(question.options.get(word.parse::<usize>().ok()?.checked_sub(1)?)?.0.clone())
    };
    let labels: Option<Vec<_>> =
        line.split([',', ' ']).filter(|word| !word.is_empty()).map(label).collect();
    labels.filter(|all| question.multiple || all.len() <= 1).unwrap_or_else(|| vec![line.into()])
}
