//! Black-box tests: the real binary, in a scratch folder, against a real loopback server.

#![allow(clippy::disallowed_methods, reason = "tests set their own scenes up")]

#[cfg(feature = "acp")]
mod acp;
#[cfg(all(feature = "rpc", feature = "app-server", feature = "web", feature = "acp"))]
mod across;
mod audit;
#[cfg(feature = "console")]
mod console;
mod core_binary;
mod files;
#[cfg(feature = "ipc")]
mod freecode;
mod gate;
mod guides;
mod harness;
mod instructions;
mod jan;
mod mcp;
mod memory;
#[cfg(feature = "app-server")]
mod mendcode;
mod patch;
mod permissions;
mod plugins;
mod providers;
mod randomness;
mod run;
mod script;
mod serve;
mod sessions;
mod settings;
mod setup;
mod shell;
mod skills;
mod small_models;
mod stream;
mod structure;
mod web;
mod worktree;
