//! Gives the release binaries the link arguments that make them smaller and quicker to start.
//! Linkers differ, so each argument is passed only if a small program can be linked with it.

#![allow(clippy::disallowed_methods, reason = "this runs in the build, not in Treadle")]

use std::path::Path;
use std::process::Command;

/// A release binary aborts on a panic, and so never reads the tables that unwinding needs. The C
/// runtime's start-up code refers to its own few bytes of them, which must stay for GNU ld.
const DISCARD_UNWIND_TABLES: &str = "SECTIONS { /DISCARD/ : { \
    *(EXCLUDE_FILE(*crtbegin* *crtend*) .eh_frame) \
    *(.gcc_except_table .gcc_except_table.*) } } INSERT AFTER .text;";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if variable("PROFILE") != "release" {
        return;
    }
    let script = Path::new(&variable("OUT_DIR")).join("discard.ld");
    std::fs::write(&script, DISCARD_UNWIND_TABLES).expect("cannot write to OUT_DIR");
    let mut wanted = vec![format!("-T{}", script.display()), "-Wl,--icf=all".into()];
    // Journals name the build by this.
    wanted.push("-Wl,--build-id".into());
    // Without LTO, `sys/no_backtrace.rs` meets the unwinder's function of the same name.
    wanted.push("-Wl,--allow-multiple-definition".into());
    if !variable("CARGO_CFG_TARGET_FEATURE").contains("crt-static") {
        // Otherwise the unwinder is one more library to load, for Treadle and for each command.
        wanted.push("-Wl,--push-state,--whole-archive,-lgcc_eh,--pop-state".into());
    }
    if is_native() {
        // A glibc before 2.36 cannot load packed relocations, which only running them shows.
        wanted.push("-Wl,-z,pack-relative-relocs".into());
    }
    let mut accepted = Vec::new();
    for argument in wanted {
        accepted.push(format!("-Clink-arg={argument}"));
        if probe_works(&accepted) {
            println!("cargo::rustc-link-arg-bins={argument}");
        } else {
            accepted.pop();
        }
    }
}

/// Says whether an empty program links with `arguments` and, if it is for this machine, runs.
fn probe_works(arguments: &[String]) -> bool {
    let folder = variable("OUT_DIR");
    let source = Path::new(&folder).join("probe.rs");
    let program = source.with_extension("");
    std::fs::write(&source, "fn main() {}").expect("cannot write to OUT_DIR");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.arg(&source).arg("-o").arg(&program).args(arguments);
    rustc.args(["--target", &variable("TARGET"), "-Cpanic=abort", "-Cstrip=symbols"]);
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    if let Ok(linker) = std::env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    succeeds(&mut rustc) && (!is_native() || succeeds(Command::new(program).current_dir(folder)))
}

fn succeeds(command: &mut Command) -> bool {
    command.output().is_ok_and(|output| output.status.success())
}

fn is_native() -> bool {
    variable("HOST") == variable("TARGET")
}

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_default()
}
