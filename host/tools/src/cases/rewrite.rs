//! Puts new expectations into a case file and disturbs as little as it can. Lines whose value has not
//! changed stay as they are, as do their comments, the line ends and the encoding.
//!
//! The result is read back, and refused unless it holds exactly the wanted values.

use std::collections::HashMap;

use serde_json::value::RawValue;
use serde_json::{Value, json};
use similar::{Algorithm, DiffOp};
use tholepin_model::{document, yaml};
use yaml_edit::{Document, Mapping, Sequence, YamlFile, YamlNode};

/// The file with `expect` replaced in each case for which `expectations` has a value.
pub fn with_expectations(file: &[u8], expectations: &[Option<Value>]) -> Result<Vec<u8>, String> {
    let text = document::decode(file).map_err(|error| error.0)?;
    let old: Vec<Value> = document::from_yaml(file).map_err(|error| error.0)?;
    let mut new = old.clone();
    for (case, expect) in new.iter_mut().zip(expectations) {
        if let (Some(case), Some(expect)) = (case.as_object_mut(), expect) {
            case.insert("expect".into(), expect.clone());
        }
    }
    // First try to edit value by value. If anchors or an unusual layout prevent that, rewrite all of
    // `expect`.
    [usize::MAX, 0]
        .into_iter()
        .filter_map(|depth| patch_file(&text, &old, &new, depth))
        .find(|text| document::from_yaml::<Value>(text.as_bytes()).is_ok_and(|read| read == new))
        .map(|text| document::encode_like(file, &text))
        .ok_or_else(|| {
            "cannot rewrite `expect` without changing the rest of the file: edit it by hand".into()
        })
}

fn patch_file(text: &str, old: &[Value], new: &[Value], depth: usize) -> Option<String> {
    if let Some(json) = new.first().and_then(|case| patch_json(text, &case["expect"])) {
        return Some(json);
    }
    let file: YamlFile = format!("{}\n", text.strip_suffix('\n').unwrap_or(text)).parse().ok()?;
    for (case, (old, new)) in file.documents().filter_map(|it| it.as_mapping()).zip(old.iter().zip(new)) {
        patch_map(&case, old, new, depth)?;
    }
    Some(file.to_string())
}

/// A case that is JSON stays JSON.
fn patch_json(text: &str, expect: &Value) -> Option<String> {
    let members: HashMap<String, &RawValue> = serde_json::from_str(text).ok()?;
    let indent = text.lines().nth(1).map_or("", |line| &line[..line.len() - line.trim_start().len()]);
    let expect = serde_json::to_string_pretty(expect).ok()?.replace('\n', &format!("\n{indent}"));
    Some(match members.get("expect").map(|old| old.get()) {
        Some(old) => {
            let start = old.as_ptr().addr() - text.as_ptr().addr();
            [&text[..start], &expect, &text[start + old.len()..]].concat()
        }
        None => {
            let (members, end) = text.split_at(text[..text.rfind('}')?].trim_end().len());
            format!("{members},\n{indent}\"expect\": {expect}{end}")
        }
    })
}

/// `value` as a node to put into a file, on one line if it goes into a flow map or list.
fn node(value: &Value, in_flow: bool) -> Option<YamlNode> {
    let entry = json!({"v": value});
    let text = match in_flow {
        true => yaml::one_line(&entry).unwrap_or_else(|| entry.to_string()),
        false => yaml::document(&entry),
    };
    text.parse::<Document>().ok()?.get("v")
}

/// Edits `written` in place, if it and `new` are both maps or both lists. None if it must be replaced.
fn patch(written: Option<YamlNode>, old: &Value, new: &Value, depth: usize) -> Option<()> {
    let (written, depth) = (written?, depth.checked_sub(1)?);
    match (old, new) {
        (Value::Object(old_map), Value::Object(map)) if map.keys().any(|key| old_map.contains_key(key)) => {
            patch_map(written.as_mapping()?, old, new, depth)
        }
        (Value::Array(old), Value::Array(new)) if !old.is_empty() && !new.is_empty() => {
            patch_list(written.as_sequence()?, old, new, depth)
        }
        _ => None,
    }
}

fn patch_map(map: &Mapping, old: &Value, new: &Value, depth: usize) -> Option<()> {
    let (old, new) = (old.as_object()?, new.as_object()?);
    for (key, value) in new.iter().filter(|(key, value)| old.get(*key) != Some(value)) {
        if old.get(key).and_then(|old| patch(map.get(key.as_str()), old, value, depth)).is_none() {
            map.set(key.as_str(), node(value, map.is_flow_style())?);
        }
    }
    old.keys().filter(|key| !new.contains_key(*key)).try_for_each(|key| map.remove(key.as_str()).map(drop))
}

