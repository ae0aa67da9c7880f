//! The node kinds and fields that lowering distinguishes, named as in the tree-sitter Rust grammar.

use strum::EnumString;

use crate::syntax::tree::{self, NodeKind};

pub type Node<'a> = tree::Node<'a, Kind>;

impl NodeKind for Kind {
    type Field = Field;

    const OTHER: Self = Self::Other;
    const TOKEN: Self = Self::Token;
    const IDENTIFIER: Self = Self::Identifier;
    const UNPARSED: Self = Self::Unparsed;
    const TRIVIA: &[Self] = &[Self::LineComment, Self::BlockComment];
    const OTHER_FIELD: Field = Field::Other;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    ArrayExpression,
    AssignmentExpression,
    AsyncBlock,
    AttributeItem,
    AwaitExpression,
    BaseFieldInitializer,
    BinaryExpression,
    Block,
    BlockComment,
    BooleanLiteral,
    BreakExpression,
    CallExpression,
    CapturedPattern,
    CharLiteral,
    ClosureExpression,
    CompoundAssignmentExpr,
    ConstBlock,
    ConstItem,
    ContinueExpression,
    EmptyStatement,
    EnumItem,
    ExpressionStatement,
    ExternCrateDeclaration,
    FieldExpression,
    FieldInitializer,
    FieldPattern,
    FloatLiteral,
    ForExpression,
    FunctionItem,
    GenericFunction,
    Identifier,
    IfExpression,
    ImplItem,
    IndexExpression,
    InnerAttributeItem,
    IntegerLiteral,
    Label,
    LetChain,
    LetCondition,
    LetDeclaration,
    LineComment,
    LoopExpression,
    MacroDefinition,
    MacroInvocation,
    MatchExpression,
    ModItem,
    MutPattern,
    MutableSpecifier,
    NegativeLiteral,
    OrPattern,
    Other,
    Parameter,
    ParenthesizedExpression,
    RangeExpression,
    RangePattern,
    RawStringLiteral,
    RefPattern,
    ReferenceExpression,
    ReferencePattern,
    RemainingFieldPattern,
    ReturnExpression,
    ScopedIdentifier,
    ShorthandFieldInitializer,
    SlicePattern,
    StaticItem,
    StringLiteral,
    StructExpression,
    StructItem,
    StructPattern,
    Token,
    TokenTree,
    TraitItem,
    TryExpression,
    TupleExpression,
    TuplePattern,
    TupleStructPattern,
    TypeCastExpression,
    TypeItem,
    UnaryExpression,
    UnitExpression,
    Unparsed,
    UnsafeBlock,
    UseDeclaration,
    WhileExpression,
    #[strum(serialize = "self")]
    SelfValue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "snake_case")]
#[allow(clippy::enum_variant_names, reason = "the grammar has a field called `field`")]
pub enum Field {
    Alternative,
    Arguments,
    Body,
    Condition,
    Consequence,
    Field,
    Function,
    Left,
    Length,
    Macro,
    Name,
    Operator,
    Other,
    Parameters,
    Pattern,
    Right,
    Type,
    TypeArguments,
    Value,
}

pub fn strip_parentheses(mut node: Node) -> Node {
    while node.kind() == Kind::ParenthesizedExpression
        && let Some(inner) = node.first_child()
    {
        node = inner;
    }
    node
}
