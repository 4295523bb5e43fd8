//! What a client is told when it comes to a session, or to another place in one.

use super::say::Speaker;
use super::types::Out;
use super::{Serve, Then, cards, turn, views};
use crate::api::{BranchOp, BranchResult, Op, Opened, SessionState};
use crate::base::VERSION;
use crate::wire::Output;
use std::path::Path;

impl Serve {
    fn enter(&mut self, opened: &Opened) {
        (self.session, self.mode) = (Some(opened.id.clone()), opened.profile.mode);
        (self.status.state, self.turn) = ("ready".into(), turn::Display::default());
        let SessionState { goal, checklist, agents, .. } = &opened.standing;
        self.turn.has_goal = goal.is_some();
        (self.turn.has_checklist, self.turn.has_agents) =
            (!checklist.is_empty(), !agents.is_empty());
        self.turn.context = opened.context;
        self.adopt(&opened.profile);
    }

    pub(super) fn start_up(&mut self, opened: &Opened, out: &mut Output) {
        self.enter(opened);
        let (home, mut speaker) = (&self.settings.home, self.speaker(out));
        speaker.say(Out::Startup {
            version: VERSION,
            session_id: &opened.id,
            profile_dir: &home.config.as_deref().unwrap_or(Path::new("")).to_string_lossy(),
            config_path: &home.config_file().unwrap_or_default().to_string_lossy(),
            cwd: &self.settings.project.to_string_lossy(),
            model: &self.status.model,
            context_window: self.status.context_window,
        });
        speaker.say(Out::ModelStatus(&self.status));
        speaker.say(Out::CommandList { commands: &self.commands() });
        speaker.say(Out::ApprovalMode { mode: self.mode.name() });
        self.list_servers(speaker.out);
        speaker.say(Out::PendingMessages { messages: Vec::new() });
        speaker.agents(&opened.standing.agents);
        self.prompt_for_trust(out);
        let mut speaker = self.speaker(out);
        if !opened.transcript.turns.is_empty() {
            speaker.say(Out::Transcript { items: cards::transcript(&opened.transcript) });
        }
        show_standing(opened, &mut speaker);
        opened
            .profile
            .model
            .as_ref()
            .err()
            .into_iter()
            .chain(&opened.profile.notices)
            .for_each(|it| speaker.info(it));
        if let Some(task) = self.task.as_mut().map(std::mem::take) {
            out.commands.push(self.command((Op::Send(task), Then::StartUp)));
        }
    }

    pub(super) fn switched(&mut self, opened: &Opened, verb: &str, out: &mut Output) {
        let before = std::mem::take(&mut self.turn);
        self.enter(opened);
        let mut speaker = self.speaker(out);
        speaker.say(Out::Transcript { items: cards::transcript(&opened.transcript) });
        speaker.say(Out::PendingMessages { messages: Vec::new() });
        speaker.say(Out::ModelStatus(&self.status));
        speaker.context(opened.context);
        speaker.status(&format!("{verb} session {}", opened.id));
        if before.has_agents || !opened.standing.agents.is_empty() {
            speaker.agents(&opened.standing.agents);
        }
        if before.has_goal {
            speaker.goal(None);
        }
        if before.has_checklist {
            speaker.checklist(&[]);
        }
        show_standing(opened, &mut speaker);
    }

    pub(super) fn travelled(&mut self, travel: BranchOp, done: &BranchResult, out: &mut Output) {
        self.turn.context = done.context;
        let mut speaker = self.speaker(out);
        speaker.say(Out::Transcript { items: cards::transcript(&done.transcript) });
        match travel {
            BranchOp::Checkout(seq) => {
                done.undone.iter().for_each(|it| {
                    speaker.say(Out::FillInput { content: &it.shown(), files: &it.files })
                });
                speaker.status(&format!("checked out e{seq}"));
            }
            BranchOp::Fork(seq) | BranchOp::Delete(seq) => {
                views::show_places(&done.places, &mut speaker);
                speaker.status(&format!(
                    "{} e{seq}",
                    if travel == BranchOp::Fork(seq) { "forked at" } else { "deleted" }
                ));
            }
            BranchOp::Rewind(_) | BranchOp::Clear => speaker.info(&done.report),
        }
    }
}

/// What an earlier process left open.
fn show_standing(Opened { id, standing, profile, .. }: &Opened, speaker: &mut Speaker) {
    standing.goal.iter().for_each(|goal| speaker.goal(Some(goal)));
    if !standing.checklist.is_empty() {
        speaker.checklist(&standing.checklist);
    }
    let cwd = profile.settings.project.to_string_lossy();
    standing.deferred.iter().for_each(|action| speaker.deferred(action, id, &cwd));
}
