//! Decides which servers are trusted: those that the system's roots, `SSL_CERT_FILE`,
//! `SSL_CERT_DIR` or the provider's own authority vouch for, or else the bundled roots.

use crate::base::text::from_saved;
use crate::config::env;
use crate::config::provider::TlsFiles;
use crate::sys::io::read_limited;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use std::fmt;
use std::path::{Path, PathBuf};

const SYSTEM_BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

pub struct Trust {
    roots: RootCertStore,
    /// The user gave these very certificates, so a server may show one of them as its own.
    given: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Trust {
    pub fn load(files: &TlsFiles, algorithms: WebPkiSupportedAlgorithms) -> Result<Self, String> {
        let mut trust = Self { roots: RootCertStore::empty(), given: Vec::new(), algorithms };
        let bundles = SYSTEM_BUNDLES.map(Path::new);
        let own = env("SSL_CERT_FILE").map(PathBuf::from);
        if own.as_deref().is_none_or(|own| !bundles.contains(&own)) {
            trust.add(&bundles.iter().find_map(|it| certificates(it).ok()).unwrap_or_default());
        }
        for (setting, file) in [("SSL_CERT_FILE", &own), ("ca_file", &files.ca)] {
            let Some(file) = file else { continue };
            let found = certificates(file).map_err(|cause| format!("{setting}: {cause}"))?;
            trust.add(&found);
            trust.given.extend(found);
        }
        for folder in env("SSL_CERT_DIR").unwrap_or_default().split_terminator(':') {
            // As for OpenSSL, a folder need not exist, and may hold other files.
            for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
                trust.add(&certificates(&entry.path()).unwrap_or_default());
            }
        }
        if trust.roots.is_empty() {
            trust.roots.roots = webpki_roots::TLS_SERVER_ROOTS.to_vec();
        }
        Ok(trust)
    }

    /// Adds authorities, each once. Systems' bundles hold a few that are too old to be read.
    fn add(&mut self, certificates: &[CertificateDer]) {
        for certificate in certificates {
            if self.roots.add(certificate.clone()).is_ok()
                && let [earlier @ .., new] = &self.roots.roots[..]
                && earlier.contains(new)
            {
                self.roots.roots.pop();
            }
        }
    }
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = ParsedCertificate::try_from(own)?;
        let algorithms = self.algorithms.all;
        match verify_server_cert_signed_by_trust_anchor(
            &parsed,
            &self.roots,
            chain,
            now,
            algorithms,
        ) {
            // `openssl req -x509` marks its certificate as an authority's, which is refused as a
            // server's. Its dates have been checked by then.
            Err(Error::InvalidCertificate(CertificateError::Other(_)))
                if self.given.iter().any(|given| given == own) => {}
            checked => checked?,
        }
        verify_server_name(&parsed, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl fmt::Debug for Trust {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Trust")
    }
}

pub fn pem(path: &Path) -> Result<Vec<u8>, String> {
    let bytes = read_limited(path, 4 << 20)
        .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let is_ascii = bytes.first().is_some_and(u8::is_ascii);
    Ok(if is_ascii { bytes } else { from_saved(&bytes).into_bytes() })
}

pub fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let found: Vec<_> = CertificateDer::pem_slice_iter(&pem(path)?).flatten().collect();
    if found.is_empty() {
        return Err(format!("{} holds no PEM certificate", path.display()));
    }
    Ok(found)
}
