//! Diffs are short, and git applies them.

use crate::base::testing::*;
use crate::workspace::diff::hunks;
use crate::workspace::file_edit::FileEdit;
use std::fs;

const LINES: &[&str] = &["a\n", "b\n", "c\r\n", "\n", "-- x\n", "++ y\n", "@@ é\n", "\\ z\n", "d"];

/// Generates two texts that share most of their lines.
fn versions() -> impl Strategy<Value = (String, String)> {
    let same = text_of(LINES, 0..10).prop_map(|text| (text.clone(), text));
    vec(prop_oneof![same, (text_of(LINES, 0..3), text_of(LINES, 0..3))], 0..8)
        .prop_map(|parts| parts.into_iter().unzip())
}

/// One run of git applies the diffs of all of the files.
fn assert_git_applies(files: &[(String, Option<String>, String)]) {
    let folder = TempDir::new().unwrap();
    let mut patch = String::new();
    for (name, old, new) in files {
        let path = folder.path().join(name);
        if let Some(old) = old {
            fs::write(&path, old).unwrap();
        }
        let before = old.clone().map(Into::into);
        let after = Some(new.clone().into());
        if old.as_deref().unwrap_or("") != new {
            patch += &FileEdit { path, shown: name.clone(), before, after, ..FileEdit::default() }
                .diff();
        }
    }
    fs::write(folder.path().join("patch"), &patch).unwrap();
    if !patch.is_empty() {
        git(folder.path(), &["apply", "--whitespace=nowarn", "patch"]);
    }
    for (name, _, new) in files {
        assert_eq!(&fs::read_to_string(folder.path().join(name)).unwrap_or_default(), new);
    }
}

#[test]
fn git_applies_the_diff_and_gets_the_new_text() {
    let name = select(&["f", "two words", "é", "tab\tbed", "new\nline", "\"q\\", "end "]);
    check(20, vec((name, versions(), prop::bool::weighted(0.9)), 1..30), |files| {
        let file = |(at, (name, (old, new), exists)): (usize, (_, _, bool))| {
            (format!("{at}{name}"), exists.then_some(old), new)
        };
        assert_git_applies(&files.into_iter().enumerate().map(file).collect::<Vec<_>>());
    });
}

#[test]
fn git_applies_a_diff_too_large_to_search_for_the_shortest() {
    let text = |word| (0..600).map(|at| format!("same\n{word} {at}\n")).collect::<String>();
    assert_git_applies(&[("f".into(), Some(text("old")), text("new"))]);
}

#[test]
fn the_diff_changes_as_few_lines_as_can_be() {
    check(300, versions(), |(old, new)| {
        let [a, b]: [Vec<_>; 2] = [&old, &new].map(|text| text.split_inclusive('\n').collect());
        let mut common = vec![vec![0; b.len() + 1]; a.len() + 1];
        for (i, j) in (0..a.len()).flat_map(|i| (0..b.len()).map(move |j| (i, j))) {
            let skipping = common[i][j + 1].max(common[i + 1][j]);
            common[i + 1][j + 1] = if a[i] == b[j] { common[i][j] + 1 } else { skipping };
        }
        let body: String = hunks(&old, &new).into_iter().map(|hunk| hunk.body).collect();
        let changed = body.lines().filter(|line| line.starts_with(['-', '+'])).count();
        assert_eq!(changed, a.len() + b.len() - 2 * common[a.len()][b.len()]);
    });
}
