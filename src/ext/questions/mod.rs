//! Questions from the model to the user, for clients that can answer them.

use crate::agent::context::TurnContext;
use crate::agent::extension::{CallError, Extension, ParsedCall};
use crate::agent::link::ClientReply;
use crate::agent::session::SessionHandle;
use crate::agent::toolset::{ToolGroup, Toolset};
use crate::api::{Question, RequestKind};
use crate::base::json::Node;
use crate::tools::args;
use crate::tools::optional::ASK_USER;

const MAX_QUESTIONS: usize = 8;
const MAX_OPTIONS: usize = 16;

#[derive(Default)]
pub struct Questions;

impl Extension for Questions {
    fn tools(&self, session: &SessionHandle, toolset: &mut Toolset) {
        if session.shared.capabilities.questions && toolset.caller.is_main() {
            toolset.add(&ASK_USER, ToolGroup::Roomy);
        }
    }

    fn run_tool(&self, turn: &mut TurnContext, parsed: ParsedCall) -> Result<String, CallError> {
        let ParsedCall { call, args, .. } = parsed;
        let questions = args::each(&args.list("questions")?, MAX_QUESTIONS, question)?;
        if questions.is_empty() {
            return Err(CallError::Refused("`questions` is empty. Give at least one.".into()));
        }
        let reply = turn.agent.request(call, RequestKind::Answers(questions.clone()));
        let Some(ClientReply::Answers(Some(answers))) = reply else {
            return Ok(
                "The user gave no answer. Decide for yourself, and say what you assumed.".into()
            );
        };
        let line = |(at, question): (usize, &Question)| {
            let given = answers.get(at).filter(|given| !given.is_empty());
            let answer = given.map_or("(no answer)".into(), |given| given.join(", "));
            format!("{}\n{answer}", question.text)
        };
        Ok(questions.iter().enumerate().map(line).collect::<Vec<_>>().join("\n\n"))
    }
}

fn question(entry: &Node) -> Result<Question, String> {
    let option =
        |entry: &Node| Ok((args::text_in(entry, "label")?, args::line(entry["description"].str())));
    Ok(Question {
        header: args::line(entry["header"].str()),
        text: args::text_in(entry, "question")?,
        options: args::each(&entry["options"], MAX_OPTIONS, option)?,
        multiple: entry["multiple"].flag() == Some(true),
    })
}
