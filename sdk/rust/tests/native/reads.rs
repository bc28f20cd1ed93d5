use super::*;

fn labelled(name: &str, labels: Value) -> Value {
    let mut pod = pod("home", name);
    pod["metadata"]["labels"] = labels;
    pod
}

fn names(pods: Result<Vec<Value>>) -> String {
    pods.unwrap().iter().map(|pod| pod["metadata"]["name"].as_str().unwrap()).collect()
}

#[test]
fn list_is_ordered_and_stays_in_the_objects_namespace_unless_told() {
    let snapshot = seen(parent().object(pod("home", "b")).object(pod("away", "c")).child(pod("home", "a")));

    assert_eq!(names(snapshot.list(POD)), "ab");
    assert_eq!(names(snapshot.list(Query::new(POD).in_namespace("away"))), "c");
    assert_eq!(names(snapshot.list(Query::new(POD).all_namespaces())), "cab");
    assert_eq!(names(snapshot.list(Query::new(POD).field("metadata.name", "b"))), "b");
    assert_eq!(snapshot.get(POD.named("c")), Ok(None));
    assert_eq!(snapshot.get(POD.named("c").in_namespace("away")), Ok(Some(pod("away", "c"))));
}

#[test]
fn selectors_match_as_kubectls_do() {
    let fake = parent().object(labelled("a", json!({"tier": "x", "app": "web"})));
    let snapshot = seen(fake.object(labelled("b", json!({"tier": "y"}))).object(pod("home", "c")));
    let expression = |operator: &str| json!({"matchExpressions": [{"key": "tier", "operator": operator, "values": ["x"]}]});

    for (selector, expected) in [
        (json!(""), "abc"),
        (json!("tier=x"), "a"),
        (json!("tier == y"), "b"),
        (json!("tier!=x"), "bc"),
        (json!("tier in (x, y),!app"), "b"),
        (json!("tier notin (x)"), "bc"),
        (json!("tier"), "ab"),
        (json!({"matchLabels": {"app": "web"}}), "a"),
        (expression("In"), "a"),
        (expression("NotIn"), "bc"),
    ] {
        assert_eq!(names(snapshot.list(Query::new(POD).labels(selector.clone()))), expected, "{selector}");
    }
}

#[test]
fn child_beside_its_parent_wins_over_a_namesake() {
    let snapshot = seen(parent().child(pod("away", "a")).child(pod("home", "a")).child(pod("away", "b")));

    assert_eq!(snapshot.child(POD, "a"), Ok(Some(pod("home", "a"))));
    assert_eq!(snapshot.child(POD, "b"), Ok(Some(pod("away", "b"))));
}

#[test]
fn only_the_child_that_is_asked_for_has_to_fit() {
    let mut misfit = pod("home", "misfit");
    misfit["spec"] = json!("text");
    let snapshot = seen(parent().child(misfit).child(pod("home", "good")));
    let kind = || POD.read_as::<Object<tholepin_sdk::serde_json::Map<String, Value>>>();

    assert!(snapshot.child(kind(), "good").unwrap().is_some());
    assert!(snapshot.children(kind()).unwrap_err().message.starts_with("Pod home/misfit does not fit"));
}

#[test]
fn random_bytes_follow_the_seed() {
    let [first, again, other] = [1, 1, 2].map(|seed| seen(parent().seed(seed)).random(16));
    assert_eq!(first, again);
    assert_ne!(first, other);
}
