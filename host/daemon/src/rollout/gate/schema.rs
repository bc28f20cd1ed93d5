//! Finds what a CRD's new schema would do to an object that the old schema accepted.

use std::collections::BTreeSet;

use boon::{Compiler, Draft, SchemaIndex, Schemas, ValidationError};
use serde_json::{Value, json};

const RULES: &str = "x-kubernetes-validations";

/// What would become of the field at a path.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Finding {
    /// The API server would prune it.
    Dropped(String),
    /// It would be invalid.
    Refused(String),
    /// A CEL rule would apply to it that did not before.
    NewRule(String),
}

/// Whether `new` is `old` with more optional properties or other texts, which cannot harm an object.
pub(super) fn only_widens(old: &Value, new: &Value) -> bool {
    let (Some(was), Some(is)) = (old.as_object(), new.as_object()) else { return old == new };
    was.keys().chain(is.keys()).all(|keyword| match keyword.as_str() {
        "description" | "title" | "example" | "externalDocs" | "default" => true,
        "items" | "additionalProperties" => only_widens(&old[keyword], &new[keyword]),
        "properties" => {
            let properties = old[keyword].as_object().into_iter().flatten();
            // Where unknown fields are kept, objects may have the new property already, with any value.
            (old["x-kubernetes-preserve-unknown-fields"] != true || old[keyword] == new[keyword])
                && properties.into_iter().all(|(name, old)| only_widens(old, &new[keyword][name]))
        }
        _ => old[keyword] == new[keyword],
    })
}

/// A JSON Schema that accepts what a CRD's `schema` does, but for its CEL rules and formats.
struct Validator(Schemas, SchemaIndex);

fn as_json_schema(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    if keywords.get("nullable") == Some(&json!(true))
        && let Some(name) = keywords.get_mut("type")
    {
        *name = json!([name, "null"]);
    }
    keywords.remove("format");
    // The API server fills a default in before it looks for what is required.
    let properties = keywords.get("properties").cloned().unwrap_or_default();
    if let Some(Value::Array(required)) = keywords.get_mut("required") {
        required.retain(|name| properties[name.as_str().unwrap_or_default()].get("default").is_none());
    }
    keywords.retain(|keyword, value| keyword != "required" || *value != json!([]));
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(schemas)) => schemas.values_mut().for_each(as_json_schema),
            ("allOf" | "anyOf" | "oneOf", Value::Array(schemas)) => {
                schemas.iter_mut().for_each(as_json_schema)
            }
            ("items" | "additionalProperties" | "not", schema) => as_json_schema(schema),
            _ => {}
        }
    }
}

impl Validator {
    fn new(schema: &Value) -> Option<Validator> {
        let (mut schema, mut compiler, mut schemas) = (schema.clone(), Compiler::new(), Schemas::new());
        as_json_schema(&mut schema);
        compiler.set_default_draft(Draft::V4);
        compiler.add_resource("urn:crd", schema).ok()?;
        let index = compiler.compile("urn:crd", &mut schemas).ok()?;
        Some(Validator(schemas, index))
    }

    /// The paths of the invalid values in `object`.
    fn invalid(&self, object: &Value) -> BTreeSet<String> {
        fn leaves(error: &ValidationError, paths: &mut BTreeSet<String>) {
            if error.causes.is_empty() {
                paths.insert(error.instance_location.to_string().replace('/', "."));
            }
            error.causes.iter().for_each(|cause| leaves(cause, paths));
        }
        let mut paths = BTreeSet::new();
        self.0.validate(object, self.1).err().iter().for_each(|error| leaves(error, &mut paths));
        paths
    }
}

/// A schema, and the one that it replaces.
pub(super) struct Schema<'a> {
    old: &'a Value,
    new: &'a Value,
    validators: [Option<Validator>; 2],
}

impl<'a> Schema<'a> {
    pub fn new(old: &'a Value, new: &'a Value) -> Self {
        Schema { old, new, validators: [old, new].map(Validator::new) }
    }

