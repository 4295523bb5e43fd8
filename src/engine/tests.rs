//! A program that embeds the library may unwind on a panic, and must not be left waiting by one.

use super::Engine;
use super::table::EngineTable;
use crate::agent::extension::{Extension, ExtensionEntry};
use crate::api::{
    Answer, Cause, Command, InternalOp, Kind, Op, Open, QueryContext, QueryKind, SessionId,
};
use crate::config::{Mode, Settings};
use crossbeam_channel::{Receiver, unbounded};
use std::sync::Arc;
use std::time::Duration;
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(60);

static PANICS_IN_A_JOB: EngineTable =
    EngineTable { extensions: &[], answer_query: |_, _| panic!("a bug in a query") };

static PANICS_IN_THE_DISPATCHER: EngineTable = EngineTable {
    extensions: &[ExtensionEntry { name: "faulty", open: |_| Ok(Some(Arc::new(PanicsAtStart))) }],
    answer_query: |_, _| Ok(Answer::Done),
};

/// The dispatcher's own thread starts extensions.
struct PanicsAtStart;

impl Extension for PanicsAtStart {
    fn start(&self) {
        panic!("a bug in an extension");
    }
}

/// An engine with one session. Its events come through a channel, so that every wait has a limit.
struct Embedded {
    engine: Engine,
    events: Receiver<Kind>,
    settings: Arc<Settings>,
    _project: TempDir,
}

impl Embedded {
    fn open(table: &'static EngineTable) -> (Self, SessionId) {
        let project = tempfile::tempdir().unwrap();
        let open = Open::new(Settings::inert(project.path().into()));
        let settings = open.settings.clone();
        let engine = Engine::start_with(table).unwrap();
        let (sender, events) = unbounded();
        let reader = engine.clone();
        std::thread::spawn(move || {
            // The second stop shows that a later call does not wait either.
            let mut stops = 0;
            while stops < 2 {
                for event in reader.events() {
                    stops += usize::from(matches!(event.kind, Kind::Stopped(_)));
                    let _ = sender.send(event.kind);
                }
            }
        });
        engine.send(Command::new(0, open.into()));
        let embedded = Self { engine, events, settings, _project: project };
        let Ok(Answer::Opened(opened)) = embedded.answer(0) else { panic!("it did not open") };
        (embedded, opened.id)
    }

    fn next(&self) -> Kind {
        self.events.recv_timeout(PATIENCE).expect("the engine has gone silent")
    }

    fn answer(&self, wanted: u64) -> Result<Answer, String> {
        loop {
            if let Kind::Answered { tag, result, .. } = self.next()
                && tag == wanted
            {
                return result.map_err(|error| error.message);
            }
        }
    }

    fn stop_cause(&self) -> Cause {
        loop {
            if let Kind::Stopped(cause) = self.next() {
                return cause;
            }
        }
    }
}

#[test]
fn a_job_that_panics_is_answered_and_its_sessions_commands_go_on() {
    for ordered in [false, true] {
        let (embedded, id) = Embedded::open(&PANICS_IN_A_JOB);
        // The session's later commands wait for this query.
        let label = QueryKind::LabelSession { id: id.to_string(), label: Box::default() };
        let query = InternalOp::Query(QueryContext::new(&embedded.settings).query(label));
        for (tag, op) in [(1, query.into()), (2, Op::SetMode(Mode::Plan))] {
            let session = Some(id.clone());
            embedded.engine.send(Command { session, ordered, ..Command::new(tag, op) });
        }
        assert_eq!(embedded.answer(1).err().as_deref(), Some("internal error"));
        assert!(embedded.answer(2).is_ok());
        embedded.engine.send(Command::new(3, Op::Shutdown));
        assert_eq!(embedded.stop_cause(), Cause::Shutdown);
    }
}

#[test]
fn a_dispatcher_that_panics_leaves_nobody_waiting_for_events() {
    let (embedded, _) = Embedded::open(&PANICS_IN_THE_DISPATCHER);
    assert_eq!(embedded.stop_cause(), Cause::InternalError);
    assert_eq!(embedded.stop_cause(), Cause::InternalError);
}
