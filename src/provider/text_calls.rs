//! Reads the calls and the reasoning that a Chat server left in a local model's text. A call counts
//! only if it stands outside any quotation, and nothing but calls follows it.

use super::arguments::repair;
use crate::base::json::{self, Node};
use crate::base::schema::unquote;
use crate::message::ToolSpec;
use memchr::memchr2;

const CALL_MARKS: [&str; 4] = ["<tool_call>", "<|tool_call|>", "<function=", "[TOOL_CALLS]"];
const CHANNEL_MARKS: [&str; 2] = ["<|start|>", "<|channel|>"];
const THINK_END: &str = "</think>";
/// A reply that is nothing but a JSON call opens with one of these.
const JSON_OPENINGS: [&str; 5] = ["{", "[{", "[\n", "```json", "```\n{"];

#[derive(Debug, Default, PartialEq)]
pub struct Reading {
    pub reasoning: String,
    pub answer: String,
    /// Each call is a tool's name and its arguments.
    pub calls: Vec<(String, String)>,
    /// The text ends in a call that cannot be read.
    pub is_garbled: bool,
}

/// Holds back streamed text from the first place where it may stop being an answer.
#[derive(Default)]
pub struct Screen {
    held: String,
    has_begun: bool,
    has_met_mark: bool,
}

impl Screen {
    /// Takes a piece of text, and returns what can be shown.
    pub fn pass(&mut self, piece: &str) -> String {
        if self.has_begun && self.held.is_empty() && memchr2(b'<', b'[', piece.as_bytes()).is_none()
        {
            return piece.into();
        }
        self.held += piece;
        if self.has_met_mark {
            return String::new();
        }
        let opening = self.held.trim_start();
        let mut found = if self.has_begun { None } else { opens_with(opening, &JSON_OPENINGS) };
        let mut hold_from = if found.is_some() { 0 } else { self.held.len() };
        for (at, _) in self.held.match_indices(['<', '[']) {
            if found.is_none() {
                let sets = [&CALL_MARKS[..], &CHANNEL_MARKS, &[THINK_END]];
                found = sets.iter().find_map(|marks| opens_with(&self.held[at..], marks));
                hold_from = if found.is_some() { at } else { hold_from };
            }
        }
        self.has_met_mark = found == Some(true) || self.held.len() - hold_from > 64;
        self.has_begun |= hold_from > 0;
        let held = self.held.split_off(hold_from);
        std::mem::replace(&mut self.held, held)
    }

    pub fn release(self) -> String {
        self.held
    }
}

/// Says whether `text` opens with a whole mark, or is only the start of one.
fn opens_with(text: &str, marks: &[&str]) -> Option<bool> {
    let mark = marks.iter().find(|mark| text.starts_with(*mark) || mark.starts_with(text))?;
    Some(text.starts_with(mark))
}

/// Takes a whole text apart. With no tools on offer, nothing is a call.
pub fn read(text: &str, tools: &[ToolSpec]) -> Reading {
    let mut reading = Reading::default();
    let mut text = text;
    // Where the model's template opened the tag, only its end comes.
    if let Some(at) = unquoted(text, &[THINK_END]).next()
        && !text[..at].contains("<think>")
    {
        reading.reasoning = text[..at].into();
        text = text[at + THINK_END.len()..].trim_start();
    }
    reading.answer = text.into();
    if let Some(at) = unquoted(text, &CHANNEL_MARKS).next()
        && let Some(channels) = read_channels(&text[at..])
    {
        reading.reasoning += &channels.reasoning;
        reading.answer = text[..at].to_owned() + &channels.answer;
        reading.calls = channels.calls;
    }
    if tools.is_empty() {
        reading.calls.clear();
    } else if let Some(calls) = bare_calls(text, tools) {
        reading.answer.clear();
        reading.calls = calls;
    } else if let Some(at) = unquoted(text, &CALL_MARKS).next() {
        match marked_calls(&text[at..], tools) {
            Some((calls, "")) => {
                reading.answer = text[..at].into();
                reading.calls = calls;
            }
            // Words follow the call, so the answer is about it.
            Some(_) => {}
            None => reading.is_garbled = is_only_a_call(&text[at..]),
        }
    }
    reading
}

/// Says whether the text from a mark on was meant as a call, and is no talk about marks.
fn is_only_a_call(text: &str) -> bool {
    let inside = CALL_MARKS.iter().find_map(|mark| text.strip_prefix(mark)).unwrap_or_default();
    let after = text.rsplit_once("</tool_call>").map_or("", |(_, after)| after.trim());
    (inside.trim_start().starts_with(['{', '[', '<']) || !inside.starts_with(' '))
        && (after.is_empty() || opens_with(after, &CALL_MARKS).is_some())
}

pub fn has_call_mark(text: &str) -> bool {
    CALL_MARKS.iter().any(|mark| text.contains(mark))
}

/// Finds the marks outside a fence that open a line, or that join a word as no writer would.
fn unquoted<'a>(text: &'a str, marks: &'a [&str]) -> impl Iterator<Item = usize> + 'a {
    let mut start = 0;
    let mut fence = None;
    text.split_inclusive('\n').filter_map(move |line| {
        let line_start = start;
        start += line.len();
        let opening = line.trim_start();
        let run = &opening[..opening.len() - opening.trim_start_matches(['`', '~']).len()];
        match fence {
            Some(open) if run.starts_with(open) && run == opening.trim_end() => fence = None,
            None if run.len() >= 3 => fence = Some(run),
            _ => {}
        }
        let at =
            marks.iter().filter_map(|mark| line.find(mark)).min().filter(|_| fence.is_none())?;
        let before = &line[..at];
        let is_joined = before.ends_with(|c: char| c.is_alphanumeric() || ".!?。".contains(c))
            && !before.starts_with(['>', ' ', '\t'])
            && before.matches('`').count().is_multiple_of(2);
        (before.is_empty() || before == " " || is_joined).then_some(line_start + at)
    })
}

