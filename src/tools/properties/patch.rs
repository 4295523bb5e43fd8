//! `apply_patch` applies a patch or explains why it cannot.

use super::Project;
use crate::base::testing::*;
use crate::tools;
use crate::tools::matching::fold;
use crate::workspace::file_edit::FileEdit;
use crate::workspace::patch;
use serde_json::json;

const LINES: &[&str] =
    &["a\n", "a \n", "b\n", "c\r\n", "\n", "-- x\n", "++ y\n", "@@ é\n", "\\ z\n", "```\n", "d"];

/// Returns what `f` holds after the patch, if it held `old`.
fn patched(project: &Project, old: &str, patch: &str) -> Result<String, String> {
    let path = project.folder.path().join("f");
    let _ = std::fs::remove_file(&path);
    std::fs::write(path, old).unwrap();
    let (tool, arguments) = (
        tools::registry::own_tools().find(|it| it.name == "apply_patch").unwrap(),
        json!({"patch": patch}),
    );
    let job = tool.prepare(&arguments.to_string(), &project.context)?;
    let tools::Job::Edit(_, plan) = job else { panic!("a patch must be planned") };
    Ok(String::from_utf8(plan(&project.context)?.remove(0).after.unwrap_or_default()).unwrap())
}

fn diff(old: &str, new: &str) -> String {
    let (before, after) = (Some(old.into()), Some(new.into()));
    FileEdit { shown: "f".into(), before, after, ..FileEdit::default() }.diff()
}

#[test]
fn our_own_diff_of_two_texts_turns_the_first_into_the_second() {
    let project = Project::new();
    let part = (text_of(LINES, 0..10), text_of(LINES, 0..3), text_of(LINES, 0..3));
    check(1000, vec(part, 1..5), |parts| {
        let old: String = parts.iter().map(|(same, old, _)| format!("{old}{same}")).collect();
        let new: String = parts.iter().map(|(same, _, new)| format!("{new}{same}")).collect();
        if old != new {
            assert_eq!(patched(&project, &old, &diff(&old, &new)), Ok(new));
        }
    });
}

#[test]
fn where_lines_are_distinct_no_header_can_mislead() {
    let project = Project::new();
    let header = select(&["@@", "@@ -1,1 +1,1 @@", "@@ -7,90 +2,0 @@ absent", "@@ ... @@"]);
    check(
        300,
        (vec(0..12u8, 1..60), header, select(&["\n", "\r\n"])),
        |(fates, header, ending)| {
            let old: String = (0..fates.len()).map(|at| format!("line {at}\n")).collect();
            let line = |(at, fate): (usize, &u8)| match fate {
                0 => String::new(),
                1 => format!("line {at}\nnew\n"),
                _ => format!("line {at}\n"),
            };
            let new = fates.iter().enumerate().map(line).collect::<String>() + "end\n";
            let exact = diff(&old, &new);
            let rough =
                exact.lines().map(|line| if line.starts_with("@@") { header } else { line });
            let patch = rough.collect::<Vec<_>>().join("\n");
            let [old, new] = [old, new].map(|text| text.replace('\n', ending));
            assert_eq!(patched(&project, &old, &patch), Ok(new));
        },
    );
}

#[test]
fn any_jumble_of_patch_lines_is_applied_or_explained() {
    let project = Project::new();
    let pieces = &[
        "*** Update File: f\n",
        "*** Delete File: f\n",
        "*** Add File: g\n",
        "*** Move to: g\n",
        "*** End of File\n",
        "--- a/f\n+++ b/f\n",
        "diff --git \n",
        "@@\n",
        "@@ a\n",
        "@@ -9,0 +1 @@\n",
        "@@ -18446744073709551615,0 +1 @@\n",
        " a\n",
        "-a\n",
        "-\n",
        "+é\n",
        "é",
        "\\ No newline\n",
        "\n",
        "\r",
    ];
    check(
        3000,
        (text_of(&["a\n", "\n", "a", "\r"], 0..4), text_of(pieces, 0..7)),
        |(old, rest)| {
            if let Err(message) = patched(&project, &old, &format!("*** Update File: f\n{rest}")) {
                assert!(message.starts_with("Nothing changed: "), "{message}");
            }
        },
    );
}

#[test]
fn a_patch_with_too_many_hunks_is_refused() {
    let parse = |hunks| patch::parse(&format!("--- f\n+++ f\n{}", "@@\n-a\n+b\n".repeat(hunks)));
    assert_eq!(parse(2000).unwrap()[0].hunks.len(), 2000);
    assert!(parse(2001).err().unwrap().contains("2,000 hunks"));
}

#[test]
fn fuzz_patch() {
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
