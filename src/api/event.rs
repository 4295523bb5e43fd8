//! What the engine reports. Every command gets one answer, every [`Kind::TurnStarted`] one
//! [`Kind::TurnEnded`], every [`Kind::CallStarted`] one [`Kind::CallEnded`], and every
//! [`Kind::Asked`] one [`Kind::Settled`].

use super::{Answer, Cause, CommandError, Decision, SessionId, Summary, Task};
use crate::config::Mode;
use crate::config::model::Api;
use crate::journal::views::history::ContextUsage;
use crate::journal::views::payloads::{AgentRun, Deferred, Goal, Plan, Step};
use crate::message::{Call, Media, Message, Outcome, Usage, UserMessage};
use crate::policy::Action;
use std::sync::Arc;
use std::time::Duration;

#[derive(Debug)]
#[non_exhaustive]
pub struct Event {
    pub session: Option<SessionId>,
    pub kind: Kind,
}

#[derive(Debug)]
#[non_exhaustive]
pub enum Kind {
    #[non_exhaustive]
    Answered {
        client: &'static str,
        tag: u64,
        result: Result<Answer, CommandError>,
    },
    #[non_exhaustive]
    QueueChanged {
        waiting: Vec<Waiting>,
        change: QueueChange,
    },
    ModeChanged(Mode),
    Attended(bool),
    #[non_exhaustive]
    TurnStarted {
        ticket: u64,
        task: Task,
    },
    /// A message of the user's is in the journal, at line `seq`. One that is `steered` joined a
    /// turn under way.
    #[non_exhaustive]
    Heard {
        ticket: u64,
        seq: u64,
        message: Box<UserMessage>,
        steered: bool,
    },
    /// The kind and name of each note that was put before the model.
    Recalled(Vec<(String, String)>),
    /// A model turn begins, counted from 1. `cap` is 0 if there is none.
    #[non_exhaustive]
    Step {
        index: u64,
        cap: u64,
    },
    /// A request is about to be sent. A step has one, and one more for each retry. One made
    /// `aside`, as for a summary, has no deltas.
    #[non_exhaustive]
    Requesting {
        aside: bool,
        provenance: Option<Box<Provenance>>,
    },
    Delta(Delta),
    /// A plan while the model writes it: its title so far, and what its text has grown by.
    #[non_exhaustive]
    PlanDraft {
        id: String,
        title: String,
        append: String,
    },
    /// The deltas since the request began are void.
    #[non_exhaustive]
    Retrying {
        attempt: u64,
        allowed: u64,
        wait: Duration,
        cause: String,
    },
    Replied(Box<Replied>),
    Compaction(Compaction),
    /// The context after a compaction.
    Rewritten(Vec<Message>),
    CallStarted(Arc<Call>),
    /// The gate has decided. A call that fails before that has no such event.
    #[non_exhaustive]
    CallJudged {
        call: Arc<Call>,
        allowed: bool,
    },
    /// Also for a subagent's call.
    Asked(Arc<Request>),
    #[non_exhaustive]
    Settled {
        request: Arc<Request>,
        how: Resolution,
    },
    #[non_exhaustive]
    CallOutput {
        call: Arc<Call>,
        text: String,
    },
    #[non_exhaustive]
    CallEnded {
        call: Arc<Call>,
        outcome: Box<Outcome>,
    },
    Plan(Arc<Plan>),
    Checklist(Vec<Step>),
    Goal(Option<Box<Goal>>),
    Deferred(Arc<Deferred>),
    /// With no outcome if it was denied.
    #[non_exhaustive]
    ActionDecided {
        action: Arc<Deferred>,
        outcome: Option<Box<Outcome>>,
    },
    /// All subagents, oldest first, and the one that has just started or ended, if any.
    #[non_exhaustive]
    Agents {
        runs: Vec<AgentRun>,
        changed: Option<Box<AgentRun>>,
    },
    /// An event of a subagent's turn, but never its start or its end.
    #[non_exhaustive]
    Agent {
        path: Arc<str>,
        kind: Box<Kind>,
    },
    /// The model is done, and the turn waits for its subagents.
    Parked,
    /// An MCP server's state or lists have changed.
    #[doc(hidden)]
    Server(super::ServerStatus),
    Notice(String),
    TurnEnded(Box<Summary>),
    /// The session is no longer open.
    Closed,
    Stopped(Cause),
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Waiting {
    pub ticket: u64,
    pub text: Arc<str>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum QueueChange {
    /// Its last message is new.
    Grew,
    /// This message has left it to join or replace the running turn.
    Steered(u64),
    /// This message was taken back.
    Removed(u64),
    /// Its head starts, or its order has changed.
    Moved,
}

#[derive(Debug)]
#[non_exhaustive]
pub struct Replied {
    /// Its line in the journal.
    pub seq: u64,
    /// As `provider/id`.
    pub model: String,
    pub usage: Usage,
    pub cost_usd: Option<f64>,
    pub has_calls: bool,
    /// Of the main conversation.
    pub context: ContextUsage,
    /// The window and the size at which it is compacted, which a turn may have learnt.
    pub(crate) window: Option<(u64, u64)>,
}

#[derive(Debug)]
#[non_exhaustive]
pub enum Compaction {
    Started,
    /// About how many tokens of the summary have come.
    Writing(u64),
    #[non_exhaustive]
    Ended {
        tokens_before: u64,
        tokens_after: u64,
    },
    /// The turn ended first, and the context is as it was.
    Abandoned,
    /// It was asked for, and there was nothing to take out.
    Skipped,
}

/// What a call needs from a client before it can go on.
#[derive(Debug)]
#[non_exhaustive]
pub struct Request {
    /// For [`super::Op::Decide`]. No two in one engine are the same.
    pub number: u64,
    pub call: Arc<Call>,
    /// The path of the subagent that asks.
    pub agent: Option<Arc<str>>,
    pub want: RequestKind,
}

#[derive(Debug)]
#[non_exhaustive]
pub enum RequestKind {
    Approval(Approval),
    Answers(Vec<Question>),
    /// The result of the host's tool with this name.
    Result(String),
    /// A file's text as the client holds it, or with `new`, that the client give it this text.
    #[doc(hidden)]
    Text {
        path: std::path::PathBuf,
        new: Option<String>,
    },
}

#[derive(Debug)]
#[non_exhaustive]
pub struct Approval {
    pub(crate) action: Action,
    /// The command, or the paths that the call really leads to.
    pub subject: String,
    /// Why it asks.
    pub reason: String,
    /// An answer can last: the next such call would not ask in any case.
    pub can_last: bool,
    pub diff: Option<String>,
    pub(crate) hunks: Vec<Hunk>,
}

#[derive(Debug)]
pub struct Hunk {
    /// `f0h1` is the first hunk of the first file.
    pub id: String,
    pub file: String,
    pub header: String,
    pub body: String,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Resolution {
    /// By a client, by a new mode or grant, or because nobody can answer.
    Decided(Decision),
    /// With the answers to its questions. A host's result has none.
    Answered(Vec<Vec<String>>),
    Deferred,
    Withdrawn(Cause),
}

impl Request {
    pub fn approval(&self) -> Option<&Approval> {
        if let RequestKind::Approval(approval) = &self.want { Some(approval) } else { None }
    }
}

impl Compaction {
    /// For people, once there is something to say.
    pub(crate) fn outcome(&self) -> Option<String> {
        match self {
            Self::Ended { tokens_before, tokens_after } => Some(format!(
                "compacted the context from about {tokens_before} to {tokens_after} tokens"
            )),
            Self::Skipped => Some("nothing to compact".into()),
            _ => None,
        }
    }
}

impl Kind {
    pub(crate) fn replied(&self) -> Option<&Replied> {
        if let Self::Replied(replied) = self { Some(replied) } else { None }
    }

    /// About how much memory the event holds.
    pub(crate) fn weight(&self) -> usize {
        let held = match self {
            Self::Delta(
                Delta::Text(text) | Delta::Reasoning(text) | Delta::CallArguments { text, .. },
            )
            | Self::PlanDraft { append: text, .. }
            | Self::CallOutput { text, .. }
            | Self::Notice(text) => text.len(),
            Self::Heard { message, .. } => message.parts.iter().map(|part| part.bytes()).sum(),
            Self::QueueChanged { waiting, .. } => waiting.iter().map(|it| it.text.len() + 24).sum(),
            Self::Rewritten(messages) => messages.iter().map(Message::bytes).sum(),
            Self::CallStarted(call) => call.arguments.len(),
            Self::Asked(request) => match &request.want {
                RequestKind::Text { new: Some(text), .. } => text.len(),
                _ => 2 * request.call.arguments.len(),
            },
            Self::CallEnded { outcome, .. } => outcome.bytes(),
            Self::Agents { runs, .. } => {
                runs.iter().map(|run| 512 + run.task.len() + run.result.len()).sum()
            }
            Self::Agent { kind, .. } => kind.weight(),
            Self::Server(_) => 32 << 10,
            Self::TurnEnded(summary) => summary.answer.len(),
            // The client holds a request's own data until the answer, which counts here too.
            Self::Answered { result: Ok(Answer::Done | Answer::Sent { .. }) | Err(_), .. } => {
                4 << 10
            }
            Self::Answered { result: Ok(Answer::Bytes(bytes)), .. } => (4 << 10) + bytes.len(),
            Self::Answered { result: Ok(Answer::Page(page)), .. } => (64 << 10) + page.bytes(),
            Self::Answered { .. } => 64 << 10,
            _ => 0,
        };
        2 * size_of::<Event>() + held
    }
}

/// A piece of a reply, for display. The journal keeps only whole replies.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Delta {
    /// The provider has begun to answer.
    Began,
    Text(String),
    Reasoning(String),
    CallBegan {
        id: String,
        name: String,
    },
    CallArguments {
        id: String,
        text: String,
    },
}

#[derive(Debug)]
#[non_exhaustive]
pub struct Provenance {
    pub provider: String,
    pub model: String,
    pub(crate) api: Api,
    /// Of the bytes sent.
    pub wire_sha256: String,
    /// Of the body without `stream` and `stream_options`, compact, with its keys sorted.
    pub canonical_sha256: String,
    pub canonical_bytes: usize,
    pub tools_sha256: Option<String>,
    /// Each with the call that returned it, unless the user gave it.
    pub(crate) images: Vec<(Media, Option<String>)>,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Question {
    pub header: String,
    pub text: String,
    /// Each label with its description, which may be empty.
    pub options: Vec<(String, String)>,
    pub multiple: bool,
}
