//! Label selectors and queries, which match as the API server's do.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::{Value, json};

use super::parsed::Object;
use crate::{document, names, text};

/// One term of a selector.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Requirement {
    key: String,
    /// The values that it allows, or none for any value.
    values: Option<BTreeSet<String>>,
    negated: bool,
}

/// Terms that must all hold. The empty selector matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector(BTreeSet<Requirement>);

impl Selector {
    /// Whether it matches everything.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the map that `lookup` reads satisfies every term.
    pub fn matches_with<'a>(&self, lookup: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0.iter().all(|term| {
            let found = lookup(&term.key)
                .is_some_and(|value| term.values.as_ref().is_none_or(|set| set.contains(value)));
            found != term.negated
        })
    }

    /// Whether the object's labels match.
    pub fn matches(&self, object: &Object) -> bool {
        self.matches_with(|key| object.label(key))
    }

    /// The terms of both: what matches this one and the other.
    pub fn and(&self, other: &Selector) -> Selector {
        Selector(&self.0 | &other.0)
    }

    /// The terms that both have, which match at least all that either matches.
    pub fn shared_with(&self, other: &Selector) -> Selector {
        Selector(&self.0 & &other.0)
    }

    /// Whether this one is sure to match all that `other` matches.
    pub fn covers(&self, other: &Selector) -> bool {
        self.0.is_subset(&other.0)
    }

    /// For each term that needs a label to be there, its key and the values that it allows (none: any).
    pub fn needed_labels(&self) -> impl Iterator<Item = (&str, Option<&BTreeSet<String>>)> {
        self.0.iter().filter(|term| !term.negated).map(|term| (term.key.as_str(), term.values.as_ref()))
    }

    /// Its terms, as the `matchExpressions` of a label selector.
    pub fn expressions(&self) -> Vec<Value> {
        let expression = |Requirement { key, values, negated }: &Requirement| {
            let negated = usize::from(*negated);
            let [with_values, without] = [["In", "NotIn"][negated], ["Exists", "DoesNotExist"][negated]];
            match values {
                Some(values) => json!({"key": key, "operator": with_values, "values": values}),
                None => json!({"key": key, "operator": without}),
            }
        };
        self.0.iter().map(expression).collect()
    }

    /// Refuses values that no label can have. An annotation's may be anything.
    pub fn check_for_labels(&self) -> Result<(), String> {
        match self.0.iter().flat_map(|term| term.values.iter().flatten()).find(|v| !names::is_label_value(v))
        {
            Some(value) => Err(format!(
                "{:?} cannot be a label's value: use at most 63 letters, digits, '-', '_' and '.'",
                text::shorten(value, 80)
            )),
            None => Ok(()),
        }
    }

    fn add(&mut self, key: &str, values: Option<Vec<&str>>, negated: bool) -> Result<(), String> {
        if !names::is_qualified_name(key) {
            return Err(format!("{:?} cannot be a key", text::shorten(key, 80)));
        }
        let values = values.map(|values| values.into_iter().map(str::to_owned).collect());
        self.0.insert(Requirement { key: key.to_owned(), values, negated });
        Ok(())
    }

    fn add_term(&mut self, term: &str) -> Result<(), String> {
        if let Some((head, set)) = term.strip_suffix(')').and_then(|term| term.split_once('(')) {
            let values = Some(set.split(',').map(str::trim).collect());
            return match head.split_whitespace().collect::<Vec<_>>()[..] {
                [key, "in"] => self.add(key, values, false),
                [key, "notin"] => self.add(key, values, true),
                _ => Err("a list of values must follow `KEY in` or `KEY notin`".into()),
            };
        }
        for (operator, negated) in [("!=", true), ("==", false), ("=", false)] {
            if let Some((key, value)) = term.split_once(operator) {
                return self.add(key.trim(), Some(vec![value.trim()]), negated);
            }
        }
        match term.strip_prefix('!') {
            Some(key) => self.add(key.trim(), None, true),
            None => self.add(term, None, false),
        }
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(source: &str) -> Result<Self, String> {
        let mut selector = Selector::default();
        let mut in_list = false;
        let ends_term = |c| {
            in_list = (in_list || c == '(') && c != ')';
            c == ',' && !in_list
        };
        for term in source.split(ends_term).filter(|_| !source.trim().is_empty()) {
            selector.add_term(term.trim()).map_err(|cause| {
                let source = text::shorten(source, 200);
                format!("{source:?} is not a selector ({cause}): write one such as app=web,tier in (a,b)")
            })?;
        }
        Ok(selector)
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Requirement { key, values, negated }) in self.0.iter().enumerate() {
            let (comma, not) = (if index > 0 { "," } else { "" }, if *negated { "!" } else { "" });
            match values.as_ref().map(|set| set.iter().map(String::as_str).collect::<Vec<_>>()).as_deref() {
                None => write!(f, "{comma}{not}{key}")?,
                Some([value]) => write!(f, "{comma}{key}{not}={value}")?,
                Some(set) => {
                    write!(f, "{comma}{key} {}in ({})", if *negated { "not" } else { "" }, set.join(","))?
                }
            }
        }
        Ok(())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct LabelSelector {
    match_labels: Option<BTreeMap<String, String>>,
    match_expressions: Option<Vec<Expression>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Expression {
    key: String,
    operator: Operator,
    values: Option<Vec<String>>,
}

#[derive(Deserialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl TryFrom<LabelSelector> for Selector {
    type Error = String;

    fn try_from(source: LabelSelector) -> Result<Self, String> {
        let mut selector = Selector::default();
        for (key, value) in source.match_labels.iter().flatten() {
            selector.add(key, Some(vec![value]), false)?;
        }
        for Expression { key, operator, values } in source.match_expressions.iter().flatten() {
            let values: Vec<&str> = values.iter().flatten().map(String::as_str).collect();
            let takes_values = matches!(operator, Operator::In | Operator::NotIn);
            if takes_values == values.is_empty() {
                return Err(format!("{key:?}: In and NotIn need values, and the other operators take none"));
            }
            let negated = matches!(operator, Operator::NotIn | Operator::DoesNotExist);
            selector.add(key, takes_values.then_some(values), negated)?;
        }
        Ok(selector)
    }
}

impl<'de> Deserialize<'de> for Selector {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::Null => Ok(Selector::default()),
            Value::String(source) => source.parse(),
            other => document::from_json::<LabelSelector>(&other.to_string())
                .map_err(|error| error.0)
                .and_then(Selector::try_from),
        }
        .map_err(de::Error::custom)
    }
}

