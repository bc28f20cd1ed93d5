//! The lints and native tests of the Python SDK and plugins.

use anyhow::{Context, Result};
use tholepin_devkit::{
    language::{Language, python::SDK},
    process,
};
use xtask::{python::development_python, repository};

use super::step::{Lane, Output, Step};

/// The folders with a script that Rust code includes. They follow the SDK's style.
const SCRIPTS: [&str; 2] = ["host/devkit/src", "xtask/src"];

pub fn steps() -> Vec<Step> {
    vec![
        Step::new("python/ruff", Lane::Lints, ruff),
        Step::new("python/mypy", Lane::Lints, |output| in_each_project(output, &["mypy"])),
        Step::new("python/pytest", Lane::Lints, |output| in_each_project(output, &["pytest", "--quiet"])),
        Step::new("python/wheel", Lane::Lints, |_| check_wheel()),
    ]
}

fn ruff(output: &Output) -> Result<()> {
    for arguments in [&["ruff", "format", "--check", "--quiet"][..], &["ruff", "check", "--quiet"]] {
        in_each_project(output, arguments)?;
        let mut command = development_python()?.command();
        command.current_dir(repository::root()).arg("-m").args(arguments);
        output.run(command.args(["--config", &format!("{SDK}/pyproject.toml")]).args(SCRIPTS))?;
    }
    Ok(())
}

/// Runs a tool in the SDK and in each Python plugin of this repository.
fn in_each_project(output: &Output, arguments: &[&str]) -> Result<()> {
    let python = development_python()?;
    let plugins = repository::projects_in(Language::Python)?.into_iter().map(|project| project.dir);
    for dir in [repository::root().join(SDK)].into_iter().chain(plugins) {
        let mut command = python.command();
        // With one cache, mypy checks the standard library and the SDK only once.
        command.env("MYPY_CACHE_DIR", repository::root().join("target/mypy"));
        command.arg("-m").args(arguments).current_dir(&dir);
        output.run(&mut command).with_context(|| format!("in {}", dir.display()))?;
    }
    Ok(())
}

/// The wheel builds, and works with nothing else installed.
fn check_wheel() -> Result<()> {
    const USE_IT: &str = "import importlib.resources, tholepin.testing, tholepin.k8s.apps.v1\n\
        package = importlib.resources.files('tholepin')\n\
        for file in ('py.typed', '_codegen/templates/dataclass.jinja2'):\n    \
            assert package.joinpath(file).is_file(), file";
    let python = development_python()?;
    let scratch = tempfile::tempdir()?;
    let mut install = python.command();
    install.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-index"]);
    install.args(["--no-build-isolation", "--use-pep517", "--target"]).arg(scratch.path());
    process::run(install.arg(repository::root().join(SDK)))?;
    process::run(python.command().args(["-S", "-c", USE_IT]).current_dir(&scratch)).map(drop)
}
