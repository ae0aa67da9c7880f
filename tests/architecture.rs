//! Enforces the invariants of docs/architecture.md on the source text of `src/`.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::Path;

/// The top-level modules, lowest layer first. A module may import from its own layer and from lower ones.
const LAYERS: &[&[&str]] = &[
    &["util", "finding"],
    &["git"],
    &["policy", "spec"],
    &["syntax"],
    &["project"],
    &["trace"],
    &["interpreter"],
    &["symbols"],
    &["execution"],
    &["examples"],
    &["claims"],
    &["test_runs"],
    &["gate"],
    &["report", "commands"],
    &["github"],
    &["languages"],
    &["cli"],
];

/// The names of languages, frameworks and tools, as `split_words` returns them. A hyphen joins two adjacent words.
const LANGUAGE_NAMES: &str = "python javascript java typescript type-script golang pytest unittest conftest django syrupy \
    monkeypatch magic-mock asyncio pydantic pip poetry tox nox jest vitest mocha chai sinon playwright supertest npm pnpm \
    yarn node-modules node-env node-options package-json testify mockito assertj hamcrest gradle maven rstest tokio \
    rustup cargo-toml caplog capsys loguru structlog winston pino";
const SOURCE_EXTENSIONS: [&str; 8] = ["py", "js", "jsx", "ts", "tsx", "go", "rs", "java"];

/// The parser of the policy's `examples` node, whose child nodes `python` and `node` are part of the stored format.
const EXAMPLES_POLICY_PATH: &str = "policy/examples.rs";

/// The sibling modules that import each other, by parent. Most are mutually recursive parts of one algorithm.
const ALLOWED_CYCLES: &[(&str, &str)] = &[
    ("claims", "accounting compare"),
    ("examples", "argument example program revision_executor runner"),
    ("execution", "dependencies temp_root test_driver toolchain workspace"),
    ("syntax", "error_recovery tree"),
];

/// The segments of a module's path below the crate root.
type ModulePath<'a> = Vec<&'a str>;

struct SourceFile {
    /// Relative to `src/`.
    path: String,
    /// The text without comment lines and inline unit tests.
    code: String,
}

impl SourceFile {
    fn get_module(&self) -> &str {
        self.path.split(['/', '.']).next().unwrap()
    }

    fn get_module_path(&self) -> ModulePath<'_> {
        self.path.trim_end_matches(".rs").split('/').filter(|segment| *segment != "mod").collect()
    }

    /// Returns the absolute form of each path in this file that starts with `crate` or `super`.
    fn list_paths(&self) -> Vec<ModulePath<'_>> {
        let mut paths = Vec::new();
        let offsets = ["crate::", "super::"].into_iter().flat_map(|root| self.code.match_indices(root)).map(|it| it.0);
        for offset in offsets.filter(|offset| !self.code[..*offset].ends_with("::")) {
            let text = &self.code[offset..];
            let (prefix, rest) = text.split_at(text.find(|it| is_separator(it) && it != ':').unwrap());
            // The content of the braces in a `use` declaration.
            let group = rest.strip_prefix('{').map_or("", |rest| rest.split(';').next().unwrap());
            for suffix in group.split(',') {
                let mut path = self.get_module_path();
                for segment in prefix.split("::").chain(suffix.split(is_separator)) {
                    match segment {
                        "crate" => path.clear(),
                        "super" => drop(path.pop()),
                        "" | "self" => {}
                        _ => path.push(segment),
                    }
                }
                paths.push(path);
            }
        }
        paths
    }

    /// Returns the top-level modules that this file names, other than its own.
    fn list_imports(&self) -> BTreeSet<&str> {
        self.list_paths()
            .iter()
            .filter_map(|path| path.first().copied())
            .filter(|it| *it != self.get_module())
            .collect()
    }
}

fn is_separator(character: char) -> bool {
    !character.is_alphanumeric() && character != '_'
}

/// Reads the production source files in the modules of `src/`.
fn read_source_files() -> Vec<SourceFile> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut files, mut pending) = (Vec::new(), vec![root.clone()]);
    while let Some(path) = pending.pop() {
        if matches!(path.file_stem().and_then(|stem| stem.to_str()), Some("tests" | "fuzz" | "lib" | "main")) {
            continue;
        }
        if path.is_dir() {
            pending.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            let code = lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n");
            files.push(SourceFile { path: path.strip_prefix(&root).unwrap().to_str().unwrap().to_owned(), code });
        }
    }
    assert!(!files.is_empty());
    files
}

