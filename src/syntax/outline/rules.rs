//! The data that describes a language well enough to find its tokens and blocks without a grammar.

use crate::util::paths::get_extension;

/// A list of words, separated by whitespace.
#[derive(Clone, Copy, Debug)]
pub struct WordList {
    pub text: &'static str,
    /// A Bloom filter of the words, which rejects most other words without a search. See `extend_hash`.
    filter: [u64; 8],
}

/// Appends `byte` to the `hash` of a word. Letter case and `_` are ignored.
const fn extend_hash(hash: usize, byte: u8) -> usize {
    if byte == b'_' { hash } else { (hash * 37 + byte.to_ascii_lowercase() as usize) % 512 }
}

impl WordList {
    pub const fn new(text: &'static str) -> Self {
        let (bytes, mut filter, mut hash, mut index) = (text.as_bytes(), [0; 8], 0, 0);
        while index <= bytes.len() {
            if index == bytes.len() || bytes[index].is_ascii_whitespace() {
                filter[hash / 64] |= 1 << (hash % 64);
                hash = 0;
            } else {
                hash = extend_hash(hash, bytes[index]);
            }
            index += 1;
        }
        Self { text, filter }
    }

    pub fn iter(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.text.split_ascii_whitespace()
    }

    fn may_contain(&self, word: &str) -> bool {
        let hash = word.bytes().fold(0, extend_hash);
        self.filter[hash / 64] & 1 << (hash % 64) != 0
    }

    pub fn contains(&self, word: &str) -> bool {
        // A substring search is much faster than splitting the list.
        let is_boundary = |offset: usize| self.text.as_bytes().get(offset).is_none_or(u8::is_ascii_whitespace);
        let is_whole_word = |start: usize| is_boundary(start.wrapping_sub(1)) && is_boundary(start + word.len());
        !word.is_empty()
            && self.may_contain(word)
            && memchr::memmem::find_iter(self.text.as_bytes(), word).any(is_whole_word)
    }

    /// Like `contains`, but ignores letter case and `_` in `word`. The list must be in lower case.
    pub fn contains_normalized(&self, word: &str) -> bool {
        self.may_contain(word)
            && self.contains(&String::from_iter(word.chars().filter(|it| *it != '_').map(|it| it.to_ascii_lowercase())))
    }
}

/// The syntax of every file type.
#[derive(Clone, Copy, Debug)]
pub struct SyntaxTable {
    pub entries: &'static [TokenSyntax],
    /// The syntax of a file whose extension no entry lists.
    pub default: &'static TokenSyntax,
}

impl Default for SyntaxTable {
    fn default() -> Self {
        Self { entries: &[], default: &TokenSyntax::PLAIN_TEXT }
    }
}

impl SyntaxTable {
    /// Returns the entry that lists the extension of `path`.
    pub fn find(&self, path: &str) -> Option<&'static TokenSyntax> {
        let extension = get_extension(path)?;
        let mut candidates = self.entries.iter().filter(|syntax| syntax.extensions.may_contain(extension));
        candidates.find(|syntax| syntax.extensions.iter().any(|it| it.eq_ignore_ascii_case(extension)))
    }
}

#[derive(Debug)]
pub struct TokenSyntax {
    pub extensions: WordList,
    pub content: Content,
    pub line_comments: &'static [&'static str],
    pub comment_position: CommentPosition,
    /// Opening and closing delimiters. They take precedence over `line_comments`.
    pub block_comments: &'static [(&'static str, &'static str)],
    pub nests_comments: bool,
    /// Prefixes of comment lines that a runner or a compiler reads, and that are therefore tokens.
    pub annotations: WordList,
    /// Tried in order, so a longer opening delimiter must precede its prefix.
    pub strings: &'static [StringSyntax],
    /// Whether `'a'` and `"a"` are the same value.
    pub has_equivalent_quotes: bool,
    /// Whether a string that is a block's first statement documents the block.
    pub has_docstrings: bool,
    /// The operator that starts a here document, such as `<<`.
    pub heredoc_operator: Option<&'static str>,
    pub has_regex_literals: bool,
    /// The first character of a literal that chooses its own delimiters, as in `%w[a b]`.
    pub sigil: Option<u8>,
    /// Whether a line that starts with `#` is a preprocessor directive.
    pub has_directives: bool,
    pub is_case_insensitive: bool,
    pub blocks: BlockSyntax,
    pub terminator: Terminator,
    pub attributes: AttributeSyntax,
    pub vocabulary: &'static Vocabulary,
    /// Returns a text of the same length in which the tests that are written in comments are code, if there are any.
    pub expose_doctests: fn(&str) -> Option<String>,
}

impl TokenSyntax {
    /// The syntax of text and binary files.
    pub const PLAIN_TEXT: Self = Self {
        extensions: WordList::new(""),
        content: Content::Text,
        line_comments: &[],
        comment_position: CommentPosition::LineStart,
        block_comments: &[],
        nests_comments: false,
        annotations: WordList::new(""),
        strings: &[],
        has_equivalent_quotes: false,
        has_docstrings: false,
        heredoc_operator: None,
        has_regex_literals: false,
        sigil: None,
        has_directives: false,
        is_case_insensitive: false,
        blocks: BlockSyntax::Brackets,
        terminator: Terminator::Newline,
        attributes: AttributeSyntax::None,
        vocabulary: &Vocabulary::EMPTY,
        expose_doctests: |_| None,
    };

