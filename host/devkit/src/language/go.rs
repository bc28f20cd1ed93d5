//! Go, with the stock compiler. It writes a WASI reactor, which the host wraps by itself.

mod imports;
mod types;

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, anyhow, ensure};

use super::{Build, Check, Language, VENDORED_SDK};
use crate::{
    assets,
    crd::Crd,
    disk, process, progress,
    repository::{self, Role},
    scaffold::Scaffold,
    tools,
};

pub struct Go;

impl Language for Go {
    fn name(&self) -> &'static str {
        "go"
    }

    fn marker(&self) -> &'static str {
        "go.mod"
    }

    fn is_source(&self, file: &Path) -> bool {
        !file.to_string_lossy().ends_with("_test.go")
    }

    fn other_sources(&self, dir: &Path) -> Vec<PathBuf> {
        local_modules(dir).into_iter().filter(|module| *module != dir.join(VENDORED_SDK)).collect()
    }

    fn is_incremental(&self) -> bool {
        true
    }

    fn build(&self, build: &Build) -> Result<PathBuf> {
        if local_modules(build.dir).contains(&build.dir.join(VENDORED_SDK)) {
            vendor_sdk(build.dir)?;
        }
        let listing = process::run(for_sandbox(build.dir, "list")?.args(imports::LIST_ARGUMENTS))?;
        for advice in imports::review(build.dir, &listing)? {
            progress::note(format!("warning: {advice}"));
        }
        let module = build.work_dir.join("module.wasm");
        let mut compile = for_sandbox(build.dir, "build")?;
        compile.args(["-buildmode=c-shared", "-ldflags=-s -w", "-o"]).arg(&module).arg(".");
        process::run(&mut compile).map_err(|error| match imports::explain(&error.to_string()) {
            Some(advice) => anyhow!("{error}\n{advice}"),
            None => error,
        })?;
        Ok(module)
    }

    fn scaffold(&self, scaffold: &Scaffold) -> Result<()> {
        let built_in = if scaffold.crd.is_some() { None } else { built_in_package(scaffold)? };
        let (package, path) = match built_in {
            Some(package) => (package.clone(), format!("tholepin.dev/sdk/k8s/{package}")),
            None => {
                let crd = scaffold.crd.clone().unwrap_or_else(|| without_schema(scaffold));
                disk::write(&scaffold.dir.join(self.types_file(&crd)), types::source(&crd))?;
                let package = types::package(&crd);
                (package.clone(), format!("example.com/{}/api/{package}", scaffold.name))
            }
        };
        let type_name = format!("{package}.{}", scaffold.kind);
        let words = [("types_path", path.as_str()), ("type", &type_name)];
        scaffold.render("go/any-kind", &words)?;
        scaffold.render(if scaffold.is_new_kind { "go/new-kind" } else { "go/existing-kind" }, &words)?;
        vendor_sdk(&scaffold.dir)
    }

    fn test_command(&self) -> &'static str {
        "go test ./..."
    }

    fn codegen(&self, crd: &Crd) -> Result<String> {
        Ok(types::source(crd))
    }

    fn types_file(&self, crd: &Crd) -> PathBuf {
        Path::new("api").join(types::package(crd)).join("types.go")
    }

    fn checks(&self) -> Vec<Check> {
        let in_each_module =
            |run: fn(&Path) -> Result<()>| move || modules()?.iter().try_for_each(|dir| run(dir));
        vec![
            Check::new("gofmt", in_each_module(check_format)),
            Check::new("vet", in_each_module(|dir| process::run_visibly(go(dir, "vet")?.arg("./...")))),
            // The bindings exist only for the sandbox.
            Check::new("vet-wasm", || {
                process::run_visibly(for_sandbox(&sdk_dir(), "vet")?.args([".", "./internal/abi"]))
            }),
            Check::new("test", in_each_module(|dir| process::run_visibly(go(dir, "test")?.arg("./...")))),
        ]
    }
}

fn go(dir: &Path, subcommand: &str) -> Result<Command> {
    let mut command = tools::go()?.command();
    command.current_dir(dir).env("CGO_ENABLED", "0").arg(subcommand);
    Ok(command)
}

