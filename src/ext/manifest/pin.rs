//! Holds a run to a manifest that was printed earlier, and says what differs.

use super::document::Manifest;
use crate::base::is_sha256;
use crate::base::json::{self, Node};
use crate::base::text::clip;
use crate::config::file;
use std::path::Path;

/// Refuses a manifest that differs from `pin`, which is a digest, or the path of a file that holds
/// a digest or a manifest.
pub fn require(manifest: &Manifest, pin: &str) -> Result<(), String> {
    let path = Path::new(pin);
    let saved = if is_sha256(pin.trim()) { Some(pin.into()) } else { file::read(path)? };
    let Some(saved) = saved else {
        return Err(format!(
            "--pin: `{}` is neither a digest of 64 digits nor a file; `treadle manifest` prints \
             both",
            clip(pin, 200)
        ));
    };
    let mut differences = Vec::new();
    if is_sha256(saved.trim()) {
        let pinned = saved.trim().to_ascii_lowercase();
        let digest = manifest.digest();
        if pinned != digest {
            differences.push(format!("the digest is {digest}, not {pinned}"));
        }
    } else {
        let pinned = file::parse_object(path, &saved)?;
        let document = manifest.document();
        let mut changes = Vec::new();
        compare("", &pinned, &Node::parse(&document).unwrap_or_default(), &mut changes);
        // The digest differs whenever anything else does, which is not worth saying.
        if changes.len() > 1 {
            changes.retain(|(place, _)| place != "digest");
        }
        differences.extend(changes.iter().map(|(place, change)| format!("{place}: {change}")));
    }
    if differences.is_empty() {
        return Ok(());
    }
    Err(format!(
        "the set-up differs from the pinned one: {}. \
         If that is meant, pin what `treadle manifest` now prints",
        clip(&differences.join("; "), 4000)
    ))
}

/// Adds to `changes` each place that differs, with its old and new value.
fn compare(place: &str, pinned: &Node, now: &Node, changes: &mut Vec<(String, String)>) {
    if let (Node::Map(old), Node::Map(new)) = (pinned, now) {
        let added = new.iter().filter(|(key, _)| old.iter().all(|(known, _)| known != key));
        for (key, _) in old.iter().chain(added) {
            let below = if place.is_empty() { key.to_string() } else { format!("{place}.{key}") };
            compare(&below, &pinned[&**key], &now[&**key], changes);
        }
        return;
    }
    let is_same_number = pinned.number().is_some() && pinned.number() == now.number();
    if pinned != now && !is_same_number {
        let [old, new] = [pinned, now].map(|it| clip(&json::to_string(it), 400).into_owned());
        changes.push((place.into(), format!("was {old}, is {new}")));
    }
}
