//! Classifies a call once, when its term is created.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::Intrinsic;
use super::term::Term;

bitflags::bitflags! {
    /// What a call into production code or a library probably does. The effects are inferred from the callee's
    /// name, and each language adds those of the library functions that it knows.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct CallEffects: u64 {
        /// Only constructs an instance of a class.
        const CONSTRUCTS = 1;
        /// Set on a callee instead of a call: the callee is a function despite its capital letter, as in Go.
        const IS_CAPITALIZED_FUNCTION = 1 << 63;
        /// Returns a new object each time.
        const RETURNS_NEW_OBJECT = 1 << 1;
        /// Mutates state beyond its receiver, whether or not its result is used.
        const MUTATES = 1 << 2;
        /// Returns its receiver with a changed setting.
        const MODIFIES_BUILDER = 1 << 3;
        /// Affects all production code if it is a free function.
        const CONFIGURES = 1 << 4;
        /// Returns the previous setting, which a later call restores.
        const TOGGLES = 1 << 5;
        /// Persists data in a database or a service.
        const PERSISTS = 1 << 6;
        const PERFORMS_IO = 1 << 7;
        /// Exists to raise on invalid state.
        const VALIDATES = 1 << 8;
        /// Validates its arguments and has no side effects.
        const VALIDATES_ONLY = 1 << 9;
        const SENDS_HTTP_REQUEST = 1 << 10;
        /// Registers a handler on an application when it is passed a path and a function.
        const REGISTERS_ROUTE = 1 << 11;
        /// Takes field names as strings.
        const SELECTS_FIELDS = 1 << 12;
        /// Without arguments, only returns another representation of its receiver.
        const CONVERTS = 1 << 13;
        const RETURNS_RANDOM_VALUE = 1 << 14;
        /// Changes a fake clock, which a constructor may read.
        const CHANGES_CLOCK = 1 << 15;
        /// Writes one file, so its order matters only for the same file.
        const WRITES_FILE = 1 << 16;
        /// Creates a mock function, whose behavior is configured by later calls.
        const CREATES_MOCK_FUNCTION = 1 << 17;
        /// Declares an option of a test data factory, which has no effect until a call enables it.
        const DECLARES_FACTORY_TRAIT = 1 << 18;
        /// Creates a matcher that accepts its first argument and similar values.
        const MATCHES_APPROXIMATELY = 1 << 19;
        /// Only creates a directory, if it is a library function.
        const CREATES_DIRECTORY = 1 << 20;
        /// Computes a path from its arguments, without accessing the file system.
        const BUILDS_PATH = 1 << 49;
        /// Copies one file or sets its permissions.
        const PREPARES_FILE = 1 << 48;
        /// Returns an awaitable value although it is a constructor.
        const CONSTRUCTS_PROMISE = 1 << 21;
        /// Returns an awaitable value that is already resolved.
        const RESOLVES_IMMEDIATELY = 1 << 22;
        /// Converts its only argument to a string, as interpolation does.
        const CONVERTS_TO_STRING = 1 << 23;
        /// Returns the class of its argument.
        const RETURNS_CLASS = 1 << 24;
        /// Tests whether its first argument is an instance of its second.
        const TESTS_CLASS = 1 << 25;
        /// Returns a new list with the items of its operand, which is its only argument or else its receiver.
        const COPIES_ITEMS = 1 << 26;
        /// Yields what iterating over its operand yields.
        const YIELDS_ITEMS = 1 << 27;
        /// Yields each item of its operand with its index. A function takes the first index as a second argument.
        const YIELDS_INDEXED_ITEMS = 1 << 28;
        /// Yields the keys of its operand, which is a record that is not iterable by itself.
        const YIELDS_KEYS = 1 << 29;
        /// Yields the values of its operand, which is a record.
        const YIELDS_VALUES = 1 << 30;
        /// Yields the keys and values of its operand, which is a record.
        const YIELDS_ENTRIES = 1 << 31;
        /// Yields the integers from zero to its only argument.
        const YIELDS_RANGE = 1 << 32;
        /// Returns the length of its only argument.
        const RETURNS_LENGTH = 1 << 33;
        /// Is called for its side effect, although the test also asserts that it succeeds.
        const CHECKED_STEP = 1 << 34;
    }
}

pub const HTTP_METHODS: &str = "get post put patch delete";

