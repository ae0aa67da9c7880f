//! Merges the stop hook into an agent's project settings.

use std::path::Path;

use jsonc_parser::cst::CstRootNode;
use jsonc_parser::{ParseOptions, json};

use crate::commands::{Error, WriteResult, write_if_changed};
use crate::git::Repository;

const HOOK_COMMAND: &str = "specgate hook";
/// Overrides the default timeout of some agents, 30 to 60 seconds, which is too short when the hook runs examples.
const TIMEOUT_SECONDS: u32 = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Agent {
    #[value(alias = "claude-code")]
    Claude,
    Codex,
    Gemini,
    Copilot,
    Cursor,
    Antigravity,
}

/// Where an agent stores its stop hooks: the array `event` in the object `group` of the JSON file at `path`.
struct HookLocation {
    path: &'static str,
    group: &'static str,
    event: &'static str,
}

impl Agent {
    /// Returns `true` if the working tree at `root` has a file or directory that only this agent uses.
    pub fn is_used_in(self, root: &Path) -> bool {
        let paths: &[&str] = match self {
            Self::Claude => &[".claude", "CLAUDE.md"],
            Self::Codex => &[".codex"],
            Self::Gemini => &[".gemini", "GEMINI.md"],
            Self::Copilot => &[".github/hooks", ".github/copilot-instructions.md", ".github/instructions"],
            Self::Cursor => &[".cursor", ".cursorrules"],
            Self::Antigravity => &[".agents/hooks.json", ".agents/rules", ".agents/workflows", ".agent"],
        };
        paths.iter().any(|path| root.join(path).exists())
    }

    fn get_hook_location(self) -> HookLocation {
        let (path, group, event) = match self {
            Self::Claude => (".claude/settings.json", "hooks", "Stop"),
            Self::Codex => (".codex/hooks.json", "hooks", "Stop"),
            Self::Gemini => (".gemini/settings.json", "hooks", "AfterAgent"),
            Self::Copilot => (".github/hooks/specgate.json", "hooks", "agentStop"),
            Self::Cursor => (".cursor/hooks.json", "hooks", "stop"),
            Self::Antigravity => (".agents/hooks.json", "specgate", "Stop"),
        };
        HookLocation { path, group, event }
    }
}

/// Adds the hook to the settings of `agent`, unless one of its stop hooks already runs specgate.
pub fn install_hook(repository: &Repository, agent: Agent) -> Result<WriteResult, Error> {
    let HookLocation { path, group, event } = agent.get_hook_location();
    let invalid = |reason: String| Error::InvalidSettings { path: path.to_owned(), reason };
    let file = repository.lock_file(path)?;
    let text = str::from_utf8(file.content().unwrap_or_default()).map_err(|error| invalid(error.to_string()))?;
    let json_text = text.trim_start_matches('\u{FEFF}');
    let root = CstRootNode::parse(json_text, &ParseOptions::default()).map_err(|error| invalid(error.to_string()))?;
    let settings = root.object_value_or_create().ok_or_else(|| invalid("it is not a JSON object".into()))?;
    if matches!(agent, Agent::Copilot | Agent::Cursor) && settings.get("version").is_none() {
        settings.append("version", json!(1));
    }
    let hooks = settings.object_value_or_create(group).and_then(|group| group.array_value_or_create(event));
    let hooks = hooks.ok_or_else(|| invalid(format!("`{group}.{event}` is not an array")))?;

    let existing = hooks.elements().into_iter().find(|entry| entry.to_string().contains(HOOK_COMMAND));
    let entry = existing.unwrap_or_else(|| {
        hooks.append(match agent {
            Agent::Claude | Agent::Codex => json!({ "hooks": [{ "type": "command", "command": HOOK_COMMAND }] }),
            Agent::Gemini => {
                let timeout = TIMEOUT_SECONDS * 1000;
                json!({ "hooks": [{ "type": "command", "command": HOOK_COMMAND, "timeout": timeout }] })
            }
            Agent::Copilot => json!({ "type": "command", "bash": HOOK_COMMAND, "timeoutSec": TIMEOUT_SECONDS }),
            Agent::Cursor => json!({ "command": HOOK_COMMAND }),
            Agent::Antigravity => json!({ "type": "command", "command": HOOK_COMMAND, "timeout": TIMEOUT_SECONDS }),
        })
    });
    let excerpt = format!("{group}.{event}: {}", Vec::from_iter(entry.to_string().split_whitespace()).join(" "));
    let byte_order_mark = &text[..text.len() - json_text.len()];
    let new_text = format!("{byte_order_mark}{root}");
    write_if_changed(file, new_text.as_bytes(), excerpt)
}
