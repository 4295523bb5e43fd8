//! Holds the one table of open requests, which a connection's readers and callers share. It takes
//! whatever a server sends, and does no I/O. No message, however odd, ends the connection.

use crate::base::cancel::{Cancel, Cancelled};
use crate::base::json::{self, Node, Raw};
use crate::base::lock;
use crate::base::text::{clip, one_line};
use crossbeam_channel::{Receiver, Sender, bounded};
use std::sync::{Mutex, MutexGuard};

pub const MAX_MESSAGE_BYTES: usize = 16 << 20;
const MAX_UNREAD_PROGRESS: usize = 32;

pub struct PendingRequests {
    /// This token is cancelled once the connection is of no more use.
    pub ended: Cancel,
    table: Mutex<Table>,
    pub on_list_changed: Box<dyn Fn() + Send + Sync>,
}

#[derive(Default)]
pub struct Table {
    /// The revision is empty until one is agreed or tried.
    pub revision: &'static str,
    last_id: u64,
    open: Vec<OpenRequest>,
    /// The connection ended for this cause.
    cause: Option<Failure>,
}

struct OpenRequest {
    id: u64,
    wake_tx: Sender<()>,
    progress: Vec<String>,
    reply: Option<Reply>,
}

/// A ticket stands for an open request. Once it is dropped, the reply is ignored.
pub struct Ticket<'a> {
    pub id: u64,
    /// A message arrives here when there is progress or a reply to take.
    pub wake_rx: Receiver<()>,
    pending: &'a PendingRequests,
}

pub type Reply = Result<Raw, Failure>;

#[derive(Clone)]
pub struct Failure {
    pub kind: Kind,
    pub message: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// The server refused, with this error code and this HTTP status or 0.
    Refused(i32, u16),
    /// The stream ended early, so the server may or may not have acted.
    Broken,
    /// The server has forgotten the session, and did not act.
    Expired,
    Other,
}

impl PendingRequests {
    pub fn new(on_list_changed: Box<dyn Fn() + Send + Sync>) -> Self {
        Self { ended: Cancel::default(), table: Mutex::default(), on_list_changed }
    }

    pub fn table(&self) -> MutexGuard<'_, Table> {
        lock(&self.table)
    }

    pub fn open(&self) -> Ticket<'_> {
        let (wake_tx, wake_rx) = bounded(1);
        let mut table = self.table();
        table.last_id += 1;
        let id = table.last_id;
        table.open.push(OpenRequest { id, wake_tx, progress: Vec::new(), reply: None });
        Ticket { id, wake_rx, pending: self }
    }

    pub fn is_waiting(&self, id: u64) -> bool {
        self.table().open.iter().any(|open| open.id == id && open.reply.is_none())
    }

    fn update(&self, id: Option<u64>, change: impl FnOnce(&mut OpenRequest)) {
        if let Some(open) = self.table().open.iter_mut().find(|open| Some(open.id) == id) {
            change(open);
            let _ = open.wake_tx.try_send(());
        }
    }

    /// Stores a request's reply. Only the first one counts.
    pub fn settle(&self, id: Option<u64>, reply: Reply) {
        self.update(id, |open| {
            open.reply.get_or_insert(reply);
        });
    }

    /// Says whether the text was JSON-RPC. `answer` gets the replies to the server's own requests.
    pub fn receive(&self, text: &str, answer: &mut dyn FnMut(Vec<u8>)) -> bool {
        let batch = Node::parse(text).unwrap_or_default();
        for message in batch.items() {
            let id = &message["id"];
            let params = &message["params"];
            match message["method"].as_str() {
                Some(method) if !id.is_null() => answer(reply_to(id, method)),
                Some("notifications/progress") => {
                    self.update(params["progressToken"].count(), |open| {
                        open.progress.truncate(MAX_UNREAD_PROGRESS - 1);
                        open.progress.push(progress_line(params));
                    })
                }
                Some(method) if method.ends_with("/list_changed") => (self.on_list_changed)(),
                Some(_) => {}
                None if !message["error"].is_null() => {
                    self.settle(id.count(), Err(Failure::of_error(&message["error"], 0)))
                }
                None if !message["result"].is_null() => {
                    self.settle(id.count(), Ok(Raw::of(&message["result"])))
                }
                None => {}
            }
        }
        !batch[0]["jsonrpc"].is_null()
    }

    /// Ends the connection. The first cause is kept.
    pub fn end(&self, cause: Failure) {
        self.table().cause.get_or_insert(cause);
        self.ended.cancel();
    }

    /// Ends the connection. The request `id` gets `cause`, and all others only its message.
    pub fn end_after(&self, id: u64, cause: Failure) {
        let mut table = self.table();
        table.cause.get_or_insert(cause.message.clone().into());
        if let Some(open) = table.open.iter_mut().find(|open| open.id == id) {
            open.reply = Some(Err(cause));
        }
        drop(table);
        self.ended.cancel();
    }

    pub fn cause(&self) -> Option<Failure> {
        self.table().cause.clone()
    }
}

/// Treadle declares no capability, so `ping` is all that a server may ask.
fn reply_to(id: &Node, method: &str) -> Vec<u8> {
    json::object(|reply| {
        reply.put("jsonrpc", "2.0").put("id", id);
        if method == "ping" {
            reply.object("result");
        } else {
            reply.object("error").put("code", &-32601).put("message", "method not found");
        }
    })
}

fn progress_line(params: &Node) -> String {
    let total = params["total"].number().map(|total| format!("/{total}")).unwrap_or_default();
    let done = params["progress"].number().unwrap_or_default();
    format!("{done}{total} {}", clip(params["message"].str(), 1000)).trim_end().to_owned() + "\n"
}

impl Ticket<'_> {
    /// Takes the progress since the last call, and the reply if it has come.
    pub fn take(&self) -> (Vec<String>, Option<Reply>) {
        let mut table = self.pending.table();
        let Some(at) = table.open.iter().position(|open| open.id == self.id) else {
            return Default::default();
        };
        let progress = std::mem::take(&mut table.open[at].progress);
        let is_answered = table.open[at].reply.is_some();
        (progress, if is_answered { table.open.remove(at).reply } else { None })
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.pending.table().open.retain(|open| open.id != self.id);
    }
}

impl Failure {
    pub fn of_error(error: &Node, status: u16) -> Self {
        let code = error["code"].number().unwrap_or_default() as i32;
        let text = one_line(&error["message"].or(error).to_text(), 2000);
        let message = format!("error {code}: {text} {}", one_line(&error["data"].to_text(), 1000));
        Self { kind: Kind::Refused(code, status), message: message.trim_end().into() }
    }

    pub fn too_large() -> Self {
        "its reply is larger than the limit of 16 MiB; ask for less".to_owned().into()
    }
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self { kind: Kind::Other, message }
    }
}

impl From<Cancelled> for Failure {
    fn from(cancelled: Cancelled) -> Self {
        String::from(cancelled).into()
    }
}
