//! Helps small models, which seldom look before they act, and claim work that they did not do.
//! Larger models get no such help: for them it would only cost tokens and requests.

mod action;
mod answers;
mod caution;
mod commands;
mod guide;
mod hints;
mod project;
mod relevance;
mod rewrite;
mod soundness;
mod steps;

use crate::agent::context::TurnContext;
use crate::agent::extension::{Extension, HooksResult, PromptContext};
use crate::agent::session::SessionHandle;
use crate::agent::toolset::Toolset;
use crate::tools::registry::{OfferedTool, core_tool};
use crate::workspace::prompt::{ENVIRONMENT, Prompt, ROLE};
use hints::SmallModelHints;
use std::sync::Arc;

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

#[derive(Default)]
pub struct SmallModel;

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

    fn turn_started(self: Arc<Self>, _: &mut TurnContext) -> HooksResult {
        Ok(Some(Box::new(SmallModelHints::default())))
    }
}
