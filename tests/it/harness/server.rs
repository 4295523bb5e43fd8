//! A real HTTP/1.1 server on loopback that plays the model. A request that a real provider would
//! refuse, or one with no step left for it, gets a 400 and fails the test when the server drops.

use super::api::Api;
use super::step::{Answer, Ending, Step, status};
use super::{PATIENCE, Value, anthropic, chat, gemini, json, responses};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};
use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use tempfile::NamedTempFile;

const MODELS: &str = r#"{"data": [{"id": "test-model"}]}"#;

const APIS: [Api; 4] = [chat::API, responses::API, anthropic::API, gemini::API];

#[derive(Clone, Default)]
pub struct Request {
    /// Counts from 0.
    pub number: usize,
    pub path: String,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
    pub json: Value,
    pub system: String,
    /// The names of the tools on offer.
    pub tools: Vec<String>,
    /// The text of each user message, each reply that has any, and each tool result.
    pub users: Vec<String>,
    pub replies: Vec<String>,
    pub results: Vec<String>,
}

type Decide = Box<dyn FnMut(&Request) -> Option<Step> + Send>;

#[derive(Default)]
struct State {
    requests: Vec<Request>,
    listing: Option<Step>,
    listings: usize,
    connections: usize,
    closed: usize,
    calls: usize,
    releases: usize,
    refusals: Vec<String>,
    dropped: bool,
}

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    decide: Mutex<Decide>,
}

pub struct Server {
    pub address: SocketAddr,
    certificate: Option<NamedTempFile>,
    shared: Arc<Shared>,
}

impl Server {
    /// One step for each request, in order.
    pub fn play(steps: impl IntoIterator<Item = Step>) -> Self {
        Self::start(in_order(steps), None)
    }

    /// Over HTTPS, with a certificate that `SSL_CERT_FILE` vouches for.
    pub fn play_tls(steps: impl IntoIterator<Item = Step>) -> Self {
        Self::start(in_order(steps), Some(self_signed(None)))
    }

    /// Like [`Server::play_tls`], for only the client that has this certificate.
    pub fn play_tls_for(client: &CertificateDer, steps: impl IntoIterator<Item = Step>) -> Self {
        Self::start(in_order(steps), Some(self_signed(Some(client))))
    }

    pub fn with(mut decide: impl FnMut(&Request) -> Step + Send + 'static) -> Self {
        Self::start(Box::new(move |request| Some(decide(request))), None)
    }

    fn start(decide: Decide, tls: Option<(Arc<ServerConfig>, NamedTempFile)>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (tls, certificate) = tls.unzip();
        let (state, changed) = Default::default();
        let shared = Arc::new(Shared { state, changed, decide: Mutex::new(decide) });
        let server =
            Self { address: listener.local_addr().unwrap(), certificate, shared: shared.clone() };
        thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !shared.lock().dropped) {
                shared.update(|state| state.connections += 1);
                let (shared, tls) = (shared.clone(), tls.clone());
                thread::spawn(move || {
                    let _ = socket.set_nodelay(true);
                    let _ = match tls.map(|config| ServerConnection::new(config).unwrap()) {
                        Some(tls) => shared.converse(StreamOwned::new(tls, socket)),
                        None => shared.converse(socket),
                    };
                    shared.update(|state| state.closed += 1);
                });
            }
        });
        server
    }

    /// The answer when the list of models is asked for, which takes no step and does not count
    /// as a request. By default the list has `test-model`, and no facts about it.
    pub fn listing(self, answer: Step) -> Self {
        self.shared.lock().listing = Some(answer);
        self
    }

    /// How often the list of models has been asked for.
    pub fn listings(&self) -> usize {
        self.shared.lock().listings
    }

    /// The file with the server's certificate.
    pub fn certificate(&self) -> String {
        self.certificate.as_ref().expect("the server has TLS").path().display().to_string()
    }

    /// The base URL.
    pub fn url(&self) -> String {
        format!("http{}://{}/v1", if self.certificate.is_some() { "s" } else { "" }, self.address)
    }

    pub(super) fn environment(&self) -> Vec<(&'static str, String)> {
        let roots = self.certificate.as_ref().map(|_| self.certificate());
        let mut variables = vec![
            ("TREADLE_PROVIDER", "test".into()),
            ("TREADLE_MODEL", "test-model".into()),
            ("TREADLE_BASE_URL", self.url()),
        ];
        variables.extend(roots.map(|path| ("SSL_CERT_FILE", path)));
        variables
    }

    /// Waits for the request with this number, counting from 0.
    #[track_caller]
    pub fn request(&self, number: usize) -> Request {
        let state = self.shared.wait("a request", |state| state.requests.len() > number);
        state.requests[number].clone()
    }

    /// The requests so far.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.lock().requests.clone()
    }

    pub fn connections(&self) -> usize {
        self.shared.lock().connections
    }

    /// Waits until this many connections have closed.
    #[track_caller]
    pub fn wait_closed(&self, count: usize) {
        drop(self.shared.wait("a socket to close", |state| state.closed >= count));
    }

    /// Lets one held step go on.
    pub fn release(&self) {
        self.shared.update(|state| state.releases += 1);
    }

    /// Takes the reasons for the refusals so far, which then no longer fail the test.
    pub fn refusals(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.lock().refusals)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.update(|state| state.dropped = true);
        // Wakes the listener, so that its thread ends.
        let _ = TcpStream::connect(self.address);
        let refusals = self.refusals();
        assert!(refusals.is_empty() || thread::panicking(), "the server refused: {refusals:#?}");
    }
}

