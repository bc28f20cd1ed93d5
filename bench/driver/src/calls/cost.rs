//! Times a batch of calls.

use std::time::Instant;

use anyhow::Result;

use crate::meter;

/// The mean of one call, in microseconds.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    pub wall: f64,
    /// Of all threads.
    pub cpu: f64,
}

/// Times `make(calls)`, after a tenth as many that fill the pool's slot and the processor's caches.
pub fn time(calls: usize, make: impl Fn(usize) -> Result<()>) -> Result<Cost> {
    make(calls.div_ceil(10))?;
    let (cpu, began) = (meter::cpu(std::process::id())?, Instant::now());
    make(calls)?;
    let (wall, cpu) = (began.elapsed(), meter::cpu(std::process::id())? - cpu);
    let [wall, cpu] = [wall, cpu].map(|time| time.as_secs_f64() * 1e6 / calls as f64);
    Ok(Cost { wall, cpu })
}
