//! Traces, and the fields that tie a log line to its reconcile.

use tholepin_devkit::control_plane::Options;
use tholepin_devkit::language::go::go;
use tholepin_devkit::process::{self, Scratch, free_port};
use tholepin_devkit::{disk, tools};

use super::*;

fn logging(url: &str) -> Value {
    calling(url, json!([{"log": "working"}, mirror_step("t")]))
}

fn traced(host: Host, collector: &str, endpoint: &Endpoint) -> Host {
    let mut host = host.env("OTEL_EXPORTER_OTLP_ENDPOINT", collector).env("OTEL_BSP_SCHEDULE_DELAY", "50");
    host.add("mirror", &Module::script(), logging(endpoint.url()));
    host.start();
    host
}

#[test]
fn each_line_of_a_reconcile_names_it_and_its_trace_goes_on_to_endpoints() {
    let (world, collector, endpoint) = (World::new(), Endpoint::ok(), Endpoint::ok());
    let host = world.host().env("OTEL_EXPORTER_OTLP_HEADERS", "x-key=hunter2");
    let host = traced(host, collector.url(), &endpoint);

    world.create(&thing("a", json!({})));

    let line = host.wait_for_log(json!({"message": "working"}));
    let (trace, id) = (line["traceID"].as_str().unwrap(), line["reconcileID"].to_string());
    let write = host.wait_for_log(json!({"message": "ConfigMap"}));
    let fields = |line: &Value| {
        ["namespace", "name", "digest", "reconcileID", "traceID"].map(|name| line[name].clone())
    };
    assert_eq!(fields(&line)[..3], [world.namespace(), "a", Module::script().digest()]);
    assert_eq!(fields(&write), fields(&line));
    assert!(
        endpoint.requests()[0].headers()["traceparent"]
            .to_str()
            .unwrap()
            .starts_with(&format!("00-{trace}-"))
    );
    let bytes = hex::decode(trace).unwrap();
    let sent = eventually("the spans", || {
        collector
            .requests()
            .into_iter()
            .find(|request| request.body().windows(16).any(|window| window == bytes))
    });
    assert_eq!((sent.uri().path(), sent.headers()["x-key"].to_str().unwrap()), ("/v1/traces", "hunter2"));
    host.settle();
    assert_has(
        &output_of(&mut asking(&world, &host, &["explain", "thing/a", "--id", &id])),
        &["logged   working"],
    );
    let text = output_of(&mut asking(&world, &host, &["logs", "mirror"]));
    assert_has(&text, &["INFO  plugin running", &format!("reconcileID={id} traceID={trace}")]);
    assert_eq!(
        output_of(&mut asking(&world, &host, &["logs", "mirror", "--tail=1", "-o=json"])).lines().count(),
        1
    );
    assert_has(&error_of(&mut asking(&world, &host, &["logs", "miror"])), &["has no plugin miror"]);
}

#[test]
fn traces_are_off_by_default_and_a_setting_that_does_not_fit_is_a_warning() {
    let (world, endpoint) = (World::new(), Endpoint::ok());
    let host = traced(world.host().env("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"), endpoint.url(), &endpoint);
    host.wait_for_log(json!({"message": "traces are off", "error": "set it to http/protobuf"}));
    drop(host);
    let host = world.run("mirror", &Module::script(), logging(endpoint.url()));

    world.create(&thing("a", json!({})));

    let line = host.wait_for_log(json!({"message": "working"}));
    assert!(line["traceID"].is_null() && line["reconcileID"].is_u64(), "{line}");
    assert!(!endpoint.requests()[0].headers().contains_key("traceparent"));
}