/// The effects that the first word of a callee's name implies, such as `set` in `set_rate` or `setRate`.
const VERB_EFFECTS: &[(&str, CallEffects)] = &[
    ("make create build new fake copy clone deepcopy", CallEffects::RETURNS_NEW_OBJECT),
    (
        "set use with enable disable configure close reset init install activate apply override patch freeze start \
         stop render mount",
        CallEffects::MUTATES,
    ),
    ("set use with without enable disable skip ignore no waive", CallEffects::MODIFIES_BUILDER),
    ("configure enable disable activate", CallEffects::CONFIGURES),
    ("set enable disable with", CallEffects::TOGGLES),
    (
        "create acreate bulk update upsert insert save seed register make post put delete login force commit persist \
         store",
        CallEffects::PERSISTS,
    ),
    ("write flush load run execute send emit publish", CallEffects::PERFORMS_IO),
    (
        "verify validate check ensure expect assert should must wait raise full done parse get model",
        CallEffects::VALIDATES,
    ),
    ("parse validate", CallEffects::VALIDATES_ONLY),
    (HTTP_METHODS, CallEffects::SENDS_HTTP_REQUEST),
    ("get post put patch delete all use route add on websocket", CallEffects::REGISTERS_ROUTE),
    ("values order only defer save refresh select prefetch getattr hasattr pick omit", CallEffects::SELECTS_FIELDS),
    ("json text dict to as is has", CallEffects::CONVERTS),
    ("uuid1 uuid4 v4 random randint token nanoid", CallEffects::RETURNS_RANDOM_VALUE),
    ("advance tick shift move travel", CallEffects::CHANGES_CLOCK),
    ("write touch", CallEffects::WRITES_FILE),
    ("chmod", CallEffects::PREPARES_FILE),
    ("mkdir makedirs", CallEffects::CREATES_DIRECTORY),
];

static EFFECTS_BY_VERB: LazyLock<FxHashMap<&str, CallEffects>> = LazyLock::new(|| {
    let mut effects_by_verb = FxHashMap::<_, CallEffects>::default();
    for (verbs, effects) in VERB_EFFECTS {
        verbs.split_whitespace().for_each(|verb| *effects_by_verb.entry(verb).or_default() |= *effects);
    }
    effects_by_verb
});

/// Returns `true` if `name` is written like a class name: `Plan`, but not `plan` or `PLAN`.
pub fn is_capitalized(name: &str) -> bool {
    name.starts_with(|first: char| first.is_uppercase()) && name.contains(char::is_lowercase)
}

impl CallEffects {
    /// Returns the effects that the name of `callee` implies.
    pub(super) fn infer_from_callee(callee: &Term) -> Self {
        let Some(name) = callee.get_last_segment() else {
            let is_model_factory = |base: &Term| base.get_last_segment().is_some_and(|it| it.ends_with("ModelFactory"));
            let persists =
                callee.match_operator(Intrinsic::Class).is_some_and(|class| class.iter().any(is_model_factory));
            return if persists { Self::PERSISTS } else { Self::empty() };
        };
        let uncapitalized_name = callee.has_effect(Self::IS_CAPITALIZED_FUNCTION).then(|| {
            let mut characters = name.chars();
            String::from_iter(characters.next().map(|first| first.to_ascii_lowercase()).into_iter().chain(characters))
        });
        let name = uncapitalized_name.as_deref().unwrap_or(name);
        let verb = name.split(|it: char| it == '_' || it.is_uppercase()).next().unwrap_or_default();
        let verb_effects = EFFECTS_BY_VERB.get(verb).copied().unwrap_or_default();
        let is_path_function = || {
            let owner = callee.as_qualified_name().and_then(|it| it.iter_segments().nth_back(1));
            owner.is_some_and(|owner| owner.rsplit(':').next() == Some("path"))
        };
        verb_effects
            | match name {
                "get_or_create" => Self::PERSISTS,
                "pop" if callee.as_qualified_name().is_some() => Self::MUTATES | Self::TOGGLES,
                "join" | "dirname" if is_path_function() => Self::BUILDS_PATH,
                "copyFile" | "copyFileSync" => Self::PREPARES_FILE,
                _ if name.ends_with("Factory") => Self::RETURNS_NEW_OBJECT,
                _ if uncapitalized_name.is_some() && verb == "new" => Self::CONSTRUCTS,
                _ if is_capitalized(name) => Self::CONSTRUCTS,
                _ => Self::empty(),
            }
    }
}
