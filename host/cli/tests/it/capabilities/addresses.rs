//! URLs that a plugin names itself, and its identity toward a service.

use std::io::ErrorKind;
use std::net::TcpListener;

use http::Response;

use super::*;

fn fetching(endpoint: Value) -> Value {
    let more =
        json!({"config": {"manifest": {"endpoints": [{"name": "api"}]}}, "endpoints": {"api": endpoint}});
    merged(script_spec(for_things(json!({})), json!([])), more)
}

#[track_caller]
fn fetch(world: &World, request: Value) -> Value {
    carry_out(world, "a", json!([{"fetch": "api", "request": request, "as": "result"}]))
}

#[test]
fn only_allowed_urls_are_reached_also_by_redirect_and_without_the_operators_headers() {
    let world = World::new();
    // Nothing accepts its connections, so any that came is still in its backlog at the end.
    let unlisted = TcpListener::bind("127.0.0.1:0").unwrap();
    unlisted.set_nonblocking(true).unwrap();
    let port = unlisted.local_addr().unwrap().port();
    let base = Endpoint::ok();
    let hooks =
        Endpoint::new(|request| match request.uri().query().and_then(|query| query.strip_prefix("to=")) {
            Some(target) => {
                Response::builder().status(307).header("location", target).body(String::new()).unwrap()
            }
            None => Response::new("arrived".into()),
        });
    let allow =
        [format!("{}/hooks", hooks.url()), "http://*:*/wild".into(), "http://127.*.*.*:*/wild".into()];
    let endpoint = json!({"url": base.url(), "allow": allow, "headers": {"X-Token": {"value": "operators"}}});
    let mut host = world.host().switch("--record-http-bodies");
    host.add("script", &Module::script(), fetching(endpoint));
    host.start();
    let get = |url: &str| fetch(&world, json!({"url": url}));
    let by_redirect = |url: &str| get(&format!("{}/hooks?to={url}", hooks.url()));

    assert_eq!(by_redirect("/hooks/next")["body"], "arrived");
    assert_eq!(get(&format!("{}/hooks/a?b=c", hooks.url()))["body"], "arrived");
    host.settle();
    assert_has(replay(&host, "thing/a").0, &["identical", "arrived"]);
    assert_eq!(fetch(&world, json!({"path": "/"}))["status"], 200);

    for (url, cause) in [
        (format!("http://127.0.0.1:{port}/hooks"), "no pattern"),
        (format!("{}/hooks/../private", hooks.url()), "no pattern"),
        (format!("http://127.0.0.1:{port}/wild"), "loopback"),
        (format!("http://localhost:{port}/wild"), "loopback"),
    ] {
        assert_has(&get(&url)["error"], &["is refused", cause]);
        assert_has(&by_redirect(&url)["error"], &["is refused", cause]);
    }

    assert_eq!(unlisted.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    let is_plain = |request: &http::Request<_>| {
        request.uri().path().starts_with("/hooks") && !request.headers().contains_key("x-token")
    };
    assert!(hooks.requests().iter().all(is_plain), "{:?}", hooks.requests());
    assert!(hooks.paths().contains(&"/hooks/a?b=c".to_owned()));
    assert_eq!(base.requests()[0].headers()["x-token"], "operators");
}

#[test]
fn service_account_token_reaches_the_service_for_its_audience_only() {
    let (world, vault) = (World::new(), Endpoint::ok());
    let token = |audience: &str| json!({"serviceAccountToken": {"audience": audience}});
    let headers = json!({"Authorization": token("vault"), "X-Identity": token("ledger")});
    let spec = confined(&world, fetching(json!({"url": vault.url(), "headers": headers})));
    let host = start_with_roles(&world, world.host(), "script", spec);

    assert_eq!(fetch(&world, json!({"path": "/first"}))["status"], 200);
    assert_eq!(fetch(&world, json!({"path": "/second"}))["status"], 200);

    let (request, plugin) = (vault.requests().remove(0), account(&world, world.namespace()));
    let header = |name: &str| request.headers()[name].to_str().unwrap();
    let bearer = header("authorization").strip_prefix("Bearer ").unwrap();
    assert_eq!(user_of(&world, bearer, "vault"), plugin);
    assert_eq!(user_of(&world, bearer, "ledger"), Value::Null);
    assert_eq!(world.with_token(bearer).send("GET", "/api", None).unwrap_err().code, 401);
    assert_eq!(user_of(&world, header("x-identity"), "ledger"), plugin);
    assert_eq!(world.audit().writes_to("serviceaccounts").len(), 2, "each token is used again");
    assert!(![host.log(), ask(&host, &["explain", "thing/a", "-o", "json"])].concat().contains(bearer));
}
