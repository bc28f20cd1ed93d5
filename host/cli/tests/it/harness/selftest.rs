//! The harness's own instruments. A blind audit log or a toothless proxy would let other tests pass.

use std::io::{BufRead, BufReader};

use super::*;

fn client() -> reqwest::blocking::Client {
    plain_client().build().unwrap()
}

#[test]
fn audit_log_has_the_requests_of_the_tests_user_and_no_others() {
    let world = World::new();
    let user = world.with_token(world.token());
    user.create(&config_map("early", json!({})));
    let audit = world.audit_from_now();

    user.apply(&config_map("late", json!({})));
    user.list(CONFIG_MAP);
    world.create(&config_map("by-admin", json!({})));

    let names = |writes: Vec<Audited>| writes.into_iter().map(|write| write.name).collect::<Vec<_>>();
    assert_eq!(names(world.audit().creates("configmaps")), ["early", "late"]);
    assert_eq!(names(audit.writes()), ["late"]);
    assert_eq!(audit.lists("configmaps").len(), 1);
}

#[test]
fn proxy_refuses_or_loses_only_the_chosen_requests() {
    let world = World::new();
    let proxy = world.proxy();
    let url = format!("{}{}", proxy.url(), world.path(CONFIG_MAP, ""));
    let create = |name: &str| client().post(&url).json(&config_map(name, json!({}))).send();
    proxy.on("create", "configmaps").once().answer(409);
    proxy.on("write", "configmaps").once().lose_reply();

    assert_eq!(create("refused").unwrap().status(), 409);
    assert!(create("lost").is_err());
    assert_eq!(create("passed").unwrap().status(), 201);

    assert_eq!(world.names(CONFIG_MAP), ["lost", "passed"]);
}

#[test]
fn expired_watch_loses_the_events_that_were_held() {
    let world = World::new();
    let proxy = world.proxy();
    let url = format!("{}{}?watch=true&resourceVersion=0", proxy.url(), world.path(CONFIG_MAP, ""));
    let lines = BufReader::new(client().get(url).send().unwrap()).lines();
    let mut events = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    world.create(&config_map("seen", json!({})));
    assert_eq!(name_of(&events.next().unwrap()["object"]), "seen");

    proxy.watches("configmaps").hold();
    world.create(&config_map("missed", json!({})));
    proxy.watches("configmaps").expire();

    assert_eq!(events.map(|event| event["object"]["code"].clone()).collect::<Vec<_>>(), [410]);
    assert_eq!(world.audit().watches("configmaps").len(), 1);
}
