//! A plugin has its ServiceAccount's RBAC permissions in its namespaces, whatever its neighbours have.

use std::time::Duration;

use super::*;

/// Adds a script Plugin with a ServiceAccount of its own, and the roles that `tholepin rbac` prints.
fn add_with_roles(world: &World, suffix: &str, mut spec: Value) -> String {
    let name = world.unique(suffix);
    spec["serviceAccount"] = json!({"namespace": world.namespace(), "name": name});
    let plugin = plugin(&name, world.namespace(), from_file("script", spec));
    for object in roles_for(world, "script", &plugin, &format!("{ACCOUNTS}/{}", world.namespace())) {
        world.apply(&object);
    }
    world.create(&plugin);
    name
}

fn confined(mut spec: Value, namespaces: &[&str]) -> Value {
    spec["namespaces"] = json!(namespaces);
    spec
}

/// Takes a verb on a resource out of a plugin's Role, and gives the Role as it was.
fn revoke(api: &Api, plugin: &str, resource: &str, verb: &str) -> Value {
    let name = format!("tholepin:plugin:{plugin}");
    let before = api.get(ROLE, &name)["rules"].clone();
    let mut rules = before.clone();
    for rule in rules.as_array_mut().unwrap().iter_mut().filter(|rule| rule["resources"][0] == resource) {
        rule["verbs"].as_array_mut().unwrap().retain(|granted| granted != verb);
    }
    api.patch(ROLE, &name, json!({"rules": rules}));
    ROLE.object(&name, json!({"rules": before}))
}

fn with_clean_up() -> Value {
    let clean_up = json!([{"delete": CONFIG_MAP.named("${object.metadata.name}")}, {"release": true}]);
    let steps = json!([
        {"in": "live", "steps": [mirror_step("t"), {"prune": CONFIG_MAP}, {"return": true}]},
        {"steps": clean_up},
    ]);
    script_spec(json!({"for": THING, "owns": [CONFIG_MAP], "finalizer": true}), steps)
}

#[test]
fn confined_plugin_neither_reads_nor_writes_a_secret_that_its_neighbour_has_in_the_cache() {
    let world = world();
    let other = world.another_namespace("other");
    let host = leading(trusting_host(&world).flag("--namespace", other.namespace()));
    let secret = SECRET
        .object("token", json!({"metadata": {"namespace": other.namespace()}, "data": {"k": "c2VjcmV0"}}));
    let before = other.create(&secret);
    let spec = |role: &str| {
        let parents = THING.with(json!({"labels": format!("for={role}")}));
        script_spec(json!({"for": parents, "reads": [SECRET], "writes": [SECRET]}), json!([]))
    };
    let ask = |name: &str, role: &str, script: Value| {
        world.create(
            &THING.object(name, json!({"metadata": {"labels": {"for": role}}, "spec": {"script": script}})),
        );
    };
    let reference = SECRET.with(json!({"namespace": other.namespace(), "name": "token"}));
    let show = json!({"status": {"saw": "${found}"}});
    add_script(&world, "neighbour", spec("neighbour"));
    ask("allowed", "neighbour", json!([{"get": reference, "as": "found"}, show]));
    world.wait_for_field(THING, "allowed", "/status/saw/data/k", "c2VjcmV0");

    let name = add_with_roles(&world, "tenant", confined(spec("tenant"), &[world.namespace()]));
    let mut changed = secret.clone();
    changed["data"]["k"] = "bWluZQ==".into();
    ask("get", "tenant", json!([{"get": reference, "as": "found"}, show]));
    ask("live", "tenant", json!([{"get": reference, "options": {"live": true}, "as": "found"}, show]));
    ask("write", "tenant", json!([{"apply": changed}]));
    ask("list", "tenant", json!([{"list": SECRET, "as": "found"}, {"status": {"count": "${found.#}"}}]));

    world.wait_for_field(THING, "list", "/status/count", 0);
    for thing in ["get", "live", "write"] {
        let warning = eventually("a warning", || world.events(THING, thing).pop());
        assert_has(warning["message"].as_str().unwrap(), &[other.namespace(), "granted"]);
        assert_eq!(world.field(THING, thing, "/status"), Value::Null);
    }

    // Naming the namespace grants nothing: the ServiceAccount must have the permission too.
    world.patch(PLUGIN, &name, json!({"spec": {"namespaces": [world.namespace(), other.namespace()]}}));
    wait_for_reason(
        &world,
        &name,
        "Waiting",
        &format!("may not list things in the namespace {}", other.namespace()),
    );
    host.settle();
    assert_eq!(world.field(THING, "get", "/status"), Value::Null);
    assert_eq!(other.get(SECRET, "token"), before);
}

