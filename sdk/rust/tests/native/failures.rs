use std::time::Duration;

use serde::Deserialize;
use tholepin_sdk::testing::manifest;

use super::*;

#[derive(Debug, Deserialize)]
struct Spec {
    sizes: Vec<u8>,
}

resource!(Thing, "example.com/v1", spec: Spec);

fn describe(_: &NoConfig) -> Result<Plugin> {
    Ok(Plugin::new().controller(Controller::new(Thing::kind(), |thing, snapshot, _| {
        if thing.spec.sizes.is_empty() {
            snapshot.get(POD.named("undeclared"))?;
        }
        Ok(())
    })))
}

fn thing(spec: Value) -> FakeSnapshot {
    let metadata = json!({"namespace": "home", "name": "a"});
    FakeSnapshot::new(
        json!({"apiVersion": "example.com/v1", "kind": "Thing", "metadata": metadata, "spec": spec}),
    )
}

#[test]
fn misfit_is_permanent_and_names_the_object_and_the_field() {
    let failure = thing(json!({"sizes": [1, "two"]})).run(describe).unwrap_err();

    assert!(failure.permanent);
    assert_eq!(
        failure.message,
        "Thing home/a does not fit the plugin's types: spec.sizes[1]: invalid type: string \"two\", expected u8"
    );
}

#[test]
fn missing_spec_names_the_field_that_it_needs() {
    let failure = thing(Value::Null).run(describe).unwrap_err();
    assert!(failure.message.ends_with("spec: missing field `sizes`"), "{failure}");
}

#[test]
fn config_for_a_plugin_that_takes_none_is_refused() {
    let failure = manifest(describe, json!({"colour": "red"})).unwrap_err();
    assert!(failure.message.contains("unknown field `colour`"), "{failure}");
}

#[test]
#[should_panic(expected = "add {apiVersion: v1, kind: Pod} to the controller's `reads`")]
fn undeclared_read_fails_the_test_as_it_would_the_call() {
    let _ = thing(json!({"sizes": []})).run(describe);
}

#[test]
fn ordinary_error_is_transient_and_keeps_its_causes() {
    let cause = std::ffi::CString::new([0xff]).unwrap().into_string().unwrap_err();
    let failure = Failure::from(cause);

    assert!(!failure.permanent);
    assert!(failure.message.contains("non-utf8 bytes: invalid utf-8"), "{failure}");
}

#[test]
fn refusal_names_the_request_is_quoted_briefly_and_sets_the_delay() {
    let snapshot = seen(parent().endpoint("api", |_| {
        let mut reply = Response::new(429, "é".repeat(5000));
        reply.headers.push(("retry-after".into(), "7".into()));
        reply
    }));

    let failure = snapshot.fetch_json::<Value>("api", Request::get("/items").segment("a/b?")).unwrap_err();

    assert!(
        failure.message.starts_with("api: GET /items/a%2Fb%3F: the endpoint answered 429: é"),
        "{failure}"
    );
    assert!(failure.message.chars().count() < 400);
    assert_eq!(failure.retry_after, Some(Duration::from_secs(7)));
}

#[test]
fn request_for_a_url_has_no_path_and_its_failure_hides_the_query() {
    let request = Request::for_url("GET", "https://a.example.com/hooks?key=secret").segment("a/b");
    assert_eq!(json!(request), json!({"url": "https://a.example.com/hooks/a%2Fb?key=secret"}));

    let snapshot = seen(parent().endpoint("api", |_| Response::new(500, "")));
    let failure = snapshot.fetch_json::<Value>("api", request).unwrap_err();
    assert_eq!(failure.message, "api: GET https://a.example.com/hooks/a%2Fb: the endpoint answered 500");
}

#[test]
fn failed_write_names_its_object_and_its_cause() {
    let write = json!({"action": "evict", "apiVersion": "v1", "kind": "Pod", "namespace": "home", "name": "a", "code": 429});
    let failed = seen(parent().failed_write(write)).failed_writes();

    assert_eq!(failed.len(), 1);
    assert_eq!(json!(failed[0].reference()), json!(POD.named("a").in_namespace("home")));
    assert_eq!((failed[0].action.as_str(), failed[0].code), ("evict", Some(429)));
}
