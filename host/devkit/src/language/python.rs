//! Python plugins. The work is done by the SDK's own `_build` and `_codegen` packages; this installs
//! the tools that they need, gives a project its copy of the SDK, and runs them.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use heck::ToSnakeCase;
use serde_json::{Value, json};

use super::{Build, Check, Language, VENDORED_SDK};
use crate::{
    assets,
    crd::Crd,
    disk, process, repository,
    scaffold::Scaffold,
    tools::{self, Tool},
};

const SDK: &str = "sdk/python";

pub struct Python;

impl Language for Python {
    fn name(&self) -> &'static str {
        "python"
    }

    fn marker(&self) -> &'static str {
        "pyproject.toml"
    }

    fn is_source(&self, file: &Path) -> bool {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let is_test = name.starts_with("test_") && name.ends_with(".py");
        !is_test && !file.starts_with("tests") && !file.starts_with("cases")
    }

    fn other_sources(&self, dir: &Path) -> Vec<PathBuf> {
        let entries = fs::read_dir(dir).into_iter().flatten().flatten();
        let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        let packages =
            links.filter(|link| self.is_source(Path::new(&link.file_name()))).map(|link| link.path());
        // Requirements such as "mine @ file:///srv/mine".
        let project = disk::read_text(&dir.join(self.marker())).unwrap_or_default();
        let local = project.split("file://").skip(1).filter_map(|rest| rest.split(['"', '\'', ' ']).next());
        packages
            .filter(|path| path.is_dir())
            .chain(local.map(PathBuf::from).filter(|path| path.exists()))
            .collect()
    }

    fn build(&self, build: &Build) -> Result<PathBuf> {
        vendor_sdk(build.dir)?;
        let module = build.work_dir.join("plugin.wasm");
        let mut command = sdk_tool("build", "componentize-py")?;
        command.arg(build.dir).arg("--wit").arg(assets::unpack("wit")?);
        process::run(command.arg("--work").arg(build.work_dir).arg("--output").arg(&module))?;
        Ok(module)
    }

    fn scaffold(&self, scaffold: &Scaffold) -> Result<()> {
        let Scaffold { api_version, kind, .. } = scaffold;
        let (import, class) = match built_in_module(api_version, kind)? {
            Some(module) => (format!("from {module} import {kind}"), kind.clone()),
            None => {
                // Without a definition, the kind gets a class that has only its metadata.
                let schema = scaffold.crd.as_ref().map_or_else(|| json!({}), |crd| crd.schema.clone());
                let source = types(api_version, kind, &schema)?;
                let module = types_module(kind);
                disk::write(&scaffold.dir.join(format!("{module}.py")), &source)?;
                let class = resource_class(&source).context("the generated types have no kind")?;
                (format!("from {module} import {class}"), class.to_owned())
            }
        };
        let values = [("import", import.as_str()), ("class", &class)];
        scaffold.render("python/any-kind", &values)?;
        scaffold
            .render(if scaffold.is_new_kind { "python/new-kind" } else { "python/existing-kind" }, &values)?;
        for file in ["plugin.py", "test_plugin.py"].map(|name| scaffold.dir.join(name)) {
            disk::write(&file, with_sorted_imports(&disk::read_text(&file)?))?;
        }
        // Now and not at the first build, so that pytest and an editor find it at once.
        vendor_sdk(&scaffold.dir)
    }

    fn test_command(&self) -> &'static str {
        "pytest"
    }

    fn codegen(&self, crd: &Crd) -> Result<String> {
        types(&crd.api_version(), &crd.kind, &crd.schema)
    }

    fn types_file(&self, crd: &Crd) -> PathBuf {
        format!("{}.py", types_module(&crd.kind)).into()
    }

    fn checks(&self) -> Vec<Check> {
        vec![
            Check::new("ruff", || {
                in_each_folder(&["ruff", "format", "--check", "--quiet"])?;
                in_each_folder(&["ruff", "check", "--quiet"])
            }),
            Check::new("mypy", || in_each_folder(&["mypy"])),
            Check::new("pytest", || in_each_folder(&["pytest", "--quiet"])),
            Check::new("wheel", check_wheel),
        ]
    }
}

/// The requirements of one of the SDK's extras, where their versions are pinned.
fn extra(name: &str) -> Result<Vec<String>> {
    let project = assets::text(&format!("{SDK}/pyproject.toml"))?;
    // An array of strings on one line of TOML is JSON too.
    let list = project.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(" = "));
    let requirements = list.and_then(|list| serde_json::from_str(list).ok());
    requirements.with_context(|| format!("{SDK}/pyproject.toml does not have the extra {name} on one line"))
}

/// The interpreter of a cached environment that has these extras.
fn python_with(title: &str, extras: &[&str]) -> Result<Tool> {
    let requirements = extras.iter().map(|name| extra(name)).collect::<Result<Vec<_>>>()?.concat();
    let requirements: Vec<&str> = requirements.iter().map(String::as_str).collect();
    Ok(Tool::at(tools::venv(title, &requirements)?.join("bin/python")))
}

