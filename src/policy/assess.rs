//! What a call needs, and what the rules say against it. This looks at the disk, so it runs on the
//! worker; the result holds in any mode, so the dispatcher can judge it again without waiting.

use super::rules::{Access, Fit, Rules};
use super::shell::{self, Form, Part, Search, Word};
use super::{Action, EffectClass, JobInput, expansion};
use crate::config::claude::CLAUDE_SETTINGS;
use crate::config::rule::{Rule, RuleKind, Target};
use crate::config::system::SystemPolicy;
use crate::config::{Mode, Sandbox, Settings};
use crate::journal::record::DecidedBy;
use crate::workspace::git_index::GitIndex;
use crate::workspace::scope::{Scope, real_path};
use crate::workspace::walk::Walk;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// With more places that `cd` could have led to, paths count as unknown.
const MAX_FOLDERS: usize = 16;
const MAX_NOTED_PATHS: usize = 64;

#[derive(Clone)]
pub struct Assessment {
    pub tool: String,
    pub action: Action,
    /// No mode, rule or answer lets it run.
    pub denied: Option<DecidedBy>,
    /// For this reason it asks, whatever the mode, the allow rules and earlier answers.
    pub must_ask: Option<String>,
    /// It was made with this snapshot of the rules, and its allow rules come from there too.
    pub rules: Arc<Rules>,
    /// These are the first of the paths that the call is known to use.
    pub paths: Vec<PathBuf>,
    pub(super) needs: Vec<Requirement>,
    /// It is a command that will run in the sandbox.
    pub(super) confined: bool,
}

/// Something that the mode or a rule must clear.
#[derive(Clone, Debug)]
pub(super) enum Requirement {
    /// The call shows the content of a `.env` file.
    Secret(PathBuf),
    /// A file tool changes this path.
    Edit(PathBuf),
    /// A command's redirection or option changes a path, which may be unknown.
    Redirect(Option<PathBuf>),
    Run {
        words: Vec<Word>,
        only_reads: bool,
    },
    Other(EffectClass),
    /// Text is typed to a program, which may take it for anything.
    Input,
    /// The parser could not follow a part of the command.
    Unknown,
}

impl Assessment {
    pub fn only_reads(&self) -> bool {
        let only_reads = |need: &Requirement| match need {
            Requirement::Other(class) => class.only_looks(),
            other => {
                matches!(other, Requirement::Secret(_) | Requirement::Run { only_reads: true, .. })
            }
        };
        !matches!(self.action, Action::Shell { escalate: Some(_), .. })
            && self.needs.iter().all(only_reads)
    }

    pub fn guards_content(&self) -> bool {
        self.must_ask.is_some()
            || self.needs.iter().any(|need| matches!(need, Requirement::Secret(_)))
    }
}

pub fn is_secret_file(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_bytes().starts_with(b".env")) && !path.is_dir()
}

/// A search may pass over such a file, which shows only what to put in a real one.
fn is_template(path: &Path) -> bool {
    path.extension()
        .is_some_and(|it| ["example", "sample", "template", "dist"].iter().any(|end| it == *end))
}

pub struct Assessor<'a> {
    pub settings: &'a Settings,
    pub rules: Arc<Rules>,
    pub scope: &'a Scope,
    /// These paths hold Treadle's own keys and journals.
    pub private: &'a [PathBuf],
    pub mode: Mode,
}

struct Work<'a> {
    with: &'a Assessor<'a>,
    found: Assessment,
    /// The command may be in any of these folders at this point. It is none once that is unknown.
    folders: Option<Vec<PathBuf>>,
    /// The text is for a shell, so whatever cannot be followed in it may be a command.
    is_for_shell: bool,
}

