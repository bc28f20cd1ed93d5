//! A module for development is an interpreter, and then a custom section with the plugin's source. The host compiles
//! only the interpreter, which an edit does not change.
//!
//! The section ends with the source's length and its own name, so it is found without parsing the module.

const NAME: &[u8] = b"tholepin-source";

fn section(source: &[u8]) -> [Vec<u8>; 2] {
    let tail = [&(source.len() as u32).to_le_bytes(), NAME].concat();
    let size = 1 + NAME.len() + source.len() + tail.len();
    // LEB128, padded to a fixed length.
    let size =
        [0, 7, 14, 21, 28].map(|shift| (size >> shift) as u8 & 0x7f | if shift < 28 { 0x80 } else { 0 });
    [[&[0][..], &size, &[NAME.len() as u8], NAME].concat(), tail]
}

/// The module in which `interpreter` runs `source`.
pub fn attach(interpreter: &[u8], source: &str) -> Vec<u8> {
    let [head, tail] = section(source.as_bytes());
    [interpreter, &head, source.as_bytes(), &tail].concat()
}

/// The interpreter and the source, if `module` came from [`attach`].
pub fn split(module: &[u8]) -> Option<(&[u8], &str)> {
    let (rest, length) = module.strip_suffix(NAME)?.split_last_chunk()?;
    let (rest, source) = rest.split_at(rest.len().checked_sub(u32::from_le_bytes(*length) as usize)?);
    let [head, _] = section(source);
    Some((rest.strip_suffix(&*head)?, str::from_utf8(source).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_attached_source_is_split_off() {
        for source in [String::new(), "é".repeat(200)] {
            let module = attach(b"\0asm", &source);
            assert_eq!(split(&module), Some((&b"\0asm"[..], &*source)));
            assert_eq!(split(&module[5..]), None);
        }
        assert_eq!(split(NAME), None);
        assert_eq!(split(&[&[0xff; 4], NAME].concat()), None);
    }
}
