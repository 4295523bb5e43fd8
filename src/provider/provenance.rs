//! Identifies a request by hashes, without showing any of it.

use crate::api::Provenance;
use crate::base::hex;
use crate::base::json::{self, Node};
use crate::config::model::Model;
use crate::message::{Message, Part};
use sha2::{Digest, Sha256};
use std::io;

impl Provenance {
    pub fn of(model: &Model, body: &[u8], wire_sha256: String, messages: &[Message]) -> Self {
        let mut root = Node::parse(str::from_utf8(body).unwrap_or_default()).unwrap_or_default();
        if let Node::Map(entries) = &mut root {
            entries.retain(|(key, _)| !matches!(&**key, "stream" | "stream_options"));
        }
        sort_keys(&mut root);
        let mut images = Vec::new();
        for message in messages {
            match message {
                Message::User(user) => {
                    for media in user.parts.iter().filter_map(Part::media) {
                        images.push((media.clone(), None));
                    }
                }
                Message::Result(result) => {
                    for media in &result.outcome.media {
                        images.push((media.clone(), Some(result.call.clone())));
                    }
                }
                Message::Reply(_) => {}
            }
        }
        images.retain(|(media, _)| media.is_image());
        let (canonical_sha256, canonical_bytes) = digest(&root);
        Self {
            provider: model.provider.clone(),
            model: model.id.clone(),
            api: model.api,
            wire_sha256,
            canonical_sha256,
            canonical_bytes,
            tools_sha256: (!root["tools"].items().is_empty()).then(|| digest(&root["tools"]).0),
            images,
        }
    }
}

/// Rewrites JSON text in the one form that equal values share. Other text stays as it is.
pub fn canonical(text: &str) -> String {
    Node::parse(text).map_or(text.into(), |mut value| {
        sort_keys(&mut value);
        json::to_string(&value)
    })
}

fn sort_keys(node: &mut Node) {
    match node {
        Node::List(items) => {
            for item in items {
                sort_keys(item);
            }
        }
        Node::Map(entries) => {
            for (_, value) in entries.iter_mut() {
                sort_keys(value);
            }
            entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        }
        _ => {}
    }
}

/// Returns the hash and length of `node`'s text. It streams, since images can make that megabytes.
fn digest(node: &Node) -> (String, usize) {
    struct Hashing(Sha256, usize);
    impl io::Write for Hashing {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.update(bytes);
            self.1 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut hashing = Hashing(Sha256::new(), 0);
    let _ = serde_json::to_writer(&mut hashing, node);
    (hex(&hashing.0.finalize()), hashing.1)
}
