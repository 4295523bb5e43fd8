//! What the person types, and what comes of it. Messages and slash commands go through `serve`'s
//! translation, as a client's would, so that each command exists once.

use super::asking::Ask;
use super::editor::{Editor, hidden_from};
use super::keys::{Key, MAX_MESSAGE_BYTES, Reach};
use super::screen::{Footer, Screen};
use super::turn::Activity;
use crate::api::{
    Answer, Command, CommandError, Event, Kind, Op, Open, Opened, SessionId, Waiting,
};
use crate::base::VERSION;
use crate::base::json::{Object, Raw};
use crate::base::text::{count, head, one_line, printable};
use crate::config::Mode;
use crate::wire::jucode::Serve;
use crate::wire::text::{BOLD, DIM, RED, Text};
use crate::wire::{Output, Protocol};
use std::collections::VecDeque;
use std::time::Instant;

const CYAN: &str = "1;36";
const ECHOED_LINES: usize = 12;
const MAX_HINTS: usize = 6;

pub struct Console {
    pub screen: Screen,
    /// For the engine.
    pub commands: Vec<Command>,
    pub leaving: bool,
    pub(super) serve: Serve,
    pub(super) text: Text,
    pub(super) editor: Editor,
    pub(super) session: Option<SessionId>,
    pub(super) is_saved: bool,
    task: Option<String>,
    images: Vec<String>,
    /// Each slash command, and what its hint says after it.
    pub(super) known: Vec<(String, String)>,
    /// The model and the goal as last shown, since they are reported also when nothing is new.
    pub(super) shown: [String; 2],
    /// Of the running turn.
    pub(super) activity: Option<Activity>,
    pub(super) queue: Vec<Waiting>,
    /// The message that starts the next turn is on the screen already.
    pub(super) echoed: bool,
    pub(super) asks: VecDeque<Ask>,
    /// The first of them has been put, so the next line answers it.
    pub(super) is_asking: bool,
    unanswered: usize,
    pub(super) waiting_since: Option<Instant>,
}

impl Console {
    pub fn new(open: Open, task: Option<String>, images: Vec<String>, plain: bool) -> Self {
        let (screen, commands, leaving, editor, session, is_saved, known) = Default::default();
        let (shown, activity, queue, echoed, asks, is_asking, unanswered, waiting_since) =
            Default::default();
        let (serve, text) = (Serve::new(open, None), Text::new());
        let mut console = Self {
            screen,
            commands,
            leaving,
            serve,
            text,
            editor,
            session,
            is_saved,
            task,
            images,
            known,
            shown,
            activity,
            queue,
            echoed,
            asks,
            is_asking,
            unanswered,
            waiting_since,
        };
        console.screen.plain = plain;
        console.through_serve(false, &mut |serve, out| serve.start(out));
        console
    }

    pub fn is_open(&self) -> bool {
        self.session.is_some()
    }

    pub fn has_failed(&self) -> bool {
        self.serve.exit_code() != 0
    }

    /// For the engine, and not for the person.
    pub fn is_waiting(&self) -> bool {
        (self.activity.is_some() || self.unanswered > 0) && !self.is_asking
    }

    pub(super) fn send(&mut self, mut command: Command) {
        if let Op::Open(open) = &mut command.op {
            open.default_mode = Mode::FullAccess;
            let can = &mut open.capabilities;
            (can.questions, can.hunks, can.dismisses_agents) = (true, false, false);
        }
        self.unanswered += 1;
        self.commands.push(command);
    }

    /// Shows what `serve` says, and sends what it commands. `asked`: it is a view's answer.
    pub(super) fn through_serve(
        &mut self,
        asked: bool,
        act: &mut dyn FnMut(&mut Serve, &mut Output),
    ) {
        let mut out = Output::default();
        act(&mut self.serve, &mut out);
        String::from_utf8_lossy(&out.stdout).lines().for_each(|line| self.show(line, asked));
        out.commands.into_iter().for_each(|command| self.send(command));
    }

    pub(super) fn op(&mut self, name: &str, fill: &dyn Fn(&mut Object)) {
        let line = Raw::object(|op| fill(op.put("op", name)));
        self.through_serve(false, &mut |serve, out| serve.line(Ok(line.text()), &mut out.commands));
    }

    pub(super) fn say(&mut self, style: &str, text: &str) {
        self.screen.line(&self.text.paint(style, printable(text).trim_end()));
    }

    pub(super) fn echo(&mut self, mark: &str, line: &str) {
        let (open, key) = line.split_at(hidden_from(line));
        let mut shown = open.lines().take(ECHOED_LINES).collect::<Vec<_>>().join("\n  ");
        shown += if key.is_empty() { "" } else { "********" };
        if let left @ 1.. = open.lines().count().saturating_sub(ECHOED_LINES) {
            shown += &format!("\n  … {}", count(left, "more line"));
        }
        let shown = self.text.paint(BOLD, &printable(&shown));
        self.screen.line(&format!("{} {shown}", self.text.paint(CYAN, mark)));
    }

