//! Analyses programs that start others. A wrapper gets a part, and so does what it starts.

use super::options::Arguments;
use super::table::{FIND_PLAIN, FIND_VALUED, LAUNCHERS, WRAPPERS};
use super::{Analyzer, Effect, Form, Part, Word, among};

const MAX_GUESSES: usize = 16;
/// Whatever a found file is called, these only read it.
const READERS: &str = "cat du file grep head ls md5sum sha256sum stat tail wc";

impl Analyzer {
    /// Returns the effect of `name` itself, if it is a wrapper.
    pub(super) fn wrapper(&mut self, name: &str, args: &[Word], part: &mut Part) -> Option<Effect> {
        if name == "find" {
            return Some(self.find(args, part));
        }
        if among("sh bash dash ash ksh mksh zsh fish csh tcsh", name) {
            self.opaque |= !among("sh bash dash ash", name);
            return Some(self.shell(args, part));
        }
        if among(LAUNCHERS, name) {
            self.guess_commands(name, args);
        }
        let (_, allowed) = WRAPPERS.iter().find(|(names, _)| among(names, name))?;
        let parsed = Arguments::parse(args, allowed, true, part);
        let unclear = parsed.unlisted || parsed.uncertain;
        self.opaque |= unclear;
        let mut frames = !unclear && !among("sudo doas", name);
        let mut command = parsed.operands.clone();
        match name {
            "command" if frames && parsed.has("v V") => return Some(Effect::ReadOnly),
            "timeout" if !command.is_empty() => {
                self.opaque |= command.remove(0).form != Form::Literal
            }
            "env" | "sudo" => {
                let count = command.iter().take_while(|word| word.text.contains('=')).count();
                for word in command.drain(..count) {
                    self.opaque |= word.form != Form::Literal;
                    self.assign(&word.text, true);
                }
                part.enters = parsed.values("C chdir").pop();
                frames &= !command.is_empty() && !parsed.has("i u ignore-environment unset");
            }
            "xargs" => {
                if command.is_empty() {
                    command.push(Word::new("echo", Form::Literal));
                }
                let placeholders = parsed.values("I");
                if let Some(placeholder) = placeholders.last() {
                    mark_replaced(&mut command, &placeholder.text);
                }
                // A count of lines or arguments cancels `-I`.
                if placeholders.is_empty() || parsed.has("L n max-args") {
                    command.push(Word::new("{}", Form::Dynamic));
                }
            }
            _ => {}
        }
        self.run(&command);
        Some(if frames { Effect::Frame } else { Effect::Unknown })
    }

    /// Adds each command that `args` may hold as a frame, which rules can deny and need not allow.
    fn guess_commands(&mut self, name: &str, args: &[Word]) {
        let is_python = name.starts_with("python");
        let was_opaque = self.opaque;
        let first = self.parts.len();
        for (at, word) in args.iter().enumerate().take(MAX_GUESSES) {
            if is_python && (at == 0 || args[at - 1].text != "-m") {
                continue;
            } else if word.text.contains(char::is_whitespace) {
                self.inner_script(std::slice::from_ref(word));
            }
            self.parts.push(Part { words: args[at..].into(), ..Part::default() });
        }
        for part in &mut self.parts[first..] {
            *part = Part {
                words: std::mem::take(&mut part.words),
                effect: Effect::Frame,
                ..Part::default()
            };
        }
        self.opaque = was_opaque;
    }

    fn shell(&mut self, args: &[Word], part: &mut Part) -> Effect {
        let parsed = Arguments::parse(args, "-celnux -o= login noprofile norc", true, part);
        // Shells parse `+x`, `-` and `-oc` unlike other programs.
        let odd = |word: &Word| word.form != Form::Literal || word.text.starts_with(['+', '-']);
        let strict = parsed.values("o").iter().all(|value| value.text == "pipefail");
        self.opaque |= parsed.unlisted || !strict || parsed.operands.first().is_none_or(odd);
        match parsed.operands.first() {
            Some(script) if parsed.has("c") => {
                self.inner_script(std::slice::from_ref(script));
                return if parsed.has("l login") { Effect::Unknown } else { Effect::Frame };
            }
            Some(file) if !file.text.contains("dev/") && !file.text.contains("proc/") => {
                part.reads.push(file.clone());
            }
            _ => {
                self.opaque = true;
                self.feeds_shell = true;
            }
        }
        Effect::Unknown
    }

    /// Analyses `words` as a script. A dynamic word is taken as written, which shows some parts.
    pub(super) fn inner_script(&mut self, words: &[Word]) {
        let mut script = String::new();
        for Word { text, form } in words {
            script += if *form == Form::Dynamic { text.trim_matches('"') } else { text };
            script.push(' ');
        }
        self.script(&script[..script.len().saturating_sub(1)]);
    }

    fn find(&mut self, args: &[Word], part: &mut Part) -> Effect {
        let mut read_only = !args.iter().any(Word::may_hide_option);
        let start = args.iter().take_while(|arg| among("-H -L -P", &arg.text)).count();
        read_only &= args[..start].iter().all(|arg| arg.text == "-P");
        let is_root = |arg: &&Word| !arg.text.starts_with('-') && !among("( !", &arg.text);
        part.lists.extend(args[start..].iter().take_while(is_root).cloned());
        let mut rest = args[start + part.lists.len()..].iter();
        if part.lists.is_empty() {
            part.lists.push(Word::here());
        }
        let mut deletes = false;
        let mut runs = false;
        while let Some(Word { text, .. }) = rest.next() {
            if among(FIND_VALUED, text) {
                rest.next();
            } else if among("-exec -execdir -ok -okdir", text) {
                let mut command: Vec<Word> = Vec::new();
                for word in rest.by_ref().take_while(|word| word.text != ";") {
                    if word.text == "+" && command.last().is_some_and(|last| last.text == "{}") {
                        break;
                    }
                    // Busybox ends the command at any `+`.
                    read_only &= word.text != "+";
                    command.push(word.clone());
                }
                let is_reader = command.first().is_some_and(|it| among(READERS, &it.text));
                // The files that are found are judged as this part's trees.
                if is_reader && command.pop_if(|last| last.text == "{}").is_some() {
                    command.push(Word::new("/dev/null", Form::Literal));
                    part.search.follows_links = true;
                }
                mark_replaced(&mut command, "{}");
                self.run(&command);
                runs = true;
                read_only &= text == "-exec";
            } else if !among(FIND_PLAIN, text) {
                read_only = false;
                deletes |= text == "-delete";
                if among("-fls -fprint -fprint0 -fprintf", text) {
                    part.writes.extend(rest.next().cloned());
                }
            }
        }
        if deletes {
            part.writes.extend_from_slice(&part.lists);
        }
        if runs {
            part.trees.extend_from_slice(&part.lists);
        }
        if read_only { Effect::ReadOnly } else { Effect::Unknown }
    }
}

/// Makes dynamic each word in which the wrapper will replace `placeholder`.
fn mark_replaced(command: &mut [Word], placeholder: &str) {
    // A glob could expand to a name that holds the placeholder.
    for word in command {
        if word.text.contains(placeholder) || word.form == Form::Glob {
            word.form = Form::Dynamic;
        }
    }
}
