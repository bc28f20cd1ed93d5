//! Writes that are refused, lost or cut short.

use crate::harness::*;

/// A host whose plugin keeps one ConfigMap under a generated name for each Thing.
fn generating(world: &World, proxy: &Proxy) -> Host {
    let steps = json!([
        {"children": CONFIG_MAP, "as": "children"},
        {"unless": "${children}", "create": CONFIG_MAP.with(json!({"data": {"key": "value"}}))},
        {"status": {"children": "${children.#}"}},
    ]);
    let mut host = world.host().through(proxy);
    host.add("script", &Module::script(), script_spec(json!({"for": THING, "owns": [CONFIG_MAP]}), steps));
    host.start();
    host
}

#[track_caller]
fn assert_one_child(world: &World, host: &Host) {
    world.wait_for_field(THING, "a", "/status/children", 1);
    host.assert_at_rest(THING, "a");
    assert_eq!(world.names(CONFIG_MAP).len(), 1);
}

#[test]
fn create_whose_reply_is_lost_makes_no_duplicate() {
    let world = World::new();
    let proxy = world.proxy();
    let host = generating(&world, &proxy);
    let lost = proxy.on("write", "configmaps").once().lose_reply();
    proxy.watches("configmaps").hold();

    world.create(&thing("a", json!({})));
    lost.wait_until_served();
    // Its cache does not show the child, so the host asks, or tries again.
    eventually("the host's next move", || {
        proxy.calls("get", "configmaps").len() + proxy.calls("write", "configmaps").len() > 1
    });
    proxy.watches("configmaps").release();

    assert_one_child(&world, &host);
}

#[test]
fn create_that_gets_504_and_commits_later_makes_no_duplicate() {
    let world = World::new();
    let proxy = world.proxy();
    let host = generating(&world, &proxy);
    let late = proxy.on("write", "configmaps").once().commit_late();

    world.create(&thing("a", json!({})));
    world.wait_for_field(THING, "a", "/status/children", 1);
    late.release();
    late.wait_until_served();

    assert_one_child(&world, &host);
}

#[test]
fn server_errors_are_retried_with_a_warning_and_conflicts_without() {
    let world = World::new();
    let proxy = world.proxy();
    let host = generating(&world, &proxy);
    let status = proxy.on("write", "things/status").once().hold();

    world.create(&thing("a", json!({})));
    status.wait_for_hit();
    world.patch(THING, "a", json!({"spec": {"size": "large"}}));
    status.release();
    assert_one_child(&world, &host);
    assert_eq!(world.audit().writes_to("things")[0].code, 409);
    assert_eq!(world.warnings(), [] as [Value; 0]);

    proxy.on("write", "configmaps").times(3).answer(500);
    world.create(&thing("b", json!({})));
    world.wait_for_field(THING, "b", "/status/children", 1);
    assert!(world.wait_for_warning(THING, "b", "WriteFailed").contains("the proxy injected"));
    assert_eq!(world.names(CONFIG_MAP).len(), 2);
}

#[test]
fn host_killed_after_any_write_converges_to_the_same_end() {
    let steps = json!([
        {"in": "deleting", "steps": [{"delete": SECRET.named("outside")}, {"release": true}, {"return": true}]},
        {"children": POD, "as": "pods"},
        {"child": config_map("${object.spec.child}", json!({"key": "value"}))},
        {"unless": "${pods}", "create": POD.with(json!({"spec": {"containers": [{"name": "main", "image": "nginx"}]}}))},
        {"apply": SECRET.object("outside", json!({"stringData": {"key": "value"}}))},
        {"prune": CONFIG_MAP},
        {"status": {"child": "${object.spec.child}"}},
    ]);
    let secrets = SECRET.with(json!({"verbs": ["apply", "delete"]}));
    let controller = json!({"for": THING, "owns": [CONFIG_MAP, POD], "writes": [secrets], "finalizer": true});
    let world = World::new();
    let proxy = world.proxy();
    let mut host = world.host().through(&proxy);
    host.add("script", &Module::script(), script_spec(controller, steps));
    // Each life of the host gets one write to the server, and never hears the answer.
    let mut one_write_a_life = |is_done: &dyn Fn() -> bool| {
        let mut lives = 0;
        while !is_done() {
            let write = proxy.on("write", "*").once().hold_reply();
            host.spawn();
            write.wait_until_served();
            host.kill();
            lives += 1;
            assert!(lives < 10, "the host makes no progress");
        }
        lives
    };
    let has_status = |child: &str| world.field(THING, "a", "/status/child") == child;

    world.create(&thing("a", json!({"child": "first"})));
    assert_eq!(one_write_a_life(&|| has_status("first")), 5, "finalizer, child, pod, secret, status");
    world.patch(THING, "a", json!({"spec": {"child": "second"}}));
    assert_eq!(one_write_a_life(&|| has_status("second")), 3, "child, prune, status");
    assert_eq!(world.names(CONFIG_MAP), ["second"]);
    assert_eq!((world.names(POD).len(), world.names(SECRET).len()), (1, 1));

    world.delete(THING, "a");
    assert_eq!(one_write_a_life(&|| !world.exists(THING, "a")), 2, "delete, release");
    assert!(!world.exists(SECRET, "outside"));
}

