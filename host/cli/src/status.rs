//! `tholepin status`: what a host runs, its queues and its failing objects, and the plugins that no host runs.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tholepin_cluster::Cluster;
use tholepin_daemon::server::report::{PluginReport, Report};
use tholepin_daemon::sources::cluster::{self, Claim};
use tholepin_model::object::{Key, Query};
use tholepin_model::text::printable;
use tholepin_model::yaml;

use crate::leader_connection::{LeaderOptions, lease, plugin_name};
use crate::shell::{Format, block_on, print};

#[derive(clap::Args)]
pub struct Args {
    /// Show only this plugin, with its history
    plugin: Option<String>,
    /// Show the NamespacedPlugins of this namespace, or the one that is named
    #[arg(long, short, value_name = "NAME")]
    namespace: Option<String>,
    #[command(flatten)]
    host: LeaderOptions,
    /// Print for programs
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

/// Whether the Lease was renewed within twice its duration, which allows for a clock that is a little off.
fn is_held(lease: &Value) -> bool {
    let renewed = lease["spec"]["renewTime"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
    let duration = SignedDuration::from_secs(
        lease["spec"]["leaseDurationSeconds"].as_i64().unwrap_or(0).saturating_mul(2),
    );
    lease["spec"]["holderIdentity"].as_str().is_some_and(|holder| !holder.is_empty())
        && renewed.is_some_and(|renewed| Timestamp::now().duration_since(renewed) < duration)
}

/// The name of each plugin object that the user may list, and why no host runs it if none does.
async fn objects(cluster: &Cluster, namespace: Option<&str>) -> Result<Vec<(String, Option<String>)>> {
    let query = Query { namespace: namespace.map(str::to_owned), ..Query::default() };
    let all = match namespace {
        Some(_) => cluster.list(&cluster::resource(true), &query).await?,
        None => {
            let list = async |namespaced| {
                cluster.list(&cluster::resource(namespaced), &query).await.unwrap_or_default()
            };
            [list(false).await, list(true).await].concat()
        }
    };
    let (mut held, mut found) = (HashMap::new(), Vec::new());
    for object in all {
        let is_hosted = match cluster::claim(&object) {
            None => false,
            Some(Claim { lease: None, .. }) => true,
            Some(Claim { lease: Some(named), .. }) => {
                let key = Key::new(Some(&named.namespace), &named.name);
                if !held.contains_key(&key) {
                    held.insert(
                        key.clone(),
                        lease(cluster, &key).await.map_or(true, |it| it.as_ref().is_some_and(is_held)),
                    );
                }
                held[&key]
            }
        };
        found.push((cluster::plugin_name(object.key()), (!is_hosted).then(|| cluster::no_host(&object))));
    }
    Ok(found)
}

impl Args {
    async fn ask(&self, plugin: Option<&str>) -> Result<Report> {
        let body = self.host.leader(plugin).await?.get("/status", &[]).await?;
        let mut report: Report =
            serde_json::from_slice(&body).context("what answers there is not a Tholepin host")?;
        report.plugins.retain(|it| plugin.is_none_or(|name| it.name == name));
        Ok(report)
    }

    /// What the hosts say, as far as they answer, and the plugins that have no host.
    async fn report(&self, report: &mut Report) -> Result<()> {
        let plugin =
            self.plugin.as_deref().map(|name| plugin_name(name, self.namespace.as_deref())).transpose()?;
        let is_listing = self.namespace.is_some() && plugin.is_none();
        let mut objects = Vec::new();
        if self.host.address().is_none() || is_listing {
            let listed =
                async { self::objects(&self.host.cluster.connect().await?, self.namespace.as_deref()).await };
            objects = listed.await.or_else(|error| if is_listing { Err(error) } else { Ok(Vec::new()) })?;
        }
        objects.retain(|(name, _)| plugin.as_ref().is_none_or(|wanted| wanted == name));
        let mut asked = if is_listing { Vec::new() } else { vec![plugin.clone()] };
        for (name, no_host) in objects {
            match no_host {
                None => asked.extend(is_listing.then_some(Some(name))),
                message => {
                    asked.retain(|asked| asked.as_ref() != Some(&name));
                    report.plugins.push(PluginReport {
                        name,
                        state: cluster::NO_HOST.into(),
                        message,
                        ..PluginReport::default()
                    });
                }
            }
        }
        for name in asked {
            let mut answer = self.ask(name.as_deref()).await?;
            report.plugins.retain(|known| answer.plugins.iter().all(|it| it.name != known.name));
            answer.plugins.append(&mut report.plugins);
            answer.plugins.sort_by(|a, b| a.name.cmp(&b.name));
            *report = answer;
        }
        ensure!(
            plugin.is_none() || !report.plugins.is_empty(),
            "the host has no plugin {}",
            plugin.unwrap_or_default()
        );
        Ok(())
    }
}

pub fn run(args: Args) -> Result<()> {
    let mut report =
        Report { version: String::new(), leading: true, shard: None, detailed: true, plugins: Vec::new() };
    let result = block_on(args.report(&mut report));
    if result.is_ok() || !report.plugins.is_empty() {
        print(&match args.output {
            Some(Format::Json) => format!("{:#}\n", json!(report)),
            Some(Format::Yaml) => yaml::document(&json!(report)),
            None => for_people(&report, args.plugin.is_some()),
        })?;
    }
    result
}

fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows = [header.map(str::to_owned)].into_iter().chain(rows);
    let rows: Vec<_> = rows.map(|row| row.map(|cell| printable(&cell).into_owned())).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        format!("{}\n", cells.join("   ").trim_end())
    };
    rows.iter().map(line).collect()
}

