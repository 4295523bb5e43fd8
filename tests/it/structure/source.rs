//! Reads `src/` as an auditor would: its files without their tests, and what each refers to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Holds the text of each file by its path below `src/`.
pub struct Source(pub BTreeMap<String, String>);

/// Holds, for each node, the nodes that it refers to.
pub type Graph = BTreeMap<String, BTreeSet<String>>;

impl Source {
    pub fn read() -> Self {
        let mut source = Self(BTreeMap::new());
        source.add_module("lib.rs");
        source.add_module("main.rs");
        source.add_module("bin/treadle-core.rs");
        source
    }

    /// Adds a file and the modules that it declares, except what only tests compile.
    fn add_module(&mut self, file: &str) {
        let whole = std::fs::read_to_string(Path::new(ROOT).join("src").join(file)).unwrap();
        let text = without_tests(&whole);
        let folder =
            file.rsplit_once('/').map_or(String::new(), |(folder, _)| format!("{folder}/"));
        let mut has_other_path = false;
        for line in text.lines() {
            let declared = line.split_once("mod ").and_then(|(_, rest)| rest.strip_suffix(';'));
            let other_path = line.split_once("path = \"").and_then(|(_, it)| it.split_once('"'));
            if let Some((name, _)) = other_path.filter(|_| line.starts_with("#[")) {
                self.add_module(&format!("{folder}{name}").replace("bin/../", ""));
                has_other_path = line.starts_with("#[path");
            } else if std::mem::take(&mut has_other_path) {
                continue;
            } else if let Some(name) = declared.filter(|_| !line.starts_with([' ', '/'])) {
                let is_folder = Path::new(ROOT).join("src").join(&folder).join(name).is_dir();
                self.add_module(&format!(
                    "{folder}{name}{}",
                    if is_folder { "/mod.rs" } else { ".rs" }
                ));
            }
        }
        self.0.insert(file.into(), text);
    }

    pub fn lines(&self, file: &str) -> usize {
        self.0[file].trim_end().lines().count()
    }

    /// Returns a file without its comments.
    pub fn code(&self, file: &str) -> String {
        let lines = self.0[file].lines().filter(|line| !line.trim_start().starts_with("//"));
        lines.collect::<Vec<_>>().join("\n")
    }

    /// Returns every path into the crate that a file spells, in full and without `crate::`.
    pub fn paths(&self, file: &str) -> BTreeSet<String> {
        self.paths_in(file, &self.code(file))
    }

    fn paths_in(&self, file: &str, code: &str) -> BTreeSet<String> {
        let module = module_of(file);
        let mut found = BTreeSet::new();
        let mut rest = code;
        while let Some(start) = rest.find(is_in_name) {
            // A visibility names a module without using it.
            if let Some(visibility) = rest[start..].strip_prefix("pub(in ") {
                rest = visibility.trim_start_matches(|c| c != ')');
                continue;
            }
            let mut spelled = Vec::new();
            rest = expand("", &rest[start..], &mut spelled);
            for path in spelled.iter().filter(|path| path.contains("::")) {
                let mut base = module.clone();
                let mut names = path.split("::").filter(|name| *name != "self").peekable();
                let first = *names.peek().unwrap_or(&"");
                if names.next_if_eq(&"crate").is_some() {
                    base.clear();
                }
                while names.next_if_eq(&"super").is_some() {
                    base.pop();
                }
                let is_child = self.file_of(&[&module[..], &[first]].concat()).is_some();
                if ["crate", "super"].contains(&first) || is_child {
                    found.insert(base.into_iter().chain(names).collect::<Vec<_>>().join("::"));
                }
            }
        }
        found
    }

    fn file_of(&self, module: &[&str]) -> Option<&String> {
        let stem = module.join("/");
        let names = [format!("{stem}.rs"), format!("{stem}/mod.rs")];
        names.iter().find_map(|name| Some(self.0.get_key_value(name)?.0))
    }

