//! Random trees and random commands, against the real git. After a failure, or a kill and `undo`,
//! all is as before, or the difference was named.

use super::*;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use std::collections::BTreeSet;

/// `.env`, `data` and `*.log` are ignored.
const PATHS: [&str; 12] = [
    "a",
    "b",
    "c",
    "d",
    "d/e",
    "d/x.log",
    "d/f/g",
    "sub/a",
    "sub/n",
    ".env",
    "data",
    "data/train.csv",
];
/// `P` and `Q` stand for paths, and `N` for a number.
const MAKING: [&str; 14] = [
    "mkdir -p $(dirname P); echo N >> P",
    "mkdir -p $(dirname P); echo N >> P",
    "mkdir -p P",
    "ln P Q",
    "ln -s P Q",
    "chmod 700 P",
    "git add P",
    "git commit -qam N",
    "git add -A; git commit -qm N",
    "git stash -q",
    "git branch bN",
    "git checkout -qb bN",
    "git tag tN",
    "git clone -q . sub",
];
const CHANGING: [&str; 17] = [
    "mv P Q",
    "mv P Q",
    "mv P movedN",
    "rm -rf P",
    "sed -i s/^/N/ P",
    "ln -f P Q",
    "git checkout -qf main",
    "git checkout -q HEAD~",
    "git reset -q --hard HEAD~",
    "git stash pop -q",
    "git stash -qu",
    "git clean -qfd",
    "git clean -qffdx",
    "git branch -qD main",
    "git clone -q . cloneN",
    "git init -q d",
    "[ -d sub/.git ] && (cd sub; echo N >> a; git commit -qam N; git checkout -qb bN)",
];

fn commands(random: &mut TestRng, choices: &[&str], count: usize) -> Vec<String> {
    let mut pick = |from: &[&str]| from[random.next_u32() as usize % from.len()].to_owned();
    let numbers = Vec::from_iter((0..50).map(|n| n.to_string()));
    let numbers = Vec::from_iter(numbers.iter().map(String::as_str));
    let mut command = || {
        pick(choices)
            .replace(" P", &format!(" {}", pick(&PATHS)))
            .replace(" Q", &format!(" {}", pick(&PATHS)))
            .replace('N', &pick(&numbers))
    };
    (0..count).map(|_| format!("({}) >/dev/null 2>&1", command())).collect()
}

/// Each line begins with the path that it is about, and a tab.
fn state(place: &Place) -> BTreeSet<String> {
    let script = r#"export GIT_OPTIONAL_LOCKS=0
        find . -mindepth 1 -name .git -prune -printf '%P\t\n' -o -type d -printf '%P\t%m\n' -o -printf '%P\t%y %m %l\n'
        find . -name .git -prune -o -type f -printf '%P\n' | while read -r f; do
            echo "$f	$(cksum < "$f")"
            git check-ignore -q "$f" || find . -samefile "$f" ! -path "./$f" -printf "%P\tis $f\n"
        done 2>/dev/null
        for r in . sub; do [ -d $r/.git ] && (cd $r; p=${r#.}; p=${p:+$p/}
            git status --porcelain -uall --no-renames | sed "s|^\(..\) \(.*\)|$p\2\t\1|; s|/\t|\t|"
            { git symbolic-ref -q HEAD; git rev-parse HEAD; git stash list --format=%H; git ls-files --stage
              git for-each-ref refs/heads refs/tags; } 2>&1 | sed "s|^|$p.git\t|")
        done; true"#;
    place.sh(script).lines().map(String::from).collect()
}

/// `TREADLE_ROLLBACKS=1000` runs the long form.
#[test]
fn all_is_as_before_or_the_difference_is_named() {
    if lacks_strace() {
        return;
    }
    let runs = std::env::var("TREADLE_ROLLBACKS").map_or(24, |it| it.parse().unwrap());
    let first: u32 = std::env::var("TREADLE_FIRST_SEED").map_or(0, |it| it.parse().unwrap());
    let [mut killed, mut with_names] = [0, 0];
    for seed in first..first + runs {
        let random = &mut TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(8));
        let place = repository();
        let setup = commands(random, &MAKING, 14).join("\n");
        place.sh(&format!("{setup}\ntrue"));
        let before = state(&place);
        let mut steps = commands(random, &[&MAKING[..], &CHANGING].concat(), 8);
        // The run fails, is killed between two commands, or is killed within its rollback.
        let mut launch = "echo $$ > ../pid".to_owned();
        if seed % 3 == 1 {
            steps.insert(random.next_u32() as usize % 9, "kill -9 $(cat ../pid); exit".into());
        } else if seed % 3 == 2 {
            let call = ["/^rename", "/^unlink", "/chmod", "/^rmdir", "fdatasync"]
                [random.next_u32() as usize % 5];
            let nth = 1 + random.next_u32() % 4 + if call == "fdatasync" { 4 } else { 0 };
            launch = format!(
                r#"exec strace -f -b execve -o /dev/null -e inject={call}:signal=KILL:when={nth} "$0" "$@""#
            );
        }
        steps.push("grep -rlx only . > ../survived; true".into());
        let steps = steps.join("\n");
        let script = place.write("../script.json", json!([running(&steps)]).to_string());
        let args = ["run", "--atomic", "--provider=script", "go", "--model"];
        let mut told = place.treadle_after(&launch, &args).arg(script).finish().stderr;
        if !told.contains("script") {
            killed += 1;
            told += &treadle(&place, &["undo"]).stderr;
        }

        let story = format!("seed {seed}:\n{setup}\n---\n{steps}\n---\n{told}");
        let journal = place.journal();
        let lists =
            of_type(&journal, "undone").into_iter().filter_map(|it| it["not_restored"].as_array());
        let named: Vec<_> = lists.flatten().map(|it| string(&it["path"])).collect();
        with_names += usize::from(!named.is_empty());
        for difference in before.symmetric_difference(&state(&place)) {
            let (path, about) = difference.split_once('\t').unwrap();
            let paths = [path, about.strip_prefix("is ").unwrap_or(path)].map(std::path::Path::new);
            let is_named = |name: &&str| {
                paths.iter().any(|path| {
                    path.starts_with(name) || (std::path::Path::new(name).starts_with(path))
                })
            };
            let lost_repository =
                |name: &&str| name.strip_suffix("/.git").is_some_and(|top| path.starts_with(top));
            assert!(
                named.iter().any(|it| is_named(it) || lost_repository(it)),
                "{difference}\n{story}"
            );
        }
        // Naming is no way out for what can be put back.
        let is_uncopied =
            |name: &str| ["data", ".env", ".log", ".git"].iter().any(|it| name.contains(it));
        for name in named {
            let mut links = before.iter().filter_map(|it| it.strip_suffix(&format!("\tis {name}")));
            assert!(is_uncopied(name) || links.any(is_uncopied), "{name}\n{story}");
        }
        if place.has("../survived") && !place.read("../survived").is_empty() {
            assert_ne!(
                place.sh("grep -rlx '+\\?only' . $TREADLE_HOME/attempts 2>/dev/null; true"),
                "",
                "{story}"
            );
        }
    }
    eprintln!("of {runs} runs, {killed} were killed and {with_names} named a difference");
}
