//! An author's way from nothing to a running plugin, in a folder outside the checkout.
//! This file has what the tests of every language share.

mod commands;
mod dev;
mod schemas;
mod swap;

use std::path::PathBuf;
use std::process::{Command, Stdio};

use parking_lot::Mutex;
use tempfile::TempDir;
use tholepin_devkit::disk;
use xtask::repository;

use crate::harness::*;

/// `tholepin` with the home folder and proxy settings that its toolchains need, and with no cluster.
fn at_home() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tholepin"));
    command.env("KUBECONFIG", "/dev/null").stdin(Stdio::null());
    command
}

/// A plugin named `greeter` that `tholepin new` has written.
pub struct Authored {
    pub dir: PathBuf,
    _parent: TempDir,
}

impl Authored {
    /// `flags` are further arguments of `new`.
    #[track_caller]
    pub fn new(language: &str, flags: &[&str]) -> Self {
        Self::named("greeter", language, flags)
    }

    /// One that runs the controllers of a kubebuilder project.
    #[track_caller]
    pub fn wrapping(project: &std::path::Path) -> Self {
        Self::new("go", &["--from-kubebuilder", project.to_str().unwrap()])
    }

    #[track_caller]
    fn named(name: &str, language: &str, flags: &[&str]) -> Self {
        // The space catches a path that is passed on unquoted.
        let parent = tempfile::Builder::new().prefix("an author ").tempdir().unwrap();
        succeeds(at_home().current_dir(&parent).args(["new", name, "--lang", language]).args(flags));
        let dir = parent.path().join(name);
        if language == "rust" {
            // With the versions that the guests use, no dependency is compiled a second time.
            std::fs::copy(repository::root().join("plugins/Cargo.lock"), dir.join("Cargo.lock")).unwrap();
        }
        Self { dir, _parent: parent }
    }

    /// `tholepin` in the plugin's folder.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = at_home();
        // A Rust plugin then finds its dependencies compiled.
        command.env("CARGO_TARGET_DIR", repository::guest_target_dir());
        command.current_dir(&self.dir).args(arguments);
        command
    }

    /// Runs `tholepin` in the plugin's folder, and gives all that it printed.
    #[track_caller]
    pub fn succeeds(&self, arguments: &[&str]) -> String {
        self.in_turn(|| succeeds(&mut self.command(arguments)))
    }

    #[track_caller]
    pub fn fails(&self, arguments: &[&str]) -> String {
        self.in_turn(|| fails(&mut self.command(arguments)))
    }

    /// Rust plugins of one name write the same file in the shared target folder.
    fn in_turn<T>(&self, run: impl FnOnce() -> T) -> T {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = self.dir.join("Cargo.toml").exists().then(|| TURN.lock());
        run()
    }

    pub fn read(&self, path: &str) -> String {
        disk::read_text(&self.dir.join(path)).unwrap()
    }

    pub fn write(&self, path: &str, text: impl AsRef<[u8]>) {
        disk::write(&self.dir.join(path), text).unwrap();
    }

    /// Replaces `old`, which must be there, wherever it stands in a file.
    #[track_caller]
    pub fn edit(&self, path: &str, old: &str, new: &str) {
        let text = self.read(path);
        assert!(text.contains(old), "{path} does not have {old:?}:\n{text}");
        self.write(path, text.replace(old, new));
    }

    /// The module that the last build wrote.
    pub fn module(&self) -> Module {
        let name = self.dir.file_name().unwrap().display();
        Module::from_bytes(disk::read(&self.dir.join(format!("dist/{name}.wasm"))).unwrap())
    }

    /// The example object that came with it.
    pub fn example(&self) -> Value {
        documents(&self.read("examples/example.yaml")).remove(0)
    }
}

/// The documents of a YAML text.
#[track_caller]
pub fn documents(text: &str) -> Vec<Value> {
    tholepin_model::document::from_yaml(text.as_bytes()).unwrap()
}

#[track_caller]
fn succeeds(command: &mut Command) -> String {
    ends_with(command, Some(0))
}

#[track_caller]
fn fails(command: &mut Command) -> String {
    ends_with(command, Some(1))
}

#[track_caller]
fn ends_with(command: &mut Command, code: Option<i32>) -> String {
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert_eq!(
        output.status.code(),
        code,
        "{:?} printed:\n{printed}",
        command.get_args().collect::<Vec<_>>()
    );
    printed
}

/// Goes from `new` through `build` and `test` to a reconciled object of a new kind.
pub fn new_plugin_reconciles(language: &str) -> Authored {
    let world = World::new();
    let plugin = Authored::new(language, &["--api-version", &format!("{}/v1alpha1", world.group())]);
    plugin.succeeds(&["build"]);
    plugin.succeeds(&["test"]);
    let host = world.run("greeter", &plugin.module(), json!({}));

    let kind = world.wait_for_crd(&format!("greeters.{}", world.group()));
    world.create(&plugin.example());

    world.wait_for_field(CONFIG_MAP, "example", "/data/message", "Hello from greeter");
    world.wait_for_condition(kind, "example", "Ready", "True");
    assert_eq!(world.field(kind, "example", "/status/configMap"), "example");
    host.assert_at_rest(kind, "example");
    plugin
}

/// The same for a kind that the cluster already has.
pub fn existing_kind_is_reconciled(language: &str) -> Authored {
    const MARK: &str = "/metadata/annotations/example.com~1greeter";
    let world = World::new();
    let plugin = Authored::new(language, &["--existing", "--api-version", "v1", "--kind", "ConfigMap"]);
    plugin.succeeds(&["build"]);
    plugin.succeeds(&["test"]);
    let host = world.run("greeter", &plugin.module(), json!({}));

    world.create(&config_map("unlabelled", json!({})));
    world.create(&plugin.example());

    world.wait_for_field(CONFIG_MAP, "example", MARK, "reconciled");
    host.assert_at_rest(CONFIG_MAP, "example");
    assert_eq!(world.field(CONFIG_MAP, "unlabelled", MARK), Value::Null);
    plugin
}

/// The running children of a process.
fn children_of(parent: u32) -> Vec<u32> {
    let pids = std::fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    pids.filter(|&pid| parent_of(pid) == Some(parent)).collect()
}

/// `None` for a process that has ended, whether or not anyone has waited for it.
fn parent_of(pid: u32) -> Option<u32> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|&state| state != "Z")?;
    fields.next()?.parse().ok()
}
