//! HTTP connections, with their proxies, name lookups and TLS. Only the gate opens one.

pub mod client;
#[cfg(test)]
mod properties;
mod proxy;
pub mod resolver;
#[cfg_attr(not(feature = "tls"), path = "no_tls.rs")]
mod tls;
