//! Reads the dependencies and the pytest configuration in Python's manifests.

use std::collections::BTreeSet;

use crate::execution::toolchain::select_manifest_values;
use crate::util::paths::get_file_name;

const LOCKFILES: [&str; 6] = ["uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "pixi.lock", "conda-lock.yml"];
const PYPROJECT_POINTERS: [&str; 4] =
    ["/project/dependencies", "/project/optional-dependencies", "/tool/poetry/dependencies", "/tool/uv/sources"];
/// Each command installs into `.venv`, where test runs find it.
const INSTALL_COMMANDS: [(&str, &str); 4] = [
    ("uv.lock", "pipx install uv && uv sync --frozen"),
    ("poetry.lock", "pipx install poetry && POETRY_VIRTUALENVS_IN_PROJECT=true poetry install"),
    ("pdm.lock", "pipx install pdm && pdm sync"),
    ("Pipfile.lock", "pipx install pipenv && PIPENV_VENV_IN_PROJECT=1 pipenv sync --dev"),
];
const REQUIREMENTS_FILES: [&str; 4] =
    ["requirements.txt", "requirements-dev.txt", "requirements-test.txt", "dev-requirements.txt"];

pub fn find_install_command(file_names: &[&str]) -> Option<String> {
    if let Some((_, command)) = INSTALL_COMMANDS.iter().find(|(lockfile, _)| file_names.contains(lockfile)) {
        return Some((*command).to_owned());
    }
    let requirements = REQUIREMENTS_FILES.iter().filter(|name| file_names.contains(name));
    let mut arguments: String = requirements.map(|name| format!(" -r {name}")).collect();
    if arguments.is_empty() {
        super::PROJECT_FILES.iter().find(|name| file_names.contains(name))?;
        arguments = " -e .".into();
    }
    Some(format!("python3 -m venv .venv && .venv/bin/pip install pytest{arguments}"))
}

pub fn is_lockfile(path: &str) -> bool {
    let name = get_file_name(path);
    LOCKFILES.contains(&name)
        || name.ends_with(".txt") && (path.contains("requirements") || name.starts_with("constraints"))
        || name.starts_with("requirements") && name.ends_with(".lock")
        || name.starts_with("pylock.") && name.ends_with(".toml")
}

pub fn find_parser(path: &str) -> Option<fn(&str) -> BTreeSet<String>> {
    match get_file_name(path) {
        "setup.cfg" => Some(list_setup_cfg_dependencies),
        "setup.py" => Some(list_setup_py_dependencies),
        "pyproject.toml" => Some(|text| select_manifest_values(toml::from_str(text).ok(), &PYPROJECT_POINTERS)),
        _ => None,
    }
}

/// Returns `head_text` with the pytest sections of `base_text`, if `path` is a manifest that can have such sections.
pub fn overlay_pytest_sections(path: &str, base_text: &str, head_text: &str) -> Option<String> {
    if !matches!(get_file_name(path), "pyproject.toml" | "setup.cfg") {
        return None;
    }
    let [(base_sections, _), (head_sections, others)] = [base_text, head_text].map(split_pytest_sections);
    Some(if base_sections == head_sections { head_text.to_owned() } else { others + &base_sections })
}

/// Returns the nonblank lines of `text` that are in a pytest section, and all the other lines.
fn split_pytest_sections(text: &str) -> (String, String) {
    let (mut sections, mut others, mut is_in_section) = (String::new(), String::new(), false);
    for line in text.lines() {
        if line.starts_with('[') {
            is_in_section = ["[tool.pytest.", "[tool.pytest]", "[tool:pytest]"].iter().any(|it| line.starts_with(it));
        }
        if is_in_section && !line.trim().is_empty() { &mut sections } else { &mut others }.extend([line, "\n"]);
    }
    (sections, others)
}

fn list_setup_cfg_dependencies(text: &str) -> BTreeSet<String> {
    let (mut section, mut key, mut dependencies) = ("", "", BTreeSet::new());
    for line in text.lines().filter(|line| !line.trim_start().starts_with(['#', ';'])) {
        let mut value = line;
        if line.starts_with('[') {
            (section, key, value) = (line.trim(), "", "");
        } else if line.starts_with(|c: char| !c.is_whitespace()) {
            (key, value) = line.split_once(['=', ':']).unwrap_or((line, ""));
        }
        let value: String = value.split(" #").next().unwrap_or_default().split_whitespace().collect();
        if !value.is_empty()
            && (section == "[options.extras_require]" || key.trim().replace('-', "_") == "install_requires")
        {
            dependencies.insert(value);
        }
    }
    dependencies
}

fn list_setup_py_dependencies(text: &str) -> BTreeSet<String> {
    let rest = text.split_once("install_requires").map_or("", |it| it.1);
    // Every second part is a string literal, and the first `]` outside one closes the list.
    let parts = rest.split(['"', '\'']).enumerate().take_while(|(index, part)| index % 2 == 1 || !part.contains(']'));
    parts.filter(|(index, _)| index % 2 == 1).map(|(_, part)| part.to_owned()).collect()
}
