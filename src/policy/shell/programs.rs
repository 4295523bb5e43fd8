//! Turns a simple command into parts, by what is known of its program.

use super::options::Arguments;
use super::syntax::KEYWORDS;
use super::table::{GIT, Operands, PROGRAMS, Safety, VERSIONED};
use super::{Analyzer, Effect, Form, Part, Search, Word, among};
use regex_lite::Regex;
use std::sync::LazyLock;

impl Analyzer {
    /// Analyses `words`, and adds the paths of `frame`, which holds their redirections.
    pub(super) fn run_redirected(&mut self, words: &[Word], frame: Part) {
        let at = self.parts.len();
        self.run(words);
        match self.parts.get_mut(at) {
            // The shell opens the files before the program moves, so that needs two parts.
            Some(part) if part.enters.is_none() => {
                part.reads.extend(frame.reads);
                part.writes.extend(frame.writes);
            }
            _ if frame.reads.len() + frame.writes.len() + frame.lists.len() == 0 => {}
            _ => self.parts.insert(at, frame),
        }
    }

    pub(super) fn run(&mut self, words: &[Word]) {
        let Some((program, args)) = words.split_first() else { return };
        let at = self.parts.len();
        let mut part = Part { words: words.to_vec(), ..Part::default() };
        // After bash's `time`, a keyword or an assignment is still one.
        let is_syntax = among(KEYWORDS, &program.text) || program.text.contains('=');
        self.opaque |= is_syntax || program.form != Form::Literal;
        if program.form == Form::Literal && self.descend() {
            let (folder, name) = program.text.rsplit_once('/').unwrap_or(("/bin", &program.text));
            let mut effect = self.builtin(name, args, &mut part);
            effect = effect.or_else(|| self.wrapper(name, args, &mut part));
            if effect.is_none() && only_reads(name, args, &mut part) {
                effect = Some(Effect::ReadOnly);
            }
            if among("/bin /usr/bin", folder) {
                part.effect = effect.unwrap_or_default();
            }
            self.depth -= 1;
        }
        self.parts.insert(at, part);
    }
}

/// Fills in the paths of `part`, and tells whether the program does no more than they say.
fn only_reads(name: &str, args: &[Word], part: &mut Part) -> bool {
    if name == "git" {
        return git(args, part);
    }
    if among(VERSIONED, name) && matches!(args, [only] if only.literal() == Some("--version"))
        || matches!((name, args), ("node" | "npm", [only]) if only.text == "-v")
        || matches!((name, args), ("ps", [only]) if among("aux -ef", &only.text))
    {
        return true;
    }
    let Some(&(_, safety, mut role, allowed)) = PROGRAMS.iter().find(|row| among(row.0, name))
    else {
        return false;
    };
    let mut args = args.to_vec();
    if name == "tar" && args.first().is_some_and(|first| !first.text.starts_with('-')) {
        args[0].text.insert(0, '-');
    }
    let parsed = Arguments::parse(&args, allowed, false, part);
    let is_safe = safety == Safety::Harmless || safety == Safety::Guarded && !parsed.uncertain;
    let mut read_only = is_safe && !parsed.unlisted;
    let mut paths = parsed.operands.clone();
    let mut certain_paths = paths.len();
    let mut scripts = parsed.values("e expression");
    if role == Operands::Filter
        && !paths.is_empty()
        && !parsed.has("e f expression file files regexp")
    {
        certain_paths -= 1;
        // An expansion may yield the pattern and files too.
        let is_literal = paths[0].form == Form::Literal;
        scripts.push(if is_literal { paths.remove(0) } else { paths[0].clone() });
    }
    let mut defaults_to_here = among("ls du rg tree", name);
    match name {
        "rg" => {
            role = if parsed.has("files") { Operands::Lists } else { Operands::Trees };
            part.search.skips_ignored = read_only && !parsed.has("g glob iglob no-ignore u");
        }
        "grep" | "egrep" | "fgrep"
            if parsed.has("r R d recursive dereference-recursive directories") =>
        {
            role = Operands::Trees;
            defaults_to_here = true;
            part.search = Search::of_grep(&parsed);
        }
        "diff" => part.search.follows_links = true,
        "strings" => read_only &= !args.iter().any(|it| it.text.starts_with('@')),
        "awk" | "gawk" | "mawk" => {
            read_only &= !parsed.has("f") && scripts.iter().all(awk_only_prints)
        }
        "jq" => {
            let loads = |word: &Word| {
                ["import", "include", "modulemeta"].iter().any(|it| word.text.contains(it))
            };
            read_only &= !parsed.has("f") && !args.iter().any(loads);
        }
        "hostname" => read_only &= paths.is_empty(),
        "printenv" => read_only &= !paths.is_empty(),
        "unzip" => read_only &= args.first().is_some_and(|first| first.text == "-l"),
        "sed" => {
            read_only &= !parsed.has("f file") && scripts.iter().all(sed_only_prints);
            if parsed.has("i in-place") {
                part.writes.extend_from_slice(&paths);
            }
        }
        "uniq" | "xxd" => {
            // Where options must come first, one that follows the input names the output.
            read_only &= paths.last().is_none_or(|last| args.last() == Some(last));
            read_only &= paths.iter().all(|path| path.form == Form::Literal);
            part.writes.extend(paths.drain(paths.len().min(1)..));
        }
        "date" => read_only &= paths.iter().all(|format| format.text.starts_with('+')),
        "cp" | "mv" | "ln" | "install" => {
            if part.writes.is_empty() {
                part.writes.extend(paths.pop());
            }
            if name == "mv" {
                part.writes.extend_from_slice(&paths);
            }
        }
        "tar" if parsed.has("c r u create append update") => {
            part.writes.extend(parsed.values("f file"))
        }
        "tar" => {
            // A name with a colon is on another machine.
            read_only &= parsed.has("t list") && !args.iter().any(|it| it.text.contains(':'));
            part.reads.extend(parsed.values("f file"));
            if parsed.has("x extract") {
                let folder = parsed.values("C directory").pop();
                part.writes.push(folder.unwrap_or(Word::here()));
            }
        }
        _ => {}
    }
    if certain_paths == 0 && defaults_to_here {
        paths.push(Word::here());
    }
    match role {
        Operands::Text => {
            part.lists.extend(paths.into_iter().filter(|path| path.form == Form::Glob))
        }
        Operands::Lists => part.lists.extend(paths),
        Operands::Writes => part.writes.extend(paths),
        Operands::Trees => part.trees.extend(paths),
        Operands::Reads | Operands::Filter => {
            part.reads.extend(paths.into_iter().filter(|path| !among("- /dev/null", &path.text)));
        }
    }
    read_only
}

