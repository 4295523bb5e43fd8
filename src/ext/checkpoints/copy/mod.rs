//! A checkpoint is a copy, in one file, of the files that git would not ignore, with a list of
//! those that it would. It can say what has changed since, even if a command removes `.git`.

mod checkpoint;
mod create;
mod entry;
pub mod moves;
pub mod sparse;
pub mod survey;
mod walk;

pub use checkpoint::Checkpoint;
pub use entry::Entry;
pub use walk::Scope;
