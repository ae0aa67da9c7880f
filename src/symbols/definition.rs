//! Represents the definitions of a production file as a tree of names.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHasher};
use smol_str::SmolStr;

use crate::syntax::{Expr, ExprKind, ExprWalker, Name, Operator, Span};

/// Functions that create a type and take its name as their first argument.
const TYPE_FACTORIES: [&str; 6] = ["namedtuple", "NamedTuple", "TypedDict", "TypeVar", "NewType", "Enum"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DefinitionKind {
    #[default]
    Module,
    Import,
    Function,
    /// A class or an interface.
    Class,
    /// A constant, an enum's member or any other object with a name.
    Value,
    /// A parameter, a declared field, or a key that code builds or reads.
    Field,
}

#[derive(Clone, Debug, Default)]
pub struct Definition {
    pub name: Name,
    pub kind: DefinitionKind,
    pub span: Span,
    /// The symbol that this definition is an alias of.
    pub alias: Option<SymbolReference>,
    /// The function to which this function only forwards its arguments, or the replacement of a deprecated parameter.
    pub delegate: Option<SymbolReference>,
    /// The bases of a class, the type of a field, or the modules that a module imports or re-exports with a wildcard.
    pub parents: Vec<SymbolReference>,
    pub params: Vec<Definition>,
    pub members: Vec<Definition>,
    /// Maps names to indexes in `members`. Populated only for a module, which may have thousands of members.
    pub member_indexes: FxHashMap<Name, usize>,
    /// Whether a caller can set this parameter or field when it calls or constructs the owner.
    pub is_input: bool,
    /// Whether a caller must set it.
    pub is_required: bool,
    /// The initializer of a variable of a module or a class.
    pub value: Option<Arc<Expr>>,
    /// A hash of a constant's value.
    pub value_hash: Option<u64>,
    /// A hash of a parameter's default, if that is a literal.
    pub default_hash: Option<u64>,
    pub has_null_default: bool,
}

impl Definition {
    pub fn new(name: &str, kind: DefinitionKind, span: Span) -> Self {
        Self { name: name.into(), kind, span, ..Self::default() }
    }

    /// Returns this definition with `value` as its initializer, if it is a variable.
    pub fn with_initializer(self, value: &Expr) -> Self {
        let is_variable = matches!(self.kind, DefinitionKind::Value | DefinitionKind::Field);
        Self { value: is_variable.then(|| Arc::new(value.clone())), ..self }
    }

    pub fn find_member(&self, name: &str) -> Option<&Self> {
        match self.kind {
            DefinitionKind::Module => self.members.get(*self.member_indexes.get(name)?),
            _ => self.members.iter().find(|member| member.name == name),
        }
    }

    /// Returns three lists: the parameters, the parameters with each options object expanded to its keys, and the
    /// members.
    pub fn list_child_scopes(&self) -> [Vec<&Self>; 3] {
        let expanded_params = self.params.iter().flat_map(|param| {
            if param.is_options_object() { param.members.as_slice() } else { std::slice::from_ref(param) }
        });
        [self.params.iter().collect(), expanded_params.collect(), self.members.iter().collect()]
    }

    /// Returns `true` if this parameter defines its own keys. The keys of any other parameter are defined by the
    /// object that is passed.
    fn is_options_object(&self) -> bool {
        let has_options_name =
            matches!(&*self.name, "" | "opts" | "options" | "config" | "params" | "args" | "kwargs" | "props");
        self.parents.is_empty()
            && !self.members.is_empty()
            && (has_options_name || self.members.iter().any(|it| it.is_required))
    }

    /// Returns `true` if this definition or a nested one has a member or parameter called `name`.
    pub fn has_descendant(&self, name: &str) -> bool {
        self.has_child(name) || self.members.iter().any(|member| member.has_descendant(name))
    }

    pub fn has_child(&self, name: &str) -> bool {
        self.list_child_scopes().iter().flatten().any(|child| child.name == name)
    }
}

/// An unresolved chain of names that starts in the imported `module`, or else in the containing file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SymbolReference {
    pub module: Option<SmolStr>,
    pub names: Vec<Name>,
    /// Whether the reference is wrapped in `Partial<T>`, which makes every field optional.
    pub is_partial: bool,
}

impl SymbolReference {
    pub fn from_expr(mut expr: &Expr) -> Option<Self> {
        let mut reference = Self::default();
        loop {
            match &expr.kind {
                ExprKind::Member(object, name) => {
                    reference.names.push(name.clone());
                    expr = object;
                    continue;
                }
                ExprKind::Op(Operator::PartialType, operands) => {
                    reference.is_partial = true;
                    expr = operands.first()?;
                    continue;
                }
                ExprKind::Name(name) => reference.names.push(name.clone()),
                ExprKind::Import(specifier) => reference.module = Some(specifier.clone()),
                ExprKind::Call { callee, args, .. } if callee.get_last_name() == Some("require") => {
                    reference.module = Some(args.first()?.as_string()?.into());
                }
                _ => return None,
            }
            reference.names.reverse();
            return Some(reference);
        }
    }
}

/// Returns the last name of `expr` if it has the form `a` or `a.b`.
/// Hashes the structure, operators and literals of `value`. Names are excluded because the same diff may rename
/// them. An enum's `auto()` is hashed as `index`, the position of the member in its class.
pub fn hash_value(value: &Expr, index: usize) -> u64 {
    let mut hasher = FxHasher::default();
    let type_name = match &value.kind {
        ExprKind::Call { callee, args, .. }
            if callee.get_last_name().is_some_and(|it| TYPE_FACTORIES.contains(&it)) =>
        {
            args.first()
        }
        _ => None,
    };
    for node in ExprWalker::from_expr(value).filter(|node| type_name.is_none_or(|name| !std::ptr::eq(*node, name))) {
        std::mem::discriminant(&node.kind).hash(&mut hasher);
        match &node.kind {
            ExprKind::Literal(literal) => format!("{literal:?}").hash(&mut hasher),
            ExprKind::Op(operator, _) => operator.hash(&mut hasher),
            ExprKind::Opaque { token_hash, .. } => token_hash.hash(&mut hasher),
            ExprKind::Call { callee, .. } if callee.get_last_name() == Some("auto") => index.hash(&mut hasher),
            _ => {}
        }
    }
    hasher.finish()
}
