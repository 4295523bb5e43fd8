//! Copies a file so that its holes stay holes.

use crate::base::copy_and_hash;
use std::fs::File;
use std::io::{self, Read, Seek, Write};

const BLOCK_BYTES: usize = 4096;

/// Skips blocks of zeros in place of writing them.
pub struct Sparse<W>(pub W);

impl<W: Write + Seek> Write for Sparse<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let is_hole = |block: &[u8]| block == &[0; BLOCK_BYTES][..block.len()];
        let starts_with_hole = bytes.chunks(BLOCK_BYTES).next().is_some_and(is_hole);
        let alike =
            bytes.chunks(BLOCK_BYTES).take_while(|block| is_hole(block) == starts_with_hole);
        let length: usize = alike.map(<[u8]>::len).sum();
        if starts_with_hole {
            self.0.seek_relative(length as i64).map(|()| length)
        } else {
            self.0.write(&bytes[..length])
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Fills an empty file, and returns the content's hash.
#[allow(
    clippy::disallowed_methods,
    reason = "the file was opened under a permit, or is Treadle's own"
)]
pub fn fill(file: &mut File, content: &mut dyn Read, with_holes: bool) -> io::Result<String> {
    if !with_holes {
        return Ok(copy_and_hash(content, file)?.0);
    }
    let (hash, size) = copy_and_hash(content, &mut Sparse(&*file))?;
    file.set_len(size).map(|()| hash)
}
