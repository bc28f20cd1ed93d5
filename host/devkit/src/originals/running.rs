//! An original's process, connected to the local control plane.

use std::{
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use ureq::Agent;

use super::{
    bundles,
    program::{LISTEN_ADDRESS, Original},
};
use crate::{
    control_plane::ControlPlane,
    disk,
    process::{Process, Scratch, free_port, wait_until},
};

/// Far more than a start takes: it only has to end a wait that is hopeless.
const START_LIMIT: Duration = Duration::from_secs(300);

/// Dropping it kills the process.
pub struct Running {
    // Dropped in this order: the process must go before its folder.
    process: Process,
    scratch: Scratch,
    original: Original,
    metrics_port: u16,
    readiness_port: u16,
    webhook_port: u16,
    /// Just before the process was started.
    pub began: Instant,
}

impl Original {
    /// Builds the program if need be, and starts it without leader election. This returns once it
    /// would notice a change. `flags` are its own, and come last. trust-manager needs its CRD first.
    pub fn start(self, plane: &ControlPlane, kubeconfig: &Path, flags: &[&str]) -> Result<Running> {
        let mut attempts = 1;
        loop {
            let mut running = Running::spawn(self, plane, kubeconfig, flags)?;
            let ready = wait_until(self.name(), START_LIMIT, || {
                running.check()?;
                Ok(running.is_ready().then_some(()))
            });
            match ready {
                // Someone can take a port between our finding it free and the program binding it.
                Err(_) if attempts < 5 && running.log().contains("address already in use") => attempts += 1,
                result => return result.map(|()| running),
            }
        }
    }
}

impl Running {
    fn spawn(original: Original, plane: &ControlPlane, kubeconfig: &Path, flags: &[&str]) -> Result<Self> {
        let scratch = Scratch::new("tholepin-original-")?;
        let (metrics_port, readiness_port, webhook_port) = (free_port()?, free_port()?, free_port()?);
        let mut command = Command::new(original.binary()?);
        // Given a kubeconfig that is missing, client-go would look for another cluster in the environment.
        let kubeconfig =
            kubeconfig.canonicalize().with_context(|| format!("cannot read {}", kubeconfig.display()))?;
        command.env_clear().env("HOME", scratch.path()).env("KUBECONFIG", kubeconfig);
        match original {
            Original::Reloader => command.env(LISTEN_ADDRESS, format!("127.0.0.1:{metrics_port}")),
            Original::TrustManager => {
                let serving = plane.serving_certificate()?;
                disk::write(&scratch.path().join("tls/tls.crt"), serving.certificate)?;
                disk::write(&scratch.path().join("tls/tls.key"), serving.key)?;
                command
                    .args([
                        "--leader-elect=false",
                        "--webhook-host=127.0.0.1",
                        "--webhook-certificate-dir=tls",
                    ])
                    .arg(format!("--webhook-port={webhook_port}"))
                    .arg(format!("--metrics-port={metrics_port}"))
                    .arg(format!("--readiness-probe-port={readiness_port}"))
            }
        };
        let began = Instant::now();
        let process = scratch.spawn(original.name(), command.args(flags))?;
        Ok(Self { process, scratch, original, metrics_port, readiness_port, webhook_port, began })
    }

    fn is_ready(&self) -> bool {
        match self.original {
            // Reloader misses a change made before its first list, and has no probe for that. Each of
            // its controllers starts one worker once its cache has synced.
            Original::Reloader => {
                get(self.metrics_port, "/debug/pprof/goroutine?debug=2").is_some_and(|page| {
                    page.matches("(*Controller).runWorker(").count()
                        == self.log().matches("created controller for").count()
                })
            }
            Original::TrustManager => {
                get(self.readiness_port, "/readyz").is_some() && self.log().contains("Starting workers")
            }
        }
    }

    /// Registers trust-manager's webhook as its chart does, and waits until the API server calls it.
    pub fn register_webhook(&self, plane: &ControlPlane) -> Result<()> {
        bundles::register_webhook(plane, self.webhook_port)
    }

    pub fn process_id(&self) -> u32 {
        self.process.id()
    }

    /// Its Prometheus page.
    pub fn metrics(&self) -> Result<String> {
        get(self.metrics_port, "/metrics")
            .with_context(|| format!("{} serves no metrics", self.original.name()))
    }

    /// All that it has printed.
    pub fn log(&self) -> String {
        disk::read_text(&self.scratch.log(self.original.name())).unwrap_or_default()
    }

    /// Fails, with the end of its log, if it has ended.
    pub fn check(&mut self) -> Result<()> {
        let name = self.original.name();
        match self.process.exit_status() {
            Some(status) => {
                bail!("{name} ended with {status}. Its log ends:\n{}", self.scratch.log_tail(name))
            }
            None => Ok(()),
        }
    }
}

fn get(port: u16, path: &str) -> Option<String> {
    let agent = Agent::config_builder().proxy(None).timeout_global(Some(START_LIMIT)).build().new_agent();
    agent.get(format!("http://127.0.0.1:{port}{path}")).call().ok()?.body_mut().read_to_string().ok()
}
