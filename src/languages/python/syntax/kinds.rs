//! The node kinds and fields that lowering distinguishes, named as in the tree-sitter Python grammar.

use strum::EnumString;

use crate::syntax::error_recovery;
use crate::syntax::tree::{self, NodeKind};

pub type Node<'a> = tree::Node<'a, Kind>;
pub type MaskedSource<'a> = error_recovery::MaskedSource<'a, Kind>;

impl NodeKind for Kind {
    type Field = Field;

    const OTHER: Self = Self::Other;
    const TOKEN: Self = Self::Token;
    const IDENTIFIER: Self = Self::Identifier;
    const UNPARSED: Self = Self::Unparsed;
    const TRIVIA: &[Self] = &[Self::Comment, Self::LineContinuation];
    const OTHER_FIELD: Field = Field::Other;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    ArgumentList,
    AsPattern,
    AsPatternTarget,
    AssertStatement,
    Assignment,
    Attribute,
    AugmentedAssignment,
    Await,
    BinaryOperator,
    Block,
    BooleanOperator,
    BreakStatement,
    Call,
    CasePattern,
    Chevron,
    ClassDefinition,
    ClassPattern,
    Comment,
    ComparisonOperator,
    ComplexPattern,
    ConcatenatedString,
    ConditionalExpression,
    ContinueStatement,
    DecoratedDefinition,
    Decorator,
    DefaultParameter,
    DeleteStatement,
    DictPattern,
    Dictionary,
    DictionaryComprehension,
    DictionarySplat,
    DictionarySplatPattern,
    DottedName,
    ElifClause,
    Ellipsis,
    ElseClause,
    ExceptClause,
    ExpressionList,
    ExpressionStatement,
    False,
    FinallyClause,
    Float,
    ForStatement,
    FormatSpecifier,
    FunctionDefinition,
    FutureImportStatement,
    GeneratorExpression,
    GlobalStatement,
    Identifier,
    IfClause,
    IfStatement,
    ImportFromStatement,
    ImportStatement,
    Integer,
    Interpolation,
    KeywordArgument,
    KeywordPattern,
    KeywordSeparator,
    Lambda,
    LineContinuation,
    List,
    ListComprehension,
    ListPattern,
    ListSplat,
    ListSplatPattern,
    MatchStatement,
    NamedExpression,
    None,
    NonlocalStatement,
    NotOperator,
    Other,
    Pair,
    ParenthesizedExpression,
    ParenthesizedListSplat,
    PassStatement,
    PatternList,
    PositionalSeparator,
    PrintStatement,
    RaiseStatement,
    ReturnStatement,
    Set,
    SetComprehension,
    Slice,
    SplatPattern,
    String,
    Subscript,
    Token,
    True,
    TryStatement,
    Tuple,
    TuplePattern,
    TypeAliasStatement,
    TypeConversion,
    TypedDefaultParameter,
    TypedParameter,
    UnaryOperator,
    UnionPattern,
    Unparsed,
    WhileStatement,
    WildcardImport,
    WithClause,
    WithStatement,
    Yield,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Field {
    Alias,
    Arguments,
    Attribute,
    Body,
    Cause,
    Condition,
    Definition,
    Expression,
    Guard,
    Key,
    ModuleName,
    Name,
    Operator,
    Other,
    Parameters,
    Right,
    Subject,
    Subscript,
    Superclasses,
    Type,
    Value,
}
