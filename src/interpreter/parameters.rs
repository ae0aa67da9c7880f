//! Binds arguments to the parameters of a function.

use super::semantics::{CallbackSignatures, ReceiverBinding};
use super::{Args, BindingMode, Closure, CoreKind, Frame, Interpreter, Value};
use crate::syntax::{ExprKind, Name, ParamKind};
use crate::trace::Intrinsic;
use crate::trace::term::{SourceRange, Term};

impl Interpreter<'_> {
    /// Creates a symbolic argument for each parameter of `closure`, to model a call from production code.
    pub(super) fn create_symbolic_arguments(&mut self, closure: &Closure) -> Args {
        let range = closure.get_range();
        let depth = Term::new_int(self.recorder.callback_depth.into(), range.clone());
        let create_parameter = |id: Term| Term::new_op(Intrinsic::Parameter, vec![id, depth.clone()], range.clone());
        let mut args = Args::default();
        let is_bound = closure.this.is_some() && self.semantics.receiver_binding == ReceiverBinding::FirstParameter;
        for (index, param) in closure.function.params.iter().skip(is_bound.into()).enumerate() {
            let name = if let ExprKind::Name(name) = &param.target.kind { Some(name) } else { None };
            let name = Vec::from_iter(name.map(|name| Term::new_string(name.clone(), range.clone())));
            let mut value =
                Value::from(create_parameter(Term::new_int(index as i128, range.clone())).with_provenance(name));
            if let Some(default) = closure.defaults.get(index + usize::from(is_bound)).cloned().flatten() {
                value = Term::new_op(
                    Intrinsic::DefaultValue,
                    vec![self.reify_value(&value), self.reify_value(&default)],
                    range.clone(),
                )
                .into();
            }
            match (param.kind, &param.target.kind) {
                (ParamKind::Plain, _) => args.positional.push(value),
                (ParamKind::Rest, _) => args
                    .positional
                    .push(Term::new_op(Intrinsic::Spread, vec![self.reify_value(&value)], range.clone()).into()),
                (ParamKind::KeywordOnly, ExprKind::Name(name)) => args.named.push((name.clone(), value)),
                _ => args.named.push(("**".into(), value)),
            }
        }
        args
    }

    pub(super) fn bind_parameters(&mut self, closure: &Closure, mut args: Args, frame: &Frame, range: &SourceRange) {
        if let Some(this) = &closure.this {
            match self.semantics.receiver_binding {
                ReceiverBinding::FirstParameter => args.positional.insert(0, this.clone()),
                ReceiverBinding::ImplicitThis if closure.function.is_arrow && closure.owner.is_none() => {}
                ReceiverBinding::ImplicitThis => self.heap.set_binding(frame.scope, "this", this.clone()),
            }
            if let Some(owner) = closure.owner {
                self.heap.set_binding(
                    frame.scope,
                    "super",
                    Value::new_framework_value(
                        CoreKind::Super,
                        "",
                        Args::from_positional([Value::Object(owner), this.clone()]),
                        range,
                    ),
                );
            }
        }
        if closure.this.is_none()
            && self.semantics.receiver_binding == ReceiverBinding::ImplicitThis
            && !closure.function.is_arrow
        {
            self.heap.set_binding(frame.scope, "this", Term::new_reference("this", range.clone()).into());
        }
        let symbolic_spread = args.get_named("**").or(args.positional.iter().find(|it| it.is_spread()));
        let symbolic_spread = symbolic_spread.cloned().map(|value| self.reify_value(&value));
        let mut positional = args.positional.into_iter();
        for (index, param) in closure.function.params.iter().enumerate() {
            let value = match param.kind {
                ParamKind::Rest => self.create_list(self.semantics.tuple_kind, positional.by_ref().collect(), range),
                ParamKind::RestKeys => {
                    let entries = args
                        .named
                        .drain(..)
                        .map(|(name, value)| (Term::new_string(name, range.clone()), value))
                        .collect();
                    self.create_record(entries, range)
                }
                kind => {
                    let is_match = |name: &Name| matches!(&param.target.kind, ExprKind::Name(parameter_name) if parameter_name == name);
                    let named = args
                        .named
                        .iter()
                        .position(|(name, _)| is_match(name))
                        .map(|argument_index| args.named.remove(argument_index).1);
                    let argument = named.or_else(|| positional.next().filter(|_| kind == ParamKind::Plain));
                    let default = closure.defaults.get(index).cloned().flatten();
                    let value = match (argument, &symbolic_spread) {
                        (Some(argument), _) => argument,
                        (None, Some(symbolic_spread)) => {
                            let mut parts = vec![symbolic_spread.clone(), Term::new_int(index as i128, range.clone())];
                            parts.extend(default.map(|it| self.reify_value(&it)));
                            Term::new_op(Intrinsic::SpreadArgument, parts, range.clone()).into()
                        }
                        (None, None) => default.unwrap_or_else(|| self.create_null(range)),
                    };
                    match &param.default {
                        Some(default) if closure.defaults.is_empty() => self.apply_default_value(value, default, frame),
                        _ => value,
                    }
                }
            };
            self.assign_target(&param.target, value, BindingMode::Declaration, frame);
        }
        // Surplus arguments raise an error before the body runs, which a block that expects an exception may accept.
        if self.recorder.try_depth > 0 && self.semantics.callback_signatures == CallbackSignatures::Compared {
            let surplus = positional.chain(args.named.into_iter().map(|(_, value)| value));
            if symbolic_spread.is_none() && surplus.count() > 0 {
                self.record_uninterpreted_argument("call", "surplus", &Value::from_int(1, &closure.get_range()));
            }
        }
    }
}
