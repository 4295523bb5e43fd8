//! Processes that outlive the call that started them. They never outlive an interrupt or their
//! session.

use super::observation::Observer;
use crate::base::json::Raw;
use crate::base::{lock, spawn};
use crate::gate::effect::process::{Step, Stopper, Supervised};
use crate::journal::views::observed::Observed;
use crate::policy::secrets::Secrets;
use crate::tools::masking::Masker;
use crate::tools::output::Log;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

const MAX_JOBS: usize = 32;

#[derive(Default)]
pub struct Jobs {
    running: Mutex<Vec<(i32, Stopper, JoinHandle<()>)>>,
    /// Each job adds here what it has done since that was last taken.
    observed: Mutex<Vec<(i32, Arc<Mutex<Observed>>)>>,
}

/// Holds a running command, and what its output passes through.
pub(super) struct Running {
    pub process: Supervised,
    pub maskers: [Masker; 2],
    pub log: Log,
    pub observer: Observer,
}

impl Jobs {
    pub(super) fn check_room(&self) -> Result<(), String> {
        let mut jobs = lock(&self.running);
        jobs.retain(|(_, _, thread)| !thread.is_finished());
        if jobs.len() < MAX_JOBS {
            return Ok(());
        }
        Err(format!("{MAX_JOBS} background jobs are running already. Stop one with kill first."))
    }

    pub fn any_is_running(&self) -> bool {
        lock(&self.running).iter().any(|(_, _, thread)| !thread.is_finished())
    }

    /// Keeps a command running, and copies its output to its log.
    pub(super) fn adopt(&self, running: Running, secrets: Arc<Secrets>) -> Result<(), String> {
        self.check_room()?;
        let id = running.process.id();
        let stopper = running.process.stopper();
        lock(&self.observed).push((id, running.observer.observed.clone()));
        let thread = spawn("job", move || running.follow(&secrets))?;
        lock(&self.running).push((id, stopper, thread));
        Ok(())
    }

    /// Carries out a plain `kill ID` of a job, and says whether it was one. The sandbox would not
    /// let the signal through, and this way the job is gone when the call returns.
    pub(super) fn stop_by_command(&self, command: &str) -> bool {
        match command.split_whitespace().collect::<Vec<_>>()[..] {
            ["kill", id] | ["kill", "-9" | "-15" | "-KILL" | "-TERM", id] => {
                self.stop(&|job| id.parse() == Ok(job))
            }
            _ => false,
        }
    }

    /// Returns what each job has been seen to do since the last time.
    pub fn take_observed(&self) -> Vec<(i32, Raw)> {
        let mut seen = Vec::new();
        lock(&self.observed).retain(|(id, observed)| {
            let is_running = Arc::strong_count(observed) > 1;
            seen.extend(std::mem::take(&mut *lock(observed)).stored().map(|it| (*id, it)));
            is_running
        });
        seen
    }

    pub fn stop_all(&self) {
        self.stop(&|_| true);
    }

    /// Stops the wanted jobs, waits until they are gone, and says whether there were any.
    fn stop(&self, wanted: &dyn Fn(i32) -> bool) -> bool {
        let jobs: Vec<_> = lock(&self.running).extract_if(.., |(id, ..)| wanted(*id)).collect();
        for (_, stopper, _) in jobs.iter() {
            stopper.stop();
        }
        let any = !jobs.is_empty();
        for (.., thread) in jobs {
            let _ = thread.join();
        }
        any
    }
}

impl Running {
    fn follow(mut self, secrets: &Secrets) {
        let mut masked = Vec::new();
        let mut ending = "[ended]\n".to_owned();
        loop {
            masked.clear();
            match self.process.next(None) {
                Step::Output(stream, bytes) => {
                    self.maskers[stream].push(secrets, bytes, &mut masked)
                }
                Step::Report(bytes) => self.observer.push(secrets, bytes),
                Step::Exited { code, .. } => ending = format!("[exit {code}]\n"),
                Step::TimeUp | Step::Gone => break,
            }
            self.log.push_rolling(&masked);
        }
        for masker in &mut self.maskers {
            masker.push(secrets, &[], &mut masked);
        }
        masked.extend(ending.bytes());
        self.log.push_rolling(&masked);
    }
}
