//! The methods that are commands to the engine. Those that only need the disk are in `jobs`.

use super::jobs::{self, Here, Nothing, OfSession};
use super::types::*;
use super::{Ask, Ipc, Then, failure, names, setup, stored};
use crate::agent::session::SessionHandle;
use crate::api::{
    Action, Answer, Busy, CommandError, ConfigChange, Decision, ExtensionOp, Input, InternalOp, Op,
    Open, QueueOp, QueuePosition, Response, ServerState, SessionMetadata, Source, Task,
};
use crate::base::json::{self, Node, Raw};
use crate::base::text::clip;
use crate::config::mcp::Transport;
use crate::config::provider::checked_name;
use crate::message::{self, Media};
use crate::wire::jsonrpc::{Error, METHOD_NOT_FOUND};
use crate::wire::params::{Filled, methods, params, within, words};

words! {
    Permission {
        "allow-once" => Once, "allow-session" => Session, "allow-project" => Project,
        "allow-always" => Always, "deny" => Deny,
    }
    Review { "approve" => Approve, "revise" => Revise }
}

params! {
    Start<'a> {
        project_path as "projectPath": Option<&'a str>,
        provider: Option<Filled<'a>>,
        model: Option<Filled<'a>>,
        mode as "agentMode": Option<AgentMode>,
    }
    Image<'a> { data: &'a str }
    SendMessage<'a> {
        id as "sessionId": Filled<'a>,
        message: &'a str,
        images: Option<Vec<Image<'a>>>,
        model: Option<Filled<'a>>,
        mode as "agentMode": Option<AgentMode>,
        wait: Option<bool>,
    }
    Stop<'a> { id as "sessionId": &'a str }
    Dequeue<'a> { session as "sessionId": Filled<'a>, id: &'a str }
    Page<'a> { id as "sessionId": Filled<'a>, before: Option<&'a str>, turns: Option<u64> }
    SetMode<'a> { id as "sessionId": Filled<'a>, mode as "agentMode": AgentMode }
    OfRequest<'a> { id as "requestId": &'a str }
    Permit<'a> { id as "requestId": &'a str, decision: Permission, rule as "editedRule": Option<&'a str> }
    Answers<'a> { id as "requestId": &'a str, answers: Vec<&'a str> }
    ReviewPlan<'a> {
        session as "sessionId": Filled<'a>,
        id: Filled<'a>,
        decision: Review,
        mode as "agentMode": Option<AgentMode>,
        feedback: Option<&'a str>,
    }
    CallTool<'a> { name: Filled<'a>, args: Option<&'a Node<'a>>, session as "sessionId": Option<Filled<'a>> }
    Named<'a> { name: Option<&'a str> }
    SetKey<'a> { provider: Filled<'a>, key as "apiKey": Filled<'a>, model: Option<Filled<'a>> }
    ChooseModel<'a> { provider: Filled<'a>, model: Filled<'a> }
    Events { notifications: bool }
}

