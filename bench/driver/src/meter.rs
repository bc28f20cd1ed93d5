//! The time that something takes, and a process's CPU time and memory as `/proc` tells them.

use std::{
    iter::Sum,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use tholepin_devkit::disk;

/// The unit of the times in `/proc`, which is the same on every architecture that we build for.
const TICK: Duration = Duration::from_millis(10);

/// In MiB.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Memory {
    pub rss: f64,
    /// Each shared page is divided among those that map it, so this adds up over processes.
    pub pss: f64,
    /// The part of RSS that no file backs.
    pub anonymous: f64,
    /// The highest RSS so far.
    pub peak: f64,
}

impl Sum for Memory {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |a, b| Self {
            rss: a.rss + b.rss,
            pss: a.pss + b.pss,
            anonymous: a.anonymous + b.anonymous,
            peak: a.peak + b.peak,
        })
    }
}

pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
    let began = Instant::now();
    work().map(|outcome| (outcome, began.elapsed()))
}

pub fn memory(pid: u32) -> Result<Memory> {
    let totals = read(pid, "smaps_rollup")?;
    Ok(Memory {
        rss: mebibytes(&totals, "Rss")?,
        pss: mebibytes(&totals, "Pss")?,
        anonymous: mebibytes(&totals, "Anonymous")?,
        peak: peak(pid)?,
    })
}

/// [`Memory::peak`] alone, which costs the process nothing to tell.
pub fn peak(pid: u32) -> Result<f64> {
    mebibytes(&read(pid, "status")?, "VmHWM")
}

/// Starts [`Memory::peak`] again from the present RSS.
pub fn forget_peak(pid: u32) -> Result<()> {
    std::fs::write(format!("/proc/{pid}/clear_refs"), "5").context("cannot reset the peak of RSS")
}

/// User and system time of all its threads, and of the children that it has waited for.
pub fn cpu(pid: u32) -> Result<Duration> {
    cpu_in(&read(pid, "stat")?).with_context(|| format!("/proc/{pid}/stat has no CPU times"))
}

fn cpu_in(stat: &str) -> Option<Duration> {
    // The program's name comes before, and may hold spaces and brackets.
    let fields = stat.rsplit_once(')')?.1.split_whitespace();
    let ticks: Option<u32> = fields.skip(11).take(4).map(|field| field.parse::<u32>().ok()).sum();
    Some(TICK * ticks?)
}

/// The value of a line such as `Pss:  1024 kB`.
pub fn mebibytes(text: &str, name: &str) -> Result<f64> {
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')?.strip_suffix("kB"));
    Ok(value.with_context(|| format!("/proc tells no {name}"))?.trim().parse::<f64>()? / 1024.0)
}

fn read(pid: u32, file: &str) -> Result<String> {
    disk::read_text(Path::new(&format!("/proc/{pid}/{file}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpu_time_is_found_after_any_program_name() {
        let stat = "7 (a) b) S 1 7 7 0 -1 4194304 90 0 0 0 100 20 3 4 20 0 1 0 555";
        assert_eq!(cpu_in(stat), Some(Duration::from_millis(1270)));
    }

    #[test]
    fn a_size_is_found_by_its_whole_name() {
        assert_eq!(mebibytes("Pss_Anon:  1024 kB\nPss:   3072 kB\n", "Pss").unwrap(), 3.0);
    }
}
