//! The two ways to install. Each makes a release build.

use std::path::Path;

use tholepin_devkit::process::Scratch;

use super::*;

fn cargo() -> Command {
    let mut command = Command::new(env!("CARGO"));
    // Some build scripts watch these, which describe the package under test.
    let ours = |name: &String| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for name in std::env::vars().map(|(name, _)| name).filter(ours) {
        command.env_remove(name);
    }
    command
}

/// Runs `binary` in `scratch`, with no home or cache but that, until an AppService has its Deployment.
fn assert_reconciles(scratch: &Scratch, binary: &Path, module: &Path) {
    let (world, plugins) = (World::new(), scratch.path().join("running"));
    std::fs::create_dir(&plugins).unwrap();
    std::fs::copy(module, plugins.join("app-service.wasm")).unwrap();
    let mut run = Command::new(binary);
    run.env_clear().env("HOME", scratch.path()).current_dir(scratch.path());
    run.args(["run", "--plugins=running", "--metrics-addr=127.0.0.1:0", "--namespace", world.namespace()]);
    let _host = scratch.spawn("host", run.arg("--kubeconfig").arg(kubeconfig_file(&world))).unwrap();

    world.wait_for_crd("appservices.examples.tholepin.dev");
    world.create(&app_service("shop", "shop", 2));

    eventually("the Deployment", || {
        world.exists(DEPLOYMENT, "shop").then_some(()).ok_or_else(|| scratch.log_tail("host"))
    });
    // The SDKs are in the binary.
    output_of(Command::new(binary).args(["new", "greeter", "--lang", "python"]).current_dir(scratch.path()));
    assert!(scratch.path().join("greeter/plugin.py").exists());
}

#[test]
#[ignore = "long"]
fn release_archive_is_whole_and_its_binary_reconciles_outside_the_checkout() {
    let (dist, scratch) = (repository().join("target/dist"), Scratch::new("tholepin-archive-").unwrap());
    output_of(cargo().args(["xtask", "package"]).current_dir(repository()));
    let check = |folder: &Path| {
        output_of(Command::new("sha256sum").args(["--check", "SHA256SUMS"]).current_dir(folder))
    };
    let checked = check(&dist);
    let archive = checked.trim().strip_suffix(": OK").unwrap();

    output_of(Command::new("tar").arg("-xzf").arg(dist.join(archive)).current_dir(scratch.path()));

    let folder = scratch.path().join(archive.trim_end_matches(".tar.gz"));
    assert_has(
        &check(&folder),
        &["bin/tholepin", "plugins/replica-set.wasm", "deploy/chart/Chart.yaml", "LICENSE"],
    );
    for name in ["reloader", "reflector", "trust-manager"] {
        let files = ["plugins/NAME.wasm", "examples/NAME/README.md", "examples/NAME/plugin.yaml"];
        for file in files.map(|file| file.replace("NAME", name)) {
            assert!(folder.join(&file).is_file(), "the archive lacks {file}");
        }
    }
    assert_reconciles(&scratch, &folder.join("bin/tholepin"), &folder.join("plugins/app-service.wasm"));
}

#[test]
#[ignore = "long"]
fn binary_from_cargo_install_reconciles_outside_the_checkout() {
    let scratch = Scratch::new("tholepin-install-").unwrap();
    let mut install = cargo();
    install.args(["install", "--locked", "--git", &format!("file://{}", repository().display()), "tholepin"]);
    // The checkout's target folder has the dependencies of a release build, if there has been one.
    install.arg("--root").arg(scratch.path()).arg("--target-dir").arg(repository().join("target"));

    output_of(install.current_dir(scratch.path()));

    assert_reconciles(&scratch, &scratch.path().join("bin/tholepin"), &Module::path_of("app-service"));
}
