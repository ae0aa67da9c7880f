//! The comment, string and block syntax of each file type, for comment tags and the comparison by tokens.

mod config_files;
mod doctests;
mod runners;
#[cfg(test)]
mod tests;
mod vocabulary;

use crate::project::TokenRunners;
use crate::syntax::outline::StringExtent::{Character, Dedented, Line, Multiline};
use crate::syntax::outline::{
    AttributeSyntax, BlockKeywords, BlockSyntax, CommentPosition, Content, StringExtent, StringSyntax, SyntaxTable,
    Terminator, TokenSyntax, Vocabulary, WordList,
};

pub static TOKEN_RUNNERS: TokenRunners = TokenRunners {
    commands: runners::COMMAND_SUPPORT,
    is_config_file: config_files::is_config_file,
    load_config: config_files::load_config,
    get_runner_path: runners::get_runner_path,
};

pub const TOKEN_SYNTAX: SyntaxTable = SyntaxTable {
    entries: &[
        C, CSHARP, DART, ELIXIR, FSHARP, GHERKIN, GO, GROOVY, HASKELL, JAVA, JAVASCRIPT, JSON, JULIA, KOTLIN, LISP,
        LUA, PERL, PHP, POWERSHELL, PYTHON, RUBY, RUST, SHELL, SQL, SWIFT, TEXT, YAML, ZIG,
    ],
    default: &DEFAULT,
};

const fn escaped(quote: &'static str, extent: StringExtent) -> StringSyntax {
    StringSyntax { open: quote, close: quote, has_escapes: true, extent, interpolation: None }
}

const fn interpolated(quote: &'static str, extent: StringExtent, interpolation: &'static str) -> StringSyntax {
    StringSyntax { interpolation: Some(interpolation), ..escaped(quote, extent) }
}

const fn raw(open: &'static str, close: &'static str, extent: StringExtent) -> StringSyntax {
    StringSyntax { open, close, has_escapes: false, extent, interpolation: None }
}

const fn keywords(
    openers: &'static str,
    leading_openers: &'static str,
    loops: &'static str,
    closers: &'static str,
) -> BlockSyntax {
    BlockSyntax::Keywords(BlockKeywords {
        openers: WordList::new(openers),
        leading_openers: WordList::new(leading_openers),
        loops: WordList::new(loops),
        closers: WordList::new(closers),
    })
}

const TRIPLE_QUOTE: &str = "\"\"\"";
const QUOTED: StringSyntax = escaped("\"", Line);
const CHARACTER: StringSyntax = escaped("'", Character);

/// Any of these comment prefixes may be an operator in an unknown language, so only whole lines are comments.
const DEFAULT: TokenSyntax = TokenSyntax {
    content: Content::Code,
    line_comments: &["//", "# ", "-- ", ";;", "% "],
    strings: &[QUOTED, escaped("'", Line)],
    attributes: AttributeSyntax::Annotation,
    vocabulary: &vocabulary::UNKNOWN_LANGUAGE,
    ..TokenSyntax::PLAIN_TEXT
};

const C_FAMILY: TokenSyntax = TokenSyntax {
    line_comments: &["//"],
    comment_position: CommentPosition::Anywhere,
    block_comments: &[("/*", "*/")],
    strings: &[QUOTED, CHARACTER],
    terminator: Terminator::Semicolon,
    vocabulary: &vocabulary::CODE,
    ..DEFAULT
};

const SCRIPT_FAMILY: TokenSyntax = TokenSyntax {
    line_comments: &["#"],
    comment_position: CommentPosition::Anywhere,
    attributes: AttributeSyntax::None,
    vocabulary: &vocabulary::CODE,
    ..DEFAULT
};

const C: TokenSyntax = TokenSyntax {
    extensions: WordList::new("c h cc cpp cxx hh hpp hxx mm cu"),
    strings: &[raw("R\"(", ")\"", Multiline), QUOTED, CHARACTER],
    has_directives: true,
    attributes: AttributeSyntax::Bracketed,
    ..C_FAMILY
};

const CSHARP: TokenSyntax = TokenSyntax {
    extensions: WordList::new("cs"),
    strings: &[
        raw(TRIPLE_QUOTE, TRIPLE_QUOTE, Dedented),
        raw("@\"", "\"", Multiline),
        raw("@$\"", "\"", Multiline),
        StringSyntax { open: "$\"", ..interpolated("\"", Line, "{") },
        QUOTED,
        CHARACTER,
    ],
    ..C
};

const DART: TokenSyntax = TokenSyntax {
    extensions: WordList::new("dart"),
    strings: &[
        escaped(TRIPLE_QUOTE, Multiline),
        escaped("'''", Multiline),
        interpolated("\"", Line, "${"),
        interpolated("'", Line, "${"),
    ],
    has_equivalent_quotes: true,
    nests_comments: true,
    ..C_FAMILY
};

