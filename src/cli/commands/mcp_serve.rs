//! `treadle mcp serve`: Treadle's own tools for another agent. The flags alone decide what it may
//! do; no setting widens that.

use crate::api::Open;
use crate::cli::flags::{Args, Keys, PROJECT, flag};
use crate::cli::stop::Stop;
use crate::cli::subcommand::Subcommand;
use crate::config::keys::{count, one_of};
use crate::config::paths::{expand, folder};
use crate::config::{Mode, Sandbox, env};
use crate::wire::mcp::{McpServer, http};
use crate::wire::transport::http::Server;
use crate::wire::transport::stdio;

/// Each tool stands beside the flag that it needs.
const TOOLS: [(&str, &str); 7] = [
    ("read", ""),
    ("ls", ""),
    ("find", ""),
    ("grep", ""),
    ("write", "allow-write"),
    ("edit", "allow-write"),
    ("shell", "allow-exec"),
];

pub static COMMAND: Subcommand = Subcommand {
    name: "mcp serve",
    operands: "",
    about: "Offer read, ls, find and grep on a project over MCP",
    flags: &[&[
        PROJECT,
        flag("allow-write", "", "Also offer write and edit"),
        flag(
            "allow-exec",
            "",
            "Also offer shell, in the sandbox; it writes only with --allow-write",
        ),
        flag("tool", "NAME", "Offer only this one of those; repeatable"),
        flag("transport", "NAME", "stdio, or http on loopback [stdio]"),
        flag("port", "PORT", "For http [any that is free]"),
        flag("token", "TOKEN", "For http; or TREADLE_MCP_TOKEN [made up, and printed]"),
    ]],
    settings: Keys::Only(&["add_dirs", "deny", "sandbox_network", "allow_net", "trust", "bare"]),
    run,
};

fn run(args: &Args) -> Result<u8, Stop> {
    let is_http =
        args.value("transport", |name| one_of(name.str(), &[("stdio", false), ("http", true)]))?;
    let port = args.value("port", count)?;
    let token = args.text("token");
    let options = args.serve_options().lingering(2);
    let mcp = McpServer::new(open(args)?);
    if is_http != Some(true) {
        if port.is_some() || token.is_some() {
            return Err(Stop::BadArguments("--port and --token need --transport http".into()));
        }
        return Ok(options.serve(mcp)?);
    }
    let token = token.or_else(|| env("TREADLE_MCP_TOKEN"));
    let is_word = |it: &str| !it.is_empty() && it.bytes().all(|byte| byte.is_ascii_graphic());
    if !token.as_deref().is_none_or(is_word) {
        return Err(Stop::BadArguments("the token must be one word of printable ASCII".into()));
    }
    let mut server = Server::bind(&port.unwrap_or(0).to_string())?;
    let is_made_up = token.is_none();
    server.token = token.unwrap_or(server.token);
    Ok(stdio::serve_with(None, Some(http::listen(mcp, server, is_made_up)), &options)?)
}

fn open(args: &Args) -> Result<Open, Stop> {
    let only = args.texts("tool");
    let allowed =
        || TOOLS.into_iter().filter(|(_, flag)| flag.is_empty() || args.has(flag)).map(|row| row.0);
    if let Some(name) = only.iter().find(|name| !allowed().any(|it| it == *name)) {
        let advice = match TOOLS.iter().find(|row| row.0 == name) {
            Some((_, flag)) => format!("it needs --{flag}"),
            None => format!("choose from {}", TOOLS.map(|row| row.0).join(", ")),
        };
        return Err(Stop::BadArguments(format!("--tool {name}: {advice}")));
    }
    let tools: Vec<_> =
        allowed().filter(|name| only.is_empty() || only.iter().any(|it| it == name)).collect();
    let writes = args.has("allow-write");
    let runs = tools.contains(&"shell");
    // Nobody can be asked, so whatever this mode asks about is refused.
    let mode = if writes || runs { Mode::AutoEdit } else { Mode::Manual };
    let sandbox = if writes { Sandbox::WorkspaceWrite } else { Sandbox::ReadOnly };
    let settings = args.settings()?;
    let sandbox =
        if settings.sandbox().is_strict() { sandbox.and(Sandbox::Strict) } else { sandbox };
    let mut changes = vec![
        ("tools", tools.join(",")),
        ("approval_mode", mode.name().into()),
        ("allow_escalation", "false".into()),
        ("ephemeral", "false".into()),
    ];
    if runs {
        changes.push(("sandbox", sandbox.name().into()));
    }
    let mut settings = settings.read_again(&settings.project, &changes)?;
    let given: Vec<_> =
        args.setting_values("add_dirs").flat_map(|it| folder(&expand(it.trim()))).collect();
    settings.add_dirs.retain(|it| given.contains(it));
    Ok(Open::new(settings))
}
