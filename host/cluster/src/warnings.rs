//! Logs the API server's `Warning` headers, such as those for a deprecated API version or from an
//! admission policy. Each text is logged once, in the current span, which names the plugin.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};

use http::{HeaderMap, header};
use parking_lot::Mutex;
use tholepin_model::text;

/// How many texts are remembered. Past that, the least recently seen one may be logged again.
const REMEMBERED: usize = 256;
const MAX_TEXT_BYTES: usize = 1000;

/// The warnings already logged for one plugin, or for the host itself.
#[derive(Default)]
pub(crate) struct Warnings {
    hasher: RandomState,
    seen: Mutex<VecDeque<u64>>,
}

impl Warnings {
    /// Logs the new warnings in the answer to a request for `path`.
    pub fn log(&self, path: &str, headers: &HeaderMap) {
        for value in headers.get_all(header::WARNING) {
            for warning in texts(&String::from_utf8_lossy(value.as_bytes())) {
                if self.is_new(&warning) {
                    tracing::warn!(path, "the API server warns: {}", text::shorten(&warning, MAX_TEXT_BYTES));
                }
            }
        }
    }

    fn is_new(&self, warning: &str) -> bool {
        let (hash, mut seen) = (self.hasher.hash_one(warning), self.seen.lock());
        let earlier = seen.iter().position(|known| *known == hash).and_then(|index| seen.remove(index));
        if seen.len() == REMEMBERED {
            seen.pop_front();
        }
        seen.push_back(hash);
        earlier.is_none()
    }
}

/// The texts in a header such as `299 - "first", 299 - "second"`. Other codes are about HTTP caches.
fn texts(header: &str) -> Vec<String> {
    let (mut texts, mut rest) = (Vec::new(), header.chars());
    while !rest.as_str().is_empty() {
        let code_and_agent: String = rest.by_ref().take_while(|c| *c != '"').collect();
        let mut text = String::new();
        while let Some(c) = rest.next().filter(|c| *c != '"') {
            text.extend(if c == '\\' { rest.next() } else { Some(c) });
        }
        if code_and_agent.trim_start_matches([',', ' ']).starts_with("299 ") && !text.is_empty() {
            texts.push(text);
        }
    }
    texts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_may_hold_several_quoted_texts() {
        let header = r#"299 - "use \"v2\", not v1", 110 cache "stale", 299 - "b" "a date""#;
        assert_eq!(texts(header), [r#"use "v2", not v1"#, "b"]);
    }

    #[test]
    fn a_frequent_warning_stays_remembered_among_any_number_of_others() {
        let warnings = Warnings::default();
        assert!(warnings.is_new("frequent"));
        for number in 0..10 * REMEMBERED {
            assert!(warnings.is_new(&number.to_string()) && !warnings.is_new("frequent"));
        }
        assert_eq!(warnings.seen.lock().len(), REMEMBERED);
    }
}
