//! `tholepin uninstall`: retires a plugin without its clean-up. It shows what that means and asks
//! first. The only object that it deletes is the `Plugin`, and it can be run again after a failure.

use std::collections::BTreeMap;
use std::io::Write as _;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use tholepin_cluster::{Cluster, Mode};
use tholepin_model::object::{Key, Object, Resource};
use tholepin_model::plan::{Operation, PatchType, Propagation, Write};
use tholepin_model::text::printable;
use tholepin_model::{names, spec};

use super::block_on;
use super::run::ClusterOptions;
use crate::plugin::cluster;

const MANAGER: &str = "tholepin-uninstall";
/// How long a host is given to confirm that the plugin is suspended. There may be none left.
const SUSPENSION: Duration = Duration::from_secs(20);
const AT_ONCE: usize = 8;
const CONFLICTS: usize = 10;
/// How many objects are shown by name.
const SHOWN: usize = 50;

#[derive(clap::Args)]
pub struct Args {
    /// The plugin: a cluster Plugin, or one whose file has been taken out of a host's folder
    name: String,
    /// Go ahead without asking
    #[arg(long, short)]
    yes: bool,
    /// Only show what would happen
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
    #[command(flatten)]
    cluster: ClusterOptions,
}

type Held = (Arc<Resource>, Arc<Object>);

/// What a plugin has left in the cluster.
#[derive(Default)]
struct Traces {
    /// The objects that carry one of its finalizers.
    held: Vec<Held>,
    /// By kind, how many other objects it has made or set fields of.
    written: BTreeMap<String, usize>,
    /// What could not be searched.
    unsearched: Vec<String>,
}

struct Retirement {
    cluster: Cluster,
    name: String,
    finalizers: [String; 2],
}

impl Retirement {
    async fn plugin(&self) -> Result<Option<Arc<Object>>> {
        match self.cluster.get(&cluster::resource(), &Key::new(None, &self.name)).await {
            // The cluster does not have the kind.
            Err(error) if error.code() == Some(404) => Ok(None),
            other => other.context("cannot read its Plugin"),
        }
    }

    /// Every kind is searched, since an earlier version may have reconciled others than the last.
    async fn search(&self, resources: &[Arc<Resource>]) -> Traces {
        let (mut traces, manager) = (Traces::default(), names::manager(&self.name));
        let as_guest = format!("{manager}/");
        for resource in resources {
            let note = |object: Object| {
                if self.finalizers.iter().any(|finalizer| object.has_finalizer(finalizer)) {
                    traces.held.push((resource.clone(), Arc::new(object)));
                } else if object.managers().iter().any(|m| m.name == manager || m.name.starts_with(&as_guest))
                {
                    *traces.written.entry(resource.kind.to_string()).or_default() += 1;
                }
            };
            match self.cluster.survey(resource, None, note).await {
                Err(error) if error.code() != Some(404) => traces.unsearched.push(resource.kind.to_string()),
                _ => {}
            }
        }
        traces
    }

    /// Takes these finalizers off `object`, whatever else changes meanwhile.
    async fn release(&self, (resource, mut object): Held, finalizers: &[String]) -> Result<()> {
        let what = format!("cannot remove the finalizer of {} {}", resource.kind, object.key());
        for _ in 0..CONFLICTS {
            let Some(write) = Write::finalizers(&resource, &object, MANAGER, None, finalizers) else {
                return Ok(());
            };
            match self.cluster.write(&write, Some(&object), Mode::Real).await {
                Err(error) if matches!(error.code(), Some(404 | 409)) => {}
                other => return other.map(drop).context(what),
            }
            let Some(now) = self.cluster.get(&resource, object.key()).await? else { return Ok(()) };
            object = now;
        }
        bail!("{what}: it keeps changing")
    }

    async fn release_all(&self, held: Vec<Held>) -> Result<()> {
        stream::iter(held)
            .map(Ok)
            .try_for_each_concurrent(AT_ONCE, |held| self.release(held, &self.finalizers))
            .await
    }

    async fn change(&self, operation: Operation) -> Result<()> {
        let write = Write::at(&cluster::resource(), &Key::new(None, &self.name), MANAGER, operation);
        match self.cluster.write(&write, None, Mode::Real).await {
            Err(error) if error.code() != Some(404) => Err(error).with_context(|| format!("cannot {write}")),
            _ => Ok(()),
        }
    }

