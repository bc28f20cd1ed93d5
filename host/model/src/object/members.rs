//! Splits JSON objects into their members, and leaves each as text.

use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::managers::ManagedFieldsEntry;

/// The inside of a JSON string that needs no escapes.
pub(super) fn unquoted(json: &str) -> &str {
    json.strip_prefix('"').and_then(|json| json.strip_suffix('"')).unwrap_or_default()
}

/// A member that is decoded while its object is split, which saves a second pass over its text.
pub(super) trait Inner<'a>: Deserialize<'a> {
    /// Its name, in quotes.
    const NAME: &'static str;
}

/// No member is.
impl Inner<'_> for () {
    const NAME: &'static str = "";
}

impl<'a> Inner<'a> for Vec<ManagedFieldsEntry<'a>> {
    const NAME: &'static str = r#""managedFields""#;
}

pub(super) type Metadata<'a> = Members<'a, Vec<ManagedFieldsEntry<'a>>>;

impl<'a> Inner<'a> for Metadata<'a> {
    const NAME: &'static str = r#""metadata""#;
}

/// The members of a JSON object.
#[derive(Default)]
pub(super) struct Members<'a, I = ()> {
    /// All but the inner one. The names keep their quotes.
    pub texts: Vec<(&'a str, &'a str)>,
    pub inner: Option<I>,
}

impl<'de, I: Inner<'de>> Deserialize<'de> for Members<'de, I> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members { texts: Vec::with_capacity(12), inner: None })
    }
}

impl<'de, I: Inner<'de>> Visitor<'de> for Members<'de, I> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(name) = map.next_key::<&RawValue>()? {
            if name.get() == I::NAME {
                self.inner = map.next_value()?;
            } else {
                self.texts.push((name.get(), map.next_value::<&RawValue>()?.get()));
            }
        }
        Ok(self)
    }
}

impl<'a, I> Members<'a, I> {
    /// A member that is null counts as absent.
    pub fn get(&self, name: &str) -> Option<&'a str> {
        let found = self.texts.iter().find(|(quoted, _)| unquoted(quoted) == name);
        found.map(|(_, value)| *value).filter(|value| *value != "null")
    }

    pub fn string(&self, name: &str) -> serde_json::Result<Option<String>> {
        self.get(name).map(serde_json::from_str).transpose()
    }

    /// The bytes that they take when written, each with a colon and a comma.
    pub fn written_length(&self) -> usize {
        self.texts.iter().map(|(name, value)| name.len() + value.len() + 2).sum()
    }
}