/// Runs the SDK's package `_NAME`, with the extra of that name.
fn sdk_tool(name: &str, title: &str) -> Result<Command> {
    let mut command = python_with(title, &[name])?.command();
    command.env("PYTHONPATH", assets::unpack(&format!("{SDK}/src"))?).env_remove("PYTHONHOME");
    // -P keeps the author's modules in the current folder from hiding the tool's.
    command.args(["-P", "-m", &format!("tholepin._{name}")]);
    Ok(command)
}

/// Python with the formatter, the type checker and the test runner that this repository is checked by.
pub fn development_python() -> Result<Tool> {
    python_with("Python's linters", &["codegen", "dev"])
}

/// Refreshes the copy of the SDK that a project's tests and editor use, if it asks for one.
fn vendor_sdk(dir: &Path) -> Result<()> {
    if disk::read_text(&dir.join("pyproject.toml"))?.contains(VENDORED_SDK) {
        let mut files = assets::files(SDK)?;
        files.retain(|file| {
            ["src", "pyproject.toml", "README.md"].iter().any(|top| file.path.starts_with(top))
        });
        assets::mirror(&files, &dir.join(VENDORED_SDK))?;
    }
    Ok(())
}

fn types(api_version: &str, kind: &str, schema: &Value) -> Result<String> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(file.path(), schema.to_string())?;
    process::run(sdk_tool("codegen", "datamodel-code-generator")?.args([api_version, kind]).arg(file.path()))
}

/// Where the kind's import belongs depends on its name, and a new plugin should pass a linter.
fn with_sorted_imports(source: &str) -> String {
    let is_import = |line: &&str| line.starts_with("from ");
    let mut imports: Vec<&str> = source.split_inclusive('\n').filter(is_import).collect();
    let written = imports.concat();
    imports.sort_unstable();
    let (sdk, own): (Vec<&str>, Vec<&str>) =
        imports.iter().partition(|line| line.starts_with("from tholepin"));
    let gap = if own.is_empty() { "" } else { "\n" };
    source.replacen(&written, &[&sdk.concat(), gap, &own.concat()].concat(), 1)
}

/// The suffix keeps a kind such as Queue or Token from hiding behind the standard library's module.
fn types_module(kind: &str) -> String {
    format!("{}_types", kind.to_snake_case())
}

/// Each kind's class in generated source, with the text after its name, however that was wrapped.
fn resource_classes(source: &str) -> impl Iterator<Item = (&str, &str)> {
    source.split("\nclass ").skip(1).filter_map(|class| {
        let (name, bases) = class.split_once('(')?;
        Some((name, bases.trim_start().strip_prefix("Resource,")?.trim_start()))
    })
}

/// Not always the kind's name: one such as Snapshot would clash with the SDK's.
fn resource_class(source: &str) -> Option<&str> {
    resource_classes(source).last().map(|(name, _)| name)
}

/// The SDK's module that has this kind, such as `tholepin.k8s.apps.v1`.
fn built_in_module(api_version: &str, kind: &str) -> Result<Option<String>> {
    let keyword = format!("api_version=\"{api_version}\"");
    let modules = assets::files(&format!("{SDK}/src/tholepin/k8s"))?;
    let found = modules.iter().find(|module| {
        let source = String::from_utf8_lossy(&module.contents);
        resource_classes(&source).any(|(name, rest)| name == kind && rest.starts_with(&keyword))
    });
    Ok(found.map(|module| {
        format!("tholepin.k8s.{}", module.path.with_extension("").to_string_lossy().replace('/', "."))
    }))
}

/// Runs a tool in the SDK and in each Python plugin of this repository.
fn in_each_folder(arguments: &[&str]) -> Result<()> {
    let python = development_python()?;
    for folder in [SDK, "plugins/app-service-python", "sdk/conformance/python"] {
        let mut command = python.command();
        command.arg("-m").args(arguments).current_dir(repository::root().join(folder));
        process::run_visibly(&mut command).with_context(|| format!("in {folder}"))?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_built_in_kind_is_found_by_group_and_version() {
        let module = |api_version, kind| built_in_module(api_version, kind).unwrap();

        assert_eq!(module("v1", "Event").unwrap(), "tholepin.k8s.core.v1");
        assert_eq!(module("events.k8s.io/v1", "Event").unwrap(), "tholepin.k8s.events.v1");
        assert_eq!(
            module("autoscaling/v2", "HorizontalPodAutoscaler").unwrap(),
            "tholepin.k8s.autoscaling.v2"
        );
        assert_eq!(module("example.com/v1", "Deployment"), None);
        assert_eq!(module("v1", "PodSpec"), None);
    }

    #[test]
    fn every_tool_is_pinned() {
        for requirement in ["build", "codegen", "dev"].map(|name| extra(name).unwrap()).concat() {
            assert!(requirement.contains("=="), "{requirement}");
        }
    }
}
