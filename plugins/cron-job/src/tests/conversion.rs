use tholepin_sdk::testing::FakeSnapshot;

use super::*;
use crate::conversion::SPELLING;
use crate::describe;
use crate::schedule::Schedule;

fn converted(object: &Value) -> Value {
    FakeSnapshot::new(object).convert(describe, if object["apiVersion"] == V1 { V2 } else { V1 }).unwrap()
}

fn hourly() -> Value {
    json!({"minute": "0", "hour": "*", "dayOfMonth": "*", "month": "*", "dayOfWeek": "*"})
}

#[test]
fn plain_schedule_needs_no_annotation() {
    assert_eq!(converted(&cron_job("0 * * * *")), cron_job(hourly()));
    assert_eq!(converted(&cron_job(hourly())), cron_job("0 * * * *"));
}

#[test]
fn other_spelling_means_the_same_in_the_other_version() {
    for spelling in ["@hourly", " 0\t*  * * * "] {
        assert_eq!(converted(&cron_job(spelling))["spec"]["schedule"], hourly());
    }
    assert_eq!(converted(&cron_job(json!({"minute": "0"})))["spec"]["schedule"], "0 * * * *");
}

#[test]
fn edit_wins_over_the_annotation() {
    let mut in_v2 = converted(&cron_job("@hourly"));
    in_v2["spec"]["schedule"]["minute"] = "5".into();
    assert_eq!(converted(&in_v2)["spec"]["schedule"], "5 * * * *");

    let mut in_v1 = converted(&cron_job(json!({"minute": "5"})));
    in_v1["spec"]["schedule"] = "0 * * * *".into();
    assert_eq!(converted(&in_v1)["spec"]["schedule"], hourly());
}

#[test]
fn words_cannot_move_to_another_field() {
    for schedule in [json!({"minute": "", "hour": "1 2"}), json!({"minute": "1 "}), json!({"month": ""})] {
        let in_v1 = converted(&cron_job(schedule));
        assert!(Schedule::parse(in_v1["spec"]["schedule"].as_str().unwrap()).is_err(), "{in_v1}");
    }
}

#[test]
fn round_trip_is_exact_after_any_three_edits_in_alternate_versions() {
    let in_v1 = ["0 * * * *", "@hourly", "0  * * * *", "5 * * * *", "5", "", "a b c d e f", "\"\" * * * *"];
    let in_v1 = in_v1.map(Value::from);
    let in_v2 = [
        hourly(),
        json!({}),
        json!({"minute": "0"}),
        json!({"minute": "5"}),
        json!({"minute": ""}),
        json!({"minute": "a b c d e f"}),
        json!({"minute": "0", "second": "30"}),
    ];
    let mut objects = vec![cron_job("* * * * *"), cron_job(json!({}))];
    for text in ["not JSON", r#"{"schedule":"@hourly"}"#] {
        let mut annotated = cron_job(hourly());
        annotated["metadata"]["annotations"] = json!({SPELLING: text});
        objects.push(annotated);
    }

    for _ in 0..3 {
        for mut object in std::mem::take(&mut objects) {
            for schedule in if object["apiVersion"] == V1 { &in_v1[..] } else { &in_v2[..] } {
                object["spec"]["schedule"] = schedule.clone();
                let there = converted(&object);
                assert_eq!(converted(&there), object);
                objects.push(there);
            }
        }
    }
}

#[test]
fn deeply_nested_annotation_is_passed_on() {
    let nest = |inner: String, _| {
        let escaped = inner.replace('\\', "\\u005c").replace('"', "\\u0022");
        format!(r#"{{"schedule":"0 * * * *","annotation":"{escaped}"}}"#)
    };
    let mut object = cron_job("0 * * * *");
    object["metadata"]["annotations"] = json!({SPELLING: (0..90).fold(String::new(), nest)});
    assert_eq!(converted(&object)["metadata"], object["metadata"]);
}

#[test]
fn all_but_the_schedule_is_kept() {
    let mut object = cron_job("@daily");
    object["metadata"]["labels"] = json!({"app": "web"});
    object["metadata"]["annotations"] = json!({"note": "a \"b\""});
    object["spec"]["timeZone"] = "Europe/Oslo".into();
    object["status"] = json!({"count": u64::MAX});
    object["later"] = json!([null, 1.5]);

    let mut there = converted(&object);

    there["metadata"]["annotations"].as_object_mut().unwrap().remove(SPELLING).unwrap();
    there["spec"]["schedule"] = "@daily".into();
    there["apiVersion"] = V1.into();
    assert_eq!(there, object);
}

#[test]
fn object_without_a_schedule_converts() {
    for mut object in [json!({}), json!({"spec": null}), json!({"spec": {"suspend": true}})] {
        for field in ["apiVersion", "kind", "metadata"] {
            object[field] = cron_job("")[field].take();
        }
        assert_eq!(converted(&converted(&object)), object);
    }
}