impl Assessor<'_> {
    /// `named` is the path as the call gave it, before links were followed.
    pub fn assess(&self, tool: &str, action: Action, named: &str) -> Assessment {
        let found = Assessment {
            tool: tool.into(),
            action: action.clone(),
            denied: None,
            must_ask: None,
            rules: self.rules.clone(),
            paths: Vec::new(),
            needs: Vec::new(),
            confined: false,
        };
        let folders = Some(vec![self.scope.project.clone()]);
        let mut work = Work { with: self, found, folders, is_for_shell: true };
        work.apply(&|kind| self.rules.on_call(kind, tool, &action));
        let named = expansion::tidy(&self.scope.project, named);
        match &action {
            Action::Read(path) => {
                for path in [path, &named] {
                    work.file_tool(Access::Read, path);
                }
            }
            Action::Write(paths) => {
                for path in paths.iter().chain([&named]) {
                    work.file_tool(Access::Write, path);
                }
                work.found.needs.extend(paths.iter().cloned().map(Requirement::Edit));
            }
            Action::Shell { command, escalate, folder } => {
                if let Some(folder) = folder {
                    work.path(Access::Read, folder, false);
                    work.folders = Some(vec![folder.clone()]);
                }
                work.escalation(escalate.as_deref());
                work.command(command);
            }
            Action::Input(input) => work.input(input),
            Action::Other { class, .. } => {
                work.found.needs.push(Requirement::Other(*class));
                if *class == EffectClass::Actuator {
                    work.ask("it acts on the world outside, which always asks".into());
                }
            }
        }
        work.found
    }

    /// Judges what a search or a listing meets. Nobody is asked about each file, so the content of
    /// one that would ask is left out.
    pub fn may_show(&self, tool: &str, path: &Path, content: bool) -> bool {
        let ruled = |kind| self.rules.on_path(kind, tool, Access::Read, path).is_some();
        let confined =
            self.settings.sandbox() != Sandbox::Off && self.is_private(Access::Read, path);
        let asks = || {
            ruled(RuleKind::Ask)
                || (self.mode != Mode::FullAccess
                    && is_secret_file(path)
                    && self.rules.allowing_secret(tool, path).is_none())
        };
        !(ruled(RuleKind::Deny) || confined || (content && asks()))
    }

    fn is_private(&self, access: Access, path: &Path) -> bool {
        let project = &self.scope.project;
        // A project may be kept below Treadle's folder, and is no part of it for that.
        let is_exempt = |private: &PathBuf| {
            project != private && project.starts_with(private) && path.starts_with(project)
        };
        !(access == Access::Read && self.scope.is_extra_readable(path))
            && self.private.iter().any(|private| path.starts_with(private) && !is_exempt(private))
    }
}

impl<'a> Work<'a> {
    fn apply(&mut self, matching: &dyn Fn(RuleKind) -> Option<&'a Rule>) {
        if let Some(rule) = matching(RuleKind::Deny) {
            self.deny(rule.into());
        } else if let Some(rule) = matching(RuleKind::Ask) {
            self.ask(format!("the rule {} ({}) asks", rule.text, rule.source));
        }
    }

    fn deny(&mut self, by: DecidedBy) {
        self.found.denied.get_or_insert(by);
    }

    fn ask(&mut self, reason: String) {
        self.found.must_ask.get_or_insert(reason);
    }

    /// A rule cannot be said to hold for what cannot be known, so somebody must look.
    fn doubt(&mut self, rule: Option<&Rule>) {
        if let Some(rule) = rule
            && self.is_for_shell
        {
            self.ask(format!(
                "it cannot be checked against the rule {} ({}); \
                 plain commands with literal arguments can",
                rule.text, rule.source
            ));
        }
    }

    fn path(&mut self, access: Access, path: &Path, shows_content: bool) {
        let rules = &self.with.rules;
        let tool = self.found.tool.clone();
        self.apply(&|kind| rules.on_path(kind, &tool, access, path));
        if self.found.paths.len() < MAX_NOTED_PATHS {
            self.found.paths.push(path.into());
        }
        if shows_content && is_secret_file(path) {
            self.found.needs.push(Requirement::Secret(path.into()));
        }
    }

    fn file_tool(&mut self, access: Access, path: &Path) {
        self.path(access, path, path.exists());
        let sandbox = self.with.settings.sandbox();
        if access == Access::Write && sandbox.is_read_only() {
            self.deny(DecidedBy::Guard("the sandbox is read-only".into()));
        } else if sandbox != Sandbox::Off && self.with.is_private(access, path) {
            self.deny(DecidedBy::Guard(
                "the sandbox keeps Treadle's own files out of reach".into(),
            ));
        } else if access == Access::Write
            && (self.governs(path) || self.with.is_private(access, path))
        {
            self.ask(format!("{} decides what Treadle or git runs", self.with.scope.show(path)));
        }
    }

    /// Says whether a change to this file could make something run later, unasked.
    fn governs(&self, path: &Path) -> bool {
        let project = &self.with.scope.project;
        let names =
            path.strip_prefix(project).unwrap_or(path).to_string_lossy().to_ascii_lowercase();
        let names: Vec<_> = names.split('/').collect();
        let in_git = names.iter().position(|name| *name == ".git").map(|at| &names[at + 1..]);
        let is_setting =
            |name: &&str| ["hooks", "config", "config.worktree", "commondir"].contains(name);
        // Each of these may be a link to a folder with an innocent name.
        let linked =
            |name: &&str| real_path(&project.join(name)).is_ok_and(|real| path.starts_with(real));
        let is_policy = |policy: &SystemPolicy| {
            Path::new(&policy.file).canonicalize().is_ok_and(|real| real == path)
        };
        names.contains(&".treadle")
            || CLAUDE_SETTINGS.iter().any(linked)
            || in_git.is_some_and(|rest| rest.is_empty() || rest.iter().any(is_setting))
            || [".treadle", ".git/hooks", ".git/config"].iter().any(linked)
            || self.with.settings.policies.iter().any(is_policy)
    }

