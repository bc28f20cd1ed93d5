//! The controllers that are compared: how each is built, started, asked for its progress and metered.

mod plugins;
mod programs;
mod running;
mod side;

use std::path::Path;

use anyhow::Result;
use tholepin_devkit::process::Scratch;

pub use self::{
    plugins::PluginFolder,
    programs::Programs,
    running::{Running, total, unused_port},
    side::{GROUP, Side, WORKERS, controller_name},
};

impl Programs {
    /// One process of `side` with an AppService controller for each of `groups`.
    pub fn start_app_services(
        &self,
        side: Side,
        kubeconfig: &Path,
        groups: &[String],
        flags: &[&str],
    ) -> Result<Running> {
        if side != Side::Tholepin {
            let (groups, workers) = (groups.join(","), WORKERS.to_string());
            return self.start_peer(
                side,
                kubeconfig,
                &[&["--groups", &groups, "--workers", &workers], flags].concat(),
            );
        }
        self.start_tholepin(kubeconfig, PluginFolder::app_services(groups)?, flags)
    }

    /// The daemon. All daemons of a run share their compiled modules, as restarts of one daemon do.
    pub fn start_tholepin(
        &self,
        kubeconfig: &Path,
        plugins: PluginFolder,
        flags: &[&str],
    ) -> Result<Running> {
        self.start_tholepin_on(kubeconfig, plugins, self.compiled_modules(), flags)
    }

    /// The daemon, with its compiled modules in the folder `compiled`.
    pub fn start_tholepin_on(
        &self,
        kubeconfig: &Path,
        plugins: PluginFolder,
        compiled: &Path,
        flags: &[&str],
    ) -> Result<Running> {
        let mut command = self.prepare(Side::Tholepin)?.command();
        command.args(["run", "--plugins"]).arg(plugins.path());
        command.arg("--state-dir").arg(programs::state_dir(plugins.scratch(), compiled)?);
        command.arg("--kubeconfig").arg(kubeconfig).args(flags);
        Running::start(Side::Tholepin, command, plugins.into_scratch())
    }

    /// A peer. `bench/README.md` lists their flags.
    pub fn start_peer(&self, side: Side, kubeconfig: &Path, flags: &[&str]) -> Result<Running> {
        let mut command = self.prepare(side)?.command();
        command.env("KUBECONFIG", kubeconfig).args(flags);
        Running::start(side, command, Scratch::new("tholepin-bench-")?)
    }
}
