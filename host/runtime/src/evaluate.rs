//! Calls a plugin and checks its plan, which yields the writes to send. It sends nothing itself, so the
//! daemon and the read-only commands all use it and get the same result.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use tholepin_cluster::trace::Span;
use tholepin_model::failure::Failure;
use tholepin_model::inputs::FailedWrite;
use tholepin_model::manifest::{Cache, Controller, Manifest, is_default};
use tholepin_model::plan::Plan;
use tholepin_model::plan::{self, Action, Writes};
use tholepin_model::reads::Reads;
use tholepin_model::secrets::Secrets;
use tholepin_model::snapshot::Snapshot;
use tholepin_model::spec::Spec;
use tholepin_sandbox::Outcome;
use tholepin_sandbox::{Guest, Limits, LogLine, Module, Sandbox};

/// The result of one call.
pub struct Evaluation {
    /// The writes that its plan needs, or why there are none.
    pub result: Result<Writes, Failure>,
    /// What the plugin logged.
    pub log: Vec<LogLine>,
    /// How long the plugin ran.
    pub guest_time: Duration,
    /// The most memory that it held.
    pub peak_memory: u64,
}

impl Evaluation {
    /// Masks `secrets` in all that the plugin has said: its log, its events, its labels and its failures.
    pub fn hide(&mut self, secrets: &Secrets) {
        let said: Vec<&mut String> = match &mut self.result {
            Ok(writes) => {
                let labels = writes.samples.iter_mut().flat_map(|sample| sample.labels.values_mut());
                let failed = writes.failed.iter_mut().map(FailedWrite::message_mut);
                let failures =
                    writes.taken.iter_mut().chain(&mut writes.refused).map(|failure| &mut failure.message);
                let events = writes.events.iter_mut().map(|event| &mut event.message);
                events.chain(&mut writes.retry).chain(labels).chain(failed).chain(failures).collect()
            }
            Err(failure) => vec![&mut failure.message],
        };
        secrets.hide_in(self.log.iter_mut().map(|line| &mut line.text).chain(said));
    }
}

/// A module with its config and limits, ready to be called.
pub struct Described {
    /// Runs its calls.
    pub guest: Guest,
    /// What it declares.
    pub manifest: Manifest,
    /// What it logged while it described itself.
    pub log: Vec<LogLine>,
}

/// Asks `module` for its manifest under `spec`, and checks it.
pub async fn describe(sandbox: &Sandbox, module: Arc<Module>, spec: &Spec) -> anyhow::Result<Described> {
    let limits = Limits { memory: spec.limits.memory.0, timeout: spec.limits.timeout.0 };
    let outcome = Guest::new(sandbox, module.clone(), limits, false).describe(&spec.config_json()).await;
    let json = outcome.result.context("it cannot describe itself")?;
    let manifest = tokio::task::spawn_blocking(move || Manifest::parse(&json))
        .await?
        .map_err(|cause| anyhow!("its manifest is not valid: {cause}"))?;
    ensure!(
        (manifest.admission.is_empty() || module.admits())
            && (manifest.conversions.is_empty() || module.converts()),
        "its manifest has webhooks that the module does not export: build it for the world controller-with-webhooks"
    );
    ensure!(
        module.routes() || manifest.controllers.iter().all(|controller| controller.watches.is_empty()),
        "its manifest has watches, and the module does not export `route`: build it for the world controller-with-direct-mode"
    );
    let asks_the_server = |controller: &Controller| {
        let by_pattern = controller.patterns().into_iter().map(|(_, access)| access);
        controller.is_direct()
            || !is_default(&controller.questions)
            || by_pattern.chain(controller.accesses()).any(|access| access.cache == Cache::None)
    };
    let does_io = !manifest.endpoints.is_empty() || manifest.controllers.iter().any(asks_the_server);
    Ok(Described { guest: Guest::new(sandbox, module, limits, does_io), manifest, log: outcome.log })
}

/// Calls the plugin once, and checks its plan whole. `inspect` sees the plan first, if the call gave one.
/// All of that runs on the sandbox's threads, and within the call's limits.
pub async fn evaluate(
    guest: &Guest,
    reads: &Arc<Reads>,
    inspect: impl FnOnce(&Plan) + Send + 'static,
) -> Evaluation {
    let (checked, span) = (reads.clone(), Span::step("call"));
    let check = async move |plan: Plan| {
        inspect(&plan);
        plan::resolve(&checked, plan).await
    };
    let Outcome { result, log, guest_time, peak_memory } =
        guest.reconcile_and_check(Snapshot::new(reads.clone()), check).await;
    span.note("tholepin.guest_seconds", || guest_time.as_secs_f64());
    result.as_ref().inspect_err(|failure| span.fail(&failure.reason)).ok();
    Evaluation { result, log, guest_time, peak_memory }
}

/// As [`evaluate`], and also gives the plan's actions, if the call gave a plan.
pub async fn evaluate_with_actions(guest: &Guest, reads: &Arc<Reads>) -> (Evaluation, Option<Vec<Action>>) {
    let (sender, mut actions) = tokio::sync::oneshot::channel();
    let evaluation = evaluate(guest, reads, |plan| drop(sender.send(plan.actions().to_vec()))).await;
    (evaluation, actions.try_recv().ok())
}
