//! The runners of the languages that are compared by tokens. Only their path arguments are modelled, so each other
//! option is either harmless or unknown.

use crate::project::files::FileCache;
use crate::project::runner_config::RunnerConfig;
use crate::project::runner_config::options::{OptionTable, UnmodelledOption};
use crate::project::runner_config::pattern::{Patterns, path_prefix_to_regex, resolve_config_path};
use crate::project::test_commands::{CommandSupport, TestCommand, TestRunner, Wrapper};
use crate::syntax::outline::WordList;
use crate::util::paths::get_parent;

pub const COMMAND_SUPPORT: CommandSupport = CommandSupport {
    runners: RUNNERS,
    wrappers: &[Wrapper { programs: &["bundle exec", "php"], flags: create_flags("-d=") }],
    ..CommandSupport::NONE
};

/// Returns `path`, or for another JVM language the path of the same class in Java, since Maven and Gradle select by class.
pub fn get_runner_path(path: &str) -> String {
    let convert = |(extension, directory): (&str, &str)| {
        Some(path.strip_suffix(extension)?.replacen(directory, "/java/", 1) + ".java")
    };
    let jvm_languages = [(".kt", "/kotlin/"), (".groovy", "/groovy/"), (".scala", "/scala/")];
    jvm_languages.into_iter().find_map(convert).unwrap_or_else(|| path.to_owned())
}

pub const RSPEC_FLAGS: OptionTable = OptionTable {
    outcome: "--failure-exit-code= --error-exit-code= --dry-run -r= --require=",
    ..create_flags(
        "-f= --format= -o= --out= --deprecation-out= --color --colour --force-color --tty -p=? --profile=? --order= \
         --seed= --fail-fast -b --backtrace -w --warnings -n=",
    )
};

/// Declares a runner from its name, the extensions of its test files, its programs and its flags.
macro_rules! runner {
    ($name:literal, $extensions:literal, $programs:expr, $flags:expr) => {
        TestRunner {
            name: $name,
            programs: &$programs,
            flags: $flags,
            argument_variables: &[],
            accepts_file: |_, _, path| {
                path.rsplit_once('.').is_some_and(|it| WordList::new($extensions).contains(it.1))
            },
            configure: configure_command,
        }
    };
}

const RUNNERS: &[TestRunner] = &[
    TestRunner {
        argument_variables: &["SPEC_OPTS"],
        ..runner!("RSpec", "rb", ["rspec", "parallel_rspec"], RSPEC_FLAGS)
    },
    runner!("Rails", "rb", ["rails test"], create_flags("-v --verbose -s= --seed= -b --backtrace -f --fail-fast")),
    runner!(
        "PHPUnit",
        "php",
        ["phpunit", "pest", "paratest", "artisan test"],
        create_flags(
            "--colors --coverage --coverage-*=? --min= --log-*= --testdox --testdox-*= --teamcity --compact --display-* \
             --stop-on-* --fail-on-* --strict-* --order-by= --random-order-seed= --cache-*=? --parallel -p= \
             --processes= -v --verbose --debug --ci --profile"
        )
    ),
    runner!(
        "dotnet test",
        "cs fs vb",
        ["dotnet test"],
        create_flags(
            "-c= --configuration= --no-build --no-restore --nologo -v= --verbosity= -l= --logger= --collect= \
             --results-directory= --blame --blame-*=? -d= --diag= --coverage --coverage-*= --report-*=?"
        )
    ),
    runner!(
        "swift test",
        "swift",
        ["swift test"],
        create_flags("-v --verbose --parallel --num-workers= --enable-code-coverage --xunit-output= --skip-build")
    ),
    runner!(
        "mix test",
        "exs",
        ["mix test"],
        create_flags(
            "--cover --export-coverage= --color --trace --seed= --max-cases= --max-failures= --slowest= --timeout= \
             --formatter= --warnings-as-errors"
        )
    ),
    runner!(
        "dart test",
        "dart",
        ["dart test", "flutter test"],
        create_flags(
            "-r= --reporter= --file-reporter= --coverage=? --coverage-path= -j= --concurrency= --timeout= --no-pub \
             --test-randomize-ordering-seed= --color --machine"
        )
    ),
    runner!(
        "Cucumber",
        "feature",
        ["cucumber-js", "cucumber", "behave", "behat"],
        create_flags(
            "-f= --format= --format-options= -o= --out= --outfile= --junit --junit-directory= --color --colors --strict \
             --parallel= --fail-fast --order= -q --quiet -v --verbose --publish-quiet"
        )
    ),
    runner!(
        "Bats",
        "bats",
        ["bats"],
        create_flags(
            "-r --recursive -F= --formatter= --report-formatter= -o= --output= -t --tap -j= --jobs= -T --timing"
        )
    ),
];

const fn create_flags(harmless: &'static str) -> OptionTable {
    OptionTable { harmless, ..OptionTable::EMPTY }
}

/// An operand selects a directory, a test file, or the directory of a project file. Any other is an unknown option.
fn configure_command(files: &FileCache, command: &TestCommand) -> Vec<RunnerConfig> {
    let (mut config, mut selected_paths) = (RunnerConfig::default(), Vec::new());
    for operand in &command.command_line.paths {
        let path = resolve_config_path(&command.directory, &operand.to_string());
        if path.ends_with("proj") || path.ends_with(".sln") || path.ends_with(".slnx") {
            selected_paths.push(get_parent(&path).to_owned());
        } else if files.is_file(&path) || files.is_directory(&path) {
            selected_paths.push(path);
        } else {
            config.unmodelled_options.push(UnmodelledOption::new(operand, operand.to_string()));
        }
    }
    if selected_paths.is_empty() {
        selected_paths.push(command.directory.clone());
    }
    config.add_include_rule(
        Patterns::new(selected_paths.iter().map(|it| path_prefix_to_regex(it))),
        Some(&command.origin),
    );
    vec![config]
}
