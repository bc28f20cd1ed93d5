//! The sides of the comparison, and the settings that they have in common.

/// Reconciles at once, for each controller of every side.
pub const WORKERS: usize = 4;

/// The API group of `plugins/app-service`, unless it is configured otherwise.
pub const GROUP: &str = "examples.tholepin.dev";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    Tholepin,
    ControllerRuntime,
    KubeRs,
    Kopf,
}

impl Side {
    pub const ALL: [Self; 4] = [Self::Tholepin, Self::ControllerRuntime, Self::KubeRs, Self::Kopf];
    pub const PEER_NAMES: [&str; 3] =
        [Self::ControllerRuntime.name(), Self::KubeRs.name(), Self::Kopf.name()];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Tholepin => "tholepin",
            Self::ControllerRuntime => "controller-runtime",
            Self::KubeRs => "kube-rs",
            Self::Kopf => "kopf",
        }
    }
}

/// The name of a group's controller. Every side writes as the field manager `tholepin/NAME`, so
/// each can take over a cluster that another has converged.
pub fn controller_name(group: &str) -> &str {
    group.split('.').next().unwrap_or(group)
}
