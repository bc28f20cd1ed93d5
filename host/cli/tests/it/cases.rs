//! `tholepin test` and `tholepin inspect`, as an author runs them.

pub mod webhooks;

use std::fs;
use std::path::Path;

use tempfile::TempDir;
use xtask::repository::{self, Role};

use crate::harness::{Module, Value, json, tholepin};

const HEAD: &str = "apiVersion: tholepin.dev/v1alpha1\nkind: TestCase\n";

/// The exit code, and all that was printed.
fn run(dir: &Path, args: &[&str]) -> (i32, String) {
    let output = tholepin().current_dir(dir).args(args).output().unwrap();
    let text = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap()).concat();
    // Whether this line comes depends on the machine's cache and speed.
    let lines = text.split_inclusive('\n').filter(|line| !line.ends_with(" for this machine\n"));
    (output.status.code().unwrap(), lines.collect())
}

/// A folder with cases for the script plugin.
struct Author(TempDir);

impl Author {
    fn with(case: &str) -> Author {
        let author = Author(TempDir::new().unwrap());
        fs::create_dir(author.0.path().join("cases")).unwrap();
        author.write("a.yaml", case);
        author
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join("cases").join(name), contents).unwrap();
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.0.path().join(path)).unwrap()
    }

    fn test(&self, flags: &[&str]) -> (i32, String) {
        let module = Module::path_of("script");
        // These cases report what they see in the status of any kind.
        run(self.0.path(), &[&["test", "--no-schemas", "--module", module.to_str().unwrap()], flags].concat())
    }

    #[track_caller]
    fn assert_passes(&self) {
        let (code, output) = self.test(&[]);
        assert_eq!(code, 0, "{output}");
    }

    #[track_caller]
    fn assert_fails_with(&self, message: &str) {
        let (code, output) = self.test(&[]);
        assert!(code == 1 && output.contains(message), "{message:?} is not in:\n{output}");
    }
}

/// A case in which the script plugin runs these steps on a Pod. `rest` is more YAML.
fn case(steps: Value, rest: &str) -> String {
    let kind = |version, kind| json!({"apiVersion": version, "kind": kind});
    let controller = json!({
        "for": kind("v1", "Pod"), "owns": [kind("v1", "ConfigMap")], "finalizer": true, "previous": true,
        "reads": [kind("v1", "Secret"), kind("v1", "Node"), {"apiVersion": "a.example/v1", "kind": "Issuer", "optional": true}],
    });
    let config =
        json!({"manifest": {"endpoints": [{"name": "api"}], "controllers": [controller]}, "script": steps});
    format!("{HEAD}config: {config}\nobject: {{apiVersion: v1, kind: Pod, metadata: {{name: p}}}}\n{rest}")
}

fn config_map(name: &str, size: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"size": size}})
}

#[test]
fn every_rust_and_go_plugin_passes_its_cases() {
    assert_examples_pass(false);
}

#[test]
#[ignore = "long"]
fn every_python_and_typescript_plugin_passes_its_cases() {
    assert_examples_pass(true);
}

fn assert_examples_pass(interpreted: bool) {
    let mut projects = repository::projects(Role::Example).unwrap();
    projects.retain(|project| repository::is_interpreted_example(project) == interpreted);
    assert!(!projects.is_empty());
    let mut failed = Vec::new();
    for project in projects {
        let module = Module::path_of(&project.name);
        let (code, output) = run(&project.dir, &["test", "--module", module.to_str().unwrap()]);
        failed.extend((code != 0).then(|| format!("{}:\n{output}", project.name)));
    }
    assert!(failed.is_empty(), "{}", failed.join("\n"));
}

#[test]
fn failed_case_shows_a_diff_and_the_plugins_log() {
    let steps = json!([{"log": "counting"}, {"status": {"ready": 2}}, {"requeueAfter": 60000}]);
    let expect =
        |ready| format!("expect:\n  actions:\n    - status: {{ready: {ready}}}\n    - requeueAfter: 60s\n");
    let author = Author::with(&case(steps.clone(), &expect("2")));
    author.write("b.yml", case(steps, &format!("name: a float is no integer\n{}", expect("2.0"))));
    let expected = "\
ok      cases/a.yaml: a
FAILED  cases/b.yml: a float is no integer
        the case expects the lines with -, and the plugin gave those with +
          actions:
        -   - status: {ready: 2.0}
        +   - status: {ready: 2}
            - requeueAfter: 1m
        log info: counting

1 passed, 1 failed
";
    assert_eq!(author.test(&[]), (1, expected.to_owned()));
    assert_eq!(author.test(&["--filter", "a.yaml"]).0, 0);
    assert!(author.test(&["--filter", "float"]).1.ends_with("0 passed, 1 failed\n"));
    assert_eq!(author.test(&["--filter", "no such case"]).0, 1);
}

