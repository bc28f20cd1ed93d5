//! `tholepin dev`: the daemon on a throwaway control plane, running a plugin as its author saves it.
//!
//! A build that fails, or a `plugin.yaml` that is wrong, is reported and changes nothing that runs.
//! Nothing is left behind, however the command ends.

mod node;
mod running;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, anyhow, ensure};
use tholepin_cluster::Connection;
use tholepin_daemon::log::LogFormat;
use tholepin_daemon::run;
use tholepin_daemon::webhooks::WebhookOptions;
use tholepin_devkit::control_plane::{self, ControlPlane};
use tholepin_devkit::process::{Scratch, free_port};
use tholepin_devkit::project::{PLUGIN_FILE, Project};
use tholepin_devkit::{disk, progress};
use tholepin_model::source_section;
use tholepin_model::spec::{API_VERSION, ModuleSource, Plugin, Rollout};
use tholepin_runtime::files::user_cache;
use tholepin_runtime::shared::RuntimeOptions;

pub use self::running::Running;

/// Those of kube-controller-manager's controllers that need no cloud, real nodes or signing keys.
const CONTROLLERS: &str = "clusterrole-aggregation cronjob daemonset deployment disruption endpoint endpointslice \
    ephemeral-volume garbagecollector job namespace persistentvolume-binder pv-protection pvc-protection replicaset \
    replicationcontroller resourcequota root-ca-cert-publisher serviceaccount statefulset ttl-after-finished";
/// How often the simulated node looks for work.
const NODE_STEP: Duration = Duration::from_millis(300);
/// How often the sources are looked at. Saves this close together make one build.
const LOOK: Duration = Duration::from_millis(100);
/// The name does not end in `.wasm`, or the daemon would run the module without its settings.
const STAGED_MODULE: &str = "latest.module";

/// What `dev` runs, and how.
pub struct Options {
    /// The plugin's folder.
    pub dir: PathBuf,
    /// Other modules to run beside it.
    pub with: Vec<PathBuf>,
    /// A plugins folder to run in place of those. Nothing is built then.
    pub plugins: Option<PathBuf>,
    /// Where to serve probes and metrics.
    pub metrics_addr: String,
    /// How log lines are written.
    pub log_format: LogFormat,
    /// Whether pods are scheduled and become ready, and claims get volumes.
    pub with_node: bool,
    /// Build each version as `tholepin build` does, also in an interpreted language.
    pub full_builds: bool,
}

/// Runs until Ctrl-C.
pub async fn run(args: Options) -> Result<()> {
    let scratch = Arc::new(Scratch::new("tholepin-dev-")?);
    let dir = args.plugins.as_ref().unwrap_or(&args.dir).canonicalize().unwrap_or_default();
    let plugins = match args.plugins {
        Some(folder) => {
            fs::read_dir(&folder)
                .with_context(|| format!("cannot read the plugins folder {}", folder.display()))?;
            folder
        }
        None => {
            let project = Project::open(&args.dir)?;
            disk::create_dir(&staging(&scratch))?;
            for module in &args.with {
                let name = module.file_name().filter(|_| module.extension().is_some_and(|end| end == "wasm"));
                let name =
                    name.with_context(|| format!("--with takes a .wasm file, not {}", module.display()))?;
                disk::write(&staging(&scratch).join(name), disk::read(module)?)?;
            }
            // The first build runs while the control plane starts. A compiler ends with this process.
            let for_builds = Arc::downgrade(&scratch);
            thread::spawn(move || follow(&project, args.full_builds, &for_builds));
            staging(&scratch)
        }
    };

    let controllers = CONTROLLERS.split_whitespace().map(String::from).collect();
    let plane = ControlPlane::start(&control_plane::Options { controllers, ..Default::default() })?;
    if args.with_node {
        node::install(plane.api())?;
        let (api, is_running) = (plane.api().clone(), Arc::downgrade(&scratch));
        thread::spawn(move || {
            while is_running.strong_count() > 0 {
                // If the API server has ended, `first_failure` says so.
                let _ = node::step(&api);
                thread::sleep(NODE_STEP);
            }
        });
    }
    let address = match args.metrics_addr.parse::<SocketAddr>() {
        Ok(any) if any.port() == 0 => SocketAddr::new(any.ip(), free_port()?).to_string(),
        _ => args.metrics_addr,
    };
    let _announced =
        Running { address: address.clone(), kubeconfig: plane.admin_kubeconfig(), dir }.announce()?;
    let setup = plane.shell_setup(&control_plane::kubectl()?);
    let options = run::Options {
        plugins: Some(plugins),
        connection: Connection { kubeconfig: Some(plane.admin_kubeconfig()), context: None },
        state_dir: Some(scratch.path().join("state")),
        webhooks: Some(WebhookOptions::at("127.0.0.1:0")),
        metrics_addr: Some(address),
        log_format: args.log_format,
        ungated: true,
        runtime: RuntimeOptions {
            cache_dir: user_cache(),
            record_http_bodies: true,
            ..RuntimeOptions::default()
        },
        ..run::Options::default()
    };

    let stop = run::stop_on_signal()?;
    progress::note(format!(
        "\nA local cluster is up until Ctrl-C. To use it, in another terminal:\n\n{setup}\n"
    ));
    tokio::select! {
        stopped = run::serve(options, stop) => stopped,
        failed = first_failure(&plane) => failed,
    }
}

