//! A gateway in front of the API server that fails or throttles, and the server's own warnings.

use crate::harness::*;

/// A plugin that counts the objects of the optional kind `flag` in a ConfigMap for each Thing.
fn follows_flags(flag: Kind) -> Value {
    let reads = [flag.with(json!({"optional": true}))];
    let child = config_map("${object.metadata.name}", json!({"flags": "${flags.#} flags"}));
    let steps = json!([{"list": flag, "as": "flags"}, {"child": child}]);
    script_spec(json!({"for": THING, "owns": [CONFIG_MAP], "reads": reads}), steps)
}

#[test]
fn proxys_own_answer_to_discovery_a_list_or_a_watch_is_an_outage_and_no_missing_kind() {
    let world = World::new();
    let (proxy, flag) = (world.proxy(), world.install_crd(&world.own_kind("Flag").crd()));
    world.create(&flag.object("one", json!({})));
    world.create(&thing("a", json!({})));
    let mut host = world.host().through(&proxy);
    host.add("flags", &Module::script(), follows_flags(flag));
    host.start();
    world.wait_for_field(CONFIG_MAP, "a", "/data/flags", "1 flags");
    host.settle();
    let version = world.field(CONFIG_MAP, "a", "/metadata/resourceVersion");

    let discovery = || proxy.on("get", "").containing(&world.group());
    let status = json!({"kind": "Status", "code": 404, "reason": "NotFound", "metadata": {}});
    let faults: [&dyn Fn() -> Rule; 6] = [
        &|| discovery().times(2).answer_as_proxy(404),
        &|| discovery().once().answer_as_proxy_with(404, status.clone()),
        &|| discovery().once().answer_as_proxy_with(200, json!({})),
        &|| proxy.on("list", "flags").once().answer_as_proxy(404),
        &|| proxy.on("list", "flags").once().answer_as_proxy_with(200, status.clone()),
        &|| proxy.on("watch", "flags").once().answer_as_proxy(404),
    ];
    for (index, fault) in faults.iter().enumerate() {
        // An event on the watch resets its backoff.
        world.patch(flag, "one", json!({"spec": {"fault": index}}));
        host.settle();
        let rule = fault();
        proxy.watches("flags").expire();
        rule.wait_for_hit();
        eventually("the watch to be back", || proxy.watches("flags").count() == 1);
        host.settle();
        assert_eq!(world.field(CONFIG_MAP, "a", "/metadata/resourceVersion"), version, "fault {index}");
    }
}

#[test]
fn proxys_own_answer_to_a_get_or_a_delete_does_not_mean_that_the_object_is_gone() {
    let world = World::new();
    let proxy = world.proxy();
    let status = json!({"kind": "Status", "code": 404, "reason": "NotFound"});
    let get = proxy.on("get", "configmaps").named("kept").answer_as_proxy_with(404, status);
    let delete = proxy.on("delete", "configmaps").answer_as_proxy(200);
    let mut host = world.host().through(&proxy);
    let writes = [CONFIG_MAP.with(json!({"verbs": ["delete"]}))];
    host.add("script", &Module::script(), script_spec(json!({"for": THING, "writes": writes}), json!([])));
    host.start();
    world.create(&config_map("kept", json!({"k": "v"})));
    world.create(&config_map("doomed", json!({})));
    let read = json!({"get": CONFIG_MAP.named("kept"), "options": {"live": true}, "as": "found"});

    world.create(&thing(
        "reader",
        json!({"script": [read, {"status": {"saw": "${found.data.k ?? \"nothing\"}"}}]}),
    ));
    world.create(&thing("deleter", json!({"script": [{"delete": CONFIG_MAP.named("doomed")}]})));

    assert!(
        world.wait_for_warning(THING, "reader", "ReadFailed").contains("a proxy in front of it answered 404")
    );
    world.wait_for_warning(THING, "deleter", "WriteFailed");
    get.release();
    delete.release();
    world.wait_for_field(THING, "reader", "/status/saw", "v");
    world.wait_until_gone(CONFIG_MAP, "doomed");
}

#[test]
fn missing_kind_is_still_recognised_behind_a_proxy_that_removes_headers() {
    let world = World::new();
    let proxy = world.proxy();
    proxy.on("*", "*").remove_header("audit-id");
    let mut host = world.host().through(&proxy);
    host.add("flags", &Module::script(), follows_flags(world.own_kind("Flag")));
    host.start();

    world.create(&thing("a", json!({})));

    world.wait_for_field(CONFIG_MAP, "a", "/data/flags", "0 flags");
}

#[test]
fn throttled_list_goes_on_from_its_page_and_the_plugin_is_never_said_to_wait() {
    let world = World::new();
    let proxy = world.proxy();
    world.create_all((0..5).map(|index| thing(&format!("t{index}"), json!({}))));
    proxy.on("list", "things").containing("continue=").times(4).throttle(0);
    proxy.on("list", "things").page_size(2);
    let mut host = world.host().through(&proxy);
    host.add("mirror", &Module::script(), mirror(""));

    host.start();

    eventually_eq(|| world.names(CONFIG_MAP).len(), 5);
    let is_first_page = |call: &&Call| call.uri.contains("limit=500") && !call.uri.contains("continue=");
    assert_eq!(proxy.calls("list", "things").iter().filter(is_first_page).count(), 1);
    assert_eq!(host.logged(json!({"message": "plugin waiting"})), [] as [Value; 0]);
}

#[test]
fn servers_warning_reaches_the_log_of_each_plugin_that_causes_it_once() {
    let world = World::new();
    let mut crd = world.own_kind("Relic").crd();
    crd["spec"]["versions"][0]["deprecated"] = true.into();
    crd["spec"]["versions"][0]["deprecationWarning"] = "use \"v2\", soon".into();
    let relic = world.install_crd(&crd);
    let mut host = world.host();
    for plugin in ["first", "second"] {
        let child = relic.object(&format!("{plugin}-${{object.metadata.name}}"), json!({}));
        host.add(
            plugin,
            &Module::script(),
            script_spec(json!({"for": THING, "owns": [relic]}), json!([{"child": child}])),
        );
    }
    host.start();

    world.create_all(["a", "b", "c"].map(|name| thing(name, json!({}))));

    eventually_eq(|| world.names(relic).len(), 6);
    host.stop();
    for plugin in ["first", "second"] {
        let warning = json!({"plugin": plugin, "level": "WARN", "message": "use \"v2\", soon"});
        assert_eq!(host.logged(warning).len(), 1, "{plugin}");
    }
}
