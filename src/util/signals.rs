//! Defers termination signals until temporary files have been removed.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::{flag, low_level};

use super::locks::lock;

/// The number of live guards, or `None` until the first guard has registered the signal handlers.
static GUARD_COUNT: Mutex<Option<usize>> = Mutex::new(None);
/// Mirrors `GUARD_COUNT == 0` for the signal handlers, which cannot take a lock.
static USE_DEFAULT_HANDLER: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static PENDING_SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// Defers SIGINT, SIGTERM and SIGHUP until the last live guard is dropped.
pub struct SignalGuard(());

impl SignalGuard {
    pub fn new() -> io::Result<Self> {
        let mut guard_count = lock(&GUARD_COUNT);
        if guard_count.is_none() {
            register_handlers()?;
        }
        *guard_count.get_or_insert_default() += 1;
        USE_DEFAULT_HANDLER.store(false, Ordering::SeqCst);
        Ok(Self(()))
    }
}

impl Drop for SignalGuard {
    fn drop(&mut self) {
        let mut guard_count = lock(&GUARD_COUNT);
        *guard_count = guard_count.map(|count| count - 1);
        if *guard_count != Some(0) {
            return;
        }
        USE_DEFAULT_HANDLER.store(true, Ordering::SeqCst);
        if let signal @ 1.. = PENDING_SIGNAL.load(Ordering::SeqCst) {
            // A failure to raise the signal again is unrecoverable, so it is ignored.
            let _ = low_level::emulate_default_handler(signal as i32);
        }
    }
}

fn register_handlers() -> io::Result<()> {
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        flag::register_conditional_default(signal, USE_DEFAULT_HANDLER.clone())?;
        flag::register_usize(signal, PENDING_SIGNAL.clone(), signal as usize)?;
    }
    // With a handler installed, a write that exceeds `ulimit -f` returns an ordinary I/O error.
    flag::register(SIGXFSZ, Arc::default()).map(drop)
}

/// Returns an error if a termination signal is pending, so that callers cancel their work.
pub fn check_signals() -> io::Result<()> {
    if PENDING_SIGNAL.load(Ordering::SeqCst) == 0 { Ok(()) } else { Err(io::Error::other("interrupted")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signals_stay_deferred_while_an_overlapping_guard_is_live() {
        let (first, second) = (SignalGuard::new().unwrap(), SignalGuard::new().unwrap());
        drop(first);
        assert!(!USE_DEFAULT_HANDLER.load(Ordering::SeqCst));
        drop(second);
    }
}