#[test]
fn case_without_an_expectation_fails_until_update_writes_one() {
    let written =
        case(json!([{"child": config_map("c", "1"), "options": {"adopt": true}}]), "seed:   x # why\n");
    let author = Author::with(&written);
    author.assert_fails_with("the case has no `expect`");
    assert_eq!(author.read("cases/a.yaml"), written);

    assert_eq!(author.test(&["--update"]).0, 0);

    let expect = "\
expect:
  actions:
    - child:
        object:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: c}
          data: {size: \"1\"}
        adopt: true
";
    assert_eq!(author.read("cases/a.yaml"), written + expect);
    author.assert_passes();
}

#[test]
fn update_keeps_a_failures_chosen_fields_and_a_link_to_the_file() {
    let steps =
        json!([{"log": "hm"}, {"fail": "no luck", "options": {"reason": "Busy", "retryAfterMs": 30000}}]);
    let author =
        Author::with(&case(steps, "expect:\n  failure: {reason: Idle, contains: luck} # why\n  log: []\n"));
    fs::rename(author.0.path().join("cases/a.yaml"), author.0.path().join("shared.yaml")).unwrap();
    std::os::unix::fs::symlink("../shared.yaml", author.0.path().join("cases/a.yaml")).unwrap();

    author.test(&["--update"]);

    let text = author.read("shared.yaml");
    assert!(
        text.ends_with("  failure: {reason: Busy, contains: luck} # why\n  log:\n    - info: hm\n"),
        "{text}"
    );
}

#[test]
fn plugin_sees_all_that_the_case_gives() {
    let reference = |kind, name| json!({"apiVersion": "v1", "kind": kind, "name": name});
    let steps = json!([
        {"get": reference("Secret", "s"), "as": "secret"},
        {"get": reference("Node", "n"), "as": "node"},
        {"list": {"apiVersion": "a.example/v1", "kind": "Issuer"}, "as": "issuers"},
        {"children": {"apiVersion": "v1", "kind": "ConfigMap"}, "as": "children"},
        {"status": {
            "state": "${state}", "was": "${previous.spec.size}", "attempts": "${lastFailure.attempts}", "now": "${now}",
            "secret": "${secret.data.word}", "node": "${node.metadata.namespace ?? \"none\"}",
            "issuers": "${issuers.*.metadata.name}", "children": "${children.*.metadata.name}",
            "marks": "${object.metadata.finalizers}", "uid": "${object.metadata.uid}",
        }},
    ]);
    let rest = "\
state: deleting
time: 1970-01-01T01:00:01+01:00
previous: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {size: 1}}
lastFailure: {reason: Busy, message: later, attempts: 3}
kinds: [{apiVersion: a.example/v1, kind: Issuer, scope: Cluster}]
objects:
  - {apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {word: a}}
  - {apiVersion: v1, kind: Node, metadata: {name: n}}
  - {apiVersion: a.example/v1, kind: Issuer, metadata: {name: i, namespace: ignored}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: foreign}}
children:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: near}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: far, namespace: other}}
expect:
  actions:
    - status:
        {state: deleting, was: 1, attempts: 3, now: 1000, secret: YQ==, node: none, issuers: [i],
         children: [near, far], marks: [tholepin.dev/test], uid: cccf87c7-bc9c-cf58-63e1-8c8948bf2fdf}
";
    Author::with(&case(steps, rest)).assert_passes();
}

#[test]
fn child_is_outdated_only_if_it_differs_whatever_the_strategy() {
    for strategy in ["inPlace", "recreate"] {
        let outdated =
            |size| json!({"outdated": config_map("c", size), "options": {"strategy": strategy}, "as": size});
        let steps = json!([outdated("old"), outdated("new"), {"status": {"old": "${old}", "new": "${new}"}}]);
        let expect = "expect: {actions: [{status: {old: false, new: true}}]}";
        Author::with(&case(steps, &format!("children: [{}]\n{expect}", config_map("c", "old"))))
            .assert_passes();
    }
}

