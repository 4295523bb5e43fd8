//! A protocol on standard input and output: a reader thread, a writer thread, and the main
//! thread, which waits on neither pipe and so can always act on a signal. Protocols that listen
//! on a socket share the engine and the writer, and must never make that wait.

use super::lines::{Lines, MAX_LINE_BYTES};
use crate::api::{Answer, Cause, Command, Event, Kind};
use crate::base::{lock, spawn};
use crate::engine::Engine;
use crate::engine::table::EngineTable;
use crate::sys::io::Standard;
use crate::sys::signal::on_termination;
use crate::wire::{Output, Protocol};
use crossbeam_channel::{Receiver, Sender, after, bounded, never, select};
use std::io::{BufReader, ErrorKind, Write};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

/// This is longer than the supervisor takes to give up on a process.
pub const STOP_GRACE: Duration = Duration::from_secs(3);
const ROLLBACK_GRACE: Duration = Duration::from_secs(600);
/// A client that does not read may hold up an exit for this long.
const DRAIN_GRACE: Duration = Duration::from_millis(500);

pub type SharedProtocol = Arc<Mutex<dyn Protocol>>;

/// A protocol whose input comes from elsewhere.
pub struct Listener {
    pub protocol: SharedProtocol,
    /// Starts the threads that feed it, which hand their commands to [`send`].
    pub start: Box<dyn FnOnce(Engine) -> Result<(), String>>,
}

pub struct ServeOptions {
    pub engine: &'static EngineTable,
    /// The whole run may take this long.
    pub timeout: Option<Duration>,
    /// The last events may wait this long for a client, once the engine has stopped.
    pub linger: Option<Duration>,
}

impl ServeOptions {
    pub fn lingering(self, seconds: u64) -> Self {
        Self { linger: Some(Duration::from_secs(seconds)), ..self }
    }

    /// Serves until the engine stops, and returns the exit code.
    pub fn serve(&self, protocol: impl Protocol + 'static) -> Result<u8, String> {
        serve_with(Some(Arc::new(Mutex::new(protocol))), None, self)
    }
}

/// Both see every event, and each gets the answers to its own commands. The exit code is the
/// first one's.
pub fn serve_with(
    piped: Option<SharedProtocol>,
    listener: Option<Listener>,
    options: &ServeOptions,
) -> Result<u8, String> {
    let (alarm, alarms) = bounded(4);
    let signalled = alarm.clone();
    on_termination(move |signal| _ = signalled.try_send(Cause::Signal(signal)))?;
    let listening = listener.as_ref().map(|it| it.protocol.clone());
    let protocols: Vec<_> = piped.iter().cloned().chain(listening).collect();
    let mut writer =
        Writer { out: Output::default(), alarm: alarm.clone(), failure: Arc::default() };
    let failure = writer.failure.clone();
    let first_commands: Vec<_> = protocols.iter().map(|it| writer.greet(it)).collect();
    let engine = Engine::start_with(options.engine)?;
    for (protocol, mut commands) in protocols.iter().zip(first_commands) {
        send(protocol, &engine, &mut commands);
    }
    if let Some(listener) = listener {
        (listener.start)(engine.clone())?;
    }

    let (writing, written) = bounded::<()>(0);
    let shared = piped.clone();
    let handle = engine.clone();
    let first = protocols.first().cloned();
    spawn("writer", move || {
        let _writing = writing;
        writer.run(shared, &protocols, &handle);
    })?;

    // Otherwise a host that has gone would be noticed only at the next write.
    if piped.is_some() {
        spawn("hangup", move || {
            Standard::OUT.wait_closed();
            let _ = alarm.try_send(Cause::ClientGone);
        })?;
    }

    let deadline = options.timeout.map_or_else(never, after);
    let wait = |done: &Receiver<()>, limit: Option<Duration>| {
        select! {
            recv(done) -> _ => None,
            recv(limit.map_or_else(never, after)) -> _ => None,
            recv(alarms) -> cause => cause.ok(),
            recv(deadline) -> _ => Some(Cause::Timeout),
        }
    };
    let cause = wait(engine.stopped(), None).or_else(|| wait(&written, options.linger));
    if let Some(cause) = cause {
        engine.stop(cause);
        let grace = if engine.is_exit_guarded() { ROLLBACK_GRACE } else { STOP_GRACE };
        // A second signal means "now". The supervisors clean up in any case.
        if !matches!(wait(engine.stopped(), Some(grace)), Some(Cause::Signal(_))) {
            let _ = written.recv_timeout(DRAIN_GRACE);
        }
    }
    if let Some(failure) = failure.get() {
        return Err(failure.clone());
    }
    Ok(match cause {
        Some(Cause::Signal(number)) => 128 + number as u8,
        Some(Cause::Timeout) => 124,
        _ => first.map_or(0, |protocol| lock(&protocol).exit_code()),
    })
}

