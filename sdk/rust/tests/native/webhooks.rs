use serde::{Deserialize, Serialize};
use tholepin_sdk::testing::manifest;
use tholepin_sdk::{Admission, Operation, Webhook};

use super::*;

const NAMESPACE: Kind = Kind::from_static("v1", "Namespace");

#[derive(Serialize, Deserialize)]
struct Labelled {
    metadata: Labels,
}

#[derive(Serialize, Deserialize)]
struct Labels {
    #[serde(default)]
    labels: std::collections::BTreeMap<String, String>,
}

fn only(webhook: Webhook) -> impl FnOnce(&NoConfig) -> Result<Plugin> {
    |_| Ok(Plugin::new().webhook(webhook))
}

fn labelling() -> Webhook {
    Webhook::mutating(POD.read_as(), |pod: &mut Labelled, _, _| {
        pod.metadata.labels.insert("seen".into(), "yes".into());
        Ok(())
    })
}

fn allow(_: Value, _: &Snapshot, _: &mut Admission) -> Result<()> {
    Ok(())
}

#[test]
fn manifest_without_webhooks_does_not_mention_them() {
    let describe = |_: &NoConfig| Ok(Plugin::new().controller(Controller::new(POD, |_, _, _| Ok(()))));
    assert_eq!(manifest(describe, json!({})).unwrap(), json!({"controllers": [{"for": POD}]}));
}

#[test]
fn plugin_can_have_a_webhook_and_no_controller() {
    let webhook = Webhook::validating(POD, allow)
        .labels("app=web")
        .namespace_selector("team")
        .operations([Operation::Delete])
        .subresources([Subresource::EphemeralContainers])
        .reads(NAMESPACE);
    let entry = json!({
        "type": "validating",
        "for": {"apiVersion": "v1", "kind": "Pod", "labels": "app=web"},
        "operations": ["DELETE"],
        "subresources": ["ephemeralcontainers"],
        "namespaceSelector": "team",
        "reads": [NAMESPACE],
    });
    assert_eq!(manifest(only(webhook), json!({})).unwrap(), json!({"controllers": [], "admission": [entry]}));
}

#[test]
fn typed_mutation_gives_both_objects_as_its_type_spells_them() {
    let answer = FakeSnapshot::new(pod("home", "web")).mutate(only(labelling())).unwrap();
    assert_eq!(answer.before, Some(json!({"metadata": {"labels": {}}})));
    assert_eq!(answer.after, Some(json!({"metadata": {"labels": {"seen": "yes"}}})));
}

#[test]
fn mutation_that_changes_nothing_gives_no_object() {
    let mut web = pod("home", "web");
    web["metadata"]["labels"] = json!({"seen": "yes"});
    assert_eq!(FakeSnapshot::new(web).mutate(only(labelling())).unwrap(), Default::default());
}

#[test]
fn mutation_of_plain_json_gives_only_the_changed_object() {
    let webhook = Webhook::mutating(POD, |pod, _, admission| {
        pod["metadata"]["name"] = "other".into();
        admission.warn("renamed \"web\"");
        Ok(())
    });
    let answer = FakeSnapshot::new(pod("home", "web")).mutate(only(webhook)).unwrap();
    assert_eq!((answer.before, answer.after), (None, Some(pod("home", "other"))));
    assert_eq!(answer.warnings, ["renamed \"web\""]);
}

#[test]
fn denials_keep_their_order_and_their_fields() {
    let webhook = Webhook::validating(POD, |_, _, admission| {
        admission.deny("is too long").field("metadata.name");
        admission.deny("not today");
        Ok(())
    });
    let answer = FakeSnapshot::new(pod("home", "web")).validate(only(webhook)).unwrap();
    assert_eq!(
        json!(answer.denials),
        json!([{"message": "is too long", "field": "metadata.name"}, {"message": "not today"}])
    );
}

