//! The HMAC at the end of each file in the cache, which shows that this host wrote it.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::sync::Arc;

use ring::hmac;

pub(crate) const SEAL_BYTES: usize = 32;

/// What one file of the cache must end in.
pub(crate) struct Seal {
    pub(crate) key: Arc<hmac::Key>,
    pub(crate) name: String,
}

impl Seal {
    pub(crate) fn check(&self, mut file: &File) -> io::Result<()> {
        let length = file.metadata()?.len().saturating_sub(SEAL_BYTES as u64);
        file.rewind()?;
        let contents = copy_and_hash(file.take(length), io::sink(), &self.name)?;
        let mut seal = Vec::new();
        file.read_to_end(&mut seal)?;
        hmac::verify(&self.key, contents.as_ref(), &seal)
            .map_err(|_| io::Error::other("it is damaged, or this host did not write it"))
    }
}

/// The hash covers the file's name, so that one module's code cannot pass for another's.
pub(crate) fn copy_and_hash(
    mut from: impl Read,
    mut to: impl Write,
    name: &str,
) -> io::Result<ring::digest::Digest> {
    let mut hash = ring::digest::Context::new(&ring::digest::SHA256);
    hash.update(name.as_bytes());
    let mut buffer = vec![0; 64 << 10];
    loop {
        match from.read(&mut buffer) {
            Ok(0) => return Ok(hash.finish()),
            Ok(length) => {
                hash.update(&buffer[..length]);
                to.write_all(&buffer[..length])?;
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}