fn row(plugin: &PluginReport) -> [String; 7] {
    let module = plugin.reference.as_ref().or(plugin.digest.as_ref());
    let digest = module.and_then(|module| Some(module.rsplit_once(':')?.1.chars().take(12).collect()));
    [
        plugin.name.clone(),
        plugin.state.clone(),
        digest.unwrap_or_else(|| "-".to_owned()),
        match plugin.kinds.len() {
            0 => "-".to_owned(),
            1..=5 => plugin.kinds.join(","),
            many => format!("{many} kinds"),
        },
        plugin.queued.to_string(),
        plugin.active.to_string(),
        plugin.failing.to_string(),
    ]
}

fn details(plugin: &PluginReport) -> String {
    let failures = plugin.failures.iter().map(|failure| {
        format!("{}: {}: {} (attempt {})", failure.object, failure.reason, failure.message, failure.attempts)
    });
    let unnamed = plugin.failing.saturating_sub(plugin.failures.len());
    let more = (unnamed > 0).then(|| format!("and {unnamed} more"));
    let lines = plugin.message.iter().chain(&plugin.warnings).cloned().chain(failures).chain(more);
    let lines: String = lines.map(|line| format!("  {}\n", printable(&line))).collect();
    if lines.is_empty() { lines } else { format!("\n{}:\n{lines}", printable(&plugin.name)) }
}

fn for_people(report: &Report, with_history: bool) -> String {
    let header = ["PLUGIN", "STATE", "DIGEST", "KINDS", "QUEUED", "ACTIVE", "FAILING"];
    let mut text = table(header, report.plugins.iter().map(row));
    if report.detailed {
        text.extend(report.plugins.iter().map(details));
    } else {
        text += "\nMessages are not served to the network: leave out --addr, or use kubectl port-forward.\n";
    }
    for plugin in report.plugins.iter().filter(|plugin| with_history && !plugin.history.is_empty()) {
        let rows = plugin.history.iter().map(|version| [version.since.clone(), version.module.clone()]);
        text += &format!("\n{}", table(["SINCE", "MODULE"], rows));
    }
    if !report.leading {
        text += "\nThis host is a standby, and reconciles nothing.\n";
    }
    text
}
