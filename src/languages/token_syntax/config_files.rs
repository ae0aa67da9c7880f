//! The configuration files of the runners in `runners`.

use std::sync::Arc;

use super::runners::RSPEC_FLAGS;
use crate::project::files::xml::{Element, TEXT_KEY};
use crate::project::files::{ConfigValue, FileCache, create_string_value};
use crate::project::runner_config::RunnerConfig;
use crate::project::runner_config::options::{OptionTable, UnmodelledOption};
use crate::project::runner_config::pattern::{Patterns, glob_to_regex, path_prefix_to_regex, resolve_config_path};
use crate::syntax::Source;
use crate::syntax::outline::WordList;
use crate::util::paths::{get_parent, iter_ancestors};

struct ConfigFile {
    /// A leading `*` matches any prefix.
    names: WordList,
    /// The extensions of the test files that it configures, in its directory and below.
    test_extensions: WordList,
    format: Format,
    options: OptionTable,
}

enum Format {
    Arguments,
    Xml,
    Yaml,
}

/// The Java front end reads these files.
const JVM_BUILD_FILES: WordList =
    WordList::new("pom.xml build.gradle build.gradle.kts settings.gradle settings.gradle.kts");

const CONFIG_FILES: &[ConfigFile] = &[
    ConfigFile {
        names: WordList::new(".rspec"),
        test_extensions: WordList::new("rb"),
        format: Format::Arguments,
        options: RSPEC_FLAGS,
    },
    ConfigFile {
        names: WordList::new("phpunit.xml phpunit.xml.dist phpunit.dist.xml"),
        test_extensions: WordList::new("php"),
        format: Format::Xml,
        options: OptionTable {
            harmless: "xmlns* xsi* colors cache* failOn* beStrict* display* stopOn* verbose executionOrder testdox* \
                resolveDependencies processIsolation backup* convert* requireCoverageMetadata coverage source filter \
                logging testsuites.testsuite.name",
            modelled: "testsuites.testsuite.directory= testsuites.testsuite.file=",
            outcome: "bootstrap extensions php",
        },
    },
    // A project file mostly lists dependencies, so its table lists the elements that concern tests.
    ConfigFile {
        names: WordList::new("*.csproj *.fsproj *.vbproj Directory.Build.props Directory.Build.targets"),
        test_extensions: WordList::new("cs fs vb"),
        format: Format::Xml,
        options: OptionTable {
            harmless: "*",
            modelled: "",
            outcome: "ItemGroup.Compile.Remove ItemGroup.Compile.Exclude ItemGroup.Using.Alias PropertyGroup.IsTestProject \
                PropertyGroup.DefineConstants PropertyGroup.EnableDefaultCompileItems PropertyGroup.DefaultItemExcludes \
                PropertyGroup.VSTestTestCaseFilter PropertyGroup.RunSettingsFilePath \
                PropertyGroup.TestingPlatformCommandLineArguments",
        },
    },
    ConfigFile {
        names: WordList::new("*.runsettings"),
        test_extensions: WordList::new("cs fs vb"),
        format: Format::Xml,
        options: OptionTable {
            harmless: "DataCollectionRunSettings LoggerRunSettings RunConfiguration.MaxCpuCount \
                RunConfiguration.ResultsDirectory RunConfiguration.TestSessionTimeout",
            ..OptionTable::EMPTY
        },
    },
    ConfigFile {
        names: WordList::new("dart_test.yaml"),
        test_extensions: WordList::new("dart"),
        format: Format::Yaml,
        options: OptionTable { harmless: "timeout reporter file_reporters concurrency", ..OptionTable::EMPTY },
    },
    ConfigFile {
        names: WordList::new("cucumber.yml cucumber.yaml behat.yml"),
        test_extensions: WordList::new("feature"),
        format: Format::Yaml,
        options: OptionTable {
            harmless: "default.format default.formatOptions default.parallel",
            ..OptionTable::EMPTY
        },
    },
];

fn find_config_file(name: &str) -> Option<&'static ConfigFile> {
    let matches_name =
        |pattern: &str| pattern.strip_prefix('*').map_or(pattern == name, |suffix| name.ends_with(suffix));
    CONFIG_FILES.iter().find(|file| file.names.iter().any(matches_name))
}

pub fn is_config_file(name: &str) -> bool {
    find_config_file(name).is_some() || JVM_BUILD_FILES.contains(name)
}

/// Returns the options that the files in the ancestor directories of `test_path` set for it.
pub fn load_config(files: &FileCache, test_path: &str) -> RunnerConfig {
    let (mut config, extension) = (RunnerConfig::default(), test_path.rsplit('.').next().unwrap_or_default());
    for directory in iter_ancestors(get_parent(test_path)) {
        for entry in files.list_directory(directory).iter() {
            if let Some(file) = find_config_file(&entry.name).filter(|it| it.test_extensions.contains(extension))
                && let Some(source) = files.load_source(&entry.join_to_directory(directory))
            {
                file.apply_options(&mut config, files, &source);
            }
        }
    }
    config
}

impl ConfigFile {
    fn apply_options(&self, config: &mut RunnerConfig, files: &FileCache, source: &Arc<Source>) {
        let (directory, origin) = (get_parent(&source.path), create_string_value(source, 0..source.text.len(), ""));
        let table = match self.format {
            Format::Xml => Element::parse(source).map(|root| Arc::new(root.into_value())),
            Format::Yaml => files.load_config(&source.path),
            Format::Arguments => {
                let arguments = Vec::from_iter(shlex::Shlex::new(&source.text.replace('\r', "")));
                let command_line = self.options.parse_arguments(files, directory, &arguments, &origin);
                let operands = command_line.paths.iter().map(|it| UnmodelledOption::new(it, it.to_string()));
                return config.unmodelled_options.extend(operands.chain(command_line.unmodelled_options));
            }
        };
        let Some(table) = table else {
            return config.unmodelled_options.push(UnmodelledOption::new(&origin, "a malformed configuration"));
        };
        config.unmodelled_options.extend(self.options.list_unmodelled_keys(files, directory, &table));
        if let Some(suites) = table.get("testsuites") {
            config.add_include_rule(Patterns::new(list_suite_patterns(directory, suites)), Some(suites));
        }
    }
}

/// Returns a regex for each file and directory in `suites`, PHPUnit's `testsuites` element in `directory`.
fn list_suite_patterns(directory: &str, suites: &ConfigValue) -> Vec<String> {
    let mut patterns = Vec::new();
    for suite in suites.get("testsuite").map_or(&[][..], ConfigValue::as_items) {
        let list_children = |name| suite.get(name).map_or(&[][..], ConfigValue::as_items);
        let get_path = |element: &ConfigValue| {
            resolve_config_path(directory, &element.get(TEXT_KEY).unwrap_or(element).to_string())
        };
        patterns.extend(list_children("file").iter().map(|it| path_prefix_to_regex(&get_path(it))));
        for element in list_children("directory") {
            let suffix = element.get("suffix").and_then(ConfigValue::as_str).unwrap_or("Test.php");
            patterns.push(glob_to_regex("", &format!("{}/**/*{suffix}", get_path(element))));
        }
    }
    patterns
}
