//! A thread-safe memoization cache with string keys.

use std::fmt;
use std::sync::{PoisonError, RwLock};

use rustc_hash::FxHashMap;

pub struct Memo<T>(RwLock<FxHashMap<Box<str>, T>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

/// Omits the cached values, which are not part of the owner's logical state.
impl<T> fmt::Debug for Memo<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Memo")
    }
}

impl<T: Clone> Memo<T> {
    pub fn get_cached(&self, key: &str) -> Option<T> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).get(key).cloned()
    }

    /// Returns the value for `key`, calling `compute` on a cache miss. No lock is held during `compute`, so it may
    /// reenter the cache. If two threads race, both get the first inserted value.
    pub fn get_or_compute(&self, key: &str, compute: impl FnOnce() -> T) -> T {
        if let Some(cached) = self.get_cached(key) {
            return cached;
        }
        let computed = compute();
        self.0.write().unwrap_or_else(PoisonError::into_inner).entry(key.into()).or_insert(computed).clone()
    }
}
