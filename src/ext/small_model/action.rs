//! The first step, which only chooses a kind of action. A tiny model chooses well among narrow tools,
//! and it is offered only those that make sense for the files that the task names.

use super::project::{Named, extension, is_archive};
use crate::agent::context::TurnContext;
use crate::agent::extension::TurnResult;
use crate::agent::model::request::auxiliary_reply;
use crate::base::text::clip;
use crate::journal::views::payloads::{Purpose, Question};
use crate::message::ToolSpec;
use crate::tools::args::{self, ParamKind, required};

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Edit,
    RemoveLine,
    Extract,
    ListArchive,
    Pack,
    Create,
    Rename,
    Copy,
    SaveLines,
    Move,
    Delete,
    SetMode,
    Count,
    Run,
    LookUp,
}

/// Each row has an action, and the name, the description and the parameters of its tool.
#[rustfmt::skip]
const TOOLS: [(Action, &str, &str, &[&str]); 15] = [
    (Action::Edit, "edit_file", "Change, add or fix something in a file: a value, a line or the code", &["path"]),
    (Action::RemoveLine, "remove_line", "Remove a line or an entry from a file", &["path", "text"]),
    (Action::Extract, "extract_archive", "Unpack an archive", &["archive"]),
    (Action::ListArchive, "list_archive", "Show the names of the files in an archive, without unpacking it", &["archive"]),
    (Action::Pack, "create_archive", "Pack files into an archive", &["archive", "source"]),
    (Action::Create, "create_file", "Create a new file", &["path", "content"]),
    (Action::Rename, "rename_file", "Give a file another name", &["path", "new_name"]),
    (Action::Copy, "copy_file", "Copy a file", &["source", "destination"]),
    (Action::SaveLines, "save_lines", "Save the lines that contain some text to a new file", &["text", "path", "new_file"]),
    (Action::Move, "move_files", "Move files into a folder", &["files", "folder"]),
    (Action::Delete, "delete_files", "Delete whole files", &["files"]),
    (Action::SetMode, "set_permissions", "Change the permissions of a file (chmod)", &["path", "mode"]),
    (Action::Count, "count_lines", "Count how many times some text appears in a file", &["text", "path"]),
    (Action::Run, "run_script", "Run a script to find out its output or result", &["path"]),
    (Action::LookUp, "look_up", "Answer a question from the text in a file", &["text"]),
];

/// Says what the files that a task is about are like.
pub struct Material {
    pub has_text: bool,
    pub has_long_text: bool,
    /// One of them has a line that the task names.
    pub has_named_line: bool,
}

/// Returns the program that runs a script.
pub fn interpreter(path: &str) -> Option<&'static str> {
    let programs =
        [("py", "python3"), ("sh", "sh"), ("js", "node"), ("rb", "ruby"), ("pl", "perl")];
    programs.iter().find(|(ending, _)| *ending == extension(path)).map(|(_, program)| *program)
}

impl Action {
    /// Says whether the action ends the turn with an answer.
    pub fn answers(self) -> bool {
        matches!(self, Self::ListArchive | Self::Count | Self::Run | Self::LookUp)
    }

    fn suits(self, named: &Named, material: &Material) -> bool {
        let pool = named.pool();
        let names_a_file = !named.files.is_empty();
        let names_new = !named.new.is_empty();
        let has_files = !names_new && !pool.is_empty();
        let names_new_archive = named.new.iter().any(|name| is_archive(name));
        match self {
            Self::Edit => material.has_text && (names_a_file || !names_new),
            Self::RemoveLine => names_a_file && material.has_named_line,
            Self::Extract | Self::ListArchive => {
                !names_new_archive && pool.iter().any(|it| is_archive(it))
            }
            Self::Pack => names_new_archive,
            Self::Create => !names_new_archive && (pool.is_empty() || (names_new && !names_a_file)),
            Self::Rename => names_new && names_a_file,
            Self::Copy => names_a_file && (names_new || !named.folders.is_empty()),
            Self::SaveLines => names_new && names_a_file && material.has_named_line,
            Self::Move | Self::SetMode => has_files,
            Self::Delete => has_files && !(names_a_file && material.has_named_line),
            Self::Count => has_files && material.has_long_text,
            Self::Run => has_files && pool.iter().any(|it| interpreter(it).is_some()),
            Self::LookUp => has_files && material.has_text,
        }
    }
}

/// Asks the model which action the task needs. Returns it with the model's arguments.
pub fn choose(
    turn: &mut TurnContext,
    task: &str,
    named: &Named,
    material: &Material,
) -> TurnResult<Option<(Action, String)>> {
    let offered: Vec<_> = TOOLS.iter().filter(|row| row.0.suits(named, material)).collect();
    let spec = |(_, name, description, params): &&(_, &str, &str, &[&'static str])| {
        let params: Vec<_> = params.iter().map(|name| required(name, ParamKind::Text)).collect();
        let parameters = args::schema(&params);
        ToolSpec { name: name.to_string(), description: description.to_string(), parameters }
    };
    let listed = if named.all.len() > 20 { named.pool() } else { &named.all };
    let text = format!("Files: {}\n\n{task}", clip(&listed.join(", "), 600));
    let room = if offered.iter().any(|row| row.0 == Action::Create) { 300 } else { 60 };
    for is_random in [false, true] {
        let role = "Do the user's task by calling one tool.";
        let tools = offered.iter().map(spec).collect();
        let question = Question { tools, ..Question::new(role, text.clone(), room, is_random) };
        let Some(reply) = auxiliary_reply(turn, Purpose::Question(question.into()))? else { break };
        if let Some(call) = reply.calls().next()
            && let Some(row) = offered.iter().find(|row| row.1 == call.name)
        {
            return Ok(Some((row.0, call.arguments.clone())));
        }
    }
    Ok(None)
}