/// A Thing's one write to a ConfigMap in another namespace happens, and the host hears neither the
/// reply nor the event. The Thing is then deleted. Gives that namespace once the Thing has gone.
fn deleted_after_an_unheard_write(controller: Value, steps: impl FnOnce(&str) -> Value) -> Api {
    let world = World::new();
    let (other, proxy) = (world.another_namespace("other"), world.proxy());
    other.create(&config_map("shared", json!({"theirs": "yes"})));
    let mut host = world.host().through(&proxy).flag("--namespace", other.namespace());
    host.add("script", &Module::script(), script_spec(controller, steps(other.namespace())));
    host.start();
    proxy.watches("configmaps").hold();
    let lost = proxy.on("write", "configmaps").once().lose_reply();
    // A second try would find out by its conflict.
    let second_tries = proxy.on("write", "configmaps").answer(429);
    let unanswered = proxy.on("get", "configmaps").answer(500);

    world.create(&thing("a", json!({})));
    lost.wait_until_served();
    world.delete(THING, "a");
    eventually("the host to let it go or to ask", || {
        !world.exists(THING, "a") || unanswered.hits().len() > 2
    });
    unanswered.release();
    eventually("the host to let it go or to know", || {
        !world.exists(THING, "a") || proxy.calls("get", "configmaps").len() > unanswered.hits().len()
    });
    second_tries.release();
    proxy.watches("configmaps").release();

    world.wait_until_gone(THING, "a");
    other
}

#[test]
fn child_in_another_namespace_goes_with_its_parent_although_its_create_was_never_heard_of() {
    let other = deleted_after_an_unheard_write(
        json!({"for": THING, "owns": [CONFIG_MAP]}),
        |namespace| json!([{"child": CONFIG_MAP.object("child", json!({"metadata": {"namespace": namespace}}))}]),
    );

    assert_eq!(other.names(CONFIG_MAP), ["shared"]);
}

#[test]
fn clean_up_takes_back_a_field_although_its_apply_was_never_heard_of() {
    let controller = json!({"for": THING, "writes": [CONFIG_MAP], "finalizer": true});
    let other = deleted_after_an_unheard_write(controller, |namespace| {
        let ours = json!({"metadata": {"namespace": namespace}, "data": {"ours": "yes"}});
        json!([
            {"in": "live", "apply": CONFIG_MAP.object("shared", ours)},
            {"in": "deleting", "unapply": CONFIG_MAP.with(json!({"namespace": namespace, "name": "shared"}))},
            {"in": "deleting", "release": true},
        ])
    });

    assert_eq!(other.field(CONFIG_MAP, "shared", "/data"), json!({"theirs": "yes"}));
}

#[test]
fn permanent_failure_is_tried_again_until_its_condition_is_written() {
    let world = World::new();
    let proxy = world.proxy();
    let mut host = world.host().through(&proxy);
    let steps = json!([{"fail": "never", "options": {"reason": "Hopeless", "permanent": true}}]);
    let controller = json!({"for": THING, "failureCondition": "Ready"});
    host.add("script", &Module::script(), script_spec(controller, steps));
    host.start();
    let status = || proxy.on("write", "things/status").once();
    let faults = [status().answer(500), status().disconnect(), status().throttle(1)];

    world.create(&thing("a", json!({})));

    world.wait_for_condition(THING, "a", "Ready", "False");
    assert!(faults.iter().all(|fault| fault.hits().len() == 1));
    eventually_eq(|| host.metrics().sum("controller_runtime_terminal_reconcile_errors_total", &[]), 1.0);
}
