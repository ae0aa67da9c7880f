//! Models `t.assert.snapshot` and `t.assert.fileSnapshot` of node:test.

use super::JavaScriptDialect;
use crate::interpreter::{Interpreter, LibraryCall, Reification, Value};
use crate::languages::javascript::snapshots::JestSnapshots;
use crate::project::snapshots::{EntryContent, SnapshotAssertion, SnapshotFormat};
use crate::trace::term::SourceRange;

impl JavaScriptDialect {
    /// Records `call` as a comparison with the stored text. Returns `None` if that text is not found.
    pub(super) fn eval_node_snapshot(&self, interpreter: &mut Interpreter, call: &LibraryCall) -> Option<Value> {
        let &LibraryCall { name, args, range, .. } = call;
        let mut operands = args.clone();
        match name {
            "assert.snapshot" => operands.positional.push(self.take_snapshot_entry(interpreter)?),
            "assert.fileSnapshot" => operands.positional[1] = interpreter.read_file(args.get_positional(1)?, range)?,
            _ => return None,
        }
        let operands = interpreter.reify_arguments(&operands, Reification::ReadOnly);
        interpreter.record_snapshot_assertion(operands, SnapshotAssertion { hint: None, is_inline: true }, range);
        Some(interpreter.create_null(range))
    }

    /// Removes and returns the next entry of the running test, from the `.snapshot` file beside its test file.
    fn take_snapshot_entry(&self, interpreter: &Interpreter) -> Option<Value> {
        let running_tests = self.running_tests.borrow();
        let test = running_tests.last()?;
        let source = interpreter.project.load_source(&format!("{}.snapshot", test.range.source.path))?;
        let mut entries_by_test = self.node_snapshot_entries.borrow_mut();
        if entries_by_test.is_empty() {
            let mut entries = JestSnapshots.parse_entries(&source.text).0;
            entries.sort_by_key(|entry| entry.counter);
            for entry in entries {
                let EntryContent::Range(content) = entry.content else { continue };
                let range =
                    SourceRange { source: source.clone(), start: content.start as u32, end: content.end as u32 };
                entries_by_test.entry(entry.name).or_default().push_back(range);
            }
        }
        let range = entries_by_test.get_mut(&test.titles.join(" > "))?.pop_front()?;
        Some(Value::from_string(range.text(), &range))
    }
}
