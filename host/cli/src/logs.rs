//! `tholepin logs`: one plugin's latest log lines, from its leader.

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result};
use tholepin_daemon::log::recent::Page;
use tholepin_daemon::log::{self, LogFormat};
use tholepin_model::text::printable;

use crate::leader_connection::{LeaderOptions, plugin_name};
use crate::shell::block_on;

const POLL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Args {
    /// The plugin
    plugin: String,
    /// Its namespace, if it is a NamespacedPlugin
    #[arg(long, short, value_name = "NAME")]
    namespace: Option<String>,
    /// Keep printing new lines
    #[arg(long, short)]
    follow: bool,
    /// Start with only this many of the latest lines [default: all that the host has kept]
    #[arg(long, value_name = "COUNT")]
    tail: Option<usize>,
    /// How the lines are printed
    #[arg(long, short, value_name = "FORMAT", value_enum, default_value_t)]
    output: LogFormat,
    #[command(flatten)]
    host: LeaderOptions,
}

pub fn run(args: Args) -> Result<()> {
    let name = plugin_name(&args.plugin, args.namespace.as_deref())?;
    block_on(async {
        let (leader, mut after, mut tail) = (args.host.leader(Some(&name)).await?, 0, args.tail);
        loop {
            let body = leader.get("/logs", &[("after", &after.to_string())]).await?;
            let Page { lines, last } =
                serde_json::from_slice(&body).context("the host's answer holds no log")?;
            for line in &lines[tail.take().map_or(0, |tail| lines.len().saturating_sub(tail))..] {
                let text = match args.output {
                    LogFormat::Text => log::as_text(line),
                    LogFormat::Json => format!("{}\n", printable(line)),
                };
                // A reader that has seen enough, such as `head`, is no error.
                if std::io::stdout().write_all(text.as_bytes()).is_err() {
                    return Ok(());
                }
            }
            if !args.follow {
                return Ok(());
            }
            after = last;
            tokio::time::sleep(POLL).await;
        }
    })
}
