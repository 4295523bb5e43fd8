//! Speaks Google's Gemini API, through `streamGenerateContent`.

mod decode;
mod encode;

use super::codec::Dialect;
use crate::base::text::percent_encode;

pub(super) static DIALECT: Dialect = Dialect {
    path: |id| {
        let id = percent_encode(id.trim_start_matches("models/"));
        (format!("/models/{id}:streamGenerateContent"), "alt=sse")
    },
    key_header: "x-goog-api-key",
    headers: &[],
    body: encode::body,
    decoder: || Box::<decode::Stream>::default(),
};
