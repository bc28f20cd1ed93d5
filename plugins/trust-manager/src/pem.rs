//! Reads and writes PEM as the original does: text between blocks, and a damaged block, are passed over.

use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use base64::prelude::{BASE64_STANDARD, Engine};

/// Some encoders leave bits set in the last character.
const LENIENT: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

#[derive(Debug, PartialEq)]
pub struct Block<'a> {
    pub label: &'a str,
    pub has_headers: bool,
    pub bytes: Vec<u8>,
}

pub fn blocks(text: &str) -> Vec<Block<'_>> {
    let (mut blocks, mut open, mut body) = (Vec::new(), None, Vec::new());
    for line in text.lines().map(|line| line.trim_end_matches([' ', '\t', '\r'])) {
        if let Some(rest) = line.strip_prefix("-----BEGIN ") {
            open = rest.strip_suffix("-----").map(|label| Block { label, has_headers: false, bytes: vec![] });
            body.clear();
        } else if let Some(rest) = line.strip_prefix("-----END ") {
            let closed = open.take().filter(|block| rest.strip_suffix("-----") == Some(block.label));
            blocks
                .extend(closed.and_then(|block| Some(Block { bytes: LENIENT.decode(&body).ok()?, ..block })));
        } else if let Some(block) = &mut open {
            if body.is_empty() && line.contains(':') {
                block.has_headers = true;
            } else {
                body.extend(line.bytes().filter(|byte| !b" \t\r".contains(byte)));
            }
        }
    }
    blocks
}

/// The certificates as one text, with no line break at its end.
pub fn encode<'a>(certificates: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut text = String::new();
    for der in certificates {
        text.push_str("-----BEGIN CERTIFICATE-----\n");
        for line in der.chunks(48) {
            BASE64_STANDARD.encode_string(line, &mut text);
            text.push('\n');
        }
        text.push_str("-----END CERTIFICATE-----\n");
    }
    text.pop();
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::samples::Random;

    #[test]
    fn any_bytes_come_back_through_comments_and_either_line_ending() {
        let mut random = Random::new(1);
        for _ in 0..200 {
            let all: Vec<Vec<u8>> = (0..random.below(4)).map(|_| random.bytes(200)).collect();
            let text = encode(all.iter().map(Vec::as_slice));
            let text = text.replace("-----BEGIN", ["-----BEGIN", "# a: b\n\n-----BEGIN"][random.below(2)]);
            let text = text.replace('\n', ["\n", "\r\n", " \n"][random.below(3)]);
            assert_eq!(blocks(&text).into_iter().map(|block| block.bytes).collect::<Vec<_>>(), all);
        }
    }

    #[test]
    fn damaged_block_is_passed_over_and_the_next_is_read() {
        let good = "-----BEGIN A-----\nName: value\n\nYQ==\n-----END A-----";
        for damaged in [
            "-----BEGIN B-----\nYQ==\n",
            "-----BEGIN B-----\n!!!!\n-----END B-----\n",
            "-----BEGIN B-----\nYQ==\n-----END C-----\n",
            " -----BEGIN B-----\nYQ==\n-----END B-----\n",
        ] {
            let expected = Block { label: "A", has_headers: true, bytes: b"a".to_vec() };
            assert_eq!(blocks(&format!("{damaged}{good}")), [expected]);
        }
    }
}