const ELIXIR: TokenSyntax = TokenSyntax {
    extensions: WordList::new("ex exs"),
    strings: &[escaped(TRIPLE_QUOTE, Dedented), interpolated("\"", Multiline, "#{"), escaped("'", Line)],
    sigil: Some(b'~'),
    blocks: keywords("do fn", "", "", "end"),
    attributes: AttributeSyntax::Line(WordList::new("@tag @doc @spec")),
    ..SCRIPT_FAMILY
};

const FSHARP: TokenSyntax = TokenSyntax {
    extensions: WordList::new("fs fsx ml"),
    block_comments: &[("(* ", "*)")],
    strings: &[raw(TRIPLE_QUOTE, TRIPLE_QUOTE, Multiline), raw("``", "``", Line), QUOTED, CHARACTER],
    has_directives: true,
    blocks: BlockSyntax::Indentation,
    terminator: Terminator::Newline,
    attributes: AttributeSyntax::Bracketed,
    ..C_FAMILY
};

const GHERKIN: TokenSyntax = TokenSyntax {
    extensions: WordList::new("feature"),
    line_comments: &["#"],
    strings: &[raw(TRIPLE_QUOTE, TRIPLE_QUOTE, Dedented), raw("```", "```", Dedented), raw("\"", "\"", Line)],
    blocks: BlockSyntax::Sections {
        keywords: &[
            ("Feature:", 0),
            ("Rule:", 1),
            ("Background:", 2),
            ("Scenario:", 2),
            ("Scenario Outline:", 2),
            ("Scenario Template:", 2),
            ("Example:", 2),
            ("Examples:", 3),
            ("Scenarios:", 3),
        ],
        first_step_level: 2,
    },
    attributes: AttributeSyntax::Line(WordList::new("@")),
    vocabulary: &vocabulary::GHERKIN,
    ..DEFAULT
};

const GO: TokenSyntax = TokenSyntax {
    extensions: WordList::new("go"),
    annotations: WordList::new("go:build go:embed"),
    strings: &[QUOTED, raw("`", "`", Multiline), CHARACTER],
    terminator: Terminator::Newline,
    ..C_FAMILY
};

const GROOVY: TokenSyntax =
    TokenSyntax { extensions: WordList::new("groovy"), nests_comments: false, terminator: Terminator::Newline, ..DART };

const HASKELL: TokenSyntax = TokenSyntax {
    extensions: WordList::new("hs elm purs"),
    line_comments: &["--"],
    block_comments: &[("{- ", "-}")],
    strings: &[QUOTED, CHARACTER],
    blocks: BlockSyntax::Indentation,
    ..SCRIPT_FAMILY
};

const JAVA: TokenSyntax = TokenSyntax {
    extensions: WordList::new("java"),
    strings: &[escaped(TRIPLE_QUOTE, Dedented), QUOTED, CHARACTER],
    ..C_FAMILY
};

const JAVASCRIPT: TokenSyntax = TokenSyntax {
    extensions: WordList::new("js jsx mjs cjs ts tsx mts cts"),
    strings: &[QUOTED, escaped("'", Line), interpolated("`", Multiline, "${")],
    has_equivalent_quotes: true,
    has_regex_literals: true,
    terminator: Terminator::Newline,
    ..C_FAMILY
};

const JSON: TokenSyntax = TokenSyntax {
    extensions: WordList::new("json jsonc json5"),
    content: Content::Data,
    attributes: AttributeSyntax::None,
    vocabulary: &Vocabulary::EMPTY,
    ..C_FAMILY
};

const JULIA: TokenSyntax = TokenSyntax {
    extensions: WordList::new("jl"),
    block_comments: &[("#=", "=#")],
    strings: &[escaped(TRIPLE_QUOTE, Dedented), interpolated("\"", Multiline, "$("), CHARACTER],
    blocks: keywords("begin do function let macro module quote struct try", "if for while", "", "end"),
    ..SCRIPT_FAMILY
};

const KOTLIN: TokenSyntax = TokenSyntax {
    extensions: WordList::new("kt kts scala sc"),
    nests_comments: true,
    strings: &[
        raw(TRIPLE_QUOTE, TRIPLE_QUOTE, Dedented),
        interpolated("\"", Line, "${"),
        raw("`", "`", Line),
        CHARACTER,
    ],
    terminator: Terminator::Newline,
    ..C_FAMILY
};

const LISP: TokenSyntax = TokenSyntax {
    extensions: WordList::new("clj cljs cljc lisp el scm rkt"),
    line_comments: &[";"],
    strings: &[escaped("\"", Multiline)],
    ..SCRIPT_FAMILY
};

const LUA: TokenSyntax = TokenSyntax {
    extensions: WordList::new("lua"),
    line_comments: &["--"],
    block_comments: &[("--[[", "]]"), ("--[=[", "]=]")],
    strings: &[QUOTED, escaped("'", Line), raw("[[", "]]", Multiline), raw("[=[", "]=]", Multiline)],
    has_equivalent_quotes: true,
    blocks: keywords("function if for while do repeat", "", "for while", "end until"),
    ..SCRIPT_FAMILY
};

