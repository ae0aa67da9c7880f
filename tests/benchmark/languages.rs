//! Repositories with one edited value, for each language and spec format.

use super::workloads::{Commits, create_edit_commits, create_file, generate_specs};

/// The layout of a test file. In `test`, `{n}` is the index of the test.
pub struct TestFile {
    path: &'static str,
    header: &'static str,
    test: &'static str,
    footer: &'static str,
}

pub const PYTHON: TestFile = TestFile {
    path: "tests/test_cart.py",
    header: "from shop.cart import Cart\n",
    test: "\n# spec:shop/0\ndef test_charge_{n}():\n    cart = Cart(3000)\n    cart.add({n})\n    \
           assert cart.total() == 1000\n",
    footer: "",
};

pub const TYPESCRIPT: TestFile = TestFile {
    path: "tests/cart.test.ts",
    header: "import { expect, it } from 'vitest';\nimport { Cart } from '../src/cart';\n",
    test: "\n// spec:shop/0\nit('charges {n}', () => {\n  const cart = new Cart(3000);\n  cart.add({n});\n  \
           expect(cart.total()).toBe(1000);\n});\n",
    footer: "",
};

pub const GO: TestFile = TestFile {
    path: "shop/cart_test.go",
    header: "package shop\n\nimport (\n\t\"testing\"\n\n\t\"github.com/stretchr/testify/assert\"\n)\n",
    test: "\n// spec:shop/0\nfunc TestCharge{n}(t *testing.T) {\n\tcart := NewCart(3000)\n\tcart.Add({n})\n\t\
           assert.Equal(t, 1000, cart.Total())\n}\n",
    footer: "",
};

pub const JAVA: TestFile = TestFile {
    path: "src/test/java/shop/CartTest.java",
    header: "package shop;\n\nimport static org.junit.jupiter.api.Assertions.assertEquals;\n\n\
             import org.junit.jupiter.api.Test;\n\nclass CartTest {\n",
    test: "\n  // spec:shop/0\n  @Test\n  void charge{n}() {\n    Cart cart = new Cart(3000);\n    cart.add({n});\n    \
           assertEquals(1000, cart.total());\n  }\n",
    footer: "}\n",
};

pub const RUST: TestFile = TestFile {
    path: "tests/cart.rs",
    header: "use shop::Cart;\n",
    test: "\n// spec:shop/0\n#[test]\nfn charge_{n}() {\n    let mut cart = Cart::new(3000);\n    cart.add({n});\n    \
           assert_eq!(cart.total(), 1000);\n}\n",
    footer: "",
};

pub const RUBY: TestFile = TestFile {
    path: "spec/cart_spec.rb",
    header: "describe Cart do\n",
    test: "\n  # spec:shop/0\n  it 'charges {n}' do\n    cart = Cart.new(3000)\n    cart.add({n})\n    \
           expect(cart.total).to eq(1000)\n  end\n",
    footer: "end\n",
};

/// The layout of a format's spec files. `{f}` is the index of the feature, and `{n}` that of the clause, from 1.
pub struct SpecFormat {
    name: &'static str,
    path: &'static str,
    header: &'static str,
    clause: &'static str,
    first_clause_id: &'static str,
}

pub const OPENSPEC: SpecFormat = SpecFormat {
    name: "openspec",
    path: "openspec/specs/shop{f}/spec.md",
    header: "# Shop\n\n## Requirements\n",
    clause: "\n### Requirement: Charge {n}\nCharge {f}.{n} SHALL be prorated by day.\n\n\
             #### Scenario: Day {n}\n- **WHEN** {n} days are used\n- **THEN** they are charged\n",
    first_clause_id: "shop0/charge-1",
};

pub const SPEC_KIT: SpecFormat = SpecFormat {
    name: "spec-kit",
    path: "specs/00{f}-shop/spec.md",
    header: "# Feature Specification: Shop\n\n### Functional Requirements\n\n",
    clause: "- **FR-00{n}**: Charge {f}.{n} MUST be prorated by day.\n",
    first_clause_id: "000-shop/FR-001",
};

pub const KIRO: SpecFormat = SpecFormat {
    name: "kiro",
    path: ".kiro/specs/shop{f}/requirements.md",
    header: "# Requirements Document\n\n### Requirement 1\n\n#### Acceptance Criteria\n\n",
    clause: "{n}. WHEN charge {f}.{n} is due THEN the system SHALL prorate it by day\n",
    first_clause_id: "shop0/1.1",
};

const CLAUSES_PER_FEATURE: usize = 20;

impl TestFile {
    /// Returns commits that edit one expected value in a file of `test_count` tagged tests.
    pub fn generate_edit(&self, test_count: usize) -> Commits {
        let mut files = generate_specs(1);
        files.push(create_file(self.path, self.render_tests(test_count)));
        create_edit_commits(files, (self.path, "1000", "1833"))
    }

    fn render_tests(&self, test_count: usize) -> String {
        let tests: String = (0..test_count).map(|n| self.test.replace("{n}", &n.to_string())).collect();
        [self.header, &tests, self.footer].concat()
    }
}

impl SpecFormat {
    /// Returns commits that edit one expected value in a repository whose specs have `clause_count` clauses.
    pub fn generate_edit(&self, clause_count: usize) -> Commits {
        let clauses: String = (1..=CLAUSES_PER_FEATURE).map(|n| self.clause.replace("{n}", &n.to_string())).collect();
        let create_spec = |feature: usize| {
            let [path, text] =
                [self.path, &[self.header, &clauses].concat()].map(|it| it.replace("{f}", &feature.to_string()));
            create_file(path, text)
        };
        let mut files = Vec::from_iter((0..clause_count / CLAUSES_PER_FEATURE).map(create_spec));
        files.push(create_file("specgate.kdl", format!("format \"{}\"\n", self.name)));
        files.push(create_file(PYTHON.path, PYTHON.render_tests(10).replace("shop/0", self.first_clause_id)));
        create_edit_commits(files, (PYTHON.path, "1000", "1833"))
    }
}
