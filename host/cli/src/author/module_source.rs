//! A module that a command is given: a file, or a reference in a registry.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::Bytes;
use tholepin_daemon::registry::{self, Advice, Repository, Route, login};
use tholepin_daemon::signature::Keys;
use tholepin_devkit::{disk, progress};
use tholepin_sandbox::{Module, Sandbox};
use tholepin_tools::module_file;

/// How to reach a registry.
#[derive(clap::Args)]
pub struct RegistryOptions {
    /// The registry's CA certificate, or its self-signed certificate, as PEM
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Talk to the registry without TLS
    #[arg(long)]
    plain_http: bool,
}

impl RegistryOptions {
    /// A client for `reference`, with the login that `docker login` has stored.
    pub async fn repository(&self, reference: &str) -> Result<Repository> {
        let reference = registry::parse(reference.trim_start_matches("oci://"))?;
        let route = Route {
            logins: login::from_docker(&reference)?.into_iter().collect(),
            ca: self.ca_file.as_deref().map(disk::read_text).transpose()?,
            plain_http: self.plain_http,
            advice: Advice {
                login: "store one with `docker login` or `oras login`".into(),
                ca: "pass --ca-file with the registry's CA certificate",
                plain_http: "for a registry without TLS, pass --plain-http",
            },
        };
        Repository::new(reference, route).await
    }

    /// The reference by digest and the module, which one of `keys` must have signed.
    pub async fn pull(&self, reference: &str, keys: &Keys) -> Result<(String, Bytes)> {
        let _step = progress::step(format!("Pulling {reference}"));
        let pull = async { self.repository(reference).await?.pull(keys).await };
        pull.await.with_context(|| format!("cannot pull {reference}"))
    }
}

/// The last part of a reference's repository.
pub fn repository_name(reference: &str) -> &str {
    let named = reference.split('@').next().unwrap_or_default().rsplit('/').next().unwrap_or_default();
    named.split(':').next().unwrap_or_default()
}

#[derive(clap::Args)]
pub struct ModuleSource {
    /// The module's file, or its reference in a registry, such as registry.example/team/name:1.0
    #[arg(value_name = "MODULE")]
    pub place: PathBuf,
    #[command(flatten)]
    registry: RegistryOptions,
}

impl ModuleSource {
    /// A file of that name comes first, and a mistyped path must not be sent to a registry.
    fn reference(&self) -> Option<&str> {
        let text = self.place.to_str().filter(|_| !self.place.exists())?;
        let (registry, rest) = text.split_once('/')?;
        let is_host =
            (registry.contains(['.', ':']) && !registry.starts_with('.')) || registry == "localhost";
        (is_host && !rest.ends_with(".wasm")).then_some(text)
    }

    /// Its file, if it is one.
    pub fn file(&self) -> Option<&Path> {
        self.reference().is_none().then_some(&self.place)
    }

    /// The name that a plugin gets from it by default.
    pub fn stem(&self) -> String {
        let of_file = || self.place.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        self.reference().map_or_else(of_file, |reference| repository_name(reference).to_owned())
    }

    pub async fn bytes(&self) -> Result<Bytes> {
        match self.reference() {
            Some(reference) => Ok(self.registry.pull(reference, &Keys::default()).await?.1),
            None => module_file::read(&self.place).map(Bytes::from),
        }
    }

    pub async fn open(&self) -> Result<(Sandbox, Arc<Module>)> {
        module_file::load(self.bytes().await?.into(), &self.place).await
    }
}
