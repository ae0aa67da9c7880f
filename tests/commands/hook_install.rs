use serde_json::json;

use crate::*;

#[test]
fn each_agent_gets_its_own_format_once() {
    let repo = create_billing_repo();
    for (agent, path, pointer) in [
        ("claude", ".claude/settings.json", "/hooks/Stop/0/hooks/0/command"),
        ("codex", ".codex/hooks.json", "/hooks/Stop/0/hooks/0/command"),
        ("gemini", ".gemini/settings.json", "/hooks/AfterAgent/0/hooks/0/command"),
        ("copilot", ".github/hooks/specgate.json", "/hooks/agentStop/0/bash"),
        ("cursor", ".cursor/hooks.json", "/hooks/stop/0/command"),
        ("antigravity", ".agents/hooks.json", "/specgate/Stop/0/command"),
    ] {
        assert_contains(&repo.run_specgate(&format!("hook install {agent}")).assert_success(), &["Created", path]);
        let settings: Value = serde_json::from_str(&repo.read_file(path)).unwrap();
        assert_eq!(settings.pointer(pointer), Some(&json!("specgate hook")), "{settings}");
        assert_eq!(settings.get("version").is_some(), ["copilot", "cursor"].contains(&agent));
    }
    let report = repo.run_specgate("hook install --format json").parse_json();
    assert_eq!(format_rows(&report["files"], &["/action"]), ["kept"; 6]);
}

#[test]
fn existing_settings_keep_their_bytes() {
    let repo = create_billing_repo();
    repo.run_specgate("hook install").assert_error("claude");
    let start =
        "\u{FEFF}{\r\n\t// Ours.\r\n\t\"z\": 1.50,\r\n\t\"hooks\": {\r\n\t\t\"Stop\": [\r\n\t\t\t{\"hooks\": []}";
    let end = "\r\n\t\t]\r\n\t}\r\n}";
    repo.write_file(".claude/settings.json", format!("{start}{end}"));
    assert_contains(&repo.run_specgate("hook install").assert_success(), &["Updated .claude/settings.json"]);
    let text = repo.read_file(".claude/settings.json");
    assert!(text.starts_with(start) && text.ends_with(end) && text.contains("specgate hook"), "{text}");
    assert_eq!(text.matches('\n').count(), text.matches("\r\n").count());
}

#[test]
fn invalid_settings_are_not_replaced() {
    let repo = create_billing_repo();
    for text in ["{ \"hooks\": ", "[]", "{ \"hooks\": { \"stop\": 1 } }", &"[".repeat(100_000)] {
        repo.write_file(".cursor/hooks.json", text);
        repo.run_specgate("hook install cursor").assert_error("cannot edit .cursor/hooks.json");
        assert_eq!(repo.read_file(".cursor/hooks.json"), text);
    }
}

#[test]
fn the_note_on_warn_mode_is_shown_only_in_warn_mode() {
    let repo = create_billing_repo();
    assert!(!repo.run_specgate("hook install claude").assert_success().contains("silent"));
    repo.write_file("specgate.kdl", "mode \"warn\"\n");
    assert_contains(&repo.run_specgate("hook install claude").assert_success(), &["silent until"]);
}
