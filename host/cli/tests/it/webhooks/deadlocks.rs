//! A host never waits for itself: not its caches for its conversions, nor its writes for its admission.

use super::judges::{is_labelled, judging, labelling, wait_until_labelled};
use super::widgets::Widgets;
use crate::harness::*;

#[test]
fn cold_start_serves_conversion_before_the_cache_that_needs_it() {
    let (widgets, balancer) = (Widgets::new(), Balancer::new());
    let world = &widgets.world;
    // As after a restore from a backup: objects are stored, and the CRD calls a host that is not there.
    world.install_crd(&widgets.crd());
    world.create_all((1..=5).map(|size| widgets.kept(&format!("w{size}"), size)));
    let webhook = json!({"clientConfig": {"url": balancer.url()}, "conversionReviewVersions": ["v1"]});
    let conversion = json!({"strategy": "Webhook", "webhook": webhook});
    world.patch(CRD, &widgets.crd_name(), json!({"spec": {"conversion": conversion}}));
    let wait_until_unreadable = || {
        let read = || world.send("GET", &world.path(widgets.v2, "w1"), None);
        eventually("v2 to be unreadable", || read().is_err_and(|it| it.message.contains("conversion")));
    };
    wait_until_unreadable();
    let mut host = widgets.host(&balancer);

    balancer.start(&mut host);

    for size in 1..=5 {
        world.wait_for_field(widgets.v1, &format!("w{size}"), "/status/seen", size);
    }

    // Now the CRD is as the host left it. A change to it empties the API server's own cache.
    host.kill();
    world.patch(CRD, &widgets.crd_name(), json!({"spec": {"names": {"categories": ["cold"]}}}));
    wait_until_unreadable();

    balancer.start(&mut host);

    eventually("every Widget to be reconciled", || {
        let controller = format!("{}/Widget", widgets.plugin);
        let labels = [("controller", controller.as_str()), ("result", "success")];
        host.metrics().values("controller_runtime_reconcile_total", &labels).iter().sum::<f64>() >= 5.0
    });
    widgets.assert_reconciled(6);
}

#[test]
fn reconcile_writes_what_its_own_webhook_judges_while_every_worker_is_busy() {
    const WORKERS: usize = 2;
    let world = World::for_webhooks();
    let (proxy, plugin) = (world.proxy(), world.unique("both"));
    let admission = json!([{"type": "mutating", "for": CONFIG_MAP, "reads": [THING]}]);
    // A miss goes to the API server, so the webhook also needs the client that the workers are using.
    let spec = judging(admission, json!([{"get": THING.named("absent")}, labelling()]));
    let mut spec = merged(spec, mirror("t"));
    spec["limits"] = json!({"workers": WORKERS});
    let mut host = world.host().through(&proxy).serving_webhooks();
    host.add(&plugin, &Module::script(), spec);
    host.start();
    wait_until_labelled(&world, &config_map("probe", json!({})));
    let held = proxy.on("write", "configmaps").hold();
    world.create_all((0..4 * WORKERS).map(|index| thing(&format!("t{index}"), json!({}))));
    held.wait_for_hits(WORKERS);
    assert_eq!(host.metrics().sum("controller_runtime_active_workers", &[]), WORKERS as f64);

    assert!(is_labelled(&world.create(&config_map("by-hand", json!({})))));
    held.release();

    eventually_eq(|| world.list(CONFIG_MAP).into_iter().filter(is_labelled).count(), 4 * WORKERS + 1);
    host.assert_at_rest(THING, "t0");
    assert_eq!(host.metrics().sum("controller_runtime_reconcile_errors_total", &[]), 0.0);
}
