//! What a journal line can say. This is a stored format: within one `format` number a record
//! type or a field may be added, and none renamed or removed.

use super::views::path_change::{
    Leftover, OtherChanges, PathChange, PlannedCommit, SavedRepository, Seal,
};
use super::views::payloads::{AgentRun, Deferred, Goal, Plan, SessionMetadata, Step};
use super::views::payloads::{Compaction, DroppedContent, Example, Guards, Purpose};
use crate::base::json::Raw;
use crate::config::model::Model;
use crate::config::{Mode, Sandbox};
use crate::message::{Call, CallResult, FileChange, Media, Part, Reply, ToolSpec, UserMessage};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// The id of a call that `--check` makes begins with this.
pub const CHECK_ID: &str = "check-";

/// Every variant has named fields, which share the line with `seq`, `at`, `type` and `prev`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Session {
        format: u32,
        id: String,
        version: String,
        project: String,
        /// The session that started this one as a subagent.
        #[serde(skip_serializing_if = "Option::is_none")]
        parent: Option<String>,
        /// The address that is about to be asked for its models, if that is the session's first act.
        #[serde(skip_serializing_if = "Option::is_none")]
        provider: Option<String>,
    },
    /// The lines above were copied from session `from`; the lines below are `id`'s own.
    Fork {
        id: String,
        from: String,
    },
    /// A crash left half a line here. Its bytes are in the blob with this hash.
    Torn {
        sha256: String,
    },
    Settings(Box<RequestSettings>),
    /// These now hold for the calls below, in place of those in the last `settings`.
    Guards(Guards),
    /// They open each request, until anything before the conversation's end changes.
    Examples {
        exchanges: Vec<Example>,
    },
    User(UserMessage),
    /// The body of a request, exactly as sent.
    Request {
        sha256: String,
        bytes: usize,
        #[serde(skip_serializing_if = "Option::is_none")]
        purpose: Option<Purpose>,
    },
    Reply(Reply),
    /// A reply that is no part of the conversation: its request had a `purpose`, or it was refused,
    /// empty or unfinished.
    Aside(Reply),
    Compaction(Compaction),
    /// This is left out from here on, since the provider refused it or there is too much of it.
    Forget {
        what: DroppedContent,
        /// So many of the newest messages keep theirs.
        #[serde(skip_serializing_if = "Option::is_none")]
        keep: Option<usize>,
    },
    Note {
        text: String,
    },
    /// The call waits for an approval, and a later client can be asked again.
    Asked {
        call: String,
    },
    Permission {
        call: String,
        allowed: bool,
        by: DecidedBy,
        /// If a client answered, this account was behind it.
        #[serde(skip_serializing_if = "Option::is_none")]
        who: Option<String>,
        /// It had to be asked about for this reason.
        #[serde(skip_serializing_if = "Option::is_none")]
        asked: Option<String>,
        /// Only these hunks were allowed.
        #[serde(skip_serializing_if = "Option::is_none")]
        hunks: Option<Vec<String>>,
        /// The answer also allowed this for later calls.
        #[serde(skip_serializing_if = "Option::is_none")]
        grant: Option<LastingGrant>,
    },
    /// An effect that is no tool call, such as a hook, is about to take place. This is synced first.
    Effect {
        origin: String,
        what: RecordedEffect,
    },
    /// The approval mode was changed while the session was open.
    Mode {
        mode: Mode,
        by: DecidedBy,
    },
    /// This is synced before a call has any effect.
    Intent {
        call: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        files: Vec<FileChange>,
    },
    Result(CallResult),
    End {
        outcome: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<String>,
        /// The kind of the error.
        #[serde(skip_serializing_if = "Option::is_none")]
        fault: Option<String>,
        /// `run` exits with this code, unless an `exit` follows.
        #[serde(skip_serializing_if = "Option::is_none")]
        exit_code: Option<u8>,
    },
    /// Something failed after the turn's `end`, such as its commit.
    Exit {
        code: u8,
    },
    /// A command in the background was seen to do this since its result, or its last such record.
    Observed {
        job: i32,
        observed: Raw,
    },
    /// A job that the model took to be running no longer is.
    JobEnded {
        job: i32,
        #[serde(skip_serializing_if = "Option::is_none")]
        exit_code: Option<i32>,
    },
    /// A call that a client made, and its result. They are no part of the conversation.
    SideCall(Call),
    SideResult(CallResult),
    /// The conversation goes on from line `to`, on a new branch.
    Checkout {
        to: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        label: Option<String>,
    },
    /// This place and what follows from it are no longer shown in the tree.
    Prune {
        place: u64,
    },
    /// The conversation starts afresh.
    Clear {},
    /// Files are about to change `by` a subagent or a rewind. Their old bytes are in blobs.
    Touched {
        by: String,
        files: Vec<FileChange>,
    },
    Label(SessionMetadata),
    Goal {
        goal: Option<Goal>,
    },
    Checklist {
        steps: Vec<Step>,
    },
    Plan(Arc<Plan>),
    Pins {
        skills: Vec<String>,
    },
    Deferred(Arc<Deferred>),
    Decided {
        id: String,
        allowed: bool,
        by: DecidedBy,
        #[serde(skip_serializing_if = "Option::is_none")]
        who: Option<String>,
    },
    /// A subagent has started or ended.
    Agent(Box<AgentRun>),
    /// The project's files have been copied to the checkpoint with this name. If the turn is
    /// `atomic`, this is also the intent to put them back should it fail.
    Checkpoint {
        name: String,
        project: String,
        seal: Seal,
        atomic: bool,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        repositories: Vec<SavedRepository>,
    },
    /// All that differs from the checkpoint. With `snapshots`, the old bytes are in blobs.
    Changes {
        files: Vec<PathChange>,
        snapshots: bool,
        /// The list goes on in a later record.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        more: bool,
        #[serde(default, skip_serializing_if = "OtherChanges::is_empty")]
        other: OtherChanges,
        /// Commands made these edits. Keys are masked.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        diff: String,
    },
    Commit(PlannedCommit),
    /// The changes that began on line `since` were taken back, and are kept in `patch`.
    Undone {
        since: u64,
        by: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        patch: Option<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        not_restored: Vec<Leftover>,
        /// Some of those failed, and `undo` can try them again.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        unfinished: bool,
    },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RecordedEffect {
    Spawn {
        command: Vec<String>,
        folder: String,
    },
    /// The address has only its scheme, host and port, since the rest may hold a key.
    Fetch {
        address: String,
    },
    Restore {
        project: String,
        paths: Vec<String>,
    },
    Other {
        subject: String,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LastingGrant {
    /// This is `session`, `project` or `always`.
    pub lasts: String,
    /// The allow rules that it amounts to.
    pub covers: Vec<String>,
}

/// The settings in force. With the messages, they determine each request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RequestSettings {
    pub version: String,
    pub project: String,
    pub model: Model,
    pub mode: Mode,
    pub sandbox: Sandbox,
    /// Commands may reach these hosts, or with `*` any. Version 0.1.0 did not record this.
    pub network: Option<Vec<String>>,
    /// Each reads like `deny read(*.pem) (its source)`.
    pub rules: Vec<String>,
    /// Each reads like `event: command`.
    pub hooks: Vec<String>,
    pub prompt: Vec<Section>,
    pub tools: Vec<ToolSpec>,
    /// These facts, such as who runs the session, are for the record alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub facts: Option<Raw>,
}

/// A piece of the system prompt. `source` is a file's path or the name of a built-in piece.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Section {
    pub source: String,
    pub text: String,
}

