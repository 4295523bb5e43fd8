//! Treadle's engine for Rust programs: the commands and events that every protocol is
//! translated to.
//!
//! ```no_run
//! use treadle::{Command, Engine, Input, Kind, Op, Open, Settings};
//!
//! treadle::init();
//! let engine = Engine::start()?;
//! let settings = Settings::load(".".as_ref(), &[("model", "llamacpp/default")])?;
//! engine.send(Command::new(1, Open::new(settings).into()));
//! engine.send(Command::new(2, Op::Send(Input::text("What is in this folder?"))));
//! loop {
//!     for event in engine.events() {
//!         match event.kind {
//!             Kind::TurnEnded(summary) => return Ok(println!("{}", summary.answer)),
//!             Kind::Answered { result: Err(refusal), .. } => return Err(refusal.message),
//!             Kind::Stopped(cause) => return Err(format!("the engine stopped: {cause:?}")),
//!             _ => {}
//!         }
//!     }
//! }
//! # Ok::<(), String>(())
//! ```

#![cfg_attr(test, allow(clippy::disallowed_methods, reason = "tests set their own scenes up"))]

mod agent;
mod api;
mod audit;
mod base;
mod cli;
mod config;
#[cfg(feature = "console")]
mod console;
mod engine;
mod ext;
mod frontend;
mod gate;
mod journal;
mod message;
mod net;
mod policy;
mod provider;
mod sandbox;
mod sys;
mod tools;
mod wire;
mod workspace;

pub use api::Delta;
pub use api::{Answer, Ending, Event, Fault, Kind, Summary};
pub use api::{Cause, Command, Decision, Input, Op, Open, Source};
pub use config::{Mode, Settings};
pub use engine::Engine;

/// Call this first in `main`. Commands run under a supervisor that is the same program started
/// again, and in that process this function does not return.
pub fn init() {
    sys::supervisor::enter_if_asked(sandbox::start);
}

/// Runs the `treadle` command line.
#[doc(hidden)]
pub fn main() -> std::process::ExitCode {
    run_program(&cli::programs::TREADLE)
}

/// Runs the `treadle-core` command line.
#[doc(hidden)]
pub fn main_of_core() -> std::process::ExitCode {
    run_program(&cli::programs::TREADLE_CORE)
}

fn run_program(program: &'static cli::subcommand::Program) -> std::process::ExitCode {
    init();
    cli::crash::install_hook(program.name);
    sys::tune_allocator();
    cli::logger::install_if_asked();
    cli::dispatch::main(program, &std::env::args_os().skip(1).collect::<Vec<_>>()).into()
}
