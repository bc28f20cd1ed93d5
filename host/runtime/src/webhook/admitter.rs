//! One admission webhook, ready to be called. The daemon and the read-only commands all call it here.

use std::sync::Arc;

use tholepin_model::inputs::ControllerConfig;
use tholepin_model::manifest::Manifest;
use tholepin_model::reads::Reads;
use tholepin_model::snapshot::Snapshot;
use tholepin_model::spec::{FailurePolicy, Spec};
use tholepin_model::webhook::{Admission, Judgement, Request};
use tholepin_sandbox::{Guest, Outcome};

/// One admission webhook of one version of a plugin.
pub struct Admitter {
    /// What the manifest says of it.
    pub declared: Admission,
    /// What its calls may read.
    pub config: Arc<ControllerConfig>,
    /// Where it is served.
    pub path: String,
    /// What becomes of a request when it fails.
    pub failure_policy: FailurePolicy,
    guest: Guest,
}

impl Admitter {
    /// One for each entry of the manifest's `admission`, in that order. `guest` runs the plugin's module.
    pub fn all(plugin: &str, manifest: &Manifest, spec: &Spec, guest: &Guest) -> Vec<Admitter> {
        let admitter = |(declared, config): (&Admission, Arc<ControllerConfig>)| {
            let usual = if config.defines_kind { FailurePolicy::Fail } else { FailurePolicy::Ignore };
            Admitter {
                declared: declared.clone(),
                config,
                path: declared.path(plugin),
                failure_policy: spec.webhooks.failure_policy.unwrap_or(usual),
                guest: guest.for_webhook(spec.webhooks.patience()),
            }
        };
        manifest
            .admission
            .iter()
            .zip(ControllerConfig::of_admission(plugin, manifest, spec))
            .map(admitter)
            .collect()
    }

    /// Calls it once about the subject of `reads`. The texts of the judgement are neither masked nor tidied.
    pub async fn admit(&self, reads: &Arc<Reads>, request: &Request) -> Outcome<Judgement> {
        let (sort, object) = (self.declared.r#type, reads.subject.object.clone());
        let request = serde_json::to_string(request).expect("a request's names are strings");
        let check = move |answer: &str| Judgement::parse(answer, sort, &object);
        self.guest.admit(request, Snapshot::new(reads.clone()), check).await
    }
}
