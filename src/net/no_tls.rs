//! This file replaces `tls.rs` in a build without the `tls` feature.

pub fn configure<Builder>(
    _: Builder,
    _: &crate::config::provider::TlsFiles,
) -> Result<Builder, String> {
    Err("this build has no TLS: use an http:// base URL, or build with the `tls` feature".into())
}

pub fn is_about_a_certificate(_: &std::io::Error) -> bool {
    false
}
