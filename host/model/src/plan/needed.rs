//! Decides whether a write has to be sent.

use super::write::Write;
use crate::failure::Failure;
use crate::names;
use crate::reads::Reads;

impl Write {
    /// Whether sending the write would change anything, judged by the object and the no-op fingerprints.
    pub(super) fn is_needed(&self, reads: &Reads) -> Result<bool, Failure> {
        let Some(object) = &self.current else { return Ok(true) };
        let admitted = || object.annotation(names::ADMITTED_ANNOTATION);
        let is_known_noop = || {
            (!reads.subject.noop_fingerprints.is_empty() || admitted().is_some())
                && self.fingerprint(object).is_some_and(|fingerprint| {
                    reads.is_known_noop(fingerprint) || admitted() == Some(format!("{fingerprint:x}"))
                })
        };
        Ok(self.take_over(&reads.config, object).is_some()
            || (!self.plainly_done(object)? && !is_known_noop()))
    }
}
