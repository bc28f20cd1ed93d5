//! Edits at a steady pace, each timed from its sending to the server's answer to the child's write.

use std::{
    collections::HashMap,
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use jiff::Timestamp;
use serde_json::json;
use tholepin_devkit::process::wait_until;

use super::App;
use crate::cluster::Cluster;

/// Longer than an edit and its two writes take, so that on a quiet cluster none waits for another.
pub const PACE: Duration = Duration::from_millis(25);
/// A prime, by which successive edits are spread over the whole backlog.
const STRIDE: usize = 7919;

pub struct Editor<'a> {
    cluster: &'a Cluster,
    apps: &'a [App],
    made: usize,
}

impl<'a> Editor<'a> {
    pub fn new(cluster: &'a Cluster, apps: &'a [App]) -> Self {
        Self { cluster, apps, made: 0 }
    }

    /// Changes the replicas of one AppService after another, each at most once, while `go_on` says
    /// so, given the number sent. `then` gets each edited object. Returns the delays in milliseconds.
    ///
    /// It does not wait for one child before the next edit, which would hide a stall in one sample.
    pub fn edit(
        &mut self,
        mut go_on: impl FnMut(usize) -> bool,
        then: impl Fn(&App, &str) -> Result<()>,
    ) -> Result<Vec<f64>> {
        let mut audit = self.cluster.audit()?;
        let mut sent = HashMap::new();
        while sent.len() < self.apps.len() && go_on(sent.len()) {
            let (app, began) = (&self.apps[self.made * STRIDE % self.apps.len()], Instant::now());
            let patch = json!({"spec": {"replicas": 2 + self.made / self.apps.len()}});
            self.made += 1;
            sent.insert(app.name.as_str(), Timestamp::now());
            then(app, &self.cluster.admin.patch(&app.path(), &patch)?)?;
            thread::sleep(PACE.saturating_sub(began.elapsed()));
        }

        let mut delays = Vec::new();
        wait_until("the edits to reach their Deployments", Duration::from_secs(300), || {
            for write in audit.read()?.iter().filter(|request| request.wrote("deployments")) {
                let name = write.object.name.as_str();
                if let Some(&at) = sent.get(name).filter(|&&at| at < write.answered) {
                    delays.push(write.answered.duration_since(at).as_secs_f64() * 1e3);
                    sent.remove(name);
                }
            }
            Ok(sent.is_empty().then_some(()))
        })?;
        Ok(delays)
    }
}
