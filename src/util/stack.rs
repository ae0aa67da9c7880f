//! The stack size of worker threads.

/// Recursion depth follows the nesting of the input. Unused stack pages are never committed, but they count toward
/// `RLIMIT_AS`: 16 workers and the command's thread reserve 544 MiB.
pub const THREAD_STACK_BYTES: usize = 32 << 20;
