//! A thread-safe map that holds one value of each type.

use std::any::{Any, TypeId};
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use super::locks::lock;

#[derive(Debug, Default)]
pub struct TypeMap(Mutex<FxHashMap<TypeId, Arc<dyn Any + Send + Sync>>>);

impl TypeMap {
    /// Returns the value of type `T`, inserting its default on the first call.
    pub fn get_or_default<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let value = lock(&self.0).entry(TypeId::of::<T>()).or_insert_with(|| Arc::<T>::default()).clone();
        value.downcast().unwrap_or_default()
    }
}
