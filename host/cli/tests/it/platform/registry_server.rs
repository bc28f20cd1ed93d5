//! Debian's `docker-registry` on loopback.

use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use tholepin_devkit::process::{Process, Scratch, free_port};
use tholepin_devkit::tools;

use super::*;

pub const PASSWORD: &str = "correct-horse";
/// The user `team`, with [`PASSWORD`] under bcrypt.
const HTPASSWD: &str = "team:$2b$04$nuFS71dgCSUHvXVTK2MXjOg0asc0PT9/Rn/MgSWPLY9uX9cllHTvG\n";

pub struct Registry {
    process: Option<Process>,
    scratch: Scratch,
    /// Its host and port.
    pub address: String,
    /// With TLS, which the control plane's CA vouches for, and a password.
    secure: bool,
}

impl Registry {
    pub fn start(world: &World, secure: bool) -> Self {
        let scratch = Scratch::new("tholepin-registry-").unwrap();
        let mut registry = Registry { process: None, scratch, address: String::new(), secure };
        let serving = world.plane().serving_certificate().unwrap();
        registry.write("ca.crt", world.plane().ca_certificate());
        let tls = json!({"certificate": registry.write("tls.crt", serving.certificate), "key": registry.write("tls.key", serving.key)});
        let program = tools::debian("docker-registry", &["docker-registry"]).unwrap();
        // Someone can take a port between our finding it free and the registry binding it.
        while registry.process.as_mut().is_none_or(|process| process.exit_status().is_some()) {
            let log = registry.scratch.log_tail("registry");
            assert!(registry.process.is_none() || log.contains("already in use"), "{log}");
            registry.address = format!("127.0.0.1:{}", free_port().unwrap());
            let storage = json!({"filesystem": {"rootdirectory": registry.scratch.path().join("data")}});
            let mut config =
                json!({"version": "0.1", "storage": storage, "http": {"addr": registry.address}});
            if secure {
                config["http"]["tls"] = tls.clone();
                config["auth"] =
                    json!({"htpasswd": {"realm": "test", "path": registry.write("htpasswd", HTPASSWD)}});
            }
            let config = registry.write("registry.json", config.to_string());
            let mut process =
                registry.scratch.spawn("registry", program.command().arg("serve").arg(config)).unwrap();
            eventually("the registry", || {
                process.exit_status().is_some() || TcpStream::connect(&registry.address).is_ok()
            });
            registry.process = Some(process);
        }
        registry.log_in(PASSWORD);
        registry
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.scratch.path().join(name);
        std::fs::write(&path, content).unwrap();
        path
    }

    fn docker_config(&self, password: &str) -> String {
        json!({"auths": {&self.address: {"auth": BASE64_STANDARD.encode(format!("team:{password}"))}}})
            .to_string()
    }

    /// Stores the login that commands use, as `docker login` does.
    pub fn log_in(&self, password: &str) {
        self.write("config.json", self.docker_config(password));
    }

    pub fn pull_secret(&self, name: &str, password: &str) -> Value {
        let data = json!({".dockerconfigjson": self.docker_config(password)});
        SECRET.object(name, json!({"type": "kubernetes.io/dockerconfigjson", "stringData": data}))
    }

    /// `tag` may also be a whole `REPOSITORY:TAG`.
    pub fn reference(&self, tag: &str) -> String {
        let repository = if tag.contains(':') { "" } else { "team/plugin:" };
        format!("{}/{repository}{tag}", self.address)
    }

    /// `command`, in the registry's folder and with the flags that reach it.
    pub fn reaching(&self, mut command: Command) -> Command {
        command.current_dir(self.scratch.path()).env("DOCKER_CONFIG", self.scratch.path());
        command.args(if self.secure { ["--ca-file=ca.crt"] } else { ["--plain-http"] });
        command
    }

    pub fn push_command(&self, module: &Module, tag: &str) -> Command {
        let mut command = tholepin();
        command.arg("push").arg(self.write("module.wasm", module.bytes())).arg(self.reference(tag));
        self.reaching(command)
    }

    /// Gives the reference by digest.
    #[track_caller]
    pub fn push(&self, module: &Module, tag: &str) -> String {
        output_of(&mut self.push_command(module, tag)).trim().to_owned()
    }

    #[track_caller]
    pub fn oras(&self, arguments: &[&str]) -> String {
        let mut command = tools::program("oras", "oras").unwrap().command();
        command.args(arguments);
        output_of(&mut self.reaching(command))
    }

    /// Runs cosign in the registry's folder.
    #[track_caller]
    pub fn cosign(&self, arguments: &[&str]) {
        let mut command = tools::program("cosign", "cosign").unwrap().command();
        command.args(arguments).current_dir(self.scratch.path()).env("COSIGN_PASSWORD", "");
        command.env("HOME", self.scratch.path()).env("DOCKER_CONFIG", self.scratch.path());
        output_of(&mut command);
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.scratch.path().join(name)).unwrap()
    }

    /// Changes one byte of a stored blob, as a failing disk would.
    pub fn damage(&self, digest: &str) {
        let hash = digest.trim_start_matches("sha256:");
        let blob = format!("data/docker/registry/v2/blobs/sha256/{}/{hash}/data", &hash[..2]);
        let mut bytes = self.read(&blob);
        *bytes.last_mut().unwrap() ^= 1;
        self.write(&blob, bytes);
    }

    /// How often a blob has been downloaded.
    pub fn downloads(&self, digest: &str) -> usize {
        let log = std::fs::read_to_string(self.scratch.log("registry")).unwrap();
        log.matches(&format!("\"GET /v2/team/plugin/blobs/{digest} ")).count()
    }

    pub fn stop(&mut self) {
        self.process = None;
    }
}
