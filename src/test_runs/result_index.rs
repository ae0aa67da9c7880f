//! Finds the results that belong to a tagged test, by file, suites and name.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::block_titles::BlockResults;
use super::titles::{self, TitlePattern, has_path_suffix, normalize_titles, split_words, strip_parameters};
use crate::claims::{self, CitingTest, Languages, TestRow};
use crate::execution::test_driver::TestResult;
use crate::project::Project;
use crate::util::memo::Memo;
use crate::util::paths::get_stem;

pub struct ResultIndex<'a> {
    project: &'a Project,
    languages: Languages,
    pub results: Vec<&'a TestResult>,
    /// The indexes of the results whose name, class or suites contain each word.
    by_word: FxHashMap<&'a str, Vec<usize>>,
    block_results: Memo<Option<Arc<BlockResults>>>,
}

/// Table rows that cannot be told apart by their results, and the indexes of those results.
pub struct RowGroup {
    pub row_count: usize,
    pub result_indexes: Vec<usize>,
}

impl<'a> ResultIndex<'a> {
    pub fn new(project: &'a Project, languages: Languages, results: Vec<&'a TestResult>) -> Self {
        let mut by_word = FxHashMap::<_, Vec<_>>::default();
        for (index, result) in results.iter().enumerate() {
            let names = result.suites.iter().chain([&result.class_name, &result.name]);
            for word in names.flat_map(|name| split_words(name)).collect::<BTreeSet<_>>() {
                by_word.entry(word).or_default().push(index);
            }
        }
        Self { project, languages, results, by_word, block_results: Memo::default() }
    }

    /// Returns the results of each row of `test`. A row has the results with exactly its title, if there are any, and
    /// otherwise shares the remaining ones that match its template.
    pub fn find_row_groups(&self, test: &CitingTest) -> Vec<RowGroup> {
        if test.rows.iter().all(|row| row.titles.is_empty()) {
            return vec![RowGroup { row_count: 1, result_indexes: self.find_block_results(test) }];
        }
        let mut rows_by_template = BTreeMap::<_, Vec<_>>::new();
        test.rows.iter().for_each(|row| rows_by_template.entry(&row.title_templates).or_default().push(row));
        let group_rows = |(templates, rows): (&Vec<String>, Vec<_>)| {
            let groups = self.group_rows(test, templates, &rows);
            let is_missing = groups.iter().all(|group| group.result_indexes.is_empty());
            match is_missing.then(|| self.find_display_templates(test, templates)).flatten() {
                // A display name does not identify its row.
                Some(templates) => {
                    let rows = Vec::from_iter(rows.iter().map(|row| TestRow { id: None, ..(*row).clone() }));
                    self.group_rows(test, &templates, &Vec::from_iter(&rows))
                }
                None => groups,
            }
        };
        rows_by_template.into_iter().flat_map(group_rows).collect()
    }

    /// Returns `templates` with the display name of `test` instead of its own name, if it has one.
    fn find_display_templates(&self, test: &CitingTest, templates: &[String]) -> Option<Vec<String>> {
        let ((name, suites), toolchain) =
            (templates.split_last()?, claims::find_toolchain(self.languages, &test.path)?);
        Some([suites, &[toolchain.find_display_name(self.project, &test.defining_path, name)?]].concat())
    }

    fn group_rows(&self, test: &CitingTest, templates: &[String], rows: &[&TestRow]) -> Vec<RowGroup> {
        let pattern = TitlePattern::parse(templates);
        let mut exact_groups = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
        for row in rows {
            let id = row.id.as_ref().map(|id| format!("[{id}]")).unwrap_or_default();
            exact_groups.entry(normalize_titles([&*(row.titles.join(" ") + &id)])).or_default().0.push(row);
        }
        let mut remainder = RowGroup { row_count: 0, result_indexes: Vec::new() };
        for index in self.find_candidates(&pattern).into_iter().filter(|index| self.may_belong_to(*index, test)) {
            let titles = self.list_titles(self.results[index], &test.path);
            match titles.iter().find(|title| exact_groups.contains_key(*title)) {
                Some(title) => exact_groups.entry(title.clone()).or_default().1.push(index),
                None => remainder.result_indexes.extend(titles.iter().any(|it| pattern.matches(it)).then_some(index)),
            }
        }
        let mut groups = Vec::new();
        for (rows, result_indexes) in exact_groups.into_values() {
            // A row with its own tag and an ID needs an exact match, because `remainder` may have results of untagged
            // rows.
            if result_indexes.is_empty() && !rows.iter().any(|row| row.has_own_tag && row.id.is_some()) {
                remainder.row_count += rows.len();
            } else {
                groups.push(RowGroup { row_count: rows.len(), result_indexes });
            }
        }
        groups.extend(Some(remainder).filter(|remainder| remainder.row_count > 0));
        groups
    }

