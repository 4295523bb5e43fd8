//! Analyses assignments and the shell's builtins. Bash evaluates the subscript in any variable name
//! that a builtin is given, so a name that is not plain is code.

use super::options::Arguments;
use super::table::{EVALUATORS, HARMLESS_VARIABLES};
use super::{Analyzer, Effect, Form, Part, Word, among, is_name};

impl Analyzer {
    /// Records the assignment `name=value`, or of an unknown value to a bare `name`.
    pub(super) fn assign(&mut self, assignment: &str, exported: bool) {
        let (name, value) = assignment.split_once('=').unwrap_or((assignment, ""));
        self.opaque |= !is_name(name);
        let harmless = if name == "LANG" || name.starts_with("LC_") {
            // In other encodings, a character can swallow the backslash after it.
            let utf8 = value.strip_suffix(".UTF-8").is_some_and(is_name);
            utf8 || among("C POSIX", value)
        } else {
            // These lower-case names steer programs, and may have been exported already.
            let steers = name.ends_with("_proxy") || name.starts_with("npm_");
            let private = !exported && !steers && !name.contains(char::is_uppercase);
            private || among(HARMLESS_VARIABLES, name)
        };
        if !harmless {
            self.parts.push(Part::default());
        }
    }

    /// Returns the effect of `name`, if it is a builtin that `PROGRAMS` cannot describe.
    pub(super) fn builtin(&mut self, name: &str, args: &[Word], part: &mut Part) -> Option<Effect> {
        let mut effect = Effect::Frame;
        let understood = match name {
            ":" | "break" | "continue" | "exit" => true,
            "wait" => args.iter().all(|arg| arg.text == "$!"),
            "set" => args.iter().all(is_strictness_option),
            "cd" => {
                part.enters = Some(match args {
                    [] => Word::new("~/", Form::Literal),
                    [only] if !only.text.starts_with('-') => only.clone(),
                    [.., last] => Word::new(&last.text, Form::Dynamic),
                });
                // In a loop, `cd` runs many times and also moves the parts before it.
                self.open_loops == 0
            }
            "export" | "unset" | "read" => {
                let allowed = if name == "read" { "-r -d=" } else { "" };
                let parsed = Arguments::parse(args, allowed, true, part);
                for word in &parsed.operands {
                    self.assign(&word.text, name == "export");
                }
                // Only a plain `export` is sure not to split a value into further names.
                let splits = parsed.operands.iter().any(|word| word.form != Form::Literal);
                if parsed.operands.is_empty() || splits {
                    effect = Effect::Unknown;
                }
                !(parsed.unlisted || parsed.uncertain && name != "export")
            }
            "echo" | "true" | "false" | "printf" => {
                effect = Effect::ReadOnly;
                part.lists.extend(args.iter().filter(|arg| arg.form == Form::Glob).cloned());
                let mut formats = args.iter().skip_while(|arg| arg.text == "--");
                name != "printf" || formats.next().and_then(Word::literal).is_some_and(only_prints)
            }
            "test" | "[" => {
                effect = Effect::ReadOnly;
                let file_tests = args
                    .windows(2)
                    .filter(|pair| among("-d -e -f -h -L -r -s -w -x", &pair[0].text));
                part.lists.extend(file_tests.map(|pair| pair[1].clone()));
                !args.iter().any(|arg| arg.may_hide_option() || among("-v -R", &arg.text))
            }
            "eval" | "trap" => {
                self.inner_script(args);
                false
            }
            _ => {
                self.opaque |= among(EVALUATORS, name);
                return None;
            }
        };
        self.opaque |= !understood;
        Some(if understood { effect } else { Effect::Unknown })
    }
}

/// Says whether `arg` is a word of `set -euxo pipefail`, which changes no command's meaning.
fn is_strictness_option(arg: &Word) -> bool {
    let text = arg.literal().unwrap_or_default();
    let letters = text.strip_prefix(['-', '+']);
    letters.is_some_and(|letters| letters.chars().all(|c| "euxo".contains(c)))
        || among("errexit nounset pipefail xtrace", text)
}

/// Says whether a `printf` format only prints. Both `-v` and `%n` assign to a variable.
fn only_prints(format: &str) -> bool {
    let modifier = |c| "#'-+ .*0123456789hjlLtz".contains(c);
    let assigns = |conversion: &str| conversion.trim_start_matches(modifier).starts_with('n');
    !format.starts_with("-v") && !format.split('%').skip(1).any(assigns)
}
