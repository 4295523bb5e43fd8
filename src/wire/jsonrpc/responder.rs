//! The way back from a request to the client that made it.

use super::message::{Error, write_response};
use crate::base::json::Raw;
use crate::base::lock;
use crate::wire::Output;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::sync::{Arc, Mutex};

/// The responses to one line or one HTTP body, which leave together.
#[derive(Default)]
pub struct Batch {
    /// The client sent a list, and gets one.
    pub is_list: bool,
    /// The responses so far are whole JSON, or empty if there are none.
    pub json: Vec<u8>,
    /// The code of the latest response, if that is an error.
    pub last_error: Option<i32>,
    pub(super) unanswered: usize,
    /// An HTTP request waits for this pipe to close, and then takes the responses itself.
    pub(super) waiter: Option<PipeWriter>,
}

pub type SharedBatch = Arc<Mutex<Batch>>;

/// The right to answer one request. The default one stands for no request, and writes nothing.
#[derive(Default)]
pub struct Responder {
    /// There is no id, and so no response, for a notification or a cancelled request.
    pub id: Option<Raw>,
    batch: Option<SharedBatch>,
}

/// Makes a batch for an HTTP request, and the pipe that closes when the batch is whole.
pub fn awaited_batch() -> io::Result<(SharedBatch, PipeReader)> {
    let (done, waiter) = io::pipe()?;
    Ok((Arc::new(Mutex::new(Batch { waiter: Some(waiter), ..Batch::default() })), done))
}

pub fn wait_for(batch: &SharedBatch, mut done: PipeReader) -> Batch {
    // Nothing is ever written, so the read ends when the pipe closes.
    let _ = done.read_exact(&mut [0]);
    std::mem::take(&mut lock(batch))
}

impl Responder {
    pub(super) fn new(id: Option<Raw>, batch: &SharedBatch) -> Self {
        lock(batch).unanswered += 1;
        Self { id, batch: Some(batch.clone()) }
    }

    pub fn is_in(&self, batch: &SharedBatch) -> bool {
        self.batch.as_ref().is_some_and(|own| Arc::ptr_eq(own, batch))
    }

    pub fn respond(self, result: Result<Raw, Error>, out: &mut Output) {
        let Some(batch) = self.batch else { return };
        let mut batch = lock(&batch);
        if let Some(id) = self.id {
            batch.add(&id, result);
        }
        batch.unanswered -= 1;
        if batch.unanswered == 0 && batch.waiter.take().is_none() && !batch.json.is_empty() {
            out.line_with(&mut |line| line.append(&mut batch.json));
        }
    }
}

impl Batch {
    fn add(&mut self, id: &Raw, result: Result<Raw, Error>) {
        if self.is_list {
            let lead = if self.json.pop().is_some() { b',' } else { b'[' };
            self.json.push(lead);
        }
        write_response(&mut self.json, id, result.as_ref());
        if self.is_list {
            self.json.push(b']');
        }
        self.last_error = result.err().map(|error| error.code);
    }
}
