//! A `tholepin run` process with folders of its own. Dropping it kills the process, and prints the
//! end of its log if the test is failing.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus, Stdio};
use std::thread::JoinHandle;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::command::tholepin_under;
use super::folder::Folder;
use super::log::Log;
use super::metrics::Metrics;
use super::module::{Module, script_spec};
use super::proxy::Proxy;
use super::wait::eventually;
use super::world::{World, kubeconfig};
use super::{compiled, loopback};

pub struct Host {
    pub plugins: Folder,
    pub(super) world: World,
    home: TempDir,
    /// By flag, so that a test can replace or drop a default.
    flags: Vec<(String, Option<OsString>)>,
    env: Vec<(String, OsString)>,
    shares_compiled: bool,
    /// A command that runs the daemon's, which follows it.
    wrapper: Vec<String>,
    process: Mutex<Option<Process>>,
    log: Log,
    /// Where in the log the latest start is.
    started_at: usize,
    http: reqwest::blocking::Client,
}

struct Process {
    child: Child,
    logging: JoinHandle<()>,
}

impl World {
    /// A host that is not started yet, as the test's user and confined to the test's namespace.
    pub fn host(&self) -> Host {
        Host::new(self)
    }

    /// A started host with one plugin.
    #[track_caller]
    pub fn run(&self, name: &str, module: &Module, spec: Value) -> Host {
        let mut host = self.host();
        host.add(name, module, spec);
        host.start();
        host
    }

    /// A started host with one plugin, named `script`, that has this controller and these steps.
    #[track_caller]
    pub fn run_script(&self, controller: Value, steps: Value) -> Host {
        self.run("script", &Module::script(), script_spec(controller, steps))
    }
}

/// Setting up. All of it holds from the next start on.
impl Host {
    fn new(world: &World) -> Self {
        loopback::install_tls();
        let home = tempfile::tempdir_in(super::plane::scratch()).unwrap();
        let plugins = Folder(home.path().join("plugins"));
        fs::create_dir(plugins.path()).unwrap();
        let host = Self {
            plugins,
            world: world.clone(),
            home,
            flags: Vec::new(),
            env: Vec::new(),
            shares_compiled: true,
            wrapper: Vec::new(),
            process: Mutex::default(),
            log: Log::default(),
            started_at: 0,
            http: loopback::plain_client().build().unwrap(),
        };
        let (plugins, state) = (host.plugins.path().to_owned(), host.state_dir());
        host.flag("--plugins", plugins)
            .flag("--state-dir", state)
            .flag("--namespace", world.namespace())
            .flag("--metrics-addr", "127.0.0.1:0")
            .flag("--log-format", "json")
            .connecting_with(&world.kubeconfig())
    }

    /// Adds a flag, beside any of the same name.
    pub fn flag(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.flags.push((name.to_owned(), Some(value.into())));
        self
    }

    /// Adds a flag that takes no value.
    pub fn switch(mut self, name: &str) -> Self {
        self.flags.push((name.to_owned(), None));
        self
    }