/// Reads the messages of the harmony format. Nothing else may follow them.
fn read_channels(mut text: &str) -> Option<Reading> {
    let mut reading = Reading::default();
    while !text.trim().is_empty() {
        let (header, rest) = text.split_once("<|message|>")?;
        let ends = ["<|end|>", "<|call|>", "<|return|>"];
        let parts = ends.iter().filter_map(|end| rest.split_once(end));
        let body;
        (body, text) = parts.min_by_key(|(body, _)| body.len()).unwrap_or((rest, ""));
        if let Some((_, name)) = header.split_once("to=") {
            reading.calls.push((name.into(), body.into()));
        } else if header.contains("analysis") {
            reading.reasoning += body;
        } else {
            reading.answer += body;
        }
    }
    Some(reading)
}

/// Reads a text that is nothing but JSON calls to offered tools, in a fence or not.
fn bare_calls(text: &str, tools: &[ToolSpec]) -> Option<Vec<(String, String)>> {
    let text = text.trim();
    let fenced = text.strip_prefix("```").and_then(|it| it.strip_suffix("```"));
    let text = fenced.map_or(text, |it| it.trim_start_matches("json"));
    let (calls, rest) = marked_calls(text, tools).filter(|_| !text.starts_with('<'))?;
    let is_offered = |(name, _): &(String, String)| tools.iter().any(|tool| tool.name == *name);
    let is_json = text.trim_start().starts_with(['{', '[']);
    (is_json && rest.is_empty() && calls.iter().all(is_offered)).then_some(calls)
}

/// Reads the calls that `text` opens with, at least one, and returns the words that follow them.
fn marked_calls<'a>(
    mut text: &'a str,
    tools: &[ToolSpec],
) -> Option<(Vec<(String, String)>, &'a str)> {
    let mut calls = Vec::new();
    loop {
        text = text.trim_start();
        let tags = ["<tool_call>", "</tool_call>", "<|tool_call|>", "<|im_end|>", "</s>"];
        if let Some(rest) = tags.iter().find_map(|tag| text.strip_prefix(tag)) {
            text = rest;
        } else if let Some(rest) = text.strip_prefix("<function=") {
            let (function, rest) = rest.split_once("</function>")?;
            calls.push(xml_call(function, tools)?);
            text = rest;
        } else if let Some(rest) = text.strip_prefix("[TOOL_CALLS]") {
            text = rest.trim_start();
            if !text.starts_with(['[', '{']) {
                let (name, rest) = text.split_at(text.find('{')?);
                let arguments;
                (arguments, text) = leading_json(rest)?;
                calls.push((name.into(), arguments));
            }
        } else if text.starts_with(['{', '[']) {
            let value;
            (value, text) = leading_json(text)?;
            for call in Node::parse(&value).ok()?.items() {
                calls.push(json_call(call)?);
            }
        } else {
            return (!calls.is_empty()).then_some((calls, text));
        }
    }
}

/// Splits off the JSON value that `text` opens with. Inside tags it may have raw line ends.
fn leading_json(text: &str) -> Option<(String, &str)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<serde::de::IgnoredAny>();
    if values.next()?.is_ok() {
        let (value, rest) = text.split_at(values.byte_offset());
        return Some((value.into(), rest));
    }
    let (value, rest) = text.split_once("</tool_call>")?;
    Some((repair(value).into(), rest))
}

fn json_call(call: &Node) -> Option<(String, String)> {
    let call = call["function"].or(call);
    let arguments = call["arguments"].or(&call["parameters"]);
    // A description marks a tool's declaration, which has the same keys.
    let is_call = !arguments.is_null() && call["description"].is_null();
    Some((call["name"].as_str().filter(|_| is_call)?.into(), arguments.to_text().into()))
}

/// Reads Qwen's `NAME><parameter=KEY>VALUE</parameter>…`, whose values have no types.
fn xml_call(function: &str, tools: &[ToolSpec]) -> Option<(String, String)> {
    let (name, mut rest) = function.split_once('>')?;
    if rest.trim_start().starts_with('{') {
        return Some((name.into(), rest.into()));
    }
    let mut entries = Vec::new();
    while !rest.trim().is_empty() {
        let (key, value) = rest.trim_start().strip_prefix("<parameter=")?.split_once('>')?;
        let (value, after) = value.split_once("</parameter>")?;
        // The line end after the tag says which kind the template adds.
        let end = if value.starts_with("\r\n") { "\r\n" } else { "\n" };
        let value = value.strip_prefix(end).unwrap_or(value);
        entries.push((key.into(), Node::Text(value.strip_suffix(end).unwrap_or(value).into())));
        rest = after;
    }
    let schema = tools.iter().find(|tool| tool.name == name).map(|tool| tool.parameters.node());
    let arguments = Node::Map(entries);
    let typed = unquote(&schema.unwrap_or_default(), &arguments);
    Some((name.into(), typed.unwrap_or_else(|| json::to_string(&arguments))))
}
