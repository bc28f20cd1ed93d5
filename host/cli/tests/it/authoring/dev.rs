//! `tholepin dev`, driven as its user does: by saving files, by kubectl, and by Ctrl-C.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::Signal;
use tholepin_devkit::process::{self, Process, Scratch};
use tholepin_devkit::{control_plane, disk, tools};

use super::{Authored, at_home, children_of, fails, parent_of, succeeds};
use crate::harness::*;

struct Dev {
    process: Process,
    scratch: Scratch,
    /// How much of its output has been waited for.
    seen: usize,
    kubeconfig: PathBuf,
}

impl Dev {
    fn start(mut command: Command) -> Self {
        let scratch = Scratch::new("tholepin-dev-test-").unwrap();
        let log = fs::File::create(scratch.log("dev")).unwrap();
        disk::create_dir(&scratch.path().join("tmp")).unwrap();
        command.env("TMPDIR", scratch.path().join("tmp")).stdout(log.try_clone().unwrap()).stderr(log);
        let process = Process::spawn(&mut command).unwrap();
        let mut dev = Self { process, scratch, seen: 0, kubeconfig: PathBuf::new() };
        let line = dev.wait_for_line("export KUBECONFIG=");
        dev.kubeconfig = line.split('\'').nth(1).unwrap().into();
        dev
    }

    /// The next whole line with this text. A first build may have a toolchain to install.
    #[track_caller]
    fn wait_for_line(&mut self, text: &str) -> String {
        self.next_line(text, false)
    }

    /// The same, while the host may refuse a version.
    #[track_caller]
    fn wait_for_line_or_refusal(&mut self, text: &str) -> String {
        self.next_line(text, true)
    }

    #[track_caller]
    fn next_line(&mut self, text: &str, may_refuse: bool) -> String {
        eventually_within(patience() * 5, &format!("dev to print {text:?}"), || {
            let has_ended = self.process.exit_status().is_some();
            let output = fs::read_to_string(self.scratch.log("dev")).unwrap();
            for line in output[self.seen..].split_inclusive('\n').filter(|line| line.ends_with('\n')) {
                self.seen += line.len();
                if line.contains(text) {
                    return Some(line.to_owned());
                }
                assert!(may_refuse || !line.contains("plugin not loaded"), "{line}");
            }
            assert!(!has_ended, "dev has ended without printing {text:?}");
            None
        })
    }

    fn kubectl(&self, arguments: &[&str]) -> anyhow::Result<String> {
        let mut command = control_plane::kubectl()?.command();
        command.env("KUBECONFIG", &self.kubeconfig).env("KUBECACHEDIR", self.scratch.path().join("kubectl"));
        process::run(command.args(arguments))
    }

    fn apply(&self, object: &Value) {
        let file = self.scratch.path().join("object.json");
        disk::write(&file, object.to_string()).unwrap();
        eventually("the kind to be served", || self.kubectl(&["apply", "-f", file.to_str().unwrap()]));
    }

    #[track_caller]
    fn wait_for_field(&self, object: &str, path: &str, expected: &str) {
        let get = ["get", object, "--show-managed-fields", "-o", &format!("jsonpath={{{path}}}")];
        eventually_eq(|| self.kubectl(&get).unwrap_or_default(), expected);
    }

    #[track_caller]
    fn assert_interrupt_leaves_nothing(mut self) {
        let children = children_of(self.process.id());
        assert!(children.len() >= 3, "the control plane is not among {children:?}");

        self.process.signal(Signal::INT);

        assert!(eventually("dev to exit", || self.process.exit_status()).success());
        eventually("its children to be gone", || children.iter().all(|&child| parent_of(child).is_none()));
        assert!(!self.kubeconfig.exists());
        let left =
            fs::read_dir(self.scratch.path().join("tmp")).unwrap().map(|entry| entry.unwrap().file_name());
        assert_eq!(left.filter(|name| name.to_string_lossy().starts_with("tholepin")).count(), 0);
    }
}

