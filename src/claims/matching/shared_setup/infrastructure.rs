//! Recognizes the shared setup that is infrastructure, by the words in its identifiers.

use super::temporary_paths::{
    DIRECTORY_WORDS, PATH_WORDS, is_temporary_directory, is_temporary_entry, match_directory_operation,
    names_temp_or_home_directory,
};
use crate::claims::matching::indexed_test::scope::environment::get_variable_name;
use crate::claims::matching::operands::ComparedOperands;
use crate::symbols::LibraryTables;
use crate::trace::term::{Term, TermKind};
use crate::trace::{CallEffects, NameSet};
use crate::util::text::{split_identifier, split_words};

/// A kind of setup that is assumed not to affect an assertion unless the assertion reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Infrastructure {
    Logging,
    /// Traces, metrics and error reports.
    Telemetry,
    /// Temporary and home directories.
    Directory,
    Port,
    /// The URL or host of a server.
    Address,
    /// Timeouts and readiness polling.
    Timeout,
    DatabaseIndex,
}

static LOGGING_WORDS: NameSet = NameSet::new("logger loggers logging loglevel");
static TELEMETRY_WORDS: NameSet =
    NameSet::new("telemetry otel opentelemetry sentry tracer tracing statsd datadog prometheus posthog");
static OUTPUT_WORDS: NameSet = NameSet::new("console stdout stderr");
/// The words that may accompany `timeout`. Any other word may name a business rule, as in `SESSION_TIMEOUT`.
static TIMEOUT_QUALIFIERS: NameSet = NameSet::new(
    "timeout test tests e2e unit integration global default hook http request connect connection read socket client
     server db database pool startup boot ready container ms s sec seconds",
);
static READINESS_WORDS: NameSet = NameSet::new("ready readiness healthy health healthz readyz listening port boot");
impl Infrastructure {
    /// Returns the infrastructure that the name of a module, function, option or environment variable denotes.
    pub fn from_name(name: &str, tables: &LibraryTables) -> Option<Self> {
        let words = split_identifier(name);
        let has_word = |names: &NameSet| words.iter().any(|word| names.contains(word));
        let is_log_option = |[first, next]: &[String; 2]| {
            first == "log" && (matches!(next.as_str(), "level" | "file" | "format") || PATH_WORDS.contains(next))
        };
        let last = words.last()?.as_str();
        let is_logging = has_word(&LOGGING_WORDS)
            || words == ["log"]
            || has_word(&tables.logging_libraries)
            || words.array_windows().any(is_log_option);
        if words.iter().any(|word| word == "audit") {
            None
        } else if is_logging {
            Some(Self::Logging)
        } else if has_word(&TELEMETRY_WORDS) || has_word(&tables.telemetry_libraries) || name == "DO_NOT_TRACK" {
            Some(Self::Telemetry)
        } else if names_temp_or_home_directory(&words) {
            Some(Self::Directory)
        } else if last == "port" {
            Some(Self::Port)
        } else {
            let is_timeout =
                words.iter().any(|it| it == "timeout") && words.iter().all(|it| TIMEOUT_QUALIFIERS.contains(it));
            is_timeout.then_some(Self::Timeout)
        }
    }

    /// Returns the infrastructure that setting the environment variable `name` to `values` denotes. `TOOL_HOME` is a
    /// directory only if its value is empty or a path, because `SHIP_TO_HOME=1` is a business rule.
    pub fn from_environment_variable(name: &str, values: &[Term], tables: &LibraryTables) -> Option<Self> {
        // A value that a runner's configuration computes is its source text, such as `join(testHome, ".tool")`.
        let is_path_text =
            |text: &str| text.is_empty() || text.contains('/') || split_words(text).any(|it| it == "join");
        let is_path =
            |value: &Term| is_temporary_directory(value) || value.as_string().is_some_and(|it| is_path_text(it));
        let is_home_directory = name.ends_with("_HOME") && values.last().is_some_and(is_path);
        let is_loopback_host = name.ends_with("_HOST")
            && values
                .last()
                .and_then(Term::as_string)
                .is_some_and(|it| matches!(it.as_str(), "localhost" | "127.0.0.1"));
        Self::from_name(name, tables)
            .or(is_home_directory.then_some(Self::Directory))
            .or(is_loopback_host.then_some(Self::Address))
    }