    /// Holds typed lines to the rules against commands. No rule for a command allows them, since
    /// the same words mean something else to another program.
    fn input(&mut self, input: &JobInput) {
        let rules = &self.with.rules;
        self.apply(&|kind| rules.on_tool(kind, "shell"));
        // A shell that reads its commands from its input is opaque.
        self.is_for_shell = shell::read(&input.command).opaque;
        // It may also have changed its folder by now.
        self.folders = if self.is_for_shell { None } else { Some(vec![input.folder.clone()]) };
        self.command(&input.lines());
        self.found.needs.retain(|need| matches!(need, Requirement::Secret(_)));
        self.found.needs.push(Requirement::Input);
        self.found.confined = input.is_confined;
    }

    fn escalation(&mut self, escalate: Option<&str>) {
        let settings = self.with.settings;
        match (escalate, settings.sandbox_required_by()) {
            (None, _) => self.found.confined = settings.sandbox() != Sandbox::Off,
            (Some(_), Some(file)) => {
                self.deny(DecidedBy::Guard(format!("{file} requires the sandbox")))
            }
            (Some(_), None) if settings.allow_escalation => {}
            (Some(why), None) => self.ask(format!("it would leave the sandbox: {why}")),
        }
    }

    fn command(&mut self, command: &str) {
        let rules = &self.with.rules;
        self.apply(&|kind| rules.on_whole_command(kind, command));
        let reading = shell::read(command);
        // A loop can come back to an earlier part from a later folder, so folders are found first.
        for folder in reading.parts.iter().filter_map(|part| part.enters.as_ref()) {
            self.enter(folder);
        }
        for part in &reading.parts {
            self.part(part);
        }
        if reading.opaque {
            self.found.needs.push(Requirement::Unknown);
            self.doubt(rules.tightening(&|target| {
                matches!(target, Target::Shell | Target::Reading | Target::Editing)
            }));
        }
    }

    fn enter(&mut self, folder: &Word) {
        let reached = self.resolve(folder);
        let all =
            self.folders.take().zip(reached).map(|(before, reached)| [before, reached].concat());
        self.folders = all.filter(|folders| folders.len() <= MAX_FOLDERS);
    }

    /// Returns every path that a word may name, as written and as it really leads, if that is known.
    fn resolve(&self, word: &Word) -> Option<Vec<PathBuf>> {
        expansion::paths(word, self.folders.as_deref())
    }

    fn part(&mut self, part: &Part) {
        let rules = &self.with.rules;
        for kind in [RuleKind::Deny, RuleKind::Ask] {
            match rules.tightening_words(kind, &part.words) {
                Some((Fit::Yes, rule)) => self.apply(&|wanted| (wanted == kind).then_some(rule)),
                other => self.doubt(other.map(|(_, rule)| rule)),
            }
        }
        let mut contained = true;
        for (words, shows_content) in [
            (&part.reads[..], true),
            (&part.trees, true),
            (&part.lists, false),
            (part.enters.as_slice(), false),
        ] {
            for word in words {
                contained &= self.read(word, shows_content);
            }
        }
        let is_git = part.effect == shell::Effect::ReadOnly
            && part.words.first().is_some_and(|program| program.text == "git");
        for (at, word) in part.trees.iter().enumerate() {
            // Git's last tree is the repository, of which it shows only what it tracks.
            contained &= self.read_tree(word, &part.search, is_git && at + 1 == part.trees.len());
        }
        for word in &part.writes {
            self.write(word, part);
        }
        if part.effect == shell::Effect::Unknown {
            for word in &part.words {
                self.mention(word);
            }
        }
        // A frame, such as `cd` or `<`, needs nothing of its own unless it leads outside.
        if part.effect != shell::Effect::Frame || !contained {
            self.found.needs.push(Requirement::Run {
                words: part.words.clone(),
                only_reads: contained && part.effect == shell::Effect::ReadOnly,
            });
        }
    }

    /// Says whether the word is known to stay in the folders that file tools may use.
    fn read(&mut self, word: &Word, shows_content: bool) -> bool {
        let Some(paths) = self.resolve(word) else {
            if shows_content {
                self.doubt(self.with.rules.tightening(&|target| *target == Target::Reading));
            }
            return false;
        };
        for path in &paths {
            self.path(Access::Read, path, shows_content);
        }
        paths.iter().all(|path| self.with.scope.holds(path) || path == Path::new("/dev/null"))
    }

