//! One reconcile of a Bundle. A failure changes no target, and the host shows it in the condition `Synced`.

use std::collections::BTreeSet;

use tholepin_sdk::prelude::*;

use crate::bundle::{Bundle, CONFIG_MAP, NAMESPACE, SECRET, SYNCED, Stored};
use crate::config::Config;
use crate::content::{Content, Encoded};
use crate::targets::{Progress, Targets};
use crate::{sources, validate};

pub fn reconcile(bundle: Bundle, snapshot: &Snapshot<Config>, plan: &mut Plan) -> Result<()> {
    // The webhook may have been off when this Bundle was stored.
    if let Some((field, message)) = validate::mistakes(&bundle).first() {
        return Err(Failure::permanent(format!("{field}: {message}")).reason("InvalidBundle"));
    }
    let (config, target) = (snapshot.config(), &bundle.spec.target);
    let gathered = sources::gather(&bundle.spec.sources, snapshot)?;
    if target.secret.is_some() && !config.secret_targets_enabled {
        let message = "Secret targets are off: set secretTargetsEnabled in the plugin's config";
        return Err(Failure::permanent(message).reason("SecretTargetsDisabled"));
    }
    if let Some(delay) = gathered.lasts {
        plan.requeue_after(delay);
    }

    let namespaces = namespaces(&bundle, snapshot)?;
    let encoded = Encoded::new(&gathered.certificates, &target.additional_formats);
    let secrets = config.secret_targets_enabled.then_some((SECRET, &target.secret));
    let mut progress = Progress::default();
    for (kind, template) in [(CONFIG_MAP, &target.config_map)].into_iter().chain(secrets) {
        let content = template.as_ref().map(|template| Content::new(&kind, &bundle, template, &encoded));
        Targets { kind: &kind, bundle: &bundle, content, snapshot }.sync(&namespaces, plan, &mut progress)?;
    }

    match progress {
        Progress { obstacle: Some((reason, message)), .. } => {
            plan.warning(&reason, &message);
            plan.condition(SYNCED, false).reason(reason).message(message);
        }
        Progress { is_partial: true, .. } => {}
        Progress { .. } => {
            plan.status(json!({"defaultCAVersion": gathered.default_ca_version}));
            let message = "every selected namespace has the Bundle's certificates";
            plan.condition(SYNCED, true).reason(SYNCED).message(message);
        }
    }
    Ok(())
}

fn namespaces(bundle: &Bundle, snapshot: &Snapshot<Config>) -> Result<BTreeSet<String>> {
    let query = Query::new(NAMESPACE.read_as::<Stored>()).labels(&bundle.spec.target.namespace_selector);
    let live = snapshot.list(query)?.into_iter().filter(|it| it.metadata.deletion_timestamp.is_none());
    Ok(live.map(|it| it.metadata.name).filter(|name| snapshot.config().may_write_in(name)).collect())
}
