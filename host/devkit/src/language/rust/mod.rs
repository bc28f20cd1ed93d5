//! Rust: `cargo build` for `wasm32-unknown-unknown` gives a core module, which the host wraps itself.

mod advice;
mod codegen;
mod package;
mod toolchain;

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;
use heck::ToSnakeCase;

use self::{package::Package, toolchain::TARGET};
use super::{Build, Check, Language, VENDORED_SDK};
use crate::{assets, crd::Crd, disk, process, repository, scaffold::Scaffold};

/// Built-in kinds that a new plugin reads typed: API version, module of `k8s-openapi`, kinds.
const BUILT_IN: [(&str, &str, &str); 5] = [
    (
        "v1",
        "core",
        "ConfigMap Namespace Node PersistentVolume PersistentVolumeClaim Pod Secret Service ServiceAccount",
    ),
    ("apps/v1", "apps", "DaemonSet Deployment ReplicaSet StatefulSet"),
    ("batch/v1", "batch", "CronJob Job"),
    ("networking.k8s.io/v1", "networking", "Ingress NetworkPolicy"),
    ("rbac.authorization.k8s.io/v1", "rbac", "ClusterRole ClusterRoleBinding Role RoleBinding"),
];

pub struct Rust;

impl Language for Rust {
    fn name(&self) -> &'static str {
        "rust"
    }

    fn marker(&self) -> &'static str {
        "Cargo.toml"
    }

    fn is_source(&self, file: &Path) -> bool {
        // A build may write the lock file, and must not set off another.
        file != Path::new("Cargo.lock") && !file.starts_with("cases") && !file.starts_with("tests")
    }

    fn other_sources(&self, dir: &Path) -> Vec<PathBuf> {
        let manifest = disk::read_text(&dir.join("Cargo.toml")).unwrap_or_default();
        // This is asked often, and most plugins can be answered without starting Cargo.
        if !manifest.lines().any(|line| line.contains("..") && line.contains("path")) {
            return Vec::new();
        }
        let package = toolchain::cargo(dir).and_then(|cargo| Package::read(cargo, dir));
        let folders = package.map(|package| package.dependencies).unwrap_or_default();
        folders.into_iter().filter(|folder| !folder.starts_with(dir)).collect()
    }

    fn is_incremental(&self) -> bool {
        true
    }

    fn build(&self, build: &Build) -> Result<PathBuf> {
        if disk::read_text(&build.dir.join("Cargo.toml"))?.contains(VENDORED_SDK) {
            vendor_sdk(build.dir)?;
        }
        let cargo = || cargo(build.dir, build.guest_target_dir);
        let package = Package::read(cargo()?, build.dir)?;

        // Two plugins of one name that share a target folder are one package to Cargo, which then
        // takes the module of one for the other's if its sources are older.
        let _lock = disk::lock(&package.module.with_extension("lock"), "another plugin of this name")?;
        let (origin, dir) =
            (package.module.with_extension("origin"), build.dir.as_os_str().as_encoded_bytes());
        let release = ["--quiet", "--release", "--target", TARGET];
        if package.module.exists() && !disk::read(&origin).is_ok_and(|last| last == dir) {
            process::run(cargo()?.args(["clean", "--package", &package.name]).args(release))?;
        }
        disk::write(&origin, dir)?;

        process::run(cargo()?.args(["build", "--lib"]).args(release)).map_err(advice::explain)?;
        let module = disk::read(&package.module)?;
        advice::check_module(&module)?;
        let copy = build.work_dir.join("plugin.wasm");
        disk::write(&copy, module)?;
        Ok(copy)
    }

    fn scaffold(&self, scaffold: &Scaffold) -> Result<()> {
        let Scaffold { api_version, kind, .. } = scaffold;
        let is_it = |(version, _, kinds): &&(&str, &str, &str)| {
            version == api_version && kinds.split(' ').any(|known| known == kind)
        };
        let (declarations, r#type) = match (&scaffold.crd, BUILT_IN.iter().find(is_it)) {
            (Some(crd), _) => {
                let (module, name) = (types_module(crd), codegen::type_name(kind));
                (format!("mod {module};\n\nuse crate::{module}::{name};\n"), Some(name))
            }
            (None, Some((_, group, _))) => {
                (format!("use tholepin_sdk::k8s::api::{group}::v1::{kind};\n"), Some(kind.clone()))
            }
            (None, None) => (String::new(), None),
        };
        let (kind_value, example) = match &r#type {
            Some(name) => (format!("{name}::kind()"), format!("{name}::default()")),
            None => (
                format!("Kind::new({api_version:?}, {kind:?}).read_as()"),
                format!("json!({{\"apiVersion\": {api_version:?}, \"kind\": {kind:?}}})"),
            ),
        };
        let values = [
            ("declarations", declarations.as_str()),
            ("type", r#type.as_deref().unwrap_or("Object")),
            ("kind_value", &kind_value),
            ("example", &example),
        ];

        scaffold.render("rust/any-kind", &[("sdk", VENDORED_SDK), ("dot", ".")])?;
        scaffold
            .render(if scaffold.is_new_kind { "rust/new-kind" } else { "rust/existing-kind" }, &values)?;
        scaffold.write_types()?;
        vendor_sdk(&scaffold.dir)
    }

    fn test_command(&self) -> &'static str {
        "cargo test"
    }

    fn codegen(&self, crd: &Crd) -> Result<String> {
        Ok(codegen::generate(crd))
    }

    fn types_file(&self, crd: &Crd) -> PathBuf {
        format!("src/{}.rs", types_module(crd)).into()
    }

    fn checks(&self) -> Vec<Check> {
        let check = |name: &str, arguments: &'static str| {
            Check::new(name, move || {
                let mut cargo =
                    cargo(&repository::root().join("plugins"), Some(&repository::guest_target_dir()))?;
                process::run(cargo.args(arguments.split(' '))).map(drop)
            })
        };
        vec![
            check("fmt", "fmt --all --check"),
            check("clippy", "clippy --locked --workspace --all-targets -- -D warnings"),
            // The bindings exist only on this target. The release profile has their generator built already.
            check(
                "clippy-wasm",
                "clippy --locked -p tholepin-sdk --no-default-features --release --target wasm32-unknown-unknown -- -D warnings",
            ),
            check("test", "test --locked --workspace"),
        ]
    }
}

