//! The fields of a kind that a controller reads: a list of paths, or whatever a type can hold.

use std::cell::Cell;

use serde::de::value::{Error, MapAccessDeserializer};
use serde::de::{DeserializeOwned, DeserializeSeed, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserializer, Serialize, Serializer};

/// A type can contain itself, so fields at this depth are taken whole.
const MAX_DEPTH: usize = 6;

/// The fields that a plugin reads of an object. It is given those and the object's metadata, except for the
/// resourceVersion. An array of dotted paths, such as `["status.phase"]`, converts to one.
#[derive(Clone, Debug)]
pub struct Projection(Fields);

#[derive(Clone, Debug)]
enum Fields {
    Paths(Vec<String>),
    /// A plugin is declared anew in each call, and only its manifest needs the paths.
    OfType(fn() -> Option<Vec<String>>),
}

impl Projection {
    /// The fields of `T`, the struct that a whole object is read as. A map, an enum or a struct with a flattened
    /// field is taken whole.
    pub fn of<T: DeserializeOwned>() -> Self {
        Self(Fields::OfType(|| paths::<T>(&[])))
    }
}

impl<Path: Into<String>, const N: usize> From<[Path; N]> for Projection {
    fn from(paths: [Path; N]) -> Self {
        Self(Fields::Paths(paths.map(Into::into).into()))
    }
}

impl From<Vec<String>> for Projection {
    fn from(paths: Vec<String>) -> Self {
        Self(Fields::Paths(paths))
    }
}

impl Serialize for Projection {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Fields::Paths(paths) => paths.serialize(serializer),
            Fields::OfType(paths) => paths().serialize(serializer),
        }
    }
}

/// The paths below `at`, if `T` has a struct there.
fn paths<T: DeserializeOwned>(at: &[&'static str]) -> Option<Vec<String>> {
    let found = Cell::new(None);
    // It always fails, since the probe has no values.
    let _ = T::deserialize(Probe { path: at, found: &found });
    let below = |&field: &&'static str| {
        let escape = |name: String, special| name.replace(special, &format!("\\{special}"));
        let name = ['\\', '.', '[', '*'].into_iter().fold(field.to_owned(), escape);
        match paths::<T>(&[at, &[field]].concat()).filter(|inner| !inner.is_empty()) {
            Some(inner) => inner.iter().map(|path| format!("{name}.{path}")).collect(),
            None => vec![name],
        }
    };
    Some(found.get().filter(|_| at.len() < MAX_DEPTH)?.iter().flat_map(below).collect())
}

/// Poses as an object that has only the field at `path`, and notes the fields of the struct that asks for it.
#[derive(Clone, Copy)]
struct Probe<'a> {
    path: &'a [&'static str],
    found: &'a Cell<Option<&'static [&'static str]>>,
}

fn stop<T>() -> Result<T, Error> {
    Err(serde::de::Error::custom("the probe has no values"))
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if self.path.is_empty() {
            self.found.set(Some(fields));
            return stop();
        }
        MapAccessDeserializer::new(self).deserialize_any(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(self)
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        stop()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct tuple tuple_struct map enum identifier ignored_any
    }
}

impl<'de> MapAccess<'de> for Probe<'_> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Error> {
        self.path.first().map(|name| seed.deserialize(name.into_deserializer())).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        // A type with a default for bad values would otherwise ask for ever.
        seed.deserialize(Probe { path: &self.path[1..], ..*self }).and_then(|_| stop())
    }
}

impl<'de> SeqAccess<'de> for Probe<'_> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Error> {
        seed.deserialize(*self).and_then(|_| stop())
    }
}

#[cfg(test)]
#[allow(dead_code)]
mod tests {
    use std::collections::BTreeMap;

    use serde::Deserialize;
    use serde_json::{Value, json};

    use super::*;

    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Spec {
        node_name: String,
        containers: Vec<Container>,
        #[serde(rename = "a.b")]
        labels: BTreeMap<String, Container>,
    }

    #[derive(Deserialize)]
    struct Container {
        image: Option<String>,
    }

    #[derive(Deserialize)]
    struct Pod {
        spec: Option<Spec>,
        status: Value,
    }

    #[derive(Deserialize)]
    struct Tree {
        below: Vec<Tree>,
    }

    #[test]
    fn a_type_gives_the_fields_that_it_can_hold() {
        let paths = json!(["spec.nodeName", "spec.containers.image", r"spec.a\.b", "status"]);
        assert_eq!(json!(Projection::of::<Pod>()), paths);
        assert_eq!(json!(Projection::of::<Tree>()), json!([(["below"; MAX_DEPTH].join("."))]));
        assert_eq!(json!(Projection::of::<Value>()), Value::Null);
    }
}
