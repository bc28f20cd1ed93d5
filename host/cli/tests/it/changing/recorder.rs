//! The flight recorder, `explain` and `replay`.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Response;

use crate::cases::webhooks::widgets;
use crate::harness::*;

/// Runs `tholepin`, and gives its exit code and all that it printed.
pub fn run(arguments: &[&str]) -> (i32, String) {
    let output = tholepin().args(arguments).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

pub fn explain(host: &Host, object: &str, more: &[&str]) -> (i32, String) {
    let address = host.wait_for_log(json!({"message": "serving probes and metrics"}))["address"].clone();
    run(&[&["explain", object, "--addr", address.as_str().unwrap()], more].concat())
}

pub fn recordings(host: &Host, object: &str) -> Vec<Value> {
    serde_json::from_str(&explain(host, object, &["-o", "json", "--last", "100"]).1).unwrap_or_default()
}

/// Saves the first recording of `object` that wrote something, and gives its file.
#[track_caller]
pub fn save(host: &Host, object: &str) -> String {
    let writing = || recordings(host, object).into_iter().find(|recording| recording["writes"] != json!([]));
    let id = eventually("a recording", writing)["id"].to_string();
    let file: PathBuf = host.home().join(format!("recording-{id}.json"));
    let (code, said) = explain(host, object, &["--id", &id, "--save", file.to_str().unwrap()]);
    assert_eq!(code, 0, "{said}");
    file.to_str().unwrap().to_owned()
}

#[track_caller]
pub fn assert_says(output: &(i32, String), code: i32, texts: &[&str]) {
    assert!(
        output.0 == code && texts.iter().all(|text| output.1.contains(text)),
        "exit {}:\n{}",
        output.0,
        output.1
    );
}

#[test]
fn explain_shows_what_triggered_a_reconcile_what_it_read_and_what_it_wrote() {
    let world = World::new();
    let steps = json!([{"get": CONFIG_MAP.named("settings")}, mirror_step("t")]);
    let host = world.run_script(json!({"for": THING, "owns": [CONFIG_MAP]}), steps);
    world.create(&thing("a", json!({"size": "small"})));
    world.wait_for(CONFIG_MAP, "a");
    host.settle();

    world.patch(CONFIG_MAP, "a", json!({"data": {"size": "drifted"}}));
    world.wait_for_field(CONFIG_MAP, "a", "/data/size", "small");
    host.settle();

    let namespace = world.namespace();
    assert_says(
        &explain(&host, "things/a", &["-n", namespace]),
        0,
        &[
            &format!("because  ConfigMap {namespace}/a changed"),
            &format!("read     ConfigMap {namespace}/settings: absent"),
            &format!("wrote    update ConfigMap {namespace}/a"),
        ],
    );
    assert_says(&explain(&host, "thing/other", &[]), 1, &["no such recording of thing/other"]);
}

#[test]
fn recording_replays_shows_another_modules_difference_and_becomes_a_case() {
    let world = World::new();
    let steps = json!([
        {"list": CONFIG_MAP, "as": "all"},
        {"random": 4, "as": "chance"},
        {"unless": "${all}", "create": {"apiVersion": "v1", "kind": "ConfigMap", "data": {"v": "${version}", "r": "${chance}", "t": "at ${now}"}}},
    ]);
    let mut host = world.run_script(json!({"for": THING, "owns": [CONFIG_MAP]}), steps);
    world.create(&thing("a", json!({})));
    let file = save(&host, "thing/a");
    host.stop();
    let made = world.list(CONFIG_MAP).remove(0);
    let (name, chance) = (name_of(&made), made["data"]["r"].as_str().unwrap());

    assert_says(&run(&["replay", &file]), 0, &["identical", "The replay is exact.", name, chance]);

    let other = host.file("other.wasm", Module::script_version("v2").bytes());
    assert_says(
        &run(&["replay", &file, "--module", other.to_str().unwrap()]),
        2,
        &["The plan differs", "original", "v2"],
    );

    let case = host.home().join("case.yaml");
    assert_says(&run(&["replay", &file, "--save-case", case.to_str().unwrap()]), 0, &["Saved the case"]);
    assert!(std::fs::read_to_string(&case).unwrap().contains(name));
    let module = Module::path_of("script");
    assert_says(
        &run(&["test", case.to_str().unwrap(), "--module", module.to_str().unwrap()]),
        0,
        &["1 passed"],
    );

    let newer =
        std::fs::read_to_string(&file).unwrap().replacen("tholepin.dev/v1alpha1", "tholepin.dev/v9", 1);
    assert_says(
        &run(&["replay", host.file("newer.json", newer).to_str().unwrap()]),
        1,
        &["its format is tholepin.dev/v9"],
    );
}

#[test]
fn case_from_a_recording_finds_a_child_with_server_defaults_as_up_to_date_as_the_host_did() {
    for strategy in ["inPlace", "recreate"] {
        let (world, options) = (World::new(), json!({"strategy": strategy}));
        let steps = json!([
            {"outdated": deployment("web", 1), "options": options, "as": "same"},
            {"outdated": deployment("web", 2), "options": options, "as": "other"},
            {"child": deployment("web", 1), "options": options},
            {"status": {"same": "${same}", "other": "${other}"}},
        ]);
        let host = world.run_script(json!({"for": THING, "owns": [DEPLOYMENT]}), steps);
        world.create(&thing("a", json!({})));
        world.wait_for_field(THING, "a", "/status/other", true);
        host.settle();
        let [file, case] =
            ["last.json", "case.yaml"].map(|name| host.home().join(name).display().to_string());
        assert_says(&explain(&host, "thing/a", &["--save", &file]), 0, &[]);

        assert_says(&run(&["replay", &file, "--save-case", &case]), 0, &["{other: true, same: false}"]);

        let saved = std::fs::read_to_string(case).unwrap();
        assert!(saved.contains("{other: true, same: false}"), "{saved}");
    }
}

/// Records and replays a call that uses the time, random values and an HTTP GET.
fn replay_is_exact(language: &str) {
    let world = World::new();
    let api = Endpoint::new(|_| Response::new(r#"{"items": ["one"]}"#.into()));
    let module = format!("conformance-{language}");
    // Into the cache that hosts borrow from, so that the host's start does not wait for a compiler.
    assert_says(&run(&["inspect", Module::path_of(&module).to_str().unwrap()]), 0, &[]);
    let mut host = world.host().switch("--record-http-bodies");
    let endpoints = json!({"api": {"url": api.url(), "timeout": "1m"}});
    host.add(
        "probe",
        &Module::named(&module),
        json!({"config": {"group": world.group()}, "endpoints": endpoints, "limits": {"timeout": "1m"}}),
    );
    host.start();
    let probe = world.wait_for_crd(&format!("probes.{}", world.group()));
    world.create(&probe.object("p", json!({"spec": {"scenario": "observe"}})));
    world.wait_for_field(probe, "p", "/status/items", json!(["one"]));
    let file = save(&host, "probe/p");
    host.stop();
    let requests = api.requests().len();

    let status = world.field(probe, "p", "/status");
    let (own, now) = (status["own"].as_str().unwrap(), status["now"].to_string());
    assert_says(&run(&["replay", &file]), 0, &["identical", "The replay is exact.", own, &now]);
    assert_eq!(api.requests().len(), requests);
}

#[test]
fn replay_is_exact_in_rust() {
    replay_is_exact("rust");
}

#[test]
fn replay_is_exact_in_python() {
    replay_is_exact("python");
}

#[test]
fn replay_is_exact_in_typescript() {
    replay_is_exact("typescript");
}

#[test]
fn replay_is_exact_in_go() {
    replay_is_exact("go");
}

#[track_caller]
fn assert_hidden(secret: &str, text: &str) {
    for spelling in [secret.to_owned(), BASE64_STANDARD.encode(secret)] {
        assert!(!text.contains(&spelling), "{spelling} shows in:\n{text}");
    }
}

#[test]
fn secret_that_a_plugin_reads_and_spills_is_in_no_log_event_status_or_recording() {
    let world = World::new();
    let echoing =
        Endpoint::new(|request| Response::new(format!("you sent {:?}", request.headers()["x-token"])));
    let steps = json!([
        {"get": SECRET.named("login"), "as": "secret"},
        {"fetch": "gate", "request": {"path": "/"}, "as": "reply"},
        {"let": "${secret.data.password} hunter2-${object.kind} ${reply.body}", "as": "spill"},
        {"log": "spilt ${spill}"},
        {"if": "${object.spec.fail}", "fail": "spilt ${spill}", "options": {"permanent": true}},
        {"if": "${object.spec.refused}", "child": config_map("c", json!({"${secret.data.password}": ""}))},
        {"event": {"reason": "Spilt", "message": "${spill}"}},
        {"status": {"done": true}},
    ]);
    let mut spec = calling(echoing.url(), steps);
    spec["config"]["manifest"]["controllers"] =
        json!([{"for": THING, "owns": [CONFIG_MAP], "reads": [SECRET], "failureCondition": "Ready"}]);
    spec["endpoints"]["gate"]["headers"] = json!({"X-Token": {"value": "operators-token"}});
    world.create(&SECRET.object("login", json!({"stringData": {"password": "hunter2-Thing?"}, "data": {"same": BASE64_STANDARD.encode("hunter2-Thing")}})));
    let mut host = world.host().switch("--record-http-bodies");
    host.add("script", &Module::script(), spec);
    host.start();

    world.create_all([
        thing("fine", json!({})),
        thing("fail", json!({"fail": true})),
        thing("refused", json!({"refused": true})),
    ]);

    assert!(world.wait_for_warning(THING, "fail", "ReconcileFailed").contains("[masked-"));
    world.wait_for_warning(THING, "refused", "WriteFailed");
    eventually("the plugin's own event", || !world.events(THING, "fine").is_empty());
    let recorded = json!([recordings(&host, "thing/fine"), recordings(&host, "thing/fail")]);
    assert!(recorded[0][0]["gaps"].to_string().contains("masked"));
    let shown = format!("{}{}{}{recorded}", host.log(), json!(world.list(EVENT)), json!(world.list(THING)));
    ["hunter2-Thing", "hunter2-Thing?", "operators-token"]
        .iter()
        .for_each(|secret| assert_hidden(secret, &shown));
}

#[test]
fn replay_cannot_make_a_generated_password_again() {
    let world = World::new();
    let secret = SECRET.object("login", json!({"stringData": {"password": "${password}"}}));
    let steps = json!([{"random": 16, "as": "password"}, {"log": "made ${password}"}, {"child": secret, "options": {"strategy": "createOnly"}}]);
    let host = world.run_script(json!({"for": THING, "owns": [SECRET]}), steps);
    world.create(&thing("a", json!({})));
    let encoded = world.wait_for(SECRET, "login")["data"]["password"].clone();
    let password = String::from_utf8(BASE64_STANDARD.decode(encoded.as_str().unwrap()).unwrap()).unwrap();
    host.settle();

    let file = save(&host, "thing/a");
    let replayed = run(&["replay", &file]);

    assert!(
        replayed.1.contains("The replay is not exact") && replayed.1.contains("the seed was dropped"),
        "{}",
        replayed.1
    );
    let all = json!(recordings(&host, "thing/a"));
    assert!(all.as_array().unwrap().iter().all(|recording| recording.get("seed").is_none()));
    assert_hidden(
        &password,
        &format!("{}{all}{}{}", std::fs::read_to_string(file).unwrap(), replayed.1, host.log()),
    );
}

#[test]
fn http_bodies_are_not_kept_unasked_and_a_sent_body_drops_the_seed() {
    let world = World::new();
    let api = Endpoint::new(|_| Response::new("a-session-token".into()));
    let steps = json!([{"fetch": "gate", "request": {"method": "POST", "path": "/login"}, "body": "${object.metadata.uid}-body"}, mirror_step("t")]);
    let host = world.run("script", &Module::script(), calling(api.url(), steps));
    let uid = world.create(&thing("a", json!({})))["metadata"]["uid"].clone();

    let file = save(&host, "thing/a");

    let text = std::fs::read_to_string(&file).unwrap();
    assert!(
        !text.contains("a-session-token")
            && !text.contains(&format!("{}-body", uid.as_str().unwrap()))
            && !text.contains("\"seed\"")
    );
    assert_says(&run(&["replay", &file]), 0, &["not exact", "--record-http-bodies", "the seed was dropped"]);
}

#[test]
fn recorder_stays_within_its_size_and_quiet_reconciles_do_not_push_out_a_failure() {
    let world = World::new();
    let mut host = world.host().flag("--recorder-size", "60Ki");
    let steps = json!([{"if": "${object.spec.fail}", "fail": "no good", "options": {"permanent": true}}]);
    host.add("script", &Module::script(), script_spec(json!({"for": THING}), steps));
    host.start();
    world.create(&thing("failing", json!({"fail": true})));
    world.create(&thing("first", json!({})));
    eventually("both to be recorded", || {
        recordings(&host, "thing/failing").len() + recordings(&host, "thing/first").len() == 2
    });

    world.create_all((0..60).map(|n| thing(&format!("t{n}"), json!({}))));

    eventually("the oldest to go", || recordings(&host, "thing/first").is_empty());
    assert!((1.0..=61_440.0).contains(&host.metrics().sum("tholepin_recorder_bytes", &[])));
    assert_says(&explain(&host, "thing/failing", &[]), 0, &["failed   ReconcileFailed: no good"]);
}

#[test]
fn recordings_are_refused_to_a_peer_that_is_not_this_machines_own_address() {
    let world = World::new();
    let host = world.run("script", &Module::script(), mirror("t"));
    let address = host.wait_for_log(json!({"message": "serving probes and metrics"}))["address"].clone();
    let status = |from: [u8; 4], name: &str| {
        let client = plain_client().local_address(std::net::IpAddr::from(from)).build().unwrap();
        let url = format!("http://{}/recordings?kind=Thing&name=a", address.as_str().unwrap());
        client.get(url).header("host", name).send().unwrap().status().as_u16()
    };

    assert_eq!(status([127, 0, 0, 1], "localhost"), 200);
    assert_eq!((status([127, 0, 0, 6], "localhost"), status([127, 0, 0, 1], "rebound.example")), (403, 403));
}

#[test]
fn denial_of_an_object_with_no_name_is_explained_replayed_and_becomes_a_case() {
    let world = World::for_webhooks();
    let mut host = world.host().serving_webhooks();
    let spec = json!({"config": widgets(&world.group()), "webhooks": {"timeoutSeconds": 30}});
    host.add(&world.unique("widgets"), &Module::script(), spec);
    host.start();
    let widget = |name: &str, spec: Value| world.own_kind("Widget").object(name, json!({"spec": spec}));
    let unnamed = json!({"metadata": {"name": null, "generateName": "w-"}});
    let denied = merged(widget("w", json!({"size": -1})), unnamed);
    world.wait_for_dry_run(&denied, |reply| reply.code == 422);
    world.wait_for_dry_run(&widget("odd", json!({"colour": "mauve"})), |reply| reply.text.contains("mauve"));
    let [file, case] = ["denial.json", "case.yaml"].map(|name| host.home().join(name).display().to_string());

    assert_says(
        &explain(&host, "widget/w-", &["--save", &file]),
        0,
        &[
            &format!("Widget {}/w- (admission)", world.namespace()),
            "request  CREATE by ",
            "(dry run), to the mutating webhook\n  changed  add /spec/colour: \"blue\"",
            "to the validating webhook\n  denied   spec.size: must not be negative",
        ],
    );
    assert_says(&explain(&host, "widget/odd", &[]), 0, &["failed   ", "it is \\u{1b}[35mmauve"]);
    assert_says(
        &run(&["replay", &file, "--save-case", &case]),
        0,
        &["must not be negative", "The answer is identical", "The replay is exact."],
    );
    assert!(std::fs::read_to_string(&case).unwrap().contains("denials:"));
    assert_says(
        &run(&["test", &case, "--module", Module::path_of("script").to_str().unwrap()]),
        0,
        &["1 passed"],
    );

    let edited = std::fs::read_to_string(&file).unwrap().replace("\"size\":-1", "\"size\":1");
    let edited = host.file("edited.json", edited);
    assert_says(&run(&["replay", edited.to_str().unwrap()]), 2, &["The answer differs", "+ admission: {}"]);
}
