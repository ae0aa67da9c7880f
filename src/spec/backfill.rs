//! Applies the current clause markers to the specs of older commits that lack them.

use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::{Clause, Document, Specs};
use crate::git::{self, Diff, ObjectId, Tree};
use crate::policy::{self, Policy};

/// Bounds the cached versions per path. Adjacent commits share nearly all their specs, so a few suffice.
const MAX_CACHED_VERSIONS: usize = 8;

pub struct SpecBackfill<'a> {
    policy: &'a Policy,
    current_specs: &'a Specs,
    document_cache: Mutex<FxHashMap<String, Vec<Arc<Document>>>>,
}

impl<'a> SpecBackfill<'a> {
    pub fn new(policy: &'a Policy, current_specs: &'a Specs) -> Self {
        Self { policy, current_specs, document_cache: Mutex::default() }
    }

    /// Returns the base and head specs of `diff`. A current clause that is missing from both is added to both
    /// unchanged.
    pub fn read_specs(&self, diff: &Diff) -> Result<(Specs, Specs), policy::Error> {
        let base = self.read_revision(&diff.base, self.current_specs)?;
        let head = self.read_revision(&diff.head, &base)?;
        // A clause of a format has no marker to backfill: if both revisions lack it, it was not written yet.
        let is_missing = |clause: &&Clause| {
            clause.format.is_none() && base.get_clause(&clause.id).or(head.get_clause(&clause.id)).is_none()
        };
        let clauses =
            self.current_specs.iter_clauses().filter(is_missing).map(|it| Clause { span: 0..0, ..it.clone() });
        let missing = Arc::new(Document { clauses: clauses.collect(), ..Document::default() });
        let add_missing_clauses = |specs: Specs| Specs::new([vec![missing.clone()], specs.documents].concat());
        Ok((add_missing_clauses(base), add_missing_clauses(head)))
    }

    fn read_revision(&self, tree: &Tree, cached: &Specs) -> Result<Specs, policy::Error> {
        let mut documents = Vec::new();
        for path in super::find_matching_paths(tree, self.policy.iter_spec_patterns())? {
            if let Some(id) = tree.get_object_id(&path)? {
                documents.push(self.read_document(tree, path, id)?);
            }
        }
        Ok(Specs::new(documents).add_formats(tree, &[self.policy], cached)?)
    }

    fn read_document(&self, tree: &Tree, path: String, id: ObjectId) -> Result<Arc<Document>, git::Error> {
        let cache = || self.document_cache.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(cached) = cache().get(&path).into_iter().flatten().find(|cached| cached.blob_id == Some(id)) {
            return Ok(cached.clone());
        }
        let current_clauses = self.current_specs.get_document(&path).map_or(&[][..], |document| &document.clauses);
        let source = super::read_spec_text(tree, &path)?.unwrap_or_default();
        let document =
            Arc::new(Document::parse_with_backfilled_markers(current_clauses, &path, &source).with_blob_id(id));
        let mut cache = cache();
        let versions = cache.entry(path).or_default();
        versions.insert(0, document.clone());
        versions.truncate(MAX_CACHED_VERSIONS);
        Ok(document)
    }
}
