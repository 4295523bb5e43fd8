//! JuCode's protocol 2, which is what `treadle serve` speaks. See `docs/serve.md`.

mod arriving;
mod cards;
mod mcp;
mod ops;
mod say;
mod slash;
mod turn;
mod types;
mod views;

use super::transport::lines::BadLine;
use super::{Awaiting, Output, Protocol};
use crate::api::{
    Answer, BranchOp, ClientCapabilities, Command, CommandError, ConfigChange, Ending, Event,
    Fault, Input, InternalOp, Kind, Next, Op, Open, Profile, ServerList, SessionId, SkillRegistry,
    Summary,
};
use crate::base::VERSION;
use crate::config::import::desktop_file;
use crate::config::model::EFFORTS;
use crate::config::trust::Trust;
use crate::config::{Mode, Settings};
use crate::frontend::journal_head;
use say::Speaker;
use std::sync::Arc;
use types::{ModelStatus, Out, PROTOCOL};

pub const SCHEMA: &str = include_str!("schema.json");

pub struct Serve {
    open: Open,
    /// The one message of a headless run.
    task: Option<Input>,
    session: Option<SessionId>,
    settings: Arc<Settings>,
    library: Arc<SkillRegistry>,
    mcp: Option<ServerList>,
    repository: Option<String>,
    mode: Mode,
    status: ModelStatus,
    turn: turn::Display,
    /// For the next message.
    images: Vec<String>,
    is_desktop: bool,
    awaiting: Awaiting<Then>,
    exit_code: u8,
}

/// What to say when the engine has answered a command.
enum Then {
    Nothing,
    /// As that, and later commands do not wait for it.
    Whenever,
    StartUp,
    Switch(&'static str),
    Error(String),
    Info(String),
    Status(String),
    /// A status, if any, and the new size of the context.
    Context(Option<String>),
    /// A status, if any, and the new list of commands.
    NewCommands(Option<String>),
    /// Later commands do not wait for it, and the settings are then read again.
    Reload,
    View(views::View),
    Travelled(BranchOp),
    HandBack,
    /// If it cannot be used, it is not kept for the next message.
    Image(String),
    ShowMode,
    ShowTrust,
    Help,
    ListServers,
    /// A status, if any, then the MCP servers and the commands.
    Servers(Option<String>),
    DescribeServers {
        tools: bool,
        only: Option<String>,
    },
}

type Ask = (Op, Then);

impl Serve {
    /// With a task it is headless: nobody answers, and it ends with that task.
    pub fn new(mut open: Open, task: Option<Input>) -> Self {
        let is_served = task.is_none();
        (open.default_mode, open.answers) = (Mode::Manual, is_served);
        open.capabilities = ClientCapabilities {
            plans: true,
            goals: is_served,
            hunks: true,
            transcript: is_served,
            dismisses_agents: is_served,
            ..ClientCapabilities::default()
        };
        let (session, library, repository, status, turn, images) = Default::default();
        let (settings, mode, awaiting) =
            (open.settings.clone(), open.default_mode, Awaiting::new());
        Self {
            open,
            task,
            session,
            settings,
            library,
            repository,
            mode,
            status,
            turn,
            images,
            is_desktop: desktop_file().is_some(),
            mcp: None,
            awaiting,
            exit_code: 0,
        }
    }

    fn command(&mut self, (op, then): Ask) -> Command {
        let ordered = !matches!(then, Then::Whenever | Then::Reload);
        Command { ordered, ..Command::new(self.awaiting.tag(then), op) }
    }

    fn speaker<'a>(&'a self, out: &'a mut Output) -> Speaker<'a> {
        Speaker { session: self.session.as_deref().filter(|_| self.task.is_none()), out }
    }

