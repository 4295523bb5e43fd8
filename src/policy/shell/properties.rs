//! Property tests of the reading of commands, some of them against a real shell.

use crate::base::testing::*;
use crate::policy::shell::{Effect, Form, Part, Word, read};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Stdio;

fn is_read_only(command: &str) -> bool {
    let reading = read(command);
    let harmless = |part: &Part| part.effect != Effect::Unknown && part.writes.is_empty();
    !reading.opaque && reading.parts.iter().all(harmless)
}

/// Shows a part as its effect (`=` frame, `+` read-only, `?` unknown), its words and its paths.
fn sketch(part: &Part) -> String {
    let spell = |word: &Word| match word.form {
        Form::Literal => word.text.clone(),
        Form::Glob => format!("G({})", word.text),
        Form::Dynamic => format!("D({})", word.text),
    };
    let join = |words: &[Word]| words.iter().map(spell).collect::<Vec<_>>().join(",");
    let effect = match part.effect {
        Effect::Frame => '=',
        Effect::ReadOnly => '+',
        Effect::Unknown => '?',
    };
    let mut text = format!("{effect}{}", join(&part.words));
    let Part { reads, trees, lists, writes, enters, .. } = part;
    let paths = [&reads[..], trees, lists, writes, enters.as_slice()];
    for (label, words) in "rtlwe".chars().zip(paths).filter(|(_, words)| !words.is_empty()) {
        text += &format!(" {label}:{}", join(words));
    }
    text
}

#[rustfmt::skip]
const READINGS: &[(&str, &str)] = &[
    ("git log && touch x", "+git,log l:. | ?touch,x w:x"),
    ("grep a f | head -5", "+grep,a,f r:f | +head,-5"),
    ("c\\\nat 'a b' \"c\\\"\" d\\ e # ; rm x", "+cat,a b,c\",d e r:a b,c\",d e"),
    ("echo x >f 2>&1 <g 2>/dev/null", "+echo,x r:g w:f"),
    ("{ pwd; } >>f", "+pwd | = w:f"),
    ("cd a >f", "= w:f | =cd,a e:a"),
    ("cat ~ ~/a '~/b' ~c", "+cat,~/,~/a,D('~/b'),D(~c) r:~/,~/a,D('~/b'),D(~c)"),
    ("ls '*'a* {a,'b'} $'c' ${d}", "+ls,G(\\*a*),D({a,'b'}),D($'c'),D(${d}) l:G(\\*a*),D({a,'b'}),D($'c'),D(${d})"),
    ("cat a{,.*}", "+cat,a,G(a.*) r:a,G(a.*),a{,.*}"),
    ("setsid -w rm a", "?setsid,-w,rm,a | =-w,rm,a | =rm,a | =a"),
    ("echo \"$(rm a)\" `rm b`", "+echo,D(\"$(rm a)\"),D(`rm b`) | ?rm,a w:a | ?rm,b w:b"),
    ("cat <(rm a)", "+cat,D(<(rm a)) r:D(<(rm a)) | ?rm,a w:a"),
    ("cat >f <<'E'\n$(rm a)\nE\npwd", "+cat w:f | +pwd"),
    ("cat <<-E\n'$(rm a)'\n\tE", "+cat | ?rm,a w:a"),
    ("x=$(cat <<'E'\n)\nE\n)", "+cat"),
    ("for f in a/*; do if ! true; then pwd; fi; done", "= l:G(a/*) | +true | +pwd"),
    ("x=$(case a in (b|c) pwd;; *) rm a;; esac)", "+pwd | ?rm,a w:a"),
    ("PATH=. pwd", "? | +pwd"),
    ("LC_ALL=C pwd; x=1; https_proxy=a", "+pwd | ?"),
    ("env A=1 nice -n 1 rm a", "=env,A=1,nice,-n,1,rm,a | ? | =nice,-n,1,rm,a | ?rm,a w:a"),
    ("sudo pwd", "?sudo,pwd | +pwd"),
    ("xargs cat", "=xargs,cat | +cat,D({}) r:D({})"),
    ("sh -ec 'pwd; rm a'", "=sh,-ec,pwd; rm a | +pwd | ?rm,a w:a"),
    ("find a -exec rm {} +", "+find,a,-exec,rm,{},+ t:a l:a | ?rm,D({}) w:D({})"),
    ("find -delete", "?find,-delete l:. w:."),
    ("sort -ro b a", "+sort,-ro,b,a r:a w:b"),
    ("uniq a b", "+uniq,a,b r:a w:b"),
    ("sed -i.bak s/a/b/ f", "?sed,-i.bak,s/a/b/,f r:f w:f"),
    ("grep -R a", "+grep,-R,a t:."),
    ("rg -f p a", "+rg,-f,p,a r:p t:a"),
    ("rg a*", "+rg,G(a*) t:G(a*),."),
    ("git -C a show HEAD:.env", "+git,-C,a,show,HEAD:.env r:.env t:HEAD:.env,. e:a"),
    ("cp a b; mv c d", "?cp,a,b t:a w:b | ?mv,c,d t:c w:d,c"),
    ("tar czf a b", "?tar,czf,a,b t:b w:a"),
    ("./cat a; /bin/cat b", "?./cat,a r:a | +/bin/cat,b r:b"),
];

