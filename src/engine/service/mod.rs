//! The typed queries that clients can make. Each reads the disk or the network, so it runs as a job.

pub mod models;
pub mod views;

use crate::api::{Answer, CommandError, Query};
use crate::base::cancel::Cancel;

pub fn answer(query: Query, _cancel: &Cancel) -> Result<Answer, CommandError> {
    match query {}
}
