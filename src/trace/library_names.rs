//! The names from a language's libraries and test frameworks that claim matching must recognize.

use super::{EquivalenceTable, NameSet};

/// The library names of one language, other than callees, which `CallEffects` describes.
#[derive(Debug)]
pub struct LibraryNames {
    /// The prefixes of the qualified names of the values that the test runner provides, such as `self.`.
    pub runner_prefixes: &'static [&'static str],
    /// Members, and prefixes of qualified names, that hold the calls or output recorded while production code ran.
    pub call_recorders: &'static [&'static str],
    /// The members on the path from a mock to the number of its calls.
    pub call_count_members: &'static [&'static str],
    /// Mock classes whose instances production code may call without a step that names them.
    pub mock_classes: &'static [&'static str],
    /// Functions that build the URL of a route from the name of its handler.
    pub url_builders: &'static [&'static str],
    /// Temporary directories that the test runner provides.
    pub temporary_directories: NameSet,
    /// The names of infinity and NaN.
    pub non_finite_numbers: NameSet,
    pub setup_names: &'static SetupNames,
    /// The calls and conditions that compute the same result.
    pub equivalences: EquivalenceTable,
}

/// The names by which setup that only prepares the process is recognized.
#[derive(Debug)]
pub struct SetupNames {
    /// Functions and methods that empty a cache of values or modules.
    pub cache_resets: NameSet,
    /// Functions and variables that tune the runtime without changing a result.
    pub runtime_settings: NameSet,
    /// Methods that register a function with a server, which calls it only by its name.
    pub handler_registrars: NameSet,
    /// Methods that list the functions that such a server has.
    pub handler_listings: NameSet,
    /// The attribute or method that sets the result of a mock.
    pub result_setters: NameSet,
    /// The command lines that build a project.
    pub build_commands: &'static [&'static str],
}

pub static NO_SETUP_NAMES: SetupNames = SetupNames {
    cache_resets: NameSet::new(""),
    runtime_settings: NameSet::new(""),
    handler_registrars: NameSet::new(""),
    handler_listings: NameSet::new(""),
    result_setters: NameSet::new(""),
    build_commands: &[],
};

/// Empty lists, for a trace that no interpreter produced.
impl Default for &'static LibraryNames {
    fn default() -> Self {
        static EMPTY: LibraryNames = LibraryNames {
            runner_prefixes: &[],
            call_recorders: &[],
            call_count_members: &[],
            mock_classes: &[],
            url_builders: &[],
            temporary_directories: NameSet::new(""),
            non_finite_numbers: NameSet::new(""),
            setup_names: &NO_SETUP_NAMES,
            equivalences: EquivalenceTable::new(""),
        };
        &EMPTY
    }
}
