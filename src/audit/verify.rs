//! Checks what can be checked of a journal with nothing but its files.

use super::{JournalRef, MAX_DEPTH};
use crate::agent::model::encoder::Encoder;
use crate::agent::model::request_body::request_body;
use crate::base::text::{clip, count};
use crate::base::{VERSION, sha256};
use crate::config::Settings;
use crate::gate::Gate;
use crate::gate::signing::{NAMESPACE, permit_ssh_keygen, signature_of, ssh_keygen};
use crate::journal::record::Record;
use crate::journal::views::cursor::Cursor;
use crate::journal::views::fold::fold;
use crate::journal::views::history::History;
use crate::journal::views::payloads::AgentState;
use crate::message::{CallResult, Detail};
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// This build rebuilds the requests of these versions exactly, so another hash is a forgery.
const REBUILT_VERSIONS: [&str; 2] = ["0.1.0", VERSION];

#[derive(Default)]
pub struct VerifyOptions {
    pub head: Option<String>,
    /// An `allowed_signers` file of OpenSSH's.
    pub signers: Option<PathBuf>,
    pub chain_only: bool,
    /// The old bytes of changed files must be there, as they are not in an export.
    pub snapshots: bool,
}

#[derive(Default)]
pub struct Verified {
    pub head: String,
    pub lines: u64,
    pub signer: Option<String>,
    requests: usize,
    effects: usize,
    /// Each note names something that could not be checked.
    pub notes: Vec<String>,
    /// The session's own journal comes first, and then those of its subagents.
    pub journals: Vec<Checked>,
    /// An export needs these blobs.
    pub blobs: BTreeSet<String>,
}

pub struct Checked {
    pub journal: JournalRef,
    /// This many of the journal's bytes were checked.
    pub length: u64,
    /// The journal gives itself this id, which its file's name need not show.
    pub session: String,
    /// For each subagent, the call that started it and its place in [`Verified::journals`].
    pub agents: Vec<(String, usize)>,
}

impl Verified {
    pub fn findings(&self) -> String {
        let agents = count(self.journals.len().saturating_sub(1), "subagent journal");
        let requests = count(self.requests, "request");
        let effects = count(self.effects, "effect");
        format!(
            "{requests} rebuilt to the recorded hash; {effects} with a recorded permission; \
             {agents}"
        )
    }

    fn note(&mut self, note: String) {
        if !self.notes.contains(&note) && self.notes.len() < 20 {
            self.notes.push(note);
        }
    }
}

/// Verifies a journal. An error names the first bad line, and says what is wrong with it.
pub fn verify(journal: &JournalRef, options: &VerifyOptions) -> Result<Verified, String> {
    let mut verified = Verified::default();
    let path = journal.store.path(&journal.id);
    let heads = Vec::from_iter(options.head.clone());
    let Chained { head, lines, vouched } = check(journal, options, &heads, 0, &mut verified)?;
    if !heads.is_empty() && vouched != Some(lines) {
        let Some(line) = vouched else {
            let cause = "not the head given; it was changed, or lines after it were removed";
            return Err(fault(journal, lines, &format!("its hash is {head}, {cause}")));
        };
        let cause =
            format!("the head given is that of line {line}, and vouches for nothing after it");
        return Err(fault(journal, line + 1, &cause));
    }
    let signer = options.signers.as_ref().map(|signers| signer_of(&path, &head, signers));
    Ok(Verified { signer: signer.transpose()?, head, lines, ..verified })
}

fn fault(journal: &JournalRef, line: u64, cause: &str) -> String {
    format!("{}: line {line}: {cause}", journal.store.path(&journal.id).display())
}

fn signer_of(journal: &Path, head: &str, signers: &Path) -> Result<String, String> {
    let signature = signature_of(journal);
    if !signature.is_file() {
        let journal = journal.display();
        return Err(format!("{journal} is not signed: there is no {}", signature.display()));
    }
    let files = ["-f".as_ref(), signers.as_os_str(), "-s".as_ref(), signature.as_os_str()];
    let run = |words: &[&str]| {
        let args: Vec<_> = words.iter().map(OsStr::new).chain(files).collect();
        ssh_keygen(permit_ssh_keygen(&Gate::without_session(&Settings::default()), &args)?, head)
    };
    let found = run(&["find-principals"])
        .map_err(|cause| format!("no signer in {} signed it; {cause}", signers.display()))?;
    let signer = found.lines().next().unwrap_or_default();
    run(&["verify", "-n", NAMESPACE, "-I", signer])
        .map(|_| signer.into())
        .map_err(|cause| format!("the signature is not of this journal's head; {cause}"))
}