    /// Drops a flag. Without `--namespace`, the host sees every test's objects of the kinds that
    /// it watches, so its plugins should reconcile a kind of the test's own.
    pub fn without(mut self, name: &str) -> Self {
        self.flags.retain(|(flag, _)| flag != name);
        self
    }

    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.push((name.to_owned(), value.into()));
        self
    }

    pub fn connecting_with(self, kubeconfig: &Value) -> Self {
        let path = self.file("kubeconfig", kubeconfig.to_string());
        self.without("--kubeconfig").flag("--kubeconfig", path)
    }

    pub fn through(self, proxy: &Proxy) -> Self {
        self.connecting_with(&kubeconfig(json!({"server": proxy.url()}), json!({})))
    }

    /// Connects as a pod does. The token is the [`Host::file`] `serviceaccount/token`.
    pub fn in_cluster(self) -> Self {
        self.file("serviceaccount/ca.crt", self.world.plane().ca_certificate());
        self.file("serviceaccount/namespace", self.world.namespace());
        let token = self.file("serviceaccount/token", self.world.token());
        let port = self.world.plane().port();
        self.without("--kubeconfig")
            .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
            .env("KUBERNETES_SERVICE_PORT", port.to_string())
            .env("THOLEPIN_SERVICE_ACCOUNT_DIR", token.parent().unwrap())
    }

    /// Shares no compiled modules with other tests: for a test that counts or damages them.
    pub fn compiling_alone(mut self) -> Self {
        self.shares_compiled = false;
        self
    }

    /// Starts it by way of this command, which must `exec` its further arguments.
    pub fn under(mut self, wrapper: &[&str]) -> Self {
        self.wrapper = wrapper.iter().map(|word| (*word).to_owned()).collect();
        self
    }

    /// Writes a file beside the plugins folder, such as a credential, and gives its path.
    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let outside = Folder(self.home.path().join("files"));
        outside.put(name, content);
        outside.path().join(name)
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn state_dir(&self) -> PathBuf {
        self.home.path().join("state")
    }

    pub fn compiled_files(&self) -> Vec<PathBuf> {
        compiled::files_in(&self.state_dir())
    }

    /// Adds or replaces a plugin, without waiting. `spec` is a Plugin's, less `module`.
    pub fn add(&self, name: &str, module: &Module, spec: Value) {
        self.plugins.put_plugin(name, module, spec);
    }

    /// Adds or replaces a plugin of a started host, and waits until it runs.
    #[track_caller]
    pub fn load(&self, name: &str, module: &Module, spec: Value) {
        self.reloading(name, || self.add(name, module, spec));
    }

    /// Makes a change, and waits for the load of this plugin that follows. Gives its log line.
    #[track_caller]
    pub fn reloading(&self, name: &str, change: impl FnOnce()) -> Value {
        let (running, metrics) = (json!({"message": "plugin running", "plugin": name}), self.metrics());
        // The log arrives later than the readiness, and an earlier load's line must not pass for the new one.
        let counts = ["tholepin_plugin_ready", "tholepin_reloads_total"];
        let earlier: f64 = counts.iter().flat_map(|it| metrics.values(it, &[("plugin", name)])).sum();
        eventually("the lines of earlier loads", || self.logged(running.clone()).len() >= earlier as usize);
        self.causing(running, change)
    }

    pub fn remove(&self, name: &str) {
        self.plugins.remove(&format!("{name}.yaml"));
    }
}

/// Starting and stopping.
impl Host {
    /// Starts the process, and waits until it is ready. A plugin that did not load fails the test.
    #[track_caller]
    pub fn start(&mut self) {
        self.spawn();
        self.wait_until_ready();
        let refusals = self.logged(json!({"message": "plugin not loaded"}));
        assert!(refusals.is_empty(), "a plugin did not load: {refusals:#?}");
    }

    /// Starts the process, and waits for nothing.
    pub fn spawn(&mut self) {
        assert!(self.process.get_mut().is_none(), "the host is running already");
        if self.shares_compiled {
            compiled::share_with(&self.state_dir());
        }
        let mut command = tholepin_under(&self.wrapper);
        command
            .arg("run")
            .env_remove("KUBECONFIG")
            .env("HOME", self.home.path())
            .envs(self.env.iter().cloned());
        for (flag, value) in &self.flags {
            command.arg(flag).args(value);
        }
        let mut child = command.current_dir(self.home.path()).stderr(Stdio::piped()).spawn().unwrap();
        self.started_at = self.log.len();
        let logging = self.log.follow(child.stderr.take().unwrap());
        *self.process.get_mut() = Some(Process { child, logging });
    }

    #[track_caller]
    pub fn wait_until_ready(&self) {
        eventually("the host to be ready", || self.is_ready());
    }

    /// Sends SIGTERM, and waits for exit code 0.
    #[track_caller]
    pub fn stop(&mut self) {
        self.signal(Signal::TERM);
        let status = self.wait_for_exit();
        assert!(status.success(), "after SIGTERM, the host ended with {status}");
    }

