//! `tholepin plan`: shows what a module would do to a live cluster, and changes nothing.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail};
use tholepin_model::document;
use tholepin_model::spec::{self, Plugin, Spec};
use tholepin_runtime::files::{read_up_to, user_cache};
use tholepin_runtime::shared::{Runtime, RuntimeOptions};
use tokio_util::sync::CancellationToken;

use super::module_source::ModuleSource;
use crate::shell::{ClusterOptions, block_on, check_labels};
use tholepin_tools::plugin_file::tenant_from;
use tholepin_tools::preview;

const CHANGES: u8 = 2;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Text,
    Json,
}

#[derive(clap::Args)]
#[command(after_help = "Exit code: 0 if nothing would change, 2 if something would, 1 for an error.")]
pub struct Args {
    #[command(flatten)]
    module: ModuleSource,
    /// A Plugin file with its name, config and other settings [default: NAME.yaml beside the module]
    #[arg(long, value_name = "FILE")]
    plugin: Option<PathBuf>,
    /// The name that it runs under, which tells whose objects are its own [default: the Plugin's, or the module's]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    cluster: ClusterOptions,
    /// Look only at this namespace; repeat it for several [default: all]
    #[arg(long, short, value_name = "NAME", value_delimiter = ',')]
    namespace: Vec<String>,
    /// How the plan is printed
    #[arg(long, short, value_name = "FORMAT", value_enum, default_value = "text")]
    output: Output,
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

impl Args {
    fn plugin_file(&self) -> Option<PathBuf> {
        let stems = self.name.clone().into_iter().chain([self.module.stem()]);
        let names = stems.flat_map(|stem| ["yaml", "yml", "json"].map(|end| format!("{stem}.{end}")));
        let mut beside = names.filter_map(|name| Some(self.module.file()?.with_file_name(name)));
        self.plugin.clone().or_else(|| beside.find(|path| path.exists()))
    }

    /// The plugin's name and spec.
    fn settings(&self) -> Result<(String, Spec)> {
        let Some(file) = self.plugin_file() else {
            return Ok((self.name.clone().unwrap_or_else(|| self.module.stem()), Spec::default()));
        };
        let place = file.display();
        let bytes = read_up_to(&file, document::MAX_BYTES).with_context(|| format!("cannot read {place}"))?;
        if let Some((name, spec)) = tenant_from(&bytes, self.namespace.first().map(String::as_str))
            .with_context(|| place.to_string())?
        {
            return Ok((self.name.clone().unwrap_or(name), spec));
        }
        let plugins =
            Plugin::parse_file(&bytes, &stem(&file)).map_err(|cause| anyhow!("{place}: {cause}"))?;
        let named = plugins.iter().find(|plugin| Some(&plugin.metadata.name) == self.name.as_ref());
        let plugin = match (named, &plugins[..]) {
            (Some(plugin), _) | (None, [plugin]) => plugin,
            (None, []) => bail!("{place} holds no Plugin"),
            (None, _) => {
                let names: Vec<&str> = plugins.iter().map(|plugin| plugin.metadata.name.as_str()).collect();
                bail!("{place} defines {}: choose one with --name", names.join(", "))
            }
        };
        Ok((self.name.clone().unwrap_or_else(|| plugin.metadata.name.clone()), plugin.spec.clone()))
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (place, module) = (args.module.place.display(), block_on(args.module.bytes())?);
    let (name, mut spec) = args.settings()?;
    spec::check_running_name(&name).map_err(|cause| anyhow!("{cause} (--name sets the name)"))?;
    if let Some(granted) = spec.namespaces.as_mut().filter(|_| !args.namespace.is_empty()) {
        granted.retain(|namespace| args.namespace.contains(namespace));
        if granted.is_empty() {
            bail!("--namespace names none of the Plugin's spec.namespaces");
        }
    }
    check_labels("--namespace", &args.namespace)?;
    let options = RuntimeOptions {
        namespaces: args.namespace.clone(),
        cache_dir: user_cache(),
        ..RuntimeOptions::default()
    };

    let preview = block_on(async {
        let cluster = args.cluster.connect().await?;
        if let Some(error) = cluster.version().await.err().filter(|error| error.code() != Some(403)) {
            return Err(error.into());
        }
        let runtime = Runtime::new(cluster, options, CancellationToken::new())?;
        preview::of(&runtime, &name, &spec, module).await.with_context(|| place.to_string())
    })?;

    let text = match args.output {
        Output::Text => preview.to_string(),
        Output::Json => format!("{:#}\n", preview.json()),
    };
    // A reader that has gone, such as `head`, does not change the verdict.
    let _ = std::io::stdout().write_all(text.as_bytes());
    Ok(match preview.totals() {
        _ if preview.fails() => ExitCode::FAILURE,
        totals if totals.creates + totals.changes + totals.deletes + totals.not_judged > 0 => CHANGES.into(),
        _ => ExitCode::SUCCESS,
    })
}
