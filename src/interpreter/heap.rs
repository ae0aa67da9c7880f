//! The mutable objects of test code, with a journal for undoing a branch or a whole test.

use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::value::{HeapId, Value};
use crate::syntax::{Name, SequenceKind};
use crate::trace::term::{SourceRange, Term};

pub type Bindings = IndexMap<Name, Value, FxBuildHasher>;
/// Record keys and values, indexed by key hash.
pub type Entries = IndexMap<u128, (Term, Value), FxBuildHasher>;

#[derive(Clone)]
pub enum Object {
    List(SequenceKind, Vec<Value>),
    Record(Entries),
    Scope(Scope),
    /// An object whose contents depend on production code.
    Symbolic(Term),
}

#[derive(Clone)]
pub struct Scope {
    pub bindings: Bindings,
    /// The names among `bindings` that cannot be assigned.
    pub constant_names: FxHashSet<Name>,
    pub parent: Option<HeapId>,
    pub kind: ScopeKind,
}

#[derive(Clone)]
pub enum ScopeKind {
    Block,
    /// A function call, with the names that it declares `global` or `nonlocal`.
    Call(Vec<Name>),
    /// A module, with its exports and the external modules that it star-imports.
    Module {
        exports: Bindings,
        star_imports: Vec<Term>,
    },
    /// A package or module whose declarations are evaluated on first use.
    Lazy(super::lazy_scopes::DeclarationResolver),
    Class(Rc<Class>),
    /// A class instance. An instance of a test class (`is_test`) never escapes to production code as a whole.
    Instance {
        class: HeapId,
        is_test: bool,
    },
}

#[derive(Clone, Default)]
pub struct Class {
    /// The ancestor classes defined in test code, in method resolution order.
    pub ancestors: Vec<HeapId>,
    /// The base classes defined outside test code, including inherited ones.
    pub external_bases: Vec<Term>,
    /// Digests of the names of the direct bases, whose order determines method resolution.
    pub base_digests: Vec<Term>,
    pub decorators: Vec<Value>,
}

/// Whether a list represents an iterator, which yields its items only once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IteratorState {
    NotIterator,
    /// An iterable such as a range, which is no list and is never exhausted.
    Reusable,
    Unused,
    Used,
}

#[derive(Clone)]
pub struct Slot {
    pub object: Rc<Object>,
    pub range: SourceRange,
    /// The term that represents the object after it has escaped to production code. For a class, its cached term.
    pub escaped_term: Option<Term>,
    pub iterator_state: IteratorState,
    /// The heap's generation when the slot was allocated or last saved to the journal.
    generation: u32,
}

#[derive(Clone, Copy)]
pub struct HeapCheckpoint {
    journal_length: usize,
    slot_count: usize,
    generation: u32,
}

/// The slots that were modified or allocated after a checkpoint.
pub struct HeapChanges {
    /// Each modified slot with its old and its new state.
    modified: Vec<(HeapId, Slot, Slot)>,
    allocated: Vec<Slot>,
}

#[derive(Default)]
pub struct Heap {
    slots: Vec<Slot>,
    /// The state of each slot before its first modification in a generation.
    journal: Vec<(HeapId, Slot)>,
    /// Identifies the innermost active checkpoint.
    generation: u32,
    /// The highest generation so far. Generations are never reused.
    last_generation: u32,
}

impl HeapId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl HeapCheckpoint {
    /// Returns `true` if object `id` was allocated after this checkpoint.
    pub fn precedes(self, id: HeapId) -> bool {
        id.0 as usize >= self.slot_count
    }
}

impl Heap {
    pub fn allocate(&mut self, object: Object, range: SourceRange) -> HeapId {
        self.slots.push(Slot {
            object: Rc::new(object),
            range,
            escaped_term: None,
            iterator_state: IteratorState::NotIterator,
            generation: self.generation,
        });
        HeapId(self.slots.len() as u32 - 1)
    }

    pub fn allocate_scope(&mut self, parent: Option<HeapId>, kind: ScopeKind, range: SourceRange) -> HeapId {
        self.allocate(
            Object::Scope(Scope { bindings: Bindings::default(), constant_names: FxHashSet::default(), parent, kind }),
            range,
        )
    }

    pub fn get_slot(&self, id: HeapId) -> &Slot {
        &self.slots[id.0 as usize]
    }

    pub fn get_slot_mut(&mut self, id: HeapId) -> &mut Slot {
        let slot = &mut self.slots[id.0 as usize];
        if slot.generation != self.generation {
            self.journal.push((id, slot.clone()));
            slot.generation = self.generation;
        }
        slot
    }

    pub fn get(&self, id: HeapId) -> &Object {
        &self.get_slot(id).object
    }

    pub fn get_mut(&mut self, id: HeapId) -> &mut Object {
        Rc::make_mut(&mut self.get_slot_mut(id).object)
    }

    pub fn get_scope(&self, id: HeapId) -> Option<&Scope> {
        if let Object::Scope(scope) = self.get(id) { Some(scope) } else { None }
    }

    pub fn get_scope_kind(&self, id: HeapId) -> Option<&ScopeKind> {
        self.get_scope(id).map(|scope| &scope.kind)
    }

    pub fn get_scope_kind_mut(&mut self, id: HeapId) -> Option<&mut ScopeKind> {
        if let Object::Scope(scope) = self.get_mut(id) { Some(&mut scope.kind) } else { None }
    }

