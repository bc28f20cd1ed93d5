//! Lists and watches: shared, scoped, paged, and resumed with nothing lost.

use crate::harness::*;

fn mirror_through(world: &World, proxy: &Proxy) -> Host {
    let mut host = world.host().through(proxy);
    host.add("mirror", &Module::script(), mirror(""));
    host.start();
    host
}

#[test]
fn ten_plugins_that_own_deployments_open_one_watch() {
    let world = World::new();
    let mut host = world.host();
    let spec = |n: u32| {
        script_spec(
            json!({"for": THING, "owns": [DEPLOYMENT]}),
            json!([{"child": deployment(&format!("web-{n}"), 1)}]),
        )
    };
    for n in 0..9 {
        host.add(&format!("plugin-{n}"), &Module::script(), spec(n));
    }
    host.start();
    host.load("late", &Module::script(), spec(9));

    world.create(&thing("a", json!({})));

    eventually_eq(|| world.names(DEPLOYMENT).len(), 10);
    host.settle();
    for resource in ["deployments", "things"] {
        assert_eq!(world.audit().watches(resource).len(), 1, "{resource}");
        assert_eq!(world.audit().lists(resource).len(), 1, "{resource}");
    }
}

#[test]
fn watch_starts_where_the_list_ended_and_asks_for_bookmarks() {
    let world = World::new();
    let proxy = world.proxy();
    let held = proxy.on("watch", "things").hold();
    let _host = mirror_through(&world, &proxy);
    let watch = held.wait_for_hit();

    world.create(&thing("between", json!({})));
    held.release();

    world.wait_for(CONFIG_MAP, "between");
    assert!(watch.uri.contains("allowWatchBookmarks=true"), "{}", watch.uri);
    assert!(watch.uri.contains("resourceVersion="), "{}", watch.uri);
}

#[test]
fn no_plugin_runs_before_the_last_page_of_every_list() {
    let world = World::new();
    world.create_all((0..5).map(|n| config_map(&format!("item-{n}"), json!({}))));
    world.create(&thing("a", json!({})));
    let proxy = world.proxy();
    let last_page = proxy.on("list", "configmaps").after(2).hold();
    proxy.on("list", "configmaps").page_size(2);
    let mut host = world.host().through(&proxy);
    let steps = json!([{"list": CONFIG_MAP, "as": "items"}, {"log": "saw ${items.#}"}]);
    host.add("count", &Module::script(), script_spec(json!({"for": THING, "reads": [CONFIG_MAP]}), steps));
    host.spawn();
    last_page.wait_for_hit();
    eventually("the other kind to sync", || proxy.watches("things").count() == 1);
    assert!(!host.is_ready());

    last_page.release();

    assert_eq!(host.wait_for_log(json!({"message": "saw "}))["message"], "saw 5");
    assert!(proxy.calls("list", "configmaps")[0].uri.contains("limit="));
}

#[test]
fn cut_watch_resumes_without_a_list() {
    let world = World::new();
    let proxy = world.proxy();
    let _host = mirror_through(&world, &proxy);
    world.create(&thing("before", json!({})));
    world.wait_for(CONFIG_MAP, "before");

    proxy.watches("things").hold();
    world.create(&thing("during", json!({})));
    proxy.watches("things").cut();
    proxy.watches("things").release();

    world.wait_for(CONFIG_MAP, "during");
    assert_eq!(world.audit().lists("things").len(), 1);
    assert_eq!(world.audit().watches("things").len(), 2);
}

#[test]
fn expired_watch_relists_and_delivers_the_missed_delete_of_a_child() {
    let world = World::new();
    let proxy = world.proxy();
    let host = mirror_through(&world, &proxy);
    world.create(&thing("a", json!({})));
    world.wait_for(CONFIG_MAP, "a");
    host.settle();

    proxy.watches("configmaps").hold();
    world.delete(CONFIG_MAP, "a");
    proxy.watches("configmaps").expire();
    proxy.watches("configmaps").release();

    world.wait_for(CONFIG_MAP, "a");
    assert_eq!(world.audit().lists("configmaps").len(), 2);
}

#[test]
fn host_watches_only_the_namespaces_that_it_is_given() {
    let world = World::new();
    let (second, outside) = (world.another_namespace("second"), world.another_namespace("outside"));
    let mut host = world.host().flag("--namespace", second.namespace());
    host.add("mirror", &Module::script(), mirror(""));
    for api in [&outside, &second, &*world] {
        api.create(&thing("a", json!({})));
    }

    host.start();

    world.wait_for(CONFIG_MAP, "a");
    second.wait_for(CONFIG_MAP, "a");
    host.settle();
    assert!(!outside.exists(CONFIG_MAP, "a"));
    let mut watched: Vec<_> =
        world.audit().watches("things").into_iter().map(|watch| watch.namespace).collect();
    watched.sort();
    assert_eq!(watched, [world.namespace(), second.namespace()]);
}

#[test]
fn kind_with_any_plural_is_found_by_discovery_and_watched_in_all_namespaces_at_once() {
    let world = World::new();
    let kind = world.own_kind("Mouse");
    let mut crd = kind.crd();
    crd["metadata"]["name"] = format!("mice.{}", world.group()).into();
    crd["spec"]["names"]["plural"] = "mice".into();
    world.install_crd(&crd);
    let mut host = world.host().without("--namespace");
    host.add(
        "mice",
        &Module::script(),
        script_spec(json!({"for": kind}), json!([{"status": {"seen": true}}])),
    );
    host.start();

    let elsewhere = world.another_namespace("elsewhere");
    elsewhere.create(&kind.object("a", json!({})));

    elsewhere.wait_for_field(kind, "a", "/status/seen", true);
    let watches = world.audit().watches("mice");
    assert_eq!(watches.iter().map(|watch| &watch.namespace).collect::<Vec<_>>(), [""]);
}

#[test]
fn watch_closes_with_the_last_plugin_that_needs_it() {
    let world = World::new();
    let proxy = world.proxy();
    let host = mirror_through(&world, &proxy);
    host.load(
        "other",
        &Module::script(),
        script_spec(json!({"for": THING}), json!([{"status": {"seen": true}}])),
    );
    eventually_eq(|| proxy.watches("configmaps").count(), 1);

    host.remove("mirror");

    eventually_eq(|| proxy.watches("configmaps").count(), 0);
    world.create(&thing("a", json!({})));
    world.wait_for_field(THING, "a", "/status/seen", true);
    assert_eq!(world.audit().watches("things").len(), 1);
}