struct Chained {
    head: String,
    lines: u64,
    /// The line of the last of the given heads, if all were found in their order.
    vouched: Option<u64>,
}

type Visit<'a> = &'a mut dyn FnMut(&Cursor, &Record, &History) -> Result<bool, String>;

/// Visits each record with the history before it, for as long as the visit says to go on.
fn follow(journal: &JournalRef, cursor: &mut Cursor, visit: Visit) -> Result<(), String> {
    let JournalRef { store, id } = journal;
    let mut history = History::default();
    while let Some(record) = cursor.take()? {
        let at_line = |cause: String| fault(journal, cursor.seq(), &cause);
        match (visit(cursor, &record, &history).map_err(at_line)?, record) {
            (false, _) => break,
            (_, Record::Checkout { .. }) => history = fold(store, id, cursor.seq())?.history,
            (_, record) => history.apply(record),
        }
    }
    Ok(())
}

/// Rebuilds the body of a journal's request. Requests are counted from 1.
pub fn request(journal: &JournalRef, number: u64) -> Result<Vec<u8>, String> {
    let mut cursor = Cursor::open(&journal.store, &journal.id)?;
    let mut seen = 0;
    let mut found = None;
    follow(journal, &mut cursor, &mut |_, record, history| {
        let Record::Request { sha256: recorded, purpose, .. } = record else { return Ok(true) };
        seen += 1;
        if seen != number {
            return Ok(true);
        }
        found = request_body(history, purpose.as_ref()).filter(|it| sha256(it) == *recorded);
        let version = history.setup.as_ref().map_or("", |it| &it.version);
        found.as_ref().map(|_| false).ok_or_else(|| {
            format!("the request cannot be rebuilt to its recorded hash; version {version} sent it")
        })
    })?;
    found.ok_or_else(|| {
        format!("there is no request {number}: the session has {seen}, counted from 1")
    })
}

fn check(
    journal: &JournalRef,
    options: &VerifyOptions,
    heads: &[String],
    depth: usize,
    verified: &mut Verified,
) -> Result<Chained, String> {
    let mut cursor = Cursor::open(&journal.store, &journal.id)?;
    let path = journal.store.path(&journal.id);
    let mut heads = heads.iter().peekable();
    let mut vouched = None;
    let mut pass = |cursor: &Cursor| {
        while heads.next_if(|head| head.eq_ignore_ascii_case(&cursor.reader.chain.head)).is_some() {
            vouched = heads.peek().is_none().then_some(cursor.seq());
        }
    };
    let (session, calls, agents, encoder) = Default::default();
    let mut checker = Checker { journal, options, verified, session, calls, agents, encoder };
    if options.chain_only {
        while cursor.reader.next_link().map_err(|cause| format!("{}: {cause}", path.display()))? {
            pass(&cursor);
        }
    } else {
        follow(journal, &mut cursor, &mut |cursor, record, history| {
            pass(cursor);
            checker.record(cursor, record, history).map(|()| true)
        })?;
    }
    let (Checker { session, agents, .. }, lines) = (checker, cursor.seq());
    if !cursor.reader.line.is_empty() || lines == 0 {
        let cause = "it is cut short; if a crash did that, resuming the session sets it aside";
        return Err(fault(journal, lines + 1, cause));
    }
    let own = verified.journals.len();
    verified.journals.push(Checked {
        journal: journal.clone(),
        length: cursor.reader.length,
        session,
        agents: Vec::new(),
    });
    for Agent { seq, id, call, heads } in agents {
        let linked = |cause| fault(journal, seq, &format!("its subagent's journal fails: {cause}"));
        let agent = journal.agent(&id).map_err(linked)?;
        let file = agent.store.path(&id);
        if heads.is_empty() && !file.exists() {
            continue;
        } else if depth == MAX_DEPTH || verified.journals.iter().any(|it| it.journal.id == id) {
            return Err(linked("it is linked twice, or too deeply".into()));
        }
        let place = verified.journals.len();
        verified.journals[own].agents.push((call, place));
        let Chained { lines, vouched, .. } =
            check(&agent, options, &heads, depth + 1, verified).map_err(linked)?;
        if vouched.is_none() && !heads.is_empty() {
            return Err(linked(format!("no line of {} has the recorded hash", file.display())));
        } else if vouched != Some(lines) {
            verified.note(format!(
                "this journal vouches for subagent {id} only up to line {} of {lines}",
                vouched.unwrap_or(0)
            ));
        }
    }
    Ok(Chained { head: cursor.reader.chain.head, lines, vouched })
}

