//! Finds a misspelled field in files that have a Kubernetes format, such as CRDs and kubeconfigs.
//!
//! Those formats gain fields over time, so an unknown field is accepted unless it looks like a typo of a
//! known one.

use serde_json::Value;

/// The fields of one map of a format. A list of such maps has the same shape.
pub struct Shape {
    /// The space-separated names of the fields whose values are not checked.
    plain: &'static str,
    nested: &'static [(&'static str, &'static Shape)],
    /// For a map whose keys are the author's, the shape of each value.
    each: Option<&'static Shape>,
}

const fn shape(plain: &'static str, nested: &'static [(&'static str, &'static Shape)]) -> Shape {
    Shape { plain, nested, each: None }
}

/// A CustomResourceDefinition.
pub static CRD: Shape = shape("apiVersion kind status", &[("metadata", &METADATA), ("spec", &CRD_SPEC)]);
static METADATA: Shape = shape("name namespace labels annotations", &[]);
static CRD_SPEC: Shape =
    shape("group scope conversion preserveUnknownFields", &[("names", &NAMES), ("versions", &VERSION)]);
static NAMES: Shape = shape("kind listKind plural singular shortNames categories", &[]);
static VERSION: Shape = shape(
    "name served storage deprecated deprecationWarning selectableFields",
    &[("schema", &VALIDATION), ("subresources", &SUBRESOURCES), ("additionalPrinterColumns", &COLUMN)],
);
static SUBRESOURCES: Shape = shape("status", &[("scale", &SCALE)]);
static SCALE: Shape = shape("specReplicasPath statusReplicasPath labelSelectorPath", &[]);
static COLUMN: Shape = shape("name type format description priority jsonPath", &[]);
static VALIDATION: Shape = shape("", &[("openAPIV3Schema", &SCHEMA)]);
static PROPERTIES: Shape = Shape { plain: "", nested: &[], each: Some(&SCHEMA) };
static RULE: Shape = shape("rule message messageExpression reason fieldPath optionalOldSelf", &[]);
static SCHEMA: Shape = shape(
    "id $schema $ref description type format title default maximum exclusiveMaximum minimum \
     exclusiveMinimum maxLength minLength pattern maxItems minItems uniqueItems multipleOf enum \
     maxProperties minProperties required patternProperties dependencies additionalItems definitions \
     externalDocs example nullable x-kubernetes-preserve-unknown-fields x-kubernetes-embedded-resource \
     x-kubernetes-int-or-string x-kubernetes-list-map-keys x-kubernetes-list-type x-kubernetes-map-type",
    &[
        ("properties", &PROPERTIES),
        ("additionalProperties", &SCHEMA),
        ("items", &SCHEMA),
        ("allOf", &SCHEMA),
        ("anyOf", &SCHEMA),
        ("oneOf", &SCHEMA),
        ("not", &SCHEMA),
        ("x-kubernetes-validations", &RULE),
    ],
);

/// A kubeconfig.
pub static KUBECONFIG: Shape = shape(
    "apiVersion kind preferences current-context extensions",
    &[("clusters", &NAMED), ("users", &NAMED), ("contexts", &NAMED)],
);
static NAMED: Shape = shape("name", &[("cluster", &CLUSTER), ("user", &USER), ("context", &CONTEXT)]);
static CLUSTER: Shape = shape(
    "server tls-server-name insecure-skip-tls-verify certificate-authority certificate-authority-data \
     proxy-url disable-compression extensions",
    &[],
);
static CONTEXT: Shape = shape("cluster user namespace extensions", &[]);
static USER: Shape = shape(
    "client-certificate client-certificate-data client-key client-key-data token tokenFile as as-uid \
     as-groups as-user-extra username password auth-provider extensions",
    &[("exec", &EXEC)],
);
static EXEC: Shape = shape("apiVersion command args env installHint provideClusterInfo interactiveMode", &[]);

impl Shape {
    /// Refuses a misspelt field of `document`, which was read from `text`.
    pub fn check(&self, document: &Value, text: &str) -> Result<(), String> {
        let mut path = Vec::new();
        let Some(right) = self.find(document, &mut path) else { return Ok(()) };
        let line = line_of(&path, text).map(|line| format!("line {line}: ")).unwrap_or_default();
        Err(format!("{line}unknown field `{}`: did you mean `{right}`?", path.pop().unwrap_or_default()))
    }

    /// The correct name for the first misspelled field, whose path is then in `path`.
    fn find<'a>(&self, value: &'a Value, path: &mut Vec<&'a str>) -> Option<&'static str> {
        if let Value::Array(items) = value {
            return items.iter().find_map(|item| self.find(item, path));
        }
        value.as_object()?.iter().find_map(|(name, member)| {
            path.push(name);
            let nested = self.nested.iter().find(|(known, _)| known == name).map(|(_, shape)| *shape);
            let right = match self.each.or(nested) {
                Some(shape) => shape.find(member, path),
                None if self.plain.split(' ').any(|known| known == name) => None,
                None => self.meant_by(name),
            };
            if right.is_none() {
                path.pop();
            }
            right
        })
    }

    fn meant_by(&self, name: &str) -> Option<&'static str> {
        let plain = |text: &str| text.to_lowercase().replace(['_', '-'], "");
        let (name, known) = (plain(name), self.nested.iter().map(|(known, _)| *known));
        self.plain
            .split_whitespace()
            .chain(known)
            .filter(|known| known.len().abs_diff(name.len()) < 8)
            .map(|known| (strsim::osa_distance(&name, &plain(known)), known))
            .filter(|(slips, known)| *slips <= if known.len() < 8 { 1 } else { 2 })
            .min()
            .map(|(_, known)| known)
    }
}

/// The line on which the last of these keys stands, each being sought after the one before it.
fn line_of(path: &[&str], text: &str) -> Option<usize> {
    let mut start = 0;
    for key in path {
        let is_key = |(at, _): &(usize, &str)| {
            let (before, after) = (&text[..start + at], &text[start + at + key.len()..]);
            !before.ends_with(|c: char| c.is_alphanumeric() || c == '-')
                && after.trim_start_matches(['"', '\'', ' ']).starts_with(':')
        };
        start += text[start..].match_indices(key).find(is_key)?.0 + key.len();
    }
    Some(text[..start].matches('\n').count() + 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document;

    fn check(shape: &Shape, text: &str) -> Result<(), String> {
        shape.check(&document::from_yaml::<Value>(text.as_bytes()).unwrap()[0], text)
    }

    #[test]
    fn a_slip_in_a_schema_is_found_on_its_line_and_a_property_of_that_name_is_none() {
        let text = "spec:\n  versions:\n  - schema:\n      openAPIV3Schema:\n        properties:\n          \
                    a: {properties: {requird: {type: string}}}\n          size:\n            requird: [a]\n";
        assert_eq!(
            check(&CRD, text).unwrap_err(),
            "line 8: unknown field `requird`: did you mean `required`?"
        );
    }

    #[test]
    fn a_field_that_kubernetes_may_add_passes() {
        let text =
            "spec: {rollout: 1, versions: [{schema: {openAPIV3Schema: {x-kubernetes-immutable: true}}}]}";
        assert_eq!(check(&CRD, text), Ok(()));
    }

    #[test]
    fn case_and_dashes_are_slips() {
        let text = "{\"users\": [\n{\"user\": {\n\"token-file\": \"secret\"}}]}";
        let error = check(&KUBECONFIG, text).unwrap_err();
        assert_eq!(error, "line 3: unknown field `token-file`: did you mean `tokenFile`?");
    }
}
