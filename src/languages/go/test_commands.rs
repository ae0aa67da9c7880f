//! Models the command line of `go test`.

use super::build_constraints::create_marker_filter;
use super::packages::resolve_import;
use crate::project::files::FileCache;
use crate::project::runner_config::RunnerConfig;
use crate::project::runner_config::filter::FilterKind;
use crate::project::runner_config::options::OptionTable;
use crate::project::runner_config::pattern::{Patterns, resolve_config_path};
use crate::project::test_commands::{CommandSupport, TestCommand, TestRunner};
use crate::util::paths::join_child;

/// Matches one character of a title in a node ID, whose titles are separated by `::`.
const TITLE_CHARACTER: &str = "(?:[^:]|:[^:])";

pub static COMMAND_SUPPORT: CommandSupport = CommandSupport {
    runners: &[TestRunner {
        name: "go test",
        programs: &["go tool gotestsum", "go test", "gotestsum", "richgo test", "gotest"],
        flags: OptionTable {
            harmless: "-v -x -json -cover -covermode= -coverpkg= -coverprofile= -cpuprofile= -memprofile= -outputdir= \
                -timeout= -parallel= -p= -cpu= -shuffle= -failfast -fullpath -vet= -mod= -trimpath -buildvcs -bench= \
                -benchmem -benchtime= -artifacts -f= --format= --junitfile= --jsonfile= --no-color",
            modelled: "-run= -skip= -tags= -race -count= -list= -c -n -C= --packages=",
            outcome: "-update -exec= -overlay= -ldflags= -toolexec= -modfile=",
        },
        argument_variables: &["GOFLAGS"],
        accepts_file: |_, _, path| path.ends_with(".go"),
        configure: configure_command,
    }],
    ..CommandSupport::NONE
};

fn configure_command(files: &FileCache, command: &TestCommand) -> Vec<RunnerConfig> {
    let (line, mut config) = (&command.command_line, RunnerConfig::default());
    let directory = line.get_last_flag_value(&["-C"]).map(ToString::to_string).unwrap_or_default();
    let directory = resolve_config_path(&command.directory, &directory);
    let origins: Vec<_> = line.paths.iter().chain(line.get_flag_values(&["--packages"])).collect();
    let mut packages = origins.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ");
    if packages.is_empty() {
        // Unlike `go test`, gotestsum defaults to all packages.
        packages = if command.origin.to_string().contains("gotestsum") { "./..." } else { "." }.to_owned();
    }
    let patterns = packages.split_whitespace().map(|package| translate_package_pattern(files, &directory, package));
    config.add_include_rule(Patterns::new(patterns), Some(origins.first().copied().unwrap_or(&command.origin)));
    let zero_count = line.get_last_flag_value(&["-count"]).filter(|count| count.to_string() == "0");
    if let Some(flag) = line.get_last_flag_value(&["-list", "-c", "-n"]).or(zero_count) {
        config.add_exclude_rule(Patterns::new([""]), flag);
    }
    for (flag, selection) in [("-run", Selection::Run), ("-skip", Selection::Skip)] {
        if let Some(value) = line.get_last_flag_value(&[flag]).filter(|it| !it.to_string().is_empty()) {
            let pattern = value.to_string();
            let alternatives =
                split_outside_groups(&pattern, '|').into_iter().map(|it| translate_name_pattern(it, selection));
            let kind = FilterKind::NodeIds {
                patterns: Patterns::new(alternatives),
                is_inclusive: selection == Selection::Run,
            };
            config.add_filter(kind, value);
        }
    }
    let origin = line.get_last_flag_value(&["-tags"]);
    let list = origin.map(ToString::to_string).unwrap_or_default();
    let tags = list
        .split([',', ' '])
        .filter(|tag| !tag.is_empty())
        .chain(line.get_last_flag_value(&["-race"]).map(|_| "race"));
    let filter = FilterKind::from_marker_expression(&create_marker_filter(&tags.collect()));
    config.add_filter(filter, origin.unwrap_or(&command.origin));
    vec![config]
}

/// Returns a regex for the paths of the test files that the argument `package` selects in `directory`.
fn translate_package_pattern(files: &FileCache, directory: &str, package: &str) -> String {
    let (root, file_pattern) = match package.strip_suffix("...") {
        Some(root) => (root.trim_end_matches('/'), ""),
        None if package.ends_with(".go") => {
            return format!("^/{}$", regex_lite::escape(&resolve_config_path(directory, package)));
        }
        None => (package, "[^/]+$"),
    };
    let root = if root.starts_with(['.', '/']) {
        Some(resolve_config_path(directory, root))
    } else {
        resolve_import(files, directory, root)
    };
    // Any other argument, such as `all` or the output of `go list`, may select every package.
    root.map(|root| format!("^/{}{file_pattern}", regex_lite::escape(&join_child(&root, "")))).unwrap_or_default()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Selection {
    Run,
    Skip,
}

/// Returns a regex for the node IDs that `pattern`, which has one regex for each level of subtests, matches.
fn translate_name_pattern(pattern: &str, selection: Selection) -> String {
    let translate_level = |level: &str| {
        let any_text = format!("{TITLE_CHARACTER}*");
        let (prefix, level) = level.strip_prefix('^').map_or((any_text.as_str(), level), |rest| ("", rest));
        let (suffix, level) = level.strip_suffix('$').map_or((any_text.as_str(), level), |rest| ("", rest));
        let level = level.replace(' ', "_").replace("(^", r"(\b").replace("|^", r"|\b").replace('$', r"\b");
        format!("::{prefix}(?:{level}){suffix}")
    };
    // `-run` also runs the parent of a subtest that may match.
    let levels = split_outside_groups(pattern, '/').into_iter().rfold("(?:::|$)".to_owned(), |inner, level| {
        format!("(?:{}{inner}{})", translate_level(level), if selection == Selection::Run { "|$" } else { "" })
    });
    format!(r"^[^:]*{levels}")
}

fn split_outside_groups(pattern: &str, separator: char) -> Vec<&str> {
    let (mut depth, mut is_escaped) = (0, false);
    let is_separator = |character: char| {
        let was_escaped = std::mem::take(&mut is_escaped);
        match character {
            _ if was_escaped => return false,
            '\\' => is_escaped = true,
            '(' | '[' => depth += 1,
            ')' | ']' => depth -= 1,
            _ => {}
        }
        depth == 0 && character == separator
    };
    pattern.split(is_separator).collect()
}
