//! Jobs are commands that outlive the call that started them. They never outlive an interrupt or
//! their session.

use super::capture::Capture;
use super::observation::Observer;
use crate::base::json::Raw;
use crate::base::text::one_line;
use crate::base::{lock, spawn};
use crate::gate::effect::process::{Step, Stopper, Supervised};
use crate::journal::views::observed::Observed;
use crate::policy::JobInput;
use crate::tools::ToolEnv;
use crossbeam_channel::{Receiver, Sender, bounded};
use std::fs::File;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

/// This many jobs may run, and as many that have ended can still be read.
const MAX_JOBS: usize = 32;

#[derive(Default)]
pub struct Jobs {
    all: Mutex<Vec<Arc<BackgroundJob>>>,
    /// Each job adds here what it has done since that was last taken.
    observed: Mutex<Vec<(i32, Arc<Mutex<Observed>>)>>,
}

/// Holds a running command, and what its output passes through.
pub(super) struct Running {
    pub process: Supervised,
    pub capture: Capture,
    pub observer: Observer,
}

pub(super) struct BackgroundJob {
    /// This describes the job, as the gate sees any input to it.
    pub origin: JobInput,
    pub state: Mutex<JobState>,
    /// This channel gets a message when the job prints or ends.
    pub changed: Receiver<()>,
    pub observed: Arc<Mutex<Observed>>,
    stopper: Stopper,
    thread: Mutex<Option<JoinHandle<()>>>,
}

pub(super) struct JobState {
    pub capture: Capture,
    pub keyboard: Option<File>,
    /// This was typed, and no Enter has followed it.
    pub begun: String,
    pub end: Option<JobEnd>,
    /// A call's result has told the model of the end.
    pub is_end_told: bool,
    /// The model has been told of these refusals by the sandbox.
    pub refusals: Vec<String>,
    is_stopping: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum JobEnd {
    Exited(i32),
    /// The last of the processes that a command left running has ended.
    Ended,
    Stopped,
}

/// Holds what the model has yet to hear of a job that no longer runs.
pub struct JobNews {
    pub exit_code: Option<i32>,
    /// This is empty if the model knows already.
    pub text: String,
    /// The job belonged to an earlier process, so the user has not heard of its end either.
    pub is_lost: bool,
}

impl Jobs {
    pub(super) fn all(&self) -> Vec<Arc<BackgroundJob>> {
        lock(&self.all).clone()
    }

    pub(super) fn find(&self, id: i32) -> Option<Arc<BackgroundJob>> {
        self.all().into_iter().rfind(|job| job.origin.job == id)
    }

    /// Returns the job whose end the model has not been shown, if there is just one.
    pub(super) fn only_one(&self) -> Option<Arc<BackgroundJob>> {
        let mut open = self.all();
        open.retain(|job| !lock(&job.state).is_end_told);
        if open.len() > 1 {
            open.retain(|job| job.is_running());
        }
        if open.len() == 1 { open.pop() } else { None }
    }

    pub(super) fn check_room(&self) -> Result<(), String> {
        if self.all().iter().filter(|job| job.is_running()).count() < MAX_JOBS {
            return Ok(());
        }
        Err(format!("{MAX_JOBS} background jobs are running already. Stop one first."))
    }

    pub fn any_is_running(&self) -> bool {
        self.all().iter().any(|job| job.is_running())
    }

    /// Returns a line for each job.
    pub fn list(&self) -> Vec<String> {
        self.all().iter().map(|job| job.headline(lock(&job.state).end)).collect()
    }

    /// Keeps a command running, and follows its output on a thread of its own.
    pub(super) fn adopt(
        &self,
        running: Running,
        origin: JobInput,
        env: &ToolEnv,
    ) -> Result<(), String> {
        self.check_room()?;
        let Running { mut process, mut capture, observer } = running;
        capture.log.is_rolling = true;
        let state = JobState {
            capture,
            keyboard: process.keyboard.take(),
            begun: String::new(),
            end: None,
            is_end_told: false,
            refusals: Vec::new(),
            is_stopping: false,
        };
        let (wake, changed) = bounded(1);
        let job = Arc::new(BackgroundJob {
            origin,
            state: state.into(),
            changed,
            observed: observer.observed.clone(),
            stopper: process.stopper(),
            thread: Mutex::default(),
        });
        let followed = job.clone();
        let notify = env.notify.clone();
        let hold = env.keep_session()?;
        let thread = spawn("job", move || {
            let end = followed.follow(process, observer, &wake);
            drop(hold);
            followed.finish(end, &*notify);
        })?;
        *lock(&job.thread) = Some(thread);
        lock(&self.observed).push((job.origin.job, job.observed.clone()));
        let mut all = lock(&self.all);
        if all.len() >= 2 * MAX_JOBS
            && let Some(oldest) = all.iter().position(|job| !job.is_running())
        {
            all.remove(oldest);
        }
        all.push(job);
        Ok(())
    }

