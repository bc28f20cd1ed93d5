//! The hardware that a run was made on.

use std::{
    fmt::{self, Display, Formatter},
    path::Path,
    thread,
};

use anyhow::Result;
use serde::Serialize;
use tholepin_devkit::disk;

use crate::meter;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Machine {
    pub processor: String,
    pub cores: usize,
    pub memory_mib: f64,
    pub kernel: String,
    /// The one-minute load average as the run began.
    pub load: f64,
}

impl Machine {
    pub fn describe() -> Result<Self> {
        let read = |path: &str| disk::read_text(Path::new(path));
        let processors = read("/proc/cpuinfo")?;
        let model = processors.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
        Ok(Self {
            processor: model.map_or(std::env::consts::ARCH, |(_, name)| name.trim()).into(),
            cores: thread::available_parallelism()?.get(),
            memory_mib: meter::mebibytes(&read("/proc/meminfo")?, "MemTotal")?,
            kernel: read("/proc/sys/kernel/osrelease")?.trim().into(),
            load: read("/proc/loadavg")?.split(' ').next().unwrap_or_default().parse()?,
        })
    }
}

impl Display for Machine {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Self { processor, cores, memory_mib, kernel, load } = self;
        let gibibytes = memory_mib / 1024.0;
        write!(
            out,
            "{cores} cores of {processor}, {gibibytes:.0} GiB, Linux {kernel}, load {load} at the start"
        )
    }
}
