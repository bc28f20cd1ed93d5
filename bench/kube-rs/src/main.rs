//! The AppService controller on kube-rs. `../README.md` describes its flags.

mod deployments;
mod progress;
mod reconciler;

use std::{error::Error, sync::Arc};

use kube::Client;
use lexopt::prelude::*;
use tokio::{net::TcpListener, task::JoinSet};

use crate::{deployments::Deployments, progress::Progress, reconciler::Reconciler};

struct Options {
    groups: Vec<String>,
    workers: u16,
    filtered: bool,
    metrics_addr: String,
}

fn options() -> Result<Options, lexopt::Error> {
    let mut options =
        Options { groups: Vec::new(), workers: 4, filtered: false, metrics_addr: "127.0.0.1:8080".into() };
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Long("groups") => {
                options.groups = parser.value()?.string()?.split(',').map(String::from).collect()
            }
            Long("workers") => options.workers = parser.value()?.parse()?,
            Long("filtered") => options.filtered = true,
            Long("metrics-addr") => options.metrics_addr = parser.value()?.string()?,
            _ => return Err(argument.unexpected()),
        }
    }
    match options.groups.len() {
        0 => Err("there is nothing to do: give --groups".into()),
        2.. if options.filtered => Err("--filtered takes exactly one group".into()),
        _ => Ok(options),
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let options = options()?;
    let client = Client::try_default().await?;
    let progress = Arc::new(Progress::new(options.groups.len() + 1));
    let label = options.filtered.then(|| reconciler::controller_name(&options.groups[0]));
    let (deployments, mut watch) = Deployments::new(client.clone(), label);

    let mut tasks = JoinSet::new();
    for group in &options.groups {
        let reconciler = Reconciler::new(client.clone(), group, options.filtered, deployments.clone());
        let changes = watch.subscribe(reconciler.api_version());
        tasks.spawn(reconciler.run(changes, options.workers, progress.clone()));
    }
    tasks.spawn(watch.run(progress.clone()));
    tasks.spawn(progress.serve(TcpListener::bind(&options.metrics_addr).await?));
    tasks.join_next().await.transpose()?;
    Err("a task that should run for ever has ended".into())
}
