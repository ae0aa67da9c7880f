//! Reads the package clause, the imports and the top-level declarations of a file from its tokens.

use crate::syntax::tokens::{
    BlockSyntax, CommentSyntax, Lexer, LexerRules, Token, TokenKind, find_closing_bracket, get_token_text,
};
use crate::syntax::{Chunk, Module, Name};

pub static LEXER_RULES: LexerRules = LexerRules {
    comments: CommentSyntax::Slash,
    blocks: BlockSyntax::Braces,
    has_triple_quotes: false,
    has_string_prefixes: false,
    has_template_literals: false,
    has_regex_literals: false,
    has_markup_text: false,
    measure_special_token: Some(|text| Some((TokenKind::String, text.strip_prefix('`')?.find('`')? + 2))),
};

const DECLARATION_KEYWORDS: [&str; 4] = ["func", "type", "var", "const"];

#[derive(Default)]
pub struct Header {
    pub package_name: Name,
    /// The byte offset of the `package` keyword.
    pub package_offset: usize,
    pub imports: Vec<Import>,
}

pub struct Import {
    /// An identifier, `_` or `.`.
    pub alias: Option<Name>,
    pub path: Name,
}

impl Import {
    /// Returns the alias, or else the last segment of the path, which is usually the name of the package.
    pub fn get_default_name(&self) -> &str {
        self.alias.as_deref().or(self.path.rsplit('/').next()).unwrap_or_default()
    }
}

#[derive(PartialEq, Eq)]
pub enum DeclarationKind {
    Function,
    /// With the name of the receiver's type.
    Method(Name),
    Struct,
    OtherType,
    Value,
    /// A variable whose initializer ends with a call, which may have an effect even if the variable is unused.
    CallResult,
}

