//! What clients may ask that needs no open session. Each query is answered with
//! [`Answer::Queried`](super::Answer), and its comment names the [`QueryResult`](super::QueryResult).

use super::notes::{Kind, Note};
use crate::config::Settings;
use crate::journal::views::payloads::SessionMetadata;
use crate::journal::views::session_info::SessionInfo;
use crate::journal::views::transcript::Window;
use std::path::PathBuf;
use std::sync::Arc;

pub struct Query {
    pub context: Box<QueryContext>,
    pub kind: QueryKind,
}

/// What the client knows, and the disk does not.
pub struct QueryContext {
    pub settings: Arc<Settings>,
    /// If this is given, the settings' files are read again, with these keys changed.
    pub reload: Option<Vec<(&'static str, String)>>,
    /// The settings are read again for this project, which a client has named.
    pub project: Option<String>,
    /// The client's open sessions, some of which may have no journal.
    pub open: Vec<OpenSession>,
    /// A session that is labelled as deleted can still be named.
    pub finds_deleted: bool,
}

#[derive(Clone)]
pub struct OpenSession {
    /// The session as it was when it was opened, with the model that is in force.
    pub info: SessionInfo,
    pub is_running: bool,
}

pub enum QueryKind {
    /// Lists saved sessions, the most recently written first. Gives `Sessions`.
    ListSessions(SessionFilter),
    /// Reads a session by its whole id, and with a window its turns. Gives `Session`.
    ReadSession {
        id: String,
        window: Option<Window>,
        with_images: bool,
    },
    /// Records a label in the journal of a session that is not open. Gives `Done`. It locks that
    /// journal, so later commands for the session wait.
    LabelSession {
        id: String,
        label: Box<SessionMetadata>,
    },
    /// Sums the tokens of all saved sessions. Gives `DailyUsage`.
    DailyUsage,
    /// Lists the models of one provider or of all, with the settings that a saved session would
    /// have if one is named. Gives `Models`.
    ListModels {
        provider: Option<String>,
        session: Option<String>,
        refresh: Refresh,
    },
    /// Looks up a model's context window. Gives `Tokens`.
    ContextWindow {
        provider: String,
        model: String,
    },
    /// Describes the settings without their keys. Gives `Config`.
    DescribeConfig,
    /// Checks what a new session would start with. Gives `Start`.
    CheckStart {
        provider: Option<String>,
        model: Option<String>,
    },
    /// Saves a provider's key without trying it. Gives `Done`.
    SaveKey {
        provider: String,
        key: String,
        model: Option<String>,
    },
    /// Resolves the links in a folder's path. Gives `Folder`.
    ResolveFolder(PathBuf),
    Recent(RecentQuery),
    /// Finds the skills and custom commands. Gives `Skills`.
    ListSkills,
    /// Expands a custom command or a skill into its prompt. Gives `Text`.
    ExpandCommand {
        name: String,
        arguments: String,
    },
    /// Lists the installed plugins. Gives `Plugins`.
    ListPlugins,
    /// Installs, updates, removes, enables or disables a plugin. Gives `Text`, which says so.
    ChangePlugin {
        action: String,
        name: String,
    },
    Memory(Box<MemoryQuery>),
    /// Reads a session's whole conversation and its project's notes. Gives `Export`.
    ExportSession {
        id: String,
    },
    /// Saves a conversation as a new session. Gives `Text`, which is the session's id.
    ImportSession(Box<SessionImport>),
    /// Posts an exported session. Gives `Text`, which is the server's answer.
    UploadSession {
        url: String,
        key: Option<String>,
        json: Vec<u8>,
    },
    /// Fetches an exported session. Gives `Text`.
    DownloadSession {
        url: String,
        key: Option<String>,
    },
    /// Lists Claude Code's sessions. Gives `ClaudeSessions`.
    ListClaudeSessions {
        project: Option<PathBuf>,
        limit: usize,
    },
    /// Reads the latest part of one of Claude Code's sessions. Gives `Session`.
    ReadClaudeSession {
        id: String,
    },
}

pub struct SessionFilter {
    pub project: Option<PathBuf>,
    /// Lower-case words that must be in the title, or in what the user or the model has said.
    pub search: Option<String>,
    pub statuses: &'static [SessionStatus],
    pub content: SessionContent,
    /// Open sessions that have no journal come first.
    pub with_unsaved: bool,
    pub skip: usize,
    pub limit: usize,
}

/// Where several of these hold for a session, the last one counts.
#[derive(Clone, Copy, PartialEq)]
pub enum SessionStatus {
    Active,
    Interrupted,
    Archived,
    Deleted,
}

/// What a listed session must hold.
#[derive(Clone, Copy)]
pub enum SessionContent {
    Anything,
    /// A turn has begun in it. Choosing a model saves a session in which nothing has been said.
    Turn,
    /// It was started for a conversation, and not only to call tools.
    Conversation,
}

/// When a provider is first asked for its models. A failure leaves the known ones.
#[derive(Clone, Copy, PartialEq)]
pub enum Refresh {
    Never,
    /// It is asked if at most one of its models is known.
    IfSparse,
    Always,
}

/// What front-ends remember between runs.
pub enum RecentQuery {
    /// Gives `Texts`, with the mode that was last chosen if there is one.
    Mode,
    /// Gives `Done`.
    SetMode(&'static str),
    /// Gives `Texts`, oldest first.
    Prompts,
    /// Gives `Done`.
    AddPrompt(String),
}

/// In these, an empty list of kinds means every kind.
pub enum MemoryQuery {
    /// Gives `Notes`, the latest first.
    List(Vec<Kind>),
    /// Gives `Notes`, with one or none.
    Get(String, Kind),
    /// Gives `Done`.
    Save(Note),
    /// Gives `Deleted`.
    Delete(String, Kind),
    /// Gives `Notes`, the best match first.
    Recall { words: String, kinds: Vec<Kind>, limit: usize },
    /// Gives `Text`, which is the notes as a model gets them: whole, or a line each.
    Prompt { kinds: Vec<Kind>, limit: usize, whole: bool },
    /// Gives `MemoryStats`.
    Stats,
}

/// An import chooses no folder, model or mode, and replaces no note.
pub struct SessionImport {
    pub title: Option<String>,
    pub messages: Vec<ImportedMessage>,
    pub notes: Vec<Note>,
}

pub struct ImportedMessage {
    pub is_user: bool,
    pub text: String,
}

impl Query {
    /// Makes a query that takes `settings` as they are.
    pub fn new(settings: &Arc<Settings>, kind: QueryKind) -> Self {
        QueryContext::new(settings).query(kind)
    }
}

impl QueryContext {
    pub fn new(settings: &Arc<Settings>) -> Self {
        let settings = settings.clone();
        Self { settings, reload: None, project: None, open: Vec::new(), finds_deleted: false }
    }

    pub fn query(self, kind: QueryKind) -> Query {
        Query { context: self.into(), kind }
    }
}

/// The default filter lists every session that is not deleted.
impl Default for SessionFilter {
    fn default() -> Self {
        Self {
            project: None,
            search: None,
            statuses: &[SessionStatus::Active, SessionStatus::Interrupted, SessionStatus::Archived],
            content: SessionContent::Anything,
            with_unsaved: false,
            skip: 0,
            limit: usize::MAX,
        }
    }
}

impl SessionStatus {
    pub fn of(session: &SessionInfo) -> Self {
        match session.label {
            SessionMetadata { deleted: Some(true), .. } => Self::Deleted,
            SessionMetadata { archived: Some(true), .. } => Self::Archived,
            _ if session.unfinished => Self::Interrupted,
            _ => Self::Active,
        }
    }
}