fn collector() -> PathBuf {
    let source = include_str!("collector/main.go");
    let modules = ["otelcol", "service", "receiver/otlpreceiver", "exporter/otlphttpexporter"];
    let folder = tools::install("the OpenTelemetry Collector", &[source], |folder| {
        let required = modules.map(|name| format!("require go.opentelemetry.io/collector/{name} v0.165.0\n"));
        disk::write(&folder.join("go.mod"), format!("module collector\n\ngo 1.26\n\n{}", required.concat()))?;
        disk::write(&folder.join("main.go"), source)?;
        process::run(go(folder, "build")?.args(["-mod=mod", "-o", "collector", "."]))?;
        process::run(go(folder, "vet")?.args(["-mod=mod", "."])).map(drop)
    });
    folder.unwrap().join("collector")
}

#[test]
#[ignore = "long"]
fn real_collector_shows_the_wait_the_call_each_request_and_the_api_servers_own_span() {
    let (scratch, sink, endpoint) =
        (Scratch::new("tholepin-traces-").unwrap(), Endpoint::ok(), Endpoint::ok());
    let [grpc, http] = [(); 2].map(|()| format!("127.0.0.1:{}", free_port().unwrap()));
    let write = |name: &str, content: Value| {
        disk::write(&scratch.path().join(name), content.to_string()).unwrap();
        scratch.path().join(name).display().to_string()
    };
    let config = json!({
        "receivers": {"otlp": {"protocols": {"grpc": {"endpoint": grpc}, "http": {"endpoint": http}}}},
        "exporters": {"otlphttp": {"endpoint": sink.url(), "encoding": "json", "compression": "none"}},
        "service": {
            "telemetry": {"metrics": {"level": "none"}},
            "pipelines": {"traces": {"receivers": ["otlp"], "exporters": ["otlphttp"]}},
        },
    });
    let _collector = scratch
        .spawn("collector", Command::new(collector()).arg("--config").arg(write("collector.json", config)))
        .unwrap();
    eventually("the collector", || {
        std::net::TcpStream::connect(&http).map_err(|_| scratch.log_tail("collector"))
    });
    let tracing = json!({"apiVersion": "apiserver.config.k8s.io/v1beta1", "kind": "TracingConfiguration", "endpoint": grpc});
    let apiserver_flags = vec![format!("--tracing-config-file={}", write("tracing.json", tracing))];
    let world =
        World::private_with(Options { controllers: Vec::new(), apiserver_flags, ..Options::default() });
    // The API server follows only a privileged caller's decision to sample.
    let host = world.host().without("--kubeconfig").flag("--kubeconfig", world.plane().admin_kubeconfig());
    let host = traced(host, &format!("http://{http}"), &endpoint);

    world.create(&thing("a", json!({})));

    let trace = host.wait_for_log(json!({"message": "working"}))["traceID"].take();
    let each = |value: &Value, name: &str| value[name].as_array().cloned().unwrap_or_default();
    let spans_of = |service: &str| -> Vec<Value> {
        let batches = sink
            .requests()
            .into_iter()
            .flat_map(|request| each(&serde_json::from_slice(request.body()).unwrap(), "resourceSpans"));
        let own = batches
            .filter(|batch| batch["resource"].to_string().contains(&format!(r#""stringValue":"{service}""#)));
        let spans = own.flat_map(|batch| each(&batch, "scopeSpans")).flat_map(|scope| each(&scope, "spans"));
        spans.filter(|span| span["traceId"] == trace).collect()
    };
    let root = eventually("the reconcile's span", || {
        spans_of("tholepin").into_iter().find(|span| span["name"] == "reconcile mirror/Thing")
    });
    let children: Vec<_> =
        spans_of("tholepin").into_iter().filter(|span| span["parentSpanId"] == root["spanId"]).collect();
    let child = |name: &str, words: &str| {
        let found = children.iter().find(|span| span["name"] == name && span.to_string().contains(words));
        found.unwrap_or_else(|| panic!("there is no {name} in {children:#?}"))["spanId"].clone()
    };
    assert_has(&root.to_string(), &[Module::script().digest(), world.namespace()]);
    child("wait", "");
    child("call", "");
    child("GET", "gate");
    let write = child("PATCH", "/configmaps/a");
    eventually("the API server's span", || {
        spans_of("apiserver").iter().any(|span| span["parentSpanId"] == write)
    });
}