methods! {
    &mut Ipc => Result<Ask, Error>;
    "session.start": Start -> SessionRef = |ipc, it| Ok(ipc.start_session(&it));
    "session.send": SendMessage -> SendResult = |ipc, it| ipc.send(&it);
    "session.stop": Stop -> () = |_, it| Ok(Ask::new(Op::Interrupt, Then::Give(Ok(Raw::of(&())))).on(it.id));
    "session.dequeue": Dequeue -> Removed = |_, it| {
        let op = InternalOp::Queue(QueueOp::Remove(QueuePosition::Ticket(number(it.id))));
        Ok(Ask::new(op, Then::Dequeued(clip(it.id, 200).into())).on(it.session.0))
    };
    "session.compact": OfSession -> Compacted = |ipc, it| {
        let input = Input::default().doing(Task::Compact).if_busy(Busy::Refuse);
        Ok(Ask::new(Op::Send(input), ipc.unchanged(it.id.0, true)).on(it.id.0))
    };
    "session.resume": OfSession -> History = |ipc, it| Ok(ipc.open_saved(it.id.0, false, Then::Resumed));
    "session.read": Page -> History = |ipc, it| Ok(ipc.read(it.id.0, Some((it.before.map(number), it.turns))));
    "session.fork": OfSession -> String = |ipc, it| Ok(ipc.open_saved(it.id.0, true, Then::Forked));
    "session.switch": OfSession -> () = |ipc, it| {
        let id = it.id.0.to_owned();
        Ok(ipc.job(Then::Switched, Box::new(move |here| here.listing(&id).map(|_| Vec::new()))).on(it.id.0))
    };
    "session.archive": OfSession -> () = |ipc, it| ipc.label(it.id.0, SessionMetadata { archived: Some(true), ..SessionMetadata::default() });
    "session.delete": OfSession -> () = |ipc, it| ipc.label(it.id.0, SessionMetadata { deleted: Some(true), ..SessionMetadata::default() });
    "session.setMode": SetMode -> () = |_, it| Ok(Ask::new(Op::SetMode(it.mode.mode()), Then::Relay).on(it.id.0));
    "permission.answer": Permit -> () = |ipc, it| Ok(ipc.permit(&it));
    "permission.reject": OfRequest -> () = |_, it| {
        let request = number(it.id);
        Ok(Ask::new(Op::Decide { request, decision: Decision::Deny }, Then::Rejected(request)))
    };
    "question.answer": Answers -> () = |_, it| {
        let answers = it.answers.iter().map(|text| Vec::from_iter((!text.is_empty()).then(|| (*text).into())));
        Ok(answer_question(it.id, Some(answers.collect())))
    };
    "question.reject": OfRequest -> () = |_, it| Ok(answer_question(it.id, None));
    "plan.answer": ReviewPlan -> Accepted = |ipc, it| {
        let (id, words) = (it.id.0.into(), it.feedback.unwrap_or_default().into());
        let mode = it.mode.unwrap_or(AgentMode::Build).mode();
        let review = match it.decision {
            Review::Approve => ExtensionOp::ApprovePlan { id, mode, notes: words },
            Review::Revise => ExtensionOp::RevisePlan { id, feedback: words },
        };
        Ok(Ask::new(InternalOp::Extension(review), ipc.unchanged(it.session.0, false)).on(it.session.0))
    };
    "tools.list": Nothing -> Vec<ToolInfo> = |_, _| Ok(Ask::new(InternalOp::ViewWith(Box::new(list_tools)), Then::Relay));
    "tools.call": CallTool -> ToolResult = |_, it| call_tool(&it);
    "mcp.status": Named -> Vec<ServerStatus> = |_, it| {
        let name = it.name.map(str::to_owned);
        Ok(Ask::new(InternalOp::ViewWith(Box::new(move |desk| list_servers(desk, name.as_deref()))), Then::Relay))
    };
    "config.setApiKey": SetKey -> () = |ipc, it| {
        let (provider, key, model) = (checked_name(it.provider.0)?, it.key.0.to_owned(), it.model.map(|it| it.0.to_owned()));
        let save = move |here: &Here| setup::save_key(here, &provider, &key, model.as_deref());
        Ok(Ask { is_ordered: true, ..ipc.job(Then::Configured(None), Box::new(save)) })
    };
    "config.setCurrentModel": ChooseModel -> () = |_, it| {
        let (provider, model) = (checked_name(it.provider.0)?, it.model.0.to_owned());
        let change = ConfigChange::Model { id: Some(format!("{provider}/{model}")), effort: None, save: true };
        Ok(Ask::new(InternalOp::Configure(change), Then::Configured(Some(Current { provider, model }))))
    };
    "events.configure": Events -> () = |ipc, it| {
        ipc.voice.notifies = it.notifications;
        Ok(Ask::new(Op::Ping, Then::Relay))
    };
}

/// Nothing has the number 0.
fn number(id: &str) -> u64 {
    id.parse().unwrap_or(0)
}

fn answer_question(id: &str, answers: Option<Vec<Vec<String>>>) -> Ask {
    Ask::new(
        InternalOp::Respond { request: number(id), response: Response::Answers(answers) },
        Then::Relay,
    )
}

