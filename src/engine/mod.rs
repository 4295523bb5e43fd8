//! The one engine behind every protocol: commands in, events out. It never knows which protocol
//! is in use; where protocols differ, the difference arrives as a value in a command.

pub mod amend;
pub mod ask;
pub mod budget;
pub mod buffers;
pub mod service;

pub mod calls;
pub mod changes;
pub mod coaching;
pub mod compaction;
pub mod configure;
pub mod dispatcher;
pub mod drafting;
pub mod gate;
pub mod goal;
pub mod hearing;
pub mod hooks;
pub mod link;
pub mod manifest;
pub mod masking;
pub mod mcp;
pub mod memory;
pub mod opening;
pub mod orders;
pub mod outbox;
pub mod plugins;
pub mod queue;
pub mod repeats;
pub mod replay;
pub mod requests;
pub mod review;
pub mod sending;
pub mod session;
pub mod setup;
pub mod side;
pub mod signing;
pub mod team;
pub mod tracking;
pub mod travel;
pub mod turn;
pub mod undo;

use crate::api::{Cause, Command, Event};
use crate::base::spawn;
pub(crate) use ask::request_body;
use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use dispatcher::{Dispatcher, Note};
pub(crate) use opening::store;
use outbox::Outbox;
use std::sync::Arc;

/// A handle on a running engine. Clones share it.
#[derive(Clone)]
pub struct Engine {
    commands: Sender<Command>,
    notes: Sender<Note>,
    outbox: Arc<Outbox>,
    stopped: Receiver<()>,
}

impl Engine {
    pub fn start() -> Result<Self, String> {
        // Notes are bounded by their senders: each worker or job has at most a few in flight.
        let ((commands, command_queue), (notes, note_queue)) = (bounded(1), unbounded());
        let (running, stopped) = bounded(0);
        let outbox = Arc::new(Outbox::default());
        let dispatcher = Dispatcher::new(outbox.clone(), notes.clone());
        spawn("dispatcher", move || {
            let _running = running;
            dispatcher.run(&command_queue, &note_queue);
        })?;
        Ok(Self { commands, notes, outbox, stopped })
    }

    /// Hands a command over. Every command gets one [`event::Kind::Answered`], unless the engine
    /// has stopped.
    pub fn send(&self, command: Command) {
        let _ = self.commands.send(command);
    }

    /// Waits for events, and returns all that there are. The last one ever is
    /// [`event::Kind::Stopped`]. Turns go no faster than their events are taken.
    pub fn events(&self) -> Vec<Event> {
        self.outbox.take()
    }

    /// Interrupts every turn and stops the engine, ahead of any waiting command.
    pub fn stop(&self, cause: Cause) {
        let _ = self.notes.send(Note::Stop(cause));
    }

    /// Waits while even the room kept for answers is full, so that a client which sends without
    /// reading cannot make the queue grow.
    pub(crate) fn wait_for_room(&self) {
        self.outbox.wait_for_reserve();
    }

    /// Says that the client is still reading, however slowly.
    pub(crate) fn note_reading(&self) {
        self.outbox.note_reading();
    }

    /// Disconnects once every journal is closed and every process has ended.
    pub(crate) fn stopped(&self) -> &Receiver<()> {
        &self.stopped
    }
}
