//! Looks into JSON text without making a tree of it: one pass notes where each value lies, and only
//! what is asked for is decoded. The text must be known to be JSON; other text gives nonsense, never
//! a panic.

use std::borrow::Cow;

use serde_json::Value;

/// A value or a member's name. Those inside it follow it, up to `next`.
#[derive(Clone, Copy)]
struct Place {
    start: u32,
    end: u32,
    next: u32,
}

/// Where each value of a text lies.
pub(crate) struct Outline<'a> {
    text: &'a str,
    places: Vec<Place>,
}

fn end_of_string(bytes: &[u8], mut at: usize) -> usize {
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'"' => return at + 1,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
    bytes.len()
}

/// Where the value that starts at `at` ends.
fn end_of_value(bytes: &[u8], mut at: usize) -> usize {
    let mut depth = 0_usize;
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'"' => at = end_of_string(bytes, at + 1) - 1,
            b'{' | b'[' => depth += 1,
            b',' | b'}' | b']' if depth == 0 => break,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
    at
}

/// The members of an object, each as the text of its name and of its value, with no outline. `text` starts at the
/// object's brace, or at the comma before one of its members. Anything else has none.
pub(super) fn pairs(mut text: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let name = text.strip_prefix(['{', ','])?.trim_ascii_start().strip_prefix('"')?;
        let (name, rest) = name.split_at_checked(end_of_string(name.as_bytes(), 0))?;
        let value = rest.trim_ascii_start().strip_prefix(':')?;
        let (value, rest) = value.split_at_checked(end_of_value(value.as_bytes(), 0))?;
        text = rest;
        Some((name.strip_suffix('"')?, value.trim_ascii()))
    })
}

impl<'a> Outline<'a> {
    pub fn of(text: &'a str) -> Self {
        const NONE: u32 = u32::MAX;
        let bytes = text.as_bytes();
        let mut places: Vec<Place> = Vec::with_capacity(64 + text.len() / 12);
        // Until a container closes, its `next` names the one around it.
        let (mut at, mut open) = (0, NONE);
        while let Some(&byte) = bytes.get(at) {
            let (start, index) = (at as u32, places.len() as u32);
            at += 1;
            match byte {
                b',' | b':' | b' ' | b'\n' | b'\r' | b'\t' => continue,
                b'{' | b'[' => {
                    places.push(Place { start, end: start, next: std::mem::replace(&mut open, index) });
                    continue;
                }
                b'}' | b']' => {
                    let Some(place) = places.get_mut(open as usize) else { break };
                    (place.end, open) = (at as u32, std::mem::replace(&mut place.next, index));
                    continue;
                }
                b'"' => at = end_of_string(bytes, at),
                _ => at += bytes[at..].iter().take_while(|byte| !b",]} \n\r\t".contains(byte)).count(),
            }
            places.push(Place { start, end: at as u32, next: index + 1 });
        }
        if open != NONE {
            places.clear();
        }
        Outline { text, places }
    }

    pub fn root(&self) -> Json<'_> {
        Json { outline: self, index: 0 }
    }
}

/// One value of an [`Outline`].
#[derive(Clone, Copy)]
pub(crate) struct Json<'a> {
    outline: &'a Outline<'a>,
    index: u32,
}

impl<'a> Json<'a> {
    fn place(self) -> Place {
        self.outline.places.get(self.index as usize).copied().unwrap_or(Place { start: 0, end: 0, next: 0 })
    }

    pub fn text(self) -> &'a str {
        let Place { start, end, .. } = self.place();
        self.outline.text.get(start as usize..end as usize).unwrap_or_default()
    }

    fn inside(self, bracket: char) -> impl Iterator<Item = Json<'a>> {
        let end = if self.text().starts_with(bracket) { self.place().next } else { 0 };
        let at = move |index| (index < end).then_some(Json { index, ..self });
        std::iter::successors(at(self.index + 1), move |last| at(last.place().next))
    }

    /// The items of a list. Anything else has none.
    pub fn items(self) -> impl Iterator<Item = Json<'a>> {
        self.inside('[')
    }

    /// The members of an object, with their names as they are written. Anything else has none.
    pub fn pairs(self) -> impl Iterator<Item = (Json<'a>, Json<'a>)> {
        let mut inside = self.inside('{');
        std::iter::from_fn(move || Some((inside.next()?, inside.next()?)))
    }

    /// The same, with their names decoded.
    pub fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Json<'a>)> {
        self.pairs().map_while(|(name, value)| Some((name.as_str()?, value)))
    }

    pub fn get(self, name: &str) -> Option<Json<'a>> {
        self.members().find(|(known, _)| known == name).map(|(_, member)| member)
    }

    pub fn as_str(self) -> Option<Cow<'a, str>> {
        let inner = self.text().strip_prefix('"')?.strip_suffix('"')?;
        if inner.bytes().any(|byte| byte == b'\\') {
            return serde_json::from_str(self.text()).ok().map(Cow::Owned);
        }
        Some(inner.into())
    }

    /// As a tree. It fails only if that would be nested too deeply.
    pub fn value(self) -> serde_json::Result<Value> {
        serde_json::from_str(self.text())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn rebuild(json: Json) -> Value {
        match json.text().chars().next() {
            Some('{') => json.members().map(|(name, member)| (name, rebuild(member))).collect(),
            Some('[') => json.items().map(rebuild).collect(),
            _ => json.as_str().map_or_else(|| json.value().unwrap_or_default(), Value::from),
        }
    }

    fn values() -> impl Strategy<Value = Value> {
        let text = r#"[a\\"{}\[\],: é\n]{0,4}"#;
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            (-1e30..1e30).prop_map(Value::from),
            text.prop_map(Value::from),
        ];
        leaf.prop_recursive(4, 32, 4, move |inner| {
            prop_oneof![
                proptest::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                proptest::collection::btree_map(text, inner, 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(Config { cases: 512, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn an_outline_holds_what_the_tree_does(value in values()) {
            for text in [format!("{value}"), format!("{value:#}")] {
                prop_assert_eq!(&rebuild(Outline::of(&text).root()), &value);
            }
        }

        #[test]
        fn pairs_are_the_members_of_an_object(value in values()) {
            for text in [format!("{value}"), format!("{value:#}")] {
                let decode = |json: &str| serde_json::from_str::<Value>(json).unwrap();
                let found = pairs(&text).map(|(name, member)| (decode(&format!("\"{name}\"")), decode(member)));
                let members = value.as_object().into_iter().flatten();
                prop_assert!(found.eq(members.map(|(name, member)| (name.as_str().into(), member.clone()))));
            }
        }

        #[test]
        fn other_text_gives_no_more_than_it_holds(text in r#"[a1\\"{}\[\],: é]{0,24}"#) {
            let outline = Outline::of(&text);
            rebuild(outline.root());
            prop_assert!(pairs(&text).all(|(_, member)| text.contains(member)));
            prop_assert!(text.contains(outline.root().text()));
        }
    }
}
