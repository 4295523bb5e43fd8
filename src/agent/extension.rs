//! Defines the traits that every optional capability implements. A binary has the extensions that
//! its table lists. Every method has a default that does nothing.

use super::context::TurnContext;
use super::handle::AgentHandle;
use super::link::EngineLink;
use super::session::SessionHandle;
use super::toolset::Toolset;
use crate::api::{
    CommandError, ConfigChange, Delta, Ending, ExtensionOp, Input, Kind, Next, Open, Profile,
    Request, Summary,
};
use crate::base::cancel::{Cancel, Cancelled};
use crate::base::json::Object;
use crate::config::model::Model;
use crate::config::{Mode, Settings};
use crate::gate::{ApprovalReply, Caller, Denied, Permit};
use crate::journal::Journal;
use crate::message::{Call, Part, Reply, UserMessage};
use crate::tools::args::Args;
use crate::tools::registry::OfferedTool;
use crate::workspace::buffer::Buffer;
use crate::workspace::file_edit::FileEdit;
use crate::workspace::prompt::Prompt;
use std::path::PathBuf;
use std::sync::Arc;

/// A row of a binary's table.
pub struct ExtensionEntry {
    pub name: &'static str,
    /// Makes the extension for a session, unless the session has no use for it.
    pub open: fn(&mut Opening) -> OpenResult,
}

pub type OpenResult = Result<Option<Arc<dyn Extension>>, String>;

/// The hooks that an extension adds to a turn, if any.
pub type HooksResult = TurnResult<Option<Box<dyn TurnHooks>>>;

/// What the dispatcher is to do once an extension has handled a command.
pub type Reaction = Result<Vec<Followup>, CommandError>;

/// A value, or the ending that cuts the turn short.
pub type TurnResult<T = ()> = Result<T, Ending>;

/// A call to one of an extension's tools, with its arguments parsed.
pub struct ParsedCall<'a> {
    pub call: &'a Arc<Call>,
    pub tool: &'a str,
    pub args: &'a Args<'a>,
}

/// A call, and the turn that makes it.
#[derive(Clone, Copy)]
pub struct CallSite<'a> {
    pub turn: &'a TurnContext<'a>,
    pub call: &'a Arc<Call>,
}

/// A session that is being opened.
pub struct Opening<'a> {
    pub request: &'a Open,
    pub table: &'static [ExtensionEntry],
    /// An extension may change the settings, as a worktree does when it moves the project.
    pub settings: Arc<Settings>,
    pub journal: &'a Journal,
    pub engine: &'a Arc<EngineLink>,
    pub notices: Vec<String>,
}

/// One session's instance of an extension. The session's turns, subagents and jobs share it.
#[expect(unused_variables, reason = "the names say what implementations get")]
pub trait Extension: Send + Sync {
    /// Applies the settings when the session opens, and after each `change` to them.
    fn configure(&self, session: &SessionHandle, change: Option<&ConfigChange>) {}

    /// Starts background work, once the client knows the session. This must not wait.
    fn start(&self) {}

    /// Waits until the extension knows which tools it has.
    fn settle(&self, cancel: &Cancel) {}

    /// Ends the extension's work, and returns what the user should be told.
    fn close(&self) -> Option<String> {
        None
    }

    /// Adds what clients are told of the extension.
    fn describe(&self, profile: &mut Profile) {}

    fn tools(&self, session: &SessionHandle, toolset: &mut Toolset) {}

    fn prompt(&self, context: &PromptContext, prompt: &mut Prompt) {}

    /// Adds to what the journal says of the circumstances of a turn.
    fn add_facts(&self, turn: &TurnContext, facts: &mut Object) {}

    /// Returns folders outside the project that the model may read.
    fn readable_folders(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Says whether `/name` is one of the extension's commands. This must not wait.
    fn has_command(&self, name: &str) -> bool {
        false
    }

    /// Returns what the model is given for one of those commands.
    fn expand(
        &self,
        name: &str,
        arguments: &str,
        agent: &AgentHandle,
    ) -> Result<Vec<Part>, String> {
        Ok(Vec::new())
    }

    /// Carries out a client's request, on a job's thread.
    fn handle(self: Arc<Self>, session: &SessionHandle, op: ExtensionOp, client: &str) -> Reaction {
        Ok(Vec::new())
    }

    /// Runs a permitted call of one of its tools that acts on the session itself.
    fn run_tool(&self, turn: &mut TurnContext, parsed: ParsedCall) -> Result<String, CallError> {
        Ok(String::new())
    }

    /// Returns the hooks with which the extension takes part in a turn.
    fn turn_started(self: Arc<Self>, turn: &mut TurnContext) -> HooksResult {
        Ok(None)
    }

    /// Says whether an agent must stop because a budget of the extension's is spent.
    fn is_over_budget(&self, agent: &AgentHandle) -> bool {
        false
    }

    /// Returns the turn that should follow by itself. This must not wait.
    fn next_turn(&self, session: &SessionHandle, summary: &Summary) -> Option<(Next, Input)> {
        None
    }

    /// Plays a whole turn in the model's place.
    fn play(&self, agent: &AgentHandle, summary: &mut Summary) -> Option<Ending> {
        None
    }

    /// Stands in for the approver while nobody attends, on a job's thread.
    fn defer(
        &self,
        session: &SessionHandle,
        request: &Request,
    ) -> Option<(ApprovalReply, Option<Kind>)> {
        None
    }

    fn file_source(&self) -> Option<&dyn FileSource> {
        None
    }
}

/// An extension's part in one turn. The methods stand in the order in which the loop calls them.
#[expect(unused_variables, reason = "the names say what implementations get")]
pub trait TurnHooks {
    /// A message is about to be recorded, and can still be added to.
    fn prepare_message(&mut self, turn: &mut TurnContext, message: &mut UserMessage) -> TurnResult {
        Ok(())
    }

