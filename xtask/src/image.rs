//! Builds the OCI image with no container engine and no base image. Its one layer has the binary, the libraries that
//! this machine gives that, this machine's CA certificates and the replacements.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tholepin_devkit::{disk, process};

/// The plugins that the chart's `replacements` run.
pub const PLUGINS: [&str; 3] = ["reloader", "reflector", "trust-manager"];
const BINARY: &str = "/usr/local/bin/tholepin";
const CA_FILE: &str = "/etc/ssl/certs/ca-certificates.crt";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The shared libraries of `binary`, with its loader.
fn libraries(binary: &Path) -> Result<Vec<PathBuf>> {
    let listed = process::run(Command::new("ldd").arg(binary))?;
    Ok(listed.split_whitespace().filter(|word| word.starts_with('/')).map(PathBuf::from).collect())
}

fn fill_root(root: &Path, binary: &Path, plugins: &[PathBuf]) -> Result<()> {
    let put = |from: &Path, to: &Path, mode| {
        let to = root.join(to.strip_prefix("/")?);
        disk::create_dir(to.parent().unwrap_or(root))?;
        fs::copy(from, &to).with_context(|| format!("cannot copy {}", from.display()))?;
        anyhow::Ok(fs::set_permissions(to, fs::Permissions::from_mode(mode))?)
    };
    put(binary, Path::new(BINARY), 0o755)?;
    for library in libraries(binary)? {
        put(&library, &library, 0o755)?;
    }
    let ca_file = std::env::var_os("SSL_CERT_FILE").map_or(CA_FILE.into(), PathBuf::from);
    put(&ca_file, Path::new(CA_FILE), 0o644).context("set SSL_CERT_FILE to a file of CA certificates")?;
    for (name, module) in PLUGINS.iter().zip(plugins) {
        put(module, Path::new(&format!("/usr/local/share/tholepin/plugins/{name}.wasm")), 0o644)?;
    }
    disk::write(&root.join("etc/passwd"), "nonroot:x:65532:65532::/var/lib/tholepin:/sbin/nologin\n")?;
    disk::write(&root.join("etc/group"), "nonroot:x:65532:\n")?;
    disk::write(&root.join("etc/nsswitch.conf"), "hosts: files dns\n")?;
    // A runtime cannot make a mount point on a read-only root.
    ["dev", "proc", "tmp", "var/lib/tholepin"]
        .iter()
        .try_for_each(|folder| disk::create_dir(&root.join(folder)))
}

/// The same files always give the same bytes.
fn tar(folder: &Path, archive: &Path) -> Result<()> {
    let mut tar = Command::new("tar");
    tar.args([
        "--create",
        "--sort=name",
        "--mtime=@0",
        "--owner=0",
        "--group=0",
        "--numeric-owner",
        "--mode=u+rw,go=rX",
    ]);
    process::run(tar.arg("--file").arg(archive).arg("--directory").arg(folder).arg(".")).map(drop)
}

fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// Stores a blob in `layout`, and gives its descriptor.
fn store(layout: &Path, of_type: &str, bytes: &[u8]) -> Result<Value> {
    let digest = digest(bytes);
    disk::write(&layout.join("blobs").join(digest.replace(':', "/")), bytes)?;
    Ok(
        json!({"mediaType": format!("application/vnd.oci.image.{of_type}"), "digest": digest, "size": bytes.len()}),
    )
}

/// Writes an OCI archive with `binary` and the modules of [`PLUGINS`], and gives its manifest's digest.
pub fn build(binary: &Path, plugins: &[PathBuf], archive: &Path) -> Result<String> {
    let scratch = tempfile::tempdir()?;
    let [root, layer, layout] = ["root", "layer.tar", "layout"].map(|name| scratch.path().join(name));
    fill_root(&root, binary, plugins)?;
    tar(&root, &layer)?;
    let unpacked = digest(&disk::read(&layer)?);
    process::run(Command::new("gzip").arg("--no-name").arg(&layer))?;
    let layer = store(&layout, "layer.v1.tar+gzip", &disk::read(&layer.with_added_extension("gz"))?)?;

    let config = json!({
        "os": "linux",
        "architecture": if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" },
        "config": {
            "User": "65532:65532",
            "Entrypoint": [BINARY],
            "Env": ["PATH=/usr/local/bin"],
            "ExposedPorts": {"8080/tcp": {}},
            "Labels": {"org.opencontainers.image.title": "tholepin", "org.opencontainers.image.version": VERSION},
        },
        "rootfs": {"type": "layers", "diff_ids": [unpacked]},
    });
    let config = store(&layout, "config.v1+json", config.to_string().as_bytes())?;
    let manifest = json!({
        "schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json", "config": config, "layers": [layer],
    });
    let mut manifest = store(&layout, "manifest.v1+json", manifest.to_string().as_bytes())?;
    manifest["annotations"] = json!({"org.opencontainers.image.ref.name": VERSION});
    disk::write(
        &layout.join("index.json"),
        json!({"schemaVersion": 2, "manifests": [manifest]}).to_string(),
    )?;
    disk::write(&layout.join("oci-layout"), json!({"imageLayoutVersion": "1.0.0"}).to_string())?;
    disk::create_dir(archive.parent().unwrap_or(archive))?;
    tar(&layout, archive)?;
    Ok(manifest["digest"].as_str().unwrap_or_default().to_owned())
}
