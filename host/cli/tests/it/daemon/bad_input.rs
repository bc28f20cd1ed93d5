//! What is wrong gets one clear line. Dropping a host checks that it never panicked.

use crate::harness::*;

/// Starts a host with the plugin `bad` beside a healthy one, and gives the one error that it logs.
#[track_caller]
fn refusal_of(module: &Module, spec: Value) -> String {
    let world = World::new();
    let mut host = world.host();
    host.add("mirror", &Module::script(), mirror(""));
    host.plugins.put("bad.wasm", module.bytes());
    let mut spec = spec;
    spec["module"] = json!({"file": "bad.wasm"});
    host.plugins.put("bad.yaml", plugin_file("bad", spec));
    host.spawn();
    host.wait_until_ready();

    world.create(&thing("a", json!({})));
    world.wait_for(CONFIG_MAP, "a");
    // Another look at the folder must not repeat the line.
    host.load("mirror", &Module::script(), mirror("again"));

    let lines = host.logged(json!({"plugin": "bad"}));
    let [line] = &lines[..] else { panic!("not one line: {lines:#?}") };
    assert_eq!(line["message"], "plugin not loaded");
    line["error"].as_str().unwrap().to_owned()
}

/// Starts a host that must give up, and gives its one line.
#[track_caller]
fn fatal_error_of(mut host: Host) -> String {
    host.spawn();
    assert_eq!(host.wait_for_exit().code(), Some(1));
    host.log()
}

#[track_caller]
fn assert_says(line: &str, parts: &[&str]) {
    assert_eq!(line.trim_end().lines().count(), 1, "{line}");
    for part in parts {
        assert!(line.contains(part), "no `{part}` in: {line}");
    }
}

#[test]
fn file_that_is_not_wasm() {
    let error = refusal_of(&Module::from_bytes("<html>404</html>"), json!({}));
    assert_says(&error, &["bad.wasm", "WebAssembly"]);
}

#[test]
fn component_of_another_world() {
    let component = r#"(component
        (core module $m (func (export "run")))
        (core instance $i (instantiate $m))
        (func (export "run") (canon lift (core func $i "run"))))"#;
    let error = refusal_of(&Module::from_bytes(wat::parse_str(component).unwrap()), json!({}));
    assert_says(&error, &["bad.wasm", "describe"]);
}

#[test]
fn manifest_with_an_unknown_field() {
    let error = refusal_of(&Module::script(), script_spec(json!({"for": THING, "own": [POD]}), json!([])));
    assert_says(&error, &["manifest", "own", "owns"]);
}

#[test]
fn config_that_the_plugin_refuses() {
    let error = refusal_of(&Module::named("app-service"), json!({"config": {"namePrefx": "a"}}));
    assert_says(&error, &["namePrefx"]);
}

#[test]
fn describe_that_never_returns() {
    let spec = json!({"config": {"describe": [{"misbehave": "loop"}]}, "limits": {"timeout": "1s"}});
    assert_says(&refusal_of(&Module::script(), spec), &["describe", "timeout"]);
}

#[test]
fn module_file_that_is_missing() {
    let world = World::new();
    let mut host = world.host();
    host.plugins.put("lost.yaml", plugin_file("lost", json!({"module": {"file": "nowhere.wasm"}})));

    host.spawn();

    let line = host.wait_for_log(json!({"message": "plugin not loaded", "plugin": "lost"}));
    assert_says(line["error"].as_str().unwrap(), &["nowhere.wasm"]);
    host.reloading("lost", || host.plugins.put("nowhere.wasm", Module::script().bytes()));
}

#[test]
fn missing_plugins_folder() {
    let host = World::new().host().without("--plugins").flag("--plugins", "no-such-folder");
    assert_says(&fatal_error_of(host), &["error: ", "no-such-folder"]);
}

#[test]
fn missing_kubeconfig() {
    let host = World::new().host().without("--kubeconfig").flag("--kubeconfig", "no-such-file");
    assert_says(&fatal_error_of(host), &["error: ", "no-such-file"]);
}

#[test]
fn no_kubeconfig_and_no_cluster_around() {
    let host = World::new().host().without("--kubeconfig");
    assert_says(&fatal_error_of(host), &["error: ", "--kubeconfig"]);
}

#[test]
fn unknown_context() {
    let host = World::new().host().flag("--context", "staging");
    assert_says(&fatal_error_of(host), &["error: ", "staging", "test"]);
}

#[test]
fn broken_kubeconfig_is_named_and_its_token_is_not() {
    let world = World::new();
    let host = world.host().without("--kubeconfig");
    let path = host.file("broken", "users:\n- name: me\n  user: {token: very-secret, oops\nclusters: []\n");

    let line = fatal_error_of(host.flag("--kubeconfig", path));

    assert_says(&line, &["error: ", "broken"]);
    assert!(!line.contains("very-secret"), "{line}");
}

#[test]
fn failing_exec_plugin_is_quoted_on_its_complaint_and_not_on_its_output() {
    let world = World::new();
    let script = "echo very-secret; echo 'please log in again' >&2; exit 3";
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script], "interactiveMode": "Never"});

    let line = fatal_error_of(world.host().connecting_with(&world.kubeconfig_for(json!({"exec": exec}))));

    assert_says(&line, &["error: ", "exec plugin sh", "please log in again"]);
    assert!(!line.contains("very-secret"), "{line}");
}

#[test]
fn metrics_port_that_is_taken() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let host = World::new().host().without("--metrics-addr").flag("--metrics-addr", &address);
    assert_says(&fatal_error_of(host), &["error: ", &address, "--metrics-addr"]);
}

#[test]
fn unreachable_server_gets_one_warning_and_is_waited_for() {
    let world = World::new();
    let proxy = world.proxy();
    let outage = proxy.on("*", "*").disconnect();
    let mut host = world.host().through(&proxy);
    host.add("mirror", &Module::script(), mirror(""));
    host.spawn();

    outage.wait_for_hits(3);

    let lines = host.logged(json!({"level": "WARN"}));
    let [line] = &lines[..] else { panic!("not one warning: {lines:#?}") };
    assert_says(&line.to_string(), &[proxy.url()]);
    assert_eq!((host.probe("/healthz").0, host.probe("/readyz").0), (200, 503));
    outage.release();
    world.create(&thing("a", json!({})));
    world.wait_for(CONFIG_MAP, "a");
}

#[test]
fn token_that_the_server_refuses_is_said_to_be_the_cause() {
    let world = World::new();
    let mut host = world.host().connecting_with(&world.kubeconfig_for(json!({"token": "not-a-real-token"})));
    host.add("mirror", &Module::script(), mirror(""));

    host.spawn();

    host.wait_for_log(json!({"error": "credentials"}));
    assert!(!host.is_ready());
    assert!(!host.log().contains("not-a-real-token"));
}

#[test]
fn state_folder_that_cannot_be_used_costs_a_warning() {
    let world = World::new();
    let host = world.host().without("--state-dir");
    let file = host.file("a-file", "");
    let mut host = host.flag("--state-dir", file.join("state"));
    host.add("mirror", &Module::script(), mirror(""));

    host.start();

    world.create(&thing("a", json!({})));
    world.wait_for(CONFIG_MAP, "a");
    assert!(host.logged(json!({"level": "WARN"})).iter().any(|line| line.to_string().contains("a-file")));
}
