//! The node kinds and fields that lowering distinguishes, named as in the tree-sitter Go grammar.

use strum::EnumString;

use crate::syntax::tree::{self, NodeKind};

pub type Node<'a> = tree::Node<'a, Kind>;

impl NodeKind for Kind {
    type Field = Field;

    const OTHER: Self = Self::Other;
    const TOKEN: Self = Self::Token;
    const IDENTIFIER: Self = Self::Identifier;
    const UNPARSED: Self = Self::Unparsed;
    const TRIVIA: &[Self] = &[Self::Comment];
    const OTHER_FIELD: Field = Field::Other;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    ArrayType,
    AssignmentStatement,
    BinaryExpression,
    Block,
    BreakStatement,
    CallExpression,
    ChannelType,
    Comment,
    CommunicationCase,
    CompositeLiteral,
    ConstDeclaration,
    ContinueStatement,
    DecStatement,
    DefaultCase,
    DeferStatement,
    EmptyStatement,
    ExpressionCase,
    ExpressionList,
    ExpressionStatement,
    ExpressionSwitchStatement,
    FallthroughStatement,
    False,
    FloatLiteral,
    ForClause,
    ForStatement,
    FuncLiteral,
    FunctionDeclaration,
    FunctionType,
    GenericType,
    GoStatement,
    Identifier,
    IfStatement,
    ImplicitLengthArrayType,
    ImportDeclaration,
    IncStatement,
    IndexExpression,
    IntLiteral,
    InterfaceType,
    InterpretedStringLiteral,
    Iota,
    KeyedElement,
    LabeledStatement,
    LiteralElement,
    LiteralValue,
    MapType,
    MethodDeclaration,
    Nil,
    Other,
    PackageClause,
    ParameterList,
    ParenthesizedExpression,
    ParenthesizedType,
    PointerType,
    QualifiedType,
    RangeClause,
    RawStringLiteral,
    ReceiveStatement,
    ReturnStatement,
    RuneLiteral,
    SelectStatement,
    SelectorExpression,
    SendStatement,
    ShortVarDeclaration,
    SliceExpression,
    SliceType,
    StatementList,
    StructType,
    Token,
    True,
    TypeAssertionExpression,
    TypeCase,
    TypeConversionExpression,
    TypeDeclaration,
    TypeElem,
    TypeIdentifier,
    TypeInstantiationExpression,
    TypeSpec,
    TypeSwitchStatement,
    UnaryExpression,
    Unparsed,
    VarDeclaration,
    VarSpecList,
    VariadicArgument,
    VariadicParameterDeclaration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "snake_case")]
#[allow(clippy::enum_variant_names, reason = "the grammar has a field called `field`")]
pub enum Field {
    Alias,
    Alternative,
    Arguments,
    Body,
    Capacity,
    Channel,
    Communication,
    Condition,
    Consequence,
    Element,
    End,
    Field,
    Function,
    Index,
    Initializer,
    Key,
    Label,
    Left,
    Length,
    Name,
    Operand,
    Operator,
    Other,
    Package,
    Parameters,
    Receiver,
    Result,
    Right,
    Start,
    Tag,
    Type,
    TypeArguments,
    TypeParameters,
    Update,
    Value,
}
