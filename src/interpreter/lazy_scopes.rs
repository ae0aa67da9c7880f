//! Scopes whose declarations are evaluated on first use, so that their order does not matter and unused ones are
//! never lowered.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{HeapId, Interpreter, ScopeKind, Value};
use crate::syntax::Name;
use crate::trace::Intrinsic;
use crate::trace::term::{SourceRange, Term};

/// The maximum number of declarations that are being evaluated at once.
const MAX_DECLARATION_DEPTH: usize = 200;

/// Evaluates the declaration of a name in the given lazy scope. Returns `None` if the scope has none.
pub type DeclarationResolver = Rc<dyn Fn(&mut Interpreter, HeapId, &Name) -> Option<Value>>;

/// The evaluated declarations. They are outside the heap, so that a first use in one arm of a branch needs no merge.
#[derive(Clone, Default)]
pub(super) struct DeclarationCache {
    values: FxHashMap<(HeapId, Name), Option<Value>>,
    depth: usize,
}

impl Interpreter<'_> {
    /// Allocates a scope in which `resolver` supplies each name that has no binding, at most once per test.
    pub fn allocate_lazy_scope(
        &mut self,
        parent: Option<HeapId>,
        resolver: DeclarationResolver,
        range: SourceRange,
    ) -> HeapId {
        self.heap.allocate_scope(parent, ScopeKind::Lazy(resolver), range)
    }

    /// Returns the declared value of `name` if `scope` is a lazy scope that declares it.
    pub fn resolve_declaration(&mut self, scope: HeapId, name: &Name) -> Option<Value> {
        let ScopeKind::Lazy(resolver) = self.heap.get_scope_kind(scope)? else { return None };
        let (resolver, key) = (resolver.clone(), (scope, name.clone()));
        if let Some(cached) = self.declarations.values.get(&key) {
            return cached.clone();
        }
        if self.declarations.depth == MAX_DECLARATION_DEPTH {
            self.exhaust_fuel();
            return None;
        }
        let cycle = Term::new_op(Intrinsic::Cycle, Vec::new(), self.heap.get_slot(scope).range.clone());
        self.declarations.values.insert(key.clone(), Some(cycle.into()));
        // An initializer does not depend on the conditions of its first use.
        let (guards, was_setup) =
            (std::mem::take(self.recorder.get_guards_mut()), std::mem::replace(&mut self.is_setup, true));
        self.declarations.depth += 1;
        let value = resolver(self, scope, name);
        self.declarations.depth -= 1;
        (*self.recorder.get_guards_mut(), self.is_setup) = (guards, was_setup);
        self.declarations.values.insert(key, value.clone());
        value
    }
}
