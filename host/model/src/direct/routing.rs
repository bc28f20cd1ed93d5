//! The argument and the answer of a plugin's `route`.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;

use crate::failure::{Failure, MAX_DELAY};
use crate::object::{Key, Object};
use crate::{document, names};

/// One change to an object of a kind under `watches`.
#[derive(Clone, Debug)]
pub struct RoutedChange {
    /// The object before an update.
    pub old: Option<Arc<Object>>,
    /// The object now, or its last state.
    pub object: Arc<Object>,
    /// The object is gone.
    pub is_deleted: bool,
    /// The object has not changed: the controller has started.
    pub is_initial: bool,
}

impl RoutedChange {
    /// What a controller that starts is told of `object`.
    pub fn initial(object: Arc<Object>) -> RoutedChange {
        RoutedChange { old: None, object, is_deleted: false, is_initial: true }
    }

    /// The one change that stands for this one and a `later` one of the same object.
    pub fn and(self, later: RoutedChange) -> RoutedChange {
        match later {
            _ if self.is_deleted => self,
            RoutedChange { is_deleted: true, .. } | RoutedChange { old: None, .. } => later,
            _ => RoutedChange { object: later.object, ..self },
        }
    }

    /// The JSON list that `route` takes. `text` gives an object as the plugin may see it.
    pub fn list(changes: &[RoutedChange], text: impl Fn(&Object) -> String) -> String {
        let entry = |change: &RoutedChange| {
            let sort = match change {
                RoutedChange { is_deleted: true, .. } => "deleted",
                RoutedChange { old: Some(_), .. } => "updated",
                RoutedChange { is_initial: true, .. } => "initial",
                _ => "created",
            };
            let kind = serde_json::json!(change.object.kind());
            let old = change.old.as_deref().filter(|_| !change.is_deleted).map_or("null".into(), &text);
            format!(r#"{{"type":"{sort}","of":{kind},"object":{},"old":{old}}}"#, text(&change.object))
        };
        format!("[{}]", changes.iter().map(entry).collect::<Vec<_>>().join(","))
    }
}

/// A key that `route` asks to reconcile.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RoutedKey {
    /// The place of the change that leads to it, counted from 0.
    pub change: usize,
    #[serde(default)]
    namespace: String,
    name: String,
    #[serde(default)]
    after_ms: u64,
}

impl RoutedKey {
    /// Reads the answer to a list of so many `changes`.
    pub fn parse(answer: &str, changes: usize) -> Result<Vec<RoutedKey>, Failure> {
        let refuse = |cause: String| Failure::invalid_plan(format!("the answer of route: {cause}"));
        let keys: Vec<RoutedKey> = document::from_json(answer).map_err(|error| refuse(error.0))?;
        let is_wrong = |key: &RoutedKey| {
            key.change >= changes
                || key.name.len() > 1024
                || !(key.namespace.is_empty() || names::is_dns_label(&key.namespace))
        };
        match keys.iter().position(is_wrong) {
            Some(index) => Err(refuse(format!("entry {index} has a wrong change, namespace or name"))),
            None => Ok(keys),
        }
    }

    /// The namespace and name.
    pub fn key(&self) -> Key {
        Key::new(Some(&self.namespace), &self.name)
    }

    /// How long to wait first.
    pub fn delay(&self) -> Duration {
        Duration::from_millis(self.after_ms).min(MAX_DELAY)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn version(number: u8) -> Arc<Object> {
        let value =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "generation": number}});
        Arc::new(Object::from_value(&value).unwrap())
    }

    fn change(old: Option<u8>, new: u8, is_deleted: bool) -> RoutedChange {
        RoutedChange { old: old.map(version), object: version(new), is_deleted, is_initial: false }
    }

    fn told(change: RoutedChange) -> Value {
        let list = RoutedChange::list(&[change], |object| object.generation().to_string());
        let list: Value = serde_json::from_str(&list).unwrap();
        json!([list[0]["type"], list[0]["old"], list[0]["object"]])
    }

    #[test]
    fn changes_that_wait_become_one_that_loses_no_event() {
        let update = |old, new| change(Some(old), new, false);
        assert_eq!(told(update(1, 2).and(update(2, 3))), json!(["updated", 1, 3]));
        assert_eq!(told(change(None, 1, false).and(update(1, 2))), json!(["created", null, 2]));
        assert_eq!(told(change(None, 1, false).and(change(Some(1), 1, true))), json!(["deleted", null, 1]));
        assert_eq!(told(update(1, 2).and(RoutedChange::initial(version(2)))), json!(["initial", null, 2]));
        let late_list = change(Some(2), 2, true).and(RoutedChange::initial(version(2)));
        assert_eq!(told(late_list), json!(["deleted", null, 2]));
    }
}
