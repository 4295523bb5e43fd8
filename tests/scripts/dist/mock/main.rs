//! A model behind HTTPS, for a machine that has no other TLS server.
//!
//! `mock PEM REPLY…` answers each POST with the next file, and ends after the last one.

#![allow(clippy::disallowed_methods, reason = "this is no part of Treadle")]

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use std::error::Error;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;

/// Reads a whole request, and says whether it is a POST.
fn read_request(stream: &mut dyn Read) -> Result<bool, Box<dyn Error>> {
    let mut input = BufReader::new(stream);
    let mut is_post = false;
    let mut length = 0;
    for line in input.by_ref().lines() {
        let line = line?.to_ascii_lowercase();
        if line.is_empty() {
            break;
        }
        is_post |= line.starts_with("post ");
        if let Some(value) = line.strip_prefix("content-length:") {
            length = value.trim().parse()?;
        }
    }
    io::copy(&mut input.take(length), &mut io::sink())?;
    Ok(is_post)
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange")]
fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let pem = std::fs::read(arguments.next().ok_or("give a PEM file, and then the replies")?)?;
    let chain = vec![CertificateDer::from_pem_slice(&pem)?];
    let config = ServerConfig::builder().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(chain, PrivateKeyDer::from_pem_slice(&pem)?)?);
    let listener = TcpListener::bind("127.0.0.1:8443")?;
    println!("listening");
    let mut replies = arguments.peekable();
    while replies.peek().is_some() {
        let connection = ServerConnection::new(config.clone())?;
        let mut stream = StreamOwned::new(connection, listener.accept()?.0);
        let is_post = read_request(&mut stream)?;
        let (status, body) = match replies.next_if(|_| is_post) {
            Some(file) => ("200 OK", std::fs::read_to_string(file)?),
            None => ("404 Not Found", String::new()),
        };
        let headers = format!("content-type: text/event-stream\r\ncontent-length: {}", body.len());
        write!(stream, "HTTP/1.1 {status}\r\n{headers}\r\nconnection: close\r\n\r\n{body}")?;
        stream.flush()?;
    }
    Ok(())
}