    /// Returns `true` if a file consists of sections of prose, as in Gherkin.
    pub fn has_sections(&self) -> bool {
        matches!(self.blocks, BlockSyntax::Sections { .. })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Code,
    /// Structured data. Its comments may be tags.
    Data,
    /// Prose, markup or tabular data. Each line is one token, and nothing in it is a tag.
    Text,
}

/// Where a line comment may start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommentPosition {
    Anywhere,
    AfterWhitespace,
    LineStart,
}

#[derive(Clone, Copy, Debug)]
pub struct StringSyntax {
    pub open: &'static str,
    pub close: &'static str,
    pub has_escapes: bool,
    pub extent: StringExtent,
    /// The text that opens an interpolation. It ends with an opening bracket.
    pub interpolation: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StringExtent {
    /// One character or escape sequence, as in `'a'`.
    Character,
    /// The string must end on the line where it starts.
    Line,
    Multiline,
    /// Multiline, and the common indentation is no part of the value.
    Dedented,
}

/// What delimits a block, in addition to brackets.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "a `const fn` builds each value, so it cannot box one")]
pub enum BlockSyntax {
    Brackets,
    Keywords(BlockKeywords),
    Indentation,
    /// `keywords` has the line prefixes that open a section, such as `Scenario:`, with their nesting levels. A file
    /// without any is nested by indentation. In a section whose level is less than `first_step_level`, plain lines
    /// are descriptions and are ignored.
    Sections {
        keywords: &'static [(&'static str, u32)],
        first_step_level: u32,
    },
}

#[derive(Debug)]
pub struct BlockKeywords {
    pub openers: WordList,
    /// Keywords that open a block only at the start of an expression, and are modifiers elsewhere, as in `a if b`.
    pub leading_openers: WordList,
    /// Openers whose header may end with `do`, which then opens no second block.
    pub loops: WordList,
    pub closers: WordList,
}

/// What ends a statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Terminator {
    Semicolon,
    /// A line break or an optional semicolon.
    Newline,
    /// Like `Newline`, but joining two lines or two words changes the meaning, as in a shell.
    Command,
}

#[derive(Debug)]
pub enum AttributeSyntax {
    None,
    /// `@Name` or `@Name(arguments)`.
    Annotation,
    /// `[Name]` or `#[Name]`.
    Bracketed,
    /// A whole line that starts with one of these prefixes.
    Line(WordList),
}

/// The words from which the role of a statement is inferred. Lists that are matched against identifiers of any
/// naming style are in lower case, without underscores.
#[derive(Debug)]
pub struct Vocabulary {
    /// Words that declare a test, or that start or end the name of one.
    pub tests: WordList,
    pub test_attributes: WordList,
    /// Attributes that are one row of a test's table.
    pub row_attributes: WordList,
    /// Methods that run a subtest.
    pub subtests: WordList,
    /// Functions and attributes that define a step of a scenario.
    pub steps: WordList,
    /// Words that declare a group of tests, such as `class` and `describe`.
    pub suites: WordList,
    /// Keywords such as `static` and `module`, whose definitions are used only by name. Production code cannot call
    /// them through an instance that a test passes to it.
    pub static_words: WordList,
    /// Words that declare further members of a class that is declared elsewhere.
    pub class_extensions: WordList,
    /// Words in the header of a suite that do not affect whether or how its tests run.
    pub neutral_words: WordList,
    /// Names and attributes of code that the runner calls for each test in its scope.
    pub hooks: WordList,
    /// The attributes among `hooks` of a function that runs only for the tests that reference it by name.
    pub injected_hooks: WordList,
    /// Options that make one of `injected_hooks` run for every test, such as `autouse`.
    pub implicit_hook_options: WordList,
    /// Functions that declare a focused test or suite, so that no other runs.
    pub focused_declarations: WordList,
    /// Options, modifiers and attributes that focus a test or suite. An entry that ends with `:` is a title prefix.
    pub focus_options: WordList,
    /// First words of the names of assertions.
    pub assertions: WordList,
    /// Keywords that precede the name of a definition.
    pub definitions: WordList,
    pub exports: WordList,
    pub imports: WordList,
    /// Import keywords that mix in behavior when they are used inside a suite.
    pub mixins: WordList,
    pub control_flow: WordList,
    /// Keywords that continue the previous statement.
    pub continuations: WordList,
    /// Stems of the files that a runner loads for every test in their directory.
    pub setup_files: WordList,
}

impl Vocabulary {
    pub const EMPTY: Self = Self {
        tests: WordList::new(""),
        test_attributes: WordList::new(""),
        row_attributes: WordList::new(""),
        subtests: WordList::new(""),
        steps: WordList::new(""),
        suites: WordList::new(""),
        static_words: WordList::new(""),
        class_extensions: WordList::new(""),
        neutral_words: WordList::new(""),
        hooks: WordList::new(""),
        injected_hooks: WordList::new(""),
        implicit_hook_options: WordList::new(""),
        focused_declarations: WordList::new(""),
        focus_options: WordList::new(""),
        assertions: WordList::new(""),
        definitions: WordList::new(""),
        exports: WordList::new(""),
        imports: WordList::new(""),
        mixins: WordList::new(""),
        control_flow: WordList::new(""),
        continuations: WordList::new(""),
        setup_files: WordList::new(""),
    };
}
