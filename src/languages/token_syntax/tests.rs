use super::TOKEN_SYNTAX;
use crate::project::tests::create_project;
use crate::syntax::Source;
use crate::syntax::outline::{NormalizedToken, Outline, Role};

fn create_outline(path: &str, text: &str) -> Outline {
    Outline::new(Source::new(path, text), TOKEN_SYNTAX.find(path).unwrap())
}

fn compute_fingerprint(path: &str, text: &str) -> u128 {
    let outline = create_outline(path, text);
    NormalizedToken::hash_all(&outline.normalize_tokens(0..outline.tokens.len()))
}

#[test]
fn each_extension_has_one_entry() {
    let mut extensions: Vec<_> = TOKEN_SYNTAX.entries.iter().flat_map(|entry| entry.extensions.iter()).collect();
    extensions.sort_unstable();
    assert_eq!(extensions.windows(2).find(|pair| pair[0] == pair[1]), None);
}

#[test]
fn roles_are_inferred_from_headers() {
    let text = "require 'a'\ndescribe A do\n  let(:b) { 1 }\n  before { c }\n  def d = 1\n  it('e') { f if g }\nend\n";
    let outline = create_outline("a.rb", text);
    let list_roles =
        |id: usize| Vec::from_iter(outline.statements[id].children.iter().map(|it| outline.statements[*it].role));
    assert_eq!(list_roles(Outline::ROOT), [Role::Import, Role::Suite]);
    assert_eq!(list_roles(2), [Role::Definition, Role::Setup, Role::Definition, Role::Test]);
}

#[test]
fn formatting_keeps_the_fingerprint() {
    for (path, before, after) in [
        ("a.rb", "f('a', %w[b c], 1000) # d", "f(\n  \"a\",\n  %w[\n b\n c\n],\n  1_000,\n)"),
        ("a.rb", "f(<<~A)\n  b\n   c\nA\n", "  f(<<~A)\n    b\n     c\n  A\n"),
        ("a.kt", "f(1); /* a /* b */ c */ g()", "f(1)\ng()"),
        ("a.sh", "if a\nthen b | c\nfi", "if a; then\n  b |\n    c\nfi"),
        ("a.py", "if a:\n  b\nc", "if a:\n    b\n\nc"),
    ] {
        assert_eq!(compute_fingerprint(path, before), compute_fingerprint(path, after), "{after}");
    }
}

#[test]
fn significant_layout_and_quotes_change_the_fingerprint() {
    for (path, before, after) in [
        ("a.rb", "f('#{a}')", "f(\"#{a}\")"),
        ("a.cs", "f('a')", "f(\"a\")"),
        ("a.cs", "if (a) f();", "if (a); f();"),
        ("a.cs", "f(@\"\\\", \"// a\");", "f(@\"\\\", \"// b\");"),
        ("a.sh", "echo\nassert a", "echo assert a"),
        ("a.sh", "cat <<A\n", "cat <<A\nb"),
        ("a.sh", "f $# 1", "f $# 2"),
        ("a.py", "f((1))", "f((1,))"),
    ] {
        assert_ne!(compute_fingerprint(path, before), compute_fingerprint(path, after), "{after}");
    }
}

#[test]
fn tags_in_arbitrary_text_are_bound_within_the_file() {
    const PARTS: &str = "# spec:a/1\n¦// spec:a/1\n¦\"[spec:a/1] é\"¦@spec:a/1¦\n¦\n  ¦ ¦{¦}¦(¦)¦[¦]¦,¦;¦\"¦'¦\"\"\"¦do ¦end ¦\
                         def ¦it ¦class ¦import ¦@¦#[¦#if a\n¦#endif\n¦<<~A\n¦<<A\n¦%w[¦/¦/*¦\\¦é¦=¦:¦|¦Scenario: ¦[Fact]";
    let (parts, mut random) = (Vec::from_iter(PARTS.split('¦')), fastrand::Rng::with_seed(1));
    let extensions = TOKEN_SYNTAX.entries.iter().filter_map(|entry| entry.extensions.iter().next()).cycle();
    let mut create_text = || String::from_iter((0..random.usize(1..40)).map(|_| parts[random.usize(..parts.len())]));
    let files: Vec<_> =
        extensions.take(1000).enumerate().map(|(index, it)| (format!("{index}.{it}"), create_text())).collect();
    let (mut project, _directory) =
        create_project(&Vec::from_iter(files.iter().map(|(path, text)| (&**path, &**text))));
    project.tag_options.syntax_table = TOKEN_SYNTAX;
    for (path, text) in &files {
        let file = project.load_tagged_file(path).unwrap();
        let outline = file.get_outline();
        for tag in &file.get_bound_tags().tags {
            assert!(tag.statements.iter().all(|id| *id < outline.statements.len()), "{path}: {text:?}");
            assert!(
                tag.row.iter().all(|row| row.table.start <= row.tokens.start && row.tokens.end <= row.table.end),
                "{path}: {text:?}"
            );
        }
        assert!(outline.normalize_tokens(0..outline.tokens.len()).len() <= outline.tokens.len());
    }
}
