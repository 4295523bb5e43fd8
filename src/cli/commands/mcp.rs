//! `treadle mcp`: list the MCP servers, and change those in the user's config. Only `--connect`
//! starts one.

use crate::api::ServerStatus;
use crate::base::cancel::Cancel;
use crate::base::json::{self, Object, Raw};
use crate::base::text::printable;
use crate::cli::flags::{Args, Keys, PROJECT, flag};
use crate::cli::output::{HIDDEN, print, print_json, print_masked, tell};
use crate::cli::stop::Stop;
use crate::cli::subcommand::Subcommand;
use crate::config::Settings;
use crate::config::mcp::{Edit, Server, Transport};
use crate::ext::mcp::McpClients;
use crate::gate::Gate;
use std::sync::Arc;

pub static COMMAND: Subcommand = Subcommand {
    name: "mcp",
    operands: "list | get|remove|enable|disable NAME | add NAME [URL | -- COMMAND...]",
    about: "List and set up the MCP servers whose tools the model gets",
    flags: &[&[
        PROJECT,
        flag("trust", "", "Include the project's own servers").sets("trust", "true"),
        flag("connect", "", "list, get: try each enabled server; exit 1 if one fails"),
        flag("show-secrets", "", "list, get: show the values of headers and variables"),
        flag("type", "TYPE", "add: stdio, http or sse [stdio, or http with a URL]"),
        flag("transport", "TYPE", "add: the same as --type"),
        flag("command", "PROGRAM", "add: what a stdio server runs"),
        flag("arg", "TEXT", "add: an argument for it; repeatable"),
        flag("env", "NAME=VALUE", "add: a variable for it; repeatable").short('e'),
        flag("url", "URL", "add: where an http or sse server is"),
        flag("header", "NAME=VALUE", "add: a header for it; repeatable").short('H'),
        flag("timeout", "SECONDS", "add: for connecting, and for a call [60]"),
        flag("active", "", "add: enable it at once"),
    ]],
    settings: Keys::None,
    run,
};

fn run(args: &Args) -> Result<u8, Stop> {
    let (action, words) = args.action(&["list", "get", "add", "remove", "enable", "disable"])?;
    let settings = Arc::new(args.settings()?);
    let (name, edit) = match (action, words) {
        ("list", []) => return show(&settings, None, args),
        ("get", [name]) => return show(&settings, Some(settings.mcp_server(name)?), args),
        ("add", [name, rest @ ..]) => (name, Edit::Set(entry(args, rest)?, false)),
        ("remove", [name]) => (name, Edit::Remove),
        ("enable" | "disable", [name]) => (name, Edit::Enable(action == "enable")),
        _ => return Err(COMMAND.misused()),
    };
    settings.edit_server(name, &edit)?;
    let is_off = action == "add" && !args.settings()?.mcp_server(name)?.is_enabled();
    let advice = format!("; turn it on with `treadle mcp enable {name}`");
    let hint = if is_off { advice.as_str() } else { "" };
    print(&printable(&format!("{}ed MCP server {name}{hint}\n", action.trim_end_matches('e'))))
}

/// Builds a server's entry from the flags. `rest` is a URL, or a command and its arguments.
fn entry(args: &Args, rest: &[String]) -> Result<Raw, Stop> {
    let mut command = args.text("command");
    let mut url = args.text("url");
    let mut rest = rest.iter();
    if command.is_none() && url.is_none() {
        match rest.next().cloned() {
            Some(first) if first.contains("://") => url = Some(first),
            first => command = first,
        }
    }
    let words = [args.texts("arg"), rest.cloned().collect()].concat();
    let mut is_whole = true;
    if command.is_some() == url.is_some() || (url.is_some() && !words.is_empty()) {
        return Err(Stop::BadArguments("give either --command and its arguments, or --url".into()));
    }
    let entry = Raw::object(|entry| {
        entry.put_some("type", args.text("type").or(args.text("transport")));
        entry.put_some("command", command).put_some("url", url);
        entry.put_some("args", Some(&words).filter(|it| !it.is_empty()));
        for (key, flag) in [("env", "env"), ("headers", "header")] {
            if !args.has(flag) {
                continue;
            }
            let mut object = entry.object(key);
            for pair in args.texts(flag) {
                match pair.split_once(['=', if flag == "header" { ':' } else { '=' }]) {
                    Some((name, value)) => _ = object.put(name.trim(), value),
                    None => is_whole = false,
                }
            }
        }
        entry.put_some("timeout_seconds", args.text("timeout"));
        entry.put_some("enabled", args.has("active").then_some(true));
    });
    if !is_whole {
        return Err(Stop::BadArguments("--env and --header take NAME=VALUE".into()));
    }
    crate::config::edit::check(&["mcp_servers", "add"], &entry)
        .map_err(|cause| Stop::BadArguments(cause.replacen("mcp_servers: ", "", 1)))?;
    Ok(entry)
}

fn show(settings: &Arc<Settings>, only: Option<&Server>, args: &Args) -> Result<u8, Stop> {
    let reveals = args.has("show-secrets");
    let servers: Vec<_> =
        settings.mcp_servers().filter(|it| only.is_none_or(|only| only == *it)).collect();
    let clients = McpClients::new(Arc::new(|_, _| {}));
    if args.has("connect") {
        clients.configure(settings, &|| Gate::without_session(settings), &|server| {
            servers.contains(&server)
        });
        clients.start();
        let _ = clients.settle(&Cancel::default());
    }
    let statuses = clients.list.statuses();
    clients.close(None);
    let fill = |entry: &mut Object, server: &Server| {
        describe(entry, server, reveals);
        for it in statuses.iter().filter(|it| it.name == server.name) {
            add_status(entry, it);
        }
    };
    let document = match only {
        Some(server) => json::object(|entry| fill(entry, server)),
        None => json::list(|rows| {
            for server in &servers {
                fill(&mut rows.object(), server);
            }
        }),
    };
    for warning in &settings.warnings {
        tell(&format!("treadle: {warning}\n"));
    }
    if reveals { print_json(&document) } else { print_masked(settings, &document) }?;
    Ok(statuses.iter().any(|it| it.state.error().is_some()).into())
}

pub(super) fn describe(entry: &mut Object, server: &Server, reveals: bool) {
    entry.put("name", &server.name).put("type", server.transport.name());
    entry.put("active", &server.is_enabled()).put("source", &server.source);
    let target = if reveals { Some(&server.target) } else { server.shown.first() };
    let (key, pairs) = if server.transport == Transport::Stdio {
        let args = if reveals { &server.args } else { server.shown.get(1..).unwrap_or_default() };
        entry.put("command", &target).put("args", args);
        ("env", &server.env)
    } else {
        entry.put("url", &target);
        ("headers", &server.headers)
    };
    let mut object = entry.object(key);
    for (name, value) in pairs.iter() {
        object.put(name, if reveals { value.as_str() } else { HIDDEN });
    }
    drop(object);
    entry.put("timeout_seconds", &server.timeout.as_secs());
    entry.put_some("fault", server.fault.as_ref());
}

fn add_status(entry: &mut Object, ServerStatus { state, offers, .. }: &ServerStatus) {
    entry.put("state", state.name()).put_some("error", state.error());
    entry.put_some("revision", Some(offers.revision).filter(|it| !it.is_empty()));
    entry.put("tools", &offers.tools.iter().map(|(_, tool)| &*tool.name).collect::<Vec<_>>());
    entry.put("prompts", &offers.prompts.iter().map(|it| &*it.command).collect::<Vec<_>>());
    entry.put("warnings", &offers.warnings);
}
