//! Collects what a command prints: masked, as plain lines, and in the order in which it came.

use crate::base::text::tail;
use crate::policy::secrets::Secrets;
use crate::tools::ToolEnv;
use crate::tools::masking::Masker;
use crate::tools::output::{HeadTailBuffer, Log};
use crate::tools::plain_text::PlainText;
use regex_lite::Regex;
use std::sync::Arc;
use std::time::Duration;

/// A pattern is looked for in new output together with this much of what came before.
const REMEMBERED_BYTES: usize = 2000;

pub struct Capture {
    secrets: Arc<Secrets>,
    streams: [Stream; 2],
    /// This holds the output that the model has not been given yet.
    unread: HeadTailBuffer,
    pub log: Log,
    pub(super) awaited: Option<Awaited>,
    /// A server may be ready before its start has returned, so the first wait also counts this.
    pub(super) first_words: String,
}

struct Stream {
    masker: Masker,
    text: PlainText,
    unread: HeadTailBuffer,
}

/// Holds output as the model is given it.
pub struct Printed {
    pub text: String,
    /// These are standard output and standard error, each by itself.
    pub streams: [String; 2],
    /// If the text is cut, this says how to read the rest.
    pub rest: Option<String>,
}

/// A pattern that somebody waits for.
pub(super) struct Awaited {
    pattern: Regex,
    /// The terminal has yet to echo these typed lines, the first of them last. An echo is no match.
    echoes: Vec<String>,
    recent: String,
    pub is_met: bool,
}

impl Capture {
    /// `limit` is the most bytes that the model is given at once.
    pub fn new(env: &ToolEnv, limit: usize) -> Self {
        let stream = |()| Stream {
            masker: Masker::default(),
            text: PlainText::default(),
            unread: HeadTailBuffer::new(limit),
        };
        Self {
            secrets: env.secrets.clone(),
            streams: [(); 2].map(stream),
            unread: HeadTailBuffer::new(limit),
            log: Log::new(env, limit),
            awaited: None,
            first_words: String::new(),
        }
    }

    /// Takes bytes from standard output (0) or standard error (1), and returns them masked. No bytes
    /// end the stream.
    pub fn push(&mut self, stream: usize, bytes: &[u8]) -> Vec<u8> {
        let Stream { masker, text, .. } = &mut self.streams[stream];
        let mut masked = Vec::new();
        let mut lines = Vec::new();
        masker.push(&self.secrets, bytes, &mut masked);
        text.push(&self.secrets, &masked, &mut lines);
        if bytes.is_empty() {
            text.finish(&self.secrets, &mut lines);
        }
        if let Some(awaited) = &mut self.awaited {
            awaited.see(&String::from_utf8_lossy(&lines), &self.streams[stream].unfinished());
        }
        self.keep(stream, &lines);
        masked
    }

    fn keep(&mut self, stream: usize, lines: &[u8]) {
        self.streams[stream].unread.push(lines);
        self.unread.push(lines);
        self.log.push(lines);
    }

    /// Starts to watch for a pattern: in the reply to what is being `typed`, or else in all that is
    /// unread.
    pub(super) fn await_pattern(&mut self, pattern: Regex, typed: Option<&str>) {
        let echoes = typed.unwrap_or_default().lines().rev().map(String::from).collect();
        let mut awaited = Awaited { pattern, echoes, recent: String::new(), is_met: false };
        if typed.is_none() {
            awaited.see(
                &(self.first_words.clone() + &self.unread.text()),
                &self.streams[0].unfinished(),
            );
            awaited.see("", &self.streams[1].unfinished());
        }
        self.awaited = Some(awaited);
    }

    /// Returns how long a terminal must be quiet before its program seems to wait for input. That
    /// is soon at a prompt. Elsewhere, a time limit that the model has given holds in full.
    pub(super) fn patience(&self, has_limit: bool) -> Option<Duration> {
        if self.streams[0].text.is_at_prompt() {
            return Some(Duration::from_millis(300));
        }
        (!has_limit).then_some(Duration::from_secs(2))
    }

    /// Returns all that is unread, lines that have not ended included.
    pub fn take(&mut self) -> Printed {
        for stream in 0..2 {
            let mut line = Vec::new();
            let Stream { masker, text, .. } = &mut self.streams[stream];
            text.push(&self.secrets, &masker.release(), &mut line);
            text.flush(&self.secrets, &mut line);
            self.keep(stream, &line);
        }
        let unread = self.unread.take();
        Printed {
            text: unread.text(),
            streams: self.streams.each_mut().map(|stream| stream.unread.take().text()),
            rest: self.log.hand_over(&unread),
        }
    }

    /// Returns the last of what is unread, and leaves it so.
    pub(super) fn last_words(&self) -> String {
        let unread = self.unread.text();
        let last = tail(unread.trim_end(), 600);
        match last.split_once('\n') {
            Some((_, lines)) if last.len() < unread.trim_end().len() => format!("…\n{lines}"),
            _ => last.into(),
        }
    }
}

impl Stream {
    fn unfinished(&self) -> Vec<u8> {
        [self.text.unfinished(), self.masker.harmless_end()].concat()
    }
}

impl Awaited {
    fn see(&mut self, lines: &str, unfinished: &[u8]) {
        if self.is_met {
            return;
        }
        for line in lines.split_inclusive('\n') {
            let is_echo = |echo: &mut String| line.trim_end().ends_with(echo.trim_end());
            if self.echoes.pop_if(is_echo).is_none() {
                self.recent += line;
            }
        }
        let unfinished = String::from_utf8_lossy(unfinished);
        let is_echoing = self.echoes.last().is_some_and(|echo| echo.starts_with(&*unfinished));
        let text = [&*self.recent, if is_echoing { "" } else { &unfinished }].concat();
        self.is_met = !text.is_empty() && self.pattern.is_match(&text);
        self.recent = tail(&self.recent, REMEMBERED_BYTES).into();
    }
}

/// Adds a line of Treadle's own, in brackets, to a command's output.
pub(super) fn add_note(text: &mut String, note: &str) {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    *text += &format!("[{note}]");
}
