//! Plugins and objects that misbehave, beside ones that do not.

use super::*;

const LEASE: Kind = Kind::known("coordination.k8s.io/v1", "Lease");

/// The controller for the Things that are labelled for the plugin `name`.
fn own_things(name: &str) -> Value {
    json!({"for": THING.with(json!({"labels": format!("plugin={name}")})), "owns": [CONFIG_MAP]})
}

#[test]
fn healthy_plugin_probes_and_lease_outlast_every_kind_of_careless_plugin_at_once() {
    let (world, silent) = (World::new(), Endpoint::ok());
    silent.hold();
    let electing = world.host().switch("--leader-elect").flag("--leader-elect-namespace", world.namespace());
    let mut host = electing.flag("--leader-elect-lease-duration", "30s");
    let misbehave = |how: &str| json!({"misbehave": how});
    let careless = [
        ("spins", misbehave("loop"), "2s", "time limit of 2s"),
        ("recurses", misbehave("recurse"), "5m", "stack limit"),
        ("grows", misbehave("allocate"), "5m", "memory limit of 32Mi"),
        ("leaks", misbehave("leakHandles"), "5m", "handles than the limit of 10000"),
        ("floods", misbehave("floodLog"), "2s", "time limit of 2s"),
        ("overplans", misbehave("floodPlan"), "5m", "limit of 20000 actions"),
        ("garbles", json!({"child": {"$raw": "{oops"}}), "5m", "action 1 (child)"),
        ("hurries", json!({"requeueAfter": 0}), "5m", "limit of 500 in a row"),
        ("calls", json!({"fetch": "silent", "request": {"path": "/"}}), "2s", "while it waited for `fetch`"),
    ];
    for (name, step, timeout, _) in &careless {
        let mut spec = script_spec(own_things(name), json!([step]));
        spec["limits"] = json!({"timeout": timeout, "memory": "32Mi"});
        if *name == "calls" {
            spec["config"]["manifest"]["endpoints"] = json!([{"name": "silent"}]);
            spec["endpoints"] = json!({"silent": {"url": silent.url(), "timeout": "5m"}});
        }
        host.add(name, &Module::script(), spec);
    }
    let growth = "(loop (drop (table.grow $t (ref.null func) (i32.const 10000))) (br 0))";
    let manifest = json!({"controllers": [own_things("tabulates")]});
    host.add("tabulates", &tiny_module("(table $t 1 funcref)", growth), json!({"config": manifest}));
    let others = json!({"for": THING.with(json!({"labels": "!plugin"})), "owns": [CONFIG_MAP]});
    let mut healthy = script_spec(others, json!([mirror_step("")]));
    healthy["limits"] = json!({"timeout": "5m"});
    host.add("healthy", &Module::script(), healthy);
    host.start();
    host.wait_for_log(json!({"message": "leading"}));

    let limits = careless.iter().map(|(name, .., words)| (*name, *words));
    let limits: Vec<_> = limits.chain([("tabulates", "limit of 500000 entries")]).collect();
    let labelled = |name: &str| THING.object(name, json!({"metadata": {"labels": {"plugin": name}}}));
    world.create_all(limits.iter().map(|(name, _)| labelled(name)));
    let hanging = json!({"config": {"describe": [misbehave("loop")]}, "limits": {"timeout": "2s"}});
    host.add("hangs", &Module::script(), hanging);

    let mut rounds = 0;
    let mut assert_alive = || {
        rounds += 1;
        assert_mirrors(&world, &format!("calm-{rounds}"));
        assert_eq!((host.probe("/healthz").0, host.probe("/readyz").0), (200, 200));
    };
    for (name, words) in limits {
        assert_alive();
        eventually(&format!("{name} to be told of {words:?}"), || {
            let events = world.events(THING, name);
            if events.iter().any(|event| event["message"].to_string().contains(words)) {
                Ok(())
            } else {
                Err(events)
            }
        });
    }
    host.wait_for_log(
        json!({"plugin": "hangs", "message": "plugin not loaded", "error": "time limit of 2s"}),
    );
    host.wait_for_log(json!({"plugin": "floods", "message": "the log limit of one call"}));
    let lease = world.get(LEASE, "tholepin")["spec"].take();
    eventually("a renewal", || world.field(LEASE, "tholepin", "/spec/renewTime") != lease["renewTime"]);
    assert_alive();
    assert_eq!(world.field(LEASE, "tholepin", "/spec/acquireTime"), lease["acquireTime"]);
    assert_eq!(host.metrics().sum("leader_election_master_status", &[]), 1.0);
}