impl Serialize for Selector {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.check_for_labels().is_ok() {
            return serializer.collect_str(self);
        }
        // An annotation's value may hold what the text form would split at, or trim.
        json!({"matchExpressions": self.expressions()}).serialize(serializer)
    }
}

/// One selector, or a list of which one must match. The empty list matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AnySelector(Vec<Selector>);

impl AnySelector {
    /// Whether it matches everything.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the map that `lookup` reads satisfies one of the selectors.
    pub fn matches_with<'a>(&self, lookup: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.is_empty() || self.0.iter().any(|selector| selector.matches_with(&lookup))
    }
}

impl<'de> Deserialize<'de> for AnySelector {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let given = match Value::deserialize(deserializer)? {
            Value::Array(list) => list,
            one => vec![one],
        };
        let selectors: Result<Vec<Selector>, _> = given.into_iter().map(serde_json::from_value).collect();
        let selectors = selectors.map_err(de::Error::custom)?;
        Ok(AnySelector(if selectors.iter().any(Selector::is_empty) { Vec::new() } else { selectors }))
    }
}

impl Serialize for AnySelector {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0[..] {
            [one] => one.serialize(serializer),
            list => list.serialize(serializer),
        }
    }
}

/// Dotted paths and the values that they must have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct FieldSelector(pub BTreeMap<String, String>);

impl FieldSelector {
    /// Whether it matches everything.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether each field has its value.
    pub fn matches(&self, object: &Object) -> bool {
        self.0.iter().all(|(path, value)| object.field(path) == *value)
    }
}

impl<'de> Deserialize<'de> for FieldSelector {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let entry = |(path, value): (String, Value)| match value {
            _ if path.split('.').any(str::is_empty) => {
                Err(format!("{path:?} is not a path such as spec.nodeName"))
            }
            Value::String(value) => Ok((path, value)),
            Value::Bool(_) | Value::Number(_) => Ok((path, value.to_string())),
            _ => Err(format!("the value for {path:?} must be a string, a number or a boolean")),
        };
        let entries = BTreeMap::<String, Value>::deserialize(deserializer)?.into_iter().map(entry);
        entries.collect::<Result<_, _>>().map(FieldSelector).map_err(de::Error::custom)
    }
}

