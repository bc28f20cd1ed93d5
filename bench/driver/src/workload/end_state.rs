//! What a side has left in the cluster, in a form that two sides can be compared by.

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{DEPLOYMENTS, collection};
use crate::cluster::Cluster;

/// Every AppService and Deployment, whole and with the owner of each field, except for what
/// differs between any two runs.
pub struct EndState(Vec<String>);

#[derive(Deserialize)]
struct List<'a> {
    #[serde(borrow)]
    items: Vec<&'a RawValue>,
}

impl EndState {
    pub fn read(cluster: &Cluster, group: &str) -> Result<Self> {
        let mut objects = Vec::new();
        for path in [collection(group), DEPLOYMENTS.into()] {
            for item in serde_json::from_str::<List>(&cluster.admin.get(&path)?)?.items {
                objects.push(comparable(serde_json::from_str(item.get())?));
            }
        }
        Ok(Self(objects))
    }

    pub fn check_against(&self, reference: &Self) -> Result<()> {
        let (found, expected) = (&self.0, &reference.0);
        ensure!(found.len() == expected.len(), "there are {} objects, not {}", found.len(), expected.len());
        match found.iter().zip(expected).find(|(found, expected)| found != expected) {
            Some((found, expected)) => bail!("an object differs\n   found: {found}\nexpected: {expected}"),
            None => Ok(()),
        }
    }
}

fn comparable(mut object: Value) -> String {
    blank(&mut object["metadata"], &["uid", "resourceVersion", "creationTimestamp"]);
    for (list, time) in [("/metadata/managedFields", "time"), ("/status/conditions", "lastTransitionTime")] {
        for entry in object.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            blank(entry, &[time]);
        }
    }
    object.to_string()
}

/// A field that is missing stays so, and still makes a difference.
fn blank(object: &mut Value, names: &[&str]) {
    let fields = object.as_object_mut().into_iter().flatten();
    fields.filter(|(name, _)| names.contains(&name.as_str())).for_each(|(_, value)| *value = Value::Null);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn state(moment: &str, manager: &str, message: &str) -> EndState {
        EndState(vec![comparable(json!({
            "metadata": {"uid": moment, "managedFields": [{"manager": manager, "time": moment}]},
            "status": {"conditions": [{"message": message, "lastTransitionTime": moment}]},
        }))])
    }

    #[test]
    fn only_times_and_identities_may_differ() {
        let reference = state("noon", "ours", "fine");

        assert!(state("night", "ours", "fine").check_against(&reference).is_ok());
        assert!(state("noon", "theirs", "fine").check_against(&reference).is_err());
        assert!(state("noon", "ours", "broken").check_against(&reference).is_err());
        assert!(EndState(Vec::new()).check_against(&reference).is_err());
    }
}