const PERL: TokenSyntax = TokenSyntax {
    extensions: WordList::new("pl pm t"),
    comment_position: CommentPosition::AfterWhitespace,
    block_comments: &[("\n=pod", "\n=cut"), ("\n=begin", "\n=cut")],
    heredoc_operator: Some("<<"),
    has_regex_literals: true,
    terminator: Terminator::Semicolon,
    ..SCRIPT_FAMILY
};

const PHP: TokenSyntax = TokenSyntax {
    extensions: WordList::new("php"),
    line_comments: &["//", "#"],
    block_comments: &[("/*", "*/"), ("<?php", "")],
    annotations: WordList::new(
        "@test @dataProvider @depends @requires @group @before @after @expected @doesNotPerform",
    ),
    strings: &[escaped("\"", Multiline), escaped("'", Multiline)],
    has_equivalent_quotes: true,
    heredoc_operator: Some("<<<"),
    attributes: AttributeSyntax::Bracketed,
    ..C_FAMILY
};

const POWERSHELL: TokenSyntax = TokenSyntax {
    extensions: WordList::new("ps1 psm1"),
    block_comments: &[("<#", "#>")],
    strings: &[raw("\"", "\"", Multiline), raw("'", "'", Multiline)],
    is_case_insensitive: true,
    ..SCRIPT_FAMILY
};

const PYTHON: TokenSyntax = TokenSyntax {
    extensions: WordList::new("py nim"),
    strings: &[escaped(TRIPLE_QUOTE, Multiline), escaped("'''", Multiline), QUOTED, escaped("'", Line)],
    has_equivalent_quotes: true,
    has_docstrings: true,
    blocks: BlockSyntax::Indentation,
    attributes: AttributeSyntax::Line(WordList::new("@")),
    ..SCRIPT_FAMILY
};

const RUBY: TokenSyntax = TokenSyntax {
    extensions: WordList::new("rb rake cr"),
    block_comments: &[("\n=begin", "\n=end"), ("\n__END__", "\0")],
    strings: &[interpolated("\"", Multiline, "#{"), escaped("'", Multiline)],
    has_equivalent_quotes: true,
    heredoc_operator: Some("<<"),
    has_regex_literals: true,
    sigil: Some(b'%'),
    blocks: keywords("do def class module begin case", "if unless while until for", "while until for", "end"),
    ..SCRIPT_FAMILY
};

const RUST: TokenSyntax = TokenSyntax {
    extensions: WordList::new("rs"),
    nests_comments: true,
    strings: &[
        raw("r##\"", "\"##", Multiline),
        raw("r#\"", "\"#", Multiline),
        raw("r\"", "\"", Multiline),
        escaped("\"", Multiline),
        CHARACTER,
    ],
    attributes: AttributeSyntax::Bracketed,
    expose_doctests: doctests::expose_doctests,
    ..C_FAMILY
};

const SHELL: TokenSyntax = TokenSyntax {
    extensions: WordList::new("sh bash bats zsh"),
    annotations: WordList::new("bats"),
    comment_position: CommentPosition::AfterWhitespace,
    strings: &[interpolated("\"", Multiline, "$("), raw("'", "'", Multiline)],
    has_equivalent_quotes: true,
    heredoc_operator: Some("<<"),
    blocks: keywords("", "if for while until case", "", "fi done esac"),
    terminator: Terminator::Command,
    ..SCRIPT_FAMILY
};

const SQL: TokenSyntax = TokenSyntax {
    extensions: WordList::new("sql pg"),
    line_comments: &["--"],
    strings: &[raw("'", "'", Multiline), raw("\"", "\"", Line)],
    is_case_insensitive: true,
    attributes: AttributeSyntax::None,
    ..C_FAMILY
};

const SWIFT: TokenSyntax = TokenSyntax {
    extensions: WordList::new("swift"),
    nests_comments: true,
    strings: &[escaped(TRIPLE_QUOTE, Dedented), raw("#\"", "\"#", Line), interpolated("\"", Line, "\\(")],
    has_directives: true,
    terminator: Terminator::Newline,
    ..C_FAMILY
};

const TEXT: TokenSyntax = TokenSyntax {
    extensions: WordList::new(
        "md mdx markdown rst adoc txt text log csv tsv jsonl ndjson xml html htm svg snap ambr golden out diff patch \
         lock ipynb kdl png jpg jpeg gif webp pdf zip gz tar bin db sqlite parquet npy npz pkl wasm mp3 mp4 wav",
    ),
    ..TokenSyntax::PLAIN_TEXT
};

const YAML: TokenSyntax = TokenSyntax {
    extensions: WordList::new("yaml yml toml"),
    content: Content::Data,
    comment_position: CommentPosition::AfterWhitespace,
    has_equivalent_quotes: true,
    blocks: BlockSyntax::Indentation,
    vocabulary: &Vocabulary::EMPTY,
    ..SCRIPT_FAMILY
};

const ZIG: TokenSyntax =
    TokenSyntax { extensions: WordList::new("zig sol"), attributes: AttributeSyntax::None, ..C_FAMILY };