#[test]
fn taking_a_permission_or_a_namespace_away_shows_in_the_status_and_deletes_nothing() {
    let world = world();
    let other = world.another_namespace("other");
    let host = leading(trusting_host(&world).flag("--namespace", other.namespace()));
    let name =
        add_with_roles(&world, "mirror", confined(with_clean_up(), &[world.namespace(), other.namespace()]));
    for api in [&*world, &other] {
        api.create(&thing("a", json!({"size": "small"})));
        api.wait_for(CONFIG_MAP, "a");
    }

    world.patch(PLUGIN, &name, json!({"spec": {"namespaces": [world.namespace()]}}));
    wait_until_running(&world, &name);

    let role = revoke(&world, &name, "configmaps", "patch");
    let mut sizes = 0..;
    eventually("a write to be forbidden", || {
        world.patch(THING, "a", json!({"spec": {"size": format!("size {:?}", sizes.next())}}));
        condition(&world.get(PLUGIN, &name), "Ready")["reason"] == "Forbidden"
    });
    wait_for_reason(&world, &name, "Forbidden", &format!("{name}\" cannot patch resource \"configmaps\""));
    assert_eq!(host.metrics().values("tholepin_plugin_ready", &[]), [0.0]);
    assert_has(&host.probe("/status").1, &["\"Forbidden\""]);
    world.apply(&role);
    world.patch(THING, "a", json!({"spec": {"size": "large"}}));
    wait_until_running(&world, &name);
    world.wait_for_field(CONFIG_MAP, "a", "/data/size", "large");

    revoke(&world, &name, "configmaps", "watch");
    eventually_within(patience() + Duration::from_secs(60), "the permission to be missed", || {
        condition(&world.get(PLUGIN, &name), "Ready")["reason"] == "Waiting"
    });
    wait_for_reason(&world, &name, "Waiting", "may not watch configmaps");
    world.patch(THING, "a", json!({"spec": {"size": "huge"}}));
    eventually("the change to be queued", || host.metrics().sum("workqueue_depth", &[]) == 1.0);
    assert_eq!(world.field(CONFIG_MAP, "a", "/data/size"), "large");
    world.apply(&role);
    world.wait_for_field(CONFIG_MAP, "a", "/data/size", "huge");

    assert!(world.audit().requests().iter().all(|request| request.verb != "delete"));
    assert_eq!(other.field(THING, "a", "/metadata/finalizers"), json!([format!("tholepin.dev/{name}")]));
}

#[test]
fn crds_and_header_secrets_go_through_the_service_account() {
    let world = world();
    let (_host, endpoint) = (leading(trusting_host(&world)), Endpoint::ok());
    let mut spec = calling(endpoint.url(), json!([]));
    let crd = world.own_kind("Brought").crd();
    spec["config"]["manifest"]["crds"] = json!([{"text": crd.to_string()}]);
    let key = json!({"namespace": world.namespace(), "name": "token", "key": "k"});
    spec["endpoints"]["gate"]["headers"] = json!({"X-Token": {"secretKeyRef": key}});
    spec["serviceAccount"] = json!({"namespace": world.namespace(), "name": "caller"});
    world.create(&SECRET.object("token", json!({"stringData": {"k": "s3cret"}})));
    world.create(&thing("a", json!({})));

    let name = add_script(&world, "caller", confined(spec, &[world.namespace()]));
    wait_for_reason(&world, &name, "NotLoaded", "caller\" cannot get resource \"secrets\"");

    let config = file(&world, "caller.yaml", world.get(PLUGIN, &name).to_string());
    let mut rbac = command(&world, "rbac");
    let roles = documents(&output_of(
        rbac.arg(Module::path_of("script")).arg("--write-crds").arg("--config").arg(config),
    ));
    let (cluster_wide, others): (Vec<_>, Vec<_>) =
        roles.iter().partition(|role| role["metadata"]["namespace"].is_null());
    others.into_iter().for_each(|role| drop(world.apply(role)));
    wait_for_reason(&world, &name, "NotLoaded", "caller\" cannot get resource \"customresourcedefinitions\"");
    cluster_wide.into_iter().for_each(|role| drop(world.apply(role)));

    endpoint.wait_for_requests(1);
    assert_eq!(endpoint.requests()[0].headers()["x-token"], "s3cret");
    assert!(world.exists(CRD, name_of(&crd)));
}

#[test]
fn confined_plugin_gets_no_write_to_its_crd_and_runs_once_that_is_installed() {
    let world = world();
    let (_host, kind) = (leading(trusting_host(&world)), world.own_kind("Brought"));
    let mut spec = confined(
        script_spec(json!({"for": kind}), json!([{"status": {"seen": true}}])),
        &[world.namespace()],
    );
    spec["config"]["manifest"]["crds"] = json!([{"text": kind.crd().to_string()}]);
    let name = add_with_roles(&world, "tenant", spec);
    let config = file(&world, "tenant.yaml", world.get(PLUGIN, &name).to_string());
    let run = |subcommand: &str, flags: &[&str]| {
        finished(
            tholepin()
                .arg(subcommand)
                .arg(Module::path_of("script"))
                .arg("--config")
                .arg(&config)
                .args(flags),
            true,
        )
    };

    let (roles, note) = run("rbac", &[]);
    assert!(!roles.contains("customresourcedefinitions"), "{roles}");
    assert_has(&note, &[name_of(&kind.crd()), "--write-crds"]);
    wait_for_reason(&world, &name, "NotLoaded", "cannot install the CRD");

    world.install_crd(&documents(&run("inspect", &["--crds"]).0)[0]);
    world.create(&kind.object("a", json!({})));
    world.wait_for_field(kind, "a", "/status/seen", true);
}