pub struct Declaration {
    pub name: Name,
    pub kind: DeclarationKind,
    pub chunk_index: usize,
    /// For a declaration named `_`: the number of earlier ones with that name in the same chunk. Otherwise 0.
    pub duplicate_count: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TestKind {
    Test,
    Example,
    Benchmark,
}

impl Declaration {
    /// Returns how `go test` runs a function or a suite's method with this name.
    pub fn get_test_kind(&self) -> Option<TestKind> {
        let prefixes = [
            ("Test", TestKind::Test),
            ("Fuzz", TestKind::Test),
            ("Example", TestKind::Example),
            ("Benchmark", TestKind::Benchmark),
        ];
        let has_prefix =
            |prefix| self.name.strip_prefix(prefix).is_some_and(|rest| !rest.starts_with(char::is_lowercase));
        let is_function = matches!(self.kind, DeclarationKind::Function | DeclarationKind::Method(_));
        prefixes
            .into_iter()
            .find(|(prefix, _)| is_function && self.name != "TestMain" && has_prefix(*prefix))
            .map(|(_, kind)| kind)
    }
}

pub fn parse_header(text: &str) -> Header {
    let (mut header, mut previous) = (Header::default(), "");
    for token in Lexer::new(text, &LEXER_RULES).take_while(|token| !DECLARATION_KEYWORDS.contains(&token.text)) {
        match (previous, token.text) {
            (_, "package") => header.package_offset = token.start,
            ("package", name) => header.package_name = name.into(),
            (_, path) if token.kind == TokenKind::String => {
                let is_alias = !["import", "(", ";"].contains(&previous) && !previous.starts_with(['"', '`']);
                header.imports.push(Import {
                    alias: is_alias.then(|| previous.into()),
                    path: path.trim_matches(['"', '`']).into(),
                });
            }
            _ => {}
        }
        previous = token.text;
    }
    header
}

/// Returns `true` if a statement ends between `previous` and `token`.
fn starts_statement(previous: &Token, token: &Token) -> bool {
    previous.text == ";"
        || (token.indent.is_some() && (previous.kind != TokenKind::Punctuation || previous.nesting_delta() < 0))
}

/// Splits `text` into its header and its top-level declarations, each with the comments above it.
pub fn split_chunks(text: &str) -> Vec<Chunk> {
    let (mut offsets, mut depth, mut previous) = (vec![0], 0, None::<Token>);
    for token in Lexer::new(text, &LEXER_RULES) {
        if let Some(previous) = previous
            .filter(|it| depth == 0 && DECLARATION_KEYWORDS.contains(&token.text) && starts_statement(it, &token))
        {
            let rest_of_line =
                text[previous.end()..token.start].split_inclusive('\n').next().filter(|it| !it.contains("/*"));
            offsets.push(rest_of_line.map_or(token.start, |rest| previous.end() + rest.len()));
        }
        (depth, previous) = (depth + token.nesting_delta(), Some(token));
    }
    offsets.push(text.len());
    offsets.windows(2).map(|bounds| Chunk::new(bounds[0], bounds[1], None)).collect()
}

pub fn list_declarations(module: &Module) -> Vec<Declaration> {
    let mut declarations = Vec::new();
    for (chunk_index, chunk) in module.chunks().iter().enumerate() {
        let (mut lexer, mut blank_count) = (Lexer::new(module.get_chunk_text(chunk), &LEXER_RULES), 0);
        let mut declare = |name: &str, kind| {
            let duplicate_count = if name == "_" { blank_count } else { 0 };
            blank_count += usize::from(name == "_");
            declarations.push(Declaration { name: name.into(), kind, chunk_index, duplicate_count });
        };
        match lexer.next().map(|token| token.text) {
            Some("func") => {
                let mut words = lexer.map(|token| token.text);
                match words.next().unwrap_or_default() {
                    "(" => {
                        let receiver: Vec<_> = words.by_ref().take_while(|word| *word != ")").collect();
                        let type_name =
                            receiver.iter().take_while(|word| **word != "[").last().copied().unwrap_or_default();
                        declare(words.next().unwrap_or_default(), DeclarationKind::Method(type_name.into()));
                    }
                    name => declare(name, DeclarationKind::Function),
                }
            }
            Some(keyword @ ("type" | "var" | "const")) => {
                for spec in split_specs(&lexer.collect::<Vec<_>>()) {
                    let name_count = 1 + spec.iter().skip(1).step_by(2).take_while(|token| token.text == ",").count();
                    spec.iter()
                        .step_by(2)
                        .take(name_count)
                        .for_each(|name| declare(name.text, classify_spec(keyword, spec)));
                }
            }
            _ => {}
        }
    }
    declarations
}

/// Returns the indexes of the type parameters that the parameter list of the function declaration `text` mentions.
pub fn list_inferable_type_parameters(text: &str) -> Option<Vec<usize>> {
    let tokens: Vec<_> = Lexer::new(text, &LEXER_RULES).collect();
    let close = find_closing_bracket(&tokens, 2).filter(|_| tokens[2].text == "[")?;
    let (parameters, mut depth) = (tokens.get(close + 1..find_closing_bracket(&tokens, close + 1)?)?, 0);
    let is_separator = |token: &Token| {
        depth += token.nesting_delta();
        depth == 0 && token.text == ","
    };
    let names = tokens.get(3..close)?.split(is_separator).map(|declaration| get_token_text(declaration, 0));
    Some(names.enumerate().filter(|(_, name)| parameters.iter().any(|it| it.text == *name)).map(|it| it.0).collect())
}

/// Returns `true` if the function declaration `text` is generic, or its parameter at `index` accepts any type.
pub fn accepts_any_type(text: &str, index: usize) -> bool {
    let (mut depth, mut parameter_index, mut token_count) = (0, 0, 0);
    let mut tokens = Lexer::new(text, &LEXER_RULES).skip(2);
    if tokens.next().is_none_or(|open| open.text != "(") {
        return true;
    }
    for token in tokens {
        depth += token.nesting_delta();
        token_count += 1;
        match token.text {
            // A name without a type has the type of the next parameter.
            "," if depth == 0 && (parameter_index < index || token_count == 2) => {
                (parameter_index, token_count) = (parameter_index + 1, 0);
            }
            "..." | "." if text[token.start..].starts_with("...") => parameter_index = index.max(parameter_index),
            "any" | "interface" if parameter_index >= index => return true,
            text if depth < 0 || (depth == 0 && text == ",") => break,
            _ => {}
        }
    }
    false
}

fn classify_spec(keyword: &str, spec: &[Token]) -> DeclarationKind {
    let has_type_parameters =
        get_token_text(spec, 1) == "[" && find_closing_bracket(spec, 1).is_some_and(|close| close > 3);
    let type_index = if has_type_parameters { find_closing_bracket(spec, 1).unwrap_or(0) + 1 } else { 1 };
    match keyword {
        "type" if get_token_text(spec, type_index) == "struct" => DeclarationKind::Struct,
        "type" => DeclarationKind::OtherType,
        "var" if spec.last().is_some_and(|last| last.text == ")") => DeclarationKind::CallResult,
        _ => DeclarationKind::Value,
    }
}

/// Splits the `tokens` after `type`, `var` or `const` into the specs of the group, or returns them as one spec.
fn split_specs<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let ([Token { text: "(", .. }, inner @ .., _], mut depth) = (tokens, 0) else { return vec![tokens] };
    let is_same_spec = |previous: &Token, token: &Token| {
        depth += previous.nesting_delta();
        depth > 0 || !starts_statement(previous, token)
    };
    inner.chunk_by(is_same_spec).collect()
}
