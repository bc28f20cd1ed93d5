//! Keeps the C library's allocator from holding on to memory that was needed only briefly.
#![allow(unsafe_code, reason = "there is no safe binding for these calls")]

use std::time::Duration;

use crate::process::cpu_time;

const CHECK: Duration = Duration::from_secs(1);

/// When it is worth looking for free pages.
struct Lull {
    /// The host used less CPU time than this between two checks,
    below: Duration,
    /// in so many checks in a row,
    checks: u32,
    /// and more than this since it last looked.
    after_work: Duration,
}

const LULLS: [Lull; 2] = [
    // A cluster's trickle of changes never ends.
    Lull { below: Duration::from_millis(250), checks: 1, after_work: Duration::from_millis(250) },
    // Idle modules have been unloaded by then.
    Lull { below: Duration::from_millis(20), checks: 3, after_work: Duration::from_millis(50) },
];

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
    let (mut last, mut lulls) = (cpu_time(), Lulls::default());
    loop {
        tokio::time::sleep(CHECK).await;
        let used = cpu_time().saturating_sub(last);
        if lulls.is_due(used) {
            let _ = tokio::task::spawn_blocking(trim).await;
        }
        last = cpu_time();
    }
}

/// For each of [`LULLS`], the checks in a row that met it, and the work since it was last due.
#[derive(Default)]
struct Lulls([(u32, Duration); 2]);

impl Lulls {
    fn is_due(&mut self, used: Duration) -> bool {
        let mut is_due = false;
        for (lull, (checks, work)) in LULLS.iter().zip(&mut self.0) {
            *checks = if used < lull.below { checks.saturating_add(1) } else { 0 };
            *work += used;
            if *checks >= lull.checks && *work > lull.after_work {
                (*checks, *work, is_due) = (0, Duration::ZERO, true);
            }
        }
        is_due
    }
}

fn trim() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes an integer, and locks each arena as it goes.
    unsafe {
        libc::malloc_trim(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn due_at(milliseconds: &[u64]) -> Vec<usize> {
        let mut lulls = Lulls::default();
        (0..milliseconds.len()).filter(|&i| lulls.is_due(Duration::from_millis(milliseconds[i]))).collect()
    }

    #[test]
    fn pages_go_back_after_a_burst_and_again_once_modules_are_unloaded() {
        assert_eq!(due_at(&[900, 900, 1, 1, 1, 1, 1, 1, 1]), [2, 4]);
    }

    #[test]
    fn a_trickle_of_work_does_not_hold_them_but_a_full_load_does() {
        assert_eq!(due_at(&[900, 100, 100, 100, 100, 100]), [1, 4]);
        assert!(due_at(&[900; 9]).is_empty());
    }
}
