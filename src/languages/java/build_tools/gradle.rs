//! Reads the settings of test tasks from the tokens of Gradle scripts, in Groovy or Kotlin.

use std::sync::Arc;

use super::selection::{
    convert_class_pattern, convert_gradle_pattern, exclude_tags, exclude_tests, include_tags, include_tests,
    strip_harmless_jvm_options,
};
use super::{BUILD_FILES, BuildSettings, GRADLE_SETTINGS_FILES};
use crate::languages::java::syntax::LEXER_RULES;
use crate::project::files::{ConfigValue, FileCache, create_string_value};
use crate::project::runner_config::options::UnmodelledOption;
use crate::project::runner_config::pattern::Patterns;
use crate::syntax::Source;
use crate::syntax::tokens::{Lexer, Token, get_byte_range};
use crate::trace::NameSet;
use crate::util::paths::{iter_ancestors, join_child};

static HARMLESS_SETTINGS: NameSet = NameSet::new(
    "import dependencies repositories plugins testLogging reports maxParallelForks forkEvery maxHeapSize minHeapSize \
     timeout failFast finalizedBy dependsOn mustRunAfter shouldRunAfter description group outputs jacoco*",
);
/// The words of an expression that selects the default test task.
static TASK_SELECTORS: NameSet =
    NameSet::new("project tasks test Test named withType getByName configure configureEach class java : get");
/// The directories of convention plugins and of scripts that others apply.
const SHARED_SCRIPT_DIRECTORIES: [&str; 3] = ["gradle", "buildSrc", "build-logic"];
const MAX_NESTING: usize = 32;

/// The kind of script or block that encloses a statement.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Context {
    Script,
    /// In a script that applies to an unknown set of projects.
    SharedScript,
    /// Directly in the `test` task or in one of its filter blocks.
    TestTask,
    /// In a test task that the script registers.
    OtherTask,
    /// In a conditional block of a test task, or in another block about tests.
    Unknown,
}

/// Applies the build scripts and the shared scripts of `directory` and of its ancestors.
pub fn apply_scripts(settings: &mut BuildSettings, files: &FileCache, directory: &str) {
    let is_script = |path: &str| {
        [".gradle", ".kts", ".kt", ".groovy", ".java"].iter().any(|it| path.ends_with(it))
            && !path.contains("src/test/")
    };
    for directory in iter_ancestors(directory) {
        let own = BUILD_FILES[1..].iter().map(|name| (join_child(directory, name), Context::Script));
        let shared = SHARED_SCRIPT_DIRECTORIES.iter().map(|name| join_child(directory, name));
        let shared = shared.filter(|it| files.is_directory(it)).flat_map(|it| files.find_files(&it, &is_script));
        let shared = shared.filter(|it| !BUILD_FILES.iter().any(|name| it.ends_with(&format!("/{name}"))));
        for (path, context) in own.chain(shared.map(|it| (it, Context::SharedScript))) {
            if let Some(source) = files.load_source(&path) {
                apply_script(settings, &source, context);
            }
        }
    }
}

fn apply_script(settings: &mut BuildSettings, source: &Arc<Source>, context: Context) {
    let tokens: Vec<_> = Lexer::new(&source.text, &LEXER_RULES).collect();
    let mut script = Script { settings, source, includes: Vec::new(), tags: Vec::new(), tests: Vec::new() };
    script.apply_block(&tokens, context, 0);
    let Script { includes, tags, tests, .. } = script;
    let create_origin =
        |name: &str, values: &[String]| create_string_value(source, 0..0, format!("{name} {}", values.join(" ")));
    if !includes.is_empty() {
        settings.config.add_include_rule(Patterns::new(&includes), Some(&create_origin("include", &[])));
    }
    if !tags.is_empty() {
        settings.filters.push((include_tags(&tags.join(",")), create_origin("includeTags", &tags)));
    }
    if !tests.is_empty() {
        let regexes = Vec::from_iter(tests.iter().filter_map(|it| convert_gradle_pattern(it)));
        settings.filters.push((include_tests(&regexes), create_origin("includeTestsMatching", &tests)));
    }
}

/// Returns the paths whose tests the build in `directory` has, if its settings list them literally.
pub fn list_projects(files: &FileCache, directory: &str) -> Option<(Vec<String>, ConfigValue)> {
    let source = GRADLE_SETTINGS_FILES.iter().find_map(|name| files.load_source(&join_child(directory, name)))?;
    let (tokens, mut paths) = (Vec::from_iter(Lexer::new(&source.text, &LEXER_RULES)), vec!["src".to_owned()]);
    let mut is_literal = tokens.iter().all(|it| !["projectDir", "apply", "includeFlat"].contains(&it.text));
    for statement in split_statements(&source.text, &tokens) {
        let (first, rest) = statement.split_first()?;
        if first.text == "include" || first.text == "includeBuild" {
            is_literal &= rest.iter().all(|it| get_string(it).is_some() || "(),;".contains(it.text));
            paths.extend(rest.iter().filter_map(get_string).map(|it| it.trim_start_matches(':').replace(':', "/")));
        } else {
            is_literal &= rest.iter().all(|it| it.text != "include");
        }
    }
    is_literal.then(|| (paths, create_string_value(&source, 0..source.text.len(), "")))
}

