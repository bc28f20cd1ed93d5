//! How the kernel schedules the current thread. Only Linux has these settings for each thread; elsewhere they
//! would apply to the whole host.
//!
//! From Linux 6.12 on, a thread that wakes takes a busy core at once if its time slices are shorter than those of
//! the thread that runs there. Their length changes nobody's share of the core, and needs no privilege.
#![allow(unsafe_code, reason = "there is no safe binding for sched_setattr")]

use std::time::Duration;

/// Gives the thread a smaller share of a busy core, for good.
pub(crate) fn lower_priority() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(10);
}

/// Lets the thread interrupt others when it wakes.
pub fn wake_promptly() {
    set_time_slice(Duration::from_micros(400));
}

/// Until it is dropped, other threads interrupt the current one when they wake.
pub(crate) struct GivingWay(());

impl GivingWay {
    pub(crate) fn begin() -> GivingWay {
        set_time_slice(Duration::from_millis(10));
        GivingWay(())
    }
}

impl Drop for GivingWay {
    fn drop(&mut self) {
        set_time_slice(Duration::ZERO);
    }
}

/// Zero stands for the kernel's default.
#[cfg(target_os = "linux")]
fn set_time_slice(slice: Duration) {
    const KEEP_POLICY: u64 = 0x08;
    let attributes = libc::sched_attr {
        size: size_of::<libc::sched_attr>() as u32,
        sched_policy: 0,
        sched_flags: KEEP_POLICY,
        sched_nice: rustix::process::getpriority_process(None).unwrap_or(0),
        sched_priority: 0,
        sched_runtime: slice.as_nanos() as u64,
        sched_deadline: 0,
        sched_period: 0,
    };
    // SAFETY: the kernel only reads the attributes, which are as large as they say.
    unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0) };
}

#[cfg(not(target_os = "linux"))]
fn set_time_slice(_: Duration) {}
