//! `tholepin rollback`: returns a plugin to its version before. It shows what that would delete, and asks first.

use std::time::Duration;

use anyhow::{Context, Result};
use http::Method;
use serde_json::json;
use tholepin_cluster::Mode;
use tholepin_daemon::server::{Rollback, Way};
use tholepin_daemon::sources::cluster;
use tholepin_model::plan::{Operation, PatchType, Write};
use tholepin_model::text::printable;

use crate::leader_connection::{LeaderOptions, plugin_name};
use crate::peer::PATIENCE;
use crate::shell::{block_on, confirm, print};

/// The host may have to pull and compile the module, and calls it about every object.
const PREVIEW: Duration = Duration::from_secs(900);

#[derive(clap::Args)]
pub struct Args {
    /// The plugin
    plugin: String,
    /// Its namespace, if it is a NamespacedPlugin
    #[arg(long, short, value_name = "NAME")]
    namespace: Option<String>,
    /// Go ahead without asking
    #[arg(long, short)]
    yes: bool,
    /// Only show what would happen
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
    #[command(flatten)]
    host: LeaderOptions,
}

fn preview(name: &str, rollback: &Rollback) -> String {
    let Rollback { module, deletes, deleted, changes, .. } = rollback;
    let mut lines = vec![format!("{name} will return to its version with {module}.")];
    lines.push(match (rollback.is_running, deletes) {
        (true, _) => "The specified version has not taken over, so that one is running.".into(),
        (_, 0) => format!("It would make or change {changes} objects, and delete nothing."),
        _ => format!("It would make or change {changes} objects, and delete these:"),
    });
    lines.extend(deleted.iter().map(|what| format!("  {what}")));
    lines.extend((*deletes > deleted.len()).then(|| format!("  and {} more", deletes - deleted.len())));
    lines.extend(rollback.warnings.iter().map(|warning| format!("Warning: {warning}.")));
    lines.push(match rollback.way {
        Way::Spec { .. } => {
            "Its spec will be replaced. If a GitOps tool applies that, revert it there too.".into()
        }
        Way::SetAside(_) => {
            "Its Plugin stays as it is. The host sets that version aside until you specify another.".into()
        }
    });
    lines.iter().map(|line| format!("{}\n", printable(line))).collect()
}

pub fn run(args: Args) -> Result<()> {
    let name = plugin_name(&args.plugin, args.namespace.as_deref())?;
    block_on(async {
        let leader = args.host.leader(Some(&name)).await?;
        let body = leader.send(Method::GET, "/rollback", &[], PREVIEW).await?;
        let rollback: Rollback =
            serde_json::from_slice(&body).context("the host's answer holds no rollback")?;
        print(&preview(&name, &rollback))?;
        if args.dry_run {
            return Ok(());
        }
        if !args.yes {
            confirm("Roll it back?")?;
        }
        match rollback.way {
            Way::SetAside(version) => {
                drop(leader.send(Method::POST, "/rollback", &[("version", &version)], PATIENCE).await?)
            }
            Way::Spec { spec, generation } => {
                let (resource, key) = cluster::object_of(&name);
                let patch = json!([
                    {"op": "test", "path": "/metadata/generation", "value": generation},
                    {"op": "replace", "path": "/spec", "value": spec},
                ]);
                let write =
                    Write::at(&resource, &key, "tholepin-rollback", Operation::Patch(PatchType::Json, patch));
                let written = args.host.cluster.connect().await?.write(&write, None, Mode::Real).await;
                written.with_context(|| {
                    format!("cannot change the {} {key}, which may have been edited meanwhile", resource.kind)
                })?;
            }
        }
        print(&format!("The rollback has begun. `tholepin status {name}` shows it.\n"))
    })
}