    fn answered(&mut self, then: Then, answer: Answer, out: &mut Output) {
        let (status_was, had_servers) =
            (self.status.clone(), self.settings.mcp_servers().next().is_some());
        match (&then, &answer) {
            (_, Answer::Bytes(lines)) => out.stdout.extend(lines),
            (_, Answer::Profile(profile)) => self.adopt(profile),
            (Then::StartUp, Answer::Opened(opened)) => return self.start_up(opened, out),
            (Then::Switch(verb), Answer::Opened(opened)) => {
                return self.switched(opened, verb, out);
            }
            (Then::Travelled(travel), Answer::Travelled(done)) => {
                self.travelled(*travel, done, out)
            }
            (Then::HandBack, Answer::Unqueued(message)) => self.speaker(out).say(Out::Unqueued {
                content: &message.shown(),
                images: &message.images,
                files: &message.files,
            }),
            _ => {}
        }
        let mut speaker = self.speaker(out);
        match &then {
            Then::Error(message) => speaker.error(message),
            Then::Info(message) => speaker.info(message),
            Then::Status(message)
            | Then::Context(Some(message))
            | Then::Servers(Some(message))
            | Then::NewCommands(Some(message)) => speaker.status(message),
            Then::ShowMode => {
                speaker.info(&format!("approval mode: {}", self.mode.name()));
                speaker.say(Out::ApprovalMode { mode: self.mode.name() });
            }
            Then::ShowTrust => speaker.info(match self.settings.trust {
                Trust::Given(_) => "this project is trusted",
                Trust::NotNeeded => "this project has no files that need trust",
                _ => "this project is not trusted",
            }),
            Then::Help => {
                let all = self.commands().into_iter();
                let lines = all.map(|it| {
                    format!("{}: {}", format!("{} {}", it.command, it.args).trim(), it.description)
                });
                speaker.info(&lines.collect::<Vec<_>>().join("\n"));
            }
            _ => {}
        }
        if self.status != status_was
            || matches!((&then, &answer), (Then::Nothing | Then::Info(_), Answer::Profile(_)))
        {
            speaker.say(Out::ModelStatus(&self.status));
        }
        match then {
            Then::NewCommands(_) if !had_servers => self.list_commands(out),
            Then::NewCommands(_) | Then::Servers(_) => {
                self.list_servers(out);
                self.list_commands(out);
            }
            Then::ListServers => self.list_servers(out),
            Then::DescribeServers { tools, only } => {
                self.describe_servers(tools, only.as_deref(), out)
            }
            Then::ShowTrust => self.prompt_for_trust(out),
            Then::Reload => out.commands.push(self.command((
                InternalOp::Configure(ConfigChange::Reload).into(),
                Then::NewCommands(None),
            ))),
            Then::Context(_) => out.commands.push(self.command(views::show(views::next_context))),
            Then::View(view) => out.commands.push(self.command(views::show(view))),
            _ => {}
        }
    }

    fn adopt(&mut self, profile: &Profile) {
        (self.settings, self.library) = (profile.settings.clone(), profile.skills.clone());
        self.repository.clone_from(&profile.repository);
        self.mcp = Some(profile.servers.clone());
        let state = std::mem::take(&mut self.status.state);
        self.status = match &profile.model {
            Err(_) => ModelStatus { state, ..ModelStatus::default() },
            Ok(model) => ModelStatus {
                provider: model.provider.clone(),
                model: model.id.clone(),
                model_label: model.id.clone(),
                reasoning_effort: model.effort.clone().unwrap_or_default(),
                context_window: model.context_window.unwrap_or(0),
                context_limit: model.context_limit().unwrap_or(0),
                max_output_tokens: model.max_output_tokens.or(model.output_capacity).unwrap_or(0),
                reasoning_efforts: &EFFORTS,
                state,
            },
        };
    }

    fn list_commands(&self, out: &mut Output) {
        self.speaker(out).say(Out::CommandList { commands: &self.commands() });
    }

    fn prompt_for_trust(&self, out: &mut Output) {
        if matches!(self.settings.trust, Trust::Undecided | Trust::Lapsed) {
            let (cwd, repo_root) =
                (&self.settings.origin().to_string_lossy(), self.repository.as_deref());
            self.speaker(out).say(Out::TrustPrompt { cwd, repo_root });
        }
    }

