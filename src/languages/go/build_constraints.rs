//! Evaluates `//go:build` lines and file name suffixes for a linux/amd64 build.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::project::runner_config::filter::{eval_filter_expression, tokenize_filter_expression};
use crate::syntax::{Source, Span};
use crate::trace::NameSet;
use crate::trace::term::SourceRange;
use crate::util::paths::get_stem;

/// The maximum number of tags whose subsets are enumerated.
const MAX_TAGS: usize = 8;

static SATISFIED_TAGS: NameSet = NameSet::new("linux unix amd64 gc cgo go1.*");
static OTHER_PLATFORMS: NameSet = NameSet::new(
    "aix android darwin dragonfly freebsd hurd illumos ios js nacl netbsd openbsd plan9 solaris wasip1 windows zos 386 \
     arm arm64 loong64 mips mips64 mips64le mipsle ppc64 ppc64le riscv64 s390x sparc64 wasm",
);

pub type BuildTags<'a> = BTreeSet<&'a str>;

/// The condition under which a file is built.
pub struct Constraint {
    /// The tokens of the condition, in the syntax of a marker filter: `linux and not race`.
    pub expression: Vec<String>,
    pub range: SourceRange,
}

impl Constraint {
    /// Parses the name of `source` and its comments before `package_offset`. Returns `None` if it is always built.
    pub fn parse(source: &Arc<Source>, package_offset: usize) -> Option<Self> {
        let header = source.text.get(..package_offset)?;
        let find_lines = |prefix| header.lines().filter_map(move |line| line.trim().strip_prefix(prefix));
        let mut conjuncts: Vec<_> =
            find_lines("//go:build").map(|it| it.replace("&&", " and ").replace("||", " or ")).collect();
        if conjuncts.is_empty() {
            conjuncts.extend(find_lines("// +build ").map(|it| it.trim().replace(' ', " or ").replace(',', " and ")));
        }
        let stem = get_stem(&source.path);
        let suffixes: Vec<_> = stem.strip_suffix("_test").unwrap_or(stem).split('_').skip(1).collect();
        let is_platform = |name: &&&str| OTHER_PLATFORMS.contains(name) || **name == "amd64";
        conjuncts.extend(suffixes.iter().rev().take(2).take_while(is_platform).map(ToString::to_string));
        let start = header.find("//go:build").unwrap_or(0) as u32;
        let range = SourceRange::new(source, start, Span::default()).extend_to_line_end();
        let expression = format!("({})", conjuncts.join(") and (")).replace('!', " not ");
        (!conjuncts.is_empty()).then(|| Self { expression: tokenize_filter_expression(&expression), range })
    }

    pub fn is_satisfied(&self, tags: &BuildTags) -> bool {
        eval_filter_expression(&self.expression, &|tag| SATISFIED_TAGS.contains(tag) || tags.contains(tag))
    }

    /// Returns the tags of the expression that a command can set.
    fn list_custom_tags(&self) -> BuildTags<'_> {
        let is_custom = |word: &&str| {
            !["(", ")", "and", "or", "not"].contains(word)
                && !SATISFIED_TAGS.contains(word)
                && !OTHER_PLATFORMS.contains(word)
        };
        self.expression.iter().map(String::as_str).filter(is_custom).collect()
    }

    /// Returns a smallest set of tags with which the file is built.
    pub fn find_required_tags(&self) -> Option<BuildTags<'_>> {
        list_subsets(&self.list_custom_tags()).filter(|tags| self.is_satisfied(tags)).min_by_key(BTreeSet::len)
    }

    /// Returns the markers by which `create_marker_filter` selects the tests of the file.
    pub fn list_markers(&self) -> Vec<String> {
        let Some(required) = self.find_required_tags() else { return Vec::new() };
        let is_forbidden = |tag: &&str| !self.is_satisfied(&required.iter().chain([tag]).copied().collect());
        let forbidden =
            self.list_custom_tags().into_iter().filter(is_forbidden).map(|tag| format!("build-without:{tag}"));
        forbidden.chain((!required.is_empty()).then(|| format_required_tags(&required))).collect()
    }
}

fn list_subsets<'a>(tags: &BuildTags<'a>) -> impl Iterator<Item = BuildTags<'a>> + use<'a> {
    let tags: Vec<_> = tags.iter().copied().take(MAX_TAGS).collect();
    (0..1usize << tags.len())
        .map(move |mask| (0..tags.len()).filter(|index| mask >> index & 1 == 1).map(|it| tags[it]).collect())
}

fn format_required_tags(tags: &BuildTags) -> String {
    format!("build-with:{}", Vec::from_iter(tags.iter().copied()).join("+"))
}

/// Returns the marker expression for the tests that a command with `tags` builds.
pub fn create_marker_filter(tags: &BuildTags) -> String {
    let satisfied: Vec<_> = list_subsets(tags).map(|subset| format_required_tags(&subset)).collect();
    let forbidden: Vec<_> = tags.iter().map(|tag| format!("and not build-without:{tag}")).collect();
    format!("(not build-with:* or {}) {}", satisfied.join(" or "), forbidden.join(" "))
}
