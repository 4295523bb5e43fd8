//! Tools that somebody else runs: the host, or an MCP server.

use super::order::Order;
use super::{CallContext, Job, Work};
use crate::api::HostTool;
use crate::base::json::Node;
use crate::message::{Outcome, ToolSpec};
use crate::policy::{Action, EffectClass};
use std::sync::Arc;

/// Takes a call's arguments, a JSON object.
pub type Direct = Arc<dyn Fn(&str, &CallContext) -> Result<Outcome, String> + Send + Sync>;

pub struct ExternalTool {
    pub spec: ToolSpec,
    pub nature: EffectClass,
    pub runner: Runner,
}

pub enum Runner {
    /// The client, which knows the tool by this name.
    Host(String),
    Direct(Direct),
}

impl ExternalTool {
    pub fn of_host(HostTool { name, spec, class }: &HostTool) -> Arc<Self> {
        Arc::new(Self { spec: spec.clone(), nature: *class, runner: Runner::Host(name.clone()) })
    }

    pub(super) fn prepare(&self, arguments: &str) -> Result<Job, String> {
        let tool = self.spec.name.clone();
        let arguments = if arguments.trim().is_empty() { "{}" } else { arguments }.to_owned();
        let Ok(given @ Node::Map(_)) = Node::parse(&arguments) else {
            return Err(format!("The arguments must be a JSON object. Call {tool} again."));
        };
        let work = match &self.runner {
            Runner::Host(declared) => {
                let faults = crate::base::schema::faults(&self.spec.parameters.node(), &given);
                if !faults.is_empty() {
                    return Err(format!(
                        "ERROR: arguments for host tool '{declared}' do not match its schema: {}",
                        faults.join("; ")
                    ));
                }
                Work::Engine(Order::Host(declared.clone()))
            }
            Runner::Direct(run) => {
                let (run, arguments) = (run.clone(), arguments.clone());
                Work::Run(Box::new(move |context| run(&arguments, context)))
            }
        };
        let subject = crate::base::json::to_string(&given);
        Ok(Job { action: Action::Other { tool, subject, nature: self.nature }, work })
    }
}
