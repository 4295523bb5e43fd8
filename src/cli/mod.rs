//! The command line. Only this layer picks an exit code.

mod commands;
pub mod crash;
pub mod dispatch;
mod flags;
mod help;
pub mod logger;
mod output;
pub mod programs;
mod session;
mod stop;
pub mod subcommand;