impl Drop for Dev {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "--- dev printed ---\n{}",
                fs::read_to_string(self.scratch.log("dev")).unwrap_or_default()
            );
        }
    }
}

#[test]
fn saving_reloads_and_a_compile_error_keeps_the_old_version() {
    let plugin = Authored::named("echo", "rust", &[]);
    plugin.write("plugin.yaml", plugin_file("renamed", json!({"module": {"file": "dist/echo.wasm"}})));
    let source = plugin.read("src/lib.rs");
    let mut dev = Dev::start(plugin.command(&["dev"]));
    dev.wait_for_line("plugin running");
    dev.apply(&plugin.example());
    dev.wait_for_field("configmap/example", ".metadata.managedFields[0].manager", "tholepin/renamed");

    plugin.write("src/lib.rs", format!("{source}\nconst MISTAKE: u8 = \"text\";\n"));
    dev.wait_for_line("src/lib.rs:");
    dev.wait_for_line("The last good version keeps running");
    dev.kubectl(&["patch", "echo/example", "--type=merge", "-p", r#"{"spec": {"message": "still here"}}"#])
        .unwrap();
    dev.wait_for_field("configmap/example", ".data.message", "still here");

    plugin.write("src/lib.rs", source.replace("\"Ready\"", "\"Saved\""));
    dev.wait_for_line("plugin running");
    dev.wait_for_field("echo/example", ".status.conditions[?(@.type=='Saved')].status", "True");

    plugin.write(
        "plugin.yaml",
        plugin_file("renamed", json!({"module": {"file": "dist/echo.wasm"}, "colour": "red"})),
    );
    dev.wait_for_line("colour");
    dev.assert_interrupt_leaves_nothing();
}

/// The host compiles the interpreter once, however often `file` is saved, and the quick module passes the same cases.
fn saves_need_no_compiler(language: &str, file: &str, mistake: &str) {
    let plugin = Authored::named("echo", language, &[]);
    let source = plugin.read(file);
    let mut dev = Dev::start(plugin.command(&["dev"]));
    dev.wait_for_line("plugin running");
    dev.apply(&plugin.example());
    dev.wait_for_field("configmap/example", ".data.message", "Hello from echo");
    let code = || {
        plugin.succeeds(&["build", "--dev", "-o", "quick.wasm"]);
        let module = disk::read(&plugin.dir.join("quick.wasm")).unwrap();
        Module::from_bytes(tholepin_model::source_section::split(&module).unwrap().0.to_vec())
            .digest()
            .to_owned()
    };
    let first = code();
    plugin.succeeds(&["test", "--module", "quick.wasm"]);

    plugin.write(file, source.replace("\"Ready\"", "\"Saved\""));

    dev.wait_for_field("echo/example", ".status.conditions[?(@.type=='Saved')].status", "True");
    assert_eq!(code(), first);
    plugin.write(file, format!("{source}\n{mistake}\n"));
    let line = dev.wait_for_line_or_refusal(&format!("{file}:{}", source.lines().count() + 2));
    assert!(line.contains("undefined_name"), "{line}");
}

#[test]
#[ignore = "long"]
fn python_is_saved_without_a_build() {
    saves_need_no_compiler("python", "plugin.py", "undefined_name()");
}

#[test]
#[ignore = "long"]
fn typescript_is_saved_without_a_build() {
    saves_need_no_compiler("typescript", "src/index.ts", "undefined_name();");
}

#[test]
fn workloads_run_volumes_go_and_commands_find_the_host() {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(Module::path_of("app-service"), folder.path().join("app-service.wasm")).unwrap();
    let mut command = at_home();
    command.args(["dev", "--plugins"]).arg(folder.path());
    let mut dev = Dev::start(command);
    dev.kubectl(&["create", "namespace", "team"]).unwrap();
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let mut set = deployment("db", 2);
    set["kind"] = "StatefulSet".into();
    set["metadata"]["namespace"] = "team".into();
    set["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": claim}]);

    dev.apply(&set);

    let in_team = |object: &str, path: &str| {
        dev.kubectl(&["-n", "team", "get", object, "-o", &format!("jsonpath={{{path}}}")]).unwrap_or_default()
    };
    eventually_eq(|| in_team("statefulset/db", ".status.readyReplicas"), "2");
    eventually_eq(|| in_team("pvc/data-db-1", ".status.phase"), "Bound");
    dev.kubectl(&["delete", "namespace", "team", "--timeout=120s"]).unwrap();
    eventually_eq(|| dev.kubectl(&["get", "pv", "-o", "name"]).unwrap(), "");

    dev.wait_for_line("plugin running");
    let with_no_flag =
        |arguments: &[&str]| succeeds(at_home().env("KUBECONFIG", &dev.kubeconfig).args(arguments));
    assert!(with_no_flag(&["status"]).contains("app-service"));
    assert!(with_no_flag(&["logs", "app-service"]).contains("plugin running"));
    assert!(fails(at_home().arg("status")).contains("cannot find the leader"));
}

