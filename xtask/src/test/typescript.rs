//! The lints and native tests of this repository's TypeScript: the SDK, its toolchain and the plugins.

use std::{path::PathBuf, process::Command};

use anyhow::Result;
use tholepin_devkit::{
    disk,
    language::{
        Language,
        typescript::{SDK, install_dependencies, npm, npm_install, prepare, read_package},
    },
    process, tools,
};
use xtask::repository;

use super::step::{Lane, Output, Step};

pub fn steps() -> Vec<Step> {
    vec![
        Step::new("typescript/prettier", Lane::Lints, prettier),
        Step::new("typescript/eslint", Lane::Lints, eslint),
        Step::new("typescript/tsc", Lane::Lints, tsc),
        Step::new("typescript/test", Lane::Lints, test),
        Step::new("typescript/pack", Lane::Lints, pack).long(),
    ]
}

fn prettier(output: &Output) -> Result<()> {
    let mut command = tool("prettier")?;
    let sources = packages()?.into_iter().map(|dir| dir.join("**/*.{ts,js,json}"));
    output.run(command.arg("--check").args(sources))
}

fn eslint(output: &Output) -> Result<()> {
    let mut command = tool("eslint")?;
    command.args(["--max-warnings=0", "--config", &format!("{SDK}/eslint.config.js")]);
    output.run(command.args(packages()?))
}

fn tsc(output: &Output) -> Result<()> {
    for dir in packages()? {
        output.run(tool("tsc")?.arg("--project").arg(dir))?;
    }
    Ok(())
}

fn test(output: &Output) -> Result<()> {
    for dir in packages()? {
        if read_package(&dir)?["scripts"]["test"].is_string() {
            output.run(npm(&dir)?.arg("test"))?;
        }
    }
    Ok(())
}

/// The tarball must be enough to run a plugin's logic, with nothing of the checkout.
fn pack(output: &Output) -> Result<()> {
    const USE: &str = r#"
        import assert from "node:assert/strict";
        import { controller, plugin } from "@tholepin/sdk";
        import { ConfigMap } from "@tholepin/sdk/k8s";
        import { reconcile } from "@tholepin/sdk/testing";
        const controllers = [controller(ConfigMap, { reconcile: (_, __, plan) => plan.retry("later") })];
        const { plan } = await reconcile(plugin({ controllers }), { object: ConfigMap.of({}) });
        assert.deepEqual(plan.actions, [{ retry: "later" }]);
    "#;
    let folder = tempfile::tempdir()?;
    let dir = folder.path();
    let printed = process::run(npm(&sdk()?)?.args(["pack", "--silent", "--pack-destination"]).arg(dir))?;
    disk::write(&dir.join("package.json"), r#"{"private": true, "type": "module"}"#)?;
    disk::write(&dir.join("use.js"), USE)?;
    process::run(npm_install("install", dir)?.arg(dir.join(printed.trim())))?;
    let mut node = tools::node()?.command();
    output.run(node.args(["--import", "@tholepin/sdk/register", "use.js"]).current_dir(dir))
}

fn sdk() -> Result<PathBuf> {
    let sdk = repository::root().join(SDK);
    install_dependencies(&sdk)?;
    Ok(sdk)
}

/// One of the SDK's development dependencies, run from the repository's root.
fn tool(name: &str) -> Result<Command> {
    let mut command = tools::node()?.command();
    command.arg(sdk()?.join("node_modules/.bin").join(name)).current_dir(repository::root());
    Ok(command)
}

/// Every npm package of the repository, with its dependencies installed.
fn packages() -> Result<Vec<PathBuf>> {
    let mut packages = vec![sdk()?, sdk()?.join("toolchain")];
    packages.extend(repository::projects_in(Language::TypeScript)?.into_iter().map(|plugin| plugin.dir));
    packages.iter().try_for_each(|dir| prepare(dir))?;
    Ok(packages)
}
