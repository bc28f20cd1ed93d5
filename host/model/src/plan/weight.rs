//! How much memory JSON takes once it is parsed, so that a call can be charged before that happens.

/// A tree's smallest node, in a list that may have grown to twice its length.
const VALUE: usize = 2 * size_of::<serde_json::Value>();
/// A map takes room for eleven members at a time.
const MAP: usize = 11 * (size_of::<String>() + size_of::<serde_json::Value>()) + 16;

/// About how many bytes the tree of `json` takes. Dense text takes a hundred times its length.
pub fn weight(json: &str) -> usize {
    let (mut weight, mut in_string, mut escaped) = (json.len(), false, false);
    for byte in json.bytes() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b'{' => weight += MAP,
            b'[' => weight += 2 * VALUE,
            b',' | b':' => weight += VALUE,
            _ => {}
        }
    }
    weight
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn structure_weighs_and_the_same_characters_in_a_string_do_not() {
        let dense = r#"[{"a":0},{"a":0}]"#;
        assert!(weight(dense) > 2 * MAP);
        let quoted = serde_json::to_string(dense).unwrap();
        assert_eq!(weight(&quoted), quoted.len());
    }
}
