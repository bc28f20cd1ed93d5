//! The SDK against its fake snapshot. What crosses to the real host is covered by the conformance suite.

mod failures;
mod metrics;
mod patterns;
mod plans;
mod questions;
mod reads;
mod roll;
mod webhooks;

use tholepin_sdk::prelude::*;
use tholepin_sdk::testing::FakeSnapshot;

const POD: Kind = Kind::from_static("v1", "Pod");

fn pod(namespace: &str, name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": namespace, "name": name}})
}

fn parent() -> FakeSnapshot {
    FakeSnapshot::new(json!({
        "apiVersion": "example.com/v1",
        "kind": "Thing",
        "metadata": {"namespace": "home", "name": "thing"},
    }))
}

fn seen(fake: FakeSnapshot) -> Snapshot {
    fake.build().unwrap()
}
