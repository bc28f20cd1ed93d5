//! `/healthz`, `/readyz`, `/metrics` and the formats of the log.

use crate::harness::*;

#[test]
fn host_is_healthy_at_once_and_ready_when_its_caches_have_synced() {
    let world = World::new();
    let proxy = world.proxy();
    let list = proxy.on("list", "things").hold();
    let mut host = world.host().through(&proxy);
    host.add("mirror", &Module::script(), mirror(""));
    host.spawn();
    list.wait_for_hit();

    assert_eq!(host.probe("/healthz").0, 200);
    assert_eq!(host.probe("/readyz").0, 503);
    assert_eq!(host.probe("/elsewhere").0, 404);

    list.release();
    host.wait_until_ready();
}

#[test]
fn metrics_have_the_names_that_dashboards_expect() {
    let world = World::new();
    let host = world.run("mirror", &Module::script(), mirror(""));

    world.create(&thing("good", json!({})));
    world.create(&thing("bad", json!({"script": [{"fail": "no", "options": {"permanent": true}}]})));
    world.wait_for(CONFIG_MAP, "good");
    world.wait_for_warning(THING, "bad", "ReconcileFailed");
    host.settle();

    let metrics = host.metrics();
    let controller = ("controller", "mirror/Thing");
    let total = |result| metrics.sum("controller_runtime_reconcile_total", &[controller, ("result", result)]);
    assert!(total("success") >= 1.0);
    assert_eq!(total("error"), 1.0);
    assert_eq!(metrics.values("controller_runtime_reconcile_errors_total", &[controller]), [1.0]);
    assert_eq!(
        metrics.values("controller_runtime_reconcile_time_seconds_count", &[controller]),
        [total("success") + 1.0]
    );
    assert_eq!(metrics.values("controller_runtime_active_workers", &[controller]), [0.0]);
    assert_eq!(metrics.values("controller_runtime_max_concurrent_reconciles", &[controller]), [4.0]);
    let queue = [controller, ("name", "mirror/Thing")];
    assert_eq!(metrics.values("workqueue_depth", &queue), [0.0]);
    for name in [
        "workqueue_adds_total",
        "workqueue_queue_duration_seconds_count",
        "workqueue_work_duration_seconds_count",
    ] {
        assert!(metrics.sum(name, &queue) >= 2.0, "{name}");
    }
    assert!(metrics.sum("rest_client_requests_total", &[("method", "PATCH"), ("code", "201")]) >= 1.0);
    for name in ["process_cpu_seconds_total", "process_resident_memory_bytes", "process_open_fds"] {
        assert!(metrics.sum(name, &[]) > 0.0, "{name}");
    }
}

#[test]
fn every_line_of_the_json_log_has_a_time_a_level_and_a_message() {
    let world = World::new();
    let mut host = world.run("mirror", &Module::script(), mirror(""));
    host.stop();

    let lines = host.logged(json!({}));

    assert!(lines.len() >= 2);
    for line in lines {
        assert!(["timestamp", "level", "message"].iter().all(|field| line[field].is_string()), "{line}");
    }
}

#[test]
fn text_log_has_no_colour_in_a_pipe_and_a_plugin_cannot_forge_a_line() {
    let world = World::new();
    let mut host = world.host().without("--log-format");
    let steps = json!([{"log": "first\nforged \u{1b}[31m"}, {"fail": "second\nforged", "options": {"permanent": true}}]);
    host.add("chatty", &Module::script(), script_spec(json!({"for": THING}), steps));
    world.create(&thing("a", json!({})));

    host.spawn();

    host.wait_for_log(json!({"message": "reconcile failed"}));
    host.stop();
    let log = host.log();
    let line = log.lines().find(|line| line.contains("first")).unwrap();
    assert!(line.contains("chatty") && line.contains(&format!("Thing {}/a", world.namespace())), "{line}");
    assert!(!log.contains('\u{1b}') && !log.contains("\nforged"), "{log}");
}

#[test]
fn metrics_addr_without_a_host_answers_on_both_families_and_where_ipv6_is_off() {
    let world = World::new();
    for (setting, addresses) in
        [("bindv6only", &["127.0.0.1", "[::1]"][..]), ("conf/all/disable_ipv6", &["127.0.0.1"])]
    {
        // The host gets a network of its own, where loopback is the only interface.
        let script = format!(
            r#"PATH=$PATH:/usr/sbin:/sbin ip link set lo up && echo 1 >/proc/sys/net/ipv6/{setting} && exec "$@""#
        );
        let host = world.host().without("--metrics-addr").flag("--metrics-addr", ":8080");
        let mut host = host.under(&["unshare", "--map-root-user", "--net", "sh", "-c", &script, "sh"]);
        host.spawn();
        host.wait_for_log(json!({"message": "serving probes and metrics"}));

        for address in addresses {
            let asked = std::process::Command::new("nsenter")
                .args(["--target", &host.pid().to_string(), "--user", "--net", "--preserve-credentials"])
                .arg(tholepin().get_program())
                .args(["status", "--addr", &format!("{address}:8080")])
                .output()
                .unwrap();
            assert!(asked.status.success(), "{address} with {setting}: {asked:?}");
        }
    }
}
