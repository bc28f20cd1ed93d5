//! Which of the fields that the host fills in a kind's status accepts.
//!
//! Only the API server's refusal tells that a schema lacks one of them, or gives it another type.

/// For each field that the host fills in, whether it does so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