    fn message_recorded(&mut self, turn: &mut TurnContext, message: &UserMessage) -> TurnResult {
        Ok(())
    }

    fn before_step(&mut self, turn: &mut TurnContext) -> TurnResult {
        Ok(())
    }

    /// Returns the step's reply, if the extension makes it in the model's place.
    fn compose_reply(&mut self, turn: &mut TurnContext) -> TurnResult<Option<Reply>> {
        Ok(None)
    }

    /// Follows a reply as it streams, and may add events.
    fn read_deltas(&mut self, deltas: &[Delta], events: &mut Vec<Kind>) {}

    fn reply_recorded(&mut self, turn: &TurnContext) {}

    fn call_started(&mut self, turn: &TurnContext, call: &Call) {}

    /// Checks an edit, and can refuse it before anybody is asked about it.
    fn check_edit(&self, turn: &TurnContext, edit: &FileEdit) -> Result<(), String> {
        Ok(())
    }

    /// Runs when a step's calls have their results. [`Flow::Finish`] ends the turn at once.
    fn after_step(&mut self, turn: &mut TurnContext) -> TurnResult<Flow> {
        Ok(Flow::Continue)
    }

    /// Runs when the model is done. [`Flow::Continue`] means that it has been told to go on.
    fn model_finished(&mut self, turn: &mut TurnContext) -> TurnResult<Flow> {
        Ok(Flow::Finish)
    }

    /// These two run right before and after the command of `--check`.
    fn before_check(&mut self, turn: &mut TurnContext) -> TurnResult {
        Ok(())
    }

    fn after_check(&mut self, turn: &mut TurnContext) -> TurnResult {
        Ok(())
    }

    fn answer_accepted(&mut self, turn: &mut TurnContext) -> TurnResult {
        Ok(())
    }

    /// Runs when the loop has ended, in whatever way.
    fn loop_ended(&mut self, turn: &mut TurnContext, ending: &Ending) -> TurnResult {
        Ok(())
    }

    /// Runs when the summary is complete, just before the turn's end is recorded.
    fn turn_ended(&mut self, turn: &mut TurnContext) {}

    /// Runs when the end has been recorded, or the summary says why that failed.
    fn end_recorded(&mut self, turn: &mut TurnContext) {}
}

pub type Hooks = [Box<dyn TurnHooks>];

#[derive(PartialEq)]
pub enum Flow {
    Continue,
    Finish,
}

/// Describes the agent and the model that a system prompt is built for.
pub struct PromptContext<'a> {
    pub session: &'a SessionHandle,
    pub model: &'a Model,
    pub caller: &'a Caller,
    pub tools: &'a [OfferedTool],
}

impl PromptContext<'_> {
    pub fn offers(&self, tool: &str) -> bool {
        self.tools.iter().any(|offered| offered.name() == tool)
    }
}

/// A follow-up is what the dispatcher does after [`Extension::handle`].
pub enum Followup {
    Emit(Kind),
    /// The session's mode has been set to this one.
    ModeChanged(Mode),
    /// Sends the input as the client's own, which gives the command its answer.
    Send(Input),
    /// Sends the input in Treadle's own name, after the command has its answer.
    Report(Input),
    /// Runs work beside the conversation. An interrupt cancels it, and the answer waits for it.
    Run(SideWork),
}

pub type SideWork = Box<dyn FnOnce(&SessionHandle, Cancel) -> Vec<Followup> + Send>;

/// A source other than the disk that holds a project's files, such as an editor.
pub trait FileSource {
    /// Returns the buffers of those files that this source holds.
    fn buffers(&self, site: CallSite, paths: &[PathBuf]) -> Result<Vec<Buffer>, String>;

    /// Refuses an edit that would lose what the user has not saved.
    fn check_edit(
        &self,
        turn: &TurnContext,
        edit: &FileEdit,
        buffers: &[Buffer],
    ) -> Result<(), String>;

    /// Makes all of the permitted edits, or takes back those that it has made.
    fn commit(&self, site: CallSite, permit: Permit, buffers: &[Buffer]) -> Result<(), String>;
}

/// Says why a call did not get as far as running.
pub enum CallError {
    /// The model is told this, and the turn goes on.
    Refused(String),
    /// The call was not started, for this reason.
    NotRun(&'static str),
    Denied(Denied),
    /// The whole turn ends.
    Turn(Ending),
}

impl From<String> for CallError {
    fn from(message: String) -> Self {
        Self::Refused(message)
    }
}

impl From<Denied> for CallError {
    fn from(denied: Denied) -> Self {
        match denied {
            Denied::Interrupted => Self::Turn(Cancelled.into()),
            Denied::Unrecorded(cause) => Self::Turn(Ending::journal_failure(cause)),
            other => Self::Denied(other),
        }
    }
}

impl From<Ending> for CallError {
    fn from(ending: Ending) -> Self {
        Self::Turn(ending)
    }
}
