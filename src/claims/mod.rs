//! Extracts the claims of each clause's tests on base and checks that head still makes them.

mod accounting;
mod aggregation;
mod change_anchoring;
mod collect;
mod compare;
mod evaluated_tags;
mod example_targets;
mod file_pair;
mod impact;
mod language;
mod matching;
mod newly_tagged;
mod run_comparison;
mod test_listing;
mod token_comparison;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rayon::prelude::*;

use self::compare::Comparator;
use self::evaluated_tags::EvaluatedTags;
pub use self::impact::rules::{ImpactRules, has_runner_config_changed};
use self::language::find_language;
pub use self::language::{
    Language, Languages, find_toolchain, list_example_runners, list_frontends, list_symbol_rules, list_toolchains,
};
pub use self::matching::ApiChange;
use self::matching::IndexedTest;
pub use self::test_listing::{find_test_files, list_tests};
use crate::finding::{Change, Side};
pub use crate::git::Error;
use crate::git::{Diff, Tree};
pub use crate::interpreter::backfilled_tags::BackfilledTags;
use crate::interpreter::request::{BodyFilter, CollectionRequest};
use crate::project::tags::{CitationSyntax, TagOptions};
use crate::project::{Project, ProjectOptions};
use crate::symbols::SymbolDiff;
use crate::syntax;
pub use crate::trace::{Citation, CitingTest, TestRow};

/// The input that the policy and the specs give to the comparison. Clause IDs are base's unless stated otherwise.
#[derive(Clone, Default)]
pub struct ComparisonOptions {
    pub languages: Languages,
    pub project: ProjectOptions,
    /// The clause IDs of both revisions, which identify tags in ambiguous notations and golden files named after a clause.
    pub clauses: BTreeSet<String>,
    /// The notations of the spec formats on base and on head.
    pub citation_syntaxes: [Vec<Arc<dyn CitationSyntax>>; 2],
    /// Maps the head ID of each renumbered clause to its base ID.
    pub renumbered: BTreeMap<String, String>,
    /// The clauses that head removes or renumbers. Unchanged files are also searched for their tags.
    pub removed_clause_ids: BTreeSet<String>,
    pub backfilled_tags: Arc<BackfilledTags>,
    /// The parse cache. Comparisons that share it parse identical source text once.
    pub cache: Arc<syntax::LoweringCache>,
    /// A `(clause, target)` pair for each base example, where `target` is a `call` target or a script path.
    pub example_targets: Vec<(String, String)>,
    /// Whether a waiver or an area's mode may let one changed clause pass where another would fail.
    pub may_excuse_changes: bool,
    /// Whether files that import an edited test are searched for outside its directory too.
    pub searches_all_directories: bool,
}

#[derive(Debug, Default)]
pub struct ClauseChanges {
    /// The changes that need an edited clause or a waiver.
    pub changed: Vec<Change>,
    /// The changes that are only notices.
    pub refactored: Vec<Change>,
    /// The members of `changed` that are only notices if all their tests, each a `(path, name)`, have passing results.
    pub verifiable: Vec<(Change, BTreeSet<(String, String)>)>,
}

/// The results that the regression run needs. A test is keyed by its defining path and its name on base.
#[derive(Debug, Default)]
pub struct TestEvidence {
    pub api_changes: BTreeMap<(String, String), BTreeSet<ApiChange>>,
    /// The tests that make a claim which head does not.
    pub changed_tests: BTreeSet<(String, String)>,
    /// The files whose edits change those claims.
    pub changed_paths: BTreeSet<String>,
}

/// The result of comparing the claims of the affected files.
#[derive(Debug, Default)]
pub struct Comparison {
    /// The changes by base clause ID. Clauses without changes are omitted.
    pub clauses: BTreeMap<String, ClauseChanges>,
    pub base_citations: Vec<Citation>,
    pub head_citations: Vec<Citation>,
    pub evidence: TestEvidence,
    /// Tags that the diff adds to the source text and that belong to no test.
    pub stray_tags: Vec<Citation>,
    /// Citations in a spec format's notation that the diff adds and that are ambiguous or name no clause.
    pub unresolved_citations: Vec<Citation>,
    /// The number of base tests that were compared. `claim_count` is the number of their claims.
    pub test_count: usize,
    pub claim_count: usize,
}

pub fn create_project(tree: &Tree, side: Side, options: &ComparisonOptions) -> Project {
    let frontends = list_frontends(options.languages);
    let mut project = Project::new(tree.clone(), frontends, options.project.clone(), options.cache.clone());
    if let Some(runners) = options.languages.token_runners {
        project.token_runners.get_or_init(|| runners);
    }
    project.tag_options = TagOptions {
        syntax_table: options.languages.token_syntax,
        clauses: options.clauses.clone(),
        citation_syntaxes: options.citation_syntaxes[side as usize].clone(),
    };
    project
}

