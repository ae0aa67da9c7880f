//! Reads the declarations of production code, where the meaning of test code depends on them.

use std::sync::Arc;

use super::MethodCall;
use crate::interpreter::{Args, Interpreter, Value};
use crate::languages::java::imports::is_type_name;
use crate::languages::java::syntax::{
    CONSTRUCTOR, CompilationUnit, Method, TypeDeclaration, create_integer_type, parse_unit,
};
use crate::project::Project;
use crate::project::files::Memo;
use crate::syntax::TypeAnnotations;
use crate::trace::Intrinsic;
use crate::trace::term::Term;

type UnitCache = Memo<Option<Arc<CompilationUnit>>>;

pub fn load_declarations(project: &Project, path: &str) -> Option<Arc<CompilationUnit>> {
    let parse = || Some(Arc::new(parse_unit(&project.load_source(path)?.text, TypeAnnotations::Keep)?));
    project.extensions.get_or_default::<UnitCache>().get_or_compute(path, parse)
}

/// Returns `true` if `term` starts with a production type whose declaration satisfies `predicate`.
fn has_declaration(project: &Project, term: &Term, predicate: impl Fn(&TypeDeclaration) -> bool) -> bool {
    let Some((path, names)) = term.get_root().as_qualified_name().and_then(|it| it.split_module()) else {
        return false;
    };
    let unit = load_declarations(project, path);
    let name = names.split('.').take_while(|it| is_type_name(it)).last().unwrap_or_default();
    unit.is_some_and(|unit| unit.types.iter().any(|it| it.name == name && predicate(it)))
}

fn iter_methods<'a>(declaration: &'a TypeDeclaration, name: &'a str) -> impl Iterator<Item = &'a Method> {
    declaration.methods.iter().filter(move |it| it.name == name)
}

/// Returns `true` if the only method `name` of `class` is an instance method without parameters.
pub fn is_getter(project: &Project, class: &Term, name: &str) -> bool {
    let is_getter = |it: &Method| !it.modifiers.is_static && it.parameters.is_empty();
    class.as_qualified_name().is_some()
        && has_declaration(project, class, |it| iter_methods(it, name).map(is_getter).eq([true]))
}

/// Returns `true` if `call` calls a production method that returns a `String` and is not overloaded.
pub fn returns_string(project: &Project, call: &Term) -> bool {
    call.get_callee().and_then(Term::get_last_segment).is_some_and(|name| {
        has_declaration(project, call, |it| iter_methods(it, name).map(|it| it.result_type == "String").eq([true]))
    })
}

/// Returns `true` for `Object`, `Number` and a type variable, whose values may be of several numeric types.
fn is_polymorphic(type_name: &str) -> bool {
    matches!(type_name.trim_end_matches("..."), "Object" | "Number") || type_name.trim_end_matches("...").len() == 1
}

/// Returns `true` if `call` reads an entry of a map, or calls a production method with a polymorphic result.
pub fn returns_object(project: &Project, call: &Term) -> bool {
    call.get_callee().and_then(Term::get_last_segment).is_some_and(|name| {
        (name == "get" && call.args.get(1).is_some_and(|key| key.as_string().is_some()))
            || has_declaration(project, call, |it| iter_methods(it, name).any(|it| is_polymorphic(&it.result_type)))
    })
}

/// Returns whether the production method of `call` on `receiver` can tell the numeric type of its argument at `index`,
/// or `None` if its declaration is unknown.
pub fn depends_on_type(project: &Project, receiver: &Term, call: &MethodCall, index: usize) -> Option<bool> {
    let is_sensitive = |class: &TypeDeclaration| {
        let methods = iter_methods(class, call.name)
            .filter(|it| it.is_variadic() || it.parameters.len() == call.args.positional.len());
        let types = Vec::from_iter(methods.filter_map(|it| it.parameters.get(index).or(it.parameters.last())));
        let mut integer_types = types.iter().filter(|it| create_integer_type(&it.type_name).is_some());
        match integer_types.next() {
            Some(first) => integer_types.any(|it| it.type_name != first.type_name),
            None => types.iter().any(|it| is_polymorphic(&it.type_name)),
        }
    };
    has_declaration(project, receiver, |class| iter_methods(class, call.name).next().is_some())
        .then(|| has_declaration(project, receiver, is_sensitive))
}

/// Returns `true` if `class` cannot be constructed without an object of the type `type_name`.
pub fn requires_dependency(project: &Project, class: &Term, type_name: &str) -> bool {
    has_declaration(project, class, |class| {
        let accepts_type = |it: &Method| it.parameters.iter().any(|it| it.type_name == type_name);
        // Lombok generates a constructor for the final fields.
        iter_methods(class, CONSTRUCTOR).map(accepts_type).eq([true])
            || (iter_methods(class, CONSTRUCTOR).next().is_none()
                && class.fields.iter().any(|it| it.type_name == type_name && it.modifiers.is_final))
    })
}

/// Returns `true` if an array at `index` in a call of `name` on `receiver` can only supply the variadic parameter of a
/// production method, and the `item_count` items in its place can only select the same overload.
pub fn is_variadic_index(project: &Project, receiver: &Term, name: &str, index: usize, item_count: usize) -> bool {
    let may_apply = |method: &&Method| {
        let accepts_array =
            |type_name: &str| type_name.ends_with("[]") || type_name == "Object" || type_name.len() == 1;
        method.is_variadic()
            || method.parameters.len() == index + item_count
            || matches!(method.parameters.get(index..), Some([last]) if accepts_array(&last.type_name))
    };
    has_declaration(project, receiver, |class| {
        iter_methods(class, name)
            .filter(may_apply)
            .map(|it| it.is_variadic() && it.parameters.len() == index + 1)
            .eq([true])
    })
}

/// Casts each null in `args` to the type of its variable, if that selects an overload of the method `name`.
pub fn cast_null_arguments(interpreter: &Interpreter, receiver: &Value, name: &str, mut args: Args) -> Args {
    let argument_count = args.positional.len();
    let is_overloaded = |class: &TypeDeclaration| {
        iter_methods(class, name).filter(|it| it.parameters.len() == argument_count).nth(1).is_some()
    };
    for argument in args.positional.iter_mut().filter(|it| it.is_nullish()) {
        if let Value::Term(null) = &*argument
            && let [declared_type] = &null.provenance[..]
            && receiver.as_term().is_some_and(|it| has_declaration(interpreter.project, it, is_overloaded))
        {
            let operands = vec![null.clone(), declared_type.clone()];
            *argument = Term::new_op(Intrinsic::Cast, operands, null.range.clone()).into();
        }
    }
    args
}