/// The namespace and selectors of a list.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Query {
    /// None for every namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Their labels.
    #[serde(skip_serializing_if = "Selector::is_empty")]
    pub labels: Selector,
    /// Their fields.
    #[serde(skip_serializing_if = "FieldSelector::is_empty")]
    pub fields: FieldSelector,
    /// The uid that their controller reference or tracking label names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// Lets the list leave out the objects that are known not to match. [`Query::matches`] ignores it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<IndexMatch>,
}

/// A value of an index that a plugin computes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IndexMatch {
    /// The index.
    pub name: String,
    /// The value that is sought.
    pub value: String,
}

impl Query {
    /// Whether the list would hold this object.
    pub fn matches(&self, object: &Object) -> bool {
        self.namespace.as_deref().is_none_or(|namespace| object.key().namespace() == Some(namespace))
            && self.owner.as_deref().is_none_or(|uid| object.owner_terms().any(|owner| owner == uid))
            && self.labels.matches(object)
            && self.fields.matches(object)
    }
}

impl Query {
    /// About how many bytes of text it holds.
    pub fn size(&self) -> usize {
        self.labels.to_string().len()
            + self.index.as_ref().map_or(0, |index| index.name.len() + index.value.len())
            + self.fields.0.iter().map(|(path, value)| path.len() + value.len()).sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(selector: &str, labels: &[(&'static str, &'static str)]) -> bool {
        let selector: Selector = selector.parse().unwrap();
        assert_eq!(selector.to_string().parse(), Ok(selector.clone()));
        selector.matches_with(|key| labels.iter().find(|(k, _)| *k == key).map(|(_, v)| *v))
    }

    #[test]
    fn every_operator_matches_as_in_kubernetes() {
        let labels = [("app", "web"), ("empty", "")];
        for selector in
            ["", "app", "app=web", "app == web", "x!=y", "!x", "app in (db, web),x notin (a,b)", "empty="]
        {
            assert!(matches(selector, &labels), "{selector}");
        }
        for selector in ["x", "!app", "app!=web", "app notin (web,db)", "x in (a)", "x=", "app=web,x"] {
            assert!(!matches(selector, &labels), "{selector}");
        }
    }

    #[test]
    fn malformed_selectors_are_refused() {
        for source in ["a,,b", "a in (b", "a within (b)", "=b", "a b", "a=b,"] {
            assert!(source.parse::<Selector>().is_err(), "{source}");
        }
        assert!("a=b c".parse::<Selector>().unwrap().check_for_labels().is_err());
    }

    #[test]
    fn any_value_of_an_annotation_survives_being_saved() {
        for value in ["plain", "a,b", " a", "(a)", "a!=b"] {
            let others = json!([
                {"key": "c", "operator": "DoesNotExist"},
                {"key": "d", "operator": "NotIn", "values": [value, "e"]},
            ]);
            let given = json!({"matchLabels": {"note": value}, "matchExpressions": others});
            let selector: Selector = serde_json::from_value(given).unwrap();
            assert_eq!(serde_json::from_value::<Selector>(json!(selector)).unwrap(), selector);
        }
    }

    #[test]
    fn one_selector_of_a_list_must_match() {
        let read = |given| serde_json::from_value::<AnySelector>(given);
        let either = read(json!(["a,b", {"matchLabels": {"c": "x"}}])).unwrap();
        let matches = |keys: &[&str]| either.matches_with(|key| keys.contains(&key).then_some("x"));
        assert!(matches(&["a", "b"]) && matches(&["c"]));
        assert!(!matches(&["a"]) && !matches(&[]));

        assert_eq!(json!(either), json!(["a,b", "c=x"]));
        assert_eq!(json!(read(json!("a,b")).unwrap()), "a,b");
        assert!(
            [json!([]), json!(""), json!(["a", ""])].into_iter().all(|all| read(all).unwrap().is_empty())
        );
        assert!(read(json!(["a", "=b"])).is_err());
    }

    #[test]
    fn a_label_selector_is_the_same_as_its_text() {
        let json = r#"{"matchLabels":{"a":"b"},"matchExpressions":[{"key":"c","operator":"DoesNotExist"}]}"#;
        assert_eq!(serde_json::from_str::<Selector>(json).unwrap(), "!c,a=b".parse().unwrap());
        assert!(serde_json::from_str::<Selector>(r#"{"app":"web"}"#).is_err());
    }
}
