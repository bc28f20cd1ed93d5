//! The program's allocator. With jemalloc, a reconcile takes about a fifth less CPU time than with the C library's.
#![allow(unsafe_code, reason = "jemalloc finds its options under a symbol's name")]

use std::ffi::{CStr, c_char};

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

/// The defaults would keep far more memory: four arenas for each core, freed pages for 10 s or until the next
/// allocation, and up to 200 blocks of each size in each thread's cache, every one of which holds on to its page.
const OPTIONS: &CStr =
    c"narenas:2,background_thread:true,dirty_decay_ms:500,muzzy_decay_ms:0,cache_oblivious:false,\
    tcache_max:4096,tcache_ncached_max:1-128:48|129-640:16|641-4096:4";

#[unsafe(export_name = "_rjem_malloc_conf")]
// SAFETY: the text is static, and has at least its zero byte.
static MALLOC_CONF: &c_char = unsafe { &*OPTIONS.as_ptr() };
