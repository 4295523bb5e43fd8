//! Views a session as a tree. Each record follows the one before it, except that a checkout follows
//! the record that it names. So going back loses nothing: the old branch stays in the file.

use crate::base::text::one_line;
use crate::journal::record::Record;
use crate::journal::store::Store;
use crate::journal::views::listing::skim;
use std::ops::ControlFlow::{Break, Continue};
use std::ops::RangeInclusive;

/// A branch is the set of lines that lead to one line.
pub struct Branch(Vec<RangeInclusive<u64>>);

pub struct Line {
    pub seq: u64,
    pub at: u64,
    pub record: Record,
    pub on_branch: bool,
}

/// A node is a point in the conversation that one can go back to.
#[derive(Debug)]
pub struct TreeNode {
    pub seq: u64,
    pub at: u64,
    pub parent: Option<u64>,
    pub label: String,
    pub is_user: bool,
    pub active: bool,
}

impl Branch {
    pub fn ending_at(store: &Store, id: &str, last: u64) -> Result<Self, String> {
        let mut checkouts = Vec::new();
        let blobs = store.blobs();
        skim(store, id, &mut |line| {
            if line.kind == "checkout"
                && let Ok(Record::Checkout { to, .. }) = line.record(&blobs)
            {
                checkouts.push((line.seq, to));
            }
            if line.seq < last { Continue(()) } else { Break(()) }
        })?;
        let mut ranges = Vec::new();
        let mut end = last;
        for (seq, to) in checkouts.into_iter().rev() {
            if seq <= end {
                ranges.push(seq..=end);
                end = to;
            }
        }
        ranges.push(0..=end);
        Ok(Self(ranges))
    }

    pub fn holds(&self, seq: u64) -> bool {
        self.0.iter().any(|range| range.contains(&seq))
    }
}

/// Visits every whole line, checking each link. The session may be running.
pub fn walk(store: &Store, id: &str, visit: &mut dyn FnMut(Line)) -> Result<(), String> {
    let branch = Branch::ending_at(store, id, u64::MAX)?;
    let mut reader = store.reader(id)?;
    let damaged = |cause| format!("{}: {cause}", store.path(id).display());
    while let Some(record) = reader.next_record().map_err(damaged)? {
        let seq = reader.chain.seq;
        visit(Line { seq, at: reader.at, record, on_branch: branch.holds(seq) });
    }
    Ok(())
}

/// Lists the user's messages, the answers and the named branches, oldest first.
pub fn nodes(store: &Store, id: &str) -> Result<Vec<TreeNode>, String> {
    let mut nodes = Vec::<TreeNode>::new();
    // Each tip pairs a line with the node that is the latest on the branch from there on.
    let mut tips = vec![(0, None)];
    walk(store, id, &mut |Line { seq, at, record, on_branch }| {
        let tip_at = |line| tips.iter().rfind(|(from, _)| *from <= line).and_then(|tip| tip.1);
        let parent = tip_at(seq);
        let is_user = matches!(record, Record::User(_));
        let (parent, label) = match record {
            Record::User(message) if !message.automatic => (parent, Some(message.shown())),
            Record::Reply(reply) if reply.calls().next().is_none() => (parent, Some(reply.text())),
            Record::Checkout { to, label } => (tip_at(to), label),
            Record::Prune { place } => return prune(&mut nodes, place),
            _ => return,
        };
        let Some(label) = label else { return tips.push((seq, parent)) };
        tips.push((seq, Some(seq)));
        let label = one_line(&label, 80);
        nodes.push(TreeNode { seq, at, parent, label, is_user, active: on_branch });
    })?;
    Ok(nodes)
}

/// Removes the node `top` and all below it.
fn prune(nodes: &mut Vec<TreeNode>, top: u64) {
    let mut gone = vec![top];
    nodes.retain(|node| {
        let goes = node.seq == top || node.parent.is_some_and(|parent| gone.contains(&parent));
        if goes {
            gone.push(node.seq);
        }
        !goes
    });
}
