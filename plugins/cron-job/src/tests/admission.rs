use tholepin_sdk::testing::FakeSnapshot;

use super::*;
use crate::conversion::SPELLING;
use crate::describe;

fn denied_fields(fake: FakeSnapshot) -> Vec<String> {
    fake.validate(describe).unwrap().denials.into_iter().map(|denial| denial.field.unwrap()).collect()
}

fn named(length: usize) -> Value {
    let mut object = cron_job("@daily");
    object["metadata"]["name"] = "a".repeat(length).into();
    object
}

#[test]
fn only_an_absent_policy_is_defaulted() {
    let mut object = cron_job("@daily");
    let after = FakeSnapshot::new(&object).mutate(describe).unwrap().after.unwrap();
    assert_eq!(after["spec"], json!({"concurrencyPolicy": "Allow"}));

    for policy in [json!("Forbid"), json!(7)] {
        object["spec"]["concurrencyPolicy"] = policy;
        assert_eq!(FakeSnapshot::new(&object).mutate(describe).unwrap().after, None);
    }
}

#[test]
fn only_the_stale_part_of_the_annotation_is_removed() {
    let current = r#"{"schedule":{"minute":"5"}}"#;
    let stale = r#"{"schedule":"@hourly"}"#;
    let both = format!(r#"{{"schedule":{{"minute":"5"}},"annotation":{}}}"#, json!(stale));
    for (annotation, expected) in [(current, json!(current)), (&both, json!(current)), (stale, Value::Null)] {
        let mut object = cron_job("5 * * * *");
        object["metadata"]["annotations"] = json!({SPELLING: annotation});
        let after = FakeSnapshot::new(object).mutate(describe).unwrap().after.unwrap();
        assert_eq!(after["metadata"]["annotations"][SPELLING], expected, "{annotation}");
    }
}

#[test]
fn wrong_schedule_is_denied_unless_it_is_stored_already() {
    let wrong = || FakeSnapshot::new(cron_job("61 * * * *"));
    assert_eq!(denied_fields(wrong()), ["spec.schedule"]);
    assert_eq!(denied_fields(wrong().previous(cron_job("62 * * * *"))), ["spec.schedule"]);
    assert!(denied_fields(wrong().previous(cron_job("61 * * * *"))).is_empty());
}

#[test]
fn long_name_is_denied_unless_it_is_stored_already() {
    assert!(denied_fields(FakeSnapshot::new(named(52))).is_empty());
    assert_eq!(denied_fields(FakeSnapshot::new(named(53))), ["metadata.name"]);
    assert!(denied_fields(FakeSnapshot::new(named(53)).previous(named(53))).is_empty());
}