    /// A plugin that still ran would put its finalizers back.
    async fn suspend(&self) -> Result<()> {
        self.change(Operation::Patch(PatchType::Merge, json!({"spec": {"suspend": true}}))).await?;
        let confirmed = async {
            while self.plugin().await?.is_some_and(|plugin| !cluster::is_heeded(&plugin)) {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            Ok(())
        };
        tokio::time::timeout(SUSPENSION, confirmed).await.unwrap_or_else(|_| {
            eprintln!("warning: no host has confirmed the suspension, so none is taken to run it");
            Ok(())
        })
    }

    /// Gives the number of objects that it released. `resources` are the kinds that can hold any.
    async fn carry_out(&self, has_plugin: bool, resources: &[Arc<Resource>]) -> Result<usize> {
        if has_plugin {
            self.suspend().await?;
        }
        // A reconcile that was under way can add one more. Only a plugin that runs keeps adding them.
        let (mut rounds, mut released) = (0..3, 0);
        loop {
            let Traces { held, unsearched, .. } = self.search(resources).await;
            ensure!(unsearched.is_empty(), "cannot list {} across the cluster", unsearched.join(", "));
            if held.is_empty() {
                break;
            }
            let running =
                "its finalizers come back, so a host still runs it: take it out of that host's folder first";
            rounds.next().context(running)?;
            released += held.len();
            self.release_all(held).await?;
        }
        if has_plugin {
            // In this order, since a host puts its finalizer back on a Plugin that is not being deleted.
            self.change(Operation::Delete(Propagation::Background)).await?;
            if let Some(plugin) = self.plugin().await? {
                self.release((cluster::resource(), plugin), &[names::PLUGIN_FINALIZER.to_owned()]).await?;
            }
        }
        Ok(released)
    }
}

fn preview(name: &str, has_plugin: bool, traces: &Traces) -> String {
    let mut lines = vec![match has_plugin {
        true => format!("The Plugin {name} will be suspended and deleted."),
        false => {
            format!("There is no Plugin {name}. If it is in a host's folder, take it out of there first.")
        }
    }];
    if !traces.held.is_empty() {
        lines.push(
            "These objects will lose its finalizer. Its clean-up will never run for them, so what it".into(),
        );
        lines.push("made for them outside the cluster or in other namespaces will outlive them:".into());
    }
    lines.extend(traces.held.iter().take(SHOWN).map(|(resource, object)| {
        let fate = if object.is_deleting() { " (is being deleted, and will no longer wait)" } else { "" };
        format!("  {} {}{fate}", resource.kind, printable(&object.key().to_string()))
    }));
    lines.extend(traces.held.len().checked_sub(SHOWN + 1).map(|more| format!("  and {} more", more + 1)));
    if !traces.written.is_empty() {
        lines.push("It has made or changed these other objects, which stay as they are:".into());
    }
    lines.extend(traces.written.iter().map(|(kind, count)| format!("  {count} {kind}")));
    if !traces.unsearched.is_empty() {
        lines.push(format!("These could not be searched: {}.", traces.unsearched.join(", ")));
    }
    lines.join("\n")
}

fn confirm() -> Result<()> {
    eprint!("Uninstall it? [y/N] ");
    let (_, mut answer) = (std::io::stderr().flush(), String::new());
    if std::io::stdin().read_line(&mut answer)? == 0 {
        eprintln!();
    }
    let agreed = ["y", "yes"].contains(&answer.trim().to_lowercase().as_str());
    agreed.then_some(()).ok_or_else(|| anyhow!("nothing was changed: answer y, or pass --yes"))
}

pub fn run(args: Args) -> Result<()> {
    let name = args.name.as_str();
    spec::check_name(name).map_err(anyhow::Error::msg)?;
    block_on(async {
        let finalizers = [names::finalizer(name), names::children_finalizer(name)];
        let retirement = Retirement { cluster: args.cluster.connect().await?, name: name.into(), finalizers };
        let plugin = retirement.plugin().await?;
        let (resources, silent) = retirement.cluster.all_resources().await?;
        // Events are many, and only a record.
        let mut resources: Vec<_> =
            resources.into_iter().filter(|r| r.kind.kind != "Event").map(Arc::new).collect();
        let mut traces = retirement.search(&resources).await;
        traces.unsearched.extend(silent);
        println!("{}", preview(name, plugin.is_some(), &traces));
        if plugin.is_none() && traces.held.is_empty() {
            ensure!(
                traces.unsearched.is_empty(),
                "no finalizer of {name} was found in what could be searched"
            );
            println!("No object carries its finalizer, so there is nothing to do.");
            return Ok(());
        }
        if args.dry_run {
            return Ok(());
        }
        if !args.yes {
            confirm()?;
        }
        let reconciled = plugin.as_deref().map(cluster::reconciled_kinds).unwrap_or_default();
        resources.retain(|resource| {
            reconciled.iter().any(|kind| kind.same_objects(&resource.kind))
                || traces.held.iter().any(|(held, _)| held == resource)
        });
        let released = retirement.carry_out(plugin.is_some(), &resources).await?;
        println!("Uninstalled {name}. Finalizers removed from objects: {released}.");
        Ok(())
    })
}
