//! Property tests of the readers of a project's files.

mod buffer;
mod diff;
mod ignore;

use super::front_matter::Document;
use super::git_index;
use crate::base::testing::*;

#[test]
fn fuzz_front_matter() {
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
fn fuzz_git_index() {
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
fn fuzz_encoding() {
    let seeds: [&[u8]; 4] =
        [b"\xFF\xFEa\0\r\0\n\0=\xD8", b"\xEF\xBB\xBFa", b"caf\xE9\r\n", b"\x82\xA0"];
    fuzz("encoding", &seeds, |bytes| {
        let Some(document) = super::encoding::Document::decode(bytes) else { return 0 };
        assert_eq!(document.encoding.encode(&document.text), bytes);
        document.text.len()
    });
}
