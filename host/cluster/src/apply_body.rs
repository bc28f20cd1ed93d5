//! Writes the body of a server-side apply.
//!
//! The API server reads that body as YAML. Most JSON is YAML too, but YAML refuses some characters,
//! takes others for line breaks, and limits the length of a key that has no `?` before it.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::Value;
use serde_json::ser::{Formatter, Serializer};

/// YAML's limit is 1,024 characters as written, and an escape takes six.
const LONG_KEY: usize = 1024 / 6 - 1;

struct ForYaml {
    marks_keys: bool,
}

impl Formatter for ForYaml {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, writer: &mut W, fragment: &str) -> io::Result<()> {
        let is_special = |c| {
            matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
        };
        let mut start = 0;
        if fragment.bytes().any(|byte| byte >= 0x7f) {
            for (index, special) in fragment.char_indices().filter(|(_, c)| is_special(*c)) {
                write!(writer, "{}\\u{:04x}", &fragment[start..index], special as u32)?;
                start = index + special.len_utf8();
            }
        }
        writer.write_all(&fragment.as_bytes()[start..])
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, writer: &mut W, first: bool) -> io::Result<()> {
        writer.write_all(if first { b"" } else { b"," })?;
        writer.write_all(if self.marks_keys { b"? " } else { b"" })
    }
}

fn has_long_key(value: &Value) -> bool {
    match value {
        Value::Object(members) => {
            members.iter().any(|(key, member)| key.len() > LONG_KEY || has_long_key(member))
        }
        Value::Array(items) => items.iter().any(has_long_key),
        _ => false,
    }
}

/// `body` as text that means the same in YAML. Unless it has a long key, that is JSON.
pub(crate) fn apply_body(body: &Value) -> Vec<u8> {
    let mut serializer =
        Serializer::with_formatter(Vec::with_capacity(512), ForYaml { marks_keys: has_long_key(body) });
    body.serialize(&mut serializer).expect("a tree's keys are strings");
    serializer.into_inner()
}
