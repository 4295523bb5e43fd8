//! What some tests need of the machine. Without it they are skipped, except in CI, where they fail.

use std::io::Write;
use std::process::Command;

/// Says whether the calling test must be skipped, and says so past the test runner's capture,
/// since a skipped test is reported as passed. With `CI` set, it fails the test instead.
#[track_caller]
pub fn skipped_unless(present: bool, what: &str) -> bool {
    if !present {
        assert!(std::env::var_os("CI").is_none(), "this test needs {what}, and CI skips no test");
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        let _ = writeln!(std::io::stderr(), "SKIPPED {test}: it needs {what}");
    }
    !present
}

#[track_caller]
#[allow(unsafe_code, reason = "the kernel is asked, so that the product cannot skip its own tests")]
pub fn lacks_landlock() -> bool {
    // SAFETY: with a null pointer and this flag, the call only returns a version.
    let version = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1) };
    skipped_unless(version > 0, "Landlock")
}

/// A container may have strace and still forbid tracing, so it is tried.
#[track_caller]
pub fn lacks_strace() -> bool {
    let tried = Command::new("strace").args(["-o", "/dev/null", "true"]).output();
    skipped_unless(tried.is_ok_and(|output| output.status.success()), "strace")
}

#[track_caller]
pub fn lacks_program(name: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    skipped_unless(std::env::split_paths(&path).any(|folder| folder.join(name).is_file()), name)
}