async fn first_failure(plane: &ControlPlane) -> Result<()> {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        plane.check()?;
    }
}

/// The folder that the daemon runs.
fn staging(scratch: &Scratch) -> PathBuf {
    scratch.path().join("plugins")
}

/// The module that is quickest to build, if the project's language has one that differs from the usual module.
pub fn quick_module(project: &Project) -> Result<Option<Vec<u8>>> {
    Ok(project.build_interpreted()?.map(|parts| source_section::attach(&parts.interpreter, &parts.source)))
}

/// Builds the project and hands it to the daemon, now and after every save, for as long as `scratch` lives.
fn follow(project: &Project, full_builds: bool, scratch: &Weak<Scratch>) {
    let stage = |name: &str, contents: &[u8]| match scratch.upgrade() {
        Some(scratch) => disk::write(&staging(&scratch).join(name), contents).map(drop),
        None => Ok(()),
    };
    let (mut has_module, mut is_staged) = (false, false);
    let mut settings_seen = None;
    let module = || match if full_builds { None } else { quick_module(project)? } {
        Some(module) => Ok(module),
        None => project.build().and_then(|_| disk::read(&project.module)),
    };
    loop {
        let mut watch = project.watch();
        let is_built = succeeded(module().and_then(|module| stage(STAGED_MODULE, &module)), is_staged);
        has_module |= is_built;
        if is_built && !full_builds {
            check_later(project.dir.clone());
        }
        while !watch.has_changed() {
            if scratch.strong_count() == 0 {
                return;
            }
            let file = project.dir.join(PLUGIN_FILE);
            let written = fs::read(&file).ok();
            if has_module && settings_seen.as_ref() != Some(&written) {
                let staged = settings(&project.name, &file, written.as_deref())
                    .and_then(|settings| stage("settings.yaml", settings.as_bytes()));
                is_staged |= succeeded(staged, is_staged);
                settings_seen = Some(written);
            }
            thread::sleep(LOOK);
        }
        thread::sleep(LOOK);
        while watch.has_changed() {
            thread::sleep(LOOK);
        }
    }
}

/// Reports type errors once the new version has had time to start, so that they delay neither it nor the next.
fn check_later(dir: PathBuf) {
    thread::spawn(move || {
        let Ok(project) = Project::open(&dir) else { return };
        let mut watch = project.watch();
        thread::sleep(Duration::from_secs(2));
        if let Some(Err(error)) = (!watch.has_changed()).then(|| project.check()) {
            progress::note(tholepin_model::text::error_report(&error));
        }
    });
}

fn succeeded(outcome: Result<()>, is_running: bool) -> bool {
    let Err(error) = outcome else { return true };
    let state = if is_running { "The last good version keeps running" } else { "Nothing runs yet" };
    progress::note(format!(
        "{}\n{state}. Save a file to try again.",
        tholepin_model::text::error_report(&error)
    ));
    false
}

/// The author's `Plugin` file, or else the defaults, set to run each new build at once.
fn settings(folder_name: &str, file: &Path, written: Option<&[u8]>) -> Result<String> {
    let default = format!("apiVersion: {API_VERSION}\nkind: Plugin\n");
    let plugins = Plugin::parse_file(written.unwrap_or(default.as_bytes()), &plugin_name(folder_name));
    let plugins = plugins.map_err(|cause| anyhow!("{}: {cause}", file.display()))?;
    ensure!(!plugins.is_empty(), "{} holds no Plugin: write one, or delete the file", file.display());
    let mut documents = String::new();
    for mut plugin in plugins {
        plugin.spec.module = ModuleSource { file: Some(STAGED_MODULE.into()), ..ModuleSource::default() };
        plugin.spec.rollout = Rollout::default();
        documents += &format!("---\n{}\n", serde_json::to_string(&plugin)?);
    }
    Ok(documents)
}

/// A folder can have a name that a plugin cannot.
fn plugin_name(folder_name: &str) -> String {
    let words = folder_name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut name = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    name.truncate(63);
    if name.is_empty() { "plugin".into() } else { name.trim_end_matches('-').into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn staged(folder_name: &str, written: Option<&str>) -> Plugin {
        let text = settings(folder_name, Path::new(PLUGIN_FILE), written.map(str::as_bytes)).unwrap();
        Plugin::parse_file(text.as_bytes(), "unused").unwrap().remove(0)
    }

    #[test]
    fn any_folder_gives_a_name_that_a_plugin_can_have() {
        assert_eq!(staged("My_Plugin (2)", None).metadata.name, "my-plugin-2");
        assert_eq!(staged("插件", None).metadata.name, "plugin");
    }

    #[test]
    fn settings_meant_for_production_run_the_local_build_without_their_rollout() {
        let spec = "{module: {oci: example.com/a:1}, config: {a: 1}, rollout: {maxChanges: 0}}";
        let plugin = staged("a", Some(&format!("apiVersion: {API_VERSION}\nkind: Plugin\nspec: {spec}")));

        assert_eq!(plugin.spec.config_json(), r#"{"a":1}"#);
        assert_eq!((plugin.spec.module.file.as_deref(), plugin.spec.module.oci), (Some(STAGED_MODULE), None));
        assert_eq!(plugin.spec.rollout, Rollout::default());
    }
}