/// Who or what decided on a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DecidedBy {
    Mode(Mode),
    /// The rule is as it was written, with its file or flag.
    Rule {
        rule: String,
        source: String,
    },
    /// A hook's command.
    Hook(String),
    /// The sandbox or the system's policy.
    Guard(String),
    /// An earlier "always" answer.
    Grant(String),
    Client(String),
    /// The call needed an approval that could not be had, for this reason.
    Nobody(String),
}

impl RequestSettings {
    pub fn system_prompt(&self) -> String {
        self.prompt.iter().map(|section| section.text.as_str()).collect::<Vec<_>>().join("\n\n")
    }
}

impl DecidedBy {
    /// Format 1 marks a deferred call by this opening of its reason.
    const DEFERRED: &str = "deferred as ";

    /// Returns the stored mark of the command of `--check`.
    pub(crate) fn check() -> Self {
        Self::Client("--check".into())
    }

    /// Names whoever was behind a client's answer. A pipe or a terminal is the account's own.
    pub(crate) fn who(&self) -> Option<String> {
        match self {
            Self::Client(client) if client == "web" => Some("a holder of the web token".into()),
            Self::Client(_) => Some(crate::sys::machine::account()),
            _ => None,
        }
    }

    pub(crate) fn deferral(action: &str) -> Self {
        Self::Nobody([Self::DEFERRED, action].concat())
    }

    pub(crate) fn is_deferral(&self) -> bool {
        matches!(self, Self::Nobody(reason) if reason.starts_with(Self::DEFERRED))
    }
}

impl Record {
    pub fn denial(call: &str, by: DecidedBy, asked: Option<String>) -> Self {
        let who = by.who();
        Self::Permission {
            call: call.into(),
            allowed: false,
            by,
            who,
            asked,
            hunks: None,
            grant: None,
        }
    }

    pub fn media(&self) -> Vec<&Media> {
        match self {
            Self::User(message) => message.parts.iter().filter_map(Part::media).collect(),
            Self::Result(result) | Self::SideResult(result) => {
                result.outcome.media.iter().collect()
            }
            _ => Vec::new(),
        }
    }
}