#[test]
fn request_is_read_whatever_fields_it_gains() {
    let seen = |fake: FakeSnapshot| {
        let webhook = Webhook::validating(POD, |_, _, admission| {
            let (operation, user) = (admission.operation().as_str(), admission.user());
            let (subresource, dry) = (admission.subresource(), admission.is_dry_run());
            admission.warn(format!("{operation} {subresource:?} {dry} {:?} {:?}", user.username, user.extra));
            Ok(())
        });
        fake.validate(only(webhook)).unwrap().warnings.concat()
    };
    let web = || FakeSnapshot::new(pod("home", "web"));
    let user = json!({"username": "jo", "extra": {"scope": ["a"]}, "later": 1});
    let request = json!({"subresource": "status", "dryRun": true, "user": user, "later": 1});

    assert_eq!(seen(web()), r#"CREATE None false "" {}"#);
    assert_eq!(seen(web().request(json!({"operation": "DELETE"}))), r#"DELETE None false "" {}"#);
    assert_eq!(
        seen(web().previous(pod("home", "web")).request(request)),
        r#"UPDATE Some("status") true "jo" {"scope": ["a"]}"#
    );
}

#[test]
fn object_that_is_not_stored_yet_is_not_listed() {
    let webhook = Webhook::validating(POD, |_, snapshot, admission| {
        snapshot.list(POD)?.iter().for_each(|pod| admission.warn(Reference::of(pod).name()));
        Ok(())
    });
    let fake = FakeSnapshot::new(pod("home", "new")).object(pod("home", "stored"));
    assert_eq!(fake.validate(only(webhook.reads(POD))).unwrap().warnings, ["stored"]);
}

#[test]
#[should_panic(expected = "to the webhook's `reads`")]
fn undeclared_read_of_a_webhook_fails_the_test() {
    let webhook = Webhook::validating(POD, |_, snapshot, _| snapshot.get(NAMESPACE.named("home")).map(drop));
    let _ = FakeSnapshot::new(pod("home", "web")).validate(only(webhook));
}

mod v1 {
    #[derive(serde::Deserialize)]
    pub struct Spec {
        pub minutes: String,
    }
    tholepin_sdk::resource!(pub Timer, "example.com/v1", spec: Spec);
}

mod v2 {
    #[derive(serde::Serialize, serde::Deserialize)]
    pub struct Spec {
        pub seconds: u32,
    }
    tholepin_sdk::resource!(pub Timer, "example.com/v2", spec: Spec);
}

fn timers(_: &NoConfig) -> Result<Plugin> {
    Ok(Plugin::new().conversion(v1::Timer::kind(), v2::Timer::kind(), |timer| {
        let seconds = timer.spec.minutes.parse::<u32>()? * 60;
        let mut timer = timer.map_spec(|_| v2::Spec { seconds });
        timer.metadata.name = "ignored".into();
        timer.metadata.annotations.clear();
        Ok(timer)
    }))
}

fn timer(minutes: Value) -> FakeSnapshot {
    FakeSnapshot::new(json!({
        "apiVersion": "example.com/v1",
        "kind": "Timer",
        "metadata": {"namespace": "home", "name": "egg", "labels": {"a": "b"}, "annotations": {"c": "d"}},
        "spec": {"minutes": minutes},
        "status": {"rung": true},
    }))
}

#[test]
fn conversion_is_declared_by_its_kind_and_versions() {
    assert_eq!(
        manifest(timers, json!({})).unwrap()["conversions"],
        json!([{"kind": "Timer", "from": "example.com/v1", "to": "example.com/v2"}])
    );
}

#[test]
fn conversion_changes_only_the_labels_and_annotations_of_the_metadata() {
    let expected = json!({
        "apiVersion": "example.com/v2",
        "kind": "Timer",
        "metadata": {"namespace": "home", "name": "egg", "labels": {"a": "b"}},
        "spec": {"seconds": 180},
        "status": {"rung": true},
    });
    assert_eq!(timer(json!("3")).convert(timers, "example.com/v2").unwrap(), expected);
}

#[test]
fn failed_conversion_names_the_object_once() {
    let message = |minutes| timer(minutes).convert(timers, "example.com/v2").unwrap_err().message;
    assert_eq!(message(json!("soon")), "Timer home/egg: invalid digit found in string");
    assert!(message(json!(3)).starts_with("Timer home/egg does not fit the plugin's types: spec.minutes: "));
}

#[test]
#[should_panic(expected = "they are different kinds")]
fn conversion_to_another_kind_is_refused() {
    let _ = Plugin::<NoConfig>::new().conversion(POD, NAMESPACE, Ok);
}