    /// Sends SIGKILL, and waits for the end.
    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.wait_for_exit();
    }

    #[track_caller]
    pub fn restart(&mut self) {
        self.stop();
        self.start();
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.pid() as i32).unwrap(), signal).unwrap();
    }

    pub fn pid(&self) -> u32 {
        self.process.lock().as_ref().expect("the host is not started").child.id()
    }

    pub fn is_running(&self) -> bool {
        self.process.lock().as_mut().is_some_and(|process| process.child.try_wait().unwrap().is_none())
    }

    /// Waits until the process has ended and its log is complete.
    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        eventually("the host to exit", || !self.is_running());
        let mut process = self.process.get_mut().take().expect("the host is not started");
        process.logging.join().unwrap();
        process.child.wait().unwrap()
    }
}

/// Looking at it. Log queries cover the latest start.
impl Host {
    pub fn log(&self) -> String {
        self.log.text(self.started_at)
    }

    /// The log lines that have the pattern's fields. Its `message` and `error` need only be part
    /// of the line's. `json!({})` gives every line.
    pub fn logged(&self, pattern: Value) -> Vec<Value> {
        let fits = |line: &Value| {
            pattern.as_object().unwrap().iter().all(|(key, wanted)| {
                match (line[key].as_str(), wanted.as_str()) {
                    (Some(text), Some(part)) if key == "message" || key == "error" => text.contains(part),
                    _ => line[key] == *wanted,
                }
            })
        };
        self.log.lines(self.started_at).into_iter().filter(fits).collect()
    }

    /// The first line that [`Host::logged`] gives, once there is one.
    #[track_caller]
    pub fn wait_for_log(&self, pattern: Value) -> Value {
        self.wait_for_nth(&pattern, 0)
    }

    /// Makes a change, and waits for one more line that fits the pattern.
    #[track_caller]
    pub fn causing(&self, pattern: Value, change: impl FnOnce()) -> Value {
        let before = self.logged(pattern.clone()).len();
        change();
        self.wait_for_nth(&pattern, before)
    }

    #[track_caller]
    fn wait_for_nth(&self, pattern: &Value, index: usize) -> Value {
        eventually(&format!("the log line {pattern}"), || {
            let has_ended = self.process.lock().as_ref().is_none_or(|process| process.logging.is_finished());
            let line = self.logged(pattern.clone()).into_iter().nth(index);
            assert!(line.is_some() || !has_ended, "the host has exited without logging {pattern}");
            line
        })
    }

    /// A GET on the port of probes and metrics: the status code and the body.
    #[track_caller]
    pub fn probe(&self, path: &str) -> (u16, String) {
        let line = self.wait_for_log(json!({"message": "serving probes and metrics"}));
        let url = format!("http://{}{path}", line["address"].as_str().unwrap());
        let response =
            self.http.get(url).bearer_auth(self.world.token()).send().expect("the host does not answer");
        (response.status().as_u16(), response.text().unwrap())
    }

    #[track_caller]
    pub fn is_ready(&self) -> bool {
        self.probe("/readyz").0 == 200
    }

    #[track_caller]
    pub fn metrics(&self) -> Metrics {
        Metrics::parse(&self.probe("/metrics").1)
    }

    /// Finished reconciles of a controller, named `PLUGIN/Kind`, whatever their result.
    #[track_caller]
    pub fn reconciles(&self, controller: &str) -> u64 {
        self.metrics().sum("controller_runtime_reconcile_total", &[("controller", controller)]) as u64
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        if let Some(mut process) = self.process.get_mut().take() {
            process.child.kill().ok();
            process.child.wait().ok();
        }
        let log = self.log.text(0);
        if std::thread::panicking() {
            let lines: Vec<&str> = log.lines().collect();
            eprintln!("--- the host's log ({} lines) ends with ---", lines.len());
            for line in &lines[lines.len().saturating_sub(60)..] {
                eprintln!("{line:.1000}");
            }
        } else {
            // A plugin's panic is inside a log line; the host's own starts one.
            let panic = log.lines().find(|line| line.starts_with("thread '") && line.contains("panicked at"));
            assert!(panic.is_none(), "the host panicked:\n{log}");
        }
    }
}
