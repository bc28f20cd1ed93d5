//! Reads the YAML and JSON that people and plugins write. A file with a byte order mark, CRLF or UTF-16
//! reads like a clean one. An error is one line: the place, the cause and, for a misspelled name, the
//! nearest valid one. It never quotes the file, which may hold a credential.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use serde::de::DeserializeOwned;

/// The largest file that is read.
pub const MAX_BYTES: usize = 16 << 20;
/// The most maps, lists, keys and values in a YAML or JSON file.
pub const MAX_NODES: usize = 1_000_000;
/// How many of them its aliases may stand for.
pub const MAX_ALIASED_NODES: usize = 250_000;
/// The most text in it, with each alias counted as what it stands for.
pub const MAX_TEXT_BYTES: usize = 64 << 20;
/// Its deepest nesting.
pub const MAX_DEPTH: usize = 64;

/// Why a document could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

/// The text of a file in UTF-8 or UTF-16, without its byte order mark and with plain line ends.
pub fn decode(bytes: &[u8]) -> Result<String, Error> {
    if bytes.len() > MAX_BYTES {
        return Err(Error(format!("it is larger than the limit of {} MiB", MAX_BYTES >> 20)));
    }
    decode_any_size(bytes)
}

/// As [`decode`], for a caller that has a limit of its own.
pub fn decode_any_size(bytes: &[u8]) -> Result<String, Error> {
    match decode_leniently(bytes) {
        (text, false) => Ok(text),
        _ => Err(Error("it is not UTF-8 or UTF-16 text: save it as UTF-8".into())),
    }
}

/// The text with U+FFFD in place of what is malformed, and whether anything is.
pub fn decode_leniently(bytes: &[u8]) -> (String, bool) {
    let (text, _, is_malformed) = assumed_encoding(bytes).decode(bytes);
    (text.replace("\r\n", "\n").replace('\r', "\n"), is_malformed)
}

/// The encoding of a file with no byte order mark. YAML tells UTF-16 by the zero byte in its first
/// character, and such files must keep opening.
fn assumed_encoding(bytes: &[u8]) -> &'static Encoding {
    match bytes {
        [1..=0x7F, 0, ..] => UTF_16LE,
        [0, 1..=0x7F, ..] => UTF_16BE,
        _ => UTF_8,
    }
}

/// `text` with the line ends, the byte order mark and the encoding of the file `original`.
pub fn encode_like(original: &[u8], text: &str) -> Vec<u8> {
    let (encoding, mark) = Encoding::for_bom(original).unwrap_or((assumed_encoding(original), 0));
    let text = if original.contains(&b'\r') { text.replace('\n', "\r\n") } else { text.to_owned() };
    let mut bytes = original[..mark].to_vec();
    match encoding {
        _ if encoding == UTF_16LE => bytes.extend(text.encode_utf16().flat_map(u16::to_le_bytes)),
        _ if encoding == UTF_16BE => bytes.extend(text.encode_utf16().flat_map(u16::to_be_bytes)),
        _ => bytes.extend(text.bytes()),
    }
    bytes
}

/// Every document of a YAML or JSON file that is not empty.
pub fn from_yaml<T: DeserializeOwned>(bytes: &[u8]) -> Result<Vec<T>, Error> {
    let text = decode(bytes)?;
    serde_saphyr::from_multiple_with_options(&text, yaml_options()).map_err(|error| {
        let message = error.without_snippet().to_string();
        let message = message.lines().next().unwrap_or_default();
        let cause = message.rsplit_once(" at line ").map_or(message, |(cause, _)| cause);
        Error(explain(&text, error.location().map_or(0, |place| place.line() as usize), cause))
    })
}

fn yaml_options() -> serde_saphyr::Options {
    let mut options = serde_saphyr::Options::default();
    options.with_snippet = false;
    // Otherwise a key or a name such as `n`, `y` or `on` would turn into a boolean.
    options.strict_booleans = true;
    // As kubectl reads a file mode such as `0440`.
    options.legacy_octal_numbers = true;
    // Otherwise a long block that is commented out can overflow the parser's buffer for comments.
    options.emit_comments = false;
    options.alias_limits.max_total_replayed_events = MAX_ALIASED_NODES;
    // Our own limits bound all the rest, and the parser's defaults refuse files that people write.
    options.budget = serde_saphyr::budget! {
        max_nodes: MAX_NODES,
        max_depth: MAX_DEPTH,
        max_total_scalar_bytes: MAX_TEXT_BYTES,
        max_documents: MAX_NODES,
        max_aliases: MAX_NODES,
        max_anchors: MAX_NODES,
        max_merge_keys: MAX_NODES,
        max_events: 4 * MAX_NODES,
        enforce_alias_anchor_ratio: false,
    };
    options
}

/// The limit that the parser's `cause` is about, if it is about one.
fn limit_passed(cause: &str) -> Option<String> {
    let breach = cause.split_once("budget breached: ").map(|(_, breach)| breach);
    Some(match breach {
        _ if cause.contains("alias replay") => {
            format!("its aliases stand for more than the limit of {MAX_ALIASED_NODES} values")
        }
        _ if cause.contains("recursion limit") || breach?.starts_with("Depth") => {
            format!("it is nested deeper than the limit of {MAX_DEPTH} levels")
        }
        Some(breach) if breach.contains("Bytes") => {
            format!("its anchors and aliases stand for more than the limit of {} MiB", MAX_TEXT_BYTES >> 20)
        }
        _ => format!("it has more than the limit of {MAX_NODES} values: split it"),
    })
}

