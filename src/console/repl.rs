//! The console's state: it takes keys and events, and gives frames and commands.

use super::approvals::Questions;
use super::editor::Editor;
use super::keys::{Key, MAX_MESSAGE_BYTES, Reach};
use super::printer::{CYAN, Printer};
use super::screen::{Footer, Screen};
use super::turn::Progress;
use super::updates::Shown;
use crate::api::{
    Answer, ClientCapabilities, Command, CommandError, Event, Kind, Op, Open, QueueOp,
    QueuePosition, Waiting,
};
use crate::base::text::{head, one_line};
use crate::config::Mode;
use crate::frontend::{Controller, ListedCommand, Update, UserCommand, is_lookup, list_commands};
use crate::wire::text::{DIM, RED, TextFormatter};

const MAX_HINTS: usize = 6;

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
            printer: Printer { screen: Screen::new(plain), text: TextFormatter::new() },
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

    fn mark(&self) -> &'static str {
        if self.questions.is_asking() { "?" } else { "›" }
    }

    pub fn key(&mut self, key: Key) {
        match key {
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
                self.enter(line.trim_end(), self.printer.screen.plain);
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
        let is_running = self.progress.is_running();
        if is_shown {
            self.printer.screen.entered();
        } else if self.questions.is_asking() {
            self.printer.echo(self.mark(), line);
        } else if !line.is_empty() && (is_command || !is_running) {
            self.printer.message(line);
        }
        self.progress.is_echoed |= !is_running && !line.is_empty();
        if is_command {
            let command = self.controller.parse_slash(line);
            self.commands.push(self.controller.submit(command));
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

    fn complete(&mut self) {
        let shared = |a: String, b: String| {
            a.chars().zip(b.chars()).take_while(|(a, b)| a == b).map(|it| it.0).collect()
        };
        match self.candidates().map(|command| format!("{} ", command.name)).reduce(shared) {
            Some(start) => drop(self.editor.set(start)),
            None => self.key(Key::Text("\t".into())),
        }
    }

    pub fn event(&mut self, event: Event) {
        let session = self.controller.session.as_ref();
        match event.kind {
            Kind::Answered { tag, result, .. } => self.answered(tag, result),
            Kind::Stopped(_) => {
                self.printer.screen.end_line();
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
                    self.known = list_commands(&session.profile);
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
                Update::Started | Update::Commands => self.known = list_commands(&session.profile),
                Update::Switched => self.questions = Questions::default(),
                Update::Undone(message) => drop(self.editor.set(message.shown())),
                _ => {}
            }
            self.shown.update(&update, was_asked, session, &mut self.printer);
        }
        if self.is_open()
            && let Some(task) = self.task.take()
        {
            self.enter(task.trim_end(), false);
        }
    }

    pub fn frame(&mut self, size: (usize, usize)) -> String {
        // No question is put while a line is being typed, so no key of a message can answer it.
        if self.editor.text.is_empty() {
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
        let hints = self.candidates().take(MAX_HINTS).map(|command| {
            let about = format!("{} · {}", command.args, command.description);
            format!("  {}", dim(&format!("{} {}", command.name, about.trim_start())))
        });
        Footer {
            above,
            apart: !self.questions.is_asking(),
            below: hints.collect(),
            prompt: self.printer.text.paint(CYAN, self.mark()) + " ",
            input: self.editor.layout(columns.max(12) - 3),
        }
    }
}
