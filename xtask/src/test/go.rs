//! The lints and native tests of the Go SDK and plugins.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tholepin_devkit::{
    language::{
        Language,
        go::{for_sandbox, go},
    },
    process, tools,
};
use xtask::repository::{self, Role};

use super::step::{Lane, Output, Step};

const GUESTBOOK: &str = "host/cli/tests/it/direct/guestbook";

pub fn steps() -> Vec<Step> {
    vec![
        Step::new("go/gofmt", Lane::Lints, |_| {
            modules()?.iter().try_for_each(|dir| check_format(dir))?;
            check_format(&repository::root().join("host/cli/tests/it"))?;
            repository::projects(Role::Large)?.iter().try_for_each(|project| check_format(&project.dir))
        }),
        Step::new("go/vet", Lane::Lints, |output| in_each_module(output, "vet")),
        // The bindings exist only for the sandbox.
        Step::new("go/vet-wasm", Lane::Lints, |output| {
            output.run(for_sandbox(&sdk(), "vet")?.args(["-tags=tholepin_warm", ".", "./internal/abi/..."]))
        }),
        Step::new("go/test", Lane::Lints, |output| in_each_module(output, "test")),
        Step::new("go/controllerruntime", Lane::Lints, |output| {
            let (wrapper, fixture) = (sdk().join("controllerruntime"), repository::root().join(GUESTBOOK));
            let plugins = repository::projects(Role::Large)?.into_iter().map(|project| project.dir);
            plugins
                .chain([wrapper.clone(), fixture])
                .try_for_each(|dir| on_controller_runtime(output, "vet", &dir))?;
            on_controller_runtime(output, "test", &wrapper)
        }),
    ]
}

pub fn check_format(dir: &Path) -> Result<()> {
    let untidy = process::run(tools::go()?.sibling("gofmt").command().arg("-l").arg(dir))?;
    ensure!(untidy.is_empty(), "run `gofmt -w` on these files:\n{}", untidy.trim_end());
    Ok(())
}

/// Runs `go vet` or `go test` in a module that requires controller-runtime. All such runs share what they compile.
pub fn on_controller_runtime(output: &Output, subcommand: &str, dir: &Path) -> Result<()> {
    // Vet compiles every dependency, but needs only its types. The standard library is compiled already.
    let hosts = ["github.com", "go.yaml.in", "golang.org", "google.golang.org", "k8s.io", "sigs.k8s.io"];
    let flags = hosts.map(|host| format!("-gcflags={host}/...=-N -l -dwarf=false"));
    // With fewer collections, the compiler trades memory for time.
    output.run(go(dir, subcommand)?.env("GOGC", "400").args(flags).arg("./..."))
}

fn in_each_module(output: &Output, subcommand: &str) -> Result<()> {
    modules()?.iter().try_for_each(|dir| output.run(go(dir, subcommand)?.arg("./...")))
}

fn sdk() -> PathBuf {
    repository::root().join("sdk/go")
}

fn modules() -> Result<Vec<PathBuf>> {
    let plugins = repository::projects_in(Language::Go)?.into_iter().map(|project| project.dir);
    Ok([sdk(), repository::root().join("host/devkit/src/language/go/warm")]
        .into_iter()
        .chain(plugins)
        .collect())
}
