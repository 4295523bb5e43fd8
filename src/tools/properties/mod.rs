//! Property tests of the file tools, which are called with no engine around them.

mod edit;
mod grep;
mod output;
mod patch;

use super::output::Spill;
use super::{CallContext, Job, ToolEnv};
use crate::config::Settings;
use crate::gate::{Gate, Origin};
use crate::tools;
use std::sync::Arc;
use tempfile::TempDir;

/// This is a scratch project whose tools are called with no engine around them.
struct Project {
    folder: TempDir,
    context: CallContext,
}

impl Project {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let project = folder.path().canonicalize().unwrap();
        let spill = project.join("spill");
        let env = ToolEnv {
            may_escalate: false,
            streams: crate::gate::effect::process::Streams::Joined,
            notify: Arc::new(drop),
            gate: Gate::without_session(&Settings::inert(project)),
            spill: Arc::new(Spill::new(spill, true)),
            jobs: Arc::default(),
            window: None.into(),
            cancel: Default::default(),
        };
        Self {
            folder,
            context: CallContext {
                env: Arc::new(env),
                progress: Box::new(drop),
                buffers: Vec::new(),
            },
        }
    }

    /// Calls a tool on a file that holds `bytes`. The result is what the file would then hold or,
    /// if the tool only looks, its text.
    fn call(
        &self,
        tool: &str,
        bytes: &[u8],
        mut args: serde_json::Value,
    ) -> Result<Vec<u8>, String> {
        let path = self.folder.path().join("f");
        // Some file systems flush a file that is overwritten, which is slow.
        let _ = std::fs::remove_file(&path);
        std::fs::write(path, bytes).unwrap();
        args["path"] = "f".into();
        let tool = tools::registry::own_tools().find(|it| it.name == tool).unwrap();
        Ok(match tool.prepare(&args.to_string(), &self.context)? {
            Job::Run(effect, work) => {
                let permit = self.context.authorize(Origin::Operator("test"), effect)?;
                work(permit, &self.context)?.text.into()
            }
            Job::Edit(_, plan) => plan(&self.context)?.remove(0).after.unwrap(),
            _ => unreachable!("a file tool reads or edits"),
        })
    }
}
