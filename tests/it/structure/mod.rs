//! The borders and budgets of `docs/architecture.md`, checked against the source.

mod source;

use source::{Graph, ROOT, Source, circles};
use std::collections::BTreeSet;

/// A folder imports only folders that come later.
const LAYERS: &str = "cli console wire frontend engine audit ext agent tools provider gate sandbox api \
    policy net workspace journal config message sys base";

/// The files under each of the first paths may not refer to any of the second.
const BORDERS: [(&[&str], &[&str]); 2] = [
    (
        &["wire/", "console/", "frontend/"],
        &["journal", "provider", "policy", "workspace", "gate", "ext"],
    ),
    (&["ext/", "tools/"], &["sys::process", "journal::writer"]),
];

/// The trusted core is all below these paths, less `journal/views/`.
const TRUSTED: [&str; 11] = [
    "gate/",
    "sandbox/",
    "policy/",
    "net/",
    "journal/",
    "sys/",
    "workspace/scope.rs",
    "config/rule.rs",
    "config/trust.rs",
    "config/system.rs",
    "config/grants.rs",
];

fn is_under(file: &str, paths: &[&str]) -> bool {
    paths.iter().any(|path| file.starts_with(path))
}

fn trusted_files(source: &Source) -> BTreeSet<&str> {
    let files = source.0.keys().map(String::as_str);
    files.filter(|file| is_under(file, &TRUSTED) && !file.starts_with("journal/views/")).collect()
}

#[track_caller]
fn assert_none(faults: Vec<String>) {
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn the_reader_sees_every_way_to_spell_an_import() {
    let files = [
        ("a/mod.rs", "pub use one::Thing;\nfn f() { two::g() }"),
        ("a/one.rs", "use super::{two::{self, g}};\n// crate::c"),
        ("a/two.rs", "fn g() { crate::b::h(); }"),
        ("b.rs", "use crate::{\n  a::Thing as Other,\n};"),
        ("c.rs", ""),
    ];
    let source = Source(files.map(|(file, text)| (file.into(), text.into())).into());
    let imports = source.imports();
    let used: Vec<_> = imports.values().map(Vec::from_iter).collect();
    assert_eq!(used, [&["a/two.rs"][..], &["a/two.rs"], &["b.rs"], &["a/one.rs"], &[]]);
    assert_eq!(Vec::from_iter(circles(&imports)), [["a/one.rs", "a/two.rs", "b.rs"]]);
}

#[test]
fn a_folder_imports_only_folders_below_it() {
    let source = Source::read();
    let rank = |name: &str| LAYERS.split(' ').position(|layer| layer == name);
    let mut faults = Vec::new();
    for file in source.0.keys().filter(|file| !is_under(file, &["lib.rs", "main.rs", "bin/"])) {
        let own = rank(file.split(['/', '.']).next().unwrap()).expect(file);
        for path in source.paths(file) {
            if rank(path.split("::").next().unwrap()).is_none_or(|used| used < own) {
                faults.push(format!("{file} uses {path}"));
            }
        }
    }
    assert_none(faults);
}

#[test]
fn protocols_and_extensions_stay_on_their_side_of_the_borders() {
    let source = Source::read();
    let mut faults = Vec::new();
    for file in source.0.keys() {
        for path in source.paths(file) {
            let crosses =
                |(from, to): &(&[&str], &[&str])| is_under(file, from) && is_under(&path, to);
            let own_extension = file.strip_prefix("ext/").and_then(|rest| rest.split_once('/'));
            let uses_another = own_extension.is_some_and(|(name, _)| {
                path.starts_with("ext::") && path.split("::").nth(1) != Some(name)
            });
            if uses_another || BORDERS.iter().any(crosses) {
                faults.push(format!("{file} uses {path}"));
            }
        }
    }
    assert_none(faults);
}

#[test]
fn no_circle_joins_folders_or_spans_more_than_five_files() {
    let imports = Source::read().imports();
    let mut folders = Graph::new();
    for (file, used) in &imports {
        for used in used {
            // The import joins the two folders at which the paths part, if both are folders.
            let names = file.split_inclusive('/').zip(used.split_inclusive('/'));
            let shared: usize = names.take_while(|(a, b)| a == b).map(|(a, _)| a.len()).sum();
            let folder = |path: &str| Some(path[..shared + path[shared..].find('/')?].to_owned());
            if let (Some(from), Some(to)) = (folder(file), folder(used)) {
                folders.entry(from).or_default().insert(to);
            }
        }
    }
    let too_wide = circles(&imports).into_iter().filter(|circle| circle.len() > 5);
    assert_none(too_wide.chain(circles(&folders)).map(|circle| format!("{circle:?}")).collect());
}

#[test]
fn unsafe_code_is_only_in_sys_and_commands_carry_no_closures() {
    let source = Source::read();
    let mut faults = Vec::new();
    for file in source.0.keys() {
        let code = source.code(file);
        if !file.starts_with("sys/") && code.contains("unsafe_code") {
            faults.push(format!("{file} allows unsafe code"));
        }
        if file.starts_with("api/") && ["dyn ", ": fn(", "<fn("].iter().any(|it| code.contains(it))
        {
            faults.push(format!("{file} holds behaviour"));
        }
    }
    assert_none(faults);
}

/// The budgets are 60,000 and 9,000 lines, and both are missed. These ceilings stop unseen growth.
#[test]
fn the_source_and_the_trusted_core_stay_under_their_ceilings() {
    let source = Source::read();
    let all: usize = source.0.keys().map(|file| source.lines(file)).sum();
    let trusted: usize = trusted_files(&source).iter().map(|file| source.lines(file)).sum();
    println!("{all} lines in src/, and {trusted} in the trusted core");
    assert!(all <= 72_100 && trusted <= 10_950);
}

/// The tour's rows begin with a file and its count of lines. `make tour` rewrites the counts.
#[test]
fn the_tour_lists_every_trusted_file_with_its_lines() {
    let source = Source::read();
    let path = format!("{ROOT}/docs/architecture.md");
    let written = std::fs::read_to_string(&path).unwrap();
    let mut listed = BTreeSet::new();
    let (before, tour) = written.split_at(written.find("### The trusted files").unwrap());
    let mut current = before.to_owned();
    for line in tour.lines() {
        let mut cells: Vec<_> = line.split(" | ").map(String::from).collect();
        if let Some(file) = cells[0].strip_prefix("| `").and_then(|it| it.strip_suffix(".rs`")) {
            let file = format!("{file}.rs");
            assert!(source.0.contains_key(&file), "the tour lists {file}, which does not exist");
            cells[1] = source.lines(&file).to_string();
            listed.insert(file);
        } else if cells[0] == "| **All**" {
            cells[1] = listed.iter().map(|file| source.lines(file)).sum::<usize>().to_string();
        }
        current += &(cells.join(" | ") + "\n");
    }
    assert_eq!(BTreeSet::from_iter(listed.iter().map(String::as_str)), trusted_files(&source));
    if std::env::var_os("TREADLE_WRITE_TOUR").is_some() {
        std::fs::write(path, current).unwrap();
    } else {
        assert!(written == current, "the tour's line counts are out of date; run `make tour`");
    }
}
