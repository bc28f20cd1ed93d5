//! The replayed server beside a real one, and what it does that a real one is hard to make do.

use std::{
    collections::BTreeSet,
    io::{BufRead, BufReader},
    time::Duration,
};

use serde_json::{Value, json};
use tholepin_devkit::{
    control_plane::{ControlPlane, Options},
    process::wait_until,
};
use ureq::Agent;

use super::{Server, pods, samples};

const APPLY: &str = "application/apply-patch+yaml";
const APP: &str = "/apis/examples.tholepin.dev/v1alpha1/namespaces/default/appservices/shop";

fn request(server: &Server, method: &str, path: &str, body: String) -> http::Response<ureq::Body> {
    let config = Agent::config_builder().proxy(None).http_status_as_error(false);
    let request = http::Request::builder()
        .method(method)
        .uri(format!("{}{path}", server.url))
        .header("Content-Type", APPLY);
    config
        .timeout_global(Some(Duration::from_secs(120)))
        .build()
        .new_agent()
        .run(request.body(body).unwrap())
        .unwrap()
}

fn get(server: &Server, path: &str) -> Value {
    serde_json::from_reader(request(server, "GET", path, String::new()).into_body().into_reader()).unwrap()
}

/// The object without what differs from one server to the next.
fn comparable(mut object: Value) -> Value {
    for field in ["uid", "resourceVersion", "creationTimestamp"] {
        assert!(object["metadata"][field].take().is_string(), "no {field} in {object}");
    }
    let entries = object["metadata"]["managedFields"].as_array_mut().unwrap();
    entries.iter_mut().for_each(|entry| drop(entry["time"].take()));
    entries.sort_by_key(Value::to_string);
    object
}

#[test]
fn the_controllers_writes_are_answered_as_a_real_server_answers_them() {
    let real = ControlPlane::start(&Options { controllers: Vec::new(), ..Options::default() }).unwrap();
    let (replayed, crd) = (Server::start().unwrap(), samples::definition().unwrap());
    replayed.define(&crd);
    let definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    real.api().apply(&format!("{definitions}/appservices.examples.tholepin.dev"), &crd).unwrap();
    wait_until("the kind", Duration::from_secs(120), || {
        Ok(real.api().get(APP.trim_end_matches("/shop")).ok().flatten())
    })
    .unwrap();

    let head = json!({"apiVersion": "examples.tholepin.dev/v1alpha1", "kind": "AppService", "metadata": {"name": "shop"}});
    let with = |mut object: Value, pointer: &[&str], value: Value| {
        *pointer.iter().fold(&mut object, |object, name| &mut object[name]) = value;
        object
    };
    let app = with(
        head.clone(),
        &["spec"],
        json!({"deploymentName": "shop", "replicas": 2, "image": "nginx:1.27"}),
    );
    let ready = json!({"type": "Ready", "status": "False", "reason": "Progressing", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    let status = with(
        head,
        &["status"],
        json!({"availableReplicas": 0, "observedGeneration": 1, "conditions": [ready]}),
    );
    let owner =
        with(app.clone(), &["metadata"], json!({"name": "shop", "namespace": "default", "uid": "1234"}));
    let (child, child_path) =
        (samples::wanted_deployment(&owner), "/apis/apps/v1/namespaces/default/deployments/shop");
    let only_if_new = |object: &Value| with(object.clone(), &["metadata", "resourceVersion"], "1".into());
    let status_path = format!("{APP}/status");

    for (path, manager, body, expected) in [
        (&*status_path, "tholepin/shop", status.clone(), 404),
        (APP, "kubectl", app, 201),
        (child_path, "tholepin/shop", only_if_new(&child), 201),
        (child_path, "tholepin/shop", only_if_new(&child), 409),
        (child_path, "tholepin/shop", with(child.clone(), &["spec", "replicas"], 3.into()), 200),
        (&status_path, "tholepin/shop", only_if_new(&status), 409),
        (&status_path, "tholepin/shop", status, 200),
    ] {
        let path = format!("{path}?fieldManager={manager}&force=true");
        let (code, text) = real.api().send("PATCH", &path, APPLY, body.to_string()).unwrap();
        let mut response = request(&replayed, "PATCH", &path, body.to_string());
        assert_eq!((code, response.status().as_u16()), (expected, expected), "{path}: {text}");
        if code < 300 {
            let ours = serde_json::from_str(&response.body_mut().read_to_string().unwrap()).unwrap();
            assert_eq!(
                comparable(ours).to_string(),
                comparable(serde_json::from_str(&text).unwrap()).to_string()
            );
        }
    }
}

#[test]
fn pages_hold_each_pod_once_at_a_realistic_size() {
    let server = Server::start().unwrap();
    server.put("v1", "pods", (0..125).map(pods::pod)).unwrap();

    let (mut names, mut token) = (Vec::new(), Some(String::new()));
    while let Some(from) = token {
        let page = get(&server, &format!("/api/v1/pods?limit=50&continue={from}"));
        names.extend(page["items"].as_array().unwrap().iter().map(|pod| pod["metadata"]["name"].to_string()));
        token = page["metadata"]["continue"].as_str().map(String::from);
    }

    assert_eq!((names.len(), BTreeSet::from_iter(&names).len()), (125, 125));
    assert_eq!(server.traffic().unwrap().lists, 1);
    let size = server.mean_size("v1", "pods").unwrap();
    assert!((6_000..9_000).contains(&size), "{size}");
}

#[test]
fn a_streamed_list_is_followed_by_changes_until_one_is_missed() {
    let server = Server::start().unwrap();
    server.put("v1", "pods", (0..2).map(pods::pod)).unwrap();
    let watch = request(&server, "GET", "/api/v1/pods?watch=true&sendInitialEvents=true", String::new());
    let lines = BufReader::new(watch.into_body().into_reader()).lines();
    let mut events = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let mut next = || {
        events.next().map(|event| format!("{} {}", event["type"], event["object"]["kind"]).replace('"', ""))
    };

    assert_eq!([next(), next(), next()].map(Option::unwrap), ["ADDED Pod", "ADDED Pod", "BOOKMARK Pod"]);
    server.touch("v1", "pods", 2, false).unwrap();
    assert_eq!(next().unwrap(), "MODIFIED Pod");
    server.touch("v1", "pods", 2, true).unwrap();
    assert_eq!([next(), next()], [Some("ERROR Status".into()), None]);
}

#[test]
fn a_request_that_is_not_replayed_fails_the_row() {
    let server = Server::start().unwrap();

    assert_eq!(get(&server, "/api/v1/pods?labelSelector=a")["code"], 400);

    let error = server.traffic().unwrap_err().to_string();
    assert_eq!(error, "the replayed server cannot answer GET /api/v1/pods?labelSelector=a");
}
