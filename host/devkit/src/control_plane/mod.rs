//! A real, throwaway Kubernetes control plane on free loopback ports.
//!
//! There is no kubelet, so pods are stored but never run. When it is dropped, or its owner dies in
//! any way, its processes and its folder go. It can be shared between threads and kept in a static.

mod api;
mod binaries;
mod identity;

use std::{
    collections::HashMap,
    net::{Ipv4Addr, TcpStream},
    path::{Path, PathBuf},
    process::Command,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use rcgen::KeyPair;
use serde_json::json;

use self::identity::Ca;
pub use self::{
    api::Api,
    binaries::{etcdctl, kubectl},
    identity::{Credentials, KeyedCertificate, User},
};
use crate::{
    disk,
    process::{Process, Scratch, free_port, wait_until},
    progress,
    tools::{self, Tool},
};

const ADMIN: &str = "admin";
const CONTROLLER_MANAGER: &str = "system:kube-controller-manager";
/// Far more than a start takes: it only has to end a wait that is hopeless.
const START_LIMIT: Duration = Duration::from_secs(300);

#[derive(Clone, Debug)]
pub struct Options {
    /// The controllers of kube-controller-manager to run. With none, it is not started.
    pub controllers: Vec<String>,
    /// Log every request, except those of `admin` and of Kubernetes itself.
    pub audit: bool,
    /// Log each write as it arrives too. The line for its reply can come after others have seen its effect.
    pub audit_arrivals: bool,
    /// Those who get a bearer token. The API server reads tokens only as it starts, whereas a
    /// certificate can be made for anyone at any time.
    pub token_users: Vec<User>,
    /// More flags for kube-apiserver. They come last, so they win.
    pub apiserver_flags: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        let controllers = ["garbagecollector", "namespace", "serviceaccount", "deployment", "replicaset"];
        Self {
            controllers: controllers.map(String::from).into(),
            audit: false,
            audit_arrivals: false,
            token_users: Vec::new(),
            apiserver_flags: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Etcd,
    ApiServer,
    ControllerManager,
}

impl Part {
    pub fn program(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::ApiServer => "kube-apiserver",
            Self::ControllerManager => "kube-controller-manager",
        }
    }
}

pub struct ControlPlane {
    // Dropped in this order: the processes must go before their folder.
    running: Mutex<HashMap<Part, Process>>,
    scratch: Scratch,
    options: Options,
    ca: Ca,
    tokens: HashMap<String, String>,
    api: Api,
    port: u16,
    etcd_port: u16,
    etcd_peer_port: u16,
}

impl ControlPlane {
    /// Installs what is missing, and returns once the API server is ready.
    pub fn start(options: &Options) -> Result<Self> {
        let mut parts = vec![Part::Etcd, Part::ApiServer];
        parts.extend((!options.controllers.is_empty()).then_some(Part::ControllerManager));
        for part in &parts {
            binaries::find(part.program())?;
        }
        let _step = progress::step("Starting a local control plane");
        let mut attempts = 1;
        loop {
            let plane = Self::prepare(options)?;
            match parts.iter().try_for_each(|&part| plane.start_part(part)) {
                // Someone can take a port between our finding it free and the server binding it.
                Err(error) if attempts < 5 && format!("{error:#}").contains("address already in use") => {
                    attempts += 1
                }
                result => return result.map(|()| plane),
            }
        }
    }

    fn prepare(options: &Options) -> Result<Self> {
        let scratch = Scratch::new("tholepin-cluster-")?;
        let write = |name: &str, contents: &str| disk::write(&scratch.path().join(name), contents);
        let ca = Ca::new()?;
        let serving = ca.serving()?;
        let signer = KeyPair::generate()?;
        write("ca.crt", &ca.certificate)?;
        write("tls.crt", &serving.certificate)?;
        write("tls.key", &serving.key)?;
        write("service-account.key", &signer.serialize_pem())?;
        write("service-account.pub", &signer.public_key_pem())?;

        let (mut tokens, mut table) = (HashMap::new(), String::new());
        for user in [User::admin(ADMIN), User::admin(CONTROLLER_MANAGER)].iter().chain(&options.token_users) {
            let token = identity::new_token()?;
            table += &format!("{token},{0},{0},\"{1}\"\n", user.name, user.groups.join(","));
            tokens.insert(user.name.clone(), token);
        }
        write("tokens.csv", &table)?;
        let omitted = Vec::from_iter((!options.audit_arrivals).then_some("RequestReceived"));
        let policy = json!({
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "rules": [
                {"level": "None", "users": [ADMIN, CONTROLLER_MANAGER, "system:apiserver"]},
                {"level": "Metadata", "verbs": ["get", "list", "watch"], "omitStages": ["RequestReceived"]},
                {"level": "Metadata", "omitStages": omitted},
            ],
        });
        write("audit-policy.json", &policy.to_string())?;

        let port = free_port()?;
        let plane = Self {
            running: Mutex::default(),
            api: Api::new(format!("https://127.0.0.1:{port}"), &ca.certificate, &tokens[ADMIN])?,
            options: options.clone(),
            etcd_port: free_port()?,
            etcd_peer_port: free_port()?,
            scratch,
            ca,
            tokens,
            port,
        };
        for (user, file) in [(ADMIN, "kubeconfig"), (CONTROLLER_MANAGER, "controller-manager.kubeconfig")] {
            disk::write(&plane.dir().join(file), plane.kubeconfig_text(&plane.url(), &plane.token(user)?))?;
        }
        Ok(plane)
    }

    /// Its private folder, with each part's log as `PROGRAM.log`. Callers may keep their own files here.
    pub fn dir(&self) -> &Path {
        self.scratch.path()
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    pub fn etcd_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.etcd_port)
    }

    /// etcd's data. Stop etcd before copying or replacing it.
    pub fn etcd_dir(&self) -> PathBuf {
        self.dir().join("etcd")
    }

    /// One JSON event a line, if [`Options::audit`] is set.
    pub fn audit_log(&self) -> PathBuf {
        self.dir().join("audit.log")
    }

    pub fn api(&self) -> &Api {
        &self.api
    }

    /// A client that connects as `admin`, or as one of [`Options::token_users`], on new connections.
    pub fn api_as(&self, user: &str) -> Result<Api> {
        Api::new(self.url(), self.ca_certificate(), self.bearer_token(user)?)
    }

    /// The certificate, as PEM, of the CA that signs those of the server and of all clients.
    pub fn ca_certificate(&self) -> &str {
        &self.ca.certificate
    }

    /// A certificate for another loopback server, such as a proxy in front of this one.
    pub fn serving_certificate(&self) -> Result<KeyedCertificate> {
        self.ca.serving()
    }

    /// A client certificate for anyone, with up to two groups.
    pub fn certificate(&self, user: &User) -> Result<Credentials> {
        self.ca.client(user).map(Credentials::Certificate)
    }

    /// The token of `admin`, or of one of [`Options::token_users`].
    pub fn token(&self, user: &str) -> Result<Credentials> {
        Ok(Credentials::Token(self.bearer_token(user)?.clone()))
    }

    fn bearer_token(&self, user: &str) -> Result<&String> {
        self.tokens.get(user).with_context(|| format!("{user} has no token: add it to token_users"))
    }

    /// The kubeconfig of `admin`.
    pub fn admin_kubeconfig(&self) -> PathBuf {
        self.dir().join("kubeconfig")
    }

    /// Indented shell lines that make `kubectl` this one, talking to this control plane.
    pub fn shell_setup(&self, kubectl: &Tool) -> String {
        let quote = |path: &Path| format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"));
        let mut lines = format!("  export KUBECONFIG={}", quote(&self.admin_kubeconfig()));
        if tools::which("kubectl").is_none() {
            lines += &format!(
                "\n  export PATH={}:\"$PATH\"",
                quote(kubectl.path().parent().unwrap_or(kubectl.path()))
            );
        }
        lines
    }

    /// Writes a kubeconfig with these credentials.
    pub fn kubeconfig(&self, credentials: &Credentials) -> Result<PathBuf> {
        let text = self.kubeconfig_text(&self.url(), credentials);
        let path = self.dir().join(format!("{}.kubeconfig", disk::fingerprint([&text])));
        disk::write(&path, text)?;
        Ok(path)
    }

    /// A self-contained kubeconfig, as JSON, that reaches this control plane at `server`.
    pub fn kubeconfig_text(&self, server: &str, credentials: &Credentials) -> String {
        identity::kubeconfig(server, self.ca_certificate(), credentials)
    }

    /// Starts a part that is not running, on its old port and data, and waits until it is ready.
    pub fn start_part(&self, part: Part) -> Result<()> {
        let name = part.program();
        if self.running().contains_key(&part) {
            return Ok(());
        }
        let mut process = self.scratch.spawn(name, &mut self.command(part)?)?;
        wait_until(name, START_LIMIT, || match process.exit_status() {
            Some(status) => bail!("it ended with {status}"),
            None => Ok(self.is_ready(part).then_some(())),
        })
        .with_context(|| format!("{name} did not start. Its log ends:\n{}\n", self.scratch.log_tail(name)))?;
        self.running().insert(part, process);
        Ok(())
    }

    /// Ends a part in good order, and waits until it has gone.
    pub fn stop_part(&self, part: Part) {
        let process = self.running().remove(&part);
        if let Some(process) = process {
            process.stop(Duration::from_secs(10));
        }
    }

    /// Ends a part with SIGKILL, and waits until it has gone.
    pub fn kill_part(&self, part: Part) {
        self.running().remove(&part);
    }

    /// The process id of a part, if it has been started.
    pub fn process_id(&self, part: Part) -> Option<u32> {
        self.running().get(&part).map(Process::id)
    }

    /// Fails if a part has ended by itself.
    pub fn check(&self) -> Result<()> {
        for (part, process) in self.running().iter_mut() {
            if let Some(status) = process.exit_status() {
                let name = part.program();
                bail!("{name} ended with {status}. Its log ends:\n{}", self.scratch.log_tail(name));
            }
        }
        Ok(())
    }

    fn running(&self) -> MutexGuard<'_, HashMap<Part, Process>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_ready(&self, part: Part) -> bool {
        let answers =
            |path| matches!(self.api.send("GET", path, "application/json", String::new()), Ok((200, _)));
        match part {
            // An open port might be someone else's. etcd makes this folder only after it has bound its own.
            Part::Etcd => {
                self.etcd_dir().join("member").exists()
                    && TcpStream::connect((Ipv4Addr::LOCALHOST, self.etcd_port)).is_ok()
            }
            Part::ApiServer => answers("/readyz") && answers("/api/v1/namespaces/default"),
            // Nothing needs it at once: its controllers catch up.
            Part::ControllerManager => true,
        }
    }

    fn command(&self, part: Part) -> Result<Command> {
        let mut command = binaries::find(part.program())?.command();
        let etcd = self.etcd_url();
        let flags = match part {
            Part::Etcd => {
                // etcd refuses a flag that a variable also sets.
                command.env_clear().env("ETCD_UNSUPPORTED_ARCH", "arm64");
                let peer = format!("http://127.0.0.1:{}", self.etcd_peer_port);
                format!(
                    "--data-dir=etcd --unsafe-no-fsync --heartbeat-interval=20 --election-timeout=200
                     --listen-client-urls={etcd} --advertise-client-urls={etcd}
                     --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"
                )
            }
            // With no kubelet or ServiceAccount tokens to mount, that admission plugin only gets in the way.
            Part::ApiServer => format!(
                "--etcd-servers={etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={}
                 --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/16
                 --tls-cert-file=tls.crt --tls-private-key-file=tls.key
                 --client-ca-file=ca.crt --token-auth-file=tokens.csv --authorization-mode=RBAC
                 --service-account-key-file=service-account.pub --service-account-signing-key-file=service-account.key
                 --service-account-issuer=https://kubernetes.default.svc --allow-privileged
                 --enable-admission-plugins=OwnerReferencesPermissionEnforcement
                 --disable-admission-plugins=ServiceAccount --shutdown-watch-termination-grace-period=1s",
                self.port
            ),
            Part::ControllerManager => format!(
                "--kubeconfig=controller-manager.kubeconfig --leader-elect=false --secure-port=0
                 --kube-api-qps=200 --kube-api-burst=400 --controllers={}",
                self.options.controllers.join(",")
            ),
        };
        command.args(flags.split_whitespace());
        if part == Part::ApiServer {
            if self.options.audit {
                command.args(["--audit-policy-file=audit-policy.json", "--audit-log-path=audit.log"]);
                command.arg("--audit-log-maxsize=4000");
            }
            command.args(&self.options.apiserver_flags);
        }
        Ok(command)
    }
}
