//! `tholepin run`: the daemon's flags.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tholepin_daemon::allowed::{Allowed, Privilege};
use tholepin_daemon::log::LogFormat;
use tholepin_daemon::run::{ElectionOptions, Options, serve, stop_on_signal};
use tholepin_daemon::tenants::Bounds;
use tholepin_daemon::webhooks::WebhookOptions;
use tholepin_model::units::{Size, Span};
use tholepin_runtime::shared::RuntimeOptions;

use crate::shell::{ClusterOptions, block_on, check_labels, read_keys};

const LEASE_DURATION: Span = Span(Duration::from_secs(15));

#[derive(clap::Args)]
pub struct Args {
    /// The folder of modules (NAME.wasm) and Plugin files (NAME.yaml), reloaded as they change
    #[arg(long, value_name = "DIR", required_unless_present_any = ["cluster_plugins", "tenants"])]
    plugins: Option<PathBuf>,
    /// Run the cluster's Plugin objects
    #[arg(long)]
    cluster_plugins: bool,
    /// Which of the host's own resources cluster Plugins may use [default: nothing]
    #[arg(long, value_name = "WHAT", value_enum, value_delimiter = ',', requires = "cluster_plugins")]
    allow_host: Vec<Privilege>,
    /// Run the cluster's NamespacedPlugin objects, and trust no request for coming from loopback
    #[arg(long, requires = "tenant_registry")]
    tenants: bool,
    /// Where tenants' modules may come from, such as registry.example/{namespace}; repeat it for several
    #[arg(long, value_name = "PREFIX", requires = "tenants")]
    tenant_registry: Vec<String>,
    /// What their endpoints may be, such as https://*.{namespace}.svc; repeat it for several [default: none]
    #[arg(long, value_name = "PATTERN", requires = "tenants")]
    tenant_endpoint: Vec<String>,
    /// The most that their spec.limits may be, such as memory=64Mi,workers=2 [default: a Plugin's defaults]
    #[arg(long, value_name = "NAME=VALUE", value_delimiter = ',', requires = "tenants")]
    tenant_limits: Vec<String>,
    /// Run only modules that a cosign public key in this file has signed; repeat it for several
    #[arg(long, value_name = "FILE")]
    require_signed: Vec<PathBuf>,
    #[command(flatten)]
    cluster: ClusterOptions,
    /// Serve only this namespace; repeat it for several [default: all]
    #[arg(long, short, value_name = "NAME", value_delimiter = ',')]
    namespace: Vec<String>,
    /// Where compiled modules and last good versions are kept [default: below ~/.local/state/tholepin]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// Where to serve /healthz, /readyz and /metrics; port 0 picks a free one [default: 127.0.0.1:8080, or a free port if that is taken]
    #[arg(long, value_name = "ADDRESS")]
    metrics_addr: Option<String>,
    /// How log lines are written
    #[arg(long, value_name = "FORMAT", value_enum, default_value_t)]
    log_format: LogFormat,
    /// The memory of the lines that `tholepin logs` shows [default: 512Ki]
    #[arg(long, value_name = "SIZE")]
    log_buffer_size: Option<Size>,
    /// Act only while holding a Lease, and stand by otherwise
    #[arg(long)]
    leader_elect: bool,
    /// The Lease's namespace [default: the pod's, or the context's]
    #[arg(long, value_name = "NAME")]
    leader_elect_namespace: Option<String>,
    /// How long a standby waits for a leader that stops renewing its Lease, in whole seconds [default: 15s]
    #[arg(long, value_name = "DURATION")]
    leader_elect_lease_duration: Option<Span>,
    /// Run the plugins labelled tholepin.dev/shard=NAME, under a Lease of that shard's [default: the unlabelled ones]
    #[arg(long, value_name = "NAME")]
    shard: Option<String>,
    /// Serve the plugins' admission and conversion webhooks here, as in :9443 [default: none are served]
    #[arg(long, value_name = "ADDRESS")]
    webhook_addr: Option<String>,
    /// The Service in the host's namespace through which the API server calls; the default port is 443
    #[arg(long, value_name = "NAME[:PORT]", requires = "webhook_addr", conflicts_with = "webhook_url")]
    webhook_service: Option<String>,
    /// In place of a Service, the https:// URL at which it calls [default: the address, if that is one IP address]
    #[arg(long, value_name = "URL", requires = "webhook_addr")]
    webhook_url: Option<String>,
    /// The Secret that holds the certificates [default: the Lease's name and -webhooks, or else the state folder]
    #[arg(long, value_name = "NAME", requires = "webhook_addr")]
    webhook_secret: Option<String>,
    /// How long a certificate lasts; the CA lasts ten times as long [default: 8760h]
    #[arg(long, value_name = "DURATION", requires = "webhook_addr")]
    webhook_cert_validity: Option<Span>,
    /// Use tls.crt, tls.key and ca.crt from this folder, in place of the host's own certificates
    #[arg(long, value_name = "DIR", requires = "webhook_addr", conflicts_with_all = ["webhook_secret", "webhook_cert_validity"])]
    webhook_cert_dir: Option<PathBuf>,
    /// The most memory of all plugins' calls together, such as 1Gi [default: no limit]
    #[arg(long, value_name = "SIZE")]
    max_guest_memory: Option<Size>,
    /// The most memory of one kind's cache; past it, that kind's readers wait [default: no limit]
    #[arg(long, value_name = "SIZE")]
    max_cache_size: Option<Size>,
    /// The most memory of the flight recorder; 0 turns it off [default: 8Mi]
    #[arg(long, value_name = "SIZE")]
    recorder_size: Option<Size>,
    /// Also record the headers and bodies of HTTP replies, which may hold what no one has marked as secret
    #[arg(long)]
    record_http_bodies: bool,
}

