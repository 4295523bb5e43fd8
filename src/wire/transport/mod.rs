//! How bytes reach a protocol and leave it: standard input and output, or HTTP.

#[cfg(feature = "http")]
pub mod http;
pub mod lines;
pub mod stdio;
