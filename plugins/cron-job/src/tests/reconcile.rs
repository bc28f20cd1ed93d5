use std::time::{Duration, UNIX_EPOCH};

use chrono::{DateTime, Utc};
use tholepin_sdk::testing::FakeSnapshot;

use super::*;
use crate::describe;
use crate::job::JOB;

/// The start of an hour on the day that the CronJob was made.
fn hour(hour: u32) -> String {
    format!("2026-01-01T{hour:02}:00:00Z")
}

fn name(at: u32) -> String {
    format!("report-{}", 29_453_760 + at * 60)
}

fn job(at: u32, condition: &str) -> Value {
    let annotations = json!({"examples.tholepin.dev/scheduled-at": hour(at)});
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name(at), "annotations": annotations, "ownerReferences": [{"uid": "u"}]},
        "status": {"completionTime": hour(at), "conditions": [{"type": condition, "status": "True"}]},
    })
}

fn hourly(spec: Value, status: Value) -> Value {
    let mut object = cron_job("@hourly");
    object["spec"].as_object_mut().unwrap().extend(spec.as_object().unwrap().clone());
    object["status"] = status;
    object
}

fn run(fake: FakeSnapshot, now: &str) -> Plan {
    let since_epoch = now.parse::<DateTime<Utc>>().unwrap().timestamp_millis();
    fake.now(UNIX_EPOCH + Duration::from_millis(since_epoch.try_into().unwrap())).run(describe).unwrap()
}

fn made(plan: &Plan) -> Vec<String> {
    plan.wanted_children(JOB).into_iter().map(|job| job.metadata.name).collect()
}

fn deleted(plan: &Plan) -> Vec<String> {
    plan.actions().iter().filter_map(|action| action["delete"]["name"].as_str().map(String::from)).collect()
}

#[test]
fn new_cron_job_waits_for_its_first_time() {
    let plan = run(FakeSnapshot::new(cron_job("@hourly")), "2026-01-01T00:59:59.750Z");
    assert!(made(&plan).is_empty());
    assert!(plan.actions().contains(&json!({"requeueAfter": 250})));
}

#[test]
fn only_the_last_of_millions_of_missed_times_gets_a_job() {
    let plan = run(FakeSnapshot::new(cron_job("* * * * *")), "2126-01-01T00:00:30Z");
    assert_eq!(made(&plan).len(), 1);
    assert_eq!(plan.wanted_status().unwrap()["lastScheduleTime"], "2126-01-01T00:00:00Z");
}

#[test]
fn either_the_job_or_the_status_shows_that_a_time_is_done() {
    let by_job = FakeSnapshot::new(cron_job("@hourly")).child(job(1, "Complete"));
    let by_status = FakeSnapshot::new(hourly(json!({}), json!({"lastScheduleTime": hour(1)})));
    for fake in [by_job, by_status] {
        let plan = run(fake, "2026-01-01T01:30:00Z");
        assert!(made(&plan).is_empty());
        assert_eq!(plan.wanted_status().unwrap()["lastScheduleTime"], hour(1));
    }
}

#[test]
fn run_that_only_the_api_server_knows_is_not_repeated() {
    // The fake's reads find an added object before the reconciled one.
    let live = hourly(json!({}), json!({"lastScheduleTime": hour(1)}));
    let plan = run(FakeSnapshot::new(cron_job("@hourly")).object(live), &hour(1));
    assert!(made(&plan).is_empty());
    assert_eq!(plan.wanted_status().unwrap()["lastScheduleTime"], hour(1));
}

#[test]
fn active_job_that_the_cache_lacks_still_forbids_another() {
    let status = json!({"lastScheduleTime": hour(1), "active": [{"name": name(1)}]});
    let forbidding = || FakeSnapshot::new(hourly(json!({"concurrencyPolicy": "Forbid"}), status.clone()));
    assert!(made(&run(forbidding().object(job(1, "Running")), &hour(2))).is_empty());
    assert_eq!(made(&run(forbidding(), &hour(2))), [name(2)]);
}

#[test]
fn policy_decides_what_becomes_of_an_active_job() {
    for (policy, to_make, to_delete, active) in [
        ("Allow", vec![2], vec![], vec![1, 2]),
        ("Forbid", vec![], vec![], vec![1]),
        ("Replace", vec![2], vec![1], vec![2]),
    ] {
        let object = hourly(json!({"concurrencyPolicy": policy}), json!({"lastScheduleTime": hour(1)}));
        let plan = run(FakeSnapshot::new(object).child(job(1, "Running")), &hour(2));

        let status = plan.wanted_status().unwrap();
        let listed =
            status["active"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap().into());
        let expected = [to_make, to_delete, active].map(|hours| Vec::from_iter(hours.into_iter().map(name)));
        assert_eq!([made(&plan), deleted(&plan), listed.collect()], expected, "{policy}");
    }
}

#[test]
fn deadline_includes_its_last_second() {
    let fake = || FakeSnapshot::new(hourly(json!({"startingDeadlineSeconds": 60}), Value::Null));
    assert_eq!(made(&run(fake(), "2026-01-01T01:01:00.900Z")), [name(1)]);
    assert!(made(&run(fake(), "2026-01-01T01:01:01Z")).is_empty());
}

#[test]
fn history_keeps_the_newest_of_each_outcome_also_while_suspended() {
    let status = json!({"lastScheduleTime": hour(7), "lastSuccessfulTime": hour(7)});
    let outcomes = ["Running", "Failed", "Complete", "Failed", "Complete", "Complete", "Complete"];
    let jobs = (1..).zip(outcomes).map(|(at, outcome)| job(at, outcome));
    let fake = jobs.fold(FakeSnapshot::new(hourly(json!({"suspend": true}), status)), FakeSnapshot::child);

    let plan = run(fake, &hour(9));

    assert_eq!((made(&plan), deleted(&plan)), (vec![], vec![name(3), name(2)]));
}

#[test]
fn job_is_deleted_only_once_the_status_records_it() {
    let after = |status| {
        let object = hourly(json!({"successfulJobsHistoryLimit": 0}), status);
        run(FakeSnapshot::new(object).child(job(1, "Complete")), &hour(1))
    };
    let first = after(Value::Null);
    assert!(deleted(&first).is_empty());
    assert!(first.actions().contains(&json!({"requeueAfter": 0})));
    assert_eq!(deleted(&after(first.wanted_status().unwrap())), [name(1)]);
}

#[test]
fn stored_mistake_makes_no_job_and_says_why() {
    let mut long = cron_job("@hourly");
    long["metadata"]["name"] = "a".repeat(53).into();
    for (object, reason) in [(long, "InvalidName"), (cron_job("soon"), "InvalidSchedule")] {
        let plan = run(FakeSnapshot::new(object), &hour(1));
        assert!(made(&plan).is_empty());
        assert_eq!(plan.wanted_condition("Ready").unwrap()["reason"], reason);
    }
}
