"""The man page and the shell completions, made from the binary's own help."""

import re
import subprocess
from dataclasses import dataclass

DESCRIPTION = r""".SH DESCRIPTION
Treadle has a language model read, change and test a project.
Scripts run it once, a person talks to it at a terminal, and editors drive it over JSON lines.
.PP
\fBrun\fR and the console ask nothing without \fB\-\-safe\fR,
and confine nothing without \fB\-\-sandbox\fR.
A default is shown in brackets after a flag's text."""

ENDING = r""".SH ENVIRONMENT
.TP
.B ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY
A provider's key. One alone also chooses its provider.
.TP
.B TREADLE_BASE_URL, TREADLE_MODEL
Another server, and its model.
.TP
.B TREADLE_HOME
One folder for both the settings and the state.
.SH FILES
.TP
.I \(ti/.config/treadle/config.json
Your settings.
.TP
.I \(ti/.local/state/treadle/
Sessions and their journals.
.TP
.I .treadle/
The project's settings, hooks and skills; see \fBtreadle trust\fR.
.TP
.I /etc/treadle/policy.json
An operator's limits.
.SH EXIT STATUS
0 when done, 1 on failure, 2 for bad arguments, and 128 plus the number of a signal.
A flag that adds a code names it.
.SH SEE ALSO
README.md and the docs folder, which come with the binary."""

# Fish's own tests look for a word anywhere in the line, and so mistake `mcp serve` for `serve`.
FISH_TESTS = """function __treadle_after
    set -l words (commandline -opc)
    test "$words[2..]" = "$argv"
end
function __treadle_in
    set -l words (commandline -opc)
    for name in "$words[2..3]" "$words[2]" console
        if contains -- $name %s
            test $name = "$argv"
            return
        end
    end
end
"""


@dataclass(frozen=True)
class Command:
    name: str
    about: str
    usage: str
    # Each with the name of its value, and its help.
    flags: list[tuple[str, str, str]]
    # The letter of each flag that has one.
    letters: dict[str, str]

    def actions(self) -> list[str]:
        operands = self.usage.partition("[FLAGS]")[2].replace(" or ", " ")
        return list(dict.fromkeys(re.findall(r"\b[a-z][a-z-]+\b", operands)))

    def options(self) -> list[str]:
        return [*(flag for flag, _, _ in self.flags), "--help"]


def commands(treadle: list[str]) -> list[Command]:
    def ask(*words: str) -> str:
        return subprocess.check_output([*treadle, *words, "--help"], text=True)

    found = []
    for name in re.findall(r"^  (?!treadle)(\S+(?: [a-z]+)?) +[A-Z]", ask(), re.MULTILINE):
        about, usage, *rest = ask(*name.split()).split("\n\n")
        flag = r"^  (?:-\w,|   ) (--[\w-]+)(\S+| '[^']+'| \S+)? +(\S.*)$"
        # Examples and the headings of groups stand among the flags.
        listed = "\n".join(re.findall(r"^ +-.*", "\n".join(rest), re.MULTILINE))
        flags = re.findall(flag, listed, re.MULTILINE)
        if len(flags) != len(listed.splitlines()):
            raise ValueError(f"the help of `{name}` has a flag without its text")
        letters = {
            flag: it for it, flag in re.findall(r"^  -(\w), (--[\w-]+)", listed, re.MULTILINE)
        }
        found.append(Command(name, about, usage.removeprefix("Usage: "), flags, letters))
    return found


def man_page(every: list[Command], version: str) -> str:
    def roff(text: str) -> str:
        text = (
            text.replace("\\", "\\e")
            .replace("-", "\\-")
            .replace("'", "\\(aq")
            .replace("`", "\\(ga")
        )
        text = re.sub(r"\\\(ga(.+?)\\\(ga", r"\\fB\1\\fR", text)
        return "\\&" + re.sub(r"[^ -~]", lambda it: f"\\[u{ord(it[0]):04X}]", text)

    def listed(command: Command, flags: list[tuple[str, str, str]]) -> list[str]:
        names = {flag: f"-{letter}, {flag}" for flag, letter in command.letters.items()}
        return [
            f".TP\n\\fB{roff(names.get(it, it))}\\fI{roff(value)}\\fR\n{roff(text)}"
            for it, value, text in flags
        ]

    shared = [
        flag for flag in every[0].flags if sum(flag in it.flags for it in every) > len(every) // 4
    ]
    page = [f'.TH TREADLE 1 "" "Treadle {version}"', ".nh\n.ad l"]
    page += [".SH NAME\ntreadle \\- a coding agent in one small binary"]
    page += [".SH SYNOPSIS\n.B treadle\n[COMMAND] [FLAGS]", DESCRIPTION, ".SH COMMANDS"]
    for command in every:
        about, own = command.about + ".", command.flags
        lacking = [f"`{flag[0]}`" for flag in shared if flag not in own]
        if len(lacking) < len(shared) // 2:
            first = next(it for it in every if it.flags == own)
            own = [flag for flag in own if flag not in shared]
            if own and first is not command:
                about, own = f"{about} It takes the flags of `{first.name}`.", []
            else:
                about += (
                    f" It takes the common flags{', except ' * bool(lacking)}{', '.join(lacking)}."
                )
        page += [f".SS {roff(command.usage)}", roff(about), *listed(command, own)]
    page += [".SH COMMON FLAGS", *listed(every[0], shared), ENDING]
    return "\n".join(page) + "\n"


