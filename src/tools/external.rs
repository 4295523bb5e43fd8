//! Tools that somebody else runs: the host, or an MCP server.

use super::{CallContext, Job};
use crate::api::HostTool;
use crate::base::json::{self, Node};
use crate::base::schema;
use crate::gate::Effect;
use crate::message::{Outcome, ToolSpec};
use crate::policy::EffectClass;
use std::sync::Arc;

/// Runs a call, given its arguments as a JSON object.
pub type Direct = Arc<dyn Fn(&str, &CallContext) -> Result<Outcome, String> + Send + Sync>;

pub struct ExternalTool {
    pub spec: ToolSpec,
    pub class: EffectClass,
    pub runner: Runner,
}

pub enum Runner {
    /// The client runs the tool, and knows it by this name.
    Host(String),
    Direct(Direct),
}

impl ExternalTool {
    pub fn of_host(HostTool { name, spec, class }: &HostTool) -> Arc<Self> {
        Arc::new(Self { spec: spec.clone(), class: *class, runner: Runner::Host(name.clone()) })
    }

    pub(super) fn prepare(&self, arguments: &str) -> Result<Job, String> {
        let tool = self.spec.name.clone();
        let mut arguments = if arguments.trim().is_empty() { "{}" } else { arguments }.to_owned();
        // Local models send a list or a number in quotes. A host is told of that fault instead.
        if let Runner::Direct(_) = self.runner {
            let given = Node::parse(&arguments).unwrap_or_default();
            arguments = schema::unquote(&self.spec.parameters.node(), &given).unwrap_or(arguments);
        }
        let Ok(given @ Node::Map(_)) = Node::parse(&arguments) else {
            return Err(format!("The arguments must be a JSON object. Call {tool} again."));
        };
        let effect = Effect::External { subject: json::to_string(&given), class: self.class };
        match &self.runner {
            Runner::Host(declared) => {
                let faults = schema::faults(&self.spec.parameters.node(), &given);
                if !faults.is_empty() {
                    return Err(format!(
                        "ERROR: arguments for host tool '{declared}' do not match its schema: {}",
                        faults.join("; ")
                    ));
                }
                Ok(Job::Host(effect, declared.clone()))
            }
            Runner::Direct(run) => {
                let run = run.clone();
                let arguments = arguments.clone();
                Ok(Job::run(effect, move |_, context| run(&arguments, context)))
            }
        }
    }
}
