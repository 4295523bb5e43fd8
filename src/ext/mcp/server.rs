//! Manages one server over a session's life. Its keeper thread connects, reads the lists whenever
//! they change, and cleans up. Other threads only ask the keeper, and wait.

use super::Watcher;
use super::capabilities::{self, Offered};
use super::connection::{Connection, McpRequest, Wire};
use super::http::Http;
use super::pending::{Failure, Kind, PendingRequests};
use super::stdio::Process;
use crate::api::{ServerList, ServerState, ServerStatus};
use crate::base::cancel::{Cancel, Cancelled};
use crate::base::json::Raw;
use crate::base::{lock, spawn};
use crate::config::mcp::{Server, Transport};
use crate::gate::Gate;
use crate::tools::external::ExternalTool;
use crossbeam_channel::{Receiver, Sender, bounded, never, select_biased};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// A server that was connected is restarted this many times in a row with no call answered.
const MAX_RESTARTS: u32 = 3;
/// This pause slows down a server that keeps announcing changes and has none.
const FALSE_ALARM_PAUSE: Duration = Duration::from_secs(1);

pub struct McpServer {
    pub server: Server,
    pub closing: Cancel,
    gate: Gate,
    watcher: Watcher,
    list: ServerList,
    wake: (Sender<()>, Receiver<()>),
    now: Mutex<Lifecycle>,
}

struct Lifecycle {
    status: ServerStatus,
    tools: Vec<Arc<ExternalTool>>,
    /// A connection stays here after it has ended, until somebody has asked for a new one.
    connection: Option<Arc<Connection>>,
    /// These are the keeper's current round and its next one. Each is cancelled when it is done.
    rounds: [Option<Cancel>; 2],
    restarts: u32,
    keeper: Option<JoinHandle<()>>,
}

/// Pairs a connection with what its server said of itself.
pub type Opened = (Arc<Connection>, Raw);

impl McpServer {
    pub fn new(
        server: &Server,
        on: bool,
        gate: Gate,
        watcher: &Watcher,
        list: &ServerList,
    ) -> Arc<Self> {
        let state = if on { ServerState::Connecting } else { ServerState::Disabled };
        let name = server.name.clone();
        let transport = server.transport;
        let prefix = format!("mcp__{}__", server.label());
        let status = ServerStatus { name, prefix, transport, state, offers: Arc::default() };
        let rounds = [None, on.then(Cancel::default)];
        let now = Lifecycle {
            status,
            tools: Vec::new(),
            connection: None,
            rounds,
            restarts: 0,
            keeper: None,
        };
        Arc::new(Self {
            server: server.clone(),
            closing: Cancel::default(),
            gate,
            watcher: watcher.clone(),
            list: list.clone(),
            wake: bounded(1),
            now: now.into(),
        })
    }

    pub fn is_for(&self, server: &Server, on: bool) -> bool {
        self.server == *server
            && on != (self.status().state == ServerState::Disabled)
            && self.closing.check().is_ok()
    }

    pub fn status(&self) -> ServerStatus {
        lock(&self.now).status.clone()
    }

    pub fn tools(&self) -> Vec<Arc<ExternalTool>> {
        lock(&self.now).tools.clone()
    }

    pub fn start(self: &Arc<Self>) {
        let mut now = lock(&self.now);
        let peer = self.clone();
        if now.keeper.is_none() && now.status.state == ServerState::Connecting {
            let _ = self.wake.0.try_send(());
            match spawn("mcp", move || peer.keep()) {
                Ok(keeper) => now.keeper = Some(keeper),
                Err(cause) => {
                    now.rounds = [None, None];
                    drop(now);
                    self.update(ServerState::Failed(cause), Offered::default());
                }
            }
        }
    }

    pub fn join(&self) {
        let keeper = lock(&self.now).keeper.take();
        if let Some(keeper) = keeper {
            let _ = keeper.join();
        }
    }

    fn ask_for_round(&self, now: &mut Lifecycle) {
        now.rounds[1].get_or_insert_default();
        let _ = self.wake.0.try_send(());
    }

    /// Asks the keeper to restart a server that has lost its connection.
    pub fn revive(&self) {
        let mut now = lock(&self.now);
        if now.restarts < MAX_RESTARTS
            && now.connection.take_if(|it| it.board.cause().is_some()).is_some()
        {
            now.restarts += 1;
            self.ask_for_round(&mut now);
        }
    }

    /// Waits for the keeper to finish what has been asked of it so far.
    pub fn wait(&self, cancel: &Cancel) -> Result<(), Cancelled> {
        let Some(round) = lock(&self.now).rounds.iter().flatten().last().cloned() else {
            return Ok(());
        };
        select_biased! {
            recv(round.closed()) -> _ => Ok(()),
            recv(self.closing.closed()) -> _ => Ok(()),
            recv(cancel.closed()) -> _ => Err(Cancelled),
        }
    }

    /// Sends a request. An error names the server.
    pub fn request(&self, ask: McpRequest) -> Result<Raw, String> {
        let attempt = || {
            self.revive();
            if lock(&self.now).connection.is_none() {
                self.wait(ask.cancel)?;
            }
            let connection = lock(&self.now).connection.clone();
            let down = || self.status().state.error().unwrap_or("it was stopped").to_owned();
            connection.ok_or_else(down)?.request(ask)
        };
        let reply = match attempt() {
            Err(Failure { kind: Kind::Expired, .. }) => attempt(),
            reply => reply,
        };
        ask.cancel.check()?;
        let result = reply.map_err(|failure| {
            self.masked(format!("MCP server {}: {}", self.server.name, failure.message))
        })?;
        lock(&self.now).restarts = 0;
        Ok(result)
    }

