//! Extended attributes, such as access lists. No call here follows a link.

use super::checked;
use std::ffi::{CStr, CString};
use std::io::Result;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Each pair is a name and its value. They are in order of name.
pub type Attributes = Vec<(CString, Vec<u8>)>;

/// Calls `fill` once for the size, and then for the bytes. What cannot be read is empty.
fn fetch(fill: &dyn Fn(&mut [u8]) -> isize) -> Vec<u8> {
    let mut bytes = vec![0; fill(&mut []).max(0) as usize];
    if !bytes.is_empty() {
        let size = fill(&mut bytes).max(0) as usize;
        bytes.truncate(size);
    }
    bytes
}

/// Leaves out the SELinux label, which every new file gets of its own accord.
pub fn read(path: &Path) -> Attributes {
    let Ok(path) = CString::new(path.as_os_str().as_bytes()) else { return Vec::new() };
    let path = path.as_ptr();
    // SAFETY: the path ends in a NUL, and the pointer and the length are those of `out`.
    let names = fetch(&|out| unsafe { libc::llistxattr(path, out.as_mut_ptr().cast(), out.len()) });
    let mut attributes = Attributes::new();
    for name in names.split_inclusive(|byte| *byte == 0).flat_map(CStr::from_bytes_with_nul) {
        if name != c"security.selinux" {
            // SAFETY: the same holds, and the name ends in a NUL.
            let value = fetch(&|out| unsafe {
                libc::lgetxattr(path, name.as_ptr(), out.as_mut_ptr().cast(), out.len())
            });
            attributes.push((name.into(), value));
        }
    }
    attributes.sort_unstable();
    attributes
}

/// Sets an attribute, or removes it if there is no value.
pub fn set(path: &Path, name: &CStr, value: Option<&[u8]>) -> Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the path and the name end in a NUL, and the pointer and the length are the value's.
    let done = unsafe {
        match value {
            Some(value) => {
                libc::lsetxattr(path.as_ptr(), name.as_ptr(), value.as_ptr().cast(), value.len(), 0)
            }
            None => libc::lremovexattr(path.as_ptr(), name.as_ptr()),
        }
    };
    checked(done).map(drop)
}