#[test]
#[ignore = "long"]
fn a_folder_of_modules_runs_beside_kubernetes_own_controllers_and_serves_webhooks() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["app-service", "cron-job", "pod-simulator"] {
        fs::copy(Module::path_of(name), folder.path().join(format!("{name}.wasm"))).unwrap();
    }
    let mut command = at_home();
    command.args(["dev", "--plugins"]).arg(folder.path());
    let dev = Dev::start(command);

    let spec = json!({"spec": {"deploymentName": "web", "replicas": 2}});
    dev.apply(&Kind::known("examples.tholepin.dev/v1alpha1", "AppService").object("shop", spec));

    dev.wait_for_field("appservice/shop", ".status.availableReplicas", "2");

    let spec = json!({"spec": {"schedule": "30 2 1 1 *", "jobTemplate": {}}});
    dev.apply(&Kind::known("examples.tholepin.dev/v1", "CronJob").object("yearly", spec));
    dev.wait_for_field("cronjobs.v2.examples.tholepin.dev/yearly", ".spec.schedule.hour", "2");
    dev.assert_interrupt_leaves_nothing();
}

#[test]
#[ignore = "long"]
fn with_only_python_on_the_machine_it_installs_kubernetes() {
    let home = tempfile::tempdir().unwrap();
    let (bin, plugins) = (home.path().join("bin"), home.path().join("plugins"));
    [&bin, &plugins].into_iter().try_for_each(|folder| disk::create_dir(folder)).unwrap();
    let own_path = ["-c", "import sys; print(sys.executable)"];
    let python = process::run(tools::python().unwrap().command().args(own_path)).unwrap();
    std::os::unix::fs::symlink(python.trim(), bin.join("python3")).unwrap();
    let mut command = at_home();
    command.env("PATH", bin).env("THOLEPIN_CACHE_DIR", home.path()).env_remove("KUBEBUILDER_ASSETS");
    command.args(["dev", "--plugins"]).arg(plugins);

    let mut dev = Dev::start(command);

    assert!(dev.wait_for_line("export PATH=").contains(home.path().to_str().unwrap()));
    dev.wait_for_field("namespace/default", ".status.phase", "Active");
    dev.assert_interrupt_leaves_nothing();
}

#[test]
fn with_nothing_to_run_it_starts_no_cluster() {
    let folder = tempfile::tempdir().unwrap();
    for (arguments, advice) in [(&["dev"][..], "tholepin new"), (&["dev", "--plugins", "missing"], "missing")]
    {
        let printed = fails(at_home().current_dir(&folder).args(arguments));
        assert!(printed.contains(advice) && printed.lines().count() == 1, "{printed}");
    }
}
