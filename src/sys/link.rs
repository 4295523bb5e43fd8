//! The build script. It has the release binary linked to start sooner and keep less in memory.

use std::path::Path;
use std::process::Command;

fn main() {
    let pass = |argument: &str| println!("cargo::rustc-link-arg-bins={argument}");
    println!("cargo::rerun-if-changed=src/sys/layout.ld");
    if given("PROFILE") != "release" || !uses_rusts_own_lld() {
        return;
    }
    pass(&format!("-T{}/src/sys/layout.ld", given("CARGO_MANIFEST_DIR")));
    if !given("CARGO_CFG_TARGET_FEATURE").contains("crt-static") {
        // Otherwise the unwinder is one more library to load, for Treadle and for each command.
        pass("-Wl,--push-state,--whole-archive,-lgcc_eh,--pop-state");
    }
    // Packed relocations take 2 kB in place of 170, but an older glibc cannot load them.
    if given("HOST") == given("TARGET") && glibc_minor() >= Some(36) {
        pass("-Wl,-z,pack-relative-relocs");
    }
}

/// GNU ld takes minutes over the script, and mold and gold refuse it.
fn uses_rusts_own_lld() -> bool {
    let libraries = output(&given("RUSTC"), &["--print", "target-libdir"]);
    given("TARGET") == "x86_64-unknown-linux-gnu"
        && Path::new(&libraries).with_file_name("bin/gcc-ld").exists()
        && given("RUSTC_LINKER").is_empty()
        && !given("CARGO_ENCODED_RUSTFLAGS").contains("link")
}

fn glibc_minor() -> Option<u32> {
    let version = output("getconf", &["GNU_LIBC_VERSION"]);
    version.strip_prefix("glibc 2.")?.split('.').next()?.parse().ok()
}

fn given(variable: &str) -> String {
    std::env::var(variable).unwrap_or_default()
}

/// Empty if the program is missing.
fn output(program: &str, arguments: &[&str]) -> String {
    let printed = Command::new(program).args(arguments).output().map(|it| it.stdout);
    String::from_utf8_lossy(&printed.unwrap_or_default()).trim().into()
}
