//! A script plugin with a webhook of each kind, for a CRD that it brings.
//!
//! A Widget has `spec.size` in `v1`, which is stored, and `spec.length` in `v2`. The mutating webhook
//! sets `spec.stamp` to the module's version, and the validating one denies a size that is negative or
//! absent. The controller copies the length of each Widget with the label `kept` to its status.

use super::judges::{both_types, patient};
use crate::harness::*;

#[derive(Clone)]
pub struct Widgets {
    pub world: World,
    pub plugin: String,
    pub v1: Kind,
    pub v2: Kind,
}

impl Widgets {
    pub fn new() -> Self {
        let world = World::for_webhooks();
        let v2 = Kind::new(&format!("{}/v2", world.group()), "Widget");
        Self { plugin: world.unique("widgets"), v1: world.own_kind("Widget"), v2, world }
    }

    pub fn crd_name(&self) -> String {
        format!("widgets.{}", self.world.group())
    }

    pub fn crd(&self) -> Value {
        let mut crd = self.v1.crd();
        let v1 = crd["spec"]["versions"][0].take();
        crd["spec"]["versions"] = json!([v1, merged(v1.clone(), json!({"name": "v2", "storage": false}))]);
        crd
    }

    pub fn spec(&self) -> Value {
        let conversion =
            |from: Kind, to: Kind| json!({"kind": "Widget", "from": from.api_version, "to": to.api_version});
        let manifest = json!({
            "crds": [{"text": self.crd().to_string()}],
            "controllers": [{"for": self.v2.with(json!({"labels": "kept"}))}],
            "admission": both_types(json!(self.v1)),
            "conversions": [conversion(self.v1, self.v2), conversion(self.v2, self.v1)],
        });
        let script = json!([
            {"unless": "${object.spec.length}", "fail": "the Widget was not converted"},
            {"status": {"seen": "${object.spec.length}"}},
        ]);
        let admit = json!([
            {"unless": "${controller}", "steps": [{"set": {"spec": {"stamp": "${version}"}}}, {"return": true}]},
            {"if": {"$lt": ["${object.spec.size}", 0]}, "deny": "must not be negative", "field": "spec.size"},
        ]);
        let convert = json!([
            [{"set": {"spec": {"size": null, "length": "${object.spec.size}"}}}],
            [{"set": {"spec": {"length": null, "size": "${object.spec.length}"}}}],
        ]);
        let config = json!({"manifest": manifest, "script": script, "admit": admit, "convert": convert});
        json!({"config": config, "webhooks": patient()})
    }

    /// A host with the plugin, not started.
    pub fn host(&self, balancer: &Balancer) -> Host {
        let host = self.world.host().behind(balancer);
        host.add(&self.plugin, &Module::script(), self.spec());
        host
    }

    /// The same, as one of several. Their Lease is in `home`, and no load on the machine can cost them it.
    pub fn replica(&self, balancer: &Balancer, home: &Api) -> Host {
        let host = self.host(balancer).switch("--leader-elect");
        host.flag("--leader-elect-namespace", home.namespace()).flag("--leader-elect-lease-duration", "10m")
    }

    /// A Widget at `v2`, which takes a conversion to judge and to store.
    pub fn widget(&self, name: &str, length: i64) -> Value {
        self.v2.object(name, json!({"spec": {"length": length}}))
    }

    /// A Widget at `v1` that the controller reconciles.
    pub fn kept(&self, name: &str, size: i64) -> Value {
        self.v1.object(name, json!({"metadata": {"labels": {"kept": "yes"}}, "spec": {"size": size}}))
    }

    /// Waits until the API server calls all three webhooks.
    #[track_caller]
    pub fn wait_until_served(&self) {
        let stamped = |reply: &Reply| reply.body["spec"]["stamp"].is_string();
        self.world.wait_for_dry_run(&self.widget("probe", 1), stamped);
        self.world.wait_for_dry_run(&self.widget("probe", -1), |reply| reply.code == 422);
    }

    /// Shows that some host reconciles, which takes conversions for its cache and for its write.
    #[track_caller]
    pub fn assert_reconciled(&self, size: i64) {
        self.world.apply(&self.kept("kept", size));
        self.world.wait_for_field(self.v1, "kept", "/status/seen", size);
    }
}