    /// Returns the indexes of the results that contain the rarest required word of `pattern`, or all if it has none.
    fn find_candidates(&self, pattern: &TitlePattern) -> Vec<usize> {
        let words = pattern.list_required_words().into_iter();
        match words.map(|word| self.by_word.get(word).map_or(&[][..], Vec::as_slice)).min_by_key(|it| it.len()) {
            Some(indexes) => indexes.to_vec(),
            None => (0..self.results.len()).collect(),
        }
    }

    /// Returns each full title that `result` can have if it belongs to `path`, with and without its parameters.
    fn list_titles(&self, result: &TestResult, path: &str) -> Vec<String> {
        let mut prefixes = titles::list_title_prefixes(result, path);
        prefixes.extend(self.is_result_scope(result, path).then(Vec::new));
        let name = titles::strip_worker_group(&result.name);
        // A runner may prefix the name with its project: `[chromium] › title`.
        let without_project = name.split_once("] › ").filter(|it| it.0.starts_with('[')).map(|it| it.1);
        let stripped = Some(strip_parameters(name)).filter(|it| *it != name);
        // A signature may lie between the name and the row: `refund(int)[1]`.
        let without_signature =
            stripped.zip(name.rfind('[')).map(|(stripped, offset)| [stripped, &name[offset..]].concat());
        let names = [Some(name), without_project, without_signature.as_deref(), stripped].into_iter().flatten();
        names
            .flat_map(|name| prefixes.iter().map(move |it| normalize_titles(it.iter().copied().chain([name]))))
            .collect()
    }

    fn is_result_scope(&self, result: &TestResult, path: &str) -> bool {
        let toolchain = claims::find_toolchain(self.languages, path);
        toolchain.is_some_and(|it| it.is_result_scope(self.project, path, &result.class_name))
    }

    /// Returns `false` if the result at `index` names a file other than that of `test`.
    fn may_belong_to(&self, index: usize, test: &CitingTest) -> bool {
        let result = self.results[index];
        result.file.as_deref().is_none_or(|file| {
            [&test.path, &test.defining_path].iter().any(|path| self.is_same_file(file, path))
                || !self.is_tracked(file) && titles::strip_file_scope(&result.class_name, &test.path).is_some()
        })
    }

    /// Returns the longest suffix of `file` that is a file of the repository.
    fn resolve_file<'f>(&self, file: &'f str) -> Option<&'f str> {
        let suffixes = file.match_indices('/').map(|(offset, _)| &file[offset + 1..]);
        [file].into_iter().chain(suffixes).find(|it| !it.starts_with(['/', '.']) && self.project.is_file(it))
    }

    fn is_tracked(&self, file: &str) -> bool {
        self.resolve_file(file).is_some()
    }

    /// Returns `true` if `file`, as a runner reported it, is the repository's file `path`.
    pub fn is_same_file(&self, file: &str, path: &str) -> bool {
        let file = file.replace('\\', "/");
        has_path_suffix(path, &file)
            || match self.resolve_file(&file) {
                Some(resolved) => resolved == path,
                // The runner may have run a compiled copy.
                None => get_stem(&file) == get_stem(path),
            }
    }

    /// Returns the results of `test`, a block that no front end evaluates.
    fn find_block_results(&self, test: &CitingTest) -> Vec<usize> {
        let assign_results = || {
            let names_file = |result: &TestResult| {
                result.file.is_some() || titles::strip_file_scope(&result.class_name, &test.path).is_some()
            };
            let indexes = (0..self.results.len()).filter(|index| self.may_belong_to(*index, test));
            let results = indexes.map(|index| (index, self.results[index], names_file(self.results[index])));
            Some(Arc::new(BlockResults::new(self.project.load_tagged_file(&test.path)?.get_outline(), results)))
        };
        let assigned = self.block_results.get_or_compute(&test.path, assign_results);
        assigned.map(|assigned| assigned.get_results(test.line).to_vec()).unwrap_or_default()
    }
}
