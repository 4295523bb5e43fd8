//! Detects a turn that repeats itself. The model is warned first, and the turn ends only if the
//! model goes on.

use super::extension::TurnResult;
use crate::api::{Ending, Fault};
use crate::base::sha256;
use crate::message::{Call, Detail, Outcome};

const MAX_REPEATS: u32 = 20;
/// Remembering this many failures catches a model that alternates between a few calls.
const REMEMBERED: usize = 8;

#[derive(Default)]
pub struct LoopDetector {
    /// A hash of each recent failure's call and result, and how often it has come.
    failures: Vec<(String, u32)>,
    pauses: u32,
}

impl LoopDetector {
    pub fn note(&mut self, call: &Call, outcome: &mut Outcome) {
        if !outcome.is_error {
            // After a change, the same call is a new attempt.
            if matches!(outcome.detail, Some(Detail::Changed { .. } | Detail::Ran { .. })) {
                self.failures.clear();
            }
            return;
        }
        let attempt = [&call.name, &call.arguments, &outcome.text].map(String::as_str).join("\0");
        let key = sha256(attempt.as_bytes());
        let earlier = self.failures.extract_if(.., |(known, _)| *known == key).next();
        let times = earlier.map_or(1, |(_, times)| times + 1);
        self.failures.truncate(REMEMBERED);
        self.failures.insert(0, (key, times));
        if times > 1 {
            outcome.text += &format!(
                "\n[You have repeated this same call {times} times, and it failed the same way \
                 each time. Do something different.]"
            );
        }
    }

    /// Ends a turn that is stuck. The loop calls this after each step that does not end it.
    pub fn check(&mut self, paused: bool) -> TurnResult {
        self.pauses = if paused { self.pauses + 1 } else { 0 };
        let what = if self.failures.iter().any(|(_, times)| *times >= MAX_REPEATS) {
            "repeated the same failing call"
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