struct Agent {
    seq: u64,
    id: String,
    call: String,
    heads: Vec<String>,
}

struct Checker<'a> {
    journal: &'a JournalRef,
    options: &'a VerifyOptions,
    verified: &'a mut Verified,
    session: String,
    /// The calls that are allowed and have no result yet, and whether each has its intent.
    calls: Vec<(String, bool)>,
    agents: Vec<Agent>,
    encoder: Encoder,
}

impl Checker<'_> {
    fn record(
        &mut self,
        cursor: &Cursor,
        record: &Record,
        history: &History,
    ) -> Result<(), String> {
        let media = record.media().into_iter().map(|it| it.sha256.clone());
        self.verified.blobs.extend(cursor.reader.blob.clone().into_iter().chain(media));
        match record {
            Record::Session { id, .. } | Record::Fork { id, .. } => self.session.clone_from(id),
            Record::Checkout { .. } => self.encoder = Encoder::default(),
            Record::Request { sha256, purpose, bytes } => {
                let body = self.encoder.next(history, purpose.as_ref());
                let is_same =
                    body.is_some_and(|it| it.bytes.len() == *bytes && it.sha256 == *sha256);
                self.request(is_same, history)?
            }
            Record::Permission { call, allowed, .. } => {
                self.calls.retain(|(id, _)| id != call);
                if *allowed {
                    self.calls.push((call.clone(), false));
                }
            }
            Record::Intent { call, files } => {
                let unused =
                    self.calls.iter_mut().find(|(id, has_intent)| id == call && !has_intent);
                let Some((_, has_intent)) = unused else {
                    let call = clip(call, 80);
                    return Err(format!(
                        "the call {call} has an effect and no recorded permission"
                    ));
                };
                *has_intent = true;
                self.verified.effects += 1;
                files.iter().flat_map(|it| &it.before).try_for_each(|hash| self.snapshot(hash))?;
            }
            Record::Result(result) | Record::SideResult(result) => self.result(result)?,
            Record::Touched { files, .. } => {
                files.iter().flat_map(|it| &it.before).try_for_each(|hash| self.snapshot(hash))?
            }
            Record::Changes { files, snapshots: true, .. } => {
                let mut old =
                    files.iter().flat_map(|it| &it.before).filter(|it| !it.sha256.is_empty());
                old.try_for_each(|it| self.snapshot(&it.sha256))?
            }
            Record::Torn { sha256 } => {
                self.journal.store.blobs().check(sha256)?;
                self.verified.blobs.insert(sha256.clone());
            }
            Record::Agent(run) => {
                if self.agents.iter().all(|it| it.id != run.session) {
                    self.agents.push(Agent {
                        seq: cursor.seq(),
                        id: run.session.clone(),
                        call: run.call.clone(),
                        heads: Vec::new(),
                    });
                }
                let has_head = run.state != AgentState::Running && !run.head.is_empty();
                let own = self.agents.iter_mut().filter(|it| it.id == run.session && has_head);
                for agent in own {
                    agent.heads.push(run.head.clone());
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn request(&mut self, is_same: bool, history: &History) -> Result<(), String> {
        let other_version =
            history.setup.as_ref().filter(|it| !REBUILT_VERSIONS.contains(&it.version.as_str()));
        if is_same {
            self.verified.requests += 1;
        } else {
            let differs =
                "the request rebuilt from the lines above does not have the recorded hash";
            let version = clip(&other_version.ok_or(differs)?.version, 40);
            self.verified.note(format!(
                "version {version} built its requests differently from this one, so their hashes \
                 were not checked"
            ));
        }
        Ok(())
    }

    fn result(&mut self, CallResult { call, outcome, .. }: &CallResult) -> Result<(), String> {
        let has_intent = self.calls.extract_if(.., |(id, _)| id == call).next().map(|it| it.1);
        match (&outcome.detail, has_intent) {
            (Some(_), None) | (Some(Detail::Changed { .. } | Detail::Ran { .. }), Some(false)) => {
                let call = clip(call, 80);
                Err(format!("the call {call} ran with no recorded permission or intent"))
            }
            _ => Ok(()),
        }
    }

    fn snapshot(&mut self, hash: &str) -> Result<(), String> {
        let blobs = self.journal.store.blobs();
        if self.options.snapshots || blobs.open(hash).is_ok() {
            return blobs.check(hash);
        }
        self.verified
            .note("the old bytes of changed files are not here; exports leave them out".into());
        Ok(())
    }
}
