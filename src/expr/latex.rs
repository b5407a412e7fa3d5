//! Names, numbers and operators in LaTeX. Only `amsmath` is needed, and the output is ASCII.

use unicode_normalization::UnicodeNormalization;

use super::print::{Binding, Text, fraction, number};
use super::{Binary, Expr, Graph, Node, Unary};

const GREEK: &str = "αalpha βbeta γgamma δdelta εvarepsilon ϵepsilon ζzeta ηeta θtheta ϑvartheta ιiota κkappa \
    λlambda μmu µmu νnu ξxi πpi ρrho σsigma τtau υupsilon φvarphi ϕphi χchi ψpsi ωomega ΓGamma ΔDelta ΘTheta \
    ΛLambda ΞXi ΠPi ΣSigma ΥUpsilon ΦPhi ΨPsi ΩOmega ℓell ℏhbar";
/// Combining marks, and the commands that put them on a letter in text.
const ACCENTS: [(char, &str); 9] = [
    ('\u{300}', "`"),
    ('\u{301}', "'"),
    ('\u{302}', "^"),
    ('\u{303}', "~"),
    ('\u{304}', "="),
    ('\u{307}', "."),
    ('\u{308}', "\""),
    ('\u{30a}', "r"),
    ('\u{30c}', "v"),
];

/// A Greek letter and its name, from either.
fn greek_entry(word: &str) -> Option<(&'static str, &'static str)> {
    let mut letters =
        GREEK.split_whitespace().map(|entry| entry.split_at(entry.find(|c: char| c.is_ascii()).unwrap_or(0)));
    letters.find(|&(letter, name)| word == letter || word == name)
}

/// The command for a Greek letter, typed as itself or by name.
fn greek(word: &str) -> Option<String> {
    greek_entry(word).map(|(_, name)| format!("\\{name}"))
}

pub fn greek_letter(word: &str) -> Option<&'static str> {
    greek_entry(word).map(|(letter, _)| letter)
}

/// Any text, so that it prints as itself. A character that LaTeX has no shape for prints as its code.
pub fn latex_text(text: &str) -> String {
    let character = |c: char| {
        let parts: Vec<char> = c.nfd().collect();
        let accent = ACCENTS
            .iter()
            .find(|(mark, _)| parts.len() == 2 && parts[0].is_ascii_alphabetic() && parts[1] == *mark);
        match (c, accent, greek(&c.to_string())) {
            ('_' | '%' | '&' | '#' | '$' | '{' | '}', ..) => format!("\\{c}"),
            ('\\', ..) => "\\textbackslash{}".to_owned(),
            ('^' | '~', ..) => format!("\\{c}{{}}"),
            ('<' | '>' | '|', ..) => format!("\\ensuremath{{{c}}}"),
            (' '..='~', ..) => c.to_string(),
            (_, Some((_, command)), _) => format!("\\{command}{{{}}}", parts[0]),
            (.., Some(command)) => format!("\\ensuremath{{{command}}}"),
            _ => format!("[U+{:04X}]", u32::from(c)),
        }
    };
    text.chars().map(character).collect()
}

/// A name as mathematics writes it: `theta1'` has a dot and a subscript.
pub struct NameParts {
    pub head: String,
    pub subscripts: Vec<String>,
    pub dots: usize,
}

impl NameParts {
    pub fn of(name: &str) -> Self {
        let lowered = |c: char| {
            if ('₀'..='₉').contains(&c) { char::from(b'0' + (c as u32 - '₀' as u32) as u8) } else { c }
        };
        let stem: String = name.trim_end_matches('\'').chars().map(lowered).collect();
        let dots = name.len() - name.trim_end_matches('\'').len();
        let split = stem.find(|c: char| c == '_' || c.is_ascii_digit()).filter(|&at| at > 0);
        let (head, tail) = stem.split_at(split.unwrap_or(stem.len()));
        let parts: Vec<&str> = tail.strip_prefix('_').unwrap_or(tail).split('_').collect();
        let is_numbered = !tail.is_empty()
            && !tail.starts_with('_')
            && parts.iter().all(|part| part.parse::<u64>().is_ok());
        let is_letter = head.chars().count() == 1 || greek(head).is_some();
        let is_worded = tail.starts_with('_') && parts.iter().all(|part| !part.is_empty());
        if is_numbered || (is_letter && is_worded) {
            Self { head: head.to_owned(), subscripts: parts.into_iter().map(str::to_owned).collect(), dots }
        } else {
            Self { head: stem, subscripts: Vec::new(), dots }
        }
    }
}

/// A word of several letters is upright.
pub fn latex_name(name: &str) -> String {
    let word = |word: &String| match greek(word) {
        Some(command) => command,
        None if word.is_ascii() && (word.len() == 1 || word.parse::<u64>().is_ok()) && word != "_" => {
            word.clone()
        }
        None => format!("\\text{{{}}}", latex_text(word)),
    };
    let NameParts { head, subscripts, dots } = NameParts::of(name);
    let parts: Vec<String> = subscripts.iter().map(word).collect();
    let subscript = if parts.is_empty() { String::new() } else { format!("_{{{}}}", parts.join(",")) };
    match dots {
        0 => word(&head) + &subscript,
        dots => format!("\\{}ot{{{}}}{subscript}", "d".repeat(dots), word(&head)),
    }
}

