//! Configures TLS. It trusts the system's roots, `SSL_CERT_FILE` and the provider's own authority,
//! or the bundled roots if there is none of these.

use crate::base::text::from_saved;
use crate::config::env;
use crate::config::provider::TlsFiles;
use crate::sys::io::read_limited;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::PrivateKeyDer;
use rustls::sign::CertifiedKey;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use ureq::config::ConfigBuilder;
use ureq::tls::{Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig, parse_pem};
use ureq::typestate::AgentScope;

const SYSTEM_BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

pub fn configure(
    config: ConfigBuilder<AgentScope>,
    files: &TlsFiles,
) -> Result<ConfigBuilder<AgentScope>, String> {
    let own = env("SSL_CERT_FILE").map(PathBuf::from);
    let bundles = SYSTEM_BUNDLES.map(Path::new);
    let mut roots = Vec::new();
    if own.as_deref().is_none_or(|own| !bundles.contains(&own)) {
        roots = bundles.iter().find_map(|bundle| certificates(bundle).ok()).unwrap_or_default();
    }
    for (setting, file) in [("SSL_CERT_FILE", &own), ("ca_file", &files.ca)] {
        let Some(file) = file else { continue };
        roots.extend(certificates(file).map_err(|cause| format!("{setting}: {cause}"))?);
    }
    let roots =
        if roots.is_empty() { RootCerts::WebPki } else { RootCerts::Specific(Arc::new(roots)) };
    let crypto = Arc::new(crypto());
    let identity = identity(files, &crypto).map_err(|cause| format!("client_cert: {cause}"))?;
    let tls = TlsConfig::builder()
        .root_certs(roots)
        .client_cert(identity)
        .unversioned_rustls_crypto_provider(crypto);
    Ok(config.tls_config(tls.build()))
}

/// Loads the client certificate. Its key may be in the same file.
fn identity(files: &TlsFiles, crypto: &CryptoProvider) -> Result<Option<ClientCert>, String> {
    let Some(certificate) = &files.certificate else {
        if files.key.is_some() {
            return Err("it is missing, though client_key is set".into());
        }
        return Ok(None);
    };
    let chain = certificates(certificate)?;
    let key_file = files.key.as_ref().unwrap_or(certificate);
    let no_key = |_| format!("{} holds no unencrypted PEM key; set client_key", key_file.display());
    let key = PrivateKey::from_pem(&pem(key_file)?).map_err(no_key)?;
    // ureq panics on a key that does not fit, so the pair is tried here first.
    let der_chain = chain.iter().map(|certificate| certificate.der().to_vec().into()).collect();
    let der_key = PrivateKeyDer::try_from(key.der().to_vec())?;
    CertifiedKey::from_der(der_chain, der_key, crypto)
        .map_err(|error| format!("it cannot be used with its key: {error}"))?;
    Ok(Some(ClientCert::new_with_certs(&chain, key)))
}

fn pem(path: &Path) -> Result<Vec<u8>, String> {
    let bytes = read_limited(path, 4 << 20)
        .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let is_ascii = bytes.first().is_some_and(u8::is_ascii);
    Ok(if is_ascii { bytes } else { from_saved(&bytes).into_bytes() })
}

fn certificates(path: &Path) -> Result<Vec<Certificate<'static>>, String> {
    let certificate =
        |item| if let Ok(PemItem::Certificate(found)) = item { Some(found) } else { None };
    let found: Vec<_> = parse_pem(&pem(path)?).filter_map(certificate).collect();
    if found.is_empty() {
        return Err(format!("{} holds no PEM certificate", path.display()));
    }
    Ok(found)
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

/// Says whether either side has refused the other's certificate, which no retry can mend.
pub fn is_about_a_certificate(error: &std::io::Error) -> bool {
    use rustls::AlertDescription::*;
    match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(_) | rustls::Error::NoCertificatesPresented) => true,
        Some(rustls::Error::AlertReceived(alert)) => {
            [BadCertificate, UnsupportedCertificate, CertificateRevoked, CertificateExpired]
                .contains(alert)
                || [CertificateUnknown, CertificateRequired, UnknownCA].contains(alert)
        }
        _ => false,
    }
}
