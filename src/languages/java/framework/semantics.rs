//! Declares the semantics of the language, and the library names that the engine treats specially.

use crate::interpreter::semantics::{
    AssignmentScope, AsyncResults, CallbackResults, CallbackSignatures, ClassDefinitions, CollectionMembers,
    DefaultArgumentTiming, EmptyCollectionTruthiness, EqualityCoercion, IntegerDivision, LoopVariableScope,
    MapIteration, ModuleExports, ModuleNaming, NegativeIndexing, NumberTypes, ReceiverBinding, SequenceOperators,
    SpecialMethods, SuperCall,
};
use crate::interpreter::{CollectionMethod, Semantics, StringOperation};
use crate::symbols::LibraryTables;
use crate::syntax::{Literal, SequenceKind};
use crate::trace::{EquivalenceTable, LibraryNames, NO_SETUP_NAMES, NameSet};

pub static SEMANTICS: Semantics = Semantics {
    assignment_scope: AssignmentScope::Declaration,
    loop_variable_scope: LoopVariableScope::Iteration,
    receiver_binding: ReceiverBinding::ImplicitThis,
    super_call: SuperCall::CallsConstructor,
    default_argument_timing: DefaultArgumentTiming::Definition,
    callback_signatures: CallbackSignatures::Ignored,
    callback_results: CallbackResults::Incidental,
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
    null_literal: Literal::Null,
    tuple_kind: SequenceKind::Tuple,
    special_methods: SpecialMethods {
        constructor: crate::languages::java::syntax::CONSTRUCTOR,
        post_constructor: None,
        call: None,
        member_setter: None,
        context_entry: &[],
        context_exit: &[],
    },
    length_members: &["length"],
    in_place_operators: &[],
    call_effects: &[],
    method_effects: &[],
    collection_methods: &[
        ("add", CollectionMethod::Append),
        ("addAll", CollectionMethod::Extend),
        ("putAll", CollectionMethod::Update),
        ("keySet", CollectionMethod::Keys),
        ("values", CollectionMethod::Values),
        ("clear", CollectionMethod::Clear),
        (
            "insert set remove removeAll removeIf retainAll sort replaceAll putIfAbsent merge compute computeIfAbsent",
            CollectionMethod::UnmodeledMutation,
        ),
    ],
    string_methods: &[
        ("toLowerCase", StringOperation::Map(str::to_lowercase)),
        ("toUpperCase", StringOperation::Map(str::to_uppercase)),
    ],
    pure_calls: NameSet::new(
        "BigDecimal BigDecimal.* BigInteger BigInteger.* String.* Integer.valueOf Long.valueOf Double.valueOf Optional.* \
         Duration.* LocalDate.of LocalDate.parse LocalDateTime.of Instant.parse Math.abs Math.min Math.max Matchers.* \
         Mockito.times Mockito.never Mockito.atLeast* Mockito.atMost* Mockito.any* Mockito.isNull Mockito.notNull \
         Mockito.isA Mockito.description Collectors.* Assertions.within Assertions.offset Offset.offset .equals .hashCode .compareTo \
         .contains .containsKey .startsWith .endsWith .getClass",
    ),
    logging_calls: NameSet::new(
        "System.out.* System.err.* LoggerFactory.getLogger LogManager.getLogger Logger.getLogger Mockito.mocks.close .printStackTrace",
    ),
    hidden_members: NameSet::new("<description>"),
    mock_factories: NameSet::new("Mockito.mock Mockito.spy"),
    completion_callbacks: NameSet::new(""),
    patch_calls: NameSet::new(
        "System.setOut System.setErr System.exit Locale.setDefault TimeZone.setDefault Mockito.mockStatic Mockito.mockConstruction",
    ),
    observable_globals: NameSet::new(""),
    plain_bases: NameSet::new("Object"),
    record_bases: NameSet::new(""),
    skip_functions: &["abort", "assumeTrue", "assumeFalse"],
    assertion_libraries: NameSet::new("Awaitility RestAssured StepVerifier Approvals EqualsVerifier"),
    property_decorators: &[],
    empty_base_methods: NameSet::new(""),
    library_names: &LIBRARY_NAMES,
};

static LIBRARY_NAMES: LibraryNames = LibraryNames {
    runner_prefixes: &[],
    call_recorders: &[],
    call_count_members: &[],
    mock_classes: &["Mockito.mock"],
    url_builders: &[],
    temporary_directories: NameSet::new("Files.createTemp*"),
    non_finite_numbers: NameSet::new("Double.NaN Double.POSITIVE_INFINITY Double.NEGATIVE_INFINITY"),
    setup_names: &NO_SETUP_NAMES,
    equivalences: EquivalenceTable::new(include_str!("equivalences.txt")),
};

pub static LIBRARY_TABLES: LibraryTables = LibraryTables {
    own_import_prefixes: &[],
    environment_accessors: NameSet::new("System.getProperty System.getenv"),
    runtime_variables: NameSet::new(
        "user.* java.* javax.* jdk.* sun.* os.* file.* line.* http* junit.* mockito.* spring.* server.* JAVA_*",
    ),
    ambient_modules: NameSet::new("System Locale TimeZone Clock Security Mockito"),
    layout_globals: NameSet::new(""),
    code_loaders: NameSet::new(
        "<framework> Class.forName ServiceLoader.* ProcessBuilder Runtime.* Spring* Guice.* AnnotationConfig* RestAssured.*",
    ),
    process_spawners: NameSet::new(""),
    socket_constructors: NameSet::new(""),
    module_registries: NameSet::new(""),
    module_constructors: NameSet::new(""),
    data_factories: NameSet::new(""),
    factory_methods: NameSet::new(""),
    module_loaders: NameSet::new(""),
    implicit_members: NameSet::new("toString equals hashCode compareTo iterator close"),
    protocol_members: NameSet::new("*"),
    debugging_methods: NameSet::new(""),
    logging_libraries: NameSet::new(""),
    telemetry_libraries: NameSet::new(""),
    output_captures: NameSet::new(""),
    set_constructors: NameSet::new("HashSet"),
    exception_subclasses: &[
        ("Throwable", "Exception Error"),
        ("Exception", "RuntimeException IOException InterruptedException TimeoutException ExecutionException"),
        (
            "RuntimeException",
            "ArithmeticException ClassCastException ConcurrentModificationException DateTimeException
             IllegalArgumentException IllegalStateException IndexOutOfBoundsException NoSuchElementException
             NullPointerException SecurityException UncheckedIOException UnsupportedOperationException",
        ),
        ("DateTimeException", "DateTimeParseException"),
        ("IllegalArgumentException", "NumberFormatException"),
        ("IndexOutOfBoundsException", "ArrayIndexOutOfBoundsException StringIndexOutOfBoundsException"),
        ("IOException", "EOFException FileNotFoundException NoSuchFileException"),
    ],
};
