use tholepin_sdk::prelude::*;

use super::namespace::{AUTO, Namespace, deployment};

const NAMED: &str = "configmap.reloader.stakater.com/reload";
const NONE: [&str; 0] = [];

/// A settled namespace whose Deployment `web` uses the ConfigMap `a`, and not `b`.
fn settled(config: Value, annotations: Value) -> Namespace {
    let mut namespace = Namespace::new(config);
    namespace.set("a", "1");
    namespace.set("b", "1");
    namespace.put(deployment("web", annotations, &["a"]));
    assert_eq!(namespace.settle(), NONE);
    namespace
}

#[test]
fn annotations_choose_the_sources_that_restart() {
    let (typed, other) = ("configmap.reloader.stakater.com/auto", "secret.reloader.stakater.com/auto");
    let excluded = "configmaps.exclude.reloader.stakater.com/reload";
    let all = json!({"autoReloadAll": true});
    for (config, annotations, expected) in [
        (json!({}), json!({}), ""),
        (json!({}), json!({AUTO: "1"}), "a"),
        (json!({}), json!({AUTO: "yes"}), ""),
        (json!({}), json!({AUTO: "false", typed: "true"}), "a"),
        (json!({}), json!({other: "true"}), ""),
        (json!({}), json!({AUTO: "true", excluded: "c, a"}), ""),
        (json!({}), json!({NAMED: "(, b"}), "b"),
        (json!({}), json!({NAMED: ".*", excluded: "b"}), "a"),
        (json!({}), json!({NAMED: "b", AUTO: "true"}), "ab"),
        (json!({"autoAnnotation": "example.com/auto"}), json!({"example.com/auto": "true"}), "a"),
        (json!({"resourcesToIgnore": ["configmaps"]}), json!({AUTO: "true"}), ""),
        (json!({"namespacesToIgnore": "other,team"}), json!({AUTO: "true"}), ""),
        (all.clone(), json!({}), "a"),
        (all, json!({AUTO: "false"}), ""),
    ] {
        let mut namespace = settled(config.clone(), annotations.clone());
        let restarts = |name: &&str| {
            namespace.set(name, "2");
            !namespace.settle().is_empty()
        };
        let restarting: String = ["a", "b"].into_iter().filter(restarts).collect();
        assert_eq!(restarting, expected, "{config} {annotations}");
    }
}

#[test]
fn change_counts_by_the_annotations_that_come_with_it() {
    let mut namespace = settled(json!({}), json!({"reloader.stakater.com/search": "true"}));
    let matching = json!({"annotations": {"reloader.stakater.com/match": "true"}});
    let mut ignored = matching.clone();
    ignored["annotations"]["reloader.stakater.com/ignore"] = "true".into();

    for (value, metadata, restarts) in
        [("2", json!({}), 0), ("3", matching.clone(), 1), ("4", ignored, 0), ("4", matching, 0)]
    {
        namespace.set_with("a", value, metadata);
        assert_eq!(namespace.settle().len(), restarts, "{value}");
    }
}

#[test]
fn creation_and_deletion_restart_only_with_their_flags() {
    for strategy in ["env-vars", "annotations"] {
        for annotations in [json!({AUTO: "true"}), json!({NAMED: "a"}), json!({NAMED: "[a]"})] {
            for (on_create, on_delete) in [(false, false), (true, false), (false, true)] {
                let config = json!({"reloadStrategy": strategy, "reloadOnCreate": on_create, "reloadOnDelete": on_delete});
                let mut namespace = settled(config.clone(), annotations.clone());
                namespace.set("a", "2");
                assert_eq!(namespace.settle(), ["web"]);

                namespace.objects.remove("ConfigMap/a");
                assert_eq!(namespace.settle().len(), usize::from(on_delete), "{config} {annotations}");
                namespace.set("a", "3");
                assert_eq!(namespace.settle().len(), usize::from(on_create), "{config} {annotations}");
            }
        }
    }
}

#[test]
fn wider_pattern_or_another_selector_is_no_creation_or_deletion() {
    let config = json!({"reloadOnCreate": true, "reloadOnDelete": true, "reloadStrategy": "annotations"});
    let mut namespace = settled(config, json!({NAMED: "a"}));

    namespace.put(deployment("web", json!({NAMED: ".*"}), &["a"]));
    assert_eq!(namespace.settle(), NONE);
    namespace.config["resourceLabelSelector"] = "reload".into();
    assert_eq!(namespace.settle(), NONE);
}

#[test]
fn pattern_never_matches_the_state() {
    let config = json!({"reloadOnCreate": true});
    let mut namespace = settled(config, json!({AUTO: "true", "secret.reloader.stakater.com/reload": ".*"}));
    namespace.set("a", "2");
    assert_eq!(namespace.settle(), ["web"]);
}

#[test]
fn annotation_from_an_earlier_restart_does_not_hide_a_change_back() {
    let mut namespace = settled(json!({"reloadStrategy": "annotations"}), json!({AUTO: "true"}));
    namespace.set("a", "2");
    assert_eq!(namespace.settle(), ["web"]);
    namespace.set_with("a", "3", json!({"annotations": {"reloader.stakater.com/ignore": "true"}}));
    assert_eq!(namespace.settle(), NONE);

    namespace.set("a", "2");
    assert_eq!(namespace.settle(), ["web"]);
}

#[test]
fn sources_that_share_a_variable_do_not_take_turns() {
    let mut namespace = settled(json!({}), json!({NAMED: "c.d"}));
    ["c-d", "c.d"].iter().for_each(|name| namespace.set(name, "1"));
    namespace.settle();

    namespace.refused = Some("tholepin-reloader".into());
    ["c-d", "c.d"].iter().for_each(|name| namespace.set(name, name));
    assert_eq!(namespace.settle(), ["web"]);
}

#[test]
fn restart_waits_for_a_valid_pause_period_and_for_the_hosts_pause() {
    for obstacle in
        [("deployment.reloader.stakater.com/pause-period", "-5m"), ("tholepin.dev/paused", "true")]
    {
        let mut namespace = settled(json!({}), json!({AUTO: "true", obstacle.0: obstacle.1}));
        namespace.set("a", "2");
        assert_eq!(namespace.settle(), NONE);

        namespace.put(deployment("web", json!({AUTO: "true"}), &["a"]));
        assert_eq!(namespace.settle(), ["web"]);
    }
}

#[test]
fn damaged_state_restarts_nothing_and_is_written_anew() {
    let mut namespace = settled(json!({}), json!({AUTO: "true"}));
    namespace.objects.get_mut("Secret/tholepin-reloader").unwrap()["data"]["workloads.v1"] = "e30o".into();
    assert_eq!(namespace.settle(), NONE);

    namespace.set("a", "2");
    assert_eq!(namespace.settle(), ["web"]);
}

#[test]
fn strangers_secret_with_the_states_name_is_left_alone() {
    let mut namespace = Namespace::new(json!({}));
    namespace.put(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "tholepin-reloader"}}));
    assert!(namespace.plan().unwrap_err().message.contains("set another stateName"));
}
