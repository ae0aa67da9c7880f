//! Extracts the parameters of a production function, the keys that it writes, and the function it delegates to.

use super::{CollectionContext, DefinitionScope, create_input_definition, get_record_entry};
use crate::symbols::definition::{Definition, DefinitionKind, SymbolReference};
use crate::syntax::{Expr, ExprKind, ExprWalker, Function, Name, Operator, ParamKind, Span, Stmt, StmtKind};
use crate::trace::NameSet;

/// Words in the names of decorators that do not change a function's result, such as `cache` in `lru_cache`.
static TRANSPARENT_DECORATORS: NameSet = NameSet::new(
    "deprecat* removed renamed warn* alias property setter staticmethod classmethod wraps cache* override final trace*
     logged timed doc* legacy abstractmethod task atomic",
);

/// Fills in the parameters, the members and the delegate of `definition` from `function`.
pub fn populate_function(definition: &mut Definition, function: &Function, context: CollectionContext) {
    definition.kind = DefinitionKind::Function;
    definition.delegate = find_delegate(function);
    let mut written_keys = DefinitionScope::default();
    let (mut read_keys, mut variable_copies) = (Vec::new(), Vec::new());
    let mut target_span = Span::default();
    for node in ExprWalker::from_body(&function.body) {
        if let ExprKind::Assign { target, value, .. } = &node.kind {
            target_span = target.span;
            if let (ExprKind::Name(target) | ExprKind::Member(_, target), ExprKind::Name(value)) =
                (&target.kind, &value.kind)
                && target != value
            {
                variable_copies.push((value, target));
            }
        } else if (target_span.start..target_span.end).contains(&node.span.start) {
            continue;
        }
        read_keys.extend(list_read_keys(node).into_iter().map(|(object, key)| (object, key, node.span)));
        for (key, write) in list_written_keys(node) {
            written_keys.insert_if_absent(Definition::new(key, DefinitionKind::Field, write.span));
        }
    }
    definition.members = written_keys.members;
    let may_deprecate_parameter = !variable_copies.is_empty() && ExprWalker::from_body(&function.body).any(is_warning);
    for param in &function.params {
        if param.kind == ParamKind::Rest {
            // `...[a, b]` is a list of parameters.
            if let ExprKind::List(_, items) = &strip_type_annotation(&param.target).kind {
                definition.params.extend(items.iter().map(|item| match &item.kind {
                    ExprKind::Default(target, default) => {
                        create_input_definition(target, Some(default), item.span, context)
                    }
                    _ => create_input_definition(item, None, item.span, context),
                }));
            }
            continue;
        }
        let mut parameter = create_input_definition(&param.target, param.default.as_ref(), param.target.span, context);
        parameter.is_input = param.kind != ParamKind::RestKeys;
        parameter.is_required &= parameter.is_input;
        if parameter.members.is_empty() && parameter.parents.is_empty() && !matches!(&*parameter.name, "self" | "cls") {
            let mut options = DefinitionScope::default();
            for &(_, key, span) in read_keys.iter().filter(|(object, ..)| *object == parameter.name) {
                options.insert_if_absent(Definition {
                    is_input: true,
                    ..Definition::new(key, DefinitionKind::Field, span)
                });
            }
            parameter.members = options.members;
        }
        // A deprecated parameter is copied to the parameter that replaces it.
        let is_param = |name: &Name| {
            function.params.iter().any(|it| strip_type_annotation(&it.target).get_last_name() == Some(name))
        };
        let replacement = variable_copies
            .iter()
            .find(|(from, to)| **from == parameter.name && may_deprecate_parameter && is_param(to));
        parameter.delegate =
            replacement.map(|(_, to)| SymbolReference { names: vec![(*to).clone()], ..SymbolReference::default() });
        definition.params.push(parameter);
    }
}

fn strip_type_annotation(target: &Expr) -> &Expr {
    match &target.kind {
        ExprKind::Op(Operator::Annotated | Operator::OptionalAnnotated, parts) => parts.first().unwrap_or(target),
        _ => target,
    }
}

/// Returns the keys that `expr` writes, each with the expression that writes it.
fn list_written_keys(expr: &Expr) -> Vec<(&str, &Expr)> {
    match &expr.kind {
        ExprKind::Pair(..) => Vec::from_iter(get_record_entry(expr).map(|(key, _)| (key, expr))),
        ExprKind::Assign { target, .. } if matches!(target.kind, ExprKind::Index(..)) => {
            Vec::from_iter(match_key_access(target).map(|(_, key)| (key, expr)))
        }
        ExprKind::Call { callee, args, .. } if matches!(callee.get_last_name(), Some("dict" | "SimpleNamespace")) => {
            args.iter()
                .filter_map(
                    |arg| if let ExprKind::Keyword(key, _) = &arg.kind { Some((key.as_str(), arg)) } else { None },
                )
                .collect()
        }
        _ => Vec::new(),
    }
}

