//! Declares the semantics of the language, and the library names that the engine treats specially.

use crate::interpreter::semantics::{
    AssignmentScope, AsyncResults, CallbackResults, CallbackSignatures, ClassDefinitions, CollectionMembers,
    DefaultArgumentTiming, EmptyCollectionTruthiness, EqualityCoercion, IntegerDivision, LoopVariableScope,
    MapIteration, ModuleExports, ModuleNaming, NegativeIndexing, NumberTypes, ReceiverBinding, Semantics,
    SequenceOperators, SpecialMethods, SuperCall,
};
use crate::syntax::{Literal, SequenceKind};
use crate::trace::{CallEffects, EquivalenceTable, LibraryNames, NO_SETUP_NAMES, NameSet};

pub static SEMANTICS: Semantics = Semantics {
    assignment_scope: AssignmentScope::Declaration,
    loop_variable_scope: LoopVariableScope::Iteration,
    receiver_binding: ReceiverBinding::FirstParameter,
    super_call: SuperCall::CallsConstructor,
    default_argument_timing: DefaultArgumentTiming::Definition,
    callback_signatures: CallbackSignatures::Ignored,
    callback_results: CallbackResults::Significant,
    async_results: AsyncResults::Nested,
    class_definitions: ClassDefinitions::Pure,
    module_exports: ModuleExports::AllBindings,
    module_naming: ModuleNaming::Delimited,
    collection_members: CollectionMembers::Methods,
    empty_collection_truthiness: EmptyCollectionTruthiness::Truthy,
    map_iteration: MapIteration::NotIterable,
    negative_indexing: NegativeIndexing::OutOfBounds,
    sequence_operators: SequenceOperators::Unsupported,
    number_types: NumberTypes::IntegerAndFloat,
    integer_division: IntegerDivision::Truncating,
    equality_coercion: EqualityCoercion::Exact,
    tuple_kind: SequenceKind::List,
    null_literal: Literal::Null,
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
    collection_methods: &[],
    string_methods: &[],
    call_effects: &[("len", CallEffects::RETURNS_LENGTH), ("testing#T.TempDir", CallEffects::RETURNS_RANDOM_VALUE)],
    method_effects: &[],
    pure_calls: NameSet::new(
        "len cap min max string float32 float64 select errors#New errors#Unwrap fmt#Errorf fmt#Sprint* strconv#* math#* \
         strings#To* strings#Trim* strings#Has* strings#Split* strings#Repeat strings#Replace* strings#Join \
         strings#Index* strings#Count strings#Fields strings#EqualFold path#* path/filepath#Join reflect#TypeOf \
         context#Background time#Date time#Unix time#Duration testing#Short .Error .String",
    ),
    logging_calls: NameSet::new(
        "print println fmt#Print fmt#Printf fmt#Println log#Print* log/slog#Info log/slog#Debug time#Sleep time#After flag#Parse",
    ),
    hidden_members: NameSet::new(""),
    mock_factories: NameSet::new(""),
    completion_callbacks: NameSet::new(""),
    patch_calls: NameSet::new("os#Setenv os#Unsetenv os#Clearenv os#Chdir flag#Set math/rand#Seed"),
    skip_functions: &[],
    assertion_libraries: NameSet::new("gomega"),
    observable_globals: NameSet::new(""),
    plain_bases: NameSet::new(""),
    record_bases: NameSet::new(""),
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
    temporary_directories: NameSet::new("testing#T.TempDir os#MkdirTemp"),
    non_finite_numbers: NameSet::new(""),
    setup_names: &NO_SETUP_NAMES,
    equivalences: EquivalenceTable::new(include_str!("equivalences.txt")),
};