#[test]
fn commands_are_taken_apart() {
    for (command, expected) in READINGS {
        let reading = read(command);
        let parts: Vec<_> = reading.parts.iter().map(sketch).collect();
        assert_eq!((parts.join(" | ").as_str(), reading.opaque), (*expected, false), "{command}");
    }
}

#[test]
fn everyday_commands_are_read_only() {
    let commands = "ls -la *.rs ¦ cd a && git status --short ¦ git log --oneline -n 5 HEAD~2 ¦ \
        git branch -a ¦ git diff --stat @{1} ¦ sed -n '1,20p;/^fn [a-z]/,$p' f ¦ sed 's/a/b/g' f ¦ \
        grep -rn --include='*.rs' 'a$' . ¦ wc -l src/*.rs ¦ find . -type f -name '*.rs' | sort ¦ \
        [ -f a ] || echo \"no $x\" >&2 ¦ printf '%s\\n' $x ¦ echo $((1 + (2))) ${x%.rs} ¦ \
        set -euo pipefail ¦ command -v rm ¦ date +%s ¦ timeout 5 cat <<<a &>/dev/null ¦ \
        while read -r line; do echo $line; done <f ¦ wc -l -- *";
    for command in commands.split(" ¦ ") {
        assert!(is_read_only(command), "{command}");
    }
}

#[test]
fn options_that_write_or_run_are_unknown() {
    let commands = "git -c a=b log ¦ git log --output=f ¦ git diff --ext-diff ¦ git branch a ¦ \
        git grep -O a ¦ rg --pre a b ¦ date -s a ¦ date 0101 ¦ sed 'w f' ¦ sed s/a/b/e ¦ sed -f a ¦ \
        sort --o=f ¦ sort $x ¦ sort * ¦ sort -k $x ¦ uniq a* ¦ find -L ¦ find $x ¦ find -fprint f ¦ \
        xargs sort ¦ file -C ¦ head -5c f ¦ /bin/../a/ls ¦ export PATH=. ¦ \
        unset PATH ¦ read IFS ¦ for PATH in .; do ls; done ¦ LC_ALL=zh_CN.GBK ¦ a=1 ls ¦ bash f";
    for command in commands.split(" ¦ ") {
        let reading = read(command);
        assert!(reading.parts.iter().any(|part| part.effect == Effect::Unknown), "{command}");
        assert!(!reading.opaque, "{command}");
    }
}

#[test]
fn what_can_evaluate_text_is_opaque_and_its_parts_are_still_found() {
    let commands = "echo $((x)) $(rm a) ¦ ((x)); rm a ¦ echo $[x] `rm a` ¦ echo ${x@P}; rm a ¦ \
        echo ${!x}; rm a ¦ echo ${x[$(rm a)]} ¦ echo ${x:y}; rm a ¦ [[ x ]] && rm a ¦ f() { rm a; } ¦ \
        function f { rm a; } ¦ eval 'rm a' ¦ trap 'rm a' EXIT ¦ . f; rm a ¦ alias b=c; rm a ¦ \
        $x; rm a ¦ l*; rm a ¦ sh <<E\nrm a\nE ¦ sh -c \"rm a; $x\" ¦ echo &>/dev/null rm a ¦ \
        echo $'\\''; rm a ¦ echo {$,}{x@P}; rm a ¦ echo {Z..a}; rm a ¦ printf -v x y; rm a ¦ \
        printf %n x; rm a ¦ test -v x; rm a ¦ rm a </dev/tcp/b/1 ¦ rm a <$x ¦ rm a 1<f ¦ \
        rm a {x}>f ¦ time ! rm a ¦ while :; do cd ..; rm a; done ¦ rm a; echo ' ¦ \
        cat <<E\nE\\\n\nE\nrm a ¦ xargs env; rm a";
    for command in commands.split(" ¦ ") {
        let reading = read(command);
        assert!(reading.opaque, "{command}");
        assert!(reading.parts.iter().any(|part| sketch(part).starts_with("?rm,a")), "{command}");
    }
}

