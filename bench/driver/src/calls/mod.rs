//! Single calls of an AppService plugin, made in this process and timed.

mod bare;
mod cost;
mod hosted;

pub use self::{
    bare::Bare,
    hosted::{Hosted, Reach},
};
