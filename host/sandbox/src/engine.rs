//! wasmtime's configuration. The host and its compiler process both take theirs from here, so what
//! one compiles, the other can load.

use std::num::NonZeroUsize;

use wasmtime::{
    Config, Enabled, Engine, OptLevel, PoolingAllocationConfig, RegallocAlgorithm, WasmBacktraceDetails,
};

use crate::error::{Error, one_line};
use crate::limits::{CORE_INSTANCES, MEMORIES, SLOTS, STACK_BYTES, TABLE_ENTRIES, TABLES, WEBHOOK_SLOTS};

/// How much of a trapped guest's stack is kept.
pub(crate) const BACKTRACE_FRAMES: NonZeroUsize = NonZeroUsize::new(64).unwrap();

/// Host calls run on the guest's stack, below its deepest frame.
const HOST_STACK_BYTES: usize = 3 << 20;

/// Where guests' memories live. Compiled code depends on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    /// In slots reserved at the start, each so large that code needs no bounds checks.
    Pooled,
    /// In small mappings made for each call, for hosts with little address space.
    OnDemand,
}

impl Layout {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Layout::Pooled => "pooled",
            Layout::OnDemand => "on-demand",
        }
    }
}

/// The engines that run guests. They differ only in their pools, so each loads the same compiled code.
pub(crate) struct Engines {
    /// Its slots keep few pages between calls, so a rare large call leaves no memory behind.
    pub(crate) small: Engine,
    /// For a module that brings its language's runtime. Every call dirties megabytes, which are quicker to
    /// overwrite than to fault in again.
    pub(crate) large: Engine,
    pub(crate) layout: Layout,
}

/// A module of at least this size runs on [`Engines::large`].
pub(crate) const LARGE_MODULE_BYTES: usize = 2 << 20;

/// The engines, with pools if the address space for those can be had.
pub(crate) fn for_calls() -> Result<Engines, Error> {
    let pooled = |warm_slots, resident_bytes| {
        Engine::new(config(Layout::Pooled).allocation_strategy(pool(warm_slots, resident_bytes)))
    };
    match pooled(8, 192 << 10).and_then(|small| Ok((small, pooled(16, 4 << 20)?))) {
        Ok((small, large)) => Ok(Engines { small, large, layout: Layout::Pooled }),
        Err(error) => {
            tracing::warn!(
                "cannot reserve address space for the instance pool, so calls will be slower: {}",
                one_line(error)
            );
            let on_demand = || Engine::new(&config(Layout::OnDemand)).map_err(|e| Error::Start(one_line(e)));
            Ok(Engines { small: on_demand()?, large: on_demand()?, layout: Layout::OnDemand })
        }
    }
}

/// The engine of the compiler process.
pub(crate) fn for_compiling(layout: Layout) -> wasmtime::Result<Engine> {
    Engine::new(&config(layout))
}

fn config(layout: Layout) -> Config {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .max_wasm_stack(STACK_BYTES)
        .async_stack_size(STACK_BYTES + HOST_STACK_BYTES)
        .wasm_memory64(false)
        // A saved Python or JavaScript heap is large and sparse. By default it would be copied for
        // each call, and not mapped.
        .memory_guaranteed_dense_image_size(128 << 20)
        // A recording must replay the same on another processor.
        .relaxed_simd_deterministic(true)
        .wasm_backtrace_max_frames(Some(BACKTRACE_FRAMES))
        .wasm_backtrace_details(WasmBacktraceDetails::Disable)
        // Only native debuggers read these, and every loaded module would pay for them in memory.
        .generate_address_map(false)
        .native_unwind_info(false)
        .debug_symbols(false);
    // The tests compile many large modules, and call each only a few times.
    if cfg!(debug_assertions) {
        config
            .cranelift_opt_level(OptLevel::None)
            .cranelift_regalloc_algorithm(RegallocAlgorithm::SinglePass);
    }
    if layout == Layout::OnDemand {
        config.memory_reservation(0).memory_reservation_for_growth(32 << 20).memory_guard_size(64 << 10);
    }
    config
}

fn pool(warm_slots: u32, resident_bytes: usize) -> PoolingAllocationConfig {
    let slots = (SLOTS + WEBHOOK_SLOTS) as u32;
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(slots)
        .total_stacks(slots)
        .total_memories(slots * MEMORIES)
        .max_memories_per_component(MEMORIES)
        .max_memories_per_module(MEMORIES)
        .total_tables(slots * TABLES)
        .max_tables_per_component(TABLES)
        .max_tables_per_module(TABLES)
        .table_elements(TABLE_ENTRIES)
        .total_core_instances(slots * CORE_INSTANCES)
        .max_core_instances_per_component(CORE_INSTANCES)
        // Go puts every function in a table, and each one takes room in the instance.
        .max_core_instance_size(32 << 20)
        .max_component_instance_size(64 << 20)
        // A warm slot keeps pages and its last module's file, so idle plugins must not each have one.
        .max_unused_warm_slots(warm_slots);
    // Without the scan, the kept range is resident whether or not the guest touched it.
    if PoolingAllocationConfig::is_pagemap_scan_available() {
        pool.pagemap_scan(Enabled::Auto)
            .linear_memory_keep_resident(resident_bytes)
            .table_keep_resident(64 << 10);
    }
    pool
}
