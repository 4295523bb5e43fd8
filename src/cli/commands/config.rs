//! `treadle config`: read and change the user's `config.json`. No secret is ever printed.

use super::login::read_secret;
use crate::base::json::{self, Node, Raw};
use crate::base::text::{printable, same_name};
use crate::cli::flags::{Args, Keys, flag};
use crate::cli::output::{HIDDEN, print, print_masked};
use crate::cli::stop::Stop;
use crate::cli::subcommand::Subcommand;
use crate::config::edit::{self, Document};
use crate::config::import::{Imported, USUAL_FILES};
use crate::config::paths::{Home, user_home};
use crate::config::provider::{Provider, checked_name};
use crate::config::{Settings, file};
use crate::sys::io::Standard;
use std::io::Read;
use std::path::Path;

/// Everything under these keys may be a secret.
const SECRET_KEYS: [&str; 5] = ["api_key", "headers", "env", "token", "bearer_token"];
const PROVIDER_FLAGS: [&str; 4] = ["api-key", "base-url", "api-type", "model"];

pub static COMMAND: Subcommand = Subcommand {
    name: "config",
    operands: "set [KEY VALUE] | unset [KEY] | list | path | import [FILE...]",
    about: "Read or change your settings, or bring them over from another agent",
    flags: &[&[
        flag("provider", "NAME", "In place of a KEY: the provider to set or unset"),
        flag("api-key", "KEY", "Its key. Here and as a VALUE, `-` is read from standard input"),
        flag("base-url", "URL", "Where its API is"),
        flag("api-type", "API", "chat (or openai), responses, anthropic or gemini"),
        flag("model", "ID", "Replaces its list of models; repeatable"),
        flag("force", "", "Let `import` replace values that are already set"),
    ]],
    settings: Keys::None,
    run,
};

fn run(args: &Args) -> Result<u8, Stop> {
    let (action, words) = args.action(&["set", "unset", "list", "path", "import"])?;
    let provider = args.value("provider", |name| checked_name(name.str()))?;
    let home = Home::find();
    let path = home.config()?.join("config.json");
    let has_provider_flags = PROVIDER_FLAGS.iter().any(|flag| args.has(flag));
    match (action, words, provider) {
        ("set", [], Some(name)) => set_provider(&home, &name, args),
        _ if has_provider_flags => Err(Stop::BadArguments(
            "a provider's flags go with `treadle config set --provider NAME`".into(),
        )),
        ("set", [key, value], None) => set(&home, key, value),
        ("unset", [], Some(name)) => unset(&home, &["providers", &name]),
        ("unset", [key], None) => unset(&home, &path_of(key)),
        ("list", [], None) => list(&path),
        ("import", files, None) => import(&home, files, args.has("force")),
        ("path", [], None) => {
            if !path.exists() {
                edit::update(&home, &mut |config| match config.get(&["providers"]) {
                    None => config.set(&["providers"], Some(&Raw::object(|_| {}))),
                    Some(_) => Ok(()),
                })?;
            }
            print(&format!("{}\n", path.display()))
        }
        _ => Err(COMMAND.misused()),
    }
}

/// Splits a key at its dots, but not at those in a provider's name.
fn path_of(key: &str) -> Vec<&str> {
    let Some((first, rest)) = key.split_once('.').filter(|it| same_name(it.0, "providers")) else {
        return key.split('.').collect();
    };
    let starts_key = |at: &usize| {
        let next = rest[at + 1..].split('.').next().unwrap_or("");
        Provider::KEYS.iter().any(|known| same_name(known, next))
    };
    match rest.match_indices('.').map(|(at, _)| at).find(starts_key).or(rest.rfind('.')) {
        Some(at) => [first, &rest[..at]].into_iter().chain(rest[at + 1..].split('.')).collect(),
        None => vec![first, rest],
    }
}

/// Reads a typed value as JSON if the key takes that, else as text.
fn value_for(path: &[&str], typed: &str) -> Result<Raw, Stop> {
    let typed = if typed == "-" { read_secret("Value: ")? } else { typed.trim().into() };
    let as_json = Node::parse(&typed).ok().map(|value| Raw::of(&value));
    let is_structured = typed.starts_with(['{', '[']);
    let value = as_json.filter(|value| is_structured || edit::check(path, value).is_ok());
    if is_structured && value.is_none() {
        return Err(Stop::BadArguments("the value starts as JSON, but is not valid JSON".into()));
    }
    let value = value.unwrap_or_else(|| Raw::of(&typed));
    edit::check(path, &value).map_err(Stop::BadArguments)?;
    Ok(value)
}

fn set(home: &Home, key: &str, typed: &str) -> Result<u8, Stop> {
    let path = path_of(key);
    let value = value_for(&path, typed)?;
    edit::update(home, &mut |config| match (value.node().as_str(), &path[..]) {
        (Some(name), [key]) if same_name(key, "provider") => config.choose_provider(name, name),
        _ => gather(config, &path).and_then(|()| config.set(&path, Some(&value))),
    })?;
    print(&printable(&format!("set {key}\n")))
}

