//! The one JSON-RPC endpoint under Jan's RPC, MendCode's app-server, FreeCode's IPC, ACP and MCP.
//! It reads messages and batches, keeps the open requests, and writes responses. A protocol
//! implements [`Endpoint`], and says what each method asks of the engine.
// Each protocol uses a part of this, and a build may leave protocols out.
#![cfg_attr(
    not(all(
        feature = "acp",
        feature = "app-server",
        feature = "mcp-serve",
        feature = "rpc",
        feature = "web"
    )),
    allow(dead_code, unused_imports, unused_macros)
)]

mod endpoint;
mod message;
mod open_requests;
mod responder;
mod salvage;

pub use endpoint::*;
pub use message::*;
pub use open_requests::*;
pub use responder::*;
