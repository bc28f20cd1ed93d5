//! Serves cert-manager's `Bundle`: gathers CA certificates from its sources, and keeps a ConfigMap or a
//! Secret with them in each namespace that it selects.
//!
//! Only the metadata of ConfigMaps and Secrets is cached. Sources are read from the API server, and a
//! target is judged by its hash annotation and by the fields that the plugin still owns.

mod bundle;
mod certificate;
mod config;
mod content;
mod default_cas;
mod jks;
mod labels;
mod pem;
mod pkcs12;
mod reconcile;
#[cfg(test)]
mod samples;
mod sources;
mod subject;
mod targets;
mod validate;

use tholepin_sdk::prelude::*;
use tholepin_sdk::{Admission, Webhook};

use bundle::{Bundle, CONFIG_MAP, NAMESPACE, SECRET, SYNCED};
use config::Config;

plugin!(describe);

fn describe(config: &Config) -> Result<Plugin<Config>> {
    config.check().map_err(Failure::permanent)?;
    let metadata_of = |kind: Kind| Access::new(kind).cache(Cache::Metadata);
    let bundles = Controller::new(Bundle::kind(), reconcile::reconcile)
        .triggers([Trigger::Generation])
        .failure_condition(SYNCED)
        .reads(metadata_of(NAMESPACE))
        .owns(metadata_of(CONFIG_MAP));
    let bundles = match config.secret_targets_enabled {
        true => bundles.owns(metadata_of(SECRET)),
        false => bundles.reads(metadata_of(SECRET)),
    };
    Ok(Plugin::new().controller(bundles).webhook(Webhook::validating(Bundle::kind(), admit)))
}

fn admit(bundle: Bundle, _: &Snapshot<Config>, admission: &mut Admission) -> Result<()> {
    for (field, message) in validate::mistakes(&bundle) {
        admission.deny(message).field(field);
    }
    Ok(())
}
