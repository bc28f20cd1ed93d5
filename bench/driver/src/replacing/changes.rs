//! Changes of ConfigMaps and Secrets, each timed from its sending to the last write that passes it on.
//! What has arrived is checked afterwards, outside the measured time.

use std::{
    collections::{HashMap, HashSet},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::Timestamp;
use serde_json::{Value, json};
use tholepin_devkit::process::wait_until;

use super::{
    objects::{self, ANNOTATED, Place, Spread},
    processes::Processes,
};
use crate::cluster::{Audit, Cluster};

/// Longer than either side takes for one change, so that none waits for another.
pub const PACE: Duration = Duration::from_millis(100);

pub struct Changes<'a> {
    pub cluster: &'a Cluster,
    pub teams: usize,
}

impl Changes<'_> {
    /// Edits a ConfigMap or a Secret of each of `count` annotated workloads. After every other one, it
    /// edits one whose workload is not annotated. Returns the delays in milliseconds.
    pub fn reload(&self, processes: &mut Processes, count: usize) -> Result<Vec<f64>> {
        ensure!(count <= self.teams * ANNOTATED, "there are fewer than {count} annotated workloads");
        let mut audit = self.cluster.audit()?;
        let edit = |place: Place| {
            let (began, sent) = (Instant::now(), Timestamp::now());
            self.cluster.admin.patch(&place.path(), &json!({"data": place.data("REVISION", "2")}))?;
            thread::sleep(PACE.saturating_sub(began.elapsed()));
            anyhow::Ok(sent)
        };
        let (mut workloads, mut sent, mut bystanders) = (Vec::new(), Vec::new(), Vec::new());
        for n in 0..count {
            let (team, index, resource) = (n / ANNOTATED, n % ANNOTATED, ["configmaps", "secrets"][n % 2]);
            sent.push(edit(objects::settings(resource, team, index))?);
            workloads.push(objects::workload(team, index));
            if n % 2 == 0 {
                edit(objects::settings(resource, team, ANNOTATED + index))?;
                bystanders.push(objects::workload(team, ANNOTATED + index));
            }
        }
        let arrived = last_writes(processes, &mut audit, &workloads)?;

        for (places, is_due) in [(&workloads, true), (&bystanders, false)] {
            for place in places {
                let is_reloaded = self.read(place)?["spec"]["template"].to_string().contains("STAKATER_APP_");
                let fault = if is_due { "was written but not reloaded" } else { "was reloaded unasked" };
                ensure!(is_reloaded == is_due, "{} {fault}", place.path());
            }
        }
        Ok(sent.into_iter().zip(arrived).map(|(sent, arrived)| milliseconds(sent, arrived)).collect())
    }

    /// Gives a source new certificates. Returns the milliseconds until its last target was written.
    pub fn replace(&self, processes: &mut Processes, spread: Spread) -> Result<f64> {
        let (source, targets) = (spread.source(), spread.targets(self.teams));
        let certificates = objects::certificates(self.cluster)?;
        let (mut audit, sent) = (self.cluster.audit()?, Timestamp::now());
        self.cluster
            .admin
            .patch(&source.path(), &json!({"data": source.data(Spread::KEY, &certificates)}))?;
        let arrived = last_writes(processes, &mut audit, &targets)?;

        for target in &targets {
            let object = self.read(target)?;
            let mut text = object["data"][Spread::KEY].as_str().unwrap_or_default().to_owned();
            if target.resource == "secrets" {
                text = String::from_utf8(STANDARD.decode(text)?)?;
            }
            // A Bundle may order its certificates differently.
            let is_same = text.lines().collect::<HashSet<_>>() == certificates.lines().collect();
            ensure!(is_same, "{} lacks the certificates of {}", target.path(), source.path());
        }
        Ok(milliseconds(sent, arrived.into_iter().max().context("the source has no targets")?))
    }

    fn read(&self, place: &Place) -> Result<Value> {
        Ok(serde_json::from_str(&self.cluster.admin.get(&place.path())?)?)
    }
}

/// Waits until each of `places` has been written, and the processes have come to rest. Returns the time of
/// the last write to each, so that a write which only prepares another does not pass for the arrival.
pub fn last_writes(processes: &mut Processes, audit: &mut Audit, places: &[Place]) -> Result<Vec<Timestamp>> {
    let latest = |audit: &Audit| -> Option<Vec<Timestamp>> {
        let writes = audit.requests().filter(|request| request.wrote(&request.object.resource));
        let times: HashMap<_, _> = writes
            .map(|write| {
                ((&*write.object.resource, &write.object.namespace, &write.object.name), write.answered)
            })
            .collect();
        places
            .iter()
            .map(|place| times.get(&(place.resource, &place.namespace, &place.name)).copied())
            .collect()
    };
    let example = places.last().map(Place::path).unwrap_or_default();
    wait_until(
        &format!("writes to {} objects, such as {example}", places.len()),
        Duration::from_secs(300),
        || {
            processes.check()?;
            Ok(if audit.read()?.is_empty() { None } else { latest(audit) })
        },
    )?;
    processes.wait_until_quiet(audit)?;
    latest(audit).context("the audit log has lost a write")
}

fn milliseconds(sent: Timestamp, arrived: Timestamp) -> f64 {
    arrived.duration_since(sent).as_secs_f64() * 1e3
}
