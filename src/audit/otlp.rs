//! Exports a session as one OpenTelemetry trace in OTLP's JSON encoding, under the GenAI
//! conventions' names. It holds times, counts and decisions, and none of the conversation's text.

use super::steps::for_each_step;
use super::verify::{Checked, Verified};
use super::{JournalRef, Sink};
use crate::base::json::{self, List};
use crate::base::{VERSION, sha256};
use crate::journal::record::Record;

const INTERNAL: u8 = 1;
const CLIENT: u8 = 3;

#[derive(Default)]
struct Span<'a> {
    id: String,
    parent: Option<String>,
    operation: &'a str,
    target: &'a str,
    times: [u64; 2],
    failure: Option<&'a str>,
    texts: &'a [(&'a str, &'a str)],
    counts: &'a [(&'a str, Option<u64>)],
}

struct Trace<'a> {
    id: String,
    journals: &'a [Checked],
    out: Sink<'a>,
    is_first: bool,
}

pub fn export(verified: &Verified, out: Sink) -> Result<(), String> {
    let resource = json::list(|list| {
        add_text(list, "service.name", "treadle");
        add_text(list, "service.version", VERSION);
        add_text(list, "treadle.journal.head", &verified.head);
    });
    out(br#"{"resourceSpans":[{"resource":{"attributes":"#)?;
    out(&resource)?;
    out(br#"},"scopeSpans":[{"scope":{"name":"treadle"},"spans":["#)?;
    let journals = &verified.journals;
    let id = sha256(journals[0].session.as_bytes())[..32].into();
    Trace { id, journals, out, is_first: true }.add(&journals[0], None)?;
    out(b"]}]}]}\n")
}

/// `key` is unique within the journal.
fn span_id(journal: &JournalRef, key: &str) -> String {
    sha256(format!("{} {key}", journal.id).as_bytes())[..16].into()
}

fn add_text(list: &mut List, key: &str, text: &str) {
    add_attribute(list, key, "stringValue", text);
}

fn add_attribute(list: &mut List, key: &str, kind: &str, value: &str) {
    list.object().put("key", key).object("value").put(kind, value);
}

impl Trace<'_> {
    fn add(&mut self, checked: &Checked, parent: Option<String>) -> Result<(), String> {
        let journal = &checked.journal;
        let mut session = String::new();
        let mut provider = String::new();
        let mut model = String::new();
        // An open turn is known by its first line and that line's time.
        let mut turn = None::<(u64, u64)>;
        let mut now = 0;
        let turn_id = |seq: u64| span_id(journal, &format!("turn {seq}"));
        let close = |trace: &mut Self, (seq, began), at, session: &str, outcome: &str| {
            trace.write(Span {
                id: turn_id(seq),
                parent: parent.clone(),
                operation: "invoke_agent",
                target: "treadle",
                times: [began, at],
                failure: (outcome != "done").then_some(outcome),
                texts: &[("gen_ai.conversation.id", session), ("gen_ai.agent.name", "treadle")],
                ..Span::default()
            })
        };
        for_each_step(journal, &mut |step| {
            now = step.calls.iter().map(|call| call.ended).fold(now.max(step.at), u64::max);
            if matches!(step.record, Record::User(_) | Record::Reply(_) | Record::Aside(_)) {
                turn.get_or_insert((step.seq, step.began));
            }
            let parent = turn.map(|(seq, _)| turn_id(seq));
            match &step.record {
                Record::Session { id, .. } | Record::Fork { id, .. } => session.clone_from(id),
                Record::Settings(settings) => {
                    provider = conventional_name(&settings.model.provider).into();
                    model.clone_from(&settings.model.id);
                }
                Record::Reply(reply) | Record::Aside(reply) => self.write(Span {
                    id: span_id(journal, &format!("reply {}", step.seq)),
                    parent: parent.clone(),
                    operation: "chat",
                    target: &model,
                    times: [step.began, step.at],
                    texts: &[("gen_ai.provider.name", &provider), ("gen_ai.request.model", &model)],
                    counts: &[
                        ("gen_ai.usage.input_tokens", reply.usage.input),
                        ("gen_ai.usage.output_tokens", reply.usage.output),
                        ("gen_ai.usage.cache_read.input_tokens", reply.usage.cache_read),
                        ("gen_ai.usage.cache_creation.input_tokens", reply.usage.cache_write),
                    ],
                    failure: None,
                })?,
                Record::End { outcome, .. } => {
                    if let Some(turn) = turn.take() {
                        close(self, turn, now, &session, outcome)?;
                    }
                }
                _ => {}
            }
            for entry in &step.calls {
                let failed = entry.outcome.as_ref().is_none_or(|outcome| outcome.is_error);
                let failure = if entry.is_denied() { "denied" } else { "tool_error" };
                self.write(Span {
                    id: span_id(journal, &entry.call.id),
                    parent: parent.clone(),
                    operation: "execute_tool",
                    target: &entry.call.name,
                    times: [entry.began, entry.ended],
                    failure: failed.then_some(failure),
                    texts: &[
                        ("gen_ai.tool.name", &entry.call.name),
                        ("gen_ai.tool.call.id", &entry.call.id),
                        ("treadle.permission", &entry.permission()),
                    ],
                    counts: &[],
                })?;
            }
            Ok(())
        })?;
        if let Some(turn) = turn {
            close(self, turn, now, &session, "unfinished")?;
        }
        for (call, at) in &checked.agents {
            self.add(&self.journals[*at], Some(span_id(journal, call)))?;
        }
        Ok(())
    }

    fn write(&mut self, span: Span) -> Result<(), String> {
        (self.out)(if std::mem::take(&mut self.is_first) { b"\n" } else { b",\n" })?;
        let [began, ended] = span.times.map(|ms| format!("{ms}000000"));
        (self.out)(&json::object(|object| {
            object.put("traceId", &self.id).put("spanId", &span.id);
            object.put_some("parentSpanId", span.parent);
            object.put("name", &format!("{} {}", span.operation, span.target));
            object.put("kind", if span.operation == "chat" { &CLIENT } else { &INTERNAL });
            object.put("startTimeUnixNano", &began).put("endTimeUnixNano", &ended);
            object.object("status").put_some("code", span.failure.map(|_| 2_u8));
            let mut attributes = object.list("attributes");
            add_text(&mut attributes, "gen_ai.operation.name", span.operation);
            for (key, text) in span.texts {
                add_text(&mut attributes, key, text);
            }
            if let Some(failure) = span.failure {
                add_text(&mut attributes, "error.type", failure);
            }
            for &(key, count) in span.counts {
                let Some(count) = count else { continue };
                add_attribute(&mut attributes, key, "intValue", &count.to_string());
            }
        }))
    }
}

/// Returns the name that OpenTelemetry's conventions have for a provider.
fn conventional_name(provider: &str) -> &str {
    match provider {
        "gemini" => "gcp.gemini",
        "azure" => "azure.ai.openai",
        "mistral" => "mistral_ai",
        "bedrock" => "aws.bedrock",
        "vertex" => "gcp.vertex_ai",
        same => same,
    }
}