fn get_layer_index(module: &str) -> usize {
    let index = LAYERS.iter().position(|layer| layer.contains(&module));
    index.unwrap_or_else(|| panic!("add the module `{module}` to LAYERS"))
}

/// Returns the words of `code` in lowercase, splitting snake case and camel case identifiers.
fn split_words(code: &str) -> Vec<String> {
    let runs = code.as_bytes().split(|byte| !byte.is_ascii_alphanumeric());
    let words = runs.flat_map(|run| run.chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase())));
    words.map(|word| str::from_utf8(word).unwrap().to_ascii_lowercase()).collect()
}

#[test]
fn modules_import_no_higher_layer() {
    let mut violations = Vec::new();
    for file in &read_source_files() {
        let is_higher = |import: &&str| get_layer_index(import) > get_layer_index(file.get_module());
        violations.extend(file.list_imports().into_iter().filter(is_higher).map(|it| format!("{}: {it}", file.path)));
    }
    assert!(violations.is_empty(), "{violations:#?}");
}

/// Returns the siblings that each module imports, counting the imports of its descendants and those into a sibling's.
fn build_sibling_graph(files: &[SourceFile]) -> BTreeMap<ModulePath<'_>, BTreeSet<ModulePath<'_>>> {
    let mut graph: BTreeMap<_, BTreeSet<_>> = files.iter().map(|it| (it.get_module_path(), BTreeSet::new())).collect();
    for file in files {
        let source = file.get_module_path();
        for target in file.list_paths() {
            if let Some(depth) = source.iter().zip(&target).position(|(a, b)| a != b)
                && graph.contains_key(&target[..=depth])
            {
                graph.entry(source[..=depth].to_vec()).or_default().insert(target[..=depth].to_vec());
            }
        }
    }
    graph
}

/// A parent and its own children may import each other.
#[test]
fn sibling_modules_have_no_import_cycle() {
    let files = read_source_files();
    let graph = build_sibling_graph(&files);
    let mut violations = BTreeSet::new();
    for module in graph.keys() {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![module]);
        while let Some(next) = pending.pop() {
            pending.extend(graph[next].iter().filter(|import| reached.insert(*import)));
        }
        let (name, parent) = module.split_last().unwrap();
        let is_allowed = |(allowed_parent, names): &(&str, &str)| {
            *allowed_parent == parent.join("/") && names.split(' ').any(|it| it == *name)
        };
        if reached.contains(module) && !ALLOWED_CYCLES.iter().any(is_allowed) {
            violations.insert(module.join("/"));
        }
    }
    assert!(violations.is_empty(), "these modules are in an import cycle: {violations:#?}");
}

#[test]
fn only_cli_imports_languages() {
    for file in read_source_files().iter().filter(|file| file.get_module() != "cli") {
        assert!(!file.list_imports().contains("languages"), "{}", file.path);
    }
}

#[test]
fn no_language_imports_another() {
    let files = read_source_files();
    let get_language = |file: &SourceFile| Some(file.path.strip_prefix("languages/")?.split_once('/')?.0.to_owned());
    let languages: BTreeSet<_> = files.iter().filter_map(get_language).collect();
    assert!(languages.len() > 1);
    for (file, own_language) in files.iter().filter_map(|file| Some((file, get_language(file)?))) {
        let is_other_language = |name: &str| name == "LANGUAGES" || (name != own_language && languages.contains(name));
        for path in file.list_paths() {
            assert!(!matches!(path[..], ["languages", name, ..] if is_other_language(name)), "{}: {path:?}", file.path);
        }
    }
}

#[test]
fn engine_names_no_language_or_framework() {
    let names: HashSet<_> = LANGUAGE_NAMES.split(' ').collect();
    let is_engine = |file: &&SourceFile| !matches!(file.get_module(), "languages" | "cli");
    let mut violations = BTreeSet::new();
    for file in read_source_files().iter().filter(is_engine).filter(|it| it.path != EXAMPLES_POLICY_PATH) {
        let words = split_words(&file.code);
        let pairs = words.windows(2).map(|pair| pair.join("-"));
        let used_names = pairs.chain(words.iter().cloned()).filter(|it| names.contains(it.as_str()));
        let used_extensions =
            SOURCE_EXTENSIONS.map(|it| format!(".{it}\"")).into_iter().filter(|it| file.code.contains(it));
        violations.extend(used_names.chain(used_extensions).map(|name| format!("{}: {name}", file.path)));
    }
    assert!(violations.is_empty(), "{violations:#?}");
}
