//! Recognizes temporary and home directories by the words in their paths.

use crate::symbols::match_path_join;
use crate::syntax::Operator;
use crate::trace::term::{Term, TermKind};
use crate::trace::{CallEffects, Intrinsic, NameSet};
use crate::util::text::split_identifier;

const MAX_PATH_DEPTH: usize = 8;
const SYSTEM_TEMPORARY_DIRECTORY: &str = "/tmp/";

/// Words that by themselves denote a temporary or home directory.
pub static DIRECTORY_WORDS: NameSet =
    NameSet::new("tmp tmpdir tempdir tempfile mkdtemp gettempdir getbasetemp homedir userprofile xdg");

pub static PATH_WORDS: NameSet = NameSet::new("dir directory folder path root");

/// Functions and attributes that return the same path in another form.
static PATH_CONVERSIONS: NameSet = NameSet::new("str Path fspath realpath realpathSync resolve absolute abspath name");

static DIRECTORY_OPERATIONS: NameSet =
    NameSet::new("chdir mkdir mkdirSync makedirs ensureDir ensureDirSync rm rmSync rmdir rmtree removeDirectory");
/// Functions and attributes whose values make a generated file name unique.
static UNIQUE_NAME_SOURCES: NameSet = NameSet::new("now time time_ns pid getpid");

/// Returns `true` if `words`, the words of an identifier, name a temporary or home directory.
pub fn names_temp_or_home_directory(words: &[String]) -> bool {
    let is_qualified_path = |[qualifier, noun]: &[String; 2]| {
        matches!(qualifier.as_str(), "home" | "temp" | "temporary" | "test") && PATH_WORDS.contains(noun)
    };
    words.iter().any(|word| DIRECTORY_WORDS.contains(word))
        || words == ["temp"]
        || words == ["home"]
        || words.array_windows().any(is_qualified_path)
}

/// Returns `true` if `path` is a temporary directory itself, as opposed to a fixed name inside one.
pub fn is_temporary_directory(path: &Term) -> bool {
    is_temporary_root(path, 0)
}

/// Returns `true` if `path` is a temporary directory, or any entry of one that a loop lists.
pub fn is_temporary_entry(path: &Term) -> bool {
    is_temporary_directory(path)
        || path
            .as_string()
            .and_then(|it| it.strip_prefix(SYSTEM_TEMPORARY_DIRECTORY))
            .is_some_and(|it| !it.contains(['/', '.']))
        || matches!(split_path(path), Some([parent, entry]) if entry.is_op(Intrinsic::LoopItem) && is_temporary_directory(parent))
}

fn is_conversion(term: &Term) -> bool {
    term.get_last_segment().is_some_and(|name| PATH_CONVERSIONS.contains(name))
}

/// Returns `path` without the conversions around it, such as `str(path)`.
pub fn strip_conversions(path: &Term) -> &Term {
    let paths = std::iter::successors(Some(path), |path| match (path.get_callee()?, &path.args[1..]) {
        (callee, _) if !is_conversion(callee) => None,
        (callee, []) => callee.args.first(),
        (_, [operand]) => Some(operand),
        _ => None,
    });
    paths.last().unwrap_or(path)
}

/// Returns `true` if `path` is a temporary directory, or a path that is derived from one.
pub fn is_temporary_path(path: &Term) -> bool {
    let parents = std::iter::successors(Some(strip_conversions(path)), |path| {
        let has_parent = path.is_op(Intrinsic::Concatenation) || path.get_last_segment() == Some("parent");
        split_path(path).or(has_parent.then_some(&path.args))?.first().map(strip_conversions)
    });
    parents.take(MAX_PATH_DEPTH).any(|path| {
        let segments = path.as_qualified_name().into_iter().flat_map(|name| name.iter_segments().rev());
        is_temporary_directory(path)
            || path.as_string().is_some_and(|it| it.starts_with(SYSTEM_TEMPORARY_DIRECTORY) && !it.contains(".."))
            || segments.skip_while(|it| *it == "parent").take(1).any(|it| it.starts_with("tmp"))
    })
}

/// Returns the path that `call` creates, removes or changes to, if it is such an operation on a directory.
pub fn match_directory_operation(call: &Term) -> Option<&Term> {
    let callee =
        call.get_callee().filter(|it| it.get_last_segment().is_some_and(|name| DIRECTORY_OPERATIONS.contains(name)))?;
    call.args.get(1).filter(|it| !matches!(it.kind, TermKind::Keyword(_))).or(callee.args.first())
}

/// Returns the components of `path` if it is a path join, either a call or `parent / name`.
pub fn split_path(path: &Term) -> Option<&[Term]> {
    match_path_join(path).or(path.match_operator(Operator::Divide))
}

pub fn has_temporary_name(term: &Term) -> bool {
    let name = term.as_string().map(|it| it.as_str()).or_else(|| term.get_last_segment());
    name.is_some_and(|name| {
        let words = split_identifier(name);
        words.iter().any(|word| matches!(word.as_str(), "temp" | "temporary") || DIRECTORY_WORDS.contains(word))
    })
}

fn is_temporary_root(path: &Term, depth: usize) -> bool {
    let is_unique = |term: &Term| {
        term.has_effect(CallEffects::RETURNS_RANDOM_VALUE)
            || term.get_last_segment().is_some_and(|name| UNIQUE_NAME_SOURCES.contains(name))
    };
    match (split_path(path), &path.kind, &path.args[..]) {
        _ if depth > MAX_PATH_DEPTH => false,
        (Some([parent, name]), ..) if name.as_string().is_some_and(|it| matches!(it.as_str(), "home" | "tmp")) => {
            is_temporary_root(parent, depth + 1)
        }
        (Some([.., last]), ..) => {
            is_temporary_root(last, depth + 1)
                || (last.contains_term(is_unique) && path.contains_term(has_temporary_name))
        }
        (_, TermKind::Call, [callee, operand]) if is_conversion(callee) && callee.args.is_empty() => {
            is_temporary_root(operand, depth + 1)
        }
        (_, TermKind::Call, [method]) if is_conversion(method) => is_temporary_root(method, depth + 1),
        (_, TermKind::Member(_), [owner]) if is_conversion(path) => is_temporary_root(owner, depth + 1),
        (_, TermKind::Call, [callee, ..]) => callee.get_last_segment().is_some_and(|name| {
            DIRECTORY_WORDS.contains(name.trim_end_matches("Sync")) || matches!(name, "TemporaryDirectory" | "mktemp")
        }),
        (_, TermKind::Ref(name), _) => {
            let name = name.get_last_segment();
            let is_runtime_directory = name == "XDG_RUNTIME_DIR";
            is_runtime_directory || (names_temp_or_home_directory(&split_identifier(name)) && has_temporary_name(path))
        }
        _ => false,
    }
}