    pub fn is_logging_or_telemetry(self) -> bool {
        matches!(self, Self::Logging | Self::Telemetry)
    }

    /// Returns the infrastructure that `call` sets up.
    pub fn from_call(call: &Term, tables: &LibraryTables) -> Option<Self> {
        let (callee, args) = (call.get_callee()?, &call.args[1..]);
        let name = callee.get_last_segment()?;
        let words = split_identifier(name);
        let has_string = |predicate: fn(&str) -> bool| {
            args.iter()
                .any(|arg| arg.contains_term(|it| it.as_string().is_some_and(|text| predicate(&text.to_lowercase()))))
        };
        let has_verb = |verbs: &[&str]| words.first().is_some_and(|verb| verbs.contains(&verb.as_str()));
        let is_polling = (has_verb(&["wait", "poll"]) && words.iter().any(|word| READINESS_WORDS.contains(word)))
            || (matches!(name, "get" | "fetch" | "urlopen")
                && has_string(|url| url.rsplit_once('/').is_some_and(|(_, path)| READINESS_WORDS.contains(path))));
        // A unique, partial or expiring index changes behavior, so it is not infrastructure.
        let is_constraint = args.iter().any(|arg| arg.contains_term(|it| matches!(it.kind, TermKind::Keyword(_))))
            || has_string(|text| {
                text.contains("unique") || text.starts_with("expire") || text.trim().trim_end_matches(';').contains(';')
            });
        let creates_index = (has_verb(&["create", "ensure"]) && words.len() == 2 && words[1].starts_with("index"))
            || (args.len() == 1 && has_string(|sql| sql.trim_start().starts_with("create index")));
        let variable = match_directory_operation(call).and_then(|path| get_variable_name(path, tables));
        let creates_home_directory = call.has_effect(CallEffects::CREATES_DIRECTORY)
            && variable.is_some_and(|name| names_temp_or_home_directory(&split_identifier(name)));
        if is_polling {
            Some(Self::Timeout)
        } else if creates_index && !is_constraint {
            Some(Self::DatabaseIndex)
        } else if creates_home_directory
            || is_temporary_directory(call)
            || match_directory_operation(call).is_some_and(is_temporary_entry)
        {
            Some(Self::Directory)
        } else {
            Self::from_name(callee.get_root().as_qualified_name()?, tables).filter(|it| it.is_logging_or_telemetry())
        }
    }

    /// Returns `true` if the assertion of `condition` may read this infrastructure: a function or member that it
    /// observes is named after it.
    pub fn is_read_by(self, condition: &Term, tables: &LibraryTables) -> bool {
        let is_output = |word: &str| {
            [&TELEMETRY_WORDS, &tables.telemetry_libraries, &OUTPUT_WORDS, &tables.output_captures]
                .iter()
                .any(|it| it.contains(word))
        };
        let is_related = |word: &str| match self {
            Self::Logging => {
                LOGGING_WORDS.contains(word)
                    || tables.logging_libraries.contains(word)
                    || is_output(word)
                    || matches!(word, "log" | "logs")
            }
            Self::Telemetry => is_output(word),
            Self::Directory => DIRECTORY_WORDS.contains(word) || matches!(word, "home" | "temp" | "cwd"),
            Self::Port => word == "port",
            Self::Address => matches!(word, "url" | "uri" | "host" | "port" | "endpoint"),
            Self::Timeout => word == "timeout" || READINESS_WORDS.contains(word),
            Self::DatabaseIndex => matches!(word, "index" | "indexes" | "indices"),
        };
        let operands = ComparedOperands::new(condition);
        let observed = operands.results.into_iter().chain(operands.references);
        let mut chains = observed.flat_map(|result| std::iter::successors(Some(result), |it| it.args.first()));
        chains.any(|term| {
            let name = match &term.kind {
                TermKind::Ref(name) => Some(name.as_str()),
                TermKind::Member(name) => Some(name.as_str()),
                _ => term
                    .args
                    .get(1)
                    .filter(|_| term.kind != TermKind::Call)
                    .and_then(Term::as_string)
                    .map(|it| it.as_str()),
            };
            name.is_some_and(|name| split_identifier(name).iter().any(|word| is_related(word)))
        })
    }
}
