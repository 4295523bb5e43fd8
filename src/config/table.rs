//! Declares each setting once: its key in a file, its variable, its flag, its help, and how a value
//! is checked.

use super::catalog::Price;
use super::keys::{
    amount, check_names, count, exact_text, field, flag, map, names, one_of, seconds, size, text,
    texts,
};
use super::mcp::Author;
use super::model::EFFORTS;
use super::provider::{Provider, checked_name, checked_url};
use super::rule::{Rule, RuleKind, Target};
use super::{Mode, Settings, file, hooks, paths, system};
use crate::base::json::{Node, Raw};
use crate::base::text::{clip, same_name};
use std::path::Path;
use std::sync::{Arc, LazyLock};

type Setter = fn(&mut Settings, &Node) -> Result<(), String>;

#[derive(Clone)]
pub struct Key {
    pub name: &'static str,
    pub env: &'static str,
    /// The flag is given without its dashes, and is empty if only files take the key.
    pub flag: &'static str,
    /// The help shows this name for the flag's value. A switch has none.
    pub value: &'static str,
    pub help: &'static str,
    /// An early key is applied before any file is read, and so is never taken from one.
    pub early: bool,
    pub set: Setter,
}

const fn key(name: &'static str, set: Setter) -> Key {
    Key { name, env: "", flag: "", value: "", help: "", early: false, set }
}

impl Key {
    const fn env(self, env: &'static str) -> Self {
        Self { env, ..self }
    }

    /// Adds a flag that has the key's name, with dashes.
    const fn option(self, value: &'static str, help: &'static str) -> Self {
        Self { value, help, ..self }
    }

    const fn switch(self, help: &'static str) -> Self {
        self.option("", help)
    }

    const fn flag(self, flag: &'static str, value: &'static str, help: &'static str) -> Self {
        Self { flag, value, help, ..self }
    }

    const fn early(self) -> Self {
        Self { early: true, ..self }
    }
}

/// Holds the rows, with each flag's name filled in.
pub static KEYS: LazyLock<Vec<Key>> = LazyLock::new(|| {
    let mut keys = ROWS.to_vec();
    for key in keys.iter_mut().filter(|key| key.flag.is_empty() && !key.help.is_empty()) {
        key.flag = key.name.replace('_', "-").leak();
    }
    keys
});

