//! `apply_patch`: changes to several files, of which all are made or none.

use super::args::{Args, ParamKind, required};
use super::matching::{Excerpts, fold};
use super::shell::{self, CWD};
use super::write::{overwrite, rewrite};
use super::{CallContext, Job, Tool, file_error};
use crate::base::json::Raw;
use crate::config::paths::expand;
use crate::message::Call;
use crate::workspace::encoding::{Document, Encoding};
use crate::workspace::file_edit::{FileEdit, mode_of};
use crate::workspace::patch::{self, FilePatch, Hunk, Misfit};
use crate::workspace::scope::Scope;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub static TOOL: Tool = Tool {
    name: "apply_patch",
    aliases: &["patch"],
    description: "Change files, all or none, with a unified diff or:\n*** Begin Patch\n*** \
        Update File: PATH\n@@ a line above, if needed\n context\n-old\n+new\n*** Add File: \
        PATH\n+line\n*** Delete File: PATH\n*** End Patch",
    params: &[
        required("patch", ParamKind::Text).or(&["input", "patch_text", "diff"]),
        CWD.unlisted(),
    ],
    looks_only: false,
    prepare: |args, env| {
        let files = files_in(args).map_err(unchanged)?;
        let steps = files.into_iter().map(|file| Step::resolve(file, &env.scope));
        let steps = steps.collect::<Result<Vec<_>, _>>().map_err(unchanged)?;
        let paths = distinct(steps.iter().flat_map(|step| step.from.iter().chain(&step.to)));
        Ok(Job::Edit(paths, Box::new(move |context| plan(steps, context).map_err(unchanged))))
    },
};

/// Parses a call's patch, with each name as seen from the project's folder.
pub(super) fn files_in(args: &Args) -> Result<Vec<FilePatch>, String> {
    let mut files = patch::parse(&args.text("patch"))?;
    let folder = PathBuf::from(args.text("cwd"));
    for name in files.iter_mut().flat_map(|file| file.from.iter_mut().chain(&mut file.to)) {
        *name = folder.join(&*name).to_string_lossy().into();
    }
    Ok(files)
}

/// Returns the call of this tool that a command such as `cd src && apply_patch <<'EOF'` stands for.
/// Some models were trained where that is a program.
pub fn typed_as_command(call: &Call) -> Option<Call> {
    if !call.arguments.contains("apply_patch") || !shell::TOOL.answers_to(&call.name) {
        return None;
    }
    let args = shell::TOOL.parse(&call.arguments).ok()?;
    let command = args.text("command");
    let mut command = command.trim();
    let mut folder = PathBuf::from(args.text("cwd"));
    if let Some((name, rest)) = command.strip_prefix("cd ").and_then(|it| it.split_once("&&")) {
        folder.push(name.trim().trim_matches(['"', '\'']));
        command = rest.trim_start();
    }
    let operand = command.strip_prefix("apply_patch")?.trim_start();
    let patch = match operand.strip_prefix("<<") {
        Some(document) => {
            let (mark, body) = document.split_once('\n')?;
            let mark = mark.trim_matches(['-', ' ', '"', '\'']);
            let body = body.strip_suffix(mark)?.strip_suffix('\n')?;
            body.lines().all(|line| line != mark).then_some(body)?
        }
        None => operand.strip_prefix('\'')?.strip_suffix('\'').filter(|it| !it.contains('\''))?,
    };
    let arguments = Raw::object(|arguments| {
        arguments.put("patch", &format!("{patch}\n")).put("cwd", &folder.to_string_lossy());
    });
    Some(Call { name: TOOL.name.into(), arguments: arguments.text().into(), ..call.clone() })
}

/// Says whether a model was trained on this tool, and so does worse with `edit`.
pub fn suits(model_id: &str) -> bool {
    let id = model_id.to_ascii_lowercase();
    ["gpt-4.1", "gpt-5", "gpt-6", "gpt-oss", "codex"].iter().any(|family| id.contains(family))
        || id.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| matches!(word, "o3" | "o4"))
}

/// Returns the paths that a patch names, for display.
pub fn subject(args: &Args) -> String {
    let files = files_in(args).unwrap_or_default();
    distinct(files.iter().flat_map(|file| file.from.iter().chain(&file.to))).join(", ")
}

fn distinct<'a, T: Clone + PartialEq + 'a>(items: impl Iterator<Item = &'a T>) -> Vec<T> {
    let mut seen = Vec::new();
    for item in items {
        if !seen.contains(item) {
            seen.push(item.clone());
        }
    }
    seen
}

fn unchanged(cause: String) -> String {
    format!("Nothing changed: {cause}")
}

/// A step is one file's part of the patch, with real paths.
struct Step {
    from: Option<PathBuf>,
    to: Option<PathBuf>,
    file: FilePatch,
}

impl Step {
    fn resolve(file: FilePatch, scope: &Scope) -> Result<Self, String> {
        let real = |name: &Option<String>| name.as_ref().map(|it| scope.writable(it)).transpose();
        if let Some(name) = &file.from
            && file.from != file.to
            && scope.project.join(expand(name)).is_symlink()
        {
            return Err(format!(
                "{name} is a symbolic link, and the patch would remove what it leads to. Use a \
                 shell command."
            ));
        }
        Ok(Self { from: real(&file.from)?, to: real(&file.to)?, file })
    }
}

