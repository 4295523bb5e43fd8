//! Writes the report for a terminal.

use super::facts::{facts, signature};
use super::steps::for_each_step;
use super::timeline::{Entry, EntryKind, describe, entries};
use super::totals::Totals;
use super::{JournalRef, Sink, Verdict};
use crate::base::text::{head_and_tail, one_line, printable};
use crate::base::time::iso;

/// Returns `bytes`, or no limit for a full report.
pub(super) fn limit(bytes: usize, is_full: bool) -> usize {
    if is_full { usize::MAX } else { bytes }
}

pub fn show(
    journal: &JournalRef,
    verdict: &Verdict,
    is_full: bool,
    out: Sink,
) -> Result<(), String> {
    let totals = Totals::of(journal);
    let mut print = |line: String| out((printable(line.trim_end()) + "\n").as_bytes());
    let mut facts = facts(&totals, is_full);
    match verdict {
        Ok(verified) => {
            facts.insert(1, ("Signed", signature(journal, verdict)));
            facts.push(("Journal", format!("verified; head {}", verified.head)));
        }
        Err(problem) => facts.insert(0, ("Journal", format!("FAILS VERIFICATION: {problem}"))),
    }
    for (name, fact) in
        facts.into_iter().chain(totals.changes.iter().map(|it| ("File", describe(it))))
    {
        print(format!("{name:<9}{}", one_line(&fact, limit(1000, is_full))))?;
    }
    let mut timeline = |heading: String, journal| -> Result<(), String> {
        print(heading)?;
        // The verdict has said what is wrong with a journal that cannot be read to its end.
        let _ = for_each_step(journal, &mut |step| {
            for entry in entries(&step) {
                let clock = iso(entry.at).split_off(11);
                print(format!("{:>5} {clock} {}", step.seq, row(&entry, is_full)))?;
                let body = if is_full || entry.is_shown { &*entry.body } else { "" };
                for line in head_and_tail(body, limit(4000, is_full)).lines() {
                    print(format!("{:22}│ {line}", ""))?;
                }
            }
            Ok(())
        });
        Ok(())
    };
    timeline(String::new(), journal)?;
    for (path, agent) in &totals.agents {
        timeline(format!("\nSubagent {}", one_line(path, 200)), agent)?;
    }
    Ok(())
}

fn row(Entry { kind, title, remark, body, .. }: &Entry, is_full: bool) -> String {
    let cut = |text| one_line(text, limit(300, is_full));
    let mark = match *kind {
        EntryKind::User | EntryKind::Model if !is_full => return format!("{title}: {}", cut(body)),
        _ if remark.is_empty() => return cut(title),
        EntryKind::Call => '✓',
        EntryKind::Note | EntryKind::User | EntryKind::Model => '…',
        EntryKind::Failure | EntryKind::Denied => '✗',
    };
    format!("  {mark} {} · {}", cut(title), cut(remark))
}
