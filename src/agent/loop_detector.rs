//! Detects a turn that repeats itself. The model is warned first, and the turn ends only if the
//! model goes on.

use super::extension::TurnResult;
use crate::api::{Ending, Fault};
use crate::base::sha256;
use crate::message::{Call, Detail, Outcome};
use crate::tools::shell::background::Jobs;

const MAX_REPEATS: u32 = 20;
/// Remembering this many calls catches a model that alternates between a few.
const REMEMBERED: usize = 8;
/// These tools ask how other work is getting on.
const POLLING_TOOLS: [&str; 2] = ["wait_agent", "list_agents"];

/// Holds a hash of each recent call with its result, and how often that has come.
type Recent = Vec<(String, u32)>;

#[derive(Default)]
pub struct LoopDetector {
    failures: Recent,
    successes: Recent,
    pauses: u32,
}

impl LoopDetector {
    pub fn note(&mut self, call: &Call, outcome: &mut Outcome, jobs: &Jobs) {
        let recent = if outcome.is_error { &mut self.failures } else { &mut self.successes };
        let times = count(recent, call, outcome);
        if times == 1 || is_polling(call, outcome, jobs) {
            // Something is new, so to look again at the rest is no repeat.
            self.successes.iter_mut().for_each(|(_, times)| *times = 1);
        } else if !outcome.is_error && times > 2 {
            outcome.text += &format!(
                "\n[You have repeated this same call {times} times, with the same result each \
                 time. Do something different, or give your answer.]"
            );
        }
        if outcome.is_error && times > 1 {
            outcome.text += &format!(
                "\n[You have repeated this same call {times} times, and it failed the same way \
                 each time. Do something different.]"
            );
        } else if !outcome.is_error
            && matches!(outcome.detail, Some(Detail::Changed { .. } | Detail::Ran { .. }))
        {
            // After a change, the same call is a new attempt.
            self.failures.clear();
        }
    }

    /// Ends a turn that is stuck. The loop calls this after each step that does not end it.
    pub fn check(&mut self, paused: bool) -> TurnResult {
        self.pauses = if paused { self.pauses + 1 } else { 0 };
        let is_stuck = |recent: &Recent| recent.iter().any(|(_, times)| *times >= MAX_REPEATS);
        let what = if is_stuck(&self.failures) {
            "repeated the same failing call"
        } else if is_stuck(&self.successes) {
            "repeated the same call, with the same result,"
        } else if self.pauses >= MAX_REPEATS {
            "paused its reply"
        } else {
            return Ok(());
        };
        let problem = format!(
            "the model {what} {MAX_REPEATS} times; reword the task, or choose another model"
        );
        Err(Ending::Failed(Fault::Stuck, problem))
    }
}

/// Counts a call with its result, and returns how often they have come.
fn count(recent: &mut Recent, call: &Call, outcome: &Outcome) -> u32 {
    let mut attempt = [&call.name, &call.arguments, &outcome.text].map(String::as_str).join("\0");
    attempt.extend(outcome.media.iter().map(|media| media.sha256.as_str()));
    let key = sha256(attempt.as_bytes());
    let earlier = recent.extract_if(.., |(known, _)| *known == key).next();
    let times = earlier.map_or(1, |(_, times)| times + 1);
    recent.truncate(REMEMBERED);
    recent.insert(0, (key, times));
    times
}

/// Says whether a call waits for something else, or looks on while a background job runs.
fn is_polling(call: &Call, outcome: &Outcome, jobs: &Jobs) -> bool {
    match outcome.detail {
        _ if outcome.is_error => false,
        Some(Detail::Changed { .. }) => false,
        Some(Detail::Ran { .. }) if call.arguments.contains("sleep ") => true,
        _ => POLLING_TOOLS.contains(&call.name.as_str()) || jobs.any_is_running(),
    }
}
