//! `tholepin status`: what a host runs, its queues and its failing objects.

use anyhow::{Context, Result};
use serde_json::json;
use tholepin_daemon::server::report::{PluginReport, Report};
use tholepin_model::text::printable;
use tholepin_model::yaml;

use super::leader_connection::LeaderOptions;
use crate::shell::Format;
use crate::shell::{block_on, print};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    host: LeaderOptions,
    /// Print for programs
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

pub fn run(args: Args) -> Result<()> {
    let body = block_on(args.host.get("/status"))?;
    let report: Report =
        serde_json::from_slice(&body).context("what answers there is not a Tholepin host")?;
    print(&match args.output {
        Some(Format::Json) => format!("{:#}\n", json!(report)),
        Some(Format::Yaml) => yaml::document(&json!(report)),
        None => for_people(&report),
    })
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
    let digest = plugin
        .digest
        .as_deref()
        .map(|digest| digest.trim_start_matches("sha256:").chars().take(12).collect());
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

fn for_people(report: &Report) -> String {
    let header = ["PLUGIN", "STATE", "DIGEST", "KINDS", "QUEUED", "ACTIVE", "FAILING"];
    let mut text = table(header, report.plugins.iter().map(row));
    if report.detailed {
        text.extend(report.plugins.iter().map(details));
    } else {
        text += "\nMessages are served on loopback only: leave out --addr, or use kubectl port-forward.\n";
    }
    if !report.leading {
        text += "\nThis host is a standby, and reconciles nothing.\n";
    }
    text
}
