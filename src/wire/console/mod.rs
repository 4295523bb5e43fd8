//! A line console for a person. See `docs/console.md`. This file has its threads; the others take
//! keys and events and give text and commands.

mod asking;
mod editor;
mod keys;
#[cfg(test)]
mod properties;
mod screen;
mod talk;
mod turn;
mod views;

use super::transport::stdio::STOP_GRACE;
use crate::api::{Cause, Command, Event, Kind, Open};
use crate::base::spawn;
use crate::config::env;
use crate::engine::Engine;
use crate::sys::io::Standard;
use crate::sys::signal::on_termination;
use crate::sys::terminal::{Terminal, size};
use crossbeam_channel::{Receiver, Sender, bounded, select};
use keys::{Decoder, Key};
use std::io::{Read, Write};
use std::time::Duration;
use talk::Console;

/// Between two pictures of the waiting indicator. An idle console has no timer.
const FRAME: Duration = Duration::from_millis(100);

enum Wake {
    Keys(Vec<Key>),
    Events(Vec<Event>),
    /// The terminal has gone, or has ended the input.
    Closed,
}

/// Returns the exit code. `images` go with the first message.
pub fn run(open: Open, task: Option<String>, images: Vec<String>) -> Result<u8, String> {
    // One that cannot move its cursor edits lines by itself.
    let terminal = Terminal::find().ok().filter(|_| env("TERM").as_deref() != Some("dumb"));
    let ((wake, wakes), (alarm, alarms)) = (bounded(1), bounded(1));
    let interrupt = wake.clone();
    on_termination(move |signal| match signal {
        libc::SIGINT => drop(interrupt.try_send(Wake::Keys(vec![Key::Interrupt]))),
        _ => drop(alarm.try_send(Cause::Signal(signal))),
    })?;
    let engine = Engine::start()?;
    let (source, sink) = (engine.clone(), wake.clone());
    spawn("events", move || while sink.send(Wake::Events(source.events())).is_ok() {})?;

    let mut console = Console::new(open, task, images, terminal.is_none());
    let ((failed, ended), handle) = (bounded::<()>(1), engine.clone());
    spawn("console", move || {
        converse(&mut console, &handle, terminal, wake, &wakes);
        if console.has_failed() {
            let _ = failed.send(());
        }
    })?;
    // This thread waits on neither the terminal nor the engine, so a signal always works.
    let code = select! {
        recv(ended) -> failure => failure.is_ok().into(),
        recv(alarms) -> cause => {
            cause.into_iter().for_each(|cause| engine.stop(cause));
            let _ = ended.recv_timeout(STOP_GRACE);
            if let Ok(Cause::Signal(number)) = cause { 128 + number as u8 } else { 1 }
        }
    };
    terminal.iter().for_each(Terminal::give_back);
    Ok(code)
}

fn converse(
    console: &mut Console,
    engine: &Engine,
    terminal: Option<Terminal>,
    wake: Sender<Wake>,
    wakes: &Receiver<Wake>,
) {
    let (mut keyboard, mut stopped) = (Some(wake), false);
    let show = |text: String| drop({ Standard::OUT }.write_all(text.as_bytes()));
    while !stopped {
        if let Some(wake) = keyboard.take_if(|_| console.is_open()) {
            terminal.iter().for_each(Terminal::take);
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
                        show(console.screen.frame(None, size()));
                        terminal.suspend();
                    }
                    console.key(key);
                }
            }
            Some(Wake::Events(events)) => {
                stopped = events.iter().any(|event| matches!(event.kind, Kind::Stopped(_)));
                events.into_iter().for_each(|event| console.event(event));
            }
            Some(Wake::Closed) => console.leaving = true,
            None => {}
        }
    }
    show(console.screen.frame(None, size()));
}

fn read_keys(wake: &Sender<Wake>, by_line: bool) {
    let (mut decoder, mut bytes) = (Decoder::new(by_line), [0; 4096]);
    while let Ok(count @ 1..) = { Standard::IN }.read(&mut bytes) {
        let _ = wake.send(Wake::Keys(decoder.take(&bytes[..count])));
    }
    let _ = wake.send(Wake::Closed);
}