    /// Carries out a plain `kill ID` of a job, and says whether it was one. The sandbox would not
    /// let the signal through, and this way the job is gone when the call returns.
    pub(super) fn stop_by_command(&self, command: &str) -> bool {
        let (["kill", id] | ["kill", "-9" | "-15" | "-KILL" | "-TERM", id]) =
            command.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return false;
        };
        let Some(job) = id.parse().ok().and_then(|id| self.find(id)) else { return false };
        let was_running = job.is_running();
        job.stop();
        lock(&job.state).is_end_told |= was_running;
        was_running
    }

    /// Returns the news of a job that the model takes to be running, unless it is.
    pub fn news_of(&self, id: i32) -> Option<JobNews> {
        let Some(job) = self.find(id) else {
            let text = format!("job {id} is gone: it ended when this session was last closed");
            return Some(JobNews { exit_code: None, text, is_lost: true });
        };
        let state = lock(&job.state);
        let exit_code = if let JobEnd::Exited(code) = state.end? { Some(code) } else { None };
        let mut text = String::new();
        if !state.is_end_told {
            text = job.headline(state.end);
            let last_words = state.capture.last_words();
            if !last_words.is_empty() {
                text += &format!(". The end of its unread output:\n{last_words}");
            }
        }
        Some(JobNews { exit_code, text, is_lost: false })
    }

    /// Returns what each job has been seen to do since the last time.
    pub fn take_observed(&self) -> Vec<(i32, Raw)> {
        let mut seen = Vec::new();
        lock(&self.observed).retain(|(id, observed)| {
            let is_running = self.find(*id).is_some_and(|job| job.is_running());
            seen.extend(std::mem::take(&mut *lock(observed)).stored().map(|it| (*id, it)));
            is_running
        });
        seen
    }

    /// Stops all jobs at once, and waits until they are gone.
    pub fn stop_all(&self) {
        let all = self.all();
        for job in &all {
            job.begin_to_stop();
        }
        for job in &all {
            job.stop();
        }
    }
}

impl BackgroundJob {
    fn is_running(&self) -> bool {
        lock(&self.state).end.is_none()
    }

    fn begin_to_stop(&self) {
        lock(&self.state).is_stopping = true;
        self.stopper.stop();
    }

    /// Stops the job, and waits until it is gone.
    pub fn stop(&self) {
        self.begin_to_stop();
        if let Some(thread) = lock(&self.thread).take() {
            let _ = thread.join();
        }
    }

    fn headline(&self, end: Option<JobEnd>) -> String {
        let JobInput { job, command, .. } = &self.origin;
        format!("job {job} (`{}`) {}", one_line(command, 100), status(end))
    }

    fn follow(&self, mut process: Supervised, mut observer: Observer, wake: &Sender<()>) -> JobEnd {
        let mut end = JobEnd::Ended;
        loop {
            match process.next(None) {
                Step::Output(stream, bytes) => {
                    lock(&self.state).capture.push(stream, bytes);
                    let _ = wake.try_send(());
                }
                Step::Report(bytes) => observer.push(bytes),
                Step::Exited { code, .. } => end = JobEnd::Exited(code),
                Step::TimeUp | Step::Gone => return end,
            }
        }
    }

    fn finish(&self, mut end: JobEnd, notify: &dyn Fn(String)) {
        let mut state = lock(&self.state);
        for stream in 0..2 {
            state.capture.push(stream, &[]);
        }
        let last_line = match end {
            JobEnd::Exited(code) => format!("[exit {code}]\n"),
            _ => "[ended]\n".into(),
        };
        state.capture.log.push(last_line.as_bytes());
        state.keyboard = None;
        if state.is_stopping {
            end = JobEnd::Stopped;
        } else {
            notify(self.headline(Some(end)));
        }
        state.end = Some(end);
    }
}

/// Returns the words that follow a job's name.
pub(super) fn status(end: Option<JobEnd>) -> String {
    match end {
        None => "is running".into(),
        Some(JobEnd::Exited(code)) => format!("has ended with exit {code}"),
        Some(JobEnd::Ended) => "has ended".into(),
        Some(JobEnd::Stopped) => "was stopped".into(),
    }
}
