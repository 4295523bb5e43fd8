//! The same server as streamable HTTP on `POST /mcp`. It sends nothing unasked, so it needs no
//! stream, and it keeps nothing for a client.

use super::McpServer;
use super::revision::Post;
use crate::api::new_id;
use crate::base::json::Raw;
use crate::base::lock;
use crate::base::text::BOM;
use crate::engine::Engine;
use crate::wire::jsonrpc::{self, Batch, Endpoint, INVALID_REQUEST, METHOD_NOT_FOUND, PARSE_ERROR};
use crate::wire::transport::http::{Exchange, Refused, Server};
use crate::wire::transport::lines::BadLine;
use crate::wire::transport::stdio::{self, Listener, SharedProtocol};
use std::sync::{Arc, Mutex};

const PATH: &str = "/mcp";

type SharedServer = Arc<Mutex<McpServer>>;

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

fn route(mcp: &SharedServer, engine: &Engine, exchange: &mut Exchange) -> Result<(), Refused> {
    match (&*exchange.method, &*exchange.path) {
        (_, PATH) if !exchange.has_token => {
            let advice = b"send the token as `Authorization: Bearer TOKEN`\n";
            exchange.respond(401, "WWW-Authenticate: Bearer\r\n", advice);
        }
        ("POST", PATH) => return post(mcp, engine, exchange),
        (_, PATH) => exchange.respond(405, "Allow: POST\r\n", b""),
        _ => return Err(Refused(404, "MCP is served at /mcp")),
    }
    Ok(())
}

fn post(mcp: &SharedServer, engine: &Engine, exchange: &mut Exchange) -> Result<(), Refused> {
    let body = exchange.body()?;
    let [revision, method, name, session] =
        ["mcp-protocol-version", "mcp-method", "mcp-name", "mcp-session-id"]
            .map(|name| exchange.header(name).map(String::from));
    let client = session.clone().unwrap_or_else(new_id);
    let post = Post { client, revision, method, name, has_bad_revision: false };
    let (batch, done) = jsonrpc::awaited_batch().map_err(|_| Refused::NO_FILES)?;
    let text =
        str::from_utf8(body.strip_prefix(BOM).unwrap_or(&body)).map_err(|_| BadLine::NotUtf8);
    let parsed = jsonrpc::parse(text);
    let mut commands = Vec::new();
    let post = {
        let mut mcp = lock(mcp);
        mcp.post = Some(post);
        mcp.receive(parsed, &batch, &mut commands);
        mcp.post.take().unwrap_or_default()
    };
    drop(body);
    let protocol = mcp.clone() as SharedProtocol;
    stdio::send(&protocol, engine, &mut commands);
    // Only in the stateless revision does hanging up cancel a request.
    if post.is_stateless() && exchange.is_gone_before(&done) {
        lock(mcp).cancel(&|responder, _| responder.is_in(&batch), &mut commands);
        stdio::send(&protocol, engine, &mut commands);
    }

    let Batch { is_list, json, last_error, .. } = jsonrpc::wait_for(&batch, done);
    let status = match last_error {
        _ if json.is_empty() => 202,
        _ if is_list => 200,
        Some(PARSE_ERROR | INVALID_REQUEST) => 400,
        Some(_) if post.has_bad_revision => 400,
        Some(METHOD_NOT_FOUND) if post.is_stateless() => 404,
        _ => 200,
    };
    let mut headers =
        String::from(if status == 202 { "" } else { "Content-Type: application/json\r\n" });
    // The id only keeps one client from cancelling another's request by its id.
    if session.is_none() && !post.is_stateless() {
        headers += &format!("Mcp-Session-Id: {}\r\n", post.client);
    }
    exchange.respond(status, &headers, &json);
    Ok(())
}
