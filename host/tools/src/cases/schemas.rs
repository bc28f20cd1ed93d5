//! Finds what an API server would refuse or drop in a plan: fields that a kind does not have, and values of the wrong
//! type. It knows the built-in kinds and the plugin's own CRDs.

use std::sync::LazyLock;

use serde_json::{Value, json};
use tholepin_model::manifest::{Manifest, Subresource};
use tholepin_model::object::Kind;
use tholepin_model::plan::{Action, PatchType};
use tholepin_model::{document, text};

/// The most flaws that are reported for one plan.
const MOST: usize = 20;

/// `kinds` maps `API_VERSION KIND` to a name in `definitions`. The test `built_in_schemas_are_current` writes the file.
static BUILT_IN: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("built-in.schemas.json")).unwrap_or_default());

fn built_in(name: &Value) -> Option<&'static Value> {
    BUILT_IN["definitions"].get(name.as_str()?)
}

struct Check<'a> {
    /// The action and its object, for the messages.
    subject: String,
    /// Where a missing field would have to be added.
    origin: &'a str,
    flaws: &'a mut Vec<String>,
}

impl Check<'_> {
    fn object(&mut self, object: &Value, schema: &Value) {
        for (name, member) in object.as_object().into_iter().flatten() {
            match name.as_str() {
                "apiVersion" | "kind" => {}
                "metadata" => self.value(name, member, &json!({"$ref": "meta.v1.ObjectMeta"})),
                _ => self.member("", name, member, schema),
            }
        }
    }

    fn member(&mut self, path: &str, name: &str, member: &Value, parent: &Value) {
        let inner = if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
        let is_header = ["apiVersion", "kind", "metadata"].contains(&name);
        match parent["properties"].get(name).or(parent.get("additionalProperties")) {
            _ if is_header && parent["x-kubernetes-embedded-resource"] == true => {}
            Some(schema) => self.value(&inner, member, schema),
            None if member.is_null() || parent["x-kubernetes-preserve-unknown-fields"] == true => {}
            None => {
                let known =
                    parent["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str());
                let fix = match document::nearest(name, known) {
                    Some(nearest) => format!("did you mean {nearest}?"),
                    None => format!("it is not in {}", self.origin),
                };
                self.flaw(&inner, &format!("is an unknown field: {fix}"));
            }
        }
    }

    fn value(&mut self, path: &str, value: &Value, schema: &Value) {
        let schema = built_in(&schema["$ref"]).unwrap_or(schema);
        let expected = match schema["type"].as_str() {
            _ if schema["x-kubernetes-int-or-string"] == true => "integer or string",
            Some(named) => named,
            None => return,
        };
        let found = match value {
            Value::Null => return,
            Value::Bool(_) => "boolean",
            Value::Number(number) if number.as_f64().is_some_and(|it| it.fract() != 0.0) => "number",
            Value::Number(_) => "integer",
            Value::String(_) => "string",
            Value::Array(_) => "array",
            Value::Object(_) => "object",
        };
        if !(expected.contains(found) || (found == "integer" && expected.contains("number"))) {
            return self.flaw(path, &format!("must be of the type {expected}, not {found}"));
        }
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            self.value(&format!("{path}[{index}]"), item, &schema["items"]);
        }
        for (name, member) in value.as_object().into_iter().flatten() {
            self.member(path, name, member, schema);
        }
    }

    fn flaw(&mut self, path: &str, problem: &str) {
        if self.flaws.len() < MOST {
            self.flaws.push(format!("{}: {} {problem}", self.subject, text::shorten(path, 300)));
        }
    }
}

/// What `action` writes, and to which kind.
fn written(action: &Action, own: &Kind) -> Option<(Kind, Value)> {
    let is_whole = |part| !matches!(part, Some(Subresource::Scale | Subresource::Binding));
    let body = match action {
        Action::Child { object, .. } | Action::Create { object, .. } => object.value().clone(),
        Action::Apply { object, options } if is_whole(options.subresource) => object.value().clone(),
        Action::Patch { patch, options, .. }
            if options.patch_type == PatchType::Merge && is_whole(options.subresource) =>
        {
            patch.clone()
        }
        Action::Status(fields) => json!({"status": fields}),
        Action::Condition(_) => json!({"status": {"conditions": []}}),
        _ => return None,
    };
    Some((action.target().map_or_else(|| own.clone(), |target| target.to_kind()), body))
}

/// One line for each flaw in the plan of a controller for `own`.
pub(super) fn flaws(actions: &[Action], own: &Kind, manifest: &Manifest) -> Vec<String> {
    let (definitions, mut flaws) = (manifest.definitions().unwrap_or_default(), Vec::new());
    for (index, action) in actions.iter().enumerate() {
        let Some((kind, body)) = written(action, own) else { continue };
        let crd = definitions.iter().find(|crd| crd.kinds().any(|defined| defined == kind));
        let found = match crd {
            Some(crd) => crd.schema(kind.version()).filter(|it| it.is_object()).zip(Some("the CRD's schema")),
            None => built_in(&BUILT_IN["kinds"][format!("{} {}", kind.api_version, kind.kind)])
                .zip(Some("Kubernetes 1.34 (for a later version, pass --no-schemas)")),
        };
        if let Some((schema, origin)) = found {
            let subject = format!("action {} ({}), {kind}", index + 1, action.name());
            Check { subject, origin, flaws: &mut flaws }.object(&body, schema);
        }
    }
    flaws.dedup();
    flaws
}
