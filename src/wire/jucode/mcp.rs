//! The `mcp_*` ops, `/mcp`, and the events that show a session's MCP servers.

use super::types::{McpServer, McpTool, Out, SlashCommand};
use super::{Ask, Serve, Then, slash};
use crate::api::{ConfigChange, InternalOp, Op, ServerStatus};
use crate::base::json::{Node, Raw};
use crate::base::text::{clip, one_line};
use crate::config::mcp::Edit;
use crate::wire::Output;
use crate::wire::params::{Filled, Param, params, within};

params! {
    SetServer<'a> {
        /// An entry as in the config's `mcp_servers`, with its `name`.
        server: &'a Node<'a>,
    }
    NamedServer<'a> { name: Filled<'a> }
    ToggleServer<'a> { name: Filled<'a>, enabled: bool }
}

fn change(change: ConfigChange, status: Option<String>) -> Ask {
    (InternalOp::Configure(change).into(), Then::Servers(status))
}

pub fn set(entry: &Node) -> Result<Ask, String> {
    let named = NamedServer::read(entry)
        .map_err(|cause| format!("mcp_set: {}", within("server", &cause)))?;
    Ok(change(
        ConfigChange::Server { name: named.name.0.into(), edit: Edit::Set(Raw::of(entry), true) },
        None,
    ))
}

pub fn remove(name: &str) -> Ask {
    change(ConfigChange::Server { name: name.into(), edit: Edit::Remove }, None)
}

pub fn toggle(name: &str, on: bool) -> Ask {
    let status = format!("MCP server {name} {}", if on { "enabled" } else { "disabled" });
    change(ConfigChange::Server { name: name.into(), edit: Edit::Enable(on) }, Some(status))
}

/// None if the words are not a form of `/mcp`.
pub fn slash(words: &[&str]) -> Option<Ask> {
    Some(match words {
        [] | ["list"] => (Op::Ping, Then::DescribeServers { tools: false, only: None }),
        ["tools", name @ ..] => (
            Op::Ping,
            Then::DescribeServers {
                tools: true,
                only: name.first().map(|it| clip(it, 200).into()),
            },
        ),
        ["reload"] => {
            change(ConfigChange::Reconnect(None), Some("reconnecting the MCP servers".into()))
        }
        ["reload", name] => change(
            ConfigChange::Reconnect(Some((*name).into())),
            Some(format!("reconnecting MCP server {name}")),
        ),
        [verb @ ("enable" | "disable"), name] => toggle(name, *verb == "enable"),
        _ => return None,
    })
}

impl Serve {
    fn servers(&self) -> Vec<ServerStatus> {
        self.mcp.iter().flat_map(|hub| hub.statuses()).collect()
    }

    /// The slash commands, the servers' prompts included.
    pub(super) fn commands(&self) -> Vec<SlashCommand> {
        let prompts = self.mcp.iter().flat_map(|hub| hub.prompts()).map(|prompt| SlashCommand {
            command: format!("/{}", prompt.command),
            marker: Some("MCP"),
            args: prompt.hint(),
            description: prompt.description,
        });
        slash::commands(&self.library).into_iter().chain(prompts).collect()
    }

    pub(super) fn list_servers(&self, out: &mut Output) {
        let all = self.servers();
        let servers = all.iter().map(|ServerStatus { name, transport, state, offers, .. }| {
            let tools = offers
                .tools
                .iter()
                .map(|(name, tool)| McpTool { name, description: &tool.description });
            McpServer {
                name,
                transport: transport.name(),
                state: state.name(),
                tools: tools.collect(),
                error: state.error(),
            }
        });
        self.speaker(out).say(Out::McpServers { servers: servers.collect() });
    }

    pub(super) fn server_changed(&self, status: &ServerStatus, out: &mut Output) {
        self.speaker(out).info(&status.to_string());
        self.list_servers(out);
        self.list_commands(out);
    }

    pub(super) fn describe_servers(&self, tools: bool, only: Option<&str>, out: &mut Output) {
        let mut lines = Vec::new();
        for status in self
            .servers()
            .iter()
            .filter(|it| only.is_none_or(|name| it.name.eq_ignore_ascii_case(name)))
        {
            lines.push(status.to_string());
            let specs = status.offers.tools.iter().filter(|_| tools).map(|(_, tool)| tool);
            lines.extend(
                specs.map(|spec| format!("  {}: {}", spec.name, one_line(&spec.description, 200))),
            );
        }
        match (&lines[..], only) {
            ([], Some(name)) => self.speaker(out).error(&format!("unknown MCP server: {name}")),
            ([], None) => {
                self.speaker(out).info("there is no MCP server; add one with `treadle mcp add`")
            }
            _ => self.speaker(out).info(&lines.join("\n")),
        }
    }
}
