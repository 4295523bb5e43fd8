//! The one engine behind every protocol: commands in, events out. It never knows which protocol
//! is in use; where protocols differ, the difference arrives as a value in a command.

mod dispatcher;
pub mod service;
pub mod table;
#[cfg(test)]
mod tests;

use crate::agent::link::EngineLink;
use crate::api::{Cause, Command, Event};
use crate::base::spawn;
use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use dispatcher::state::{Dispatcher, DispatcherMsg};
use std::sync::Arc;
use table::EngineTable;

/// A handle on a running engine. Clones share it.
#[derive(Clone)]
pub struct Engine {
    commands: Sender<Command>,
    messages: Sender<DispatcherMsg>,
    link: Arc<EngineLink>,
    stopped: Receiver<()>,
}

impl Engine {
    pub fn start() -> Result<Self, String> {
        Self::start_with(&table::FULL)
    }

    pub(crate) fn start_with(table: &'static EngineTable) -> Result<Self, String> {
        let (commands, command_queue) = bounded(1);
        // Messages are bounded by their senders: each worker or job has at most a few in flight.
        let (messages, message_queue) = unbounded();
        let (running, stopped) = bounded(0);
        let dispatcher = Dispatcher::new(table, messages.clone());
        let link = dispatcher.link.clone();
        spawn("dispatcher", move || {
            let _running = running;
            dispatcher::run(dispatcher, &command_queue, &message_queue);
        })?;
        Ok(Self { commands, messages, link, stopped })
    }

    /// Hands a command over. Every command gets one [`crate::Kind::Answered`], unless the engine
    /// has stopped.
    pub fn send(&self, command: Command) {
        let _ = self.commands.send(command);
    }

    /// Waits for events, and returns all that there are. The last one is [`crate::Kind::Stopped`],
    /// which every later call returns again. Turns go no faster than their events are taken.
    pub fn events(&self) -> Vec<Event> {
        self.link.outbox.take()
    }

    /// Interrupts every turn and stops the engine, ahead of any waiting command.
    pub fn stop(&self, cause: Cause) {
        let _ = self.messages.send(DispatcherMsg::Stop(cause));
    }

    /// Waits while even the room kept for answers is full, so that a client which sends without
    /// reading cannot make the queue grow.
    pub(crate) fn wait_for_room(&self) {
        self.link.outbox.wait_for_reserve();
    }

    /// Says that the client is still reading, however slowly.
    pub(crate) fn note_reading(&self) {
        self.link.outbox.note_reading();
    }

    /// Says whether a turn may still have to put files back, so that an exit must wait longer.
    pub(crate) fn is_exit_guarded(&self) -> bool {
        self.link.is_exit_guarded()
    }

    /// Returns a channel that disconnects once every journal is closed and every process has ended.
    pub(crate) fn stopped(&self) -> &Receiver<()> {
        &self.stopped
    }
}
