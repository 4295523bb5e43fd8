//! A release binary has neither unwinding tables nor symbols, so it can print no backtrace. Saying
//! so here lets the compiler drop the standard library's reader of debug information. Only the two
//! binaries include this file: a program that uses the library keeps its own backtraces.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};

const END_OF_STACK: c_int = 5;

// SAFETY: this has the signature of the unwinder's function, and reports a stack with no frames.
#[unsafe(no_mangle)]
extern "C" fn _Unwind_Backtrace(_visit: *const c_void, _data: *mut c_void) -> c_int {
    END_OF_STACK
}
