//! A tool's declaration: its names, its parameters, and how its arguments become a job.

use super::args::{self, Args, Param};
use super::env::ToolEnv;
use super::job::Job;
use crate::base::json::Node;
use crate::base::text::same_name;
use crate::message::ToolSpec;

pub type Prepare = fn(&Args, &ToolEnv) -> Result<Job, String>;

#[derive(Clone, Copy)]
pub struct Tool {
    pub name: &'static str,
    /// Other agents call the tool by these names, so models may use them by mistake.
    pub aliases: &'static [&'static str],
    pub description: &'static str,
    pub params: &'static [Param],
    /// The tool changes nothing, so it may run beside others of its kind.
    pub looks_only: bool,
    pub prepare: Prepare,
}

impl Tool {
    pub const fn or(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    pub fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: self.name.into(),
            description: self.description.into(),
            parameters: args::schema(self.params),
        }
    }

    /// Returns the specification without the optional parameters.
    pub(super) fn plain_spec(&self, description: &'static str) -> ToolSpec {
        let required = self.params.iter().take_while(|param| param.required).count();
        Self { description, params: &self.params[..required], ..*self }.spec()
    }

    pub fn parse<'a>(&self, arguments: &'a str) -> Result<Args<'a>, String> {
        Args::parse(arguments, self.params)
            .map_err(|cause| format!("{cause} {}", args::usage(self.name, self.params)))
    }

    pub fn prepare(&self, arguments: &str, env: &ToolEnv) -> Result<Job, String> {
        (self.prepare)(&self.parse(arguments)?, env)
    }

    /// Returns the arguments under their declared names, or null if they do not fit.
    pub fn regular_arguments<'a>(&self, arguments: &'a str) -> Node<'a> {
        self.parse(arguments).map(|args| args.0).unwrap_or_default()
    }

    pub fn names<'a>(&self) -> impl Iterator<Item = &'a str> {
        [self.name].into_iter().chain(self.aliases.iter().copied())
    }

    pub fn answers_to(&self, name: &str) -> bool {
        self.names().any(|known| same_name(known, name))
    }
}
