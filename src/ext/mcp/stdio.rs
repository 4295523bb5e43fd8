//! Runs a server as a supervised process, with a message on each line. Its input has a thread of
//! its own, so a server that stops reading holds up no caller.

use super::lines::Splitter;
use super::pending::{Failure, MAX_MESSAGE_BYTES, PendingRequests};
use crate::base::cancel::Cancel;
use crate::base::text::{printable, tail};
use crate::base::{lock, spawn};
use crate::config::mcp::Server;
use crate::gate::effect::Program;
use crate::gate::effect::process::{self, Step, Stopper, Supervised};
use crate::gate::{Effect, Gate, Origin};
use crate::tools::output::keep_last;
use crossbeam_channel::{Receiver, Sender, bounded, select};
use std::ffi::OsString;
use std::io::{PipeWriter, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// A server gets this long to exit by itself, once its input is closed.
const GRACE: Duration = Duration::from_millis(300);
const LOG_BYTES: usize = 2000;
const LOG_LINES: usize = 10;

pub struct Process {
    board: Arc<PendingRequests>,
    unsent: Mutex<Vec<u8>>,
    wake: Sender<()>,
    /// The log keeps the end of the server's standard error, and of output that was no message.
    log: Mutex<Vec<u8>>,
    stopper: Stopper,
    gone: Cancel,
}

impl Process {
    pub fn start(
        server: &Server,
        gate: &Gate,
        board: Arc<PendingRequests>,
    ) -> Result<Arc<Self>, String> {
        let mut environment = gate.secrets.child_environment();
        for (name, value) in &server.env {
            process::set_variable(&mut environment, name, value.as_ref());
        }
        let program = Program {
            command: [&server.target].into_iter().chain(&server.args).map(OsString::from).collect(),
            unexpanded: Some(server.shown.clone()),
            folder: crate::config::paths::folder(&gate.settings.project.join(&server.cwd))?,
            environment,
        };
        let permit = gate.authorize(Origin::Operator("mcp"), Effect::Spawn(program))?;
        let started = std::io::pipe()
            .and_then(|(stdin, feed)| Ok((process::start(permit, stdin.into())?, feed)));
        let (child, feed) = started.map_err(|error| format!("cannot start it: {error}"))?;
        let ((wake, rung), (unsent, log, gone)) = (bounded(1), Default::default());
        let process = Arc::new(Self { board, unsent, wake, log, stopper: child.stopper(), gone });
        let reader = process.clone();
        let writer = process.clone();
        spawn("mcp reader", move || reader.read(child))?;
        spawn("mcp writer", move || writer.write(feed, &rung)).inspect_err(|_| process.close())?;
        Ok(process)
    }

    pub fn send(&self, message: &[u8]) -> Result<(), String> {
        let mut unsent = lock(&self.unsent);
        if unsent.len() > MAX_MESSAGE_BYTES {
            return Err("it has stopped reading its input".into());
        }
        unsent.extend_from_slice(message);
        unsent.push(b'\n');
        let _ = self.wake.try_send(());
        Ok(())
    }

    fn write(&self, mut feed: PipeWriter, wake: &Receiver<()>) {
        loop {
            let is_last = select! {
                recv(wake) -> _ => false,
                recv(self.board.ended.closed()) -> _ => true,
            };
            let bytes = std::mem::take(&mut *lock(&self.unsent));
            if feed.write_all(&bytes).is_err() || is_last {
                return;
            }
        }
    }

    fn read(&self, mut child: Supervised) {
        let mut lines = Splitter::new(MAX_MESSAGE_BYTES);
        let how = loop {
            match child.next(None) {
                Step::Output(0, bytes) => lines.feed(bytes, &mut |line| self.take(line)),
                Step::Output(_, bytes) => keep_last(&mut lock(&self.log), bytes, LOG_BYTES),
                Step::Exited { code, .. } => break format!("it exited with code {code}"),
                Step::Gone | Step::Report(_) | Step::TimeUp => break "it is not running".into(),
            }
        };
        lines.feed(b"\n", &mut |line| self.take(line));
        self.board.end((how + &self.last_words()).into());
        drop(child);
        self.gone.cancel();
    }

    fn take(&self, line: Result<&[u8], Option<u64>>) {
        match line {
            Err(id) => self.board.settle(id, Err(Failure::too_large())),
            Ok(line) => {
                let text = String::from_utf8_lossy(line);
                let text = text.trim_start_matches('\u{FEFF}').trim();
                if !text.is_empty() && !self.board.receive(text, &mut |reply| _ = self.send(&reply))
                {
                    let noted = format!("(stdout) {}\n", tail(text, LOG_BYTES / 4));
                    keep_last(&mut lock(&self.log), noted.as_bytes(), LOG_BYTES);
                }
            }
        }
    }

    /// Returns the log's last lines, to be appended to the cause of a failure.
    pub fn last_words(&self) -> String {
        let log = printable(&String::from_utf8_lossy(&lock(&self.log)));
        let mut lines: Vec<_> = log.lines().filter(|line| !line.trim().is_empty()).collect();
        // A line whose start was dropped could hold half a secret, which masking would miss.
        let whole = usize::from(log.len() >= LOG_BYTES && lines.len() > 1);
        lines.drain(..lines.len().saturating_sub(LOG_LINES).max(whole));
        if lines.is_empty() {
            String::new()
        } else {
            format!(". Its last lines:\n{}", lines.join("\n"))
        }
    }

    /// Returns once the process has stopped. The pending requests must have been ended first, which
    /// closes its input.
    pub fn close(&self) {
        let _ = self.gone.closed().recv_timeout(GRACE);
        self.stopper.stop();
        let _ = self.gone.closed().recv();
    }
}
