//! `treadle plugin`: skills, commands, hooks and MCP servers from git repositories.

use crate::base::cancel::Cancel;
use crate::base::json::{self, Object};
use crate::cli::flags::{Args, Keys, PROJECT, flag};
use crate::cli::output::{print, print_json};
use crate::cli::stop::Stop;
use crate::cli::subcommand::Subcommand;
use crate::config::plugins::Plugin;
use crate::ext::plugins::Plugins;

const ACTIONS: [&str; 8] =
    ["list", "search", "install", "update", "remove", "uninstall", "enable", "disable"];

pub static COMMAND: Subcommand = Subcommand {
    name: "plugin",
    operands: "list | search [WORD...] | install SOURCE | update|remove|enable|disable NAME",
    about: "Manage plugins. A SOURCE is a git URL or a name in a marketplace",
    flags: &[&[
        PROJECT,
        flag("global", "", "For every project, not just this one"),
        flag("marketplace", "URL", "Another index of plugins; repeatable").sets("marketplaces", ""),
    ]],
    settings: Keys::None,
    run,
};

fn run(args: &Args) -> Result<u8, Stop> {
    let (action, words) = args.action(&ACTIONS)?;
    let global = args.has("global");
    let store = Plugins { settings: &args.settings()?, cancel: &Cancel::default() };
    match (action, words) {
        ("list", []) => print_json(&json::list(|rows| {
            let shown = store.list().into_iter().filter(|plugin| plugin.global || !global);
            for plugin in shown {
                describe(&mut rows.object(), &plugin);
            }
        })),
        ("search", words) => {
            let offers = store.search(&words.join(" "))?;
            let installed = store.list();
            print_json(&json::list(|rows| {
                for (marketplace, entry) in offers {
                    let entry = entry.node();
                    let name = entry["name"].str();
                    let is_here = installed.iter().any(|it| it.name.eq_ignore_ascii_case(name));
                    let mut row = rows.object();
                    row.put("name", name).put("description", entry["description"].str());
                    row.put("marketplace", &marketplace).put("installed", &is_here);
                }
            }))
        }
        (_, [what]) if action != "list" => match store.change(action, what, global)? {
            (_, line) if matches!(action, "remove" | "uninstall") => print(&(line + "\n")),
            (plugin, _) => print_json(&json::object(|entry| describe(entry, &plugin))),
        },
        _ => Err(COMMAND.misused()),
    }
}

fn describe(entry: &mut Object, plugin: &Plugin) {
    entry.put("name", &plugin.name).put("global", &plugin.global);
    entry.put("path", &plugin.root().to_string_lossy());
    entry.put_some("error", plugin.record.as_ref().err());
    let hooks: Vec<_> = plugin.hooks().iter().flatten().map(ToString::to_string).collect();
    for (key, value) in plugin.node().entries() {
        match &**key {
            "hooks" => entry.put(key, &hooks),
            "mcpServers" => entry.put(key, &plugin.servers().node()),
            _ => entry.put(key, value),
        };
    }
}