#[test]
fn seed_decides_generated_names() {
    let name = |seed: &str| {
        let author =
            Author::with(&case(json!([{"create": config_map("", "1")}]), &format!("seed: {seed}\n")));
        author.test(&["--update"]);
        author.read("cases/a.yaml").split_once("name: p-").unwrap().1[..5].to_owned()
    };
    // Users' cases hold such names, so the way from a seed to a name cannot change.
    assert_eq!(name("''"), "ktlv8");
    assert_ne!(name("7"), "ktlv8");
}

#[test]
fn replies_are_given_in_order_and_a_missing_one_is_never_accepted() {
    let get = |name| json!({"fetch": "api", "request": {"path": "/job", "query": [["id", "7"]]}, "as": name});
    let post = json!({"fetch": "api", "request": {"path": "/job", "method": "POST"}, "body": "{\"a\":1}", "as": "d"});
    let status =
        json!({"status": {"got": ["${a.status}", "${b.json.done}", "${c.json.done}", "${d.error}"]}});
    let steps = json!([get("a"), get("b"), get("c"), post, status]);
    let gets = "\
replies:
  - {endpoint: api, path: /job, query: {id: 8}, status: 500}
  - {endpoint: api, path: /job, query: {id: 7}, status: 202}
  - {endpoint: api, path: /job, json: {done: true}}
";
    let rest = r#"  - {endpoint: api, method: POST, path: /job, error: refused}
expect:
  actions: [{status: {got: [202, true, true, refused]}}]
  requests:
    - &get {endpoint: api, method: GET, path: /job, query: [[id, "7"]]}
    - *get
    - *get
    - {endpoint: api, method: POST, path: /job, json: {a: 1}}
"#;
    Author::with(&case(steps.clone(), &format!("{gets}{rest}"))).assert_passes();

    let author = Author::with(&case(steps, gets));
    let (code, output) = author.test(&["--update"]);
    assert!(
        code == 1 && output.contains("add {endpoint: api, method: POST, path: /job} to `replies`"),
        "{output}"
    );
    assert!(!author.read("cases/a.yaml").contains("expect"));
}

#[test]
fn hosts_checks_and_limits_apply_as_in_the_daemon() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}});
    let taken = format!("objects: [{}]\n", config_map("c", "1"));
    for (steps, rest, failure) in [
        (json!([{"child": secret}]), "", "{reason: InvalidPlan, contains: owns}"),
        (json!([{"child": config_map("c", "1")}]), &taken, "{reason: ErrResourceExists}"),
        (json!([{"misbehave": "loop"}]), "limits: {timeout: 2s}\n", "{contains: limits.timeout}"),
        (json!([{"misbehave": "allocate"}]), "limits: {memory: 16Mi}\n", "{contains: [16Mi, limits.memory]}"),
        (json!([{"misbehave": "recurse"}]), "", "{contains: stack limit}"),
    ] {
        Author::with(&case(steps, &format!("{rest}expect:\n  failure: {failure}\n"))).assert_passes();
    }
}

#[test]
fn mistakes_in_a_case_are_errors_that_say_where_and_what_to_do() {
    let label = "objects: [{apiVersion: v1, kind: Node, metadata: {name: n, labels: {a: 1}}}]";
    for (rest, message) in [
        ("objcts: []", "line 5: unknown field `objcts`: did you mean `objects`?"),
        ("expect:\n  actons: []", "line 6: unknown field `actons`: did you mean `actions`?"),
        ("expect:\n  actions:\n    - staus: {}", "line 7: unknown variant `staus`: did you mean `status`?"),
        ("expect:\n  actions:\n    - child: {stratgy: recreate}", "line 7: unknown field `stratgy`"),
        ("objects: [{apiVersion: v1, kind: Node}]", "objects[0]: it needs metadata.name"),
        ("objects: [{apiVersion: v1, kind: Node, metadata: 1}]", "objects[0]: it needs metadata.name"),
        (label, "objects[0]: metadata.labels.a must be text"),
        (
            "children: [{apiVersion: v1, kind: Secret, metadata: {name: s}}]",
            "children[0]: cannot write Secret",
        ),
        ("state: gone", "the controller takes no tombstones"),
        ("limits: {memory: 1Ki}", "limits.memory must be from 1Mi"),
        (
            "---\napiVersion: v1\nkind: Pod\nspec: {}",
            "each document must have `apiVersion: tholepin.dev/v1alpha1`",
        ),
    ] {
        Author::with(&case(json!([]), rest)).assert_fails_with(message);
    }
    Author::with("# nothing yet\n").assert_fails_with("it holds no case");
}

