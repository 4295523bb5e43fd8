//! Speaks Anthropic's Messages API.

mod decode;
mod encode;

use super::codec::Dialect;

pub(super) static DIALECT: Dialect = Dialect {
    path: |_| ("/messages".into(), ""),
    key_header: "x-api-key",
    headers: &[("anthropic-version", "2023-06-01")],
    body: encode::body,
    decoder: || Box::<decode::Stream>::default(),
};
