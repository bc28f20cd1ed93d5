//! Cuts a watch's bytes into its lines, however the network has cut them.

use bytes::BytesMut;

/// The bytes of a stream that have not been given out as lines yet.
#[derive(Default)]
pub struct Lines {
    buffer: BytesMut,
    /// How much of the buffer is known to hold no line end.
    searched: usize,
}

impl Lines {
    /// Takes the stream's next bytes.
    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    /// The next whole line that is not blank, with its end.
    pub fn pop(&mut self) -> Option<BytesMut> {
        while let Some(offset) = memchr::memchr(b'\n', &self.buffer[self.searched..]) {
            let line = self.buffer.split_to(std::mem::take(&mut self.searched) + offset + 1);
            if self.buffer.is_empty() {
                // An idle watch should not hold on to the memory of its largest burst.
                self.buffer = BytesMut::new();
            }
            if !line.trim_ascii().is_empty() {
                return Some(line);
            }
        }
        self.searched = self.buffer.len();
        None
    }
}
