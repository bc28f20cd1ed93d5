//! Names for the children of `create`. The host makes them, so that a create is safe to send again.

use sha2::{Digest, Sha256};

use crate::inputs::{Entropy, Subject};
use crate::object::{Key, Kind, Reference};

/// Makes the names of one call.
pub struct NameGenerator {
    parent: Key,
    /// Separate from the guest's random stream, so that names do not depend on how much of that its runtime
    /// uses.
    entropy: Entropy,
    /// Names of earlier creates that may or may not have happened. They are used before new ones.
    unsettled: Vec<Reference>,
}

impl NameGenerator {
    /// The generator for a call about `subject`.
    pub fn new(subject: &Subject) -> Self {
        NameGenerator {
            parent: subject.object.key().clone(),
            // Names are public, so they come from a hash of the seed, which gives nothing of it away.
            entropy: Entropy::new(0, Sha256::digest(subject.seed).into()),
            unsettled: subject.unsettled.clone(),
        }
    }

    /// A name for a new child that starts with `prefix`, or else with the reconciled object's name.
    pub(crate) fn generate(&mut self, kind: &Kind, namespace: Option<&str>, prefix: Option<&str>) -> String {
        // As the API server's: no vowels, so no words, and at most 63 characters.
        const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
        const SUFFIX: usize = 5;
        let parent = &self.parent;
        let prefix = prefix.map_or_else(|| format!("{}-", parent.name), str::to_owned);
        let mut name = prefix[..prefix.floor_char_boundary(63 - SUFFIX)].to_owned();
        let fits = |old: &Reference| {
            old.to_kind() == *kind
                && (old.namespace.is_none() || old.namespace.as_deref() == namespace.or(parent.namespace()))
                && old.name.strip_prefix(&name).is_some_and(|suffix| suffix.len() == SUFFIX)
        };
        if let Some(index) = self.unsettled.iter().position(fits) {
            return self.unsettled.remove(index).name;
        }
        let mut bytes = [0; SUFFIX];
        self.entropy.fill(&mut bytes);
        name.extend(bytes.map(|byte| char::from(ALPHABET[usize::from(byte) % ALPHABET.len()])));
        name
    }
}