#[test]
fn access_reviews_for_a_hundred_namespaces_ask_across_the_cluster_first_and_else_run_concurrently() {
    let world = World::new();
    let proxy = world.proxy();
    let reviews = || proxy.on("create", "selfsubjectaccessreviews");
    let mut spec = script_spec(json!({"for": world.install_crd(&world.own_kind("Spread").crd())}), json!([]));
    spec["namespaces"] = (0..100).map(|index| world.unique(&index.to_string())).collect();
    spec["serviceAccount"] = json!({"namespace": ACCOUNTS, "name": world.namespace()});
    let mut host = world.host().through(&proxy).without("--namespace");
    host.add("wide", &Module::script(), spec);

    host.start();
    host.wait_for_log(json!({"message": "plugin running"}));
    assert!(proxy.calls("create", "selfsubjectaccessreviews").len() < 100);
    host.stop();

    // The answer across the cluster is now no, so each namespace has to be asked about.
    reviews().once().answer_with(201, json!({"status": {"allowed": false}}));
    let held = reviews().hold();
    host.spawn();
    held.wait_for_hits(16);
    held.release();
    host.wait_for_log(json!({"message": "plugin running"}));
}

#[test]
fn controllers_of_one_plugin_share_their_access_reviews() {
    let world = World::new();
    let proxy = world.proxy();
    let controllers = [THING, CONFIG_MAP].map(|kind| json!({"for": kind, "reads": [THING, CONFIG_MAP]}));
    let mut spec = script_spec(json!({"for": THING}), json!([]));
    spec["config"]["manifest"]["controllers"] = json!(controllers);
    spec["serviceAccount"] = json!({"namespace": ACCOUNTS, "name": world.namespace()});
    proxy.on("create", "selfsubjectaccessreviews").answer_with(201, json!({"status": {"allowed": true}}));
    let mut host = world.host().through(&proxy);
    host.add("two", &Module::script(), spec);

    host.start();
    host.wait_for_log(json!({"message": "plugin running"}));

    // Each of two kinds needs `list` and `watch`.
    assert_eq!(proxy.calls("create", "selfsubjectaccessreviews").len(), 4);
}

#[test]
fn plugin_runs_on_in_its_other_namespaces_when_one_is_deleted() {
    let world = world();
    let (doomed, account) = (world.another_namespace("doomed"), world.unique("host"));
    let spec = confined(with_clean_up(), &[world.namespace(), doomed.namespace()]);
    let name = world.unique("mirror");
    let spec = merged(spec, json!({"serviceAccount": {"namespace": world.namespace(), "name": name}}));
    let roles = roles_for(
        &world,
        "script",
        &plugin(&name, "", from_file("script", spec.clone())),
        &format!("{}/{account}", world.namespace()),
    );
    roles.iter().for_each(|role| drop(world.apply(role)));
    // The host has only the roles that were printed for it.
    let mut kubeconfig = world.kubeconfig();
    kubeconfig["users"][0]["user"]["as"] =
        json!(format!("system:serviceaccount:{}:{account}", world.namespace()));
    let mut host = world.host().without("--namespace").connecting_with(&kubeconfig);
    host.add(&name, &Module::script(), spec);
    host.start();
    world.create(&thing("a", json!({"size": "small"})));
    world.wait_for(CONFIG_MAP, "a");
    host.stop();

    // No namespace controller runs here, so the test removes what it would.
    world.delete(NAMESPACE, doomed.namespace());
    for role in roles.iter().filter(|role| role["metadata"]["namespace"] == doomed.namespace()) {
        doomed.delete(Kind::of(role), name_of(role));
    }
    world.patch(THING, "a", json!({"spec": {"size": "large"}}));
    host.start();

    world.wait_for_field(CONFIG_MAP, "a", "/data/size", "large");
    assert_eq!(host.metrics().values("tholepin_plugin_ready", &[]), [1.0]);
}

#[test]
fn plugin_without_permissions_widens_no_shared_watch() {
    let world = world();
    let host = leading(trusting_host(&world));
    let mut spec = script_spec(json!({"for": THING, "reads": [SECRET]}), json!([]));
    spec["serviceAccount"] = json!({"namespace": world.namespace(), "name": "nobody"});

    let name = add_script(&world, "greedy", spec);

    wait_for_reason(&world, &name, "Waiting", "may not list things");
    host.settle();
    let requests = world.audit().requests();
    let reads: Vec<_> =
        requests.iter().filter(|request| request.resource == "secrets").map(|request| &request.uri).collect();
    assert_eq!(reads, Vec::<&String>::new());
}
