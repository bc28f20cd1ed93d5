//! One side's process, serving the webhooks and registered with the API server.

use anyhow::Result;
use serde_json::json;
use tholepin_devkit::disk;
use xtask::repository;

use super::{endpoint::Endpoint, registration};
use crate::{
    bench::Bench,
    cluster::Cluster,
    sides::{PluginFolder, Running, Side, total, unused_port},
};

/// The sides that have the webhooks.
pub const SIDES: [Side; 2] = [Side::Tholepin, Side::ControllerRuntime];

pub struct Server {
    pub running: Running,
    pub mutating: Endpoint,
    pub validating: Endpoint,
    pub conversion: Endpoint,
}

impl Server {
    /// The same process runs an AppService controller for each of `groups`. This returns once it is ready
    /// and registered, which the API server takes a moment more to notice.
    pub fn start(bench: &Bench, cluster: &Cluster, side: Side, groups: &[String]) -> Result<Self> {
        let address = format!("127.0.0.1:{}", unused_port()?);
        let (origin, flags) = (format!("https://{address}"), ["--webhook-addr", &address]);
        let mut running = if side == Side::Tholepin {
            let folder = PluginFolder::app_services(groups)?;
            // The peer has only the webhooks, so the plugin's controller must not work either.
            folder.add("cron-job", &repository::plugin("cron-job")?, json!({"suspend": true}))?;
            bench.programs.start_tholepin(&cluster.kubeconfig, folder, &flags)?
        } else {
            let (folder, serving) =
                (cluster.dir().join("webhook-certificate"), cluster.serving_certificate()?);
            disk::create_dir(&folder)?;
            disk::write(&folder.join("tls.crt"), serving.certificate)?;
            disk::write(&folder.join("tls.key"), serving.key)?;
            registration::register_peer(cluster, side, &origin)?;
            let folder = folder.to_string_lossy();
            let flags = [flags, ["--webhook-cert-dir", &folder]].concat();
            bench.programs.start_app_services(side, &cluster.kubeconfig, groups, &flags)?
        };
        running.wait_until_ready()?;
        let mut configs = None;
        running.wait_for("its webhooks to be registered", |_| {
            configs = registration::client_configs(cluster, side, &origin);
            Ok(configs.is_some())
        })?;
        let [mutating, validating, conversion] = configs.unwrap_or_default().each_ref().map(Endpoint::new);
        Ok(Self { running, mutating: mutating?, validating: validating?, conversion: conversion? })
    }

    /// How many requests its webhooks have answered.
    pub fn requests(&self) -> f64 {
        let page = self.running.get("/metrics").unwrap_or_default();
        total(&page, "controller_runtime_webhook_requests_total")
    }
}
