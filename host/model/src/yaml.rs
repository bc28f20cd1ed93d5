//! Writes values as a person would write them in a case: what names a thing comes first, and a short
//! map or list of plain values takes one line. Whatever is written reads back the same.

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::{FlowMap, FlowSeq, SerializerOptions};

/// Keys that lead, in this order. The rest follow in the order of the alphabet.
const LEADING: [&str; 18] = [
    "for",
    "object",
    "reference",
    "apiVersion",
    "kind",
    "endpoint",
    "method",
    "path",
    "type",
    "name",
    "namespace",
    "metadata",
    "spec",
    "status",
    "reason",
    "message",
    "actions",
    "failure",
];

/// The most that a map or list on one line may take, as JSON.
const SHORT_BYTES: usize = 72;

/// A whole document, in block style at its top.
pub fn document(value: &Value) -> String {
    write(&Styled { value, may_be_flow: false })
}

/// A map or list on one line, whatever its depth, if that is not unwieldy.
pub fn one_line(value: &Value) -> Option<String> {
    let fits = (value.is_object() || value.is_array()) && value.to_string().len() <= 2 * SHORT_BYTES;
    let text = fits.then(|| write(&Flow(value)))?;
    Some(text.trim_end().to_owned()).filter(|line| !line.contains('\n'))
}

fn write(value: &impl Serialize) -> String {
    let mut options = SerializerOptions::default();
    options.compact_list_indent = false;
    // A message stays on one line, so that it can be searched for.
    options.folded_wrap_chars = usize::MAX / 2;
    // JSON is YAML too.
    serde_saphyr::to_string_with_options(value, options)
        .unwrap_or_else(|_| serde_json::to_string(value).unwrap_or_default() + "\n")
}

struct Styled<'a> {
    value: &'a Value,
    may_be_flow: bool,
}

struct Flow<'a>(&'a Value);

impl Serialize for Flow<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let plain = Styled { value: self.0, may_be_flow: false };
        if self.0.is_object() {
            FlowMap(plain).serialize(serializer)
        } else {
            FlowSeq(plain).serialize(serializer)
        }
    }
}

impl Serialize for Styled<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.may_be_flow && is_short(self.value) {
            return Flow(self.value).serialize(serializer);
        }
        match self.value {
            Value::Object(map) => {
                let mut members: Vec<_> = map.iter().collect();
                members.sort_by_key(|(key, _)| {
                    LEADING.iter().position(|first| first == key).unwrap_or(usize::MAX)
                });
                serializer.collect_map(
                    members.into_iter().map(|(key, value)| (key, Styled { value, may_be_flow: true })),
                )
            }
            // An action or a log line reads best as `- key: value`.
            Value::Array(items) => serializer.collect_seq(items.iter().map(|value| Styled {
                value,
                may_be_flow: value.as_object().is_none_or(|map| map.len() > 1),
            })),
            scalar => scalar.serialize(serializer),
        }
    }
}

fn is_short(value: &Value) -> bool {
    let plain = |value: &Value| match value {
        Value::String(text) => !text.contains('\n'),
        other => !other.is_object() && !other.is_array(),
    };
    let flat = match value {
        Value::Object(map) => map.values().all(plain),
        Value::Array(items) => items.iter().all(plain),
        _ => false,
    };
    flat && value.to_string().len() <= SHORT_BYTES
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn names_lead_and_short_maps_take_one_line() {
        let value = json!({"actions": [
            {"child": {"adopt": true, "object": {"data": {"a": "1"}, "kind": "ConfigMap", "metadata": {"name": "x"}}}},
            {"condition": {"status": "True", "type": "Ready"}},
            {"requeueAfter": "30s"},
            "release",
        ]});
        let expected = "\
actions:
  - child:
      object:
        kind: ConfigMap
        metadata: {name: x}
        data: {a: \"1\"}
      adopt: true
  - condition: {type: Ready, status: \"True\"}
  - requeueAfter: 30s
  - release
";
        assert_eq!(document(&value), expected);
    }
}