/// Compares the claims of the base and head revisions of `diff`.
pub fn compare_revisions(diff: &Diff, options: &ComparisonOptions) -> Result<Comparison, Error> {
    let [base, head] = [(&diff.base, Side::Base), (&diff.head, Side::Head)].map(|(tree, side)| {
        let mut project = create_project(tree, side, options);
        project.edited_paths.extend(diff.paths.iter().map(|changed| changed.path.clone()));
        project
    });
    head.sibling.get_or_init(|| base.files.clone());
    Project::preload_support_imports([&base, &head]);
    let symbol_diff = SymbolDiff::new(&base, &head, diff, list_symbol_rules(options.languages));
    let has_snapshot_changes = diff.paths.iter().any(|changed| base.is_snapshot(&changed.path));
    let mut aggregator =
        Comparator { base: &base, head: &head, diff, options, symbol_diff: &symbol_diff, has_snapshot_changes }
            .compare_claims();
    // The search of all test code is avoided if the gate is certain to fail without it.
    let may_pass = aggregator.list_changed_clauses().is_empty()
        || options.may_excuse_changes
        || diff.paths.iter().any(|it| !base.languages.is_source_file(&it.path));
    if may_pass
        && !options.searches_all_directories
        && impact::is_edited_test_imported([&base, &head], diff, options.languages)
    {
        return compare_revisions(diff, &ComparisonOptions { searches_all_directories: true, ..options.clone() });
    }
    for (clause, change) in
        crate::project::snapshots::diff_clause_golden_files(&base, &head, diff, &options.clauses, &options.renumbered)
    {
        aggregator.add_change(&clause, change, aggregation::ChangeSeverity::Violation);
    }
    token_comparison::compare_blocks([&base, &head], options, &mut aggregator);
    let mut comparison = aggregator.into_comparison();
    change_anchoring::anchor_changes(&mut comparison, [&base, &head], diff);
    base.take_read_error()?;
    head.take_read_error()?;
    // Freeing the caches of a large repository would delay the report.
    drop(symbol_diff);
    rayon::spawn(move || drop((base, head)));
    Ok(comparison)
}

/// Lists every test in `tree` that cites a clause. The claims of a parametrized test's rows are summed.
pub fn list_citing_tests(tree: &Tree, side: Side, options: &ComparisonOptions) -> Result<Vec<CitingTest>, Error> {
    let project = create_project(tree, side, options);
    // Excludes backfilled tags, and those that the synthetic test of a helper copies from its callers.
    let is_direct_tag = |tag: &&crate::trace::Tag| tag.range.is_some() || tag.consumer.is_some();
    let list_file_tests = |path: &String| {
        let mut citing_tests = BTreeMap::new();
        let request = CollectionRequest {
            project: &project,
            backfilled_tags: &options.backfilled_tags,
            path,
            selected_names: None,
            searches_golden_files: true,
            uses_symbolic_rows: false.into(),
            awaits_callbacks: false,
            body_filter: BodyFilter::All,
        };
        let (tests, mut evaluated_tags) =
            (collect::collect_tests(options.languages, &request), EvaluatedTags::default());
        evaluated_tags.add_tests(path, &tests);
        for indexed_test in tests.into_iter().map(IndexedTest::new) {
            let (test, claim_count) =
                (&indexed_test.test, indexed_test.assertions().len() + indexed_test.test.stored_snapshots.len());
            let clauses: BTreeMap<_, _> = test
                .tags
                .iter()
                .rev()
                .filter(is_direct_tag)
                .map(|tag| (tag.clause.to_string(), tag.consumer.clone()))
                .collect();
            for (clause, consumer) in clauses {
                let (name, line) = (test.name.clone(), test.range.get_line());
                let key = (line, name.clone(), clause.clone());
                let citing_test = citing_tests.entry(key).or_insert(CitingTest {
                    defining_path: test.range.source.path.clone(),
                    consumer,
                    ..CitingTest::new(name, path.clone(), line, clause, 0)
                });
                citing_test.claims += claim_count;
                citing_test.rows.extend((claim_count > 0).then(|| TestRow::new(test, &citing_test.clause)));
            }
        }
        (citing_tests, evaluated_tags)
    };
    let (mut tests, mut evaluated_tags) = (Vec::new(), EvaluatedTags::default());
    let files: Vec<_> = impact::find_citing_files(&project, options, None).par_iter().map(list_file_tests).collect();
    for (file_tests, file_tags) in files {
        tests.extend(file_tests.into_values());
        evaluated_tags.merge(file_tags);
    }
    tests.extend(token_comparison::list_citing_blocks(&project, options, &evaluated_tags));
    project.take_read_error()?;
    Ok(tests)
}
