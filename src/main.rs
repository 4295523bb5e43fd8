#[cfg(panic = "abort")]
#[path = "sys/no_backtrace.rs"]
mod no_backtrace;

fn main() -> std::process::ExitCode {
    treadle::main()
}
