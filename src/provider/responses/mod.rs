//! Speaks OpenAI's Responses API. The provider stores nothing: each request has the whole history.

mod decode;
mod encode;

use super::codec::Dialect;

pub(super) static DIALECT: Dialect = Dialect {
    path: |_| ("/responses".into(), ""),
    key_header: "",
    headers: &[],
    body: encode::body,
    decoder: || Box::<decode::Stream>::default(),
};
