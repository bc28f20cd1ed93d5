//! The dashboard on a real Prometheus, and the workqueue's gauges.

use tholepin_devkit::process::{Scratch, free_port};
use tholepin_devkit::tools;

use super::*;

#[test]
fn workqueue_shows_a_reconcile_that_hangs() {
    let (world, endpoint) = (World::new(), Endpoint::ok());
    let host = world.run("slow", &Module::script(), calling(endpoint.url(), json!([])));
    let gauges = || {
        let metrics = host.metrics();
        ["unfinished_work", "longest_running_processor"]
            .map(|name| metrics.sum(&format!("workqueue_{name}_seconds"), &[("name", "slow/Thing")]))
    };
    endpoint.hold();
    world.create_all(["a", "b"].map(|name| thing(name, json!({}))));
    endpoint.wait_for_requests(2);

    eventually("both to count", || matches!(gauges(), [all, longest] if all > longest && longest > 0.0));
    endpoint.release();
    eventually_eq(gauges, [0.0, 0.0]);
    assert_eq!(host.metrics().sum("tholepin_build_info", &[("version", env!("CARGO_PKG_VERSION"))]), 1.0);
}

#[test]
#[ignore = "long"]
fn each_query_of_the_dashboard_finds_series_on_a_real_prometheus() {
    let (world, scratch) = (World::new(), Scratch::new("tholepin-prometheus-").unwrap());
    let host = world.run("mirror", &Module::script(), mirror("t"));
    let job = json!({"job_name": "tholepin", "static_configs": [{"targets": [address_of(&host)]}]});
    let config = json!({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]});
    std::fs::write(scratch.path().join("prometheus.yml"), config.to_string()).unwrap();
    let address = format!("127.0.0.1:{}", free_port().unwrap());
    let mut prometheus = tools::debian("prometheus", &["prometheus"]).unwrap().command();
    prometheus.current_dir(scratch.path()).args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
    let _prometheus =
        scratch.spawn("prometheus", prometheus.arg(format!("--web.listen-address={address}"))).unwrap();
    let client = plain_client().build().unwrap();
    let dashboard: Value = serde_json::from_str(&chart::deployed("chart/dashboard.json")).unwrap();

    let panels = dashboard["panels"].as_array().unwrap().iter();
    let targets = panels
        .flat_map(|panel| panel["targets"].as_array().unwrap())
        .map(|target| target["expr"].as_str().unwrap());
    let variables = dashboard["templating"]["list"].as_array().unwrap().iter().filter_map(|variable| {
        Some(variable["query"].as_str()?.strip_prefix("label_values(")?.rsplit_once(',')?.0)
    });
    for query in targets.chain(variables) {
        let query =
            query.replace("$job", "tholepin").replace("$plugin", "mirror").replace("$__rate_interval", "1m");
        let url = format!(
            "http://{address}/api/v1/query?{}",
            form_urlencoded::Serializer::new(String::new()).append_pair("query", &query).finish()
        );
        eventually(&query, || {
            world.apply(&thing("a", json!({"size": rand::random::<u32>().to_string()})));
            let answer: Value = client.get(&url).send().and_then(|answer| answer.json()).unwrap_or_default();
            let value = answer["data"]["result"][0]["value"][1].as_str();
            if value.is_some_and(|value| value != "NaN") { Ok(()) } else { Err(answer) }
        });
    }
}
