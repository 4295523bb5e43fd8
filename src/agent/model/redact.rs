//! Masks secrets in what a model says. It has not been shown any, but a provider's echo or a lucky
//! guess must not reach clients or the journal either.

use crate::api::Delta;
use crate::message::{Block, Reply};
use crate::policy::secrets::Secrets;
use crate::tools::masking::Masker;

pub struct DeltaMasker<'a> {
    secrets: &'a Secrets,
    masker: Masker,
    /// An empty delta of the kind whose end the masker may be holding back.
    open: Option<Delta>,
}

fn text_of(delta: &mut Delta) -> Option<&mut String> {
    match delta {
        Delta::Text(text) | Delta::Reasoning(text) | Delta::CallArguments { text, .. } => {
            Some(text)
        }
        _ => None,
    }
}

impl<'a> DeltaMasker<'a> {
    pub fn new(secrets: &'a Secrets) -> Self {
        Self { secrets, masker: Masker::default(), open: None }
    }

    pub fn deltas(&mut self, deltas: &mut Vec<Delta>) {
        for mut delta in std::mem::replace(deltas, Vec::with_capacity(deltas.len())) {
            let mut text = text_of(&mut delta).map(std::mem::take).unwrap_or_default();
            if self.open.as_ref() != Some(&delta) {
                if let Some(held) = self.release() {
                    deltas.push(held);
                }
                self.open = Some(delta.clone());
            }
            let Some(place) = text_of(&mut delta) else {
                deltas.push(delta);
                continue;
            };
            self.masker.push_text(self.secrets, &mut text);
            if !text.is_empty() {
                *place = text;
                deltas.push(delta);
            }
        }
    }

    fn release(&mut self) -> Option<Delta> {
        let mut delta = self.open.take()?;
        let text = text_of(&mut delta)?;
        self.masker.push_text(self.secrets, text);
        (!text.is_empty()).then_some(delta)
    }

    /// Masks the whole reply, and returns the text that was still held back.
    pub fn finish(mut self, reply: &mut Reply) -> Option<Delta> {
        for block in &mut reply.blocks {
            match block {
                // Signed reasoning must go back as it came.
                Block::Reasoning(passage) if passage.opaque.is_some() => {}
                Block::Text(passage) | Block::Reasoning(passage) => {
                    self.secrets.mask(&mut passage.text)
                }
                Block::Call(call) => self.secrets.mask(&mut call.arguments),
            }
        }
        self.secrets.mask(&mut reply.explanation);
        self.secrets.mask(&mut reply.request_id);
        self.release()
    }
}
