//! Reads from a trace what Treadle wrote to its journals, and what it did itself.

use super::syscalls::Syscall;
use crate::harness::*;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

/// The calls to trace. Those marked with `?` do not exist on every architecture.
pub const TRACED: &str = "--trace=clone,clone3,?fork,?vfork,execve,execveat,connect,sendto,\
    ?open,?creat,openat,write,writev,pwrite64,fsync,fdatasync,?rename,?renameat,renameat2,\
    ?unlink,unlinkat,?rmdir,?mkdir,mkdirat,?link,linkat,?symlink,symlinkat,truncate,ftruncate,\
    ?chmod,fchmod,fchmodat,?chown,?lchown,fchown,fchownat,copy_file_range,sendfile";

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Spawn(Vec<String>),
    /// A temporary file that is renamed counts as a write of the file that it becomes.
    Write {
        path: PathBuf,
        content: String,
    },
    Remove(PathBuf),
    /// A folder is made, or the mode or the owner of a path is set.
    Prepare(PathBuf),
    Connect(String),
    /// An HTTP request with a body, head and all.
    Post(String),
}

pub struct Record {
    pub journal: PathBuf,
    pub json: Value,
    /// These are the lines of the trace by which the record was written, and was on the disk.
    pub written: usize,
    pub synced: Option<usize>,
}

#[derive(Default)]
pub struct Timeline {
    pub records: Vec<Record>,
    /// Each effect comes with the line of the trace on which it began.
    pub effects: Vec<(usize, Effect)>,
    /// This has the effect that further bytes belong to, for each file and socket.
    filling: HashMap<PathBuf, usize>,
}

impl Timeline {
    pub fn of(calls: &[Syscall], place: &Place) -> Self {
        let mut timeline = Self::default();
        // These are the programs that Treadle has started, and their descendants.
        let mut others = HashSet::new();
        // The first call starts Treadle itself.
        for call in &calls[1..] {
            let is_fork = ["clone", "clone3", "fork", "vfork"].contains(&&*call.name);
            if others.contains(&call.thread) {
                if is_fork && let Ok(child) = call.result.parse() {
                    others.insert(child);
                }
            } else if call.name == "connect" {
                timeline.effects.push((call.began, Effect::Connect(address(call))));
            } else if call.failed() || is_fork {
                continue;
            } else if call.name.starts_with("execve") {
                let strings = call.strings();
                if strings[0] != "/proc/self/exe" || strings[2] != "__supervise" {
                    others.insert(call.thread);
                    timeline.effects.push((call.began, Effect::Spawn(strings[1..].into())));
                }
            } else {
                timeline.take_file_call(call, place);
            }
        }
        timeline.effects.retain(|(_, effect)| !effect.path().is_some_and(|it| is_own(it, place)));
        timeline
    }

    fn take_file_call(&mut self, call: &Syscall, place: &Place) {
        let descriptor = call.descriptor().map_or(place.project.clone(), PathBuf::from);
        let strings = call.strings();
        let path = strings.last().map_or(descriptor.clone(), |path| descriptor.join(path));
        match &*call.name {
            "write" | "writev" | "pwrite64" | "sendto" => {
                self.take_bytes(call, descriptor, &strings.concat(), place)
            }
            "fsync" | "fdatasync" => {
                for record in &mut self.records {
                    if record.journal == descriptor && record.written < call.began {
                        record.synced.get_or_insert(call.ended);
                    }
                }
            }
            "open" | "openat" => {
                if call.arguments.contains("O_CREAT") || call.arguments.contains("O_TRUNC") {
                    self.begin_write(call, path);
                }
            }
            "rename" | "renameat" | "renameat2" => {
                let from = descriptor.join(&strings[0]);
                if let Some(at) = self.filling.remove(&from)
                    && let Effect::Write { path: staged, .. } = &mut self.effects[at].1
                {
                    *staged = path;
                } else {
                    self.effects.push((call.began, Effect::Remove(from)));
                    self.begin_write(call, path);
                }
            }
            "unlink" | "unlinkat" | "rmdir" => {
                self.effects.push((call.began, Effect::Remove(path)))
            }
            name if ["mkdir", "chmod", "chown"].iter().any(|part| name.contains(part)) => {
                if !self.filling.contains_key(&path) {
                    self.effects.push((call.began, Effect::Prepare(path)));
                }
            }
            _ => self.begin_write(call, path),
        }
    }

    fn begin_write(&mut self, call: &Syscall, path: PathBuf) {
        self.filling.insert(path.clone(), self.effects.len());
        self.effects.push((call.began, Effect::Write { path, content: String::new() }));
    }

    fn take_bytes(&mut self, call: &Syscall, target: PathBuf, bytes: &str, place: &Place) {
        if target.starts_with(place.state.join("sessions")) {
            let json = serde_json::from_str(bytes).unwrap();
            self.records.push(Record { journal: target, json, written: call.ended, synced: None });
            return;
        }
        if target.is_absolute() && !self.filling.contains_key(&target) {
            self.begin_write(call, target.clone());
        } else if !target.is_absolute() && bytes.starts_with("POST ") {
            self.filling.insert(target.clone(), self.effects.len());
            self.effects.push((call.began, Effect::Post(String::new())));
        } else if !target.is_absolute() && bytes.starts_with("GET ") {
            self.filling.remove(&target);
        }
        if let Some(&at) = self.filling.get(&target)
            && let Effect::Write { content, .. } | Effect::Post(content) = &mut self.effects[at].1
        {
            content.push_str(bytes);
        }
    }
}

impl Effect {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Write { path, .. } | Self::Remove(path) | Self::Prepare(path) => Some(path),
            _ => None,
        }
    }
}

/// Says whether a path is Treadle's bookkeeping: its temporary folder, or state other than notes.
fn is_own(path: &Path, place: &Place) -> bool {
    let is_state = path.starts_with(&place.state) && !path.starts_with(place.state.join("memory"));
    is_state || path.starts_with(place.root.join("tmp"))
}

/// Returns `host:port` for IPv4, and for any other family all the arguments.
fn address(call: &Syscall) -> String {
    match call.between("sin_port=htons(", ")") {
        Some(port) => format!("{}:{port}", call.strings()[0]),
        None => call.arguments.clone(),
    }
}
