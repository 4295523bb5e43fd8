//! What the binaries do on a panic. A program that embeds the library keeps its own strategy.

use crate::sys::io::Standard;
use crate::sys::modes;
use std::backtrace::Backtrace;
use std::io::Write;

fn advice(program: &str) -> String {
    format!(
        "Treadle has stopped, and the commands that it started end with it. A saved session is intact.
To go on with the latest one in this folder:     {program} run -c \"Go on\"
To go on with another (`treadle threads list`):  {program} run --resume=ID \"Go on\"
To take back an unfinished --atomic run:         treadle undo ID
"
    )
}

/// Makes a panic on any thread restore the terminal, say how to resume, and abort. A debug build
/// aborts too, so that tests see what users see.
pub fn install_hook(program: &'static str) {
    std::panic::set_hook(Box::new(move |panic| {
        modes::restore();
        let mut report = format!("\n{program}: {panic}\n{}", advice(program));
        // A release build has no tables to walk the stack with.
        if cfg!(debug_assertions) {
            report += &format!("{}\n", Backtrace::capture());
        }
        let _ = { Standard::ERROR }.write_all(report.as_bytes());
        std::process::abort();
    }));
}

#[cfg(test)]
mod tests {
    use crate::sys::{io::Standard, password::EchoOff};
    use std::io::Write;
    use std::process::{Command, Stdio};

    /// The tests below start this one in a terminal. It changes the modes, and panics on a thread.
    #[test]
    #[ignore = "no test, but the program that the others start"]
    fn crashing_program() {
        let Ok(change) = std::env::var("CRASH_AFTER") else { return };
        super::install_hook("treadle");
        match &*change {
            #[cfg(feature = "console")]
            "raw" => crate::sys::terminal::Terminal::find().unwrap().take(),
            _ => std::mem::forget(EchoOff::begin().unwrap()),
        }
        let modes = Command::new("stty").arg("-g").stdin(Stdio::inherit()).output().unwrap();
        { Standard::OUT }.write_all(&[b"\nmodes=", &*modes.stdout].concat()).unwrap();
        let _ = std::thread::spawn(|| panic!("on purpose")).join();
    }

    /// Crashes in a pseudo-terminal that `script` makes, and returns all that it showed.
    fn crash_after(change: &str) -> String {
        let line = "ulimit -c 0; echo modes=$(stty -g); \"$PROGRAM\" --ignored crashing_program; \
            echo status=$?; echo modes=$(stty -g)";
        let mut script = Command::new("script");
        script.args(["-qc", line, "/dev/null"]).env("SHELL", "/bin/sh").env("CRASH_AFTER", change);
        script.env("PROGRAM", std::env::current_exe().unwrap()).env_remove("RUST_BACKTRACE");
        let mut child = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let _open_input = child.stdin.take();
        let shown = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();

        let modes: Vec<_> = shown.lines().filter(|line| line.starts_with("modes=")).collect();
        let [before, during, after] = modes[..] else { panic!("{shown}") };
        assert_ne!(during, before);
        assert_eq!(after, before);
        for part in ["on purpose", "treadle run -c", "--resume", "treadle undo", "status=134"] {
            assert!(shown.contains(part), "expected {part:?} in:\n{shown}");
        }
        shown
    }

    #[test]
    fn a_panic_at_a_password_prompt_turns_echo_on_again() {
        crash_after("password");
    }

    #[test]
    #[cfg(feature = "console")]
    fn a_panic_in_the_console_ends_raw_mode_and_paste_marks() {
        let shown = crash_after("raw");
        assert!(shown.split_once("\x1b[?2004h").unwrap().1.contains("\x1b[?2004l"), "{shown}");
    }
}
