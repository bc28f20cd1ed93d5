//! Loads the plugin with a case's config and makes its call.

use std::sync::Arc;

use tholepin_model::failure::Failure;
use tholepin_model::inputs::ControllerConfig;
use tholepin_model::reads::Reads;
use tholepin_runtime::evaluate::{Described, Evaluation, describe, evaluate_with_actions};
use tholepin_sandbox::{Module, Sandbox};

use super::expect::{Answered, Observed};
use super::format::{Case, PLUGIN_NAME};
use super::scene::Scene;
use super::{admission, conversion, schemas};

/// An error says why the case cannot be judged.
pub(super) async fn observe(
    sandbox: &Sandbox,
    module: &Arc<Module>,
    case: &Case,
    checks_schemas: bool,
) -> Result<Observed, String> {
    case.check()?;
    let spec = case.spec()?;
    let Described { guest, manifest, log } = match describe(sandbox, module.clone(), &spec).await {
        Ok(described) => described,
        Err(error) => {
            let failure = error.downcast::<Failure>().map_err(|error| format!("the plugin: {error:#}"))?;
            return Ok(Observed { result: Some(Err(failure)), ..Observed::default() });
        }
    };
    if let Some(asked) = &case.admission {
        let observed = admission::observe(case, &asked.request(), &manifest, &spec, &guest).await?;
        return Ok(Observed { manifest: Some(manifest), ..observed });
    }
    if let Some(to) = &case.convert_to {
        let observed = conversion::observe(case, to, &manifest, &spec, &guest).await?;
        return Ok(Observed { manifest: Some(manifest), ..observed });
    }
    let Some(object) = &case.subject(&manifest) else {
        return Ok(Observed { manifest: Some(manifest), log, ..Observed::default() });
    };

    let controllers = ControllerConfig::all(PLUGIN_NAME, &manifest, &spec);
    let Scene { config, subject, world } = Scene::new(case, object, &manifest, &controllers).await?;
    let reads = Reads::new(config, subject, world.clone());
    let (Evaluation { result, log, .. }, actions) = evaluate_with_actions(&guest, &reads).await;
    // The daemon would send the other writes, and then fail the reconcile.
    let result = result.and_then(|writes| writes.taken.map_or(Ok(actions.unwrap_or_default()), Err));

    let planned = result.as_deref().ok().filter(|_| checks_schemas).unwrap_or_default();
    let flaws = schemas::flaws(planned, reads.config.kind(), &manifest);

    let endpoints = std::mem::take(&mut *world.endpoints.lock());
    let unanswered = world.answers.lock().unanswered.take();
    match endpoints.unanswered.or(unanswered) {
        Some(cause) => Err(cause),
        None => {
            let (result, requests) = (Some(result.map(Answered::Actions)), endpoints.requests);
            Ok(Observed { manifest: Some(manifest), result, log, requests, flaws })
        }
    }
}
