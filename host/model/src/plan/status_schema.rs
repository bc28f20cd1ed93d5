//! Tracks which of the host-filled status fields a kind's schema accepts.
//!
//! The host learns that a schema lacks one of them, or gives it another type, only when the API server
//! refuses a write.

/// For each status field that the host can fill in, whether the kind accepts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StatusSchema {
    /// `observedGeneration` in the status itself.
    pub generation: bool,
    /// `observedGeneration` in each condition.
    pub condition_generation: bool,
    /// A condition's `lastTransitionTime`.
    pub transition_time: bool,
    /// The `reason` of a condition for which the plan gives none.
    pub reason: bool,
    /// The empty `message` of a condition for which the plan gives none.
    pub message: bool,
}

impl StatusSchema {
    /// What a kind is taken to accept until it refuses something.
    pub const ALL: StatusSchema = StatusSchema {
        generation: true,
        condition_generation: true,
        transition_time: true,
        reason: true,
        message: true,
    };

    /// The same without the fields that the server's `refusal` names, if it names any.
    pub fn after(self, refusal: &str) -> Option<StatusSchema> {
        let accepts = |path: &str| {
            !refusal.contains(&format!("{path}: ")) || refusal.contains(&format!("{path}: Required"))
        };
        let fewer = StatusSchema {
            generation: self.generation && accepts("status.observedGeneration"),
            condition_generation: self.condition_generation && accepts("].observedGeneration"),
            transition_time: self.transition_time && accepts("].lastTransitionTime"),
            reason: self.reason && accepts("].reason"),
            message: self.message && accepts("].message"),
        };
        (fewer != self).then_some(fewer)
    }
}
