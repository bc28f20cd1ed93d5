//! Builds each side once, for speed, and remembers its version.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{Mutex, MutexGuard, PoisonError},
};

use anyhow::{Context, Result};
use tholepin_devkit::{
    disk,
    process::{Scratch, run, run_visibly},
    progress, tools,
};
use xtask::repository;

use super::side::Side;

/// A program, and the arguments that make it the side.
#[derive(Clone)]
pub struct Program {
    path: PathBuf,
    script: Option<PathBuf>,
}

impl Program {
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.args(&self.script);
        command
    }
}

pub struct Programs {
    daemon: PathBuf,
    built: Mutex<BTreeMap<Side, Program>>,
    versions: Mutex<BTreeMap<String, String>>,
    compiled_modules: Scratch,
}

impl Programs {
    /// Without a `daemon`, it is the one that was built beside this program.
    pub fn new(daemon: Option<&Path>) -> Result<Self> {
        let daemon = daemon.map_or(env::current_exe()?.with_file_name("tholepin"), Path::to_owned);
        let daemon = fs::canonicalize(&daemon).with_context(|| {
            format!(
                "there is no daemon at {}: run `cargo xtask bench`, or name one with --daemon",
                daemon.display()
            )
        })?;
        let compiled_modules = Scratch::new("tholepin-bench-")?;
        Ok(Self { daemon, built: Mutex::default(), versions: Mutex::default(), compiled_modules })
    }

    pub fn versions(&self) -> BTreeMap<String, String> {
        lock(&self.versions).clone()
    }

    pub fn set_version(&self, name: &str, version: &str) {
        lock(&self.versions).insert(name.into(), version.trim().into());
    }

    /// Builds or installs `side`, unless this run has done so.
    pub fn prepare(&self, side: Side) -> Result<Program> {
        if let Some(program) = lock(&self.built).get(&side) {
            return Ok(program.clone());
        }
        let _step = progress::step(format!("Preparing {}", side.name()));
        let source = repository::root().join("bench").join(side.name());
        let (program, version) = match side {
            Side::Tholepin => tholepin(&self.daemon),
            Side::ControllerRuntime => controller_runtime(&source),
            Side::KubeRs => kube_rs(&source),
            Side::Kopf => kopf(&source),
        }
        .with_context(|| format!("cannot prepare {}", side.name()))?;
        self.set_version(side.name(), &version);
        lock(&self.built).insert(side, program.clone());
        Ok(program)
    }

    /// The folder of all that this run's daemons have compiled.
    pub(super) fn compiled_modules(&self) -> &Path {
        self.compiled_modules.path()
    }
}

/// A state folder in `parent` that remembers no plugin, but has the modules in `compiled`.
pub(super) fn state_dir(parent: &Path, compiled: &Path) -> Result<PathBuf> {
    let state = parent.join("state");
    disk::create_dir(&state)?;
    std::os::unix::fs::symlink(compiled, state.join("cache"))?;
    Ok(state)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn built(name: &str) -> PathBuf {
    repository::root().join("target/bench/peers").join(name)
}

fn tholepin(daemon: &Path) -> Result<(Program, String)> {
    repository::plugin("app-service")?;
    let version = run(Command::new(daemon).arg("--version"))?.replace("tholepin ", "");
    Ok((Program { path: daemon.into(), script: None }, version))
}

fn controller_runtime(source: &Path) -> Result<(Program, String)> {
    let (go, path) = (tools::go()?, built("controller-runtime"));
    let go = |arguments: &[&str]| {
        let mut command = go.command();
        command.current_dir(source).env("CGO_ENABLED", "0").args(arguments);
        command
    };
    run_visibly(go(&["build", "-buildvcs=false", "-o"]).arg(&path))?;
    let library = run(&mut go(&["list", "-m", "-f", "{{.Version}}", "sigs.k8s.io/controller-runtime"]))?;
    let toolchain = run(&mut go(&["env", "GOVERSION"]))?;
    Ok((Program { path, script: None }, format!("{} ({})", library.trim(), toolchain.trim())))
}

fn kube_rs(source: &Path) -> Result<(Program, String)> {
    let target = built("kube-rs");
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    run_visibly(
        cargo.current_dir(source).args(["build", "--release", "--locked", "--target-dir"]).arg(&target),
    )?;
    let lock_file = disk::read_text(&source.join("Cargo.lock"))?;
    let version =
        lock_file.split_once("name = \"kube\"\nversion = \"").and_then(|(_, rest)| rest.split('"').next());
    let program = Program { path: target.join("release/kube-rs-peer"), script: None };
    Ok((program, version.context("its Cargo.lock has no kube")?.into()))
}

fn kopf(source: &Path) -> Result<(Program, String)> {
    let requirements = disk::read_text(&source.join("requirements.txt"))?;
    let path = tools::venv("kopf", &requirements.lines().collect::<Vec<_>>())?.join("bin/python");
    let ask = "import kopf, platform; print(f'{kopf.__version__} (Python {platform.python_version()})')";
    let version = run(Command::new(&path).args(["-c", ask]))?;
    Ok((Program { path, script: Some(source.join("peer.py")) }, version))
}