/// The keys at the top of the file outrank the entry of the provider that it chose, so they move
/// into that entry before it is changed.
fn gather(config: &mut Document, path: &[&str]) -> Result<(), String> {
    match path {
        [first, name, ..] if same_name(first, "providers") && config.has_chosen(name) => {
            config.choose_provider(name, name)
        }
        _ => Ok(()),
    }
}

fn set_provider(home: &Home, name: &str, args: &Args) -> Result<u8, Stop> {
    let mut values = Vec::new();
    for (flag, key) in [("base-url", "base_url"), ("api-type", "api_type"), ("api-key", "api_key")]
    {
        let Some(typed) = args.text(flag) else { continue };
        values.push((key, value_for(&["providers", name, key], &typed)?));
    }
    let models = args.texts("model");
    if !models.is_empty() {
        let models = Raw::of(&models);
        edit::check(&["providers", name, "models"], &models).map_err(Stop::BadArguments)?;
        values.push(("models", models));
    }
    edit::update(home, &mut |config| {
        let entry = ["providers", name];
        gather(config, &entry)?;
        if config.get(&entry).is_none() {
            config.set(&entry, Some(&Raw::object(|_| {})))?;
        }
        values
            .iter()
            .try_for_each(|(key, value)| config.set(&["providers", name, key], Some(value)))
    })?;
    print(&format!("set providers.{name}\n"))
}

fn unset(home: &Home, path: &[&str]) -> Result<u8, Stop> {
    let mut was_set = false;
    edit::update(home, &mut |config| {
        gather(config, path)?;
        was_set = config.get(path).is_some();
        if matches!(path, [first, name] if same_name(first, "providers") && config.has_chosen(name))
        {
            config.set(&["provider"], None)?;
        }
        config.set(path, None)
    })?;
    let key = printable(&path.join("."));
    print(&if was_set { format!("unset {key}\n") } else { format!("{key} was not set\n") })
}

fn list(path: &Path) -> Result<u8, Stop> {
    // A key under a mistyped name would be shown, so the file must be a good one.
    let mut settings = Settings::default();
    settings.apply_file(path)?;
    let text = file::read(path)?.unwrap_or_default();
    let mut root = file::parse_object(path, &text)?;
    hide(&mut root, false);
    print_masked(&settings, json::to_string(&root).as_bytes())
}

fn hide(value: &mut Node, is_secret: bool) {
    match value {
        Node::Map(entries) => {
            for (name, value) in entries.iter_mut() {
                hide(value, is_secret || SECRET_KEYS.iter().any(|key| same_name(key, name)));
            }
        }
        Node::List(items) => {
            for item in items.iter_mut() {
                hide(item, is_secret);
            }
        }
        _ if is_secret => *value = Node::Text(HIDDEN.into()),
        Node::Text(text) => {
            if let Some((address, _)) = text.split_once('?').filter(|it| it.0.contains("://")) {
                *text = format!("{address}?{HIDDEN}").into();
            }
        }
        _ => {}
    }
}

fn import(home: &Home, files: &[String], force: bool) -> Result<u8, Stop> {
    let mut imported = Imported::default();
    // What comes later wins, and JuCode's file says more.
    if files.is_empty()
        && let Some(home) = user_home()
    {
        for usual in USUAL_FILES.iter().rev() {
            imported.add_file(&home.join(usual))?;
        }
    }
    for name in files {
        match Path::new(name) {
            _ if name == "-" => imported.add_text("standard input".as_ref(), &read_input()?)?,
            path if path.is_dir() => imported.add_file(&path.join("config.json"))?,
            path if path.exists() => imported.add_file(path)?,
            _ => return Err(format!("{name} does not exist").into()),
        }
    }
    if imported.0.is_empty() {
        let usual = format!("~/{}", USUAL_FILES.join(" or ~/"));
        let places = if files.is_empty() { usual } else { files.join(" or ") };
        let advice =
            "name JuCode's or FreeCode's config.json, or pipe in `jan cli models list` with `-`";
        return Err(format!("no provider settings are in {places}; {advice}").into());
    }
    let mut report = String::new();
    edit::update(home, &mut |config| {
        let has_provider = config.has_provider();
        for (path, value) in &imported.0 {
            let path: Vec<_> = path.iter().map(String::as_str).collect();
            gather(config, &path)?;
            let is_choice = path == ["provider"];
            let own = config.get(&path);
            let is_taken = if is_choice { has_provider } else { own.is_some() };
            if own.as_ref() == Some(value) {
                continue;
            } else if is_taken && !force {
                report += &format!("kept your {}; --force replaces it\n", path.join("."));
                continue;
            } else if is_choice {
                config.choose_provider(value.node().str(), value.node().str())?;
            } else {
                config.set(&path, Some(value))?;
            }
            report += &format!("set {}\n", path.join("."));
        }
        Ok(())
    })?;
    print(if report.is_empty() { "nothing new to import\n" } else { &report })
}

fn read_input() -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    match Standard::IN.take(file::MAX_BYTES as u64 + 1).read_to_end(&mut bytes) {
        Ok(count) if count <= file::MAX_BYTES => Ok(bytes),
        Ok(_) => Err("standard input is larger than the limit of 4 MiB".into()),
        Err(error) => Err(format!("cannot read standard input: {error}")),
    }
}
