//! How large a plan may be.

/// The most actions of one plan.
pub const MAX_ACTIONS: usize = 20_000;

/// The most types of condition that one plan sets or removes.
pub const MAX_CONDITIONS: usize = 1_000;

/// The most bytes of JSON in one plan.
pub const MAX_BYTES: usize = 32 << 20;

/// The most bytes of JSON in one action. The API server takes no more than 3 MiB in a request.
pub const MAX_ACTION_BYTES: usize = 4 << 20;

/// From this weight on, handling a plan takes long enough to hold up other work on its thread.
pub const LARGE_PLAN: usize = 1 << 20;