fn plan(steps: Vec<Step>, context: &CallContext) -> Result<Vec<FileEdit>, String> {
    let mut planned = Planned { changes: Vec::new(), context };
    for Step { from, to, mut file } in steps {
        match (from, to) {
            (Some(from), to) => planned.change(&from, to.as_deref(), &mut file.hunks)?,
            (None, Some(to)) => planned.add(&to, &file)?,
            (None, None) => return Err("a file cannot be both new and deleted.".into()),
        }
    }
    let (mut changes, removals): (Vec<_>, Vec<_>) = (planned.changes.into_iter())
        .filter(|change| change.before != change.after)
        .partition(|change| change.after.is_some());
    // Removals come last, so that a crash during a move leaves both files and not neither.
    changes.extend(removals);
    if changes.is_empty() {
        return Err("the patch leaves every file as it is. Start lines to remove with `-`, and \
            lines to add with `+`."
            .into());
    }
    Ok(changes)
}

/// Holds the files as the steps so far leave them, so that a patch may name one twice.
struct Planned<'a> {
    changes: Vec<FileEdit>,
    context: &'a CallContext,
}

impl Planned<'_> {
    fn file(&mut self, path: &Path) -> Result<&mut FileEdit, String> {
        let known = self.changes.iter().position(|change| change.path == path);
        let at = known.unwrap_or(self.changes.len());
        if known.is_none() {
            let before = self.context.current(path)?;
            self.changes.push(FileEdit {
                path: path.into(),
                shown: self.context.scope.show(path),
                after: before.clone(),
                before,
                ..FileEdit::default()
            });
        }
        Ok(&mut self.changes[at])
    }

    /// Adds a file. If one exists there, it is replaced as `write` would replace it.
    fn add(&mut self, path: &Path, patch: &FilePatch) -> Result<(), String> {
        let lines = patch.hunks.iter().flat_map(|hunk| &hunk.lines);
        let content: String = lines.map(|(_, line)| line.as_str()).collect();
        let context = self.context;
        let file = self.file(path)?;
        *file = overwrite(path.into(), file.before.take(), &content, context)?;
        file.mode = patch.executable.then_some(0o755);
        Ok(())
    }

    fn change(&mut self, from: &Path, to: Option<&Path>, hunks: &mut [Hunk]) -> Result<(), String> {
        let context = self.context;
        let source = self.file(from)?;
        let starts_empty =
            matches!(hunks, [only] if only.stated == Some(0) && only.old().count() == 0);
        let bytes = source.after.take().or(starts_empty.then(Vec::new));
        let missing = || file_error::explain(&context.scope, from, &ErrorKind::NotFound.into());
        let mut bytes = bytes.ok_or_else(missing)?;
        let shown = &source.shown;
        if !hunks.is_empty() {
            let old = Document::decode(&bytes)
                .ok_or_else(|| format!("{shown} is a binary file, which a patch cannot change."))?;
            let text = patched(&old, hunks, shown, context)?;
            if to.is_none() && !text.is_empty() {
                return Err(format!(
                    "{shown} has more lines than the patch removes. To delete it whatever it \
                     holds, give `*** Delete File: {shown}` alone."
                ));
            }
            bytes = rewrite(from.into(), None, &old, &text, context)?.after.unwrap_or_default();
        }
        let Some(to) = to else {
            source.overwrites |= hunks.is_empty();
            return Ok(());
        };
        let mode = source.mode.or(mode_of(from));
        let target = self.file(to)?;
        if target.after.is_some() {
            let shown = &target.shown;
            return Err(format!("{shown} exists. To move a file over it, delete it first."));
        }
        target.after = Some(bytes);
        target.mode = mode;
        Ok(())
    }
}

fn patched(
    old: &Document,
    hunks: &mut [Hunk],
    shown: &str,
    context: &CallContext,
) -> Result<String, String> {
    for (_, line) in hunks.iter_mut().flat_map(|hunk| &mut hunk.lines) {
        // Git shows a file's mark as part of its first line.
        let unmarked = match line.strip_prefix('\u{FEFF}') {
            Some(rest) if old.encoding != Encoding::Utf8 => rest,
            _ => line,
        };
        *line = old.encoding.hold(unmarked).into();
    }
    patch::apply(&old.text, hunks, fold).map_err(|(index, misfit)| {
        let hunk = &hunks[index];
        let excerpts = Excerpts::of(&old.text, &context.secrets);
        let wanted: String = hunk.old().collect();
        let cause = match (misfit, context.secrets.marker_added("", &wanted)) {
            (Misfit::Overlaps, _) => {
                "removes a line that an earlier hunk removes. Join them.".into()
            }
            (Misfit::Several(places), _) => format!(
                "matches in more than one place. Add unchanged lines, or put a line from above \
                 it after @@. The places:{}",
                excerpts.places(&places)
            ),
            // Quoting the file would show the very text that was not found.
            (Misfit::Absent, Some(marker)) => format!(
                "cannot match: {marker} stands for a value hidden from you. Leave that line out."
            ),
            (Misfit::Absent, None) if wanted.is_empty() => format!(
                "has no unchanged lines, and its @@ line was not found. {}",
                excerpts.near(&hunk.anchors.join("\n"))
            ),
            (Misfit::Absent, None) => format!(
                "was not found. Its unchanged and `-` lines must be the file's own, with none \
                 left out and no NUMBER| prefixes. {}",
                excerpts.near(&wanted)
            ),
        };
        format!("hunk {} of {shown} {cause}", index + 1)
    })
}
