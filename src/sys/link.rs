//! The build script. It has the release binary linked to start sooner and keep less in memory.

use std::process::Command;

fn main() {
    let given = |name| std::env::var(name).unwrap_or_default();
    let pass = |argument: &str| println!("cargo::rustc-link-arg-bins={argument}");
    println!("cargo::rerun-if-changed=src/sys/layout.ld");
    // mold and gold refuse the script, and a user who has chosen a linker may have chosen them.
    let is_usual_linker = (given("RUSTC_LINKER").is_empty()
        || given("RUSTC_LINKER").ends_with("gcc"))
        && !given("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if given("PROFILE") != "release" || !given("TARGET").ends_with("linux-gnu") || !is_usual_linker
    {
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

fn glibc_minor() -> Option<u32> {
    let said = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout;
    str::from_utf8(&said).ok()?.trim().strip_prefix("glibc 2.")?.split('.').next()?.parse().ok()
}
