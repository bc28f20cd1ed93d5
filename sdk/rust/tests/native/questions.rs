use std::time::{Duration, UNIX_EPOCH};

use tholepin_sdk::testing::manifest;
use tholepin_sdk::{AccessReview, PodLogRequest, SpecialVerb, Token, TokenRequest, serde_json};

use super::*;

fn asking() -> Controller {
    Controller::new(Kind::new("example.com/v1", "Thing"), |_, snapshot, plan| {
        let request = TokenRequest::new("robot").audience("vault").expires_after(Duration::from_secs(600));
        plan.status(json!([
            snapshot.token(request).map(|token| token.token),
            snapshot.review_access(json!({"user": "jo"})).allowed,
            snapshot.pod_log(PodLogRequest::new("web").in_namespace("away").tail_lines(5).previous()),
        ]));
        Ok(())
    })
}

fn answers(fake: FakeSnapshot, controller: Controller) -> Value {
    fake.run(|_| Ok(Plugin::new().controller(controller))).unwrap().wanted_status().unwrap()
}

#[test]
fn fake_answers_each_question() {
    let fake = parent()
        .tokens(|request| Some(Token::new(json!(request).to_string(), UNIX_EPOCH)))
        .access_reviews(|spec| AccessReview::new(spec["user"] == "jo"))
        .pod_logs(|request| Some(json!(request).to_string()));

    assert_eq!(
        answers(fake, asking().tokens(["robot"]).access_reviews().pod_logs()),
        json!([
            r#"{"audiences":["vault"],"expirationSeconds":600,"name":"robot"}"#,
            true,
            r#"{"name":"web","namespace":"away","previous":true,"tailLines":5}"#,
        ])
    );
}

#[test]
fn without_answers_nothing_exists_or_is_allowed() {
    let controller = asking().tokens(["*"]).access_reviews().pod_logs();
    assert_eq!(answers(parent(), controller), json!([null, false, null]));
}

#[test]
#[should_panic(expected = "add \"robot\" to the controller's `tokens`")]
fn undeclared_token_fails_the_test() {
    answers(parent(), asking().tokens(["other"]).access_reviews().pod_logs());
}

#[test]
#[should_panic(expected = "add .access_reviews()")]
fn undeclared_access_review_fails_the_test() {
    answers(parent(), asking().tokens(["robot"]).pod_logs());
}

#[test]
#[should_panic(expected = "add .pod_logs()")]
fn undeclared_pod_log_fails_the_test() {
    answers(parent(), asking().tokens(["robot"]).access_reviews());
}

#[test]
fn questions_and_special_verbs_are_in_the_manifest() {
    let controller = asking()
        .tokens(["robot"])
        .pod_logs()
        .special_verb(SpecialVerb::bind("clusterroles").names(["view"]))
        .special_verb(SpecialVerb::escalate("roles"));
    let manifest = manifest(|_| Ok(Plugin::new().controller(controller)), json!({})).unwrap();

    assert_eq!(manifest["controllers"][0]["questions"], json!({"tokens": ["robot"], "podLogs": true}));
    assert_eq!(
        manifest["controllers"][0]["specialVerbs"],
        json!([
            {"verb": "bind", "resource": "clusterroles", "names": ["view"]},
            {"verb": "escalate", "resource": "roles"},
        ])
    );
}

#[test]
fn expiry_of_a_token_is_read_from_its_timestamp() {
    let expires = |timestamp: &str| {
        let token: Token =
            serde_json::from_value(json!({"token": "abc", "expirationTimestamp": timestamp})).ok()?;
        Some(token.expires.duration_since(UNIX_EPOCH).unwrap().as_secs())
    };

    assert_eq!(expires("1970-01-01T00:00:00Z"), Some(0));
    assert_eq!(expires("2026-01-01T00:10:00Z"), Some(1_767_226_200));
    assert_eq!(expires("2026-01-01T05:40:00.5+05:30"), Some(1_767_226_200));
    assert_eq!(expires("2025-12-31T20:40:00-03:30"), Some(1_767_226_200));
    assert_eq!(expires("2028-02-29T00:00:00Z"), Some(1_835_395_200));
    assert_eq!(expires("2100-03-01T00:00:00Z"), Some(4_107_542_400));
    assert_eq!(expires("tomorrow"), None);
}

#[test]
fn token_is_not_shown_by_debug() {
    assert!(!format!("{:?}", Token::new("hunter2", UNIX_EPOCH)).contains("hunter2"));
}
