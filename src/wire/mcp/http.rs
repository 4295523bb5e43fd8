//! The same server as streamable HTTP on `POST /mcp`. It sends nothing unasked, so it needs no
//! stream, and it keeps nothing for a client.

use super::{Bundle, Labels, McpServer};
use crate::base::json::Raw;
use crate::base::lock;
use crate::base::text::BOM;
use crate::engine::Engine;
use crate::journal::store::new_id;
use crate::wire::jsonrpc::{METHOD_NOT_FOUND, Responses};
use crate::wire::transport::http::{Exchange, Refused, Server};
use crate::wire::transport::lines::BadLine;
use crate::wire::transport::stdio::{self, Listener, SharedProtocol};
use std::io::Read;
use std::sync::{Arc, Mutex};

const PATH: &str = "/mcp";

/// The first line on standard output has the URL, and the token if it is to be shown.
pub fn listen(mut mcp: McpServer, server: Server, shows_token: bool) -> Listener {
    mcp.banner = Some(Raw::object(|banner| {
        banner.put("url", &format!("http://{}{PATH}", server.address));
        banner.put_some("token", shows_token.then_some(server.token.as_str()));
    }));
    let mcp = Arc::new(Mutex::new(mcp));
    let protocol = mcp.clone();
    let start =
        move |engine| server.start(Box::new(move |exchange| route(&mcp, &engine, exchange)));
    Listener { protocol, start: Box::new(start) }
}

fn route(
    mcp: &Arc<Mutex<McpServer>>,
    engine: &Engine,
    exchange: &mut Exchange,
) -> Result<(), Refused> {
    match (&*exchange.method, &*exchange.path) {
        (_, PATH) if !exchange.has_token => exchange.respond(
            401,
            "WWW-Authenticate: Bearer\r\n",
            b"send the token as `Authorization: Bearer TOKEN`\n",
        ),
        ("POST", PATH) => return post(mcp, engine, exchange),
        (_, PATH) => exchange.respond(405, "Allow: POST\r\n", b""),
        _ => return Err(Refused(404, "MCP is served at /mcp")),
    }
    Ok(())
}

fn post(
    mcp: &Arc<Mutex<McpServer>>,
    engine: &Engine,
    exchange: &mut Exchange,
) -> Result<(), Refused> {
    let body = exchange.body()?;
    let [revision, method, name, session] =
        ["mcp-protocol-version", "mcp-method", "mcp-name", "mcp-session-id"]
            .map(|name| exchange.header(name).map(String::from));
    let labels = Labels { revision, method, name };
    let (mut done, waiter) =
        std::io::pipe().map_err(|_| Refused(503, "too many files are open"))?;
    let bundle = Bundle {
        client: session.clone().unwrap_or_else(new_id),
        waiter: Some(waiter),
        ..Bundle::default()
    };
    let (bundle, mut commands) = (Arc::new(Mutex::new(bundle)), Vec::new());
    let text =
        str::from_utf8(body.strip_prefix(BOM).unwrap_or(&body)).map_err(|_| BadLine::NotUtf8);
    lock(mcp).receive(text, Some(&labels), &bundle, &mut commands);
    drop(body);
    let (is_owed, protocol) = (lock(&bundle).owed > 0, mcp.clone() as SharedProtocol);
    stdio::send(&protocol, engine, &mut commands);
    // Only in the stateless revision does hanging up cancel a request.
    if is_owed && labels.is_stateless() && exchange.is_gone_before(&done) {
        lock(mcp).withdraw(&|owed| Arc::ptr_eq(&owed.bundle, &bundle), &mut commands);
        stdio::send(&protocol, engine, &mut commands);
    }
    is_owed.then(|| done.read_exact(&mut [0]));

    let Bundle {
        client, responses: Responses { is_batch, json }, last_error, is_malformed, ..
    } = std::mem::take(&mut *lock(&bundle));
    let status = match last_error {
        _ if json.is_empty() => 202,
        Some(_) if is_malformed && !is_batch => 400,
        Some(METHOD_NOT_FOUND) if labels.is_stateless() && !is_batch => 404,
        _ => 200,
    };
    let mut headers =
        String::from(if status == 202 { "" } else { "Content-Type: application/json\r\n" });
    // It only keeps one client from cancelling another's request by its id.
    if session.is_none() && !labels.is_stateless() {
        headers += &format!("Mcp-Session-Id: {client}\r\n");
    }
    exchange.respond(status, &headers, &json);
    Ok(())
}
