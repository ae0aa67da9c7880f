//! Applies open deltas to the main specs, so that each requirement is one clause with its latest wording.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::spec::{Clause, Document};

/// The removals and renames in a delta, which is a spec under OpenSpec's `changes/<name>/`.
#[derive(Clone, Debug, Default)]
pub(in crate::spec) struct Delta {
    /// The repository-relative path of `changes/<name>`.
    pub change_directory: String,
    pub removed: Vec<String>,
    /// Pairs of the old and the new ID.
    pub renamed: Vec<(String, String)>,
}

/// Returns `documents` with only the clauses that are in effect after renames, removals and restatements.
pub(in crate::spec) fn apply_deltas(documents: &[Arc<Document>]) -> Vec<Arc<Document>> {
    let iter_deltas = || documents.iter().filter_map(|document| Some((document, document.delta.as_ref()?)));
    let renamed: FxHashMap<_, _> = iter_deltas().flat_map(|(_, it)| &it.renamed).map(|(old, new)| (old, new)).collect();
    let removed: FxHashSet<_> = iter_deltas().flat_map(|(_, delta)| &delta.removed).collect();
    let mut restatements: FxHashMap<&String, Vec<&Clause>> = FxHashMap::default();
    for clause in iter_deltas().flat_map(|(document, _)| &document.clauses) {
        restatements.entry(&clause.id).or_default().push(clause);
    }
    let main_clauses = documents.iter().filter(|document| document.delta.is_none()).flat_map(|it| &it.clauses);
    let main_clauses: FxHashMap<_, _> = main_clauses.map(|clause| (&clause.id, clause)).collect();
    // A rename that the main spec already has does not apply again.
    let find_new_id = |id: &String| renamed.get(id).copied().filter(|new| !main_clauses.contains_key(new));
    let old_ids: FxHashMap<_, _> = renamed.iter().map(|(&old, &new)| (new, old)).collect();

    let apply_to_main = |clause: &Clause| {
        let id = find_new_id(&clause.id).unwrap_or(&clause.id);
        (!removed.contains(id) && !restatements.contains_key(id)).then(|| Clause { id: id.clone(), ..clause.clone() })
    };
    let apply_to_delta = |clause: &Clause| {
        let (last, others) = restatements.get(&clause.id)?.split_last()?;
        let main = main_clauses.get(&clause.id).or_else(|| main_clauses.get(old_ids.get(&clause.id)?));
        (last.location == clause.location).then(|| Clause {
            other_restatements: others.iter().copied().cloned().collect(),
            superseded: main.map(|&main| Box::new(main.clone())),
            ..clause.clone()
        })
    };
    let is_affected =
        |it: &Clause| renamed.contains_key(&it.id) || removed.contains(&it.id) || restatements.contains_key(&it.id);
    let apply = |document: &Arc<Document>| match document.delta {
        Some(_) => Arc::new(document.filter_clauses(apply_to_delta)),
        None if document.clauses.iter().any(is_affected) => Arc::new(document.filter_clauses(apply_to_main)),
        None => document.clone(),
    };
    documents.iter().map(apply).collect()
}

impl Document {
    /// Returns a copy with the clauses that `convert` returns. No other text remains, so that superseded wording is
    /// not mistaken for a clause that was only moved.
    fn filter_clauses(&self, convert: impl Fn(&Clause) -> Option<Clause>) -> Self {
        let mut document = Self {
            path: self.path.clone(),
            waivers: self.waivers.clone(),
            examples: self.examples.clone(),
            misplaced_blocks: self.misplaced_blocks.clone(),
            is_from_format: true,
            delta: self.delta.clone(),
            block_offsets: vec![0],
            ..Self::default()
        };
        for clause in self.clauses.iter().filter_map(convert) {
            let (span, start) = (clause.span.clone(), document.tokens.len());
            let offsets = self.block_offsets[self.block_offsets.partition_point(|&it| it <= span.start)..].iter();
            document.block_offsets.extend(offsets.take_while(|&&it| it <= span.end).map(|it| it - span.start + start));
            document.tokens.push_str(&self.tokens[span]);
            document.section_hashes.push(clause.outline_hash);
            document.clauses.push(Clause { span: start..document.tokens.len(), ..clause });
        }
        document
    }
}
