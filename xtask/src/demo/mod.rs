//! `cargo xtask demo`: a tour of the example plugins, in which every claim is checked on the cluster.

mod stage;
mod tour;

use std::io::{IsTerminal, stdin, stdout};

use anyhow::Result;
use tholepin_devkit::control_plane::{self, ControlPlane};
use xtask::{neutron::Neutron, repository};

use self::stage::Stage;
use crate::host;

#[derive(clap::Args)]
pub struct Options {
    /// Exit after the tour, as it does without a terminal
    #[arg(long)]
    once: bool,
    /// Also show the plugins for OpenStack Neutron, which is installed and started for them
    #[arg(long)]
    all: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let stays = !options.once && stdin().is_terminal() && stdout().is_terminal();
    println!("Getting the daemon, a plugin and Kubernetes ready. The first time takes some minutes.");
    // The download needs no processor and the compiler no network, so they overlap. The other
    // plugins are built when their scene comes.
    let (daemon, kubernetes) = std::thread::scope(|scope| {
        let kubernetes = scope.spawn(control_plane::kubectl);
        (host::daemon(), kubernetes.join().expect("an install does not panic"))
    });
    let (daemon, _) = (daemon?, kubernetes?);
    repository::plugin("app-service")?;
    let plane = ControlPlane::start(&control_plane::Options::default())?;

    let mut stage = Stage::start(&daemon, plane, stays)?;
    tour::app_service(&mut stage)?;
    tour::replica_set(&mut stage)?;
    tour::secret_mirror(&mut stage)?;
    let neutron = options.all.then(Neutron::start).transpose()?;
    if let Some(neutron) = &neutron {
        tour::networks(&mut stage, neutron)?;
    }
    if stays {
        return stage.hand_over();
    }
    println!("\nEvery step of the tour happened.");
    Ok(())
}
