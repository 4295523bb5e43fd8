//! Each parser, its seeds, and the code that first uses what it gives.

use super::{fixtures, fuzz};
use crate::audit::verify::{Demands, verify};
use crate::audit::{self, Subject, bundle};
use crate::base::json::{self, Node};
use crate::base::url::Url;
use crate::base::{schema, sha256};
use crate::config::model::Api;
use crate::ext::web::html::to_text;
use crate::journal::store::Store;
use crate::journal::views::transcript::{Transcript, Window};
use crate::policy::shell;
use crate::provider::decoding::Decoding;
use crate::provider::reply_builder::ReplyBuilder;
use crate::provider::sse::Splitter;
use crate::tools::matching::fold;
use crate::workspace::front_matter::Document;
use crate::workspace::glob::Glob;
use crate::workspace::ignore::Ignore;
use crate::workspace::{git_index, patch};
use std::fs;
use std::path::Path;

fn fuzz_text(name: &str, seeds: &[impl AsRef<[u8]>], parse: impl Fn(&str) -> usize) {
    fuzz(name, seeds, |bytes| parse(&String::from_utf8_lossy(bytes)));
}

/// A stream's reads, of a size that its length decides, and then its end.
fn reads(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.chunks(1 + bytes.len() % 509).chain([&[][..]])
}

#[test]
fn sse() {
    let mut seeds = fixtures("llama", ".http");
    seeds.push(b"id: 7\rretry: 5\r: ping\r\nevent: a\nerror: {}\ndata: {}\ndata: [\n\n".into());
    fuzz("sse", &seeds, |bytes| {
        let (mut splitter, mut size) = (Splitter::default(), 0);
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
            seeds.extend(stream.contains(key).then(|| stream.into()));
        }
    }
    let used_ids = crate::message::CallIds { known: ["c1".into()].into(), count: 1 };
    fuzz(name, &seeds, |bytes| {
        let mut show = |_: &mut Vec<_>| {};
        let (mut decoding, mut draft) =
            (Decoding::new(api), ReplyBuilder::new(&used_ids, &mut show));
        reads(bytes).all(|read| decoding.feed(read, &mut draft).unwrap_or(false));
        decoding.finish(&mut draft);
        let reply = draft.finish();
        if reply.blocks.is_empty() { 0 } else { json::to_string(&reply).len() }
    });
}

#[test]
fn chat() {
    let thinking = r#"data: {"choices":[{"delta":{"content":"<think>é</thi"}}]}
data: {"choices":[{"delta":{"content":"nk> a <"},"finish_reason":"length"}]}"#;
    decoder(Api::Chat, "chat", "\"choices\"", &[thinking]);
}

#[test]
fn responses() {
    decoder(Api::Responses, "responses", "\"response.", &[]);
}