    pub fn get_class(&self, id: HeapId) -> Option<Rc<Class>> {
        if let Some(ScopeKind::Class(class)) = self.get_scope_kind(id) { Some(class.clone()) } else { None }
    }

    pub fn get_binding(&self, id: HeapId, name: &str) -> Option<&Value> {
        self.get_scope(id)?.bindings.get(name)
    }

    pub fn list_bindings(&self, id: HeapId) -> Vec<(Name, Value)> {
        self.get_scope(id)
            .iter()
            .flat_map(|scope| &scope.bindings)
            .map(|(name, it)| (name.clone(), it.clone()))
            .collect()
    }

    pub fn set_binding(&mut self, id: HeapId, name: impl Into<Name>, value: Value) {
        if let Object::Scope(scope) = self.get_mut(id) {
            scope.bindings.insert(name.into(), value);
        }
    }

    pub(super) fn mark_constant(&mut self, id: HeapId, name: &Name) {
        if let Object::Scope(scope) = self.get_mut(id) {
            scope.constant_names.insert(name.clone());
        }
    }

    /// Iterates over the objects that were allocated when there were at least `slot_count` slots.
    pub fn iter_objects_from(&self, slot_count: usize) -> impl Iterator<Item = &Object> {
        self.slots.iter().skip(slot_count).map(|slot| &*slot.object)
    }

    pub fn get_slot_count(&self) -> usize {
        self.slots.len()
    }

    pub fn create_checkpoint(&mut self) -> HeapCheckpoint {
        let checkpoint = HeapCheckpoint {
            journal_length: self.journal.len(),
            slot_count: self.slots.len(),
            generation: self.generation,
        };
        self.last_generation += 1;
        self.generation = self.last_generation;
        checkpoint
    }

    /// Returns `true` if an object allocated before `checkpoint` has been modified since.
    pub fn has_changed_since(&self, checkpoint: HeapCheckpoint) -> bool {
        let mut older = self.journal.iter().skip(checkpoint.journal_length).filter(|(id, _)| !checkpoint.precedes(*id));
        older.any(|(id, old)| !Rc::ptr_eq(&old.object, &self.get_slot(*id).object))
    }

    /// Iterates over the objects that were allocated before `checkpoint` and modified since, each with its state at
    /// `checkpoint` and its current state.
    pub fn iter_modified_slots(&self, checkpoint: HeapCheckpoint) -> impl Iterator<Item = (HeapId, [&Slot; 2])> {
        let mut seen = FxHashSet::default();
        let entries = self.journal.iter().skip(checkpoint.journal_length);
        let first_entries = entries.filter(move |(id, _)| !checkpoint.precedes(*id) && seen.insert(*id));
        first_entries.map(|(id, old)| (*id, [old, self.get_slot(*id)]))
    }

    /// Restores the slots modified since `checkpoint` and returns their replaced states. Objects allocated after
    /// `checkpoint` are unchanged.
    pub fn undo_changes(&mut self, checkpoint: HeapCheckpoint) -> IndexMap<HeapId, Slot, FxBuildHasher> {
        let mut undone = IndexMap::default();
        for (id, old) in
            self.journal.drain(checkpoint.journal_length..).rev().filter(|(id, _)| !checkpoint.precedes(*id))
        {
            let new = std::mem::replace(&mut self.slots[id.0 as usize], old);
            undone.entry(id).or_insert(new);
        }
        self.generation = checkpoint.generation;
        undone.sort_keys();
        undone
    }

    /// Discards `checkpoint` and returns the changes since, which remain in effect.
    pub fn commit_changes(&mut self, checkpoint: HeapCheckpoint) -> HeapChanges {
        let undone = self.undo_changes(checkpoint);
        let modified = undone.into_iter().map(|(id, new)| (id, self.get_slot(id).clone(), new)).collect();
        let changes = HeapChanges { modified, allocated: self.slots.split_off(checkpoint.slot_count) };
        self.apply_changes(&changes);
        changes
    }

    /// Returns `true` if each slot that `changes` modifies is one of `equal_objects`, or still has its old state.
    pub fn can_apply_changes(&self, changes: &HeapChanges, equal_objects: &FxHashSet<HeapId>) -> bool {
        let is_unchanged = |old: &Slot, slot: &Slot| {
            Rc::ptr_eq(&old.object, &slot.object) && old.escaped_term.is_none() && slot.escaped_term.is_none()
        };
        changes.modified.iter().all(|(id, old, _)| equal_objects.contains(id) || is_unchanged(old, self.get_slot(*id)))
    }

    /// Applies `changes`, which must have been made to a heap with as many slots as this one.
    pub fn apply_changes(&mut self, changes: &HeapChanges) {
        let generation = self.generation;
        for (id, _, new) in &changes.modified {
            let slot = self.get_slot_mut(*id);
            *slot = Slot { generation, range: slot.range.clone(), ..new.clone() };
        }
        self.slots.extend(changes.allocated.iter().map(|slot| Slot { generation, ..slot.clone() }));
    }

    /// Undoes all changes since `checkpoint` and frees the objects allocated after it.
    pub fn restore_checkpoint(&mut self, checkpoint: HeapCheckpoint) {
        self.undo_changes(checkpoint);
        self.slots.truncate(checkpoint.slot_count);
    }
}
