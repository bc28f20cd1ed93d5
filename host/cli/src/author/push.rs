//! `tholepin push`: publishes a module to an OCI registry, and prints its reference by digest.

use std::path::PathBuf;

use anyhow::{Context, Result};
use tholepin_daemon::registry::{self, Advice, Repository, Route, login};
use tholepin_devkit::{disk, progress};
use tholepin_tools::module_file;

use crate::shell::block_on;

#[derive(clap::Args)]
pub struct Args {
    /// The module's file
    module: PathBuf,
    /// Where to put it, such as registry.example/team/name:1.0
    reference: String,
    /// The registry's CA certificate, or its self-signed certificate, as PEM
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Talk to the registry without TLS
    #[arg(long)]
    plain_http: bool,
}

pub fn run(args: Args) -> Result<()> {
    let reference = registry::parse(&args.reference).with_context(|| args.reference.clone())?;
    let route = Route {
        logins: login::from_docker(&reference)?.into_iter().collect(),
        ca: args.ca_file.as_deref().map(disk::read_text).transpose()?,
        plain_http: args.plain_http,
        advice: Advice {
            login: "store one with `docker login` or `oras login`".into(),
            ca: "pass --ca-file with the registry's CA certificate",
            plain_http: "for a registry without TLS, pass --plain-http",
        },
    };
    let pinned = block_on(async {
        // What no host could load is refused here, and not at each of them.
        module_file::open(&args.module).await?;
        let (module, name) = (disk::read(&args.module)?, args.module.file_name().unwrap_or_default());
        let _step = progress::step(format!("Pushing {}", args.reference));
        let push = async {
            Repository::new(reference, route).await?.push(module.into(), &name.to_string_lossy()).await
        };
        push.await.with_context(|| format!("cannot push to {}", args.reference))
    })?;
    println!("{pinned}");
    Ok(())
}
