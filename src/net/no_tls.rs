//! This file replaces `tls/` in a build without the `tls` feature.

use ureq::unversioned::transport::{ConnectionDetails, Transport};

#[derive(Clone)]
pub enum Tls {}

impl Tls {
    pub fn new(_: &crate::config::provider::TlsFiles) -> Result<Self, String> {
        Err("this build has no TLS: use an http:// base URL, or build with the `tls` feature"
            .into())
    }

    pub fn wrap(
        &self,
        _: Box<dyn Transport>,
        _: &str,
        _: &ConnectionDetails,
    ) -> Result<Box<dyn Transport>, ureq::Error> {
        match *self {}
    }
}

pub fn certificate_advice(_: &std::io::Error) -> Option<&'static str> {
    None
}