/// The same sources give the same module, wherever they lie and whatever their history.
fn for_sandbox(dir: &Path, subcommand: &str) -> Result<Command> {
    let mut command = go(dir, subcommand)?;
    command.env("GOOS", "wasip1").env("GOARCH", "wasm").args(["-trimpath", "-buildvcs=false"]);
    Ok(command)
}

/// The folders that `go.mod` puts in the place of modules.
fn local_modules(dir: &Path) -> Vec<PathBuf> {
    let text = disk::read_text(&dir.join("go.mod")).unwrap_or_default();
    let targets = text.lines().filter_map(|line| Some(line.split("//").next()?.split_once("=>")?.1));
    let targets = targets.map(|target| target.trim().trim_matches('"'));
    targets.filter(|target| target.starts_with(['.', '/'])).map(|target| dir.join(target)).collect()
}

fn vendor_sdk(dir: &Path) -> Result<()> {
    let mut files = assets::files("sdk/go")?;
    files.retain(|file| Go.is_source(&file.path));
    assets::mirror(&files, &dir.join(VENDORED_SDK)).map(drop)
}

/// The SDK's package that has the scaffold's kind.
fn built_in_package(scaffold: &Scaffold) -> Result<Option<String>> {
    let declaration = format!("{{APIVersion: {:?}, Kind: {:?}}}", scaffold.api_version, scaffold.kind);
    let mut files = assets::files("sdk/go/k8s")?.into_iter();
    let file = files.find(|file| String::from_utf8_lossy(&file.contents).contains(&declaration));
    Ok(file.and_then(|file| Some(file.path.parent()?.to_str()?.to_owned())))
}

/// A kind of which only the name is known. Its type has the metadata, and keeps the rest as JSON.
fn without_schema(scaffold: &Scaffold) -> Crd {
    let (group, version) = scaffold.group_and_version();
    Crd {
        group: group.into(),
        version: version.into(),
        kind: scaffold.kind.clone(),
        plural: String::new(),
        namespaced: true,
        schema: serde_json::Value::Null,
        document: serde_json::Value::Null,
    }
}

fn sdk_dir() -> PathBuf {
    repository::root().join("sdk/go")
}

/// This repository's Go modules.
fn modules() -> Result<Vec<PathBuf>> {
    let mut dirs = vec![sdk_dir()];
    for role in Role::ALL {
        let projects = repository::projects(role)?.into_iter();
        dirs.extend(
            projects.filter(|project| project.language.name() == Go.name()).map(|project| project.dir),
        );
    }
    Ok(dirs)
}

fn check_format(dir: &Path) -> Result<()> {
    let untidy = process::run(tools::go()?.sibling("gofmt").command().arg("-l").arg(dir))?;
    ensure!(untidy.is_empty(), "run `gofmt -w` on these files:\n{}", untidy.trim_end());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::crd;

    #[test]
    fn modules_on_disk_are_watched_but_for_the_copy_of_the_sdk() {
        let folder = tempfile::tempdir().unwrap();
        let text = "\u{feff}replace tholepin.dev/sdk => ./.tholepin/sdk\r\nreplace (\r\n\
            \ta => \"../a b\" // near\r\n\tb => example.com/b v1.0.0\r\n\t// c => ../c\r\n)\r\n";
        disk::write(&folder.path().join("go.mod"), text).unwrap();

        assert_eq!(Go.other_sources(folder.path()), [folder.path().join("../a b")]);
    }

    #[test]
    fn copies_in_the_repository_are_current() {
        let read = |path: &str| disk::read_text(&repository::root().join(path)).unwrap();
        // Go embeds no file from outside a module.
        assert_eq!(read("plugins/app-service-go/crd.yaml"), read("plugins/app-service/crd.yaml"));
        assert_eq!(read("sdk/conformance/go/crd.yaml"), read("sdk/conformance/crd.yaml"));

        let probe = crd::parse(&read("sdk/conformance/crd.yaml"), None).unwrap().remove(0);
        assert_eq!(read("sdk/conformance/go/api/probev1/types.go"), Go.codegen(&probe).unwrap());
    }
}