#[test]
fn deep_nesting_is_opaque_and_ends() {
    for piece in ["$(", "\"$(", "env ", "eval $(", "eval ", "find -exec ", "cat <<E\n$(", "$(("] {
        assert!(read(&piece.repeat(2000)).opaque, "{piece}");
    }
}

#[rustfmt::skip]
const NOISE: &[&str] = &[
    " ", " ", " ", "\n", "\t", "\\", "\\\n", "'", "\"", "`", "$", "$(", "$((", "${", "$'", "(", ")",
    "{", "}", "[", "]", ";", "&", "|", "<", ">", "<<", "<<E", "E", "#", "=", "-", "--", "*", ",", "1",
    "é", "a", " rm a", "echo ", "cat ", "for ", " in ", "case ", "esac", "sh -c ", "find ", "sort -k",
];

#[test]
fn any_text_is_read_and_a_command_before_it_is_always_found() {
    check(5000, prop_oneof![4 => text_of(NOISE, 0..16), 1 => any::<String>()], |text| {
        let reading = read(&format!("touch b\n{text}"));
        assert_eq!(sketch(&reading.parts[0]), "?touch,b w:b");
    });
}

/// Each program here has arguments that only look and arguments that write.
#[rustfmt::skip]
const CALLS: &[(&str, &[&str])] = &[
    ("cat", &["-n", "a", "b", "*", "$x", "-", "--"]),
    ("sort", &["-r", "-k1", "a", "b", "./*", "--", "-o", "-ob", "--output=b", "-t", "*", "$x", "{-o,b}"]),
    ("uniq", &["-c", "-f", "1", "a", "b", "-", "--", "[ab]", "$x"]),
    ("sed", &["-n", "-e", "p", "1,2p", "s/1/2/", "a", "-i", "'w b'", "'s/1/2/w b'", "'s/[/]/p/w b'"]),
    ("sed -n p", &["a", "b", "-s", "-i", "-ni", "--in-place", "*", "--"]),
    ("find .", &["-name a", "-type f", "-print", "-o", "-name", "-delete", "-fprint b", "*",
        "-exec cat {} +", "-exec rm {} \\;", "-exec uniq {} +"]),
    ("grep", &["-r", "-c", "-e", "1", "a", "d", "-f"]),
    ("git", &["status", "log", "diff", "branch", "tag", "-l", "--list", "new", "--output=b"]),
    ("git diff", &["--stat", "-p", "a", "--", "-S", "--output=b", "--output", "$x"]),
    ("git branch", &["-a", "-v", "--list", "--contains", "new", "-m", "--sort"]),
    ("echo", &["a", "'; rm a'", "\"; rm a\"", "\\; rm a", "'$(rm a)'", "\"$(rm a)\"", "\"\\$(rm a)\"",
        "`rm a`", "$(cat a)", "# ; rm a", "a#; rm a", "$'\\'; rm a #'", "$y", "$((y))", "${y@P}"]),
    ("printf", &["%s", "%d", "a", "\"$y\"", "-v"]),
    ("test", &["-f", "a", "=", "-v", "'z[$(rm a)]'"]),
    ("tee", &["a", "-a"]),
    ("awk", &["'NR>1'", "'{print}'", "'{print > \"b\"}'", "'{print \";\" | \"rm a\"}'", "a", "-F:", "*",
        "'{system(\"rm a\")}'", "'{\"rm a\" | getline}'", "-v", "x=1"]),
    ("git", &["stash", "list", "show", "push", "reflog", "expire", "config", "user.name", "--get", "new",
        "worktree", "add", "symbolic-ref", "HEAD", "refs/heads/new", "-q"]),
    ("tar", &["tf", "cf", "xf", "-t", "-c", "-f", "a", "b"]),
];

