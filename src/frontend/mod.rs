//! What every client needs, in types and not in any protocol's JSON: a session's live view, a
//! call's title and status, and slash commands.

mod calls;
mod parts;
mod session;

pub use calls::*;
pub use parts::*;
#[allow(unused_imports)]
pub use session::LiveSession;
