//! The programs that run JavaScript tests, and the tools that start them.

use super::option_tables::*;
use super::tool::Tool;
use super::{nx, package_scripts, runner_config};
use crate::project::runner_config::options::OptionTable;
use crate::project::test_commands::{CommandSupport, TaskRunner, TestRunner, Wrapper, resolve_driver};
use crate::syntax::{Expr, ExprKind, Module};

pub static COMMAND_SUPPORT: CommandSupport = CommandSupport {
    runners: &[
        create_runner(Tool::Jest, &["jest"], JEST_FLAGS),
        create_runner(
            Tool::Vitest,
            &["vitest run", "vitest watch", "vitest dev", "vitest", "vp test run", "vp test"],
            VITEST_FLAGS,
        ),
        create_runner(Tool::Mocha, &["mocha", "_mocha", "ts-mocha"], MOCHA_FLAGS),
        create_runner(Tool::Playwright, &["playwright test"], PLAYWRIGHT_FLAGS),
        TestRunner {
            argument_variables: &["NODE_OPTIONS"],
            ..create_runner(Tool::Node, &["node --test", "tsx --test"], NODE_FLAGS)
        },
        create_runner(Tool::Bun, &["bun test"], BUN_FLAGS),
        create_runner(Tool::Deno, &["deno test"], DENO_FLAGS),
        create_runner(Tool::Ava, &["ava"], AVA_FLAGS),
    ],
    wrappers: &[
        Wrapper {
            programs: &["npx", "pnpx", "bunx", "cross-env", "cross-env-shell", "corepack", "c8", "nyc"],
            flags: OptionTable {
                harmless: "-p= --package= -r= --reporter= -o= --reports-dir= --report-dir= -x= --exclude= -n= --include= \
                    --lines= --branches= --functions= --statements= --src= --config= -*",
                modelled: "",
                outcome: "--require= --script-shell= --node-options= --version --help",
            },
        },
        Wrapper { programs: &["node", "tsx"], flags: NODE_WRAPPER_FLAGS },
        Wrapper {
            programs: &["dotenv", "dotenvx run", "env-cmd"],
            flags: OptionTable { harmless: "", modelled: "", outcome: "-e= -f= -v= --env-file=" },
        },
    ],
    task_runners: &[nx::TASK_RUNNER, package_scripts::TASK_RUNNER, DRIVERS],
    ..CommandSupport::NONE
};

/// Resolves a program that starts a runner through its API, such as `node run-tests.js`, to that runner's command.
const DRIVERS: TaskRunner = TaskRunner {
    is_task_file: |_| false,
    list_tasks: |_, _| Vec::new(),
    resolve_invocation: |files, invocation| resolve_driver(files, invocation, find_driver_command),
};

/// Maps each module through which a program starts a runner to that runner's command.
const DRIVER_MODULES: [(&str, &str); 4] =
    [("node:test", "node --test"), ("vitest/node", "vitest run"), ("mocha", "mocha"), ("jest", "jest")];

fn find_driver_command(module: &Module) -> Option<&'static str> {
    let is_import = |expr: &Expr, specifier: &str| match &expr.kind {
        ExprKind::Import(name) => name == specifier,
        ExprKind::Call { callee, args, .. } if callee.is_name("require") => {
            matches!(&args[..], [name] if name.is_string(specifier))
        }
        _ => false,
    };
    let mut drivers = DRIVER_MODULES.into_iter();
    drivers.find(|(specifier, _)| module.contains_expr(specifier, |expr| is_import(expr, specifier))).map(|(_, it)| it)
}

const fn create_runner(tool: Tool, programs: &'static [&'static str], flags: OptionTable) -> TestRunner {
    TestRunner {
        name: tool.get_name(),
        programs,
        flags,
        argument_variables: &[],
        accepts_file: runner_config::accepts_file,
        configure: runner_config::configure_command,
    }
}
