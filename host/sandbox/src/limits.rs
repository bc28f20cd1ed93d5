//! Every limit of the sandbox. An operator sets two of them; the rest are far above what a working
//! plugin needs.

use std::time::Duration;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// What one call of a plugin may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Bytes in all of its memories and tables.
    pub memory: u64,
    /// Time from its start, host calls included. Waiting for a slot does not count.
    pub timeout: Duration,
}

/// The size of a module's file.
pub const MODULE_BYTES: usize = 256 * MIB;
/// Compiler processes at a time.
pub const COMPILERS: usize = 2;
/// The time that one compilation may take.
pub const COMPILE_TIME: Duration = Duration::from_secs(600);
/// The memory that one compilation may take.
pub const COMPILE_BYTES: u64 = 4096 * MIB as u64;
/// Core modules of one component that are compiled apart from it, and shared. Any more are compiled with it.
pub const SHARED_MODULES: usize = 16;
/// Modules whose code is mapped at a time. A call in flight keeps its own beyond that.
pub const MAPPED_MODULES: usize = 128;
/// Compiled modules that stay in the cache while no plugin uses them.
pub const CACHE_FILES: usize = 256;
/// Their size together.
pub const CACHE_BYTES: u64 = 512 * MIB as u64;

/// Calls at a time, of all plugins.
pub const SLOTS: usize = 128;
/// Calls at a time that may be waiting: those of plugins that are known to wait, and those of any
/// other plugin beyond its [`OWN_SLOTS`].
pub const IO_SLOTS: usize = SLOTS / 2;
/// Calls at a time of a plugin that is not known to wait, for which it needs none of the [`IO_SLOTS`].
pub const OWN_SLOTS: usize = 4;
/// Calls at a time of one plugin.
pub const PLUGIN_SLOTS: usize = SLOTS / 4;
/// Calls at a time of the plugins that keep overrunning.
pub const DEMOTED_SLOTS: usize = SLOTS / 8;

/// Calls at a time of all webhooks. They are beside the [`SLOTS`], because a reconcile can wait for them.
pub const WEBHOOK_SLOTS: usize = 48;
/// Calls at a time of one webhook.
pub const SLOTS_OF_A_WEBHOOK: usize = 8;
/// Calls at a time of the webhooks that keep overrunning.
pub const DEMOTED_WEBHOOK_SLOTS: usize = 16;

/// Memories in a module.
pub const MEMORIES: u32 = 4;
/// Tables in a module.
pub const TABLES: u32 = 8;
/// Entries in a table.
pub const TABLE_ENTRIES: usize = 500_000;
/// Core instances in a component. A Python plugin has one for each native library.
pub const CORE_INSTANCES: u32 = 256;
/// The native stack of a call.
pub const STACK_BYTES: usize = MIB;
/// Plans, failures, streams and timers that a call holds at once.
pub const HANDLES: usize = 10_000;
/// The arguments of one host call, or a manifest.
pub const ARGUMENT_BYTES: usize = 32 * MIB;
/// All the plans and failures that a call builds, returned or not.
pub const BUILT_BYTES: usize = 64 * MIB;
/// One request for random bytes.
pub const RANDOM_BYTES: usize = MIB;

/// Log lines of a call. The rest are counted and dropped.
pub const LOG_LINES: usize = 256;
/// Their size together.
pub const LOG_BYTES: usize = 64 * KIB;
/// One log line or crash message. The rest is cut off.
pub const LINE_BYTES: usize = 8 * KIB;

/// A size as an operator would write it in a `Plugin`.
pub(crate) fn quantity(bytes: u64) -> String {
    [("Gi", 30), ("Mi", 20), ("Ki", 10)]
        .into_iter()
        .find(|(_, shift)| bytes != 0 && bytes.is_multiple_of(1 << shift))
        .map_or_else(|| format!("{bytes} bytes"), |(unit, shift)| format!("{}{unit}", bytes >> shift))
}
