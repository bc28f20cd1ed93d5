//! A host whose standard error nobody reads.

use std::io::{BufRead, BufReader};

use crate::harness::*;

#[test]
fn host_whose_log_is_not_read_drops_and_counts_lines_and_runs_on_and_obeys_sigterm() {
    let world = World::new();
    let host = world.host();
    let pipe = host.home().join("stderr");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let mut host = host.under(&["sh", "-c", "exec \"$@\" 2>stderr", "sh"]);
    let mut steps = vec![json!({"log": "x".repeat(200)}); 50];
    steps.push(mirror_step(""));
    host.add(
        "chatty",
        &Module::script(),
        script_spec(json!({"for": THING, "owns": [CONFIG_MAP]}), steps.into()),
    );
    host.spawn();
    let mut log = BufReader::new(std::fs::File::open(&pipe).unwrap()).lines();
    let address = log.find_map(|line| {
        serde_json::from_str::<Value>(&line.unwrap()).ok()?["address"].as_str().map(str::to_owned)
    });

    world.create_all((0..100).map(|index| thing(&format!("t{index}"), json!({}))));

    eventually_eq(|| world.names(CONFIG_MAP).len(), 100);
    let client = plain_client().build().unwrap();
    let scrape = client.get(format!("http://{}/metrics", address.unwrap())).send().unwrap().text().unwrap();
    assert!(Metrics::parse(&scrape).sum("tholepin_log_lines_dropped_total", &[]) > 0.0);
    host.stop();
}
