//! Normalizes prose to the tokens that are compared in a clause: words, numbers and symbols.

use unicode_normalization::UnicodeNormalization;

pub(super) fn tokenize(text: &str) -> String {
    let mut tokens = String::new();
    append_tokens(&mut tokens, text);
    tokens
}

/// Appends the tokens of one block of text to `out`, each followed by a space.
pub(super) fn append_tokens(out: &mut String, text: &str) {
    // Parentheses are ignored in prose, but are significant in a formula.
    let is_formula = text.contains(['+', '*', '/', '×', '÷', '^', '−']) || text.contains(" - ");
    let mut chars = text.chars().filter(|&c| !is_invisible(c)).nfc().peekable();
    let mut previous = ' ';
    while let Some(c) = chars.next() {
        let next = chars.peek().copied().unwrap_or(' ');
        let in_number = matches!(c, '.' | ',' | ':') && next.is_ascii_digit() && previous.is_ascii_digit();
        let starts_fraction = c == '.' && next.is_ascii_digit() && !previous.is_alphanumeric() && previous != '.';
        if c.is_ascii_alphanumeric() || in_number || starts_fraction {
            out.push(c.to_ascii_lowercase());
        } else if c.is_alphanumeric() && !is_unspaced_script(c) {
            // Going through upper case also folds `ß` and the final sigma.
            out.extend(c.to_uppercase().flat_map(char::to_lowercase));
        } else {
            end_token(out);
            let symbol = match c {
                '-' | '‐'..='–' | '−' => (c == '−' || is_sign(previous, next)).then_some('-'),
                '!' => (next == '=' || next.is_ascii_alphabetic() && !previous.is_alphanumeric()).then_some(c),
                '(' | ')' => is_formula.then_some(c),
                _ => (!c.is_whitespace() && !is_punctuation(c)).then_some(c),
            };
            out.extend(symbol);
            end_token(out);
        }
        previous = c;
    }
    end_token(out);
}

fn end_token(out: &mut String) {
    if !out.is_empty() && !out.ends_with(' ') {
        out.push(' ');
    }
}

/// A dash before a number is a sign or a range; elsewhere it is a hyphen.
fn is_sign(previous: char, next: char) -> bool {
    !previous.is_alphabetic() && previous != '-' && (next.is_ascii_digit() || matches!(next, '$' | '€' | '£' | '¥'))
}

fn is_punctuation(c: char) -> bool {
    ".,;:?'\"—―…‘’‚“”„«»‹›¡¿。、，．；：！？「」『』（）،؛؟।".contains(c)
}

fn is_invisible(c: char) -> bool {
    matches!(c, '\u{AD}' | '\u{200B}'..='\u{200F}' | '\u{2060}' | '\u{FE00}'..='\u{FE0F}' | '\u{FEFF}')
}

/// Returns `true` if `c` belongs to a script without spaces between words, where a line may break at any
/// character.
fn is_unspaced_script(c: char) -> bool {
    matches!(c, '\u{E00}'..='\u{109F}' | '\u{1780}'..='\u{17FF}' | '\u{2E80}'..='\u{9FFF}' | '\u{F900}'..='\u{FAFF}' | '\u{20000}'..)
}

#[cfg(test)]
mod tests {
    use super::tokenize;

    #[test]
    fn typography_is_ignored() {
        for (a, b) in [
            ("Rounded half-up, once.", "rounded half up (once)!"),
            ("the owner's \"plan\"", "the owner’s “plan”"),
            ("days 1-5 -- no more", "days 1–5 — no more"),
            ("Straße ΟΔΟΣ", "STRASSE οδος"),
            ("日数で按分する。", "日数で\n按分する"),
            ("re\u{200B}fund\u{A0}now", "refund now"),
            ("café が 한 ≠ Å", "cafe\u{301} か\u{3099} \u{1112}\u{1161}\u{11AB} =\u{338} \u{212B}"),
            ("a<=b", "a <= b"),
        ] {
            assert_eq!(tokenize(a), tokenize(b));
        }
    }

    #[test]
    fn numbers_and_symbols_are_significant() {
        for (a, b) in [
            ("1.5", "15"),
            ("1.500", "1,500"),
            ("at .5", "at 5"),
            ("is -5", "is 5"),
            ("is -$5", "is $5"),
            ("a != b", "a = b"),
            ("if !paid", "if paid"),
            ("5%", "5"),
            ("10²", "102"),
            ("(a + b) * c", "a + (b * c)"),
            ("now here", "nowhere"),
        ] {
            assert_ne!(tokenize(a), tokenize(b));
        }
    }
}
