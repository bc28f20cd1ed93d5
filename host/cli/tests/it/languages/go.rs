//! A Go author's plugins, outside the checkout. Their sources are in `go/`.

use std::process::Command;

use tholepin_devkit::{process, tools};

use crate::authoring::{Authored, existing_kind_is_reconciled, new_plugin_reconciles};
use crate::changing::recorder::{assert_says, run, save};
use crate::harness::*;

fn go(plugin: &Authored, arguments: &[&str]) -> Command {
    let mut command = tools::go().unwrap().command();
    command.current_dir(&plugin.dir).env("CGO_ENABLED", "0").args(arguments);
    command
}

#[track_caller]
fn assert_tidy_and_tested(plugin: &Authored) {
    let mut gofmt = tools::go().unwrap().sibling("gofmt").command();
    assert_eq!(process::run(gofmt.arg("-d").arg(&plugin.dir)).unwrap(), "");
    process::run(&mut go(plugin, &["vet", "./..."])).unwrap();
    assert!(process::run(&mut go(plugin, &["test", "./..."])).unwrap().contains("ok "));
}

#[test]
#[ignore = "long"]
fn a_new_plugin_reconciles_its_example() {
    assert_tidy_and_tested(&new_plugin_reconciles("go"));
}

#[test]
#[ignore = "long"]
fn a_plugin_for_an_existing_kind_reconciles_it() {
    assert_tidy_and_tested(&existing_kind_is_reconciled("go"));
}

#[test]
#[ignore = "long"]
fn a_kind_that_is_known_only_by_name_gets_a_type() {
    assert_tidy_and_tested(&Authored::new(
        "go",
        &["--existing", "--api-version", "a.io/v2", "--kind", "Map"],
    ));
}

#[test]
fn generated_types_hold_an_awkward_schema_and_lose_nothing() {
    let plugin = Authored::new("go", &[]);
    plugin.write("awkward.yaml", include_str!("go/awkward.yaml"));
    plugin.write("awkward_test.go", include_str!("go/awkward_test.go"));

    plugin.succeeds(&["codegen", "awkward.yaml"]);

    assert_tidy_and_tested(&plugin);
}

#[test]
fn each_mistake_is_named_with_its_place_or_its_fix() {
    let plugin = Authored::new("go", &[]);
    let mistakes = [
        ("func broken( {", &["extra.go:2:", "syntax error"][..]),
        (
            "import \"example.com/greeter/api/greeterv1alpha1\"\nvar _ = greeterv1alpha1.GreeterSpec{Mesage: \"\"}",
            &["extra.go:3:", "unknown field Mesage"],
        ),
        (
            "import \"tholepin.dev/sdk/k8s/corev1\"\nvar _ = corev1.Pod{}.Spec.Contianers",
            &["Contianers undefined"],
        ),
        ("import _ \"os/exec\"", &["extra.go:2: \"os/exec\" cannot work in the sandbox", "plan a Job"]),
        ("import \"net/http\"\nvar _, _ = http.Get(\"\")", &["extra.go:3: http.Get", "snapshot.Fetch"]),
        ("import \"C\"", &["extra.go:2:", "pure Go"]),
        ("import \"syscall\"\nvar _ = syscall.Mlock", &["undefined: syscall.Mlock", "GOOS=wasip1"]),
        ("import _ \"github.com/google/uuid\"", &["go get github.com/google/uuid"]),
    ];
    for (source, parts) in mistakes {
        plugin.write("extra.go", format!("package main\n{source}\n"));

        let printed = plugin.fails(&["build"]);

        assert!(parts.iter().all(|part| printed.contains(part)), "{parts:?} are not all in:\n{printed}");
    }
}

/// The plugin in `go/drawing.go` with this declaration of `atStart`, and what its build printed.
fn drawing(declaration: &str) -> (Authored, String) {
    let plugin = Authored::new("go", &["--existing", "--api-version", "v1", "--kind", "ConfigMap"]);
    plugin.write("main.go", include_str!("go/drawing.go").replace("var atStart = 0", declaration));
    let printed = plugin.succeeds(&["build"]);
    (plugin, printed)
}

