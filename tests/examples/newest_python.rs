//! Tests of behaviour that Python 3.14 introduced. `SPECGATE_TEST_NEWEST_PYTHON` is the path of the interpreter.

use crate::support::Repo;
use crate::{PYTHON_EXAMPLE, assert_example_broken, assert_output_changed, create_project};

fn create_python_project(source: &str) -> Repo {
    let interpreter = std::env::var("SPECGATE_TEST_NEWEST_PYTHON").unwrap();
    let settings = format!("timeout 60\npython {{\ncommand \"{interpreter}\"\n}}");
    create_project(&settings, &[PYTHON_EXAMPLE], &[("refunds.py", source)])
}

const PROCESS_POOL_SOURCE: &str = "
import concurrent.futures, datetime, multiprocessing, random

def prorate(days):
    return {'cents': 3000 - 100 * days, 'issued': datetime.datetime.now(), 'draw': random.random()}

def refund(days):
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context(START_METHOD)) as pool:
        return pool.submit(prorate, days).result()
";

#[test]
#[ignore = "needs SPECGATE_TEST_NEWEST_PYTHON"]
fn pool_workers_run_their_own_revision_with_a_frozen_clock() {
    for start_method in ["None", "'spawn'", "'fork'"] {
        let repo = create_python_project(&PROCESS_POOL_SOURCE.replace("START_METHOD", start_method));
        repo.replace_text("refunds.py", "100 * days", "110 * days");
        assert_output_changed(&repo, "cents: 2000 -> 1900");
    }
}

#[test]
#[ignore = "needs SPECGATE_TEST_NEWEST_PYTHON"]
fn a_signature_mismatch_is_detected_without_evaluating_annotations() {
    let repo = create_python_project(
        "import typing\nif typing.TYPE_CHECKING:\n    from plans import Days\ndef refund(weeks: Days): return 1\n",
    );
    assert_example_broken(repo.run_specgate("check --base main"), "unexpected keyword argument 'days'");
}