#[rustfmt::skip]
const FRAMES: &[&str] = &[
    "@", "@", "@", "@", "(@)", "{ @\n}", "! @", "env @", "nice -n 1 @", "timeout 9 @", "command @",
    "sh -c '@'", "echo a b | xargs @", "echo \"$(@)\"", "echo `@`", "cat <(@)", "cd d; @",
    "if true; then @\nfi", "for x in -ob; do @\ndone", "case a in a) @;; esac", "@ <a", "@ >b",
    "@ 2>&1", "@ >/dev/null", "@ 1<a >/dev/stdout", "@ &>/dev/null rm a", "@ 12>/dev/null",
    "cat <<E\n$(@)\nE\n:", "cat <<'E'\n$(@)\nE\n:", "cat <<E\nE\\\n\n@\nE\n:",
];

fn commands() -> impl Strategy<Value = String> {
    let call = select(CALLS).prop_flat_map(|(program, args)| {
        vec(select(args), 0..4).prop_map(move |args| format!("{program} {}", args.join(" ")))
    });
    // None of these pieces can spell a path outside the folder.
    let noisy = text_of(NOISE, 1..7).prop_map(|noise| format!("echo {noise}"));
    let call = prop_oneof![4 => call, 1 => noisy];
    let framed = (call, select(FRAMES), select(&["; ", "\n", " && ", " || ", " | ", " & "][..]));
    vec(framed, 1..3).prop_map(|calls| {
        let spelled = calls.iter().map(|(call, frame, join)| frame.replace('@', call) + join);
        spelled.collect::<String>() + "cat"
    })
}

/// Reads all below `folder` but git's index, in which `status` and `diff` cache file times.
fn snapshot(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            files.extend(snapshot(&path));
            files.insert(path, Vec::new());
        } else if !path.ends_with(".git/index") {
            files.insert(path.clone(), fs::read(path).unwrap());
        }
    }
    files
}

#[test]
fn a_command_called_read_only_changes_nothing_in_a_real_shell() {
    const CASES: u32 = 1000;
    let scratch = TempDir::new().unwrap();
    let folder = scratch.path();
    fs::create_dir(folder.join("d")).unwrap();
    // Two of the names turn a glob into options that write.
    for name in ["a", "b", "d/a", "-i", "-ob"] {
        fs::write(folder.join(name), format!("2\n1\n1\n{name}\n")).unwrap();
    }
    git(folder, &["init", "-q", "--template="]);
    git(folder, &["add", "."]);
    git(folder, &["-c", "user.name=t", "-c", "user.email=t", "commit", "-qm", "t"]);
    let before = snapshot(folder);
    let has_bash = Command::new("bash").args(["-c", ":"]).status().is_ok();
    let ran = Cell::new(0);
    check(CASES, commands(), |command| {
        if !is_read_only(&command) {
            return;
        }
        ran.set(ran.get() + 1);
        for name in ["sh"].into_iter().chain(has_bash.then_some("bash")) {
            let before = snapshot(folder);
            let mut shell = Command::new(name);
            shell.args(["-c", &command]).current_dir(folder).stdin(Stdio::null()).env_clear();
            shell.envs(std::env::vars_os().filter(|(name, _)| name == "PATH"));
            shell.envs([("x", "-ob"), ("y", "z[$(rm a)]"), ("GIT_CONFIG_NOSYSTEM", "1")]);
            // This waits for background jobs too, since they hold the pipes.
            shell.output().unwrap();
            assert!(snapshot(folder) == before, "{name} changed the folder");
        }
    });
    assert!(snapshot(folder) == before);
    assert!(ran.get() > CASES / 5, "only {} commands ran", ran.get());
}

#[test]
fn fuzz_shell() {
    let seeds: Vec<_> = READINGS.iter().map(|row| row.0).collect();
    fuzz_text("shell", &seeds, |command| {
        let parts = read(command).parts;
        let lists = parts.iter().flat_map(|it| [&it.words, &it.reads, &it.trees, &it.writes]);
        lists.flatten().map(|word| word.text.len()).sum()
    });
}
