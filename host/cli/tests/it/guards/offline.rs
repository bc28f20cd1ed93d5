//! The limits of a call, met in `tholepin test` under a cap on memory and time, and those of a module.

use std::process::Stdio;

use tholepin_model::manifest::{self, Manifest};
use tholepin_model::spec::Plugin;
use tholepin_model::units::Size;
use tholepin_model::{document, plan, snapshot};
use tholepin_sandbox::limits;

use super::*;

/// Runs a case in which the script plugin takes these steps on a Pod, and that expects `expect`.
fn run_case(steps: Value, objects: Value, expect: Value) -> (i32, String) {
    let controller =
        json!({"for": POD, "owns": [CONFIG_MAP], "writes": [SECRET.with(json!({"verbs": ["patch"]}))]});
    let manifest = json!({"endpoints": [{"name": "api"}], "controllers": [controller]});
    let case = json!({
        "apiVersion": "tholepin.dev/v1alpha1", "kind": "TestCase", "config": {"manifest": manifest, "script": steps},
        "limits": {"timeout": "10m", "memory": "256Mi"}, "object": POD.object("p", json!({})), "objects": objects,
        "expect": expect,
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, case.to_string()).unwrap();
    capped(&["test", file.path().to_str().unwrap(), "--module", Module::path_of("script").to_str().unwrap()])
}

#[track_caller]
fn assert_call_fails(steps: Value, objects: Value, words: &str) {
    let (code, text) = run_case(steps, objects, json!({"failure": {"contains": words}}));
    assert!(code == 0, "no failure with {words:?}:\n{text:.2000}");
}

fn long(bytes: usize) -> Value {
    json!({"$repeat": ["x", bytes]})
}

#[test]
fn plan_that_is_too_large_is_refused() {
    let raw = |text: String| json!({"status": {"$raw": text}});
    let conditions = json!({"repeat": 1001, "as": "n", "do": [{"removeCondition": "Type${n}"}]});
    for (step, words) in [
        (json!({"misbehave": "floodPlan"}), "limit of 20000 actions"),
        (json!({"retry": long((4 << 20) + 1)}), "it is larger than the limit of 4 MiB"),
        (
            json!({"repeat": 11, "do": [{"retry": long(3 << 20)}]}),
            "the plan is larger than the limit of 32 MiB",
        ),
        (raw(r#"{"a":"#.repeat(100_000)), "nested deeper than the limit of 127 levels"),
        (conditions, "limit of 1000 conditions"),
    ] {
        assert_call_fails(json!([step]), json!([]), words);
    }
}

#[test]
fn call_that_reads_or_sends_too_much_is_stopped() {
    let large = json!([config_map("large", json!({"a": "x".repeat(1 << 20)}))]);
    let for_ever = |step: Value| json!({"repeat": "forever", "do": [step]});
    for (step, words) in [
        (for_ever(json!({"children": CONFIG_MAP})), "limit of 50000 reads"),
        (for_ever(json!({"get": CONFIG_MAP.named("large")})), "limit of 512 MiB"),
        (json!({"get": {"name": long(256 << 10)}}), "limit of 262144 bytes"),
        (json!({"fetch": "api", "request": {"path": "/"}, "body": long((8 << 20) + 1)}), "limit of 8 MiB"),
    ] {
        assert_call_fails(json!([step]), large.clone(), words);
    }
}

#[test]
fn json_patch_that_would_explode_costs_the_host_nothing() {
    let doubling: Value =
        (0..60).map(|n| json!({"op": "copy", "from": "", "path": format!("/{n}")})).collect();
    let deep = json!([{"op": "add", "path": {"$repeat": ["/a", 500_000]}, "value": 1}]);
    for patch in [doubling, deep] {
        let step = json!({"patch": SECRET.named("s"), "with": patch, "options": {"patchType": "json"}});
        // The plan is checked in the order of its actions, so this failure shows that the patch was.
        let steps = json!([step, {"prune": SERVICE}]);
        assert_call_fails(steps, json!([SECRET.object("s", json!({}))]), "action 2 (prune)");
    }
}

#[test]
fn long_messages_and_logs_are_cut() {
    let longest_run = |text: &str| text.split(|c| c != 'x').map(str::len).max().unwrap();
    let (_, failure) = run_case(json!([{"fail": long(100_000)}]), json!([]), json!({"actions": []}));
    assert!((4000..4096).contains(&longest_run(&failure)), "{failure:.500}");

    let steps = json!([{"repeat": 100, "do": [{"log": long(100_000)}]}]);
    let (_, log) = run_case(steps, json!([]), json!({"actions": ["release"]}));
    assert!((8000..=8192).contains(&longest_run(&log)), "{log:.500}");
    assert!((56 << 10..65 << 10).contains(&log.matches('x').count()) && log.contains("the log limit"));
}

#[test]
fn manifest_past_its_limits_is_refused() {
    let reading =
        |kinds: usize| json!({"controllers": [{"for": POD, "reads": vec![SECRET; kinds - 1]}]}).to_string();
    assert!(Manifest::parse(&reading(256)).is_ok());
    assert!(Manifest::parse(&reading(257)).unwrap_err().contains("limit of 256 kinds"));
    assert!(Manifest::parse(&(reading(1) + &" ".repeat(16 << 20))).unwrap_err().contains("limit of 16 MiB"));
}

#[test]
fn operators_limits_have_the_documented_defaults_and_ranges() {
    let read = |limits: &str| {
        let text = format!("apiVersion: tholepin.dev/v1alpha1\nkind: Plugin\nspec: {{limits: {{{limits}}}}}");
        Plugin::parse_file(text.as_bytes(), "a").map(|plugins| plugins[0].spec.limits)
    };
    assert_eq!(read(""), read("memory: 128Mi, timeout: 10s, workers: 4, writesPerSecond: 500"));
    assert!(read("memory: 4Gi, timeout: 1h, workers: 256").and(read("memory: 1Mi")).is_ok());
    for (wrong, words) in [
        ("memory: 4097Mi", "from 1Mi to 4Gi"),
        ("memory: 1023Ki", "from 1Mi to 4Gi"),
        ("timeout: 61m", "to 1h"),
        ("workers: 257", "to 256"),
        ("writesPerSecond: 0", "at least 1"),
    ] {
        assert!(read(wrong).unwrap_err().contains(words), "{wrong}");
    }
}

#[test]
fn module_with_too_many_memories_or_tables_is_refused_at_load() {
    let inspect = |fields: String| {
        let folder = tempfile::tempdir().unwrap();
        let [module, config] = ["a.wasm", "config.json"].map(|name| folder.path().join(name));
        std::fs::write(&module, tiny_module(&fields, "").bytes()).unwrap();
        std::fs::write(&config, json!({"controllers": [{"for": POD}]}).to_string()).unwrap();
        let output = tholepin().arg("inspect").arg(module).arg("--config").arg(config).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
    };
    assert_eq!(inspect(String::new()).0, 0);
    assert_refused(inspect("(memory 1)".repeat(4)), " 4");
    assert_refused(inspect("(table 1 funcref)".repeat(9)), " 8");
}

#[test]
fn compiler_runs_under_its_memory_limit() {
    let mut compiler = tholepin().args(["compile", "pooled"]).stdin(Stdio::piped()).spawn().unwrap();
    eventually("the limit to be set", || {
        let limits = std::fs::read_to_string(format!("/proc/{}/limits", compiler.id())).unwrap();
        limits.lines().any(|line| line.starts_with("Max data size") && line.contains(" 4294967296 "))
    });
    compiler.kill().unwrap();
    compiler.wait().unwrap();
}

#[test]
fn table_of_limits_has_the_values_of_the_code() {
    let page = std::fs::read_to_string(repository().join("docs/limits.md")).unwrap();
    let size = |bytes: usize| Size(bytes as u64).to_string();
    let n = |count: usize| count.to_string();
    let rows = [
        (
            "Calls at once",
            vec![n(limits::SLOTS), n(limits::IO_SLOTS), n(limits::PLUGIN_SLOTS), n(limits::DEMOTED_SLOTS)],
        ),
        (
            "A module",
            vec![
                size(limits::MODULE_BYTES),
                limits::MEMORIES.to_string(),
                limits::TABLES.to_string(),
                n(limits::TABLE_ENTRIES),
                limits::CORE_INSTANCES.to_string(),
            ],
        ),
        (
            "A compilation",
            vec![
                (limits::COMPILE_TIME.as_secs() / 60).to_string(),
                Size(limits::COMPILE_BYTES).to_string(),
                n(limits::COMPILERS),
                n(limits::SHARED_MODULES),
            ],
        ),
        (
            "Webhook calls at once",
            vec![n(limits::WEBHOOK_SLOTS), n(limits::SLOTS_OF_A_WEBHOOK), n(limits::DEMOTED_WEBHOOK_SLOTS)],
        ),
        ("Controllers that work on", vec![n(tholepin_runtime::shared::FIRST_PASSES)]),
        ("Modules whose code", vec![n(limits::MAPPED_MODULES)]),
        ("Unused compiled", vec![n(limits::CACHE_FILES), Size(limits::CACHE_BYTES).to_string()]),
        ("A YAML or JSON", vec![size(document::MAX_BYTES), n(document::MAX_NODES), n(document::MAX_DEPTH)]),
        ("What its aliases", vec![n(document::MAX_ALIASED_NODES), size(document::MAX_TEXT_BYTES)]),
        ("A manifest", vec![size(manifest::MAX_BYTES), n(manifest::MAX_KINDS)]),
        ("Reads of a call", vec![n(snapshot::MAX_READS), size(snapshot::MAX_BYTES_READ)]),
        ("Size of an HTTP request", vec![size(snapshot::MAX_REQUEST_BYTES)]),
        (
            "A plan",
            vec![
                n(plan::MAX_ACTIONS),
                size(plan::MAX_BYTES),
                n(plan::MAX_CONDITIONS),
                size(plan::MAX_ACTION_BYTES),
            ],
        ),
        ("All plans", vec![size(limits::BUILT_BYTES), size(limits::ARGUMENT_BYTES)]),
        ("Stack of a call", vec![size(limits::STACK_BYTES), n(limits::HANDLES), size(limits::RANDOM_BYTES)]),
        ("Log of a call", vec![n(limits::LOG_LINES), size(limits::LOG_BYTES), size(limits::LINE_BYTES)]),
    ];
    for (name, figures) in rows {
        let row = page.lines().find(|line| line.starts_with(&format!("| {name}"))).expect(name);
        let words =
            row.split('|').nth(2).unwrap().split_whitespace().map(|word| word.replace([',', ';', '.'], ""));
        let given: Vec<String> =
            words.filter(|word| word.starts_with(|c: char| c.is_ascii_digit())).collect();
        assert_eq!(given, figures, "{row}");
    }
}
