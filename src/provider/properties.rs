//! Property tests of the splitting of events, and fuzzing of each API's decoder.

use super::decoding::Decoding;
use super::reply_builder::ReplyBuilder;
use crate::base::json::{self, Node};
use crate::base::testing::*;
use crate::config::model::Api;
use crate::provider::sse::{Event, NOT_A_STREAM, Splitter};

fn split(bytes: &[u8], sizes: &[usize]) -> Vec<(String, String)> {
    let mut splitter = Splitter::default();
    let mut events = Vec::new();
    let mut take = |event: Event| {
        events.push((event.name.into(), event.data.into()));
        Ok(())
    };
    for chunk in chunks(bytes, sizes).into_iter().chain([&[][..]]) {
        splitter.feed(chunk, &mut take).unwrap();
    }
    events
}

#[test]
fn events_survive_any_chunking_and_any_line_ending() {
    let data = vec(text_of(&["a", "é", "😀", "data:", ":", "\u{2028}x", "b c", "{"], 1..5), 1..3);
    let noise = select(&["", ": ping\n", "id: 7\n", "retry: 5\n", ":\n\n", "unknown: x\n"]);
    let event = (noise, select(&["", "delta"]), select(&["", " "]), data);
    let framing = (select(&["", "\u{FEFF}"]), select(&["\n", "\r\n", "\r"]), 0..3usize);
    check(500, (vec(event, 1..5), framing, chunk_sizes()), |(events, framing, sizes)| {
        let (mark, ending, missing_endings) = framing;
        let mut stream = mark.to_owned();
        let mut expected = Vec::new();
        for (noise, name, space, data) in events {
            stream += noise;
            if !name.is_empty() {
                stream += &format!("event:{space}{name}\n");
            }
            stream.extend(data.iter().map(|line| format!("data:{space}{line}\n")));
            stream.push('\n');
            expected.push((name.to_owned(), data.join("\n")));
        }
        stream.truncate(stream.len() - missing_endings);
        assert_eq!(split(stream.replace('\n', ending).as_bytes(), &sizes), expected);
    });
}

#[test]
fn chunking_does_not_change_what_a_malformed_stream_gives() {
    let pieces: &[&[u8]] = &[
        b"data:",
        b"event:",
        b"error:",
        b"\n",
        b"\n",
        b"\r",
        b"\r\n",
        b" ",
        b"{",
        b"}",
        b"x",
        b"\xC3",
        b"\xA9",
        b"\xEF\xBB\xBF",
    ];
    check(1000, (bytes_of(pieces, 0..30), chunk_sizes()), |(bytes, sizes)| {
        assert_eq!(split(&bytes, &sizes), split(&bytes, &[usize::MAX]));
    });
}

#[test]
fn a_plain_body_and_events_without_blank_lines_are_understood() {
    check(30, chunk_sizes(), |sizes| {
        let body = "{\n  \"error\": \"é\"\n}";
        assert_eq!(split(body.as_bytes(), &sizes), [(NOT_A_STREAM.into(), body.into())]);
        let expected = ["{}", "{}", "[DONE]"].map(|data| (String::new(), data.to_owned()));
        assert_eq!(split(b"data: {}\ndata: {}\ndata: [DONE]\n", &sizes), expected);
    });
}