/// Plain brackets let a long line break inside them.
fn bracketed(inner: &str) -> String {
    if inner.contains("\\frac") && inner.len() < 200 {
        format!("\\left({inner}\\right)")
    } else {
        format!("({inner})")
    }
}

fn at_least(text: Text, needed: Binding) -> String {
    if text.1 >= needed { text.0 } else { bracketed(&text.0) }
}

fn function(name: &str) -> String {
    match name {
        "asin" | "acos" | "atan" => format!("\\arc{}", &name[1..]),
        "asinh" | "acosh" | "atanh" => format!("\\operatorname{{ar{}}}", &name[1..]),
        "log" => "\\ln".to_owned(),
        "sin" | "cos" | "tan" | "sinh" | "cosh" | "tanh" | "exp" | "min" | "max" => format!("\\{name}"),
        _ => format!("\\operatorname{{{name}}}"),
    }
}

pub(super) fn describe(graph: &Graph, e: Expr, node: Node, text: &mut dyn FnMut(Expr) -> Text) -> Text {
    use Binding::*;
    match node {
        Node::Number(bits) => {
            let Text(digits, binding) = number(f64::from_bits(bits));
            match digits.split_once('e') {
                Some((mantissa, power)) => Text(
                    format!("{mantissa} \\times 10^{{{power}}}"),
                    if binding == Atom { Product } else { Sum },
                ),
                None => Text(digits.replace("pi", "\\pi"), binding),
            }
        }
        Node::Symbol(_) => Text(latex_name(&graph.name(e).unwrap_or_default()), Atom),
        Node::Unary(Unary::Neg, a) => Text(format!("-{}", at_least(text(a), Product)), Sum),
        Node::Unary(Unary::Not, a) => Text(format!("\\neg {}", at_least(text(a), Atom)), Not),
        Node::Unary(Unary::Sqrt, a) => Text(format!("\\sqrt{{{}}}", text(a).0), Atom),
        Node::Unary(Unary::Abs, a) => Text(format!("\\lvert {} \\rvert", text(a).0), Atom),
        Node::Unary(Unary::Floor, a) => Text(format!("\\lfloor {} \\rfloor", text(a).0), Atom),
        Node::Unary(Unary::Bessel(order), a) => Text(format!("J_{{{order}}}{}", bracketed(&text(a).0)), Atom),
        Node::Unary(op, a) => Text(function(op.name()) + &bracketed(&text(a).0), Atom),
        Node::Lookup(index, a) => {
            Text(latex_name(&graph.staircase(index).name) + &bracketed(&text(a).0), Atom)
        }
        Node::Entry(offset, _, step) => {
            let name = graph.batch().map_or("", |batch| batch.name(offset));
            Text(latex_name(name) + &bracketed(&text(step).0), Atom)
        }
        Node::Power(a, n) => {
            let base = at_least(text(a), Atom);
            let is_wave = matches!(graph.node(a), Node::Unary(Unary::Sin | Unary::Cos | Unary::Tan, _));
            match base
                .split_at_checked(4)
                .filter(|_| is_wave && base.starts_with('\\') && base.ends_with(')'))
            {
                Some((name, argument)) => Text(format!("{name}^{{{n}}}{argument}"), Power),
                None => Text(format!("{base}^{{{n}}}"), Power),
            }
        }
        Node::Select(c, a, b) => {
            let c = text(c).0;
            let a = text(a).0;
            let b = text(b).0;
            let cases = format!("{a} & \\text{{if }} {c} \\\\ {b} & \\text{{otherwise}}");
            Text(format!("\\left(\\begin{{cases}} {cases} \\end{{cases}}\\right)"), Atom)
        }
        Node::Binary(Binary::Div, a, b) => Text(format!("\\frac{{{}}}{{{}}}", text(a).0, text(b).0), Power),
        Node::Binary(Binary::Pow, a, b) => {
            Text(format!("{}^{{{}}}", at_least(text(a), Atom), text(b).0), Power)
        }
        Node::Binary(Binary::Mul, a, b) => {
            let left = match fraction(graph, a) {
                Some((above, below)) => format!("\\tfrac{{{above}}}{{{below}}}"),
                None => at_least(text(a), Product),
            };
            let right = at_least(text(b), Product);
            let needs_dot = right.starts_with(|c: char| c.is_ascii_digit()) || right.starts_with("\\tfrac");
            let has_word = left.contains("\\text") || right.starts_with("\\text");
            let gap = if needs_dot {
                " \\cdot "
            } else if has_word {
                " \\, "
            } else {
                " "
            };
            Text(left + gap + &right, Product)
        }
        Node::Binary(op, a, b) => {
            let (mark, binding, left, right) = match op {
                Binary::Add | Binary::Sub => (op.name(), Sum, Sum, Product),
                Binary::Less => ("<", Comparison, Sum, Sum),
                Binary::LessEqual => ("\\le", Comparison, Sum, Sum),
                Binary::And => ("\\land", And, And, And),
                Binary::Or => ("\\lor", Or, Or, Or),
                _ => {
                    return Text(
                        function(op.name()) + &bracketed(&format!("{}, {}", text(a).0, text(b).0)),
                        Atom,
                    );
                }
            };
            Text(format!("{} {mark} {}", at_least(text(a), left), at_least(text(b), right)), binding)
        }
    }
}
