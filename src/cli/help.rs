//! The help: examples first, then commands and flags in groups by what a person wants to do.

use super::flags;
use super::subcommand::{Program, Subcommand};
use crate::base::VERSION;

/// A group has a heading, and its members' names with commas between them.
type Groups = [(&'static str, &'static str)];

const COMMANDS: &Groups = &[
    ("Get work done", "console,run,undo,web"),
    ("Set up", "login,doctor,config,models,providers,trust,mcp,plugin,status,update"),
    ("See what was done", "threads,audit,replay,manifest,session"),
    (
        "For hosts: editors, GUIs and other programs",
        "acp,app-server,serve,--headless,rpc,ipc,mcp serve,step,schema,rpc-schema,generate",
    ),
];

const FLAGS: &Groups = &[
    ("Choose the model", "provider,model,effort,small-model,guided"),
    (
        "Check and keep the result",
        "check,check-retries,atomic,commit,patch,track-changes,worktree,no-worktree,output-schema,strict",
    ),
    ("Say what it may do", "plan,safe,approval-mode,allow,ask,deny,tools,add-dir,trust,bare"),
    (
        "Confine its commands",
        "sandbox,no-sandbox,allow-net,sandbox-network,allow-escalation,secret-env",
    ),
    (
        "Limit time and cost",
        "timeout,max-turns,max-budget-usd,price,max-session-tokens,max-output-tokens",
    ),
    ("Choose the session", "continue,resume,fork-session,ephemeral,max-state-size,project,cwd,dir"),
    ("Prove what it did", "observe,signing-key,pin"),
    (
        "Give it more",
        "append-system-prompt,system-prompt,mcp-config,memory,auto-memory,web,web-search-url,web-allow-private",
    ),
    (
        "Reach a provider",
        "base-url,api-type,api-key,api-key-command,api-key-header,api-key-max-age,header,ca-file,\
         client-cert,client-key,context-window,retries,retry-wait,idle-timeout",
    ),
    ("For hosts", "format,input-format,host-tools,host-gate"),
];

/// Each example names the command that it shows, and has what follows the program's name.
const EXAMPLES: [(&str, &str, &str); 7] = [
    ("login", "login", "Give a provider's key, once"),
    ("console", "", "Talk to the agent about this folder"),
    ("console", "--safe -c", "Go on with the last session, and be asked"),
    ("run", "run \"Explain this project\" --plan", "Ask, and let it change nothing"),
    (
        "run",
        "run \"Fix the tests\" --check \"make test\" --atomic",
        "Keep the work only if it passes",
    ),
    ("run", "run --stdin \"What failed?\" < build.log", "Hand it a log"),
    ("doctor", "doctor", "Find out why it does not work"),
];

pub fn overview(program: &Program) -> String {
    let name = program.name;
    let row = |it: &&Subcommand| (it.name, format!("  {:<12}{}\n", it.name, it.about));
    format!(
        "Treadle {VERSION}: a coding agent in one small binary\n\n\
         Usage: {name} [COMMAND] [FLAGS]\n{}{}\n\
         `{name} COMMAND --help` lists a command's flags; `--version` prints the version.\n",
        examples(program, &|_| true),
        grouped(program.commands.iter().map(row).collect(), COMMANDS),
    )
}

pub fn of(program: &Program, command: &Subcommand) -> String {
    let usage = format!("{} {} [FLAGS] {}", program.name, command.name, command.operands);
    let rows = flags::help_rows(program, command);
    let groups = if matches!(command.settings, flags::Keys::All) { FLAGS } else { &[] };
    let examples = examples(program, &|name| name == command.name);
    format!("{}\n\nUsage: {}\n{examples}{}", command.about, usage.trim_end(), grouped(rows, groups))
}

fn examples(program: &Program, is_shown: &dyn Fn(&str) -> bool) -> String {
    let mut text = String::new();
    for (name, words, about) in EXAMPLES.iter().filter(|example| is_shown(example.0)) {
        let Some(command) = program.find(name) else { continue };
        let rows = flags::help_rows(program, command);
        let mut used = words.split(' ').filter_map(|word| word.strip_prefix("--"));
        if used.all(|flag| rows.iter().any(|row| row.0 == flag)) {
            text += &format!("  {} {words:<49} # {about}\n", program.name);
        }
    }
    section("Examples:\n", &text)
}

/// Rows that no group names come first, since they are the command's own.
fn grouped(mut rows: Vec<(&str, String)>, groups: &Groups) -> String {
    let mut text = String::new();
    for (heading, names) in groups {
        let mut members = String::new();
        for name in names.split(',') {
            members.extend(rows.extract_if(.., |row| row.0 == name).map(|row| row.1));
        }
        text += &section(&format!("{heading}:\n"), &members);
    }
    section("", &rows.into_iter().map(|row| row.1).collect::<String>()) + &text
}

fn section(heading: &str, rows: &str) -> String {
    if rows.is_empty() { String::new() } else { format!("\n{heading}{rows}") }
}
