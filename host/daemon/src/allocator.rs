//! Keeps the C library's allocator from holding on to memory that was needed only briefly.
#![allow(unsafe_code, reason = "there is no safe binding for these calls")]

use std::time::Duration;

use crate::process::cpu_time;

const CHECK: Duration = Duration::from_secs(1);
/// The host counts as idle if it used less CPU time than this between two checks.
const QUIET: Duration = Duration::from_millis(20);
/// After this much CPU time, there may be freed memory to return to the system.
const WORTH_IT: Duration = Duration::from_millis(50);
/// Quiet checks in a row before memory goes back. Idle modules have been unloaded by then.
const PATIENCE: u32 = 3;

/// Has large buffers go back to the system when they are freed. glibc starts out so, but raises its
/// threshold to the size of the first such buffer, after which each module that is loaded leaves
/// its size behind in some thread's arena. It would also keep eight arenas for each core, every one
/// with gaps of its own.
pub fn configure() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes two integers, and is called before any other thread exists.
    unsafe {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        libc::mallopt(libc::M_ARENA_MAX, cores.clamp(2, 64) as i32);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 512 << 10);
    }
}

/// Gives free pages back whenever a burst of work is over, such as a start or a new list. By itself,
/// glibc returns only those at the very end of a heap.
pub async fn return_free_pages() {
    let (mut last, mut trimmed, mut quiet) = (cpu_time(), Duration::ZERO, 0);
    loop {
        tokio::time::sleep(CHECK).await;
        let now = cpu_time();
        quiet = if now.saturating_sub(last) < QUIET { quiet + 1 } else { 0 };
        last = now;
        if quiet >= PATIENCE && now.saturating_sub(trimmed) > WORTH_IT {
            let _ = tokio::task::spawn_blocking(trim).await;
            (trimmed, quiet) = (cpu_time(), 0);
        }
    }
}

fn trim() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes an integer, and locks each arena as it goes.
    unsafe {
        libc::malloc_trim(0);
    }
}
