//! Splits an expression's text into tokens, accepting what people paste from scripts and pages.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

use super::functions::{BUILT_IN_PREFIX, BuiltIn};

/// A mistake, and the bytes of the expression's text where it is.
#[derive(Clone, Debug)]
pub struct TextError {
    pub span: Range<usize>,
    pub message: String,
    /// The user's function in whose text the span lies, if it is not the expression's own.
    pub inside: Option<String>,
}

impl TextError {
    pub fn new(span: &Range<usize>, message: impl Into<String>) -> Self {
        Self { span: span.clone(), message: message.into(), inside: None }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Number(f64),
    Name(String),
    /// An exponent written in superscript digits.
    Superscript(f64),
    /// An operator or a bracket, in its ASCII spelling.
    Mark(&'static str),
    End,
}

/// Longer spellings come first.
const MARKS: [(&str, &str); 38] = [
    (".diff", ".diff"),
    ("..", ".."),
    ("==", "="),
    ("=", "="),
    ("[", "["),
    ("]", "]"),
    ("{", "{"),
    ("}", "}"),
    ("√", "√"),
    ("**", "^"),
    ("<=", "<="),
    (">=", ">="),
    ("≤", "<="),
    ("≥", ">="),
    ("<", "<"),
    (">", ">"),
    ("+", "+"),
    ("-", "-"),
    ("−", "-"),
    ("–", "-"),
    ("*", "*"),
    ("·", "*"),
    ("⋅", "*"),
    ("×", "*"),
    ("∗", "*"),
    ("/", "/"),
    ("÷", "/"),
    ("^", "^"),
    ("(", "("),
    (")", ")"),
    (",", ","),
    ("'", "'"),
    ("′", "'"),
    ("’", "'"),
    ("″", "''"),
    ("°", "°"),
    ("º", "°"),
    ("˚", "°"),
];

const MODULE_PREFIXES: [&str; 5] = ["np.", "sp.", "math.", "numpy.", "sympy."];
const SUPERSCRIPTS: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];

fn starts_name(c: char) -> bool {
    c == '_' || (unicode_ident::is_xid_start(c) && c != 'º')
}

fn continues_name(c: char) -> bool {
    (unicode_ident::is_xid_continue(c) && c != '·') || ('₀'..='₉').contains(&c)
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(starts_name) && text.chars().all(continues_name)
}

/// A name from a file that has other rules: each character that cannot be in it becomes `_`.
pub fn as_name(text: &str) -> String {
    let name: String = text.nfc().map(|c| if continues_name(c) { c } else { '_' }).collect();
    if name.starts_with(starts_name) { name } else { format!("_{name}") }
}

/// One spelling for names that look the same, such as `ẋ` in one character or two.
pub fn normalize(name: &str) -> String {
    name.nfc().collect()
}

pub fn tokens(text: &str) -> Result<Vec<(Token, Range<usize>)>, TextError> {
    let mut found = Vec::new();
    let mut at = 0;
    while let Some(c) = text[at..].chars().next() {
        if c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}') {
            at += c.len_utf8();
            continue;
        }
        let (token, length) = next_token(&text[at..], c)
            .map_err(|(length, message)| TextError::new(&(at..at + length), message))?;
        found.push((token, at..at + length));
        at += length;
    }
    found.push((Token::End, at..at));
    Ok(found)
}

/// The token that `rest` begins with, or why there is none; either way with a length in bytes.
fn next_token(rest: &str, first: char) -> Result<(Token, usize), (usize, String)> {
    let run = |text: &str, test: fn(char) -> bool| text.find(|c| !test(c)).unwrap_or(text.len());
    if let Some((spelling, mark)) = MARKS.iter().find(|(spelling, _)| rest.starts_with(spelling)) {
        return Ok((Token::Mark(mark), spelling.len()));
    }
    if rest.strip_prefix('.').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit()) {
        let length = number_length(rest);
        let digits = &rest[..length];
        return match digits.replace('−', "-").replace('_', "").parse::<f64>() {
            Ok(value) if value.is_finite() => Ok((Token::Number(value), length)),
            Ok(_) => Err((length, format!("`{digits}` is too large a number"))),
            Err(_) => Err((length, format!("`{digits}` is not a number"))),
        };
    }
    if let Some(name) = rest.strip_prefix(BUILT_IN_PREFIX).filter(|name| name.starts_with(starts_name)) {
        let end = BUILT_IN_PREFIX.len() + run(name, continues_name);
        if BuiltIn::named(&rest[..end]).is_some() {
            return Ok((Token::Name(rest[..end].to_owned()), end));
        }
    }
    if starts_name(first) {
        let prefix = MODULE_PREFIXES
            .iter()
            .find(|prefix| rest.strip_prefix(**prefix).is_some_and(|s| s.starts_with(starts_name)))
            .map_or(0, |prefix| prefix.len());
        let end = prefix + run(&rest[prefix..], continues_name);
        // `np.e` is Euler's number even where the study has an `e` of its own.
        return Ok(match &rest[prefix..end] {
            "e" | "E" if prefix > 0 => (Token::Number(std::f64::consts::E), end),
            name => (Token::Name(normalize(name)), end),
        });
    }
    let unsigned = rest.strip_prefix('⁻').unwrap_or(rest);
    let digits = &unsigned[..run(unsigned, |c| SUPERSCRIPTS.contains(&c))];
    if !digits.is_empty() {
        let digit = |c| SUPERSCRIPTS.iter().position(|&s| s == c).unwrap_or(0) as f64;
        let size = digits.chars().fold(0.0, |total, c| 10.0 * total + digit(c));
        let exponent = if first == '⁻' { -size } else { size };
        return Ok((Token::Superscript(exponent), rest.len() - unsigned.len() + digits.len()));
    }
    let advice = match first {
        '!' => ": numbers are compared with <, <=, > or >=",
        '&' => ": write `and`",
        '|' => ": write `or`, or abs(x) for a magnitude",
        '%' => ": write mod(a, b)",
        '½' => ": write 1/2",
        '\\' => ": write plain text such as sin(theta), not LaTeX",
        _ => "",
    };
    let shown = if first.is_control() { first.escape_default().to_string() } else { first.into() };
    Err((first.len_utf8(), format!("`{shown}` has no meaning in an expression{advice}")))
}

fn number_length(text: &str) -> usize {
    let groups = |at: usize| {
        text[at..].strip_prefix('_').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    let ends = |&(at, c): &(usize, char)| !c.is_ascii_digit() && c != '.' && !groups(at);
    let mantissa = text.char_indices().find(ends).map_or(text.len(), |(at, _)| at);
    if let Some(range) = text[..mantissa].find("..") {
        return range;
    }
    let Some(exponent) = text[mantissa..].strip_prefix(['e', 'E']) else { return mantissa };
    let digits = exponent.strip_prefix(['+', '-', '−']).unwrap_or(exponent);
    match digits.find(|c: char| !c.is_ascii_digit()).unwrap_or(digits.len()) {
        0 => mantissa,
        count => text.len() - digits.len() + count,
    }
}
