//! Lists the arguments that the models drop and that no claim depends on. An edit of any other one is a change.

use crate::trace::NameSet;

/// Titles, failure messages, timeouts, capacities, and classes that only give a variable its type.
pub static IRRELEVANT_ARGUMENTS: NameSet = NameSet::new(
    "Assertions.assertTimeout(* Assertions.assertTimeoutPreemptively(* Assertions.assertAll(0) Assertions.fail(*
     Assert.fail(* TestCase.fail(* Assumptions.assumeTrue(1) Assumptions.assumeFalse(1) Assume.assumeTrue(0)
     Assume.assumeFalse(0) Truth.assertWithMessage(* Assertions.assertWithMessage(* Assert.assertWithMessage(*
     Named.of(0) Named.named(0) Arguments.argumentSet(0) DynamicTest.dynamicTest(0)
     DynamicContainer.dynamicContainer(0) ArgumentCaptor.forClass(0) MockitoAnnotations.openMocks(0)
     MockitoAnnotations.initMocks(0) Assert.assertTrue(* Assertions.assertTrue(* ArrayList(0) HashSet(0) HashMap(0)",
);
