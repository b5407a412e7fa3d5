//! Formulas and the names of columns as labels, in the notation that `derive` prints.

use super::figure::{Face, Label, Level, digits_needed, rounded};
use crate::expr::{NameParts, Token, greek_letter, tokens};
use crate::report::Naming;
use crate::sampling::Axis;

/// Combining marks for one and two derivatives by time.
const DOTS: [&str; 3] = ["", "\u{307}", "\u{308}"];
const THIN_SPACE: &str = "\u{2009}";
const DIGITS: usize = 6;

/// One letter is italic, and a word or a number upright.
fn word(text: &str, dots: usize) -> Label {
    let letter = greek_letter(text)
        .map(String::from)
        .or(Some(text.to_owned()).filter(|text| text.chars().count() == 1));
    match (letter, DOTS.get(dots)) {
        (Some(letter), Some(mark)) => {
            let is_italic = letter.chars().all(|c| c.is_alphabetic() && c != 'π');
            Label::new(&(letter + mark), Face { is_italic, level: Level::Base })
        }
        _ => (text.replace('_', " ") + &"′".repeat(dots)).into(),
    }
}

/// A name, with a `'` for each derivative by time.
fn symbol(name: &str) -> Label {
    let NameParts { head, subscripts, dots } = NameParts::of(name);
    // Several words after a letter are a phrase, as in `x_stuck_time`.
    if subscripts.len() > 1 && subscripts.iter().any(|part| part.len() > 2) {
        return Label::joined([word(&head, dots), subscripts.join(" ").into()], " ");
    }
    let subscripts = subscripts.iter().map(|part| word(part, 0));
    word(&head, dots).then(Label::joined(subscripts, ",").at(Level::Subscript))
}

/// A column of the results, or an input.
pub fn column(name: &str) -> Label {
    if let Some(stem) = name.strip_suffix("_start").or(name.strip_suffix("_first")) {
        return Label::from("initial ").then(column(stem));
    }
    if let Some(number) = name.strip_prefix("lyapunov_").filter(|number| number.parse::<u32>().is_ok()) {
        return Label::from("Lyapunov exponent ").then(symbol(&format!("lambda_{number}")));
    }
    match name {
        "sali" | "gali" | "megno" | "ftle" => name.to_uppercase().into(),
        "floquet_radius" => "Floquet radius".into(),
        _ => symbol(&name.strip_suffix("_dot").map_or(name.to_owned(), |stem| format!("{stem}'"))),
    }
}

pub fn number(value: f64) -> Label {
    rounded(value, DIGITS).into()
}

/// As in `k = 3`.
pub fn equation(name: &str, value: f64) -> Label {
    column(name).then(" = ").then(number(value))
}

/// The same for a point of an axis, with the digits that tell it from its neighbours.
pub fn point_of(axis: &Axis, point: u64) -> Label {
    let around: Vec<f64> =
        (point.saturating_sub(1)..axis.points().min(point + 2)).map(|k| axis.value(k)).collect();
    column(&axis.name).then(" = ").then(rounded(axis.value(point), digits_needed(&around).max(DIGITS)))
}

/// An expression as it was typed.
pub fn formula(text: &str) -> Label {
    let Ok(mut tokens) = tokens(text) else { return text.into() };
    tokens.pop();
    if let [(Token::Name(name), _)] = &tokens[..] {
        return column(name);
    }
    let tokens: Vec<(Token, &str)> = tokens.into_iter().map(|(token, span)| (token, &text[span])).collect();
    typeset(&tokens, 0)
}

/// How many tokens a bracket spans with its partner, or else how many one signed name or number has.
fn operand_length(tokens: &[(Token, &str)]) -> usize {
    let mut depth = 0;
    for (k, (token, _)) in tokens.iter().enumerate() {
        match token {
            Token::Mark("(" | "[") => depth += 1,
            Token::Mark(")" | "]") => depth -= 1,
            _ => {}
        }
        let goes_on = matches!(token, Token::Mark("-"))
            || matches!(tokens.get(k + 1), Some((Token::Mark("(" | "'"), _)));
        if depth <= 0 && !goes_on {
            return k + 1;
        }
    }
    tokens.len()
}