#[test]
fn decoding_stops_at_the_limit_of_parts_inside_an_event() {
    let detail = r#"{"choices":[{"delta":{"reasoning_details":[ITEMS]}}]}"#;
    for (api, event, item) in [
        (
            Api::Chat,
            r#"{"choices":[{"delta":{"tool_calls":[ITEMS]}}]}"#,
            r#"{"index":N,"name":"a"}"#,
        ),
        (Api::Chat, detail, r#"{"id":"N","a":1,"b":1,"c":1,"d":1,"e":1,"f":1,"g":1}"#),
        (Api::Anthropic, r#"{"type":"message","content":[ITEMS]}"#, r#"{"type":"tool_use"}"#),
    ] {
        let event = format!("data: {}\n\n", event.replace("ITEMS", &numbered(item, 4200)));
        let used_ids = Default::default();
        let mut shown = 0;
        let mut show = |deltas: &mut Vec<_>| shown += deltas.len();
        let fed =
            Decoding::new(api).feed(event.as_bytes(), &mut ReplyBuilder::new(&used_ids, &mut show));
        assert!(fed.unwrap_err().message.contains("4,096 parts") && shown < 4100, "{item}");
    }
}

#[test]
fn a_summary_frees_the_ids_of_old_calls_and_their_numbers_are_not_used_again() {
    use crate::journal::record::Record;
    use crate::journal::views::history::History;
    use crate::journal::views::payloads::Compaction;
    let mut history = History::default();
    history.call_ids.known.extend((0..501).map(|number| format!("call_t{number}")));
    history.call_ids.count = 501;
    let summary = Some("so far".into());
    history.apply(Record::Compaction(Compaction { keep: 0, summary, clip: None, instructions: 0 }));
    assert!(history.call_ids.known.is_empty());
    let mut show = |_: &mut Vec<_>| {};
    let mut draft = ReplyBuilder::new(&history.call_ids, &mut show);
    draft.open_call();
    assert_eq!(draft.finish(&[]).calls().next().unwrap().id, "call_t501");
}

/// Cuts a stream into reads of a size that its length decides, and adds its end.
fn reads(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.chunks(1 + bytes.len() % 509).chain([&[][..]])
}

#[test]
fn fuzz_sse() {
    let mut seeds = fixtures("llama", ".http");
    seeds.push(b"id: 7\rretry: 5\r: ping\r\nevent: a\nerror: {}\ndata: {}\ndata: [\n\n".into());
    fuzz("sse", &seeds, |bytes| {
        let mut splitter = Splitter::default();
        let mut size = 0;
        for read in reads(bytes) {
            let fed = splitter.feed(read, &mut |event| {
                size += event.name.len() + event.data.len();
                Ok(())
            });
            fed.unwrap();
        }
        size
    });
}

/// The seeds are recorded streams, and the deviations' events that have the API's `key`.
fn decoder(api: Api, name: &str, key: &str, more: &[&str]) {
    let mut seeds = fixtures("llama", name);
    seeds.extend(more.iter().map(|stream| stream.as_bytes().into()));
    for case in fixtures("deviations", ".json") {
        for reply in Node::parse(str::from_utf8(&case).unwrap()).unwrap()["server"].items() {
            let events = reply["events"].items().iter();
            let stream: String = events.map(|it| format!("data: {}\n\n", it.to_text())).collect();
            if stream.contains(key) {
                seeds.push(stream.into());
            }
        }
    }
    let used_ids = crate::message::CallIds { known: ["c1".into()].into(), count: 1 };
    fuzz(name, &seeds, |bytes| {
        let mut show = |_: &mut Vec<_>| {};
        let mut decoding = Decoding::new(api);
        let mut draft = ReplyBuilder::new(&used_ids, &mut show);
        reads(bytes).all(|read| decoding.feed(read, &mut draft).unwrap_or(false));
        decoding.finish(&mut draft);
        let reply = draft.finish(&[]);
        if reply.blocks.is_empty() { 0 } else { json::to_string(&reply).len() }
    });
}

#[test]
fn fuzz_chat() {
    let thinking = r#"data: {"choices":[{"delta":{"content":"<think>é</thi"}}]}
data: {"choices":[{"delta":{"content":"nk> a <"},"finish_reason":"length"}]}"#;
    decoder(Api::Chat, "chat", "\"choices\"", &[thinking]);
}

#[test]
fn fuzz_responses() {
    decoder(Api::Responses, "responses", "\"response.", &[]);
}

#[test]
fn fuzz_anthropic() {
    let thinking = r#"data: {"type":"content_block_start","index":0,"content_block":{"type":"thinking"}}
data: {"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"a"}}
data: {"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"s"}}
data: {"type":"content_block_start","index":1,"content_block":{"type":"redacted_thinking","data":"d"}}
data: {"type":"message_delta","delta":{"stop_reason":"pause_turn"},"usage":{"output_tokens":3}}"#;
    decoder(Api::Anthropic, "messages", "\"content_block", &[thinking]);
}

#[test]
fn fuzz_gemini() {
    let stream = r#"data: {"candidates":[{"content":{"parts":[{"text":"hm","thought":true},{"text":"é","thoughtSignature":"s"}]}}]}
data: {"usageMetadata":{"promptTokenCount":9,"cachedContentTokenCount":4,"candidatesTokenCount":2,"thoughtsTokenCount":1}}
data: {"candidates":[{"content":{"parts":[{"functionCall":{"id":"c1","name":"ls","args":{"path":"."}}}]}}]}
data: {"candidates":[{"finishReason":"STOP","continuationToken":"t"}]}"#;
    decoder(Api::Gemini, "gemini", "\"candidates\"", &[stream]);
}

#[test]
fn no_text_is_lost_to_the_screen_and_none_in_a_fence_is_a_call() {
    use super::text_calls::{Screen, read};
    let call = r#"{"name": "ls", "arguments": {}}"#;
    let marks = ["<tool_call>", "</tool_call>", "<function=ls>", "</function>", "[TOOL_CALLS]"];
    let others =
        ["<|channel|>", "<|message|>", "to=ls", "</think>", "<", "[", "é", ".", "\n", call];
    let tools = [crate::tools::registry::core_tool("ls").unwrap().spec()];
    check(2000, vec(select([&marks[..], &others].concat()), 0..12), |pieces| {
        let text = pieces.concat();
        let mut screen = Screen::default();
        let shown: String = text.chars().map(|it| screen.pass(&it.to_string())).collect();
        assert!(marks.iter().step_by(2).all(|mark| !shown.contains(mark)));
        assert_eq!(shown + &screen.release(), text);
        assert!(read(&text, &[]).calls.is_empty());
        read(&text, &tools);
        let quoted = format!("See:\n```\n{text}\n```");
        let reading = read(&quoted, &tools);
        assert!(reading.calls.is_empty() && reading.answer == quoted);
    });
}