fn patch_list(list: &Sequence, old: &[Value], new: &[Value], depth: usize) -> Option<()> {
    let texts = |items: &[Value]| items.iter().map(Value::to_string).collect::<Vec<_>>();
    let steps = similar::capture_diff_slices(Algorithm::Myers, &texts(old), &texts(new));
    // Backwards, so that the positions of the steps still to come hold.
    for step in steps.iter().rev().filter(|step| !matches!(step, DiffOp::Equal { .. })) {
        let (was, is) = (step.old_range(), &new[step.new_range()]);
        for (index, item) in (was.start..).zip(is) {
            if !was.contains(&index) {
                list.insert(index, node(item, list.is_flow_style())?);
            } else if patch(list.get(index), &old[index], item, depth).is_none() {
                list.set(index, node(item, list.is_flow_style())?);
            }
        }
        was.skip(is.len()).rev().try_for_each(|index| list.remove(index).map(drop))?;
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Values full of what YAML gives a meaning to.
    fn any_value() -> impl Strategy<Value = Value> {
        let words = [
            "True", "no", "null", "~", "1", "1.0", "0x1f", "1e3", "", "<<", "---", "- a", "a: b", "a #b",
            ".inf",
        ];
        let text = move || {
            prop_oneof![
                proptest::sample::select(words.to_vec()).prop_map(String::from),
                "[a-c \n\t#:'\"{},&*|é-]{0,8}"
            ]
        };
        let leaf = prop_oneof![
            text().prop_map(Value::from),
            proptest::sample::select(vec![
                json!(null),
                json!(true),
                json!(1),
                json!(1.0),
                json!(1e300),
                json!(u64::MAX)
            ]),
        ];
        leaf.prop_recursive(4, 24, 4, move |inner| {
            prop_oneof![
                proptest::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                proptest::collection::btree_map(prop_oneof![4 => "[a-c]", 1 => text()], inner, 0..4)
                    .prop_map(Value::from_iter),
            ]
        })
    }

    fn seeded() -> ProptestConfig {
        let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
        ProptestConfig { cases: 1000, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn what_is_written_reads_back_the_same(value in any_value()) {
            let value = json!({"expect": value});
            let text = yaml::document(&value);
            prop_assert_eq!(document::from_yaml::<Value>(text.as_bytes()), Ok(vec![value]), "{}", text);
        }
    }

    fn rewritten(text: &str, expectations: &[Option<Value>]) -> String {
        String::from_utf8(with_expectations(text.as_bytes(), expectations).unwrap()).unwrap()
    }

    #[test]
    fn only_the_values_that_changed_are_touched() {
        let before = "\
# Why this case exists.
object:   {a: 1}

expect:
    actions:
    # The child comes first.
    - child:
        object:
            kind: 'Pod'   # quoted for no reason
            size: 1       # was agreed
            note: |
              # not a comment
    - prune: {kind: Pod}  # gone soon

    - status: {ready: 0, of: [1]}
# The end.
";
        let child = json!({"child": {"object": {"kind": "Pod", "size": 2}}});
        let expect = json!({"actions": [child, {"status": {"ready": 0, "of": [1]}}, "release"]});
        let after = "\
# Why this case exists.
object:   {a: 1}

expect:
    actions:
    # The child comes first.
    - child:
        object:
            kind: 'Pod'   # quoted for no reason
            size: 2       # was agreed

    - status: {ready: 0, of: [1]}
    - release
# The end.
";
        assert_eq!(rewritten(before, &[Some(expect)]), after);
    }

    #[test]
    fn each_document_gets_its_own_expectation() {
        let before = "# top\n---\nname: a\n---\n# empty\n---\nname: b\nexpect:\nseed: x\n--- # last\nname: c";
        let expect = Some(json!({"actions": []}));
        let after = "# top\n---\nname: a\n---\n# empty\n---\nname: b\nexpect: {actions: []}\nseed: x\n\
                     --- # last\nname: c\nexpect: {actions: []}\n";
        let after = after.replace(" {actions: []}", "\n  actions: []");
        assert_eq!(rewritten(before, &[None, expect.clone(), expect]), after);
    }

    #[test]
    fn line_ends_and_encoding_are_kept() {
        let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
        let (before, after) = ("\u{feff}name: é\r\n", "\u{feff}name: é\r\nexpect: 1\r\n");
        assert_eq!(rewritten(before, &[Some(json!(1))]), after);
        assert_eq!(with_expectations(&utf16(before), &[Some(json!(1))]), Ok(utf16(after)));
    }

    #[test]
    fn json_stays_json() {
        let added = rewritten("{\n\t\"z\": 1,\n\t\"a\": 2\n}\n", &[Some(json!([]))]);
        assert_eq!(added, "{\n\t\"z\": 1,\n\t\"a\": 2,\n\t\"expect\": []\n}\n");
        assert_eq!(rewritten(&added, &[Some(json!(3))]), added.replace("[]", "3"));
    }

    #[test]
    fn anchor_that_the_rest_of_the_case_uses_keeps_its_value() {
        let file = b"expect:\n  actions: &shared [1]\nconfig: *shared\n";
        let rewritten = with_expectations(file, &[Some(json!({"actions": [2]}))]).unwrap();
        assert_eq!(rewritten, b"expect:\n  actions: [2]\nconfig: &shared [1]\n");
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn any_expectation_replaces_any_other_and_the_rest_stays(old in any_value(), new in any_value()) {
            let file = format!("# first\nname:   a\n{}seed:   b # last\n", yaml::document(&json!({"expect": old})));
            let text = rewritten(&file, &[Some(new)]);
            prop_assert!(text.starts_with("# first\nname:   a\n") && text.ends_with("seed:   b # last\n"), "{}", text);
        }
    }
}
