//! One controller process. Dropping it kills it.

use std::{
    collections::BTreeSet,
    process::Command,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use tholepin_devkit::process::{Process, Scratch, free_port};
use ureq::Agent;

use super::side::Side;
use crate::meter::{self, Memory};

/// Far more than any row needs: it only ends a wait that is hopeless.
const PATIENCE: Duration = Duration::from_secs(600);
const POLL: Duration = Duration::from_millis(20);

pub struct Running {
    // Dropped in this order: the process must go before its folder.
    process: Process,
    scratch: Scratch,
    side: Side,
    address: String,
    agent: Agent,
    /// Just before the process was started.
    pub began: Instant,
}

impl Running {
    pub(super) fn start(side: Side, mut command: Command, scratch: Scratch) -> Result<Self> {
        let address = format!("127.0.0.1:{}", unused_port()?);
        let agent = Agent::config_builder().proxy(None).timeout_global(Some(PATIENCE)).build().new_agent();
        let began = Instant::now();
        let process = scratch.spawn(side.name(), command.args(["--metrics-addr", &address]))?;
        Ok(Self { process, scratch, side, address, agent, began })
    }

    pub fn process_id(&self) -> u32 {
        self.process.id()
    }

    pub fn cpu(&self) -> Result<Duration> {
        meter::cpu(self.process.id())
    }

    pub fn memory(&self) -> Result<Memory> {
        meter::memory(self.process.id())
    }

    pub fn forget_peak(&self) -> Result<()> {
        meter::forget_peak(self.process.id())
    }

    /// A page of its own server, or `None` while it does not listen or answers with an error.
    pub fn get(&self, path: &str) -> Option<String> {
        let mut response = self.agent.get(format!("http://{}{path}", self.address)).call().ok()?;
        response.body_mut().with_config().limit(u64::MAX).read_to_string().ok()
    }

    /// How many reconciles have ended, in all its controllers.
    pub fn reconciles(&self) -> u64 {
        let count = match self.side {
            Side::Tholepin => {
                self.get("/metrics").map(|page| total(&page, "controller_runtime_reconcile_total"))
            }
            _ => self.get("/reconciles").and_then(|page| page.trim().parse().ok()),
        };
        count.unwrap_or(0.0) as u64
    }

    /// Fails, with the end of its log, if it has ended.
    pub fn check(&mut self) -> Result<()> {
        match self.process.exit_status() {
            Some(status) => {
                bail!("{} ended with {status}. Its log ends:\n{}", self.side.name(), self.log_tail())
            }
            None => Ok(()),
        }
    }

    /// Polls until `done`, and returns the time since the process was started.
    pub fn wait_for(&mut self, what: &str, mut done: impl FnMut(&Self) -> Result<bool>) -> Result<Duration> {
        let asked = Instant::now();
        while !done(self).with_context(|| format!("{}: waiting for {what}", self.side.name()))? {
            self.check()?;
            if asked.elapsed() > PATIENCE {
                bail!("{}: gave up waiting for {what}. Its log ends:\n{}", self.side.name(), self.log_tail());
            }
            std::thread::sleep(POLL);
        }
        Ok(self.began.elapsed())
    }

    /// Until its caches have synced.
    pub fn wait_until_ready(&mut self) -> Result<Duration> {
        self.wait_for("its caches to sync", |running| Ok(running.get("/readyz").is_some()))
    }

    pub fn wait_for_reconciles(&mut self, count: usize) -> Result<Duration> {
        self.wait_for(&format!("{count} reconciles"), |running| Ok(running.reconciles() >= count as u64))
    }

    pub fn log_tail(&self) -> String {
        self.scratch.log_tail(self.side.name())
    }
}

/// A port that is free may still be meant for a process that has not yet bound it.
pub fn unused_port() -> Result<u16> {
    static GIVEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    loop {
        let port = free_port()?;
        if GIVEN.lock().unwrap_or_else(PoisonError::into_inner).insert(port) {
            return Ok(port);
        }
    }
}

/// The sum of all series of a metric on a Prometheus page.
pub fn total(page: &str, metric: &str) -> f64 {
    let series =
        page.lines().filter_map(|line| line.strip_prefix(metric)).filter(|rest| rest.starts_with(['{', ' ']));
    series.filter_map(|rest| rest.rsplit(' ').next()?.parse::<f64>().ok()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_metric_is_summed_over_its_own_series_only() {
        assert_eq!(total("# HELP a 9\na{x=\"1 2\"} 3\na 4\nab 50\n", "a"), 7.0);
    }
}