    fn mark(&self) -> &'static str {
        if self.is_asking { "?" } else { "›" }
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
                self.enter(line.trim_end(), self.screen.plain);
            }
            Key::Tab => self.complete(),
            Key::Clear => self.screen.clear(),
            Key::Text(text) if self.editor.text.len() + text.len() > MAX_MESSAGE_BYTES => {
                self.key(Key::TooLong)
            }
            Key::TooLong => self
                .say(RED, "A message may have 4 MiB. Put that text in a file, and name the file."),
            key => self.editor.key(key),
        }
    }

    fn interrupt(&mut self) {
        if self.activity.is_some() || self.unanswered > 0 {
            self.send(Command::new(0, Op::Interrupt));
        } else if self.is_asking {
            self.asks.pop_front();
            self.is_asking = false;
        } else if self.editor.take().is_empty() {
            self.say(DIM, "Ctrl-D leaves.");
        }
    }

    fn enter(&mut self, line: &str, is_shown: bool) {
        // `/etc/hosts is wrong` is a message.
        let word = line.split_whitespace().next().unwrap_or_default();
        let is_command = word.rfind('/') == Some(0);
        let is_queued = self.activity.is_some() && !is_command && !self.is_asking;
        if is_shown {
            self.screen.entered();
        } else if self.is_asking {
            self.echo(self.mark(), line);
        } else if !is_queued && !line.is_empty() {
            self.screen.gap();
            self.echo(self.mark(), line);
        }
        self.echoed |= self.activity.is_none() && !line.is_empty();
        if is_command {
            self.op("command", &|op| _ = op.put("input", line));
        } else if self.is_asking {
            self.reply(line.trim());
        } else if !line.is_empty() {
            let images = std::mem::take(&mut self.images);
            self.op("user_message", &|op| _ = op.put("content", line).put("images", &images));
        } else if !self.queue.is_empty() {
            self.op("steer", &|_| {});
        }
    }

    /// The slash commands that the line could become.
    fn candidates(&self) -> impl Iterator<Item = &(String, String)> {
        let typed = &self.editor.text;
        self.known
            .iter()
            .filter(move |(name, _)| !typed.is_empty() && format!("{name} ").starts_with(typed))
    }

    fn complete(&mut self) {
        let shared = |a: String, b: String| {
            a.chars().zip(b.chars()).take_while(|(a, b)| a == b).map(|it| it.0).collect()
        };
        match self.candidates().map(|(name, _)| format!("{name} ")).reduce(shared) {
            Some(start) => drop(self.editor.set(start)),
            None => self.key(Key::Text("\t".into())),
        }
    }

    pub fn event(&mut self, Event { session, kind }: Event) {
        match kind {
            Kind::Answered { tag, result, .. } => self.answered(tag, result),
            Kind::Stopped(_) => {
                self.screen.end_line();
                if let Some(id) = self.session.clone().filter(|_| self.is_saved) {
                    self.say(DIM, &format!("Resume with: treadle --resume {}", head(&id, 8)));
                }
            }
            // One that has been left still says where its work is.
            Kind::Notice(_) => self.turn_event(&Event { session, kind }),
            _ if session == self.session => self.turn_event(&Event { session, kind }),
            _ => {}
        }
    }

    fn answered(&mut self, tag: u64, result: Result<Answer, CommandError>) {
        self.unanswered = self.unanswered.saturating_sub(1);
        if let Ok(Answer::Opened(opened)) = &result {
            self.opened(opened);
        }
        let (asked, mut result) = (matches!(result, Ok(Answer::Bytes(_))), Some(result));
        self.through_serve(asked, &mut |serve, out| {
            result.take().into_iter().for_each(|it| serve.answer(tag, it, out))
        });
        if let Some(task) = self.task.take_if(|_| self.session.is_some()) {
            self.enter(task.trim_end(), false);
        }
    }

    fn opened(&mut self, Opened { id, profile, saved, .. }: &Opened) {
        (self.is_saved, self.is_asking) = (*saved, false);
        self.asks.clear();
        if self.session.replace(id.clone()).is_none() {
            let (project, mode) = (profile.settings.origin().display(), profile.mode.name());
            self.say(BOLD, &format!("Treadle {VERSION} in {project}"));
            self.say(
                DIM,
                &format!("approval mode: {mode} · /help lists the commands · Ctrl-D leaves"),
            );
        }
    }

    pub fn frame(&mut self, size: (usize, usize)) -> String {
        self.put_question();
        self.waiting_since =
            self.is_waiting().then(|| self.waiting_since.unwrap_or_else(Instant::now));
        // Without a footer, a reply can be shown as it comes.
        let is_writing =
            matches!(self.activity, Some(Activity::Writing)) && self.editor.text.is_empty();
        let is_hidden = is_writing || (self.screen.plain && self.is_waiting());
        let footer = (self.is_open() && !self.leaving && !is_hidden).then(|| self.footer(size.0));
        self.screen.frame(footer, size)
    }

    fn footer(&self, columns: usize) -> Footer {
        let dim = |text: String| self.text.paint(DIM, &one_line(&text, 4 * columns));
        let mut above = Vec::from_iter(self.status().map(dim));
        above.extend(self.queue.first().map(|next| {
            dim(format!(
                "{} queued · Enter hands over the first now: {}",
                self.queue.len(),
                head(&next.text, 200)
            ))
        }));
        let hints = self.candidates().take(MAX_HINTS);
        Footer {
            above,
            apart: !self.is_asking,
            below: hints
                .map(|(name, about)| format!("  {}", dim(format!("{name} {about}"))))
                .collect(),
            prompt: self.text.paint(CYAN, self.mark()) + " ",
            input: self.editor.layout(columns.max(12) - 3),
        }
    }
}
