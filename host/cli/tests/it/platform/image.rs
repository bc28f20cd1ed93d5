//! The image, unpacked by umoci and run by bubblewrap as a container runtime would.

use std::path::Path;

use tholepin_devkit::process::Scratch;
use tholepin_devkit::tools;
use xtask::image;

use super::*;

#[test]
#[ignore = "long"]
fn image_reconciles_as_a_user_that_is_not_root_on_a_read_only_root() {
    let (world, scratch) = (World::new(), Scratch::new("tholepin-image-").unwrap());
    let path = |name: &str| scratch.path().join(name);
    let plugins = image::PLUGINS.map(Module::path_of);
    image::build(Path::new(env!("CARGO_BIN_EXE_tholepin")), &plugins, &path("image.tar")).unwrap();
    for folder in ["layout", "state", "tmp", "config"] {
        std::fs::create_dir(path(folder)).unwrap();
    }
    output_of(Command::new("tar").arg("-xf").arg(path("image.tar")).current_dir(path("layout")));
    let mut unpack = tools::debian("umoci", &["umoci"]).unwrap().command();
    unpack.args(["unpack", "--rootless", "--image", concat!("layout:", env!("CARGO_PKG_VERSION")), "bundle"]);
    output_of(unpack.current_dir(scratch.path()));
    let read = |file: PathBuf| serde_json::from_slice::<Value>(&std::fs::read(file).unwrap()).unwrap();
    let blob = |descriptor: &Value| {
        read(path("layout/blobs").join(descriptor["digest"].as_str().unwrap().replace(':', "/")))
    };
    let config = blob(&blob(&read(path("layout/index.json"))["manifests"][0])["config"])["config"].take();
    let (uid, gid) = config["User"].as_str().unwrap().split_once(':').unwrap();
    assert_eq!(uid, "65532");

    // A name in place of an address shows that the image can resolve one.
    let kubeconfig = world.kubeconfig().to_string().replace("127.0.0.1", "localhost");
    std::fs::write(path("config/kubeconfig"), kubeconfig).unwrap();
    std::fs::write(path("bundle/rootfs/etc/hosts"), "127.0.0.1 localhost\n").unwrap();
    std::fs::create_dir_all(path("config/plugins")).unwrap();
    std::fs::copy(Module::path_of("app-service"), path("config/plugins/app-service.wasm")).unwrap();
    std::fs::create_dir(path("bundle/rootfs/config")).unwrap();
    let mut run = tools::program("bwrap", "bubblewrap").unwrap().command();
    run.current_dir(scratch.path()).args([
        "--unshare-user",
        "--uid",
        uid,
        "--gid",
        gid,
        "--cap-drop",
        "ALL",
        "--clearenv",
        "--die-with-parent",
    ]);
    run.args([
        "--ro-bind",
        "bundle/rootfs",
        "/",
        "--ro-bind",
        "config",
        "/config",
        "--bind",
        "/proc",
        "/proc",
        "--dev",
        "/dev",
    ]);
    run.args([
        "--bind",
        "state",
        "/var/lib/tholepin",
        "--bind",
        "tmp",
        "/tmp",
        config["Entrypoint"][0].as_str().unwrap(),
    ]);
    run.args([
        "run",
        "--plugins=/config/plugins",
        "--kubeconfig=/config/kubeconfig",
        "--state-dir=/var/lib/tholepin",
    ]);
    let _host = scratch
        .spawn("host", run.args(["--metrics-addr=127.0.0.1:0", "--namespace", world.namespace()]))
        .unwrap();

    let log = || scratch.log_tail("host");
    eventually("the plugin", || log().contains("plugin running").then_some(()).ok_or_else(log));
    world.create(&app_service("shop", "shop", 2));

    world.wait_for_field(DEPLOYMENT, "shop", "/spec/replicas", 2);
    assert!(!log().contains("WARN") && !log().contains("ERROR"), "{}", log());
    assert!(path("state/plugins/app-service.json").exists());
    for name in image::PLUGINS {
        let place = format!("/usr/local/share/tholepin/plugins/{name}.wasm");
        assert_eq!(
            std::fs::read(path(&format!("bundle/rootfs{place}"))).unwrap(),
            std::fs::read(chart::in_image(&place)).unwrap()
        );
    }
}
