//! Every version of every object of a run, in the one order in which they were stored. It is read
//! from etcd, so it has no gap where the API server was down, and shows what lasted only a moment.

use std::collections::HashMap;
use std::fmt;
use std::io::{BufRead, BufReader};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::objects::*;
use crate::harness::*;

pub struct Change {
    pub revision: u64,
    /// None for a create.
    pub before: Option<Value>,
    /// None for a delete.
    pub after: Option<Value>,
}

impl Change {
    /// The object as it was last seen.
    pub fn object(&self) -> &Value {
        self.after.as_ref().or(self.before.as_ref()).expect("a change has an object")
    }
}

pub struct History(pub Vec<Change>);

impl History {
    /// What has happened in and to these namespaces since a revision.
    pub fn read(world: &World, since: u64, namespaces: &[&str]) -> Self {
        // A watch has no end of its own, so this write is its end.
        let last = world.create(&CONFIG_MAP.with(json!({"metadata": {"generateName": "end-of-history-"}})));
        let last: u64 = text(&last["metadata"]["resourceVersion"]).parse().unwrap();
        let [key, range_end] = ["/registry/", "/registry0"].map(|key| BASE64_STANDARD.encode(key));
        let request = json!({"key": key, "range_end": range_end, "start_revision": since, "fragment": true});
        let client = plain_client().build().unwrap();
        let watch = client.post(format!("{}/v3/watch", world.plane().etcd_url()));
        let stream = watch.json(&json!({"create_request": request})).send().unwrap();

        let (mut changes, mut latest) = (Vec::new(), HashMap::new());
        for line in BufReader::new(stream).lines() {
            let reply: Value = serde_json::from_str(&line.unwrap()).unwrap();
            assert!(reply["result"].is_object() && reply["result"]["canceled"] != true, "etcd said {reply}");
            for event in items(&reply["result"]["events"]) {
                let revision: u64 = text(&event["kv"]["mod_revision"]).parse().unwrap();
                if revision >= last {
                    return Self(changes);
                }
                let bytes = |field: &str| BASE64_STANDARD.decode(text(&event["kv"][field])).unwrap();
                let key = String::from_utf8(bytes("key")).unwrap();
                if key.starts_with("/registry/events/")
                    || !key.split('/').any(|part| namespaces.contains(&part))
                {
                    continue;
                }
                let after: Option<Value> =
                    (event["type"] != "DELETE").then(|| serde_json::from_slice(&bytes("value")).unwrap());
                let before = latest.insert(key, after.clone()).flatten();
                changes.push(Change { revision, before, after });
            }
        }
        panic!("etcd ended the history before revision {last}");
    }
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|change| {
            let line =
                json!({"revision": change.revision, "title": title(change.object()), "after": change.after});
            writeln!(f, "{line}")
        })
    }
}
