//! The fields of a kind that a controller says it reads. The plugin is given only those, so a change to any other
//! field cannot change its plan.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::object::{Json, Object, Outline};
use crate::text;

/// The most paths in one projection.
pub const MAX_PATHS: usize = 2048;
/// The most names in one path.
const MAX_DEPTH: usize = 32;
const RESOURCE_VERSION: &str = "metadata.resourceVersion";

/// The members that are kept of an object, or of each item of a list.
#[derive(Debug, PartialEq)]
enum Kept {
    Whole,
    Members(BTreeMap<String, Kept>),
}

impl Kept {
    fn add(&mut self, names: &[String]) {
        match (self, names) {
            (Kept::Whole, _) => {}
            (kept, []) => *kept = Kept::Whole,
            (Kept::Members(members), [name, rest @ ..]) => {
                members.entry(name.clone()).or_insert(Kept::Members(BTreeMap::new())).add(rest)
            }
        }
    }

    fn member(&self, name: &str) -> Option<&Kept> {
        match self {
            Kept::Whole => Some(self),
            Kept::Members(members) => members.get(name),
        }
    }

    fn write(&self, json: Json, out: &mut String) {
        match (self, json.text().as_bytes().first()) {
            (Kept::Members(_), Some(b'{')) => {
                out.push('{');
                self.write_members(json, out);
                out.push('}');
            }
            // A list within a list has no fields to choose from, and could be nested without limit.
            (Kept::Members(_), Some(b'[')) => {
                out.push('[');
                for item in json.items() {
                    out.extend((!out.ends_with('[')).then_some(','));
                    if item.text().starts_with('[') { &Kept::Whole } else { self }.write(item, out);
                }
                out.push(']');
            }
            _ => out.push_str(json.text()),
        }
    }

    fn write_members(&self, json: Json, out: &mut String) {
        for (name, value) in json.pairs() {
            if let Some(kept) = name.as_str().and_then(|name| self.member(&name)) {
                out.extend([if out.ends_with('{') { "" } else { "," }, name.text(), ":"]);
                kept.write(value, out);
            }
        }
    }
}

/// The names in a dotted path, where a backslash makes the next character a part of the name.
fn names(path: &str) -> Result<Vec<String>, String> {
    let (mut names, mut name, mut characters) = (Vec::new(), String::new(), path.chars());
    let mut has_pattern = false;
    while let Some(character) = characters.next() {
        match character {
            '.' => names.push(std::mem::take(&mut name)),
            '\\' => name.extend(characters.next()),
            '[' | '*' => has_pattern = true,
            other => name.push(other),
        }
    }
    names.push(name);
    if has_pattern || names.len() > MAX_DEPTH || names.iter().any(String::is_empty) {
        return Err(format!(
            "{:?} is not a path: join at most {MAX_DEPTH} field names with dots, as in spec.containers.image. \
             A path goes through each item of a list, with no brackets",
            text::shorten(path, 200)
        ));
    }
    Ok(names)
}

/// A list of dotted paths. An object's kind and metadata are always kept, except for its resourceVersion.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Projection {
    paths: Arc<[String]>,
    /// What is kept outside of the metadata.
    body: Arc<Kept>,
    keeps_resource_version: bool,
}

impl TryFrom<Vec<String>> for Projection {
    type Error = String;

    fn try_from(paths: Vec<String>) -> Result<Self, String> {
        if paths.len() > MAX_PATHS {
            return Err(format!("it has more than the limit of {MAX_PATHS} paths: name their parents"));
        }
        paths.iter().try_for_each(|path| names(path).map(drop))?;
        Ok(Projection::new(paths))
    }
}

impl From<Projection> for Vec<String> {
    fn from(projection: Projection) -> Self {
        projection.paths.to_vec()
    }
}

impl Projection {
    fn new(paths: Vec<String>) -> Projection {
        let mut body = Kept::Members(BTreeMap::new());
        for names in paths.iter().flat_map(|path| names(path)) {
            if !matches!(&*names[0], "apiVersion" | "kind" | "metadata") {
                body.add(&names);
            }
        }
        let keeps_resource_version = paths.iter().any(|path| path == RESOURCE_VERSION);
        Projection { paths: paths.into(), body: Arc::new(body), keeps_resource_version }
    }

    /// The fields of both.
    pub(crate) fn and(&self, other: &Projection) -> Projection {
        Projection::new([&*self.paths, &*other.paths].concat())
    }

    /// Whether all of the field at a field selector's `path` is kept.
    pub(crate) fn covers(&self, path: &str) -> bool {
        match path.starts_with("metadata.") {
            true => path != RESOURCE_VERSION || self.keeps_resource_version,
            false => path.split('.').try_fold(&*self.body, Kept::member) == Some(&Kept::Whole),
        }
    }

    /// The object as the plugin is given it.
    pub fn json(&self, object: &Object) -> String {
        let mut out = String::with_capacity(object.json().len() / 2);
        out.extend(object.head(self.keeps_resource_version));
        self.write_body(object, &mut out);
        out.push('}');
        out
    }

