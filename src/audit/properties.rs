//! Given its head, no change to a journal goes unnoticed, and no damage causes a panic.

use crate::audit::verify::{VerifyOptions, verify};
use crate::audit::{self, JournalRef, bundle};
use crate::base::sha256;
use crate::base::testing::*;
use crate::journal::store::Store;
use crate::journal::views::transcript::{Transcript, Window};
use proptest::test_runner::{RngAlgorithm, TestRng};
use std::fs;

#[test]
fn every_changed_byte_and_every_dropped_swapped_or_cut_line_is_caught() {
    let kept = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/format-1");
    let about = fs::read_to_string(kept.join("HEAD")).unwrap();
    let (id, head) = about.trim().split_once(' ').unwrap();
    let whole = fs::read(Store::at(&kept).path(id)).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("copy");
    let journal = JournalRef { store: Store::around(&path, None), id: String::new() };
    // This is the weakest form of the check, which every other includes.
    let options =
        VerifyOptions { head: Some(head.into()), chain_only: true, ..VerifyOptions::default() };
    let verdict = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        verify(&journal, &options).map(drop)
    };
    verdict(&whole).unwrap();

    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[1; 32]);
    for at in 0..whole.len() {
        let mut changed = whole.clone();
        changed[at] ^= 1 + (random.next_u32() % 255) as u8;
        let line = 1 + whole[..at].iter().filter(|byte| **byte == b'\n').count();
        let problem = verdict(&changed).unwrap_err();
        assert!(
            [line, line + 1].iter().any(|it| problem.contains(&format!("line {it}"))),
            "byte {at}: {problem}"
        );
    }
    let lines: Vec<_> = whole.split_inclusive(|byte| *byte == b'\n').collect();
    for at in 0..lines.len() {
        let before = lines[..at].concat();
        let after = lines[at + 1..].concat();
        let part = &lines[at][..random.next_u32() as usize % (lines[at].len() - 1)];
        let damaged: [&[&[u8]]; 5] = [
            &[&before],
            &[&before, &after],
            &[&before, part],
            &[&before, part, b"\n", &after],
            &[&whole, lines[at]],
        ];
        for pieces in &damaged {
            drop(verdict(&pieces.concat()).unwrap_err());
        }
        for other in 0..at {
            let mut swapped = lines.clone();
            swapped.swap(at, other);
            verdict(&swapped.concat()).unwrap_err();
        }
    }
}

/// Mends `seq` and `prev`, as a forger would, so that damage reaches what reads the records.
fn chained_anew(journal: &str) -> String {
    let mut head = "0".repeat(64);
    let mend = |(at, line): (usize, &str)| {
        let parts = line.split_once(',').and_then(|(_, rest)| rest.split_once(r#""prev":""#));
        let line = parts.map_or(line.into(), |(middle, rest)| {
            let rest = rest.trim_start_matches(|c| c != '"');
            format!(r#"{{"seq":{},{middle}"prev":"{head}{rest}"#, at + 1)
        });
        head = sha256(line.as_bytes());
        line + "\n"
    };
    journal.lines().enumerate().map(mend).collect()
}

fn kept_store() -> Store {
    Store::at(&Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/format-1"))
}

/// Replaces a file. Overwriting it is slow on file systems that then flush it.
fn write_anew(path: &Path, bytes: &[u8]) {
    let _ = fs::remove_file(path);
    fs::write(path, bytes).unwrap();
}

#[test]
fn fuzz_journal() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal");
    let kept = kept_store();
    for id in crate::journal::views::listing::newest_first(&kept) {
        fs::copy(kept.path(&id), folder.path().join(id + ".jsonl")).unwrap();
    }
    let journal = JournalRef { store: Store::around(&path, Some(kept)), id: String::new() };
    fuzz_text("journal", &fixtures("format-1/sessions", ".jsonl"), |text| {
        write_anew(&path, chained_anew(text).as_bytes());
        let mut size = 0;
        let mut count = |bytes: &[u8]| {
            size += bytes.len();
            Ok(())
        };
        let verdict = verify(&journal, &VerifyOptions::default());
        let _ = Transcript::read(&journal.store, "", Window::LATEST);
        let _ = audit::show(&journal, &verdict, true, &mut count);
        let _ = audit::html::export(&journal, &verdict, true, &mut count);
        if let Ok(verified) = &verdict {
            let _ = audit::atif::export(verified, &mut count);
            let _ = audit::otlp::export(verified, &mut count);
        }
        crate::journal::views::fold::fold(&journal.store, "", u64::MAX).map_or(0, |_| size)
    });
}

#[test]
fn fuzz_bundle() {
    let about = String::from_utf8(fixtures("format-1", "HEAD").remove(0)).unwrap();
    let journal = JournalRef { store: kept_store(), id: about.split(' ').next().unwrap().into() };
    let mut whole = Vec::new();
    let exported = bundle::export(
        &journal,
        &verify(&journal, &VerifyOptions::default()).unwrap(),
        &mut |bytes| {
            whole.extend(bytes);
            Ok(())
        },
    );
    exported.unwrap();
    // Headers are what this reader reads, so one seed has little else.
    let mut header = whole[..512].to_vec();
    header[124..135].fill(b'0');
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("bundle");
    fuzz("bundle", &[[header, vec![0; 1024]].concat(), whole], |bytes| {
        write_anew(&path, bytes);
        let Ok(Some((JournalRef { store, id }, _folder))) = bundle::unpack(&path) else { return 0 };
        fs::metadata(store.path(&id)).map_or(0, |journal| 1 + journal.len() as usize)
    });
}
