//! controller-runtime controllers as plugins: the benchmark's peer, and the kubebuilder project in `guestbook/`.

use std::path::Path;
use std::sync::LazyLock;

use tholepin_devkit::disk;

use super::native::{self, Native};
use super::*;
use crate::authoring::Authored;
use crate::changing::gate::held;
use crate::changing::plan::plan;
use crate::changing::recorder::{assert_says, run, save};

const GUESTBOOK: Kind = Kind::known("webapp.test.tholepin.dev/v1", "Guestbook");
const GUESTBOOK_V2: Kind = Kind::known("webapp.test.tholepin.dev/v2", "Guestbook");

fn project() -> std::path::PathBuf {
    repository().join("host/cli/tests/it/direct/guestbook")
}

/// The module of the generated plugin, and what its build printed. Its config can ask for a mistake.
static WRAPPED: LazyLock<(Module, String)> = LazyLock::new(|| {
    let plugin = Authored::wrapping(&project());
    let main = disk::read_text(&plugin.dir.join("main.go")).unwrap();
    let main = main.replace("type Config struct{}", "type Config struct{ Mistake string }");
    let main = main.replace("func (Config) setup", "func (c Config) setup");
    plugin.write("main.go", main.replace("errors.Join(", "errors.Join(controller.Mistake(mgr, c.Mistake),"));
    let printed = plugin.succeeds(&["build"]);
    (plugin.module().precompiled(), printed)
});

#[test]
fn folder_that_is_no_kubebuilder_project_is_refused_with_the_fix_and_nothing_is_written() {
    let folder = tempfile::tempdir().unwrap();
    let new = || {
        let output =
            tholepin().current_dir(&folder).args(["new", "it", "--from-kubebuilder", "."]).output().unwrap();
        assert!(!output.status.success() && !folder.path().join("it").exists());
        String::from_utf8(output.stderr).unwrap()
    };
    assert!(new().contains("give the folder that has PROJECT"));

    disk::write(&folder.path().join("PROJECT"), "\u{feff}# why\r\nrepo: example.com/it\r\n").unwrap();

    assert!(new().contains("run `make manifests`"));
}

#[test]
#[ignore = "long"]
fn peer_switches_between_native_and_hosted_and_works_under_plan_the_gate_and_replay() {
    let (world, module) = (World::private(), Module::named("app-service-kubebuilder"));
    let program = native::build(&repository().join("bench/controller-runtime"), ".", "app-service");
    let native =
        || Native::start(&world, &program, &["--groups=examples.tholepin.dev", "--metrics-addr=0"], &[]);
    let scale = |replicas: u32| {
        let generation = world.patch(APP_SERVICE, "shop", json!({"spec": {"replicas": replicas}}))["metadata"]["generation"].clone();
        world.wait_for_field(DEPLOYMENT, "web", "/spec/replicas", replicas);
        world.wait_for_field(APP_SERVICE, "shop", "/status/observedGeneration", generation);
    };
    let crd = disk::read(&repository().join("plugins/app-service/crd.yaml")).unwrap();
    world.install_crd(&tholepin_model::document::from_yaml(&crd).unwrap().remove(0));
    let first = native();
    world.create(&app_service("shop", "web", 1));
    scale(2);
    drop(first);
    let uid = world.field(DEPLOYMENT, "web", "/metadata/uid");

    assert_says(
        &plan(&world, &module, &json!({}), &[]),
        0,
        &["0 to create, 0 to change, 0 to delete; 1 judged"],
    );
    let audit = world.audit_from_now();
    let mut host = world.run("it", &module, json!({}));
    host.assert_at_rest(APP_SERVICE, "shop");
    assert!(
        audit.writes().iter().all(|write| write.resource == "customresourcedefinitions"),
        "{:?}",
        audit.writes()
    );
    scale(3);
    assert_says(
        &run(&["replay", &save(&host, "appservice/shop")]),
        0,
        &["replicas: 3", "The replay is exact."],
    );
    world.patch_status(
        DEPLOYMENT,
        "web",
        json!({"observedGeneration": 99, "replicas": 3, "readyReplicas": 3, "availableReplicas": 3}),
    );
    world.wait_for_condition(APP_SERVICE, "shop", "Ready", "True");
    host.stop();

    let second = native();
    scale(4);
    drop(second);
    let deployment = world.get(DEPLOYMENT, "web");
    assert_eq!(deployment["metadata"]["uid"], uid);
    assert_eq!(deployment["metadata"]["managedFields"].to_string().matches("tholepin/").count(), 1);

    // The running version does nothing, so the rename is the new one's doing.
    world.patch(APP_SERVICE, "shop", json!({"spec": {"deploymentName": "other"}}));
    assert_says(&plan(&world, &module, &json!({}), &[]), 2, &["+ create Deployment", "- delete Deployment"]);
    let idle = world.run_script(json!({"for": APP_SERVICE}), json!([]));
    assert!(held(&idle, "script", &module, json!({}))["error"].as_str().unwrap().contains("1 deletes"));
    assert_eq!(world.names(DEPLOYMENT), ["web"]);
}