fn read(protocol: &SharedProtocol, engine: &Engine) {
    let mut lines = Lines::new(BufReader::with_capacity(16 << 10, Standard::IN), MAX_LINE_BYTES);
    let mut commands = Vec::new();
    while let Some(line) = lines.next_line() {
        match line {
            Ok(_) => lock(protocol).line(line, &mut commands),
            Err(why) => lock(protocol).bad_line(why, lines.kept(), &mut commands),
        }
        send(protocol, engine, &mut commands);
        engine.wait_for_room();
    }
    lock(protocol).input_closed(&mut commands);
    send(protocol, engine, &mut commands);
}

pub fn send(protocol: &SharedProtocol, engine: &Engine, commands: &mut Vec<Command>) {
    for command in commands.drain(..) {
        let client = lock(protocol).name();
        engine.send(Command { client, ..command });
    }
}

struct Writer {
    out: Output,
    alarm: Sender<Cause>,
    /// This says why events were lost, unless the reader just went away.
    failure: Arc<OnceLock<String>>,
}

impl Writer {
    /// A first line does not wait for the threads to start, unless writing it could block.
    fn greet(&mut self, protocol: &SharedProtocol) -> Vec<Command> {
        lock(protocol).start(&mut self.out);
        let line = &mut self.out.stdout;
        if !line.is_empty() && Standard::OUT.has_room_for(line.len()) {
            let written = { Standard::OUT }.write(line).unwrap_or(0);
            line.drain(..written);
        }
        std::mem::take(&mut self.out.commands)
    }

    fn run(
        &mut self,
        mut unread: Option<SharedProtocol>,
        protocols: &[SharedProtocol],
        engine: &Engine,
    ) {
        let size = unread.as_ref().map_or(usize::MAX, |it| lock(it).write_size());
        self.flush(engine, size);
        let mut stopped = false;
        while !stopped {
            if let Some(shared) = unread.take_if(|it| lock(it).reads_input()) {
                let handle = engine.clone();
                if spawn("reader", move || read(&shared, &handle)).is_err() {
                    engine.stop(Cause::ClientGone);
                }
            }
            for event in engine.events() {
                stopped |= matches!(event.kind, Kind::Stopped(_));
                if matches!(event.kind, Kind::Stopped(Cause::InternalError)) {
                    let _ = self.failure.set("stopped by an internal error".into());
                }
                self.deliver(event, protocols, engine);
                // On a terminal the two streams must appear in the order of their events.
                if !self.out.stderr.is_empty() || self.out.stdout.len() >= 64 << 10 {
                    self.flush(engine, size);
                }
            }
            self.flush(engine, size);
        }
    }

    fn deliver(&mut self, event: Event, protocols: &[SharedProtocol], engine: &Engine) {
        let Kind::Answered { client, tag, result } = event.kind else {
            for protocol in protocols {
                lock(protocol).event(&event, &mut self.out);
                send(protocol, engine, &mut self.out.commands);
            }
            return;
        };
        let has_asked = |protocol: &&SharedProtocol| lock(protocol).name() == client;
        if let Ok(Answer::Opened(opened)) = &result {
            for other in protocols.iter().filter(|it| !has_asked(it)) {
                lock(other).overhear(opened);
            }
        }
        if let Some(protocol) = protocols.iter().find(has_asked) {
            lock(protocol).answer(tag, result, &mut self.out);
            send(protocol, engine, &mut self.out.commands);
        }
    }

    fn flush(&mut self, engine: &Engine, size: usize) {
        let write = |piece| { Standard::OUT }.write_all(piece).map(|()| engine.note_reading());
        if let Err(error) = self.out.stdout.chunks(size).try_for_each(write) {
            if error.kind() != ErrorKind::BrokenPipe {
                let _ = self.failure.set(format!("cannot write the output: {error}"));
            }
            let _ = self.alarm.try_send(Cause::ClientGone);
        }
        let _ = { Standard::ERROR }.write_all(self.out.stderr.as_bytes());
        self.out.stdout.clear();
        self.out.stdout.shrink_to(128 << 10);
        self.out.stderr.clear();
    }
}
