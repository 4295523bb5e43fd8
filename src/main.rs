#[cfg(panic = "abort")]
#[path = "sys/no_backtrace.rs"]
mod no_backtrace;

/// The allocator of Zig's musl grows without end when one thread frees what another allocated.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

fn main() -> std::process::ExitCode {
    treadle::main()
}
