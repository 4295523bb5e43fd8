//! What queries are answered with. Secrets are masked in all of it.

use super::notes::{Note, Stats};
use super::skills::Skill;
use crate::config::Mode;
use crate::config::catalog::ModelInfo;
use crate::config::model::Model;
use crate::journal::views::session_info::SessionInfo;
use crate::journal::views::transcript::{Entry, Transcript};
use crate::message::Usage;
use std::path::PathBuf;

pub enum QueryResult {
    Done,
    Sessions(Vec<SessionInfo>),
    Session(SavedSession),
    /// Each local date comes with its sum, oldest first.
    DailyUsage(Vec<(String, Usage)>),
    Models(KnownModels),
    Tokens(Option<u64>),
    Config(ConfigSummary),
    /// The model is `provider/id` if the client chose one.
    Start {
        project: PathBuf,
        model: Option<String>,
    },
    Folder(PathBuf),
    Text(String),
    Texts(Vec<String>),
    Skills(Vec<Skill>),
    /// Each plugin is described in one line.
    Plugins(Vec<String>),
    Notes(Vec<Note>),
    /// The flag says whether there was such a note.
    Deleted(bool),
    MemoryStats(Stats),
    Export(SessionExport),
    /// Each session comes with its file.
    ClaudeSessions(Vec<(SessionInfo, PathBuf)>),
}

#[derive(Default)]
pub struct SavedSession {
    pub info: SessionInfo,
    pub transcript: Transcript,
    /// The `seq` of each record that ends a turn, on any branch.
    pub turn_ends: Vec<u64>,
}

pub struct KnownModels {
    /// Each provider's name comes with its models.
    pub providers: Vec<(String, Vec<ModelInfo>)>,
    pub in_force: Option<Model>,
    pub effort: Option<&'static str>,
}

pub struct ConfigSummary {
    pub project: PathBuf,
    /// The mode of a session that asks before it acts, unless the settings name another.
    pub mode: Mode,
    /// The mode that a front-end last remembered, in its own word for it.
    pub recent_mode: Option<String>,
    pub in_force: Option<Model>,
    /// The presets come first, then the user's own providers.
    pub endpoints: Vec<EndpointSummary>,
    /// The providers that the user has set up.
    pub providers: Vec<ProviderSummary>,
}

pub struct EndpointSummary {
    pub provider: String,
    pub base_url: String,
    pub has_key: bool,
}

pub struct ProviderSummary {
    pub name: String,
    pub has_key: bool,
    pub model: Option<String>,
}

pub struct SessionExport {
    pub info: SessionInfo,
    /// The user's messages and the replies on the active branch, since the last reset.
    pub entries: Vec<Entry>,
    pub notes: Vec<Note>,
}
