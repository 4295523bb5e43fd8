//! Puts a session's totals into the lines with which every report opens.

use super::totals::Totals;
use super::{JournalRef, Verdict};
use crate::base::text::count;
use crate::base::time::iso;
use crate::gate::signing::signature_of;

/// A report that is not `--full` lists this many of each kind.
const MAX_LISTED: usize = 12;

/// Says how the session ended, and what went wrong on the way.
pub fn verdict(totals: &Totals) -> String {
    let word = if totals.is_damaged {
        "UNKNOWN"
    } else if totals.has_failed() {
        "FAILED"
    } else {
        "ok"
    };
    let mut parts = vec![word.to_owned()];
    parts.extend(totals.exit_code.map(|code| format!("exit code {code}")));
    parts.extend(totals.taken_back.clone());
    for (number, noun) in [
        (totals.denied, "denied call"),
        (totals.failed_commands, "failed command"),
        (totals.failed_turns, "earlier failed turn"),
    ] {
        if number > 0 {
            parts.push(count(number, noun));
        }
    }
    parts.join("; ")
}

pub fn signature(journal: &JournalRef, verdict: &Verdict) -> String {
    match verdict.as_ref().ok().and_then(|it| it.signer.as_ref()) {
        Some(signer) => format!("yes, by {signer}"),
        None if signature_of(&journal.store.path(&journal.id)).exists() => {
            "not checked: it has a signature, which --signers checks".into()
        }
        None => "no: the journal is unsigned, so whoever can write it can forge it".into(),
    }
}

pub fn facts(totals: &Totals, is_full: bool) -> Vec<(&'static str, String)> {
    let listed = |items: &mut dyn ExactSizeIterator<Item = &String>| {
        let shown: Vec<_> =
            items.take(if is_full { usize::MAX } else { MAX_LISTED }).cloned().collect();
        match items.len() {
            0 => shown.join(", "),
            more => format!("{}, and {more} more", shown.join(", ")),
        }
    };
    let tokens = |count: Option<u64>| count.map_or("?".into(), |count| count.to_string());
    let seconds = totals.span[1].saturating_sub(totals.span[0]) as f64 / 1000.0;
    let Totals { usage, calls, denied, .. } = totals;
    let mut facts = vec![
        ("Verdict", verdict(totals)),
        ("Outcome", totals.ending.clone()),
        ("Check", totals.check.clone()),
        ("Sandbox", totals.sandboxes.join("; then ")),
    ];
    if totals.escalated > 0 {
        facts.push(("Sandbox", format!("{} left it", count(totals.escalated, "command"))));
    }
    for (address, requests, bytes) in &totals.sent {
        facts.push((
            "Sent",
            format!("{}, {bytes} bytes, to {address}", count(*requests, "request")),
        ));
    }
    let Totals { reached, local, refused, read, written, .. } = totals;
    let lists = [
        ("Reached", reached),
        ("Local", local),
        ("Refused", refused),
        ("Read", read),
        ("Touched", written),
    ];
    facts.extend(lists.map(|(name, list)| (name, listed(&mut list.iter()))));
    if totals.is_damaged {
        facts.push(("Note", "these lines cover only what comes before the broken one".into()));
    } else if totals.has_omissions {
        facts.push(("Note", "a command did more than its record has room for".into()));
    }
    facts.extend([
        ("Session", totals.id.clone()),
        ("Project", totals.project.clone()),
        ("Model", totals.models.join(", ")),
        ("Began", format!("{}, and took {seconds:.1} s", iso(totals.span[0]))),
        ("Calls", format!("{calls}, of which {denied} denied")),
        ("Tokens", format!("{} in, {} out", tokens(usage.input), tokens(usage.output))),
        ("Cost", totals.cost_usd.map_or("no price is known".into(), |usd| format!("${usd:.4}"))),
    ]);
    facts.extend(totals.origins.iter().cloned());
    if totals.unobserved > 0 {
        let commands = count(totals.unobserved, "command");
        facts.push(("Note", format!("{commands} ran unobserved, and may have reached or written anything; --observe records that")));
    }
    if totals.has_untracked {
        let gap =
            "files that commands changed are not listed with hashes; --track-changes finds them";
        facts.push(("Note", gap.into()));
    }
    facts.retain(|(_, fact)| !fact.is_empty());
    facts
}
