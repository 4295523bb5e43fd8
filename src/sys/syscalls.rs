//! The system calls that a filter may name, with their numbers on each processor.

use Call::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Call {
    Execve,
    Execveat,
    Open,
    Openat,
    Openat2,
    Creat,
    Truncate,
    Mkdir,
    Mkdirat,
    /// This is also `rmdir`.
    Unlink,
    Unlinkat,
    Rename,
    Renameat,
    Link,
    Linkat,
    Symlink,
    Symlinkat,
    Socket,
    Socketpair,
    Socketcall,
    Connect,
    Listen,
    Sendto,
    Sendmsg,
    Sendmmsg,
    IoUringSetup,
    Seccomp,
    Ioctl,
}

/// The columns are x86-64, i386, ARM64 with RISC-V, and ARM. A 0 means that there is no such call.
pub const NUMBERS: [(Call, [u16; 4]); 31] = [
    (Execve, [59, 11, 221, 11]),
    (Execveat, [322, 358, 281, 387]),
    (Open, [2, 5, 0, 5]),
    (Openat, [257, 295, 56, 322]),
    (Openat2, [437, 437, 437, 437]),
    (Creat, [85, 8, 0, 8]),
    (Truncate, [76, 92, 45, 92]),
    (Truncate, [0, 193, 0, 193]),
    (Mkdir, [83, 39, 0, 39]),
    (Mkdirat, [258, 296, 34, 323]),
    (Unlink, [84, 40, 0, 40]),
    (Unlink, [87, 10, 0, 10]),
    (Unlinkat, [263, 301, 35, 328]),
    (Rename, [82, 38, 0, 38]),
    (Renameat, [264, 302, 38, 329]),
    (Renameat, [316, 353, 276, 382]),
    (Link, [86, 9, 0, 9]),
    (Linkat, [265, 303, 37, 330]),
    (Symlink, [88, 83, 0, 83]),
    (Symlinkat, [266, 304, 36, 331]),
    (Socket, [41, 359, 198, 281]),
    (Socketpair, [53, 360, 199, 288]),
    (Socketcall, [0, 102, 0, 0]),
    (Connect, [42, 362, 203, 283]),
    (Listen, [50, 363, 201, 284]),
    (Sendto, [44, 369, 206, 290]),
    (Sendmsg, [46, 370, 211, 296]),
    (Sendmmsg, [307, 345, 269, 374]),
    (IoUringSetup, [425, 425, 425, 425]),
    (Seccomp, [317, 354, 277, 383]),
    (Ioctl, [16, 54, 29, 54]),
];

/// Each pair is seccomp's name for an instruction set that this processor runs, and its column.
pub const ARCHITECTURES: &[(u32, usize)] = if cfg!(target_arch = "x86_64") {
    &[(0xC000_003E, 0), (0x4000_0003, 1)]
} else if cfg!(target_arch = "aarch64") {
    &[(0xC000_00B7, 2), (0x4000_0028, 3)]
} else if cfg!(all(target_arch = "arm", target_endian = "little")) {
    &[(0x4000_0028, 3)]
} else if cfg!(target_arch = "riscv64") {
    &[(0xC000_00F3, 2)]
} else {
    &[]
};
