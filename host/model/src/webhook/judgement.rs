//! A request to admit, and the plugin's answer to it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::admission::{AdmissionType, Operation};
use super::carry::carry;
use crate::access::Subresource;
use crate::entry::is_default;
use crate::failure::Failure;
use crate::object::Object;
use crate::{document, text};

/// The most denials, and the most warnings, that reach the client.
const MOST: usize = 100;
const MESSAGE_BYTES: usize = 1024;

/// Who sent a request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct User {
    /// The name that RBAC knows.
    pub username: String,
    /// The user's groups.
    pub groups: Vec<String>,
    /// Tells the user from an earlier one with the same name.
    #[serde(skip_serializing_if = "is_default")]
    pub uid: Option<String>,
    /// What else the authenticator says.
    #[serde(skip_serializing_if = "is_default")]
    pub extra: BTreeMap<String, Vec<String>>,
}

/// A request, as a plugin sees it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Request {
    /// What it does.
    pub operation: Operation,
    /// Nothing will be stored.
    pub dry_run: bool,
    /// Who sent it.
    pub user: User,
    /// The subresource that it writes to.
    #[serde(skip_serializing_if = "is_default")]
    pub subresource: Option<Subresource>,
}

/// One reason to refuse a request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Denial {
    /// The field that is wrong, such as `spec.schedule`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub field: Option<String>,
    /// What is wrong.
    pub message: String,
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.field.iter().try_for_each(|field| write!(f, "{field}: "))?;
        f.write_str(&self.message)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Answer {
    denials: Option<Vec<Denial>>,
    warnings: Option<Vec<String>>,
    before: Option<serde_json::Map<String, Value>>,
    after: Option<serde_json::Map<String, Value>>,
}

/// What a webhook has decided.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Judgement {
    /// Empty if the request is allowed.
    #[serde(skip_serializing_if = "is_default")]
    pub denials: Vec<Denial>,
    /// Texts for the client.
    #[serde(skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    /// The operations of a JSON patch. Empty if the object stays as it is, or the request is denied.
    #[serde(skip_serializing_if = "is_default")]
    pub patch: Vec<Value>,
    /// The object with that patch applied, if there is one.
    #[serde(skip)]
    pub mutated: Option<Value>,
}

impl Judgement {
    /// Reads what a webhook of this type has answered about `object`.
    pub fn parse(answer: &str, r#type: AdmissionType, object: &Object) -> Result<Judgement, Failure> {
        let Answer { denials, warnings, before, after } = document::from_json(answer)
            .map_err(|error| Failure::invalid_plan(format!("the webhook's answer: {error}")))?;
        if after.is_some() && r#type == AdmissionType::Validating {
            return Err(Failure::invalid_plan(
                "a validating webhook cannot change the object: use a mutating one",
            ));
        }
        let (denials, warnings) = (denials.unwrap_or_default(), warnings.unwrap_or_default());
        let mut judgement = Judgement { denials, warnings, ..Judgement::default() };
        judgement.denials.truncate(MOST);
        judgement.warnings.truncate(MOST);
        judgement.denials.iter_mut().for_each(|denial| drop(denial.field.take_if(|field| field.is_empty())));
        if let Some(after) = after.filter(|_| judgement.denials.is_empty()) {
            let original = object
                .value()
                .map_err(|_| Failure::limit("the object is nested deeper than the limit of 128 levels"))?;
            let before = before.map(Value::Object);
            let mutated = carry(&original, before.as_ref().unwrap_or(&original), &Value::Object(after));
            let operations = json_patch::diff(&original, &mutated).0;
            judgement.patch = operations.iter().map(|operation| serde_json::json!(operation)).collect();
            judgement.mutated = (!judgement.patch.is_empty()).then_some(mutated);
        }
        Ok(judgement)
    }

    /// Every text that the plugin wrote.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let denials = self.denials.iter_mut().flat_map(|it| it.field.iter_mut().chain([&mut it.message]));
        denials.chain(&mut self.warnings)
    }

    /// Makes each text one short line, fit for a header and a terminal. Secrets must be masked first.
    pub fn tidy(&mut self) {
        for said in self.texts_mut() {
            *said = text::shorten(&text::printable(said), MESSAGE_BYTES).into_owned();
        }
    }

    /// The denials as one line.
    pub fn refusal(&self) -> String {
        self.denials.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::Kind;

    fn judge(answer: Value, r#type: AdmissionType) -> Result<Judgement, Failure> {
        let object = Object::parse_unnamed(&Kind::new("v1", "Pod"), r#"{"metadata":{},"spec":{"a/b":1}}"#);
        Judgement::parse(&answer.to_string(), r#type, &object.unwrap())
    }

    #[test]
    fn a_mutation_becomes_a_json_patch_unless_the_request_is_denied() {
        let mut answer = json!({"before": {"spec": {"a/b": 1}}, "after": {"spec": {"a/b": 2}}});
        let patch = judge(answer.clone(), AdmissionType::Mutating).unwrap().patch;
        assert_eq!(patch, [json!({"op": "replace", "path": "/spec/a~1b", "value": 2})]);
        assert!(
            judge(answer.clone(), AdmissionType::Validating).unwrap_err().message.contains("cannot change")
        );
        answer["denials"] = json!([{"field": "spec", "message": "no"}, {"field": "", "message": "never"}]);
        let denied = judge(answer, AdmissionType::Mutating).unwrap();
        assert_eq!((denied.refusal().as_str(), denied.patch.len()), ("spec: no; never", 0));
    }

    #[test]
    fn a_misspelt_answer_is_a_failure_and_does_not_allow_the_request() {
        assert!(judge(json!({"denial": [{"message": "no"}]}), AdmissionType::Validating).is_err());
    }

    #[test]
    fn texts_become_short_printable_lines() {
        let answer = json!({"warnings": ["a\r\n\u{1b}[2J", "x".repeat(5000)]});
        let mut judgement = judge(answer, AdmissionType::Validating).unwrap();
        judgement.tidy();
        assert_eq!(judgement.warnings[0], "a\\r\\n\\u{1b}[2J");
        assert_eq!(judgement.warnings[1].len(), MESSAGE_BYTES);
    }
}
