//! One call as the recorder keeps it.

use std::sync::Arc;

use tholepin_model::failure::Failure;
use tholepin_model::inputs::{ControllerConfig, Subject};
use tholepin_model::object::Object;
use tholepin_model::secrets::Secrets;
use tholepin_model::spec::Limits;
use tholepin_sandbox::LogLine;

use super::format::Admitted;
use super::tape;
use crate::queue::Cause;

/// One call, and what came of it.
pub struct RecordedCall {
    /// From [`Recorder::new_id`](super::Recorder::new_id).
    pub id: u64,
    /// The controller that was called.
    pub config: Arc<ControllerConfig>,
    /// Its module's digest.
    pub digest: String,
    /// The limits that it ran under.
    pub limits: Limits,
    /// What it was called about.
    pub subject: Subject,
    /// The text that its seed is the hash of.
    pub seed: String,
    /// Why it was called.
    pub causes: Vec<Cause>,
    /// What it read and fetched.
    pub taped: tape::Taped,
    /// The secrets that it met.
    pub secrets: Arc<Secrets>,
    /// Its plan as JSON, if it gave one.
    pub actions: Option<String>,
    /// Why it gave no plan, or none that is allowed.
    pub refusal: Option<Failure>,
    /// What it logged.
    pub log: Vec<LogLine>,
    /// The writes that the server took, in words.
    pub writes: Vec<String>,
    /// Why the reconcile failed, in the call or after it.
    pub failure: Option<Failure>,
    /// The plan met a newer object.
    pub conflict: bool,
    /// Set if it was a call of an admission webhook.
    pub admission: Option<Admitted>,
}

impl RecordedCall {
    /// Whether it did not fail, wrote nothing and sent no request.
    pub fn is_quiet(&self) -> bool {
        self.failure.is_none() && self.writes.is_empty() && !self.taped.has_requests()
    }

    /// Whether it failed, or denied a request.
    pub(super) fn went_wrong(&self) -> bool {
        let judgement = self.admission.as_ref().and_then(|admitted| admitted.judgement.as_ref());
        self.failure.is_some() || judgement.is_some_and(|judgement| !judgement.denials.is_empty())
    }

    /// Drops the secrets that the call saw, and everything that could not be masked without them. The
    /// failure stays, since it is masked already.
    pub(super) fn drop_secrets(&mut self) {
        let object = &self.subject.object;
        let metadata = serde_json::json!({"metadata": {"name": object.key().name, "namespace": object.key().namespace, "uid": object.uid()}});
        let Ok(named) = Object::parse(&object.kind(), &metadata.to_string()) else { return };
        let (state, now_ms) = (self.subject.state, self.subject.now_ms);
        self.subject = Subject { state, ..Subject::new(Arc::new(named), now_ms, [0; 32]) };
        (self.secrets, self.actions, self.refusal, self.log) = Default::default();
        self.admission.iter_mut().for_each(|admitted| admitted.judgement = None);
    }

    pub(super) fn size(&self) -> usize {
        let objects = self.subject.previous.iter().chain([&self.subject.object]).map(|object| object.size());
        let texts = self.actions.iter().chain(&self.writes).chain(self.log.iter().map(|line| &line.text));
        let failures = self.refusal.iter().chain(&self.failure).map(|failure| &failure.message);
        let (secrets_read, secret_values) = self.secrets.sizes();
        size_of::<RecordedCall>()
            + 512
            + self.taped.size()
            + self.subject.noop_fingerprints.len() * 16
            + self.subject.unsettled.len() * 256 + self.subject.failed_writes.len() * 1024
            + self.admission.as_ref().map_or(0, |admitted| 4 * serde_json::json!(admitted).to_string().len())
            + secret_values
            // Otherwise they are on the tape.
            + if self.taped.lost { secrets_read } else { 0 }
            + objects.sum::<usize>()
            + texts.chain(failures).map(String::len).sum::<usize>()
    }
}