fn list_tools(desk: &SessionHandle) -> Result<Answer, CommandError> {
    desk.await_servers();
    let tools = desk.profile().tools;
    Ok(Answer::Bytes(json::list(|list| {
        for tool in &tools {
            list.push(&ToolInfo {
                id: names::tool_name(&tool.name),
                description: &tool.description,
            });
        }
    })))
}

fn list_servers(desk: &SessionHandle, name: Option<&str>) -> Result<Answer, CommandError> {
    desk.await_servers();
    let all = desk.profile().servers.statuses();
    Ok(Answer::Bytes(json::list(|list| {
        for server in all.iter().filter(|it| name.is_none_or(|name| name == it.name)) {
            list.push(&ServerStatus {
                name: &server.name,
                kind: if server.transport == Transport::Stdio { "local" } else { "remote" },
                enabled: server.state != ServerState::Disabled,
                status: if server.state == ServerState::Connected {
                    "connected"
                } else {
                    "disconnected"
                },
                tool_count: server.offers.tools.len(),
                tools: server.offers.tools.iter().map(|(_, tool)| &*tool.name).collect(),
                error: server.state.error(),
            });
        }
    })))
}

fn call_tool(given: &CallTool) -> Result<Ask, Error> {
    let args = given.args.cloned().unwrap_or(Node::Map(Vec::new()));
    if !matches!(args, Node::Map(_)) {
        return Err("params.args must be an object".to_owned().into());
    }
    let call = names::meant(given.name.0, args);
    let op = InternalOp::Call { tool: call.name.clone(), arguments: call.arguments.clone() };
    Ok(Ask { session: given.session.map(|id| id.0.into()), ..Ask::new(op, Then::Called(call)) })
}

fn decode(image: &Image) -> Result<message::Part, String> {
    let media = Media::from_base64(image.data.rsplit(',').next().unwrap_or_default());
    media.map(message::Part::Media).map_err(|cause| format!("params.images: each {cause}"))
}

impl Ipc {
    pub(super) fn translate(&mut self, method: &str, params: &Node) -> Result<Ask, Error> {
        if let Some(translate) = find(method) {
            return translate(self, params).map_err(|cause| within("params", &cause))?;
        }
        let unknown =
            || Error::new(METHOD_NOT_FOUND, format!("Method not found: {}", clip(method, 200)));
        let ask = self.job(Then::Relay, jobs::work(method, params).ok_or_else(unknown)?);
        Ok(Ask { is_ordered: jobs::WRITING.contains(&method), ..ask })
    }

    fn job(&self, then: Then, work: jobs::Work) -> Ask {
        let Open { settings, changes, .. } = self.fresh();
        let shown = self.sessions.iter().filter(|session| !session.is_side);
        let (open, marked) =
            (shown.map(|it| (it.listing.clone(), it.is_busy)).collect(), self.marked.clone());
        let run = move |cancel: &crate::base::cancel::Cancel| {
            work(&Here { base: settings, changes, open, marked, cancel: cancel.clone() })
                .map(Answer::Bytes)
        };
        Ask::new(InternalOp::Job(Box::new(run)), then)
    }

    /// The folder and the model are checked first, so that a refusal leaves no session behind.
    fn start_session(&self, given: &Start) -> Ask {
        let [project, provider, model] =
            [given.project_path, given.provider.map(|it| it.0), given.model.map(|it| it.0)]
                .map(|it| it.map(str::to_owned));
        let check =
            move |here: &Here| setup::check_start(here, project.as_deref(), provider, model);
        self.job(Then::Start(given.mode), Box::new(check))
    }

    fn open_saved(&self, id: &str, fork: bool, then: Then) -> Ask {
        Ask::new(Open { source: Source::Saved(id.into()), fork, ..self.fresh() }, then).on(id)
    }

    /// With no `page`, which is the turn to stop before and a number of turns, it is being resumed.
    pub(super) fn read(&self, id: &str, page: Option<(Option<u64>, Option<u64>)>) -> Ask {
        let owned = id.to_owned();
        self.job(Then::Read, Box::new(move |here| stored::history(here, &owned, page))).on(id)
    }