/// A `cargo` command in `dir` that can build modules, with a target folder that guests share, if given.
pub fn cargo(dir: &Path, target_dir: Option<&Path>) -> Result<Command> {
    let mut cargo = toolchain::cargo(dir)?;
    if let Some(target_dir) = target_dir {
        // Flags that are meant for the host's own build would replace those of the guests.
        cargo
            .env("CARGO_TARGET_DIR", target_dir)
            .env_remove("RUSTFLAGS")
            .env_remove("CARGO_ENCODED_RUSTFLAGS");
    }
    Ok(cargo)
}

/// The suffix keeps a kind such as `Type` or `Lib` clear of keywords and of the crate's root.
fn types_module(crd: &Crd) -> String {
    format!("{}_types", crd.kind.to_snake_case())
}

/// Gives a plugin the SDK of this binary, without its tests and its tie to our workspace.
fn vendor_sdk(dir: &Path) -> Result<()> {
    let mut files = assets::files("sdk/rust")?;
    files.retain(|file| !file.path.starts_with("tests"));
    for file in files.iter_mut().filter(|file| file.path == Path::new("Cargo.toml")) {
        let text = String::from_utf8_lossy(&file.contents);
        let own: String =
            text.split_inclusive('\n').filter(|line| !line.starts_with("workspace = ")).collect();
        file.contents = own.into_bytes().into();
    }
    assets::mirror(&files, &dir.join(VENDORED_SDK)).map(drop)
}