#[test]
fn files_saved_in_other_ways_read_the_same_and_editors_leftovers_are_skipped() {
    let clean = case(json!([{"status": {"a": "é"}}]), "expect:\n  actions:\n    - status: {a: é}\n");
    let windows = format!("\u{feff}# note\n---\n{clean}").replace('\n', "\r\n");
    let author = Author::with(&windows);
    author.write("B.YML", windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    author.write("c.json", serde_saphyr::from_str::<Value>(&clean).unwrap().to_string());
    for leftover in [".#a.yaml", "a.yaml~", ".a.yaml.swp", "README.md"] {
        author.write(leftover, "not a case");
    }
    let (code, output) = author.test(&[]);
    assert!(code == 0 && output.ends_with("\n3 passed\n"), "{output}");
}

#[test]
fn junit_report_counts_each_outcome_and_keeps_text_as_text() {
    let author =
        Author::with(&case(json!([{"log": "<b>\u{1b}"}]), "name: a & \"b\"\nexpect: {actions: []}\n"));
    author.write("b.yaml", case(json!([]), "expect: {actions: [release]}\n"));
    author.write("c.yaml", "{");

    assert_eq!(author.test(&["--junit", "out/report.xml"]).0, 1);

    let xml = author.read("out/report.xml");
    for part in [
        r#"<testsuites tests="3" failures="1" errors="1" "#,
        r#"<testcase name="a &amp; &quot;b&quot;" classname="cases/a.yaml" "#,
        r"<system-out>log info: &lt;b&gt;\u{1b}</system-out>",
        "\n- actions: [release]\n+ actions: []</failure>",
        "<error message=\"line ",
    ] {
        assert!(xml.contains(part), "{part:?} is not in:\n{xml}");
    }
}

#[test]
fn missing_cases_or_module_say_what_to_do() {
    let author = Author::with(&case(json!([]), ""));
    let says = |args: &[&str], message: &str| {
        let (code, output) = run(author.0.path(), args);
        assert!(code == 1 && output.contains(message), "{message:?} is not in:\n{output}");
    };
    says(&["test"], "--module");
    says(&["test", "--module", "cases/a.yaml"], "cases/a.yaml: not a WebAssembly module");
    fs::write(author.0.path().join("go.mod"), "module example\n").unwrap();
    says(&["test"], "no Go files");
    fs::remove_file(author.0.path().join("cases/a.yaml")).unwrap();
    says(&["test"], "there is no case in");
}

#[test]
fn inspect_shows_the_manifest_for_a_config() {
    let (dir, path) = (TempDir::new().unwrap(), Module::path_of("app-service"));
    let inspect = |flags: &[&str]| run(dir.path(), &[&["inspect", path.to_str().unwrap()], flags].concat());
    let module = Module::named("app-service");

    let (code, text) = inspect(&[]);
    assert_eq!(code, 0, "{text}");
    for part in [
        module.digest(),
        "tholepin:controller@1.1.0",
        "appservices.examples.tholepin.dev",
        "kind: Deployment",
    ] {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }

    fs::write(dir.path().join("config.yaml"), "group: moved.example.com\n").unwrap();
    let plugin =
        "apiVersion: tholepin.dev/v1alpha1\nkind: Plugin\nspec: {config: {group: moved.example.com}}\n";
    fs::write(dir.path().join("plugin.yaml"), plugin).unwrap();
    let shown: Value = serde_json::from_str(&inspect(&["--config", "config.yaml", "-o", "json"]).1).unwrap();
    assert_eq!((&shown["digest"], &shown["size"]), (&json!(module.digest()), &json!(module.bytes().len())));
    assert_eq!(shown["manifest"]["controllers"][0]["for"]["apiVersion"], "moved.example.com/v1alpha1");
    assert_eq!(
        serde_saphyr::from_str::<Value>(&inspect(&["--config", "plugin.yaml", "-o", "yaml"]).1).unwrap(),
        shown
    );

    fs::write(dir.path().join("config.yaml"), "group: [1]\n").unwrap();
    let (code, text) = inspect(&["--config", "config.yaml"]);
    assert!(code == 1 && text.contains("refuses the config"), "{text}");
}
