//! What can be asked of the engine.

use super::{Input, Query, View};
use crate::config::{Mode, Settings, mcp};
use crate::journal::store::Store;
use crate::journal::views::payloads::{GoalStatus, SessionMetadata};
use crate::message::{Outcome, ToolSpec};
use crate::policy::EffectClass;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub type SessionId = Arc<str>;

#[non_exhaustive]
pub struct Command {
    /// Comes back in the answer.
    pub tag: u64,
    /// None means the session that this client opened last. An answer to a request needs none.
    pub session: Option<SessionId>,
    pub op: Op,
    /// Who sent it, as the journal names them.
    pub(crate) client: &'static str,
    /// Later commands wait for its work on the disk, so answers keep the order of commands.
    pub(crate) ordered: bool,
}

impl Command {
    pub fn new(tag: u64, op: Op) -> Self {
        Self { tag, session: None, op, client: "library", ordered: true }
    }

    /// For clients that match answers by id, and must not wait behind slow commands.
    pub(crate) fn overlapping(tag: u64, session: Option<SessionId>, op: Op) -> Self {
        Self { session, ordered: false, ..Self::new(tag, op) }
    }
}

#[non_exhaustive]
pub enum Op {
    /// Does nothing. Its answer marks a place among the events.
    Ping,
    /// A saved session that is open already is joined as it is.
    Open(Box<Open>),
    /// Interrupts its turn, and is answered once its journal is closed and its processes are gone.
    Close,
    /// Starts a turn. If one is running, the input says what happens.
    Send(Input),
    Interrupt,
    Decide {
        request: u64,
        decision: Decision,
    },
    SetMode(Mode),
    /// Stops the engine once the commands before this one are taken.
    Shutdown,
    #[doc(hidden)]
    More(InternalOp),
}

/// What only Treadle's own protocols ask for.
pub enum InternalOp {
    Queue(QueueOp),
    Respond {
        request: u64,
        response: Response,
    },
    /// Unattended, a call that would ask is put off and the turn goes on.
    Attend(bool),
    /// Nobody is left to answer: open and later requests are denied or withdrawn.
    Leave,
    /// Replaces the host's tools. The session must be idle.
    SetTools(Vec<Arc<HostTool>>),
    /// Runs one tool through the gate, outside the conversation and beside any turn.
    Call {
        tool: String,
        arguments: String,
    },
    /// Interrupts the running turn, which must be that of this ticket if one is given.
    InterruptTurn(Option<u64>),
    /// Interrupts this client's [`InternalOp::Call`] with this tag.
    CancelCall(u64),
    /// Changes the session's settings, from its next turn on. Answered with its profile.
    Configure(ConfigChange),
    /// Records a label, and takes on the mode and model in it. Answered with the profile.
    Label(Box<SessionMetadata>),
    Extension(ExtensionOp),
    /// Goes to another place in the session, which must be idle.
    Branch(BranchOp),
    /// Reads from a session, on a thread of its own.
    View(View),
    /// Runs on a thread of its own, and is cancelled when the engine stops. If the command names a
    /// session, it waits while that is being opened or changed.
    Query(Query),
}

impl From<InternalOp> for Op {
    fn from(more: InternalOp) -> Self {
        Self::More(more)
    }
}

impl From<Open> for Op {
    fn from(open: Open) -> Self {
        Self::Open(open.into())
    }
}

/// Where there is no such message, each does nothing.
#[derive(Clone, Copy)]
pub enum QueueOp {
    /// Into the running turn.
    Steer(QueuePosition),
    /// It interrupts the running turn and starts at once.
    Promote(QueuePosition),
    Remove(QueuePosition),
    Move {
        from: i64,
        to: i64,
    },
}

#[derive(Clone, Copy)]
pub enum QueuePosition {
    /// A negative one counts from the tail.
    Index(i64),
    Ticket(u64),
}

/// A tool that the client runs.
pub struct HostTool {
    /// The name under which the client declared it.
    pub name: String,
    pub spec: ToolSpec,
    pub class: EffectClass,
}

pub enum Response {
    /// Allows only these hunks of a change.
    Hunks(Vec<String>),
    /// Allows the call, and from now on what this rule covers, for as long as the decision says.
    Rule(Decision, String),
    /// Denies the call, and interrupts its turn.
    Abort,
    /// For each question. None leaves it to the model.
    Answers(Option<Vec<Vec<String>>>),
    /// Of a host's tool.
    Result(Box<Outcome>),
    /// A file's text, or none if the client does not hold that file or has taken the new text.
    Text(Result<Option<String>, String>),
}

