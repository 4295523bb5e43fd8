//! HTTP connections, with their proxies, name lookups and TLS. Only the gate opens one.

#![allow(clippy::disallowed_methods, reason = "connections are made here, for the gate")]

pub mod client;
mod connection;
#[cfg(test)]
mod properties;
pub mod proxy;
pub mod resolver;
#[cfg_attr(not(feature = "tls"), path = "no_tls.rs")]
pub mod tls;