/// The parser's `cause` for an error in `line` (from 1; 0 if unknown), in the words of the file's author.
fn explain(text: &str, line: usize, cause: &str) -> String {
    if let Some(limit) = limit_passed(cause) {
        return format!("line {}: {limit}", line.max(1));
    }
    // A no-break space pasted from a web page looks like a plain one, and causes an error on another line.
    let pasted = |line: &str| line.trim_start_matches(' ').starts_with('\u{a0}') || line.contains(":\u{a0}");
    if let Some(index) = text.lines().position(pasted) {
        return format!("line {}: it has a no-break space: replace it with a plain one", index + 1);
    }
    let Some(source) = line.checked_sub(1).and_then(|index| text.lines().nth(index)) else {
        return with_nearest_name(cause);
    };
    let field = Some(source).filter(|source| !source.contains('{')).and_then(|source| source.split_once(':'));
    let field = field
        .map(|(name, _)| name.trim_matches([' ', '-', '"']))
        .filter(|name| crate::names::is_label_value(name));
    let field = field.map_or_else(|| "a field".to_owned(), |name| format!("`{name}`"));
    let cause = match cause {
        "invalid u16" | "invalid u32" | "invalid u64" | "invalid usize" => {
            format!("{field} must be a whole number that is not negative, without quotes")
        }
        _ if cause.starts_with("cannot deserialize null") => {
            format!("{field} has no value: give it one, or remove it")
        }
        _ => with_nearest_name(cause),
    };
    format!("line {line}: {cause}")
}

/// A value from JSON text. An error names the path to the field.
pub fn from_json<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    serde_json::from_str(text).map_err(|plain| {
        if plain.to_string().starts_with("recursion limit") {
            return Error("it is nested deeper than the limit of 127 levels".into());
        }
        // Tracking the path costs time, so it is done only to explain a failure.
        let tracked = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text));
        let path = tracked.err().map(|error| error.path().to_string()).filter(|path| path != ".");
        let message = plain.to_string();
        let cause = with_nearest_name(message.rsplit_once(" at line ").map_or(&message, |(cause, _)| cause));
        Error(path.map_or_else(|| cause.clone(), |path| format!("{path}: {cause}")))
    })
}

/// The candidate that `name` most likely misspells.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |text: &str| text.to_lowercase().replace(['_', '-'], "");
    let name = plain(&crate::text::shorten(name, 64));
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&name, &plain(candidate)), candidate))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// Turns serde's "unknown field `x`, expected one of …" into a suggestion, when one is near.
fn with_nearest_name(message: &str) -> String {
    let suggest = || {
        let (unknown, known) = message.split_once("`, expected ")?;
        let (_, name) = unknown.split_once('`').filter(|(start, _)| start.contains("unknown "))?;
        let right =
            nearest(name, known.split(['`', ',', ' ']).filter(|word| !["one", "of", "or"].contains(word)))?;
        Some(format!("{unknown}`: did you mean `{right}`?"))
    };
    crate::text::shorten(&suggest().unwrap_or_else(|| message.to_owned()), 600).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Sample {
        name: String,
        workers: u32,
    }

    #[test]
    fn every_way_of_saving_reads_the_same() {
        let clean = "# note\n---\nname: é\nworkers: 2\n---\n";
        let windows = clean.replace('\n', "\r\n");
        let utf16 =
            |text: &str, unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect::<Vec<u8>>();
        for bytes in [
            clean.as_bytes().to_vec(),
            format!("\u{feff}{windows}").into_bytes(),
            utf16(&format!("\u{feff}{windows}"), u16::to_le_bytes),
            utf16(&format!("\u{feff}{windows}"), u16::to_be_bytes),
            utf16(clean, u16::to_le_bytes),
            "{\n\t\"name\": \"é\",\n\t\"workers\": 2\n}".as_bytes().to_vec(),
        ] {
            assert_eq!(from_yaml(&bytes), Ok(vec![Sample { name: "é".into(), workers: 2 }]));
        }
    }

    #[test]
    fn a_misspelt_field_gets_its_line_and_the_right_name() {
        let error = from_yaml::<Sample>(b"name: a\nwokers: 2\n").unwrap_err();
        assert_eq!(error.0, "line 2: unknown field `wokers`: did you mean `workers`?");
    }

    #[test]
    fn a_slip_of_the_hand_is_named_with_its_fix() {
        let error = |text: &str| from_yaml::<Sample>(text.as_bytes()).unwrap_err().0;
        assert!(error("name: a\nworkers: \"2\"\n").starts_with("line 2: `workers` must be a whole number"));
        assert!(error("name:\nworkers: 2\n").starts_with("line 1: `name` has no value"));
        assert!(error("name: a\nworkers:\u{a0}2\n").starts_with("line 2: it has a no-break space"));
    }

    #[test]
    fn a_json_error_names_the_path() {
        let error = from_json::<Vec<Sample>>(r#"[{"name": "a", "workers": "2"}]"#).unwrap_err();
        assert_eq!(error.0, "[0].workers: invalid type: string \"2\", expected u32");
    }

    #[test]
    fn long_comments_many_documents_and_many_uses_of_an_anchor_are_read() {
        let count = |text: String| from_yaml::<serde_json::Value>(text.as_bytes()).map(|all| all.len());
        assert_eq!(count(format!("a:\n{0}  - \n{0}    b: 1\n", "  # - b: 0\n".repeat(100))), Ok(1));
        assert_eq!(count("a: 1\n---\n".repeat(2000)), Ok(2000));
        assert_eq!(count(format!("- &a {{b: 1}}\n{}", "- *a\n".repeat(500))), Ok(1));
    }
}
