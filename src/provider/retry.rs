//! Decides how long to wait before a retry. The caller does the waiting, so that it can be cut
//! short.

use super::failure::{Failure, Kind};
use crate::base::now_ms;
use crate::base::time::seconds_at;
use crate::sys::random;
use std::time::Duration;

const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// A provider that asks for more than this is not waited for: the run ends with the cause.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// Returns the wait before retry number `retry` (from 1), or the failure to end with.
pub fn wait_before(
    retry: u64,
    allowed: u64,
    first_wait: Duration,
    failure: Failure,
) -> Result<(Duration, String), Failure> {
    let allowed = match failure.kind {
        Kind::Connection | Kind::Passing => allowed,
        Kind::Fumbled => allowed.min(2),
        _ => 0,
    };
    if allowed == 0 {
        return Err(failure);
    }
    let backoff = first_wait.saturating_mul(1 << (retry - 1).min(10)).min(LONGEST_BACKOFF);
    // Jitter takes off up to a quarter, so that runs which failed together do not return together.
    let jittered = backoff - backoff * u32::from(random::<1>()[0]) / 1024;
    let note = match failure.wait.unwrap_or(jittered) {
        _ if retry > allowed => format!("gave up after {retry} tries"),
        wait if wait > LONGEST_WAIT => format!("it asks for a wait of {} s", wait.as_secs()),
        wait => return Ok((wait, failure.message)),
    };
    Err(Failure { message: format!("{} ({note})", failure.message), ..failure })
}

/// Returns the wait that a response's headers ask for.
pub fn asked_wait(header: &dyn Fn(&str) -> Option<String>) -> Option<Duration> {
    let seconds = |text: &str, unit: f64| {
        Duration::try_from_secs_f64(text.trim().parse::<f64>().ok()? * unit).ok()
    };
    header("retry-after-ms").and_then(|ms| seconds(&ms, 0.001)).or_else(|| {
        let value = header("retry-after")?;
        seconds(&value, 1.0).or_else(|| {
            Some(Duration::from_millis((http_date(&value)? * 1000).saturating_sub(now_ms())))
        })
    })
}

/// Returns the seconds in words such as `try again in 1m2.5s`, `in 20ms` or `in 35 seconds`.
pub fn wait_in_words(message: &str) -> Option<f64> {
    let leads = ["try again in ", "retry in ", "retry after "];
    let mut rest = leads.iter().find_map(|lead| Some(message.split_once(lead)?.1))?;
    let mut total = None;
    loop {
        let after = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let Ok(amount) = rest[..rest.len() - after.len()].parse::<f64>() else { return total };
        let unit = after.trim_start();
        let units = [("ms", 0.001), ("milli", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0)];
        let (_, seconds) = units.iter().find(|(name, _)| unit.starts_with(name))?;
        *total.get_or_insert(0.0) += amount * seconds;
        rest = unit.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    }
}

/// Parses a date such as `Sun, 06 Nov 1994 08:49:37 GMT` into seconds since 1970.
fn http_date(date: &str) -> Option<u64> {
    let words: Vec<_> = date.split([' ', ':']).collect();
    let [_, day, month, year, hour, minute, second, _] = words[..] else { return None };
    let number = |text: &str| text.parse::<u16>().ok().map(u64::from);
    let months = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(' ');
    let (_, month) = months.zip(1..).find(|(name, _)| *name == month)?;
    let date = [number(year)?, month, number(day)?];
    seconds_at(date, [number(hour)?, number(minute)?, number(second)?])
}
