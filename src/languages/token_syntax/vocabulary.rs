//! The words by which test frameworks declare tests, suites and hooks.

use crate::syntax::outline::{Vocabulary, WordList};

/// One vocabulary serves all programming languages, because their frameworks borrow each other's names.
pub const CODE: Vocabulary = Vocabulary {
    tests: WordList::new(
        "test it specify scenario xit xtest xspecify xscenario fit fspecify fscenario its deftest property",
    ),
    test_attributes: WordList::new(
        "test fact theory testmethod datatestmethod testcase testcasesource testfactory testtemplate property rstest",
    ),
    row_attributes: WordList::new("inlinedata testcase datarow testwith case arguments"),
    subtests: WordList::new("Run test it SECTION SUBCASE"),
    steps: WordList::new("given when then and but step stepdefinition definestep"),
    suites: WordList::new(
        "class contract object struct interface trait extension impl enum record namespace module mod defmodule describe \
         context feature suite group xdescribe xcontext xfeature fdescribe fcontext ffeature Describe Context",
    ),
    static_words: WordList::new("static abstract module defmodule object namespace mod extension trait"),
    class_extensions: WordList::new("partial extension"),
    neutral_words: WordList::new(
        "class object struct namespace module mod defmodule describe context feature suite group RSpec final sealed \
         partial do end function async",
    ),
    hooks: WordList::new(
        "before after around beforeeach aftereach aroundeach beforeall afterall beforeclass afterclass beforetest \
         aftertest beforemethod aftermethod beforespec afterspec beforeany setup teardown setupall teardownall \
         setupclass teardownclass setupmodule setupmethod setupfile teardownfile setupsuite setuptest teardowntest \
         setupbeforeclass teardownafterclass setupwitherror teardownwitherror onetimesetup onetimeteardown \
         setupfixture testinitialize testcleanup classinitialize classcleanup assemblyinitialize moduleinitializer \
         initializeasync dispose disposeasync init initialize construct testmain override background subject \
         configure mock stub step rule classrule registerextension moduletag describetag pytestmark fixture let!",
    ),
    injected_hooks: WordList::new("fixture"),
    implicit_hook_options: WordList::new("autouse name"),
    focused_declarations: WordList::new(
        "fit fdescribe fcontext fspecify fexample fscenario ffeature focus FIt FDescribe",
    ),
    focus_options: WordList::new("focus focused only solo f:"),
    assertions: WordList::new(
        "assert expect refute should check verify require is isnt ok test it diff cmp grep results throws",
    ),
    definitions: WordList::new(
        "def defp defmacro defmodule fun func fn function sub class contract object struct interface trait enum record \
         extension namespace module mod type typealias val var let const local factory shared_examples shared_examples_for \
         shared_context define macro_rules",
    ),
    exports: WordList::new("export pub public"),
    imports: WordList::new(
        "import from using use require require_relative require_once alias package namespace load source",
    ),
    mixins: WordList::new("use"),
    control_flow: WordList::new(
        "if unless else elif for foreach while until do switch case when match try with guard return throw raise \
         lock defer begin",
    ),
    continuations: WordList::new("else elif elseif catch except finally where"),
    setup_files: WordList::new("spec_helper rails_helper test_helper bootstrap Pest setup_suite flutter_test_config"),
};

pub const GHERKIN: Vocabulary = Vocabulary {
    tests: WordList::new("scenario example"),
    suites: WordList::new("Feature Rule"),
    neutral_words: WordList::new("Feature Rule"),
    hooks: WordList::new("background"),
    focus_options: WordList::new("focus only"),
    ..Vocabulary::EMPTY
};

/// The closing keywords of an unknown language belong to the statement above them.
pub const UNKNOWN_LANGUAGE: Vocabulary = Vocabulary {
    continuations: WordList::new("else elif elseif elsif catch except finally end End END fi done"),
    ..CODE
};