/// `depth` counts the scripts that the tokens lie in. Only one level can be shown.
fn typeset(tokens: &[(Token, &str)], depth: usize) -> Label {
    let mut label = Label::default();
    let mut k = 0;
    let space = if depth == 0 { " " } else { "" };
    while let Some((token, typed)) = tokens.get(k) {
        let is_after_operand =
            k > 0 && !matches!(tokens[k - 1].0, Token::Mark(mark) if !")]'°".contains(mark));
        k += 1;
        let rest = &tokens[k..];
        let part = match token {
            Token::Name(name) if ["and", "or", "not", "for", "in"].contains(&name.as_str()) => {
                format!(" {name} ").into()
            }
            Token::Name(name) if name == "sqrt" => "√".into(),
            Token::Name(name) => {
                let index = if matches!(rest.first(), Some((Token::Mark("["), _))) && depth == 0 {
                    operand_length(rest)
                } else {
                    0
                };
                let index = index
                    - rest[..index].iter().rev().take_while(|(token, _)| *token == Token::Mark("'")).count();
                let primes = rest[index..].iter().map_while(|(token, _)| match token {
                    Token::Mark(mark @ ("'" | "''")) => Some(*mark),
                    _ => None,
                });
                let primes: Vec<&str> = primes.collect();
                k += index + primes.len();
                let subscript =
                    typeset(rest.get(1..index.saturating_sub(1)).unwrap_or_default(), 1).at(Level::Subscript);
                let name = name.strip_suffix("_dot").map_or(name.clone(), |stem| format!("{stem}'"));
                let gap = if is_after_operand
                    && matches!(tokens[k - index - primes.len() - 2].0, Token::Number(_))
                {
                    THIN_SPACE
                } else {
                    ""
                };
                Label::from(gap).then(symbol(&(name + &primes.concat()))).then(subscript)
            }
            Token::Number(_) => typed.replace('-', "−").into(),
            Token::Superscript(power) => number(*power).at(Level::Superscript),
            Token::Mark("^") if depth == 0 => {
                let operand = &rest[..operand_length(rest)];
                let bare = match operand {
                    [(Token::Mark("("), _), inner @ .., (Token::Mark(")"), _)] => inner,
                    _ => operand,
                };
                let power = typeset(bare, 1);
                if power.has_scripts() {
                    "^".into()
                } else {
                    k += operand.len();
                    power.at(Level::Superscript)
                }
            }
            Token::Mark("*") if matches!(rest.first(), Some((Token::Number(_), _))) => "·".into(),
            Token::Mark("*") => THIN_SPACE.into(),
            Token::Mark("-") if !is_after_operand => "−".into(),
            Token::Mark(",") => format!(",{space}").into(),
            Token::Mark(mark @ ("+" | "-" | "=" | "<" | ">" | "<=" | ">=")) => {
                format!("{space}{}{space}", mark.replace('-', "−").replace("<=", "≤").replace(">=", "≥"))
                    .into()
            }
            Token::Mark(mark) => mark.replace('\'', "′").into(),
            Token::End => Label::default(),
        };
        label = label.then(part);
    }
    label
}

/// The study's own label for a quantity, or else the usual one; and its unit.
pub fn named(naming: &Naming, usual: Label) -> Label {
    let label = naming.label.as_deref().map_or(usual, Label::from);
    Label::joined(
        [label, naming.unit.as_ref().map(|unit| format!("({unit})").into()).unwrap_or_default()],
        " ",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Italic between stars, and scripts in braces.
    fn marked(label: Label) -> String {
        let span = |(text, face): (String, Face)| {
            let text = if face.is_italic { format!("*{text}*") } else { text };
            match face.level {
                Level::Base => text,
                Level::Subscript => format!("_{{{text}}}"),
                Level::Superscript => format!("^{{{text}}}"),
            }
        };
        label.spans().into_iter().map(span).collect::<String>().replace(THIN_SPACE, "~")
    }

    #[test]
    fn names_and_formulas_read_as_mathematics() {
        for (typed, shown) in [
            ("theta_1'", "*θ\u{307}*_{1}"),
            ("theta2_dot_start", "initial *θ\u{307}*_{2}"),
            ("flip_time", "flip time"),
            ("x_stuck_time", "*x* stuck time"),
            ("lyapunov_2", "Lyapunov exponent *λ*_{2}"),
            ("-x[3]'' + 2*pi*sin(a)^2", "−*x\u{308}*_{3} + 2~π~sin(*a*)^{2}"),
            ("e^(-t/2) - x^-1", "*e*^{−}^{*t*}^{/2} − *x*^{−1}"),
            ("2^x1", "2^*x*_{1}"),
        ] {
            assert_eq!(marked(formula(typed)), shown);
        }
    }
}
