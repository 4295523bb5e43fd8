//! The one gate. An effect is a value first. [`Gate::authorize`] judges and records it, and alone
//! gives out a [`Permit`], without which the functions in [`effect`] do nothing.

mod approvals;
mod authorize;
mod calls;
pub mod effect;
pub mod hooks;
pub mod preview;
mod screen;
mod session;
pub mod signing;

pub use approvals::{ApprovalReply, Approver};
pub use authorize::{Denied, Gate, Origin, Permit, Rollback};
pub use calls::{Caller, Screening, ToolCall};
pub use effect::Effect;
pub use screen::screen;
pub use session::{PermissionDecision, SessionGate};
