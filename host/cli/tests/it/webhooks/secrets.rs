//! A webhook that sees a Secret gives away none of its values.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::judges::{assert_has, judging};
use crate::harness::*;

const VALUES: [&str; 3] = ["the-stored-password", "the-submitted-password", "the-password-that-is-read"];

fn secret(name: &str, password: &str) -> Value {
    SECRET.object(name, json!({"stringData": {"password": password}}))
}

#[track_caller]
fn assert_hidden(place: &str, text: &str) {
    for value in VALUES.into_iter().flat_map(|value| [value.to_owned(), BASE64_STANDARD.encode(value)]) {
        assert!(!text.contains(&value), "{place} has {value}:\n{text}");
    }
}

/// All that a command prints. It must succeed.
#[track_caller]
fn output_of(arguments: &[&str]) -> String {
    let output = tholepin().args(arguments).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{text}");
    text
}

#[test]
fn no_value_of_a_secret_is_in_a_denial_a_warning_an_error_the_log_or_a_recording() {
    let world = World::for_webhooks();
    world.create_all([secret("judged", VALUES[0]), secret("read", VALUES[2])]);
    let told = "${previous.data.password}, ${object.data.password}, ${read.data.password}";
    let steps = json!([
        {"get": SECRET.named("read"), "as": "read"},
        {"log": format!("it logs {told}")},
        {"if": "${object.metadata.labels.fail}", "fail": format!("it fails with {told}")},
        {"warn": format!("it warns of {told}")},
        {"deny": format!("it denies {told}")},
    ]);
    let mut host = world.host().serving_webhooks();
    let admission = json!([{"type": "validating", "for": SECRET, "reads": [SECRET]}]);
    host.add(&world.unique("judge"), &Module::script(), judging(admission, steps));
    host.start();
    world.wait_for_dry_run(&secret("probe", VALUES[1]), |reply| reply.code == 403);
    let update = |change: Value| {
        let object = merged(secret("judged", VALUES[1]), change);
        world.exchange("PUT", &world.path(SECRET, "judged"), Some(("application/json", &object)))
    };

    let failed = update(json!({"metadata": {"labels": {"fail": "yes"}}}));
    let denied = update(json!({}));

    assert_eq!([failed.code, denied.code], [500, 403]);
    assert_has(&format!("{denied:?}"), &["it denies", "it warns of"]);
    assert_hidden("a reply", &format!("{failed:?} {denied:?}"));
    host.wait_for_log(json!({"error": "it fails with"}));
    host.wait_for_log(json!({"message": "it logs"}));
    assert_hidden("the log", &host.log());

    let (address, file) = (host.probe_address(), host.home().join("recording.json"));
    let explain =
        |more: &[&str]| output_of(&[&["explain", "secret/judged", "--addr", &address], more].concat());
    for text in [explain(&["--last", "9"]), explain(&["--last", "9", "-o", "json"])] {
        assert_has(&text, &["it denies", "it fails with"]);
        assert_hidden("an explanation", &text);
    }
    explain(&["--save", file.to_str().unwrap()]);
    assert_hidden("the recording", &std::fs::read_to_string(&file).unwrap());
}
