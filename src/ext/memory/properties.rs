//! Property tests of saving and recalling notes.

use crate::base::testing::*;
use crate::config::Settings;
use crate::config::paths::Home;
use crate::ext::memory::{Kind, Memory, Note, Stats};

fn memory() -> (TempDir, Memory) {
    let folder = TempDir::new().unwrap();
    let home = Home { config: None, state: Some(folder.path().into()) };
    (folder, Memory::of(&Settings { home, project: "/p".into(), ..Settings::default() }))
}

fn note(name: &str, content: &str) -> Note {
    Note { name: name.into(), content: content.into(), ..Note::default() }
}

fn names(notes: Vec<Note>) -> Vec<String> {
    notes.into_iter().map(|note| note.name).collect()
}

#[test]
fn a_note_comes_back_as_saved_and_stays_in_its_folder() {
    const WORDS: &[&str] =
        &["a", "../", "/", "é", "\"", "'", "\\", "\\n", "x # y", ": z", "---", ",", "[", "|"];
    let content = text_of(&["---\n", "name: x\n", "\n", " ", "é", "\t"], 0..6);
    let (_folder, memory) = memory();
    let folder = memory.save(note("first", "")).unwrap().with_file_name("");
    let texts =
        (text_of(WORDS, 1..5), text_of(WORDS, 0..5), content, vec(text_of(WORDS, 1..3), 0..3));
    check(100, texts, |(name, description, content, tags)| {
        let kind = Kind::User;
        let supersedes = tags.clone();
        let created_at = 5;
        let updated_at = 1_700_000_000_123;
        let saved =
            Note { name, description, kind, content, created_at, updated_at, tags, supersedes };
        assert_eq!(memory.save(saved.clone()).unwrap().with_file_name(""), folder);
        assert_eq!(memory.list(&[kind]), std::slice::from_ref(&saved));
        assert_eq!([(); 2].map(|()| memory.delete(&saved.name, kind)), [Ok(true), Ok(false)]);
    });
}

#[test]
fn recall_prefers_names_and_rare_words_and_skips_what_is_superseded() {
    let (_folder, memory) = memory();
    for (name, content) in [
        ("releases", "Tag the build."),
        ("style", "Never release on Friday. Keep the build green."),
        ("old", "Release by hand."),
        ("db", "数据库用 Postgres, for every build"),
    ] {
        memory.save(note(name, content)).unwrap();
    }
    memory
        .save(Note { supersedes: vec!["Old".into()], kind: Kind::User, ..note("new", "build") })
        .unwrap();
    assert_eq!(names(memory.recall("How is it RELEASED?", 9, &[])), ["releases", "style"]);
    assert_eq!(names(memory.recall("build postgres", 1, &[])), ["db"]);
    assert_eq!(names(memory.recall("什么数据库", 9, &[])), ["db"]);
    assert_eq!(names(memory.recall("build", 9, &[Kind::User])), ["new"]);
    assert_eq!(memory.recall("what is the", 9, &[]), []);
    assert_eq!(memory.stats(), Stats { notes: 5, answers: 0, links: 1, kinds: 2 });
    assert_eq!(
        memory.prompt(&[Kind::User], 9, false),
        "Notes from earlier sessions:\n- new (user): build"
    );
    assert!(!memory.prompt(&[], 9, true).contains("by hand"));
}

#[test]
fn answers_are_bounded_and_extraction_only_adds() {
    let (_folder, memory) = memory();
    let mut deletions = 0;
    let allow = &mut |subject: &str| {
        deletions += usize::from(subject.starts_with("delete "));
        Ok(())
    };
    for number in 0..203 {
        let question = format!("Which port has service{number}?");
        memory.index_answer(&question, &format!("It is {number}."), allow).unwrap();
    }
    assert_eq!(memory.stats().answers, 200);
    assert!(memory.recall_for("service202 port").unwrap().0.contains("It is 202."));
    assert!(memory.recall_for("rename the parser and port its tests").is_none());
    memory.save(note("tabs", "Mine.")).unwrap();
    let reply = r#"Sure [1]: ```json
        [{"name": "Tabs", "content": "Use tabs."}, {"name": "blank"}, {"content": "nameless"}]```"#;
    assert_eq!(memory.save_extracted(reply, &mut |_| Err("no".into())), []);
    assert_eq!(memory.save_extracted(reply, allow), [(Kind::Project, "tabs".to_owned())]);
    assert_eq!(memory.save_extracted(reply, allow), []);
    assert_eq!(memory.get("tabs", None).unwrap().content, "Mine.\n\nUse tabs.");
    assert_eq!(deletions, 3);
}
