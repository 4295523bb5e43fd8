//! Runs the agent loop on a recording. What came from outside (messages, replies, results, and the
//! decisions to compact) is read from a journal. The loop builds each request, which must be the
//! recorded one.

mod player;

use crate::agent::context::TurnContext;
use crate::agent::conversation::Conversation;
use crate::agent::extension::{Extension, OpenResult, Opening, TurnResult};
use crate::agent::handle::AgentHandle;
use crate::api::{Ending, Fault, Kind, Profile, Recording, Summary};
use crate::base::text::count;
use crate::journal::Journal;
use crate::journal::record::{Record, RequestSettings};
use crate::journal::views::cursor::Cursor;
use player::Player;
use std::sync::Arc;

struct Replay {
    recording: Recording,
    /// The settings of the first recorded turn.
    first: Option<Box<RequestSettings>>,
}

pub fn open(opening: &mut Opening) -> OpenResult {
    let Some(recording) = opening.request.replay.clone() else { return Ok(None) };
    let mut cursor = Cursor::open(&recording.store, &recording.id)?;
    let first = loop {
        match cursor.take()? {
            Some(Record::Settings(settings)) => break Some(settings),
            Some(_) => {}
            None => break None,
        }
    };
    Ok(Some(Arc::new(Replay { recording, first })))
}

impl Extension for Replay {
    fn describe(&self, profile: &mut Profile) {
        profile.model = Err("the journal holds no turn to replay".into());
        if let Some(settings) = &self.first {
            profile.model = Ok(settings.model.clone());
            profile.tools.clone_from(&settings.tools);
        }
    }

    /// Plays every turn. The summary covers them all, and has the ending of the last.
    fn play(&self, agent: &AgentHandle, summary: &mut Summary) -> Option<Ending> {
        let mut conversation = Conversation::new(Journal::ephemeral(), Arc::default());
        let mut turn = TurnContext::new(&mut conversation, agent);
        turn.choose_tools(None);
        let ending = self.play_all(&mut turn).unwrap_or_else(|ending| ending);
        *summary = turn.summary;
        Some(ending)
    }
}

impl Replay {
    fn play_all(&self, turn: &mut TurnContext) -> TurnResult<Ending> {
        let mut player = Player::new(self.recording.clone())?;
        let mut ending = player.play_turn(turn)?;
        while player.cue(turn)?.is_some() {
            turn.emit(Kind::Notice("replaying the next turn".into()));
            ending = player.play_turn(turn)?;
        }
        if player.differences > 0 {
            let problem =
                format!("{} differed from the recording", count(player.differences, "result"));
            return Err(Ending::Failed(Fault::Diverged, problem));
        }
        Ok(ending)
    }
}
