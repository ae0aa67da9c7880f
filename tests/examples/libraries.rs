//! Tests on projects that use published libraries. They download packages, so they run only with `--ignored`.

use crate::{PYTHON_EXAMPLE, assert_output_changed, create_project, run_shell};

const VENV: &str = "python3 -m venv .venv && .venv/bin/pip install -q";

const DJANGO_SETTINGS: &str = "
INSTALLED_APPS = ['django.contrib.contenttypes', 'django.contrib.auth', 'shop']
DATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3', 'NAME': 'shop.sqlite3'}}
DEFAULT_AUTO_FIELD = 'django.db.models.AutoField'
USE_TZ = True
";
const DJANGO_MODELS: &str = "
from decimal import Decimal
from django.contrib.auth.models import User
from django.db import models

class Refund(models.Model):
    user = models.ForeignKey(User, models.CASCADE)
    amount = models.DecimalField(max_digits=8, decimal_places=2)
    issued = models.DateTimeField(auto_now_add=True)

def refund(days):
    Refund.objects.create(user=User.objects.create(username='customer'), amount=Decimal(30 - days))
    return Refund.objects.all()
";

#[test]
#[ignore = "downloads packages"]
fn django_with_a_database_that_prepare_migrates() {
    let settings = format!(
        "python {{\nenv \"DJANGO_SETTINGS_MODULE=settings\"\nsetup \"import django; django.setup()\"\n\
        prepare \"{VENV} 'django>=4.2' && .venv/bin/python -m django migrate --run-syncdb\"\n}}"
    );
    let repo = create_project(
        &settings,
        &["call: shop.models.refund\nargs: [10]", "call: shop.models.refund\nargs: [20]"],
        &[("settings.py", DJANGO_SETTINGS), ("shop/__init__.py", ""), ("shop/models.py", DJANGO_MODELS)],
    );
    repo.replace_text("shop/models.py", "30 - days", "28 - days");
    assert_output_changed(&repo, r#"[0].amount: Decimal("20.00") -> Decimal("18.00")"#);
}

const DATAFRAME_SOURCE: &str = "
import datetime
import numpy, pandas, pydantic

class Refund(pydantic.BaseModel):
    cents: int
    issued: datetime.datetime = pydantic.Field(default_factory=datetime.datetime.now)

def refund(days):
    lines = pandas.DataFrame({'cents': [3000 - 100 * days], 'at': [pandas.Timestamp.now()], 'draw': numpy.random.rand(1)})
    return {'lines': lines, 'total': Refund(cents=lines.cents.sum())}
";

#[test]
#[ignore = "downloads packages"]
fn pandas_and_pydantic_in_a_project_that_setuptools_installs_as_editable() {
    let manifest = "[project]\nname = 'refunds'\nversion = '1'\ndependencies = ['pandas', 'pydantic']\n\
        [tool.setuptools]\npackage-dir = { refunds = 'code/billing' }\npackages = ['refunds']\n";
    let files = [("pyproject.toml", manifest), ("code/billing/__init__.py", DATAFRAME_SOURCE)];
    let repo = create_project("timeout 60", &[PYTHON_EXAMPLE, &format!("{PYTHON_EXAMPLE}\nnow: 2030-01-01")], &files);
    run_shell(&repo, &format!("{VENV} -e ."));
    repo.replace_text("code/billing/__init__.py", "100 * days", "110 * days");
    assert_output_changed(&repo, "total.cents: 2000 -> 1900");
}

#[test]
#[ignore = "downloads packages"]
fn a_library_upgrade_is_detected_through_prepare() {
    let source = "import humanize\ndef refund(days): return humanize.naturalsize(days * 1000)\n\
        def total(): return humanize.intword(1000)\n";
    let settings = format!("python {{\nprepare \"{VENV} -r requirements.txt\"\n}}");
    let files = [("requirements.txt", "humanize==3.0.1\nsetuptools<80\n"), ("refunds.py", source)];
    let repo = create_project(&settings, &[PYTHON_EXAMPLE, "call: refunds.total"], &files);
    repo.replace_text("requirements.txt", "3.0.1", "4.9.0");
    assert_output_changed(&repo, r#""1000" -> "1.0 thousand""#);
}

const TYPESCRIPT: &str = "
import { Decimal } from 'decimal.js';
import { Period } from '@/periods';
import { Money } from './money.js';

export async function refund({ days }: { days: number }): Promise<Money> {
  return new Money(new Decimal(3000).times(Period.Month - days).div(Period.Month).floor().toNumber());
}
";

#[test]
#[ignore = "downloads packages"]
fn typescript_loads_through_tsx_as_either_kind_of_module() {
    for kind in ["module", "commonjs"] {
        let repo = create_project(
            "timeout 60",
            &["call: src/refunds.ts#refund\nargs: { days: 10 }"],
            &[
                (
                    "package.json",
                    &format!(r#"{{ "type": "{kind}", "dependencies": {{ "tsx": "4", "decimal.js": "10" }} }}"#),
                ),
                ("tsconfig.json", r#"{ "compilerOptions": { "paths": { "@/*": ["./src/*"] } } }"#),
                ("src/periods.ts", "export enum Period { Month = 30 }\n"),
                (
                    "src/money.ts",
                    "export class Money { #cents: number; constructor(cents: number) { this.#cents = cents; } }\n",
                ),
                ("src/refunds.ts", TYPESCRIPT),
            ],
        );
        run_shell(&repo, "npm install --no-audit --no-fund --no-package-lock");
        repo.replace_text("src/periods.ts", "30", "20");
        assert_output_changed(&repo, "#cents: 2000 -> 1500");
    }
}

#[test]
#[ignore = "downloads packages"]
fn javascript_that_imports_typescript_loads_through_tsx() {
    let files = [
        ("package.json", r#"{ "type": "module", "dependencies": { "tsx": "latest" } }"#),
        ("periods.ts", "export enum Period { Month = 30 }\n"),
        ("refunds.mjs", "import { Period } from './periods.js';\nexport const refund = () => Period.Month;\n"),
    ];
    let repo = create_project("timeout 60", &[crate::NODE_EXAMPLE], &files);
    run_shell(&repo, "npm install --no-audit --no-fund --no-package-lock");
    repo.replace_text("periods.ts", "30", "20");
    assert_output_changed(&repo, "30 -> 20");
}
