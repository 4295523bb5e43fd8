//! A scratch folder with a project and both homes, and commands that can see nothing else.

use super::{Finished, Launch, Server, Value, calls, sha256, text};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

pub const TREADLE: &str = env!("CARGO_BIN_EXE_treadle");
pub const TREADLE_CORE: &str = env!("CARGO_BIN_EXE_treadle-core");

pub struct Place {
    /// Holds the folders below, and is outside the project.
    pub root: PathBuf,
    pub project: PathBuf,
    /// `TREADLE_HOME`, which does not exist until something is written there.
    pub state: PathBuf,
    /// `HOME`.
    pub home: PathBuf,
    _folder: TempDir,
}

impl Place {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["project", "home", "tmp"] {
            fs::create_dir(root.join(name)).unwrap();
        }
        let [project, state, home] = ["project", "state", "home"].map(|name| root.join(name));
        Self { root, project, state, home, _folder: folder }
    }

    /// Here and below, a relative path starts at the project.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.project.join(path)
    }

    /// Creates the file's folders too.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn bytes(&self, path: impl AsRef<Path>) -> Vec<u8> {
        let path = self.path(path);
        fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        String::from_utf8(self.bytes(path)).unwrap()
    }

    pub fn has(&self, path: impl AsRef<Path>) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    /// Writes the user's `config.json`.
    pub fn configure(&self, config: Value) -> PathBuf {
        self.write(self.state.join("config.json"), config.to_string())
    }

    /// Any program, in the project, with a cleared environment.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.project).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("TMPDIR", self.root.join("tmp"));
        command.env("HOME", &self.home).env("TREADLE_HOME", &self.state);
        command
    }

    pub fn treadle(&self, args: &[&str]) -> Command {
        let mut command = self.program(TREADLE);
        command.args(args);
        command
    }

    /// The binary, started by `sh` after `setup`: a `ulimit`, a `umask` or a redirection.
    pub fn treadle_after(&self, setup: &str, args: &[&str]) -> Command {
        let mut command = self.program("sh");
        command.args(["-c", &format!("{setup}\nexec \"$0\" \"$@\""), TREADLE]).args(args);
        command
    }

    /// `treadle run ARGS` against the server, to its end.
    #[track_caller]
    pub fn run(&self, server: &Server, args: &[&str]) -> Finished {
        self.treadle(&["run"]).args(args).model(server).finish()
    }

    /// Runs a line of `sh` in the project. It must succeed.
    #[track_caller]
    pub fn sh(&self, line: &str) -> String {
        self.program("sh").args(["-c", line]).finish().exited(0).stdout
    }

    /// The model makes these calls in one reply. Returns the results that it was sent.
    #[track_caller]
    pub fn results<'a>(&self, made: impl IntoIterator<Item = (&'a str, Value)>) -> Vec<String> {
        self.results_with(&[], made)
    }

    #[track_caller]
    pub fn results_with<'a>(
        &self,
        flags: &[&str],
        made: impl IntoIterator<Item = (&'a str, Value)>,
    ) -> Vec<String> {
        let server = Server::play([calls(made), text("done")]);
        self.run(&server, &[flags, &["go"]].concat()).exited(0);
        server.request(1).results
    }

    #[track_caller]
    pub fn result(&self, tool: &str, arguments: Value) -> String {
        self.results([(tool, arguments)]).remove(0)
    }

    /// The ids of the saved sessions, sorted.
    pub fn sessions(&self) -> Vec<String> {
        let files = fs::read_dir(self.state.join("sessions")).into_iter().flatten();
        let mut ids: Vec<String> = files
            .map(|file| file.unwrap().path().file_stem().unwrap().to_str().unwrap().into())
            .collect();
        ids.sort();
        ids
    }

    /// The id of the only saved session.
    #[track_caller]
    pub fn session(&self) -> String {
        let mut ids = self.sessions();
        assert_eq!(ids.len(), 1, "expected one session: {ids:?}");
        ids.remove(0)
    }

    pub fn journal_path(&self, id: &str) -> PathBuf {
        self.state.join(format!("sessions/{id}.jsonl"))
    }

    /// The records of the only saved session, with their chain verified.
    #[track_caller]
    pub fn journal(&self) -> Vec<Value> {
        self.journal_of(&self.session())
    }

    #[track_caller]
    pub fn journal_of(&self, id: &str) -> Vec<Value> {
        verified(&self.read(self.journal_path(id)))
    }
}

/// Checks a journal's chain with no code of the product's, and returns its records.
#[track_caller]
pub fn verified(journal: &str) -> Vec<Value> {
    assert!(journal.ends_with('\n'), "the journal ends in a torn line");
    let (mut records, mut head) = (Vec::new(), "0".repeat(64));
    for line in journal.split_terminator('\n') {
        let record: Value = serde_json::from_str(line).unwrap();
        assert_eq!(record["prev"], head, "{line}");
        assert_eq!(record["seq"], records.len() + 1, "{line}");
        assert!(record["at"].is_u64() && record["type"].is_string(), "{line}");
        head = sha256(line);
        records.push(record);
    }
    assert_eq!(records[0]["format"], 1);
    records
}