/// Collects the patterns of one script that include tests, because several of them form a union.
struct Script<'a> {
    settings: &'a mut BuildSettings,
    source: &'a Arc<Source>,
    includes: Vec<String>,
    tags: Vec<String>,
    tests: Vec<String>,
}

fn get_string<'a>(token: &Token<'a>) -> Option<&'a str> {
    token.text.strip_prefix(['"', '\''])?.strip_suffix(['"', '\'']).filter(|it| !it.contains('$'))
}

fn split_statements<'a, 'b>(text: &str, tokens: &'a [Token<'b>]) -> Vec<&'a [Token<'b>]> {
    let (mut statements, mut start, mut depth) = (Vec::new(), 0, 0);
    for (index, token) in tokens.iter().enumerate() {
        depth += token.nesting_delta();
        let ends_line =
            tokens.get(index + 1).is_none_or(|next| text[token.end()..next.start].contains('\n') && next.text != "{");
        if index + 1 == tokens.len() || (depth <= 0 && (token.text == ";" || (ends_line && token.text != ","))) {
            statements.push(&tokens[start..=index]);
            start = index + 1;
        }
    }
    statements
}

impl Script<'_> {
    fn apply_block(&mut self, tokens: &[Token], context: Context, nesting: usize) {
        for statement in split_statements(&self.source.text, tokens) {
            self.apply_statement(statement, context, nesting);
        }
    }

    fn add_option(&mut self, context: Context, origin: &ConfigValue) {
        let text = origin.to_string();
        let option =
            UnmodelledOption { alters_outcome: text.contains("gnoreFailures"), ..UnmodelledOption::new(origin, text) };
        match context {
            Context::OtherTask => self.settings.other_task_options.push(option),
            _ => self.settings.config.unmodelled_options.push(option),
        }
    }

    fn apply_statement(&mut self, tokens: &[Token], context: Context, nesting: usize) {
        let block_start = tokens
            .iter()
            .position(|it| it.text == "{")
            .filter(|_| tokens.last().is_some_and(|it| it.text == "}") && nesting < MAX_NESTING);
        let header = &tokens[..block_start.unwrap_or(tokens.len())];
        let words: Vec<_> = header
            .iter()
            .map(|it| get_string(it).unwrap_or(it.text))
            .filter(|it| !["(", ")", ",", ";", ".", "<", ">"].contains(it))
            .collect();
        let setting = words.iter().find(|it| !TASK_SELECTORS.contains(it));
        if words.is_empty() || setting.is_some_and(|it| HARMLESS_SETTINGS.contains(it)) {
            return;
        }
        let is_top_level = matches!(context, Context::Script | Context::SharedScript);
        let mentions_tests = words.iter().any(|it| ["test", "Test", "testing", "excludedTaskNames"].contains(it));
        let origin = create_string_value(self.source, get_byte_range(header), words.join(" "));
        let Some(index) = block_start else {
            if mentions_tests || !is_top_level {
                self.apply_setting(&words, header.iter().filter_map(get_string).count(), context, origin);
            }
            return;
        };
        let declares_task = words.iter().any(|it| ["register", "registering", "create", "task"].contains(it));
        let inner = match context {
            _ if is_top_level && !mentions_tests => context,
            _ if is_top_level && declares_task && !words.contains(&"test") => Context::OtherTask,
            Context::Script if setting.is_none() => Context::TestTask,
            Context::TestTask if matches!(words[0], "filter" | "useJUnitPlatform" | "useJUnit") => context,
            Context::OtherTask => context,
            _ => Context::Unknown,
        };
        self.settings.has_other_tasks |= inner == Context::OtherTask;
        if (matches!(inner, Context::Unknown | Context::OtherTask) && setting.is_some())
            || words[0].starts_with("useJUnit")
        {
            self.add_option(inner, &origin);
        }
        self.apply_block(&tokens[index + 1..tokens.len() - 1], inner, nesting + 1);
    }

    /// Applies the statement `words`, of which `string_count` are string literals.
    fn apply_setting(&mut self, words: &[&str], string_count: usize, context: Context, origin: ConfigValue) {
        let Some((name, arguments)) = words.split_first() else { return };
        let convert = if name.ends_with("Matching") { convert_gradle_pattern } else { convert_class_pattern };
        let patterns: Option<Vec<_>> = arguments.iter().map(|it| convert(it)).collect();
        let jvm_options = arguments.iter().copied().filter(|it| !["=", "+", "[", "]", "listOf"].contains(it));
        match (*name, patterns) {
            ("jvmArgs", _) if strip_harmless_jvm_options(jvm_options).is_empty() => {}
            _ if context != Context::TestTask || string_count != arguments.len() => self.add_option(context, &origin),
            ("exclude" | "excludeTestsMatching", Some(patterns)) => {
                self.settings.filters.push((exclude_tests(&patterns), origin))
            }
            ("excludeTags" | "excludeCategories", _) => {
                self.settings.filters.push((exclude_tags(&arguments.join(",")), origin))
            }
            ("include", Some(patterns)) => self.includes.extend(patterns),
            ("includeTestsMatching", Some(_)) => self.tests.extend(arguments.iter().map(ToString::to_string)),
            ("includeTags" | "includeCategories", _) => self.tags.push(arguments.join(",")),
            _ => self.add_option(context, &origin),
        }
    }
}