#[test]
fn plugin_that_comes_back_at_once_for_ever_is_slowed_until_its_user_changes_the_object() {
    let world = World::new();
    let steps = json!([{"fail": "not yet", "options": {"retryAfterMs": 0}}]);
    let mut host = world.run_script(json!({"for": THING}), steps);
    world.create(&thing("a", json!({"size": 1})));
    let warning = json!({"message": "requeues are slowed to one in 1s", "plugin": "script"});
    let attempts = |host: &Host| host.reconciles("script/Thing");

    host.wait_for_log(warning.clone());

    let (before, start) = (attempts(&host), std::time::Instant::now());
    assert!(before > 500, "slowed after {before} reconciles");
    eventually("more reconciles", || attempts(&host) >= before + 3);
    assert!(start.elapsed().as_secs() >= 1);

    // A second warning shows that the count began again.
    host.causing(warning, || drop(world.patch(THING, "a", json!({"spec": {"size": 2}}))));
    host.stop();
}

#[test]
fn object_that_is_huge_deep_or_oddly_typed_fails_alone() {
    let world = World::new();
    let mut spec = script_spec(
        json!({"for": THING, "owns": [CONFIG_MAP]}),
        json!([mirror_step(""), {"status": {"seen": true}}]),
    );
    spec["limits"] = json!({"memory": "4Mi"});
    let mut host = world.run("script", &Module::script(), spec);
    // Deeper than the harness's own parser reads, so the reply is not looked at.
    let deep = (0..300).fold(json!(1), |inner, _| Value::from_iter([("a", inner)]));
    let mut nested = thing("deep", json!({}));
    nested["spec"] = deep;

    let path = format!("{}?fieldValidation=Ignore", world.path(THING, "").trim_end_matches('/'));
    let _ = world.send("POST", &path, Some(("application/json", &nested)));
    world.create(&thing("huge", json!({"items": vec![json!({"a": 1}); 100_000]})));
    world.create(&thing("odd", json!({"size": [1, 2]})));

    for (name, reason) in [("deep", "PluginCrashed"), ("huge", "LimitExceeded"), ("odd", "InvalidPlan")] {
        let object = format!("Thing {}/{name}", world.namespace());
        let line = host.wait_for_log(json!({"message": "reconcile failed", "object": object}));
        assert!(line["reason"] == reason || (name == "odd" && line["reason"] == "WriteFailed"), "{line}");
    }
    assert_mirrors(&world, "plain");
    host.restart();
    assert_mirrors(&world, "listed-with-them");
}

#[test]
fn kind_past_the_cache_bound_stalls_only_its_readers() {
    let world = World::new();
    let mut host = world.host().flag("--max-cache-size", "64Ki");
    host.add("mirror", &Module::script(), mirror(""));
    let steps = json!([{"list": SECRET, "as": "all"}, {"status": {"secrets": "${all.#}"}}]);
    host.add("reader", &Module::script(), script_spec(json!({"for": THING, "reads": [SECRET]}), steps));
    host.start();
    assert_mirrors(&world, "before");
    world.wait_for_field(THING, "before", "/status/secrets", 0);

    world.create(&SECRET.object("large", json!({"stringData": {"a": "x".repeat(100_000)}})));

    eventually("the limit to be named", || {
        host.log().contains("cache limit of 64Ki: raise --max-cache-size")
    });
    assert_mirrors(&world, "after");
    eventually("the reader's key to wait", || {
        host.metrics().sum("workqueue_depth", &[("name", "reader/Thing")]) > 0.0
    });
    assert_eq!(world.field(THING, "after", "/status"), Value::Null);
    assert_eq!(world.field(THING, "before", "/status/secrets"), 0);
}

#[test]
fn bound_on_all_guests_memory_is_the_operators_to_set() {
    let world = World::new();
    let mut host = world.host().flag("--max-guest-memory", "24Mi");
    host.add(
        "greedy",
        &Module::script(),
        script_spec(own_things("greedy"), json!([{"misbehave": "allocate"}])),
    );
    host.start();

    world.create(&THING.object("a", json!({"metadata": {"labels": {"plugin": "greedy"}}})));

    assert!(world.wait_for_warning(THING, "a", "LimitExceeded").contains("24Mi (--max-guest-memory)"));
}