    pub fn masked(&self, mut text: String) -> String {
        self.gate.secrets.mask(&mut text);
        text
    }

    fn keep(self: &Arc<Self>) {
        let mut opened = None::<Opened>;
        let no_end = never();
        loop {
            let ended = opened.as_ref().map_or(&no_end, |(it, _)| it.board.ended.closed());
            select_biased! {
                recv(self.closing.closed()) -> _ => break,
                recv(ended) -> _ => {}
                recv(self.wake.1) -> _ => {}
            }
            let round = {
                let rounds = &mut lock(&self.now).rounds;
                *rounds = [rounds[1].take(), None];
                rounds[0].clone()
            };
            if let Some(cause) = opened.as_ref().and_then(|(it, _)| it.board.cause()) {
                self.publish(ServerState::Failed(cause.message), Offered::default());
                if let Some((connection, _)) = opened.take() {
                    connection.close();
                }
            }
            let Some(round) = round else { continue };
            // While an ended connection is still in place, the round was for its lists.
            let is_wanted = lock(&self.now).connection.is_none();
            let is_news = match &opened {
                Some(opened) => self.list_again(opened),
                None => {
                    if is_wanted {
                        opened = self.connect();
                    }
                    true
                }
            };
            round.cancel();
            if !is_news && lock(&self.now).rounds[1].is_some() {
                let _ = self.closing.sleep(FALSE_ALARM_PAUSE);
            }
        }
        if let Some((connection, _)) = opened {
            connection.close();
        }
        lock(&self.now).connection = None;
    }

    /// Reads the lists again, and says whether they have changed. On failure the old lists stay.
    fn list_again(self: &Arc<Self>, opened: &Opened) -> bool {
        match capabilities::read(self, opened, Instant::now() + self.server.timeout) {
            Ok(new) if new.capabilities.digest != self.status().offers.digest => {
                self.publish(ServerState::Connected, new);
                true
            }
            _ => false,
        }
    }

    fn connect(self: &Arc<Self>) -> Option<Opened> {
        if self.status().state != ServerState::Connecting {
            self.publish(ServerState::Connecting, Offered::default());
        }
        let deadline = Instant::now() + self.server.timeout;
        let listed = self.open(true, deadline).and_then(|opened| {
            let (connection, greeting) = &opened;
            let subscribed = connection.subscribe(&greeting.node()["capabilities"]);
            let offers = subscribed.and_then(|()| capabilities::read(self, &opened, deadline));
            Ok((offers.inspect_err(|_| connection.close())?, opened))
        });
        match listed {
            Ok((offers, opened)) => {
                lock(&self.now).connection = Some(opened.0.clone());
                self.publish(ServerState::Connected, offers);
                Some(opened)
            }
            Err(failure) => {
                // A change that the server announced before it failed is no reason to restart it.
                if let Some(round) = lock(&self.now).rounds[1].take() {
                    round.cancel();
                }
                self.publish(ServerState::Failed(failure.message), Offered::default());
                None
            }
        }
    }

    fn open(self: &Arc<Self>, probes: bool, deadline: Instant) -> Result<Opened, Failure> {
        let server = &self.server;
        let peer = Arc::downgrade(self);
        if let Some(fault) = &server.fault {
            return Err(fault.clone().into());
        }
        self.closing.check()?;
        let on_change = move || {
            if let Some(peer) = peer.upgrade() {
                peer.ask_for_round(&mut lock(&peer.now));
            }
        };
        let board = Arc::new(PendingRequests::new(Box::new(on_change)));
        let wire = match server.transport {
            Transport::Stdio => Wire::Process(Process::start(server, &self.gate, board.clone())?),
            _ => Wire::Http(Http::new(server, &self.gate, board.clone())?.into()),
        };
        let connection =
            Arc::new(Connection { board: board.clone(), wire, timeout: server.timeout });
        let _end_on_close = self.closing.on_cancel(move || board.end(Cancelled.into()));
        let failure = match connection.open(server, probes, deadline, &self.closing) {
            Ok(greeting) => return Ok((connection, greeting)),
            Err(failure) => failure,
        };
        // Some servers exit when their first request is not `initialize`.
        let has_exited = server.transport == Transport::Stdio && connection.board.cause().is_some();
        connection.close();
        if probes && has_exited { self.open(false, deadline) } else { Err(failure) }
    }

    fn publish(&self, state: ServerState, offered: Offered) {
        let status = self.update(state, offered);
        if self.closing.check().is_ok() {
            (self.watcher)(status, &self.closing);
        }
    }

    fn update(&self, mut state: ServerState, offered: Offered) -> ServerStatus {
        if let ServerState::Failed(cause) = &mut state {
            self.gate.secrets.mask(cause);
        }
        let status = ServerStatus { state, offers: offered.capabilities.into(), ..self.status() };
        let mut listed = lock(&self.list.0);
        let mut now = lock(&self.now);
        now.status = status.clone();
        now.tools = offered.tools;
        // A server that is closing may have given its name to a new one.
        if self.closing.check().is_ok()
            && let Some(entry) = listed.iter_mut().find(|it| it.name == status.name)
        {
            *entry = status.clone();
        }
        status
    }
}
