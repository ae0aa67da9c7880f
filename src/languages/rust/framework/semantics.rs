//! Declares the semantics of the language, and the library names that the engine treats specially.

use crate::interpreter::semantics::{
    AssignmentScope, AsyncResults, CallbackResults, CallbackSignatures, ClassDefinitions, CollectionMembers,
    DefaultArgumentTiming, EmptyCollectionTruthiness, EqualityCoercion, IntegerDivision, LoopVariableScope,
    MapIteration, ModuleExports, ModuleNaming, NegativeIndexing, NumberTypes, ReceiverBinding, SequenceOperators,
    SpecialMethods, SuperCall,
};
use crate::interpreter::{CollectionMethod, Semantics, StringOperation};
use crate::syntax::{Literal, SequenceKind};
use crate::trace::{EquivalenceTable, LibraryNames, NO_SETUP_NAMES, NameSet};

pub static SEMANTICS: Semantics = Semantics {
    assignment_scope: AssignmentScope::Declaration,
    loop_variable_scope: LoopVariableScope::Iteration,
    receiver_binding: ReceiverBinding::FirstParameter,
    super_call: SuperCall::CallsConstructor,
    default_argument_timing: DefaultArgumentTiming::Definition,
    callback_signatures: CallbackSignatures::Ignored,
    callback_results: CallbackResults::Incidental,
    async_results: AsyncResults::Nested,
    class_definitions: ClassDefinitions::Pure,
    module_exports: ModuleExports::AllBindings,
    module_naming: ModuleNaming::Delimited,
    collection_members: CollectionMembers::Entries,
    empty_collection_truthiness: EmptyCollectionTruthiness::Truthy,
    map_iteration: MapIteration::NotIterable,
    negative_indexing: NegativeIndexing::OutOfBounds,
    sequence_operators: SequenceOperators::Unsupported,
    number_types: NumberTypes::IntegerAndFloat,
    integer_division: IntegerDivision::Truncating,
    equality_coercion: EqualityCoercion::Exact,
    // The unit value `()`.
    null_literal: Literal::Null,
    tuple_kind: SequenceKind::Tuple,
    special_methods: SpecialMethods {
        constructor: "",
        post_constructor: None,
        call: None,
        member_setter: None,
        context_entry: &[],
        context_exit: &[],
    },
    length_members: &[],
    in_place_operators: &[],
    call_effects: &[],
    method_effects: &[],
    collection_methods: &[
        ("push", CollectionMethod::Append),
        ("extend extend_from_slice", CollectionMethod::Extend),
        ("join", CollectionMethod::Join),
        (
            "pop insert remove swap swap_remove clear truncate drain retain dedup reverse sort sort_by sort_by_key \
             sort_unstable sort_unstable_by sort_unstable_by_key fill resize append split_off rotate_left rotate_right \
             copy_from_slice iter_mut next next_back nth",
            CollectionMethod::UnmodeledMutation,
        ),
    ],
    string_methods: &[
        ("to_lowercase", StringOperation::Map(str::to_lowercase)),
        ("to_uppercase", StringOperation::Map(str::to_uppercase)),
        ("trim", StringOperation::Map(|text| text.trim().to_owned())),
        ("lines", StringOperation::Lines),
        ("split", StringOperation::Split),
        ("replace", StringOperation::Replace),
    ],
    pure_calls: NameSet::new(
        "String.* u8.* u16.* u32.* u64.* u128.* usize.* i8.* i16.* i32.* i64.* i128.* isize.* f32.* f64.* char.* str.*
         std#time.Duration.* std#str.* std#mem.size_of std#cmp.*
         .len .is_empty .contains .contains_key .starts_with .ends_with .first .last .trim .to_lowercase .to_uppercase
         .abs .pow .as_bytes .chars .cmp .partial_cmp .unwrap_or .unwrap_or_default .kind",
    ),
    logging_calls: NameSet::new("println env_logger#* pretty_env_logger#* tracing_subscriber#* color_eyre#install"),
    hidden_members: NameSet::new("<end>"),
    mock_factories: NameSet::new(""),
    completion_callbacks: NameSet::new(""),
    patch_calls: NameSet::new(
        "std#env.set_var std#env.remove_var std#env.set_current_dir std#panic.set_hook std#process.exit tokio#time.pause",
    ),
    observable_globals: NameSet::new(""),
    plain_bases: NameSet::new(""),
    record_bases: NameSet::new(""),
    skip_functions: &[],
    assertion_libraries: NameSet::new("speculoos spectral hamcrest2"),
    property_decorators: &[],
    empty_base_methods: NameSet::new(""),
    library_names: &LIBRARY_NAMES,
};

static LIBRARY_NAMES: LibraryNames = LibraryNames {
    runner_prefixes: &[],
    call_recorders: &[],
    call_count_members: &[],
    mock_classes: &[],
    url_builders: &[],
    temporary_directories: NameSet::new("tempfile#*"),
    non_finite_numbers: NameSet::new("f32.INFINITY f64.INFINITY f32.NAN f64.NAN"),
    setup_names: &NO_SETUP_NAMES,
    equivalences: EquivalenceTable::new(include_str!("equivalences.txt")),
};