impl Args {
    fn options(self) -> Result<Options> {
        if let Some(folder) = &self.plugins {
            let missing = || {
                format!(
                    "cannot read the plugins folder {} (--plugins takes a folder that exists)",
                    folder.display()
                )
            };
            std::fs::read_dir(folder).with_context(missing)?;
        }
        check_labels("--namespace", &self.namespace)?;
        check_labels("--leader-elect-namespace", &self.leader_elect_namespace)?;
        check_labels("--shard", &self.shard)?;
        let Span(lease_duration) = self.leader_elect_lease_duration.unwrap_or(LEASE_DURATION);
        let whole_seconds =
            lease_duration.subsec_nanos() == 0 && (1..=3600).contains(&lease_duration.as_secs());
        ensure!(whole_seconds, "--leader-elect-lease-duration takes whole seconds, from 1s to 1h");
        let election = ElectionOptions { namespace: self.leader_elect_namespace, lease_duration };
        let webhooks = self.webhook_addr.as_deref().map(WebhookOptions::at).map(|usual| WebhookOptions {
            service: self.webhook_service,
            url: self.webhook_url,
            secret: self.webhook_secret,
            validity: self.webhook_cert_validity.map_or(usual.validity, |span| span.0),
            cert_dir: self.webhook_cert_dir,
            ..usual
        });
        let bounds = || Bounds::new(self.tenant_registry, self.tenant_endpoint, &self.tenant_limits);
        let tenants = self.tenants.then(bounds).transpose()?;
        Ok(Options {
            required_keys: read_keys("--require-signed", &self.require_signed)?,
            log_buffer_size: self.log_buffer_size,
            connection: self.cluster.connection(),
            plugins: self.plugins,
            cluster_plugins: self.cluster_plugins,
            allowed: Allowed { privileges: self.allow_host, tenants },
            state_dir: self.state_dir,
            metrics_addr: self.metrics_addr,
            log_format: self.log_format,
            election: (self.leader_elect || self.shard.is_some()).then_some(election),
            shard: self.shard,
            webhooks,
            ungated: false,
            runtime: RuntimeOptions {
                namespaces: self.namespace,
                max_guest_memory: self.max_guest_memory,
                max_cache_size: self.max_cache_size,
                recorder_size: self.recorder_size,
                record_http_bodies: self.record_http_bodies,
                ..RuntimeOptions::default()
            },
        })
    }
}

/// Runs the daemon until SIGTERM or Ctrl-C.
pub fn run(args: Args) -> Result<()> {
    let options = args.options()?;
    block_on(async { serve(options, stop_on_signal()?).await })
}
