//! Decides which of base's files replace head's, so that base's test side runs against head's production code.

use std::collections::BTreeSet;

use crate::execution::Error;
use crate::execution::toolchain::{Toolchain, has_dependency_change};
use crate::execution::workspace::Workspace;
use crate::git::{ChangedPath, Diff};
use crate::project::Project;
use crate::util::paths::get_extension;

const DOCUMENT_EXTENSIONS: [&str; 4] = ["md", "mdx", "rst", "adoc"];

/// The differences between head and the tree that the regression run uses.
#[derive(Default)]
pub struct Overlay {
    /// Each replaced path with its merged text. `None` restores base's content, or deletes a file that base lacks.
    files: Vec<(String, Option<String>)>,
    has_production_change: bool,
    has_command_change: bool,
    /// Whether the change edits dependencies or a runner's configuration, which head's imports may rely on.
    pub has_environment_change: bool,
}

impl Overlay {
    /// `claim_paths` are the files whose edits change a claim. A data file among them is on the test side.
    pub fn new(
        diff: &Diff,
        [base, head]: [&Project; 2],
        toolchains: &[&dyn Toolchain],
        claim_paths: &BTreeSet<String>,
    ) -> Result<Self, Error> {
        let mut overlay = Self::default();
        for ChangedPath { path, base: base_id, .. } in &diff.paths {
            let mut edits_dependencies = false;
            for toolchain in toolchains {
                edits_dependencies |= has_dependency_change(*toolchain, diff, path)?;
            }
            // Only base classifies an existing file, so that a change cannot exempt production code from the run.
            let project = if base_id.is_some() { base } else { head };
            let is_config = base.languages.find_configured_language(path).is_some();
            let is_manifest = toolchains.iter().any(|toolchain| toolchain.find_manifest_parser(path).is_some());
            let is_test_side = project.is_test_side(path)
                || project.is_snapshot(path)
                || claim_paths.contains(path) && !base.languages.is_source_file(path);
            overlay.has_production_change |= edits_dependencies;
            overlay.has_environment_change |= edits_dependencies || is_config;
            if toolchains.iter().any(|toolchain| toolchain.is_lockfile(path)) {
                continue;
            }
            if is_config || is_test_side && project.is_production_code(path) {
                let [base_text, head_text] = [base, head].map(|it| it.read_text(path).unwrap_or_default());
                let merged = toolchains.iter().find_map(|it| it.overlay_test_code(path, &base_text, &head_text));
                overlay.has_production_change |= !is_manifest && merged.as_ref().is_some_and(|it| *it != base_text);
                if merged.as_ref().map_or(is_config, |merged| *merged != head_text) {
                    overlay.files.push((path.clone(), merged));
                }
            } else if is_test_side || base.languages.is_test_dotenv_file(path) {
                overlay.files.push((path.clone(), None));
            } else if project.may_define_tasks(path) && !has_non_shell_shebang(project, path) {
                overlay.has_command_change = true;
            } else {
                overlay.has_production_change |= !is_document(path);
            }
        }
        Ok(overlay)
    }

    /// Returns `true` if the change edits production code, and also test code, runner configuration or a test command.
    pub fn needs_run(&self) -> bool {
        self.has_production_change && (self.has_command_change || !self.files.is_empty())
    }

    pub fn apply(&self, diff: &Diff, workspace: &mut Workspace) -> Result<(), Error> {
        for (path, merged_text) in &self.files {
            workspace.replace_file(path, &diff.base, merged_text.as_deref())?;
        }
        Ok(())
    }

    /// Returns `true` if the change edits a line that contains the substring `name` in one of `self.files`.
    pub fn has_edited_mention(&self, projects: [&Project; 2], name: &str) -> bool {
        self.files.iter().any(|(path, _)| has_edited_line(projects, path, name))
    }
}

/// Returns `true` if the lines of `path` that contain `text` differ between the two `projects`.
pub fn has_edited_line(projects: [&Project; 2], path: &str, text: &str) -> bool {
    let [base_lines, head_lines] = projects.map(|project| {
        let source = project.load_source(path);
        let lines = source.iter().flat_map(|source| source.text.lines());
        lines.filter(|line| line.contains(text)).map(|line| line.trim().to_owned()).collect::<BTreeSet<_>>()
    });
    base_lines != head_lines
}

/// Returns `true` if the shebang of `path` names an interpreter other than a shell.
fn has_non_shell_shebang(project: &Project, path: &str) -> bool {
    let shebang = project.read_text(path).and_then(|text| Some(text.strip_prefix("#!")?.lines().next()?.to_owned()));
    shebang.is_some_and(|line| !line.split_whitespace().any(|word| word.ends_with("sh")))
}

fn is_document(path: &str) -> bool {
    [crate::policy::POLICY_PATH, crate::policy::INDEX_PATH].contains(&path)
        || get_extension(path).is_some_and(|extension| DOCUMENT_EXTENSIONS.contains(&extension))
}
