//! Speaks TLS on a connection, and says what to do about a refused certificate.

mod trust;

use super::connection::buffers;
use crate::config::provider::TlsFiles;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use std::fmt;
use std::io::{self, Read, Write};
use std::sync::Arc;
use trust::{Trust, certificates, pem};
use ureq::Error;
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, LazyBuffers, NextTimeout, Transport, TransportAdapter,
};

#[derive(Clone)]
pub struct Tls(Arc<ClientConfig>);

struct Secured {
    stream: StreamOwned<ClientConnection, TransportAdapter>,
    buffers: LazyBuffers,
}

impl Tls {
    pub fn new(files: &TlsFiles) -> Result<Self, String> {
        let crypto = Arc::new(crypto());
        let trust = Trust::load(files, crypto.signature_verification_algorithms)?;
        let identity = identity(files, &crypto).map_err(|cause| format!("client_cert: {cause}"))?;
        let versions = ClientConfig::builder_with_provider(crypto)
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?;
        let config = versions.dangerous().with_custom_certificate_verifier(Arc::new(trust));
        Ok(Self(Arc::new(match identity {
            Some(own) => config.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(own))),
            None => config.with_no_client_auth(),
        })))
    }

    /// Returns once the handshake with `host` is done.
    pub fn wrap(
        &self,
        plain: Box<dyn Transport>,
        host: &str,
        to: &ConnectionDetails,
    ) -> Result<Box<dyn Transport>, Error> {
        let name = ServerName::try_from(host.to_owned())
            .map_err(|_| Error::BadUri("no certificate can have this host's name".into()))?;
        let mut conn = ClientConnection::new(self.0.clone(), name).map_err(io::Error::other)?;
        let mut sock = TransportAdapter::new(plain, to.current_time.clone());
        sock.set_timeout(to.timeout);
        conn.complete_io(&mut sock)?;
        Ok(Box::new(Secured { stream: StreamOwned { conn, sock }, buffers: buffers() }))
    }
}

/// Loads the client certificate. Its key may be in the same file.
fn identity(files: &TlsFiles, crypto: &CryptoProvider) -> Result<Option<CertifiedKey>, String> {
    let Some(certificate) = &files.certificate else {
        if files.key.is_some() {
            return Err("it is missing, though client_key is set".into());
        }
        return Ok(None);
    };
    let chain = certificates(certificate)?;
    let key_file = files.key.as_ref().unwrap_or(certificate);
    let no_key = |_| format!("{} holds no unencrypted PEM key; set client_key", key_file.display());
    let key = PrivateKeyDer::from_pem_slice(&pem(key_file)?).map_err(no_key)?;
    let pair = CertifiedKey::from_der(chain, key, crypto);
    pair.map(Some).map_err(|error| format!("it cannot be used with its key: {error}"))
}

#[cfg(feature = "tls-aws-lc")]
fn crypto() -> CryptoProvider {
    rustls::crypto::aws_lc_rs::default_provider()
}

#[cfg(not(feature = "tls-aws-lc"))]
#[allow(deprecated, reason = "ring lacks post-quantum key exchange; `tls-aws-lc` has it")]
fn crypto() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Gives advice if either side has refused the other's certificate, which no retry can mend.
pub fn certificate_advice(error: &io::Error) -> Option<&'static str> {
    use rustls::AlertDescription::*;
    use rustls::CertificateError::{
        Expired, ExpiredContext, NotValidForNameContext, NotValidYetContext,
    };
    use rustls::Error::{AlertReceived, InvalidCertificate, NoCertificatesPresented};
    match error.get_ref()?.downcast_ref()? {
        InvalidCertificate(Expired | ExpiredContext { .. } | NotValidYetContext { .. }) => {
            Some("Check this machine's clock. If it is right, the server needs a new certificate.")
        }
        InvalidCertificate(NotValidForNameContext { .. }) => {
            Some("Use a name that the certificate has, or reissue it with this subjectAltName.")
        }
        InvalidCertificate(_)
        | NoCertificatesPresented
        | AlertReceived(
            BadCertificate
            | UnsupportedCertificate
            | CertificateRevoked
            | CertificateExpired
            | CertificateUnknown
            | CertificateRequired
            | UnknownCA,
        ) => Some(
            "Set SSL_CERT_FILE or ca_file for a private authority, and client_cert if the server \
             wants one.",
        ),
        _ => None,
    }
}

impl Transport for Secured {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        self.stream.sock.set_timeout(timeout);
        Ok(self.stream.write_all(&self.buffers.output()[..amount])?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.stream.sock.set_timeout(timeout);
        let count = self.stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(count);
        Ok(count > 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.sock.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}

impl fmt::Debug for Secured {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Secured")
    }
}
