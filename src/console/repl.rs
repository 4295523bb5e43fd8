//! The console's state: it takes keys and events, and gives frames and commands.

use super::approvals::Questions;
use super::completion;
use super::editor::{Editor, is_worth_keeping};
use super::keys::{Key, MAX_MESSAGE_BYTES, Reach};
use super::printer::{CYAN, Printer};
use super::prose::Prose;
use super::screen::{Footer, Screen};
use super::turn::Progress;
use super::updates::Shown;
use crate::api::{
    Answer, ClientCapabilities, Command, CommandError, Event, InternalOp, Kind, Op, Open, Profile,
    QueryKind, QueueOp, QueuePosition, RecentQuery, View, Waiting,
};
use crate::base::json::Raw;
use crate::base::text::{head, one_line};
use crate::config::Mode;
use crate::frontend::{
    Controller, ListedCommand, OnReply, Update, UserCommand, is_lookup, list_commands,
};
use crate::wire::text::{DIM, RED, TextFormatter};

const MAX_HINTS: usize = 6;
const UNDO_ABOUT: &str = "Take back your last message, and the edits that it led to";
const KEYS: &str = "!command runs without the model · @ and Tab complete a path · \
    Ctrl-R searches what you have typed · Esc interrupts";

pub struct Console {
    pub printer: Printer,
    /// The commands that wait to be sent to the engine.
    pub commands: Vec<Command>,
    pub leaving: bool,
    pub has_failed: bool,
    controller: Controller,
    editor: Editor,
    progress: Progress,
    questions: Questions,
    shown: Shown,
    /// The slash commands that a line can be completed to.
    known: Vec<ListedCommand>,
    /// The first message and its images, until they are sent.
    task: Option<String>,
    images: Vec<String>,
    /// The last key was Tab, so paths are listed even without an `@`.
    has_tabbed: bool,
}

impl Console {
    pub fn new(mut open: Open, task: Option<String>, images: Vec<String>, plain: bool) -> Self {
        open.default_mode = Mode::FullAccess;
        open.answers = true;
        open.capabilities = ClientCapabilities {
            questions: true,
            plans: true,
            goals: true,
            transcript: true,
            ..ClientCapabilities::default()
        };
        let (controller, opening) = Controller::new(open);
        Self {
            printer: Printer {
                screen: Screen::new(plain),
                text: TextFormatter::new(),
                prose: Prose::default(),
            },
            commands: vec![opening],
            leaving: false,
            has_failed: false,
            controller,
            editor: Editor::default(),
            progress: Progress::default(),
            questions: Questions::default(),
            shown: Shown::default(),
            known: Vec::new(),
            task,
            images,
            has_tabbed: false,
        }
    }

    pub fn is_open(&self) -> bool {
        self.controller.session.is_some()
    }

    /// Says whether the console waits for the engine, and not for the person.
    pub fn is_waiting(&self) -> bool {
        (self.progress.is_running() || self.controller.is_waiting()) && !self.questions.is_asking()
    }

    fn queue(&self) -> &[Waiting] {
        self.controller.session.as_ref().map_or(&[], |session| &session.queue)
    }

    fn submit(&mut self, command: UserCommand) {
        self.commands.push(self.controller.submit(Ok(command)));
    }

    fn ask_history(&mut self, query: RecentQuery) {
        self.submit(UserCommand::Query(QueryKind::Recent(query), OnReply::Answer));
    }

