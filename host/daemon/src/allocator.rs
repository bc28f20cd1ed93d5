//! Keeps the C library's allocator from holding on to memory that was needed only briefly.

/// Has large buffers go back to the system when they are freed. glibc starts out so, but raises its
/// threshold to the size of the first such buffer, after which each module that is loaded leaves
/// its size behind in some thread's arena.
#[allow(unsafe_code, reason = "there is no safe binding for this setting")]
pub fn return_large_buffers() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes two integers, and is called before any other thread exists.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 512 << 10);
    }
}