#[test]
fn anthropic() {
    let thinking = r#"data: {"type":"content_block_start","index":0,"content_block":{"type":"thinking"}}
data: {"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"a"}}
data: {"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"s"}}
data: {"type":"content_block_start","index":1,"content_block":{"type":"redacted_thinking","data":"d"}}
data: {"type":"message_delta","delta":{"stop_reason":"pause_turn"},"usage":{"output_tokens":3}}"#;
    decoder(Api::Anthropic, "messages", "\"content_block", &[thinking]);
}

#[test]
fn gemini() {
    let stream = r#"data: {"candidates":[{"content":{"parts":[{"text":"hm","thought":true},{"text":"é","thoughtSignature":"s"}]}}]}
data: {"usageMetadata":{"promptTokenCount":9,"cachedContentTokenCount":4,"candidatesTokenCount":2,"thoughtsTokenCount":1}}
data: {"candidates":[{"content":{"parts":[{"functionCall":{"id":"c1","name":"ls","args":{"path":"."}}}]}}]}
data: {"candidates":[{"finishReason":"STOP","continuationToken":"t"}]}"#;
    decoder(Api::Gemini, "gemini", "\"candidates\"", &[stream]);
}

#[test]
fn shell() {
    let seeds: Vec<_> = crate::properties::shell::READINGS.iter().map(|row| row.0).collect();
    fuzz_text("shell", &seeds, |command| {
        let parts = shell::read(command).parts;
        let lists = parts.iter().flat_map(|it| [&it.words, &it.reads, &it.trees, &it.writes]);
        lists.flatten().map(|word| word.text.len()).sum()
    });
}

#[test]
fn patch() {
    let seeds = [
        "--- a/f\n+++ b/f\n@@ -1,3 +1,3 @@ fn a\n a\n-b\n+é\n c\n@@ -5 +5,2 @@\n-d\n\\ No newline at end of file\n+e\n+f\n",
        "diff --git \"a/\\303\\251 f\" b/g\nold mode 100644\nnew mode 100755\nrename from f\nrename to g\n",
        "```diff\ndiff --git a/n b/n\nnew file mode 100644\n--- /dev/null\n+++ b/n\t2020\n@@ -0,0 +1 @@\n+x\n```\n",
        "*** Begin Patch\n*** Update File: f\n*** Move to: g\n@@ a\n@@ b\n-c\n+x\n*** End of File\n*** Add File: n\n+y\n*** Delete File: o\n*** End Patch\n",
    ];
    fuzz_text("patch", &seeds, |text| {
        let files = patch::parse(text).unwrap_or_default();
        let size = |file: &patch::FilePatch| {
            let olds = ["a\nb\nc\n\nd", "a\r\nb\r\nc\r\n ", ""];
            olds.map(|old| patch::apply(old, &file.hunks, fold).map_or(1, |new| new.len()))
        };
        files.iter().flat_map(size).sum()
    });
}

const PATTERNS: [&str; 4] = [
    "**/*.{rs,{c,h}}",
    "./src/[!a-c]?\\*/**",
    "*[[:alpha:]]]*a*b",
    "# c\n/a/\n!*.o\\ \na/**/b \r\n",
];
const PATHS: [&str; 3] = ["src/main.rs", "a/é/aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa/b", "[*]"];

#[test]
fn glob() {
    fuzz_text("glob", &PATTERNS, |pattern| {
        let matches = |glob: Glob| PATHS.iter().filter(|it| glob.matches(it.as_bytes())).count();
        Glob::new(pattern).map_or(0, matches)
    });
}

#[test]
fn ignore() {
    fuzz("ignore", &PATTERNS, |bytes| {
        let (mut rules, folder) = (Ignore::default(), Path::new("/project"));
        rules.enter_with(folder, bytes);
        PATHS.iter().filter(|path| rules.hides(&folder.join(path), true)).count()
    });
}

#[cfg(feature = "http")]
#[test]
fn http() {
    use std::io::Write;
    use std::os::{fd::OwnedFd, unix::net::UnixStream};
    let seeds = [
        "GET /events?token=%73é&a=%f HTTP/1.1\r\nHost: localhost:1\r\nOrigin: http://a\r\n\r\n",
        "POST / HTTP/1.1\r\nAuthorization: Bearer s\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n{}",
        "POST / HTTP/1.1\nTransfer-Encoding: chunked\n\n2;x=y\r\n{}\r\n1\r\n \r\n0\r\n\r\n",
    ];
    fuzz("http", &seeds, |bytes| {
        // A pair takes no port. What does not fit in its buffer is left out.
        let (mut client, server) = UnixStream::pair().unwrap();
        client.set_nonblocking(true).unwrap();
        let _ = client.write_all(bytes);
        drop(client);
        let mut exchange = crate::wire::http::Exchange::on(OwnedFd::from(server).into());
        let body = exchange.read_head("s").and_then(|()| exchange.body());
        body.map_or(0, |body| body.len() + exchange.path.len())
    });
}

/// Mends `seq` and `prev`, as a forger would, so that damage reaches what reads the records.
fn chained_anew(journal: &str) -> String {
    let mut head = "0".repeat(64);
    let mend = |(at, line): (usize, &str)| {
        let parts = line.split_once(',').and_then(|(_, rest)| rest.split_once(r#""prev":""#));
        let line = parts.map_or(line.into(), |(middle, rest)| {
            let rest = rest.trim_start_matches(|c| c != '"');
            format!(r#"{{"seq":{},{middle}"prev":"{head}{rest}"#, at + 1)
        });
        head = sha256(line.as_bytes());
        line + "\n"
    };
    journal.lines().enumerate().map(mend).collect()
}

fn kept_store() -> Store {
    Store::at(&Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/format-1"))
}

/// Some file systems flush a file that is overwritten, which is slow.
fn write_anew(path: &Path, bytes: &[u8]) {
    let _ = fs::remove_file(path);
    fs::write(path, bytes).unwrap();
}

#[test]
fn journal() {
    let folder = tempfile::tempdir().unwrap();
    let (path, kept) = (folder.path().join("journal"), kept_store());
    for id in kept.newest_first() {
        fs::copy(kept.path(&id), folder.path().join(id + ".jsonl")).unwrap();
    }
    let subject = Subject { store: Store::around(&path, Some(kept)), id: String::new() };
    fuzz_text("journal", &fixtures("format-1/sessions", ".jsonl"), |text| {
        write_anew(&path, chained_anew(text).as_bytes());
        let mut size = 0;
        let mut count = |bytes: &[u8]| {
            size += bytes.len();
            Ok(())
        };
        let verdict = verify(&subject, &Demands::default());
        let _ = Transcript::read(&subject.store, "", Window::LATEST);
        let _ = audit::show(&subject, &verdict, &mut count);
        let _ = audit::html::export(&subject, &verdict, &mut count);
        if let Ok(verified) = &verdict {
            let _ = audit::atif::export(verified, &mut count);
            let _ = audit::otlp::export(verified, &mut count);
        }
        crate::journal::fold(&subject.store, "", u64::MAX).map_or(0, |_| size)
    });
}

#[test]
fn bundle() {
    let about = String::from_utf8(fixtures("format-1", "HEAD").remove(0)).unwrap();
    let subject = Subject { store: kept_store(), id: about.split(' ').next().unwrap().into() };
    let mut whole = Vec::new();
    let exported =
        bundle::export(&subject, &verify(&subject, &Demands::default()).unwrap(), &mut |bytes| {
            whole.extend(bytes);
            Ok(())
        });
    exported.unwrap();
    // Headers are what this reader reads, so one seed has little else.
    let mut header = whole[..512].to_vec();
    header[124..135].fill(b'0');
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("bundle");
    fuzz("bundle", &[[header, vec![0; 1024]].concat(), whole], |bytes| {
        write_anew(&path, bytes);
        let Ok(Some((Subject { store, id }, _folder))) = bundle::unpack(&path) else { return 0 };
        fs::metadata(store.path(&id)).map_or(0, |journal| 1 + journal.len() as usize)
    });
}

#[test]
fn front_matter() {
    let seeds = [
        "---\nname: 'it''s' # c\ndescription: >-\n  two\n  lines\ntags: [\"a\", 1]\n---\nbody",
        "\n---\r\n\"Name\": \"a\\n\\\"é\"\r\n# c\r\ntags:\r\n  - a, b\r\n...\r\n",
    ];
    fuzz_text("front_matter", &seeds, |text| {
        let document = Document::parse(text);
        let size = |key| document.get(key).len() + document.list(key).concat().len();
        ["name", "description", "tags"].map(size).iter().sum()
    });
}

#[test]
fn git_index() {
    let folder = tempfile::tempdir().unwrap();
    let seeds = ["2", "4"].map(|version| {
        let script = "git init -q; mkdir -p a; touch a/b a/c d; git add a; git add -N d; \
            git update-index --index-version $0; cat .git/index";
        let mut sh = std::process::Command::new("sh");
        sh.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        sh.args(["-c", script, version]).current_dir(&folder).output().unwrap().stdout
    });
    fuzz("git_index", &seeds, |bytes| {
        git_index::parse(&mut &bytes[..], 20, b"").map_or(0, |names| names.len())
    });
}

#[test]
fn html() {
    let seeds = [
        "<!doctype html><title>T</title><base href=/b/><!-- c --><script>a<b</script><svg><g/></svg>",
        "<h2>a &amp; &#233;&#x1F600; &nbsp</h2><p><a href='../x?a=1&b'>é<img alt=\"i\" src=i></a><br>",
        "<ul><li>a<ol start=3><li><code>b</code></ol></ul><blockquote><pre>\n c\n</pre></blockquote>",
        "<table><tr><th>a<td hidden>b</table><textarea><p></textarea><![CDATA[x]]><hr/>",
    ];
    let address = Url::parse("https://example.com/a/b").unwrap();
    fuzz_text("html", &seeds, |html| to_text(html, &address).len());
}

#[test]
fn url() {
    let seeds = [
        "https://Example.com.:8080/a/./b/../é?q=%20#f\n../c?d",
        "http://[::ffff:192.0.2.1]/\n//192.0.2.1:80",
        "example.com\nHTTP://u@0x7f.1/",
    ];
    fuzz_text("url", &seeds, |text| {
        let (address, link) = text.split_once('\n').unwrap_or((text, ""));
        let Ok(url) = Url::parse(address).and_then(|url| url.join(link)) else { return 0 };
        let text = url.to_string();
        // Escapes can take it past the limit of length.
        assert!(Url::parse(&text).ok().is_none_or(|again| again.to_string() == text));
        text.len()
    });
}

#[test]
fn schema() {
    let seeds = [
        r##"[{"$defs":{"n":{"anyOf":[{"type":"null"},{"items":{"$ref":"#/$defs/n"},"uniqueItems":true}]}},"$ref":"#/$defs/n"},[[],[null]]]"##,
        r##"[{"properties":{"a":{"pattern":"^(a|é){1,9}$","maxLength":3}},"patternProperties":{"b+":false},"required":["c"],"additionalProperties":{"$ref":"#"}},{"a":"aé","d":{"b":1}}]"##,
        r##"[{"if":{"minimum":1},"then":{"multipleOf":0.5},"else":{"not":{"enum":[0,"a"]}},"oneOf":[{"const":3},{"exclusiveMaximum":9}],"allOf":[true]},3]"##,
        r##"[{"type":["array"],"prefixItems":[{"propertyNames":{"minLength":2}}],"minItems":2},[{"a":1}]]"##,
    ];
    fuzz_text("schema", &seeds, |text| {
        let Ok(pair) = Node::parse(text) else { return 0 };
        let checks = [schema::faults, schema::all_faults];
        checks.iter().map(|check| 1 + check(&pair[0], &pair[1]).concat().len()).sum()
    });
}