    fn mark(&self) -> &'static str {
        if self.questions.is_asking() { "?" } else { "›" }
    }

    pub fn key(&mut self, key: Key) {
        self.has_tabbed = false;
        let Some(key) = self.editor.search_key(key) else { return };
        match key {
            Key::Escape if self.progress.is_running() || self.controller.is_waiting() => {
                self.interrupt()
            }
            Key::Interrupt if self.leaving || !self.is_open() => self.leaving = true,
            Key::Interrupt => self.interrupt(),
            Key::End if self.editor.text.is_empty() => self.leaving = true,
            Key::End => self.editor.key(Key::Erase(Reach::Right)),
            Key::Enter if self.editor.text.ends_with('\\') => {
                let text = self.editor.set(String::new());
                self.editor.set(format!("{}\n", &text[..text.len() - 1]));
            }
            Key::Enter => {
                let line = self.editor.take();
                let is_kept = is_worth_keeping(&line) && !self.questions.is_asking();
                self.enter(line.trim_end(), self.printer.screen.plain);
                if is_kept {
                    self.ask_history(RecentQuery::AddPrompt(line));
                }
            }
            Key::Tab => self.complete(),
            Key::Clear => self.printer.screen.clear(),
            Key::Text(text) if self.editor.text.len() + text.len() > MAX_MESSAGE_BYTES => {
                self.key(Key::TooLong)
            }
            Key::TooLong => {
                let advice =
                    "A message may have 4 MiB. Put that text in a file, and name the file.";
                self.printer.say(RED, advice);
            }
            key => self.editor.key(key),
        }
    }

    fn interrupt(&mut self) {
        if self.progress.is_running() || self.controller.is_waiting() {
            self.submit(UserCommand::plain(Op::Interrupt));
        } else if self.questions.is_asking() {
            self.questions.dismiss();
        } else if self.editor.take().is_empty() {
            self.printer.say(DIM, "Ctrl-D leaves.");
        }
    }

    /// Acts on a line. One that `is_shown` has been echoed by the terminal itself.
    fn enter(&mut self, line: &str, is_shown: bool) {
        // `/etc/hosts is wrong` is a message.
        let word = line.split_whitespace().next().unwrap_or_default();
        let is_command = word.rfind('/') == Some(0);
        let shell = line.strip_prefix('!').filter(|_| !self.questions.is_asking());
        let is_running = self.progress.is_running();
        if is_shown {
            self.printer.screen.entered();
        } else if self.questions.is_asking() {
            self.printer.echo(self.mark(), line);
        } else if !line.is_empty() && (is_command || shell.is_some() || !is_running) {
            self.printer.message(line);
        }
        self.progress.is_echoed |= !is_running && !line.is_empty();
        if line == "/undo" {
            self.submit(UserCommand::view(View::Tree, OnReply::Undo));
        } else if let Some(command) = shell {
            let arguments = Raw::object(|it| _ = it.put("command", command.trim())).text().into();
            self.submit(UserCommand::plain(InternalOp::Call { tool: "shell".into(), arguments }));
        } else if is_command {
            let command = self.controller.parse_slash(line);
            self.commands.push(self.controller.submit(command));
            if line == "/help" {
                self.submit(UserCommand::show(OnReply::Info(format!(
                    "/undo: {UNDO_ABOUT}\n{KEYS}"
                ))));
            }
        } else if self.questions.is_asking() {
            for command in self.questions.reply(line.trim(), &mut self.printer) {
                self.progress.is_echoed |= matches!(command, UserCommand::Engine(Op::Send(_), _));
                self.submit(command);
            }
        } else if !line.is_empty() {
            let images = std::mem::take(&mut self.images);
            self.submit(UserCommand::Message { text: line.into(), images, files: Vec::new() });
        } else if !self.queue().is_empty() {
            self.submit(UserCommand::queue(QueueOp::Steer(QueuePosition::Index(0))));
        }
    }

    /// Lists the slash commands that the line could become.
    fn candidates(&self) -> impl Iterator<Item = &ListedCommand> {
        let typed = &self.editor.text;
        let fits = move |name: &str| !typed.is_empty() && format!("{name} ").starts_with(typed);
        self.known.iter().filter(move |command| fits(&command.name))
    }

    fn paths(&self, typed: &str) -> Vec<String> {
        let Some(session) = &self.controller.session else { return Vec::new() };
        completion::paths(&session.profile.settings.project, typed)
    }

    fn complete(&mut self) {
        let mut choices: Vec<_> = self.candidates().map(|it| format!("{} ", it.name)).collect();
        let (before, typed) = completion::split(&self.editor.text);
        if typed.is_empty() && !before.ends_with('@') {
            return self.key(Key::Text("\t".into()));
        }
        if choices.is_empty() {
            choices = self.paths(typed).iter().map(|path| format!("{before}{path}")).collect();
        }
        if let Some(start) = completion::shared_start(choices) {
            self.editor.set(start);
        }
        self.has_tabbed = true;
    }

    /// Lists the commands or the paths that fit what is being typed.
    fn hints(&self) -> Vec<String> {
        let describe = |command: &ListedCommand| {
            let about = format!("{} · {}", command.args, command.description);
            format!("{} {}", command.name, about.trim_start())
        };
        let mut hints: Vec<_> = self.candidates().map(describe).collect();
        let (before, typed) = completion::split(&self.editor.text);
        if hints.is_empty() && (before.ends_with('@') || (self.has_tabbed && !typed.is_empty())) {
            hints = self.paths(typed);
        }
        if hints.len() > MAX_HINTS + 1 {
            let left = hints.split_off(MAX_HINTS).len();
            hints.push(format!("… {left} more"));
        }
        hints
    }

    pub fn event(&mut self, event: Event) {
        let session = self.controller.session.as_ref();
        match event.kind {
            Kind::Answered { tag, result, .. } => self.answered(tag, result),
            Kind::Stopped(_) => {
                self.printer.end_reply();
                if let Some(session) = session
                    && session.is_saved
                {
                    let advice = format!("Resume with: treadle --resume {}", head(&session.id, 8));
                    self.printer.say(DIM, &advice);
                }
            }
            // A session that has been left still says where its work is.
            Kind::Notice(_) => self.progress.event(&event.kind, &mut self.printer),
            kind if event.session.as_ref() == session.map(|session| &session.id) => {
                if let (Kind::Server(_), Some(session)) = (&kind, session) {
                    self.known = known_commands(&session.profile);
                }
                self.controller.apply(&kind);
                self.questions.event(&kind);
                self.shown.event(&kind, &mut self.printer);
                self.progress.event(&kind, &mut self.printer);
            }
            _ => {}
        }
    }

    fn answered(&mut self, tag: u64, result: Result<Answer, CommandError>) {
        let was_asked = is_lookup(&result);
        for update in self.controller.answered(tag, result, &mut self.commands) {
            if let Update::CannotStart(cause) = &update {
                self.printer.say(RED, cause);
                self.has_failed = true;
                self.leaving = true;
            }
            let Some(session) = &self.controller.session else { return };
            match &update {
                Update::Started | Update::Commands => self.known = known_commands(&session.profile),
                Update::Prompts(earlier) => self.editor.remember(earlier.clone()),
                Update::Switched => self.questions = Questions::default(),
                Update::Undone(message) => drop(self.editor.set(message.shown())),
                _ => {}
            }
            self.shown.update(&update, was_asked, session, &mut self.printer);
            if let Update::Started = update {
                self.ask_history(RecentQuery::Prompts);
            }
        }
        if self.is_open()
            && let Some(task) = self.task.take()
        {
            self.enter(task.trim_end(), false);
        }
    }

    pub fn frame(&mut self, size: (usize, usize)) -> String {
        self.printer.prose.columns = if self.printer.screen.plain { 0 } else { size.0 };
        // No question is put while a line is being typed, so no key of a message can answer it.
        if self.editor.text.is_empty() && self.editor.search.is_none() {
            self.questions.put_next(self.progress.is_running(), &mut self.printer);
        }
        self.progress.set_waiting(self.is_waiting());
        // Without a footer, a reply can be shown as it comes.
        let is_writing = self.progress.is_writing() && self.editor.text.is_empty();
        let is_hidden = is_writing || (self.printer.screen.plain && self.is_waiting());
        let footer = (self.is_open() && !self.leaving && !is_hidden).then(|| self.footer(size.0));
        self.printer.screen.frame(footer, size)
    }

    fn footer(&self, columns: usize) -> Footer {
        let dim = |text: &str| self.printer.text.paint(DIM, &one_line(text, 4 * columns));
        let mut above = Vec::new();
        if self.questions.next(self.progress.is_running()).is_some() {
            above.push(dim("A question is waiting. Send your line, or erase it with Ctrl-U."));
        } else if let Some(indicator) = self.progress.indicator() {
            above.push(dim(&indicator));
        }
        if let queue @ [next, ..] = self.queue() {
            let waiting = queue.len();
            let text = head(&next.text, 200);
            above.push(dim(&format!("{waiting} queued · Enter hands over the first now: {text}")));
        }
        if let Some(wanted) = &self.editor.search {
            above.push(dim(&format!("Searching for: {wanted} · Ctrl-R finds an older one")));
        }
        let hints = self.hints().into_iter().map(|hint| format!("  {}", dim(&hint)));
        Footer {
            above,
            apart: !self.questions.is_asking(),
            below: hints.collect(),
            prompt: self.printer.text.paint(CYAN, self.mark()) + " ",
            input: self.editor.layout(columns.max(12) - 3),
        }
    }
}

fn known_commands(profile: &Profile) -> Vec<ListedCommand> {
    let mut all = list_commands(profile);
    let description = UNDO_ABOUT.into();
    all.push(ListedCommand {
        name: "/undo".into(),
        marker: None,
        args: String::new(),
        description,
    });
    all
}
