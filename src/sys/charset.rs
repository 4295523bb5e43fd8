//! Legacy character sets, through the C library's tables, so that the binary carries none.

use std::ffi::CString;

/// Decodes `bytes`, or returns None if the system does not know the character set. Bytes that do
/// not fit it become U+FFFD.
pub fn to_utf8(charset: &str, mut bytes: &[u8]) -> Option<String> {
    let name = CString::new(charset).ok()?;
    // SAFETY: both names end in NUL.
    let converter = unsafe { libc::iconv_open(c"UTF-8".as_ptr(), name.as_ptr()) };
    if converter as isize == -1 {
        return None;
    }
    let mut text = String::new();
    let mut buffer = [0u8; 4096];
    loop {
        let mut input = bytes.as_ptr().cast_mut().cast();
        let mut left = bytes.len();
        let mut output = buffer.as_mut_ptr().cast();
        let mut room = buffer.len();
        // No input means: give up the character that was held back for an accent to follow.
        let source = if left == 0 { std::ptr::null_mut() } else { &raw mut input };
        // SAFETY: each pointer and its count are those of `bytes`, which is only read, or `buffer`.
        unsafe { libc::iconv(converter, source, &mut left, &mut output, &mut room) };
        text += &String::from_utf8_lossy(&buffer[..buffer.len() - room]);
        match bytes.len() - left {
            _ if bytes.is_empty() => break,
            0 => {
                text.push(char::REPLACEMENT_CHARACTER);
                bytes = &bytes[1..];
            }
            used => bytes = &bytes[used..],
        }
    }
    // SAFETY: it was opened above, and is not used again.
    unsafe { libc::iconv_close(converter) };
    Some(text)
}
