//! An open session as a client knows it from the engine's events.
// Each protocol reads only a part of this, and a build may leave protocols out.
#![allow(dead_code)]

use crate::api::{ContextUsage, Kind, Opened, Profile, Request, SessionId, Waiting};
use crate::config::Mode;
use crate::config::model::Model;
use crate::config::trust::Trust;
use std::sync::Arc;

pub struct LiveSession {
    pub id: SessionId,
    /// The profile that the engine gave last. Its `mode` may be out of date, unlike the one here.
    pub profile: Profile,
    pub mode: Mode,
    /// The ticket of the input that started the running turn.
    pub running: Option<u64>,
    pub queue: Vec<Waiting>,
    /// The approvals, questions and other requests that wait for a client, oldest first.
    pub requests: Vec<Arc<Request>>,
    pub context: ContextUsage,
    /// The size of the model's context window, which a turn may learn from the provider.
    pub window: Option<u64>,
    /// The size at which the context is compacted.
    pub context_limit: Option<u64>,
    /// Whether the session is on disk and can be resumed.
    pub is_saved: bool,
}

impl LiveSession {
    pub fn new(opened: &Opened) -> Self {
        let model = opened.profile.model.as_ref().ok();
        Self {
            id: opened.id.clone(),
            profile: opened.profile.clone(),
            mode: opened.profile.mode,
            running: None,
            queue: Vec::new(),
            requests: Vec::new(),
            context: opened.context,
            window: model.and_then(|model| model.context_window),
            context_limit: model.and_then(Model::context_limit),
            is_saved: opened.saved,
        }
    }

    pub fn model(&self) -> Option<&Model> {
        self.profile.model.as_ref().ok()
    }

    /// Says whether the user has yet to decide on trusting the project's own files.
    pub fn awaits_trust(&self) -> bool {
        matches!(self.profile.settings.trust, Trust::Undecided | Trust::Lapsed)
    }

    /// Takes on the profile that answers a change of settings.
    pub fn set_profile(&mut self, profile: Profile) {
        self.profile = profile;
        self.window = self.model().and_then(|model| model.context_window);
        self.context_limit = self.model().and_then(Model::context_limit);
    }

    /// Follows one event of this session.
    pub fn apply(&mut self, kind: &Kind) {
        match kind {
            Kind::ModeChanged(mode) => self.mode = *mode,
            Kind::QueueChanged { waiting, .. } => self.queue.clone_from(waiting),
            Kind::Asked(request) => self.requests.push(request.clone()),
            Kind::Settled { request, .. } => self.requests.retain(|it| it.number != request.number),
            Kind::TurnStarted { ticket, .. } => self.running = Some(*ticket),
            Kind::Replied(replied) => {
                self.context = replied.context;
                if let Some((window, limit)) = replied.window {
                    self.window = Some(window);
                    self.context_limit = Some(limit);
                }
            }
            Kind::TurnEnded(summary) => {
                self.running = None;
                self.context = summary.context;
                self.is_saved |= summary.journal.is_some();
            }
            _ => {}
        }
    }
}
