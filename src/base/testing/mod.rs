//! What the property tests share. They are seeded, so every run tries the same cases.

mod fuzz;
mod mutate;

pub use fuzz::{fixtures, fuzz, fuzz_text};
pub use proptest::collection::vec;
pub use proptest::prelude::*;
pub use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
pub use std::path::Path;
pub use std::process::Command;
pub use tempfile::TempDir;

/// Runs `test` on `cases` values, and fails with the smallest one that makes it panic.
pub fn check<S: Strategy>(cases: u32, values: S, test: impl Fn(S::Value)) {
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

/// Generates text from a few awkward pieces, which meet more often than random characters do.
pub fn text_of(
    pieces: &'static [&str],
    count: Range<usize>,
) -> impl Strategy<Value = String> + Clone + use<> {
    vec(select(pieces), count).prop_map(|pieces| pieces.concat())
}

pub fn bytes_of(
    pieces: &'static [&[u8]],
    count: Range<usize>,
) -> impl Strategy<Value = Vec<u8>> + use<> {
    vec(select(pieces), count).prop_map(|pieces| pieces.concat())
}

/// Generates the sizes of successive reads, used round and round.
pub fn chunk_sizes() -> impl Strategy<Value = Vec<usize>> {
    vec(prop_oneof![3 => 1..4usize, 1 => 4..200usize], 1..8)
}

pub fn chunks<'a>(mut bytes: &'a [u8], sizes: &[usize]) -> Vec<&'a [u8]> {
    let take = |size: &usize| bytes.split_off(..bytes.len().min(*size)).filter(|it| !it.is_empty());
    sizes.iter().cycle().map_while(take).collect()
}

/// Returns a reader that hands over one chunk at a time.
pub fn chunked<'a>(bytes: &'a [u8], sizes: &[usize]) -> impl BufRead + use<'a> {
    struct Chunked<'a>(std::vec::IntoIter<&'a [u8]>);
    impl Read for Chunked<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.next().unwrap_or_default().read(buffer)
        }
    }
    BufReader::new(Chunked(chunks(bytes, sizes).into_iter()))
}

/// Returns what git prints. Git sees none of the user's settings, and no repository above `folder`.
pub fn git(folder: &Path, args: &[&str]) -> String {
    let mut git = Command::new("git");
    git.args(args).current_dir(folder).env_clear();
    git.envs(std::env::vars_os().filter(|(name, _)| name == "PATH"));
    git.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_CEILING_DIRECTORIES", folder.parent().unwrap());
    let output = git.output().expect("these tests need git");
    assert!(output.status.success(), "git {args:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Joins copies of `item`, each with its own number in place of `N`.
pub fn numbered(item: &str, count: usize) -> String {
    Vec::from_iter((0..count).map(|number| item.replace('N', &number.to_string()))).join(",")
}
