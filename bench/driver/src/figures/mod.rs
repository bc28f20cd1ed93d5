//! What a run measured, and how it is shown.

mod report;
mod samples;
mod target;
mod text;

pub use self::{
    report::Report,
    samples::{Figures, Unit, quantile},
    text::number,
};
