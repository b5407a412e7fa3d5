//! Expressions as text that the parser reads back.

use std::f64::consts::PI;

use super::{Binary, Expr, ExprMap, Graph, Node, Unary};

/// A part that is used twice and is longer than this gets a name, so the text stays about as
/// large as the graph.
const LONGEST_REPEATED: usize = 80;

/// How tightly a piece of text binds.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Power,
    Atom,
}

#[derive(Clone)]
struct Text(String, Binding);

impl Text {
    fn at_least(self, needed: Binding) -> String {
        if self.1 >= needed { self.0 } else { format!("({})", self.0) }
    }
}

/// The text of a set of expressions, and of the long parts that they share.
pub struct Printer {
    texts: ExprMap<Text>,
    /// Names for the shared parts, each defined in terms of earlier ones.
    pub intermediates: Vec<(String, String)>,
}

impl Printer {
    pub fn new(graph: &Graph, roots: &[Expr]) -> Self {
        let nodes = graph.reachable(roots);
        let mut uses = ExprMap::<usize>::default();
        nodes.iter().flat_map(|(_, node)| node.operands()).for_each(|a| *uses.entry(a).or_default() += 1);
        let names: Vec<String> = nodes.iter().filter_map(|&(e, _)| graph.name(e)).collect();
        let mut prefix = "w".to_owned();
        while names.iter().any(|name| name.starts_with(&prefix)) {
            prefix.push('_');
        }
        let mut printer = Self { texts: ExprMap::default(), intermediates: Vec::new() };
        for (e, node) in nodes {
            // Taking a text that has no other user keeps long sums linear in time and memory.
            let mut text = describe(graph, e, node, |a| match uses[&a] {
                1 if !roots.contains(&a) => printer.texts.remove(&a).expect("operands come first"),
                _ => printer.texts[&a].clone(),
            });
            if uses.get(&e).is_some_and(|&count| count > 1) && text.0.len() > LONGEST_REPEATED {
                let name = format!("{prefix}{}", printer.intermediates.len() + 1);
                printer.intermediates.push((name.clone(), text.0));
                text = Text(name, Binding::Atom);
            }
            printer.texts.insert(e, text);
        }
        printer
    }

    /// The text of one of the roots.
    pub fn text(&self, root: Expr) -> &str {
        &self.texts[&root].0
    }
}

fn number(value: f64) -> Text {
    // Fifteen digits hide the rounding of folded constants: 0.3, not 0.30000000000000004.
    let size: f64 = format!("{:.14e}", value.abs()).parse().unwrap_or(value.abs());
    let digits = match size {
        _ if value.abs() == PI => "pi".to_owned(),
        0.0 | 1e-5..1e15 => format!("{size}"),
        _ => format!("{size:e}"),
    };
    if value < 0.0 { Text(format!("-{digits}"), Binding::Sum) } else { Text(digits, Binding::Atom) }
}

fn describe(graph: &Graph, e: Expr, node: Node, mut text: impl FnMut(Expr) -> Text) -> Text {
    use Binding::*;
    match node {
        Node::Number(bits) => number(f64::from_bits(bits)),
        Node::Symbol(_) => Text(graph.name(e).unwrap_or_default(), Atom),
        Node::Unary(Unary::Neg, a) => Text(format!("-{}", text(a).at_least(Product)), Sum),
        Node::Unary(Unary::Not, a) => Text(format!("not {}", text(a).at_least(Not)), Not),
        Node::Unary(op, a) => Text(format!("{}({})", op.name(), text(a).0), Atom),
        Node::Power(a, n) => Text(format!("{}^{n}", text(a).at_least(Atom)), Power),
        Node::Select(c, a, b) => Text(format!("if({}, {}, {})", text(c).0, text(a).0, text(b).0), Atom),
        Node::Binary(op, a, b) => {
            let (space, binding, left, right) = match op {
                Binary::Add | Binary::Sub => (" ", Sum, Sum, Product),
                Binary::Mul => ("", Product, Product, Product),
                Binary::Div => ("", Product, Product, Power),
                Binary::Pow => ("", Power, Atom, Atom),
                Binary::Less | Binary::LessEqual => (" ", Comparison, Sum, Sum),
                Binary::And => (" ", And, And, And),
                Binary::Or => (" ", Or, Or, Or),
                _ => return Text(format!("{}({}, {})", op.name(), text(a).0, text(b).0), Atom),
            };
            let mut joined = text(a).at_least(left);
            joined.extend([space, op.name(), space, &text(b).at_least(right)]);
            Text(joined, binding)
        }
    }
}
