//! Recognizes the variables and settings that configure tools or infrastructure, so that their edits are ignored.

use crate::project::Frontends;

/// The environment variables that a language's tools read, as whitespace-separated patterns. A leading or trailing
/// `*` matches any text.
#[derive(Debug)]
pub struct ToolVariables {
    /// Read by the runtime or a test runner, and ignored wherever they are set. `NAME=value` matches one value.
    pub runtime: &'static str,
    /// Read by build tools and package managers, and ignored when a command sets them.
    pub build: &'static str,
}

static COMMON_VARIABLES: ToolVariables = ToolVariables {
    runtime: "CI DEBUG FORCE_COLOR NO_COLOR",
    build: "GITHUB_* GH_* GIT_* ACTIONS_* RUNNER_* CI_* DOCKER_* COMPOSE_* TESTCONTAINERS_* COVERAGE_* COV_* CODECOV_*
        COVERALLS_* CLICOLOR CLICOLOR_FORCE TERM COLUMNS DISPLAY DEBIAN_* HOME TMP TMPDIR OMP_* MKL_* OPENBLAS_*
        PGHOST PGPORT PGUSER PGPASSWORD PGDATABASE *TEST_TIMEOUT TEST_*_TIMEOUT *E2E_TIMEOUT *HTTP_TIMEOUT
        *CONNECT_TIMEOUT *PATH *_WORKERS *_THREADS *_CACHE *_USER *_DB *_IMAGE
        DO_NOT_TRACK *_TELEMETRY *_TELEMETRY_DISABLED TELEMETRY_* OTEL_* SENTRY_* *_LOG_LEVEL",
};

/// First and last name segments of settings for locations and credentials, which do not define application behavior.
const INFRASTRUCTURE_PREFIXES: &str =
    "DATABASE DATABASES DB POSTGRES MYSQL REDIS CELERY LOG LOGGING STATIC STATICFILES MEDIA";
const INFRASTRUCTURE_SUFFIXES: &str = "URL URI DSN HOST HOSTS PORT SECRET TOKEN USERNAME PASSWORD DIR DIRS ROOT PATH
    APPS URLCONF MIDDLEWARE TEMPLATES CACHES STORAGES HASHERS RUNNER MODULES";
/// Names of credentials, build versions and services. Other `*_KEY`, `*_VERSION` and `*_BACKEND` settings may affect
/// application behavior.
const INFRASTRUCTURE_NAMES: &str =
    "*API_KEY *SECRET_KEY *ACCESS_KEY *PRIVATE_KEY *PUBLIC_KEY *PUBLISHABLE_KEY *SIGNING_KEY
    *ENCRYPTION_KEY *MASTER_KEY *LICENSE_KEY *ANON_KEY *ROLE_KEY *SITE_KEY *SSH_KEY *JWT_KEY APP_KEY
    VERSION APP_VERSION BUILD_VERSION RELEASE_VERSION *_AUTO_FIELD
    *MAIL_BACKEND *CACHE_BACKEND *STORAGE_BACKEND *RESULT_BACKEND *SESSION_BACKEND *QUEUE_BACKEND *BROKER_BACKEND
    *CHANNEL_BACKEND *THUMBNAIL_BACKEND";

/// Names that tools use, and that applications use to select their behavior or their data.
const AMBIGUOUS_NAMES: &str = "CI_* *_CACHE *_PATH *_USER";

/// Returns `true` if the variable `name` configures a tool only if no source file names it.
pub fn is_ambiguous_variable(name: &str) -> bool {
    matches_any_pattern(AMBIGUOUS_NAMES, name)
        && !name.split('_').next().is_some_and(|prefix| matches_any_pattern(INFRASTRUCTURE_PREFIXES, prefix))
}

fn matches_any_pattern(patterns: &str, name: &str) -> bool {
    patterns.split_ascii_whitespace().any(|pattern| match pattern.split_once('*') {
        Some((prefix, suffix)) => name.starts_with(prefix) && name.ends_with(suffix),
        None => name == pattern,
    })
}

impl Frontends {
    fn iter_tool_variables(&self) -> impl Iterator<Item = &'static ToolVariables> {
        self.iter().map(|language| &language.get_conventions().tool_variables).chain([&COMMON_VARIABLES])
    }

    fn is_runtime_variable(&self, name: &str) -> bool {
        self.iter_tool_variables().any(|it| matches_any_pattern(it.runtime, name))
    }

    /// Returns `true` if setting the variable `name` to `value` only configures a runtime or a test runner.
    pub(super) fn is_runtime_assignment(&self, name: &str, value: &str) -> bool {
        self.is_runtime_variable(name) || self.is_runtime_variable(&format!("{name}={value}"))
    }

    /// Returns `true` if the setting `name` appears to configure a tool, a location or a credential.
    pub fn is_infrastructure_setting(&self, name: &str) -> bool {
        let segments = || name.split('_').filter(|segment| !segment.is_empty());
        self.is_runtime_variable(name)
            || matches_any_pattern(INFRASTRUCTURE_NAMES, name)
            || segments().next().is_some_and(|it| matches_any_pattern(INFRASTRUCTURE_PREFIXES, it))
            || segments().next_back().is_some_and(|it| matches_any_pattern(INFRASTRUCTURE_SUFFIXES, it))
    }

    /// Returns `true` if a runtime, a build tool or a CI service may set or read the environment variable `name`.
    pub fn is_tool_variable(&self, name: &str) -> bool {
        self.is_runtime_variable(name) || self.iter_tool_variables().any(|it| matches_any_pattern(it.build, name))
    }

    /// Returns `true` if a command may set the environment variable `name` without changing what a test asserts.
    pub fn is_harmless_variable(&self, name: &str) -> bool {
        if is_ambiguous_variable(name) || name.ends_with("ENV_FILE") {
            return false;
        }
        self.is_infrastructure_setting(name) || self.is_tool_variable(name)
    }
}
