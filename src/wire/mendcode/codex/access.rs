//! Codex's approval policies and sandbox modes. Where Treadle has no equal, it grants less.

use crate::api::Opened;
use crate::base::json::{Node, Object};
use crate::config::{Mode, Sandbox};
use crate::wire::params::{BadParam, Param, words};

words! {
    Policy { "untrusted" => Untrusted, "on-request" => OnRequest, "on-failure" => OnFailure, "never" => Never }
    Reviewer { "user" => User, "auto_review" => Auto, "guardian_subagent" => Guardian }
    Confinement { "read-only" => ReadOnly, "workspace-write" => Workspace, "danger-full-access" => Full }
    SandboxType {
        "readOnly" => ReadOnly, "workspaceWrite" => Workspace,
        "dangerFullAccess" => Full, "externalSandbox" => External,
    }
}

#[derive(Clone, Copy)]
pub struct Access {
    policy: Policy,
    reviewer: Reviewer,
    confinement: Confinement,
    has_network: bool,
}

/// What one request says of a thread's access. The rest stays as it is.
#[derive(Clone, Copy)]
pub struct Choices {
    policy: Option<Policy>,
    reviewer: Option<Reviewer>,
    sandbox: Option<(Confinement, bool)>,
}

impl Choices {
    pub fn read(params: &Node) -> Result<Self, BadParam> {
        use crate::wire::params::field;
        let policy = match &params["approvalPolicy"] {
            // A granular policy names the prompts to refuse unseen. The host sees them all.
            Node::Map(_) => Some(Policy::OnRequest),
            _ => field(params, "approvalPolicy")?,
        };
        let sandbox = match &params["sandboxPolicy"] {
            Node::Null => field::<Option<_>>(params, "sandbox")?.map(|mode| (mode, false)),
            given => Some(sandbox_policy(given).map_err(|bad| bad.within("sandboxPolicy"))?),
        };
        Ok(Self { policy, reviewer: field(params, "approvalsReviewer")?, sandbox })
    }
}

fn sandbox_policy(given: &Node) -> Result<(Confinement, bool), BadParam> {
    if !given["writableRoots"].items().is_empty() {
        let advice = "is not supported; start the server with --add-dir";
        return Err(BadParam::from(advice).within("writableRoots"));
    }
    let confinement = match SandboxType::read(&given["type"]).map_err(|bad| bad.within("type"))? {
        SandboxType::ReadOnly => Confinement::ReadOnly,
        SandboxType::Workspace => Confinement::Workspace,
        SandboxType::Full | SandboxType::External => Confinement::Full,
    };
    Ok((confinement, given["networkAccess"] == Node::Bool(true)))
}

impl Access {
    /// A saved thread gets no more than it had. Whom it asked is not saved, so it asks nobody.
    pub fn of(opened: &Opened, is_new: bool) -> Self {
        let could_write = opened.state.guards.as_ref().is_some_and(|it| !it.sandbox.is_read_only());
        let (policy, reviewer) = match opened.state.label.mode {
            _ if is_new => (Policy::OnRequest, Reviewer::User),
            Some(Mode::Manual | Mode::Plan) | None => (Policy::Untrusted, Reviewer::Auto),
            _ => (Policy::Never, Reviewer::User),
        };
        let confinement =
            if is_new || could_write { Confinement::Workspace } else { Confinement::ReadOnly };
        Self { policy, reviewer, confinement, has_network: false }
    }

    pub fn take(&mut self, Choices { policy, reviewer, sandbox }: Choices) {
        // A host that names a policy and no reviewer answers for itself, as Codex has it.
        self.reviewer = reviewer.or(policy.map(|_| Reviewer::User)).unwrap_or(self.reviewer);
        self.policy = policy.unwrap_or(self.policy);
        if let Some(sandbox) = sandbox {
            (self.confinement, self.has_network) = sandbox;
        }
    }

    /// Treadle has no reviewing model, and a host that counts on one accepts whatever it is asked.
    pub fn asks_host(self) -> bool {
        self.policy != Policy::Never && self.reviewer == Reviewer::User
    }

    pub fn mode(self) -> Mode {
        match (self.policy, self.confinement) {
            (Policy::Untrusted, _) => Mode::Manual,
            (Policy::Never, Confinement::Full) => Mode::FullAccess,
            (_, Confinement::Full) => Mode::Auto,
            _ => Mode::AutoEdit,
        }
    }

    /// Returns the settings for a turn. The sandbox that the server was started with is the floor.
    pub fn changes(self, floor: Sandbox) -> Vec<(&'static str, String)> {
        let level = match self.confinement {
            Confinement::ReadOnly => Sandbox::ReadOnly,
            Confinement::Workspace => Sandbox::WorkspaceWrite,
            Confinement::Full => Sandbox::Off,
        };
        vec![
            ("sandbox", floor.and(level).name().into()),
            ("sandbox_network", self.has_network.to_string()),
            ("allow_escalation", "false".into()),
        ]
    }

    pub fn describe(self, result: &mut Object) {
        let policy = ["untrusted", "on-request", "on-request", "never"][self.policy as usize];
        let reviewer = if self.reviewer == Reviewer::User { "user" } else { "auto_review" };
        let kind = ["readOnly", "workspaceWrite", "dangerFullAccess"][self.confinement as usize];
        result.put("approvalPolicy", policy).put("approvalsReviewer", reviewer);
        let network = (self.confinement != Confinement::Full).then_some(self.has_network);
        result.object("sandbox").put("type", kind).put_some("networkAccess", network);
    }
}