    fn read_tree(&mut self, word: &Word, search: &Search, only_tracked: bool) -> bool {
        let mut whole = true;
        let Assessor { rules, scope, .. } = self.with;
        let is_guarded = |file: &Path| {
            let ruled = |kind| rules.on_path(kind, "", Access::Read, file).is_some();
            (is_secret_file(file) && !is_template(file))
                || ruled(RuleKind::Deny)
                || ruled(RuleKind::Ask)
        };
        for folder in self.resolve(word).unwrap_or_default() {
            let mut guarded = Vec::new();
            let mut stays_inside = true;
            let mut skips_ignored = search.skips_ignored && expansion::only_git_ignores(&folder);
            whole &= expansion::visit(&folder, &mut |file| {
                skips_ignored &= !expansion::RIPGREP_FILES.iter().any(|name| file.ends_with(name));
                if search.follows_links && file.is_symlink() {
                    stays_inside &= real_path(file).is_ok_and(|it| {
                        it.starts_with(&folder) && !is_guarded(&it) && !it.is_dir()
                    });
                }
                if is_guarded(file) && search.reads(file.strip_prefix(&folder).unwrap_or(file)) {
                    guarded.push(file.to_path_buf());
                }
            });
            whole &= stays_inside;
            // An ignored `.env` must not stand in the way of `git diff`, nor of `rg`.
            if only_tracked
                && !guarded.is_empty()
                && let Some(index) = GitIndex::above(&folder)
            {
                guarded.retain(|file| index.has(file, false) || index.has(file, true));
            } else if skips_ignored
                && !guarded.is_empty()
                && let Ok(walk) = Walk::new(&folder, &scope.project)
            {
                guarded = walk.map(|entry| entry.path).filter(|file| is_guarded(file)).collect();
            }
            for file in guarded {
                self.path(Access::Read, &file, true);
            }
        }
        if !whole {
            self.doubt(self.with.rules.tightening(&|target| *target == Target::Reading));
        }
        whole
    }

    fn write(&mut self, word: &Word, part: &Part) {
        let rules = &self.with.rules;
        let paths = self.resolve(word);
        let on_paths =
            rules.tightening(&|target| matches!(target, Target::Reading | Target::Editing));
        if paths.is_none() {
            self.doubt(on_paths);
        }
        for path in paths.iter().flatten() {
            self.path(Access::Write, path, false);
        }
        for path in paths.iter().flatten().flat_map(|path| expansion::changed(part, word, path)) {
            self.path(Access::Write, &path, false);
            // Removing or moving a folder reaches all that is in it, and copying adds to it.
            let added = path.is_dir().then(|| path.join("*"));
            let mut inside =
                added.and_then(|new| rules.on_path(RuleKind::Deny, "", Access::Write, &new));
            let whole = on_paths.is_none()
                || expansion::visit(&path, &mut |file| {
                    inside = inside.or(rules.on_path(RuleKind::Deny, "", Access::Write, file))
                });
            self.doubt(if whole { inside } else { on_paths });
        }
        // Whoever allows `touch` means its operands, and whoever allows `git log` does not mean `> f`.
        if part.effect != shell::Effect::Unknown || !part.words.contains(word) {
            match paths {
                Some(paths) => self
                    .found
                    .needs
                    .extend(paths.into_iter().map(|path| Requirement::Redirect(Some(path)))),
                None => self.found.needs.push(Requirement::Redirect(None)),
            }
        }
    }

    /// An unknown program may read any file that its arguments name, even inside a script.
    fn mention(&mut self, word: &Word) {
        let existing = |work: &Self, word: &Word| {
            work.resolve(word).unwrap_or_default().into_iter().filter(|path| path.exists())
        };
        for path in existing(self, word) {
            self.path(Access::Read, &path, true);
        }
        let rules = &self.with.rules;
        if rules.tightening(&|target| *target == Target::Reading).is_some()
            || word.text.contains(".env")
        {
            for piece in word
                .text
                .split(|c: char| c.is_whitespace() || "\"'`=:;,()<>@|&{}".contains(c))
                .filter(|piece| !piece.is_empty())
                .take(1000)
            {
                for path in existing(self, &Word { text: piece.into(), form: Form::Literal }) {
                    self.doubt(rules.on_path(RuleKind::Deny, "", Access::Read, &path));
                    if is_secret_file(&path) {
                        self.found.needs.push(Requirement::Secret(path));
                    }
                }
            }
        }
    }
}
