//! Writes the report for a terminal.

use super::steps::for_each_step;
use super::timeline::{Entry, EntryKind, describe, entries};
use super::totals::Totals;
use super::{JournalRef, Sink, Verdict};
use crate::base::text::{one_line, printable};
use crate::base::time::iso;

pub fn show(journal: &JournalRef, verdict: &Verdict, out: Sink) -> Result<(), String> {
    let totals = Totals::of(journal);
    let mut print = |line: String| out((printable(line.trim_end()) + "\n").as_bytes());
    let verdict = match verdict {
        Ok(verified) => format!("verified; head {}", verified.head),
        Err(problem) => format!("FAILS VERIFICATION: {problem}"),
    };
    let changes = totals.changes.iter().map(|change| ("File", describe(change)));
    for (name, fact) in totals.facts().into_iter().chain([("Journal", verdict)]).chain(changes) {
        print(format!("{name:<9}{}", one_line(&fact, 400)))?;
    }
    let mut timeline = |heading: String, journal| -> Result<(), String> {
        print(heading)?;
        // The verdict has said what is wrong with a journal that cannot be read to its end.
        let _ = for_each_step(journal, &mut |step| {
            let time = iso(step.at);
            let when = format!("{:>5} {}", step.seq, time.get(11..19).unwrap_or(""));
            entries(&step).iter().try_for_each(|entry| print(format!("{when} {}", row(entry))))
        });
        Ok(())
    };
    timeline(String::new(), journal)?;
    for (path, agent) in &totals.agents {
        timeline(format!("\nSubagent {}", one_line(path, 200)), agent)?;
    }
    Ok(())
}

fn row(Entry { kind, title, remark, body, .. }: &Entry) -> String {
    let title = one_line(title, 400);
    let mark = match *kind {
        EntryKind::User | EntryKind::Model => return format!("{title}: {}", one_line(body, 300)),
        _ if remark.is_empty() => return title,
        EntryKind::Call => '✓',
        EntryKind::Note => '…',
        EntryKind::Failure | EntryKind::Denied => '✗',
    };
    format!("  {mark} {title} · {}", one_line(remark, 300))
}
