//! The report for a terminal.

use super::steps::tell;
use super::timeline::{Entry, describe, entries};
use super::totals::Totals;
use super::verify::Verified;
use super::{Sink, Subject};
use crate::base::text::{one_line, printable};
use crate::base::time::iso;

pub fn show(
    subject: &Subject,
    verdict: &Result<Verified, String>,
    out: Sink,
) -> Result<(), String> {
    let totals = Totals::of(subject);
    let mut say = |line: String| out((printable(line.trim_end()) + "\n").as_bytes());
    let journal = match verdict {
        Ok(verified) => format!("verified; head {}", verified.head),
        Err(problem) => format!("FAILS VERIFICATION: {problem}"),
    };
    let changes = totals.changes.iter().map(|it| ("File", describe(it)));
    for (name, fact) in totals.facts().into_iter().chain([("Journal", journal)]).chain(changes) {
        say(format!("{name:<9}{}", one_line(&fact, 400)))?;
    }
    let mut timeline = |heading: String, subject| {
        say(heading)?;
        // The verdict has said what is wrong with a journal that cannot be read to its end.
        let _ = tell(subject, &mut |scene| {
            let time = iso(scene.at);
            let when = format!("{:>5} {}", scene.seq, time.get(11..19).unwrap_or(""));
            entries(&scene).iter().try_for_each(|entry| say(format!("{when} {}", row(entry))))
        });
        Ok(())
    };
    timeline(String::new(), subject)?;
    let mut agents = totals.agents.iter();
    agents.try_for_each(|(path, it)| timeline(format!("\nSubagent {}", one_line(path, 200)), it))
}

fn row(Entry { kind, title, remark, body, .. }: &Entry) -> String {
    let title = one_line(title, 400);
    let mark = match *kind {
        "user" | "model" => return format!("{title}: {}", one_line(body, 300)),
        _ if remark.is_empty() => return title,
        "call" => '✓',
        "note" => '…',
        _ => '✗',
    };
    format!("  {mark} {title} · {}", one_line(remark, 300))
}
