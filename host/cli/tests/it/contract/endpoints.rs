//! Named HTTP endpoints.

use http::Response;

use super::tls::TlsServer;
use super::*;

/// A plugin whose Things fetch `spec.request` from `api`, and show what came in `status.reply`.
fn fetching(endpoint: Value) -> Value {
    let steps = json!([{"fetch": "api", "request": "${object.spec.request}", "as": "reply"}, {"status": {"reply": "${reply}"}}]);
    let spec = script_spec(json!({"for": THING.with(json!({"triggers": ["generation"]}))}), steps);
    merged(
        spec,
        json!({"config": {"manifest": {"endpoints": [{"name": "api"}]}}, "endpoints": {"api": endpoint}}),
    )
}

#[track_caller]
fn fetch(world: &World, name: &str, request: Value) -> Value {
    world.create(&thing(name, json!({"request": request})));
    eventually("the reply", || world.get(THING, name)["status"].get("reply").cloned())
}

#[test]
fn host_adds_the_credentials_rereads_them_and_keeps_them_from_the_plugin() {
    let world = World::new();
    let echoing = Endpoint::new(|request| {
        Response::builder().header("x-file", &request.headers()["x-file"]).body("{}".into()).unwrap()
    });
    world.create(&SECRET.object("token", json!({"stringData": {"key": "secret-1"}})));
    let mut host = world.host().env("TOKEN", "env-1");
    let headers = json!({
        "X-File": {"file": host.file("token", "\u{feff}file-1\r\n")},
        "X-Env": {"env": "TOKEN"},
        "X-Secret": {"secretKeyRef": {"namespace": world.namespace(), "name": "token", "key": "key"}},
    });
    host.add(
        "script",
        &Module::script(),
        fetching(json!({"url": format!("{}/base/", echoing.url()), "headers": headers})),
    );
    host.start();
    let request = json!({"path": "/a%20b", "query": [["q", "x&y=z"]], "headers": [["X-File", "forged"], ["X-Own", "mine"]]});
    let sent = |name: &str| {
        let requests = echoing.requests();
        requests
            .last()
            .unwrap()
            .headers()
            .get_all(name)
            .iter()
            .map(|value| value.to_str().unwrap().to_owned())
            .collect::<Vec<_>>()
            .join(",")
    };

    let reply = fetch(&world, "first", request.clone());
    assert_eq!(["x-file", "x-env", "x-secret", "x-own"].map(sent), ["file-1", "env-1", "secret-1", "mine"]);
    assert_eq!(echoing.paths(), ["/base/a%20b?q=x%26y%3Dz"]);
    assert!(!format!("{reply}{}", host.log()).contains("file-1"));

    host.file("token", "file-2");
    fetch(&world, "second", request);
    assert_eq!(sent("x-file"), "file-2");
}

#[test]
fn refused_secret_is_read_again_at_once() {
    let world = World::new();
    let strict = Endpoint::new(|request| {
        Response::builder()
            .status(if request.headers()["x-token"] == "new" { 200 } else { 401 })
            .body(String::new())
            .unwrap()
    });
    world.create(&SECRET.object("token", json!({"stringData": {"key": "old"}})));
    let source = json!({"secretKeyRef": {"namespace": world.namespace(), "name": "token", "key": "key"}});
    let _host = world.run(
        "script",
        &Module::script(),
        fetching(json!({"url": strict.url(), "headers": {"X-Token": source}})),
    );
    assert_eq!(fetch(&world, "first", json!({"path": "/"}))["status"], 401);

    world.patch(SECRET, "token", json!({"stringData": {"key": "new"}}));

    assert_eq!(fetch(&world, "second", json!({"path": "/"}))["status"], 200);
}

