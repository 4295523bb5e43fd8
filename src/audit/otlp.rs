//! A session as one OpenTelemetry trace in OTLP's JSON encoding, under the GenAI conventions'
//! names. It holds times, counts and decisions, and none of the conversation's text.

use super::steps::tell;
use super::verify::{Checked, Verified};
use super::{Sink, Subject};
use crate::base::json::{self, List};
use crate::base::{VERSION, sha256};
use crate::journal::record::Record;

const INTERNAL: u8 = 1;
const CLIENT: u8 = 3;

#[derive(Default)]
struct Span<'a> {
    /// Within its journal.
    key: String,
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
        add_texts(
            list,
            &[
                ("service.name", "treadle"),
                ("service.version", VERSION),
                ("treadle.journal.head", &verified.head),
            ],
        )
    });
    out(br#"{"resourceSpans":[{"resource":{"attributes":"#)?;
    out(&resource)?;
    out(br#"},"scopeSpans":[{"scope":{"name":"treadle"},"spans":["#)?;
    let journals = &verified.journals;
    let id = sha256(journals[0].session.as_bytes())[..32].into();
    Trace { id, journals, out, is_first: true }.add(&journals[0], None)?;
    out(b"]}]}]}\n")
}

fn span_id(subject: &Subject, key: &str) -> String {
    sha256(format!("{} {key}", subject.id).as_bytes())[..16].into()
}

fn add_texts(list: &mut List, texts: &[(&str, &str)]) {
    for (key, text) in texts {
        list.object().put("key", *key).object("value").put("stringValue", *text);
    }
}

impl Trace<'_> {
    fn add(&mut self, journal: &Checked, parent: Option<String>) -> Result<(), String> {
        let (subject, journals) = (&journal.subject, self.journals);
        let (mut session, mut provider, mut model) = <(String, String, String)>::default();
        // The open turn's first line and time, and the latest time.
        let (mut turn, mut now) = (None::<(u64, u64)>, 0);
        let close = |trace: &mut Self,
                     (seq, began): (u64, u64),
                     at,
                     session: &str,
                     outcome: &str| {
            trace.write(
                subject,
                Span {
                    key: format!("turn {seq}"),
                    parent: parent.clone(),
                    operation: "invoke_agent",
                    target: "treadle",
                    times: [began, at],
                    failure: Some(outcome).filter(|it| *it != "done"),
                    texts: &[("gen_ai.conversation.id", session), ("gen_ai.agent.name", "treadle")],
                    ..Span::default()
                },
            )
        };
        tell(subject, &mut |scene| {
            now = scene.acts.iter().map(|it| it.ended).fold(now.max(scene.at), u64::max);
            if matches!(scene.record, Record::User(_) | Record::Reply(_) | Record::Aside(_)) {
                turn.get_or_insert((scene.seq, scene.began));
            }
            let parent = turn.map(|(seq, _)| span_id(subject, &format!("turn {seq}")));
            match &scene.record {
                Record::Session { id, .. } | Record::Fork { id, .. } => session.clone_from(id),
                Record::Settings(setup) => {
                    (provider, model) = (setup.model.provider.clone(), setup.model.id.clone())
                }
                Record::Reply(reply) | Record::Aside(reply) => self.write(
                    subject,
                    Span {
                        key: format!("reply {}", scene.seq),
                        parent: parent.clone(),
                        operation: "chat",
                        target: &model,
                        times: [scene.began, scene.at],
                        texts: &[
                            ("gen_ai.provider.name", &provider),
                            ("gen_ai.request.model", &model),
                        ],
                        counts: &[
                            ("gen_ai.usage.input_tokens", reply.usage.input),
                            ("gen_ai.usage.output_tokens", reply.usage.output),
                        ],
                        failure: None,
                    },
                )?,
                Record::End { outcome, .. } => {
                    turn.take().map_or(Ok(()), |it| close(self, it, now, &session, outcome))?
                }
                _ => {}
            }
            scene.acts.iter().try_for_each(|act| {
                let failed = act.outcome.as_ref().is_none_or(|it| it.is_error);
                self.write(
                    subject,
                    Span {
                        key: act.call.id.clone(),
                        parent: parent.clone(),
                        operation: "execute_tool",
                        target: &act.call.name,
                        times: [act.began, act.ended],
                        failure: failed.then_some(if act.is_denied() {
                            "denied"
                        } else {
                            "tool_error"
                        }),
                        texts: &[
                            ("gen_ai.tool.name", &act.call.name),
                            ("gen_ai.tool.call.id", &act.call.id),
                            ("treadle.permission", &act.permission()),
                        ],
                        counts: &[],
                    },
                )
            })
        })?;
        turn.map_or(Ok(()), |it| close(self, it, now, &session, "unfinished"))?;
        let mut agents = journal.agents.iter();
        agents.try_for_each(|(call, at)| self.add(&journals[*at], Some(span_id(subject, call))))
    }

    fn write(&mut self, subject: &Subject, span: Span) -> Result<(), String> {
        (self.out)(if std::mem::take(&mut self.is_first) { b"\n" } else { b",\n" })?;
        let [began, ended] = span.times.map(|ms| format!("{ms}000000"));
        (self.out)(&json::object(|it| {
            it.put("traceId", &self.id)
                .put("spanId", &span_id(subject, &span.key))
                .put_some("parentSpanId", span.parent);
            it.put("name", &format!("{} {}", span.operation, span.target));
            it.put("kind", if span.operation == "chat" { &CLIENT } else { &INTERNAL });
            it.put("startTimeUnixNano", &began).put("endTimeUnixNano", &ended);
            it.object("status").put_some("code", span.failure.map(|_| 2_u8));
            let mut attributes = it.list("attributes");
            add_texts(&mut attributes, &[("gen_ai.operation.name", span.operation)]);
            add_texts(&mut attributes, span.texts);
            add_texts(&mut attributes, span.failure.map(|it| ("error.type", it)).as_slice());
            for (key, count) in
                span.counts.iter().filter_map(|(key, count)| Some((*key, (*count)?)))
            {
                attributes
                    .object()
                    .put("key", key)
                    .object("value")
                    .put("intValue", &count.to_string());
            }
        }))
    }
}
