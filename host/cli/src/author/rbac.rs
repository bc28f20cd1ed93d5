//! `tholepin rbac`: prints a plugin's ServiceAccount and least RBAC permissions, ready for `kubectl apply`.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use serde_json::json;
use tholepin_model::crd::Crd;
use tholepin_model::spec::{self, CrdPolicy, Named, Spec};
use tholepin_model::{names, tenant, yaml};
use tholepin_runtime::evaluate::describe;
use tholepin_tools::plugin_file::{explain, plugin_from};
use tholepin_tools::roles::{self, Needs};

use super::module_source::ModuleSource;
use crate::leader_connection::HOST_NAMESPACE;
use crate::shell::{ClusterOptions, Format, block_on, print};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    module: ModuleSource,
    /// Its Plugin or NamespacedPlugin file, which gives the name, ServiceAccount, namespaces and Secrets; or only its config
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The plugin's name [default: the Plugin's, or the module's]
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
    /// The plugin's ServiceAccount [default: the Plugin's, or tholepin-system/NAME]
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = account)]
    service_account: Option<Named>,
    /// Confine it to this namespace; repeat it for several [default: the Plugin's, or all]
    #[arg(long, short, value_name = "NAME", value_delimiter = ',')]
    namespace: Vec<String>,
    /// The ServiceAccount that the host runs as
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = account, default_value = "tholepin-system/tholepin")]
    host_account: Named,
    /// Let a plugin that is confined to namespaces install and update its CRDs, which every namespace shares
    #[arg(long)]
    write_crds: bool,
    /// How to print them
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
    // It is asked only about custom kinds that the module does not bring, and about patterns.
    #[command(flatten)]
    cluster: ClusterOptions,
}

fn account(text: &str) -> Result<Named, &'static str> {
    let parts = text.split_once('/').filter(|(a, b)| names::is_dns_label(a) && names::is_dns_subdomain(b));
    let (namespace, name) = parts.ok_or("write it as NAMESPACE/NAME, in lower case")?;
    Ok(Named { namespace: namespace.into(), name: name.into() })
}

impl Args {
    /// The plugin's name and spec: the file's, with the flags on top.
    fn plugin(&self) -> Result<(String, Spec)> {
        let (named, mut spec) = match &self.config {
            Some(path) => plugin_from(path, self.namespace.first().map(String::as_str))
                .with_context(|| path.display().to_string())?,
            None => (None, Spec::default()),
        };
        let stem = || self.module.stem().replace('_', "-");
        let name = self.name.clone().or(named).unwrap_or_else(stem);
        spec::check_running_name(&name).map_err(|cause| anyhow!("{cause}, and give it with --name"))?;
        spec.service_account = self.service_account.clone().or(spec.service_account);
        if !self.namespace.is_empty() {
            spec.namespaces = Some(self.namespace.clone());
        }
        spec.check().map_err(anyhow::Error::msg)?;
        if let Some((namespace, _)) = names::tenant_of(&name) {
            tenant::check(namespace, &spec).map_err(anyhow::Error::msg)?;
        }
        Ok((name, spec))
    }

    /// Those of `crds` that the plugin may write. A CRD reaches beyond the namespaces of a confined plugin.
    fn writable<'a>(&self, crds: &'a [Crd], spec: &Spec) -> &'a [Crd] {
        if self.write_crds || spec.namespaces.is_none() {
            return crds;
        }
        for name in crds.iter().filter(|crd| crd.is_converted()).map(Crd::name) {
            eprintln!(
                "warning: the plugin is confined to namespaces, but converts {name} in all of them, and may patch that CRD"
            );
        }
        if spec.crds == CrdPolicy::Skip || crds.is_empty() {
            return crds;
        }
        eprintln!(
            "note: the plugin is confined to namespaces, so it may not write its CRDs ({}): install them with `tholepin inspect {} --crds | kubectl apply -f -`, or pass --write-crds",
            crds.iter().map(Crd::name).collect::<Vec<_>>().join(", "),
            self.module.place.display()
        );
        &[]
    }
}

pub fn run(args: Args) -> Result<()> {
    let (name, mut spec) = args.plugin()?;
    let by_default = || {
        eprintln!("note: give the Plugin `serviceAccount: {{namespace: {HOST_NAMESPACE}, name: {name}}}`");
        Named { namespace: HOST_NAMESPACE.into(), name: name.clone() }
    };
    let needs = block_on(async {
        let (sandbox, module) = args.module.open().await?;
        let described = describe(&sandbox, module, &spec).await;
        let manifest =
            described.map_err(|error| explain(error, &args.module.place, args.config.as_deref()))?.manifest;
        let crds = manifest.definitions().map_err(anyhow::Error::msg)?;
        let connection = args.cluster.connection();
        let mut finder = roles::Finder::new(&connection, &crds);
        let account = spec.service_account.get_or_insert_with(by_default).clone();
        let needs = match names::tenant_of(&name) {
            Some(tenant) => Needs::of_tenant(tenant, manifest, &spec, &mut finder).await?,
            None => Needs::of(&manifest, args.writable(&crds, &spec), &spec, &mut finder).await?,
        };
        Ok((needs, account))
    });
    let (needs, account) = needs?;
    if needs.covers_all_core_kinds() {
        eprintln!(
            "warning: a pattern makes these rules cover Secrets and much else: narrow it with spec.kinds in the Plugin"
        );
    }
    let objects = roles::objects(&name, &needs, &account, &args.host_account);
    print(&match args.output {
        Format::Json => format!("{:#}\n", json!({"apiVersion": "v1", "kind": "List", "items": objects})),
        Format::Yaml => objects.iter().map(yaml::document).collect::<Vec<_>>().join("---\n"),
    })
}