#[test]
fn private_ca_is_trusted_only_when_given_and_the_connection_is_kept() {
    let world = World::new();
    let server = TlsServer::new(|_| r#"{"hello": 1}"#.into());
    let host = world.run("script", &Module::script(), fetching(json!({"url": server.url, "timeout": "2m"})));
    let error = fetch(&world, "untrusted", json!({"path": "/"}))["error"].to_string();
    assert!(error.contains("certificate"), "{error}");
    world.delete(THING, "untrusted");
    host.settle();

    host.load(
        "script",
        &Module::script(),
        fetching(json!({"url": server.url, "timeout": "2m", "ca": {"value": server.ca}})),
    );

    for name in ["a", "b", "c"] {
        assert_eq!(fetch(&world, name, json!({"path": "/"}))["json"]["hello"], 1);
    }
    assert_eq!(server.connections(), 1);
}

#[test]
fn neither_a_redirect_nor_a_path_leaves_the_base_url() {
    let world = World::new();
    let elsewhere = Endpoint::ok();
    let redirecting =
        Endpoint::new(|request| match request.uri().query().and_then(|query| query.strip_prefix("to=")) {
            Some(target) => Response::builder()
                .status(307)
                .header("location", target.replace("%2F", "/").replace("%3A", ":"))
                .body(String::new())
                .unwrap(),
            None => Response::new("arrived".into()),
        });
    let _host = world.run(
        "script",
        &Module::script(),
        fetching(json!({"url": format!("{}/base", redirecting.url())})),
    );
    let redirected =
        |name: &str, target: &str| fetch(&world, name, json!({"path": "/start", "query": [["to", target]]}));

    assert_eq!(redirected("within", "/base/end")["body"], "arrived");
    assert_eq!(redirected("above", "/basement")["status"], 307);
    assert_eq!(redirected("away", &format!("{}/base/end", elsewhere.url()))["status"], 307);
    for (name, request) in
        [("up", json!({"path": "/%2e%2e/x"})), ("host", json!({"path": "/", "headers": [["Host", "other"]]}))]
    {
        world.create(&thing(name, json!({"request": request})));
        world.wait_for_warning(THING, name, "InvalidRead");
    }

    assert_eq!((redirecting.paths().len(), elsewhere.paths().len()), (4, 0));
}

#[test]
fn reply_that_is_too_large_or_too_slow_is_an_error_that_names_the_limit() {
    let world = World::new();
    let wordy = Endpoint::new(|_| Response::new("x".repeat(2000)));
    let host = world.run(
        "script",
        &Module::script(),
        fetching(json!({"url": wordy.url(), "maxResponseSize": "1Ki"})),
    );
    let error = |name: &str| fetch(&world, name, json!({"path": "/"}))["error"].to_string();
    assert!(error("large").contains("limit of 1Ki (maxResponseSize)"));

    host.load("script", &Module::script(), fetching(json!({"url": wordy.url(), "timeout": "50ms"})));
    wordy.hold();

    assert!(error("slow").contains("limit of 50ms (timeout)"));
}

#[test]
fn slow_service_blocks_no_other_plugin() {
    let world = World::new();
    let slow = Endpoint::ok();
    slow.hold();
    world.create_all((0..140).map(|n| thing(&format!("t{n}"), json!({}))));
    let host = world.run(
        "waiting",
        &Module::script(),
        merged(calling(slow.url(), json!([])), json!({"limits": {"workers": 200}})),
    );
    slow.wait_for_requests(32);

    host.load("working", &Module::script(), mirror("t"));

    eventually_eq(|| world.names(CONFIG_MAP).len(), 140);
    assert_eq!(host.reconciles("waiting/Thing"), 0);
    slow.release();
}

#[test]
fn endpoint_that_the_operator_did_not_give_refuses_the_load() {
    let world = World::new();
    let mut host = world.host();
    host.add("script", &Module::script(), merged(fetching(json!({})), json!({"endpoints": null})));

    host.spawn();

    host.wait_for_log(json!({"message": "plugin not loaded", "error": "set spec.endpoints.api.url"}));
}
