//! What the tour plays on: a control plane, the daemon, and a narrator that shows each command it runs.

use std::{
    fs::File,
    io::{BufRead, BufReader, IsTerminal, stdout},
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use serde_json::{Value, json};
use tholepin_devkit::{
    control_plane::{self, Api, ControlPlane},
    disk,
    process::{self, Process, Scratch},
    tools::Tool,
};
use xtask::repository;

const DAEMON: &str = "tholepin";
/// Only there to end a tour that has failed.
const PATIENCE: Duration = Duration::from_secs(180);

pub struct Stage {
    // Dropped in this order: the daemon goes before what it uses.
    daemon: Process,
    log: BufReader<File>,
    scratch: Scratch,
    plane: ControlPlane,
    kubectl: Tool,
    /// Whether to leave someone the time to read.
    paced: bool,
}

impl Stage {
    /// Starts the daemon on an empty plugins folder.
    pub fn start(daemon: &Path, plane: ControlPlane, paced: bool) -> Result<Self> {
        let scratch = Scratch::new("tholepin-demo-")?;
        disk::create_dir(&scratch.path().join("plugins"))?;
        let mut command = Command::new(daemon);
        command.args([
            "run",
            "--plugins",
            "plugins",
            "--state-dir",
            "state",
            "--metrics-addr",
            "127.0.0.1:0",
        ]);
        command.arg("--kubeconfig").arg(plane.admin_kubeconfig()).env("NO_COLOR", "1").env_remove("RUST_LOG");
        Ok(Self {
            daemon: scratch.spawn(DAEMON, &mut command)?,
            log: BufReader::new(File::open(scratch.log(DAEMON))?),
            kubectl: control_plane::kubectl()?,
            scratch,
            plane,
            paced,
        })
    }

    fn plugins(&self) -> PathBuf {
        self.scratch.path().join("plugins")
    }

    pub fn scene(&self, title: &str) {
        if self.paced {
            thread::sleep(Duration::from_millis(1500));
        }
        let styled =
            stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let (bold, plain) = if styled { ("\x1b[1m", "\x1b[0m") } else { ("", "") };
        println!("\n{bold}== {title}{plain}");
    }

    /// Puts a plugin in the daemon's folder, or changes its settings. `spec` is a Plugin's, less `module`.
    pub fn load(&mut self, name: &str, spec: Value) -> Result<()> {
        self.offer(name, spec)?;
        self.expect_log(&format!("{name} is running"), &["plugin running", name]).map(drop)
    }

    /// Puts the plugin's files in place, and waits for nothing.
    pub fn offer(&self, name: &str, mut spec: Value) -> Result<()> {
        // In a subfolder, so that the module never runs bare before its settings arrive.
        let module = format!("modules/{name}.wasm");
        disk::write(&self.plugins().join(&module), disk::read(&repository::plugin(name)?)?)?;
        spec["module"] = json!({"file": module});
        let plugin = json!({"apiVersion": "tholepin.dev/v1alpha1", "kind": "Plugin", "metadata": {"name": name}, "spec": spec});
        disk::write(&self.plugins().join(format!("{name}.yaml")), format!("{plugin:#}\n")).map(drop)
    }

    /// Runs kubectl in the root of the checkout, and shows the command and what it prints.
    pub fn kubectl(&self, arguments: &str) -> Result<()> {
        println!("$ kubectl {arguments}");
        let mut command = self.kubectl.command();
        command.args(arguments.split(' ')).current_dir(repository::root());
        command
            .env("KUBECONFIG", self.plane.admin_kubeconfig())
            .env("KUBECACHEDIR", self.plane.dir().join("kubectl"));
        process::run(&mut command)?.lines().for_each(|line| println!("  {line}"));
        Ok(())
    }

    /// The object or list at `path`, or null.
    pub fn get(&self, path: &str) -> Result<Value> {
        Ok(self.api().get(path)?.unwrap_or_default())
    }

    fn api(&self) -> &Api {
        self.plane.api()
    }

    /// Waits until the object or list at `path`, which is null while missing, passes `check`.
    pub fn expect(&mut self, what: &str, path: &str, check: impl Fn(&Value) -> bool) -> Result<Value> {
        self.witness(what, |stage| Ok(Some(stage.get(path)?).filter(&check)))
    }

    /// Waits for the daemon's next log line that has all these parts.
    pub fn expect_log(&mut self, what: &str, parts: &[&str]) -> Result<String> {
        let mut line = String::new();
        self.witness(what, |stage| {
            while stage.read_log_line(&mut line)? {
                let line = std::mem::take(&mut line);
                if parts.iter().all(|part| line.contains(part)) {
                    return Ok(Some(line));
                }
            }
            Ok(None)
        })
    }

    /// Adds to `line`, and returns whether it is whole now.
    fn read_log_line(&mut self, line: &mut String) -> Result<bool> {
        self.log.read_line(line)?;
        Ok(line.ends_with('\n'))
    }

    fn witness<T>(&mut self, what: &str, mut check: impl FnMut(&mut Self) -> Result<Option<T>>) -> Result<T> {
        let start = Instant::now();
        let outcome = process::wait_until("it", PATIENCE, || {
            self.check_alive()?;
            check(self)
        });
        match outcome {
            Ok(found) => {
                println!("ok: {what} ({:.1} s)", start.elapsed().as_secs_f64());
                Ok(found)
            }
            Err(error) => {
                bail!(
                    "this did not happen: {what}: {error:#}\nThe daemon's log ends:\n{}",
                    self.scratch.log_tail(DAEMON)
                )
            }
        }
    }

    fn check_alive(&mut self) -> Result<()> {
        if let Some(status) = self.daemon.exit_status() {
            bail!("the daemon ended with {status}");
        }
        self.plane.check()
    }

    /// Says how to use the cluster, then shows the daemon's log until Ctrl-C.
    pub fn hand_over(mut self) -> Result<()> {
        let mut line = String::new();
        while self.read_log_line(&mut line)? {
            line.clear();
        }
        self.scene("Your turn. In another terminal:");
        println!("\n{}", self.plane.shell_setup(&self.kubectl));
        println!("  kubectl get appservices,podsets,deployments,pods\n");
        println!("Add, replace or remove plugins in {}.", self.plugins().display());
        println!("The daemon's log follows. Ctrl-C stops and removes everything.\n");
        process::wait_until("Ctrl-C", Duration::MAX, || {
            while self.read_log_line(&mut line)? {
                print!("{}", std::mem::take(&mut line));
            }
            self.check_alive().map(|()| None)
        })
    }
}