/// Within one file, or among the flags, keys are applied in this order.
static ROWS: &[Key] = &[
    key("providers", |s, v| {
        for (name, _) in map(v)? {
            let entry = s.providers.entry(&checked_name(name)?);
            field(v, name, &mut |v| Provider::parse(v).map(|new| *entry = new.over(entry)))?;
        }
        Ok(())
    }),
    key("provider", |s, v| s.choice.set_provider(&text(v)?))
        .env("TREADLE_PROVIDER")
        .option("NAME", "A preset, a name from the config, or `script`"),
    key("model", |s, v| text(v).map(|id| s.choose_model(&id)))
        .env("TREADLE_MODEL")
        .option("ID", "The model, or PROVIDER/ID"),
    key("base_url", |s, v| s.choice.given.set("base_url", v))
        .env("TREADLE_BASE_URL")
        .option("URL", "Where the provider's API is"),
    key("api_key", |s, v| s.choice.given.set("api_key", v))
        .env("TREADLE_API_KEY")
        .option("KEY", "The provider's key; a variable keeps it out of `ps`"),
    key("api_key_command", |s, v| s.choice.given.set("api_key_command", v))
        .env("TREADLE_API_KEY_COMMAND")
        .option("COMMAND", "Prints a short-lived key; run again on age and on a 401"),
    key("api_key_header", |s, v| s.choice.given.set("api_key_header", v))
        .option("NAME", "The key's header; `authorization` makes it a bearer token"),
    key("api_key_max_age", |s, v| seconds(v).map(|time| s.api_key_max_age = time))
        .option("SECONDS", "How long a key from the command is used [300]"),
    key("api_type", |s, v| s.choice.given.set("api_type", v))
        .env("TREADLE_API_TYPE")
        .option("API", "chat, responses, anthropic or gemini"),
    key("context_window", |s, v| s.choice.given.set("context_window", v))
        .env("TREADLE_CONTEXT_WINDOW")
        .option("TOKENS", "The size of the model's context window"),
    key("max_output_tokens", |s, v| s.choice.given.set("max_output_tokens", v))
        .env("TREADLE_MAX_OUTPUT_TOKENS")
        .option("TOKENS", "The most that one reply may hold"),
    key("headers", |s, v| s.choice.given.set("headers", v)).flag(
        "header",
        "'NAME: VALUE'",
        "An extra HTTP header; repeatable",
    ),
    key("ca_file", |s, v| s.choice.given.set("ca_file", v))
        .option("PEM", "An extra certificate authority to trust for this provider"),
    key("client_cert", |s, v| s.choice.given.set("client_cert", v))
        .option("PEM", "A client certificate for the provider"),
    key("client_key", |s, v| s.choice.given.set("client_key", v))
        .option("PEM", "The client certificate's key, if it is in another file"),
    key("effort", |s, v| {
        one_of(&text(v)?, &EFFORTS.map(|name| (name, name))).map(|name| s.effort = Some(name))
    })
    .env("TREADLE_EFFORT")
    .option("LEVEL", "Reasoning: none, minimal, low, medium, high, xhigh or max"),
    key("small_model", |s, v| flag(v).map(|on| s.small_model = Some(on)))
        .env("TREADLE_SMALL_MODEL")
        .option("[=BOOL]", "Plainer tools and more help [on up to a window of 16,384]"),
    key("guided", |s, v| flag(v).map(|on| s.guided = Some(on)))
        .option("[=BOOL]", "Lead a small model by short questions [on below a billion parameters]"),
    key("price", |s, v| Price::parse(v).map(|price| s.price = Some(price)))
        .option("INPUT,OUTPUT", "The model's dollars for a million tokens"),
    key("max_budget_usd", |s, v| amount(v).map(|usd| s.max_budget_usd = Some(usd)))
        .option("USD", "Stop once this much is spent"),
    key("max_session_tokens", |s, v| count(v).map(|n| s.max_session_tokens = n))
        .option("N", "Compact the history once this many tokens are used; 0 is never [0]"),
    key("strict", |s, v| flag(v).map(|on| s.strict = on))
        .switch("Exit 54 on a budget stop, and 55 if a call was denied"),
    key("retry_wait", |s, v| seconds(v).map(|time| s.retry_wait = time))
        .env("TREADLE_RETRY_WAIT")
        .option("SECONDS", "The wait before the first retry; it doubles each time [0.5]"),
    key("retries", |s, v| count(v).map(|n| s.retries = n))
        .env("TREADLE_RETRIES")
        .option("N", "How often to retry a request after a temporary failure [4]"),
    key("idle_timeout", |s, v| seconds(v).map(|time| s.idle_timeout = time))
        .env("TREADLE_IDLE_TIMEOUT")
        .option("SECONDS", "How long the provider may stay silent [600]"),
    key("shell_timeout", |s, v| seconds(v).map(|time| s.shell_timeout = time)),
    key("max_turns", |s, v| count(v).map(|n| s.max_turns = n))
        .option("N", "Model turns for one message; 0 is no cap [0]"),
    key("tools", |s, v| names(v).map(|names| s.tools = Some(names)))
        .option("LIST", "`default`, `core`, `agents`, `mcp`, `none`, or names with commas"),
    key("add_dirs", |s, v| {
        for path in texts(v)? {
            s.add_dirs.push(paths::folder(&paths::expand(&path))?);
        }
        Ok(())
    })
    .flag("add-dir", "DIR", "Another folder that file tools may use; repeatable"),
    key("approval_mode", |s, v| Mode::parse(&text(v)?).map(|mode| s.mode = Some(mode)))
        .option("MODE", "plan, manual, auto-edit, auto or full-access"),
    key("allow", |s, v| s.add_rules(RuleKind::Allow, v))
        .option("RULE", "Run such calls unasked, as in 'shell(git status:*)'; repeatable"),
    key("ask", |s, v| s.add_rules(RuleKind::Ask, v))
        .option("RULE", "Ask before such calls, in every mode; repeatable"),
    key("deny", |s, v| s.add_rules(RuleKind::Deny, v))
        .option("RULE", "Refuse such calls, as in 'read(*.pem)'; repeatable"),
    key("permissions", |s, v| {
        check_names(v, &["allow", "ask", "deny"]).and_then(|()| s.add_rule_lists(v, true))
    }),
    key("sandbox", |s, v| s.sandbox().with(v).map(|level| s.sandbox = Some(level)))
        .env("TREADLE_SANDBOX")
        .option(
            "[=LEVEL]",
            "Confine commands: workspace-write, read-only, strict or strict-read-only",
        ),
    key("sandbox_network", |s, v| flag(v).map(|on| s.sandbox_network = on))
        .switch("Let confined commands reach any host"),
    key("allow_net", |s, v| system::reachable_hosts(v).map(|hosts| s.allow_net.extend(hosts)))
        .option("HOST[:PORT]", "Confine commands, and let them reach this host; repeatable"),
    key("observe", |s, v| flag(v).map(|on| s.observe = on))
        .switch("Record what unconfined commands run, write and reach"),
    key("allow_escalation", |s, v| flag(v).map(|on| s.allow_escalation = on))
        .switch("Let a command leave the sandbox when the model asks"),
    key("secret_env", |s, v| names(v).map(|names| s.secret_env.extend(names)))
        .option("NAME", "A variable to keep from commands and to mask; repeatable"),
    key("hooks", Settings::add_hooks),
    key("mcp_servers", |s, v| s.add_servers(v, Author::User)),
    key("mcp_config", |s, v| {
        for path in texts(v)? {
            if !s.apply_mcp_file(&paths::expand(&path))? {
                return Err(format!("{path} does not exist"));
            }
        }
        Ok(())
    })
    .option("FILE", "More MCP servers, in the form of a .mcp.json; repeatable"),
    key("system_prompt", |s, v| exact_text(v).map(|text| s.system_prompt = Some(text)))
        .option("TEXT", "Use this in place of the whole system prompt"),
    key("append_system_prompt", |s, v| {
        exact_text(v).map(|text| s.append_system_prompt = Some(text))
    })
    .option("TEXT", "Add this to the system prompt"),
    key("output_schema", |s, v| {
        schema_in(&paths::expand(&text(v)?)).map(|schema| s.output_schema = Some(schema))
    })
    .option("FILE", "A JSON Schema for the final answer; exit 3 if it is not met"),
    key("subagents", |s, v| flag(v).map(|on| s.no_subagents = !on)),
    key("check", |s, v| text(v).map(|command| s.check = Some(command)))
        .option("COMMAND", "Must succeed when the model is done; exit 3 if it does not"),
    key("check_retries", |s, v| count(v).map(|n| s.check_retries = n))
        .option("N", "How often the model may try again after a failed check [2]"),
    key("check_timeout", |s, v| seconds(v).map(|time| s.check_timeout = time)),
    key("atomic", |s, v| flag(v).map(|on| s.atomic = on))
        .switch("Put the project's files back if the run fails"),
    key("track_changes", |s, v| flag(v).map(|on| s.track_changes = on))
        .switch("Also report, and make undoable, what commands change"),
    key("patch", |s, v| {
        let path = std::path::absolute(paths::expand(&text(v)?)).map_err(|error| error.to_string());
        path.map(|path| s.patch = Some(path))
    })
    .option("FILE", "Write a successful run's changes to this file, as a patch"),
    key("commit", |s, v| flag(v).map(|on| s.commit = on))
        .switch("Commit a successful run's changes, and nothing else"),
    key("signing_key", |s, v| {
        let path = paths::expand(&text(v)?);
        let real = path.canonicalize().map_err(|error| format!("{}: {error}", path.display()));
        real.map(|real| s.signing_key = Some(real))
    })
    .env("TREADLE_SIGNING_KEY")
    .option("FILE", "An SSH key that signs the journal's head"),
    key("subagent_models", |s, v| {
        s.subagent_models
            .extend(map(v)?.iter().map(|(id, note)| (id.to_string(), note.to_text().into())));
        Ok(())
    }),
    key("chat", |s, v| flag(v).map(|on| s.chat = on)),
    key("marketplaces", |s, v| {
        s.marketplaces.splice(..0, texts(v)?);
        Ok(())
    }),
    key("memory", |s, v| flag(v).map(|on| s.memory = on))
        .switch("Let the model keep notes on this project"),
    key("auto_memory", |s, v| flag(v).map(|on| s.auto_memory = on))
        .switch("Also save notes and answers, and recall them, unasked"),
    key("web", |s, v| flag(v).map(|on| s.web = on))
        .switch("Let the model fetch pages, and search if there is an endpoint"),
    key("web_search_url", |s, v| checked_url(text(v)?).map(|url| s.web_search_url = Some(url)))
        .option("URL", "A search endpoint that answers as SearXNG does"),
    key("web_allow_private", |s, v| flag(v).map(|on| s.web_allow_private = on))
        .switch("Let web_fetch reach this machine and its network"),
    key("worktree", |s, v| flag(v).map(|on| s.worktree = Some(on)))
        .switch("Work in a git worktree of the session's own"),
    key("ephemeral", |s, v| flag(v).map(|on| s.ephemeral = on))
        .switch("Save nothing; the session cannot be resumed"),
    key("max_state_size", |s, v| match size(v)? {
        // Such a number has most likely lost its unit, and would remove every session.
        1..0x1_0000 => Err("give at least 64K, such as 4M, or 0 for no limit".into()),
        bytes => {
            s.max_state_size = bytes;
            Ok(())
        }
    })
    .env("TREADLE_MAX_STATE_SIZE")
    .option("SIZE", "Prune the oldest sessions to keep the state folder this small, as in 4M"),
    key("trust", |s, v| flag(v).map(|on| s.trust_flag = on))
        .switch("Trust the project's own settings for this run")
        .early(),
    key("bare", |s, v| flag(v).map(|on| s.bare = on))
        .switch("Read none of the user's or the project's settings and instructions")
        .early(),
];

