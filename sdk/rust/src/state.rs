//! The states of an object, which the host reports and a controller has handlers for.

/// Where the object is in its life. It decides which handler runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
    /// It exists and is selected.
    #[default]
    Live,
    /// It is being deleted, and waits for [`Plan::release`](crate::Plan::release).
    Deleting,
    /// It no longer matches the controller's selectors.
    Unselected,
    /// It was deleted.
    Gone,
}

impl State {
    /// The contract's word for it: `live`, `deleting`, `unselected` or `gone`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Live => "live",
            Self::Deleting => "deleting",
            Self::Unselected => "unselected",
            Self::Gone => "gone",
        }
    }
}
