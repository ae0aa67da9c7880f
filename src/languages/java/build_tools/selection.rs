//! Converts the patterns by which Maven and Gradle select tests to filters.

use regex_lite::escape;

use crate::project::runner_config::filter::FilterKind;
use crate::project::runner_config::pattern::Patterns;

/// Converts a JUnit tag expression or a list of categories to a marker expression.
fn convert_tag_expression(expression: &str) -> String {
    let expression = expression.replace([',', '|'], " or ").replace('&', " and ").replace('!', " not ");
    // A category is identified by its simple name.
    let shorten = |word| {
        str::rsplit_once(word, '.').map(|it| it.1).filter(|it| it.starts_with(char::is_uppercase)).unwrap_or(word)
    };
    expression.split_whitespace().map(shorten).collect::<Vec<_>>().join(" ")
}

pub fn include_tags(expression: &str) -> FilterKind {
    FilterKind::from_marker_expression(&convert_tag_expression(expression))
}

pub fn exclude_tags(expression: &str) -> FilterKind {
    FilterKind::from_marker_expression(&format!("not ({})", convert_tag_expression(expression)))
}

/// Each of `regexes` matches `/path::Class::method[row]`.
pub fn include_tests(regexes: &[String]) -> FilterKind {
    FilterKind::NodeIds { patterns: Patterns::new(regexes), is_inclusive: true }
}

pub fn exclude_tests(regexes: &[String]) -> FilterKind {
    FilterKind::NodeIds { patterns: Patterns::new(regexes), is_inclusive: false }
}

/// Converts an Ant pattern for class files or a qualified class name to a regex for the start of a test's ID. Returns
/// `None` for a regex, a negation, a method filter, a variable or a pattern that may name a package.
pub fn convert_class_pattern(pattern: &str) -> Option<String> {
    if pattern.contains(['%', '#', '!', '$', ',']) {
        return None;
    }
    let stem =
        [".java", ".class", ".*"].iter().find_map(|it| pattern.strip_suffix(it)).unwrap_or(pattern).replace('.', "/");
    let stem = if stem.ends_with('/') { stem + "**" } else { stem };
    if stem.rsplit('/').next()?.starts_with(char::is_lowercase) {
        return None;
    }
    let regex = escape(stem.trim_start_matches("**/"))
        .replace(r"\*\*/", "(.{0,}/){0,1}")
        .replace(r"\*\*", ".{0,}")
        .replace(r"\*", "[^/]{0,}")
        .replace(r"\?", "[^/]");
    Some(format!(r"/{regex}\.java"))
}

/// Converts the value of Surefire's `test` option, such as `Refund*,!RefundsTest#slow+slower`.
pub fn convert_surefire_filter(value: &str) -> Option<Vec<FilterKind>> {
    let (mut included, mut excluded) = (Vec::new(), Vec::new());
    for pattern in value.split(',').map(str::trim).filter(|it| !it.is_empty()) {
        let (class, methods) = pattern.split_once('#').unwrap_or((pattern, "*"));
        let (regexes, class) = class.strip_prefix('!').map_or((&mut included, class), |it| (&mut excluded, it));
        let class =
            convert_class_pattern(if class.is_empty() { "*" } else { class }).filter(|_| !pattern.contains('['))?;
        let methods = escape(methods).replace(r"\*", r"\w*").replace(r"\?", r"\w").replace(r"\+", "|");
        regexes.push(format!(r"{class}.*::({methods})(\[|$)"));
    }
    let inclusion = (!included.is_empty()).then(|| include_tests(&included));
    Some(inclusion.into_iter().chain([exclude_tests(&excluded)]).collect())
}

/// Converts a pattern of Gradle's `--tests` and `filter`, which names a class or a method, with or without its package.
pub fn convert_gradle_pattern(pattern: &str) -> Option<String> {
    let start = if pattern.starts_with(char::is_uppercase) { "/" } else { r"/java\w*/" };
    let regex = escape(pattern).replace(r"\.", r"(/|\.java::.*::)").replace(r"\*", ".*");
    let is_supported = pattern.chars().all(|it| it.is_alphanumeric() || "_.*".contains(it));
    is_supported.then(|| format!(r"{start}{regex}(\.java|::|\[|$)"))
}

/// Returns the `options` of a JVM without those for memory, modules and coverage, which cannot change a result.
pub fn strip_harmless_jvm_options<'a>(options: impl Iterator<Item = &'a str>) -> String {
    const PREFIXES: &str = "-Xm -Xss -Xshare -XX: --add-opens --add-exports --add-modules --enable-native-access -ea \
        -Dfile.encoding= -Djava.awt.headless= @{argLine} ${argLine}";
    let is_harmless = |option: &&str| {
        PREFIXES.split(' ').any(|it| option.starts_with(it))
            || option.ends_with("=ALL-UNNAMED")
            || (option.starts_with("-javaagent:") && option.contains("mockito"))
    };
    Vec::from_iter(options.filter(|it| !is_harmless(it))).join(" ")
}