    /// Returns the file that defines what a path names, through any `pub use`.
    fn definer(&self, path: &str) -> Option<&String> {
        let names: Vec<_> = path.split("::").collect();
        let depth = (1..=names.len()).rfind(|depth| self.file_of(&names[..*depth]).is_some())?;
        let file = self.file_of(&names[..depth])?;
        let exported = self.paths_in(file, &split_exports(&self.code(file)).0);
        let is_item = |export: &&String| export.rsplit("::").next() == names.get(depth).copied();
        exported.iter().find(is_item).map_or(Some(file), |export| self.definer(export))
    }

    /// Returns the files that each file uses. Passing a name on with `pub use` is no use.
    pub fn imports(&self) -> Graph {
        let mut graph = Graph::new();
        for file in self.0.keys() {
            let paths = self.paths_in(file, &split_exports(&self.code(file)).1);
            let used = paths.iter().filter_map(|path| self.definer(path));
            graph.insert(file.clone(), used.filter(|used| *used != file).cloned().collect());
        }
        graph
    }
}

/// Drops each top-level item that is marked `#[cfg(test)]` or `#[test]`.
fn without_tests(text: &str) -> String {
    let mut kept = String::new();
    let mut is_in_test = false;
    for line in text.lines() {
        if line == "#[cfg(test)]" || line == "#[test]" {
            is_in_test = true;
        } else if !is_in_test {
            kept = kept + line + "\n";
        } else if !line.starts_with([' ', '#', '/']) && line.ends_with([';', '}']) {
            is_in_test = false;
        }
    }
    kept
}

/// Splits code into its `pub use` items and the rest.
fn split_exports(code: &str) -> (String, String) {
    let mut parts = (String::new(), String::new());
    let mut is_export = false;
    for line in code.lines() {
        is_export |= line.starts_with("pub") && line.split(' ').nth(1) == Some("use");
        let part = if is_export { &mut parts.0 } else { &mut parts.1 };
        *part += &format!("{line}\n");
        is_export &= !line.ends_with(';');
    }
    parts
}

fn module_of(file: &str) -> Vec<&str> {
    file.trim_end_matches(".rs").split('/').filter(|name| !["mod", "lib"].contains(name)).collect()
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Reads one path or tree such as `a::{b, c::d}` into `paths`, and returns what follows it.
fn expand<'a>(prefix: &str, text: &'a str, paths: &mut Vec<String>) -> &'a str {
    if let Some(mut rest) = text.strip_prefix('{') {
        while let Some(start) = rest.find(|c| is_in_name(c) || c == '}') {
            if let Some(after) = rest[start..].strip_prefix('}') {
                return after;
            }
            rest = expand(prefix, &rest[start..], paths);
            if let Some(alias) = rest.strip_prefix(" as ") {
                rest = alias.trim_start_matches(is_in_name);
            }
        }
        return "";
    }
    let (name, rest) = text.split_at(text.find(|c| !is_in_name(c)).unwrap_or(text.len()));
    match rest.strip_prefix("::") {
        Some(rest) => expand(&format!("{prefix}{name}::"), rest, paths),
        None => {
            paths.push(format!("{prefix}{name}"));
            rest
        }
    }
}

/// Returns each largest group of nodes that all reach one another.
pub fn circles(graph: &Graph) -> BTreeSet<Vec<&String>> {
    let mut reach = BTreeMap::new();
    for start in graph.keys() {
        let mut seen = BTreeSet::new();
        let mut open = vec![start];
        while let Some(node) = open.pop() {
            open.extend(graph.get(node).into_iter().flatten().filter(|next| seen.insert(*next)));
        }
        reach.insert(start, seen);
    }
    let mut circles = BTreeSet::new();
    for (node, reached) in &reach {
        let leads_back = |other: &&String| reach.get(other).is_some_and(|it| it.contains(node));
        circles.insert(reached.iter().copied().filter(leads_back).collect::<Vec<_>>());
    }
    circles.retain(|circle| circle.len() > 1);
    circles
}