    fn label(&self, id: &str, label: SessionMetadata) -> Result<Ask, Error> {
        let deletes = label.deleted.is_some();
        Ok(match self.session(id) {
            Some(session) if deletes && !session.is_own => {
                return Err(failure(
                    "That session is in use by the host; delete it when the host is done",
                ));
            }
            Some(_) => Ask::new(
                InternalOp::Label(label.into()),
                if deletes { Then::Deleted } else { Then::Relay },
            )
            .on(id),
            None => {
                let id = id.to_owned();
                Ask {
                    is_ordered: true,
                    ..self.job(Then::Relay, Box::new(move |here| stored::label(here, &id, label)))
                }
            }
        })
    }

    /// For a turn that changes nothing of the session's settings.
    fn unchanged(&self, id: &str, waits: bool) -> Then {
        Then::Sent {
            waits,
            revision: self.session(id).map_or(0, |it| it.revision),
            mode: None,
            model: None,
        }
    }

    fn send(&self, given: &SendMessage) -> Result<Ask, Error> {
        let text = Some(given.message).filter(|text| !text.is_empty());
        let text = text.map(|text| Ok(message::Part::Text(text.into())));
        let parts = text.into_iter().chain(given.images.iter().flatten().map(decode));
        let mut input = Input::of(parts.collect::<Result<_, _>>()?);
        input.if_busy = if input.has_media() { Busy::Refuse } else { Busy::Queue };

        // A change to the config reaches each of this client's sessions with its next turn.
        let session = self.session(given.id.0);
        let is_stale = session.is_some_and(|it| it.is_own && it.revision < self.revision);
        let own = session.map(|it| (&*it.listing.provider, &*it.listing.model));
        let current = self.current.as_ref().filter(|_| is_stale || own.is_none());
        let base =
            current.map(|it| (&*it.provider, &*it.model)).or(own).filter(|it| !it.0.is_empty());
        let chosen = given.model.map(|it| it.0).or(base.map(|it| it.1).filter(|_| is_stale));
        let model = base
            .zip(chosen)
            .map(|((provider, _), id)| Current { provider: provider.into(), model: id.into() });
        let named = model.as_ref().map(Current::qualified).or(chosen.map(Into::into));
        let label = SessionMetadata {
            model: named,
            mode: given.mode.map(AgentMode::mode),
            ..SessionMetadata::default()
        };
        input.label = (label.model.is_some() || label.mode.is_some()).then(|| label.into());

        let then = Then::Sent {
            waits: given.wait != Some(false),
            revision: self.revision,
            mode: given.mode,
            model,
        };
        Ok(Ask::new(Op::Send(input), then).on(given.id.0))
    }

    fn permit(&self, given: &Permit) -> Ask {
        let request = number(given.id);
        let decision = match given.decision {
            Permission::Once => Decision::AllowOnce,
            Permission::Session => Decision::AllowSession,
            Permission::Project => Decision::AllowProject,
            Permission::Always => Decision::AllowAlways,
            Permission::Deny => Decision::Deny,
        };
        let lasts = !matches!(decision, Decision::AllowOnce | Decision::Deny);
        let edited =
            given.rule.map(str::trim).filter(|rule| lasts && !rule.is_empty()).map(str::to_owned);
        // Left to itself, the engine would allow all of a file tool: more than the client has shown.
        let mut prompts = self.sessions.iter().flat_map(|session| &session.prompts);
        let approval = prompts.find(|it| it.number == request).and_then(|it| it.approval());
        let on_file = approval.filter(|it| matches!(it.action, Action::Read(_) | Action::Write(_)));
        let shown =
            on_file.filter(|_| decision == Decision::AllowSession).and_then(names::suggested_rule);
        let op = match edited.clone().or(shown) {
            Some(rule) => {
                InternalOp::Respond { request, response: Response::Rule(decision, rule) }.into()
            }
            None => Op::Decide { request, decision },
        };
        Ask::new(op, Then::Answered(request, edited))
    }
}