/// Says whether an awk program can only print. Before any `print`, `>` and `|` are operators.
fn awk_only_prints(script: &Word) -> bool {
    let Some(script) = script.literal() else { return false };
    let printing = script.split_once("print").unwrap_or_default().1;
    !printing.contains(['>', '|'])
        && !["system", "getline", "ARG", "SYMTAB", "@", "\\\n"].iter().any(|it| script.contains(it))
}

/// Says whether a sed script only selects and substitutes. Versions differ on a `/` in brackets.
fn sed_only_prints(script: &Word) -> bool {
    static PLAIN: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let pattern = r"/([^/\\\[\n]|\\.|\[\^?[^/\\\[\]\n^][^/\\\[\]\n]*\])*/";
        let address = format!(r"(\+?\d+|\$|{pattern})");
        let action = format!(r"([pqd=]|s{pattern}([^/\\\n]|\\.)*/[gpI\d]*)");
        Regex::new(&format!("^( *({address}(,{address})?)? *!?{action} *(;|$))*$")).ok()
    });
    script.literal().zip(PLAIN.as_ref()).is_some_and(|(script, plain)| plain.is_match(script))
}

fn git(args: &[Word], part: &mut Part) -> bool {
    let global = Arguments::parse(args, "-P -Cc= no-optional-locks no-pager version", true, part);
    let mut folders = global.values("C");
    part.enters = folders.pop();
    let mut read_only =
        !global.unlisted && !global.uncertain && !global.has("c") && folders.is_empty();
    if global.values("c").iter().any(|it| it.text.to_lowercase().starts_with("alias.")) {
        part.words.insert(1, Word::new("$ALIAS", Form::Dynamic));
    }
    let Some((command, args)) = global.operands.split_first() else { return read_only };
    let command = command.literal().unwrap_or_default();
    let Some((_, allowed)) = GIT.iter().find(|(names, _)| among(names, command)) else {
        return false;
    };
    let parsed = Arguments::parse(args, allowed, false, part);
    read_only &= !parsed.unlisted && !parsed.uncertain;
    let patches = parsed.has("p u U check patch unified word-diff G S");
    let summary = parsed.has("s name-only name-status no-patch numstat quiet shortstat stat");
    let lists =
        parsed.operands.is_empty() || parsed.has(if command == "tag" { "l list" } else { "list" });
    let first = parsed.operands.first().map_or("", |it| &it.text);
    // `stash` and its like take their action from their very first argument.
    let action = args.first().map_or("", |it| &it.text);
    let shows_content = match command {
        "remote" if action == "get-url" => return read_only,
        "worktree" => return read_only && action == "list",
        "symbolic-ref" => return read_only && parsed.operands.len() == 1,
        "config" => {
            part.reads.push(Word::new(".git/config", Form::Literal));
            let is_plain = among("user core branch", first.split('.').next().unwrap_or_default());
            return read_only && is_plain && (args.len() == 1 || action == "--get");
        }
        "stash" if !among("list show", action) => return false,
        "reflog" if !among("show HEAD", first) && !first.is_empty() => return false,
        "stash" | "reflog" | "log" => patches,
        "cat-file" => true,
        // With an operand, these subcommands create or change something.
        "branch" | "tag" | "remote" => return read_only && lists,
        "diff" | "show" => patches || !summary,
        _ => command == "grep",
    };
    // An operand may be a revision, a path, or `revision:path`.
    for operand in parsed.operands {
        if let Some((_, path)) = operand.text.rsplit_once(':') {
            part.reads.push(Word::new(path, operand.form));
        }
        match command {
            "blame" => part.reads.push(operand),
            _ if shows_content => part.trees.push(operand),
            _ => part.lists.push(operand),
        }
    }
    let paths = if shows_content { &mut part.trees } else { &mut part.lists };
    paths.push(Word::here());
    read_only
}
