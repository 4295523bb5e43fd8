//! Sending a request. A permit covers one origin for as long as its holder keeps it, since an MCP
//! server or a paged list takes many requests.

use super::{Effect, origin_of};
use crate::base::cancel::Cancel;
use crate::gate::authorize::Permit;
use crate::net::client::{Fault, Net, Request, Response};

/// Returns once the headers are in, whatever the status.
pub fn send<'a>(
    permit: &Permit,
    client: &'a Net,
    request: Request,
    cancel: &'a Cancel,
) -> Result<Response<'a>, Fault> {
    match permit.effect() {
        Effect::Fetch { url, .. } if origin_of(url) == origin_of(request.url) => {
            client.send(request, cancel)
        }
        _ => Err(client.fault(ureq::Error::BadUri("it leads to another server".into()))),
    }
}
