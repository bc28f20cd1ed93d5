//! The original's annotations.

macro_rules! key {
    ($name:literal) => {
        concat!("reflector.v1.k8s.emberstack.com/", $name)
    };
}

// On a source.
pub const ALLOWED: &str = key!("reflection-allowed");
pub const ALLOWED_NAMES: &str = key!("reflection-allowed-namespaces");
pub const ALLOWED_SELECTOR: &str = key!("reflection-allowed-namespaces-selector");
pub const AUTO: &str = key!("reflection-auto-enabled");
pub const AUTO_NAMES: &str = key!("reflection-auto-namespaces");
pub const AUTO_SELECTOR: &str = key!("reflection-auto-namespaces-selector");

// On a mirror.
pub const REFLECTS: &str = key!("reflects");
pub const AUTO_REFLECTS: &str = key!("auto-reflects");
pub const REFLECTED_VERSION: &str = key!("reflected-version");
pub const REFLECTED_AT: &str = key!("reflected-at");

/// The reason of the Warning event about a value that cannot be read.
pub const INVALID: &str = "InvalidAnnotation";
