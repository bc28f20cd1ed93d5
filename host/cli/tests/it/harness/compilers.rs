//! The child processes in which a host compiles.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use super::host::Host;

impl Host {
    /// Kills the compilers that this host has started, as the kernel does for lack of memory, and
    /// says how many there were.
    pub fn kill_compilers(&self) -> usize {
        let parent = format!("\nPPid:\t{}\n", self.pid());
        let is_compiler = |pid: &Pid| {
            let has = |file: &str, text: &str| {
                fs::read_to_string(format!("/proc/{}/{file}", pid.as_raw_pid()))
                    .is_ok_and(|all| all.contains(text))
            };
            has("status", &parent) && has("cmdline", "\0compile\0")
        };
        let processes = fs::read_dir("/proc").unwrap().flatten();
        let pids = processes.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
        pids.filter(is_compiler).filter(|pid| kill_process(*pid, Signal::KILL).is_ok()).count()
    }
}
