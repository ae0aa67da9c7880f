//! The stop event that an agent sends, and the reply that resumes it.

use std::path::PathBuf;

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::{Value, json};

/// The JSON input from Claude Code, Codex, Gemini CLI, Copilot, Cursor or Antigravity.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StopEvent {
    cwd: Option<PathBuf>,
    /// Sent by Codex, Cursor and Antigravity, so it identifies none of them.
    #[serde(alias = "workspacePaths")]
    workspace_roots: Option<Vec<PathBuf>>,
    #[serde(alias = "transcriptPath")]
    transcript_path: Option<PathBuf>,
    #[serde(alias = "stopHookActive")]
    stop_hook_active: Option<bool>,
    /// This field and the next are specific to Cursor.
    loop_count: Option<u64>,
    status: Option<String>,
    /// This field and the next are specific to Antigravity.
    #[serde(rename = "executionNum")]
    execution_index: Option<u64>,
    #[serde(rename = "terminationReason")]
    termination_reason: Option<String>,
}

impl StopEvent {
    /// Returns `true` unless the agent was already resumed in this turn, was aborted by its user, or failed.
    pub fn can_resume_agent(&self) -> bool {
        let is_abnormal =
            |reason: &String| ["abort", "cancel", "error"].iter().any(|it| reason.to_lowercase().contains(it));
        self.stop_hook_active != Some(true)
            && self.loop_count.or(self.execution_index).unwrap_or_default() == 0
            && !self.status.iter().chain(&self.termination_reason).any(is_abnormal)
    }

    /// Returns the agent's working directory and workspace roots, or the current directory if it sent none.
    pub fn list_directories(&self) -> Vec<PathBuf> {
        let directories = Vec::from_iter(self.cwd.iter().chain(self.workspace_roots.iter().flatten()).cloned());
        if directories.is_empty() { vec![".".into()] } else { directories }
    }

    /// Returns the creation time of the session's transcript, if the agent and the file system provide it.
    pub fn get_session_start(&self) -> Option<DateTime<Utc>> {
        Some(self.transcript_path.as_ref()?.metadata().ok()?.created().ok()?.into())
    }

    /// Returns the reply that makes the agent continue with `instructions`.
    pub fn create_reply(&self, instructions: &str) -> Value {
        if self.loop_count.is_some() || self.status.is_some() {
            json!({ "followup_message": instructions })
        } else if self.execution_index.is_some() || self.termination_reason.is_some() {
            json!({ "decision": "continue", "reason": instructions })
        } else {
            json!({ "decision": "block", "reason": instructions })
        }
    }
}
