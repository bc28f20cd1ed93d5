//! Admission and conversion: what a manifest declares, and what the host makes of a plugin's answers.

mod admission;
mod carry;
mod conversion;
mod convertible;
mod judgement;
mod round_trip;
mod target;

pub use admission::{Admission, AdmissionType, Judged, Operation};
pub use conversion::{Conversion, chain, check_conversions, conversion_path};
pub use convertible::Convertible;
pub use judgement::{Denial, Judgement, Request, User};
pub use round_trip::{losses, prune};
pub use target::{Address, Target};