def next_words(command: Command, every: list[Command]) -> list[str]:
    below = [it.name.split()[1] for it in every if it.name.startswith(command.name + " ")]
    return command.actions() + below


def cases(every: list[Command]) -> list[str]:
    """For bash and zsh: by the words typed so far, set the `actions` and `flags` to offer."""

    def offered(pattern: str, actions: list[str], flags: list[str]) -> str:
        return f'    {pattern}) actions="{" ".join(actions)}" flags="{" ".join(flags)}" ;;'

    found = [
        offered(f'"{it.name} "*', next_words(it, every), it.options())
        for it in sorted(every, key=lambda it: -len(it.name))
    ]
    names = [it.name for it in every if " " not in it.name]
    dashed = [name for name in names if name[0] == "-"]
    # With no command, the flags are the console's.
    return [*found, offered('" "|-*', names, [*dashed, *every[0].options(), "--version"])]


def bash(every: list[Command]) -> str:
    """Where it has no word to offer, as for a flag's value, bash offers files."""
    return "\n".join([
        "_treadle() {", "  local actions flags word=${COMP_WORDS[COMP_CWORD]}",
        '  case "${COMP_WORDS[*]:1:COMP_CWORD-1} " in', *cases(every), "  esac",
        "  [[ $COMP_CWORD == 1 || $COMP_CWORD == 2 && ${COMP_WORDS[1]} != -* ]] || actions=",
        "  [[ $word == -* ]] && actions=$flags",
        '  COMPREPLY=($(compgen -W "$actions" -- "$word"))', "}",
        "complete -o default -F _treadle treadle\n",
    ])  # fmt: skip


def zsh(every: list[Command]) -> str:
    return "\n".join([
        "#compdef treadle", "local actions flags",
        'case "${words[2,CURRENT-1]} " in', *cases(every), "esac",
        "[[ $CURRENT == 2 || $CURRENT == 3 && $words[2] != -* ]] || actions=",
        "compset -P '--*=' && { _files; return }",
        "[[ $PREFIX == -* ]] && actions=$flags",
        "compadd -- ${=actions} || _files\n",
    ])  # fmt: skip


def fish(every: list[Command]) -> str:
    def quoted(text: str) -> str:
        return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"

    lines = ["-n '__treadle_after' -l version -d 'Print the version'"]
    for command in every:
        name, about = command.name, quoted(command.about)
        if name[0] == "-":
            lines.append(f"-n '__treadle_after' -l {name[2:]} -d {about}")
        elif " " not in name:
            lines.append(f"-n '__treadle_after' -f -a {name} -d {about}")
        if words := next_words(command, every):
            lines.append(f"-n '__treadle_after {name}' -f -a '{' '.join(words)}'")
        for flag, value, text in [*command.flags, ("--help", "", "List the flags")]:
            short = f" -s {command.letters[flag]}" if flag in command.letters else ""
            form = f"-l {flag[2:]}{short}{' -r' * value.startswith(' ')}"
            lines.append(f"-n '__treadle_in {name}' {form} -d {quoted(text)}")
    names = " ".join(quoted(it.name) for it in every)
    return FISH_TESTS % names + "".join(f"complete -c treadle {line}\n" for line in lines)


def files(treadle: list[str], version: str) -> dict[str, bytes]:
    every = commands(treadle)
    made = {
        "share/man/man1/treadle.1": man_page(every, version),
        "share/bash-completion/completions/treadle": bash(every),
        "share/zsh/site-functions/_treadle": zsh(every),
        "share/fish/vendor_completions.d/treadle.fish": fish(every),
    }
    return {name: text.encode() for name, text in made.items()}