/// Returns the name and the key if `expr` is `name.key` or `name["key"]`.
fn match_key_access(expr: &Expr) -> Option<(&str, &str)> {
    let (object, key) = match &expr.kind {
        ExprKind::Member(object, key) => (object, key.as_str()),
        ExprKind::Index(object, key) => (object, key.as_string()?),
        _ => return None,
    };
    if let ExprKind::Name(name) = &object.kind { Some((name, key)) } else { None }
}

/// Returns the keys that `expr` reads, as pairs of variable name and key.
fn list_read_keys(expr: &Expr) -> Vec<(&str, &str)> {
    match &expr.kind {
        ExprKind::Assign { target, value, .. } => match (&target.kind, &value.kind) {
            (ExprKind::Record(items), ExprKind::Name(name)) => {
                items.iter().filter_map(get_record_entry).map(|(key, _)| (name.as_str(), key)).collect()
            }
            _ => Vec::new(),
        },
        ExprKind::Call { callee, args, .. } => {
            match (match_key_access(callee), args.first().and_then(Expr::as_string)) {
                (Some((name, "get" | "pop")), Some(key)) => vec![(name, key)],
                _ => Vec::new(),
            }
        }
        _ => Vec::from_iter(match_key_access(expr).filter(|(_, key)| !matches!(*key, "get" | "pop"))),
    }
}

/// Returns the callee if `function`, apart from warnings, only makes one call with exactly its own parameters. For a
/// property that only reads another symbol, returns that symbol. All decorators must match `TRANSPARENT_DECORATORS`.
fn find_delegate(function: &Function) -> Option<SymbolReference> {
    let (last, preceding) = function.body.split_last()?;
    let (StmtKind::Return(Some(result)) | StmtKind::Expr(result)) = &last.kind else { return None };
    let call = if let ExprKind::Await(call) = &result.kind { call } else { result };
    let (callee, args) = match &call.kind {
        ExprKind::Call { callee, args, .. } => (&**callee, &args[..]),
        _ if function.decorators.iter().any(|it| it.get_last_name().is_some_and(|it| it.ends_with("property"))) => {
            (call, &[][..])
        }
        _ => return None,
    };
    let imports_warnings = |expr: &Expr| {
        ExprWalker::from_expr(expr).any(|it| matches!(&it.kind, ExprKind::Import(name) if name == "warnings"))
    };
    let is_warning_statement =
        |it: &Stmt| matches!(&it.kind, StmtKind::Expr(expr) if is_warning(expr) || imports_warnings(expr));
    let reference = SymbolReference::from_expr(callee)?;
    let mut forwarded_names: Vec<_> = args.iter().map(get_forwarded_name).collect::<Option<_>>()?;
    let params: Vec<_> =
        function.params.iter().map(|param| get_forwarded_name(&param.target)).collect::<Option<_>>()?;
    if let Some(receiver) = reference.names.first().filter(|name| params.first() == Some(&name.as_str())) {
        forwarded_names.insert(0, receiver);
    }
    (forwarded_names == params
        && preceding.iter().all(is_warning_statement)
        && function.decorators.iter().all(is_transparent_decorator))
    .then(|| reference.clone())
}

fn is_transparent_decorator(decorator: &Expr) -> bool {
    let named = if let ExprKind::Call { callee, .. } = &decorator.kind { callee } else { decorator };
    named
        .get_last_name()
        .is_some_and(|name| name.to_lowercase().split('_').any(|token| TRANSPARENT_DECORATORS.contains(token)))
}

fn is_warning(expr: &Expr) -> bool {
    matches!(&expr.kind, ExprKind::Call { callee, .. }
        if matches!(callee.get_last_name(), Some("warn" | "warning" | "emitWarning" | "deprecate")))
}

/// Returns the variable that the argument or parameter `expr` consists of.
fn get_forwarded_name(expr: &Expr) -> Option<&str> {
    let inner = match &expr.kind {
        ExprKind::Keyword(_, inner) | ExprKind::Spread(inner) | ExprKind::SpreadKeys(inner) => inner,
        ExprKind::Op(Operator::Annotated | Operator::OptionalAnnotated, parts) => parts.first()?,
        _ => expr,
    };
    if let ExprKind::Name(name) = &inner.kind { Some(name) } else { None }
}
