//! Puts new expectations into a case file and disturbs as little as it can. Lines whose value has not
//! changed stay as they are, as do comments, line ends and the encoding.
//!
//! It goes by indentation and is no YAML parser. So the result is read back, and refused unless it
//! holds exactly the wanted values.

use std::collections::{HashMap, HashSet};

use serde_json::value::RawValue;
use serde_json::{Value, json};
use similar::{Algorithm, DiffOp};
use tholepin_model::{document, yaml};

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
    // Line by line first; if anchors or an odd layout defeat that, all of `expect` anew.
    [usize::MAX, 1]
        .into_iter()
        .map(|depth| patch_file(&text, &old, &new, depth))
        .find(|text| document::from_yaml::<Value>(text.as_bytes()).is_ok_and(|read| read == new))
        .map(|text| encode_like(file, text))
        .ok_or_else(|| {
            "cannot rewrite `expect` without changing the rest of the file: edit it by hand".into()
        })
}

fn patch_file(text: &str, old: &[Value], new: &[Value], depth: usize) -> String {
    let lines: Vec<String> = text.lines().map(String::from).collect();
    let is_marker = |line: &String| {
        let rest = line.strip_prefix("---").or_else(|| line.strip_prefix("..."));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\t'])) || line.starts_with("%YAML")
    };
    let mut cases = old.iter().zip(new);
    let mut patched = Vec::new();
    for part in lines.chunk_by(|a, b| is_marker(a) == is_marker(b)) {
        let is_case = !is_marker(&part[0]) && part.iter().any(|line| has_content(line));
        match is_case.then(|| cases.next()).flatten() {
            Some((old, new)) if old != new => {
                patched.extend(match patch_json(&part.join("\n"), &new["expect"]) {
                    Some(json) => vec![json],
                    None => patch_map(part, old, new, depth),
                })
            }
            _ => patched.extend_from_slice(part),
        }
    }
    patched.join("\n") + "\n"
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

/// One member of a block map or one item of a block list, with the comments above it.
struct Member<'a> {
    above: &'a [String],
    lines: &'a [String],
}

/// The entries of a block, their indentation, and the comments after the last.
fn entries(block: &[String], is_list: bool) -> (Vec<Member<'_>>, usize, &[String]) {
    let indent = block.iter().find(|line| has_content(line)).map_or(0, |line| indent_of(line));
    let starts_entry = |line: &String| {
        has_content(line)
            && indent_of(line) == indent
            && is_item(line) == is_list
            && !line.trim_start().starts_with([']', '}', ':'])
    };
    let is_between =
        |line: &String| line.trim().is_empty() || (!has_content(line) && indent_of(line) <= indent);
    let (mut entries, mut rest) = (Vec::new(), block);
    while let Some(start) = rest.iter().position(starts_entry) {
        let next =
            rest[start + 1..].iter().position(starts_entry).map_or(rest.len(), |offset| start + 1 + offset);
        let end = next - rest[..next].iter().rev().take_while(|line| is_between(line)).count();
        entries.push(Member { above: &rest[..start], lines: &rest[start..end] });
        rest = &rest[end..];
    }
    (entries, indent, rest)
}

fn patch_map(block: &[String], old: &Value, new: &Value, depth: usize) -> Vec<String> {
    let (entries, indent, after) = entries(block, false);
    let (mut patched, mut seen) = (Vec::new(), HashSet::new());
    for Member { above, lines } in entries {
        patched.extend_from_slice(above);
        let key = key_of(&lines[0]);
        match (old.get(&key), new.get(&key)) {
            (old, new) if old == new => patched.extend_from_slice(lines),
            (Some(old), Some(new)) => patched.extend(patch_member(lines, &key, old, new, depth - 1)),
            _ => patched.extend(replace(lines, Vec::new())),
        }
        seen.insert(key);
    }
    let added = new.as_object().into_iter().flatten();
    let added = added.filter(|(key, value)| !seen.contains(*key) && old.get(key) != Some(value));
    let added = Value::from_iter(added.map(|(key, value)| (key.clone(), value.clone())));
    if added != json!({}) {
        patched.extend(indented(&yaml::document(&added), indent));
    }
    patched.extend_from_slice(after);
    patched
}

fn patch_member(lines: &[String], key: &str, old: &Value, new: &Value, depth: usize) -> Vec<String> {
    let (head, indent) = (split_comment(&lines[0]).0, indent_of(&lines[0]));
    let first = lines[1..].iter().find(|line| has_content(line));
    let is_block =
        head.ends_with(':') && first.is_some_and(|line| !line.trim_start().starts_with(['{', '[']));
    let inner = match (old, new) {
        _ if !is_block || depth == 0 => None,
        (Value::Object(_), Value::Object(map)) if !map.is_empty() => {
            Some(patch_map(&lines[1..], old, new, depth))
        }
        (Value::Array(old), Value::Array(new)) if !new.is_empty() => {
            Some(patch_list(&lines[1..], old, new, depth))
        }
        _ => None,
    };
    if let Some(inner) = inner {
        return [&lines[..1], &inner].concat();
    }
    // `[]` and `{}` are placeholders, not a choice of style.
    let was_flow = head.ends_with(['}', ']']) && !head.ends_with("[]") && !head.ends_with(" {}");
    let text = match (yaml::one_line(new), head.split_once(": ")) {
        (Some(line), Some((written_key, _))) if was_flow => format!("{}: {line}", written_key.trim_start()),
        _ => yaml::document(&json!({key: new})),
    };
    replace(lines, indented(&text, indent))
}

