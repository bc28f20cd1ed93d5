//! `tholepin uninstall`: retires a plugin without its clean-up. It shows what that means and asks
//! first.

use anyhow::{Result, ensure};
use tholepin_daemon::uninstall::{Converted, Leftovers, Uninstaller};
use tholepin_model::spec;
use tholepin_model::text::printable;

use crate::shell::{ClusterOptions, block_on, confirm};

/// How many objects are shown by name.
const SHOWN: usize = 50;

#[derive(clap::Args)]
pub struct Args {
    /// The plugin: a cluster Plugin, the NAMESPACE.NAME of a NamespacedPlugin, or one whose file has been taken out of a host's folder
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

fn preview(name: &str, leftovers: &Leftovers) -> String {
    let mut lines = vec![match leftovers.plugin.is_some() {
        true => format!("The Plugin {name} will be suspended and deleted."),
        false => {
            format!("There is no Plugin {name}. If it is in a host's folder, take it out of there first.")
        }
    }];
    if !leftovers.held.is_empty() {
        lines.push(
            "These objects will lose its finalizer. Its clean-up will never run for them, so what it".into(),
        );
        lines.push("made for them outside the cluster or in other namespaces will outlive them:".into());
    }
    lines.extend(leftovers.held.iter().take(SHOWN).map(|(resource, object)| {
        let fate = if object.is_deleting() { " (is being deleted, and will no longer wait)" } else { "" };
        format!("  {} {}{fate}", resource.kind, printable(&object.key().to_string()))
    }));
    lines.extend(leftovers.held.len().checked_sub(SHOWN + 1).map(|more| format!("  and {} more", more + 1)));
    for (resource, configuration) in &leftovers.configurations {
        lines.push(format!("The {} {} will be deleted.", resource.kind, configuration.key()));
    }
    lines.extend(leftovers.converted.iter().map(|Converted { crd, is_needed }| match is_needed {
        true => format!(
            "The CRD {} still needs its conversion. Without the plugin, its objects cannot be read at every\n\
             version, and their namespaces cannot be deleted: delete the CRD, or leave it one version and run this again.",
            crd.key()
        ),
        false => format!("The CRD {} has one version in use, and will no longer call it for conversions.", crd.key()),
    }));
    if !leftovers.written.is_empty() {
        lines.push("It has made or changed these other objects, which stay as they are:".into());
    }
    lines.extend(leftovers.written.iter().map(|(kind, count)| format!("  {count} {kind}")));
    if !leftovers.unsearched.is_empty() {
        lines.push(format!("These could not be searched: {}.", leftovers.unsearched.join(", ")));
    }
    lines.join("\n")
}

pub fn run(args: Args) -> Result<()> {
    let name = args.name.as_str();
    spec::check_running_name(name).map_err(anyhow::Error::msg)?;
    block_on(async {
        let uninstaller = Uninstaller::new(args.cluster.connect().await?, name);
        let leftovers = uninstaller.leftovers().await?;
        println!("{}", preview(name, &leftovers));
        let has_webhooks =
            !leftovers.configurations.is_empty() || leftovers.converted.iter().any(|crd| !crd.is_needed);
        if leftovers.plugin.is_none() && leftovers.held.is_empty() && !has_webhooks {
            ensure!(
                leftovers.unsearched.is_empty(),
                "no finalizer of {name} was found in what could be searched"
            );
            println!("No object carries its finalizer, so there is nothing to do.");
            return Ok(());
        }
        if args.dry_run {
            return Ok(());
        }
        if !args.yes {
            confirm("Uninstall it?")?;
        }
        let released = uninstaller.uninstall(leftovers).await?;
        println!("Uninstalled {name}. Finalizers removed from objects: {released}.");
        Ok(())
    })
}