/// What the plugin draws in two calls, and the host, whose recordings are of the ConfigMaps `a` and `b`.
fn two_draws(world: &World, plugin: &Authored) -> ([Vec<String>; 2], Host) {
    let host = world.run("greeter", &plugin.module(), json!({}));
    let draws = ["a", "b"].map(|name| {
        world.create(&config_map(name, json!({})));
        let drawn =
            eventually("a draw", || world.field(CONFIG_MAP, name, "/data/drawn").as_str().map(str::to_owned));
        drawn.split(' ').map(str::to_owned).collect()
    });
    (draws, host)
}

#[test]
fn start_up_runs_once_and_calls_share_no_random_numbers() {
    let (plugin, printed) = drawing("var atStart = func() int { println(\"starting up\"); return 7 }()");
    assert!(!printed.contains("warning"), "{printed}");

    let ([first, second], host) = two_draws(&World::new(), &plugin);

    assert_eq!((first[0].as_str(), second[0].as_str(), first.len()), ("7", "7", 5));
    assert!(first.iter().zip(&second).skip(1).all(|(a, b)| a != b), "{first:?} {second:?}");
    assert_eq!(host.logged(json!({"message": "starting up"})), [Value::Null; 0]);
    assert_says(
        &run(&["replay", &save(&host, "configmap/a")]),
        0,
        &[&first.join(" "), "The replay is exact."],
    );
}

#[test]
#[ignore = "long"]
fn start_up_that_takes_the_time_or_random_numbers_is_not_saved() {
    for (declaration, words) in [
        ("var atStart = time.Now().Unix()", "main.init reads the clock"),
        ("var atStart = old.New(old.NewSource(1)).Int()", "main.init seeds a random number generator"),
        ("var atStart = old.Int()", "main.init draws random numbers"),
        ("var atStart = rand.Int()", "main.init draws random numbers"),
        ("var atStart = secure.Text()", "main.init draws random numbers"),
    ] {
        let printed = drawing(declaration).1;
        assert!(printed.contains(words), "{declaration}: {printed}");
    }
}

#[test]
#[ignore = "long"]
fn start_up_that_is_not_saved_runs_in_each_call() {
    let ([first, second], _) = two_draws(&World::new(), &drawing("var atStart = rand.Int()").0);
    assert_ne!(first[0], second[0]);
}

#[test]
#[ignore = "long"]
fn a_dependency_the_collector_and_a_panic_work_in_the_sandbox() {
    let plugin = Authored::new("go", &["--existing", "--api-version", "v1", "--kind", "ConfigMap"]);
    plugin.write("main.go", include_str!("go/busy.go"));
    plugin.write("cases/example.yaml", include_str!("go/busy.yaml"));
    process::run(&mut go(&plugin, &["get", "github.com/google/uuid@v1.6.0"])).unwrap();

    plugin.succeeds(&["build"]);

    plugin.succeeds(&["test"]);
}

#[test]
#[ignore = "long"]
fn the_types_of_k8s_io_api_send_no_zero_values_and_settle() {
    let world = World::new();
    let plugin = Authored::new("go", &["--existing", "--api-version", "v1", "--kind", "ConfigMap"]);
    plugin.write("main.go", include_str!("go/upstream.go"));
    process::run(&mut go(&plugin, &["get", "k8s.io/api/apps/v1@v0.34.3"])).unwrap();
    assert!(plugin.succeeds(&["build"]).contains("tholepin.dev/sdk/k8s"));
    let host = world.run("greeter", &plugin.module(), json!({}));

    world.create(&plugin.example());

    // Sent as encoding/json writes it, the target port would be 0 and so be rewritten to 80.
    let service = world.wait_for(SERVICE, "example");
    assert!(!service["metadata"]["managedFields"].to_string().contains("targetPort"));
    let image = "/spec/template/spec/containers/0/image";
    world.wait_for_field(DEPLOYMENT, "example", image, "nginx");
    world.wait_for_field(DEPLOYMENT, "example", "/metadata/annotations/cpu", "250m");
    host.assert_at_rest(CONFIG_MAP, "example");
}