    fn finish_headless(&mut self, summary: &Summary, out: &mut Output) {
        self.exit_code = u8::from(summary.ending.problem().is_some());
        self.speaker(out).say(Out::FinalResult {
            status: if self.exit_code == 0 { "ready" } else { "error" },
            result: &summary.answer,
            session_id: self.session.as_deref().unwrap_or_default(),
            tool_calls: summary.calls,
            denied: summary.denied.len(),
            elapsed_ms: summary.duration.as_millis() as u64,
            input_tokens: summary.usage.input.unwrap_or(0),
            output_tokens: summary.usage.output.unwrap_or(0),
            cost: summary.cost_usd.unwrap_or(0.0),
            journal: journal_head(summary),
        });
        self.input_closed(&mut out.commands);
    }
}

impl Protocol for Serve {
    fn name(&self) -> &'static str {
        "serve"
    }

    fn start(&mut self, out: &mut Output) {
        if self.task.is_none() {
            self.speaker(out).say(Out::Hello {
                protocol: PROTOCOL,
                version: VERSION,
                features: &["files"],
            });
        }
        out.commands.push(self.command((self.open.clone().into(), Then::StartUp)));
    }

    /// Not before the start-up batch, which says what a slash command means.
    fn reads_input(&self) -> bool {
        self.task.is_none() && self.session.is_some()
    }

    fn line(&mut self, line: Result<&str, BadLine>, commands: &mut Vec<Command>) {
        if !line.is_ok_and(|line| line.trim().is_empty()) {
            let ask = line
                .map_err(|bad| format!("invalid command: {bad}"))
                .and_then(|line| self.read(line));
            commands
                .push(self.command(ask.unwrap_or_else(|message| (Op::Ping, Then::Error(message)))));
        }
    }

    fn input_closed(&mut self, commands: &mut Vec<Command>) {
        commands.push(Command::new(0, Op::Shutdown));
    }

    fn answer(&mut self, tag: u64, result: Result<Answer, CommandError>, out: &mut Output) {
        let may_hide_a_request = self.is_desktop && !matches!(result, Ok(Answer::Bytes(_)));
        match (self.awaiting.take(tag).unwrap_or(Then::Nothing), result) {
            (then, Ok(answer)) => self.answered(then, answer, out),
            (then, Err(CommandError { message, .. })) => {
                self.speaker(out).error(&message);
                match then {
                    Then::StartUp if self.task.is_some() => {
                        let ending = Ending::Failed(Fault::Setup, message);
                        self.finish_headless(&Summary { ending, ..Summary::default() }, out);
                    }
                    Then::StartUp => {
                        self.exit_code = 1;
                        self.input_closed(&mut out.commands);
                    }
                    Then::Image(path) => self.images.retain(|kept| *kept != path),
                    _ => {}
                }
            }
        }
        if may_hide_a_request {
            self.ask_again(out);
        }
    }

    fn event(&mut self, event: &Event, out: &mut Output) {
        if event.session != self.session {
            return;
        }
        if let Kind::Server(status) = &event.kind {
            self.server_changed(status, out);
        }
        self.turn_event(&event.kind, out);
        if let (Kind::TurnEnded(summary), Some(_)) = (&event.kind, &self.task)
            && matches!(summary.next, Next::Nothing)
        {
            self.finish_headless(summary, out);
        }
    }

    fn exit_code(&self) -> u8 {
        self.exit_code
    }
}

#[test]
fn schema_is_current() {
    use serde_json::json;
    super::schemas::check("jucode/schema.json", |types| {
        let op = |(name, fields)| json!({"allOf": [fields], "properties": {"op": {"const": name}}, "required": ["op"]});
        let input: Vec<_> = ops::schemas(types).into_iter().map(op).collect();
        json!({
            "title": "treadle serve",
            "x-protocol-version": PROTOCOL,
            "properties": {"output": types.sent::<Out>(), "input": {"oneOf": input}},
        })
    });
}
