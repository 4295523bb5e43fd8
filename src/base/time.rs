//! Times as text.

/// Formats milliseconds since 1970 as `2026-01-31T09:05:00.000Z`.
pub fn iso(ms: u64) -> String {
    // Days are counted from the March before a 400-year cycle, so that a leap day ends its year.
    let days = ms / 86_400_000 + 719_468;
    let in_cycle = days % 146_097;
    let year = (in_cycle - in_cycle / 1460 + in_cycle / 36_524 - in_cycle / 146_096) / 365;
    let in_year = in_cycle - (365 * year + year / 4 - year / 100);
    let from_march = (5 * in_year + 2) / 153;
    let month = (from_march + 2) % 12 + 1;
    let day = in_year - (153 * from_march + 2) / 5 + 1;
    let year = days / 146_097 * 400 + year + u64::from(month <= 2);
    let hour = ms / 3_600_000 % 24;
    let minute = ms / 60_000 % 60;
    let second = ms / 1000 % 60;
    let ms = ms % 1000;
    format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{ms:03}Z")
}

/// Returns the seconds since 1970 for a day and a time in UTC, or None for an earlier day.
pub fn seconds_at([year, month, day]: [u64; 3], [hour, minute, second]: [u64; 3]) -> Option<u64> {
    // Counted from March, a leap day comes last in its year.
    let year = year.checked_sub(u64::from(month < 3))?;
    let month = (month + 9) % 12;
    let days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day;
    Some(((days.checked_sub(719_469)? * 24 + hour) * 60 + minute) * 60 + second)
}

#[test]
fn a_time_and_its_text_agree_around_a_leap_day() {
    for (day, text) in
        [([2024, 2, 29], "2024-02-29"), ([2100, 3, 1], "2100-03-01"), ([1970, 1, 1], "1970-01-01")]
    {
        assert_eq!(
            iso(seconds_at(day, [23, 59, 58]).unwrap() * 1000),
            format!("{text}T23:59:58.000Z")
        );
    }
    assert_eq!(seconds_at([1969, 12, 31], [0; 3]), None);
}
