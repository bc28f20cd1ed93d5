//! How the kernel schedules the current thread. Only Linux has these settings for each thread; elsewhere they
//! would apply to the whole host.
#![allow(unsafe_code, reason = "there is no safe binding for sched_setattr")]

/// Has the thread give way to others.
pub(crate) fn lower_priority() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(10);
}

/// Asks for short time slices. From Linux 6.12 on, such a thread takes a busy core as soon as it wakes, and does
/// not wait for the end of another's slice. It gets no larger share of the core, and needs no privilege.
pub fn wake_promptly() {
    #[cfg(target_os = "linux")]
    {
        const SLICE_NANOSECONDS: u64 = 400_000;
        const KEEP_POLICY: u64 = 0x08;
        let attributes = libc::sched_attr {
            size: size_of::<libc::sched_attr>() as u32,
            sched_policy: 0,
            sched_flags: KEEP_POLICY,
            sched_nice: rustix::process::getpriority_process(None).unwrap_or(0),
            sched_priority: 0,
            sched_runtime: SLICE_NANOSECONDS,
            sched_deadline: 0,
            sched_period: 0,
        };
        // SAFETY: the kernel only reads the attributes, which are as large as they say.
        unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0) };
    }
}