    fn write_body(&self, object: &Object, out: &mut String) {
        if !matches!(&*self.body, Kept::Members(members) if members.is_empty()) {
            self.body.write_members(Outline::of(object.json()).root(), out);
        }
    }

    /// Whether the plugin is given the same text for both.
    pub fn shows_alike(&self, old: &Object, new: &Object) -> bool {
        let body = |object| {
            let mut out = String::new();
            self.write_body(object, &mut out);
            out
        };
        old.head(self.keeps_resource_version) == new.head(self.keeps_resource_version)
            && body(old) == body(new)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::{Value, json};

    use super::*;
    use crate::object::Kind;

    fn projection(paths: &[&str]) -> Result<Projection, String> {
        Projection::try_from(paths.iter().map(|path| path.to_string()).collect::<Vec<_>>())
    }

    fn pod(text: &str) -> Object {
        Object::parse(&Kind::new("v1", "Pod"), text).unwrap()
    }

    fn projected(paths: &[&str], object: &Value) -> Value {
        serde_json::from_str(&projection(paths).unwrap().json(&pod(&object.to_string()))).unwrap()
    }

    #[test]
    fn it_keeps_the_metadata_and_the_named_fields_of_every_item() {
        let object = json!({
            "metadata": {"name": "a", "resourceVersion": "7", "labels": {"x": "y"}},
            "spec": {"containers": [{"name": "a", "image": "b"}, {"name": "c"}], "nodeName": "n"},
            "data": {"tls.crt": "1", "tls": {"crt": "2"}},
            "status": {"phase": "Running"},
        });
        assert_eq!(
            projected(&["spec.containers.image", r"data.tls\.crt", "metadata.name", "absent.field"], &object),
            json!({
                "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "labels": {"x": "y"}},
                "spec": {"containers": [{"image": "b"}, {}]}, "data": {"tls.crt": "1"},
            })
        );
        assert_eq!(projected(&["spec.nodeName", "spec"], &object)["spec"], object["spec"]);
        assert_eq!(projected(&[RESOURCE_VERSION], &object)["metadata"], object["metadata"]);
    }

    #[test]
    fn the_resource_version_goes_wherever_it_stands() {
        let version = r#""resourceVersion":"7""#;
        for members in [format!(r#"{version},"name":"a""#), format!(r#""name":"a",{version}"#)] {
            let json = projection(&[]).unwrap().json(&pod(&format!(r#"{{"metadata":{{{members}}}}}"#)));
            assert_eq!(json, r#"{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"}}"#);
        }
    }

    #[test]
    fn what_is_no_path_is_refused() {
        for path in ["", ".spec", "spec..a", "spec.", "spec.containers[0].image", "spec.*", &"a.".repeat(40)]
        {
            assert!(projection(&[path]).unwrap_err().contains("is not a path"), "{path}");
        }
        assert!(projection(&["a"; MAX_PATHS + 1]).unwrap_err().contains("limit"));
    }

    #[test]
    fn it_covers_only_whole_fields() {
        let projection = projection(&["spec", "status.phase"]).unwrap();
        let paths =
            ["spec.nodeName", "status.phase", "metadata.name", "status", "status.podIP", RESOURCE_VERSION];
        assert_eq!(paths.map(|path| projection.covers(path)), [true, true, true, false, false, false]);
    }

    fn values() -> impl Strategy<Value = Value> {
        prop_oneof![(0..2).prop_map(Value::from), Just(json!("{")), Just(Value::Null)].prop_recursive(
            3,
            12,
            3,
            |inner| {
                prop_oneof![
                    proptest::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                    proptest::collection::btree_map("[ab]", inner, 0..3).prop_map(Value::from_iter),
                ]
            },
        )
    }

    /// What a program finds at a path.
    fn read(value: &Value, names: &[&str]) -> Value {
        match (value, names) {
            (Value::Array(items), [_, ..]) => items.iter().map(|item| read(item, names)).collect(),
            (Value::Object(_), [name, rest @ ..]) => read(&value[name], rest),
            _ => value.clone(),
        }
    }

    proptest! {
        #![proptest_config(Config { cases: 2048, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn no_change_to_a_named_field_is_hidden(
            paths in proptest::collection::vec(r"spec(\.[ab]){0,3}", 0..3),
            specs in [values(), values()],
        ) {
            let paths: Vec<&str> = paths.iter().map(String::as_str).collect();
            let object = |index: usize| json!({"metadata": {"name": "a", "resourceVersion": index.to_string()}, "spec": specs[index]});
            let [old, new] = [0, 1].map(|index| projected(&paths, &object(index)));
            for path in &paths {
                let names: Vec<&str> = path.split('.').collect();
                prop_assert_eq!(read(&old, &names), read(&object(0), &names));
            }
            let [was, is] = [0, 1].map(|index| pod(&object(index).to_string()));
            prop_assert_eq!(projection(&paths).unwrap().shows_alike(&was, &is), old == new);
        }
    }
}
