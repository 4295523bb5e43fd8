//! A line console for a person. See `docs/console.md`. This file has its threads; the others take
//! keys and events and give text and commands.

mod approvals;
mod completion;
mod editor;
mod keys;
mod printer;
#[cfg(test)]
mod properties;
mod prose;
mod repl;
mod screen;
mod turn;
mod updates;

use crate::api::{Cause, Command, Event, Kind, Open};
use crate::base::spawn;
use crate::config::env;
use crate::engine::Engine;
use crate::sys::io::{Standard, readable};
use crate::sys::signal::on_termination;
use crate::sys::terminal::{Terminal, size};
use crate::wire::transport::stdio::STOP_GRACE;
use crossbeam_channel::{Receiver, Sender, bounded, select};
use keys::{Decoder, Key};
use repl::Console;
use std::io::{Read, Write};
use std::time::{Duration, Instant};

/// The time between two pictures of the waiting indicator. An idle console has no timer.
const FRAME: Duration = Duration::from_millis(100);

/// Esc is a key of its own if the rest of a sequence has not followed it within this time.
const ESCAPE_WAIT: Duration = Duration::from_millis(50);

enum Wake {
    Keys(Vec<Key>),
    Events(Vec<Event>),
    /// The terminal has gone, or has ended the input.
    Closed,
}

/// Runs the console, and returns the exit code. `images` go with the first message.
pub fn run(open: Open, task: Option<String>, images: Vec<String>) -> Result<u8, String> {
    // A terminal that cannot move its cursor edits lines by itself.
    let terminal =
        if env("TERM").as_deref() == Some("dumb") { None } else { Terminal::find().ok() };
    let (wake, wakes) = bounded(1);
    let (alarm, alarms) = bounded(1);
    let interrupt = wake.clone();
    on_termination(move |signal| match signal {
        libc::SIGINT => drop(interrupt.try_send(Wake::Keys(vec![Key::Interrupt]))),
        _ => drop(alarm.try_send(Cause::Signal(signal))),
    })?;
    let engine = Engine::start()?;
    let source = engine.clone();
    let sink = wake.clone();
    spawn("events", move || while sink.send(Wake::Events(source.events())).is_ok() {})?;

    let mut console = Console::new(open, task, images, terminal.is_none());
    let (failed, ended) = bounded::<()>(1);
    let handle = engine.clone();
    spawn("console", move || {
        converse(&mut console, &handle, terminal, wake, &wakes);
        if console.has_failed {
            let _ = failed.send(());
        }
    })?;
    // This thread waits on neither the terminal nor the engine, so a signal always works.
    let code = select! {
        recv(ended) -> failure => failure.is_ok().into(),
        recv(alarms) -> cause => {
            if let Ok(cause) = cause {
                engine.stop(cause);
            }
            let _ = ended.recv_timeout(STOP_GRACE);
            if let Ok(Cause::Signal(number)) = cause { 128 + number as u8 } else { 1 }
        }
    };
    if let Some(terminal) = &terminal {
        terminal.give_back();
    }
    Ok(code)
}

fn converse(
    console: &mut Console,
    engine: &Engine,
    terminal: Option<Terminal>,
    wake: Sender<Wake>,
    wakes: &Receiver<Wake>,
) {
    let mut keyboard = Some(wake);
    let mut stopped = false;
    let show = |text: String| drop({ Standard::OUT }.write_all(text.as_bytes()));
    while !stopped {
        if console.is_open()
            && let Some(wake) = keyboard.take()
        {
            if let Some(terminal) = &terminal {
                terminal.take();
            }
            console.leaving |=
                spawn("keyboard", move || read_keys(&wake, terminal.is_none())).is_err();
        }
        show(console.frame(size()));
        for command in console.commands.drain(..) {
            engine.send(Command { client: "terminal", ..command });
        }
        if console.leaving {
            engine.stop(Cause::Shutdown);
        }
        match if console.is_waiting() { wakes.recv_timeout(FRAME).ok() } else { wakes.recv().ok() }
        {
            Some(Wake::Keys(keys)) => {
                for key in keys {
                    if let (Key::Suspend, Some(terminal)) = (&key, terminal) {
                        show(console.printer.screen.frame(None, size()));
                        terminal.suspend();
                    }
                    console.key(key);
                }
            }
            Some(Wake::Events(events)) => {
                stopped = events.iter().any(|event| matches!(event.kind, Kind::Stopped(_)));
                for event in events {
                    console.event(event);
                }
            }
            Some(Wake::Closed) => console.leaving = true,
            None => console.printer.pause(),
        }
    }
    show(console.printer.screen.frame(None, size()));
}

fn read_keys(wake: &Sender<Wake>, by_line: bool) {
    let mut decoder = Decoder::new(by_line);
    let mut bytes = [0; 4096];
    while let Ok(count @ 1..) = { Standard::IN }.read(&mut bytes) {
        let mut keys = decoder.take(&bytes[..count]);
        if decoder.holds_escape() && readable([0], Some(Instant::now() + ESCAPE_WAIT)) == [false] {
            decoder = Decoder::new(by_line);
            keys.push(Key::Escape);
        }
        let _ = wake.send(Wake::Keys(keys));
    }
    let _ = wake.send(Wake::Closed);
}
