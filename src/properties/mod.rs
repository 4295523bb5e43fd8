//! Seeded property tests of the parsers and the file tools. Every run tries the same cases.

mod buffer;
mod config;
#[cfg(feature = "console")]
mod console;
mod diff;
mod edit;
mod fuzz;
mod grep;
mod ignore;
mod journal;
mod lines;
mod mcp;
mod memory;
mod net;
mod output;
mod patch;
mod schema;
mod secrets;
mod shell;
mod sse;
mod web;

use crate::tools::output::Spill;
use crate::tools::{self, CallContext, ToolEnv, Work};
use crate::workspace::scope::Scope;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use tempfile::TempDir;

/// Runs `test` on `cases` values, and fails with the smallest one that makes it panic.
fn check<S: Strategy>(cases: u32, values: S, test: impl Fn(S::Value)) {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let result = TestRunner::new(config).run(&values, |value| {
        test(value);
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
}

/// Text joined from a few awkward pieces, which meet far more often than random characters would.
fn text_of(
    pieces: &'static [&str],
    count: Range<usize>,
) -> impl Strategy<Value = String> + Clone + use<> {
    vec(select(pieces), count).prop_map(|pieces| pieces.concat())
}

fn bytes_of(
    pieces: &'static [&[u8]],
    count: Range<usize>,
) -> impl Strategy<Value = Vec<u8>> + use<> {
    vec(select(pieces), count).prop_map(|pieces| pieces.concat())
}

/// The sizes of successive reads, used round and round.
fn chunk_sizes() -> impl Strategy<Value = Vec<usize>> {
    vec(prop_oneof![3 => 1..4usize, 1 => 4..200usize], 1..8)
}

fn chunks<'a>(mut bytes: &'a [u8], sizes: &[usize]) -> Vec<&'a [u8]> {
    let take = |size: &usize| bytes.split_off(..bytes.len().min(*size)).filter(|it| !it.is_empty());
    sizes.iter().cycle().map_while(take).collect()
}

/// A reader that hands over one chunk at a time.
fn chunked<'a>(bytes: &'a [u8], sizes: &[usize]) -> impl BufRead + use<'a> {
    struct Chunked<'a>(std::vec::IntoIter<&'a [u8]>);
    impl Read for Chunked<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.next().unwrap_or_default().read(buffer)
        }
    }
    BufReader::new(Chunked(chunks(bytes, sizes).into_iter()))
}

/// What git prints. It sees none of the user's settings, and no repository above `folder`.
fn git(folder: &Path, args: &[&str]) -> String {
    let mut git = Command::new("git");
    git.args(args).current_dir(folder).env_clear();
    git.envs(std::env::vars_os().filter(|(name, _)| name == "PATH"));
    git.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_CEILING_DIRECTORIES", folder.parent().unwrap());
    let output = git.output().expect("these tests need git");
    assert!(output.status.success(), "git {args:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// A scratch project whose tools are called with no engine around them.
struct Project {
    folder: TempDir,
    context: CallContext,
}

impl Project {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let project = folder.path().canonicalize().unwrap();
        let spill = project.join("spill");
        let bench = ToolEnv {
            settings: Arc::default(),
            scope: Scope {
                project,
                added: Vec::new(),
                spill: spill.clone(),
                lent: Default::default(),
            },
            library: Default::default(),
            secrets: Arc::default(),
            rules: Arc::default(),
            policy: Arc::new(std::sync::Mutex::new(crate::policy::Policy::new(
                crate::config::Mode::FullAccess,
                Arc::default(),
            ))),
            sandbox: Default::default(),
            witness: None,
            temp: spill.clone(),
            private: Vec::new(),
            spill: Arc::new(Spill::new(spill, true)),
            jobs: Arc::default(),
            window: None.into(),
            cancel: Default::default(),
        };
        Self {
            folder,
            context: CallContext {
                bench: Arc::new(bench),
                progress: Box::new(drop),
                buffers: Vec::new(),
            },
        }
    }

    /// Calls a tool on a file that holds `bytes`. The result is what the file would then hold or,
    /// if the tool only looks, its text.
    fn call(
        &self,
        tool: &str,
        bytes: &[u8],
        mut args: serde_json::Value,
    ) -> Result<Vec<u8>, String> {
        let path = self.folder.path().join("f");
        // Some file systems flush a file that is overwritten, which is slow.
        let _ = std::fs::remove_file(&path);
        std::fs::write(path, bytes).unwrap();
        args["path"] = "f".into();
        let tool = tools::registry::own_tools().find(|it| it.name == tool).unwrap();
        Ok(match tool.prepare(&args.to_string(), &self.context.scope)?.work {
            Work::Run(task) => task(&self.context)?.text.into(),
            Work::Plan(plan) => plan(&self.context)?.remove(0).after.unwrap(),
            Work::Engine(_) => unreachable!("no file tool gives an order"),
        })
    }
}
