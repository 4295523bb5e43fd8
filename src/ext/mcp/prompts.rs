//! Offers a server's prompts as slash commands.

use super::connection::McpRequest;
use super::server::McpServer;
use crate::api::{McpPrompt, content_blocks};
use crate::base::cancel::Cancel;
use crate::base::json::{Node, Raw};
use crate::base::text::one_line;
use crate::message::{Part, text_of};

const MAX_TEXT_BYTES: usize = 256 << 10;

impl McpPrompt {
    pub(super) fn new(peer: &McpServer, command: String, entry: &Node) -> Self {
        let argument = |it: &Node| (it["name"].str().into(), it["required"].flag() == Some(true));
        let description = peer.masked(entry["description"].or(&entry["title"]).str().into());
        Self {
            command,
            description: one_line(&description, 300),
            name: entry["name"].str().into(),
            arguments: entry["arguments"].items().iter().map(argument).collect(),
        }
    }

    /// Parses a command's arguments. Each word is `name=value`, or else fills the next argument
    /// that has no value. Quotes hold words together, and the last argument takes all that is left.
    fn values<'a>(&self, mut rest: &'a str) -> Result<Vec<Option<&'a str>>, String> {
        let usage = || format!("usage: /{} {}", self.command, self.hint()).trim_end().to_owned();
        let mut values = vec![None; self.arguments.len()];
        while !rest.trim().is_empty() {
            rest = rest.trim();
            let by_name = rest.split_once('=').and_then(|(name, after)| {
                Some((self.arguments.iter().position(|it| it.0 == name)?, after))
            });
            let (at, text) = by_name
                .or_else(|| Some((values.iter().position(Option::is_none)?, rest)))
                .ok_or_else(usage)?;
            let is_last =
                values.iter().enumerate().all(|(other, value)| other == at || value.is_some());
            let quoted = ['"', '\'']
                .into_iter()
                .find_map(|quote| text.strip_prefix(quote)?.split_once(quote));
            let (value, after) = match quoted {
                Some((value, after)) if !is_last || after.is_empty() => (value, after),
                _ if is_last => (text, ""),
                _ => text.split_once(char::is_whitespace).unwrap_or((text, "")),
            };
            (values[at], rest) = (Some(value), after);
        }
        let is_missing =
            |(argument, value): (&(String, bool), &Option<_>)| argument.1 && value.is_none();
        if self.arguments.iter().zip(&values).any(is_missing) { Err(usage()) } else { Ok(values) }
    }

    pub(super) fn get(
        &self,
        peer: &McpServer,
        words: &str,
        cancel: &Cancel,
    ) -> Result<Vec<Part>, String> {
        let values = self.values(words)?;
        let params = Raw::object(|params| {
            let mut given = params.put("name", &self.name).object("arguments");
            for ((name, _), value) in self.arguments.iter().zip(values) {
                given.put_some(name, value);
            }
        });
        let result = peer.request(McpRequest::new("prompts/get", &params, cancel))?;
        let mut parts = Vec::new();
        let result = result.node();
        let messages = result["messages"].items();
        // The messages are merged into one user message, so a dialogue must say who speaks.
        let is_dialogue = messages.iter().any(|message| message["role"].str() == "assistant");
        for message in messages {
            if is_dialogue {
                parts.push(Part::Text(format!("[{}]", one_line(message["role"].str(), 20))));
            }
            for block in message["content"].items() {
                content_blocks::add(block, &mut parts);
            }
        }
        let text = text_of(&parts);
        parts.retain(|part| part.media().is_some());
        if !text.trim().is_empty() {
            parts.insert(0, Part::Text(text));
        }
        match parts.first() {
            None => Err(format!("the prompt /{} is empty", self.command)),
            Some(Part::Text(text)) if text.len() > MAX_TEXT_BYTES => {
                Err(format!("the prompt /{} is larger than the limit of 256 KiB", self.command))
            }
            Some(_) => Ok(parts),
        }
    }
}