#[test]
#[ignore = "long"]
fn generated_plugin_runs_a_projects_client_manager_and_webhooks() {
    let world = World::private();
    let mut host = world.host().serving_webhooks();
    host.add("guestbook", &WRAPPED.0, json!({}));
    host.start();
    let book = |name: &str, spec: Value| GUESTBOOK.object(name, json!({"spec": spec}));
    world.create(&config_map("banned", json!({"word": "rude"})));

    let refusal = world.wait_for_dry_run(&book("a", json!({"greeting": "rude"})), |reply| reply.code == 422);
    assert!(refusal.message().contains("spec.greeting"), "{}", refusal.text);
    world.wait_for_dry_run(&book("a", json!({})), |reply| reply.body["spec"]["greeting"] == "hello");
    world.create(&GUESTBOOK_V2.object("a", json!({"spec": {"salutation": "hi", "secret": "key"}})));
    world.wait_for_field(CONFIG_MAP, "a", "/data/greeting", "hi");
    world.wait_for_field(GUESTBOOK, "a", "/metadata/finalizers/0", "webapp.test.tholepin.dev/clean-up");
    eventually("its event", || world.events(GUESTBOOK, "a").iter().any(|event| event["reason"] == "Greeted"));

    // Owns, a mapping through an index, a predicate and a second controller.
    world.patch(CONFIG_MAP, "a", json!({"data": {"greeting": "drifted"}}));
    world.wait_for_field(CONFIG_MAP, "a", "/data/greeting", "hi");
    world.create(&SECRET.object("key", json!({})));
    world.wait_for_field(CONFIG_MAP, "a", "/data/hasSecret", "true");
    host.settle();
    let reconciles = host.reconciles("guestbook/Guestbook");
    world.patch(GUESTBOOK, "a", json!({"metadata": {"labels": {"ignored": "yes"}}}));
    for name in ["one", "two"] {
        world.create(&SERVICE_ACCOUNT.object(name, json!({})));
    }
    let [one, two] = ["one", "two"].map(|name| {
        eventually("its stamp", || {
            world.field(SERVICE_ACCOUNT, name, "/metadata/annotations/chance").as_str().map(str::to_owned)
        })
    });
    assert!(one.split(' ').zip(two.split(' ')).all(|(a, b)| a != b), "{one}, {two}");
    assert_says(&run(&["replay", &save(&host, "serviceaccount/one")]), 0, &[&one, "The replay is exact."]);
    host.settle();
    assert_eq!(host.reconciles("guestbook/Guestbook"), reconciles);

    world.create(&book("tour", json!({"greeting": "tour"})));
    let problem =
        eventually("the tour", || world.field(GUESTBOOK, "tour", "/status/tour").as_str().map(str::to_owned));
    assert_eq!(problem, "passed");
    world.create(&book("hopeless", json!({"greeting": "hopeless"})));
    assert!(world.wait_for_warning(GUESTBOOK, "hopeless", "ReconcileFailed").contains("terminal error"));
    host.wait_for_log(json!({"message": "a goroutine from example.com/guestbook/internal/controller."}));
    assert_eq!(host.metrics().sum("controller_runtime_terminal_reconcile_errors_total", &[]).min(1.0), 1.0);

    world.delete(GUESTBOOK, "a");
    world.wait_until_gone(GUESTBOOK, "a");
    host.wait_for_log(json!({"message": "it has gone controller=guestbook name=a"}));
}

#[test]
#[ignore = "long"]
fn what_cannot_work_is_named_at_the_build_or_the_load() {
    let (module, printed) = &*WRAPPED;
    for words in
        ["mistakes.go:", "source.Channel cannot work", "a goroutine is stopped", "os.ReadFile cannot work"]
    {
        assert!(printed.contains(words), "{words} is not in:\n{printed}");
    }
    assert!(!printed.contains("repeat the module's start-up"), "{printed}");
    let folder = tempfile::tempdir().unwrap();
    let (file, config) = (folder.path().join("it.wasm"), folder.path().join("config.yaml"));
    disk::write(&file, module.bytes()).unwrap();
    let path = |path: &Path| path.to_str().unwrap().to_owned();
    for (mistake, words) in [
        ("channel", "watches a source.channel"),
        ("runnable", "adds the runnable manager.RunnableFunc"),
        ("goroutine", "leaves a goroutine running, from example.com/guestbook/internal/controller.Mistake"),
        ("handler", "would never be called"),
        ("read", "cannot use the cluster in its set-up"),
    ] {
        disk::write(&config, format!("mistake: {mistake}")).unwrap();

        assert_says(&run(&["inspect", &path(&file), "--config", &path(&config)]), 1, &[words]);
    }
}