    /// What the new schema would do to `object` that the old one does not.
    pub fn judge(&self, object: &Value) -> Vec<Finding> {
        let mut findings = Vec::new();
        walk(object, self.old, self.new, "", &mut findings);
        let [was, is] =
            self.validators.each_ref().map(|validator| validator.as_ref().map(|it| it.invalid(object)));
        // If the new schema cannot be compiled here, the object counts as invalid.
        let is = is.unwrap_or_else(|| BTreeSet::from([String::new()]));
        findings
            .extend((&is - &was.unwrap_or_default()).into_iter().map(|path| Finding::Refused(shown(&path))));
        findings
    }
}

fn shown(path: &str) -> String {
    path.strip_prefix('.').unwrap_or("the whole").to_owned()
}

/// Follows the API server's pruning through `value`.
fn walk(value: &Value, old: &Value, new: &Value, path: &str, findings: &mut Vec<Finding>) {
    let rules = |schema: &Value| -> BTreeSet<String> {
        schema[RULES].as_array().into_iter().flatten().map(|rule| rule["rule"].to_string()).collect()
    };
    if !rules(new).is_subset(&rules(old)) {
        findings.push(Finding::NewRule(shown(path)));
    }
    for (index, item) in
        value.as_array().into_iter().flatten().enumerate().filter(|_| new["items"].is_object())
    {
        walk(item, &old["items"], &new["items"], &format!("{path}[{index}]"), findings);
    }
    let is_resource = path.is_empty() || new["x-kubernetes-embedded-resource"] == true;
    for (name, member) in value.as_object().into_iter().flatten() {
        let [old_member, new_member] =
            [old, new].map(|it| it["properties"].get(name).unwrap_or(&it["additionalProperties"]));
        let path = format!("{path}.{name}");
        match new_member {
            _ if is_resource && ["apiVersion", "kind", "metadata"].contains(&name.as_str()) => {}
            Value::Object(_) => walk(member, old_member, new_member, &path, findings),
            Value::Null if new["x-kubernetes-preserve-unknown-fields"] != true => {
                findings.push(Finding::Dropped(shown(&path)))
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_spec(spec: Value) -> Value {
        json!({"type": "object", "properties": {"spec": spec}})
    }

    #[test]
    fn each_way_to_harm_an_object_is_found_and_a_wider_schema_is_none() {
        let size = json!({"type": "integer"});
        let old = with_spec(json!({"type": "object", "properties": {"size": size, "unused": size}}));
        let object = json!({"kind": "Widget", "metadata": {"name": "w"}, "spec": {"size": 7}});
        let (field, spec) = (|| "spec.size".to_owned(), || "spec".to_owned());
        for (change, expected) in [
            (json!({"properties": {"size": null}}), vec![Finding::Dropped(field())]),
            (json!({"properties": {"unused": null}}), vec![]),
            (json!({"properties": {"size": {"maximum": 5}}}), vec![Finding::Refused(field())]),
            (json!({"properties": {"size": {"type": "string"}}}), vec![Finding::Refused(field())]),
            (json!({"properties": {"size": {"maximum": 7}}}), vec![]),
            (json!({"required": ["unused"]}), vec![Finding::Refused(spec())]),
            (json!({"required": ["unused"], "properties": {"unused": {"default": 1}}}), vec![]),
            (json!({RULES: [{"rule": "self.size < 5"}]}), vec![Finding::NewRule(spec())]),
        ] {
            let mut new = old.clone();
            json_patch::merge(&mut new["properties"]["spec"], &change);
            assert!(!only_widens(&old, &new), "{change}");
            assert_eq!(Schema::new(&old, &new).judge(&object), expected, "{change}");
        }
        let mut wider = old.clone();
        wider["properties"]["spec"]["properties"]["colour"] =
            json!({"type": "string", "description": "New."});
        assert!(only_widens(&old, &wider));
    }
}
