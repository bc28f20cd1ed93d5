//! Label selectors, and Kubernetes' rules for the keys and values of labels.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tholepin_sdk::prelude::*;

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LabelSelector {
    pub match_labels: BTreeMap<String, String>,
    pub match_expressions: Vec<Expression>,
}

#[derive(Deserialize, Serialize)]
pub struct Expression {
    pub key: String,
    pub operator: String,
    #[serde(default)]
    pub values: Vec<String>,
}

impl From<&LabelSelector> for Selector {
    fn from(selector: &LabelSelector) -> Self {
        json!(selector).into()
    }
}

/// Whether `text` starts and ends with a character that passes `edge`, and has only those and `inner`.
fn is_word(text: &str, edge: fn(char) -> bool, inner: &str) -> bool {
    text.starts_with(edge) && text.ends_with(edge) && text.chars().all(|it| edge(it) || inner.contains(it))
}

fn is_lower_case_word(text: &str) -> bool {
    is_word(text, |it| it.is_ascii_lowercase() || it.is_ascii_digit(), "-")
}

pub fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && is_lower_case_word(text)
}

pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || (text.len() <= 63 && is_word(text, |it| it.is_ascii_alphanumeric(), "-_."))
}

pub fn is_label_key(text: &str) -> bool {
    let is_name = |name: &str| !name.is_empty() && is_label_value(name);
    match text.split_once('/') {
        Some((prefix, name)) => {
            prefix.len() <= 253 && prefix.split('.').all(is_lower_case_word) && is_name(name)
        }
        None => is_name(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_and_values_follow_the_rules_of_kubernetes() {
        for key in ["a", "A_b.c-1", "example.com/Name", &"a".repeat(63)] {
            assert!(is_label_key(key), "{key}");
        }
        for key in ["", "/a", "a/", "a/b/c", "Example.com/a", "a..b/c", "-a", "a b", "é", &"a".repeat(64)] {
            assert!(!is_label_key(key), "{key}");
        }
        assert!(is_label_value("") && !is_label_value("a/b") && !is_label_value("a."));
    }
}