fn in_order(steps: impl IntoIterator<Item = Step>) -> Decide {
    let steps = Vec::from_iter(steps);
    Box::new(move |request| steps.get(request.number).cloned())
}

fn self_signed(client: Option<&CertificateDer>) -> (Arc<ServerConfig>, NamedTempFile) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, made.cert.pem()).unwrap();
    let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
    #[allow(deprecated, reason = "a test server needs no post-quantum key exchange")]
    let crypto = Arc::new(rustls::crypto::ring::default_provider());
    let verifier = client.map_or_else(WebPkiClientVerifier::no_client_auth, |client| {
        let mut roots = RootCertStore::empty();
        roots.add(client.clone()).unwrap();
        WebPkiClientVerifier::builder_with_provider(roots.into(), crypto.clone()).build().unwrap()
    });
    let config = ServerConfig::builder_with_provider(crypto)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(verifier)
        .with_single_cert(vec![made.cert.der().clone()], key.into());
    (Arc::new(config.unwrap()), file)
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let value = change(&mut self.lock());
        self.changed.notify_all();
        value
    }

    #[track_caller]
    fn wait(&self, what: &str, done: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let waited = self.changed.wait_timeout_while(self.lock(), PATIENCE, |state| !done(state));
        let (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        assert!(done(&state), "gave up waiting for {what}");
        state
    }

    fn converse(&self, socket: impl Read + Write) -> io::Result<()> {
        let mut socket = BufReader::new(socket);
        loop {
            let mut request = read_request(&mut socket)?;
            let path = request.path.split('?').next().unwrap_or_default();
            let api = APIS.iter().find(|api| (api.serves)(path));
            let step = if path.ends_with("/models") || path == "/api/ps" {
                self.update(|state| state.listings += 1);
                self.lock().listing.clone().unwrap_or_else(|| status(200, &[], MODELS))
            } else {
                self.choose(&mut request, api)
            };
            if step.held {
                let mut state = self.wait("a release", |state| state.releases > 0 || state.dropped);
                state.releases = state.releases.saturating_sub(1);
            }
            let ending = step.ending;
            for piece in self.response(step, api) {
                socket.get_mut().write_all(&piece)?;
                socket.get_mut().flush()?;
            }
            match ending {
                Ending::Whole | Ending::Unfinished => {}
                Ending::Cut => return Ok(()),
                Ending::Stall => return io::copy(&mut socket, &mut io::sink()).map(drop),
            }
        }
    }

    /// Records the request, and picks the step for it.
    fn choose(&self, request: &mut Request, api: Option<&Api>) -> Step {
        let checked = api.ok_or("no API has this path".into()).and_then(|api| (api.read)(request));
        self.update(|state| {
            request.number = state.requests.len();
            state.requests.push(request.clone());
        });
        let decide = |()| self.decide.lock().unwrap()(request).ok_or("no step is left".to_owned());
        checked.and_then(decide).unwrap_or_else(|why| {
            let message = format!("request {} to {}: {why}", request.number, request.path);
            self.lock().refusals.push(message.clone());
            status(400, &[], &json!({"error": {"message": message}}).to_string())
        })
    }

    fn response(&self, step: Step, api: Option<&Api>) -> Vec<Vec<u8>> {
        let chunks = match step.answer {
            Answer::Bytes(raw) => return vec![raw],
            Answer::Status { code, headers, body } => {
                let length = body.len();
                let head = format!("HTTP/1.1 {code} X\r\n{headers}content-length: {length}");
                return vec![format!("{head}\r\n\r\n{body}").into()];
            }
            Answer::Sse(chunks) => chunks,
            Answer::Reply(mut reply) => {
                for call in &mut reply.calls {
                    let mut state = self.lock();
                    state.calls += 1;
                    call.id = format!("call_{}", state.calls);
                }
                reply.finished = step.ending == Ending::Whole;
                (api.unwrap().render)(&reply).into_iter().map(Into::into).collect()
            }
        };
        let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\
                    transfer-encoding: chunked\r\n\r\n";
        let frame = |it: &[u8]| [format!("{:x}\r\n", it.len()).as_bytes(), it, b"\r\n"].concat();
        let mut pieces = vec![Vec::from(head)];
        pieces.extend(chunks.iter().filter(|it| !it.is_empty()).map(|it| frame(it)));
        if let (Ending::Whole | Ending::Unfinished, Some(last)) = (step.ending, pieces.last_mut()) {
            // With the last event, so that a busy machine cannot make the end of the body late.
            last.extend(frame(b""));
        }
        pieces
    }
}

fn read_request(socket: &mut impl BufRead) -> io::Result<Request> {
    let mut lines = socket.lines();
    let mut next = || lines.next().unwrap_or(Err(io::ErrorKind::UnexpectedEof.into()));
    let path = next()?.split(' ').nth(1).unwrap_or_default().into();
    let mut headers = BTreeMap::new();
    while let Some((name, value)) = next()?.split_once(':') {
        headers.insert(name.to_ascii_lowercase(), value.trim().to_owned());
    }
    let mut body = vec![0; headers.get("content-length").map_or(0, |it| it.parse().unwrap())];
    socket.read_exact(&mut body)?;
    let json = serde_json::from_slice(&body).unwrap_or_default();
    Ok(Request { path, headers, body, json, ..Request::default() })
}
