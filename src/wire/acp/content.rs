//! A prompt's blocks as one message. They are MCP's blocks, and no link in them is fetched.

use crate::api::content_blocks::add;
use crate::api::{Input, Profile, Task};
use crate::base::json::Node;
use crate::base::text::{one_line, percent_decode};
use crate::message::{Part, text_of};
use crate::wire::params::{BadParam, field};

pub fn input(blocks: &[&Node], profile: &Profile) -> Result<Input, String> {
    let mut input = Input::default();
    let mut typed = String::new();
    for (at, block) in blocks.iter().enumerate() {
        take(block, &mut input, &mut typed)
            .map_err(|cause| cause.within(&format!("prompt[{at}]")))?;
    }
    let word = typed.split_whitespace().next().unwrap_or_default();
    match word.strip_prefix('/') {
        Some("compact") => {
            return Ok(Input::text(typed.trim_start()[word.len()..].trim()).doing(Task::Compact));
        }
        // Its embedded context follows its arguments. `/tmp is full` is a message.
        Some(name) if profile.can_invoke(name) => input.task = Task::Invocation,
        _ if input.message.parts.iter().any(|part| part.media().is_none()) => {
            input.message.typed = Some(typed.clone())
        }
        _ => {}
    }
    if !word.is_empty() {
        input.message.parts.insert(0, Part::Text(typed.trim_start().into()));
    }
    Ok(input)
}

/// Editors cut a sentence at each mention, so the text is joined again, and context goes after it.
fn take(block: &Node, input: &mut Input, typed: &mut String) -> Result<(), BadParam> {
    let text = |of: &Node, key| field::<&str>(of, key).map(String::from);
    let parts = &mut input.message.parts;
    let uri = match block["type"].str() {
        "text" => return text(block, "text").map(|text| *typed += &text),
        "image" => {
            add(block, parts);
            let left_out = parts.pop_if(|part| part.media().is_none());
            return left_out.map_or(Ok(()), |why| {
                Err(format!("must be an image that a model takes {}", text_of(&[why])).into())
            });
        }
        "resource" => {
            add(block, parts);
            text(&block["resource"], "uri").map_err(|cause| cause.within("resource"))?
        }
        "resource_link" => {
            let uri = text(block, "uri")?;
            input.message.files.extend(path_of(&uri));
            uri
        }
        _ => return Err("must have the type text, image, resource or resource_link".into()),
    };
    let (address, lines) = uri.split_at(uri.find('#').unwrap_or(uri.len()));
    let name = path_of(address).unwrap_or_else(|| address.into());
    let gap = if typed.is_empty() || typed.ends_with(char::is_whitespace) { "" } else { " " };
    *typed += &format!("{gap}[@{}]", one_line(&(name + lines), 2000));
    Ok(())
}

fn path_of(uri: &str) -> Option<String> {
    let rest = uri.strip_prefix("file://")?;
    let path = rest.strip_prefix("localhost").unwrap_or(rest).split(['#', '?']).next()?;
    path.starts_with('/').then(|| percent_decode(path))
}
