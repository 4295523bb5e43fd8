//! Helps small models, which seldom look before they act, and claim work that they did not do.
//! Larger models get no such help: for them it would only cost tokens and requests.

mod claim_checks;
mod examples;
mod hints;
mod text;

use crate::agent::context::TurnContext;
use crate::agent::extension::{Extension, Flow, OpenResult, Opening, PromptContext, TurnHooks};
use crate::agent::session::SessionHandle;
use crate::agent::toolset::Toolset;
use crate::api::Ending;
use crate::base::lock;
use crate::message::UserMessage;
use crate::tools::registry::{OfferedTool, core_tool};
use crate::workspace::file_edit::FileEdit;
use crate::workspace::prompt::{ENVIRONMENT, Prompt, ROLE};
use hints::SmallModelHints;
use std::sync::Arc;

const MAX_NUDGES: usize = 2;
const PLAIN_ROLE: &str =
    "You are Treadle, a coding agent. Do the user's task by calling tools, then answer briefly.";

/// These tools replace the core set. A small model fills in every parameter that it is shown, and
/// chooses worse among more tools.
static PLAIN: [(&str, &str); 4] = [
    (
        "shell",
        "Run a command. Use it to run scripts (python3, sh), rename or move (mv), copy (cp), \
         delete (rm), search (grep -rn) and count (wc -l).",
    ),
    ("write", "Create a file, or change a file by writing its whole new content."),
    ("read", "Read a file or list a folder."),
    ("edit", "Only for files of over 50 lines: replace one piece of text."),
];

struct SmallModel;

pub fn open(_: &mut Opening) -> OpenResult {
    Ok(Some(Arc::new(SmallModel)))
}

impl Extension for SmallModel {
    fn tools(&self, _: &SessionHandle, toolset: &mut Toolset) {
        if toolset.model.is_some_and(|model| toolset.settings.coaches(model)) {
            toolset.builtin.retain(|tool| core_tool(tool.name()).is_none());
            let plain = PLAIN.iter().filter_map(|(name, description)| {
                Some(OfferedTool::Plain(core_tool(name)?, description))
            });
            toolset.builtin.splice(..0, plain);
        }
    }

    /// A small model gets the files with its first message, and does better without the rest.
    fn prompt(&self, context: &PromptContext, prompt: &mut Prompt) {
        if context.session.config.settings.coaches(context.model) {
            prompt.sections.retain(|section| section.source != ENVIRONMENT);
            if let Some(role) = prompt.sections.iter_mut().find(|section| section.source == ROLE) {
                role.text = PLAIN_ROLE.into();
            }
        }
    }

    fn turn_started(
        self: Arc<Self>,
        _: &mut TurnContext,
    ) -> Result<Option<Box<dyn TurnHooks>>, Ending> {
        Ok(Some(Box::new(CoachedTurn::default())))
    }
}

/// An overflow can reveal in mid-turn that the model is small, so each hook checks again.
#[derive(Default)]
struct CoachedTurn {
    hints: SmallModelHints,
    nudges: Vec<String>,
}

fn is_coached(turn: &TurnContext) -> bool {
    turn.model().is_ok_and(|model| turn.settings().coaches(model))
}

impl TurnHooks for CoachedTurn {
    fn prepare_message(
        &mut self,
        turn: &mut TurnContext,
        message: &mut UserMessage,
    ) -> Result<(), Ending> {
        if is_coached(turn) && !message.automatic {
            self.hints.add_to(turn, message)?;
        }
        Ok(())
    }

    fn check_edit(&self, turn: &TurnContext, edit: &FileEdit) -> Result<(), String> {
        if is_coached(turn) && edit.overwrites {
            self.hints.guard_unseen(turn, edit)?;
        }
        Ok(())
    }

    fn model_finished(&mut self, turn: &mut TurnContext) -> Result<Flow, Ending> {
        // After a denial, stopping is right.
        let was_denied = !lock(&turn.session().shared.spending).turn.denied.is_empty();
        if is_coached(turn)
            && hints::may_change(turn)
            && !was_denied
            && self.nudges.len() < MAX_NUDGES
            && let Some(doubt) = claim_checks::doubt(&self.hints, turn)
            && !self.nudges.contains(&doubt)
        {
            self.nudges.push(doubt.clone());
            turn.inject_message(doubt)?;
            return Ok(Flow::Continue);
        }
        Ok(Flow::Finish)
    }
}
