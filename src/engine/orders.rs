//! The tools that act on the session itself, or need its client.

use super::calls::{CallError, Started};
use super::drafting::plan_id;
use super::goal;
use super::link::Waiter;
use super::requests::Reply;
use super::turn::Turn;
use crate::api::{Kind, Question, RequestKind};
use crate::base::json::{self, Raw};
use crate::journal::record::Record;
use crate::journal::views::session_state::{Goal, Plan, PlanStatus};
use crate::message::{Call, Outcome};
use crate::tools::order::Order;
use crate::tools::registry::Offer;
use std::sync::Arc;

impl Turn<'_> {
    pub(crate) fn obey(
        &mut self,
        call: &Arc<Call>,
        tool: &Offer,
        order: Order,
    ) -> Result<Started, CallError> {
        let text = match order {
            Order::Host(name) => {
                if !tool.looks_only() {
                    self.record_intent(call, Vec::new())?;
                }
                return Ok(Started::WithClient(self.link.ask(
                    call,
                    RequestKind::Result(name),
                    None,
                )));
            }
            Order::Team(order) => self.lead(call, order)?,
            Order::Ask(questions) => self.ask_user(call, questions),
            Order::UpdatePlan(steps) => {
                let told = format!(r#"{{"ok":true,"steps":{}}}"#, steps.len());
                self.record(Record::Checklist { steps: steps.clone() })?;
                self.link.emit(Kind::Checklist(steps));
                told
            }
            Order::ProposePlan { title, markdown } => {
                let id = plan_id(&self.link.shared.id, &call.id);
                let told = format!(
                    r#"{{"status":"proposed","id":"{id}","note":"The user will approve or revise it."}}"#
                );
                let plan = Arc::new(Plan { id, title, markdown, status: PlanStatus::Pending });
                self.record(Record::Plan(plan.clone()))?;
                self.link.emit(Kind::Plan(plan));
                self.summary.proposed_plan = true;
                told
            }
            Order::GetGoal => describe(goal::current(self.link).as_ref()),
            Order::CreateGoal { .. } if goal::active(self.link).is_some() => {
                return Err(CallError::Refused(
                    "There is a goal already. End it with update_goal first.".into(),
                ));
            }
            Order::CreateGoal { objective, token_budget } => {
                self.announce(goal::set(self.link, objective, token_budget)?)
            }
            Order::UpdateGoal(status) => self.announce(goal::set_status(self.link, Some(status))?),
        };
        Ok(Started::Done(Outcome::text(text)))
    }

    fn announce(&self, goal: Option<Goal>) -> String {
        let told = describe(goal.as_ref());
        self.link.emit(Kind::Goal(goal.map(Box::new)));
        told
    }

    fn ask_user(&self, call: &Arc<Call>, questions: Vec<Question>) -> String {
        let waiter = self.link.ask(call, RequestKind::Answers(questions.clone()), None);
        let Some(Reply::Answers(Some(answers))) = self.link.wait_for(&waiter) else {
            return "The user gave no answer. Decide for yourself, and say what you assumed."
                .into();
        };
        let line = |(at, question): (usize, &Question)| {
            let given = answers.get(at).filter(|given| !given.is_empty());
            format!("{}\n{}", question.text, given.map_or("(no answer)".into(), |it| it.join(", ")))
        };
        questions.iter().enumerate().map(line).collect::<Vec<_>>().join("\n\n")
    }

    pub(crate) fn client_outcome(&self, waiter: &Waiter) -> Outcome {
        match self.link.wait_for(waiter) {
            Some(Reply::Result(outcome)) => *outcome,
            _ => Outcome::error(
                "The call was cancelled before the host answered. It may have taken effect.",
            ),
        }
    }
}

fn describe(goal: Option<&Goal>) -> String {
    let goal = goal.map(|goal| {
        Raw::object(|it| {
            it.put("objective", &goal.objective)
                .put("status", &goal.status)
                .put("tokenBudget", &goal.token_budget);
            it.put("tokensUsed", &goal.tokens_used)
                .put("timeUsedSeconds", &(goal.time_used_ms / 1000));
            it.put("createdAt", &(goal.created_at / 1000))
                .put("updatedAt", &(goal.updated_at / 1000));
        })
    });
    format!(r#"{{"goal":{}}}"#, json::to_string(&goal))
}
