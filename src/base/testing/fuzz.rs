//! A mutation fuzzer for the parsers. No input may cause a panic, or output out of proportion.
//!
//! `cargo test` tries the same few cases each time. With `TREADLE_FUZZ=SECONDS` each parser gets
//! that much processor time, no case may be slow, and `TREADLE_FUZZ_SEED` picks other cases.
//! `make fuzz` runs the tests whose names start with `fuzz_`.

use super::mutate::Mutator;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::{env, fs};

const QUICK_CASES: u64 = 300;
/// One case may take this long, in a build without optimisation.
const SLOW_SECONDS: f64 = 2.0;
const MAX_GROWTH: usize = 64;
const ALLOWANCE_BYTES: usize = 1 << 20;

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|text| text.parse().expect("the fuzzer's settings are whole numbers"))
}

/// Returns this thread's processor time, so that a busy machine makes no case slow.
fn processor_seconds() -> f64 {
    let stat = fs::read_to_string("/proc/thread-self/stat").unwrap();
    let user_and_system = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
    user_and_system.map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum()
}

/// Feeds `parse` with damaged seeds. It returns the size of what it made, or 0 for a refusal.
pub fn fuzz(name: &str, seeds: &[impl AsRef<[u8]>], parse: impl Fn(&[u8]) -> usize) {
    let budget = setting("TREADLE_FUZZ");
    let seed = setting("TREADLE_FUZZ_SEED").unwrap_or(1);
    let mut mutator = Mutator::new(seed, seeds, if budget.is_some() { 128 << 10 } else { 8 << 10 });
    let clock = || budget.map_or(0.0, |_| processor_seconds());
    let start = clock();
    let mut cases = 0;
    let mut accepted = 0;
    let mut now = start;
    while budget.map_or(cases < QUICK_CASES, |seconds| now - start < seconds as f64) {
        let input = mutator.next();
        let before = now;
        let made = catch_unwind(AssertUnwindSafe(|| parse(&input)));
        now = clock();
        cases += 1;
        let fault = match made {
            Err(_) => "panicked".into(),
            Ok(_) if now - before > SLOW_SECONDS => format!("took {:.1} s", now - before),
            Ok(size) if size > ALLOWANCE_BYTES + MAX_GROWTH * input.len() => {
                format!("gave {size} bytes")
            }
            Ok(0) => continue,
            Ok(_) => {
                accepted += 1;
                mutator.keep(input);
                continue;
            }
        };
        let saved = env::temp_dir().join(format!("treadle-fuzz-{name}-{seed}-{cases}"));
        fs::write(&saved, &input).unwrap();
        panic!("{name} {fault} on the {} bytes in {}", input.len(), saved.display());
    }
    println!("{name}: {cases} cases, {accepted} accepted");
    assert!(accepted > 0, "no case got past the first checks of {name}");
}

/// Reads the files of a folder in `fixtures/` that have `part` in their names.
pub fn fixtures(folder: &str, part: &str) -> Vec<Vec<u8>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(folder);
    let mut names: Vec<_> = folder.read_dir().unwrap().map(|it| it.unwrap().file_name()).collect();
    names.retain(|name| name.to_string_lossy().contains(part));
    names.sort();
    names.iter().map(|name| fs::read(folder.join(name)).unwrap()).collect()
}

pub fn fuzz_text(name: &str, seeds: &[impl AsRef<[u8]>], parse: impl Fn(&str) -> usize) {
    fuzz(name, seeds, |bytes| parse(&String::from_utf8_lossy(bytes)));
}