fn patch_list(block: &[String], old: &[Value], new: &[Value], depth: usize) -> Vec<String> {
    let (entries, indent, after) = entries(block, true);
    if entries.len() != old.len() {
        return replace(block, indented(&yaml::document(&json!(new)), indent));
    }
    let fresh = |item: &Value| indented(&yaml::document(&json!([item])), indent);
    let texts = |items: &[Value]| items.iter().map(Value::to_string).collect::<Vec<_>>();
    let mut patched = Vec::new();
    for step in similar::capture_diff_slices(Algorithm::Myers, &texts(old), &texts(new)) {
        let mut successors = new[step.new_range()].iter();
        for (Member { above, lines }, old) in entries[step.old_range()].iter().zip(&old[step.old_range()]) {
            patched.extend_from_slice(above);
            patched.extend(match successors.next() {
                Some(_) if matches!(step, DiffOp::Equal { .. }) => lines.to_vec(),
                Some(new) => patch_item(lines, old, new, depth).unwrap_or_else(|| replace(lines, fresh(new))),
                None => replace(lines, Vec::new()),
            });
        }
        patched.extend(successors.flat_map(fresh));
    }
    patched.extend_from_slice(after);
    patched
}

/// An item that is a block map is patched as one, with its dash taken off meanwhile.
fn patch_item(lines: &[String], old: &Value, new: &Value, depth: usize) -> Option<Vec<String>> {
    let (old_map, new_map, dash) = (old.as_object()?, new.as_object()?, indent_of(&lines[0]));
    let mut block = lines.to_vec();
    block[0].replace_range(dash..=dash, " ");
    if !old_map.keys().any(|key| new_map.contains_key(key)) || !old_map.contains_key(&key_of(&block[0])) {
        return None;
    }
    let mut patched = patch_map(&block, old, new, depth);
    patched.iter_mut().find(|line| has_content(line))?.replace_range(dash..=dash, "-");
    Some(patched)
}

/// `new` in place of `old`, whose comments go above it or, for a single line, stay at its end.
fn replace(old: &[String], mut new: Vec<String>) -> Vec<String> {
    let indent = old.first().map_or(0, |line| indent_of(line));
    let mut comments = Vec::new();
    let mut text_below = None;
    for line in old {
        if text_below.is_some_and(|depth| line.trim().is_empty() || indent_of(line) > depth) {
            continue;
        }
        let (content, comment) = split_comment(line);
        let opens_text = content.rsplit(' ').next().is_some_and(|word| word.starts_with(['|', '>']));
        text_below = opens_text.then(|| indent_of(line));
        match (&mut new[..], old.len()) {
            _ if comment.is_empty() => {}
            ([only], 1) => only.push_str(comment),
            _ => comments.push(format!("{:indent$}{}", "", comment.trim_start())),
        }
    }
    comments.append(&mut new);
    comments
}

/// A line's content, and its comment with the space before it.
fn split_comment(line: &str) -> (&str, &str) {
    let (mut quote, mut previous, mut escaped) = (None, ' ', false);
    for (index, character) in line.char_indices() {
        match (quote, character) {
            _ if escaped => escaped = false,
            (Some('"'), '\\') => escaped = true,
            (Some(open), _) if open == character => quote = None,
            (None, '"' | '\'') if " [{,'".contains(previous) => quote = Some(character),
            (None, '#') if previous.is_whitespace() => return line.split_at(line[..index].trim_end().len()),
            _ => {}
        }
        previous = character;
    }
    (line.trim_end(), "")
}

fn key_of(line: &str) -> String {
    let line = split_comment(line).0.trim_start();
    let key = line.split_once(": ").map_or(line.trim_end_matches(':'), |(key, _)| key);
    key.trim_end().trim_matches(['"', '\'']).to_owned()
}

fn has_content(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with('#')
}

fn is_item(line: &str) -> bool {
    line.trim() == "-" || line.trim_start().starts_with("- ")
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

fn indented(text: &str, indent: usize) -> Vec<String> {
    text.lines()
        .map(|line| if line.is_empty() { String::new() } else { format!("{:indent$}{line}", "") })
        .collect()
}

/// `text` with the line ends, byte order mark and encoding of `original`.
fn encode_like(original: &[u8], mut text: String) -> Vec<u8> {
    if original.contains(&b'\r') {
        text = text.replace('\n', "\r\n");
    }
    if let [0xEF, 0xBB, 0xBF, ..] | [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] = original {
        text.insert(0, '\u{feff}');
    }
    match original {
        [0xFF, 0xFE, ..] | [_, 0, ..] => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [0xFE, 0xFF, ..] | [0, ..] => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.into_bytes(),
    }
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
    # gone soon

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
    fn anchor_that_the_rest_of_the_case_uses_is_not_rewritten() {
        let file = b"expect:\n  actions: &shared [1]\nconfig: *shared\n";
        assert!(with_expectations(file, &[Some(json!({"actions": [2]}))]).unwrap_err().contains("by hand"));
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
