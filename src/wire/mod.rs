//! The protocols. Each is a translation between its own lines and the engine's commands and
//! events: values in, values out, and no behaviour of its own. `stdio` drives any of them.

#[cfg(feature = "acp")]
pub mod acp;
#[cfg(feature = "ipc")]
pub mod freecode;
pub mod jan;
#[cfg(any(
    feature = "acp",
    feature = "app-server",
    feature = "ipc",
    feature = "mcp-serve",
    feature = "rpc"
))]
mod jsonrpc;
pub mod jucode;
#[cfg(feature = "mcp-serve")]
pub mod mcp;
#[cfg(feature = "app-server")]
pub mod mendcode;
mod params;
#[cfg(test)]
mod properties;
#[cfg(test)]
mod schemas;
pub mod text;
pub mod transport;

use crate::api::{Answer, Command, CommandError, Event, Op, Opened};
use crate::base::json;
use crate::base::text::printable;
use crate::frontend::Awaiting;
use serde::Serialize;
use transport::lines::{self, BadLine};

/// How a protocol takes its lines. Every JSON-RPC endpoint does so in the same way.
pub trait LineInput {
    /// A line can only lead to commands. Even an error goes through the engine, as a ping, so
    /// that it keeps its place among the events.
    fn line(&mut self, line: Result<&str, BadLine>, commands: &mut Vec<Command>);

    /// For a protocol that quotes a line which could not be read. `start` is what was kept of it.
    fn bad_line(&mut self, why: BadLine, _start: &[u8], commands: &mut Vec<Command>) {
        self.line(Err(why), commands);
    }
}

pub trait Protocol: LineInput + Send {
    /// What the journal calls its client. Answers go to the protocol that has this name.
    fn name(&self) -> &'static str;

    fn start(&mut self, _: &mut Output) {}

    /// Standard input is left alone until this is first true.
    fn reads_input(&self) -> bool {
        true
    }

    fn input_closed(&mut self, commands: &mut Vec<Command>) {
        commands.push(Command::new(0, Op::Shutdown));
    }

    /// The most bytes in one write. Only small ones tell a slow client from one that has stopped.
    fn write_size(&self) -> usize {
        usize::MAX
    }

    fn answer(&mut self, tag: u64, result: Result<Answer, CommandError>, out: &mut Output);

    /// Every event but answers, also of sessions that another protocol has opened.
    fn event(&mut self, event: &Event, out: &mut Output);

    /// Another protocol on the same engine has opened a session.
    fn overhear(&mut self, _: &Opened) {}

    /// Asked once the engine has stopped.
    fn exit_code(&self) -> u8 {
        0
    }
}

#[derive(Default)]
pub struct Output {
    pub stdout: Vec<u8>,
    /// For people.
    pub stderr: String,
    pub commands: Vec<Command>,
}

impl Output {
    /// Writes a warning for a person who reads the host's log.
    #[allow(dead_code, reason = "a build may leave out every protocol that warns")]
    pub fn warn(&mut self, text: &str) {
        self.stderr += &format!("treadle: {}\n", printable(text));
    }

    /// Writes one JSON line.
    pub fn line(&mut self, value: &impl Serialize) {
        self.line_with(&mut |out| json::write(out, value));
    }

    pub fn line_with(&mut self, write: &mut dyn FnMut(&mut Vec<u8>)) {
        let start = self.stdout.len();
        write(&mut self.stdout);
        lines::escape_separators(&mut self.stdout, start);
        self.stdout.push(b'\n');
    }
}