#[derive(Clone)]
#[non_exhaustive]
pub struct Open {
    pub settings: Arc<Settings>,
    pub source: Source,
    /// Go on under a new id, and leave the saved session as it is.
    pub fork: bool,
    /// Take the place of the session opened last, which must be idle, and keep its mode
    /// and settings.
    pub replace: bool,
    /// Applies unless the settings name a mode.
    pub default_mode: Mode,
    /// The client answers requests. If not, a call that needs approval is denied at once.
    pub answers: bool,
    pub(crate) capabilities: ClientCapabilities,
    /// The settings are read again for this project, and with these keys changed.
    pub(crate) project: Option<PathBuf>,
    pub(crate) changes: Vec<(&'static str, String)>,
    pub(crate) host_tools: Vec<Arc<HostTool>>,
    /// The client's own, beside those of the settings. See [`mcp::Server::of_client`].
    pub(crate) mcp_servers: Vec<mcp::Server>,
    /// Recorded at once, so that the session is saved before its first message.
    pub(crate) label: Option<SessionMetadata>,
    /// Any input plays this, and no model is asked.
    pub(crate) replay: Option<Recording>,
}

/// Where protocols differ in what their clients can do, or expect.
#[derive(Clone, Copy, Default)]
pub struct ClientCapabilities {
    pub questions: bool,
    pub plans: bool,
    pub goals: bool,
    /// Approvals list the hunks of a change.
    pub hunks: bool,
    /// A command's output and its errors are shown apart.
    pub separate_streams: bool,
    /// Each request to a model is described by its digests.
    pub provenance: bool,
    /// An opened session comes with its transcript.
    pub transcript: bool,
    /// A turn stops its subagents when the model is done, and does not wait for them.
    pub dismisses_agents: bool,
    /// An approval that is open at exit is asked again when the session is next opened.
    pub keeps_approvals: bool,
    /// A saved session goes on in its own project, with the mode and model of its label.
    pub restores: bool,
    /// But in the default mode, whatever its label says.
    pub resets_mode: bool,
    /// With the model, the system prompt and the lack of tools that its last turn had.
    pub restores_setup: bool,
    /// A compaction is followed by the history that it leaves.
    pub history: bool,
    /// The client is an editor: file tools get a file's text from it, and may put it there.
    pub reads_buffers: bool,
    pub writes_buffers: bool,
    /// A turn that waits for the client to read is interrupted if it reads nothing for this long.
    pub reader_timeout: Option<Duration>,
    /// After this long an unanswered approval or question counts as refused.
    pub timeout: Option<Duration>,
}

impl Open {
    /// A new session in which everything runs without asking.
    pub fn new(settings: Settings) -> Self {
        Self {
            settings: Arc::new(settings),
            source: Source::New,
            fork: false,
            replace: false,
            default_mode: Mode::FullAccess,
            answers: false,
            capabilities: ClientCapabilities::default(),
            project: None,
            changes: Vec::new(),
            host_tools: Vec::new(),
            mcp_servers: Vec::new(),
            label: None,
            replay: None,
        }
    }

    pub(crate) fn saved_id(&self) -> Option<&str> {
        if let Source::Saved(id) = &self.source { Some(id) } else { None }
    }
}

#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub enum Source {
    New,
    /// The project's most recent session.
    Latest,
    /// By its id, or the start of it.
    Saved(String),
}

pub enum ConfigChange {
    /// Reads the files again, after something else has changed them.
    Reload,
    /// Records whether the project's own files are trusted, and those of its repository's root.
    Trust { trusted: bool, whole_repository: bool },
    /// A model is `provider/id`, or an id that a provider lists. `save` makes it the user's default.
    Model { id: Option<String>, effort: Option<String>, save: bool },
    /// Gives a setting a value for this session.
    Set(&'static str, String),
    /// Saves a model that subagents may use, or with no note removes it.
    SubagentModel { id: String, note: Option<String> },
    /// Tries a key, saves it, and goes on with that provider.
    LogIn { provider: String, key: String },
    /// Saves a change to an MCP server's entry.
    Server { name: String, edit: mcp::Edit },
    /// Reads the files again, and starts this MCP server anew, or all of them.
    Reconnect(Option<String>),
}

/// What a client may ask of an extension.
pub enum ExtensionOp {
    /// Allows or denies a call that was put off while nobody attended.
    DecideAction {
        id: String,
        allow: bool,
    },
    SetGoal {
        objective: String,
        token_budget: Option<u64>,
    },
    /// None clears the goal.
    GoalStatus(Option<GoalStatus>),
    Pin(String),
    /// Starts a turn that carries the plan out.
    ApprovePlan {
        id: String,
        mode: Mode,
        notes: String,
    },
    /// Starts a turn that asks for a new one.
    RevisePlan {
        id: String,
        feedback: String,
    },
}

impl ExtensionOp {
    /// Returns the name of the extension that carries it out.
    pub(crate) fn extension(&self) -> &'static str {
        match self {
            Self::DecideAction { .. } => "deferred",
            Self::SetGoal { .. } | Self::GoalStatus(_) => "goals",
            Self::Pin(_) => "skills",
            Self::ApprovePlan { .. } | Self::RevisePlan { .. } => "plans",
        }
    }
}

/// Places are those of [`SessionHandle::places`].
#[derive(Clone, Copy, PartialEq)]
pub enum BranchOp {
    /// To just after an answer, or just before a message of the user's.
    Checkout(u64),
    /// The same, on a branch with a name.
    Fork(u64),
    Delete(u64),
    /// To just before a message, with the files as they were then.
    Rewind(u64),
    /// To an empty conversation.
    Clear,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Decision {
    Deny,
    AllowOnce,
    /// For the rest of the session: this very command, or any call of a tool other than the shell.
    AllowSession,
    /// For the rest of the session: this very command or path.
    AllowSame,
    /// For the rest of the session: any call of this tool.
    AllowTool,
    /// This very command or path, in this project from now on.
    AllowProject,
    /// This very command or path, everywhere from now on.
    AllowAlways,
}

/// Why a turn was interrupted.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Cause {
    User,
    /// A queued message took its place.
    Promotion,
    Shutdown,
    Signal(i32),
    Timeout,
    ClientGone,
    /// The client has stopped reading.
    Unread,
    /// The engine has failed by a bug of its own.
    InternalError,
}

/// A saved session to play again.
#[derive(Clone)]
pub struct Recording {
    pub store: Store,
    pub id: String,
    /// The calls that ran are run again, beside the conversation, which keeps the recorded results.
    pub execute: bool,
}
