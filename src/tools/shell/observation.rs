//! Collects a supervisor's reports, and puts the sandbox's refusals into words.

use crate::base::lock;
use crate::base::text::clip;
use crate::config::paths::user_home;
use crate::gate::Gate;
use crate::journal::views::observed::{Act, Observed};
use crate::policy::secrets::Secrets;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

const MAX_TOLD: usize = 5;
/// Programs try these as a matter of course, and do as well without. They are only recorded.
const ROUTINE: [&str; 7] = [
    "/proc/",
    "__pycache__",
    "/nscd/",
    "/systemd/userdb/",
    "/.package-cache",
    "/.global-cache",
    ".git/index.lock",
];

pub(super) struct Observer {
    pub observed: Arc<Mutex<Observed>>,
    project: PathBuf,
    secrets: Arc<Secrets>,
    /// This is the start of a report whose end has not been read yet.
    partial: Vec<u8>,
}

impl Observer {
    pub fn new(gate: &Gate) -> Self {
        Self {
            observed: Arc::default(),
            project: gate.scope.project.clone(),
            secrets: gate.secrets.clone(),
            partial: Vec::new(),
        }
    }

    /// Takes reports, each of which is the number of an act, its subject and a NUL.
    pub fn push(&mut self, bytes: &[u8]) {
        self.partial.extend_from_slice(bytes);
        let whole = memchr::memrchr(0, &self.partial).map_or(0, |at| at + 1);
        for report in self.partial[..whole].split(|byte| *byte == 0) {
            let Some((number, subject)) = report.split_first() else { continue };
            let Some((_, act)) = Act::NAMES.get(usize::from(number - 1)) else { continue };
            let subject = String::from_utf8_lossy(subject);
            let mut shown = match Path::new(&*subject).strip_prefix(&self.project) {
                Ok(inside) if *act != Act::Reached && *act != Act::RefusedAddress => {
                    inside.display().to_string()
                }
                _ => subject.into_owned(),
            };
            self.secrets.mask(&mut shown);
            lock(&self.observed).add(*act, shown);
        }
        self.partial.drain(..whole);
        self.partial.truncate(libc::PIPE_BUF);
    }
}

/// Returns what was stopped, for the model, and the flags that would allow it, for the user.
pub(super) fn refusals(observed: &Observed, gate: &Gate) -> (Vec<String>, Vec<String>) {
    let told = |act| {
        let is_news = |it: &&String| !ROUTINE.iter().any(|routine| it.contains(routine));
        observed.list(act).iter().filter(is_news).take(MAX_TOLD)
    };
    let mut stopped = Vec::new();
    let mut notices = Vec::new();
    let mut add = |what: String, flag: Option<String>| {
        let what = clip(&what, 300).into_owned();
        if let Some(flag) = flag {
            let way_out = match gate.settings.sandbox_required_by() {
                Some(file) => format!("{flag} would allow it, if {file} lets you"),
                None => format!("{flag} would allow it"),
            };
            notices.push(format!("the sandbox refused {what}; {way_out}"));
        }
        stopped.push(what);
    };
    for name in told(Act::RefusedWrite) {
        let path = gate.scope.project.join(name);
        let folder = path.parent().unwrap_or(&path).display();
        let flag = if gate.private_paths().iter().any(|it| path.starts_with(it)) {
            None
        } else if path.starts_with(&gate.scope.project) {
            Some("--sandbox=workspace-write".into())
        } else if user_home().is_some_and(|home| home.starts_with(path.with_file_name(""))) {
            Some("only --no-sandbox".into())
        } else {
            Some(format!("--add-dir {folder}"))
        };
        add(format!("writing {name}"), flag);
    }
    for address in told(Act::RefusedAddress) {
        let (what, flag) = match address.strip_prefix("udp ") {
            Some(server) if server.ends_with(":53") && !gate.settings.allow_net.is_empty() => (
                "a name look-up by a client that ignores HTTPS_PROXY".into(),
                "--allow-net with the host's address".into(),
            ),
            Some(server) if server.ends_with(":53") => (
                "looking a name up".into(),
                "--allow-net with the host that the command names".into(),
            ),
            Some(server) => (format!("UDP to {server}"), "--sandbox-network".into()),
            None if address.starts_with(['/', '@']) => {
                (format!("the socket {address}"), "only --no-sandbox".into())
            }
            None => (format!("connecting to {address}"), format!("--allow-net {address}")),
        };
        add(what, Some(flag));
    }
    stopped.dedup();
    (stopped, notices)
}
