//! The user's time zone, which only the C library knows.

/// Formats a time in milliseconds since 1970 as `YYYY-MM-DD`, in the user's time zone.
pub fn local_date(ms: u64) -> String {
    // SAFETY: all zeros is a valid `tm`, and localtime_r writes only to the one that it is given.
    let day = unsafe {
        let mut day: libc::tm = std::mem::zeroed();
        libc::localtime_r(&((ms / 1000) as _), &mut day);
        day
    };
    format!("{}-{:02}-{:02}", day.tm_year + 1900, day.tm_mon + 1, day.tm_mday)
}
