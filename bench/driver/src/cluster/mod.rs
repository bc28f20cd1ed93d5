//! A real API server and etcd, which can be put back to a saved state.

mod audit;
mod client;

use std::{
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use tholepin_devkit::{
    control_plane::{ControlPlane, KeyedCertificate, Options, Part, User},
    disk,
    process::{run, wait_until},
};

pub use self::{audit::Audit, client::Client};
use crate::{bench::Bench, meter};

/// The user that every side is. Only its requests reach the audit log.
const CONTROLLER: &str = "controller";

pub struct Cluster {
    plane: ControlPlane,
    /// For a side.
    pub kubeconfig: PathBuf,
    /// For the floor, as a side.
    pub controller: Client,
    /// For the driver's own requests.
    pub admin: Client,
}

impl Cluster {
    /// Without a controller manager, so that nothing but the measured side reacts to a write.
    pub fn start(bench: &Bench) -> Result<Self> {
        Self::start_with(bench, &[])
    }

    pub fn start_with(bench: &Bench, apiserver_flags: &[&str]) -> Result<Self> {
        let plane = ControlPlane::start(&Options {
            controllers: Vec::new(),
            audit: true,
            audit_arrivals: false,
            token_users: vec![User::admin(CONTROLLER)],
            apiserver_flags: apiserver_flags.iter().map(|&flag| flag.into()).collect(),
        })?;
        let version = plane.api().get("/version")?.unwrap_or_default();
        bench.programs.set_version("kube-apiserver", version["gitVersion"].as_str().unwrap_or("unknown"));
        Ok(Self {
            kubeconfig: plane.kubeconfig(&plane.token(CONTROLLER)?)?,
            controller: Client::new(&plane, CONTROLLER)?,
            admin: Client::new(&plane, "admin")?,
            plane,
        })
    }

    pub fn plane(&self) -> &ControlPlane {
        &self.plane
    }

    /// A folder that lasts as long as the cluster.
    pub fn dir(&self) -> &Path {
        self.plane.dir()
    }

    /// As PEM.
    pub fn ca_certificate(&self) -> &str {
        self.plane.ca_certificate()
    }

    /// A new certificate from that CA, for a server on loopback.
    pub fn serving_certificate(&self) -> Result<KeyedCertificate> {
        self.plane.serving_certificate()
    }

    /// The sides' requests from now on.
    pub fn audit(&self) -> Result<Audit> {
        Audit::follow(&self.plane.audit_log())
    }

    pub fn cpu(&self, part: Part) -> Result<Duration> {
        meter::cpu(self.plane.process_id(part).with_context(|| format!("{} has stopped", part.program()))?)
    }

    /// Keeps a copy of all that is stored, and stays down until it is restored.
    pub fn save(&self) -> Result<()> {
        self.plane.kill_part(Part::ApiServer);
        self.plane.stop_part(Part::Etcd);
        Ok(std::fs::rename(self.plane.etcd_dir(), self.saved())?)
    }

    /// Starts both servers afresh on the saved copy, so that no side inherits what another left.
    pub fn restore(&mut self) -> Result<()> {
        self.plane.kill_part(Part::ApiServer);
        self.plane.kill_part(Part::Etcd);
        disk::remove_dir(&self.plane.etcd_dir())?;
        run(Command::new("cp").arg("-a").arg(self.saved()).arg(self.plane.etcd_dir()))?;
        self.plane.start_part(Part::Etcd)?;
        self.plane.start_part(Part::ApiServer)?;
        self.controller = Client::new(&self.plane, CONTROLLER)?;
        self.admin = Client::new(&self.plane, "admin")?;
        Ok(())
    }

    /// Until the server has a collection in its watch cache, which it fills on first use and
    /// answers 429 meanwhile.
    pub fn wait_until_cached(&self, collection: &str) -> Result<()> {
        let nothing = format!("{collection}?resourceVersion=0&fieldSelector=metadata.name%3Dnone");
        wait_until(collection, Duration::from_secs(120), || Ok(self.admin.get(&nothing).ok().map(drop)))
    }

    /// Lets the API server finish what it does by itself after a start or a new CRD.
    pub fn wait_until_idle(&self) -> Result<()> {
        const WINDOW: Duration = Duration::from_millis(300);
        let began = Instant::now();
        loop {
            let before = self.cpu(Part::ApiServer)?;
            thread::sleep(WINDOW);
            if self.cpu(Part::ApiServer)? - before <= WINDOW / 10 || began.elapsed() > Duration::from_secs(20)
            {
                return Ok(());
            }
        }
    }

    fn saved(&self) -> PathBuf {
        self.plane.dir().join("saved-etcd")
    }
}
