//! Speaks OpenAI's Chat Completions API, which many servers imitate.

mod decode;
mod encode;

use super::codec::Dialect;

pub(super) static DIALECT: Dialect = Dialect {
    path: |_| ("/chat/completions".into(), ""),
    key_header: "",
    headers: &[],
    body: encode::body,
    decoder: || Box::<decode::Stream>::default(),
};
