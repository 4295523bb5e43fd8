//! What every client needs, in types and not in any protocol's JSON: a session's live view, a
//! call's title and kind, and slash commands.

mod calls;
mod command;
mod controller;
mod parts;
mod replies;
mod reports;
mod session;
mod slash;
mod update;

pub use calls::*;
pub use command::{OnReply, UserCommand, parse_mode};
pub use controller::Controller;
pub use parts::*;
pub use reports::{ContextShare, context_shares};
pub use session::LiveSession;
pub use slash::{ListedCommand, list_commands, place_id};
pub use update::{Update, describe_age, describe_key, is_lookup};
