//! The ways in which files reach the plugins folder. `mirror.wasm` is bare, so it runs with the defaults.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::harness::*;

/// Starts the host, with a Thing whose ConfigMap shows the version of the module that runs.
fn start(world: &World, host: &mut Host) {
    host.start();
    world.create(&thing("a", json!({"script": [mirror_step("")]})));
    wait_for_version(world, "original");
}

fn bare_module(world: &World) -> Host {
    let mut host = world.host();
    host.plugins.put("mirror.wasm", Module::script().bytes());
    start(world, &mut host);
    host
}

#[track_caller]
fn wait_for_version(world: &World, version: &str) {
    world.wait_for_field(CONFIG_MAP, "a", "/data/version", version);
}

/// Points a link somewhere else in one step.
fn relink(link: &Path, target: &str) {
    let staged = link.with_file_name("..data_tmp");
    symlink(target, &staged).unwrap();
    fs::rename(staged, link).unwrap();
}

#[test]
fn rename_over_the_old_file() {
    let world = World::new();
    let host = bare_module(&world);

    for version in ["v2", "v3"] {
        host.plugins.put("mirror.wasm", Module::script_version(version).bytes());
        wait_for_version(&world, version);
    }
}

#[test]
fn overwrite_in_place_that_keeps_the_size_and_the_time() {
    let world = World::new();
    let host = bare_module(&world);
    let path = host.plugins.path().join("mirror.wasm");
    let modified = path.metadata().unwrap().modified().unwrap();

    let mut file = fs::File::options().write(true).open(&path).unwrap();
    file.write_all(Module::script_version("v2").bytes()).unwrap();
    file.set_modified(modified).unwrap();
    drop(file);

    wait_for_version(&world, "v2");
}

#[test]
fn half_written_file_leaves_the_old_version_running_until_it_is_whole() {
    let world = World::new();
    let host = bare_module(&world);
    let next = Module::script_version("v2");
    let (head, tail) = next.bytes().split_at(next.bytes().len() / 2);

    let mut file = fs::File::create(host.plugins.path().join("mirror.wasm")).unwrap();
    host.causing(json!({"message": "plugin not loaded", "plugin": "mirror"}), || {
        file.write_all(head).unwrap()
    });
    world.patch(THING, "a", json!({"spec": {"size": "large"}}));
    world.wait_for_field(CONFIG_MAP, "a", "/data/size", "large");
    wait_for_version(&world, "original");

    file.write_all(tail).unwrap();
    drop(file);
    wait_for_version(&world, "v2");
}

#[test]
fn delete_and_write_again() {
    let world = World::new();
    let host = bare_module(&world);

    host.plugins.remove("mirror.wasm");
    fs::write(host.plugins.path().join("mirror.wasm"), Module::script_version("v2").bytes()).unwrap();

    wait_for_version(&world, "v2");
}

#[test]
fn symlink_swap_of_a_mounted_config_map() {
    let world = World::new();
    let mut host = world.host();
    let mount = host.plugins.path().to_owned();
    // As the kubelet does it: a new folder, one rename of `..data`, and the old folder goes.
    let publish = |folder: &str, module: &Module| {
        fs::create_dir(mount.join(folder)).unwrap();
        fs::write(mount.join(folder).join("mirror.wasm"), module.bytes()).unwrap();
        let old = fs::read_link(mount.join("..data"));
        relink(&mount.join("..data"), folder);
        if let Ok(old) = old {
            fs::remove_dir_all(mount.join(old)).unwrap();
        }
    };
    publish("..2031_01_01", &Module::script());
    symlink("..data/mirror.wasm", mount.join("mirror.wasm")).unwrap();
    start(&world, &mut host);

    for (folder, version) in [("..2031_01_02", "v2"), ("..2031_01_03", "v3")] {
        publish(folder, &Module::script_version(version));
        wait_for_version(&world, version);
    }
    assert!(host.logged(json!({"message": "plugin removed"})).is_empty());
}

#[test]
fn swap_of_a_link_to_the_whole_folder() {
    let world = World::new();
    let host = world.host();
    host.file("release-1/mirror.wasm", Module::script().bytes());
    let current = host.file("release-2/mirror.wasm", Module::script_version("v2").bytes());
    let current = current.parent().unwrap().with_file_name("current");
    relink(&current, "release-1");
    let mut host = host.without("--plugins").flag("--plugins", &current);
    start(&world, &mut host);

    relink(&current, "release-2");
    wait_for_version(&world, "v2");

    host.file("release-2/mirror.wasm", Module::script_version("v3").bytes());
    wait_for_version(&world, "v3");
}

#[test]
fn module_outside_the_folder_that_a_plugin_file_names() {
    let world = World::new();
    let mut host = world.host();
    let module = host.file("build/out.wasm", Module::script().bytes());
    host.plugins.put("mirror.yaml", plugin_file("mirror", json!({"module": {"file": module}})));
    start(&world, &mut host);

    host.file("build/out.wasm", Module::script_version("v2").bytes());

    wait_for_version(&world, "v2");
}

#[test]
fn folder_that_goes_missing_removes_no_plugin() {
    let world = World::new();
    let host = bare_module(&world);
    let aside = host.home().join("aside");

    host.causing(json!({"message": host.plugins.path()}), || {
        fs::rename(host.plugins.path(), &aside).unwrap()
    });
    world.patch(THING, "a", json!({"spec": {"size": "large"}}));
    world.wait_for_field(CONFIG_MAP, "a", "/data/size", "large");

    fs::write(aside.join("mirror.wasm"), Module::script_version("v2").bytes()).unwrap();
    fs::rename(aside, host.plugins.path()).unwrap();
    wait_for_version(&world, "v2");
}
