//! The program's allocator. With jemalloc, a reconcile takes about a fifth less CPU time than with the C library's.
#![allow(unsafe_code, reason = "jemalloc finds its options under a symbol's name")]

use std::ffi::c_char;

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

/// The defaults would keep far more memory: four arenas for each core, freed pages for 10 s or until the next
/// allocation, and blocks of up to 32 KiB in each thread's cache.
#[unsafe(export_name = "_rjem_malloc_conf")]
static OPTIONS: &c_char =
    // SAFETY: the text is static, and ends in a zero byte.
    unsafe {
        &*c"narenas:2,background_thread:true,dirty_decay_ms:500,muzzy_decay_ms:0,tcache_max:4096".as_ptr()
    };