pub fn find(name: &str) -> Option<&'static Key> {
    KEYS.iter().find(|key| key.name == name)
}

fn schema_in(path: &Path) -> Result<Raw, String> {
    let text = file::read(path)?.ok_or_else(|| format!("{} does not exist", path.display()))?;
    if text.trim().is_empty() {
        return Err(format!("{} is empty; put a JSON Schema in it", path.display()));
    }
    let schema = file::parse_object(path, &text)?;
    match crate::base::schema::unsupported(&schema) {
        Some(cause) => Err(format!("{}: {cause}", path.display())),
        None => Ok(Raw::of(&schema)),
    }
}

impl Settings {
    pub(super) fn add_rules(&mut self, kind: RuleKind, list: &Node) -> Result<(), String> {
        for text in texts(list)? {
            let rule = Rule::parse(kind, &text, &self.source)?;
            if rule.target == Target::Lacking {
                self.warn_of_lack(&format!("the rule {text}"));
            }
            Arc::make_mut(&mut self.rules).push(rule);
        }
        Ok(())
    }

    /// Takes the lists of rules in `object` and in its `permissions`, and ignores all else.
    pub(super) fn add_rule_lists(&mut self, object: &Node, may_allow: bool) -> Result<(), String> {
        for (key, list) in map(object)?.iter().filter(|(_, value)| !value.is_null()) {
            let added = match one_of(key, &RuleKind::NAMES) {
                Ok(kind) if may_allow || kind != RuleKind::Allow => self.add_rules(kind, list),
                Err(_) if same_name(key, "permissions") => self.add_rule_lists(list, may_allow),
                _ => Ok(()),
            };
            added.map_err(|cause| format!("{key}: {cause}"))?;
        }
        Ok(())
    }

    pub(super) fn add_hooks(&mut self, events: &Node) -> Result<(), String> {
        let parsed = hooks::parse(events)?;
        self.hooks.extend(parsed.hooks);
        if !parsed.left_out.is_empty() {
            self.warn_of_lack(&parsed.left_out.join(", "));
        }
        Ok(())
    }

    pub(super) fn warn_of_lack(&mut self, what: &str) {
        let what = clip(what, 1000);
        self.warnings.push(format!("{}: Treadle does not use {what}", self.source));
    }
}
